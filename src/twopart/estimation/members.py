"""Each response's share of a joint estimate, as an ordinary one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twopart.data.ids import match_ids
from twopart.data.rows import Rows, ShardedRows
from twopart.data.subsets import members_of
from twopart.estimation.estimate import Chains, Estimate, describe_sample, why_uncalibrated
from twopart.model.parts import prefix_of, role
from twopart.wording import listed


@dataclass(frozen=True)
class Whole:
    """What a response's rows need so that its subjects' effects are those given all their responses."""

    name: str
    estimate: Estimate
    rows: Rows

    def places_of(self, rows: Rows) -> np.ndarray:
        """The joint model's codes for some of this response's subjects, whose ids it may spell in its own way."""
        codes = self.rows.frame[self.name].to_numpy()
        own = match_ids(self.rows.members[self.name].labels, rows.labels, self.estimate.spec.subject)
        return np.argsort(codes)[own + np.count_nonzero(codes < 0)]

    @property
    def lacks_subjects(self) -> bool:
        """More than a trifling share have only other responses."""
        return bool(self.estimate.members[self.name].sample.subjects < 0.99 * self.estimate.sample.subjects)


def with_members[E: Estimate](estimate: E, rows: ShardedRows) -> E:
    return replace(estimate, members={name: _member(estimate, name, own) for name, own in members_of(rows).items()})


def rows_of_member(rows: Rows, name: str, whole: Estimate) -> Rows:
    return replace(rows.members[name], whole=Whole(name, whole, rows))


def shards_of_member(rows: ShardedRows, name: str, whole: Estimate) -> ShardedRows:
    shards = rows.shards.derive(rows_of_member, name, whole)
    return replace(members_of(rows)[name], shards=shards.where(shards.map(lambda own: len(own.y))))


def _member[E: Estimate](whole: E, name: str, rows: ShardedRows) -> E:
    spec, prefix = whole.spec.members[name], f"{name}."
    places, sample = whole.layout.positions_of(prefix), describe_sample(spec, rows)
    others = tuple(each for each in whole.spec.members if each != name)
    assert whole.errors is not None
    own: dict[str, Any] = {"loglike": math.nan}
    if isinstance(whole, Chains):
        priors = [each for each in whole.priors if prefix_of(each[0].removeprefix("sd_")) in (prefix, "")]
        own = {
            "draws": whole.draws[..., places],
            "priors": tuple((part.replace(prefix, ""), *rest) for part, *rest in priors),
        }
    return replace(
        whole,
        spec=spec,
        sample=sample,
        values=whole.values[places],
        status=tuple(whole.status[place] for place in places),
        notes=(*whole.notes, f"These estimates are from a joint model with {listed(list(others))}."),
        aliases={role(design): each for design, each in whole.aliases.items() if prefix_of(design) == prefix},
        errors=replace(whole.errors, axes=whole.errors.axes[places]),
        uncalibrated=whole.uncalibrated or why_uncalibrated(spec, sample),
        joint_with=others,
        **own,
    )

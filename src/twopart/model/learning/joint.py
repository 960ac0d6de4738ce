"""Several responses as one model. Their parts are named as in `mood.scale`, and their first effects share a block."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from twopart.data.ids import match_ids
from twopart.data.regrouping import aligned
from twopart.data.rounding import Rounding
from twopart.data.rows import CLUSTER, WEIGHT, Rows, ShardedRows, cluster_ids
from twopart.errors import InputError
from twopart.limits import MAX_COLUMNS, MAX_EFFECTS
from twopart.model.arguments import Arguments
from twopart.model.parts import is_between, prefixed
from twopart.model.specification import Effect, Specification
from twopart.wording import listed


def joined(members: Mapping[str, Specification]) -> Specification:
    _check(members)
    first = next(iter(members.values()))
    given, blocks, effects = first.arguments, dict[object, int](), list[Effect]()
    for name, own in members.items():
        for effect in own.effects:
            key = "shared" if effect.block == own.effects[0].block else (name, effect.block)
            effects.append(replace(effect, part=f"{name}.{effect.part}", block=blocks.setdefault(key, len(blocks))))
    designs = {prefixed(f"{name}.", part): each for name, own in members.items() for part, each in own.designs.items()}
    if len(effects) > MAX_EFFECTS or sum(len(each.columns) for each in designs.values()) > MAX_COLUMNS:
        raise InputError(
            f"Together the responses pass the limit of {MAX_EFFECTS} random effects or {MAX_COLUMNS} columns."
        )
    return Specification(
        arguments=Arguments("", False, weights=given.weights, cluster=given.cluster, strata=given.strata),
        response=listed(list(members), MAX_EFFECTS),
        subject=first.subject,
        designs=designs,
        effects=tuple(effects),
        rounding=Rounding(),
        largest=0.0,
        variables=(),
        positive=False,
        response_expression="",
        kinds={},
        codings={text: each for own in members.values() for text, each in own.codings.items()},
        learned={},
        subject_means={},
        strata={
            name: max(own.strata.get(name, 0) for own in members.values())
            for own in members.values()
            for name in own.strata
        },
        members=dict(members),
        data_notes=tuple(dict.fromkeys(note for own in members.values() for note in own.data_notes)),
    )


def _check(members: Mapping[str, Specification]) -> None:
    if len(members) < 2:
        raise InputError("joint takes two or more models, each with a name: joint(drinks=model, mood=other).")
    first, coupled = next(iter(members.values())), any(own.arguments.is_coupled for own in members.values())
    for name, own in members.items():
        if not name.isidentifier() or is_between(name):
            raise InputError(f"{name!r} cannot name a response. Use letters, digits and _, and not 'between_' first.")
        given = own.arguments
        refusals = {
            "has no random effects, and only those link the responses. Add (1 | id).": not own.effects,
            "has independent random intercepts, which cannot all correlate with another response's. Leave out "
            "correlated=False.": len({each.block for each in own.effects if each.has_between}) > 1,
            "has three levels, and a joint model has two. Leave out the inner level.": own.wave,
            "has inertia, which a joint model does not take. Leave it out; robust errors allow for it.": own.timing,
            "has replicate weights, which a joint model does not take. Give strata= and cluster=.": own.multipliers,
            "is a generalised gamma, which does not go with another response's lower=, zeros= or marginal=.": (
                coupled and own.family.shape
            ),
            f"groups by {own.subject}, and the first model by {first.subject}. Give that column one name.": (
                own.subject != first.subject
            ),
            "differs from the first model in weights=, cluster= or strata=. Give all the same.": any(
                getattr(given, option) != getattr(first.arguments, option)
                for option in ("weights", "cluster", "strata")
            ),
        }
        for reason, applies in refusals.items():
            if applies:
                raise InputError(f"The model {name!r} {reason}")


def joined_shards(spec: Specification, members: Mapping[str, ShardedRows]) -> ShardedRows:
    first, *others = aligned([each.shards for each in members.values()])
    shards = first.derive(lambda *own: joined_rows(spec, dict(zip(spec.members, own, strict=True))), *others)
    shards = shards.where(shards.map(lambda rows: len(rows.y)))
    _check_overlap(spec, shards.total(_count_shared))
    joint = ShardedRows(shards, shards.total(lambda rows: len(rows.y)), {})
    return joint if joint.in_memory else replace(joint, members=dict(members))


def _count_shared(rows: Rows) -> np.ndarray:
    """For each response, its subjects who have another."""
    has = rows.frame[list(rows.members)].to_numpy() >= 0
    return has[has.sum(axis=1) > 1].sum(axis=0)


def _check_overlap(spec: Specification, shared: np.ndarray) -> None:
    for name, count in zip(spec.members, shared, strict=True):
        if count < 2:
            raise InputError(
                f"Hardly any {spec.subject} of {name!r} has another response, so nothing shows how they go together. "
                "Check that the ids are written alike."
            )


def joined_rows(spec: Specification, members: Mapping[str, Rows]) -> Rows:
    """One for each subject that any response has."""
    labels, places = next(iter(members.values())).labels, {}
    for name, own in members.items():
        places[name] = found = match_ids(labels, own.labels, spec.subject)
        if len(new := np.flatnonzero(found < 0)):
            found[new], labels = len(labels) + np.arange(len(new)), labels.append(own.labels[new])
    codes = np.full((len(members), len(labels)), -1)
    for row, found in zip(codes, places.values(), strict=True):
        row[found] = np.arange(len(found))
    frame, first = pd.DataFrame(dict(zip(members, codes, strict=True))), next(iter(members.values())).frame
    if WEIGHT in first:
        own_weights = [own.frame[WEIGHT].to_numpy()[own.first_rows] for own in members.values()]
        frame[WEIGHT] = _by_subject(own_weights, list(places.values()), str(spec.arguments.weights))
    if CLUSTER in first:
        ids = [cluster_ids(own.frame, own.first_rows).astype(str).to_numpy() for own in members.values()]
        frame[CLUSTER] = pd.Categorical(_by_subject(ids, list(places.values()), str(spec.arguments.cluster)))
    subjects = np.arange(len(labels))
    return Rows(
        frame, np.zeros(len(labels)), subjects, labels, subjects, labels, len(labels), {}, members=dict(members)
    )


def _by_subject(values: list[np.ndarray], places: list[np.ndarray], column: str) -> np.ndarray:
    grouped = pd.Series(np.concatenate(values)).groupby(np.concatenate(places))
    if (grouped.nunique() > 1).any():
        raise InputError(f"A subject's {column} differs between the responses. Give each subject one.")
    return grouped.first().to_numpy()

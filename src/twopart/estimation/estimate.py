"""The frozen result of estimation, in the user's own terms. It holds no rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from twopart.data.rows import Rows, ShardedRows, cluster_ids
from twopart.data.subsets import members_of
from twopart.errors import InputError
from twopart.estimation.uncertainty.delta import Delta
from twopart.estimation.uncertainty.draws import Sampled
from twopart.estimation.uncertainty.errors import Calibration, Errors
from twopart.estimation.uncertainty.propagation import Uncertainty
from twopart.limits import FEWEST_SUBJECTS
from twopart.model.covariance import LOG_ZERO
from twopart.model.layout import Layout
from twopart.model.specification import Specification
from twopart.runtime.shards import Shards


class Status(StrEnum):
    FREE = "free"
    ALIASED = "aliased"  # other columns determine its column: it is no parameter, and is shown as missing
    UNDETERMINED = "undetermined"  # the likelihood is flat in it at this maximum; shown as missing
    INFINITE = "infinite"  # separation
    BOUNDARY = "boundary"  # a variance of zero, or a correlation of ±1


@dataclass(frozen=True)
class Sample:
    """What a paper reports about the rows."""

    rows: int
    rows_given: int
    missing: dict[str, int]
    subjects: int
    zeros: int
    fingerprint: str  # of the responses, to tell whether two results are of the same rows
    waves: int = 0  # in a three-level model
    clusters: int = 0  # with a cluster column
    # These tell apart rows whose responses are equal. They are empty where unknown.
    by_subject: str = field(default="", compare=False)  # a hash of which responses go together
    positions: str = field(default="", compare=False)  # a hash of where the rows are in the frame


def describe_sample(spec: Specification, rows: Rows | ShardedRows) -> Sample:
    rows = ShardedRows.of(rows)
    if spec.members:
        return _of_joint(spec, rows)
    count, subjects, zeros, units, *sums = map(sum, zip(*rows.shards.map(_counts), strict=True))
    clusters = count_clusters(rows.shards) if spec.arguments.cluster else 0
    fingerprint, by_subject, positions = (f"{each % 2**64:016x}" for each in sums)
    counts = subjects, zeros * spec.has_zeros, fingerprint, units if spec.wave else 0, clusters
    return Sample(count, rows.n_given, rows.missing, *counts, by_subject, positions * bool(rows.in_memory))


def _of_joint(spec: Specification, rows: ShardedRows) -> Sample:
    own = [describe_sample(spec.members[name], each) for name, each in members_of(rows).items()]
    used, given, zeros = (sum(getattr(each, name) for each in own) for name in ("rows", "rows_given", "zeros"))
    fingerprint = f"{sum(int(each.fingerprint, 16) for each in own) % 2**64:016x}"
    clusters = count_clusters(rows.shards) if spec.arguments.cluster else 0
    return Sample(used, max(given, used), {}, rows.count, zeros, fingerprint, 0, clusters)


def why_too_few(spec: Specification, sample: Sample) -> str:
    """For a sandwich; empty if there are enough. Under weights or clusters the model has no errors to fall back on."""
    too_few = sample.subjects < FEWEST_SUBJECTS and not spec.clustered
    units = f"values of {spec.subject}" if spec.inner_people else "subjects" if spec.subject else "rows"
    return f"there are under {FEWEST_SUBJECTS} {units}" * too_few


def why_uncalibrated(spec: Specification, sample: Sample) -> str:
    return "its coefficients are those of the mean" if spec.arguments.marginal else why_too_few(spec, sample)


def _counts(rows: Rows) -> tuple[int, ...]:
    hashes = _mixed(np.add(rows.y, 0.0, dtype=np.float64).view(np.uint64))
    # Sums, so that no order or sharding of the rows changes them.
    sums = hashes, _mixed(np.add.reduceat(hashes, rows.first_rows)), _mixed(rows.position.astype(np.uint64))
    counts = len(rows.y), len(rows.labels), int((rows.y == 0).sum()), int(rows.unit[-1]) + 1
    return *counts, *(int(each.sum()) for each in sums)


def _mixed(bits: np.ndarray) -> np.ndarray:
    """As SplitMix64 does."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def count_clusters(shards: Shards[Rows]) -> int:
    ids = shards.derive(lambda rows: pd.Series(cluster_ids(rows.frame).unique()))
    return ids.pooled(lambda pieces: pd.concat(pieces).nunique())


@dataclass(frozen=True, kw_only=True)
class Estimate(ABC):
    """What maximum likelihood and Bayes have in common."""

    spec: Specification
    sample: Sample
    values: np.ndarray  # all finite, so that predictions can use them; `shown` is what users see
    status: tuple[Status, ...]
    converged: bool
    quadrature_error: float  # in the log-likelihood
    notes: tuple[str, ...] = ()
    # Occurrence coefficients along which the likelihood rises for ever.
    separating: np.ndarray | None = None
    # Combinations of a design's columns that were zero on all its rows. Where one is not, nothing can be predicted.
    aliases: dict[str, np.ndarray] = field(default_factory=dict)
    errors: Errors | None = None  # a posterior's are robust ones, to show beside its draws' own
    calibration: Calibration | None = None  # filled in when first needed
    uncalibrated: str = ""  # why it is to have none
    sizes: np.ndarray | None = None  # filled in when first needed; see `standardising`
    imputations: int = 1
    members: dict[str, Any] = field(default_factory=dict)  # each response's share of a joint estimate
    joint_with: tuple[str, ...] = ()  # of such a share: the other responses

    method: ClassVar[str]
    interval_names: ClassVar[tuple[str, str]]  # short and long

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.spec)

    @property
    @abstractmethod
    def uncertainty(self) -> Uncertainty: ...

    @abstractmethod
    def with_uncertainty(self, uncertainty: Any) -> Self:
        """At the values of one that was derived from its own."""

    @property
    def caveats(self) -> tuple[str, ...]:
        """What must stand beside any figure from it."""
        return () if self.converged else ("NOT CONVERGED: do not report these numbers.",)

    @property
    def people(self) -> int:
        return self.sample.waves if self.spec.inner_people else self.sample.subjects

    def require_alone(self, purpose: str) -> Self:
        if self.joint_with:
            raise InputError(f"{purpose} needs every response of a joint model. Use it on the joint result.")
        return self

    def has(self, *statuses: Status) -> np.ndarray:
        return np.array([status in statuses for status in self.status])

    @property
    def shown(self) -> np.ndarray:
        shown = np.where(self.has(Status.BOUNDARY) & (self.values < LOG_ZERO / 2), -np.inf, self.values)
        shown[self.has(Status.BOUNDARY) & (self.values == -LOG_ZERO)] = np.inf
        shown[self.has(Status.ALIASED, Status.UNDETERMINED)] = np.nan
        if self.separating is not None:
            shown[self.has(Status.INFINITE)] = np.inf * self.separating[self.separating != 0]
        return shown

    @property
    def parameter_count(self) -> int:
        return int((~self.has(Status.ALIASED)).sum())


@dataclass(frozen=True, kw_only=True)
class Maximum(Estimate):
    loglike: float
    errors: Errors = field()
    # For each infinite coefficient, by position: rows of (log-likelihood lost, the finite value that loses it).
    profiles: dict[int, np.ndarray] = field(default_factory=dict)

    method = "maximum likelihood"
    interval_names = ("CI", "confidence")

    @cached_property
    def uncertainty(self) -> Delta:
        return Delta(self.values, self.errors)

    def with_uncertainty(self, uncertainty: Delta) -> Self:
        return replace(self, values=uncertainty.values, errors=uncertainty.errors)


@dataclass(frozen=True, kw_only=True)
class Chains(Estimate):
    """A posterior sample. `values` is its mean."""

    draws: np.ndarray  # (chains, draws, parameters)
    statistics: dict[str, np.ndarray]  # the sampler's, each (chains, draws): diverging, energy, n_steps, lp ...
    priors: tuple[tuple[str, str, str], ...]  # part, term, and the prior in words on the user's scale
    seed: int
    warmup: int
    # (subjects, 3): each subject's log predictive density when left out, its Pareto k, and its share of the
    # effective number of parameters. Filled in when first needed.
    left_out: np.ndarray | None = None
    stretch: np.ndarray | None = None  # what was applied to the draws, along the axes of `errors`

    method = "Bayesian sampling"
    interval_names = ("HDI", "highest-density")

    @cached_property
    def uncertainty(self) -> Sampled:
        return Sampled(self.values, self.pooled, self.seed, self.errors, self.stretch)

    def with_uncertainty(self, uncertainty: Sampled) -> Self:
        return replace(self, values=uncertainty.values, draws=uncertainty.draws.reshape(*self.draws.shape[:2], -1))

    @property
    def stretched_for(self) -> str:
        """What the draws were stretched to allow for, in words; empty if they are the model's own."""
        if self.spec.clustered:
            return self.spec.sampling_design or self.spec.why_no_ratio
        return "" if self.stretch is None else "robust errors"

    @property
    def by_nuts(self) -> bool:
        """Or else by independent proposals, whose steps have no length."""
        return bool(self.statistics["step_size"].any())

    @property
    def pooled(self) -> np.ndarray:
        return self.draws.reshape(-1, self.draws.shape[-1])


def comparable_values(found: Maximum, original: Estimate) -> np.ndarray:
    """A refit's values as users see them. Where it lacks a reference level, the other levels' mean something else."""
    shown = found.shown
    for name, vectors in found.aliases.items():
        # A vector's last entry is the column that the others determine.
        before = {np.flatnonzero(each)[-1] for each in original.aliases.get(name, ())}
        new = [np.flatnonzero(each)[-1] not in before for each in vectors]
        shown[found.layout.slices[name]][vectors[new].any(axis=0)] = np.nan
    return shown

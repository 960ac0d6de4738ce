"""The frozen result of estimation, in the user's own terms. It holds no rows."""

import hashlib
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np

from twopart.spec.layout import LOG_ZERO, Layout
from twopart.spec.rows import CLUSTER, Rows
from twopart.spec.specification import Specification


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


def describe_sample(spec: Specification, rows: Rows) -> Sample:
    # Sorted, so that neither the order of the rows nor the choice of a subject column changes it.
    fingerprint = hashlib.sha256(np.sort(rows.y + 0.0).tobytes()).hexdigest()[:16]
    zeros = int((rows.y == 0).sum()) if spec.two_part else 0
    waves = int(rows.unit[-1]) + 1 if spec.wave else 0
    clusters = rows.frame[CLUSTER].nunique() if CLUSTER in rows.frame else 0
    return Sample(len(rows.y), rows.n_given, rows.missing, len(rows.labels), zeros, fingerprint, waves, clusters)


@dataclass(frozen=True, kw_only=True)
class Estimate:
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

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.spec)

    def has(self, *statuses: Status) -> np.ndarray:
        return np.array([status in statuses for status in self.status])

    @property
    def shown(self) -> np.ndarray:
        shown = np.where(self.has(Status.BOUNDARY) & (self.values < LOG_ZERO / 2), -np.inf, self.values)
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
    # (parameters, axes): the covariance is root @ root.T. Kept as a root, it survives columns like year and year².
    root: np.ndarray
    clustered: bool = False
    # For each infinite coefficient, by position: rows of (log-likelihood lost, the finite value that loses it).
    profiles: dict[int, np.ndarray] = field(default_factory=dict)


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

    @property
    def pooled(self) -> np.ndarray:
        return self.draws.reshape(-1, self.draws.shape[-1])

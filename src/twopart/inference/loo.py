"""Leave-one-subject-out cross-validation of a posterior, by Pareto-smoothed importance sampling."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
lazy from arviz_stats.base import array_stats

from twopart.data.rows import Rows
from twopart.data.subsets import spans, subject_batches
from twopart.errors import InputError
from twopart.estimation.bayes.quadrature import first_budget
from twopart.estimation.estimate import Chains
from twopart.estimation.objective.likelihood import likelihood_of
from twopart.progress import counted, waiting
from twopart.runtime import threads

_DRAWS_IN_A_TASK = 50


@dataclass(frozen=True, repr=False)
class Loo:
    pointwise: np.ndarray  # each subject's log predictive density, given the others
    pareto_k: np.ndarray  # above 0.7, that subject's figure is unreliable
    effective_parameters: float

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def std_error(self) -> float:
        return float(math.sqrt(len(self.pointwise)) * self.pointwise.std(ddof=1))

    def __repr__(self) -> str:
        return (
            f"Leave-one-subject-out elpd {self.elpd:,.1f} (SE {self.std_error:,.1f}), "
            f"{self.effective_parameters:.1f} effective parameters, largest Pareto k {self.pareto_k.max():.2f}"
        )


def _loglike(estimate: Chains, rows: Rows, budget_for_each: float) -> np.ndarray:
    likelihood = likelihood_of(estimate, rows)
    likelihood.refine(likelihood.parameters(estimate.values), budget_for_each * likelihood.subjects)

    def at(draws: np.ndarray) -> np.ndarray:
        return likelihood.values(np.array([likelihood.parameters(values) for values in draws]))[1]

    tasks = [estimate.pooled[span] for span in spans(len(estimate.pooled), _DRAWS_IN_A_TASK)]
    return np.concatenate(list(counted(threads.in_turn(at, tasks), len(tasks)))).reshape(*estimate.draws.shape[:2], -1)


def _batches(estimate: Chains, rows: Rows, known: np.ndarray | None) -> Iterator[np.ndarray]:
    """They are `known` if sampling kept them."""
    subjects = len(rows.labels)
    for span, batch in subject_batches(rows, np.arange(subjects)):
        yield _loglike(estimate, batch, first_budget(subjects) / subjects) if known is None else known[..., span]


@waiting("log-likelihoods")
def subject_loglike(estimate: Chains, rows: Rows, known: np.ndarray | None = None) -> np.ndarray:
    """(chains, draws, subjects), with each subject's random effects integrated out."""
    return np.concatenate(list(_batches(estimate, rows, known)), axis=-1)


@waiting("LOO")
def left_out(estimate: Chains, rows: Rows, known: np.ndarray | None = None) -> np.ndarray:
    """What `Chains.left_out` holds."""
    return np.concatenate([np.column_stack(array_stats.loo(each, 0, 1)) for each in _batches(estimate, rows, known)])


def leave_one_out(estimate: Chains, rows: Rows | None) -> Loo:
    if estimate.require_alone("LOO").spec.clustered:
        raise InputError(
            f"LOO does not allow for {estimate.stretched_for}. Compare the fits by cross_validate(), which does."
        )
    if estimate.stretched_for:
        raise InputError("LOO needs the model's own draws, and these are stretched. Sample with errors='model'.")
    found = estimate.left_out
    if found is None:
        if rows is None:
            raise InputError("LOO needs the rows that were sampled from. Give them with with_data(data).")
        found = left_out(estimate, rows)
    return Loo(found[:, 0], found[:, 1], float(found[:, 2].sum()))

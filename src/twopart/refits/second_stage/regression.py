"""Maximise the second stage's likelihood, and add the first stage's uncertainty to its errors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.optimize import minimize

from twopart.data.rows import Rows
from twopart.errors import FitError, InputError
from twopart.estimation.estimate import Estimate, Maximum
from twopart.estimation.uncertainty.reference import Reference
from twopart.formula.expressions import names, parse
from twopart.inference.robust.surveys import deviations_in
from twopart.model.bases import Triangle, orthonormal_basis
from twopart.model.specification import Specification
from twopart.prediction.subjects import STEP_FOR_EFFECTS, moved_values
from twopart.progress import waiting
from twopart.refits.second_stage.integral import PointSet, Regression, Terms
from twopart.refits.second_stage.outcome import Outcome, read_outcome
from twopart.runtime import threads
from twopart.wording import counted, listed

FAMILIES = ("linear", "logistic")
# Each point set is checked against the one before it.
_POINTS, _POINTS_FOR_DERIVATIVES = (128, 512, 2048, 8192), 32
# In standard errors. Past this many subjects the limit grows as the errors shrink, and a note says what was reached.
_LARGEST_SHIFT, _MANY_SUBJECTS = 0.1, 10_000
_FEWEST_EFFECTIVE_POINTS = 30
# In coordinates where one subject contributes about 1, less information than this is a likelihood without a peak.
_FLAT = 1e-2
_DEPENDENT_Z = 3.5


@dataclass(frozen=True)
class Stage:
    first: Estimate
    formula: str
    response: str
    family: str
    terms: tuple[str, ...]
    values: np.ndarray
    covariance: np.ndarray
    residual_sd: float  # NaN for a logistic outcome
    loglike: float  # of the outcomes, given the diaries
    subjects: int
    notes: tuple[str, ...]

    @property
    def reference(self) -> Reference:
        first = self.first
        return Reference(first.errors.df) if isinstance(first, Maximum) and first.spec.clustered else Reference()


@threads.serial_blas()
@waiting("second stage")
def second_stage(
    first: Estimate, rows: Rows, formula: str, data: Any, family: str, context: Mapping[str, Any]
) -> Stage:
    if family not in FAMILIES:
        raise InputError(f"There is no second stage {family!r}. Choose from {', '.join(map(repr, FAMILIES))}.")
    if not first.converged:
        raise InputError("The first stage has not converged, so nothing can be built on it. Sample more draws.")
    outcome = read_outcome(first, rows, formula, data, context)
    if family == "logistic" and not np.isin(outcome.y, (0, 1)).all():
        raise InputError(
            f"A logistic outcome must be 0 or 1, but {outcome.spec.response} is "
            f"{outcome.y[~np.isin(outcome.y, (0, 1))][0]:g} for some. Recode it, or use family='linear'."
        )
    coarse = PointSet(first, rows, outcome, _POINTS[0])
    means = np.concatenate([np.einsum("sp,spc->sc", each.weights, each.design) for each in coarse])
    offsets = np.concatenate([(each.weights * each.offset).sum(axis=1) for each in coarse])
    regression, x = _start(outcome, means, offsets, family == "linear")
    x, peak, shift, point_set = _maximise_accurately(regression, x, coarse, first, rows, outcome)

    # Given the diaries, this stage's score has mean zero, so the two stages' errors are uncorrelated and add up.
    own = np.linalg.inv(peak.information)
    moves = own @ _gradient_changes(regression, x, PointSet(first, rows, outcome, _POINTS_FOR_DERIVATIVES), first)
    if first.spec.sampling_design:
        own = own @ _score_covariance(regression, x, point_set, outcome, first.spec, rows) @ own
    size, transform = len(regression.transform), regression.transform
    return Stage(
        first=first,
        formula=formula,
        response=outcome.spec.response,
        family=family,
        terms=outcome.design.columns,
        values=transform @ x[:size],
        covariance=transform @ (own + moves @ moves.T)[:size, :size] @ transform.T,
        residual_sd=regression.unit * math.exp(x[size]) if regression.linear else math.nan,
        loglike=peak.value,
        subjects=len(outcome.y),
        notes=_notes(first, outcome, means, shift),
    )


def _start(outcome: Outcome, means: np.ndarray, offsets: np.ndarray, linear: bool) -> tuple[Regression, np.ndarray]:
    """From least squares on each subject's expected design."""
    count, size = means.shape
    if count < size + 2:
        raise InputError(f"{counted(count, 'subject')} are too few for {counted(size, 'coefficient')}. Use fewer.")
    basis = orthonormal_basis(Triangle.of(means))
    if basis.aliases:
        raise InputError(
            f"{listed([outcome.design.columns[j] for j in basis.aliases])} cannot be told from the terms before it, "
            "as when a covariate is constant or the first stage has a correlation of ±1. Leave it out."
        )
    if not linear:
        return Regression(False, basis.transform, 1.0), np.zeros(size)
    design, y = means @ basis.transform, outcome.y - offsets
    coefficients = design.T @ y / count
    unit = float(np.sqrt(np.mean((y - design @ coefficients) ** 2)))
    if unit <= 1e-10 * np.abs(y).max():
        raise InputError(f"The covariates determine {outcome.spec.response} exactly. Check the formula.")
    return Regression(True, basis.transform * unit, unit), np.r_[coefficients / unit, 0.0]


def _maximise_accurately(
    regression: Regression, x: np.ndarray, coarse: PointSet, first: Estimate, rows: Rows, outcome: Outcome
) -> tuple[np.ndarray, Terms, float, PointSet]:
    """The maximum, how far from it the coarser set's lies in standard errors, and the set that found it."""
    allowed = _LARGEST_SHIFT * math.sqrt(max(len(outcome.y) / _MANY_SUBJECTS, 1))
    for count in _POINTS[1:]:
        point_set = PointSet(first, rows, outcome, count)
        x, peak = _maximise(regression, x, point_set)
        if np.linalg.eigvalsh(peak.information)[0] < _FLAT:
            break
        change = regression.total(x, coarse).gradient - peak.gradient
        settled, shift = (math.sqrt(each @ np.linalg.solve(peak.information, each)) for each in (peak.gradient, change))
        enough = peak.effective_points >= _FEWEST_EFFECTIVE_POINTS * len(outcome.y)
        if settled < 1e-3 and enough and (shift <= allowed or count == _POINTS[-1]):
            return x, peak, shift, point_set
        coarse = point_set
    limit = "its residual variance goes to zero" if regression.linear else "some coefficients go to infinity"
    raise FitError(
        f"The second stage has no usable maximum: the terms seem to determine {outcome.spec.response}, so {limit}. "
        "This happens with few subjects, or with effects that the diaries measure poorly. Use fewer terms."
    )


def _maximise(regression: Regression, start: np.ndarray, point_set: PointSet) -> tuple[np.ndarray, Terms]:
    @lru_cache(maxsize=2)
    def at(x: tuple[float, ...]) -> Terms:
        return regression.total(np.array(x), point_set)

    found = minimize(
        lambda x: -at(tuple(x)).value,
        start,
        method="trust-exact",
        jac=lambda x: -at(tuple(x)).gradient,
        hess=lambda x: at(tuple(x)).information,
        options={"gtol": 1e-4, "maxiter": 50, "max_trust_radius": 5.0},
    )
    return found.x, at(tuple(found.x))


def _score_covariance(
    regression: Regression, x: np.ndarray, point_set: PointSet, outcome: Outcome, spec: Specification, rows: Rows
) -> np.ndarray:
    """A sandwich's filling, by cluster."""
    scores = np.concatenate([regression.with_scores(x, points)[1] for points in point_set])
    if spec.arguments.is_survey:
        root = deviations_in(spec, rows, outcome.codes, scores).root
        return root.T @ root
    sums = pd.DataFrame(scores).groupby(outcome.clusters).sum().to_numpy()
    if len(sums) <= len(x):
        raise InputError(f"{counted(len(sums), 'cluster')} are too few for the errors of these coefficients.")
    return sums.T @ sums * len(sums) / (len(sums) - 1)


def _gradient_changes(regression: Regression, x: np.ndarray, point_set: PointSet, first: Estimate) -> np.ndarray:
    """(parameters, axes): how the gradient changes for one standard error along each axis of the first stage."""
    moved = moved_values(first)
    found = list(threads.in_turn(lambda points: regression.terms(x, points).gradient, point_set.at(moved)))
    gradients = np.reshape(found, (-1, len(moved), len(x))).sum(axis=0)
    return (gradients[1:] - gradients[0]).T / STEP_FOR_EFFECTS


def _notes(first: Estimate, outcome: Outcome, means: np.ndarray, shift: float) -> tuple[str, ...]:
    notes = []
    if design := first.spec.sampling_design:
        notes.append(f"The first stage's {design} are used here too, and the errors are a sandwich's.")
    if shift > _LARGEST_SHIFT:
        notes.append(f"The integration fell short of its usual accuracy: estimates may be off by {shift:.1g} SE.")
    if incomplete := first.sample.subjects - len(outcome.y):
        notes.append(
            f"Left out: {counted(incomplete, 'subject')} of the first stage without the outcome or a covariate."
        )
    if outcome.without_diary:
        notes.append(f"Left out: {counted(outcome.without_diary, 'subject')} that the first stage does not have.")
    if dependent := _dependent_covariates(outcome, means):
        notes.append(
            f"The random effects are correlated with {listed(dependent)}, but this model takes them to be independent "
            "of its covariates, so its coefficients may be biased. Add such covariates to each part of the first stage."
        )
    return tuple(notes)


def _dependent_covariates(outcome: Outcome, means: np.ndarray) -> list[str]:
    design, spread = outcome.design, means.std(axis=0)
    reads = [set(names(parse(text) for text, _ in product)) for product in design.products]
    effects = [j for j, read in enumerate(reads) if len(read) == 1 and read <= outcome.effects.keys()]
    covariates = [j for j, read in enumerate(reads) if spread[j] > 0 and read.isdisjoint(outcome.effects)]
    weights = outcome.weights
    standard = (means - np.average(means, axis=0, weights=weights)) / np.where(spread > 0, spread, 1.0)
    products = standard[:, covariates].T * weights @ standard[:, effects]
    z = np.abs(products).max(axis=1, initial=0.0) / np.linalg.norm(weights)
    return list(dict.fromkeys(design.terms[j] for j, each in zip(covariates, z, strict=True) if each > _DEPENDENT_Z))


def tidy(stage: Stage, level: float) -> pd.DataFrame:
    errors = np.sqrt(np.diag(stage.covariance))
    reference = stage.reference
    reach, statistic = reference.critical(level) * errors, stage.values / errors
    columns = {
        "term": stage.terms,
        "estimate": stage.values,
        "std_error": errors,
        "statistic": statistic,
        "p_value": reference.p_values(statistic),
        "conf_low": stage.values - reach,
        "conf_high": stage.values + reach,
    }
    return pd.DataFrame(columns)

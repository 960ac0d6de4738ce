"""Say why a likelihood has no maximum, in terms of the user's subjects and columns."""

import numpy as np

from twopart.errors import FitError
from twopart.estimation.chunks import rows_of
from twopart.estimation.coordinates import Coordinates
from twopart.estimation.problem import Problem
from twopart.spec.specification import INTERCEPT
from twopart.wording import counted, listed

# Far beyond anything real: SDs of log odds and log variances, and variances relative to the amounts' own.
_LARGEST_SD = {"scale": 12.0, "occurrence": 60.0}
_LOWEST_LOG_SCALE = -40.0
# A between model is lopsided when its log variances have this SD, and their mean is this share of the largest.
_LOPSIDED_SPREAD, _LOPSIDED_SHARE = 2.0, 0.1


def _log_scales(coordinates: Coordinates, x: np.ndarray) -> np.ndarray:
    problem = coordinates.problem
    chunk = problem.chunks.first
    coefficients = problem.bases["scale"].transform @ x[problem.likelihood.slices["scale"]]
    scales = chunk.matrices.fixed["scale"] @ coefficients + chunk.offset("scale")
    return np.where(chunk.has_amount, scales - 2 * np.log(problem.amount_unit), np.inf)


def _runaway_parts(coordinates: Coordinates, x: np.ndarray) -> set[str]:
    parts = [coordinates.problem.spec.effects[k].part for k in coordinates.likelihood.order]
    sds = np.linalg.norm(coordinates.root(x), axis=1)
    return {part for part, sd in zip(parts, sds, strict=True) if sd > _LARGEST_SD.get(part, np.inf)}


def _log_sds(coordinates: Coordinates, x: np.ndarray, between: str) -> np.ndarray:
    """Each row's log SD under a between model, less their mean."""
    problem = coordinates.problem
    chunk = problem.chunks.first
    coefficients = problem.bases[between].transform @ x[problem.likelihood.slices[between]]
    return (chunk.matrices.fixed[between] @ coefficients)[rows_of(between, chunk, problem.separating)] / 2


def _lopsided_models(coordinates: Coordinates, x: np.ndarray) -> list[str]:
    """Between models that give nearly all their variance to a few rows."""
    found = []
    for name in coordinates.problem.layout.intercepts:
        # In orthonormal coordinates this is the SD of the rows' log variances.
        if np.linalg.norm(x[coordinates.likelihood.slices[name]]) > _LOPSIDED_SPREAD:
            log_sds = _log_sds(coordinates, x, name)
            if np.mean(np.exp(2 * (log_sds - log_sds.max()))) < _LOPSIDED_SHARE:
                found.append(name)
    return found


def _row_sd_runs_away(coordinates: Coordinates, x: np.ndarray, between: str) -> bool:
    log_sds, typical = _log_sds(coordinates, x, between), coordinates.root(x)[coordinates.row_of(between)]
    largest = np.linalg.norm(typical) / np.sqrt(np.mean(np.exp(2 * (log_sds - log_sds.max()))))
    return bool(largest > _LARGEST_SD.get(between.removeprefix("between_"), np.inf))


def watch_for_runaway(coordinates: Coordinates, x: np.ndarray) -> None:
    if (
        _runaway_parts(coordinates, x)
        or _log_scales(coordinates, x).min() < _LOWEST_LOG_SCALE
        or any(_row_sd_runs_away(coordinates, x, name) for name in _lopsided_models(coordinates, x))
    ):
        raise no_maximum(coordinates, x)


def separating_terms(problem: Problem) -> str:
    assert problem.separating is not None
    columns = np.array(problem.spec.designs["occurrence"].columns)[problem.separating != 0]
    return listed([str(name) for name in columns if name != INTERCEPT] or [INTERCEPT])


def subjects_with_identical_amounts(problem: Problem) -> list[str]:
    """Those with more than one amount, all the same; the longest series first."""
    rows = problem.chunks.rows
    used = rows.y > 0 if problem.spec.two_part else slice(None)
    subject, y = rows.subject[used], rows.y[used]
    codes, starts, counts = np.unique(subject, return_index=True, return_counts=True)
    identical = (counts > 1) & (np.minimum.reduceat(y, starts) == np.maximum.reduceat(y, starts))
    return [str(label) for label in rows.labels[codes[identical][np.argsort(-counts[identical], kind="stable")]]]


def identical_amounts_advice(problem: Problem, subjects: list[str]) -> str:
    spec = problem.spec
    way_out = "give the step that amounts were recorded in with rounding="
    if spec.arguments.rounding == 0:
        way_out = 'use rounding="auto", which treats rounded amounts as intervals'
    return (
        f"the amounts are identical within {counted(len(subjects), 'subject')} ({spec.subject} {listed(subjects)}), "
        "and the plain density rewards a variance near zero there without limit. "
        f"Drop the random scale, or {way_out}."
    )


def no_maximum(coordinates: Coordinates, x: np.ndarray) -> FitError:
    problem = coordinates.problem
    spec, runaway = problem.spec, _runaway_parts(coordinates, x)
    random_scale = any(effect.part == "scale" for effect in spec.effects)
    identical = subjects_with_identical_amounts(problem) if random_scale else []
    for name in _lopsided_models(coordinates, x):
        part, terms = name.removeprefix("between_"), [each for each in spec.designs[name].columns if each != INTERCEPT]
        return FitError(
            f"No maximum of the likelihood was found: the between model for {part} ({listed(terms)}) gives ever more "
            f"variance to a few rows and none to the rest. The data say too little about the random {part} effect "
            "to model its variance. Use fewer terms there, or sample(), whose priors keep them in bounds."
        )
    if "occurrence" in runaway:
        return FitError(
            "The variance of the occurrence's random effects grows without limit: given the covariates, hardly any "
            "subject's zeros are left to chance. Leave the random effects out of the occurrence formula."
        )
    if identical and not spec.rounding.steps:
        return FitError(f"The likelihood has no maximum: {identical_amounts_advice(problem, identical)}")
    if "scale" in runaway:
        return FitError(
            "The variance of the random scale grows without limit: the amounts hardly vary within some subjects"
            + (f" ({spec.subject} {listed(identical)})" if identical else "")
            + ". Drop the random scale."
        )
    scales = _log_scales(coordinates, x)
    if scales.min() < _LOWEST_LOG_SCALE / 2:
        design, columns = problem.chunks.first.matrices.fixed["scale"], spec.designs["scale"].columns
        exact, rest = scales < scales.min() / 2, np.isfinite(scales) & (scales >= scales.min() / 2)
        blamed = [
            name
            for name, column in zip(columns, design.T, strict=True)
            if rest.any() and (column[exact].min() >= column[rest].max() or column[exact].max() <= column[rest].min())
            if np.ptp(column[exact | rest]) > 0 and column[exact].mean() != column[rest].mean()
        ]
        return FitError(
            f"The likelihood has no maximum: the amount formula fits {exact.sum():,} of the amounts exactly, and "
            f"the scale ({listed(blamed or list(columns))}) gives them a variance of zero. Leave such terms out of "
            "the scale or the amount formula, or merge their rare levels."
        )
    return FitError(
        "No maximum of the likelihood was found. The data may say too little about some of the random effects or "
        "variance models: try fewer, or sample(), whose priors keep them in bounds."
    )

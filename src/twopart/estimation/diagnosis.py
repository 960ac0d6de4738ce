"""Say why a likelihood has no maximum, in terms of the user's subjects and columns."""

import numpy as np

from twopart.errors import FitError
from twopart.estimation.coordinates import Coordinates
from twopart.estimation.problem import Problem
from twopart.wording import listed

# Far beyond anything real: SDs of log odds and log variances, and variances relative to the amounts' own.
_LARGEST_SD = {"scale": 12.0, "occurrence": 60.0}
_LOWEST_LOG_SCALE = -40.0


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


def watch_for_runaway(coordinates: Coordinates, x: np.ndarray) -> None:
    if _runaway_parts(coordinates, x) or _log_scales(coordinates, x).min() < _LOWEST_LOG_SCALE:
        raise no_maximum(coordinates, x)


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
        f"{len(subjects):,} of the subjects report identical amounts every time ({spec.subject} {listed(subjects)}), "
        f"and the plain density rewards a variance near zero for them without limit. Drop the random scale, or {way_out}."
    )


def no_maximum(coordinates: Coordinates, x: np.ndarray) -> FitError:
    problem = coordinates.problem
    spec, runaway = problem.spec, _runaway_parts(coordinates, x)
    random_scale = any(effect.part == "scale" for effect in spec.effects)
    identical = subjects_with_identical_amounts(problem) if random_scale else []
    if "occurrence" in runaway:
        return FitError(
            "The variance of the occurrence's random effects grows without limit: given the covariates, hardly any "
            "subject's zeros are left to chance. Leave the random effects out of the occurrence formula."
        )
    if identical and not spec.rounding.steps:
        return FitError(f"The likelihood has no maximum: {identical_amounts_advice(problem, identical)}")
    if "scale" in runaway:
        return FitError(
            "The variance of the random scale grows without limit: the amounts of many subjects "
            f"({spec.subject} {listed(identical or ['…'])}) do not vary at all. Drop the random scale."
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

"""Say why a likelihood has no maximum, in terms of the user's subjects and columns."""

from collections.abc import Sequence

import numpy as np

from twopart.engine.families import get_family
from twopart.errors import FitError
from twopart.estimation.chunks import rows_of
from twopart.estimation.coordinates import Coordinates
from twopart.estimation.problem import Problem
from twopart.spec.specification import INTERCEPT
from twopart.wording import counted, listed

# Far beyond anything real: SDs of log odds and log variances, and SDs relative to the amounts' own or their step.
_LARGEST_SD = {"scale": 12.0, "occurrence": 60.0}
_LEAST_SD_IN_UNITS, _LEAST_SD_IN_STEPS = 2e-9, 0.01
# Under the plain density, from here on only the limits of floating point would stop the random scale.
_LARGEST_SD_WITH_IDENTICAL_AMOUNTS = 3.0
# A log variance this far below the typical one, or this near the least, was on its way to zero.
_VANISHING_GAP = 6.0
# In ranges of the middle 96% of the amounts.
_FAR_OUTLIER = 100.0
# A between model is lopsided when its log variances have this SD, and their mean is this share of the largest.
_LOPSIDED_SPREAD, _LOPSIDED_SHARE = 2.0, 0.1


def _room_to_shrink(coordinates: Coordinates, x: np.ndarray) -> np.ndarray:
    """How far each amount's log variance is above the value that counts as zero."""
    problem = coordinates.problem
    spec, chunk = problem.spec, problem.chunks.first
    if spec.counts:
        return np.empty(0)  # a dispersion of zero is a boundary, where the likelihood stays finite
    coefficients = problem.bases["scale"].transform @ x[problem.likelihood.slices["scale"]]
    scales = (chunk.matrices.fixed["scale"] @ coefficients + chunk.offset("scale"))[chunk.has_amount]
    least_sd = _LEAST_SD_IN_UNITS * problem.amount_unit
    if spec.rounding.steps:
        widths = spec.rounding.steps[0] / (chunk.y[chunk.has_amount] if spec.positive else 1.0)
        least_sd = np.maximum(least_sd, _LEAST_SD_IN_STEPS * widths)
    return scales - 2 * np.log(least_sd)


def _runaway_parts(coordinates: Coordinates, x: np.ndarray) -> set[str]:
    parts = [coordinates.problem.spec.effects[k].part for k in coordinates.likelihood.order]
    sds = np.linalg.norm(coordinates.root(x), axis=1)
    problem, pairs = coordinates.problem, list(zip(parts, sds, strict=True))
    wide = any(part == "scale" and sd > _LARGEST_SD_WITH_IDENTICAL_AMOUNTS for part, sd in pairs)
    if wide and not problem.spec.rounding.steps and subjects_with_identical_amounts(problem):
        return {"scale"}
    return {part for part, sd in pairs if sd > _LARGEST_SD.get(part, np.inf)}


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
        or _room_to_shrink(coordinates, x).min(initial=np.inf) < 0
        or any(_row_sd_runs_away(coordinates, x, name) for name in _lopsided_models(coordinates, x))
    ):
        raise no_maximum(coordinates, x)


def separating_terms(problem: Problem) -> str:
    assert problem.separating is not None
    columns = np.array(problem.spec.designs["occurrence"].columns)[problem.separating != 0]
    return _covariates(columns.tolist())


def _covariates(columns: Sequence[str]) -> str:
    return listed([name for name in columns if name != INTERCEPT] or [INTERCEPT])


def subjects_with_identical_amounts(problem: Problem) -> list[str]:
    """Those with more than one amount, all the same; the longest series first. Counts may repeat without harm."""
    if problem.spec.counts:
        return []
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
    """The first cause that explains why the search ended at `x`."""
    causes = (_far_outlier, _lopsided_model, _runaway_effect, _vanishing_scale)
    reason = next(filter(None, (cause(coordinates, x) for cause in causes)), None) or (
        "the data may say too little about some of the random effects or variance models. Try fewer, or sample(), "
        "whose priors keep them in bounds."
    )
    return FitError(f"No maximum of the likelihood was found: {reason}")


def _far_outlier(coordinates: Coordinates, x: np.ndarray) -> str | None:
    spec, rows = coordinates.problem.spec, coordinates.problem.chunks.rows
    used = np.flatnonzero(rows.y > 0) if spec.two_part else np.arange(len(rows.y))
    amounts = get_family(spec.arguments.family).transform(rows.y[used])
    low, high = np.quantile(amounts, [0.02, 0.98], method="nearest")
    distances = np.maximum(amounts - high, low - amounts)
    if not 0 < _FAR_OUTLIER * (high - low) < distances.max():
        return None
    row = used[np.argmax(distances)]
    where = f" ({spec.subject} {rows.labels[rows.subject[row]]})" if spec.subject else ""
    return (
        f"{spec.response} = {rows.y[row]:g}{where} is far beyond the other amounts. If it is an error or a code for "
        "a missing value, make it missing; if not, use a family with a longer tail."
    )


def _lopsided_model(coordinates: Coordinates, x: np.ndarray) -> str | None:
    if not (names := _lopsided_models(coordinates, x)):
        return None
    part, columns = names[0].removeprefix("between_"), coordinates.problem.spec.designs[names[0]].columns
    return (
        f"the between model for {part} ({_covariates(columns)}) gives ever more variance to a few rows and none to "
        f"the rest. The data say too little about the random {part} effect to model its variance. Use fewer terms "
        "there, or sample(), whose priors keep them in bounds."
    )


def _runaway_effect(coordinates: Coordinates, x: np.ndarray) -> str | None:
    problem = coordinates.problem
    spec, runaway = problem.spec, _runaway_parts(coordinates, x)
    random_scale = any(effect.part == "scale" for effect in spec.effects)
    identical = subjects_with_identical_amounts(problem) if random_scale else []
    if "occurrence" in runaway:
        return (
            "the variance of the random occurrence effect grows without limit. Given the covariates, hardly any "
            "subject's zeros are left to chance. Leave the random effects out of the occurrence formula."
        )
    if identical and not spec.rounding.steps:
        return identical_amounts_advice(problem, identical)
    if "scale" in runaway:
        named = f" ({spec.subject} {listed(identical)})" if identical else ""
        return (
            "the variance of the random scale grows without limit, as the amounts hardly vary within some "
            f"subjects{named}. Drop the random scale."
        )
    return None


def _vanishing_scale(coordinates: Coordinates, x: np.ndarray) -> str | None:
    spec, chunk, room = coordinates.problem.spec, coordinates.problem.chunks.first, _room_to_shrink(coordinates, x)
    if not len(room) or room.min() > max(np.median(room) - _VANISHING_GAP, 1.0):
        return None
    exact = room < room.min() + _VANISHING_GAP / 2
    closely = "to within their rounding" if spec.rounding.steps else "exactly"
    if exact.all():
        return (
            f"the amount formula fits {spec.response} {closely}, which leaves a variance of zero. Check that the "
            "amounts take more than a few values, and that no covariate is computed from them."
        )
    design, columns = chunk.matrices.fixed["scale"][chunk.has_amount], spec.designs["scale"].columns
    blamed = [
        name
        for name, column in zip(columns, design.T, strict=True)
        if column[exact].min() > column[~exact].max() or column[exact].max() < column[~exact].min()
    ]
    return (
        f"the amount formula fits {exact.sum():,} of the amounts {closely}, and the scale "
        f"({_covariates(blamed or columns)}) gives them a variance of zero. Leave such terms out of the scale or the "
        "amount formula, or merge their rare levels."
    )

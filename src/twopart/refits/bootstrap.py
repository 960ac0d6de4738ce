"""The bootstrap of a fit's parameters, and the parametric bootstrap of a likelihood-ratio test."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from twopart.checks import check_count
from twopart.data.rows import Rows
from twopart.errors import FitError, InputError
from twopart.estimation.estimate import Maximum, comparable_values
from twopart.estimation.ml.reweighting import Reweighting
from twopart.estimation.uncertainty.resampled import Resampled
from twopart.estimation.uncertainty.spreads import percentile_interval
from twopart.inference.comparison import compare
from twopart.inference.nesting import find_nesting
from twopart.inference.ratio_tests import RatioTest, ratio_test
from twopart.prediction.calibration.calibrating import calibrated, tilts_alone
from twopart.prediction.request import CERTAIN_LOG_ODDS
from twopart.refits.replicates import (
    MISSED_MAXIMUM,
    Failure,
    Truth,
    count_failures,
    refit,
    resampled,
    responses_for,
    simulated,
    times_drawn,
    with_responses_of,
)
from twopart.runtime.tasks import MAX_TASKS, Runner, stream

KINDS = ("subject", "parametric")
_FEWEST_REPLICATES = 19
# Where both fits are at the same boundary, χ² is zero but for the optimiser's error.
_TIE = 2e-3

Point = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Replicates:
    estimate: Maximum
    kind: str
    seed: int
    draws: np.ndarray  # (replicates, parameters), as users see them; NaN throughout where the fit failed
    failures: dict[str, int]
    rows: Rows
    # Each replicate's values, which are all finite, and its direction of separation. None if it cannot predict.
    points: list[Point | None]


@dataclass(frozen=True, kw_only=True)
class Bootstrapped(Maximum):
    """A fit whose uncertainty is its replicates'."""

    draws: np.ndarray

    interval_names = ("bootstrap interval", "bootstrap percentile")

    @cached_property
    def uncertainty(self) -> Resampled:
        return Resampled(self.values, self.errors, self.draws)


@dataclass(frozen=True)
class ReplicatedTest:
    observed: RatioTest
    seed: int
    draws: np.ndarray  # χ² in each data set from the smaller model that could be fitted
    failures: dict[str, int]

    @property
    def p_value(self) -> float:
        """The observed data count as one more draw, which keeps the test's level at any number of them."""
        return float(1 + (self.draws >= self.observed.chi2 - _TIE).sum()) / (1 + len(self.draws))

    @property
    def mc_error(self) -> float:
        return math.sqrt(self.p_value * (1 - self.p_value) / len(self.draws))


def bootstrap(estimate: Maximum, rows: Rows, replicates: int, kind: str, runner: Runner) -> Replicates:
    replicates = check_count("replicates", replicates, _FEWEST_REPLICATES, MAX_TASKS)
    if kind not in KINDS:
        raise InputError(f"There is no bootstrap of kind {kind!r}. Choose from {', '.join(map(repr, KINDS))}.")
    if estimate.require_alone("bootstrap()").spec.arguments.is_survey:
        raise InputError(
            f"A bootstrap does not allow for {estimate.spec.sampling_design}. The fit's own errors do, and the "
            "survey's bootstrap weights can be given as replicate_weights."
        )
    if kind == "parametric" and (design := estimate.spec.sampling_design):
        raise InputError(f"A parametric bootstrap does not allow for {design}. Use kind='subject', which does.")
    data = partial(_data, estimate, rows, kind, runner.seed)
    data(0)  # refuses a model that cannot be simulated
    shortcut = Reweighting.of(estimate, rows) if kind == "subject" else None
    results = runner.run("Bootstrap", partial(_estimates, estimate, rows, shortcut, data, runner.seed), replicates)
    failures, blank = _checked_failures(results), np.full(len(estimate.values), np.nan)
    draws, points = zip(*((blank, None) if isinstance(each, Failure) else each for each in results), strict=True)
    return Replicates(estimate, kind, runner.seed, np.array(draws), failures, rows, list(points))


def _data(estimate: Maximum, rows: Rows, kind: str, seed: int, number: int) -> Rows:
    random = stream(seed, number)
    return resampled(rows, random) if kind == "subject" else simulated(Truth.of(estimate), rows, random)


def _estimates(
    original: Maximum, rows: Rows, shortcut: Reweighting | None, data: Callable[[int], Rows], seed: int, number: int
) -> tuple[np.ndarray, Point | None] | Failure:
    if shortcut and (values := shortcut.values(times_drawn(rows, stream(seed, number)))) is not None:
        return replace(original, values=values).shown, (values, None)
    if isinstance(found := refit(original.spec, data(number)), Failure):
        return found
    lost = sum(map(len, found.aliases.values())) > sum(map(len, original.aliases.values()))
    return comparable_values(found, original), None if lost else (found.values, found.separating)


def bootstrapped(found: Replicates, calibrate: bool) -> Bootstrapped:
    """To calibrate, each replicate's data are made again from the seed."""
    if found.estimate.members:
        raise InputError("A joint model's bootstrap is of its parameters. Take margins from result['name'].")
    estimate, points = calibrated(found.estimate, found.rows) if calibrate else found.estimate, found.points
    tilts: list[np.ndarray | None] = [np.zeros(0)] * len(points)
    if calibrate and estimate.calibration is not None:
        task = partial(_tilts, estimate, partial(_data, estimate, found.rows, found.kind, found.seed), points)
        tilts = Runner.checked(found.seed, None, None).run("Calibrating", task, len(points))
    draws = [
        np.r_[_finite(estimate, *point), own]
        for point, own in zip(points, tilts, strict=True)
        if point is not None and own is not None
    ]
    if len(draws) < 0.9 * len(points):
        raise FitError(
            f"Only {len(draws):,} of {len(points):,} replicates can predict every row; the others failed or lack a "
            "rare level. Use the fit's own intervals, or merge rare levels."
        )
    own = {item.name: getattr(estimate, item.name) for item in fields(estimate)}
    return Bootstrapped(**own, draws=np.array(draws))


def _finite(estimate: Maximum, values: np.ndarray, separating: np.ndarray | None) -> np.ndarray:
    values = values.copy()
    if separating is not None:
        values[estimate.layout.slices["occurrence"]] += CERTAIN_LOG_ODDS * separating
    return values


def _tilts(
    estimate: Maximum, data: Callable[[int], Rows], points: list[Point | None], number: int
) -> np.ndarray | None:
    with suppress(FitError, np.linalg.LinAlgError):
        if (point := points[number]) is not None:
            return tilts_alone(replace(estimate, values=point[0], separating=point[1]), data(number))
    return None


def _checked_failures(results: Sequence[object]) -> dict[str, int]:
    failures = count_failures(results)
    if 2 * sum(failures.values()) > len(results):
        raise FitError(
            f"{sum(failures.values()):,} of {len(results):,} replicates could not be fitted, so the rest would "
            f"mislead. The commonest reason: {next(iter(failures))} Simplify the model."
        )
    return failures


def standard_errors(found: Replicates) -> np.ndarray:
    """NaN where some draws are infinite."""
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(found.draws).std().to_numpy()


def percentile_intervals(found: Replicates, level: float) -> np.ndarray:
    """(parameters, 2)."""
    return np.column_stack(percentile_interval(found.draws, level))


def tidy(found: Replicates, level: float) -> pd.DataFrame:
    low, high = percentile_intervals(found, level).T
    columns = {
        "estimate": found.estimate.shown,
        "std_error": standard_errors(found),
        "conf_low": low,
        "conf_high": high,
        "replicates": (~np.isnan(found.draws)).sum(axis=0),
    }
    return pd.DataFrame(columns, index=found.estimate.layout.index).reset_index()


def bootstrap_test(pair: list[tuple[Maximum, Rows]], replicates: int, runner: Runner) -> ReplicatedTest:
    replicates = check_count("replicates", replicates, _FEWEST_REPLICATES, MAX_TASKS)
    compare(pair, ["one fit", "the other"])  # refuses likelihoods that do not compare
    (small, small_rows), (large, large_rows) = sorted(pair, key=lambda each: each[0].parameter_count)
    if not np.array_equal(responses_for(small_rows, large_rows), large_rows.y):
        raise InputError("The fits have their rows in different orders. Fit both to the same frame.")
    nesting = find_nesting(small.spec, large.spec, (small_rows, large_rows))
    if nesting is None or small.parameter_count == large.parameter_count:
        raise InputError(
            "A likelihood-ratio test needs one model that is a special case of the other, with fewer parameters. "
            "Compare these by cross_validate() or by AIC."
        )
    if clustered := [each.spec for each in (small, large) if each.spec.clustered]:
        raise InputError(
            f"A likelihood ratio does not allow for {clustered[0].why_no_ratio}. Use wald_test(); or, to test whether "
            "there are any random effects, fit the smaller model without subject=."
        )
    observed = ratio_test(small, large, nesting.added)
    if math.isnan(observed.p_value):
        raise FitError("The larger model fits worse than the smaller, so it missed its highest maximum.")
    task = partial(_deviance, Truth.of(small), small_rows, large, large_rows, runner.seed)
    results = runner.run("Bootstrap test", task, replicates)
    draws = np.array([each for each in results if not isinstance(each, Failure)])
    return ReplicatedTest(observed, runner.seed, draws, _checked_failures(results))


def _deviance(
    truth: Truth, small_rows: Rows, large: Maximum, large_rows: Rows, seed: int, number: int
) -> float | Failure:
    rows = simulated(truth, small_rows, stream(seed, number))
    if isinstance(null := refit(truth.spec, rows), Failure):
        return null
    if isinstance(full := refit(large.spec, with_responses_of(rows, large.spec, large_rows)), Failure):
        return full
    test = ratio_test(null, full)
    return MISSED_MAXIMUM if math.isnan(test.p_value) else test.chi2

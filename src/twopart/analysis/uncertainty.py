"""Carry the parameters' uncertainty into anything computed from them: by the delta method, or over the draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from twopart.analysis.intervals import check_level, critical_value
from twopart.estimation.estimate import Chains, Estimate, Maximum

Function = Callable[[np.ndarray], np.ndarray]
_STEP_IN_SES = 1e-4


@dataclass(frozen=True)
class Scale:
    """Where a quantity's error is about normal, so that its interval stays inside its range."""

    to: Function
    back: Function


LINEAR = Scale(lambda x: x, lambda x: x)
LOG = Scale(np.log, np.exp)
LOGIT = Scale(lambda p: np.log(p) - np.log1p(-p), lambda x: np.exp(-np.logaddexp(0, -x)))
FISHER = Scale(np.arctanh, np.tanh)


@dataclass(frozen=True)
class Uncertain:
    estimate: np.ndarray
    std_error: np.ndarray
    low: np.ndarray
    high: np.ndarray


def highest_density(draws: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The shortest intervals that hold this share of the draws along the first axis."""
    ordered = np.sort(draws, axis=0)
    span = min(int(check_level(level) * len(draws)), len(draws) - 1)
    first = np.argmin(ordered[span:] - ordered[: len(draws) - span], axis=0)[None]
    return np.take_along_axis(ordered, first, 0)[0], np.take_along_axis(ordered, first + span, 0)[0]


def thinned(estimate: Chains, most: int | None) -> np.ndarray:
    """At most this many draws, spread evenly over the chains."""
    pooled = estimate.pooled
    return pooled if most is None or most >= len(pooled) else pooled[np.linspace(0, len(pooled) - 1, most).astype(int)]


def propagate(
    estimate: Estimate, function: Function, level: float, scale: Scale = LINEAR, most_draws: int | None = None
) -> Uncertain:
    """`function` takes a vector of parameter values. A posterior gives means and highest-density intervals."""
    if isinstance(estimate, Chains):
        draws = np.array([function(values) for values in thinned(estimate, most_draws)])
        return Uncertain(draws.mean(axis=0), draws.std(axis=0, ddof=1), *highest_density(draws, level))
    assert isinstance(estimate, Maximum)
    centre = np.asarray(function(estimate.values))
    moved = (function(estimate.values + _STEP_IN_SES * axis) for axis in estimate.root.T)
    return delta_interval(centre, np.sqrt(sum((each - centre) ** 2 for each in moved)) / _STEP_IN_SES, level, scale)


def delta_interval(centre: np.ndarray, error: np.ndarray, level: float, scale: Scale = LINEAR) -> Uncertain:
    with np.errstate(all="ignore"):
        middle = scale.to(centre)
        slope = (scale.back(middle + 1e-4) - scale.back(middle - 1e-4)) / 2e-4 if scale is not LINEAR else 1.0
        reach = critical_value(level) * error / slope
        # At the edge of its range a quantity has no room to vary.
        low, high = (
            np.where(np.isfinite(middle + reach), scale.back(middle + side * reach), centre) for side in (-1, 1)
        )
    return Uncertain(centre, error, low, high)

"""Carry the parameters' uncertainty into anything computed from them: by the delta method, or over the draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from twopart.checks import check_level
from twopart.engine.links import logistic
from twopart.estimation.estimate import Chains, Estimate, Maximum, covariance_root
from twopart.estimation.uncertainty import Errors
from twopart.inference.reference import Reference

Function = Callable[[np.ndarray], np.ndarray]
STEP_IN_SES = 1e-4
_PLAUSIBLE_SES = 3.5

# A posterior's summary integrates about this many pairs of a row and a draw before it looks for a short cut.
_AFFORDABLE = 100_000
_ENOUGH_DRAWS, _FEWEST_DRAWS, _PROBES = 1000, 500, 16
# In posterior SDs. A tangent whose miss varies less errs about as much as the Monte Carlo of the fewest draws.
_STRAIGHT = 0.08


@dataclass(frozen=True)
class Scale:
    """Where a quantity's error is about normal, so that its interval stays inside its range."""

    to: Function
    back: Function

    def slope(self, centre: np.ndarray) -> np.ndarray:
        """How far the quantity moves for one unit on this scale."""
        if self is LINEAR:
            return np.ones_like(centre)
        middle = self.to(centre)
        return (self.back(middle + 1e-4) - self.back(middle - 1e-4)) / 2e-4


LINEAR = Scale(lambda x: x, lambda x: x)
LOG = Scale(np.log, np.exp)
LOGIT = Scale(lambda p: np.log(p) - np.log1p(-p), logistic)
FISHER = Scale(np.arctanh, np.tanh)


@dataclass(frozen=True)
class Uncertain:
    estimate: np.ndarray
    std_error: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def columns(self) -> dict[str, np.ndarray]:
        return {"estimate": self.estimate, "std_error": self.std_error, "conf_low": self.low, "conf_high": self.high}


@dataclass(frozen=True)
class Integrals:
    """Quantities that are costly at each vector of parameters, but whose derivatives come at little extra cost."""

    # Values to the quantities and their (quantities, parameters) derivatives.
    tangent: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # Draws and the wanted quantities' positions to (draws, wanted).
    at_draws: Callable[[np.ndarray, np.ndarray | slice], np.ndarray]
    rows: int  # that the whole task integrates for each draw
    # A calibration follows the parameters only to first order, so the model's own bends would count as its error.
    tangent_only: bool = False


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


def plausible_range(estimate: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """Each parameter's least and greatest draw, or its estimate give or take as many standard errors."""
    if isinstance(estimate, Chains):
        return estimate.pooled.min(axis=0), estimate.pooled.max(axis=0)
    reach = _PLAUSIBLE_SES * np.linalg.norm(covariance_root(estimate), axis=1)
    return estimate.values - reach, estimate.values + reach


def summarise_draws(draws: np.ndarray, level: float) -> Uncertain:
    return Uncertain(draws.mean(axis=0), draws.std(axis=0, ddof=1), *highest_density(draws, level))


def propagate(
    estimate: Estimate, function: Function, level: float, scale: Scale = LINEAR, most_draws: int | None = None
) -> Uncertain:
    """`function` takes a vector of parameter values. A posterior gives means and highest-density intervals."""
    if isinstance(estimate, Chains):
        return summarise_draws(np.array([function(values) for values in thinned(estimate, most_draws)]), level)
    assert isinstance(estimate, Maximum)
    centre = np.asarray(function(estimate.values))
    moved = np.stack([function(estimate.values + STEP_IN_SES * axis) for axis in estimate.errors.axes.T], axis=-1)
    return delta_interval(estimate.errors, centre, (moved - centre[..., None]) / STEP_IN_SES, level, scale)


def delta_interval(
    errors: Errors, centre: np.ndarray, contrasts: np.ndarray, level: float, scale: Scale = LINEAR
) -> Uncertain:
    with np.errstate(all="ignore"):
        error = errors.standard_errors(contrasts)
        return Uncertain(
            centre, error, *ends_on(scale, centre, Reference.of(errors, contrasts).critical(level) * error)
        )


@np.errstate(all="ignore")
def ends_on(scale: Scale, centre: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The interval of centre ± reach, made symmetric on `scale`."""
    middle, reach = scale.to(centre), reach / scale.slope(centre)
    # At the edge of its range a quantity has no room to vary.
    low, high = (np.where(np.isfinite(middle + reach), scale.back(middle + side * reach), centre) for side in (-1, 1))
    return low, high


def propagate_integrals(estimate: Estimate, integrals: Integrals, level: float, scale: Scale) -> Uncertain:
    if isinstance(estimate, Maximum):
        centre, gradient = integrals.tangent(estimate.values)
        return delta_interval(estimate.errors, centre, gradient @ estimate.errors.axes, level, scale)
    assert isinstance(estimate, Chains)
    affordable = _AFFORDABLE // integrals.rows
    with np.errstate(all="ignore"):
        if integrals.tangent_only:
            centre, middle, _, moves = _tangent_moves(estimate, integrals, scale)
            draws = np.where(np.isfinite(middle + moves[0]), scale.back(middle + moves), centre)
            return replace(summarise_draws(draws, level), estimate=centre)
        if affordable >= min(_ENOUGH_DRAWS, len(estimate.pooled)):
            return summarise_draws(integrals.at_draws(thinned(estimate, affordable), slice(None)), level)
        draws, curved = _along_tangent(estimate, integrals, scale)
        summary = summarise_draws(draws, level)
        if len(curved):
            exact = integrals.at_draws(thinned(estimate, max(affordable, _FEWEST_DRAWS)), curved)
            for name, column in summarise_draws(exact, level).columns().items():
                summary.columns()[name][curved] = column
    return summary


def _tangent_moves(estimate: Chains, integrals: Integrals, scale: Scale) -> tuple[np.ndarray, ...]:
    """The quantities at the mean; and on `scale` those again, their derivatives, and each draw's move along these."""
    centre, gradient = integrals.tangent(estimate.values)
    gradient = gradient.T / scale.slope(centre)
    return centre, scale.to(centre), gradient, (estimate.pooled - estimate.values) @ gradient


def _along_tangent(estimate: Chains, integrals: Integrals, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """The quantities at every draw if they are linear on `scale`, and which of them some probes show not to be."""
    centre, middle, gradient, draws = _tangent_moves(estimate, integrals, scale)
    probes = thinned(estimate, _PROBES)
    misses = scale.to(integrals.at_draws(probes, slice(None))) - middle - (probes - estimate.values) @ gradient
    straight = misses.std(axis=0, ddof=1) <= _STRAIGHT * draws.std(axis=0) + 1e-12 * np.abs(middle)
    # The mean miss is added back, so only its spread is an error.
    return scale.back(draws + middle + misses.mean(axis=0)), np.flatnonzero(~straight & ~np.isnan(centre))

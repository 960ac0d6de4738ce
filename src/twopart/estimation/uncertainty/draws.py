"""A posterior's uncertainty: means and highest-density intervals over its draws."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from twopart.estimation.uncertainty.errors import Calibration, Errors, along_axes, inverse_root
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.estimation.uncertainty.propagation import Uncertainty
from twopart.estimation.uncertainty.reference import Reference, normal_critical
from twopart.estimation.uncertainty.scales import LINEAR, Function, Scale
from twopart.estimation.uncertainty.spreads import Columns, Drawn, Spread, Uncertain, summarise_draws
from twopart.estimation.uncertainty.tangents import Tangent

# A summary integrates about this many pairs of a row and a draw before it looks for a short cut.
_AFFORDABLE = 100_000
_ENOUGH_DRAWS, _FEWEST_DRAWS, _PROBES = 1000, 500, 16
# In posterior SDs. A tangent whose miss varies less errs about as much as the Monte Carlo of the fewest draws.
_STRAIGHT = 0.08
_MOST_NUMBERS = 10_000_000  # of draws for a table of rows, beyond which it takes only enough
_NOTABLY_WIDER = 1.25


def robust_columns(centre: np.ndarray, low: np.ndarray, high: np.ndarray, wider: np.ndarray) -> Columns:
    return {"robust_low": centre + wider * (low - centre), "robust_high": centre + wider * (high - centre)}


@dataclass(frozen=True)
class Sampled(Uncertainty):
    draws: np.ndarray  # (draws, parameters)
    seed: int
    errors: Errors | None  # robust ones at the mode, to show beside the draws' own
    stretch: np.ndarray | None  # what was applied to the draws, along the axes of `errors`

    @cached_property
    def as_errors(self) -> Errors:
        spread = (self.draws - self.draws.mean(axis=0)) / np.sqrt(len(self.draws) - 1)
        return Errors.of_model(np.asarray(np.linalg.qr(spread, mode="r")).T)

    def plausible_range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.draws.min(axis=0), self.draws.max(axis=0)

    def points(self, most: int | None) -> np.ndarray:
        draws = self.draws
        return draws if most is None or most >= len(draws) else draws[np.linspace(0, len(draws) - 1, most).astype(int)]

    def moments(self, function: Function) -> tuple[np.ndarray, np.ndarray]:
        found = np.array([function(values) for values in self.draws])
        return found.mean(axis=0), (found - found.mean(axis=0)).T / np.sqrt(len(found) - 1)

    def propagate(self, function: Function, level: float, scale: Scale = LINEAR, most: int | None = None) -> Uncertain:
        return summarise_draws(np.array([function(values) for values in self.points(most)]), level)

    @np.errstate(all="ignore")
    def spread(self, integrals: Integrals, scale: Scale) -> Spread:
        affordable = _AFFORDABLE // integrals.rows
        if not integrals.tangent_only and affordable >= min(_ENOUGH_DRAWS, len(self.draws)):
            draws = integrals.at_draws(self.points(affordable), slice(None))
            return Drawn(draws.mean(axis=0), draws)
        tangent = Tangent.of(integrals, scale, self.values)
        steps = self.points(max(_MOST_NUMBERS // (integrals.rows * (integrals.alike is not None) + 1), _ENOUGH_DRAWS))
        centre, line = tangent.centre, tangent.at(steps - steps.mean(axis=0) + self.draws.mean(axis=0))
        if integrals.tangent_only:
            return Drawn(centre, np.where(np.isfinite(line[0]), scale.back(line), centre))
        # The tangent serves where some probes show a quantity to be linear on `scale`. Their mean miss is added back.
        misses = tangent.missed(self.points(_PROBES), np.arange(len(centre)))
        straight = misses.std(axis=0, ddof=1) <= _STRAIGHT * line.std(axis=0) + 1e-12 * np.abs(tangent.height)
        draws = scale.back(line + misses.mean(axis=0))
        if len(curved := np.flatnonzero(~straight & ~np.isnan(centre))):
            finite = np.isfinite(line[0] + misses.sum(axis=0))[curved]
            exact = tangent.curved(self.points(max(affordable, _FEWEST_DRAWS)), curved, finite)
            draws[:, curved] = exact[np.arange(len(draws)) % len(exact)]
        return Drawn(draws.mean(axis=0), draws)

    def widening(self, weights: np.ndarray, level: float) -> np.ndarray:
        """How many times wider the robust interval is, for each row of weights; NaN if not notably."""
        if (errors := self.errors) is None or errors.kind != "robust":
            return np.full(len(weights), np.nan)
        contrasts = weights @ errors.axes
        own = np.linalg.norm(contrasts if self.stretch is None else contrasts @ self.stretch, axis=1)
        robust = Reference.of(errors, contrasts).critical(level) * errors.standard_errors(contrasts)
        ratios = robust / np.maximum(normal_critical(level) * own, 1e-300)
        return np.where(ratios > _NOTABLY_WIDER, ratios, np.nan)

    def test(self, weights: np.ndarray, level: float) -> Columns:
        draws, wider = self.draws @ weights.T, self.widening(weights, level)
        found = summarise_draws(draws, level)
        stretched = found.estimate + (draws - found.estimate) * np.nan_to_num(wider, nan=1.0)
        columns = {"estimate": found.estimate, "std_error": found.std_error}
        columns |= {
            "probability_positive": (stretched > 0).mean(axis=0),
            "conf_low": found.low,
            "conf_high": found.high,
        }
        return columns | (
            robust_columns(found.estimate, found.low, found.high, wider) if np.isfinite(wider).any() else {}
        )

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def _noise(self, count: int) -> np.ndarray:
        noise = self.random().standard_normal((len(self.draws), count))
        return noise - noise.mean(axis=0)

    def extended(self, calibration: Calibration) -> Sampled:
        assert self.errors is not None
        along = along_axes(self.errors.axes, self.draws - self.values)
        standard = np.hstack([along @ inverse_root(along.T @ along / len(along)), self._noise(len(calibration.spread))])
        tilts = calibration.values + np.hstack([along, standard @ calibration.spread.T]) @ calibration.axes.T
        return replace(self, values=np.r_[self.values, calibration.values], draws=np.hstack([self.draws, tilts]))

    def shifted(self, direction: np.ndarray, shift: float, gradient: np.ndarray, error: float) -> Sampled:
        shifts = shift + (self.draws - self.values) @ gradient + error * self._noise(1)[:, 0]
        return replace(self, values=self.values + shift * direction, draws=self.draws + shifts[:, None] * direction)

"""A joint prior: independent distributions of linear functions of the coordinates, and one of the correlations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from twopart.estimation.bayes.priors.distributions import StudentT
from twopart.estimation.bayes.space import Space

_NORMAL_DF = 1e15


@dataclass(frozen=True)
class Term:
    """row · x + shift has this distribution, or with `logged` is the log of what has it."""

    row: np.ndarray
    shift: float
    distribution: StudentT
    logged: bool = False


@dataclass(frozen=True)
class InverseWishart:
    """Of each block of effects, with as many degrees of freedom as the block has effects, and at least 2."""

    scales: np.ndarray  # the diagonal of the scale matrix, in the engine's order


class Evaluated(NamedTuple):
    log_density: np.ndarray  # as stated
    log_jacobian: np.ndarray  # to the coordinates
    # Of their sum at one point: by it, and by the parameters.
    gradients: Callable[[], tuple[np.ndarray, np.ndarray | float]]


class Prior:
    def __init__(self, space: Space, terms: list[Term], correlations: float | InverseWishart | None) -> None:
        """`correlations` is LKJ's eta, a prior that covers the SDs too, or None if `terms` cover them."""
        self.space = space
        self.rows = np.array([term.row for term in terms]).reshape(len(terms), space.size)
        self.shifts = np.array([term.shift for term in terms])
        self._logged = np.array([term.logged for term in terms], dtype=bool)
        table = [(d.df, d.location, d.scale, d.lower, d.upper) for d in (term.distribution for term in terms)]
        df, self._locations, self._scales, lower, upper = np.array(table, dtype=float).reshape(-1, 5).T
        self._df, self._ends = np.minimum(df, _NORMAL_DF), (np.array([lower, upper]) - self._locations) / self._scales
        with np.errstate(divide="ignore"):
            bounds: np.ndarray = np.where(self._logged, np.log(np.maximum([lower, upper], 0)), [lower, upper])
        self.lower, self.upper = bounds

        # The density has a factor (1 − ρ²)^power for each partial correlation, and exp(slope · x).
        self._jacobian_powers = space.covariance.lkj_powers(1.0) * (correlations is not None)
        self._jacobian_slopes = self._logged @ self.rows
        self._powers, self._slopes, self._wishart = np.zeros(len(space.covariance.pairs[0])), np.zeros(space.size), None
        self._eta = None if isinstance(correlations, InverseWishart) else correlations
        if isinstance(correlations, InverseWishart):
            self._wishart, exponents = (
                correlations.scales,
                np.maximum(space.covariance.block_sizes, 2) + space.covariance.block_sizes + 1,
            )
            self._powers = -exponents[space.covariance.pairs[0]] / 2
            self._slopes[space.log_sds] = -exponents
            self._jacobian_slopes[space.log_sds] += space.covariance.block_sizes + 1
        elif correlations is not None:
            self._powers += correlations - 1

    def evaluate(self, x: np.ndarray, parameters: np.ndarray) -> Evaluated:
        """At one point, or at each row of them."""
        linear = x @ self.rows.T + self.shifts
        stretch = np.exp(linear * self._logged)
        standard = (np.where(self._logged, stretch, linear) - self._locations) / self._scales
        z = x[..., self.space.partials]
        log_rest = -2 * np.log(np.cosh(z))
        value = log_rest @ self._powers + x @ self._slopes - np.log1p(standard**2 / self._df) @ (self._df + 1) / 2
        first, size = self.space.log_sds.start, self.space.effects
        if self._wishart is not None:
            inverse = np.linalg.pinv(parameters[..., first:].reshape(*x.shape[:-1], size, size), rcond=0.0)
            value -= (inverse**2 * self._wishart).sum(axis=(-2, -1)) / 2

        def gradients() -> tuple[np.ndarray, np.ndarray | float]:
            pulls = (self._df + 1) * standard / (self._df + standard**2) * stretch / self._scales
            by_x = self._slopes + self._jacobian_slopes - pulls @ self.rows
            by_x[self.space.partials] -= 2 * (self._powers + self._jacobian_powers) * np.tanh(z)
            if self._wishart is None:
                return by_x, 0.0
            return by_x, np.r_[np.zeros(first), (inverse.T @ (inverse * self._wishart) @ inverse.T).ravel()]

        return Evaluated(value, log_rest @ self._jacobian_powers + x @ self._jacobian_slopes, gradients)

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """An exact draw. The terms determine the coordinates that the prior of the correlations leaves open."""
        space, x = self.space, np.full(self.space.size, np.nan)
        if self._wishart is not None:
            factor = self._draw_wishart_factor(self._wishart, random)
            sds, back = np.linalg.norm(factor, axis=1), space.covariance.row
            x[space.log_sds] = np.log(sds / np.diag(space.transform))
            x[space.partials] = space.covariance.partials_of(
                (factor @ factor.T / np.outer(sds, sds))[np.ix_(back, back)]
            )
        elif self._eta is not None:
            powers = space.covariance.lkj_powers(self._eta)
            x[space.partials] = np.log(random.gamma(powers) / random.gamma(powers)) / 2
        # Shares keep their precision only in the lower tail, so an interval in the upper one is mirrored.
        sides = np.where(self._ends[0] > 0, -1.0, 1.0)
        low, high = special.stdtr(self._df, sides * self._ends)
        shares = low + (high - low) * random.random(len(low))
        linear = self._locations + self._scales * sides * special.stdtrit(self._df, shares)
        linear[self._logged] = np.log(linear[self._logged])
        free = np.isnan(x)
        x[free] = np.linalg.solve(self.rows[:, free], linear - self.shifts - self.rows[:, ~free] @ x[~free])
        return x

    def _draw_wishart_factor(self, scales: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The inverse of Bartlett's factor of the precision, with the effects taken last to first."""
        space, sizes = self.space, self.space.covariance.block_sizes
        earlier = np.bincount(space.covariance.pairs[0], minlength=space.effects)
        bartlett = np.diag(np.sqrt(random.chisquare(np.maximum(sizes, 2) - sizes + earlier + 1)))
        bartlett[space.covariance.pairs] = random.standard_normal(len(space.covariance.pairs[0]))
        return np.sqrt(scales)[:, None] * np.linalg.inv(bartlett)

    def curvature(self) -> np.ndarray:
        """Roughly minus the Hessian, to start from."""
        spans = np.where(self._logged, np.minimum(self._scales / np.abs(self._locations).clip(1e-300), 1), self._scales)
        scaled = self.rows / spans[:, None]
        return scaled.T @ scaled

"""The log posterior on unbounded coordinates, and its mode."""

from collections.abc import Callable

import numpy as np

from twopart.estimation import climbing
from twopart.estimation.bayes.prior import Prior
from twopart.estimation.climbing import Position
from twopart.estimation.coordinates import Coordinates
from twopart.estimation.likelihood import Evaluation
from twopart.estimation.start import start_values


class Bounds:
    """Bends all of space into the prior's bounds, and leaves it alone more than a few `softness` inside them."""

    def __init__(self, prior: Prior, covariance: np.ndarray) -> None:
        bounded = np.isfinite(prior.lower) | np.isfinite(prior.upper)
        self._rows, self._shifts = prior.rows[bounded], prior.shifts[bounded]
        self._lower, self._upper = prior.lower[bounded], prior.upper[bounded]
        spread = self._rows @ covariance @ self._rows.T
        self._softness = np.minimum(np.sqrt(np.diag(spread)), (self._upper - self._lower) / 4)
        # The other coordinates follow a bent one as they would in the posterior, which keeps its ridges straight.
        self._carry = np.linalg.solve(spread, self._rows @ covariance).T

    def __bool__(self) -> bool:
        return bool(len(self._rows))

    def bend(self, x: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        """The bent point, the log Jacobian, that log's gradient, and the Jacobian matrix."""
        linear = self._rows @ x + self._shifts
        below, above = (self._lower - linear) / self._softness, (linear - self._upper) / self._softness
        raised, lowered = np.logaddexp(0, below), np.logaddexp(0, above)
        log_slopes = np.log(-np.expm1(below + above)) - raised - lowered
        by_linear = (np.exp(below - raised) - np.exp(above - lowered)) / self._softness
        jacobian = np.eye(len(x)) + self._carry * np.expm1(log_slopes) @ self._rows
        return (
            x + self._carry @ (self._softness * (raised - lowered)),
            log_slopes.sum(),
            by_linear @ self._rows,
            jacobian,
        )

    def inside(self, x: np.ndarray) -> np.ndarray:
        """A point near `x` that is not far outside the bounds."""
        linear = self._rows @ x + self._shifts
        return x + self._carry @ (np.clip(linear, self._lower, self._upper) - linear)


class Density:
    """The posterior, or without `data` the prior alone. Safe to call from several threads."""

    def __init__(self, prior: Prior, *, data: bool = True) -> None:
        self.prior, self.space, self._data = prior, prior.space, data
        self.likelihood = prior.space.problem.likelihood
        self.bounds: Bounds | None = None

    def parameters(self, x: np.ndarray) -> np.ndarray:
        return self.space.expand(self.bounds.bend(x)[0] if self.bounds else x)[0]

    def log_prior(self, x: np.ndarray) -> float:
        x = self.bounds.bend(x)[0] if self.bounds else x
        return self.prior.evaluate(x, self.space.expand(x)[0])[0]

    def __call__(self, x: np.ndarray, *, outer: bool = False, finer: bool = False) -> Evaluation:
        with np.errstate(all="ignore"):
            if self.bounds:
                x, log_bend, by_bend, bend = self.bounds.bend(x)
            parameters, pull = self.space.expand(x)
            if not np.isfinite(parameters).all():
                return Evaluation(-np.inf, np.zeros(len(x)), np.eye(len(x)))
            if self._data:
                found = self.likelihood.evaluate(parameters, outer=outer, finer=finer)
            else:
                found = Evaluation(0.0, np.zeros(len(parameters)), np.zeros((len(parameters),) * 2) if outer else None)
            log_prior, log_jacobian, by_x, by_parameters = self.prior.evaluate(x, parameters)
            value, gradient = found.value + log_prior + log_jacobian, pull(found.gradient + by_parameters) + by_x
            if self.bounds:
                value, gradient = value + log_bend, gradient @ bend + by_bend
            products = None
            if found.outer is not None:
                products = pull(pull(found.outer).T) + self.prior.curvature()
                products += np.outer(gradient, gradient) / self.likelihood.subjects
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return Evaluation(-np.inf, np.zeros(len(x)), np.eye(len(x)))
        return Evaluation(value, gradient, products)


def find_mode(density: Density, budget: float, watch: Callable[[np.ndarray], None]) -> tuple[np.ndarray, np.ndarray]:
    """The mode, and the covariance of the normal that fits there. Leaves the quadrature refined to `budget`."""
    space, likelihood = density.space, density.likelihood
    coordinates = Coordinates(space.problem)
    start = start_values(coordinates)
    x = np.r_[start[: space.log_sds.start], np.log(np.diag(coordinates.root(start))), np.zeros(len(space.pairs[0]))]

    def climb(position: Position, squared_distance: float) -> Position:
        position = Position(position.x, density(position.x), position.covariance)
        return climbing.climb(density, position, squared_distance=squared_distance, noise=0.0, steps=200, watch=watch)

    position = climb(climbing.approach(density, x, likelihood.subjects, watch), 0.5)
    density.bounds = Bounds(density.prior, position.covariance)
    if density.bounds:
        position = climb(Position(density.bounds.inside(position.x), position.at, position.covariance), 0.5)
    likelihood.refine(density.parameters(position.x), budget)
    for _ in range(4):
        position = climb(position, 0.01)
        with likelihood.smooth_near(density.parameters(position.x)):
            information = climbing.observed_information(density, position)
        position = Position(position.x, position.at, climbing.safe_inverse(np.nan_to_num(information)))
        if position.squared_distance < 0.5:
            break
    return position.x, position.covariance

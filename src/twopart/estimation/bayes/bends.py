"""Smooth one-to-one changes of coordinates that make a posterior unbounded, and nearer to a normal."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from twopart.estimation.bayes.priors.joint import Prior

# The SD below which a stretch is linear, relative to the SD at the mode.
_LEAST_KNEE, _MOST_KNEE = 0.3, 3.0


class Bent(NamedTuple):
    """One point, or rows of them."""

    x: np.ndarray
    log_jacobian: np.ndarray
    pull: Callable[[np.ndarray], np.ndarray]  # a log density's gradient by one bent point, to that by the point before


class Bend(Protocol):
    def bend(self, x: np.ndarray) -> Bent: ...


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

    def bend(self, x: np.ndarray) -> Bent:
        linear = x @ self._rows.T + self._shifts
        below, above = (self._lower - linear) / self._softness, (linear - self._upper) / self._softness
        raised, lowered = np.logaddexp(0, below), np.logaddexp(0, above)
        log_slopes = np.log(-np.expm1(below + above)) - raised - lowered

        def pull(gradient: np.ndarray) -> np.ndarray:
            by_linear = (np.exp(below - raised) - np.exp(above - lowered)) / self._softness
            return gradient + (gradient @ self._carry * np.expm1(log_slopes) + by_linear) @ self._rows

        return Bent(x + self._softness * (raised - lowered) @ self._carry.T, log_slopes.sum(axis=-1), pull)

    def inside(self, x: np.ndarray) -> np.ndarray:
        """A point near `x` that is not far outside the bounds."""
        linear = self._rows @ x + self._shifts
        return x + self._carry @ (np.clip(linear, self._lower, self._upper) - linear)


class Stretch:
    """Shortens the tail of each log SD towards minus infinity, where chains would otherwise lose their way.

    The data tell about log(SD² + knee²), where the knee is the noise in one subject's effect. So the coordinate is
    asinh(SD / knee), kept softly above zero, and scaled to agree with the log SD near the mode.
    """

    def __init__(self, log_sds: slice, mode: np.ndarray, covariance: np.ndarray, subjects: int) -> None:
        self._span, self._mode = log_sds, mode[log_sds]
        errors = np.sqrt(np.diag(covariance)[log_sds])
        # A log SD's error is about (1 + knee² / SD²) / √(2 subjects).
        knees = np.sqrt(np.clip(errors * np.sqrt(2 * subjects) - 1, _LEAST_KNEE**2, _MOST_KNEE**2))
        angles = np.arcsinh(1 / knees)
        self._log_knees = self._mode + np.log(knees)
        self._softness = np.tanh(angles) * errors / 2
        steps = angles / self._softness
        self._start = steps + np.log(-np.expm1(-steps))
        self._rate = 2 / errors / -np.expm1(-steps)

    def bend(self, x: np.ndarray) -> Bent:
        linear = self._start + self._rate * (x[..., self._span] - self._mode)
        soft = np.logaddexp(0, linear)
        angles, shares = self._softness * soft, np.exp(linear - soft)
        slopes = self._softness * self._rate * shares / np.tanh(angles)
        bent = x.copy()
        bent[..., self._span] = self._log_knees + np.log(np.sinh(angles))

        def pull(gradient: np.ndarray) -> np.ndarray:
            gradient = gradient.copy()
            gradient[self._span] = self._rate * (1 - shares) + slopes * (gradient[self._span] - np.cosh(angles) ** -2)
            return gradient

        return Bent(bent, np.log(slopes).sum(axis=-1), pull)

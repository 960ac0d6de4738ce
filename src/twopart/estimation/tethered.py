"""Points on the profile likelihood of any function of the parameters.

The function is tied to an anchor by a spring. Wherever the likelihood less the spring's energy is highest, no other
point with the same value of the function is higher. So that point is exactly on the profile, without a constraint,
and an anchor beyond the function's range pulls it to its boundary.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from twopart.errors import FitError
from twopart.estimation.coordinates import Coordinates, reported_values
from twopart.estimation.likelihood import Evaluation
from twopart.estimation.maximum import maximise
from twopart.estimation.problem import Problem

_STEP = 1e-6


@dataclass(frozen=True)
class Point:
    x: np.ndarray
    value: float  # of the function
    loglike: float
    slope: float  # of the profile log-likelihood, by the function


class Tethered(Coordinates):
    """`function` takes reported values of shape (..., parameters)."""

    def __init__(self, problem: Problem, function: Callable[[np.ndarray], np.ndarray], stiffness: float) -> None:
        super().__init__(problem)
        self._function, self._stiffness, self._anchor = function, stiffness, 0.0

    def pull(self, anchor: float, starts: list[np.ndarray]) -> Point | None:
        """The highest maximum from any of the starts, if there is one."""
        self._anchor, peaks = anchor, []
        for start in starts:
            with suppress(FitError):
                peaks.append(maximise(self, start))
        if not peaks:
            return None
        peak = max(peaks, key=lambda each: each.value)
        value = float(self._function(self.values(peak.x)))
        stretch = value - anchor
        return Point(peak.x, value, peak.value + self._stiffness * stretch**2 / 2, self._stiffness * stretch)

    def evaluate(self, x: np.ndarray, *, outer: bool = False, finer: bool = False, scores: bool = False) -> Evaluation:
        assert not scores, "the spring belongs to no subject"
        found, parameters = super().evaluate(x, outer=outer, finer=finer), self.parameters(x)
        steps = _STEP * np.maximum(np.abs(parameters), 1e-2)
        with np.errstate(all="ignore"):
            around = parameters + np.vstack([np.zeros(len(steps)), np.diag(steps), -np.diag(steps)])
            values = self._function(reported_values(self.problem, around))
            ahead, behind = values[1:].reshape(2, -1)
            gradient, stretch = (ahead - behind) / (2 * steps) @ self.jacobian(x), values[0] - self._anchor
            return Evaluation(
                found.value - self._stiffness * stretch**2 / 2,
                found.gradient - self._stiffness * stretch * gradient,
                None if found.outer is None else found.outer + self._stiffness * np.outer(gradient, gradient),
            )

"""A posterior near its mode, along axes of one standard deviation each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from twopart.estimation.bayes.density import Density
from twopart.estimation.bayes.priors.distributions import Earlier
from twopart.estimation.objective.objective import Evaluation
from twopart.estimation.problem import Problem
from twopart.model.parts import between_name

_STEP_IN_SDS = 1e-3
# A prior is informative if it has this share of a parameter's precision, or moves it by this many SDs.
_INFORMATIVE_SHARE, _INFORMATIVE_SHIFT = 0.05, 0.25


@dataclass(frozen=True)
class Mode:
    problem: Problem
    parameters: np.ndarray  # the likelihood's
    moves: np.ndarray  # (axes, parameters)
    axes: np.ndarray  # (values, axes)
    prior_slope: np.ndarray
    prior_curvature: np.ndarray

    @classmethod
    def of(cls, density: Density, x: np.ndarray, root: np.ndarray) -> Mode:
        """`root` is that of the inverse curvature at `x`."""
        problem, ends = density.space.problem, x + _STEP_IN_SDS * np.array([root.T, -root.T])

        def along_axes(at_ends: np.ndarray) -> np.ndarray:
            return (at_ends[0] - at_ends[1]) / (2 * _STEP_IN_SDS)

        parameters = density.parameters(ends)
        no_data = Evaluation(0.0, np.zeros(parameters.shape[-1]))
        slopes = np.apply_along_axis(lambda x: density(x, data=no_data).gradient, -1, ends) @ root
        return cls(
            problem,
            density.parameters(x),
            along_axes(parameters),
            along_axes(problem.reported(parameters)).T,
            slopes.mean(axis=(0, 1)),
            -(along_axes(slopes) + along_axes(slopes).T) / 2,
        )

    def has_informative(self, priors: Any) -> bool:
        """Whether the `priors` that the user stated matter. The defaults never count."""
        if not isinstance(priors, Mapping):
            return isinstance(priors, Earlier)
        stated = {(name, None) if isinstance(name, str) else tuple(name) for name in priors}
        variances = {
            between_name(part) for part in self.problem.spec.parts for name, _ in stated if name == f"sd_{part}"
        }
        names = self.problem.layout.names
        axes = self.axes[[part in variances or bool({(part, None), (part, term)} & stated) for part, term in names]]
        axes = axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
        shares, shifts = ((axes @ self.prior_curvature) * axes).sum(axis=1), np.abs(axes @ self.prior_slope)
        return bool((shares > _INFORMATIVE_SHARE).any() or (shifts > _INFORMATIVE_SHIFT).any())

"""Widen the draws of a weighted or clustered posterior to the spread that the sampling design gives its estimates.

Its likelihood counts a weight as so many subjects, and a cluster's subjects as independent, so it is too narrow.
The cure is linear in the sampler's unbounded coordinates, which keeps every draw inside its parameter's range.
"""

from collections.abc import Callable

import numpy as np

from twopart.estimation.bayes.density import Density

_STEP_IN_SDS = 1e-3


def widening(density: Density, mode: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The matrix that takes deviations with this `covariance`, the inverse curvature at the mode, to the sandwich's.

    It narrows nothing: where the prior decides, or clusters are few, the scores show too little spread.
    """
    root = np.linalg.cholesky(covariance)

    def along_axes(function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        steps = _STEP_IN_SDS * root.T
        return np.array([function(mode + step) - function(mode - step) for step in steps]) / (2 * _STEP_IN_SDS)

    moves, curvature = along_axes(density.parameters), -along_axes(lambda x: density(x, data=False).gradient) @ root
    filling = moves @ density.likelihood.score_covariance(density.parameters(mode)) @ moves.T
    spectrum, axes = np.linalg.eigh(filling + (curvature + curvature.T) / 2)
    return root @ (axes * np.sqrt(np.maximum(spectrum, 1.0))) @ axes.T @ np.linalg.inv(root)


def widened(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(chains, draws, coordinates), about their mean."""
    centre = points.mean(axis=(0, 1))
    return centre + (points - centre) @ matrix.T

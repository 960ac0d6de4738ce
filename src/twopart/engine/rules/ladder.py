"""A ladder of one-dimensional quadrature rules, from one node to hundreds."""

import numpy as np

from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, any_of

_GAUSS_HERMITE_SIZES = (1, 3, 4, 5, 7, 9, 11, 14, 18, 23)
_TRAPEZOID_SIZES = (31, 43, 61, 87, 125, 181, 261, 381)
# Relative to the mean weight of the outer nodes. Otherwise, the more of them, the coarser every inner rule.
_FULL_RULE_LOG_WEIGHT = -1.5
_LOG_ERROR_PER_LEVEL = 1.4


def _gauss_hermite(size: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(size)
    return nodes, np.log(weights) + nodes**2 / 2


def _stretched_trapezoid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """A posterior that needs this many nodes has a sharp edge or a long tail.

    Gauss–Hermite gains on both only with the root of its size. Even steps through a sinh do so in proportion.
    """
    stretch, reach = 3.0, 6 + size / 5
    grid, step = np.linspace(-1, 1, size, retstep=True)
    span = np.arcsinh(reach / stretch)
    return stretch * np.sinh(span * grid), np.log(stretch * span * step * np.cosh(span * grid))


SIZES = np.array(_GAUSS_HERMITE_SIZES + _TRAPEZOID_SIZES)
STARTS = np.concatenate([[0], np.cumsum(SIZES)])
TOP_LEVEL = len(SIZES) - 1

# The rule at level l is NODES[STARTS[l]:STARTS[l + 1]], and ∫ f(x) dx / √(2π) ≈ Σ exp(LOG_WEIGHTS) f(NODES).
NODES, LOG_WEIGHTS = np.concatenate(
    [*map(_gauss_hermite, _GAUSS_HERMITE_SIZES), *map(_stretched_trapezoid, _TRAPEZOID_SIZES)], axis=1
)
LOG_WEIGHTS -= 0.5 * np.log(2 * np.pi)


@inline
def levels_to_drop(log_weight: Lanes) -> int:
    """Outer nodes of little weight need few inner ones."""
    drop = 0
    while drop < TOP_LEVEL and not any_of(log_weight > _FULL_RULE_LOG_WEIGHT - _LOG_ERROR_PER_LEVEL * drop):
        drop += 1
    return drop

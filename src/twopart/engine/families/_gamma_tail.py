"""A gamma's chance of lying beyond a limit, by the incomplete gamma function's series or its continued fraction.

With shape a and t = log limit − location, each gives a tail's mass over the density at t, and that ratio's derivative
by log a. They cost a fraction of `_log_gamma.tail`, which serves for extreme shapes.
"""

import numpy as np

from twopart.engine import columns as col
from twopart.engine.families import _log_gamma
from twopart.engine.families.base import set_tail
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, any_of, at_least, at_most, magnitude, sqrt, where
from twopart.engine.simd.special import exp, log, log_gamma_peak
from twopart.engine.simd.tables import Table, shifted

# Below the first, an upper tail is lost to rounding. Above the second, the series is long.
_LEAST_LOG_SHAPE, _MOST_LOG_SHAPE = np.log(1e-5), np.log(400.0)
_FAR = 300.0


@inline
def _above(shape: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """Steed's sum of the differences between convergents."""
    excess, n = x - shape, 0.0
    ratio = term = total = 1.0 / (excess + 1.0)
    ratio_slope = term_slope = by_shape = -excess * ratio * ratio
    while any_of(magnitude(term) + magnitude(term_slope) > _log_gamma.SERIES_TOLERANCE * total):
        n += 1.0
        carried = n * (shape - n) * ratio
        carried_slope = n * (shape * ratio + (shape - n) * ratio_slope)
        ratio = 1.0 / (excess + (2.0 * n + 1.0) + carried)
        ratio_slope = -ratio * ratio * (excess + carried_slope)
        term_slope = -(carried_slope * ratio + carried * ratio_slope) * term - carried * ratio * term_slope
        term *= -carried * ratio
        total += term
        by_shape += term_slope
    return total, by_shape


@inline
def tail(size: int, data: Table, work: Table) -> None:
    for cell in range(size):
        censored = data[cell, col.CENSORED] > 0.0
        if not any_of(censored):
            continue
        log_shape = where(censored, -work[cell, col.SCALE], 0.0)
        if any_of(log_shape < _LEAST_LOG_SHAPE) or any_of(log_shape > _MOST_LOG_SHAPE):
            _log_gamma.tail(1, shifted(data, cell, 0), shifted(work, cell, 0), False)
            continue
        t = where(censored, at_most(at_least(data[cell, col.BOUND] - work[cell, col.LOCATION], -_FAR), _FAR), -_FAR)
        shape, side = exp(log_shape), data[cell, col.SIDE]
        x, (level, level_slope) = shape * exp(t), log_gamma_peak(log_shape)
        drop = x - shape - shape * t
        # Each lane takes the expansion that is quick for it, and gives the other one an easy case.
        far = x > shape + 2.0 * sqrt(shape) + 4.0
        mass, by_shape = _log_gamma.lower_series(shape, where(far, 0.0, x))
        if any_of(far):
            above, its_slope = _above(shape, where(far, x, 1e30))
            mass, by_shape = where(far, above, mass), where(far, its_slope, by_shape)
        direct, density = where(far, side, -side) > 0.0, exp(level - drop)
        ratio = where(direct, mass, 1.0 - density * mass)
        hazard = where(direct, 1.0, density) / ratio
        by_scale = hazard * (mass * (drop - level_slope) - by_shape)
        set_tail(data, work, cell, col.VALUE, where(direct, level - drop, 0.0) + log(ratio))
        set_tail(data, work, cell, col.DERIVATIVE + col.LOCATION, side * hazard)
        set_tail(data, work, cell, col.DERIVATIVE + col.SCALE, where(direct, by_scale, -by_scale))
        set_tail(data, work, cell, col.CURVATURE, at_least(hazard * (hazard - side * (x - shape)), 0.0) / shape)

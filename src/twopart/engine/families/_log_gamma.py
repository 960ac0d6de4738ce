"""The density that gamma and generalised gamma amounts share, and its integral over intervals.

With precision p = exp(−scale) and bend c, t = log y − location has the log density level − drop(t), where
drop(t) = p (exp(ct) − 1 − ct) / c². A gamma has c = 1, and passes `bent=False` for cheaper arithmetic.
"""

from typing import Any

import numpy as np

from twopart.engine import columns as col
from twopart.engine.columns import SECOND
from twopart.engine.families.base import set_tail
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, any_of, at_least, at_most, magnitude, splat, sqrt, where
from twopart.engine.simd.special import exp, exp_remainder, log, log_gamma_peak
from twopart.engine.simd.tables import Table, scratch

_PRECISION, _LEVEL, _LEVEL_SLOPE = col.PREPARED, col.PREPARED + 1, col.PREPARED + 2

# Gauss–Legendre rules, and how much the log density may vary across half an interval for an error near 1e-6.
_SIZES = np.array([2, 3, 4, 6, 8, 12, 16, 24])
_VARIATIONS = np.array([0.16, 0.65, 1.4, 3.3, 5.5, 10.0, 14.0, np.inf])
_STARTS = np.concatenate([[0], np.cumsum(_SIZES)])
_NODES, _WEIGHTS = np.concatenate([np.polynomial.legendre.leggauss(size) for size in _SIZES], axis=1)
_NEGLIGIBLE_DROP = 20.0
SERIES_TOLERANCE = 1e-12
# Beyond this, amounts agree to six digits and the drop is lost to rounding.
_LARGEST_LOG_PRECISION = 26.0
# Below this bend the left tail falls about as fast as a normal's, or faster.
_LEAST_BEND_FOR_SERIES = 1e-3

# Integrals of the density, and of its products with the drop's derivatives by t, by log p and by c.
_Integrals = tuple[Lanes, Lanes, Lanes, Lanes]


@inline
def prepare(size: int, work: Table, bent: bool) -> None:
    for cell in range(size):
        log_precision = at_most(-work[cell, col.SCALE], _LARGEST_LOG_PRECISION)
        log_square = log(work[cell, col.SHAPE] * work[cell, col.SHAPE] + 1e-24) if bent else splat(0.0)
        peak, work[cell, _LEVEL_SLOPE] = log_gamma_peak(log_precision - log_square)
        work[cell, _PRECISION], work[cell, _LEVEL] = exp(log_precision), peak + 0.5 * log_square


@inline
def _drop(t: Lanes, precision: Lanes, bend: Lanes, bent: bool) -> tuple[Lanes, Lanes, Lanes]:
    """The drop at t, and its derivatives by t and by the bend."""
    if not bent:
        slope = precision * (exp(t) - 1.0)
        return slope - precision * t, slope, splat(0.0)
    remainder, its_slope = exp_remainder(bend * t)
    return (
        precision * t * t * remainder,
        precision * t * (1.0 + bend * t * remainder),
        precision * t * t * t * its_slope,
    )


@inline
def _report(data: Table, work: Table, cell: int, drop: Lanes, means: _Integrals, at_centre: Lanes, bent: bool) -> None:
    """`means` are per unit of mass, and `at_centre` is the drop's slope at the cell's CENTRE."""
    count, level_slope = data[cell, col.COUNT], work[cell, _LEVEL_SLOPE]
    work[cell, col.VALUE] = count * (work[cell, _LEVEL] - drop + means[0])
    work[cell, col.DERIVATIVE + col.LOCATION] = count * means[1]
    work[cell, col.DERIVATIVE + col.SCALE] = count * (means[2] - level_slope)
    if bent:
        bend = work[cell, col.SHAPE]
        work[cell, col.DERIVATIVE + col.SHAPE] = count * (
            (1.0 - 2.0 * level_slope) * bend / (bend * bend + 1e-16) - means[3]
        )
    # The mean curvature between here and the peak. A quadratic with it peaks where the density does, at any scale.
    t = data[cell, col.CENTRE] - work[cell, col.LOCATION]
    work[cell, col.CURVATURE] = count * where(magnitude(t) < 1e-6, 1.0, at_centre / (work[cell, _PRECISION] * t))


@inline
def density(size: int, data: Table, work: Table, bent: bool) -> None:
    for cell in range(size):
        precision, t = work[cell, _PRECISION], data[cell, col.CENTRE] - work[cell, col.LOCATION]
        drop, slope, by_bend = _drop(t, precision, work[cell, col.SHAPE], bent)
        drop += precision * data[cell, col.SPREAD]
        _report(data, work, cell, drop, (data[cell, col.LOG_JACOBIAN], slope, drop, by_bend), slope, bent)


@inline
def lower_series(shape: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """The lower incomplete gamma function over xᵃe⁻ˣ; and its derivative by log a, as x moves in proportion."""
    term = total = 1.0 / shape
    power, by_shape, n = splat(-1.0), -term, 0.0
    while any_of(term > SERIES_TOLERANCE * total):
        n += 1.0
        reciprocal = 1.0 / (shape + n)
        term *= x * reciprocal
        power += n * reciprocal
        total += term
        by_shape += term * power
    return total, by_shape


@inline
def _left_tail(end: Lanes, precision: Lanes, bend: Lanes, least_drop: Lanes, bent: bool) -> _Integrals:
    """Up to `end`, by the incomplete gamma function's series. With k = p / c², it is quick for k eᶜᵗ ≤ 1 + k/2."""
    shape, ratio = precision / (bend * bend), exp(bend * end)
    series, by_shape = lower_series(shape, shape * ratio)
    by_ratio = 1.0 + shape * (ratio - 1.0) * series
    drop, _, by_bend = _drop(end, precision, bend, bent)
    height = exp(least_drop - drop) / bend
    bending = series * (by_bend + 1.0 / bend) + 2.0 * by_shape / bend - end * by_ratio
    return height * series, -height * bend, height * (series * drop - by_shape), height * bending


@inline
def _reach(slope: Lanes, curvature: Lanes) -> Lanes:
    """How far a log density with at least this slope and curvature goes before it is negligible."""
    return 2 * _NEGLIGIBLE_DROP / (slope + sqrt(slope * slope + 2 * _NEGLIGIBLE_DROP * curvature))


@inline
def _trimmed(low: Lanes, high: Lanes, precision: Lanes, bend: Lanes, bent: bool) -> tuple[Lanes, Lanes]:
    top = at_most(at_least(splat(0.0), low), high)
    slope = magnitude(_drop(top, precision, bend, bent)[1])
    left = _reach(slope, precision * exp(at_most(bend * top, bend * low)))
    right = _reach(slope, precision * exp(at_most(bend * top, bend * high)))
    return at_least(low, top - left), at_most(high, top + right)


@inline
def _between(low: Lanes, high: Lanes, precision: Lanes, bend: Lanes, least_drop: Lanes, bent: bool) -> _Integrals:
    half = 0.5 * (high - low)
    slope = _drop(high - half, precision, bend, bent)[1]
    variation = half * (magnitude(slope) + 2.6 * sqrt(magnitude(precision + bend * slope)) + magnitude(bend))
    rule = 0
    while any_of(variation > _VARIATIONS[rule]):
        rule += 1
    if rule == len(_SIZES) - 1:
        low, high = _trimmed(low, high, precision, bend, bent)
        half = 0.5 * (high - low)
    mass = by_location = by_scale = by_bend = splat(0.0)
    for node in range(_STARTS[rule], _STARTS[rule + 1]):
        drop, slope, bending = _drop(high - half + half * _NODES[node], precision, bend, bent)
        height = _WEIGHTS[node] * exp(least_drop - drop)
        mass += height
        by_location += height * slope
        by_scale += height * drop
        by_bend += height * bending
    return half * mass, half * by_location, half * by_scale, half * by_bend


@inline
def _add(total: _Integrals, weight: Lanes, part: _Integrals) -> _Integrals:
    used = weight > 0.0
    return (
        where(used, total[0] + weight * part[0], total[0]),
        where(used, total[1] + weight * part[1], total[1]),
        where(used, total[2] + weight * part[2], total[2]),
        where(used, total[3] + weight * part[3], total[3]),
    )


@inline
def _with_interval(
    total: _Integrals, weight: Lanes, ends: tuple[Lanes, Lanes], from_zero: Any, form: tuple[Lanes, ...], bent: bool
) -> _Integrals:
    (low, high), (precision, bend, least_drop) = ends, form
    if any_of(from_zero):
        heavy, safe = bend > _LEAST_BEND_FOR_SERIES, at_least(bend, _LEAST_BEND_FOR_SERIES)
        end = at_most(high, log(0.5 + safe * safe / precision) / safe)
        if any_of(heavy):
            total = _add(
                total, where(from_zero & heavy, weight, 0.0), _left_tail(end, precision, safe, least_drop, bent)
            )
        top = at_most(high, 0.0)
        light = top - _reach(magnitude(_drop(top, precision, bend, bent)[1]), precision) if bent else end
        low = where(from_zero, where(heavy, end, light), low)
    return _add(total, weight, _between(where(weight > 0.0, low, high), high, precision, bend, least_drop, bent))


@inline
def tail(size: int, data: Table, work: Table, bent: bool) -> None:
    """The right tail is the left one of the mirror image, whose bend has the other sign."""
    own = scratch(1, SECOND)
    for cell in range(size):
        capped = data[cell, col.CENSORED] > 0.0
        if not any_of(capped):
            continue
        own[col.SCALE], own[col.SHAPE] = work[cell, col.SCALE], work[cell, col.SHAPE] if bent else splat(1.0)
        prepare(1, own, bent)
        side = where(data[cell, col.SIDE] < 0.0, -1.0, splat(1.0))
        precision, bend = own[_PRECISION], side * own[col.SHAPE]
        t = where(capped, at_least(side * (data[cell, col.BOUND] - work[cell, col.LOCATION]), -300.0), 0.0)
        least_drop, above = _drop(at_least(t, 0.0), precision, bend, True)[0], at_least(t, 0.0)
        none, one, form = splat(0.0), splat(1.0), (precision, -bend, least_drop)
        total = _with_interval((none, none, none, none), one, (-above, -above), one > 0.0, form, True)
        if any_of(t < 0.0):
            total = _add(total, -t / at_least(-t, 1e-300), _between(none, -at_most(t, 0.0), *form, True))
        per_mass, (drop, slope, _) = 1.0 / at_least(total[0], 1e-200), _drop(t, precision, bend, True)
        hazard, level_slope = exp(least_drop - drop) * per_mass, own[_LEVEL_SLOPE]
        set_tail(data, work, cell, col.VALUE, own[_LEVEL] - least_drop - log(per_mass))
        set_tail(data, work, cell, col.DERIVATIVE + col.LOCATION, side * hazard)
        set_tail(data, work, cell, col.DERIVATIVE + col.SCALE, total[2] * per_mass - level_slope)
        set_tail(data, work, cell, col.CURVATURE, at_least(hazard * (hazard - slope), 0.0) / precision)
        if bent:
            by_level = (1.0 - 2.0 * level_slope) * bend / (bend * bend + 1e-16)
            set_tail(data, work, cell, col.DERIVATIVE + col.SHAPE, side * (by_level + total[3] * per_mass))


@inline
def interval_density(size: int, data: Table, work: Table, bent: bool) -> None:
    for cell in range(size):
        location, precision = work[cell, col.LOCATION], work[cell, _PRECISION]
        bend = work[cell, col.SHAPE] if bent else splat(1.0)
        # Densities are relative to the highest that the intervals reach, so that a far tail cannot underflow.
        top = at_most(at_least(location, data[cell, col.LOWEST]), data[cell, col.HIGHEST]) - location
        least_drop = _drop(top, precision, bend, bent)[0]
        total, column = (splat(0.0), splat(0.0), splat(0.0), splat(0.0)), col.INTERVALS
        while any_of(data[cell, column + 2] > 0.0):
            weight, from_zero = data[cell, column + 2], data[cell, column] <= col.UNBOUNDED
            low, high = data[cell, column] - location, data[cell, column + 1] - location
            total = _with_interval(total, weight, (low, high), from_zero, (precision, bend, least_drop), bent)
            column += 3
        mass = at_least(total[0], 1e-200)
        per_mass, at_centre = 1.0 / mass, _drop(data[cell, col.CENTRE] - location, precision, bend, bent)[1]
        means = (log(mass), total[1] * per_mass, total[2] * per_mass, total[3] * per_mass)
        _report(data, work, cell, least_drop, means, at_centre, bent)

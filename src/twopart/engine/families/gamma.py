"""Gamma amounts: the location is the log of their mean, and the scale is −log shape.

With shape k, t = log y − location has the log density peak(k) − k (eᵗ − 1 − t).
"""

import numpy as np

from twopart.engine import columns as col
from twopart.engine.compiling import inline
from twopart.engine.families.base import Array, Family, special
from twopart.engine.lanes import Lanes, any_of, at_least, at_most, magnitude, splat, sqrt, where
from twopart.engine.special import exp, log, log_gamma_peak
from twopart.engine.tables import Table

_SHAPE, _PEAK, _PEAK_SLOPE = col.PREPARED, col.PREPARED + 1, col.PREPARED + 2

# Gauss–Legendre rules, and how much the log density may vary across half an interval for an error near 1e-6.
_SIZES = np.array([2, 3, 4, 6, 8, 12, 16, 24])
_VARIATIONS = np.array([0.16, 0.65, 1.4, 3.3, 5.5, 10.0, 14.0, np.inf])
_STARTS = np.concatenate([[0], np.cumsum(_SIZES)])
_NODES, _WEIGHTS = np.concatenate([np.polynomial.legendre.leggauss(size) for size in _SIZES], axis=1)
_NEGLIGIBLE_DROP = 20.0
# Beyond this, amounts agree to six digits and k (eᵗ − 1 − t) is lost to rounding.
_LARGEST_LOG_SHAPE = 26.0


def _prepare(size: int, data: Table, work: Table) -> None:
    for cell in range(size):
        log_shape = at_most(-work[cell, col.SCALE], _LARGEST_LOG_SHAPE)
        work[cell, _SHAPE] = exp(log_shape)
        work[cell, _PEAK], work[cell, _PEAK_SLOPE] = log_gamma_peak(log_shape)


@inline
def _secant(ratio: Lanes, t: Lanes) -> Lanes:
    """The mean curvature between here and the peak. A quadratic with it peaks where the density does, at any scale."""
    return where(magnitude(t) < 1e-6, 1.0, (ratio - 1.0) / t)


def _density(size: int, data: Table, work: Table) -> None:
    for cell in range(size):
        count, shape = data[cell, col.COUNT], work[cell, _SHAPE]
        t = data[cell, col.CENTRE] - work[cell, col.LOCATION]
        ratio = exp(t)
        drop = shape * (ratio - 1.0 - t + data[cell, col.SPREAD])
        work[cell, col.VALUE] = count * (work[cell, _PEAK] - drop + data[cell, col.LOG_JACOBIAN])
        work[cell, col.DERIVATIVE + col.LOCATION] = count * shape * (ratio - 1.0)
        work[cell, col.DERIVATIVE + col.SCALE] = count * (drop - work[cell, _PEAK_SLOPE])
        work[cell, col.CURVATURE] = count * _secant(ratio, t)


@inline
def _left_tail(shape: Lanes, end: Lanes, least_drop: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The integrals up to `end`, by the incomplete gamma function's series. It is quick for k eᵗ ≤ 1 + k/2."""
    ratio = exp(end)
    drop = shape * (ratio - 1.0 - end)
    term = series = harmonic = 1.0 / shape
    by_shape = -term * harmonic
    n = 0.0
    while any_of(term > 1e-11 * series):
        n += 1.0
        reciprocal = 1.0 / (shape + n)
        term *= shape * ratio * reciprocal
        harmonic += reciprocal
        series += term
        by_shape += term * (n / shape - harmonic)
    density = exp(least_drop - drop)
    return density * series, -density, density * (series * drop - shape * by_shape)


@inline
def _reach(slope: Lanes, curvature: Lanes) -> Lanes:
    """How far a log density with at least this slope and curvature goes before it is negligible."""
    return 2 * _NEGLIGIBLE_DROP / (slope + sqrt(slope * slope + 2 * _NEGLIGIBLE_DROP * curvature))


@inline
def _between(shape: Lanes, low: Lanes, high: Lanes, least_drop: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The integrals of the density, and of its products with the slope by location and with the drop."""
    half = 0.5 * (high - low)
    ratio = exp(high - half)
    variation = half * (shape * magnitude(ratio - 1.0) + 2.6 * sqrt(shape * ratio) + 1.0)
    rule = 0
    while any_of(variation > _VARIATIONS[rule]):
        rule += 1
    if rule == len(_SIZES) - 1:
        top = at_most(at_least(splat(0.0), low), high)
        ratio = exp(top)
        slope = shape * magnitude(ratio - 1.0)
        high = at_most(high, top + _reach(slope, shape * ratio))
        low = at_least(low, top - _reach(slope, shape * exp(low)))
        half = 0.5 * (high - low)
    mass = by_location = by_scale = splat(0.0)
    for node in range(_STARTS[rule], _STARTS[rule + 1]):
        t = high - half + half * _NODES[node]
        slope = shape * (exp(t) - 1.0)
        drop = slope - shape * t
        density = _WEIGHTS[node] * exp(least_drop - drop)
        mass += density
        by_location += density * slope
        by_scale += density * drop
    return half * mass, half * by_location, half * by_scale


def _interval_density(size: int, data: Table, work: Table) -> None:
    for cell in range(size):
        location, shape, count = work[cell, col.LOCATION], work[cell, _SHAPE], data[cell, col.COUNT]
        # Densities are relative to the highest that the intervals reach, so that a far tail cannot underflow.
        top = at_most(at_least(location, data[cell, col.LOWEST]), data[cell, col.HIGHEST]) - location
        least_drop = shape * (exp(top) - 1.0 - top)
        mass = by_location = by_scale = splat(0.0)
        column = col.INTERVALS
        while any_of(data[cell, column + 2] > 0.0):
            weight, from_zero = data[cell, column + 2], data[cell, column] <= col.UNBOUNDED
            low, high = data[cell, column] - location, data[cell, column + 1] - location
            if any_of(from_zero):
                end = at_most(high, log(0.5 + 1.0 / shape))
                tail = _left_tail(shape, end, least_drop)
                mass += where(from_zero, weight * tail[0], 0.0)
                by_location += where(from_zero, weight * tail[1], 0.0)
                by_scale += where(from_zero, weight * tail[2], 0.0)
                low = where(from_zero, end, low)
            rest = _between(shape, where(weight > 0.0, low, high), high, least_drop)
            mass += weight * rest[0]
            by_location += weight * rest[1]
            by_scale += weight * rest[2]
            column += 3
        mass = at_least(mass, 1e-200)
        work[cell, col.VALUE] = count * (work[cell, _PEAK] - least_drop + log(mass))
        work[cell, col.DERIVATIVE + col.LOCATION] = count * by_location / mass
        work[cell, col.DERIVATIVE + col.SCALE] = count * (by_scale / mass - work[cell, _PEAK_SLOPE])
        t = data[cell, col.CENTRE] - location
        work[cell, col.CURVATURE] = count * _secant(exp(t), t)


def _summarise(values: Array, cell: Array, counts: Array) -> tuple[Array, Array]:
    mean = np.bincount(cell, values) / counts
    spread = np.log(np.bincount(cell, np.exp(values - mean[cell])) / counts)
    return mean + spread, spread


def _cdf(y: Array, location: Array, scale: Array) -> Array:
    return special().gammainc(np.exp(-scale), np.maximum(y, 0.0) * np.exp(-location - scale))


def _restricted_mean(upper: float, location: Array, scale: Array) -> Array:
    shape, reach = np.exp(-scale), upper * np.exp(-location - scale)
    return np.exp(location) * special().gammainc(shape + 1, reach) + upper * special().gammaincc(shape, reach)


FAMILY = Family(
    name="gamma",
    positive=True,
    location_meaning="log of the mean of {y}",
    scale_meaning="log squared coefficient of variation of {y}",
    scale_ratio_name="CV² ratio",
    ratio_name="ratio",
    prepare=_prepare,
    density=_density,
    interval_density=_interval_density,
    summarise=_summarise,
    draw=lambda random, location, scale: random.gamma(np.exp(-scale), np.exp(location + scale)),
    cdf=_cdf,
    quantile=lambda q, location, scale: special().gammaincinv(np.exp(-scale), q) * np.exp(location + scale),
    mean=lambda location, scale: np.exp(location) + np.zeros_like(scale),
    restricted_mean=_restricted_mean,
    residual_variance=lambda scale: special().polygamma(1, np.exp(-scale)),
)

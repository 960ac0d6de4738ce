"""Normal amounts' effects need no nodes: given the scale and the occurrence's standard points t, they are normal.

The working model's score is quadratic in u, so its mean needs only the moments of t.
"""

from numba import types

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.pack import PACK, Pack, amount_log_density, reach, slope_column
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, lanes_type, splat, sqrt, where
from twopart.engine.simd.tables import Table, call, scratch, table_type
from twopart.limits import MAX_EFFECTS

TINY = 1e-300
# The columns of a table of t's moments, after those of its products by pairs.
MEAN = MAX_EFFECTS
# Only a few effects are ever turned, and so need their products by threes: column k · CUBE + l, from CUBES on.
CUBE, CUBES = 4, MEAN + 1
MOMENT_COLUMNS = CUBES + CUBE * CUBE
_TILT = 1e-5


@inline
def find_directions(pack: Pack, root: Table, directions: Table) -> None:
    """The few directions in which the amount's and the occurrence's u, jointly normal, move the occurrence."""
    first, middle, stop = pack.scale_stop, pack.amount_stop, pack.effects
    basis = scratch(MAX_EFFECTS, MAX_EFFECTS)
    for k in range(stop - middle):
        for column in range(first, stop):
            entry = pack.factor[middle + k, column] if column >= middle else splat(0.0)
            for row in range(column, middle):
                entry += pack.factor[middle + k, row] * root[row, column]
            basis[k, column] = entry
        # Gram–Schmidt. A direction that the earlier ones already span is left at zero.
        original = splat(0.0)
        for column in range(first, stop):
            original += basis[k, column] * basis[k, column]
        for earlier in range(k):
            overlap = splat(0.0)
            for column in range(first, stop):
                overlap += basis[k, column] * basis[earlier, column]
            for column in range(first, stop):
                basis[k, column] -= overlap * basis[earlier, column]
        square = splat(0.0)
        for column in range(first, stop):
            square += basis[k, column] * basis[k, column]
        unit = where(square > 1e-20 * original + TINY, 1.0 / sqrt(square), 0.0)
        for row in range(first, stop):
            basis[k, row] *= unit
            entry = basis[k, row]
            if row < middle:
                entry = splat(0.0)
                for column in range(first, row + 1):
                    entry += root[row, column] * basis[k, column]
            directions[row, k] = entry


@inline
def set_covariance(pack: Pack, root: Table, directions: Table, moments: Table, covariance: Table) -> None:
    """Of the amount's u with one another, and in a turned pack with the occurrence's."""
    first, stop, dimensions = pack.scale_stop, pack.amount_stop, pack.effects - pack.amount_stop
    for row in range(first, stop):
        for column in range(first, pack.effects if pack.turned else stop):
            entry = splat(0.0)
            for k in range(first, stop * (column < stop)):
                entry += root[row, k] * root[column, k]
            for k in range(dimensions):
                entry -= directions[row, k] * directions[column, k]
                for other in range(dimensions):
                    central = moments[k, other] - moments[k, MEAN] * moments[other, MEAN]
                    entry += directions[row, k] * central * directions[column, other]
            covariance[row, column] = entry


@inline
def average_score(pack: Pack, u: Table, covariance: Table, mass: Lanes) -> None:
    """Leave the cells with their mean derivatives around `u`; add `mass` times the location's covariance with u."""
    size, data, work = pack.amount
    amount_log_density(pack, u)
    if pack.wrapper.average:
        call(pack.wrapper.average, (pack, covariance, mass))
    for cell in range(0 if pack.wrapper.average else size):
        precision = data[cell, col.COUNT] * work[cell, col.PRECISION]
        for row in range(pack.scale_stop, pack.amount_stop):
            pull = splat(0.0)
            for column in range(pack.scale_stop, pack.amount_stop):
                pull += precision * covariance[row, column] * work[cell, col.ON_U + STRIDE * column]
            work[cell, col.ON_U_GRADIENT + STRIDE * row] -= mass * pull
            work[cell, slope_column(pack, 1) + col.SCALE] += (
                0.5 * work[cell, col.SHARE] * pull * work[cell, col.ON_U + STRIDE * row]
            )


@inline
def _add_beyond_reach(pack: Pack, k: int, weight: Lanes) -> None:
    size, _, work = pack.amount
    for which in range(pack.moved):
        for cell in range(size * (k >= reach(pack, 1, which))):
            work[cell, col.ON_U_GRADIENT + which + STRIDE * k] += weight * work[cell, slope_column(pack, 1) + which]


@inline
def _third_moment(pack: Pack, directions: Table, moments: Table, a: int, b: int, c: int) -> Lanes:
    """The central one of these three u."""
    total, dimensions = splat(0.0), pack.effects - pack.amount_stop
    for i in range(dimensions):
        for j in range(dimensions):
            for k in range(dimensions):
                first, second, third = moments[i, MEAN], moments[j, MEAN], moments[k, MEAN]
                central = moments[i, CUBES + CUBE * j + k] + 2.0 * first * second * third
                central -= first * moments[j, k] + second * moments[i, k] + third * moments[i, j]
                total += directions[a, i] * directions[b, j] * directions[c, k] * central
    return total


def add_tilts(pack: Pack, u: Table, directions: Table, moments: Table, covariance: Table, mass: Lanes) -> None:
    """After `average_score`, add each derivative's covariance with the u that do not move its predictor.

    That is how fast its mean changes as the posterior is tilted by exp(u).
    """
    first, stop = pack.scale_stop, pack.amount_stop
    mean, spread = scratch(MAX_EFFECTS, 1), scratch(MAX_EFFECTS, MAX_EFFECTS)
    for k in range(first, pack.effects):
        _add_beyond_reach(pack, k, mass * (-1.0 / _TILT))
    for row in range(first):
        mean[row] = u[row]
    for k in range(first, pack.effects):
        for row in range(first, stop):
            mean[row] = u[row] + _TILT * covariance[row, k]
            for column in range(first, stop):
                third = _third_moment(pack, directions, moments, row, column, k)
                spread[row, column] = covariance[row, column] + _TILT * third
        average_score(pack, mean, spread, splat(0.0))
        _add_beyond_reach(pack, k, mass * (1.0 / _TILT))


ADD_TILTS = types.void(PACK, *[table_type] * 4, lanes_type)

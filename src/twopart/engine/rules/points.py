"""A rule's weighted points for any number of effects, and the parts evaluated at them.

Standard points are moved to each subject's posterior in three stages: the scale's effects, the amount's given those,
then the occurrence's. Neighbouring points often share their first stages, and then so do their evaluations.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.pack import (
    PACK,
    SIDES,
    Pack,
    amount_log_density,
    cells_of,
    has_inertia,
    has_mixed,
    is_mixed,
    occurrence_log_density,
    predictor_count,
    reach,
    set_scale,
)
from twopart.engine.rules import gaussian, sobol
from twopart.engine.rules.ladder import LOG_WEIGHTS, NODES, SIZES, STARTS
from twopart.engine.rules.mode import condition_on_scale, find_mode
from twopart.engine.rules.newton import MOST_STEPS
from twopart.engine.rules.sobol import DIRECTIONS, FEWEST_BITS
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import (
    Lanes,
    at_least,
    at_most,
    flip_bits,
    lanes_type,
    magnitude,
    splat,
    sqrt,
    where,
)
from twopart.engine.simd.special import LOG_ROOT_TWO_PI, exp, log
from twopart.engine.simd.tables import Table, call, table_type

# The rows of a table of a point: itself, its bits, and each coordinate's skew, spread and tail. After the
# coordinates come the point's log weight, and what the points so far make of a standard normal's integral.
POINT_ROWS, _BITS, _SKEW, _SPREAD, _TAIL = 5, 1, 2, 3, 4
_PROBE, _LARGEST_SKEW, _SKEW_FOR_LONG_TAILS = 1.5, 0.3, 0.03
# A normal's log density falls by 10 at the far probe. The longest tail is nearly a logistic's.
_FAR_PROBE, _DROP_OF_SHELF, _LONGEST_TAIL = 4.5, 7.0, 2.2


class Grid(NamedTuple):
    """One level's standard points, for a pack."""

    levels: np.ndarray  # of the effects, on the ladder of product rules
    scatter: int  # the log to base 2 of the number of scattered points; 0 for the product
    seed: Lanes  # of their shifts
    later: bool  # they are not the first so many of their sequence, but the next
    most_steps: int  # of the search for a mode
    value_only: bool  # the cells' gradients are not wanted


GRID = types.NamedTuple(
    [types.int64[::1], types.int64, lanes_type, types.boolean, types.int64, types.boolean],
    Grid,
)
INTEGRAL = types.void(PACK, GRID, table_type, table_type)


class Placing(NamedTuple):
    posterior: Table
    site: Table
    local: Table
    stages: Table  # the log weight after each


@inline
def point_count(grid: Grid, size: int) -> int:
    return 1 << grid.scatter if grid.scatter else gaussian.node_count(grid.levels, 0, 0, size)


@inline
def start_points(grid: Grid, size: int, point: Table) -> None:
    point[_BITS, size] = 0.0
    for k in range(size):
        point[_BITS, k] = flip_bits(sobol.first_point(grid.seed, k), DIRECTIONS[k, grid.scatter] * grid.later)
        point[_SKEW, k], point[_SPREAD, k], point[_TAIL, k] = 0.0, 1.0, 0.7


def scattered_point(grid: Grid, size: int, number: int, point: Table) -> None:
    bit, volume, skewed, square = 0, splat(0.5**grid.scatter), splat(1.0), splat(0.0)
    while number and not number >> bit & 1:
        bit += 1
    for k in range(size):
        bits = point[_BITS, k] = flip_bits(point[_BITS, k], DIRECTIONS[k, bit] if number else 0)
        t, slope = sobol.stretched(bits, point[_TAIL, k])
        volume, square = volume * slope, square + t * t
        root, skew = sqrt(4.0 + t * t), point[_SKEW, k]
        skewed *= point[_SPREAD, k] * (1.0 + 2.0 * skew * t / root)
        point[k] = point[_SPREAD, k] * (t + skew * (2.0 * root - 3.0))
    point[_BITS, size] += volume * exp(-0.5 * square - size * LOG_ROOT_TWO_PI)
    point[size] = log(volume * skewed) - size * LOG_ROOT_TWO_PI


SCATTERED_POINT = types.void(GRID, types.int64, types.int64, table_type)


@inline
def standard_point(pack: Pack, grid: Grid, size: int, number: int, point: Table) -> int:
    """Points are asked for in turn, after `start_points`. Returns the first coordinate that changed."""
    changed, log_weight = 0, splat(0.0)
    if grid.scatter:
        call(pack.calls.scattered_point, (grid, size, number, point))
        return 0
    for k in range(size - 1, -1, -1):
        number, index = divmod(number, SIZES[grid.levels[k]])
        changed = k if index and not changed else changed
        point[k] = NODES[STARTS[grid.levels[k]] + index]
        log_weight += LOG_WEIGHTS[STARTS[grid.levels[k]] + index]
    point[size] = log_weight
    return changed


@inline
def normal_mass(grid: Grid, size: int, point: Table) -> Lanes:
    """What all the points make of a standard normal's integral. Dividing by it takes out the error that they share."""
    # With few points the ratio would be biased.
    return point[_BITS, size] if grid.scatter > FEWEST_BITS else splat(1.0)


@inline
def move(local: Table, first: int, stop: int, point: Table, u: Table) -> Lanes:
    """Set u[first:stop] from a standard `point`, and return the log of their prior."""
    log_prior = splat(0.0)
    for k in range(first, stop):
        u[k] = gaussian.conditional_mean(local, k, u) + local[k, k] * point[k]
        log_prior -= 0.5 * u[k] * u[k]
    return log_prior


@inline
def log_volume(local: Table, first: int, stop: int) -> Lanes:
    volume = splat(1.0)
    for k in range(first, stop):
        volume *= local[k, k]
    return log(volume)


@inline
def start_placing(pack: Pack, mode: Table, most_steps: int, placing: Placing) -> tuple[Lanes, Lanes]:
    """Find the mode. Returns its height, and the log volume that `evaluate` leaves out."""
    height = find_mode(pack, mode, most_steps, placing.posterior, placing.site)
    volume = log_volume(placing.posterior, 0, pack.scale_stop)
    return height, volume + log_volume(placing.posterior, pack.amount_stop, pack.effects)


def evaluate_parts(pack: Pack, placing: Placing, point: Table, changed: int, u: Table) -> None:
    posterior, site, local, stages = placing
    if changed < max(pack.scale_stop, 1):
        log_prior = move(posterior, 0, pack.scale_stop, point, u)
        set_scale(pack, u)
        stages[0] = log_prior + condition_on_scale(pack, site, False, local)
    if moves_amounts(pack, changed):
        log_prior = move(local, pack.scale_stop, pack.amount_stop, point, u)
        stages[1] = stages[0] + log_prior + amount_log_density(pack, u)
    log_prior = move(posterior, pack.amount_stop, pack.effects, point, u)
    stages[2] = stages[1] + log_prior + occurrence_log_density(pack, u)


EVALUATE_PARTS = types.void(PACK, types.NamedUniTuple(table_type, 4, Placing), table_type, types.int64, table_type)


@inline
def evaluate(pack: Pack, placing: Placing, point: Table, changed: int, u: Table) -> Lanes:
    """Move a standard point to `u`, and return its log posterior there. Each cell is left with its derivatives."""
    call(pack.calls.parts, (pack, placing, point, changed, u))
    return placing.stages[2]


@inline
def _fit_points(pack: Pack, grid: Grid, placing: Placing, point: Table, u: Table) -> None:
    """`start_points`; and bend scattered ones to the posterior's skew, which a probe on either side shows."""
    start_points(grid, pack.effects, point)
    if not grid.scatter:
        return
    for k in range(pack.effects):
        point[k] = 0.0
    centre = evaluate(pack, placing, point, 0, u)
    for k in range(pack.effects - 1, -1, -1):
        skew = excess = splat(0.0)
        for side in (-1.0, 1.0):
            point[k] = side * _PROBE
            drop = centre - evaluate(pack, placing, point, k, u)
            spread = _PROBE / sqrt(2.0 * where(drop < 3.0, at_least(drop, 0.4), 3.0))
            skew, excess = skew + side * spread / _PROBE, excess + 0.5 * (spread - 1.0)
        tail = at_most(at_least(magnitude(skew), excess) * (1 / _SKEW_FOR_LONG_TAILS), 1.0)
        # Where amounts can explain the zeros, the likelihood levels off as the chance of occurring nears 1.
        coupled = pack.wrapping > 0 and not has_inertia(pack) and k < reach(pack, 1, col.THIRD)
        for far in range(2 if coupled else 0):
            side = 2.0 * far - 1.0
            point[k] = side * _FAR_PROBE
            drop = centre - evaluate(pack, placing, point, k, u)
            shelf = at_most(where(drop < _DROP_OF_SHELF, 0.5 * (_DROP_OF_SHELF - drop), 0.0), 1.0)
            skew, tail = skew + side * shelf * _LARGEST_SKEW, at_least(tail, shelf * _LONGEST_TAIL)
        point[k], point[_SPREAD, k], point[_TAIL, k] = 0.0, 1.0 + excess, tail
        point[_SKEW, k] = at_most(at_least(skew, -_LARGEST_SKEW), _LARGEST_SKEW)


@inline
def peak_count(pack: Pack, grid: Grid) -> int:
    """Zeros that amounts may explain can give a posterior a second peak, where they all are amounts.

    A product's refinement reaches it, but scattered points would hardly ever. So it gets its own, and each point
    counts by its `peak_share`.
    """
    return 2 if grid.scatter and has_mixed(pack) else 1


@inline
def start_peak(
    pack: Pack, grid: Grid, mode: Table, peak: int, placing: Placing, point: Table, u: Table
) -> tuple[Lanes, Lanes]:
    """As `start_placing`, with the points made ready."""
    own = Pack(*pack[:-1], peak > 0)
    for k in range(pack.effects):
        u[k] = mode[k]
    found = start_placing(own, u if peak else mode, MOST_STEPS if peak else grid.most_steps, placing)
    _fit_points(own, grid, placing, point, u)
    return found


@inline
def peak_share(pack: Pack, peak: int) -> Lanes:
    """At the point just evaluated: for the second of two peaks, the chance that every zero is an amount."""
    (size, data, work), total = pack.amount, splat(0.0)
    for cell in range(size):
        if is_mixed(pack, cell):
            total += data[cell, pack.wrapping + col.HIDDEN] * log(work[cell, col.UNSEEN_SHARE])
    return exp(total) if peak else at_least(1.0 - exp(total), 0.0)


@inline
def moves_amounts(pack: Pack, changed: int) -> bool:
    return changed < max(pack.amount_stop, 1)


@inline
def rescale(pack: Pack, effects: int, target: int, source: int, keep: bool, factor: Lanes) -> None:
    """Set the gradient columns shifted by `target` to, or with `keep` add to them, `factor` times those by `source`."""
    for side in range(SIDES):
        size, _, work = cells_of(pack, side)
        for cell in range(size):
            for which in range(predictor_count(pack, side)):
                for k in range(-1, effects if which < pack.moved else 0):
                    column = which + (col.FIXED_GRADIENT if k < 0 else col.ON_U_GRADIENT + STRIDE * k)
                    # A point of no weight may hold anything.
                    term = where(factor > 0.0, factor * work[cell, column + source], 0.0)
                    work[cell, column + target] = work[cell, column + target] + term if keep else term


@inline
def log_mass(height: Lanes, mass: Lanes) -> Lanes:
    # The mass is near 1 when the mode was found, and means nothing when it is at the edge of a double's range.
    return where((mass > 1e-100) & (mass < 1e100), height + log(mass), -np.inf)


@inline
def normalise(pack: Pack, grid: Grid, height: Lanes, mass: Lanes) -> Lanes:
    """Make the cells' sums into means, and return the log-likelihood."""
    if not grid.value_only:
        rescale(pack, pack.effects, 0, 0, False, 1.0 / mass)
    return log_mass(height, mass)

"""Three levels: integrate each wave's effects given the subject's, then the subject's.

The u of the inner level come first. A two-level model is the case of one wave, and no outer u.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.pack import PACK, SIDES, Cells, Pack, cells_of, moved_count, predictor_count
from twopart.engine.rules import gaussian
from twopart.engine.rules.gaussian import COLUMNS, LINEAR, clear
from twopart.engine.rules.newton import SEARCH_ROWS, newton_step, start_search
from twopart.engine.rules.points import (
    GRID,
    POINT_ROWS,
    Grid,
    log_mass,
    log_volume,
    move,
    normal_mass,
    point_count,
    rescale,
    standard_point,
    start_points,
)
from twopart.engine.rules.scattered import add_misses, correct_side, set_pulls, solve_misses, stiffness_of
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, at_least, splat
from twopart.engine.simd.special import exp
from twopart.engine.simd.tables import Table, call, scratch, shifted, table_type
from twopart.limits import MAX_EFFECTS

_DIFFERENCE = 0.01
# Added to a seed for each wave and each outer point, so that their errors are independent.
_SEED_STEP = 7919.0


class Subjects(NamedTuple):
    pack: Pack  # the cells of all waves, with the inner level's effects
    starts: np.ndarray  # (sides, waves + 1): each wave's first cell
    first_wave: int
    waves: int
    outer: int  # how many u the outer level has
    inner_grid: Grid
    outer_grid: Grid
    modes: Table  # a row for each wave: its u, the outer u (in the first row), and last its log-likelihood


SUBJECTS = types.NamedTuple([PACK, types.int64[:, ::1], *[types.int64] * 3, GRID, GRID, table_type], Subjects)


@inline
def _cells_of(subjects: Subjects, side: int, wave: int, outer_u: Table) -> Cells:
    index, inner, cells = subjects.first_wave + wave, subjects.pack.effects, cells_of(subjects.pack, side)
    skip = subjects.starts[side, index] - subjects.starts[side, subjects.first_wave]
    size, work = subjects.starts[side, index + 1] - subjects.starts[side, index], shifted(cells.work, skip, 0)
    for cell in range(size):
        for which in range(moved_count(subjects.pack, side)):
            value = work[cell, col.REGRESSION + which]
            for k in range(subjects.outer):
                value += work[cell, col.ON_U + which + STRIDE * (inner + k)] * outer_u[k]
            work[cell, col.FIXED + which] = value
    return Cells(size, shifted(cells.data, skip, 0), work)


@inline
def wave_pack(subjects: Subjects, wave: int, outer_u: Table) -> Pack:
    """One wave of each subject, with the outer effects added to its fixed predictors."""
    return Pack(_cells_of(subjects, 0, wave, outer_u), _cells_of(subjects, 1, wave, outer_u), *subjects.pack[2:])


@inline
def wave_grid(subjects: Subjects, wave: int, outer_point: int) -> Grid:
    grid, step = subjects.inner_grid, subjects.outer + wave + subjects.waves * outer_point
    return Grid(grid.levels, grid.scatter, grid.seed + _SEED_STEP * step, *grid[3:])


@inline
def integrate_waves(subjects: Subjects, outer_u: Table, outer_point: int) -> Lanes:
    """The log-likelihood given the outer u. Each cell is left with its gradients by the inner ones."""
    calls, inner, total = subjects.pack.calls, subjects.pack.effects, splat(0.0)
    for wave in range(subjects.waves):
        pack, found = wave_pack(subjects, wave, outer_u), shifted(subjects.modes, wave, inner + subjects.outer)
        if not subjects.inner_grid.value_only:
            rescale(pack, inner, 0, 0, False, splat(0.0))
        integral = calls.scattered if subjects.inner_grid.scatter else calls.nested
        call(integral, (pack, wave_grid(subjects, wave, outer_point), shifted(subjects.modes, wave, 0), found))
        total += found[0]
    return total


@inline
def _outer_gradient(subjects: Subjects, outer_u: Table, slope: Table) -> None:
    for k in range(subjects.outer):
        slope[k], column = 0.0, STRIDE * (subjects.pack.effects + k)
        for side in range(SIDES):
            size, _, work = cells_of(subjects.pack, side)
            for cell in range(size):
                for which in range(moved_count(subjects.pack, side)):
                    by_fixed = work[cell, col.FIXED_GRADIENT + which]
                    work[cell, col.ON_U_GRADIENT + which + column] = by_fixed * outer_u[k]
                    slope[k] += by_fixed * work[cell, col.ON_U + which + column]


@inline
def _set_outer_stiffness(subjects: Subjects, outer_u: Table) -> None:
    """A wave's own effects take up part of a move in the subject's."""
    for wave in range(subjects.waves):
        pack = wave_pack(subjects, wave, outer_u)
        set_pulls(pack, pack.effects + subjects.outer)
        for side in range(SIDES):
            size, _, work = cells_of(pack, side)
            for which in range(predictor_count(pack, side)):
                slack = splat(1.0)
                for cell in range(size):
                    for at in range(which, STRIDE * pack.effects, STRIDE):
                        slack += work[cell, col.PULL + at] * work[cell, col.ON_U + at]
                for cell in range(size):
                    for k in range(pack.effects, pack.effects + subjects.outer):
                        work[cell, col.PULL + which + STRIDE * k] /= at_least(slack, 1.0)


def search_outer_mode(subjects: Subjects, posterior: Table, found: Table) -> None:
    """As `search_mode`, for the outer u. The inner integrals give their slope, and differences of it the curvature."""
    size, u = subjects.outer, shifted(subjects.modes, 0, subjects.pack.effects)
    slope, moved, search = scratch(MAX_EFFECTS, 1), scratch(MAX_EFFECTS, 1), scratch(SEARCH_ROWS, 1)
    start_search(search, size)
    height, most_steps = splat(0.0), subjects.outer_grid.most_steps
    for attempt in range(most_steps):
        gaussian.set_standard(posterior, size)
        for k in range(-1, size):
            centre = u[max(k, 0)]
            u[max(k, 0)] = centre + _DIFFERENCE * (k >= 0)
            value = integrate_waves(subjects, u, 0)
            _outer_gradient(subjects, u, slope if k < 0 else moved)
            u[max(k, 0)] = centre
            if k < 0:
                height = value
                continue
            height -= 0.5 * u[k] * u[k]
            posterior[k, LINEAR] = slope[k] - u[k]
            for row in range(k, size):
                posterior[row, k] += (slope[row] - moved[row]) / _DIFFERENCE
        gaussian.eliminate(posterior, 0, size)
        if newton_step(posterior, size, size, height, search, u, attempt == most_steps - 1):
            break
    gaussian.recentre(posterior, size, u)
    _set_outer_stiffness(subjects, u)
    found[0] = height


OUTER_FUNCTION = types.void(SUBJECTS, table_type, table_type)


@inline
def find_outer_mode(subjects: Subjects, posterior: Table) -> Lanes:
    height = scratch(1, 1)
    height[0] = 0.0
    if subjects.outer:
        call(subjects.pack.calls.outer_mode, (subjects, posterior, height))
    return height[0]


def integrate_outer(subjects: Subjects, u: Table, found: Table) -> None:
    """`found` gets each subject's log-likelihood. Each cell is left with its gradients."""
    pack, size, grid = subjects.pack, subjects.outer, subjects.outer_grid
    posterior, misses = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, COLUMNS)
    point, slope = scratch(POINT_ROWS, COLUMNS), scratch(MAX_EFFECTS, 1)
    height, total = find_outer_mode(subjects, posterior), splat(0.0)
    clear(misses, size, size + 1)
    start_points(grid, size, point)
    for number in range(point_count(grid, size)):
        standard_point(pack, grid, size, number, point)
        log_weight = move(posterior, 0, size, point, u) + point[size]
        weight = exp(log_weight - height + integrate_waves(subjects, u, number))
        _outer_gradient(subjects, u, slope)
        rescale(pack, pack.effects + size, col.SUMMED, 0, number > 0, weight)
        for k in range(size):
            slope[k] -= u[k]
        add_misses(misses, size, slope, u, weight)
        total += weight
    rescale(pack, pack.effects + size, 0, col.SUMMED, False, 1.0 / total)
    found[0] = log_mass(height + log_volume(posterior, 0, size), total / normal_mass(grid, size, point))
    if grid.scatter:
        stiffness_of(pack, size, posterior)
        solve_misses(posterior, size, misses, total)
        for side in range(SIDES):
            correct_side(pack, side, size, misses)

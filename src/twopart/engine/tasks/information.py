"""Each subject's second derivatives by Louis's identity: the mean of the complete data's, plus their score's variance.

Those two nearly cancel where a subject's rows determine its effects, which would magnify the rule's error. So the
effects move with the parameters, as the posterior does. That changes no integral, and leaves little to cancel.

A parameter moves the predictors along a *direction* times a *multiplier*. The directions are the coefficients and then
the effects. The multipliers are 1, each u, and each effect that has a between model. As a parameter moves by one,
u falls by its direction's column of `following` times its multiplier.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from twopart.engine import columns as col
from twopart.engine.columns import INPUTS, PREDICTORS, STRIDE
from twopart.engine.pack import SIDES, Cells, Pack, cells_of, is_mixed, moved_count, predictor_count, slope_column
from twopart.engine.rules import gaussian
from twopart.engine.rules.gaussian import COLUMNS, clear
from twopart.engine.rules.levels import Subjects, find_outer_mode, wave_grid, wave_pack
from twopart.engine.rules.points import (
    POINT_ROWS,
    Grid,
    Placing,
    evaluate,
    log_mass,
    log_volume,
    move,
    moves_amounts,
    normal_mass,
    peak_count,
    peak_share,
    point_count,
    standard_point,
    start_peak,
    start_points,
)
from twopart.engine.rules.scattered import pulled_count, stiffness_of
from twopart.engine.second_derivatives import SPARE_COLUMNS, input_count, pair, second_column, set_second_derivatives
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, any_of, splat, sqrt, where
from twopart.engine.simd.special import exp
from twopart.engine.simd.tables import Table, call, scratch, shifted
from twopart.engine.tasks.job import Job
from twopart.limits import MAX_EFFECTS

# The columns of `Job.numbers`, which has a row for each parameter. Only those of a between model have an EFFECT.
DIRECTION, MULTIPLIER, EFFECT = range(3)
_MULTIPLIERS = MAX_EFFECTS + 4
_MOMENTS = _MULTIPLIERS * (_MULTIPLIERS + 1) // 2
_BATCH = 4
_NEGLIGIBLE = 1e-11


class _Sums(NamedTuple):
    parameters: int
    directions: int
    multipliers: int
    effects: int
    following: Table  # (effects, directions)
    features: Table  # (inputs, directions), of one cell
    slopes: Table  # (sides + 1, directions): each side's score at a point, then their sum as the effects follow
    batch: Table  # (_BATCH, parameters): some points' scores, times the roots of their weights
    means: Table  # (3, parameters): the mean score of a wave, of all waves at an outer point, and of the subject
    pulls: Table  # (multipliers, directions): a wave's sums of their products with the slope along these
    outer_pulls: Table  # their means, summed over the waves
    wave: Table  # (parameters, parameters)
    point: Table  # the same, summed over the waves at one outer point
    cells: Table  # a row for each cell: `SPARE_COLUMNS`, then its derivatives' sums by multiplier and by pair


def space_shape(
    count: int, coefficients: int, effects: int, multipliers: int, cells: int, inputs: int
) -> tuple[int, int]:
    by_cell = SPARE_COLUMNS + PREDICTORS * multipliers + comb(inputs + 1, 2) * comb(multipliers + 1, 2)
    return effects + 2 * multipliers + 15 + 2 * count + cells, max(count, coefficients + effects, by_cell) | 1


@inline
def _lay_out(subjects: Subjects, job: Job) -> _Sums:
    count, effects, multipliers = len(job.numbers), subjects.pack.effects + subjects.outer, 1
    for a in range(count):
        multipliers = max(multipliers, job.numbers[a, MULTIPLIER] + 1)
    features = shifted(job.space, effects, 0)
    pulls = shifted(features, 15, 0)
    wave = shifted(pulls, 2 * multipliers, 0)
    rows = (
        shifted(features, 5, 0),
        shifted(features, 8, 0),
        shifted(features, 12, 0),
        pulls,
        shifted(pulls, multipliers, 0),
    )
    sizes = count, job.coefficients + effects, multipliers, effects
    return _Sums(*sizes, job.space, features, *rows, wave, shifted(wave, count, 0), shifted(wave, 2 * count, 0))


@inline
def _clear_triangle(table: Table, size: int) -> None:
    for row in range(size):
        for column in range(row + 1):
            table[row, column] = 0.0


@inline
def _set_features(cells: Cells, cell: int, channels: np.ndarray, sums: _Sums) -> None:
    """How each direction moves the cell's predictors, while the effects stay."""
    _, data, work = cells
    clear(sums.features, col.PREDICTORS, sums.directions)
    for channel in range(len(channels)):
        which, effect, column, first, count = channels[channel]
        factor = splat(1.0)
        if effect >= 0:
            sums.features[which, sums.directions - sums.effects + effect] = work[cell, col.LOADING + STRIDE * effect]
            factor = 0.5 * work[cell, col.LOADING + STRIDE * effect]
        for k in range(count):
            sums.features[which, first + k] = factor * data[cell, column + 1 + k]


@inline
def _follow(work: Table, cell: int, moved: int, first: int, stop: int, sums: _Sums) -> None:
    """Take from the features what these u undo."""
    for which in range(moved):
        for k in range(first, stop):
            on_u = work[cell, col.ON_U + which + STRIDE * k]
            for direction in range(sums.directions):
                sums.features[which, direction] -= on_u * sums.following[k, direction]


@inline
def _set_following(pack: Pack, outer: int, job: Job, sums: _Sums) -> None:
    """For the inner u, given the outer; or else for the `outer` u."""
    first, size = (pack.effects, outer) if outer else (0, pack.effects)
    local, following = scratch(MAX_EFFECTS, COLUMNS), shifted(sums.following, first, 0)
    stiffness_of(pack, outer, local)
    clear(following, size, sums.directions)
    for side in range(SIDES):
        cells = cells_of(pack, side)
        for cell in range(cells.size):
            _set_features(cells, cell, job.channels[side], sums)
            _follow(cells.work, cell, moved_count(pack, side), first + size, sums.effects, sums)
            for which in range(predictor_count(pack, side)):
                for k in range(outer or pulled_count(pack, side, which)):
                    pull = cells.work[cell, col.PULL + which + STRIDE * (first + k)]
                    for direction in range(sums.directions):
                        following[k, direction] += pull * sums.features[which, direction]
    gaussian.solve(local, size, following, sums.directions)
    # The outer u cannot follow what differs from wave to wave.
    clear(shifted(following, 0, job.coefficients), size, first)


@inline
def _set_multipliers(pack: Pack, job: Job, sums: _Sums, u: Table, found: Table) -> None:
    """All but the first, as the linear functions of u that they are."""
    for k in range(sums.effects):
        found[1 + k] = u[k]
    done = sums.effects
    for a in range(job.coefficients if sums.multipliers > sums.effects + 1 else 0):
        if job.numbers[a, MULTIPLIER] > done:
            done, total = job.numbers[a, MULTIPLIER], splat(0.0)
            for k in range(sums.effects):
                total += pack.factor[job.numbers[a, EFFECT], k] * u[k]
            found[done] = total


@inline
def _set_slopes(pack: Pack, side: int, channels: np.ndarray, sums: _Sums) -> None:
    (size, data, work), slopes = cells_of(pack, side), shifted(sums.slopes, side, 0)
    derivative = slope_column(pack, side)
    for channel in range(len(channels)):
        which, effect, column, first, count = channels[channel]
        for k in range(-1 if effect >= 0 else 0, count):
            total = splat(0.0)
            if effect < 0:
                for cell in range(size):
                    total += work[cell, derivative + which] * data[cell, column + 1 + k]
            else:
                for cell in range(size):
                    slope = work[cell, derivative + which] * work[cell, col.LOADING + STRIDE * effect]
                    total += slope if k < 0 else 0.5 * slope * data[cell, column + 1 + k]
            slopes[first + k if k >= 0 else sums.directions - sums.effects + effect] = total


@inline
def _set_score(pack: Pack, job: Job, sums: _Sums, u: Table, multipliers: Table, weight: Lanes, row: int) -> None:
    """The complete data's, as the effects follow."""
    slopes, total = sums.slopes, shifted(sums.slopes, SIDES, 0)
    for direction in range(sums.directions):
        total[direction] = slopes[0, direction] + slopes[1, direction]
    by_effect = scratch(MAX_EFFECTS, 1)
    for k in range(sums.effects):
        by_effect[k] = total[job.coefficients + k]
    for k in range(sums.effects):
        by_u = -u[k] if k < pack.effects else splat(0.0)
        for effect in range(sums.effects):
            by_u += pack.factor[effect, k] * by_effect[effect]
        for direction in range(sums.directions):
            total[direction] -= by_u * sums.following[k, direction]
    root = sqrt(weight)
    for a in range(sums.parameters):
        score = where(
            weight > 0.0, root * total[job.numbers[a, DIRECTION]] * multipliers[job.numbers[a, MULTIPLIER]], 0.0
        )
        sums.batch[row, a] = score
        sums.means[0, a] += root * score


@inline
def _add_batch(sums: _Sums) -> None:
    batch = sums.batch
    for a in range(sums.parameters):
        first, second, third, fourth = batch[0, a], batch[1, a], batch[2, a], batch[3, a]
        for b in range(a + 1):
            products = first * batch[0, b] + second * batch[1, b] + third * batch[2, b] + fourth * batch[3, b]
            sums.wave[a, b] += products


@inline
def _cell_sums(pack: Pack, side: int, sums: _Sums) -> Table:
    return shifted(sums.cells, side * pack.occurrence.size, SPARE_COLUMNS)


@inline
def _add_to_cells(pack: Pack, side: int, sums: _Sums, moments: Table, mixed: bool) -> None:
    """Add the derivatives times the multipliers' `moments`. Of the amounts' cells, take the `mixed` or the others."""
    size, _, work = cells_of(pack, side)
    own, count, width = _cell_sums(pack, side, sums), predictor_count(pack, side), pair(sums.multipliers, 0)
    used = moments[0] > 0.0
    for cell in range(size):
        if side and is_mixed(pack, cell) != mixed:
            continue
        for which in range(count):
            slope = where(used, work[cell, slope_column(pack, side) + which], 0.0)
            for m in range(sums.multipliers):
                own[cell, which * sums.multipliers + m] += slope * moments[m * (m + 1) // 2]
        for number in range(pair(input_count(pack, side), 0)):
            second = where(used, work[cell, second_column(pack, side) + number], 0.0)
            products = shifted(own, cell, count * sums.multipliers + number * width)
            for k in range(width):
                products[k] += second * moments[k]


@inline
def _contract(pack: Pack, side: int, job: Job, sums: _Sums) -> None:
    """Add the cells' second derivatives to the wave's, and their first to `pulls`."""
    cells, numbers, features = cells_of(pack, side), job.numbers, sums.features
    own, count, width = _cell_sums(pack, side, sums), predictor_count(pack, side), pair(sums.multipliers, 0)
    mixed, inputs = scratch(INPUTS, _MULTIPLIERS), input_count(pack, side)
    for cell in range(cells.size):
        for which in range(PREDICTORS, inputs):
            for direction in range(sums.directions):
                features[which, direction] = features[which - PREDICTORS, direction] if cell else splat(0.0)
        _set_features(cells, cell, job.channels[side], sums)
        for which in range(count):
            for m in range(sums.multipliers):
                for direction in range(sums.directions):
                    sums.pulls[m, direction] += own[cell, which * sums.multipliers + m] * features[which, direction]
        for channel in range(len(job.channels[side])):
            which, effect, column, first, columns = job.channels[side][channel]
            for a in range(first, first + columns * (effect >= 0)):
                pull = 0.5 * features[which, a] * own[cell, which * sums.multipliers + numbers[a, MULTIPLIER]]
                for b in range(first, a + 1):
                    sums.wave[a, b] += pull * cells.data[cell, column + 1 + b - first]
        _follow(cells.work, cell, moved_count(pack, side), 0, sums.effects, sums)
        products = shifted(own, cell, count * sums.multipliers)
        for a in range(sums.parameters):
            direction, multiplier = numbers[a, DIRECTION], numbers[a, MULTIPLIER]
            for q in range(inputs):
                for m in range(sums.multipliers):
                    total = splat(0.0)
                    for p in range(inputs):
                        total += features[p, direction] * products[pair(p, q) * width + pair(multiplier, m)]
                    mixed[q, m] = total
                for b in range(a + 1):
                    sums.wave[a, b] += features[q, numbers[b, DIRECTION]] * mixed[q, numbers[b, MULTIPLIER]]


@inline
def _add_motion(
    pack: Pack, first: int, stop: int, job: Job, sums: _Sums, moments: Table, pulls: Table, to: Table
) -> None:
    """The terms that arise as u[first:stop] follow: through their prior, the multipliers and the change of volume."""
    numbers, u = job.numbers, scratch(MAX_EFFECTS, 1)
    falls, own = scratch(_MULTIPLIERS, 1), shifted(sums.following, first, 0)
    for a in range(sums.parameters):
        direction, multiplier, effect = numbers[a]
        for k in range(sums.effects):
            u[k] = sums.following[k, direction] if first <= k < stop else splat(0.0)
        falls[0] = 0.0
        _set_multipliers(pack, job, sums, u, falls)
        sums.means[0, a] -= moments[0] * falls[multiplier]
        for b in range(sums.parameters):
            other, its = numbers[b, DIRECTION], numbers[b, MULTIPLIER]
            overlap = back = splat(0.0)
            for k in range(stop - first):
                overlap += own[k, direction] * own[k, other]
                if effect >= 0:
                    back += pack.factor[effect, first + k] * own[k, other]
            if first < multiplier <= stop:
                back = sums.following[multiplier - 1, other]
            # Each pair is met twice, and a parameter with itself once.
            term = falls[its] * (pulls[multiplier, other] + 0.5 * moments[0] * back)
            term += 0.5 * overlap * moments[pair(multiplier, its)]
            to[max(a, b), min(a, b)] -= term * (1 + (a == b))


@inline
def _set_products(multipliers: Table, count: int, weight: Lanes, moments: Table) -> None:
    at = 0
    for m in range(count):
        weighted = weight * multipliers[m]
        for other in range(m + 1):
            moments[at] = weighted * multipliers[other]
            at += 1


@inline
def _add_wave(pack: Pack, grid: Grid, mode: Table, job: Job, sums: _Sums, u: Table) -> Lanes:
    """Add a wave's derivatives given the outer u to those of the waves before it, and return its log-likelihood."""
    posterior, site = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, COLUMNS)
    placing = Placing(posterior, site, scratch(MAX_EFFECTS, COLUMNS), scratch(3, 1))
    point, multipliers, moments = scratch(POINT_ROWS, COLUMNS), scratch(_MULTIPLIERS, 1), scratch(3, _MOMENTS)
    here, waiting, total = moments, shifted(moments, 1, 0), shifted(moments, 2, 0)
    height = volume = standard = splat(0.0)
    width, count, row, peaks = pair(sums.multipliers, 0), point_count(grid, pack.effects), 0, peak_count(pack, grid)
    for side in range(SIDES):
        columns = predictor_count(pack, side) * sums.multipliers + pair(input_count(pack, side), 0) * width
        clear(_cell_sums(pack, side, sums), cells_of(pack, side).size, columns)
    clear(moments, 3, width)
    clear(sums.slopes, SIDES, sums.directions)
    clear(sums.means, 1, sums.parameters)
    _clear_triangle(sums.wave, sums.parameters)
    multipliers[0], new_scale, known = 1.0, True, False
    for peak in range(peaks):
        its_height, its_volume = start_peak(pack, grid, mode, peak, placing, point, u)
        if not peak:
            height, volume = its_height, its_volume
            _set_following(pack, 0, job, sums)
        offset = its_volume - volume - height
        for number in range(count + 1):
            changed = standard_point(pack, grid, pack.effects, number, point) if number < count else 0
            if known and moves_amounts(pack, changed):
                _add_to_cells(pack, 1, sums, waiting, False)
                for k in range(width):
                    total[k], waiting[k] = total[k] + waiting[k], 0.0
                known = False
            if number == count:
                break
            new_scale = new_scale or changed < pack.scale_stop
            weight = exp(evaluate(pack, placing, point, changed, u) + point[pack.effects] + offset)
            if peaks > 1:
                weight *= peak_share(pack, peak)
            if not any_of(weight > _NEGLIGIBLE):
                continue
            weight = where(weight > _NEGLIGIBLE, weight, 0.0)
            if not known:
                set_second_derivatives(pack, new_scale, sums.cells)
            if pack.wrapper.mix:
                call(pack.wrapper.mixed_second, (pack,))
            for side in range(SIDES if pack.wrapper.mix or not known else 1):
                _set_slopes(pack, side, job.channels[side], sums)
            new_scale, known = False, True
            _set_multipliers(pack, job, sums, u, multipliers)
            _set_products(multipliers, sums.multipliers, weight, here)
            for k in range(width):
                waiting[k] += here[k]
            for side in range(SIDES if pack.wrapper.mix else 1):
                _add_to_cells(pack, side, sums, here, True)
            _set_score(pack, job, sums, u, multipliers, weight, row)
            row = (row + 1) % _BATCH
            if not row:
                _add_batch(sums)
        standard = standard if peak else normal_mass(grid, pack.effects, point)
    clear(shifted(sums.batch, row, 0), _BATCH - row, sums.parameters)
    _add_batch(sums)

    per_mass = where(total[0] > 0.0, 1.0 / total[0], 0.0)
    for a in range(sums.parameters):
        for b in range(a + 1):
            sums.wave[a, b] -= sums.means[0, a] * sums.means[0, b] * per_mass
    clear(sums.pulls, sums.multipliers, sums.directions)
    for side in range(SIDES):
        _contract(pack, side, job, sums)
    for a in range(job.coefficients):
        for b in range(job.coefficients, sums.parameters if job.numbers[a, EFFECT] >= 0 else 0):
            if job.numbers[b, DIRECTION] == job.coefficients + job.numbers[a, EFFECT]:
                sums.wave[b, a] += sums.pulls[job.numbers[b, MULTIPLIER], a]
    _add_motion(pack, 0, pack.effects, job, sums, total, sums.pulls, sums.wave)
    for m in range(sums.multipliers):
        for direction in range(sums.directions):
            sums.outer_pulls[m, direction] += sums.pulls[m, direction] * per_mass
    for a in range(sums.parameters):
        sums.means[1, a] += sums.means[0, a] * per_mass
        for b in range(a + 1):
            sums.point[a, b] += sums.wave[a, b] * per_mass
    return log_mass(height + volume, total[0] / standard)


def information(subjects: Subjects, job: Job) -> None:
    """`job.out` gets the lower triangle of minus the second derivatives. Its next row is the score and the value."""
    pack, outer, grid, sums = subjects.pack, subjects.outer, subjects.outer_grid, _lay_out(subjects, job)
    posterior, point, u = scratch(MAX_EFFECTS, COLUMNS), scratch(POINT_ROWS, COLUMNS), scratch(MAX_EFFECTS, 1)
    multipliers, moments = scratch(_MULTIPLIERS, 1), scratch(_MOMENTS, 1)
    outer_u, means, out = shifted(u, 0, pack.effects), sums.means, job.out
    height, total = find_outer_mode(subjects, posterior), splat(0.0)
    if outer:
        _set_following(pack, outer, job, sums)
    clear(shifted(means, 2, 0), 1, sums.parameters)
    start_points(grid, outer, point)
    for number in range(point_count(grid, outer)):
        standard_point(pack, grid, outer, number, point)
        log_weight = move(posterior, 0, outer, point, outer_u) + point[outer]
        clear(shifted(means, 1, 0), 1, sums.parameters)
        clear(sums.outer_pulls, sums.multipliers, sums.directions)
        _clear_triangle(sums.point, sums.parameters)
        for wave in range(subjects.waves):
            own, mode = wave_pack(subjects, wave, outer_u), shifted(subjects.modes, wave, 0)
            log_weight += _add_wave(own, wave_grid(subjects, wave, number), mode, job, sums, u)
        if outer:
            multipliers[0] = 1.0
            _set_multipliers(pack, job, sums, u, multipliers)
            _set_products(multipliers, sums.multipliers, splat(1.0), moments)
            for a in range(sums.parameters):
                means[0, a] = 0.0
                for k in range(pack.effects, sums.effects):
                    pull = u[k] * sums.following[k, job.numbers[a, DIRECTION]]
                    means[0, a] += pull * multipliers[job.numbers[a, MULTIPLIER]]
            _add_motion(pack, pack.effects, sums.effects, job, sums, moments, sums.outer_pulls, sums.point)
            for a in range(sums.parameters):
                means[1, a] += means[0, a]
        else:
            height = log_weight
        weight = exp(log_weight - height)
        total += weight
        for a in range(sums.parameters):
            means[2, a] += where(weight > 0.0, weight * means[1, a], 0.0)
            for b in range(a + 1):
                out[a, b] -= where(weight > 0.0, weight * (sums.point[a, b] + means[1, a] * means[1, b]), 0.0)
    per_mass = 1.0 / total
    for a in range(sums.parameters):
        out[sums.parameters, a] = means[2, a] * per_mass
        for b in range(a + 1):
            out[a, b] = out[a, b] * per_mass + out[sums.parameters, a] * out[sums.parameters, b]
    out[sums.parameters, sums.parameters] = log_mass(
        height + log_volume(posterior, 0, outer), total / normal_mass(grid, outer, point)
    )

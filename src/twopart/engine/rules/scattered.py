"""The integral over scattered points, for many effects, with the gradient's leading errors taken out.

The log posterior's slope G by u has E[G] = 0 and E[G u'] = −I. What the points make of those two shows how far they
miss the posterior's mean and covariance, and so how far they miss each cell's mean derivative. For a normal posterior
the correction is exact.

A link is far from quadratic, but gives its second derivative. By Stein's lemma its slope l' then has
E[l' u] = E[l' (u + Σ G)] + Σ E[∇l'] for any Σ, and with the posterior's covariance u + Σ G hardly varies.
"""

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.pack import (
    SIDES,
    Pack,
    add_score,
    cells_of,
    has_inertia,
    moved_count,
    predictor_count,
    reach,
    slope_column,
)
from twopart.engine.rules import gaussian
from twopart.engine.rules.gaussian import COLUMNS, clear
from twopart.engine.rules.points import (
    POINT_ROWS,
    Grid,
    Placing,
    evaluate,
    normal_mass,
    normalise,
    peak_count,
    peak_share,
    point_count,
    standard_point,
    start_peak,
)
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, splat, where
from twopart.engine.simd.special import exp, log
from twopart.engine.simd.tables import Table, call, scratch, shifted
from twopart.limits import MAX_EFFECTS


@inline
def add_misses(misses: Table, size: int, slope: Table, u: Table, weight: Lanes) -> None:
    """Row by row: the sums of G u' and then of G."""
    for row in range(size):
        weighted = where(weight > 0.0, weight * slope[row], 0.0)
        misses[row, size] += weighted
        for column in range(size):
            misses[row, column] += weighted * u[column]


@inline
def pulled_count(pack: Pack, side: int, which: int) -> int:
    """How many of the inner u have a PULL on one of a side's predictors."""
    if side and pack.wrapping:
        return max(pack.amount_stop, reach(pack, side, col.THIRD))
    return reach(pack, side, which) * (which < pack.moved)


@inline
def set_pulls(pack: Pack, stop: int) -> None:
    """For u[:stop]."""
    if pack.wrapping:
        call(pack.wrapper.set_pulls, (pack, stop))
    for side in range(1 if pack.wrapping else SIDES):
        size, _, work = cells_of(pack, side)
        for which in range(predictor_count(pack, side)):
            for cell in range(size):
                stiffness = work[cell, col.STIFFNESS + which] if which < pack.moved else splat(0.0)
                for at in range(which, STRIDE * stop, STRIDE):
                    work[cell, col.PULL + at] = stiffness * work[cell, col.ON_U + at]


@inline
def stiffness_of(pack: Pack, outer: int, local: Table) -> None:
    """Make `local` the eliminated Gaussian of the inner u, or else of the `outer` ones, under the cells' stiffness."""
    if not outer:
        set_pulls(pack, pack.effects)
    gaussian.set_standard(local, outer or pack.effects)
    for side in range(SIDES):
        size, _, work = cells_of(pack, side)
        for which in range(moved_count(pack, side)):
            at = which + STRIDE * (pack.effects if outer else 0)
            for cell in range(size):
                for row in range(outer or reach(pack, side, which)):
                    on_u = work[cell, col.ON_U + at + STRIDE * row]
                    for column in range(row + 1):
                        local[row, column] += on_u * work[cell, col.PULL + at + STRIDE * column]
    gaussian.eliminate(local, 0, outer or pack.effects)


@inline
def solve_misses(local: Table, size: int, misses: Table, mass: Lanes) -> None:
    """From their sums to how far the points' covariance and mean are off."""
    for row in range(size):
        for column in range(size + 1):
            misses[row, column] = misses[row, column] / mass + (1.0 if row == column else 0.0)
    gaussian.solve(local, size, misses, size + 1)


@inline
def _along(work: Table, cell: int, on_u: int, moved: int, table: Table, column: int) -> Lanes:
    total = splat(0.0)
    for row in range(moved):
        total += work[cell, on_u + STRIDE * row] * table[row, column]
    return total


@inline
def correct_side(pack: Pack, side: int, outer: int, misses: Table) -> None:
    """Correct its cells' mean gradients for the points of the inner level, or else of the `outer` u."""
    first, size = (pack.effects, outer) if outer else (0, pack.effects)
    cells, _, work = cells_of(pack, side)
    for which in range(predictor_count(pack, side)):
        pulled, at = outer or pulled_count(pack, side, which), which + STRIDE * first
        for cell in range(cells):
            slope = work[cell, col.FIXED_GRADIENT + which]
            work[cell, col.FIXED_GRADIENT + which] -= _along(work, cell, col.PULL + at, pulled, misses, size)
            for k in range((outer or reach(pack, side, which)) * (which < pack.moved)):
                miss = _along(work, cell, col.PULL + at, pulled, misses, k)
                work[cell, col.ON_U_GRADIENT + at + STRIDE * k] += slope * misses[k, size] - miss


@inline
def _correct_link(pack: Pack, covariance: Table, misses: Table, centre: Table, mass: Lanes) -> None:
    size, _, work = pack.occurrence
    for cell in range(size):
        shift = _along(work, cell, col.PULL, pack.effects, misses, pack.effects)
        work[cell, col.FIXED_GRADIENT] -= shift
        for k in range(pack.effects):
            along = _along(work, cell, col.ON_U, pack.effects, covariance, k)
            work[cell, col.ON_U_GRADIENT + STRIDE * k] += (
                work[cell, col.MEAN_SECOND] * along - shift * centre[k]
            ) / mass


@inline
def _set_slope(pack: Pack, u: Table, slope: Table) -> None:
    for k in range(pack.effects):
        slope[k] = -u[k]
    for effect in range(pack.effects):
        of_amounts, total = pack.scale_stop <= effect < pack.amount_effects, splat(0.0)
        which = col.LOCATION if of_amounts else col.SCALE if effect < pack.scale_effects else col.THIRD
        # A coupled occurrence's effects move both sides.
        first = 0 if which == col.THIRD and (effect >= pack.amount_effects or not has_inertia(pack)) else 1
        for side in range(first, SIDES if effect < pack.amount_effects or pack.wrapper.mix else 1):
            (size, _, work), column = cells_of(pack, side), slope_column(pack, side) + which * side
            for cell in range(size):
                total += work[cell, column] * work[cell, col.LOADING + STRIDE * effect]
        for k in range(pack.effects):
            slope[k] += total * pack.factor[effect, k]


def integrate_scattered(pack: Pack, grid: Grid, mode: Table, found: Table) -> None:
    """As `integrate_nested`."""
    posterior, site = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, COLUMNS)
    placing = Placing(posterior, site, scratch(MAX_EFFECTS, COLUMNS), scratch(3, 1))
    local, covariance, misses = (
        scratch(MAX_EFFECTS, COLUMNS),
        scratch(MAX_EFFECTS, COLUMNS),
        scratch(MAX_EFFECTS, COLUMNS),
    )
    point, u, slope = scratch(POINT_ROWS, COLUMNS), scratch(MAX_EFFECTS, 1), scratch(MAX_EFFECTS, 1)
    steady, centre, size, work = scratch(MAX_EFFECTS, 1), scratch(MAX_EFFECTS, 1), pack.effects, pack.occurrence.work
    clear(misses, size, size + 1)
    clear(covariance, size, size + 1)
    clear(centre, size, 1)
    clear(shifted(work, 0, col.MEAN_SECOND), pack.occurrence.size, 1)
    total = height = volume = standard = splat(0.0)
    peaks = peak_count(pack, grid)
    for peak in range(peaks):
        its_height, its_volume = start_peak(pack, grid, mode, peak, placing, point, u)
        if not peak:
            height, volume = its_height, its_volume
            stiffness_of(pack, 0, local)
            solve_misses(local, size, covariance, splat(1.0))
        offset = its_volume - volume - height
        for number in range(point_count(grid, size)):
            standard_point(pack, grid, size, number, point)
            weight = exp(evaluate(pack, placing, point, 0, u) + point[size] + offset)
            if peaks > 1:
                weight *= peak_share(pack, peak)
            total += weight
            if grid.value_only:
                continue
            _set_slope(pack, u, slope)
            add_misses(misses, size, slope, u, weight)
            for row in range(size):
                moved = u[row]
                for k in range(size):
                    moved += covariance[row, k] * slope[k]
                steady[row] = where(weight > 0.0, moved, 0.0)
                centre[row] += weight * steady[row]
            for side in range(SIDES):
                add_score(pack, side, u if side else steady, weight)
            for cell in range(pack.occurrence.size):
                work[cell, col.MEAN_SECOND] += weight * work[cell, col.SECOND]
        standard = standard if peak else normal_mass(grid, size, point)
    found[0] = normalise(pack, grid, height + volume - log(standard), total)
    if grid.value_only:
        return
    solve_misses(local, size, misses, total)
    correct_side(pack, 1, 0, misses)
    _correct_link(pack, covariance, misses, centre, total)

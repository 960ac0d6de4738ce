"""Find each subject's posterior mode, and the Gaussian there that places its nodes."""

from numba import types

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.pack import (
    PACK,
    Pack,
    amount_log_density,
    has_inertia,
    holding_count,
    occurrence_log_density,
    set_scale,
)
from twopart.engine.rules import gaussian
from twopart.engine.rules.gaussian import COLUMNS, LINEAR, clear
from twopart.engine.rules.newton import SEARCH_ROWS, newton_step, start_search
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, at_least, at_most, splat, sqrt
from twopart.engine.simd.tables import Table, call, scratch, shifted, table_type
from twopart.limits import MAX_EFFECTS

_LONGEST_CROSS_SLOPE_IN_SDS = 4.0


@inline
def _expand_occurrence(pack: Pack, local: Table) -> None:
    work = pack.occurrence.work
    for cell in range(pack.occurrence.size):
        slope, curvature = work[cell, col.DERIVATIVE], -work[cell, col.SECOND]
        work[cell, col.TOUCH] = work[cell, col.LOCATION]
        work[cell, col.TOUCH_VALUE] = work[cell, col.VALUE]
        work[cell, col.TOUCH_SLOPE] = slope
        work[cell, col.TOUCH_CURVATURE] = work[cell, col.STIFFNESS] = curvature
        gaussian.observe(local, pack.effects, work, cell, col.ON_U, slope, curvature)
    if pack.wrapper.mix:
        call(pack.wrapper.mixed_touch, (pack, local))


@inline
def _expand_amount(pack: Pack, local: Table) -> None:
    if pack.wrapping:
        call(pack.wrapper.touch, (pack, local))
    (_, data, work), on_u = pack.amount, col.NET_ON_U if pack.wrapping else col.ON_U
    for cell in range(pack.amount.size):
        slope, precision = work[cell, col.DERIVATIVE], work[cell, col.PRECISION]
        work[cell, col.TOUCH] = work[cell, col.LOCATION]
        work[cell, col.TOUCH_SLOPE] = slope / precision
        work[cell, col.TOUCH_CURVATURE] = work[cell, col.CURVATURE]
        curvature = work[cell, col.STIFFNESS] = precision * work[cell, col.CURVATURE]
        work[cell, col.STIFFNESS + col.SCALE] = (
            0.5 * holding_count(pack, cell) * work[cell, col.SHARE] * work[cell, col.SHARE]
        )
        gaussian.observe(local, pack.amount_stop, work, cell, on_u, slope, curvature)
        # A larger scale flattens the slope by location. Far in a tail that term would turn the step downhill.
        most = _LONGEST_CROSS_SLOPE_IN_SDS * sqrt(precision * data[cell, col.COUNT])
        slope = at_most(at_least(slope, -most), most)
        for column in range(pack.scale_stop):
            cross = work[cell, col.SHARE] * slope * work[cell, on_u + col.SCALE + STRIDE * column]
            for row in range(pack.amount_stop):
                term = cross * work[cell, on_u + STRIDE * row]
                local[max(row, column), min(row, column)] += term * (2.0 if row == column else 1.0)


@inline
def _expand_scale(pack: Pack, local: Table) -> None:
    """Add the scale's terms, with the amount's effects integrated out: a joint mode would sit too low."""
    size, _, work = pack.amount
    root, on_u = scratch(MAX_EFFECTS, MAX_EFFECTS), col.NET_ON_U if pack.wrapping else col.ON_U
    gaussian.covariance_root(local, pack.scale_stop, pack.amount_stop, root)
    random_inertia = has_inertia(pack) and pack.moved > col.INERTIA
    for cell in range(size):
        variance = with_last = splat(0.0)
        for column in range(pack.scale_stop, pack.amount_stop):
            sd = splat(0.0)
            for row in range(column, pack.amount_stop):
                sd += work[cell, on_u + STRIDE * row] * root[row, column]
            variance += sd * sd
            for row in range(column, pack.amount_stop if random_inertia else 0):
                with_last += sd * work[max(cell - 1, 0), col.ON_U + STRIDE * row] * root[row, column]
        leverage = variance * work[cell, col.STIFFNESS]
        if random_inertia:
            by_inertia = work[cell, col.CORRELATION_SLOPE] * work[cell, col.INPUT + col.KEPT + col.CORRELATION]
            for k in range(pack.scale_stop):
                pull = work[cell, col.STIFFNESS] * with_last * work[cell, col.ON_U + col.INERTIA + STRIDE * k]
                local[k, LINEAR] += by_inertia * pull
        share, slope = work[cell, col.SHARE], work[cell, col.DERIVATIVE + col.SCALE]
        curvature = at_least(share * (slope + 0.5 * share * holding_count(pack, cell)), 0.0)
        slope += 0.5 * share * leverage
        gaussian.observe(local, pack.scale_stop, work, cell, on_u + col.SCALE, slope, curvature)


def search_mode(pack: Pack, u: Table, most_steps: int, posterior: Table, site: Table, found: Table) -> None:
    """Newton's method from `u`, which is left at the last point tried. `found` gets the log posterior's height there.

    `posterior` becomes the eliminated Gaussian approximation of all u. `site` becomes that of the scale's and the
    amount's u from the prior and the occurrence alone. Each cell keeps its touching quadratic.
    """
    search, height = scratch(SEARCH_ROWS, 1), splat(0.0)
    start_search(search, pack.effects)
    for attempt in range(most_steps):
        gaussian.set_standard(posterior, pack.effects)
        set_scale(pack, u)
        height = amount_log_density(pack, u)
        height += occurrence_log_density(pack, u)
        _expand_occurrence(pack, posterior)
        for k in range(pack.effects):
            posterior[k, LINEAR] -= u[k]
            height -= 0.5 * u[k] * u[k]
        gaussian.eliminate(posterior, pack.amount_stop, pack.effects)
        gaussian.copy(posterior, site, pack.amount_stop)
        _expand_amount(pack, posterior)
        height += gaussian.eliminate(posterior, pack.scale_stop, pack.amount_stop)
        _expand_scale(pack, posterior)
        gaussian.eliminate(posterior, 0, pack.scale_stop)

        if newton_step(posterior, pack.effects, pack.scale_stop, height, search, u, attempt == most_steps - 1):
            break

    # Both Gaussians were in steps from u. Restate them in u itself.
    gaussian.recentre(posterior, pack.effects, u)
    for row in range(pack.amount_stop):
        for column in range(pack.amount_stop):
            site[row, LINEAR] += site[max(row, column), min(row, column)] * u[column]
    found[0] = height


SEARCH_MODE = types.void(PACK, table_type, types.int64, table_type, table_type, table_type)


@inline
def find_mode(pack: Pack, u: Table, most_steps: int, posterior: Table, site: Table) -> Lanes:
    height = scratch(1, 1)
    call(pack.calls.mode, (pack, u, most_steps, posterior, site, height))
    return height[0]


@inline
def condition_on_scale(pack: Pack, site: Table, amounts_alone: bool, local: Table) -> Lanes:
    """Make `local` the Gaussian of the amount's u at this scale, and return its log volume."""
    work, first, count = pack.amount.work, pack.scale_stop, pack.amount_effects - pack.scale_stop
    if amounts_alone:
        gaussian.set_standard(local, pack.amount_stop)
    else:
        gaussian.copy(site, local, pack.amount_stop)
    # The cells are summed by the amount's effects, which are fewer than the u that move them.
    own, factor = scratch(MAX_EFFECTS, COLUMNS), shifted(pack.factor, first, 0)
    clear(own, count, count)
    clear(shifted(own, 0, LINEAR), count, 1)
    fixed, loading = (col.NET_FIXED, col.NET_LOADING) if pack.wrapping else (col.FIXED, col.LOADING)
    if pack.wrapping:
        call(pack.wrapper.net_loadings, (pack,))
    for cell in range(pack.amount.size):
        precision, curvature = work[cell, col.PRECISION], work[cell, col.TOUCH_CURVATURE]
        slope = work[cell, col.TOUCH_SLOPE] + curvature * (work[cell, col.TOUCH] - work[cell, fixed])
        gaussian.observe(own, count, work, cell, loading + STRIDE * first, precision * slope, precision * curvature)
    for effect in range(count):
        for row in range(first, pack.amount_stop):
            local[row, LINEAR] += own[effect, LINEAR] * factor[effect, row]
            pull = splat(0.0)
            for other in range(count):
                pull += own[max(effect, other), min(effect, other)] * factor[other, row]
            for column in range(row + 1):
                local[row, column] += pull * factor[effect, column]
    return gaussian.eliminate(local, first, pack.amount_stop)

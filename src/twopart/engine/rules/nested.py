"""The fast path for few effects, a product of rules: scale outermost, then amount, then occurrence.

The gradient is the posterior mean of the complete-data score, summed in the same pass as the integral.
"""

import numpy as np

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.pack import (
    Pack,
    add_score,
    amount_log_density,
    apply_links,
    has_mixed,
    predictor,
    set_scale,
    slope_column,
    total_value,
)
from twopart.engine.rules import gaussian
from twopart.engine.rules.gaussian import COLUMNS
from twopart.engine.rules.ladder import TOP_LEVEL, levels_to_drop
from twopart.engine.rules.mode import condition_on_scale, find_mode
from twopart.engine.rules.points import Grid, normalise
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, at_least, at_most, splat, sqrt, where
from twopart.engine.simd.special import exp, log
from twopart.engine.simd.tables import Table, call, scratch
from twopart.limits import MAX_EFFECTS

_TINY = 1e-300
_FIRST_MOMENT = MAX_EFFECTS


@inline
def _levels_to_drop(pack: Pack, log_weight: Lanes, tangent: Lanes) -> int:
    """Links are log-concave, so their tangent bounds an outer node's weight."""
    work = pack.occurrence.work
    for k in range(pack.effects - pack.amount_stop):
        slope = splat(0.0)
        for cell in range(pack.occurrence.size):
            slope += work[cell, col.TOUCH_SLOPE] * work[cell, col.ALONG + STRIDE * k]
        tangent += 0.5 * slope * slope
    return levels_to_drop(log_weight + at_most(tangent, 0.0))


@inline
def _integrate_occurrence(
    pack: Pack, grid: Grid, u: Table, directions: Table, log_weight: Lanes, log_nodes: float, moments: Table
) -> Lanes:
    """The mass under u + directions · t for standard normal t, and t's first two moments times that mass."""
    (size, _, work), levels = pack.occurrence, grid.levels
    dimensions = pack.effects - pack.amount_stop
    local, t = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, 1)
    gaussian.set_standard(local, dimensions)
    tangent = splat(0.0)
    for cell in range(size):
        base = predictor(pack.occurrence, cell, col.LOCATION, u, pack.amount_stop)
        work[cell, col.BASE], work[cell, col.BASE_GRADIENT] = base, 0.0
        for k in range(dimensions):
            along = splat(0.0)
            for row in range(pack.scale_stop, pack.effects):
                along += work[cell, col.ON_U + STRIDE * row] * directions[row, k]
            work[cell, col.ALONG + STRIDE * k], work[cell, col.ALONG_GRADIENT + STRIDE * k] = along, 0.0
        curvature = work[cell, col.TOUCH_CURVATURE]
        slope = work[cell, col.TOUCH_SLOPE] - curvature * (base - work[cell, col.TOUCH])
        gaussian.observe(local, dimensions, work, cell, col.ALONG, slope, curvature)
        tangent += work[cell, col.TOUCH_VALUE] + work[cell, col.TOUCH_SLOPE] * (base - work[cell, col.TOUCH])
    drop = _levels_to_drop(pack, log_weight + log_nodes, tangent)
    log_weight += gaussian.eliminate(local, 0, dimensions)

    mass = splat(0.0)
    for k in range(dimensions):
        moments[k, _FIRST_MOMENT] = 0.0
        for other in range(dimensions):
            moments[k, other] = 0.0
    for node in range(gaussian.node_count(levels, drop, pack.amount_stop, pack.effects)):
        log_node = gaussian.place(local, 0, dimensions, levels, pack.amount_stop, drop, node, t)
        for cell in range(size):
            location = work[cell, col.BASE]
            for k in range(dimensions):
                location += work[cell, col.ALONG + STRIDE * k] * t[k]
            work[cell, col.LOCATION] = location
        apply_links(pack)
        weight = exp(log_weight + log_node + total_value(pack.occurrence))
        mass += weight
        if grid.value_only:
            continue
        for cell in range(size):
            slope = weight * work[cell, col.DERIVATIVE]
            work[cell, col.BASE_GRADIENT] += slope
            for k in range(dimensions):
                work[cell, col.ALONG_GRADIENT + STRIDE * k] += slope * t[k]
        for k in range(dimensions):
            moments[k, _FIRST_MOMENT] += weight * t[k]
            for other in range(dimensions):
                moments[k, other] += weight * t[k] * t[other]

    for cell in range(0 if grid.value_only else size):
        work[cell, col.FIXED_GRADIENT] += work[cell, col.BASE_GRADIENT]
        for row in range(pack.amount_stop):
            work[cell, col.ON_U_GRADIENT + STRIDE * row] += work[cell, col.BASE_GRADIENT] * u[row]
        for row in range(pack.scale_stop, pack.effects):
            for k in range(dimensions):
                work[cell, col.ON_U_GRADIENT + STRIDE * row] += (
                    work[cell, col.ALONG_GRADIENT + STRIDE * k] * directions[row, k]
                )
    return mass


@inline
def _find_directions(pack: Pack, root: Table, directions: Table) -> None:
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
        unit = where(square > 1e-20 * original + _TINY, 1.0 / sqrt(square), 0.0)
        for row in range(first, stop):
            basis[k, row] *= unit
            entry = basis[k, row]
            if row < middle:
                entry = splat(0.0)
                for column in range(first, row + 1):
                    entry += root[row, column] * basis[k, column]
            directions[row, k] = entry


@inline
def _average_amount_score(pack: Pack, u: Table, root: Table, directions: Table, moments: Table, mass: Lanes) -> None:
    """The working model's score is quadratic in u, so its mean needs only u's mean and covariance."""
    first, stop, dimensions = pack.scale_stop, pack.amount_stop, pack.effects - pack.amount_stop
    size, data, work = pack.amount
    per_mass = 1.0 / at_least(mass, _TINY)
    covariance = scratch(MAX_EFFECTS, MAX_EFFECTS)
    for k in range(dimensions):
        moments[k, _FIRST_MOMENT] *= per_mass
    for row in range(first, stop):
        for k in range(dimensions):
            u[row] += directions[row, k] * moments[k, _FIRST_MOMENT]
        for column in range(first, stop):
            entry = splat(0.0)
            for k in range(first, stop):
                entry += root[row, k] * root[column, k]
            for k in range(dimensions):
                entry -= directions[row, k] * directions[column, k]
                for other in range(dimensions):
                    central = moments[k, other] * per_mass - moments[k, _FIRST_MOMENT] * moments[other, _FIRST_MOMENT]
                    entry += directions[row, k] * central * directions[column, other]
            covariance[row, column] = entry
    amount_log_density(pack, u)
    if pack.wrapper.average:
        call(pack.wrapper.average, (pack, covariance, mass))
    for cell in range(0 if pack.wrapper.average else size):
        precision = data[cell, col.COUNT] * work[cell, col.PRECISION]
        for row in range(first, stop):
            pull = splat(0.0)
            for column in range(first, stop):
                pull += precision * covariance[row, column] * work[cell, col.ON_U + STRIDE * column]
            work[cell, col.ON_U_GRADIENT + STRIDE * row] -= mass * pull
            work[cell, slope_column(pack, 1) + col.SCALE] += (
                0.5 * work[cell, col.SHARE] * pull * work[cell, col.ON_U + STRIDE * row]
            )


def integrate_nested(pack: Pack, grid: Grid, mode: Table, found: Table) -> None:
    """`found` gets each subject's log-likelihood. Its cells are left with their gradients."""
    levels, unneeded = grid.levels, TOP_LEVEL * pack.closed_form
    posterior, site = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, COLUMNS)
    local, moments = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, COLUMNS)
    root, directions = scratch(MAX_EFFECTS, MAX_EFFECTS), scratch(MAX_EFFECTS, MAX_EFFECTS)
    u = scratch(MAX_EFFECTS, 1)
    height = find_mode(pack, mode, grid.most_steps, posterior, site)
    mixed = has_mixed(pack)
    for row in range(pack.effects):
        u[row] = 0.0
        for k in range(pack.effects - pack.amount_stop):
            directions[row, k] = 1.0 if row == pack.amount_stop + k else 0.0

    total, log_nodes = splat(0.0), np.log(gaussian.node_count(levels, 0, 0, pack.amount_stop))
    for scale_node in range(gaussian.node_count(levels, 0, 0, pack.scale_stop)):
        log_outer = gaussian.place(posterior, 0, pack.scale_stop, levels, 0, 0, scale_node, u) - height
        set_scale(pack, u)
        log_outer += condition_on_scale(pack, site, pack.closed_form, local)
        if pack.closed_form:
            gaussian.covariance_root(local, pack.scale_stop, pack.amount_stop, root)
            _find_directions(pack, root, directions)
        for node in range(gaussian.node_count(levels, unneeded, pack.scale_stop, pack.amount_stop)):
            log_weight = log_outer + gaussian.place(
                local, pack.scale_stop, pack.amount_stop, levels, 0, unneeded, node, u
            )
            log_weight += amount_log_density(pack, u)
            if mixed:
                moments[0], moments[1] = log_weight, log_nodes
                call(pack.wrapper.mixed_integral, (pack, grid, posterior, u, moments))
                mass = moments[0]
            else:
                mass = _integrate_occurrence(pack, grid, u, directions, log_weight, log_nodes, moments)
            total += mass
            if grid.value_only:
                continue
            if pack.closed_form:
                _average_amount_score(pack, u, root, directions, moments, mass)
            add_score(pack, 1, u, mass)
    for k in range(pack.scale_stop):
        height += log(posterior[k, k])
    found[0] = normalise(pack, grid, height, total)

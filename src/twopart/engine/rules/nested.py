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
    total_value,
)
from twopart.engine.rules import closed_form, gaussian
from twopart.engine.rules.closed_form import CUBE, CUBES, MEAN, MOMENT_COLUMNS, TINY
from twopart.engine.rules.gaussian import COLUMNS
from twopart.engine.rules.ladder import TOP_LEVEL, levels_to_drop
from twopart.engine.rules.mode import condition_on_scale, find_mode
from twopart.engine.rules.points import Grid, normalise
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, at_least, at_most, splat
from twopart.engine.simd.special import exp, log
from twopart.engine.simd.tables import Table, call, scratch
from twopart.limits import MAX_EFFECTS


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
        moments[k, MEAN] = 0.0
        for other in range(dimensions):
            moments[k, other] = 0.0
            for third in range(dimensions * pack.turned):
                moments[k, CUBES + CUBE * other + third] = 0.0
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
            moments[k, MEAN] += weight * t[k]
            for other in range(dimensions):
                product = weight * t[k] * t[other]
                moments[k, other] += product
                for third in range(dimensions * (pack.turned and pack.closed_form)):
                    moments[k, CUBES + CUBE * other + third] += product * t[third]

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
def _move_to_mean(pack: Pack, u: Table, directions: Table, moments: Table, mass: Lanes) -> None:
    """Also make t's sums into means."""
    dimensions, per_mass = pack.effects - pack.amount_stop, 1.0 / at_least(mass, TINY)
    for k in range(dimensions):
        moments[k, MEAN] *= per_mass
        for other in range(dimensions):
            moments[k, other] *= per_mass
            for third in range(dimensions * pack.turned):
                moments[k, CUBES + CUBE * other + third] *= per_mass
    for row in range(pack.scale_stop, pack.effects):
        mean = u[row] if row < pack.amount_stop else splat(0.0)
        for k in range(dimensions):
            mean += directions[row, k] * moments[k, MEAN]
        u[row] = mean


def integrate_nested(pack: Pack, grid: Grid, mode: Table, found: Table) -> None:
    """`found` gets each subject's log-likelihood. Its cells are left with their gradients."""
    levels, unneeded = grid.levels, TOP_LEVEL * pack.closed_form
    posterior, site = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, COLUMNS)
    local, moments = scratch(MAX_EFFECTS, COLUMNS), scratch(MAX_EFFECTS, MOMENT_COLUMNS)
    root, directions = scratch(MAX_EFFECTS, MAX_EFFECTS), scratch(MAX_EFFECTS, MAX_EFFECTS)
    u, covariance = scratch(MAX_EFFECTS, 1), scratch(MAX_EFFECTS, MAX_EFFECTS)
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
            closed_form.find_directions(pack, root, directions)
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
            if pack.closed_form or (pack.turned and not mixed):
                _move_to_mean(pack, u, directions, moments, mass)
            if pack.closed_form:
                closed_form.set_covariance(pack, root, directions, moments, covariance)
                closed_form.average_score(pack, u, covariance, mass)
            add_score(pack, 1, u, mass)
            if pack.closed_form and pack.turned:
                call(pack.calls.tilts, (pack, u, directions, moments, covariance, mass))
    for k in range(pack.scale_stop):
        height += log(posterior[k, k])
    found[0] = normalise(pack, grid, height, total)

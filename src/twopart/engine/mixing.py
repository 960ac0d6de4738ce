"""Zeros that an amount may explain. Each has the chance 1 − p + pF, where F is what the family gives its cell.

Such *mixed* cells come first among a response's amounts. F needs the scale's effects and the amount's, and p the
occurrence's too. So the family is evaluated once for all of the occurrence's nodes, and only the mixture at each.
"""

from twopart.engine import columns as col
from twopart.engine.columns import INPUT, SECOND_BY_INPUTS, STRIDE, THIRD, TOTAL
from twopart.engine.pack import LINK, Pack, add_score, is_mixed, link_log_density, of_response, predictor, run_of
from twopart.engine.rules import gaussian
from twopart.engine.rules.ladder import TOP_LEVEL, levels_to_drop
from twopart.engine.rules.points import Grid, log_volume
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, at_least, at_most, splat, sqrt, where
from twopart.engine.simd.special import exp, log
from twopart.engine.simd.tables import Table, call, shifted

# The link works on the columns from INPUT on, and leaves log p with its two derivatives.
LOG_CHANCE, SLOPE, CURVE = INPUT + col.VALUE, INPUT + col.DERIVATIVE, INPUT + col.SECOND
# F; the weighted sum over nodes of the share pF of a zero's chance; and 1 over that chance.
_UNSEEN, _SUMMED_SHARE, _PER_CHANCE = range(CURVE + 1, CURVE + 4)
_SHARE = col.UNSEEN_SHARE
# At the mode: minus the second derivatives by the third predictor, and by it and the location.
STIFF, CROSS, FREE_COLUMN = INPUT + 1, INPUT + 2, _PER_CHANCE + 1
_LEAST_CHANCE = 1e-13  # of not occurring, which is lost to rounding from here on


@inline
def _mixed_count(pack: Pack, response: int) -> int:
    size, first, count = run_of(pack, 1, response).size, of_response(pack, response, 1), 0
    while count < size and is_mixed(pack, first + count):
        count += 1
    return count


@inline
def set_chances(pack: Pack, response: int, count: int, u: Table, stop: int) -> None:
    """Of a response's first cells, from u[:stop]."""
    cells = run_of(pack, 1, response)
    for cell in range(count):
        cells.work[cell, INPUT] = predictor(cells, cell, THIRD, u, stop)
    own = count, shifted(cells.data, 0, pack.wrapping), shifted(cells.work, 0, INPUT)
    call(of_response(pack, response, LINK), own)


@inline
def set_aside(pack: Pack) -> None:
    """Take F out of the amounts' log density."""
    size, data, work = pack.amount
    for cell in range(0 if pack.all_unseen else size):
        if is_mixed(pack, cell):
            zeros = data[cell, pack.wrapping + col.HIDDEN]
            work[cell, _UNSEEN] = exp(work[cell, col.VALUE] / at_least(zeros, 1.0))
            work[cell, col.VALUE] = where(zeros > 0.0, 0.0, work[cell, col.VALUE])


@inline
def _share_out(work: Table, cell: int, share: Lanes, by_third: Lanes) -> None:
    work[cell, TOTAL], work[cell, TOTAL + THIRD] = share * work[cell, col.DERIVATIVE], by_third
    work[cell, TOTAL + col.SCALE] = share * work[cell, col.DERIVATIVE + col.SCALE]


@inline
def _log_chance(pack: Pack, u: Table) -> Lanes:
    total = splat(0.0)
    for response in range(pack.responses):
        count, (_, data, work) = _mixed_count(pack, response), run_of(pack, 1, response)
        set_chances(pack, response, count, u, pack.effects)
        for cell in range(count):
            zeros, occurs = data[cell, pack.wrapping + col.HIDDEN], exp(work[cell, LOG_CHANCE])
            if pack.all_unseen:
                work[cell, _PER_CHANCE], work[cell, _SHARE] = 0.0, 1.0
                _share_out(work, cell, splat(1.0), zeros * work[cell, SLOPE])
                total += zeros * work[cell, LOG_CHANCE]
                continue
            hidden = occurs * work[cell, _UNSEEN]
            chance = where(zeros > 0.0, at_least(1.0 - occurs, _LEAST_CHANCE) + hidden, 1.0)
            per_chance = work[cell, _PER_CHANCE] = 1.0 / chance
            share = work[cell, _SHARE] = where(zeros > 0.0, hidden * per_chance, 1.0)
            _share_out(work, cell, share, zeros * work[cell, SLOPE] * (1.0 - per_chance))
            total += zeros * log(chance)
    return total


def mix(pack: Pack, u: Table, found: Table) -> None:
    """`found` gets the zeros' log chance, and their cells its derivatives."""
    found[0] = _log_chance(pack, u)


@inline
def _of_mixture(work: Table, cell: int, zeros: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Factors of a zero's second derivatives: by two of the family's predictors, by one and the third, by the third."""
    share, slope, rest = work[cell, _SHARE], work[cell, SLOPE], 1.0 - work[cell, _PER_CHANCE]
    by_third = zeros * rest * (work[cell, CURVE] + slope * slope * (1.0 - rest))
    return share * (1.0 - share) / at_least(zeros, 1.0), slope * share * (1.0 - rest) * at_most(zeros, 1.0), by_third


def touch(pack: Pack, local: Table) -> None:
    """Leave each cell as the search for the mode reads it, and add to `local` what the third predictor does.

    A zero's log chance is not concave. Where it bends upward, that is left out.
    """
    size, data, work = pack.amount
    for cell in range(size):
        if not is_mixed(pack, cell):
            continue
        zeros, share, slope = data[cell, pack.wrapping + col.HIDDEN], work[cell, _SHARE], work[cell, col.DERIVATIVE]
        (spread, across, by_third), precision = _of_mixture(work, cell, zeros), work[cell, col.PRECISION]
        held = at_least(share * precision * work[cell, col.CURVATURE] - spread * slope * slope, 0.0)
        stiff = work[cell, STIFF] = at_least(-by_third, 0.0)
        most = sqrt(held * stiff)
        cross = work[cell, CROSS] = at_most(at_least(-across * slope, -most), most)
        work[cell, col.CURVATURE], work[cell, col.DERIVATIVE] = held / precision, share * slope
        work[cell, col.DERIVATIVE + col.SCALE] *= share
        gaussian.observe(local, pack.effects, work, cell, col.ON_U + THIRD, work[cell, TOTAL + THIRD], stiff)
        for column in range(pack.effects):
            on_third = cross * work[cell, col.ON_U + THIRD + STRIDE * column]
            for row in range(pack.amount_stop):
                term = on_third * work[cell, col.ON_U + STRIDE * row]
                local[max(row, column), min(row, column)] += term * (2.0 if row == column else 1.0)


def second(pack: Pack) -> None:
    """By each pair of predictors, from the family's own."""
    size, data, work = pack.amount
    for cell in range(size):
        if is_mixed(pack, cell):
            spread, across, by_third = _of_mixture(work, cell, data[cell, pack.wrapping + col.HIDDEN])
            share, own, to = work[cell, _SHARE], shifted(work, cell, col.SECOND), shifted(work, cell, SECOND_BY_INPUTS)
            location, scale = work[cell, col.DERIVATIVE], work[cell, col.DERIVATIVE + col.SCALE]
            to[0], to[1] = share * own[0] + spread * location * location, share * own[1] + spread * location * scale
            to[2] = share * own[2] + spread * scale * scale
            to[3], to[4], to[5] = across * location, across * scale, by_third


def integrate(pack: Pack, grid: Grid, posterior: Table, u: Table, found: Table) -> None:
    """Over the occurrence's u, whose gradients it adds. The cells are left with their mean derivatives by the others.

    `found` holds the outer node's log weight and the log of how many there are, and gets the mass.
    """
    (size, data, work), first, stop = pack.amount, pack.amount_stop, pack.effects
    log_weight, mass, drop, node, nodes = found[0] + log_volume(posterior, first, stop), splat(0.0), 0, -1, 0
    if_all_unseen = found[0]
    for cell in range(size):
        if is_mixed(pack, cell):
            work[cell, _SUMMED_SHARE] = 0.0
            if_all_unseen += data[cell, pack.wrapping + col.HIDDEN] * log(work[cell, _UNSEEN])
    while node < nodes:
        # A first look at the centre shows how many nodes this one is worth, unless a second peak is higher.
        log_node = gaussian.place(
            posterior, first, stop, grid.levels, 0, drop if node >= 0 else TOP_LEVEL, max(node, 0), u
        )
        log_node += log_weight + link_log_density(pack, u) + _log_chance(pack, u)
        if node < 0:
            drop = levels_to_drop(at_least(log_node, if_all_unseen) + found[1])
            node, nodes = 0, gaussian.node_count(grid.levels, drop, first, stop)
            continue
        weight = exp(log_node)
        mass, node = mass + weight, node + 1
        if grid.value_only:
            continue
        add_score(pack, 0, u, weight)
        for cell in range(size):
            if is_mixed(pack, cell):
                work[cell, _SUMMED_SHARE] += weight * work[cell, _SHARE]
                slope = weight * work[cell, TOTAL + THIRD]
                work[cell, col.FIXED_GRADIENT + THIRD] += slope
                for k in range(stop):
                    work[cell, col.ON_U_GRADIENT + THIRD + STRIDE * k] += slope * u[k]
            if pack.turned:
                for which in range(THIRD if is_mixed(pack, cell) else pack.moved):
                    for k in range(first, stop):
                        work[cell, col.ON_U_GRADIENT + which + STRIDE * k] += weight * work[cell, TOTAL + which] * u[k]
    for cell in range(size):
        if is_mixed(pack, cell):
            _share_out(work, cell, work[cell, _SUMMED_SHARE] / at_least(mass, 1e-300), splat(0.0))
    for k in range(first, stop):
        u[k] = 0.0
    found[0] = mass

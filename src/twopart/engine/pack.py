"""A pack of eight subjects (or of one wave of each) inside the kernel, and its log density at given random effects.

The effects are z = factor · u for independent standard normals u, in the order scale, amount, occurrence.
The factor is lower triangular by part, so the scale depends on the first few u only, and the amount on a few more.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.simd.compiling import address, inline
from twopart.engine.simd.lanes import Lanes, any_of, at_least, at_most, splat, where
from twopart.engine.simd.special import LOG_ROOT_TWO_PI, exp, log
from twopart.engine.simd.tables import Table, call, integers_type, scratch, shifted, table_type

_LARGEST_LOG_SCALE = 200.0


class Cells(NamedTuple):
    size: int
    data: Table
    work: Table


class Wrapper(NamedTuple):
    """What stands between the amounts' predictors and their family: `engine.inertia` or `engine.coupling`.

    These are addresses of functions, or 0. Those modules and `engine.mixing` say what each does.
    """

    prepare: int = 0
    shift: int = 0
    start: int = 0
    carry_scale: int = 0
    carry_location: int = 0
    carry_back: int = 0
    touch: int = 0
    net_loadings: int = 0
    set_pulls: int = 0
    average: int = 0
    second: int = 0
    mix: int = 0
    mixed_touch: int = 0
    mixed_second: int = 0
    mixed_integral: int = 0


class Calls(NamedTuple):
    """Addresses of functions that are compiled apart, and so once; 0 for one that this model does not need."""

    tail_second: int
    mode: int
    nested: int
    tilts: int
    scattered: int
    scattered_point: int
    parts: int
    outer_mode: int
    outer: int
    task: int


class Pack(NamedTuple):
    occurrence: Cells
    amount: Cells
    factor: Table
    scale_effects: int  # the effects from here to `scale_stop` are the inertia's
    scale_stop: int  # u[:scale_stop] move the scale and the inertia
    amount_effects: int  # the effects from `scale_stop` to here are the amount's
    amount_stop: int  # u[:amount_stop] move the amount's location
    effects: int
    predictors: int  # of the amounts
    moved: int  # how many of those the effects move
    inputs: int  # how many predictors one amount's density reads
    wrapping: int  # the amounts' first column of data for the `wrapper`; 0 without one
    tails: int  # the amounts' first column of data on censoring; 0 if there is none
    responses: int
    runs: Any  # for each response, the columns below
    closed_form: bool  # the working model stands in for the family, and the amount's effects need no nodes
    turned: bool  # gradients are wanted by every entry of the factor; see `engine.turning`
    calls: Calls
    wrapper: Wrapper
    all_unseen: bool  # every zero that may be an amount is taken for one


_CELLS = types.NamedTuple([types.int64, table_type, table_type], Cells)
CALLS = types.NamedUniTuple(types.int64, len(Calls._fields), Calls)
WRAPPER = types.NamedUniTuple(types.int64, len(Wrapper._fields), Wrapper)
PACK = types.NamedTuple(
    [
        _CELLS,
        _CELLS,
        table_type,
        *[types.int64] * 11,
        integers_type,
        *[types.boolean] * 2,
        CALLS,
        WRAPPER,
        types.boolean,
    ],
    Pack,
)
# Each side is one density: the link's, then the family's.
SIDES = 2
# A response's cells are one run on each side. After where those start come the addresses of its functions, or 0.
LINK, PREPARE, DENSITY, TAIL, STATES_SECOND, RUN_COLUMNS = range(SIDES, SIDES + 6)


def of_pack(function: Callable[..., None], *others: Any) -> int:
    """The address of a function of a pack, and of arguments of these types."""
    return address(function, types.void(PACK, *others))


@inline
def cells_of(pack: Pack, side: int) -> Cells:
    return pack.amount if side else pack.occurrence


@inline
def predictor_count(pack: Pack, side: int) -> int:
    return pack.predictors if side else 1


@inline
def moved_count(pack: Pack, side: int) -> int:
    return pack.moved if side else 1


@inline
def of_response(pack: Pack, response: int, column: int) -> int:
    return pack.runs[RUN_COLUMNS * response + column]


@inline
def run_of(pack: Pack, side: int, response: int) -> Cells:
    (size, data, work), first = cells_of(pack, side), of_response(pack, response, side)
    stop = of_response(pack, response + 1, side) if response + 1 < pack.responses else size
    return Cells(stop - first, shifted(data, first, 0), shifted(work, first, 0))


@inline
def is_working_model(pack: Pack, response: int) -> bool:
    return pack.closed_form or not of_response(pack, response, DENSITY)


@inline
def has_inertia(pack: Pack) -> bool:
    return pack.inputs == col.INPUTS


@inline
def is_mixed(pack: Pack, cell: int) -> bool:
    """In some lane this cell of the amounts holds zeros, whose chance the occurrence's effects move."""
    return pack.wrapper.mix != 0 and any_of(pack.amount.data[cell, pack.wrapping + col.HIDDEN] > 0.0)


@inline
def has_mixed(pack: Pack) -> bool:
    found = False
    for cell in range(pack.amount.size):
        found = found or is_mixed(pack, cell)
    return found


@inline
def apply_links(pack: Pack) -> None:
    for response in range(pack.responses):
        size, data, work = run_of(pack, 0, response)
        call(of_response(pack, response, LINK), (size, data, work))


@inline
def holding_count(pack: Pack, cell: int) -> Lanes:
    """How many exact amounts a cell is worth. Those beyond a bound that is well within reach say next to nothing."""
    _, data, work = pack.amount
    if not pack.tails:
        return data[cell, col.COUNT]
    capped = at_most(work[cell, col.CURVATURE], data[cell, col.COUNT])
    return where(data[cell, pack.tails + col.CENSORED] > 0.0, capped, data[cell, col.COUNT])


@inline
def slope_column(pack: Pack, side: int) -> int:
    """Where the derivatives of the whole log density by a side's predictors start."""
    return col.TOTAL if side and pack.wrapping else col.DERIVATIVE


@inline
def reach(pack: Pack, side: int, which: int) -> int:
    """How many of the inner u move one of a side's predictors."""
    if not side or (which == col.THIRD and pack.wrapper.mix):
        return pack.effects
    return pack.amount_stop if which == col.LOCATION else pack.scale_stop


@inline
def predictor(cells: Cells, cell: int, which: int, u: Table, stop: int) -> Lanes:
    value = cells.work[cell, col.FIXED + which]
    for k in range(stop):
        value += cells.work[cell, col.ON_U + which + STRIDE * k] * u[k]
    return value


@inline
def total_value(cells: Cells) -> Lanes:
    total = splat(0.0)
    for cell in range(cells.size):
        total += cells.work[cell, col.VALUE]
    return total


@inline
def set_scale(pack: Pack, u: Table) -> None:
    """Everything about the amounts that depends on their scale alone."""
    size, data, work = pack.amount
    for cell in range(size):
        scale = predictor(pack.amount, cell, col.SCALE, u, pack.scale_stop)
        work[cell, col.SCALE] = at_most(at_least(scale, -_LARGEST_LOG_SCALE), _LARGEST_LOG_SCALE)
    if pack.wrapping:
        call(pack.wrapper.carry_scale, (pack, u))
    for cell in range(size):
        scale = work[cell, col.LOG_VARIANCE] = work[cell, col.SCALE]
        precision, share = exp(-scale), splat(1.0)
        if any_of(data[cell, col.BLUR] > 0.0):
            share = 1.0 / (1.0 + data[cell, col.BLUR] * precision)
            if pack.closed_form:
                work[cell, col.LOG_VARIANCE] = scale - log(share)
        work[cell, col.PRECISION] = precision * share
        work[cell, col.SHARE] = share
    for response in range(pack.responses):
        if of_response(pack, response, PREPARE) and not pack.closed_form:
            size, data, work = run_of(pack, 1, response)
            call(of_response(pack, response, PREPARE), (size, data, work))


@inline
def _working_density(size: int, data: Table, work: Table) -> None:
    for cell in range(size):
        count, precision = data[cell, col.COUNT], work[cell, col.PRECISION]
        residual = data[cell, col.CENTRE] - work[cell, col.LOCATION]
        square = precision * (residual * residual + data[cell, col.SPREAD])
        constant = data[cell, col.LOG_JACOBIAN] - LOG_ROOT_TWO_PI
        work[cell, col.VALUE] = count * (constant - 0.5 * (work[cell, col.LOG_VARIANCE] + square))
        work[cell, col.DERIVATIVE + col.LOCATION] = count * precision * residual
        work[cell, col.DERIVATIVE + col.SCALE] = 0.5 * count * work[cell, col.SHARE] * (square - 1.0)
        work[cell, col.CURVATURE] = count


@inline
def amount_log_density(pack: Pack, u: Table) -> Lanes:
    """The log density of the amounts, and each cell's derivatives. `set_scale` comes first."""
    size, data, work = pack.amount
    for cell in range(size):
        work[cell, col.LOCATION] = predictor(pack.amount, cell, col.LOCATION, u, pack.amount_stop)
    if pack.wrapping:
        call(pack.wrapper.carry_location, (pack,))
    for response in range(pack.responses):
        size, data, work = run_of(pack, 1, response)
        if is_working_model(pack, response):
            _working_density(size, data, work)
        else:
            call(of_response(pack, response, DENSITY), (size, data, work))
        if of_response(pack, response, TAIL):
            call(of_response(pack, response, TAIL), (size, shifted(data, 0, pack.tails), work))
    if pack.wrapping:
        call(pack.wrapper.carry_back, (pack,))
    return total_value(pack.amount)


@inline
def link_log_density(pack: Pack, u: Table) -> Lanes:
    size, _, work = pack.occurrence
    for cell in range(size):
        work[cell, col.LOCATION] = predictor(pack.occurrence, cell, col.LOCATION, u, pack.effects)
    apply_links(pack)
    return total_value(pack.occurrence)


@inline
def occurrence_log_density(pack: Pack, u: Table) -> Lanes:
    """With that of the zeros that an amount may explain, for which `amount_log_density` comes first."""
    zeros = scratch(1, 1)
    zeros[0] = 0.0
    if pack.wrapper.mix:
        call(pack.wrapper.mix, (pack, u, zeros))
    return link_log_density(pack, u) + zeros[0]


@inline
def add_score(pack: Pack, side: int, u: Table, mass: Lanes) -> None:
    """Add a side's derivatives at `u`, with this weight, to its cells' gradients."""
    size, _, work = cells_of(pack, side)
    for which in range(predictor_count(pack, side)):
        stop = (pack.effects if pack.turned else reach(pack, side, which)) * (which < pack.moved)
        column = slope_column(pack, side) + which
        for cell in range(size):
            slope = mass * work[cell, column]
            work[cell, col.FIXED_GRADIENT + which] += slope
            for k in range(stop):
                work[cell, col.ON_U_GRADIENT + which + STRIDE * k] += slope * u[k]

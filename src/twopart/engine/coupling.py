"""Amounts whose density needs their row's chance p of occurring, which is then their third predictor.

In the marginalised model the family's location is the predictor less log p, and less what the scale adds to a log mean.
Zeros that an amount may explain are in `engine.mixing`. Each function is compiled apart, so other models never wait.
"""

from numba import types

from twopart.engine import columns as col
from twopart.engine import mixing
from twopart.engine.columns import INPUT, SECOND_BY_INPUTS, STRIDE, THIRD, TOTAL
from twopart.engine.mixing import CROSS, CURVE, LOG_CHANCE, SLOPE, STIFF
from twopart.engine.pack import Pack, Wrapper, of_pack, run_of
from twopart.engine.rules.points import GRID
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import Lanes, any_of
from twopart.engine.simd.special import exp
from twopart.engine.simd.tables import Table, shifted, table_type

# What is added to the location, and its derivatives; then those derivatives at the mode.
_SHIFT, _BY_SCALE, _BY_THIRD, _LEAN_BY_SCALE, _LEAN_BY_THIRD = range(mixing.FREE_COLUMN, mixing.FREE_COLUMN + 5)


def _start(pack: Pack) -> None:
    """A response that is not marginalised never sets these."""
    size, _, work = pack.amount
    for cell in range(size):
        for column in range(INPUT, _LEAN_BY_SCALE):
            work[cell, column] = 0.0


def _set_shift(pack: Pack, u: Table) -> None:
    for response in range(pack.responses):
        size, data, work = run_of(pack, 1, response)
        if not size or not any_of(data[pack.wrapping + col.MARGINAL] > 0.0):
            continue
        mixing.set_chances(pack, response, size, u, pack.scale_stop)
        for cell in range(size):
            marginal, lift = data[cell, pack.wrapping + col.MARGINAL], data[cell, pack.wrapping + col.LIFT]
            if any_of(lift > 0.0):
                lift *= exp(work[cell, col.SCALE])
            work[cell, _SHIFT] = -lift - marginal * work[cell, LOG_CHANCE]
            work[cell, _BY_SCALE], work[cell, _BY_THIRD] = -lift, -marginal * work[cell, SLOPE]


def _shift(pack: Pack) -> None:
    size, _, work = pack.amount
    for cell in range(size):
        work[cell, col.LOCATION] += work[cell, _SHIFT]


def _chain(pack: Pack) -> None:
    size, _, work = pack.amount
    for cell in range(size):
        by_location = work[cell, TOTAL] = work[cell, col.DERIVATIVE]
        work[cell, TOTAL + col.SCALE] = work[cell, col.DERIVATIVE + col.SCALE] + by_location * work[cell, _BY_SCALE]
        work[cell, TOTAL + THIRD] = by_location * work[cell, _BY_THIRD]
    mixing.set_aside(pack)


def _touch(pack: Pack, local: Table) -> None:
    size, _, work = pack.amount
    for cell in range(size):
        work[cell, _LEAN_BY_SCALE], work[cell, _LEAN_BY_THIRD] = work[cell, _BY_SCALE], work[cell, _BY_THIRD]
        for at in range(0, STRIDE * pack.amount_stop, STRIDE):
            work[cell, col.NET_ON_U + at] = _net(work, cell, at)
            work[cell, col.NET_ON_U + col.SCALE + at] = work[cell, col.ON_U + col.SCALE + at]


@inline
def _net(work: Table, cell: int, at: int) -> Lanes:
    by_scale = work[cell, _LEAN_BY_SCALE] * work[cell, col.ON_U + col.SCALE + at]
    return work[cell, col.ON_U + at] + by_scale + work[cell, _LEAN_BY_THIRD] * work[cell, col.ON_U + THIRD + at]


def _net_loadings(pack: Pack) -> None:
    size, _, work = pack.amount
    for cell in range(size):
        work[cell, col.NET_FIXED] = work[cell, col.FIXED] + work[cell, _SHIFT]
        for at in range(STRIDE * pack.scale_stop, STRIDE * pack.amount_effects, STRIDE):
            work[cell, col.NET_LOADING + at] = work[cell, col.LOADING + at]


def _set_pulls(pack: Pack, stop: int) -> None:
    size, _, work = pack.amount
    for cell in range(size):
        for at in range(0, STRIDE * stop, STRIDE):
            net, third, cross = _net(work, cell, at), work[cell, col.ON_U + THIRD + at], work[cell, CROSS]
            pull = work[cell, col.PULL + at] = work[cell, col.STIFFNESS] * net + cross * third
            scale = work[cell, col.STIFFNESS + col.SCALE] * work[cell, col.ON_U + col.SCALE + at]
            work[cell, col.PULL + col.SCALE + at] = scale + pull * work[cell, _LEAN_BY_SCALE]
            work[cell, col.PULL + THIRD + at] = (
                work[cell, STIFF] * third + cross * net + pull * work[cell, _LEAN_BY_THIRD]
            )


def _second(pack: Pack, new_scale: bool, spare: Table) -> None:
    """By each pair of predictors, from the family's own."""
    size, data, work = pack.amount
    for cell in range(size):
        own, second = shifted(work, cell, col.SECOND), shifted(work, cell, SECOND_BY_INPUTS)
        lean, turn, slope = work[cell, _BY_SCALE], work[cell, _BY_THIRD], work[cell, col.DERIVATIVE]
        second[0], second[1], second[3] = own[0], own[1] + lean * own[0], turn * own[0]
        second[2], second[4] = own[2] + lean * (own[1] + second[1] + slope), turn * second[1]
        second[5] = turn * second[3] - slope * data[cell, pack.wrapping + col.MARGINAL] * work[cell, CURVE]


def addresses(mixed: bool) -> Wrapper:
    """Some cells are `mixed`: they hold zeros that an amount may explain."""
    wrapper = Wrapper(
        start=of_pack(_start),
        carry_scale=of_pack(_set_shift, table_type),
        carry_location=of_pack(_shift),
        carry_back=of_pack(_chain),
        touch=of_pack(_touch, table_type),
        net_loadings=of_pack(_net_loadings),
        set_pulls=of_pack(_set_pulls, types.int64),
        second=of_pack(_second, types.boolean, table_type),
    )
    if not mixed:
        return wrapper
    return wrapper._replace(
        mix=of_pack(mixing.mix, table_type, table_type),
        mixed_touch=of_pack(mixing.touch, table_type),
        mixed_second=of_pack(mixing.second),
        mixed_integral=of_pack(mixing.integrate, GRID, table_type, table_type, table_type),
    )

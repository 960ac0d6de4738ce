"""The compiled entry point: for each pack, from coefficients to predictors, and then to a task."""

import numpy as np
from numba import types

from twopart.engine import columns as col
from twopart.engine.columns import STRIDE
from twopart.engine.pack import CALLS, SIDES, WRAPPER, Calls, Cells, Pack, Wrapper, cells_of
from twopart.engine.rules.levels import Subjects
from twopart.engine.rules.newton import MOST_STEPS
from twopart.engine.rules.points import Grid
from twopart.engine.simd.compiling import inline
from twopart.engine.simd.lanes import splat
from twopart.engine.simd.special import exp
from twopart.engine.simd.tables import Table, call, integers, scratch, shifted, view
from twopart.engine.tasks.job import Job
from twopart.limits import MAX_EFFECTS


@inline
def _set_predictors(
    cells: Cells, channels: np.ndarray, parameters: np.ndarray, factor: Table, effects: int, predictors: int
) -> None:
    size, data, work = cells
    for cell in range(size):
        for which in range(col.PREDICTORS):
            work[cell, which] = work[cell, col.REGRESSION + which] = work[cell, col.FIXED + which] = 0.0
            for k in range(effects * (which < predictors)):
                work[cell, col.ON_U + which + STRIDE * k] = work[cell, col.ON_U_GRADIENT + which + STRIDE * k] = 0.0
        for k in range(effects):
            work[cell, col.LOADING + STRIDE * k] = 0.0
        # One response's family may have no use for another's third predictor.
        for column in (col.DERIVATIVE + col.THIRD, col.SECOND + 3, col.SECOND + 4, col.SECOND + 5):
            work[cell, column] = 0.0
    for channel in range(len(channels)):
        which, effect, column, first, count = channels[channel]
        for cell in range(size):
            linear = splat(0.0)
            for k in range(count):
                linear += data[cell, column + 1 + k] * parameters[first + k]
            if effect >= 0:
                loading = data[cell, column] * exp(0.5 * linear) if count else data[cell, column]
                work[cell, col.LOADING + STRIDE * effect] = loading
                for k in range(effects):
                    work[cell, col.ON_U + which + STRIDE * k] += loading * factor[effect, k]
            else:
                total = work[cell, which] + data[cell, column] + linear
                work[cell, which] = work[cell, col.REGRESSION + which] = work[cell, col.FIXED + which] = total


def run_packs(
    packs: np.ndarray,
    work: np.ndarray,
    space: np.ndarray,
    data: tuple[np.ndarray, np.ndarray],
    channels: tuple[np.ndarray, np.ndarray],
    starts: np.ndarray,
    first_waves: np.ndarray,
    seeds: np.ndarray,
    model: np.ndarray,
    calls: Calls,
    wrapper: Wrapper,
    runs: np.ndarray,
    parameters: np.ndarray,
    levels: np.ndarray,
    scatter: np.ndarray,
    closed_form: np.ndarray,
    modes: np.ndarray,
    later: bool,
    most_steps: int,
    value_only: bool,
    turned: bool,
    numbers: np.ndarray,
    given: np.ndarray,
    given_rows: np.ndarray,
    out: np.ndarray,
    out_rows: np.ndarray,
) -> None:
    """Run the task for each i of `packs`, with `given` and `out` from their rows i on.

    Each row of `parameters` is the coefficients, then the effects' factor row by row; `out` moves on a column for each.
    `model` is the number of outer effects, and whole numbers of a `Pack`. The search for each mode starts at `modes`,
    and ends there.
    """
    outer, scale_effects, scale_stop, amount_effects, inner, predictors, moved, inputs, wrapping, tails, responses = (
        model
    )
    table = shifted(view(work, 0), 0, col.WRAPPER_COLUMNS * (wrapping > 0))
    factor, effects = scratch(MAX_EFFECTS, MAX_EFFECTS), inner + outer
    coefficients = parameters.shape[1] - effects * effects
    for number in range(len(packs) * len(parameters)):
        i, turn = packs[number // len(parameters)], number % len(parameters)
        for row in range(effects):
            for column in range(effects):
                factor[row, column] = parameters[turn, coefficients + row * effects + column]
        first, stop = first_waves[i], first_waves[i + 1]
        occurrence = Cells(starts[0, stop] - starts[0, first], view(data[0], starts[0, first]), table)
        amount = Cells(
            starts[1, stop] - starts[1, first], view(data[1], starts[1, first]), shifted(table, occurrence.size, 0)
        )
        # Under scattered points any u but the scale's may move the amounts, so that the factor's form is free.
        stops = scale_effects, scale_stop, amount_effects, inner if scatter[i, 0] else amount_effects, inner
        counts = predictors, moved, inputs, wrapping, tails, responses
        ways = closed_form[i], turned, calls, wrapper, False
        pack = Pack(occurrence, amount, factor, *stops, *counts, integers(runs[i]), *ways)
        for side in range(SIDES):
            _set_predictors(
                cells_of(pack, side), channels[side], parameters[turn], factor, effects, predictors if side else 1
            )
        if wrapper.start:
            call(wrapper.start, (pack,))
        seed, points = view(seeds, i)[0], view(given, given_rows[i])
        inner_grid = Grid(
            levels[i], scatter[i, 0], seed, later, MOST_STEPS if outer else most_steps, value_only and not outer
        )
        outer_grid = Grid(levels[i][inner:], scatter[i, 1], seed, later, most_steps, False)
        subjects = Subjects(pack, starts, first, stop - first, outer, inner_grid, outer_grid, view(modes, first))
        own = shifted(view(out, out_rows[i]), 0, turn)
        call(calls.task, (subjects, Job(channels, coefficients, numbers, points, view(space, 0), own)))


_TABLES, _INTEGERS, _ROWS = types.float64[:, :, ::1], types.int64[::1], types.int64[:, ::1]
_SUBJECTS = types.UniTuple(_TABLES, 2), types.UniTuple(_ROWS, 2), _ROWS, _INTEGERS, _TABLES
_MODEL = _INTEGERS, CALLS, WRAPPER, _ROWS, types.float64[:, ::1]
_RULE = _ROWS, _ROWS, types.boolean[::1], _TABLES, types.boolean, types.int64, *[types.boolean] * 2
SIGNATURE = types.void(_INTEGERS, _TABLES, _TABLES, *_SUBJECTS, *_MODEL, *_RULE, _ROWS, *[_TABLES, _INTEGERS] * 2)

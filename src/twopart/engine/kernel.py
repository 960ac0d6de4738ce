"""The compiled entry point: coefficients to predictors, the integral, and the chain rule back.

A side's *channels* say how its predictors arise from `data`. Each row is (target, column, first, count): with
x the `count` columns after `column` and β the coefficients from `first` on, a fixed predictor is
data[column] + x·β, and a loading is data[column] · exp(x·β / 2). `target` is the column of `work` to fill.
"""

import numpy as np
from numba import types

from twopart.engine import columns as col
from twopart.engine.compiling import inline
from twopart.engine.lanes import splat, where
from twopart.engine.pack import Cells, Pack
from twopart.engine.quadrature import integrate
from twopart.engine.special import exp
from twopart.engine.tables import Table, scratch, view
from twopart.limits import MAX_EFFECTS


@inline
def _fill_channels(cells: Cells, channels: np.ndarray, parameters: np.ndarray) -> None:
    size, data, work = cells
    for channel in range(len(channels)):
        target, column = channels[channel, 0], channels[channel, 1]
        first, count = channels[channel, 2], channels[channel, 3]
        for cell in range(size):
            linear = splat(0.0)
            for k in range(count):
                linear += data[cell, column + 1 + k] * parameters[first + k]
            if target < col.LOADING:
                work[cell, target] = data[cell, column] + linear
            else:
                work[cell, target] = data[cell, column] * exp(0.5 * linear) if count else data[cell, column]


@inline
def _express_in_u(cells: Cells, which: int, factor: Table, first: int, stop: int) -> None:
    """Turn the loadings of effects `first` to `stop` into coefficients of u, and clear the gradients."""
    for cell in range(cells.size):
        cells.work[cell, col.FIXED_GRADIENT + which] = 0.0
        for k in range(stop):
            coefficient = splat(0.0)
            for effect in range(first, stop):
                coefficient += cells.work[cell, col.LOADING + effect] * factor[effect, k]
            cells.work[cell, col.ON_U + which * MAX_EFFECTS + k] = coefficient
            cells.work[cell, col.ON_U_GRADIENT + which * MAX_EFFECTS + k] = 0.0


@inline
def _chain(pack: Pack, cells: Cells, channels: np.ndarray, factor_start: int, score: Table) -> None:
    size, data, work = cells
    for channel in range(len(channels)):
        target, column = channels[channel, 0], channels[channel, 1]
        first, count = channels[channel, 2], channels[channel, 3]
        effect = target - col.LOADING
        source, stop = col.ON_U_GRADIENT, pack.effects
        if effect < pack.scale_stop:
            source, stop = col.ON_U_GRADIENT + MAX_EFFECTS, pack.scale_stop
        elif effect < pack.amount_stop:
            stop = pack.amount_stop
        for cell in range(size):
            if effect < 0:
                slope = work[cell, target + col.FIXED_GRADIENT - col.FIXED]
            else:
                slope = splat(0.0)
                for k in range(stop):
                    by_factor = work[cell, target] * work[cell, source + k]
                    score[factor_start + effect * pack.effects + k] += by_factor
                    slope += 0.5 * by_factor * pack.factor[effect, k]
            for k in range(count):
                score[first + k] += slope * data[cell, column + 1 + k]


@inline
def load_pack(
    index: int,
    data: tuple[np.ndarray, np.ndarray],
    starts: np.ndarray,
    channels: tuple[np.ndarray, np.ndarray],
    work: np.ndarray,
    parameters: np.ndarray,
    factor: Table,
    model: np.ndarray,
    closed_form: bool,
) -> Pack:
    """Pack `index` with its predictors set. `model` is the three stops, then the three addresses, of a `Pack`."""
    scale_stop, amount_stop, effects = model[0], model[1], model[2]
    factor_start = len(parameters) - effects * effects
    for row in range(effects):
        for column in range(effects):
            factor[row, column] = parameters[factor_start + row * effects + column]
    occurrence = Cells(starts[0, index + 1] - starts[0, index], view(data[0], starts[0, index]), view(work, 0))
    amount = Cells(
        starts[1, index + 1] - starts[1, index], view(data[1], starts[1, index]), view(work, occurrence.size)
    )
    _fill_channels(occurrence, channels[0], parameters)
    _fill_channels(amount, channels[1], parameters)
    _express_in_u(amount, col.SCALE, factor, 0, scale_stop)
    _express_in_u(amount, col.LOCATION, factor, scale_stop, amount_stop)
    _express_in_u(occurrence, col.LOCATION, factor, amount_stop, effects)
    return Pack(
        occurrence,
        amount,
        factor,
        scale_stop,
        amount_stop,
        effects,
        closed_form,
        model[3],
        model[4],
        model[5],
    )


def score_packs(
    packs: np.ndarray,
    data: tuple[np.ndarray, np.ndarray],
    starts: np.ndarray,
    channels: tuple[np.ndarray, np.ndarray],
    work: np.ndarray,
    parameters: np.ndarray,
    model: np.ndarray,
    levels: np.ndarray,
    closed_form: np.ndarray,
    out: np.ndarray,
    modes: np.ndarray,
    most_steps: int,
) -> None:
    """For each i of `packs`, fill out[i] with its subjects' scores, and last their log-likelihoods.

    `parameters` is the coefficients, then the effects' factor row by row. The search for each subject's
    mode starts at `modes`, and ends there.
    """
    factor = scratch(MAX_EFFECTS, MAX_EFFECTS)
    count = len(parameters)
    for i in packs:
        pack = load_pack(i, data, starts, channels, work, parameters, factor, model, closed_form[i])
        value, mass = integrate(pack, levels[i], view(modes, i), most_steps)
        score = view(out, i)
        for k in range(count):
            score[k] = 0.0
        _chain(pack, pack.occurrence, channels[0], count - pack.effects**2, score)
        _chain(pack, pack.amount, channels[1], count - pack.effects**2, score)
        per_mass = 1.0 / mass
        for k in range(count):
            score[k] *= per_mass
        # The mass is near 1 when the mode was found, and means nothing when it is at the edge of a double's range.
        score[count] = where((mass > 1e-100) & (mass < 1e100), value, -np.inf)


_TABLES, _INTEGERS = types.float64[:, :, ::1], types.int64[:, ::1]
SIGNATURE = types.void(
    types.int64[::1],
    types.UniTuple(_TABLES, 2),
    _INTEGERS,
    types.UniTuple(_INTEGERS, 2),
    _TABLES,
    types.float64[::1],
    types.int64[::1],
    _INTEGERS,
    types.boolean[::1],
    _TABLES,
    _TABLES,
    types.int64,
)

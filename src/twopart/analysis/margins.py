"""Predictions averaged over the sample, with some covariates set to given values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from twopart.analysis.batches import covariates, regressions_for, spans
from twopart.analysis.intervals import check_level
from twopart.analysis.measures import Measure, choose_measure, population, population_gradient
from twopart.analysis.prediction import PAIRS_AT_ONCE, check_scope, labelled
from twopart.analysis.regressions import Regressions
from twopart.analysis.scenarios import At, Averaging, By, averaging, settings, table, with_values
from twopart.analysis.smearing import smeared
from twopart.analysis.uncertainty import Integrals, propagate_integrals
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.spec.rows import Rows

# (values, whether to differentiate) to an array of shape (outputs, rows, columns). The columns are one for each
# vector of values, or else the value and then its derivatives.
RowFunction = Callable[[np.ndarray, bool], np.ndarray]


def measured(
    measure: Measure, regressions: Regressions, values: np.ndarray, differentiate: bool, like: Regressions | None = None
) -> np.ndarray:
    """A `RowFunction` with one output."""
    if differentiate:
        return np.column_stack(population_gradient(measure, regressions, values, like))[None]
    return population(measure, regressions, values, like).T[None]


def averaged(over: Averaging, for_rows: Callable[[pd.DataFrame], RowFunction], cost: int) -> Integrals:
    """Each output's mean in each group, flattened in that order. `cost` is the task's integrals for each row."""

    def sums(values: np.ndarray, differentiate: bool) -> np.ndarray:
        total: Any = 0.0
        for span in spans(len(over.frame)):
            function, weights = for_rows(over.frame.iloc[span]), over.weights[span, None]
            pieces = []
            for some in [slice(None)] if differentiate else spans(len(values), PAIRS_AT_ONCE // len(weights)):
                weighted = weights * function(values[some], differentiate)
                by_group = np.zeros((len(weighted), len(over.keys), weighted.shape[2]))
                np.add.at(by_group.swapaxes(0, 1), over.group[span], weighted.swapaxes(0, 1))
                pieces.append(by_group)
            total = total + np.concatenate(pieces, axis=2)
        return total.reshape(-1, total.shape[2])

    def tangent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = sums(values, True)
        return found[:, 0], np.where(np.isnan(found[:, :1]), np.nan, found[:, 1:])

    return Integrals(tangent, lambda draws, wanted: sums(draws, False)[wanted].T, cost * len(over.frame))


def averaged_measure(
    estimate: Estimate, fitted: Rows | None, kind: str, scope: str, q: float | None, level: float, smearing: bool
) -> tuple[Estimate, Measure]:
    """Check what margins and marginal effects have in common."""
    check_scope(scope, ("population", "typical"))
    check_level(level)
    measure = choose_measure(estimate, kind, q, scope == "typical")
    if measure.is_whole:
        raise InputError(
            "The quantiles of a count move in jumps, so their average has no standard error. Use kind='mean', or "
            "predict(kind='quantile') for the rows that interest you."
        )
    return smeared(estimate, fitted, measure, scope) if smearing else estimate, measure


def margins(
    estimate: Estimate,
    fitted: Rows | None,
    data: Any,
    at: At,
    by: By,
    kind: str,
    scope: str,
    q: float | None,
    level: float,
    smearing: bool,
) -> pd.DataFrame:
    estimate, measure = averaged_measure(estimate, fitted, kind, scope, q, level, smearing)
    spec, grid = estimate.spec, settings(estimate.spec, at)
    over = averaging(
        estimate, fitted, data, [name for name in covariates(spec) if name not in grid[0]], by, "margins()"
    )

    def for_rows(setting: dict[str, Any], frame: pd.DataFrame) -> RowFunction:
        regressions = regressions_for(estimate, with_values(spec, frame, setting))
        return partial(measured, measure, regressions.typical() if scope == "typical" else regressions)

    tables = []
    for setting in grid:
        integrals = averaged(over, partial(for_rows, setting), len(grid))
        found = propagate_integrals(estimate, integrals, level, measure.interval_scale).columns()
        found["conf_high"] = np.clip(found["conf_high"], None, np.inf if measure.upper is None else measure.upper)
        tables.append(table(setting, over.keys, found))
    return labelled(pd.concat(tables, ignore_index=True), measure)

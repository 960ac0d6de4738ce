"""Rows for analysis: new or fitted, cut down to the distinct ones, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from twopart.analysis.regressions import Regressions
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.spec.expressions import SUBJECT_CALLS, calls, function_name, lags, mean_column, names, parse
from twopart.spec.matrices import matrices, predictor_expressions, prepare
from twopart.spec.rows import Rows
from twopart.spec.shards import first_rows
from twopart.spec.specification import Specification
from twopart.spec.table import Table

BATCH = 2000


def require_rows(rows: Rows | None, purpose: str, other_way: str = "") -> Rows:
    if rows is None:
        raise InputError(
            f"{purpose} needs the rows that the model was fitted to, which this saved result does not hold. "
            f"Attach them with result.with_data(data){other_way}."
        )
    return rows


def chosen_rows(estimate: Estimate, fitted: Rows | None, data: Any, purpose: str, weighted: bool = False) -> Rows:
    """The rows of `data`, or else the fitted ones. Rows to average over must be `weighted` like those."""
    if data is None:
        return require_rows(fitted, purpose, ", or pass data=")
    if weighted and (weights := estimate.spec.arguments.weights) and weights not in Table(data):
        raise InputError(
            f"{purpose} averages over subjects by their weights, and the data have no column {weights!r}. Add it; "
            "a weight of 1 for all counts them alike."
        )
    return prepare(estimate.spec, data, need_response=False, fitted=fitted, weighted=weighted)


def covariates(spec: Specification) -> list[str]:
    """The columns of `Rows.frame` that a row's predictors are computed from. x is none in subject_mean(x) alone."""
    return covariates_in(spec, predictor_expressions(spec))


def covariates_in(spec: Specification, expressions: Sequence[str]) -> list[str]:
    roots = [parse(text) for text in expressions]
    derived = spec.kinds.keys() - set(spec.variables)
    means = [mean_column(call) for call in calls(roots, derived).values() if function_name(call) in SUBJECT_CALLS]
    read = [*names(roots, derived), *lags(roots, derived), *means]
    return [name for name in dict.fromkeys(read) if name in spec.kinds]


def distinct(frame: pd.DataFrame, columns: Sequence[str], *codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each combination of the codes and the columns, and each row's combination."""
    combination = np.zeros(len(frame), dtype=np.int64)
    for column in [*map(pd.Series, codes), *(frame[name] for name in columns)]:
        own, values = pd.factorize(column, use_na_sentinel=False)
        combination = pd.factorize(combination * len(values) + own)[0]
    first = first_rows(np.maximum.accumulate(combination))
    return first, combination


def spans(count: int, size: int = BATCH) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))


def regressions_for(estimate: Estimate, frame: pd.DataFrame, spec: Specification | None = None) -> Regressions:
    """`spec` may hold fewer designs than the estimate's, so that `frame` needs fewer columns."""
    return Regressions(estimate.layout, matrices(spec or estimate.spec, frame), estimate.separating, estimate.aliases)


def of_subjects(rows: Rows, codes: np.ndarray) -> Rows:
    """The rows of some subjects, whose ascending codes become 0, 1, 2 ..."""
    starts, stops = np.searchsorted(rows.subject, codes), np.searchsorted(rows.subject, codes, side="right")
    subject = np.repeat(np.arange(len(codes)), stops - starts)
    kept = np.arange(len(subject)) + (stops - np.cumsum(stops - starts))[subject]
    return replace(
        rows,
        frame=rows.frame.iloc[kept],
        y=rows.y[kept],
        subject=subject,
        labels=rows.labels[codes],
        position=rows.position[kept],
        index=rows.index[kept],
    )


def subject_weights(subject: np.ndarray) -> np.ndarray:
    """Each row's share of its subject."""
    return 1 / np.bincount(subject)[subject]


def in_given_order(rows: Rows, columns: dict[str, np.ndarray], data: Any = None) -> pd.DataFrame:
    """Values for `rows` in the order of the user's frame, under its index. With that frame, gaps become NaN."""
    frame = pd.DataFrame(columns, index=rows.position)
    if data is not None:
        return frame.reindex(range(rows.n_given)).set_axis(Table(data).index)
    order = np.argsort(rows.position)
    return frame.iloc[order].set_axis(rows.index[order])

"""lag(x, time): x on the subject's previous occasion."""

import ast
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.spec.columns import Column, as_dates
from twopart.spec.evaluation import Evaluator, computing
from twopart.spec.expressions import SUBJECT_CALLS, calls, function_name, inputs, lag_arguments
from twopart.spec.functions import numeric
from twopart.spec.shards import Shards
from twopart.spec.table import Table
from twopart.spec.transforms import TRANSFORMS, Expansion

# Times match within this share of a step, since 0.3 - 0.1 is not 0.2 in floating point.
_TOLERANCE = 1e-6
_DAY = 86_400.0
# Of all steps in time, the share that the smallest must have to be taken as the design's.
_LEAST_SHARE = 0.05


class Times(NamedTuple):
    """The given rows that have a time."""

    rows: np.ndarray
    values: np.ndarray
    subject: np.ndarray
    table: Table


def check_lag(call: ast.Call) -> None:
    for inner in calls([call]).values():
        if (name := function_name(inner)) in (*SUBJECT_CALLS, *TRANSFORMS):
            raise InputError(
                f"In {ast.unparse(call)}, {name}() depends on which rows are used, and so on the lag. "
                f"Put it outside, as in {name}(lag(x, time))."
            )


def times_of(call: ast.Call, given: Evaluator, subject: np.ndarray, table: Table) -> Times:
    node = lag_arguments(call)["time"]
    timed, times = _where_present(node, given)
    if isinstance(times, pd.Categorical):
        times = _times_from_factor(times, ast.unparse(node))
    return Times(timed, times, subject[timed], table)


def learn_lag(call: ast.Call, times: Shards[Times], settings: Evaluator) -> dict[str, Any]:
    """The unit of time, and the step: the one given, or else the least within any subject."""
    with computing(call):
        state = _learn_unit(times, lag_arguments(call), settings)
    if "step" not in state:
        state["step"] = _least_step(call, times, state["unit"])
    return state


def _least_step(call: ast.Call, times: Shards[Times], unit: str) -> float:
    gaps = times.derive(lambda each: _in_order(call, each, unit)[2])
    step = float(min(gaps.map(lambda each: each.min(initial=np.inf))))
    if step == np.inf:
        raise InputError(f"{ast.unparse(call)} needs subjects with more than one occasion, and there are none.")
    bounds = np.array([step, 2 * step, np.inf]) * (1 + _TOLERANCE)
    one, up_to_two, every = gaps.total(lambda each: np.array([(each < bound).sum() for bound in bounds]))
    # Missed occasions never make longer steps much the commoner. A stray time or clock times do.
    if one < _LEAST_SHARE * every or 3 * one + 10 < up_to_two - one:
        shown = f"{step:g}" + f" {unit}s" * (unit != "number")
        raise InputError(
            f"{ast.unparse(call)} would drop most rows: the smallest step in time is {shown}, but only {one:,} of the "
            f"{every:,} steps are of that size. For irregular times, use a column that numbers each subject's "
            "occasions. Otherwise give the step, as in lag(x, time, step=1)."
        )
    return step


def _in_order(call: ast.Call, times: Times, unit: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keys of subject and time in ascending order, their rows, and the time from each to the subject's next."""
    text, timed, table = ast.unparse(call), times.rows, times.table
    with computing(call):
        ticks = _ticks(times.values, unit)
        if not np.isfinite(ticks).all():
            raise ValueError(f"the time is not finite in {table.row(timed[~np.isfinite(ticks)][0])}")

    # Complex numbers sort by real part, then imaginary: here by subject, then time.
    known = times.subject >= 0
    keys = (times.subject + 1j * ticks)[known]
    order = np.argsort(keys, kind="stable")
    keys, rows = keys[order], timed[known][order]
    gaps = np.where(np.diff(keys.real) == 0, np.diff(keys.imag), np.inf)
    if (repeated := np.flatnonzero(gaps <= 8 * np.spacing(np.abs(keys.imag[1:])))).size:
        first = repeated[np.argmin(rows[repeated])]
        raise InputError(
            f"{text} needs one row for each subject and time, but {table.row(rows[first])} and "
            f"{table.row(rows[first + 1])} have the same subject and time. Remove repeated rows, or use a "
            "column that numbers each subject's occasions."
        )
    return keys, rows, gaps


def lagged(call: ast.Call, given: Evaluator, subject: np.ndarray, table: Table) -> Column:
    """The lag on all given rows."""
    state = given.learned[ast.unparse(call)]
    keys, rows, _ = _in_order(call, times_of(call, given, subject, table), state["unit"])
    wanted, slack = keys - 1j * state["step"], _TOLERANCE * state["step"]
    candidate = np.searchsorted(keys, wanted - 1j * slack)
    found = (np.abs(keys[candidate] - wanted) <= slack) & (candidate < np.arange(len(keys)))
    previous = np.full(given.n, -1)
    previous[rows[found]] = rows[candidate[found]]
    return _carry(lag_arguments(call)["x"], given, previous)


def _where_present(node: ast.expr, given: Evaluator) -> tuple[np.ndarray, Column]:
    """The rows that have all the expression's inputs, and its value there: `NaN > 0` would hide a gap."""
    columns = {name: given.columns[name] for name in inputs([node]) if name in given.columns}
    present = np.ones(given.n, dtype=bool)
    for column in columns.values():
        present &= ~pd.isna(column)
    rows = np.flatnonzero(present)
    values = replace(given, columns=columns).take(rows).column(node)
    if isinstance(values, Expansion):
        raise InputError(f"lag() takes single columns, but {ast.unparse(node)} has several.")
    return rows, values


def _carry(node: ast.expr, given: Evaluator, previous: np.ndarray) -> Column:
    rows, values = _where_present(node, given)
    slot = np.full(given.n + 1, -1)  # the extra slot answers for "no previous row"
    slot[rows] = np.arange(len(rows))
    if isinstance(values, pd.Categorical):
        return values.take(slot[previous], allow_fill=True)
    with computing(node):
        numbers = numeric(values)
    # A failed transform must be reported, not dropped as a gap.
    return np.append(np.where(np.isnan(numbers), np.inf, numbers), np.nan)[slot[previous]]


def _times_from_factor(times: pd.Categorical, name: str) -> np.ndarray:
    levels = pd.Series(times.categories)
    numbers = pd.to_numeric(levels, errors="coerce")
    try:
        return (numbers.to_numpy() if numbers.notna().all() else as_dates(levels, name))[times.codes]
    except InputError:
        raise InputError(
            f"lag() needs {name} to hold numbers, or dates written as 2024-01-31. Convert it first."
        ) from None


def _learn_unit(times: Shards[Times], arguments: dict[str, ast.expr], given: Evaluator) -> dict[str, Any]:
    kinds = set(times.map(lambda each: each.values.dtype.kind if len(each.values) else ""))
    dated = bool(kinds & {"M", "m"})
    state: dict[str, Any] = {"unit": "second" if dated else "number"}
    if "step" in arguments:
        step = given.setting(arguments["step"])
        if dated:
            step = pd.Timedelta(step).total_seconds() if isinstance(step, str) else numeric(step) * _DAY
        state["step"] = float(numeric(step))
        if not 0 < state["step"] < np.inf:
            raise ValueError("step must be positive")
    elif "M" in kinds:
        # Months and years differ in length, so monthly and yearly dates are counted in months.
        days, midnights, month_ends = zip(*times.map(_calendar), strict=True)
        if all(midnights) and (len(set().union(*days)) == 1 or all(month_ends)):
            state["unit"] = "month"
    return state


def _calendar(times: Times) -> tuple[set[int], bool, bool]:
    dates = pd.DatetimeIndex(pd.unique(times.values))
    return set(dates.day), bool(dates.is_normalized), bool(dates.is_month_end.all())


def _ticks(times: np.ndarray, unit: str) -> np.ndarray:
    if not len(times):
        return np.empty(0)
    if unit == "number":
        return numeric(times)
    if unit == "month":
        return times.astype("datetime64[M]").astype(np.float64)
    return (times - times[:1]) / np.timedelta64(1, "s")

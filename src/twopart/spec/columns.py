"""A user's column to one of four kinds: number, boolean, factor or date."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from twopart.errors import InputError
from twopart.spec.functions import level_name
from twopart.spec.shards import Shards
from twopart.spec.table import Table

# A factor's categories are always text. Gaps are NaN, NaT or the code -1.
Column = np.ndarray | pd.Categorical

NUMBER_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
# R stores a missing integer as this one, and reticulate and rpy2 pass it on as a value.
_R_MISSING = -(2**31)


def level_order(tables: Shards[Table], name: str) -> list[str]:
    """A factor's levels in their order, whichever shards they occur in."""
    distinct = pd.concat(tables.map(lambda table: table[name].drop_duplicates()))
    return as_factor(distinct, name).categories.tolist()


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """As `frame.assign`, which takes no column named `self`, and warns of a frame with a hundred."""
    own: dict[Any, Any] = dict(frame.items())
    return pd.DataFrame(own | dict(columns), index=frame.index, copy=False)


def kind_of(values: Column) -> str:
    if isinstance(values, pd.Categorical):
        return "factor"
    return {"b": "boolean", "M": "date", "m": "date"}.get(values.dtype.kind, "number")


def read_column(table: Table, name: str, kind: str) -> Column:
    """The column as the given kind. It may share memory with the user's frame."""
    series = table[name]
    if kind == "factor":
        return as_factor(series, name)
    if kind == "date":
        return as_dates(series, name)
    values = _as_numbers(table, name, series)
    return as_booleans(values) if kind == "boolean" else values


def as_booleans(values: np.ndarray) -> np.ndarray:
    """True and False where the values allow: gaps, or a share set for prediction, need floats."""
    return values.astype(bool, copy=False) if ((values == 0) | (values == 1)).all() else values


def as_dates(series: pd.Series, name: str) -> np.ndarray:
    """Dates on the local clock, or durations."""
    if infer_dtype(series, skipna=True).startswith("timedelta"):
        return pd.to_timedelta(series).to_numpy()
    if series.dtype.kind != "M":
        try:
            series = pd.to_datetime(series.astype(object), format="ISO8601")
        except (ValueError, TypeError):
            raise InputError(
                f"Column {name!r} must hold dates, written as 2024-01-31. Convert it with pandas.to_datetime."
            ) from None
    return pd.DatetimeIndex(series).tz_localize(None).to_numpy()


def as_factor(series: pd.Series, name: str = "") -> pd.Categorical:
    """A categorical keeps its order, and anything else is sorted. Blank text is a gap."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, distinct = series.array.codes, series.dtype.categories
    else:
        codes, distinct = distinct_values(series, name)
    text = distinct if infer_dtype(distinct) == "string" else pd.Index(list(map(level_name, distinct)))
    # Values that read the same, such as 1 and "1", are one level.
    merged, levels = pd.factorize(text.where(text.astype(str).str.strip() != ""))
    if len(levels) < len(distinct):
        codes = np.append(merged, -1)[codes]
    return pd.Categorical.from_codes(codes, levels, validate=False)


def distinct_values(series: pd.Series, name: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's code, and the sorted values that they stand for. Numbers come before text."""
    try:
        try:
            codes, distinct = pd.factorize(series, sort=True)
        except TypeError:
            codes, distinct = pd.factorize(series.map(level_name, na_action="ignore"), sort=True)
        hash(tuple(series.iloc[:1]))
    except TypeError:
        raise InputError(f"Column {name!r} holds lists or records. A model needs single values.") from None
    distinct = pd.Index(distinct)
    if distinct.dtype.kind in "if" and (kept := np.asarray(distinct != _R_MISSING)).sum() < len(distinct):
        return np.append(np.where(kept, kept.cumsum() - 1, -1), -1)[codes], distinct[kept]
    return codes, distinct


def parse_numbers(text: pd.Index) -> np.ndarray:
    """NaN for each word."""
    stripped = text.astype(str).str.strip().to_numpy(dtype=object)
    numbers = np.array(pd.to_numeric(stripped, errors="coerce"), dtype=np.float64)
    # pandas only says which are numbers, as its own parser can miss the last digit.
    found = ~np.isnan(numbers)
    numbers[found] = stripped[found].astype(np.float64)
    return numbers


def codes_by_label(table: Table, name: str) -> dict[str, float]:
    """The numbers behind a column's value labels, if it has any."""
    labels = table.value_labels.get(name, {})
    codes = parse_numbers(pd.Index(list(labels), dtype=object))
    return {level_name(text): code for text, code in zip(labels.values(), codes, strict=True) if not np.isnan(code)}


def _without_r_missing(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "if" or values.itemsize < 4 or not (missing := values == _R_MISSING).any():
        return values
    return np.where(missing, np.nan, values)


def _as_numbers(table: Table, name: str, series: pd.Series) -> np.ndarray:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return _without_r_missing(series.to_numpy())
    if infer_dtype(series, skipna=True) in (*NUMBER_TYPES, "boolean"):
        return _without_r_missing(series.to_numpy(dtype=np.float64, na_value=np.nan))
    factor = as_factor(series, name)
    numbers = parse_numbers(factor.categories)
    if by_label := codes_by_label(table, name):
        numbers = np.array([by_label.get(*pair) for pair in zip(factor.categories, numbers, strict=True)])
    values = np.append(numbers, np.nan)[factor.codes]
    stray = np.flatnonzero(np.isnan(values) & (factor.codes >= 0))
    if stray.size:
        others = f", and text in {table.others(stray.size - 1)}" * (stray.size > 1)
        raise InputError(
            f"Column {name!r} should hold numbers, but has {factor[stray[0]]!r} in {table.row(stray[0])}"
            f"{others}. Correct such values or make them missing, and remove a row of units or notes; if the column "
            "is a factor, wrap it in C()."
        )
    return values

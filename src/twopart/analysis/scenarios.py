"""What `at=` and `by=` mean: covariates set to given values, and groups of rows in which subjects count by weight."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from twopart.analysis.batches import chosen_rows, covariates, distinct, subject_weights
from twopart.analysis.naming import apart_from
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.spec.columns import distinct_values, with_columns
from twopart.spec.functions import level_name
from twopart.spec.rows import Rows
from twopart.spec.specification import Specification
from twopart.spec.table import Table
from twopart.wording import listed

At = Mapping[str, Any] | None
By = str | Sequence[str] | None


@dataclass(frozen=True)
class Averaging:
    """Distinct rows to average over. The weights sum to 1 in each group."""

    frame: pd.DataFrame
    weights: np.ndarray
    group: np.ndarray
    keys: pd.DataFrame  # one row for each group


def check_covariate(spec: Specification, name: Any) -> None:
    known = covariates(spec)
    if name not in known:
        way_out = f"Choose from {listed([repr(each) for each in known], 30)}." if known else "It has none."
        raise InputError(f"{name!r} is not one of the model's covariates. {way_out}")


def checked_values(spec: Specification, name: str, given: Any) -> list[Any]:
    """One value or several for a covariate, as a list."""
    check_covariate(spec, name)
    several = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    values = list(given) if several else [given]
    if not values:
        raise InputError(f"No values are given for {name!r}. Give one, or a list.")
    numeric = spec.kinds[name] in ("number", "boolean")
    for value in values:
        if numeric and not (isinstance(value, Real | np.bool_) and isfinite(value)):
            raise InputError(f"{name!r} holds numbers, so it cannot be set to {value!r}. Give a finite number.")
        if not pd.api.types.is_scalar(value) or pd.isna(value):
            raise InputError(f"{name!r} cannot be set to {value!r}. Give a value such as the data hold.")
    return values


def settings(spec: Specification, at: At) -> list[dict[str, Any]]:
    """Every combination of the values in `at`."""
    if at is None:
        return [{}]
    if not isinstance(at, Mapping):
        raise InputError(f"at must map covariates to values, as in at={{'age': [30, 60]}}, not {at!r}.")
    choices = [checked_values(spec, name, given) for name, given in at.items()]
    return [dict(zip(at, values, strict=True)) for values in product(*choices)]


def with_values(spec: Specification, frame: pd.DataFrame, setting: Mapping[str, Any]) -> pd.DataFrame:
    def stored(name: str, value: Any) -> Any:
        return level_name(value) if spec.kinds[name] == "factor" else value

    return with_columns(frame, {name: stored(name, value) for name, value in setting.items()})


def averaging(
    estimate: Estimate, fitted: Rows | None, data: Any, varying: Sequence[str], by: By, purpose: str
) -> Averaging:
    """The rows of `data`, or else the fitted ones, as far as they differ in the `varying` covariates."""
    if data is None and by is None and not varying:
        return Averaging(pd.DataFrame(index=[0]), np.ones(1), np.zeros(1, dtype=int), pd.DataFrame(index=[0]))
    return averaging_over(chosen_rows(estimate, fitted, data, purpose, weighted=True), data, varying, by)


def averaging_over(rows: Rows, data: Any, varying: Sequence[str], by: By) -> Averaging:
    group, keys = _groups(rows, data, by)
    weights = subject_weights(pd.factorize(group * len(rows.y) + rows.person)[0]) * rows.weights[rows.subject]
    first, combination = distinct(rows.frame, varying, group)
    weights = np.bincount(combination, weights / np.bincount(group, weights)[group])
    return Averaging(rows.frame.iloc[first], weights, group[first], keys)


def _groups(rows: Rows, data: Any, by: By) -> tuple[np.ndarray, pd.DataFrame]:
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"by must be a column's name, or a list of names, not {by!r}.")
    group, columns = np.zeros(len(rows.y), dtype=np.int64), {}
    for name in names:
        if name in rows.frame:
            column = rows.frame[name]
        elif data is not None:
            column = Table(data)[name].iloc[rows.position]
        else:
            raise InputError(f"The model holds no column {name!r} to group by. Pass data= that has it.")
        codes, values = distinct_values(column, name)
        # Gaps form a last group of their own.
        group = pd.factorize(group * (len(values) + 1) + codes % (len(values) + 1), sort=True)[0]
        columns[name] = column
    first = np.unique(group, return_index=True)[1]
    keys = {name: column.iloc[first].to_numpy() for name, column in columns.items()}
    return group, pd.DataFrame(keys, index=range(len(first)))


def counting(frame: pd.DataFrame, spec: Specification) -> pd.DataFrame:
    """Say who counted once in these averages. With three levels there is a choice, so it gets a column."""
    frame.attrs["counted_once"] = spec.person or "row"
    return frame.assign(counted_once=spec.person) if spec.wave else frame


def table(setting: Mapping[str, Any], keys: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The setting, the keys and the results side by side. A key that the setting overrides is named `by_...`."""
    keys = keys.rename(columns={name: f"by_{name}" for name in setting})
    left, right = pd.DataFrame(dict(setting), index=keys.index), pd.DataFrame(dict(columns), index=keys.index)
    return pd.concat([apart_from(pd.concat([left, keys], axis=1), columns), right], axis=1)

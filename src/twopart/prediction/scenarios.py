"""What `at=` and `by=` mean: covariates set to given values, and groups of rows in which subjects count by weight."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.rows import Rows
from twopart.data.subsets import distinct, subject_weights, taken
from twopart.data.table import Table
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.formula.spelling import Spellings
from twopart.formula.values import distinct_values, level_name
from twopart.model.covariates import (
    carriers,
    covariate_behind,
    covariates,
    find_covariate,
    kind_named,
    only_through,
    set_named,
    takes_values_of,
)
from twopart.model.naming import apart_from
from twopart.model.specification import Specification
from twopart.prediction.chosen_rows import chosen_rows

_THINNED_ROWS, _THINNED_GROUP = 200, 30

At = Mapping[str, Any] | None
By = str | Sequence[str] | None


@dataclass(frozen=True)
class Averaging:
    """Distinct rows to average over, group by group. The weights sum to 1 in each group."""

    frame: pd.DataFrame
    weights: np.ndarray
    group: np.ndarray
    keys: pd.DataFrame  # one row for each group

    def thinned(self) -> Averaging | None:
        """A systematic sample of each group's rows, if that is much smaller."""
        count = max(_THINNED_ROWS // len(self.keys), _THINNED_GROUP)
        if len(self.frame) < 4 * count * len(self.keys):
            return None
        totals = np.cumsum(self.weights)
        marks = (np.arange(count * round(totals[-1])) + 0.5) / count
        taken, times = np.unique(np.searchsorted(totals, marks), return_counts=True)
        return Averaging(self.frame.iloc[taken], times / count, self.group[taken], self.keys)


def moved_by(spec: Specification, typed: Any, with_values: bool) -> list[str]:
    """What moves for an effect of this name: the covariate, or each lag and mean through which alone it enters."""
    name = find_covariate(spec, typed)
    through = carriers(spec, name)
    if with_values and not all(takes_values_of(each, name) for each in through):
        raise only_through(name, through)
    return through or [name]


def is_held(spec: Specification, name: str, setting: Collection[str]) -> bool:
    """Whether the setting gives its value. One that gives it in other units, as x for within(x), is refused."""
    for other in setting:
        if other != name and covariate_behind(spec, other) == covariate_behind(spec, name):
            raise InputError(
                f"{name!r} and {other!r} both set {covariate_behind(spec, name)!r}. Name just one of them."
            )
    return name in setting


def checked_values(spec: Specification, name: str, given: Any) -> list[Any]:
    """One value or several for a covariate, as a list."""
    several = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    values = list(given) if several else [given]
    if not values:
        raise InputError(f"No values are given for {name!r}. Give one, or a list.")
    numeric = kind_named(spec, name) in ("number", "boolean")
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
    choices: dict[str, list[Any]] = {}
    for typed, given in at.items():
        if is_held(spec, name := find_covariate(spec, typed), choices):
            raise InputError(f"at names {name!r} twice. Give its values once, as a list.")
        choices[name] = checked_values(spec, name, given)
    copies = dict(filter(None, (_stand_in(spec, name, choices) for name in choices)))
    grid = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    return [setting | {carrier: setting[name] for carrier, name in copies.items()} for setting in grid]


def _stand_in(spec: Specification, name: str, choices: Mapping[str, list[Any]]) -> tuple[str, str] | None:
    """Where x enters only as one lag or mean, that takes its values. Of several, which is meant is not guessed."""
    through = carriers(spec, name)
    named = [each for each in through if each in {covariate_behind(spec, other) for other in choices}]
    if not through or (named == through and len(choices[name]) == 1):
        return None
    if named or len(through) > 1 or not takes_values_of(through[0], name):
        raise only_through(name, through)
    return through[0], name


def unset(spec: Specification, names: Collection[str]) -> list[str]:
    """The covariates that stay each row's own when these are set."""
    marks = [spec.learned.get(name, {}).get("first") for name in names]
    return [name for name in covariates(spec) if name not in (*names, *marks)]


def with_values(spec: Specification, frame: pd.DataFrame, setting: Mapping[str, Any]) -> pd.DataFrame:
    # Columns first, since within(x) is measured from the mean that is set.
    for name in sorted(setting, key=lambda name: name not in spec.kinds):
        value = setting[name]
        frame = set_named(spec, frame, name, level_name(value) if kind_named(spec, name) == "factor" else value)
    return frame


def averaging(
    estimate: Estimate,
    fitted: Rows | None,
    data: Any,
    varying: Sequence[str],
    by: By,
    purpose: str,
) -> Averaging:
    """The rows of `data`, or else the fitted ones, as far as they differ in the `varying` covariates."""
    if data is None and by is None and not varying:
        return Averaging(pd.DataFrame(index=[0]), np.ones(1), np.zeros(1, dtype=int), pd.DataFrame(index=[0]))
    return averaging_over(chosen_rows(estimate, fitted, data, purpose, weighted=True), data, varying, by)


def averaged_rows(estimate: Estimate, fitted: Rows | None, data: Any, purpose: str, later: bool) -> Rows:
    """Only `later` rows show what a change does, since a lagged response's first ones have an equation of their own."""
    rows = chosen_rows(estimate, fitted, data, purpose, weighted=True)
    first = rows.frame[estimate.spec.first_columns].to_numpy().any(axis=1) if later else np.zeros(1, dtype=bool)
    return taken(rows, np.flatnonzero(~first)) if first.any() and not first.all() else rows


def averaging_over(rows: Rows, data: Any, varying: Sequence[str], by: By) -> Averaging:
    group, keys = groups_of(rows, data, by)
    weights = subject_weights(pd.factorize(group * len(rows.y) + rows.person)[0]) * rows.weights[rows.subject]
    first, combination = distinct(rows.frame, varying, group)
    weights = np.bincount(combination, weights / np.bincount(group, weights)[group])
    order = np.argsort(group[first], kind="stable")
    return Averaging(rows.frame.iloc[first[order]], weights[order], group[first[order]], keys)


def groups_of(rows: Rows, data: Any, by: By) -> tuple[np.ndarray, pd.DataFrame]:
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"by must be a column's name, or a list of names, not {by!r}.")
    columns = {}
    for name in names:
        own = Spellings(rows.frame.columns).find(name)
        if own == name or (own and (data is None or Table(data).spelling(name) != name)):
            columns[name] = rows.frame[own]
        elif data is not None:
            columns[name] = Table(data)[name].iloc[rows.position]
        else:
            raise InputError(f"The model holds no column {name!r} to group by. Pass data= that has it.")
    group = group_codes(columns, len(rows.y))
    first = np.unique(group, return_index=True)[1]
    keys = {name: column.iloc[first].to_numpy() for name, column in columns.items()}
    return group, pd.DataFrame(keys, index=range(len(first)))


def group_codes(columns: Mapping[str, pd.Series], count: int) -> np.ndarray:
    """In the order of the columns' values. Gaps form a last group of their own."""
    group = np.zeros(count, dtype=np.int64)
    for name, column in columns.items():
        codes, values = distinct_values(column, name)
        group = pd.factorize(group * (len(values) + 1) + codes % (len(values) + 1), sort=True)[0]
    return group


def counting(frame: pd.DataFrame, spec: Specification) -> pd.DataFrame:
    """Say who counted once in these averages. With three levels there is a choice, so it gets a column."""
    frame.attrs["counted_once"] = spec.person or "row"
    return frame.assign(counted_once=spec.person) if spec.wave else frame


def table(setting: Mapping[str, Any], keys: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The setting, the keys and the results side by side. A key that the setting overrides is named `by_...`."""
    keys = keys.rename(columns={name: f"by_{name}" for name in setting})
    left, right = pd.DataFrame(dict(setting), index=keys.index), pd.DataFrame(dict(columns), index=keys.index)
    return pd.concat([apart_from(pd.concat([left, keys], axis=1), columns), right], axis=1)

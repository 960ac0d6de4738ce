"""The listed functions that learn nothing from the data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS as FORMULAIC


def numeric(value: Any) -> np.ndarray:
    """A number or a column as floats, so that nothing overflows or repeats, and True + True is 2."""
    if isinstance(value, pd.Categorical):
        raise TypeError(
            "it needs numbers, but was given a factor; convert that column first, as in "
            "data['x'].map({'low': 1, 'high': 2}).astype(float)"
        )
    if isinstance(value, list | dict) or np.asarray(value).dtype.kind not in "biuf":
        raise TypeError("it needs numbers, but was given text, dates or a list")
    return np.asarray(value, dtype=np.float64)


def is_in(values: Any, choices: Any) -> np.ndarray:
    if not isinstance(choices, list):
        raise TypeError("the choices must be a list, as in x in [1, 2]")
    if not isinstance(values, pd.Categorical):
        return np.isin(numeric(values), [numeric(choice) for choice in choices])
    return np.asarray(values.isin([level_name(choice) for choice in choices]))


def level_name(value: Any) -> str:
    """A level as text. 2 and 2.0 are one level, as files differ in which they hold."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def _elementwise(function: Callable[..., Any], count: int = 1) -> Callable[..., Any]:
    # NumPy would take one more argument as the array to overwrite.
    def call(*values: Any) -> Any:
        if len(values) != count:
            raise TypeError(f"it takes {count} argument{'s' * (count > 1)}, not {len(values)}")
        return function(*map(numeric, values))

    return call


def _where(condition: Any, chosen: Any, otherwise: Any) -> np.ndarray:
    if any(isinstance(value, list) for value in (chosen, otherwise)):
        raise TypeError("it chooses between values, not lists")
    return np.where(numeric(condition) != 0, chosen, otherwise)


def _clip(x: Any, a_min: Any = None, a_max: Any = None) -> np.ndarray:
    lower, upper = -np.inf if a_min is None else a_min, np.inf if a_max is None else a_max
    return np.clip(numeric(x), numeric(lower), numeric(upper))


def _round(x: Any, decimals: int = 0) -> np.ndarray:
    return np.round(numeric(x), int(decimals))


_OF_ONE = (
    *("log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square", "abs", "sign"),
    *("floor", "ceil", "sin", "cos", "tan", "tanh", "arcsin", "arctan", "arcsinh"),
)
_OF_TWO = ("minimum", "maximum", "power")
_NUMPY: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(getattr(np, name)) for name in _OF_ONE},
    **{name: _elementwise(getattr(np, name), 2) for name in _OF_TWO},
    **{"where": _where, "clip": _clip, "round": _round, "isin": is_in},
}

# Each goes with or without the prefix "np.".
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "offset": numeric,
    **_NUMPY,
    **{f"np.{name}": function for name, function in _NUMPY.items()},
}

CONTRASTS: dict[str, Callable[..., Any]] = {
    **{
        f"contr.{name}": getattr(FORMULAIC["contr"], name)
        for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom")
    },
    **{name: FORMULAIC[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
}

CONSTANTS = {"np.pi": np.pi, "np.e": np.e}

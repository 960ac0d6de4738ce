"""The listed functions that learn from the data: centring, polynomials and splines.

Each is a pair. `learn` asks for statistics of the whole column and returns plain numbers, without building the basis;
`apply` needs only those numbers and the rows at hand. The bases are formulaic's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from formulaic.transforms import basis_spline
from formulaic.transforms.cubic_spline import cubic_spline

from twopart.limits import MAX_COLUMNS, MAX_DEGREE
from twopart.spec.numbers import Numbers
from twopart.spec.shards import Local

# Rows evaluated at a time while learning, so that no basis is ever held for all rows.
CHUNK = 1 << 16

State = dict[str, Any]


@dataclass(frozen=True)
class Expansion:
    """The several columns of one expression."""

    columns: Sequence[np.ndarray]
    first: int = 0  # the number in the first column's name
    spans_intercept: bool = False


@dataclass(frozen=True)
class Transform:
    learn: Callable[..., State]
    apply: Callable[..., Any]


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, Real) or not least <= float(value) <= most or float(value) % 1:
        raise ValueError(f"{name} must be a whole number from {least} to {most}")
    return int(float(value))


def _learn_scale(x: Numbers, center: Any = True, scale: Any = True, ddof: float = 1) -> State:
    shift = x.mean() if center is True else float(center)
    if scale is True:
        _require_variation(x)
        scale = x.spread(shift, ddof)
    return {"shift": shift, "spread": 1.0 if scale is False else float(scale)}


def _apply_scale(x: np.ndarray, shift: float, spread: float) -> np.ndarray:
    return (x - shift) / spread


def _require_variation(x: Numbers) -> None:
    if x.min() == x.max():
        raise ValueError("its column is constant in the rows used; leave the term out")


def _learn_poly(x: Numbers, degree: int = 1, raw: bool = False) -> State:
    degree = _whole("the degree", degree, 1, MAX_DEGREE)
    if raw:
        return {"degree": degree}
    if degree >= (distinct := x.count_distinct(degree + 1)):
        raise ValueError(f"the degree must be below the number of distinct values, which is {distinct}")
    # The three-term recurrence of orthonormal polynomials, as in R.
    shifts: list[float] = []
    spreads = [float(np.sqrt(x.count))]
    for _ in range(degree):
        shifts.append(x.total(lambda x: x @ np.square(_recur(x, shifts, spreads)[-1])))
        spreads.append(np.sqrt(x.total(lambda x: np.square(_recur(x, shifts, [*spreads, 1.0])[-1]).sum())))
    return {"degree": degree, "shifts": shifts, "spreads": spreads}


def _recur(x: np.ndarray, shifts: Sequence[float], spreads: Sequence[float]) -> list[np.ndarray]:
    """The polynomials from degree 0."""
    columns = [np.zeros_like(x), np.full_like(x, 1 / spreads[0])]
    for k, shift in enumerate(shifts):
        columns.append(((x - shift) * columns[-1] - spreads[k] * columns[-2]) / spreads[k + 1])
    return columns[1:]


def _apply_poly(x: np.ndarray, degree: int, shifts: Sequence[float] = (), spreads: Sequence[float] = ()) -> Expansion:
    if not shifts:
        return Expansion([x**power for power in range(1, _whole("the degree", degree, 1, MAX_DEGREE) + 1)])
    return Expansion(_recur(x, shifts, spreads)[1:], first=1)


def _each_once(x: Numbers) -> Numbers:
    return Numbers(Local([x.distinct()[0]]))


def _place_knots(
    x: Numbers, count: int | None, knots: Any, lower_bound: float | None, upper_bound: float | None
) -> State:
    """The given inner knots, or else `count` of them at quantiles of x, and the boundary knots."""
    _require_variation(x)
    lower = float(x.min() if lower_bound is None else lower_bound)
    upper = float(x.max() if upper_bound is None else upper_bound)
    if count is not None:
        if knots is not None:
            raise ValueError("give df or knots, not both")
        inside, shares = x.between(lower, upper), np.linspace(0, 1, count + 2)[1:-1]
        knots = inside.quantile(shares)
        # Heaped values put quantiles on top of one another, which would break the basis.
        if (np.diff([lower, *knots, upper]) <= 0).any():
            knots = _each_once(inside).quantile(shares)
    knots = np.sort(np.atleast_1d(np.asarray([] if knots is None else knots, dtype=float)))
    _whole("the number of knots", knots.size, 0, MAX_COLUMNS)
    if knots.ndim > 1 or lower >= upper or not ((lower < knots) & (knots < upper)).all():
        raise ValueError(f"the knots must lie strictly between {lower:g} and {upper:g}")
    return {"knots": knots, "lower_bound": lower, "upper_bound": upper}


def _extrapolation(method: str) -> str:
    if method not in ("extend", "clip", "zero"):
        raise ValueError("extrapolation must be 'extend', 'clip' or 'zero'")
    return method


def _learn_bs(
    x: Numbers,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
) -> State:
    degree = _whole("the degree", degree, 0, MAX_DEGREE)
    least = degree + bool(include_intercept)
    count = None if df is None else _whole("df", df, max(least, 1), MAX_COLUMNS) - least
    return _place_knots(x, count, knots, lower_bound, upper_bound) | {
        "degree": degree,
        "include_intercept": bool(include_intercept),
        "extrapolation": _extrapolation(extrapolation),
    }


def _apply_bs(x: np.ndarray, **state: Any) -> Expansion:
    complete = state["include_intercept"]
    return Expansion(list(basis_spline(x, **state).values()), first=int(not complete), spans_intercept=complete)


def _learn_cubic(
    x: Numbers,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
    extrapolation: str = "extend",
    *,
    cyclic: bool,
) -> State:
    if constraints not in (None, "center"):
        raise ValueError("constraints must be 'center' or left out")
    if df is None and knots is None:
        raise ValueError("give df or knots")
    least = 2 - cyclic - bool(constraints)
    count = None if df is None else _whole("df", df, max(least, 1), MAX_COLUMNS) - least
    state = _place_knots(x if count is None else _each_once(x), count, knots, lower_bound, upper_bound)
    state |= {"cyclic": cyclic, "extrapolation": _extrapolation(extrapolation)}
    if constraints:
        state["constraints"] = [x.total(_column_sums, dict(state)) / x.count]
    return state


def _column_sums(x: np.ndarray, state: State) -> Any:
    chunks = (_apply_cubic(x[start : start + CHUNK], **state) for start in range(0, len(x), CHUNK))
    return sum(np.sum(chunk.columns, axis=1) for chunk in chunks)


def _apply_cubic(x: np.ndarray, **state: Any) -> Expansion:
    return Expansion(list(cubic_spline(x, **state, _state={}).values()), first=1)


def _summary(function: Callable[..., Any]) -> Transform:
    """A statistic of the rows used, such as np.mean(x), which then stays fixed."""
    return Transform(lambda x, *args, **kw: {"value": float(function(x, *args, **kw))}, lambda x, value: value)


_SUMMARIES = ("mean", "median", "std", "min", "max", "quantile")

TRANSFORMS: dict[str, Transform] = {
    "center": Transform(lambda x: _learn_scale(x, scale=False), _apply_scale),
    "scale": Transform(_learn_scale, _apply_scale),
    "standardize": Transform(partial(_learn_scale, ddof=0), _apply_scale),
    "poly": Transform(_learn_poly, _apply_poly),
    "bs": Transform(_learn_bs, _apply_bs),
    "cr": Transform(partial(_learn_cubic, cyclic=False), _apply_cubic),
    "cc": Transform(partial(_learn_cubic, cyclic=True), _apply_cubic),
    **{f"np.{name}": _summary(getattr(Numbers, name)) for name in _SUMMARIES},
}

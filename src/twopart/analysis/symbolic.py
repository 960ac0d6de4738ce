"""Design columns as polynomials in the data's columns, so that spans can be compared without any rows.

Whatever is not understood becomes an unknown of its own. A relation may then be missed, but is never invented.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from twopart.spec.expressions import factor_source, function_name, mean_column, parse
from twopart.spec.specification import Product, Specification
from twopart.spec.transforms import TRANSFORMS

# A monomial's unknowns are (expression, None) for a number, and (expression, level) for a level's indicator.
Monomial = tuple[tuple[str, str | None], ...]
Polynomial = dict[Monomial, float]

_ONE: Polynomial = {(): 1.0}
_HIGHEST_POWER = 5
_MOST_MONOMIALS = 2000


def as_matrix(columns: Sequence[Polynomial]) -> np.ndarray:
    """(monomials, columns). Scaling each row changes no span, and keeps year² visible beside 2020²."""
    monomials = dict.fromkeys(monomial for column in columns for monomial in column)
    matrix = np.array([[column.get(monomial, 0.0) for column in columns] for monomial in monomials])
    matrix = matrix.reshape(len(monomials), len(columns))
    return matrix / np.abs(matrix).max(axis=1, keepdims=True, initial=1e-300)


def factor_levels(specs: Iterable[Specification]) -> dict[str, list[str]]:
    """The levels of whatever any of the specifications takes as a factor, in an order that they can share."""
    levels: dict[str, set[str]] = defaultdict(set)
    for spec in specs:
        for text, coding in spec.codings.items():
            levels[_factor_name(text)].update(coding.levels)
    return {name: sorted(found) for name, found in levels.items()}


def _factor_name(expression: str) -> str:
    return ast.unparse(factor_source(parse(expression)))


def _combine(weights: Iterable[float], polynomials: Iterable[Polynomial]) -> Polynomial:
    total: Polynomial = defaultdict(float)
    for weight, polynomial in zip(weights, polynomials, strict=True):
        for monomial, coefficient in polynomial.items():
            term = weight * coefficient
            # What cancels must vanish exactly, or `as_matrix` would scale its rounding error up to 1.
            total[monomial] += term if abs(total[monomial] + term) > 1e-12 * abs(term) else -total[monomial]
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def difference(left: Polynomial, right: Polynomial) -> Polynomial:
    return _combine([1.0, -1.0], [left, right])


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    weights, monomials = [], []
    for first, first_weight in left.items():
        for second, second_weight in right.items():
            numbers = [unknown for unknown in first + second if unknown[1] is None]
            indicators = {unknown for unknown in first + second if unknown[1] is not None}
            if len(dict(indicators)) == len(indicators):  # no row has two levels of one factor
                weights.append(first_weight * second_weight)
                monomials.append({(*sorted(numbers), *sorted(indicators)): 1.0})
    return _combine(weights, monomials)


def _unknown(name: str) -> Polynomial:
    return {((name, None),): 1.0}


class Algebra:
    """Expands the columns of one specification."""

    def __init__(self, spec: Specification, levels: dict[str, list[str]]) -> None:
        self._spec, self._levels = spec, levels

    def column(self, product: Product) -> Polynomial:
        return reduce(_multiply, (self._expression(text, number) for text, number in product), _ONE)

    def total(self, expressions: Sequence[str]) -> Polynomial:
        return _combine([1.0] * len(expressions), (self._expression(text, 0) for text in expressions))

    def _expression(self, text: str, number: int) -> Polynomial:
        if (coding := self._spec.codings.get(text)) is None:
            return self._number(parse(text), number)
        weights = [*np.eye(len(coding.levels)), *coding.contrasts][number]
        return self._by_level(_factor_name(text), dict(zip(coding.levels, weights, strict=True)))

    def _by_level(self, name: str, values: dict[str, float]) -> Polynomial:
        """Indicators sum to 1, so the first level's is written in terms of the others."""
        first, *others = self._levels[name]
        base = values.get(first, 0.0)
        indicators: list[Polynomial] = [{((name, level),): 1.0} for level in others]
        return _combine([base, *(values.get(level, 0.0) - base for level in others)], [_ONE, *indicators])

    def _number(self, node: ast.expr, number: int = 0) -> Polynomial:
        text = ast.unparse(node)
        match node:
            case ast.Constant(value=int() | float() as value):
                return _combine([value], [_ONE])
            case ast.Name() if text in self._levels and (values := _as_numbers(self._levels[text])):
                return self._by_level(text, values)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return _combine([-1.0], [self._number(operand)])
            case ast.BinOp() if (found := self._arithmetic(node)) is not None:
                return found
            case ast.Call(args=[argument, *_]):
                name = function_name(node)
                if name in ("I", "offset", "as.numeric", "as.double"):
                    return self._number(argument, number)
                if name == "subject_mean":
                    return _unknown(mean_column(node))
                if name == "within":
                    return difference(self._number(argument), _unknown(mean_column(node)))
                if name in TRANSFORMS and name != "cut" and text in self._spec.learned:
                    return self._transform(name, text, self._number(argument), number)
        return _unknown(f"{text}[{number}]")

    def _arithmetic(self, node: ast.BinOp) -> Polynomial | None:
        left, right = self._number(node.left), self._number(node.right)
        constant = right[()] if list(right) == [()] else 0.0
        match node.op:
            case ast.Add():
                return _combine([1.0, 1.0], [left, right])
            case ast.Sub():
                return difference(left, right)
            case ast.Mult() if len(left) * len(right) <= _MOST_MONOMIALS:
                return _multiply(left, right)
            case ast.Div() if constant:
                return _combine([1 / constant], [left])
            case ast.Pow() if constant in range(1, _HIGHEST_POWER + 1) and len(left) ** constant <= _MOST_MONOMIALS:
                return reduce(_multiply, [left] * int(constant))
        return None

    def _transform(self, name: str, text: str, x: Polynomial, number: int) -> Polynomial:
        state = self._spec.learned[text]
        if "value" in state:
            return _combine([state["value"]], [_ONE])
        if "shift" in state:
            return _combine([1 / state["spread"], -state["shift"] / state["spread"]], [x, _ONE])

        # A basis is the powers of x that it spans, plus unknowns for the rest.
        middle = state["shifts"][0] if "shifts" in state else 0.0
        half = state["spreads"][1] if "shifts" in state else 1.0
        bounds = [
            state.get("lower_bound", middle - half),
            *state.get("knots", ()),
            state.get("upper_bound", middle + half),
        ]
        grid = np.interp(np.linspace(0, len(bounds) - 1, 20 * len(bounds)), range(len(bounds)), bounds)
        basis = np.column_stack(TRANSFORMS[name].apply(grid, **state).columns)
        middle, half = (grid[-1] + grid[0]) / 2, (grid[-1] - grid[0]) / 2
        powers = np.vander((grid - middle) / half, _HIGHEST_POWER + 1, increasing=True)
        spanned = _residuals(powers, np.column_stack([powers[:, 0], basis]))[1]
        count = int(np.cumprod(np.linalg.norm(spanned, axis=0) < 1e-8).sum())
        count = count if state.get("extrapolation", "extend") == "extend" else 1
        weights, rest = _residuals(basis, powers[:, :count])
        _, sizes, axes = np.linalg.svd(rest, full_matrices=False)
        size = np.abs(basis).max()
        own = (sizes[:, None] * axes)[sizes > 1e-9 * size, number]

        standard = _combine([1 / half, -middle / half], [x, _ONE])
        terms = [reduce(_multiply, [standard] * power, _ONE) for power in range(count)]
        terms += [_unknown(f"{name} {sorted(x.items(), key=str)} {sorted(state.items())} {k}") for k in range(len(own))]
        found = np.concatenate([weights[:, number], own])
        return _combine(np.where(np.abs(found) > 1e-12 * size, found, 0.0), terms)


def _residuals(targets: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = np.linalg.lstsq(columns, targets, rcond=1e-12)[0]
    return weights, targets - columns @ weights


def _as_numbers(levels: list[str]) -> dict[str, float] | None:
    try:
        return {level: float({"False": 0, "True": 1}.get(level, level)) for level in levels}
    except ValueError:
        return None

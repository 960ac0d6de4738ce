"""The steps that amounts were recorded in, and the intervals that rounded amounts stand for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import isfinite
from numbers import Real
from typing import Any, Literal

import numpy as np

from twopart.errors import InputError
from twopart.spec.grid import (
    EXACT,
    PRECISIONS,
    STRAY_SHARE,
    VERY_MANY_STEPS,
    Flags,
    Floats,
    Grid,
    Integers,
    concentration,
    decimal_grid,
    find_grid,
    tidy,
    weighted_quantile,
)
from twopart.spec.shares import fit_shares, pool_rows, shares_by_subject, subject_starts
from twopart.spec.steps import Digits, choose_steps

_LEAST_WEIGHT = 0.005  # a lighter component of a row costs as much as any other, and changes nothing
_LEAST_AMOUNTS = 5
_MOST_GIVEN_STEPS = 20


@dataclass(frozen=True)
class Intervals:
    """Arrays of shape (rows, components). A row contributes sum(weight * (F(high) - F(low)) / step).

    A row's used components come first, finest step first. The rest have weight 0 and repeat the first.
    """

    low: Floats
    high: Floats
    step: Floats
    weight: Floats


@dataclass(frozen=True)
class Rounding:
    """What was learnt about the rounding. No steps means the plain density."""

    steps: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()  # of the rows, or with `by_subject` of the subjects
    by_subject: bool = False
    strays: bool = False  # the finest step serves only the rows that no other step divides
    written_in: float = 0.0  # the grid that multiples were cut to, as 0.01 where 1/3 is 0.33; 0 for none
    precision: float = EXACT  # the relative error allowed in an amount
    source: Literal["found", "given", "off"] = "found"

    def describe(self) -> str:
        if not self.steps:
            return "switched off" if self.source == "off" else "none found"
        skip = int(self.strays)
        steps, shares = self.steps[skip:], self.shares[skip:]
        if len(steps) == 1:
            text = f"steps of {_step_text(steps[0])}"
        else:
            *finer, last = (f"{_step_text(s)} ({_percent(p)})" for s, p in zip(steps, shares, strict=True))
            text = f"steps of {', '.join(finer)} and {last}, mixed by {'subject' if self.by_subject else 'row'}"
        if self.strays:
            text += f"; {_percent(self.shares[0])} of amounts fit no such step and are taken as written"
        return text + (", as given" if self.source == "given" else "")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"steps": list(self.steps), "shares": list(self.shares)}

    @classmethod
    def from_dict(cls, d: dict[str, Any]) -> "Rounding":
        return replace(cls(**d), steps=tuple(d["steps"]), shares=tuple(d["shares"]))

    def intervals(self, amounts: Floats, subject: Integers, *, positive: bool) -> Intervals:
        """The intervals of any whole subjects' amounts. Without steps there are no components."""
        if not self.steps or not len(amounts):
            return Intervals(*np.zeros((4, len(amounts), min(len(self.steps), 1))))
        values = np.unique(amounts)
        value = np.searchsorted(values, amounts)
        steps = np.array(self.steps)
        likelihoods = self._likelihoods(values)
        index = np.rint(values[:, None] / steps)
        if positive:
            likelihoods[index < 1] = 0
        off_grid = likelihoods.sum(axis=1) == 0
        if self.strays:
            likelihoods[likelihoods[:, 1:].any(axis=1), 0] = 0

        centre = index * steps
        centre[off_grid, 0] = values[off_grid]
        low, high = centre - steps / 2, centre + steps / 2
        if positive:
            low = np.where((index == 1) & ~off_grid[:, None], 0, np.maximum(low, 0))

        weight = likelihoods * np.maximum(self.shares, 1e-100)
        weight[off_grid, 0] = 1
        weight[weight < _LEAST_WEIGHT * weight.sum(axis=1, keepdims=True)] = 0
        weight /= weight.sum(axis=1, keepdims=True)
        if self.by_subject:
            own = self._subjects_steps(likelihoods > 0, value, subject)
            if (own >= 0).all():
                rung, ones = own[:, None], np.ones((len(amounts), 1))
                return Intervals(low[value[:, None], rung], high[value[:, None], rung], steps[rung], ones)
            weight = np.where(own[:, None] >= 0, own[:, None] == np.arange(len(steps)), weight[value])
            low, high, value = low[value], high[value], np.arange(len(amounts))

        order = np.argsort(weight == 0, axis=1, kind="stable")[:, : np.count_nonzero(weight, axis=1).max()]
        weight = np.take_along_axis(weight, order, axis=1)
        order = np.where(weight > 0, order, order[:, :1])
        low, high = np.take_along_axis(low, order, axis=1), np.take_along_axis(high, order, axis=1)
        return Intervals(*(table.take(value, axis=0) for table in (low, high, steps[order], weight)))

    def _likelihoods(self, values: Floats) -> Floats:
        """For each value and step, the step's size if it divides the value, and otherwise zero."""
        table = np.empty((len(values), len(self.steps)))
        unit = self.written_in
        written = Grid(unit, self.precision).holds(values) if unit else False
        for rung, step in enumerate(self.steps):
            if unit and step > 0.8 * unit:
                table[:, rung] = written * unit * concentration(np.rint(values / unit), step / unit)
            else:
                table[:, rung] = step * Grid(step, self.precision).holds(values)
        return table

    def _subjects_steps(self, divides: Flags, value: Integers, subject: Integers) -> Integers:
        """For each row, the coarsest step in use that divides all its subject's amounts; -1 for none."""
        rungs = np.arange(len(self.steps))
        in_use = (np.array(self.shares) > 0) & (rungs >= self.strays)
        patterns = ((divides & in_use) @ (1 << rungs))[value]
        starts = subject_starts(subject)
        # A stray has no say in its subject's step.
        common = np.bitwise_and.reduceat(np.where(patterns > 0, patterns, -1), starts)
        coarsest = np.frexp(np.maximum(common, 0))[1].astype(np.int64) - 1
        return np.where(patterns > 0, np.repeat(coarsest, np.diff(starts, append=len(value))), -1)


def find_rounding(amounts: Floats, subject: Integers, requested: object = "auto") -> Rounding:
    """Learn the rounding from the amounts alone. `subject` holds nondecreasing integer codes.

    `requested` is "auto", 0 for the plain density, a step, or a sequence of steps.
    """
    steps = None if isinstance(requested, str) and requested == "auto" else _requested_steps(requested)
    if steps == ():
        return Rounding(source="off")
    values, counts = np.unique(amounts, return_counts=True)
    if steps is not None:
        rounding = _check_given(steps, values)
        return _with_shares(rounding, values, counts, np.searchsorted(values, amounts), subject)

    grid = find_grid(values, counts) if len(amounts) >= _LEAST_AMOUNTS else None
    if grid is None:
        return Rounding()
    held = grid.holds(values)
    positions, first = np.unique(np.rint(values[held] / grid.unit), return_index=True)
    on_grid = slice(None) if held.all() else grid.holds(amounts)
    value = _index_of(np.rint(amounts[on_grid] / grid.unit), positions)
    digits = Digits.count(positions, value, subject[on_grid])
    multiples = choose_steps(digits, tenths=grid.unit == 0.1)
    if _too_fine_to_matter(digits, multiples):
        return Rounding()

    found = tuple(tidy(float(multiple) * grid.unit) for multiple in multiples)
    rounding = Rounding(found, written_in=grid.unit, precision=grid.precision)
    rounding = _with_shares(rounding, values[held][first], digits.counts, value, subject[on_grid])
    return rounding if held.all() else _with_strays(rounding, values[~held], counts[~held].sum() / len(amounts))


def _requested_steps(requested: object) -> tuple[float, ...]:
    given = requested.tolist() if isinstance(requested, np.ndarray) else requested
    entries = list(given) if isinstance(given, Sequence) and not isinstance(given, str | bytes) else [given]
    steps = [float(step) for step in entries if isinstance(step, Real) and not isinstance(step, bool)]
    if len(entries) == 1 and steps == [0]:
        return ()
    if not steps or len(steps) < len(entries) or not all(isfinite(step) and step > 0 for step in steps):
        raise InputError(
            f'rounding={requested!r} is not understood. Use "auto", 0 for the plain density, '
            "a positive step such as 0.5, or a list of steps such as [10, 30, 60]."
        )
    if len(set(steps)) > _MOST_GIVEN_STEPS:
        raise InputError(f'rounding lists {len(steps)} steps. Give at most {_MOST_GIVEN_STEPS}, or use "auto".')
    return tuple(sorted(set(steps)))


def _check_given(steps: tuple[float, ...], values: Floats) -> Rounding:
    """The strictest meaning of "divides" under which every value fits a given step."""
    for precision in PRECISIONS:
        rounding = Rounding(steps, precision=precision, source="given")
        fits = rounding._likelihoods(values).any(axis=1)
        if fits.all():
            return rounding
    written = decimal_grid(values)
    if written is not None and written.unit < 1:
        rounding = replace(rounding, written_in=written.unit, precision=written.precision)
        fits = rounding._likelihoods(values).any(axis=1)
        if fits.all():
            return rounding
    misfits = values[~fits]
    others = f", nor are {len(misfits) - 1:,} other values" if len(misfits) > 1 else ""
    raise InputError(
        f"The amount {misfits[0]:.12g} is not a multiple of {' or '.join(map(_step_text, steps))}{others}. "
        'Add a finer step to rounding, or use rounding="auto" to find the steps, or 0 for the plain density.'
    )


def _index_of(rows: Floats, positions: Floats) -> Integers:
    """Each row's index in the ascending whole `positions`. For millions of rows a table beats a search."""
    span = min(int(positions[-1] - positions[0]) + 1, len(rows))
    table = np.searchsorted(positions, positions[0] + np.arange(span))
    offsets = (rows - positions[0]).astype(np.int64)
    index = table.take(offsets, mode="clip")
    beyond = offsets >= span
    index[beyond] = np.searchsorted(positions, rows[beyond])
    return index


def _too_fine_to_matter(digits: Digits, multiples: Floats) -> bool:
    """Six or more significant digits, a spread of many steps, and no heaps at a step that is much coarser."""
    order = np.argsort(np.abs(digits.positions))
    sizes, counts = np.abs(digits.positions)[order], digits.counts[order]
    if weighted_quantile(sizes, counts, 0.5) < VERY_MANY_STEPS * multiples[0]:
        return False
    lower, upper = (weighted_quantile(digits.positions, digits.counts, share) for share in (0.1, 0.9))
    return all(
        min(upper - lower, weighted_quantile(sizes, counts * (concentration(sizes, step) > 0), 0.5)) > 500 * step
        for step in multiples
    )


def _with_shares(rounding: Rounding, values: Floats, counts: Integers, value: Integers, subject: Integers) -> Rounding:
    steps = np.array(rounding.steps)
    if len(steps) == 1 or not len(values):
        return replace(rounding, shares=(1 / len(steps),) * len(steps))
    likelihoods = rounding._likelihoods(values)
    shares, _ = fit_shares(*pool_rows(likelihoods / steps[0], counts))
    strays = bool(rounding.source == "found" and shares[0] < STRAY_SHARE and steps[0] == rounding.written_in)
    skip = int(strays)
    divides = likelihoods[:, skip:] > 0
    regular = (divides.sum(axis=1) > 0)[value] if strays else slice(None)
    of_subjects = shares_by_subject(steps[skip:], divides, value[regular], subject[regular])
    if of_subjects is not None:
        shares[skip:] = of_subjects * (1 - shares[:skip].sum())
    return replace(rounding, shares=tuple(shares.tolist()), by_subject=of_subjects is not None, strays=strays)


def _with_strays(rounding: Rounding, strays: Floats, share: float) -> Rounding:
    """Add a step so fine that values off the grid get their density, yet wide enough for floating point."""
    sizes = np.abs(strays)
    step = min(max(min(rounding.written_in, sizes.min()) / 1000, sizes.max() * 1e-9), rounding.written_in / 10)
    skip = int(rounding.strays)
    shares = [float(1 - share) * each for each in rounding.shares]
    return replace(
        rounding,
        steps=(float(step), *rounding.steps[skip:]),
        shares=(float(share) + sum(shares[:skip]), *shares[skip:]),
        strays=True,
    )


def _step_text(step: float) -> str:
    text = f"{step:.6g}" if step < 1e5 else f"{step:.0f}"
    is_fraction = step < 1 and float(text) != step and abs(1 / step - round(1 / step)) < 1e-9
    return f"1/{round(1 / step)}" if is_fraction else text


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{share:.0%}"

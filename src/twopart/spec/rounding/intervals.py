"""The record of a rounding, and the intervals that rounded amounts stand for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from twopart.spec.rounding.grid import EXACT, Flags, Floats, Grid, Integers, concentration
from twopart.spec.shards import first_rows

_LEAST_WEIGHT = 0.005  # a lighter component of a row costs as much as any other, and changes nothing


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
    """What was learned about the rounding. No steps means the plain density."""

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
            text = f"steps of {step_text(steps[0])}"
        else:
            *finer, last = (f"{step_text(s)} ({_percent(p)})" for s, p in zip(steps, shares, strict=True))
            text = f"steps of {', '.join(finer)} and {last}, mixed by {'subject' if self.by_subject else 'row'}"
        if self.strays:
            text += f"; {_percent(self.shares[0])} of amounts fit no such step and are taken as written"
        return text + (", as given" if self.source == "given" else "")

    def intervals(self, amounts: Floats, subject: Integers, *, positive: bool) -> Intervals:
        """The intervals of any whole subjects' amounts. Without steps there are no components."""
        if not self.steps or not len(amounts):
            return Intervals(*np.zeros((4, len(amounts), min(len(self.steps), 1))))
        values = np.unique(amounts)
        value = np.searchsorted(values, amounts)
        steps = np.array(self.steps)
        likelihoods = self.likelihoods(values)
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

    def likelihoods(self, values: Floats) -> Floats:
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
        starts = first_rows(subject)
        # A stray has no say in its subject's step.
        common = np.bitwise_and.reduceat(np.where(patterns > 0, patterns, -1), starts)
        coarsest = np.frexp(np.maximum(common, 0))[1].astype(np.int64) - 1
        return np.where(patterns > 0, np.repeat(coarsest, np.diff(starts, append=len(value))), -1)


def step_text(step: float) -> str:
    text = f"{step:.6g}" if step < 1e5 else f"{step:.0f}"
    is_fraction = step < 1 and float(text) != step and abs(1 / step - round(1 / step)) < 1e-9
    return f"1/{round(1 / step)}" if is_fraction else text


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else f"{share:.0%}"

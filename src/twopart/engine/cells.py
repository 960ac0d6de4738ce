"""Merge a subject's rows that the model cannot tell apart, and describe each such cell to the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from twopart.engine import columns as col
from twopart.engine.families import Family
from twopart.engine.inertia import gap_columns

# The working model needs two finite ends, so it sees an interval from zero as this long on the log scale.
_WORKING_LENGTH_FROM_ZERO = 1.5
FIXED_PART = -1


class Channel(NamedTuple):
    """How one predictor or loading arises on each row; see `kernel`."""

    predictor: int  # LOCATION, SCALE or THIRD
    effect: int  # whose loading on that predictor this is, or FIXED_PART
    base: np.ndarray  # (rows,)
    design: np.ndarray  # (rows, count)
    first: int


class Coupling(NamedTuple):
    """The columns MARGINAL and LIFT; see `engine.coupling`."""

    marginal: bool = False
    lift: float = 0.0


class Intervals(Protocol):
    """Rounded amounts, each (rows, components): a row's likelihood is Σ weight · P(low < y ≤ high) / step."""

    @property
    def low(self) -> np.ndarray: ...
    @property
    def high(self) -> np.ndarray: ...
    @property
    def step(self) -> np.ndarray: ...
    @property
    def weight(self) -> np.ndarray: ...


@dataclass(frozen=True)
class CellTable:
    subject: np.ndarray  # (cells,), nondecreasing; in a three-level model, the wave
    data: np.ndarray  # (cells, columns)
    channels: np.ndarray  # (channels, 5)
    wrapping: int = 0  # the first of the columns for inertia or a coupling
    tails: int = 0  # the first of the columns on censoring
    response: np.ndarray | int = 0  # each cell's, nondecreasing within a subject
    coupled: bool = False

    @property
    def hidden(self) -> np.ndarray:
        """Each cell's zeros that an amount may explain."""
        return self.data[:, self.wrapping + col.HIDDEN] if self.coupled else np.zeros(len(self.subject))

    @property
    def censored(self) -> np.ndarray:
        return self.data[:, self.tails + col.CENSORED] > 0 if self.tails else np.zeros(len(self.subject), dtype=bool)


def stacked(tables: Sequence[CellTable]) -> CellTable:
    """Several responses' cells. Each keeps its own columns of covariates, which are zero on the others' cells."""
    if len(tables) == 1:
        return tables[0]
    pieces = []
    for each in tables:
        covariates = int(each.channels[:, 2].min(initial=each.data.shape[1]))
        tails = each.tails or covariates
        pieces.append(np.split(each.data, [each.wrapping or tails, tails, covariates], axis=1))
    widths = [max(own[k].shape[1] for own in pieces) for k in range(3)]
    starts = np.cumsum([0, *widths, *(own[3].shape[1] for own in pieces)])
    response = np.repeat(range(len(tables)), [len(each.subject) for each in tables])
    data, channels = np.zeros((len(response), starts[-1])), []
    for number, (each, own) in enumerate(zip(tables, pieces, strict=True)):
        for start, piece in zip([*starts[:3], starts[3 + number]], own, strict=True):
            data[response == number, start : start + piece.shape[1]] = piece
        moved = starts[3 + number] - (each.data.shape[1] - own[3].shape[1])
        channels.append(each.channels + np.array([0, 0, moved, 0, 0]))
    order = np.argsort(subject := np.concatenate([each.subject for each in tables]), kind="stable")
    wrapping, tails = (int(starts[k]) * (widths[k] > 0) for k in (1, 2))
    coupled = any(each.coupled for each in tables)
    return CellTable(subject[order], data[order], np.concatenate(channels), wrapping, tails, response[order], coupled)


def _merge(subject: np.ndarray, columns: np.ndarray, priority: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cell, and each cell's first row. A subject's cells come in order of `priority`."""
    key = columns @ np.sqrt(np.arange(2, columns.shape[1] + 2) + np.pi)
    order = np.lexsort((key, subject) if priority is None else (key, priority, subject))
    ordered = columns[order]
    new = np.ones(len(order), dtype=bool)
    new[1:] = (np.diff(subject[order]) != 0) | (ordered[1:] != ordered[:-1]).any(axis=1)
    cell = np.empty(len(order), dtype=np.int64)
    cell[order] = np.cumsum(new) - 1
    return cell, order[new]


def _covariates(channels: Sequence[Channel], rows: int) -> np.ndarray:
    return np.column_stack([np.empty((rows, 0)), *(part for c in channels for part in (c.base, c.design))])


def _table(subject: np.ndarray, outcome: np.ndarray, covariates: np.ndarray, channels: Sequence[Channel]) -> CellTable:
    described, column = [], outcome.shape[1]
    for channel in channels:
        described.append((channel.predictor, channel.effect, column, channel.first, channel.design.shape[1]))
        column += 1 + channel.design.shape[1]
    return CellTable(subject, np.hstack([outcome, covariates]), np.array(described, dtype=np.int64).reshape(-1, 5))


def occurrence_cells(subject: np.ndarray, occurred: np.ndarray, channels: Sequence[Channel]) -> CellTable:
    covariates = _covariates(channels, len(subject))
    cell, first = _merge(subject, covariates, None)
    counts = np.column_stack([np.bincount(cell, occurred), np.bincount(cell, ~occurred)])
    return _table(subject[first], counts, covariates[first], channels)


def amount_cells(
    subject: np.ndarray,
    amounts: np.ndarray,
    intervals: Intervals | None,
    channels: Sequence[Channel],
    family: Family,
    gaps: np.ndarray | None = None,
    limits: tuple[float | None, float | None] = (None, None),
    coupling: Coupling | None = None,
) -> CellTable:
    """With `gaps` since the last amount, each row is a cell, and they keep their order.

    Of the `limits`, an amount of zero is below the first, and one at the second may be more.
    """
    covariates, (lower, cap) = _covariates(channels, len(subject)), limits
    side = 1.0 * (amounts == cap) - (amounts == 0) * (lower is not None)
    hidden = (amounts == 0) & (coupling is not None)
    amounts = np.where(side < 0, lower or 0.0, amounts)
    if gaps is not None:
        cell = first = np.arange(len(subject))
    else:
        # Lanes work in step, so costly cells are put first in every subject.
        kind = np.where(hidden | (side < 0), 3, 2 * (side > 0))
        cost, keys = 100 * kind, [kind] if family.pools and intervals is None else [kind, amounts]
        if intervals is not None:
            cost += np.count_nonzero(intervals.weight, axis=1) + 10 * (intervals.low == 0).any(axis=1)
        columns = np.column_stack([covariates, *keys[0 if kind.any() else 1 :]])
        cell, first = _merge(subject, columns, -cost if cost.any() else None)
    outcome, wrapping, tails = describe_cells(amounts, intervals, cell, first, family), 0, 0
    counts = outcome[:, col.COUNT]
    if gaps is not None:
        wrapping, outcome = outcome.shape[1], np.hstack([outcome, gap_columns(gaps)])
    elif coupling is not None:
        own = np.tile([1.0, 0.0, 0.0, *coupling], (len(first), 1))
        own[:, col.HIDDEN] = counts * hidden[first]
        wrapping, outcome = outcome.shape[1], np.hstack([outcome, own])
    if side.any():
        # A rounded amount reaches the cap from the lower end of its interval.
        bound = amounts[first] if intervals is None else (intervals.low[first] * intervals.weight[first]).sum(axis=1)
        bound = bound if family.counts else np.maximum(family.transform(bound), col.UNBOUNDED)
        own = np.column_stack([counts, bound, side[first]]) * (side[first, None] != 0)
        tails, outcome = outcome.shape[1], np.hstack([outcome, own])
    table = _table(subject[first], outcome, covariates[first], channels)
    return replace(table, wrapping=wrapping, tails=tails, coupled=coupling is not None)


def describe_cells(
    amounts: np.ndarray, intervals: Intervals | None, cell: np.ndarray, first: np.ndarray, family: Family
) -> np.ndarray:
    """From each row's `cell`, and each cell's `first` row."""
    counts = np.bincount(cell)
    if intervals is None:
        return np.column_stack([counts, *family.describe(amounts, cell, counts)])
    outcome = _describe_intervals(intervals, first, family)
    outcome[:, col.COUNT] = counts
    return outcome


def _describe_intervals(intervals: Intervals, rows: np.ndarray, family: Family) -> np.ndarray:
    low, high = family.transform(intervals.low[rows]), family.transform(intervals.high[rows])
    weight = intervals.weight[rows] / intervals.step[rows]
    components = low.shape[1]
    # One component more than is used, so that the kernel's loop always meets a weight of zero.
    outcome = np.zeros((len(rows), col.INTERVALS + 3 * (components + 1)))
    for place, values in enumerate((np.maximum(low, col.UNBOUNDED), high, weight)):
        outcome[:, col.INTERVALS + place : -3 : 3] = values
    outcome[:, col.LOWEST], outcome[:, col.HIGHEST] = (
        np.maximum(low.min(axis=1), col.UNBOUNDED),
        high.max(axis=1),
    )

    length = np.where(np.isinf(low), _WORKING_LENGTH_FROM_ZERO, high - low)
    middle, mass = high - length / 2, weight * length
    total = mass.sum(axis=1)
    centre = outcome[:, col.CENTRE] = (mass * middle).sum(axis=1) / total
    outcome[:, col.BLUR] = (mass * (length**2 / 12 + (middle - centre[:, None]) ** 2)).sum(axis=1) / total
    outcome[:, col.LOG_JACOBIAN] = np.log(total)
    near, far = centre[:, None] - high, centre[:, None] - high + length
    near_power, far_power = weight * near**2 / 2, weight * far**2 / 2
    for k in range(2, col.LAST_MOMENT + 1):
        near_power, far_power = near_power * near / (k + 1), far_power * far / (k + 1)
        outcome[:, col.MOMENTS + k - 2] = (far_power - near_power).sum(axis=1) / total
    return outcome

"""What a lasting change in the covariates comes to, once a lagged response has passed it on.

Given a row's covariates and a subject's effects, the responses are a Markov chain. On a grid of responses, its
stationary distribution gives the long-run figure. The immediate one keeps the distribution that the row before gives.
Each is found as a multiple of a calibrated figure that is integrated exactly: that with `settled_lags` held constant,
or else the immediate one with the rows' own lags.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.columns import with_columns
from twopart.data.lags import filled
from twopart.data.rows import Rows
from twopart.data.time_order import evaluator_of
from twopart.engine.roots import triangular_root
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.formula.expressions import lag_arguments, names
from twopart.model.covariates import covariate_behind
from twopart.model.regressions import Regressions
from twopart.model.response import has_amount
from twopart.model.specification import Specification
from twopart.prediction.chosen_rows import regressions_for
from twopart.prediction.measures import Amount, Measure
from twopart.prediction.questions.question import Question, joined
from twopart.prediction.responses.carrying import own_lags, previous_of, with_constant_lags
from twopart.prediction.scenarios import Averaging, By, averaged_rows, averaging_over, table, with_values
from twopart.prediction.subjects import standard_points

IMMEDIATE, LONG_RUN, BOTH = "immediate", "long-run", "both"
MEANINGS = {
    IMMEDIATE: "An immediate figure holds the previous response as it was.",
    LONG_RUN: "A long-run figure is for covariates that stay as they are set, with all that then carries over.",
}
_SHARES = np.r_[0.02, np.linspace(0.05, 0.95, 13), 0.975, 0.99, 0.997]  # of the amounts below each edge of the grid
_TRANSITIONS, _MOST_POINTS, _FEWEST_POINTS = 300_000, 4096, 64

_FINENESS = 8  # the figures have so many times the points that their derivatives do

_PLACE = "`place`"

Version = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class Horizons:
    """What a question asks of a lagged response."""

    spec: Specification
    rows: Rows | None  # those to average over, if their lags matter
    wanted: tuple[str, ...]  # none without such a lag, or if nothing is moved
    settled: bool  # lags come from the model

    @classmethod
    def of(
        cls,
        estimate: Estimate,
        fitted: Rows | None,
        data: Any,
        measure: Measure,
        moved: Sequence[str],
        asked: Any,
        usual: str,
    ) -> Horizons:
        """`usual` is for when nothing is `asked`."""
        if asked is not None and (not isinstance(asked, str) or asked not in (IMMEDIATE, LONG_RUN, BOTH)):
            raise InputError(f"horizon must be {IMMEDIATE!r}, {LONG_RUN!r} or {BOTH!r}, not {asked!r}.")
        spec, rows = estimate.spec, None
        if not own_lags(spec):
            return cls(spec, None, (), False)
        if own_lags(spec).keys() - {covariate_behind(spec, name) for name in moved}:
            later = bool(moved) and not (usual == LONG_RUN and _times(spec) & set(moved))
            rows = averaged_rows(estimate, fitted, data, "An average with a lagged response", later)
        if (reason := _why_only_immediate(spec, rows, measure, moved)) and asked not in (None, IMMEDIATE):
            raise InputError(f"There is no long-run figure {reason}. Ask for horizon={IMMEDIATE!r}, or use forecast().")
        asked = IMMEDIATE if reason else asked or (usual if moved else None)
        wanted = (IMMEDIATE, LONG_RUN) if asked == BOTH else (asked,) if asked and (moved or not reason) else ()
        return cls(spec, rows, wanted, bool(spec.settled_lags) and not reason)

    def averaging(self, data: Any, varying: Sequence[str], by: By) -> Averaging | None:
        if self.rows is None:
            return None
        frame = with_constant_lags(self.spec, self.rows.frame) if self.settled else self.rows.frame
        return averaging_over(replace(self.rows, frame=frame), data, varying, by)

    def completed(self, setting: dict[str, Any]) -> dict[str, Any]:
        """A time makes every row a first one, if it had only those; and otherwise none."""
        if self.rows is None or not (times := sorted(_times(self.spec) & setting.keys())):
            return setting
        frame = self.rows.frame
        then = frame[(frame[times] == with_values(self.spec, frame, setting)[times].astype(object)).all(axis=1)]
        return setting | {mark: float(len(then) > 0 and then[mark].all()) for mark in self.spec.first_columns}

    def question(self, held: Question, carried: Callable[[bool, Estimate], Integrals]) -> Question:
        """From the one with the lags `held`, and what is `carried` with or without lasting."""

        def at(name: str) -> Question:
            own = partial(carried, name == LONG_RUN) if self.settled or name == LONG_RUN else held.integrals
            labels = table({}, held.labels, {"horizon": name}) if self.wanted else held.labels
            return replace(held, labels=labels, integrals=own)

        if not self.wanted:
            return at(IMMEDIATE)
        notes = (*held.notes, *map(MEANINGS.__getitem__, self.wanted))
        return replace(joined(list(map(at, self.wanted))), apart=("horizon",), notes=notes)


def _times(spec: Specification) -> set[str]:
    return set(names(lag_arguments(call)["time"] for call in own_lags(spec).values()))


def _why_only_immediate(spec: Specification, rows: Rows | None, measure: Measure, moved: Sequence[str]) -> str:
    lagged = own_lags(spec)
    if {covariate_behind(spec, name) for name in moved} & {*lagged, spec.response}:
        return "when the previous response is itself set"
    if not (measure.is_linear or measure.is_mean):
        return "of this kind"
    if len({(spec.learned[text]["unit"], spec.learned[text]["step"]) for text in lagged}) > 1:
        return "with lags of several steps"
    if spec.subject_means and any(spec.response in name for name in spec.subject_means):
        return "with a subject's mean of the response"
    return "" if rows is not None and spec.response in rows.frame else f"without a column {spec.response}"


@dataclass(frozen=True)
class _States:
    """Responses that stand for ranges of them. In a two-part model the first is zero."""

    y: np.ndarray
    edges: np.ndarray  # between the amounts' ranges

    @classmethod
    def of(cls, spec: Specification, frame: pd.DataFrame) -> _States:
        y = frame[spec.response].dropna().to_numpy(dtype=float)
        amounts = np.sort(y[has_amount(y, spec.has_zeros)])
        starts = np.unique(np.searchsorted(amounts, np.quantile(amounts, _SHARES, method="lower"), side="right"))
        starts = starts[starts < len(amounts)]
        runs = np.split(amounts, starts)
        y = np.array([run[np.argmin(np.abs(run - run.mean()))] for run in runs])
        # Where the lags tell only whether there was an amount, one state serves for all of them.
        lags = _lags_of(spec, with_columns(frame.iloc[np.zeros(len(y), dtype=int)], {spec.response: y}))
        if all(len(pd.unique(column)) == 1 for column in lags.values()):
            y, starts = y[:1], starts[:0]
        return cls(np.r_[[0.0] * spec.has_zeros, y], (amounts[starts - 1] + amounts[starts]) / 2)


def _lags_of(spec: Specification, frame: pd.DataFrame) -> dict[str, Any]:
    """Those that rows would pass on."""
    given = evaluator_of(frame, spec.learned, spec.context)
    columns = {text: given.column(lag_arguments(call)["x"]) for text, call in own_lags(spec).items()}
    return {
        text: each if isinstance(each, pd.Categorical) else np.asarray(each, float) for text, each in columns.items()
    }


class LongRun:
    """For each group, some rows that stand for it, each with a subject's effects."""

    def __init__(
        self, horizons: Horizons, data: Any, by: By, measure: Measure, typical: bool, fineness: int = 1
    ) -> None:
        spec, rows, self._settled = horizons.spec, horizons.rows, horizons.settled
        assert rows is not None
        self._spec, self._measure, self._states = spec, replace(measure, floored=None), _States.of(spec, rows.frame)
        numbered = replace(rows, frame=with_columns(rows.frame, {_PLACE: np.arange(len(rows.y))}))
        over = averaging_over(numbered, data, [_PLACE], by)
        self._groups = len(over.keys)
        count = int(np.clip(_TRANSITIONS / len(self._states.y) ** 2 / self._groups, _FEWEST_POINTS, _MOST_POINTS))
        count *= fineness
        self._finer = partial(LongRun, horizons, data, by, measure, typical, _FINENESS)
        # The weights of each group sum to 1, so even steps through them all give each group its share.
        steps = (np.arange(count * self._groups) + 0.5) / count
        places = over.frame[_PLACE].to_numpy()[np.searchsorted(np.cumsum(over.weights), steps)]
        timed = _times(spec) <= set(rows.frame)
        every = np.arange(len(rows.y))
        before, after = previous_of(spec, rows, next(iter(own_lags(spec).values()))) if timed else every, every.copy()
        after[before[before >= 0]], before = every[before >= 0], np.where(before < 0, every, before)
        # Covariates that are not set change from row to row, so the past has those of a neighbour that has a lag.
        first = rows.frame[spec.first_columns].to_numpy().any(axis=1)
        past = np.where(first[before] | (before == every), after, before)
        self._frame, self._before, self._past = (rows.frame.iloc[each[places]] for each in (every, before, past))
        self._normal = np.tile(standard_points(count, len(spec.effects)), (self._groups, 1)) * (not typical)

    def _regressions(self, estimate: Estimate, frame: pd.DataFrame) -> Regressions:
        """Of each row after each state."""
        y = self._states.y
        frame = frame.iloc[np.arange(len(frame)).repeat(len(y))].reset_index(drop=True)
        lags = _lags_of(self._spec, with_columns(frame, {self._spec.response: np.resize(y, len(frame))}))
        first = frame[self._spec.first_columns].to_numpy().any(axis=1)
        lags |= {
            text: filled(lags[text], first, fill) for text, fill in self._spec.settled_lags.items() if text in lags
        }
        return regressions_for(estimate, with_columns(frame, lags))

    def _predictors(self, rows: Regressions, values: np.ndarray) -> tuple[np.ndarray, ...]:
        z = self._normal @ triangular_root(rows.layout.covariance.correlations(values)).T
        occurrence, location, scale = np.nan_to_num(rows.given(values, z.repeat(len(rows) // len(z), axis=0))).T
        return self._spec.occurrence.at(occurrence, location, scale, rows.layout.shape(values))

    def _stationary(self, rows: Regressions, values: np.ndarray) -> np.ndarray:
        """The chance of each row's each state."""
        (chance, location, scale, shape), size = self._predictors(rows, values), len(self._states.y)
        below = np.zeros((len(chance), 0))
        if len(self._states.edges):
            below = self._measure.family.with_shape(shape).cdf(self._states.edges, location[:, None], scale[:, None])
        moves = chance[:, None] * np.diff(np.nan_to_num(below), prepend=0.0, append=1.0)
        moves = np.column_stack([1 - chance, moves]) if self._spec.has_zeros else moves
        system = np.eye(size) * (1 + 1e-12) - moves.reshape(-1, size, size).swapaxes(1, 2) + 1.0
        return np.linalg.solve(system, np.ones((len(system), size, 1))).ravel()

    def _figures(self, rows: Regressions, values: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        """(2, groups): the mean chance and measure, the rows having these `shares`."""
        chance, *amounts = self._predictors(rows, values)
        figure = self._measure.given(chance, *amounts) * (chance if isinstance(self._measure, Amount) else 1.0)
        return (
            (np.array([chance, figure]) * shares).reshape(2, self._groups, -1).sum(axis=2)
            * self._groups
            / len(self._frame)
        )

    def carried(self, estimate: Estimate, versions: Sequence[Version], lasting: bool) -> Integrals:
        """For the chance and then the measure, by version and group: the figure over that with the lags held.

        In a one-part normal model it is their difference.
        """
        gains, size = self._gains(estimate, versions, lasting), len(estimate.layout)
        error = self._finer()._gains(estimate, versions, lasting)(estimate.values) - gains(estimate.values)
        root = estimate.uncertainty.root * (np.arange(len(estimate.values)) < size)[:, None]
        return Integrals.differenced(lambda values: gains(values) + error, root, len(self._frame), tangent_only=True)

    def _gains(
        self, estimate: Estimate, versions: Sequence[Version], lasting: bool
    ) -> Callable[[np.ndarray], np.ndarray]:
        own, size = self._regressions(estimate, self._before), len(estimate.layout)
        frames = [version(self._frame) for version in versions]
        others = [self._regressions(estimate, frame) for frame in frames]
        pasts = [self._regressions(estimate, version(self._past)) if lasting else own for version in versions]
        constant = [regressions_for(estimate, with_constant_lags(self._spec, frame)) for frame in frames]

        @np.errstate(all="ignore")
        def gains(values: np.ndarray) -> np.ndarray:
            values, found = values[:size], []
            before = 1.0 if lasting and self._settled else self._stationary(own, values)
            for rows, past, held in zip(others, pasts, constant, strict=True):
                base = self._figures(held, values, 1.0) if self._settled else self._figures(rows, values, before)
                found.append([base, self._figures(rows, values, self._stationary(past, values) if lasting else before)])
            base, carried = np.transpose(found, (1, 2, 0, 3))
            gain = np.nan_to_num(carried / base, nan=1.0)
            if isinstance(self._measure, Amount) and not self.additive:
                gain[1] /= gain[0]
            return np.r_[gain[0].ravel(), (carried[1] - base[1] if self.additive else gain[1]).ravel()]

        return gains

    @property
    def additive(self) -> bool:
        return self._measure.is_mean and not (self._spec.positive or self._spec.has_zeros)

    def levels(self, held: Integrals, gains: Integrals) -> Integrals:
        def combined(found: np.ndarray) -> np.ndarray:
            level, _, gain = np.split(found, 3)
            return level + gain if self.additive else level * gain

        return Integrals.stacked([held, gains]).then(combined)

    def effects(self, held: Integrals, level: Integrals, gains: Integrals, distances: np.ndarray) -> Integrals:
        """`gains` are of all the moves' starts and then their ends, and `level` is the `held` one half way."""
        per_distance = 1 / distances.repeat(self._groups)[:, None]

        def combined(found: np.ndarray) -> np.ndarray:
            count = len(per_distance)
            effects, (middle, *often, start, end) = found[: -5 * count], np.split(found[-5 * count :], 5)
            if self.additive:
                return effects + (end - start) * per_distance
            effects = effects.reshape(count, -1, found.shape[1]) * ((start + end) / 2)[:, None]
            indirect = middle * (end - start) * per_distance
            by_chance = middle * (start + end) * (often[1] - often[0]) / (often[0] + often[1]) * per_distance
            shares = np.stack([indirect, by_chance, indirect - by_chance], axis=1)
            return (effects + shares[:, : effects.shape[1]]).reshape(-1, found.shape[1])

        return Integrals.stacked([held, level, gains]).then(combined)

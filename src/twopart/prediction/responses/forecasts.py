"""Each subject's future responses and their total, by simulation.

A path has its own parameters, effects and responses, so intervals hold all three kinds of uncertainty.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from twopart.checks import check_level
from twopart.data.ids import read_ids
from twopart.data.rows import Rows
from twopart.data.subsets import batch_ranges, first_units, in_given_order, of_subjects, subject_batches, taken
from twopart.data.table import Table
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.model.parts import is_between
from twopart.prediction.chosen_rows import regressions_for, require_rows
from twopart.prediction.matching import Matches
from twopart.prediction.measures import Measure, choose_measure
from twopart.prediction.request import labelled
from twopart.prediction.responses.carrying import carry, own_lags, response_column
from twopart.prediction.responses.future_rows import future_rows
from twopart.prediction.responses.memory import Memory
from twopart.prediction.responses.simulation import Seed, generator, require_levels, responses
from twopart.prediction.subjects import STEP_FOR_EFFECTS, known_effects, points_without_data
from twopart.progress import waiting
from twopart.runtime import threads
from twopart.runtime.shards import first_rows

_FEWEST_PATHS, _MOST_PATHS, _PAIRS_IN_ALL, _PAIRS_AT_ONCE = 512, 4096, 2_000_000, 150_000
# A normal error larger than this in a log variance has a tail that no data support.
_VAGUEST_LOG_VARIANCE = 0.5
_FIGURES = ("estimate", "low", "high")


@dataclass(frozen=True)
class _Paths:
    values: np.ndarray  # (paths, parameters)
    z: np.ndarray  # (paths, units, effects)
    weights: np.ndarray  # (paths, units), the same for a subject's units


@waiting("forecasting")
def forecast(estimate: Estimate, fitted: Rows | None, data: Any, total: Any, level: float, seed: Seed) -> pd.DataFrame:
    spec, random, level = estimate.spec, generator(seed), check_level(level)
    if not isinstance(total, bool | np.bool_):
        raise InputError(f"total must be True or False, not {total!r}.")
    if spec.effects or spec.timing:
        require_rows(fitted, "forecast()")
    rows, starts = future_rows(spec, fitted, data)
    require_levels(spec, rows, "Forecasting")
    if total and (spec.subject is None or spec.subject not in rows.frame):
        raise InputError("total=True sums each subject's rows, so the model and the data need a column of subjects.")
    measure = choose_measure(estimate, "mean")
    count = int(np.clip(_PAIRS_IN_ALL // len(rows.y), _FEWEST_PATHS, _MOST_PATHS)) // 2 * 2
    count = _FEWEST_PATHS if spec.wave else count  # each is then a search among candidates

    def tasks() -> Iterator[tuple[Rows, _Paths, np.random.Generator]]:
        for _, batch in subject_batches(rows, np.arange(len(rows.labels))):
            paths, bounds = _paths(estimate, fitted, batch, count), np.r_[first_units(batch), batch.unit[-1] + 1]
            # Each step of a series has a fixed cost, so more subjects take it together.
            for own in batch_ranges(
                batch, _PAIRS_AT_ONCE * (10 if own_lags(spec) else 3 if spec.timing else 1) // len(paths.z)
            ):
                span = slice(bounds[own.start], bounds[own.stop])
                some = _Paths(paths.values, paths.z[:, span], paths.weights[:, span])
                yield of_subjects(batch, np.array(own)), some, random.spawn(1)[0]

    found = np.hstack(
        list(threads.in_turn(lambda task: _summarise(estimate, fitted, measure, *task, bool(total), level), tasks()))
    )
    columns = dict(zip(_FIGURES, found, strict=True))
    frame = _totals(estimate, rows, data, starts, columns) if total else in_given_order(rows, columns, data)
    title = f"Forecast {'total of ' * bool(total)}{spec.response}"
    frame.attrs |= {"title": title, "level": level, "interval": "prediction interval", "notes": estimate.caveats}
    return labelled(frame, measure)


def _totals(
    estimate: Estimate, rows: Rows, data: Any, starts: np.ndarray, columns: dict[str, np.ndarray]
) -> pd.DataFrame:
    """A row for each given person. One with a row that cannot be forecast has no total."""
    spec, firsts = estimate.spec, first_rows(rows.person)
    codes, labels = read_ids(Table(data), f"{spec.subject}:{spec.wave}" if spec.inner_people else str(spec.subject))
    own, counts = codes[rows.position[firsts]], np.bincount(rows.person)
    whole = counts == np.bincount(codes[~starts & (codes >= 0)], minlength=len(labels))[own]
    frame = pd.DataFrame(columns | {"rows": counts}, index=own)[whole].reindex(range(len(labels)))
    return frame.set_axis(labels.rename(spec.person))


def _paths(estimate: Estimate, fitted: Rows | None, rows: Rows, count: int) -> _Paths:
    uncertainty, units = estimate.uncertainty, taken(rows, first_rows(rows.unit))
    matches = Matches.of(estimate, fitted, units) if fitted is not None and estimate.spec.effects else None
    effects = (
        None if matches is None or matches.rows is None else known_effects(estimate, matches.rows, False, count, True)
    )
    values, even = uncertainty.points(count) if effects is None else effects.values, np.random.default_rng(0)
    count = len(values) if len(values) > 1 else count
    z, weights = (
        points_without_data(estimate, values, count).repeat(len(units.y), axis=1),
        np.ones((count, len(units.y))),
    )
    if inner := [k for k, effect in enumerate(estimate.spec.effects) if effect.inner]:
        z[..., inner] = z[even.permuted(np.indices(z.shape[:2])[0], axis=0), 0][..., inner]
    errors = np.zeros((count, 0))
    if len(values) == 1:
        errors = even.standard_normal((count // 2, uncertainty.root.shape[1]))
        errors = even.permutation(np.vstack([errors, -errors]))
        values = values + errors @ _tamed(estimate).T
    if matches is not None and effects is not None:
        if effects.moved_z is not None:
            effects.z[:] += np.tensordot(errors, (effects.moved_z[1:] - effects.moved_z[0]) / STEP_FOR_EFFECTS, 1)
        matches.fill(z, effects.z)
        weights[:, matches.places] = effects.weights[:, matches.units]
    return _Paths(values, z, weights / weights.sum(axis=0))


def _tamed(estimate: Estimate) -> np.ndarray:
    root = estimate.uncertainty.root
    limits = [_VAGUEST_LOG_VARIANCE if is_between(part) else np.inf for part, _ in estimate.layout.names]
    return root / np.maximum(np.linalg.norm(root, axis=1) / limits, 1.0)[:, None]


@np.errstate(all="ignore")
def _summarise(
    estimate: Estimate,
    fitted: Rows | None,
    measure: Measure,
    rows: Rows,
    paths: _Paths,
    random: np.random.Generator,
    total: bool,
    level: float,
) -> np.ndarray:
    """(3, rows or people)."""
    spec, values, count = estimate.spec, paths.values, len(paths.values)
    means, habits = np.empty((count, len(rows.y))), int(random.integers(2**62))
    shape = estimate.layout.shape(values)[:, None]
    if (memory := Memory.of(spec, rows, count)) and fitted is not None:
        memory.recall(estimate, fitted, rows, values, paths.z)

    def respond(places: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
        regressions, z = regressions_for(estimate, frame), paths.z[:, rows.unit[places]]
        if len(frame) > len(places):
            regressions = regressions.by_path(count)
        predictors = regressions.with_effects(measure.relevant(regressions.means(values)), values, z)
        subject = rows.subject[places] * count + np.arange(count)[:, None]
        in_turn = memory.at(places, regressions.inertia(values, z)) if memory else None
        y = responses(spec, predictors, shape, subject, random, habits=habits, in_turn=in_turn)
        location, scale = memory.given if memory else predictors[1:]
        means[:, places] = measure.given(*spec.occurrence.at(predictors[0], location, scale, shape))
        return y

    if own_lags(spec):
        y = carry(spec, rows, count, respond)[response_column(spec)]
    else:
        y = respond(np.arange(len(rows.y)), rows.frame)
    weights = paths.weights[:, rows.unit]
    if total:
        starts = first_rows(rows.person)
        means, y, weights = (
            np.add.reduceat(means, starts, axis=1),
            np.add.reduceat(y, starts, axis=1),
            weights[:, starts],
        )
    mean = np.einsum("pr,pr->r", weights, means)
    return np.vstack([mean, np.where(np.isnan(mean), np.nan, _ends(y.T, weights.T, level))])


def _ends(y: np.ndarray, weights: np.ndarray, level: float) -> np.ndarray:
    """Responses that were drawn, since many are exactly zero or whole."""
    order, every = np.argsort(np.ascontiguousarray(y), axis=1), np.arange(len(y))
    below = np.cumsum(np.take_along_axis(weights, order, 1), axis=1)
    places = (np.minimum((below < share).sum(axis=1), y.shape[1] - 1) for share in ((1 - level) / 2, (1 + level) / 2))
    return np.array([y[every, order[every, place]] for place in places])

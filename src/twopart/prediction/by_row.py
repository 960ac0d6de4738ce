"""Predictions with intervals, one for each row."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.rows import Rows
from twopart.data.subsets import distinct, first_units, in_given_order, spans, subject_batches
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.estimation.uncertainty.reference import Reference
from twopart.estimation.uncertainty.scales import LOGIT
from twopart.estimation.uncertainty.spreads import Columns
from twopart.model.covariates import covariates
from twopart.model.regressions import Regressions
from twopart.prediction import subjects
from twopart.prediction.binned import bins
from twopart.prediction.calibration.tilts import extended
from twopart.prediction.chosen_rows import chosen_rows, regressions_for, require_rows
from twopart.prediction.lattices import Lattice, Nodes, on_lattices
from twopart.prediction.matching import fitted_codes, fitted_waves
from twopart.prediction.measures import Measure, Quantile, relevant_normals
from twopart.prediction.population import measured, with_gradient
from twopart.prediction.request import Request, computed, labelled
from twopart.progress import waiting
from twopart.runtime import threads

PAIRS_AT_ONCE = 100_000  # of a row with a draw or a point
# Past so many, a posterior's rows whose predictors agree this closely share what their tangents miss.
_MANY_ROWS, _WIDTHS_ALIKE = 1000, (0.05, 0.02)


@waiting("predicting")
def predict(estimate: Estimate, fitted: Rows | None, data: Any, request: Request) -> pd.DataFrame:
    estimate, measure = request.resolve(estimate, fitted, averaged=False)
    rows = chosen_rows(estimate, fitted, data, "predict()")

    for_subjects = request.scope == "subject" and bool(estimate.spec.effects)
    own = replace(measure, calibrated=False) if for_subjects else measure

    def compute(estimate: Estimate) -> Columns:
        if for_subjects:
            found = _for_subjects(estimate, require_rows(fitted, "scope='subject'"), rows, measure, request.level)
        else:
            found = _for_population(estimate, rows.frame, measure, request.typical, request.level)
        if measure.is_whole:
            found = np.ceil(found * (1 - 1e-9))
        return dict(zip(("estimate", "conf_low", "conf_high"), np.clip(found, *measure.limits), strict=True))

    return labelled(in_given_order(rows, computed(compute, [estimate], own, request.level), data), own)


def _for_population(
    estimate: Estimate, frame: pd.DataFrame, measure: Measure, typical: bool, level: float
) -> np.ndarray:
    """(3, rows): the estimates and the ends of their intervals."""
    first, combination = distinct(frame, covariates(estimate.spec))
    found = np.empty((3, len(first)))
    for span in spans(len(first)):
        regressions = regressions_for(estimate, frame.iloc[first[span]])
        regressions = regressions.typical() if typical else regressions
        if isinstance(measure, Quantile) and (len(estimate.uncertainty.points(2)) == 1 or measure.is_whole):
            found[:, span] = _quantile_intervals(estimate, regressions, measure, level)
        else:
            integrals = _integrals(measure, regressions, len(first))
            if len(regressions) > _MANY_ROWS and len(estimate.uncertainty.points(2)) > 1:
                normals = relevant_normals(measure, regressions, estimate.values)
                codes = bins(normals, measure.family.positive, _WIDTHS_ALIKE)
                few = regressions.take(np.unique(codes, return_index=True)[1])
                integrals = replace(integrals, stand_in=_integrals(measure, few, len(few)), alike=codes)
            each = estimate.uncertainty.spread(integrals, measure.interval_scale).summary(level)
            found[:, span] = each.estimate, each.low, each.high
    return found[:, combination]


def _integrals(measure: Measure, regressions: Regressions, rows: int) -> Integrals:
    def at_draws(draws: np.ndarray, wanted: np.ndarray | slice) -> np.ndarray:
        some = regressions.take(wanted)
        return np.concatenate(
            [measured(measure, some, draws[span]).T for span in spans(len(draws), PAIRS_AT_ONCE // len(some))]
        )

    return Integrals(partial(with_gradient, measure, regressions), at_draws, rows, measure.calibrated)


def _quantile_intervals(estimate: Estimate, regressions: Regressions, measure: Quantile, level: float) -> np.ndarray:
    normals = relevant_normals(measure, regressions, estimate.values)
    found = np.empty((3, len(regressions)))

    def fill(rows: np.ndarray, lattice: Lattice) -> None:
        nodes = lattice.nodes
        found[0, rows] = measure.pooled(nodes)
        survival = measure.survival(found[0, rows])
        gradient = regressions.take(rows).chain(estimate.values, lattice.derivatives(survival))
        above = nodes.mean(nodes.chance * survival(*nodes.amounts))
        found[1:, rows] = woodruff(estimate, measure, nodes, above, gradient, level)

    on_lattices(fill, normals, normals, measure.family, measure.occurrence, measure.edge)
    return found


def woodruff(
    estimate: Estimate, measure: Quantile, nodes: Nodes, above: np.ndarray, gradient: np.ndarray, level: float
) -> np.ndarray:
    """The quantiles at q less and plus the error of the share `above` it. Unlike a slope, this sees past the zeros."""
    errors = estimate.uncertainty.as_errors
    contrasts = gradient @ errors.axes
    reach = Reference.of(errors, contrasts).critical(level) * errors.standard_errors(contrasts)
    shares = LOGIT.back(LOGIT.to(np.array(measure.q)) + np.outer([-1, 1], np.nan_to_num(reach / (above * (1 - above)))))
    return np.array([measure.pooled_at(nodes, each) for each in np.clip(shares, 1e-12, 1 - 1e-12)])


def _for_subjects(estimate: Estimate, fitted: Rows, rows: Rows, measure: Measure, level: float) -> np.ndarray:
    codes = fitted_codes(estimate, fitted, rows)[rows.subject]
    places = fitted_waves(estimate, fitted, rows, codes)
    first, combination = distinct(rows.frame, covariates(estimate.spec), codes, places)
    order = np.argsort(codes[first], kind="stable")
    codes, places, frame = codes[first[order]], places[first[order]], rows.frame.iloc[first[order]]

    def tasks() -> Iterator[tuple[Regressions, subjects.Effects, np.ndarray]]:
        for span, effects, units in _effects_by_span(estimate, fitted, codes, places):
            for outer in spans(len(units)):
                regressions = regressions_for(estimate, frame.iloc[span].iloc[outer])
                for inner in spans(len(regressions), PAIRS_AT_ONCE // len(effects.z)):
                    yield regressions.take(inner), effects, units[outer][inner]

    found = np.empty((3, len(first)))
    found[:, order] = np.hstack(list(threads.in_turn(lambda task: _given_effects(*task, measure, level), tasks())))
    if new := int((codes < 0).sum()):
        whole = extended(estimate) if measure.calibrated else estimate
        found[0, order[:new]] = _for_population(whole, frame.iloc[:new], measure, False, level)[0]
    # The estimate is for the next response and the interval for the subject's own value, so it may lie outside.
    found[1], found[2] = np.minimum(found[0], found[1]), np.maximum(found[0], found[2])
    return found[:, combination]


def _effects_by_span(
    estimate: Estimate, fitted: Rows, codes: np.ndarray, places: np.ndarray
) -> Iterator[tuple[slice, subjects.Effects, np.ndarray]]:
    """Spans of rows with ascending subject `codes`, their subjects' effects, and each row's place among those."""
    if new := int((codes < 0).sum()):
        yield slice(new), subjects.unknown_effects(estimate), np.zeros(new, dtype=int)
    known = np.unique(codes[new:])
    for batch, rows in subject_batches(fitted, known):
        span = slice(*np.searchsorted(codes, [known[batch][0], known[batch][-1] + 1]))
        subject, is_new = np.searchsorted(known[batch], codes[span]), places[span] < 0
        effects, unit = subjects.known_effects(estimate, rows), first_units(rows)[subject] + places[span]
        if is_new.any():
            unit[is_new] = effects.z.shape[1] + subject[is_new]
            effects = subjects.with_new_waves(estimate, effects, rows)
        yield span, effects, unit


def _given_effects(
    regressions: Regressions, effects: subjects.Effects, units: np.ndarray, measure: Measure, level: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    effects = effects.take(units)
    with np.errstate(all="ignore"):
        arguments = measure.unpack(regressions, effects.values, effects.z)
        weights, moved = effects.weights, None
        if effects.moved_values is not None and effects.moved_z is not None:
            moved = measure.given(*measure.unpack(regressions, effects.moved_values, effects.moved_z))
        own = subjects.summarise_points(measure.given(*arguments), weights, moved, level, measure.interval_scale)
        return measure.pooled(Nodes(weights.T, *(each.T for each in arguments))), own.low, own.high

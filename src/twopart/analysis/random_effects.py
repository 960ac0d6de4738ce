"""Each subject's random effects, in the units of their part's predictor."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from twopart.analysis.batches import covariates, distinct, regressions_for, spans, subject_weights
from twopart.analysis.intervals import check_level
from twopart.analysis.subjects import Effects, known_effects, subject_batches, summarise_points
from twopart.analysis.uncertainty import LINEAR
from twopart.errors import InputError
from twopart.estimation.estimate import Chains, Estimate
from twopart.spec.layout import effect_name
from twopart.spec.rows import Rows


def _mean_sds(estimate: Estimate, rows: Rows, values: np.ndarray) -> np.ndarray:
    """(values, subjects, effects): each effect's SD, averaged over each subject's rows."""
    spec = estimate.spec
    between = replace(
        spec,
        designs={name: spec.designs[name] for name in estimate.layout.intercepts},
        effects=tuple(replace(effect, product=()) for effect in spec.effects),
    )
    first, combination = distinct(rows.frame, covariates(between), rows.subject)
    regressions = regressions_for(estimate, rows.frame.iloc[first], between)
    weights = np.bincount(combination, subject_weights(rows.subject))[:, None]
    starts = np.flatnonzero(np.diff(rows.subject[first], prepend=-1))
    some_values = spans(len(values), 1_000_000 // len(first))
    return np.concatenate([np.add.reduceat(regressions.sds(values[s]) * weights, starts, axis=1) for s in some_values])


def _effects(estimate: Estimate, rows: Rows, standardised: bool, every_draw: bool) -> Iterator[Effects]:
    """Batches of subjects in order, whose `z` are no longer standardised unless that is asked for."""
    if not estimate.spec.effects:
        raise InputError("The model has no random effects. Add (1 | id) to one of its formulas.")
    for _, some in subject_batches(rows, np.arange(len(rows.labels))):
        effects = known_effects(estimate, some, every_draw)
        if not standardised:
            effects = replace(effects, z=effects.z * _mean_sds(estimate, some, effects.values))
            if effects.moved_values is not None:
                effects = replace(effects, moved_z=effects.moved_z * _mean_sds(estimate, some, effects.moved_values))
        yield effects


def _index(estimate: Estimate, rows: Rows) -> pd.MultiIndex:
    names = pd.Index([effect_name(effect) for effect in estimate.spec.effects])
    codes = np.indices((len(rows.labels), len(names))).reshape(2, -1)
    return pd.MultiIndex(levels=[rows.labels, names], codes=codes, names=[estimate.spec.subject, "effect"])  # type: ignore[list-item,arg-type]


def random_effects(estimate: Estimate, rows: Rows, level: float, standardised: bool) -> pd.DataFrame:
    check_level(level)
    tables = []
    for effects in _effects(estimate, rows, standardised, every_draw=False):
        weights = np.broadcast_to(effects.weights[:, :, None], effects.z.shape)
        found = summarise_points(effects.z, weights, effects.moved_z, level, LINEAR)
        tables.append(pd.DataFrame({name: column.ravel() for name, column in found.columns().items()}))
    return pd.concat(tables).set_axis(_index(estimate, rows))


def random_effect_draws(estimate: Estimate, rows: Rows, standardised: bool) -> pd.DataFrame:
    """One draw of the effects for each draw of the parameters."""
    if not isinstance(estimate, Chains):
        raise InputError("Only a posterior has draws. Use model.sample(), or random_effects() for a fit's intervals.")
    draws = np.concatenate([effects.z for effects in _effects(estimate, rows, standardised, every_draw=True)], axis=1)
    index = pd.MultiIndex.from_product([range(size) for size in estimate.draws.shape[:2]], names=["chain", "draw"])
    return pd.DataFrame(draws.reshape(len(draws), -1), index=index, columns=_index(estimate, rows))

"""Each subject's or wave's random effects, in the units of their part's predictor."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from twopart.checks import check_level
from twopart.data.rows import WAVE, Rows
from twopart.data.subsets import distinct, spans, subject_batches, subject_weights
from twopart.errors import InputError
from twopart.estimation.estimate import Chains, Estimate
from twopart.estimation.uncertainty.scales import LINEAR
from twopart.formula.spelling import Spellings
from twopart.model.covariates import covariates
from twopart.model.layout import effect_name
from twopart.model.specification import Specification
from twopart.prediction.chosen_rows import regressions_for
from twopart.prediction.subjects import Effects, known_effects, summarise_points
from twopart.progress import waiting
from twopart.runtime import threads
from twopart.runtime.shards import first_rows


def _mean_sds(estimate: Estimate, rows: Rows, owners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(values, units, effects): each effect's SD, averaged over the rows of each unit's owner; one, if all agree."""
    spec = estimate.spec
    between = replace(
        spec,
        designs={name: spec.designs[name] for name in estimate.layout.intercepts},
        effects=tuple(replace(effect, product=()) for effect in spec.effects),
    )
    if not covariates(between):
        return regressions_for(estimate, rows.frame.iloc[:1], between).sds(values)
    first, combination = distinct(rows.frame, covariates(between), rows.subject)
    regressions = regressions_for(estimate, rows.frame.iloc[first], between)
    weights = np.bincount(combination, subject_weights(rows.subject))[:, None]
    starts = first_rows(rows.subject[first])
    some_values = spans(len(values), 1_000_000 // len(first))
    means = [np.add.reduceat(regressions.sds(values[span]) * weights, starts, axis=1) for span in some_values]
    return np.concatenate(means)[:, owners]


def _is_inner(spec: Specification, by: str | None) -> bool:
    """Whether `by` asks for the waves' effects. By default the subjects', if they have any."""
    if not spec.effects:
        raise InputError("The model has no random effects. Add (1 | id) to one of its formulas.")
    levels = {effect.inner or spec.subject: bool(effect.inner) for effect in spec.effects}
    if by is None:
        return spec.inner_people or all(levels.values())
    by = Spellings(filter(None, [*levels, spec.wave])).find(by) or by
    if by == spec.wave:
        return True
    if not isinstance(by, str) or by not in levels:
        raise InputError(f"The random effects are by {' and by '.join(map(repr, levels))}, not by {by!r}.")
    return levels[by]


def _of_level(spec: Specification, inner: bool) -> np.ndarray:
    return np.flatnonzero([bool(effect.inner) == inner for effect in spec.effects])


def _effects(estimate: Estimate, rows: Rows, inner: bool, standardised: bool, every_draw: bool) -> Iterator[Effects]:
    """Batches of one level's effects in order, whose `z` are no longer standardised unless that is asked for."""
    wanted = _of_level(estimate.spec, inner)
    for _, some in subject_batches(rows, np.arange(len(rows.labels))):
        firsts = first_rows(some.unit) if inner else some.first_rows
        effects, owners = (
            known_effects(estimate, some, every_draw).take(some.unit[firsts], wanted),
            some.subject[firsts],
        )
        if not standardised:
            effects.z[:] *= _mean_sds(estimate, some, owners, effects.values)[..., wanted]
            if effects.moved_values is not None and effects.moved_z is not None:
                effects.moved_z[:] *= _mean_sds(estimate, some, owners, effects.moved_values)[..., wanted]
        yield effects


def _index(spec: Specification, rows: Rows, inner: bool) -> pd.MultiIndex:
    names = pd.Index([effect_name(spec.effects[k]) for k in _of_level(spec, inner)])
    firsts = first_rows(rows.unit) if inner else rows.first_rows
    levels, codes = [rows.labels], [rows.subject[firsts]]
    if inner:
        levels.append(rows.frame[WAVE].cat.categories)
        codes.append(rows.frame[WAVE].cat.codes.to_numpy()[firsts])
    codes = [*(each.repeat(len(names)) for each in codes), np.tile(np.arange(len(names)), len(firsts))]
    titles = [spec.subject, *[spec.wave] * inner, "effect"]
    return pd.MultiIndex(levels=[*levels, names], codes=codes, names=titles)  # type: ignore[list-item]


@waiting("random effects")
def random_effects(
    estimate: Estimate, rows: Rows, level: float, standardised: bool, by: str | None = None
) -> pd.DataFrame:
    check_level(level)
    inner = _is_inner(estimate.spec, by)

    def summarise(effects: Effects) -> pd.DataFrame:
        weights = np.broadcast_to(effects.weights[:, :, None], effects.z.shape)
        found = summarise_points(effects.z, weights, effects.moved_z, level, LINEAR)
        return pd.DataFrame({name: column.ravel() for name, column in found.columns().items()})

    tables = threads.in_turn(summarise, _effects(estimate, rows, inner, standardised, every_draw=False))
    return pd.concat(tables).set_axis(_index(estimate.spec, rows, inner))


@waiting("random effects")
def random_effect_draws(estimate: Estimate, rows: Rows, standardised: bool, by: str | None = None) -> pd.DataFrame:
    """One draw of the effects for each draw of the parameters."""
    if not isinstance(estimate, Chains):
        raise InputError("Only a posterior has draws. Use model.sample(), or random_effects() for a fit's intervals.")
    inner = _is_inner(estimate.spec, by)
    batches = _effects(estimate, rows, inner, standardised, every_draw=True)
    # The draws run fastest in memory, as a frame's columns do.
    columns = np.concatenate([np.moveaxis(each.z, 0, -1).reshape(-1, len(each.z)) for each in batches])
    index = pd.MultiIndex.from_product([range(size) for size in estimate.draws.shape[:2]], names=["chain", "draw"])
    return pd.DataFrame(columns.T, index=index, columns=_index(estimate.spec, rows, inner), copy=False)

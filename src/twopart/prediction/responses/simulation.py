"""Draw responses from a model, with new random effects, recorded the way that the data were."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.rounding import Rounding
from twopart.data.rows import WAVE, Rows
from twopart.data.subsets import in_given_order, member_rows, spans, with_member
from twopart.engine.families.base import Family
from twopart.engine.roots import triangular_root
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.estimation.objective.effects import draw_effects
from twopart.estimation.objective.likelihood import likelihood_of
from twopart.model.chunks import Chunk, Chunks
from twopart.model.layout import Layout
from twopart.model.matrices import matrices
from twopart.model.regressions import Regressions
from twopart.model.specification import Specification
from twopart.prediction.chosen_rows import chosen_rows, require_rows
from twopart.prediction.matching import Matches
from twopart.prediction.responses.carrying import can_carry, carried, carry, own_lags, response_column
from twopart.prediction.responses.memory import Memory
from twopart.runtime.shards import first_rows

Seed = int | np.random.Generator | None

# Draws from an extreme scale can underflow to zero or overflow.
_SMALLEST, _LARGEST = 1e-300, 1e300
_CANDIDATES = 256  # among which a subject's effects are drawn


def generator(seed: Seed) -> np.random.Generator:
    whole = isinstance(seed, Integral) and not isinstance(seed, bool) and int(seed) >= 0
    if not (whole or seed is None or isinstance(seed, np.random.Generator)):
        raise InputError(f"seed must be a whole number from 0 up, a NumPy Generator or None, not {seed!r}.")
    return np.random.default_rng(seed)


def simulate(
    spec: Specification,
    rows: Rows,
    values: np.ndarray,
    random: np.random.Generator,
    separating: np.ndarray | None = None,
    aliases: dict[str, np.ndarray] | None = None,
    *,
    bounded: bool = True,
) -> np.ndarray:
    """A response for each of `rows`, in their order. `rows.y` is not used, and lags stay as they are."""
    layout, responses = Layout(spec), []
    for chunk in Chunks(spec, rows):
        regressions = Regressions(layout, chunk.matrices, separating, aliases or {})
        responses.append(draw_responses(regressions, chunk, values, random, bounded=bounded))
    return np.concatenate(responses)


def simulated_rows(
    spec: Specification,
    rows: Rows,
    values: np.ndarray,
    random: np.random.Generator,
    separating: np.ndarray | None = None,
    aliases: dict[str, np.ndarray] | None = None,
    *,
    bounded: bool = True,
    z: np.ndarray | None = None,
    warm: bool = False,
    memory: Memory | None = None,
) -> Rows:
    """With new responses, and lags of those. `z` are the rows' effects, which by default are new."""
    if spec.members:
        layout = Layout(spec)
        z = new_effects(layout, values, rows.subject, rows.unit, random)
        for name, (own, subjects) in member_rows(rows).items():
            places, effects = (
                layout.positions_of(f"{name}."),
                z[subjects[own.subject]][:, layout.effects_of(f"{name}.")],
            )
            own = simulated_rows(spec.members[name], own, values[places], random, bounded=bounded, z=effects, warm=warm)
            rows = with_member(rows, name, own, subjects)
        return rows
    if z is None and not own_lags(spec):
        return replace(rows, y=simulate(spec, rows, values, random, separating, aliases, bounded=bounded))
    layout, habits = Layout(spec), int(random.integers(2**62))
    effects = new_effects(layout, values, rows.subject, rows.unit, random) if z is None else z
    memory = memory or Memory.of(spec, rows)

    def respond(places: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
        regressions = Regressions(layout, matrices(spec, frame), separating, aliases or {})
        predictors, subject = regressions.given(values, effects[places]).T, rows.subject[places]
        in_turn = memory.at(places, regressions.inertia(values, effects[places])) if memory else None
        shape = layout.shape(values)
        return responses(spec, predictors, shape, subject, random, bounded=bounded, habits=habits, in_turn=in_turn)

    if own_lags(spec):
        return carried(spec, rows, respond, warm)
    places = np.arange(len(rows.y))
    return replace(rows, y=np.concatenate([respond(places[s], rows.frame.iloc[s]) for s in spans(len(places), 50_000)]))


def replicates(
    spec: Specification,
    rows: Rows,
    draws: np.ndarray,
    random: np.random.Generator,
    separating: np.ndarray | None = None,
) -> np.ndarray:
    """(draws, rows): whole data sets, each with lags of its own responses."""
    if not can_carry(spec):
        return np.array([simulate(spec, rows, values, random, separating) for values in draws])
    layout, count, habits = Layout(spec), len(draws), int(random.integers(2**62))
    z = np.array([new_effects(layout, values, rows.subject, rows.unit, random) for values in draws])
    memory, shape = Memory.of(spec, rows, count), layout.shape(draws)[:, None]

    def respond(places: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
        regressions = Regressions(layout, matrices(spec, frame), separating).by_path(count)
        predictors = regressions.with_effects(regressions.means(draws), draws, z[:, places])
        subject = rows.subject[places] * count + np.arange(count)[:, None]
        in_turn = memory.at(places, regressions.inertia(draws, z[:, places])) if memory else None
        return responses(spec, predictors, shape, subject, random, habits=habits, in_turn=in_turn)

    return carry(spec, rows, count, respond)[response_column(spec)]


def simulate_result(estimate: Estimate, fitted: Rows | None, data: Any, seed: Seed, scope: str) -> pd.Series:
    """At a fit's estimates, or at one of a posterior's draws. Rows that cannot be predicted are NaN."""
    spec, random = estimate.spec, generator(seed)
    if not isinstance(scope, str) or scope not in ("population", "subject"):
        raise InputError(f"scope must be 'population' or 'subject' here, not {scope!r}.")
    rows = chosen_rows(estimate, fitted, data, "simulate()", timed=True)
    require_levels(spec, rows, "Simulating")
    values, z = random.choice(estimate.uncertainty.points(None)), None
    memory = Memory.of(spec, rows)
    if scope == "subject" and (spec.effects or memory):
        fitted = require_rows(fitted, "scope='subject'")
        z = new_effects(estimate.layout, values, rows.subject, rows.unit, random)[None]
        if spec.effects and (matches := Matches.of(estimate, fitted, rows)).rows is not None:
            matches.fill(z, draw_effects(likelihood_of(estimate, matches.rows), values[None], random, _CANDIDATES))
        if memory:
            memory.recall(estimate, fitted, rows, values, z[:, first_rows(rows.unit)])
        z = z[0]
    y = simulated_rows(spec, rows, values, random, estimate.separating, estimate.aliases, z=z, memory=memory).y
    return in_given_order(rows, {spec.response: y}, data)[spec.response]


def simulate_joint(estimate: Estimate, rows: Rows, seed: Seed) -> dict[str, pd.Series]:
    random = generator(seed)
    found = simulated_rows(estimate.spec, rows, random.choice(estimate.uncertainty.points(None)), random).members
    return {name: in_given_order(own, {name: own.y})[name] for name, own in found.items()}


def require_levels(spec: Specification, rows: Rows, purpose: str) -> None:
    if spec.effects and spec.subject not in rows.frame:
        raise InputError(f"{purpose} needs the column {spec.subject!r}, to give each subject its effects. Add it.")
    if spec.wave and WAVE not in rows.frame:
        raise InputError(f"{purpose} needs the column {spec.wave!r}, to give each wave its effects. Add it.")


def new_effects(
    layout: Layout, values: np.ndarray, subject: np.ndarray, unit: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """(rows, effects), standardised."""
    root = triangular_root(layout.covariance.correlations(values))
    z = (random.standard_normal((subject[-1] + 1, len(root))) @ root.T).take(subject, axis=0)
    if inner := [k for k, effect in enumerate(layout.spec.effects) if effect.inner]:
        z[:, inner] = (random.standard_normal((unit[-1] + 1, len(root))) @ root[inner].T).take(unit, axis=0)
    return z


def draw_responses(
    regressions: Regressions, chunk: Chunk, values: np.ndarray, random: np.random.Generator, *, bounded: bool = True
) -> np.ndarray:
    """Responses for the chunk's rows, whose designs are `regressions`, from new effects."""
    layout, in_turn = regressions.layout, None
    spec, z = layout.spec, new_effects(layout, values, chunk.subject, chunk.unit, random)
    if spec.timing:
        in_turn = Memory(spec, chunk.unit, chunk.times).at(np.arange(len(z)), regressions.inertia(values, z))
    predictors = regressions.given(values, z).T
    return responses(spec, predictors, layout.shape(values), chunk.subject, random, bounded=bounded, in_turn=in_turn)


def responses(
    spec: Specification,
    predictors: Sequence[np.ndarray] | np.ndarray,
    shape: np.ndarray,
    subject: np.ndarray,
    random: np.random.Generator,
    *,
    bounded: bool = True,
    habits: int | None = None,
    in_turn: Callable[..., np.ndarray] | None = None,
) -> np.ndarray:
    """One for each entry of the three `predictors`. Calls with the same `habits` give a subject the same rounding.

    `bounded` amounts are such as data can hold: above zero in a two-part model. The likelihood has no such limit, so a
    refit recovers the parameters only from amounts without it. With inertia a `Memory`
    draws them `in_turn`.
    """
    (occurrence, location, scale), upper = predictors, spec.arguments.upper if bounded else spec.cap
    chance, location, _, _ = spec.occurrence.at(occurrence, location, scale, shape)
    happens = random.random(occurrence.shape) < chance
    occurs = np.nonzero(happens)
    shape, subject = (np.broadcast_to(each, occurrence.shape)[occurs] for each in (shape, subject))
    positive = spec.family.positive or (spec.has_zeros and bounded)
    draw = partial(_draw_amounts, spec.family.with_shape(shape), positive=positive, random=random)
    amounts = in_turn(happens, location, scale, draw)[occurs] if in_turn else draw(location[occurs], scale[occurs])
    if spec.rounding.steps:
        steps = random if habits is None or not spec.rounding.by_subject else np.random.default_rng(habits)
        amounts = _recorded(spec.rounding, amounts, subject, positive, upper, random, steps)
    if spec.has_zeros:
        amounts[amounts == 0] = _SMALLEST  # a normal amount that rounds to zero still occurred
    y = np.where(np.isnan(chance), np.nan, 0.0)
    y[occurs] = np.minimum(amounts, _LARGEST if upper is None else upper)
    return y


def _draw_amounts(
    family: Family, location: np.ndarray, scale: np.ndarray, positive: bool, random: np.random.Generator
) -> np.ndarray:
    amounts = family.draw(random, location, scale)
    if positive and not family.positive and (impossible := amounts <= 0).any():
        # Two-part data cannot hold a negative amount, so it is drawn again from the part above zero.
        location, scale = location[impossible], scale[impossible]
        shares = random.uniform(family.cdf(np.zeros(1), location, scale), 1.0)
        amounts[impossible] = family.quantile(np.minimum(shares, 1 - 1e-16), location, scale)
    return np.maximum(amounts, _SMALLEST) if positive else amounts


def _recorded(
    rounding: Rounding,
    amounts: np.ndarray,
    subject: np.ndarray,
    positive: bool,
    upper: float | None,
    random: np.random.Generator,
    habits: np.random.Generator,
) -> np.ndarray:
    """Each amount rounded to a step that is drawn, for its row or its subject, by the steps' shares."""
    steps, shares, skip = np.array(rounding.steps), np.array(rounding.shares), int(rounding.strays)
    choosers = subject.max(initial=0) + 1 if rounding.by_subject else len(amounts)
    step = habits.choice(steps[skip:], choosers, p=shares[skip:] / shares[skip:].sum())
    step = step[subject] if rounding.by_subject else step
    if rounding.strays:
        step[random.random(len(step)) < shares[0]] = steps[0]
    return rounding.rounded(amounts, step, positive=positive, upper=upper)

"""Randomised quantile residuals: where each response falls in its own subject's distribution.

They are taken at one draw of each subject's effects given its data. Under the model that draw is as good as the
true effects, so the residuals are independent and uniform. At the effects' means they would be too narrow, and
negatively correlated within a subject. With inertia the distribution is that given the last amount.
"""

import numpy as np
import pandas as pd

from twopart.data.rows import Rows
from twopart.data.subsets import in_given_order, subject_batches
from twopart.engine.families.base import Family, Last, special
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.estimation.objective.effects import draw_effects
from twopart.estimation.objective.likelihood import likelihood_of
from twopart.model.inertia import Following, given_last
from twopart.model.response import has_amount
from twopart.model.specification import Specification
from twopart.prediction.chosen_rows import regressions_for
from twopart.prediction.responses.simulation import Seed, generator
from twopart.progress import waiting

_CANDIDATES = 512
_NEAREST_TO_AN_END = 1e-15


@waiting("residuals")
def residuals(estimate: Estimate, rows: Rows, part: str, scale: str, seed: Seed) -> pd.Series:
    parts = ("both", "occurrence", "amount") if estimate.spec.has_zeros else ("both", "amount")
    if part not in parts:
        raise InputError(f"part must be {' or '.join(map(repr, parts))}, not {part!r}.")
    if scale not in ("normal", "uniform"):
        raise InputError(f"scale must be 'normal' or 'uniform', not {scale!r}.")
    uniform = uniform_residuals(estimate, rows, generator(seed))[part]
    return in_given_order(rows, {"residual": uniform if scale == "uniform" else normal_scores(uniform)})["residual"]


def normal_scores(uniform: np.ndarray) -> np.ndarray:
    return special().ndtri(np.clip(uniform, _NEAREST_TO_AN_END, 1 - _NEAREST_TO_AN_END))


def uniform_residuals(estimate: Estimate, rows: Rows, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Of the `occurrence`, of the `amount` (NaN at a zero), and of `both` together, in the order of `rows`."""
    # A stream of its own: the data may have been simulated from the very same seed.
    (random,) = random.spawn(1)
    batches = [_for_subjects(estimate, some, random) for _, some in subject_batches(rows, np.arange(len(rows.labels)))]
    return dict(zip(("occurrence", "amount", "both"), np.concatenate(batches, axis=1), strict=True))


def _one_draw(estimate: Estimate, rows: Rows, random: np.random.Generator) -> np.ndarray:
    if not estimate.spec.effects:
        return np.zeros((len(rows.labels), 0))
    return draw_effects(likelihood_of(estimate, rows), estimate.values[None], random, _CANDIDATES)[0]


def _for_subjects(estimate: Estimate, rows: Rows, random: np.random.Generator) -> np.ndarray:
    spec, z = estimate.spec, _one_draw(estimate, rows, random)
    regressions = regressions_for(estimate, rows.frame)
    occurrence, location, scale = regressions.given(estimate.values, z[rows.unit]).T
    if spec.timing:
        after, inertia = Following.of(spec, rows), regressions.inertia(estimate.values, z[rows.unit])
        last = Last(after.centre, after.blur, location[after.last], scale[after.last])
        location, scale = given_last(spec, location, scale, inertia, after.gaps, last)
    chance, location, scale, shape = spec.occurrence.at(
        occurrence, location, scale, estimate.layout.shape(estimate.values)
    )
    some = has_amount(rows.y, spec.has_zeros)
    amount, spread = np.full(len(rows.y), np.nan), random.random(len(rows.y))
    family = spec.family.with_shape(shape)
    amount[some] = _within_amounts(spec, family, rows.y[some], rows.subject[some], location[some], scale[some], random)
    zero = (1 - chance) * spread
    return np.array(
        [np.where(some, 1 - chance * spread, zero), amount, np.where(some, 1 - chance * (1 - amount), zero)]
    )


def _within_amounts(
    spec: Specification,
    family: Family,
    y: np.ndarray,
    subject: np.ndarray,
    location: np.ndarray,
    scale: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """The CDF at an amount before it was rounded or capped, drawn given what was recorded. A count is a step."""
    low, high, odds = y[:, None] - family.counts, y[:, None], np.ones((len(y), 1))
    if spec.rounding.steps:
        intervals = spec.intervals(y, subject)
        low, high, odds = intervals.low, intervals.high, intervals.weight / intervals.step
    below, up_to = (family.cdf(end, location[:, None], scale[:, None]) for end in (low, high))
    up_to[y == spec.arguments.upper] = 1.0
    cumulative = (odds * np.maximum(up_to - below, 1e-300)).cumsum(axis=1)
    chosen = np.arange(len(y)), (cumulative < random.random((len(y), 1)) * cumulative[:, -1:]).sum(axis=1)
    return below[chosen] + random.random(len(y)) * (up_to - below)[chosen]

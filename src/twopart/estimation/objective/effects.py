"""Each subject's random effects given its data, by importance sampling around its posterior mode.

The effects are standardised: z ~ Normal(0, R) in the specification's order, before any SD multiplies them.
Results are by `Rows.unit`: in a three-level model each wave has points for its own effects and its subject's.
"""

import numpy as np

from twopart.engine.packs import Packs
from twopart.engine.rules.rule import Rule
from twopart.engine.rules.sobol import STRIDES
from twopart.engine.simd import tables
from twopart.engine.simd.lanes import WIDTH
from twopart.engine.tasks.weighing import CHOSEN, MEAN
from twopart.estimation.objective.likelihood import UserLikelihood
from twopart.progress import counted
from twopart.runtime import threads

_DRAWS_IN_A_TASK = 25
# Multiples of these irrational numbers fill the unit interval, and each other's gaps, evenly.
_STRIDES = np.r_[np.sqrt(1.25) + 0.5, np.delete(STRIDES, 2)]
# A logistic proposal of this scale is about as wide as a standard normal, with tails that cover a skewed posterior.
_PROPOSAL_SCALE = 0.65


def _proposal(uniforms: np.ndarray) -> np.ndarray:
    """(points, effects, lanes) of uniforms to the kernel's table of points and their log densities."""
    points = tables.zeros(len(uniforms), uniforms.shape[1] + 1)
    points[:, :-1] = _PROPOSAL_SCALE * (np.log(uniforms) - np.log1p(-uniforms))
    points[:, -1] = (np.log(uniforms) + np.log1p(-uniforms)).sum(axis=1)
    return points


def _random_points(random: np.random.Generator, count: int, effects: int) -> np.ndarray:
    return _proposal(random.uniform(1e-12, 1 - 1e-12, (count, effects, WIDTH)))


def even_points(count: int, dimensions: int) -> np.ndarray:
    """(count, dimensions) in the unit cube, whose every margin is the even grid of midpoints."""
    sequence = (np.arange(count)[:, None] + 0.5) * np.r_[1 / count, _STRIDES][:dimensions] % 1
    return (np.argsort(np.argsort(sequence, axis=0), axis=0) + 0.5) / count


def _at_even_points(likelihood: UserLikelihood, values: np.ndarray, count: int, wanted: slice) -> np.ndarray:
    """The points are not random, so inside `Likelihood.smooth_near` they move smoothly with `values`."""
    points = _proposal(np.repeat(even_points(count, likelihood.covariance.size)[..., None], WIDTH, axis=2))
    parameters = likelihood.parameters(values)
    found = [
        chunk.packs.weigh(parameters, rule, points, np.zeros(chunk.packs.count, np.int64), count, 0.0, wanted)
        for chunk, rule in zip(likelihood.chunks, likelihood.rules, strict=True)
    ]
    return found[0] if len(found) == 1 else np.concatenate(found)


def weighted_effects(likelihood: UserLikelihood, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """z of shape (count, units, effects), and weights that sum to 1 in a unit. In memory the points run fastest."""
    found = _at_even_points(likelihood, values, count, slice(count))
    z = likelihood.root(values) @ found.reshape(-1, found.shape[-1])[:, :-1].T
    return z.reshape(-1, *found.shape[:2]).T, found[..., -1].copy().T


def resampled_effects(
    likelihood: UserLikelihood, values: np.ndarray, count: int, draws: int, random: np.random.Generator
) -> np.ndarray:
    """(draws, units, effects): a systematic sample of `weighted_effects`, in each unit's own random order."""
    z, weights = (each.T for each in weighted_effects(likelihood, values, count))
    totals = np.cumsum(np.nan_to_num(weights, nan=1 / count), axis=1)
    passed = np.floor(totals / totals[:, -1:] * draws + 0.999 * random.random((len(totals), 1))).astype(int)
    chosen = np.repeat(np.arange(passed.size), np.diff(passed, prepend=0).ravel()).reshape(-1, draws)
    return z.reshape(len(z), -1).take(random.permuted(chosen, axis=1, out=chosen), axis=1).T


def mean_effects(likelihood: UserLikelihood, values: np.ndarray, count: int) -> np.ndarray:
    """(units, effects): the mean of `weighted_effects`."""
    return _at_even_points(likelihood, values, count, slice(MEAN, CHOSEN))[:, 0, :-1] @ likelihood.root(values).T


def draw_effects(
    likelihood: UserLikelihood, draws: np.ndarray, random: np.random.Generator, candidates: int | None = None
) -> np.ndarray:
    """(draws, units, effects): one draw of z for each row of parameter `draws`. A subject's waves agree."""
    effects, inner = likelihood.covariance.size, sum(bool(effect.inner) for effect in likelihood.spec.effects)
    count = candidates or 12 * max(effects, 2)
    points = _random_points(random, max(20_000, 20 * len(draws)), effects)

    def for_packs(packs: Packs, rule: Rule, parameters: np.ndarray, random: np.random.Generator) -> np.ndarray:
        def choose(table: np.ndarray, firsts: np.ndarray) -> np.ndarray:
            uniforms = random.random(packs.waves)
            return packs.weigh(parameters, rule, table, firsts, count, uniforms, slice(CHOSEN, None))[:, 0]

        firsts = random.integers(len(points) - count + 1, size=packs.count)
        chosen = choose(points, firsts)
        if inner in (0, effects):
            return chosen[:, :-1]
        # Each wave chose its subject's effects for itself. Keep one wave's choice, and draw all the waves given that.
        kept = np.zeros((packs.count, WIDTH), dtype=int)
        lanes, waves = np.unique(packs.packing.wave_pack * WIDTH + packs.packing.wave_lane, return_index=True)
        kept.flat[lanes] = chosen[waves, -1]
        outer = points[firsts[:, None] + kept, inner:-1, np.arange(WIDTH)].swapaxes(1, 2)
        fresh = _random_points(random, packs.count * count, inner)
        table = tables.zeros(len(fresh), effects + 1)
        table[:, :inner], table[:, inner:-1], table[:, -1] = fresh[:, :-1], outer.repeat(count, axis=0), fresh[:, -1]
        return choose(table, count * np.arange(packs.count))[:, :-1]

    def fill(task: tuple[int, np.random.Generator]) -> None:
        start, random = task
        for number, values in enumerate(draws[start : start + _DRAWS_IN_A_TASK], start):
            parameters = likelihood.parameters(values)
            z[number] = (
                np.concatenate([for_packs(*pair, parameters, random) for pair in pairs]) @ likelihood.root(values).T
            )

    z, starts = (
        np.empty((len(draws), likelihood.units, len(likelihood.root(draws[0])))),
        range(0, len(draws), _DRAWS_IN_A_TASK),
    )
    pairs = [(chunk.packs, rule) for chunk, rule in zip(likelihood.chunks, likelihood.rules, strict=True)]
    list(counted(threads.in_turn(fill, zip(starts, random.spawn(len(starts)), strict=True)), len(starts)))
    return z

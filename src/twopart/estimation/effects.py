"""Each subject's random effects given its data, by importance sampling around its posterior mode.

The effects are standardised: z ~ Normal(0, R) in the specification's order, before any SD multiplies them.
Results are by `Rows.unit`: in a three-level model each wave has points for its own effects and its subject's.
"""

from collections.abc import Iterator

import numpy as np

from twopart.engine import tables
from twopart.engine.lanes import WIDTH
from twopart.estimation.likelihood import UserLikelihood
from twopart.spec.layout import triangular_root

_NUMBERS_AT_ONCE = 4_000_000
# Multiples of these irrational numbers fill the unit interval, and each other's gaps, evenly.
_STRIDES = np.sqrt([1.25, 2, 3, 7, 11, 13, 17]) + np.r_[0.5, np.zeros(6)]
# A logistic proposal of this scale is about as wide as a standard normal, with tails that cover a skewed posterior.
_PROPOSAL_SCALE = 0.65


def _proposal(uniforms: np.ndarray) -> np.ndarray:
    """(points, effects, lanes) of uniforms to the kernel's table of points and their log densities."""
    points = tables.zeros(len(uniforms), uniforms.shape[1] + 1)
    points[:, :-1] = _PROPOSAL_SCALE * (np.log(uniforms) - np.log1p(-uniforms))
    points[:, -1] = (np.log(uniforms) + np.log1p(-uniforms)).sum(axis=1)
    return points


def even_points(count: int, dimensions: int) -> np.ndarray:
    """(count, dimensions) in the unit cube, whose every margin is the even grid of midpoints."""
    sequence = (np.arange(count)[:, None] + 0.5) * np.r_[1 / count, _STRIDES][:dimensions] % 1
    return (np.argsort(np.argsort(sequence, axis=0), axis=0) + 0.5) / count


def _weigh(
    likelihood: UserLikelihood,
    values: np.ndarray,
    number: int,
    points: np.ndarray,
    first_points: np.ndarray,
    count: int,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For one block, each of whose packs takes `count` of the points, from its first."""
    parameters, order = likelihood.parameters(values), likelihood.order
    root = triangular_root(likelihood.layout.correlation_matrix(values)[np.ix_(order, order)])[np.argsort(order)]
    block, rule = likelihood.blocks[number], likelihood.rules[number]
    batch = max(_NUMBERS_AT_ONCE * block.subjects // (block.waves * WIDTH * count * (len(order) + 1)), 1)
    for start in range(0, block.packs, batch):
        units, found = block.weigh(parameters, rule, points, first_points, count, slice(start, start + batch))
        weights = np.exp(found[..., -1] - found[..., -1].max(axis=1, keepdims=True))
        yield units, found[..., :-1] @ root.T, weights / weights.sum(axis=1, keepdims=True)


def weighted_effects(
    likelihood: UserLikelihood, values: np.ndarray, count: int = 512
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of (unit codes, z of shape (units, count, effects), weights that sum to 1 in a unit).

    The points are not random, and move smoothly with `values`.
    """
    points, first_unit = _proposal(np.repeat(even_points(count, len(likelihood.order))[..., None], WIDTH, axis=2)), 0
    for number, block in enumerate(likelihood.blocks):
        for units, z, weights in _weigh(likelihood, values, number, points, np.zeros(block.packs, np.int64), count):
            yield first_unit + units, z, weights
        first_unit += block.waves


def draw_effects(
    likelihood: UserLikelihood, draws: np.ndarray, random: np.random.Generator, candidates: int | None = None
) -> Iterator[np.ndarray]:
    """For each row of parameter `draws`, one draw of z with shape (units, effects). A subject's waves agree."""
    effects, inner = len(likelihood.order), sum(bool(effect.inner) for effect in likelihood.spec.effects)
    count = candidates or 12 * max(effects, 2)
    points = _proposal(random.uniform(1e-12, 1 - 1e-12, (max(20_000, 20 * len(draws)), effects, WIDTH)))

    def choose(values: np.ndarray, number: int, table: np.ndarray, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z, chosen = np.empty((likelihood.blocks[number].waves, effects)), np.empty(likelihood.blocks[number].waves, int)
        for units, offered, weights in _weigh(likelihood, values, number, table, firsts, count):
            chosen[units] = (weights.cumsum(axis=1)[:, :-1] < random.random((len(units), 1))).sum(axis=1)
            z[units] = offered[np.arange(len(units)), chosen[units]]
        return z, chosen

    def for_block(values: np.ndarray, number: int) -> np.ndarray:
        packing = likelihood.blocks[number].packing
        firsts = random.integers(len(points) - count + 1, size=packing.packs)
        z, chosen = choose(values, number, points, firsts)
        if inner in (0, effects):
            return z
        # Each wave chose its subject's effects for itself. Keep one wave's choice, and draw all the waves given that.
        kept = np.zeros((packing.packs, WIDTH), dtype=int)
        lanes, waves = np.unique(packing.wave_pack * WIDTH + packing.wave_lane, return_index=True)
        kept.flat[lanes] = chosen[waves]
        outer = points[firsts[:, None] + kept, inner:-1, np.arange(WIDTH)].swapaxes(1, 2)
        fresh = _proposal(random.uniform(1e-12, 1 - 1e-12, (packing.packs * count, inner, WIDTH)))
        table = tables.zeros(len(fresh), effects + 1)
        table[:, :inner], table[:, inner:-1], table[:, -1] = fresh[:, :-1], outer.repeat(count, axis=0), fresh[:, -1]
        return choose(values, number, table, count * np.arange(packing.packs))[0]

    for values in draws:
        yield np.concatenate([for_block(values, number) for number in range(len(likelihood.blocks))])

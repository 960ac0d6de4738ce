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
    points: np.ndarray,
    count: int,
    random: np.random.Generator | None,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    parameters, order = likelihood.parameters(values), likelihood.order
    root = triangular_root(likelihood.layout.correlation_matrix(values)[np.ix_(order, order)])[np.argsort(order)]
    first_unit = 0
    for block, rule in zip(likelihood.blocks, likelihood.rules, strict=True):
        first_points = np.zeros(block.packs, dtype=np.int64)
        if random is not None:
            first_points = random.integers(len(points) - count + 1, size=block.packs)
        batch = max(_NUMBERS_AT_ONCE * block.subjects // (block.waves * WIDTH * count * (len(order) + 1)), 1)
        for start in range(0, block.packs, batch):
            units, found = block.weigh(parameters, rule, points, first_points, count, slice(start, start + batch))
            weights = np.exp(found[..., -1] - found[..., -1].max(axis=1, keepdims=True))
            yield first_unit + units, found[..., :-1] @ root.T, weights / weights.sum(axis=1, keepdims=True)
        first_unit += block.waves


def weighted_effects(
    likelihood: UserLikelihood, values: np.ndarray, count: int = 512
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of (unit codes, z of shape (units, count, effects), weights that sum to 1 in a unit).

    The points are not random, and move smoothly with `values`.
    """
    uniforms = np.repeat(even_points(count, len(likelihood.order))[..., None], WIDTH, axis=2)
    return _weigh(likelihood, values, _proposal(uniforms), count, None)


def draw_effects(likelihood: UserLikelihood, draws: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """For each row of parameter `draws`, one draw of z with shape (units, effects)."""
    effects = len(likelihood.order)
    count = 12 * max(effects, 2)
    points = _proposal(random.uniform(1e-12, 1 - 1e-12, (max(20_000, 20 * len(draws)), effects, WIDTH)))
    for values in draws:
        z = np.empty((likelihood.units, effects))
        for subjects, candidates, weights in _weigh(likelihood, values, points, count, random):
            chosen = (weights.cumsum(axis=1)[:, :-1] < random.random((len(subjects), 1))).sum(axis=1)
            z[subjects] = candidates[np.arange(len(subjects)), chosen]
        yield z

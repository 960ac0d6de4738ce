"""What is known about subjects' standardised random effects, given their data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from twopart.data.rows import Rows
from twopart.data.subsets import first_units
from twopart.engine.families.base import special
from twopart.engine.roots import triangular_root
from twopart.estimation.estimate import Estimate
from twopart.estimation.objective.effects import (
    draw_effects,
    even_points,
    mean_effects,
    resampled_effects,
    weighted_effects,
)
from twopart.estimation.objective.likelihood import UserLikelihood, likelihood_of
from twopart.estimation.uncertainty.errors import along_axes
from twopart.estimation.uncertainty.reference import normal_critical
from twopart.estimation.uncertainty.scales import Scale
from twopart.estimation.uncertainty.spreads import Uncertain, summarise_draws

_FEWEST_DRAWS, _MOST_DRAWS, _ROWS_TIMES_DRAWS = 500, 2000, 7_000_000
_POINTS, _POINTS_FOR_DERIVATIVES = 512, 32
# In standard errors. With three levels the points jump a little as the parameters move, which a short step magnifies.
STEP_FOR_EFFECTS = 0.05
# For 99% of subjects, what a tangent misses of an effect's mean and SD must be under this share of that SD.
_STRAIGHT, _PROBES, _FEWEST_SUBJECTS = 0.1, 8, 100


@dataclass(frozen=True)
class Effects:
    """Weighted points for some subjects' effects. For a posterior each point has its own draw of the parameters.

    A unit is a subject, or in a three-level model a wave, whose points hold its subject's effects too.
    """

    values: np.ndarray  # (points or 1, parameters)
    z: np.ndarray  # (points, units, effects)
    weights: np.ndarray  # (points, units)
    # For a fit: the estimates, then a small step along each axis of their error; and the effects' means at each.
    moved_values: np.ndarray | None = None
    moved_z: np.ndarray | None = None

    def take(self, units: np.ndarray, effects: np.ndarray | None = None) -> Effects:
        """A copy in which the points run fastest in memory, since every summary runs along them."""
        wanted = np.ix_(np.arange(self.z.shape[-1]) if effects is None else effects, units)
        moved_z = None if self.moved_z is None else self.moved_z.T[wanted].T
        return replace(self, z=self.z.T[wanted].T, weights=self.weights.T[units].T, moved_z=moved_z)


def known_effects(
    estimate: Estimate, rows: Rows, every_draw: bool = False, count: int = _POINTS, joint: bool = False
) -> Effects:
    """A fit gets `count` points. They are `joint` if a subject's waves must share each point's weight."""
    likelihood = likelihood_of(estimate, rows)
    parameters = likelihood.parameters(estimate.values)
    affordable = int(np.clip(_ROWS_TIMES_DRAWS // len(rows.y), _FEWEST_DRAWS, _MOST_DRAWS))
    if len(points := estimate.uncertainty.points(None if every_draw else affordable)) > 1:
        z = _draws_along_tangent(estimate, rows, likelihood.start_at(parameters), points)
        z = draw_effects(likelihood, points, estimate.uncertainty.random()) if z is None else z
        return Effects(points, z, np.full(z.shape[:2], 1 / len(points)))
    moved, near = moved_values(estimate), likelihood.smooth_near(parameters)
    means = _means_at(near, moved)
    if joint and estimate.spec.wave:
        z = draw_effects(near, points.repeat(count, axis=0), estimate.uncertainty.random())
        return Effects(points, z, np.full(z.shape[:2], 1 / count), moved, means)
    return Effects(points, *weighted_effects(likelihood, estimate.values, count), moved, means)


def _means_at(near: UserLikelihood, moved: np.ndarray) -> np.ndarray:
    return np.array([mean_effects(near, values, _POINTS_FOR_DERIVATIVES) for values in moved])


def _draws_along_tangent(
    estimate: Estimate, rows: Rows, likelihood: UserLikelihood, draws: np.ndarray
) -> np.ndarray | None:
    """Draws given the posterior mean, each then moved as its parameters move the subject's mean.

    With many subjects that is all that the parameters' uncertainty does. None if some probes show otherwise.
    """
    root, random = estimate.uncertainty.root, estimate.uncertainty.random()
    if estimate.spec.wave or len(rows.labels) < _FEWEST_SUBJECTS or len(draws) < 4 * (root.shape[1] + _PROBES):
        return None
    near = likelihood.smooth_near(likelihood.parameters(estimate.values))
    means = _means_at(near, moved_values(estimate))
    slopes = (means[1:] - means[0]) / STEP_FOR_EFFECTS
    along = along_axes(root, draws - estimate.values)

    def spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z, weights = weighted_effects(near, values, _POINTS_FOR_DERIVATIVES)
        mean = np.einsum("pu,puk->uk", weights, z)
        return mean, np.sqrt(np.einsum("pu,puk->uk", weights, (z - mean) ** 2))

    sds, picks = spread(estimate.values)[1], np.linspace(0, len(draws) - 1, _PROBES).astype(int)
    probed_means, probed_sds = np.swapaxes([spread(draws[k]) for k in picks], 0, 1)
    with np.errstate(all="ignore"):
        misses = (probed_means - means[0] - np.tensordot(along[picks], slopes, 1)) / sds, np.log(probed_sds / sds)
        if not np.quantile(np.sqrt(np.square(misses).mean(axis=1)), 0.99, axis=1).max() <= _STRAIGHT:
            return None
    z = resampled_effects(likelihood, estimate.values, max(len(draws) // 2, _POINTS), len(draws), random)
    for effect in range(z.shape[-1]):
        z[..., effect] += (slopes[..., effect].T @ along.T).T
    return z


def unknown_effects(estimate: Estimate) -> Effects:
    """For one subject without data."""
    values = estimate.uncertainty.points(_MOST_DRAWS)
    count = len(values) if len(values) > 1 else 4 * _POINTS
    effects = Effects(values, points_without_data(estimate, values, count), np.full((count, 1), 1 / count))
    if len(values) > 1:
        return effects
    moved = moved_values(estimate)
    return replace(effects, moved_values=moved, moved_z=np.zeros((len(moved), *effects.z.shape[1:])))


def with_new_waves(estimate: Estimate, effects: Effects, rows: Rows) -> Effects:
    """The units, and after them one more for each subject: a wave without data."""
    units, inner = effects.z.shape[1], np.array([bool(effect.inner) for effect in estimate.spec.effects])
    both = effects.take(np.r_[np.arange(units), first_units(rows)])
    both.z[:, units:, inner] = points_without_data(estimate, effects.values, len(both.z))[..., inner]
    if both.moved_z is not None:
        both.moved_z[:, units:, inner] = 0.0
    return both


def points_without_data(estimate: Estimate, values: np.ndarray, count: int) -> np.ndarray:
    """(count, 1, effects)."""
    roots = np.array([triangular_root(matrix) for matrix in estimate.layout.covariance.correlations(values)])
    return (roots @ standard_points(count, roots.shape[-1])[:, :, None]).swapaxes(1, 2)


def standard_points(count: int, effects: int) -> np.ndarray:
    return special().ndtri(np.random.default_rng(0).permutation(even_points(count, effects)))


def moved_values(estimate: Estimate) -> np.ndarray:
    """The estimates, then a step along each axis of their error."""
    return np.vstack([estimate.values, estimate.values + STEP_FOR_EFFECTS * estimate.uncertainty.root.T])


def summarise_points(
    points: np.ndarray, weights: np.ndarray, moved: np.ndarray | None, level: float, scale: Scale
) -> Uncertain:
    """A subject's own quantity, from its values at `Effects.z` and, for a fit, at `Effects.moved_z`.

    A fit's interval is the equal-tailed one at the estimates, widened by what their error adds (Kass and Steffey).
    """
    if moved is None:
        return summarise_draws(points, level)
    mean = (weights * points).sum(axis=0)
    error = np.linalg.norm(moved[1:] - moved[0], axis=0) / STEP_FOR_EFFECTS
    low, median, high = _weighted_quantiles(points, weights, ((1 - level) / 2, 0.5, (1 + level) / 2))
    with np.errstate(all="ignore"):
        middle, extra = scale.to(median), normal_critical(level) * error / scale.slope(moved[0])
        ends = []
        for side, end in ((-1, low), (1, high)):
            widened = middle + side * np.hypot(scale.to(end) - middle, extra)
            ends.append(np.where(np.isfinite(widened), scale.back(widened), end))
    return Uncertain(mean, np.sqrt((weights * (points - mean) ** 2).sum(axis=0) + error**2), *ends)


def _weighted_quantiles(points: np.ndarray, weights: np.ndarray, shares: tuple[float, ...]) -> Iterator[np.ndarray]:
    """Along the first axis."""
    shape, count = points.T.shape[:-1], len(points)
    points, weights = (each.T.reshape(-1, count) for each in (points, weights))
    # Positions in the flattened arrays, which NumPy gathers several times faster than along an axis.
    starts = count * np.arange(len(points))
    order = np.argsort(points, axis=1) + starts[:, None]
    weights = weights.take(order)
    below = np.cumsum(weights, axis=1) - weights / 2
    for share in shares:
        around = starts + np.clip(np.count_nonzero(below < share, axis=1), 1, count - 1) - [[1], [0]]
        (first, second), (start, stop) = points.take(order.take(around)), below.take(around)
        found = first + (second - first) * np.clip((share - start) / np.maximum(stop - start, 1e-300), 0, 1)
        yield found.reshape(shape).T

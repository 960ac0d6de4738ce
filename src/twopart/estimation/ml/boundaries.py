"""Find what lies on a boundary at a maximum, so that it can be held there."""

from collections.abc import Iterator

import numpy as np

from twopart.engine.roots import triangular_root
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.tolerances import Tolerances
from twopart.model.covariance import LOG_ZERO

# An SD within one standard error of zero.
_FAINT_LOSS = 0.5

Held = tuple[np.ndarray, np.ndarray]  # a point, and which of its coordinates are free
_Candidate = tuple[np.ndarray, Held]  # first the nearest point that fits as well as the held one


def nearest_boundary(coordinates: Coordinates, x: np.ndarray, free: np.ndarray, information: np.ndarray) -> Held | None:
    """The first of the `_candidates` that fits as well as the maximum `x`."""
    negligible = Tolerances.of(coordinates.likelihood).negligible_loss
    for trial, held in _candidates(coordinates, x, free, information, negligible):
        here, there = coordinates.evaluate(x), coordinates.evaluate(trial)
        loss = here.value - there.value
        if coordinates.likelihood.scattered and abs(loss) < _FAINT_LOSS and np.abs(x - trial).max() < 1:
            # Their values wander by more than such a loss, and their gradients do not.
            loss = (here.gradient + there.gradient) @ (x - trial) / 2
        if loss <= negligible:
            return held
    return None


def _candidates(
    coordinates: Coordinates, x: np.ndarray, free: np.ndarray, information: np.ndarray, negligible: float
) -> Iterator[_Candidate]:
    """Counts without dispersion; amounts that explain every zero; and each effect that is absent or determined."""
    for prefix, spec in coordinates.problem.spec.responses.items():
        if spec.counts:
            yield from _at_limit(coordinates, x, free, prefix + "scale", LOG_ZERO)
        if spec.two_part and spec.arguments.hides_amounts:
            yield from _at_limit(coordinates, x, free, prefix + "occurrence", -LOG_ZERO)
    root = coordinates.root(x)
    curvature = np.zeros(len(x))
    curvature[free] = np.diag(information)
    losses = 0.5 * np.abs(coordinates.root(curvature)) * root**2
    for k in np.flatnonzero(np.diag(losses) < 100 * negligible).tolist():
        for columns in (slice(None), k):
            if root[k, columns].any() and losses[k, columns].sum() <= 100 * negligible:
                yield _without_entries(coordinates, x, free, [k], columns)
    # Beside a variance near zero, a correlation can turn to ±1 at no loss, if the other effect keeps its variance.
    faint = (np.diag(losses) < _FAINT_LOSS) & (np.diag(root) != 0) & (not coordinates.likelihood.scattered)
    for k in np.flatnonzero(np.diag(root)).tolist():
        if (carried := np.linalg.norm(root[k, :k][faint[:k]])) > 0:
            turned = root.copy()
            turned[k, :k][faint[:k]] *= np.hypot(carried, root[k, k]) / carried
            yield _without_entries(coordinates, coordinates.with_root(x, turned), free, [k], k)


def _without_entries(
    coordinates: Coordinates, x: np.ndarray, free: np.ndarray, rows: list[int], columns: slice | int
) -> _Candidate:
    reduced, open_entries = coordinates.root(x), coordinates.root(free.astype(float))
    reduced[rows, columns] = open_entries[rows, columns] = 0.0
    trial = coordinates.with_root(x, reduced)
    # What later effects had in these columns moves into their own.
    reduced = triangular_root(reduced @ reduced.T) * np.where(np.diag(reduced) < 0, -1.0, 1.0)
    open_entries[:, np.diag(reduced) == 0] = 0.0
    x, free = coordinates.with_root(x, reduced), coordinates.with_root(free, open_entries) > 0
    for name in coordinates.problem.layout.intercepts:
        if coordinates.row_of(name) in rows and not coordinates.factor(x)[coordinates.factor_row(name)].any():
            x[coordinates.likelihood.slices[name]] = free[coordinates.likelihood.slices[name]] = 0
    return trial, (x, free)


def _at_limit(
    coordinates: Coordinates, x: np.ndarray, free: np.ndarray, part: str, limit: float
) -> Iterator[_Candidate]:
    """Nothing, if the part's design cannot make its predictor the same on all rows."""
    problem, span = coordinates.problem, coordinates.likelihood.slices[part]
    basis, triangle = problem.bases[part], problem.triangles[part]
    if free[span].any() and np.allclose(triangle.columns @ basis.constant, triangle.ones, atol=1e-6):
        rows = [row for row, effect in enumerate(coordinates.effects) if effect.part == part]
        x, free = _without_entries(coordinates, x, free, rows, slice(None))[1]
        x[span], free[span] = np.linalg.lstsq(basis.transform, limit * basis.constant)[0], False
        yield x, (x, free)

"""What it costs to hold some coefficients at zero, found from the nearby maximum in a few evaluations."""

import numpy as np

from twopart.estimation import climbing
from twopart.estimation.climbing import Position
from twopart.estimation.coordinates import Coordinates
from twopart.estimation.likelihood import Evaluation
from twopart.estimation.maximum import Peak

_SQUARED_DISTANCE = 2e-3


def deviance_of_zeros(coordinates: Coordinates, peak: Peak, design: str, columns: list[int]) -> float | None:
    """Twice the log-likelihood lost, or None if a short climb does not settle.

    The peak must be off every boundary, and the columns must be estimable and no part of the design's constant.
    """
    constraints = np.zeros((len(columns), coordinates.size))
    constraints[:, coordinates.likelihood.slices[design]] = coordinates.problem.bases[design].transform[columns]
    free = np.linalg.qr(constraints.T, mode="complete")[0][:, len(columns) :]

    def objective(x: np.ndarray, *, outer: bool = False, finer: bool = False) -> Evaluation:
        found = coordinates.evaluate(free @ x, finer=finer)
        return Evaluation(found.value, found.gradient @ free)

    # Start where a quadratic log-likelihood would have its maximum, as a Wald test assumes.
    covariance = climbing.safe_inverse(free.T @ peak.information @ free)
    start = covariance @ free.T @ peak.information @ peak.x
    if not np.isfinite((at := objective(start)).value):
        return None
    found = climbing.climb(
        objective,
        Position(start, at, covariance),
        squared_distance=_SQUARED_DISTANCE,
        noise=_SQUARED_DISTANCE,
        steps=15,
        watch=lambda _: None,
    )
    if not found.squared_distance <= _SQUARED_DISTANCE:
        return None
    return 2 * (coordinates.evaluate(peak.x).value - found.at.value) - found.squared_distance

"""The maximum for the same subjects under other weights, which needs no new rows, rounding or rule."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from twopart.data.rows import Rows
from twopart.errors import FitError
from twopart.estimation.estimate import Maximum, Status
from twopart.estimation.ml import climbing
from twopart.estimation.ml.boundaries import nearest_boundary
from twopart.estimation.ml.constrained import Restricted
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.fitting import find_peak
from twopart.estimation.ml.maximum import Peak
from twopart.estimation.ml.restarts import may_have_rivals
from twopart.estimation.ml.tolerances import Tolerances
from twopart.runtime import threads

_MOST_STEPS = 25
# The last step is taken unchecked. From this squared distance, in standard errors, it ends within a fit's tolerance.
_LAST_SQUARED_STEP = 1e-3
# Where curvature falls below this share of the full sample's, a coefficient may be on its way to infinity.
_LEAST_CURVATURE = 0.1


@dataclass(frozen=True)
class Reweighting:
    """Of a maximum that has nothing on a boundary, with each subject's share of its derivatives."""

    coordinates: Coordinates
    peak: Peak
    scores: np.ndarray  # (subjects, coordinates), with their weights
    products: np.ndarray  # the sum of their outer products

    @classmethod
    @threads.serial_blas()
    def of(cls, estimate: Maximum, rows: Rows) -> Reweighting | None:
        if not estimate.has(Status.FREE, Status.ALIASED).all():
            return None
        coordinates, peak = find_peak(estimate.spec, rows)
        if not peak.free.all():
            return None
        likelihood, parameters = coordinates.likelihood, coordinates.parameters(peak.x)
        likelihood.start_at(parameters)
        scores = likelihood.by_subject(parameters)[:, :-1] @ coordinates.jacobian(peak.x)
        measured = replace(peak.measured, by_subject=None)
        scores *= likelihood.weights[:, None]
        return cls(coordinates, replace(peak, measured=measured), scores, scores.T @ scores)

    def values(self, multipliers: np.ndarray) -> np.ndarray | None:
        """With each subject's weight multiplied. None where only a fresh fit can tell what happens."""
        coordinates, peak = copy(self.coordinates), self.peak
        coordinates.likelihood = coordinates.likelihood.reweighted(multipliers)
        information = peak.information * multipliers.mean()
        covariance = climbing.safe_inverse(information)
        # Where the subjects left out held most of what is known in some direction, it may be lost altogether.
        kept = self.scores[multipliers > 0]
        if _least_ratio(kept.T @ kept, self.products) < _LEAST_CURVATURE / 10:
            return None
        x, within = peak.x + covariance @ (multipliers @ self.scores), Tolerances.of(coordinates.likelihood)
        near = max(_LAST_SQUARED_STEP, within.squared_distance)
        try:
            end = Restricted.to(coordinates, x).climb(covariance, near, within.noise, _MOST_STEPS)
        except FitError:
            return None
        if not (np.isfinite(end.at.value) and end.squared_distance <= near):
            return None
        x, found = end.x + end.step, np.linalg.inv(end.covariance)
        if _least_ratio(found, information) < _LEAST_CURVATURE:
            return None
        if may_have_rivals(coordinates, x, peak.free, found) or nearest_boundary(coordinates, x, peak.free, found):
            return None
        return coordinates.values(x)


def _least_ratio(curvature: np.ndarray, reference: np.ndarray) -> float:
    """Over all directions; 0 if the `reference` has a flat one."""
    sizes, axes = np.linalg.eigh(reference)
    if sizes[0] <= 1e-12 * sizes[-1]:
        return 0.0
    axes /= np.sqrt(sizes)
    return float(np.linalg.eigvalsh(axes.T @ curvature @ axes)[0])

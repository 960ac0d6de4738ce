"""Keep the quadrature's error small across the draws, and not only at the mode."""

import math

import numpy as np

from twopart.estimation.bayes.density import Density

# Only an error that varies between draws matters. Its SD bounds how far any mean is off, in posterior SDs.
LARGEST_ERROR = 0.05
_DRAWS_CHECKED = 16
# In units of `Rule.costs`. Below this, more points or more steps for each draw cost next to nothing.
TRIFLING_COST = 2_500


def first_budget(subjects: int) -> float:
    """For the sum of the subjects' absolute errors in a posterior's log-likelihood."""
    return 0.1 * math.sqrt(subjects / 1000)


class Quadrature:
    def __init__(self, density: Density) -> None:
        self._density, self._likelihood = density, density.likelihood
        self._active = bool(density.space.effects)
        self.budget = first_budget(self._likelihood.subjects) if self._active else math.inf

    def _gaps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        picks = np.linspace(0, len(points) - 1, _DRAWS_CHECKED).astype(int)
        chosen = self._density.parameters(points[picks])
        return chosen, self._likelihood.values(chosen, finer=True)[0] - self._likelihood.values(chosen)[0]

    def error(self, points: np.ndarray) -> float:
        return float(np.nan_to_num(self._gaps(points)[1].std(), nan=np.inf)) if self._active else 0.0

    def tighten(self, points: np.ndarray, centre: np.ndarray) -> None:
        for _ in range(5 * self._active):
            chosen, gaps = self._gaps(points)
            if gaps.std() <= LARGEST_ERROR / (20 if self._likelihood.cost < TRIFLING_COST else 2):
                return
            self.budget /= 2
            self._likelihood.refine(chosen[int(np.argmax(np.abs(gaps - np.median(gaps))))], self.budget)
            # Last at the centre, where the searches for the subjects' modes should start.
            self._likelihood.refine(self._density.parameters(centre), self.budget)

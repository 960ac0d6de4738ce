"""Keep the quadrature's error small across the draws, and not only at the mode."""

import math

import numpy as np

from twopart.estimation.bayes.density import Density
from twopart.estimation.objective.corrected import Corrected

# Only an error that varies between draws matters. Its SD bounds how far any mean is off, in posterior SDs.
LARGEST_ERROR = 0.05
_DRAWS_CHECKED = 16
# In units of `Rule.costs`. Below this, more points or more steps for each draw cost next to nothing.
TRIFLING_COST = 2_500
# The multiples of the budget that a coarser rule is tried at, and the share of the cost that it must be under.
_LAXITIES, _WORTH_CORRECTING = (60, 20, 6), 0.85


def first_budget(subjects: int) -> float:
    """For the sum of the subjects' absolute errors in a posterior's log-likelihood."""
    return 0.1 * math.sqrt(subjects / 1000)


class Quadrature:
    def __init__(self, density: Density) -> None:
        self._density, self._likelihood = density, density.space.problem.likelihood
        self._active = bool(density.space.effects)
        self.budget = first_budget(self._likelihood.subjects) if self._active else math.inf

    def _gaps(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        picks = np.linspace(0, len(points) - 1, _DRAWS_CHECKED).astype(int)
        chosen = self._density.parameters(points[picks])
        return chosen, self._likelihood.values(chosen, finer=True)[0] - self._density.likelihood.values(chosen)[0]

    def error(self, points: np.ndarray) -> float:
        return float(np.nan_to_num(self._gaps(points)[1].std(), nan=np.inf)) if self._active else 0.0

    def economise(self, mode: np.ndarray, root: np.ndarray) -> None:
        """Let a corrected coarser rule stand in, if one is close enough over the normal at the mode."""
        density, fine = self._density, self._likelihood
        if not self._active or fine.cost < TRIFLING_COST:
            return
        centre, ends = density.parameters(mode), density.parameters(mode + np.array([root.T, -root.T]))
        probes = density.parameters(mode + np.random.default_rng(0).normal(size=(_DRAWS_CHECKED, len(mode))) @ root.T)
        exact = fine.values(probes)[0]
        for laxity in _LAXITIES:
            if (coarse := fine.coarser(centre, laxity * self.budget)).cost > _WORTH_CORRECTING * fine.cost:
                return
            corrected = Corrected(coarse, fine, centre, ends)
            if (exact - corrected.values(probes)[0]).std() <= LARGEST_ERROR / 2:
                density.likelihood = corrected
                return

    def tighten(self, points: np.ndarray, centre: np.ndarray) -> None:
        for _ in range(5 * self._active):
            chosen, gaps = self._gaps(points)
            if self._density.likelihood is not self._likelihood:
                # It has passed one check already, and a second as strict would often fail by chance.
                if gaps.std() <= 0.7 * LARGEST_ERROR:
                    return
                self._density.likelihood = self._likelihood
                continue
            if gaps.std() <= LARGEST_ERROR / (20 if self._likelihood.cost < TRIFLING_COST else 2):
                return
            self.budget /= 2
            self._likelihood.refine(chosen[int(np.argmax(np.abs(gaps - np.median(gaps))))], self.budget)
            # Last at the centre, where the searches for the subjects' modes should start.
            self._likelihood.refine(self._density.parameters(centre), self.budget)

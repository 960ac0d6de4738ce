"""A coarse rule's error is nearly linear across a posterior. Less that line, it can stand in for a fine rule."""

import numpy as np

from twopart.estimation.objective.likelihood import Likelihood
from twopart.estimation.objective.objective import Evaluation


class Corrected:
    """As much of a `Likelihood` as samplers use."""

    def __init__(self, coarse: Likelihood, fine: Likelihood, centre: np.ndarray, ends: np.ndarray) -> None:
        """`ends` are the parameters on either side of the `centre`, along each axis: (2, axes, parameters)."""
        self._coarse, self._centre, self.cost, self.subjects = coarse, centre, coarse.cost, coarse.subjects
        (exact, exactly_own), (rough, roughly_own) = (each.values(centre[None]) for each in (fine, coarse))
        self._gap, self._own_gaps = (exact - rough)[0], (exactly_own - roughly_own)[0]
        # A rule's gradient is not quite the slope of its value, and has an error of its own.
        self._gradient_gap = fine.evaluate(centre).gradient - coarse.evaluate(centre).gradient
        ahead, behind = (fine.values(each)[0] - coarse.values(each)[0] for each in ends)
        self._slope = np.linalg.lstsq(ends[0] - ends[1], np.nan_to_num(ahead - behind, posinf=0.0, neginf=0.0))[0]

    def _correction(self, parameters: np.ndarray) -> np.ndarray:
        return self._gap + (parameters - self._centre) @ self._slope

    def values(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals, by_subject = self._coarse.values(parameters)
        return totals + self._correction(parameters), by_subject + self._own_gaps

    def evaluate(
        self, parameters: np.ndarray, *, outer: bool = False, finer: bool = False, by_subject: bool = False
    ) -> Evaluation:
        found = self._coarse.evaluate(parameters, outer=outer, finer=finer, by_subject=by_subject)
        own = None if found.by_subject is None else found.by_subject + self._own_gaps
        value = found.value + float(self._correction(parameters))
        return Evaluation(value, found.gradient + self._gradient_gap, found.outer, own)

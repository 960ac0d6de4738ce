"""Look for a higher maximum where there can be several: among variances that the data say little about."""

from contextlib import suppress

import numpy as np

from twopart.errors import FitError
from twopart.estimation.ml import climbing
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.maximum import Peak, maximise
from twopart.estimation.ml.start import start_values
from twopart.estimation.problem import Problem

# The standard error of the change in a log variance for one SD of a covariate.
_WEAK_STANDARD_ERROR = 0.4
# With this standard error in an entry of the effects' factor, the search may have stopped on a plateau.
_PLATEAU_STANDARD_ERROR = 3.0
# With this many subjects for each, the likelihood is about quadratic in the covariance, and has one maximum there.
_SUBJECTS_FOR_AN_ENTRY = 20
_FACTOR_SPREAD = 0.3
_RESTARTS, _ENOUGH_TO_AGREE = 8, 2
# In units of `Rule.costs`: about a second.
_MOST_COST = 1e8
_LEAST_GAIN = 1e-3


def highest_peak(problem: Problem, by_subject: bool = False) -> tuple[Coordinates, Peak]:
    """Each search refines the rules of its own copy of the likelihood."""
    first = Coordinates(problem.afresh())
    start = start_values(first)
    best, peak = maximise(first, start, by_subject)
    spreads, random = _spreads_of_starts(best, peak.x, peak.free, peak.information), np.random.default_rng(0)
    cost, agreeing = best.likelihood.evaluations * best.likelihood.cost, 0
    # A between model's highest maximum can have a small basin, which agreement among a few starts does not rule out.
    enough = _RESTARTS if spreads[: best.first_entry].any() else _ENOUGH_TO_AGREE
    for done in range(_RESTARTS if spreads.any() else 0):
        if cost > _MOST_COST or agreeing == done == enough:
            break
        coordinates = Coordinates(problem.afresh())
        with suppress(FitError):
            coordinates, other = maximise(coordinates, start + spreads * random.normal(size=len(start)), by_subject)
            agreeing += abs(other.value - peak.value) <= peak.error + other.error + _LEAST_GAIN
            if other.accurate and other.value > peak.value + peak.error + _LEAST_GAIN:
                best, peak = coordinates, other
        cost += coordinates.likelihood.evaluations * coordinates.likelihood.cost
    return best, peak


def may_have_rivals(coordinates: Coordinates, x: np.ndarray, free: np.ndarray, information: np.ndarray) -> bool:
    return bool(_spreads_of_starts(coordinates, x, free, information).any())


def _correlations_are_weak(coordinates: Coordinates, x: np.ndarray, errors: np.ndarray) -> bool:
    """The correlations of an effect whose SD is within its own error of zero can have several maxima.

    Not so those of the root's last effect, in which the covariance is about linear.
    """
    entries, root = len(coordinates.entries[0]), coordinates.root(x)
    plenty = coordinates.likelihood.subjects >= _SUBJECTS_FOR_AN_ENTRY * entries
    # A root that is pivoted only roughly can also be trapped by a zero before its last row.
    trapped = not (coordinates.problem.spec.many_effects or np.diag(root)[:-1].all())
    if entries == len(coordinates.effects) or (plenty and not trapped):
        return False
    sds, errors = np.linalg.norm(root, axis=1), coordinates.root(errors).max(axis=1)
    return bool((errors > sds)[:-1].any() or (errors > _PLATEAU_STANDARD_ERROR).any())


def _spreads_of_starts(
    coordinates: Coordinates, x: np.ndarray, free: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """Restarts move each weakly determined between model with its effect's row of the factor, or a weak factor."""
    errors = np.full(len(x), np.inf)
    errors[free] = np.sqrt(np.diag(climbing.safe_inverse(information)))
    spreads, factor = np.zeros(len(x)), slice(coordinates.first_entry, None)
    if _correlations_are_weak(coordinates, x, np.where(free, errors, 0.0)):
        spreads[factor] = _FACTOR_SPREAD
    for name in coordinates.problem.layout.intercepts:
        span = coordinates.likelihood.slices[name]
        if (errors[span] > _WEAK_STANDARD_ERROR).any():
            spreads[span] = 1.0
            spreads[factor][coordinates.entries[0] == coordinates.row_of(name)] = _FACTOR_SPREAD
    return spreads

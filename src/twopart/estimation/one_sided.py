"""The finite end of the likelihood interval of a coefficient that separation makes infinite."""

import numpy as np

from twopart.estimation import climbing
from twopart.estimation.climbing import Position
from twopart.estimation.coordinates import Coordinates
from twopart.estimation.likelihood import error_allowed, rows_of
from twopart.estimation.maximum import Restricted
from twopart.estimation.problem import Problem, make_problem
from twopart.estimation.start import start_values

# The log-likelihood lost at the ends of 95%, 90%, 80%, 50%, 99% and 99.9% intervals.
_LOSSES = (1.9207, 1.3528, 0.8212, 0.2275, 3.3174, 5.4138)


def _informative_rows(problem: Problem) -> int:
    return sum(int(rows_of("occurrence", chunk, problem.separating).sum()) for chunk in problem.chunks)


def trace_profile(problem: Problem, column: int, highest: float) -> np.ndarray:
    """Rows of (log-likelihood lost, coefficient), by loss. None of them if other coefficients can stand in."""
    assert problem.separating is not None
    held = make_problem(problem.chunks, held=column)
    if _informative_rows(held) == _informative_rows(problem):
        return np.empty((0, 2))
    coordinates = Coordinates(held)
    x, place = start_values(coordinates), held.likelihood.slices["occurrence"].stop - 1
    free, unit = np.arange(len(x)) != place, problem.separating[column]
    allowed = error_allowed(held.spec, held.likelihood.subjects)

    objective = Restricted(coordinates, x, free)
    position = climbing.approach(objective, x[free], held.likelihood.subjects, objective.watch)
    held.likelihood.refine(coordinates.parameters(objective.expand(position.x)), allowed)

    def settle() -> tuple[float, float]:
        """The loss with x[place] held, and its derivative by that."""
        nonlocal position
        objective = Restricted(coordinates, x, free)
        position = Position(position.x, objective(position.x), position.covariance)
        position = climbing.climb(
            objective, position, squared_distance=1e-3, noise=allowed / 10, steps=200, watch=objective.watch
        )
        slope = coordinates.evaluate(objective.expand(position.x)).gradient[place]
        return max(highest - position.at.value, 1e-9), -slope

    found = []
    loss, slope = settle()
    for target in _LOSSES:
        for _ in range(40):
            if abs(gap := np.log(target / loss)) < (0.005 if target == _LOSSES[0] else 0.1):
                found.append((loss, x[place]))
                break
            # The loss falls off about exponentially, so Newton's method works on its log.
            longest = abs(unit) + abs(x[place]) / 2
            step = gap * loss / slope if slope * unit < 0 and loss > 0.02 else -np.sign(gap * unit) * longest
            x[place] += np.clip(step, -longest, longest)
            loss, slope = settle()
    return np.array(sorted(found)).reshape(-1, 2)

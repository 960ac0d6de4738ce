"""Find the maximum of a likelihood, to a stated accuracy, with its observed information."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from twopart.engine.refinement import GAIN_OF_DOUBLING, WEIGHT_OF_VARIANCE
from twopart.engine.rules.rule import FEW_EFFECTS
from twopart.errors import FitError
from twopart.estimation.diagnosis.no_maximum import no_maximum
from twopart.estimation.ml import climbing
from twopart.estimation.ml.boundaries import Held, nearest_boundary
from twopart.estimation.ml.climbing import FLAT, Position, safe_inverse
from twopart.estimation.ml.constrained import Restricted
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.start import start_values
from twopart.estimation.ml.tolerances import Tolerances
from twopart.estimation.objective.objective import Information
from twopart.estimation.problem import Problem

_ROUNDS = 20
_MOST_TIGHTENINGS = 5
# From a saddle. One that the climb keeps coming back to is made by the rule's error.
_MOST_ESCAPES = 4
_TINY_MOVE = 2e-3
_LONGEST_GUESS = 0.05  # squared, in standard errors
# With few subjects the way is long and the accurate rule dear, so a middling rule comes between.
_FEW_SUBJECTS, _MIDDLING_BUDGET = 100, 0.05
_STEPS_BETWEEN_REFRESHES, _REFRESHES, _MOST_REORDERINGS = 5, 8, 12
_LEAST_ROUGH_CURVATURE = 3.0  # less is lost in the error of a cheap rule


@dataclass(frozen=True)
class Peak:
    x: np.ndarray
    free: np.ndarray  # the coordinates that were not held
    value: float
    error: float  # of the integration, in the value
    accurate: bool
    measured: Information  # along the free coordinates
    measured_at: np.ndarray  # next to `x`. Beside a small variance, even that short way turns the axes.

    @property
    def information(self) -> np.ndarray:
        return self.measured.matrix


def maximise(coordinates: Coordinates, x: np.ndarray, by_subject: bool = False) -> tuple[Coordinates, Peak]:
    """Climb on a cheap rule, finish on an accurate one, and hold what turns out to lie on a boundary.

    The peak may be in other coordinates, which order them as suits it.
    """
    objective = Restricted.to(coordinates, _within_reach(coordinates, x))
    subjects, many = coordinates.likelihood.subjects, coordinates.problem.spec.many_effects
    position = climbing.approach(objective, objective.start, subjects, objective.watch)
    near = max(0.5, subjects / 2000)
    if many:
        coordinates.likelihood.start_at(coordinates.parameters(position.x))
        objective, position = _climb_by_information(objective, position, near / 5)
    else:
        objective, position = _climb_with_weak_last(objective, position, near)
    coordinates = objective.coordinates
    if not coordinates.likelihood.scattered and (subjects < _FEW_SUBJECTS or len(coordinates.effects) >= FEW_EFFECTS):
        for _ in range(2):
            position = _refine(objective, position, _MIDDLING_BUDGET * max(1.0, subjects / _FEW_SUBJECTS))[0]
            position = climbing.climb(
                objective, position, squared_distance=1e-3, noise=1e-3, steps=60, watch=objective.watch
            )
    peak = _finish(objective, position, by_subject)
    while (boundary := nearest_boundary(coordinates, peak.x, peak.free, peak.information)) is not None:
        peak = _already_on(boundary, peak, Tolerances.of(coordinates.likelihood)) or _finish(
            *_held(coordinates, boundary, peak.free, peak.information), by_subject
        )
    return coordinates, peak


def order_of_effects(problem: Problem) -> np.ndarray:
    """As a climb would have it, with weak effects last; for many effects, the engine's."""
    if problem.spec.many_effects or not problem.layout.correlations:
        return problem.layout.covariance.order
    coordinates = Coordinates(problem)
    with suppress(FitError):
        objective = Restricted.to(coordinates, _within_reach(coordinates, start_values(coordinates)))
        position = climbing.approach(objective, objective.start, coordinates.likelihood.subjects, objective.watch)
        coordinates = _climb_with_weak_last(objective, position, 1.0)[0].coordinates
    return coordinates.order


def _already_on(boundary: Held, peak: Peak, within: Tolerances) -> Peak | None:
    """The same peak with fewer coordinates free, if it is so near that there is nothing to measure again."""
    (x, free), move = boundary, (boundary[0] - peak.x)[peak.free]
    if np.abs(x - peak.x).max() > _TINY_MOVE or abs(move @ peak.information @ move) > within.last_squared_step:
        return None
    # An effect that vanishes altogether stops carrying the others' variance, which changes how the points lie.
    if np.count_nonzero(~(kept := free[peak.free])) > 1:
        return None
    measured = replace(peak.measured, matrix=peak.information[np.ix_(kept, kept)], moves=peak.measured.moves[:, kept])
    return replace(peak, x=x, free=free, measured=measured, measured_at=np.where(free, peak.measured_at, x))


def _held(
    coordinates: Coordinates, boundary: Held, free: np.ndarray, information: np.ndarray
) -> tuple[Restricted, Position]:
    objective, kept = Restricted.to(coordinates, *boundary), boundary[1][free]
    return objective, Position(
        objective.start, objective(objective.start), safe_inverse(information[np.ix_(kept, kept)])
    )


def _climb_with_weak_last(
    objective: Restricted, position: Position, squared_distance: float
) -> tuple[Restricted, Position]:
    """Which effects are weak shows only on the way."""
    subjects = objective.coordinates.likelihood.subjects
    for _ in range(_MOST_REORDERINGS):
        coordinates, before = objective.coordinates, position
        other, x = coordinates.with_weak_last(position.x, np.diag(np.linalg.inv(position.covariance)))
        if other is not coordinates:
            objective = Restricted.to(other, x)
            before = Position(x, at := objective(x, outer=True), climbing.guess_from_scores(at, subjects))
        position = climbing.climb(
            objective,
            before,
            squared_distance=squared_distance,
            noise=0.0,
            steps=_STEPS_BETWEEN_REFRESHES,
            watch=objective.watch,
        )
        if position is before:
            break
    return objective, position


def _climb_by_information(
    objective: Restricted, position: Position, squared_distance: float
) -> tuple[Restricted, Position]:
    """Among many weak variances, a guess at the curvature from the steps alone would take hundreds of them."""
    for _ in range(_REFRESHES):
        coordinates, x = objective.coordinates, position.x
        found = coordinates.likelihood.information(coordinates.parameters(x))
        if not np.isfinite(found.matrix).all():
            break
        other, moved, turned = coordinates.pivoted(x, found)
        if other is not coordinates:
            objective, x = Restricted.to(other, moved), moved
        information = other.along(x, objective.axes, turned, at_maximum=False).matrix
        position = Position(x, objective(x), safe_inverse(information, least=_LEAST_ROUGH_CURVATURE))
        if position.squared_distance <= squared_distance:
            break
        position = climbing.climb(
            objective,
            position,
            squared_distance=squared_distance,
            noise=0.5,
            steps=_STEPS_BETWEEN_REFRESHES,
            watch=objective.watch,
        )
    return objective, position


def _within_reach(coordinates: Coordinates, x: np.ndarray) -> np.ndarray:
    """The start, with its random effects widened until no subject is too far out to be integrated."""
    widening = np.where(np.arange(len(x)) >= coordinates.first_entry, 2.0, 1.0)
    for power in range(5):
        if np.isfinite(coordinates.evaluate(wider := x * widening**power).value):
            return wider
    raise no_maximum(coordinates, x)


def _in_errors(objective: Restricted, position: Position) -> np.ndarray:
    return objective.coordinates.in_errors(objective.expand(position.x), objective.axes, position.covariance)[0]


def _refine(objective: Restricted, position: Position, budget: float) -> tuple[Position, float]:
    coordinates, x = objective.coordinates, objective.expand(position.x)
    shifts = coordinates.jacobian(x) @ objective.axes @ _in_errors(objective, position).T
    error = coordinates.likelihood.refine(coordinates.parameters(x), budget, shifts)
    return replace(position, at=objective(position.x)), error


def _finish(objective: Restricted, position: Position, by_subject: bool) -> Peak:
    coordinates, likelihood = objective.coordinates, objective.coordinates.likelihood
    budget = Tolerances.of(likelihood).budget
    position, error = _refine(objective, position, budget)
    tightenings = stalls = escapes = 0
    for _ in range(_ROUNDS):
        before, within = position, Tolerances.of(likelihood)
        noise = within.noise + 1e-13 * abs(position.at.value)
        position = climbing.climb(
            objective,
            position,
            squared_distance=within.squared_distance,
            noise=noise,
            steps=20 + len(position.x),
            watch=objective.watch,
        )
        if position.at.value - before.at.value > 2 + likelihood.subjects / 1000:
            position, error = _refine(objective, position, budget)
            continue
        if position.squared_distance <= within.squared_distance and coordinates.problem.spec.many_effects:
            objective, position, held = _hold_boundaries(objective, position)
            if held:
                continue
        finer = objective(position.x, finer=True)
        change, gap = finer.gradient - position.at.gradient, abs(finer.value - position.at.value)
        shift = float(np.sqrt(abs(change @ position.covariance @ change)))
        if likelihood.scattered:
            shift = np.abs(_in_errors(objective, position) @ change).max()
        accurate = gap <= within.promised_gap / 2 and shift <= within.shift_to_aim_for
        may_tighten = error <= budget and tightenings < _MOST_TIGHTENINGS
        if accurate or not may_tighten or position.squared_distance > 100 * within.last_squared_step:
            # A small variance's curvature changes quickly, so it is measured where the finer rule has its maximum.
            guess = position.covariance @ finer.gradient
            guess = position.x + guess * (guess @ finer.gradient < _LONGEST_GUESS)
            found = objective.information(guess, by_subject)
            if not np.isfinite(information := found.matrix).all():
                break
            position = replace(position, covariance=safe_inverse(information))
            if escapes < _MOST_ESCAPES and (higher := _leave_saddle(objective, position, information, within)):
                (position, error), escapes = _refine(objective, higher, budget), escapes + 1
                continue
            near = position.squared_distance <= within.last_squared_step
            if near and np.linalg.eigvalsh(information)[0] > -100 * FLAT and (accurate or not may_tighten):
                # The finer rule's value and gradient are at hand, and better.
                step = _curved_step(information, finer.gradient)
                value, x = finer.value + 0.5 * step @ finer.gradient, objective.expand(position.x + step)
                accurate = gap <= within.promised_gap and shift <= within.promised_shift
                if likelihood.scattered:
                    gap = max(gap / 2, np.sqrt(error / WEIGHT_OF_VARIANCE / GAIN_OF_DOUBLING))
                return Peak(x, objective.free, value, gap, accurate, found, objective.expand(guess))
            # The first round without a gain still gets the benefit of the fresh information.
            stalls = 0 if position.at.value > before.at.value + noise / 10 else stalls + 1
            if stalls < 2:
                continue
            if not may_tighten:
                break
        # Either the rule is too coarse, or no step was possible because the value and the gradient disagree.
        budget, tightenings, escapes = min(budget, error) / 3, tightenings + 1, 0
        position, error = _refine(objective, position, budget)
    raise no_maximum(coordinates, objective.expand(position.x))


def _hold_boundaries(objective: Restricted, position: Position) -> tuple[Restricted, Position, bool]:
    """Going by the guess at the information, so that it need be measured only once."""
    coordinates, held = objective.coordinates, False
    while True:
        information, x = np.linalg.inv(position.covariance), objective.expand(position.x)
        if (boundary := nearest_boundary(coordinates, x, objective.free, information)) is None:
            return objective, position, held
        (objective, position), held = _held(coordinates, boundary, objective.free, information), True


def _curved_step(information: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    curvatures, axes = np.linalg.eigh(information)
    curved = curvatures > 100 * FLAT
    return axes[:, curved] @ (gradient @ axes[:, curved] / curvatures[curved])


def _leave_saddle(
    objective: Restricted, position: Position, information: np.ndarray, within: Tolerances
) -> Position | None:
    curvatures, axes = np.linalg.eigh(information)
    if not len(curvatures) or curvatures[0] > -FLAT:
        return None
    axis = axes[:, 0] * (1 if axes[:, 0] @ position.at.gradient >= 0 else -1)
    longest = min(1.0, 1 / np.sqrt(-curvatures[0]))
    for length in longest * 0.5 ** np.arange(7):
        for x in (position.x + length * axis, position.x - length * axis):
            if (at := objective(x)).value > position.at.value + within.negligible_loss / 10:
                return Position(x, at, position.covariance)
    return None

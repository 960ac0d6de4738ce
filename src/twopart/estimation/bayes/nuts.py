"""The No-U-Turn sampler, from mici. No other file knows which library it is.

Coordinates are whitened so that the posterior is nearly a standard normal, and the integrator moves exactly under
that normal: only the remainder causes error. A draw then takes three gradients where a leapfrog takes eight.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from mici.integrators import LeapfrogIntegrator
from mici.states import ChainState
from mici.systems import GaussianEuclideanMetricSystem
from mici.transitions import MultinomialDynamicIntegrationTransition

from twopart.estimation.objective.objective import Evaluation

# Three steps of this length just pass half a turn, where NUTS stops. Longer ones would only overshoot.
LONGEST_STEP = 1.1
MOST_STEPS = 2**8 - 1
STATISTICS = ("lp", "energy", "diverging", "n_steps", "acceptance_rate", "step_size")


@dataclass(frozen=True)
class Whitening:
    centre: np.ndarray
    root: np.ndarray  # x = centre + root @ q, for q that is about standard normal


class Draws(NamedTuple):
    """Arrays of shape (draws, columns), or for several chains (chains, draws, columns)."""

    points: np.ndarray
    statistics: np.ndarray  # STATISTICS
    subject_loglike: np.ndarray  # without columns, unless the density gives them


class _System(GaussianEuclideanMetricSystem):
    """mici's, without the matrix products that a unit metric does not need."""

    def h2(self, state: ChainState) -> float:
        return 0.5 * (state.pos @ state.pos + state.mom @ state.mom)

    def dh_dmom(self, state: ChainState) -> np.ndarray:
        return state.mom

    def h2_flow(self, state: ChainState, dt: float) -> None:
        sin, cos = math.sin(dt), math.cos(dt)
        state.pos, state.mom = cos * state.pos + sin * state.mom, cos * state.mom - sin * state.pos


def run_chain(
    density: Callable[[np.ndarray], Evaluation],
    whitening: Whitening,
    start: np.ndarray,
    random: np.random.Generator,
    draws: int,
    step_size: float,
    target_acceptance: float | None,
    on_draws: Callable[[np.ndarray], None],
) -> Draws:
    """With a `target_acceptance` the step size adapts, for warm-up."""
    by_position: dict[bytes, np.ndarray] = {}  # along the current trajectory

    def remainder(q: np.ndarray) -> tuple[np.ndarray, float]:
        found = density(whitening.centre + whitening.root @ q)
        by_position[q.tobytes()] = np.empty(0) if found.by_subject is None else found.by_subject
        return -found.gradient @ whitening.root - q, -found.value - 0.5 * q @ q

    system = _System(lambda q: remainder(q)[1], grad_neg_log_dens=remainder)
    integrator = LeapfrogIntegrator(system, step_size)
    transition = MultinomialDynamicIntegrationTransition(system, integrator, max_tree_depth=MOST_STEPS.bit_length())
    state = ChainState(pos=np.linalg.solve(whitening.root, start - whitening.centre), mom=None, dir=1)
    system.grad_neg_log_dens(state)
    points, statistics = np.empty((draws, len(start))), np.empty((draws, len(STATISTICS)))
    subject_loglike = np.empty((draws, len(by_position[state.pos.tobytes()])))
    with np.errstate(all="ignore"):
        for draw in range(draws):
            state.mom = random.standard_normal(len(start))
            state, found = transition.sample(state, random)
            points[draw] = whitening.centre + whitening.root @ state.pos
            subject_loglike[draw] = by_position[position := state.pos.tobytes()]
            by_position = {position: subject_loglike[draw]}
            log_density, acceptance = -system.h1(state) - 0.5 * state.pos @ state.pos, found["accept_stat"]
            statistics[draw] = log_density, system.h(state), found["diverging"], found["n_step"], acceptance, step_size
            if target_acceptance is not None:
                step_size *= math.exp(2 * (acceptance - target_acceptance) / (draw + 2) ** 0.6)
                integrator.step_size = step_size = min(step_size, LONGEST_STEP)
            on_draws(points[draw : draw + 1])
    return Draws(points, statistics, subject_loglike)

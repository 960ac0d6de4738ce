"""What a posterior's reader must be told, and the models that have no sound posterior."""

import math
from collections.abc import Callable

import numpy as np

from twopart.errors import FitError
from twopart.estimation.bayes.density import Density
from twopart.estimation.diagnosis.no_maximum import identical_amounts_advice, separating_terms, unbounded_subjects
from twopart.estimation.estimate import Sample
from twopart.estimation.problem import Problem, separation_of
from twopart.model.parts import role
from twopart.model.specification import Specification
from twopart.wording import counted

# Of a random scale. Further out, identical amounts meet the limits of floating point, where a chain can stall.
_RUNAWAY_SD = 5.0


def runaway_watch(density: Density) -> Callable[[np.ndarray], None]:
    """A function that raises at any points that show the posterior to be improper."""
    problem = density.space.problem
    subjects = unbounded_subjects(problem)
    space = density.space
    scales = space.log_sds.start + np.flatnonzero([role(effect.part) == "scale" for effect in space.covariance.effects])

    def watch(x: np.ndarray) -> None:
        if subjects and density.in_space(x)[..., scales].max(initial=0.0) > math.log(_RUNAWAY_SD):
            raise FitError(f"The posterior is improper: {identical_amounts_advice(problem, subjects)}")

    return watch


def stretch_notes(spec: Specification, sample: Sample) -> list[str]:
    design = spec.sampling_design or f"clustering by {spec.subject}"
    purpose = f"to allow for the {design}" if spec.clustered else "so that they hold where the model does not"
    return [
        f"The draws are widened by a sandwich adjustment, {purpose}. It is a large-sample approximation, here from "
        f"{sample.clusters or sample.subjects:,} independent units."
    ]


def data_notes(problem: Problem) -> list[str]:
    found = []
    if subjects := unbounded_subjects(problem):
        advice = identical_amounts_advice(problem, subjects)
        found.append(f"The posterior may be improper, with these draws from only a local peak: {advice}")
    for own in problem.responses.values():
        if not own.spec.two_part or not (separation := separation_of(own.chunks)):
            continue
        terms = separating_terms(own, separation.direction)
        found.append(
            f"Separation: whether some rows are zero follows for certain from {terms}. Only the prior keeps the "
            "occurrence coefficients involved finite, so their sizes depend on it."
        )
    return [*found, *problem.spec.data_notes]


def failure_note(complaints: list[str], draws: int) -> str:
    return (
        f"The chains have not converged after {counted(draws, 'draw')} each: {'; '.join(complaints)}. Do not report "
        "these numbers. Raise max_draws, or use narrower priors or fewer random effects."
    )

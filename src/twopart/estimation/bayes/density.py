"""The log posterior on unbounded coordinates, and its mode."""

from collections.abc import Callable

import numpy as np

from twopart.estimation.bayes.bends import Bend, Bent, Bounds, Stretch
from twopart.estimation.bayes.priors.joint import Prior
from twopart.estimation.ml import climbing
from twopart.estimation.ml.climbing import Position
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.start import start_values
from twopart.estimation.objective.corrected import Corrected
from twopart.estimation.objective.likelihood import Likelihood
from twopart.estimation.objective.objective import Evaluation, own_information

_LARGEST_PARAMETER = 1e100


class Density:
    """The log posterior. Safe to call from several threads."""

    def __init__(self, prior: Prior) -> None:
        self.prior, self.space = prior, prior.space
        self.likelihood: Likelihood | Corrected = prior.space.problem.likelihood
        self.by_subject = False  # whether evaluations give each subject's log-likelihood
        self.bends: list[Bend] = []  # from the sampler's coordinates to those of `space`, in turn

    def in_space(self, x: np.ndarray) -> np.ndarray:
        return self._bent(x)[0]

    def parameters(self, x: np.ndarray) -> np.ndarray:
        return self.space.expand(self.in_space(x))[0]

    def log_prior(self, x: np.ndarray) -> np.ndarray:
        x = self.in_space(x)
        return self.prior.evaluate(x, self.space.expand(x)[0]).log_density

    def _bent(self, x: np.ndarray) -> tuple[np.ndarray, list[Bent]]:
        steps = []
        for each in self.bends:
            steps.append(each.bend(x))
            x = steps[-1].x
        return x, steps

    @np.errstate(all="ignore")
    def at_many(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values alone; and a row of the subjects' log-likelihoods for each, which is empty unless `by_subject`."""
        x, steps = self._bent(points)
        parameters = self.space.expand(x)[0]
        usable = (np.abs(parameters) < _LARGEST_PARAMETER).all(axis=1)
        parameters[~usable] = 0.0
        prior, (loglike, by_subject) = self.prior.evaluate(x, parameters), self.likelihood.values(parameters)
        values = loglike + prior.log_density + prior.log_jacobian + sum(step.log_jacobian for step in steps)
        values = np.where(usable & np.isfinite(values), values, -np.inf)
        return values, by_subject if self.by_subject else np.empty((len(values), 0))

    @np.errstate(all="ignore")
    def __call__(
        self, x: np.ndarray, *, outer: bool = False, finer: bool = False, data: Evaluation | None = None
    ) -> Evaluation:
        """`data` stands in for the likelihood."""
        x, steps = self._bent(x)
        parameters, pull = self.space.expand(x)
        if not np.isfinite(parameters).all():
            return Evaluation(-np.inf, np.zeros(len(x)), np.eye(len(x)))
        found = data or self.likelihood.evaluate(parameters, outer=outer, finer=finer, by_subject=self.by_subject)
        log_prior, log_jacobian, gradients = self.prior.evaluate(x, parameters)
        by_x, by_parameters = gradients()
        value, gradient = found.value + log_prior + log_jacobian, pull(found.gradient + by_parameters) + by_x
        for step in reversed(steps):
            value, gradient = value + step.log_jacobian, step.pull(gradient)
        products = None
        if found.outer is not None:
            products = pull(pull(found.outer).T) + self.prior.curvature()
            products += np.outer(gradient, gradient) / self.likelihood.subjects
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return Evaluation(-np.inf, np.zeros(len(x)), np.eye(len(x)))
        return Evaluation(float(value), gradient, products, found.by_subject)

    def information(self, x: np.ndarray) -> np.ndarray:
        centre = self.parameters(x)
        found = self.space.problem.likelihood.information(centre)

        def gradient(x: np.ndarray) -> np.ndarray:
            return self(x, data=Evaluation(0.0, found.gradient - found.matrix @ (self.parameters(x) - centre))).gradient

        return own_information(gradient, x, np.ones(len(x), dtype=bool))


def find_mode(density: Density, budget: float, watch: Callable[[np.ndarray], None]) -> tuple[np.ndarray, np.ndarray]:
    """The mode, and the covariance of the normal that fits there. Leaves the quadrature refined to `budget`."""
    space, likelihood = density.space, density.space.problem.likelihood
    coordinates = Coordinates(space.problem)
    start = start_values(coordinates)
    x = np.r_[
        start[: space.log_sds.start],
        np.log(np.diag(coordinates.root(start)))[np.argsort(coordinates.order)][space.covariance.order],
        np.zeros(len(space.covariance.pairs[0])),
    ]

    def climb(position: Position, squared_distance: float) -> Position:
        position = Position(position.x, density(position.x), position.covariance)
        return climbing.climb(density, position, squared_distance=squared_distance, noise=0.0, steps=200, watch=watch)

    def settle(position: Position) -> Position:
        for _ in range(4):
            position = climb(position, 0.01)
            information = density.information(position.x)
            position = Position(position.x, position.at, climbing.safe_inverse(np.nan_to_num(information)))
            if position.squared_distance < 0.5:
                break
        return position

    position = climb(climbing.approach(density, x, likelihood.subjects, watch), 0.5)
    if bounds := Bounds(density.prior, position.covariance):
        density.bends.insert(0, bounds)
        position = climb(Position(bounds.inside(position.x), position.at, position.covariance), 0.5)
    likelihood.refine(density.parameters(position.x), budget)
    position = settle(position)
    if space.effects:
        density.bends.insert(0, Stretch(space.log_sds, position.x, position.covariance, likelihood.subjects))
        position = settle(position)
    return position.x, position.covariance

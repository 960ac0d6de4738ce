"""The unbounded coordinates that are sampled: orthonormal coefficients, log SDs, and partial correlations' z."""

from collections.abc import Callable, Collection

import numpy as np

from twopart.estimation.problem import Problem


class Space:
    """In `centred` parts the effects are those of centred, uncorrelated covariates."""

    def __init__(self, problem: Problem, *, centred: Collection[str] = (), order: np.ndarray | None = None) -> None:
        """The effects' `order` is by default the engine's."""
        engines = problem.layout.covariance
        order = engines.order if order is None else order
        self.problem, self.covariance, self.effects = problem, engines.in_order(order), engines.size
        self._columns = np.eye(self.effects)[engines.columns_in(order)]
        transform = problem.effect_transform[np.ix_(order, order)]
        is_centred = np.array([effect.part in centred for effect in self.covariance.effects], dtype=bool)
        self.transform = np.where(is_centred[:, None], transform, np.diag(np.diag(transform)))
        self._to_factor = self.transform[self.covariance.row[engines.order]]
        first = problem.likelihood.coefficients
        self.log_sds = slice(first, first + self.effects)
        self.partials = slice(self.log_sds.stop, self.log_sds.stop + len(self.covariance.pairs[0]))
        self.size = self.partials.stop

    def expand(self, x: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The likelihood's parameters, at one point or many; and a function from gradients by them to those by `x`."""
        first, size = self.log_sds.start, self.effects
        root, pull_root = self.covariance.from_partials(x[..., self.log_sds], x[..., self.partials])

        def pull(gradient: np.ndarray) -> np.ndarray:
            by_root = (
                self._to_factor.T @ gradient[..., first:].reshape(*gradient.shape[:-1], size, size) @ self._columns.T
            )
            return np.concatenate([gradient[..., :first], pull_root(by_root)], axis=-1)

        factor = self._to_factor @ root @ self._columns
        return np.concatenate([x[..., :first], factor.reshape(*x.shape[:-1], size**2)], axis=-1), pull

    def is_mixed(self, effect: int) -> bool:
        """Whether centring makes this effect differ from the one that is reported."""
        return bool(np.count_nonzero(self.transform[self.covariance.row[effect]]) > 1)

    def log_sd_of(self, effect: int) -> tuple[np.ndarray, float]:
        """An effect's log SD, at the means of its between covariates, is row · x + shift."""
        place = self.covariance.row[effect]
        return np.eye(self.size)[self.log_sds.start + place], float(np.log(self.transform[place, place]))

    def linear_values(self) -> tuple[np.ndarray, np.ndarray]:
        """The reported parameters but the correlations are rows @ x + shifts, except for mixed effects' variances."""
        problem, layout = self.problem, self.problem.layout
        rows, shifts = np.zeros((len(layout), self.size)), np.zeros(len(layout))
        for name, basis in problem.bases.items():
            rows[layout.slices[name], problem.likelihood.slices[name]] = basis.transform
        for name, effect in layout.intercepts.items():
            row, shift = self.log_sd_of(effect)
            rows[layout.slices[name]] += 2 * np.outer(problem.bases[name].constant, row)
            shifts[layout.slices[name]] += 2 * shift * problem.bases[name].constant
        for effect, position in layout.slopes.items():
            row, shift = self.log_sd_of(effect)
            rows[position], shifts[position] = 2 * row, 2 * shift
        return rows, shifts

"""The unbounded coordinates that are sampled: orthonormal coefficients, log SDs, and partial correlations' z."""

from collections.abc import Callable, Collection

import numpy as np

from twopart.estimation.problem import Problem
from twopart.spec.layout import triangular_root


class Space:
    """Effects are in the engine's order. In `centred` parts they are those of centred, uncorrelated covariates."""

    def __init__(self, problem: Problem, *, centred: Collection[str] = ()) -> None:
        self.problem, self.order = problem, problem.likelihood.order
        self.effects = len(self.order)
        transform = problem.effect_transform[np.ix_(self.order, self.order)]
        is_centred = np.array([problem.spec.effects[k].part in centred for k in self.order], dtype=bool)
        self.transform = np.where(is_centred[:, None], transform, np.diag(np.diag(transform)))
        blocks = np.array([problem.spec.effects[k].block for k in self.order])
        together = blocks[:, None] == blocks
        self.pairs = np.nonzero(np.tril(together, -1))
        self.block_sizes = together.sum(axis=1)
        # How many effects of its block each partial correlation is conditioned on.
        self._conditioned = np.tril(together, -1).sum(axis=1)[self.pairs[1]]
        first = problem.likelihood.coefficients
        self.log_sds = slice(first, first + self.effects)
        self.partials = slice(self.log_sds.stop, self.log_sds.stop + len(self.pairs[0]))
        self.size = self.partials.stop
        self._identity = np.eye(self.effects)

    def expand(self, x: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The likelihood's parameters, and the function that takes gradients by them to gradients by `x`."""
        first, size = self.log_sds.start, self.effects
        z = np.zeros((size, size))
        z[self.pairs] = x[self.partials]
        partial, rest = np.tanh(z), 1 / np.cosh(z)
        lengths = np.exp(x[self.log_sds])[:, None] * np.cumprod(rest, axis=1) / rest
        root = (partial + self._identity) * lengths

        def pull(gradient: np.ndarray) -> np.ndarray:
            by_root = self.transform.T @ gradient[..., first:].reshape(*gradient.shape[:-1], size, size)
            moved = by_root * root
            total = moved.sum(axis=-1)
            by_z = by_root * lengths * rest**2 - partial * (total[..., None] - moved.cumsum(axis=-1))
            return np.concatenate([gradient[..., :first], total, by_z[..., self.pairs[0], self.pairs[1]]], axis=-1)

        return np.concatenate([x[:first], (self.transform @ root).ravel()]), pull

    def partials_of(self, correlations: np.ndarray) -> np.ndarray:
        """The coordinates of a correlation matrix in the specification's order."""
        root = triangular_root(correlations[np.ix_(self.order, self.order)])
        remaining = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
        return np.arctanh(root[self.pairs] / remaining[self.pairs])

    def lkj_powers(self, eta: float) -> np.ndarray:
        """Under LKJ the partial correlations' z are independent, each with density (1 − ρ²) to this power."""
        return eta - 1 + (self.block_sizes[self.pairs[0]] - self._conditioned) / 2

    def is_mixed(self, effect: int) -> bool:
        """Whether centring makes this effect differ from the one that is reported."""
        return bool(np.count_nonzero(self.transform[self.order == effect]) > 1)

    def log_sd_of(self, effect: int) -> tuple[np.ndarray, float]:
        """An effect's log SD, at the means of its between covariates, is row · x + shift."""
        place = int(np.flatnonzero(self.order == effect)[0])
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

"""The random effects' covariance in each of its forms, with the derivatives that lead back from one to another.

Results report log variances and correlations. The engine takes a factor, whose rows are the effects in its own order.
The optimiser moves a Cholesky root's entries, and the sampler its rows' log lengths and partial correlations.
"""

from collections.abc import Callable
from copy import copy

import numpy as np

from twopart.engine.columns import SCALE
from twopart.engine.roots import triangular_root
from twopart.model.specification import Specification

# Stands for the log of a variance of zero wherever a finite number is needed.
LOG_ZERO = -700.0


class Covariance:
    def __init__(self, spec: Specification, slopes: dict[int, int], correlations: dict[tuple[int, int], int]) -> None:
        """`slopes` and `correlations` give positions among the reported values; see `Layout`."""
        self._slopes, self._correlations, self.size = slopes, correlations, len(spec.effects)
        levels = len(spec.parts) * np.array([bool(spec.wave and not each.inner) for each in spec.effects], dtype=int)
        depths = levels + np.array([spec.parts[each.part].depth for each in spec.effects], dtype=int)
        # The engine's: the inner level first, shallow parts first, and among those the scale.
        order = np.lexsort(([spec.parts[each.part].predictor != SCALE for each in spec.effects], depths))
        self._depths, self._levels, self._many, self._effects = depths, levels, spec.many_effects, spec.effects
        self._blocks = np.array([each.block for each in spec.effects])
        self._arrange(order)

    def in_order(self, order: np.ndarray) -> Covariance:
        """A copy whose roots and partial correlations take the effects in another order than the engine's."""
        (other := copy(self))._arrange(order)
        return other

    def _arrange(self, order: np.ndarray) -> None:
        self.order, self.effects = order, [self._effects[k] for k in order]
        self.row = np.argsort(order)  # each effect's, in the factor
        together = self._blocks[self.order, None] == self._blocks[self.order]
        self.pairs = np.nonzero(np.tril(together, -1))
        self.block_sizes = together.sum(axis=1)
        # How many effects of its block each partial correlation is conditioned on.
        self._conditioned = np.tril(together, -1).sum(axis=1)[self.pairs[1]]

    def pivoted(self, covariance: np.ndarray, any_factor: bool) -> np.ndarray:
        """An order of the effects in which each has the most of its variance left, as far as the engine allows.

        A root in which a small variance comes before a large one lies in a long, curved and nearly flat valley.
        """
        stages = np.where(any_factor | (self._levels > 0), self._levels + (self._depths > 0), self._depths)
        # Scattered points would jump about as a factor was turned, but a product rule hardly notices.
        stages = stages if self._many else self._levels
        rest, order = covariance.copy(), list[int]()
        for stage in np.sort(stages):
            k = max((k for k in np.flatnonzero(stages == stage) if k not in order), key=lambda k: rest[k, k])
            rest -= np.outer(rest[k], rest[k]) / max(rest[k, k], 1e-300)
            order.append(int(k))
        return np.array(order, dtype=int)

    def columns_in(self, order: np.ndarray) -> np.ndarray:
        """The factor's column for each of a root's. Each block keeps the columns that it has in the engine's order."""
        columns = np.empty(self.size, dtype=int)
        columns[np.argsort(self._blocks[order], kind="stable")] = np.argsort(self._blocks[self.order], kind="stable")
        return columns

    def entries_in(self, order: np.ndarray) -> tuple[np.ndarray, ...]:
        """Those of a Cholesky root that can differ from zero."""
        return np.nonzero(np.tril(self._blocks[order, None] == self._blocks[order]))

    def correlations(self, values: np.ndarray) -> np.ndarray:
        """(..., effects, effects) in the specification's order, for `values` of shape (..., parameters)."""
        matrix = np.zeros((*values.shape[:-1], self.size, self.size)) + np.eye(self.size)
        for (i, j), position in self._correlations.items():
            matrix[..., i, j] = matrix[..., j, i] = values[..., position]
        return matrix

    def slope_sds(self, values: np.ndarray) -> np.ndarray:
        """(..., effects): each slope's SD, and 1 for an intercept, whose SD is its between model's."""
        sds = np.ones((*values.shape[:-1], self.size))
        for k, position in self._slopes.items():
            sds[..., k] = np.exp(values[..., position] / 2)
        return sds

    def correlation_root(self, correlations: np.ndarray) -> np.ndarray:
        """In the engine's order."""
        return triangular_root(correlations[np.ix_(self.order, self.order)])

    def factor(self, values: np.ndarray) -> np.ndarray:
        return self.slope_sds(values)[self.order, None] * self.correlation_root(self.correlations(values))

    def report(self, factor: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Write the slopes' log variances and the correlations into `values`. Returns every effect's log variance."""
        factor = factor[..., self.row, :]
        sds = np.linalg.norm(factor, axis=-1)
        log_variances = np.where(sds > 0, 2 * np.log(np.where(sds > 0, sds, 1.0)), LOG_ZERO)
        directions = factor / np.where(sds > 0, sds, 1.0)[..., None]
        for k, position in self._slopes.items():
            values[..., position] = log_variances[..., k]
        for (i, j), position in self._correlations.items():
            values[..., position] = np.clip((directions[..., i, :] * directions[..., j, :]).sum(axis=-1), -1, 1)
        return log_variances

    def report_gradient(self, values: np.ndarray, by_correlations: np.ndarray, gradient: np.ndarray) -> None:
        """As `report`, for derivatives, from those by each entry of the correlation matrix."""
        by_log_variance = (by_correlations * self.correlations(values)).sum(axis=-1)
        for k, position in self._slopes.items():
            gradient[..., position] = by_log_variance[..., k]
        for (i, j), position in self._correlations.items():
            gradient[..., position] = 2 * by_correlations[..., i, j]

    def without_rotation(self, factor: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """The matrix that takes from a move of the flattened factor what only rotates it, and so changes nothing.

        `curvature` is the likelihood's by the factor. A rotation that it can hardly see is left in.
        """
        size, (rows, columns) = self.size, self.pairs
        turns = np.zeros((len(rows), size, size))
        turns[range(len(rows)), :, columns], turns[range(len(rows)), :, rows] = factor.T[rows], -factor.T[columns]
        by_rows = np.einsum("rksk->rs", curvature.reshape((size,) * 4)) / max(size, 1)
        units = np.sqrt(np.abs(np.diag(by_rows)))[:, None] + 1e-150
        spectrum, axes = np.linalg.eigh(by_rows / units / units.T)
        axes *= units
        flat, weighted = (
            each.reshape(len(rows), size**2) for each in (turns, axes * np.abs(spectrum) @ axes.T @ turns)
        )
        return np.eye(size**2) - flat.T @ np.linalg.solve(weighted @ flat.T + np.eye(len(rows)), weighted)

    def from_partials(
        self, log_sds: np.ndarray, partials: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """A root; and the function that takes gradients by it to gradients by the two arguments, side by side."""
        z = np.zeros((*log_sds.shape[:-1], self.size, self.size))
        z[..., self.pairs[0], self.pairs[1]] = partials
        partial, rest = np.tanh(z), 1 / np.cosh(z)
        lengths = np.exp(log_sds)[..., None] * np.cumprod(rest, axis=-1) / rest
        root = (partial + np.eye(self.size)) * lengths

        def pull(by_root: np.ndarray) -> np.ndarray:
            moved = by_root * root
            total = moved.sum(axis=-1)
            by_z = by_root * lengths * rest**2 - partial * (total[..., None] - moved.cumsum(axis=-1))
            return np.concatenate([total, by_z[..., self.pairs[0], self.pairs[1]]], axis=-1)

        return root, pull

    def partials_of(self, correlations: np.ndarray) -> np.ndarray:
        """Fisher's z of the partial correlations."""
        root = self.correlation_root(correlations)
        remaining = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
        return np.arctanh(root[self.pairs] / remaining[self.pairs])

    def lkj_powers(self, eta: float) -> np.ndarray:
        """Under LKJ the partial correlations' z are independent, each with density (1 − ρ²) to this power."""
        return eta - 1 + (self.block_sizes[self.pairs[0]] - self._conditioned) / 2

"""The unbounded coordinates in which the likelihood is maximised.

They are the orthonormal coefficients, then the free entries of a Cholesky factor of the effects' covariance.
The likelihood is even in each column of that factor, so a variance of zero or a correlation of ±1 is an
ordinary interior maximum.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from twopart.engine.roots import triangular_root
from twopart.estimation.ml.climbing import safe_inverse
from twopart.estimation.objective.objective import Evaluation, Information, own_information
from twopart.estimation.problem import Problem
from twopart.model.chunks import Chunk
from twopart.model.parts import is_between, prefixed

_SAMPLE_ROWS = 200
_STEP = 1e-6
# An SD of so many standard errors leaves no valley, and nor does one that is about as strong as those after it.
_STRONG, _CLEARLY_STRONGER = 8.0, 2.0
# A correlation or a log variance with a larger error says next to nothing, and its error need be less precise.
_VAGUE, _LAXITY_IF_VAGUE = (0.25, 1.0), 4.0


def _typical_rows(chunk: Chunk, name: str, transform: np.ndarray, separating: np.ndarray | None) -> np.ndarray:
    design = chunk.design(name, separating) @ transform
    design = design[np.argsort(design @ np.sqrt(np.arange(design.shape[1]) + np.pi))]
    picks = np.linspace(0, len(design) - 1, min(_SAMPLE_ROWS, len(design))).astype(int)
    return design[picks] if len(picks) else np.zeros((1, design.shape[1]))


class Coordinates:
    _is_plain = True  # its maxima are the likelihood's own

    def __init__(self, problem: Problem) -> None:
        self.problem, self.likelihood = problem, problem.likelihood
        self.covariance, self.first_entry = problem.layout.covariance, self.likelihood.coefficients
        order = self.covariance.order
        if self.likelihood.takes_any_factor:
            order = self.covariance.pivoted(np.diag([1.0 + each.has_between for each in problem.spec.effects]), True)
        self._set_order(order)
        self.size = self.first_entry + len(self.entries[0])
        # A between model's SDs are divided by their root mean square. The factor then keeps its size while one
        # group's variance goes to zero, and the path there is straight.
        self._samples = {
            name: problem.chunks.on_first(_typical_rows, name, problem.bases[name].transform, problem.separating)
            for name in problem.layout.intercepts
            if problem.bases[name].rank
        }

    def _set_order(self, order: np.ndarray) -> None:
        """Of the effects in the root."""
        self.order, self.entries = order, self.covariance.entries_in(order)
        self.effects = [self.problem.spec.effects[k] for k in order]
        self._columns = np.eye(len(order))[self.covariance.columns_in(order)]
        self._transform = self.problem.effect_transform[np.ix_(self.covariance.order, order)]

    @cached_property
    def members(self) -> dict[str, Coordinates]:
        return {prefix: Coordinates(own) for prefix, own in self.problem.members.items()}

    def rows_of(self, prefix: str) -> np.ndarray:
        """The root's, for a member's effects in its own order."""
        return np.argsort(self.order)[np.array(self.problem.layout.effects_of(prefix))[self.members[prefix].order]]

    def by_response(self, x: np.ndarray) -> Iterator[tuple[Coordinates, np.ndarray]]:
        """Each one's own coordinates, and where `x` is in them."""
        if not self.members:
            yield self, x
        for prefix, own in self.members.items():
            coefficients = [x[self.likelihood.slices[prefixed(prefix, name)]] for name in own.likelihood.slices]
            rows = self.root(x)[self.rows_of(prefix)]
            yield own, own.with_root(np.concatenate(coefficients), triangular_root(rows @ rows.T))

    def root(self, x: np.ndarray) -> np.ndarray:
        root = np.zeros((len(self.order), len(self.order)))
        root[self.entries] = x[self.first_entry :]
        return root

    def with_root(self, x: np.ndarray, root: np.ndarray) -> np.ndarray:
        return np.concatenate([x[: self.first_entry], root[self.entries]])

    def pivoted(self, x: np.ndarray, found: Information) -> tuple[Self, np.ndarray, Information]:
        """These coordinates, `x` and the likelihood's information there, with the root in the order that suits them."""
        if not self._is_plain:
            return self, x, found  # whoever set the constraint goes on in these coordinates
        size, first, root = len(self.order), self.first_entry, self.root(x)
        by_rows = np.einsum("rksk->rs", found.matrix[first:, first:].reshape((size,) * 4))
        transform, back = self._scaled_transform(x)[0], np.argsort(self.order)
        weighted = (root * np.sqrt(np.abs(np.diag(transform.T @ by_rows @ transform)))[:, None])[back]
        order = self.covariance.pivoted(weighted @ weighted.T, self.likelihood.takes_any_factor)
        if np.array_equal(order, self.order):
            return self, x, found
        other = copy(self)
        other._set_order(order)
        turn, triangle = np.linalg.qr(root[back][order].T)
        signs, lift = np.where(np.diag(triangle) < 0, -1.0, 1.0), np.eye(len(found.gradient))
        lift[first:, first:] = np.kron(np.eye(size), self._columns.T @ (turn * signs) @ other._columns)
        turned = Information(lift.T @ found.matrix @ lift, found.gradient @ lift, found.moves)
        return other, other.with_root(x, triangle.T * signs), turned

    def with_weak_last(self, x: np.ndarray, precisions: np.ndarray) -> tuple[Self, np.ndarray]:
        """As `pivoted`, by rough `precisions` of the coordinates; but only if a weak effect precedes a strong one."""
        root, back = self.root(x), np.argsort(self.order)
        weighted = root * np.sqrt(self.root(precisions).max(axis=1, initial=0.0))[:, None]
        strengths = np.abs(np.diag(weighted))
        later = np.maximum.accumulate(np.linalg.norm(weighted, axis=1)[::-1])[::-1]
        if not self._is_plain or not (strengths < np.minimum(_STRONG, later / _CLEARLY_STRONGER))[:-1].any():
            return self, x
        order = self.covariance.pivoted((weighted @ weighted.T)[np.ix_(back, back)], False)
        if np.array_equal(order, self.order):
            return self, x
        other, rows = copy(self), root[back][order]
        other._set_order(order)
        return other, other.with_root(x, triangular_root(rows @ rows.T))

    def _scaled_transform(self, x: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The matrix from `root` to the engine's factor, and each between model's slope of its row's log size."""
        transform, slopes = self._transform.copy(), {}
        for name, sample in self._samples.items():
            linear = sample @ x[self.likelihood.slices[name]]
            variances = np.exp(linear - linear.max())
            transform[self.factor_row(name)] *= np.exp(-linear.max() / 2) / np.sqrt(variances.mean())
            slopes[name] = -0.5 * variances @ sample / variances.sum()
        return transform, slopes

    def row_of(self, between: str) -> int:
        """The root's row for a between model's random intercept."""
        return self.order.tolist().index(self.problem.layout.intercepts[between])

    def factor_row(self, between: str) -> int:
        return int(self.covariance.row[self.problem.layout.intercepts[between]])

    def factor(self, x: np.ndarray) -> np.ndarray:
        return self._scaled_transform(x)[0] @ self.root(x) @ self._columns

    def parameters(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([x[: self.first_entry], self.factor(x).ravel()])

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """Of `parameters` by `x`."""
        transform, slopes = self._scaled_transform(x)
        factor = transform @ self.root(x) @ self._columns
        by_factor = np.zeros((*factor.shape, self.size))
        rows, columns = self.entries
        by_factor[:, self._columns.nonzero()[1][columns], np.arange(self.first_entry, self.size)] = transform[:, rows]
        for name, slope in slopes.items():
            row = self.factor_row(name)
            by_factor[row, :, self.likelihood.slices[name]] = np.outer(factor[row], slope)
        return np.vstack([np.eye(self.first_entry, self.size), by_factor.reshape(-1, self.size)])

    def evaluate(self, x: np.ndarray, *, outer: bool = False, finer: bool = False) -> Evaluation:
        return self._chained(x, self.likelihood.evaluate(self.parameters(x), outer=outer, finer=finer))

    @np.errstate(all="ignore")
    def _chained(self, x: np.ndarray, found: Evaluation) -> Evaluation:
        jacobian = self.jacobian(x)
        products = None if found.outer is None else jacobian.T @ found.outer @ jacobian
        return Evaluation(found.value, found.gradient @ jacobian, products)

    def _bent(self) -> np.ndarray:
        bent = np.zeros(self.size, dtype=bool)
        for name in self._samples:
            bent[self.likelihood.slices[name]] = True
        return bent

    def information(self, x: np.ndarray, axes: np.ndarray, by_subject: bool) -> Information:
        """At a maximum, along some `axes` of the coordinates."""

        def errors_of(found: Information) -> np.ndarray:
            found = self.along(x, axes, found, at_maximum=True)
            covariance = safe_inverse(np.nan_to_num(found.matrix, posinf=0.0, neginf=0.0))
            moves, errors = self.in_errors(x, axes, covariance)
            layout = self.problem.layout
            limits = np.select([layout.is_correlation, [is_between(part) for part, _ in layout.names]], _VAGUE, np.inf)
            return found.moves @ moves.T / np.sqrt(2 * np.where(errors > limits, _LAXITY_IF_VAGUE, 1.0))

        return self.along(
            x, axes, self.likelihood.information(self.parameters(x), by_subject, errors_of), at_maximum=True
        )

    @np.errstate(all="ignore")
    def along(self, x: np.ndarray, axes: np.ndarray, found: Information, at_maximum: bool) -> Information:
        """From the likelihood's."""
        moves, own, factor = self.jacobian(x) @ axes, np.zeros((self.size, self.size)), slice(self.first_entry, None)
        if at_maximum and self._is_plain and np.isfinite(found.matrix).all():
            # Beside a small variance, a move is mostly a rotation. At a maximum that adds nothing but error.
            moves[factor] = (
                self.covariance.without_rotation(self.factor(x), found.matrix[factor, factor]) @ moves[factor]
            )
        else:
            held = Evaluation(0.0, found.gradient)
            own = own_information(lambda x: self._chained(x, held).gradient, x, self._bent())
        return replace(found, matrix=moves.T @ found.matrix @ moves + axes.T @ own @ axes, moves=moves)

    def in_errors(self, x: np.ndarray, axes: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix from a gradient along the `axes` to each reported value's move in its errors; and those errors."""
        steps = _STEP * (self.jacobian(x) @ axes).T
        ahead, behind = (self.problem.reported(self.parameters(x) + side * steps) for side in (1, -1))
        slopes = (ahead - behind).T / (2 * _STEP)
        errors = np.sqrt(np.abs((slopes @ covariance * slopes).sum(axis=1)))
        return slopes @ covariance / (errors[:, None] + 1e-9 * np.abs(ahead[0, :, None]) + 1e-300), errors

    def values(self, x: np.ndarray) -> np.ndarray:
        """The reported parameters."""
        return self.problem.reported(self.parameters(x))

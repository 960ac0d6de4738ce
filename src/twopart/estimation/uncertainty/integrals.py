"""Quantities as functions of the parameters, in the form that every uncertainty takes; and ways to combine them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from twopart.estimation.uncertainty.scales import Function

_STEP_IN_SES = 1e-3


@dataclass(frozen=True)
class Integrals:
    """Quantities that are costly at each vector of parameters, but whose derivatives come at little extra cost."""

    # Values to the quantities and their (quantities, parameters) derivatives.
    tangent: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # Draws and the wanted quantities' positions to (draws, wanted).
    at_draws: Callable[[np.ndarray, np.ndarray | slice], np.ndarray]
    rows: int  # that the whole task integrates for each draw
    # A calibration follows the parameters only to first order, so the model's own bends would count as its error.
    tangent_only: bool = False
    # Cheaper quantities that bend away from their tangents as these do; and, if they are fewer, each one's among them.
    stand_in: Integrals | None = None
    alike: np.ndarray | None = None

    @classmethod
    def differenced(cls, function: Function, root: np.ndarray, rows: int, tangent_only: bool = False) -> Self:
        """For a smooth function of one vector of values. Its derivatives hold only along the columns of `root`."""

        def tangent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            sizes = np.linalg.norm(root, axis=1, keepdims=True)
            axes, lengths, _ = np.linalg.svd(root / (sizes + 1e-300), full_matrices=False)
            axes, centre = axes[:, lengths > 1e-12], function(values)
            moves = np.array([function(values + _STEP_IN_SES * axis) - centre for axis in (sizes * axes).T])
            return centre, moves.reshape(-1, len(centre)).T @ (axes / np.where(sizes, sizes, np.inf)).T / _STEP_IN_SES

        return cls(tangent, lambda draws, wanted: np.array(list(map(function, draws)))[:, wanted], rows, tangent_only)

    @classmethod
    def stacked(cls, runs: Sequence[Self]) -> Self:
        def tangent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            centres, gradients = zip(*(each.tangent(values) for each in runs), strict=True)
            return np.concatenate(centres), np.vstack(gradients)

        def at_draws(draws: np.ndarray, wanted: np.ndarray | slice) -> np.ndarray:
            return np.hstack([each.at_draws(draws, slice(None)) for each in runs])[:, wanted]

        rows, tangent_only = sum(each.rows for each in runs), any(each.tangent_only for each in runs)
        stand_in = (
            Integrals.stacked([each.stand_in or each for each in runs]) if any(e.stand_in for e in runs) else None
        )
        return cls(tangent, at_draws, rows, tangent_only, stand_in)

    def then(self, function: Function) -> Self:
        """`function` works along the first axis, and in complex numbers, whose imaginary parts carry derivatives."""

        @np.errstate(all="ignore")
        def tangent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            centre, gradient = self.tangent(values)
            return function(centre[:, None])[:, 0], function(centre[:, None] + 1e-100j * gradient).imag * 1e100

        @np.errstate(all="ignore")
        def at_draws(draws: np.ndarray, wanted: np.ndarray | slice) -> np.ndarray:
            return function(self.at_draws(draws, slice(None)).T)[wanted].T

        return replace(
            self, tangent=tangent, at_draws=at_draws, stand_in=self.stand_in and self.stand_in.then(function)
        )

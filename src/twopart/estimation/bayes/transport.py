"""A smooth one-to-one map that takes a standard normal nearly to the posterior.

A posterior's leading departure from the normal at its mode is a cubic in its log density: skews, and spreads that
depend on variances. A triangular map with quadratic terms takes that out, and its density is known exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

# The map's slope stays within e to this power of its middle, and a skew's within 1 ± twice its largest.
_LARGEST_LOG_SPREAD, _LARGEST_SKEW = 1.5, 0.3
# Under a normal: the mean of the curve that skews z, and what a skew of 1 takes from the third derivative.
_MEAN_BEND, _CUBIC_OF_SKEW = 4.44, 2.6
_FITTING_STEPS = 12


@dataclass(frozen=True)
class Transport:
    """x = centre + root · q, where q[k] is z[k], skewed, then scaled and shifted by the z before it."""

    centre: np.ndarray
    root: np.ndarray
    linear: np.ndarray  # (size, size), strictly lower triangular
    shifts: np.ndarray  # (size, size, size): of q[k], by products of two z before k
    spreads: np.ndarray  # (size, size), strictly lower triangular: of the log of q[k]'s spread
    own: np.ndarray  # (3, size): each coordinate's shift, log spread and skew

    @classmethod
    def normal(cls, centre: np.ndarray, covariance: np.ndarray, log_sds: slice) -> Transport:
        """The log SDs come first, since the others' spreads depend on them; then the rest, from the last one back."""
        size, order = len(centre), np.arange(len(centre))[::-1]
        order = order[np.argsort((order < log_sds.start) | (order >= log_sds.stop), stable=True)]
        root = np.linalg.cholesky(covariance[np.ix_(order, order)])[np.argsort(order)]
        return cls(
            centre, root, np.zeros((size,) * 2), np.zeros((size,) * 3), np.zeros((size,) * 2), np.zeros((3, size))
        )

    def __call__(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """For rows of z: the points, the log Jacobians, and a function from gradients at those to gradients by z."""
        size, (shift, log_spread, skew) = z.shape[1], self.own
        damped, hyperbola = np.tanh(z @ self.spreads.T / _LARGEST_LOG_SPREAD), np.sqrt(4 + z * z)
        spread = np.exp(log_spread + _LARGEST_LOG_SPREAD * damped)
        skewed, slope = z + skew * (2 * hyperbola - _MEAN_BEND), 1 + 2 * skew * z / hyperbola
        halves = (z @ self.shifts.reshape(-1, size).T).reshape(-1, size, size)
        curved = np.einsum("nki,ni->nk", halves, z) - np.einsum("kii->k", self.shifts)
        q = shift + z @ self.linear.T + curved + spread * skewed

        def pull(gradients: np.ndarray) -> np.ndarray:
            by_q = gradients @ self.root
            found = by_q @ self.linear + 2 * np.einsum("nk,nki->ni", by_q, halves) + by_q * spread * slope
            return (
                found + (by_q * spread * skewed + 1) * (1 - damped**2) @ self.spreads + 8 * skew / hyperbola**3 / slope
            )

        return self.centre + q @ self.root.T, np.log(spread * slope).sum(axis=1), pull

    def improved(self, z: np.ndarray, gradients: np.ndarray) -> Transport:
        """From the log posterior's `gradients` at the images of z, whose second half is minus the first."""
        residuals, count, size = self(z)[2](gradients) + z, len(z) // 2, z.shape[1]
        # A few points far out on a cliff must not decide the fit.
        lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
        residuals *= np.minimum(3 * np.median(lengths) / np.maximum(lengths, 1e-300), 1)
        z, even, odd = (
            z[:count],
            (residuals[:count] + residuals[count:]) / 2,
            (residuals[:count] - residuals[count:]) / 2,
        )
        square = np.linalg.lstsq(z, odd)[0]
        square, (slope, cubic) = (square + square.T) / 2, _fit_cubic(z, even)
        before, diagonal = np.tri(size, k=-1), np.arange(size)
        skews = cubic[diagonal, diagonal, diagonal] / _CUBIC_OF_SKEW
        own = self.own + np.array([slope, np.clip(np.diag(square) / 2, -0.4, 0.4), skews])
        own[2] = own[2].clip(-_LARGEST_SKEW, _LARGEST_SKEW)
        return replace(
            self,
            linear=self.linear + square * before,
            shifts=self.shifts + cubic / 2 * before[:, :, None] * before[:, None, :],
            spreads=self.spreads + cubic[diagonal, diagonal] / 2 * before,
            own=own,
        )


def _fit_cubic(z: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vector b and the symmetric array T for which `slopes` are most nearly b + (T z z − its mean) / 2.

    Conjugate gradients that stop early keep T small where the points are too few to determine it.
    """
    size = z.shape[1]
    products = (z[:, :, None] * z[:, None, :]).reshape(len(z), -1) / 2
    means = products.mean(axis=0)
    products -= means

    def symmetric(residuals: np.ndarray) -> np.ndarray:
        array = (products.T @ residuals).reshape(size, size, size)
        return (array + array.transpose(2, 0, 1) + array.transpose(1, 2, 0)).reshape(-1, size) / 3

    residuals = slopes - slopes.mean(axis=0)
    direction = downhill = symmetric(residuals)
    cubic = np.zeros_like(direction)
    for _ in range(_FITTING_STEPS):
        change, steepness = products @ direction, (downhill**2).sum()
        if not steepness > 1e-20:
            break
        length = steepness / (change**2).sum()
        cubic, residuals = cubic + length * direction, residuals - length * change
        downhill = symmetric(residuals)
        direction = downhill + (downhill**2).sum() / steepness * direction
    return slopes.mean(axis=0) - (means - np.eye(size).ravel() / 2) @ cubic, cubic.reshape(size, size, size)

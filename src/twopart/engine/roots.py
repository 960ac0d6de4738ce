"""Roots of covariance matrices that may be singular."""

import numpy as np


def triangular_root(covariance: np.ndarray) -> np.ndarray:
    """A Cholesky factor that allows a singular matrix: an effect that those before it determine gets no column."""
    root = np.zeros_like(covariance)
    for k in range(len(covariance)):
        rest = covariance[k:, k] - root[k:, :k] @ root[k, :k]
        if rest[0] > 1e-12 * covariance[k, k]:
            root[k:, k] = rest / np.sqrt(rest[0])
    return root

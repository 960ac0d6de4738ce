"""The record of an estimate's errors, from which any function of it gets a standard error and degrees of freedom."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Leverage:
    """How unevenly clusters share the information along a run of axes. It holds sums over them, and none's own.

    With v a cluster's share of a contrast c's variance, Σv is c′ total c, and Σv² is c′c × c′ rest c plus the sum of
    (c′ B c)² over the components B.
    """

    start: int  # its first axis
    total: np.ndarray
    components: np.ndarray
    rest: np.ndarray

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.total))


@dataclass(frozen=True)
class Errors:
    """A function's derivatives by the values, times `axes`, are its `contrast`: the form that the methods take."""

    # "few" is the model's errors, for want of enough clusters. "plain" is a sandwich without a correction.
    kind: Literal["model", "few", "plain", "robust"]
    # (values, axes): a root of the model's own covariance. Kept as a root, it survives columns like year and year².
    axes: np.ndarray
    # (axes, axes): a root of the covariance along them, which is the identity if the model is true.
    spread: np.ndarray
    clusters: int = 0  # 0 where the normal distribution is the reference
    leverages: tuple[Leverage, ...] = ()
    advice: str = ""  # what the distance from the model's errors suggests
    strata: int = 1  # the degrees of freedom are at most the clusters less these
    # Those of imputed data sets, whose axes come in turn. The remaining axes are of the spread between them.
    members: tuple[Errors, ...] = ()

    @classmethod
    def of_model(cls, root: np.ndarray, kind: Literal["model", "few"] = "model") -> Errors:
        return cls(kind, root, np.eye(root.shape[1]))

    @property
    def df(self) -> float:
        return self.clusters - self.strata if self.clusters else np.inf

    def split(self, contrasts: np.ndarray) -> list[np.ndarray]:
        """Into each member's, and then the part between them."""
        return np.split(contrasts, np.cumsum([len(each.spread) for each in self.members]), axis=-1)

    @property
    def asked_robust(self) -> bool:
        return self.kind in ("robust", "few")

    @cached_property
    def root(self) -> np.ndarray:
        """Its product with its transpose is the values' covariance."""
        return self.axes @ self.spread

    def spread_of_at_least(self, share: float) -> np.ndarray:
        """With at least this share of the model's variance along every axis. Few clusters show too little on some."""
        return symmetric_root(self.spread @ self.spread.T, share)

    def standard_errors(self, contrasts: np.ndarray) -> np.ndarray:
        return np.linalg.norm(contrasts @ self.spread, axis=-1)

    def inflation(self, contrasts: np.ndarray) -> np.ndarray:
        """The standard errors over the model's own, and 1 where there are none."""
        own = np.linalg.norm(contrasts, axis=-1)
        return np.where(own > 0, self.standard_errors(contrasts) / np.where(own > 0, own, 1.0), 1.0)


def symmetric_root(matrix: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Of a symmetric matrix whose eigenvalues are raised to at least `least`."""
    spectrum, axes = np.linalg.eigh(matrix)
    return (axes * np.sqrt(np.maximum(spectrum, least))) @ axes.T


def along_axes(axes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """How far along each column of `axes` each row of `moves` goes, whatever the parameters' units."""
    sizes = np.maximum(np.linalg.norm(axes, axis=1), 1e-300)
    return np.linalg.lstsq(axes / sizes[:, None], (moves / sizes).T)[0].T


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The symmetric root of a covariance's pseudo-inverse."""
    spectrum, axes = np.linalg.eigh(matrix)
    kept = spectrum > 1e-10 * spectrum.max(initial=0.0)
    return (axes[:, kept] / np.sqrt(spectrum[kept])) @ axes[:, kept].T


@dataclass(frozen=True)
class Calibration:
    """The tilts that bring population probabilities and means to the responses; see `prediction.tilts`.

    Its errors have more axes than the estimate's, and these are their last rows.
    """

    values: np.ndarray  # the probability's coefficients, then the mean's
    axes: np.ndarray
    spread: np.ndarray
    clusters: int
    leverages: tuple[Leverage, ...]

"""The reported parameters of a specification: their names, their order, and what they say about the effects."""

from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from twopart.spec.specification import INTERCEPT, PARTS, Effect, Specification

# Stands for the log of a variance of zero wherever a finite number is needed.
LOG_ZERO = -700.0


def effect_name(effect: Effect) -> str:
    return _short_name(effect) + (f" | {effect.inner}" if effect.inner else "")


def _short_name(effect: Effect) -> str:
    return effect.part if effect.term == INTERCEPT else f"{effect.part}[{effect.term}]"


class Layout:
    """A vector of `values` holds each design's coefficients, the slopes' log variances, and the correlations."""

    def __init__(self, spec: Specification) -> None:
        self.spec = spec
        self.names: list[tuple[str, str]] = []
        self.slices: dict[str, slice] = {}
        self.slopes: dict[int, int] = {}  # each effect without a between model, to its log variance's position
        self.correlations: dict[tuple[int, int], int] = {}  # pair of effects to its position
        for part in PARTS:
            self._add_design(part)
        for part in PARTS:
            self._add_design(f"between_{part}")
            for k, effect in enumerate(spec.effects):
                if effect.part == part and not effect.has_between:
                    self.slopes[k] = len(self.names)
                    self.names.append((f"between_{part}", f"{effect.term} | {effect.inner or spec.subject}"))
        for (i, first), (j, second) in combinations(enumerate(spec.effects), 2):
            if first.block == second.block:
                self.correlations[i, j] = len(self.names)
                self.names.append(("correlation", f"{_short_name(first)} ~ {effect_name(second)}"))
        self._add_design("shape")
        # Each random intercept's effect, by the name of its between design.
        self.intercepts = {f"between_{e.part}": k for k, e in enumerate(spec.effects) if e.has_between}

    def _add_design(self, name: str) -> None:
        if name in self.spec.designs:
            start = len(self.names)
            self.names += [(name, column) for column in self.spec.designs[name].columns]
            self.slices[name] = slice(start, len(self.names))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> pd.MultiIndex:
        # With the levels in order of appearance, pandas takes the index as sorted by part and slices it quietly.
        factorised = [pd.factorize(np.array(level, dtype=object)) for level in zip(*self.names, strict=True)]
        codes, levels = zip(*factorised, strict=True)
        return pd.MultiIndex(levels=[list(level) for level in levels], codes=codes, names=["part", "term"])

    @cached_property
    def is_correlation(self) -> np.ndarray:
        return np.array([part == "correlation" for part, _ in self.names])

    def correlation_matrix(self, values: np.ndarray) -> np.ndarray:
        """(..., effects, effects), for `values` of shape (..., parameters)."""
        size = len(self.spec.effects)
        matrix = np.zeros((*values.shape[:-1], size, size)) + np.eye(size)
        for (i, j), position in self.correlations.items():
            matrix[..., i, j] = matrix[..., j, i] = values[..., position]
        return matrix

    def shape(self, values: np.ndarray) -> np.ndarray:
        """(...): the family's constant, or 0 if it has none."""
        return values[..., self.slices.get("shape", slice(0))].sum(axis=-1)

    def slope_sds(self, values: np.ndarray) -> np.ndarray:
        """(..., effects): each slope's SD, and 1 for an intercept, whose SD is its between model's."""
        sds = np.ones((*values.shape[:-1], len(self.spec.effects)))
        for k, position in self.slopes.items():
            sds[..., k] = np.exp(values[..., position] / 2)
        return sds


def triangular_root(covariance: np.ndarray) -> np.ndarray:
    """A Cholesky factor that allows a singular matrix: an effect that those before it determine gets no column."""
    root = np.zeros_like(covariance)
    for k in range(len(covariance)):
        rest = covariance[k:, k] - root[k:, :k] @ root[k, :k]
        if rest[0] > 1e-12 * covariance[k, k]:
            root[k:, k] = rest / np.sqrt(rest[0])
    return root

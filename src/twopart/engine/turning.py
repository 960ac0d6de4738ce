"""Any factor of the effects' covariance gives the same likelihood, but the kernel needs one that is triangular by part.

So another is turned into that form, and derivatives are turned back. They must then be by every entry of the turned
factor: those by its triangle alone would magnify the rule's error wherever a small variance comes first.
"""

from dataclasses import dataclass

import numpy as np

from twopart.engine.roots import triangular_root
from twopart.engine.rules.rule import Rule, Stops


def _split(parameters: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    coefficients, entries = np.split(parameters, [parameters.shape[-1] - size**2], axis=-1)
    return coefficients, entries.reshape(*parameters.shape[:-1], size, size)


def _is_in_form(factor: np.ndarray, stops: Stops, rule: Rule) -> bool:
    """Under scattered points, only the scale's rows are restricted."""
    scale, amount, inner, _ = stops
    restricted = (scale,) if rule.scatter[:, 0].all() else (scale, amount)
    return not any(factor[..., :stop, stop:inner].any() for stop in restricted)


def in_kernels_form(parameters: np.ndarray, stops: Stops, rule: Rule) -> np.ndarray:
    """For rows of them, where no derivatives are wanted."""
    coefficients, factors = _split(parameters, stops.effects)
    if _is_in_form(factors, stops, rule):
        return parameters
    triangles = np.asarray(np.linalg.qr(factors.mT, mode="r")).mT
    triangles = triangles * np.where(np.diagonal(triangles, axis1=1, axis2=2) < 0, -1.0, 1.0)[:, None]
    return np.hstack([coefficients, triangles.reshape(len(parameters), -1)])


@dataclass(frozen=True)
class Turn:
    parameters: np.ndarray  # for the kernel
    back: np.ndarray  # from derivatives by the turned factor's entries to those by the given one's

    @classmethod
    def of(cls, parameters: np.ndarray, stops: Stops, blocks: np.ndarray, rule: Rule) -> Turn | None:
        """None if the kernel can take them as they are. Effects are correlated where their `blocks` are equal."""
        size, (coefficients, factor) = stops.effects, _split(parameters, stops.effects)
        if _is_in_form(factor, stops, rule):
            return None
        root, turn = triangular_root(factor @ factor.T), np.eye(size)
        # Effects in large units must not drown the others.
        sds = np.maximum(np.linalg.norm(factor, axis=1, keepdims=True), 1e-150)
        for block in np.unique(blocks) if np.isfinite(root).all() else ():
            own = np.ix_(blocks == block, blocks == block)
            left, _, right = np.linalg.svd((factor / sds)[own].T @ (root / sds)[own])
            turn[own] = left @ right
        return cls(np.r_[coefficients, root.ravel()], np.kron(np.eye(size), turn))

    def scores(self, found: np.ndarray) -> None:
        """In place, for those of `Packs.scores`."""
        entries = found[:, -1 - len(self.back) : -1]
        entries[:] = self.back @ entries

    def information(self, found: np.ndarray, entries: np.ndarray) -> None:
        """In place, for that of `Packs.information`, whose last parameters are these `entries` of the factor."""
        back, span = self.back[np.ix_(entries, entries)], slice(-1 - len(entries), -1)
        rows, columns = np.triu_indices(len(entries), 1)
        corner = found[:, span, span]
        corner[:, rows, columns] = corner[:, columns, rows]
        found[:, span] = np.einsum("ab,pbcl->pacl", back, found[:, span], optimize=True)
        found[:, span.start :, span] = back @ found[:, span.start :, span]
        corner[:, rows, columns] = 0.0

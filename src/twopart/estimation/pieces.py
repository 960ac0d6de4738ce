"""One block's share of each pass that the likelihood makes. These run wherever the block lives."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from twopart.engine import refinement
from twopart.engine.block import Rule
from twopart.estimation.bases import Basis
from twopart.estimation.blocks import make_block
from twopart.estimation.chunks import Span

# The ids of some clusters, and the sum of the scores in each.
ClusterSums = tuple[pd.Index, np.ndarray]


class Piece:
    """A block with its subjects' weights and clusters. It never changes: its rule is given with each call."""

    def __init__(
        self, span: Span, bases: dict[str, Basis], starts: dict[str, int], separating: np.ndarray | None
    ) -> None:
        chunk, self._recipe = span.chunk(), (span, bases, starts, separating)
        self.block = make_block(span.spec, chunk, bases, starts, separating)
        self._weights, self._clusters = chunk.weights, chunk.clusters

    def __reduce__(self) -> tuple[Any, ...]:
        # A block's compiled functions belong to one process, so another builds the block again.
        return Piece, self._recipe

    def counts(self) -> np.ndarray:
        """Subjects, units, the sum of the weights, and the cost of the first rule."""
        block = self.block
        weight = block.subjects if self._weights is None else self._weights.sum()
        return np.array([block.subjects, block.waves, weight, block.first_rule().costs.sum()])

    def evaluate(
        self, rule: Rule, parameters: np.ndarray, mean_weight: float, outer: bool, finer: bool, by_subject: bool
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """The gradient followed by the value; and as asked, the scores' outer products and the subjects' values."""
        block, weights = self.block, None if self._weights is None else self._weights / mean_weight
        with np.errstate(all="ignore"):
            scores = block.scores(parameters, refinement.finer(block, rule) if finer else rule)[0]
            weighted = scores if weights is None else scores * block.packing.pack(weights)[:, None]
            total = weighted.sum(axis=0).sum(axis=1)
            values = block.packing.by_subject(scores[:, -1:])[:, 0] if by_subject else np.empty(0)
            if not outer:
                return total, None, values
            flat = block.packing.by_subject(scores[:, :-1])
            return total, flat.T @ (flat if weights is None else flat * weights[:, None]), values

    def by_subject(self, rule: Rule, parameters: np.ndarray) -> np.ndarray:
        return self.block.packing.by_subject(self.block.scores(parameters, rule)[0])

    def _weighted_scores(self, rule: Rule, parameters: np.ndarray, mean_weight: float) -> np.ndarray:
        scores = self.by_subject(rule, parameters)[:, :-1]
        return scores if self._weights is None else scores * (self._weights / mean_weight)[:, None]

    def subject_moments(self, rule: Rule, parameters: np.ndarray, mean_weight: float) -> np.ndarray:
        return _moments(self._weighted_scores(rule, parameters, mean_weight))

    def cluster_sums(self, rule: Rule, parameters: np.ndarray, mean_weight: float) -> ClusterSums:
        assert self._clusters is not None
        return _sum_by(self._clusters, self._weighted_scores(rule, parameters, mean_weight))

    def refine(self, rule: Rule, parameters: np.ndarray, budget: float, subjects: int) -> tuple[Rule, float]:
        return refinement.refine(self.block, parameters, rule, budget * self.block.subjects / subjects)

    def started_at(self, rule: Rule, parameters: np.ndarray, most_steps: int) -> Rule:
        return replace(rule, modes=self.block.scores(parameters, rule)[1], most_steps=most_steps)


def cluster_moments(pieces: list[ClusterSums]) -> np.ndarray:
    """A cluster may have subjects in any number of blocks."""
    ids, sums = zip(*pieces, strict=True)
    return _moments(_sum_by(ids[0].append(list(ids[1:])), np.concatenate(sums))[1])


def _sum_by(ids: pd.Index, scores: np.ndarray) -> ClusterSums:
    codes, distinct = ids.factorize()
    return pd.Index(distinct), np.column_stack([np.bincount(codes, column) for column in scores.T])


def _moments(scores: np.ndarray) -> np.ndarray:
    """The products of [1, scores]: their count, their sum and their outer products."""
    padded = np.column_stack([np.ones(len(scores)), scores])
    return padded.T @ padded

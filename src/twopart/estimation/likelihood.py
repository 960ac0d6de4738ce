"""The one likelihood that every estimator sees: a sum over blocks of whole subjects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twopart.engine.block import Block, Rule
from twopart.engine.newton import MOST_STEPS
from twopart.estimation.bases import Basis
from twopart.estimation.blocks import engine_order
from twopart.estimation.chunks import Chunks
from twopart.estimation.pieces import Piece, cluster_moments
from twopart.spec.layout import Layout, triangular_root
from twopart.spec.shards import Shards
from twopart.spec.specification import Specification


@dataclass(frozen=True)
class Evaluation:
    value: float
    gradient: np.ndarray
    outer: np.ndarray | None = None  # the weighted sum of the subjects' scores' outer products
    by_subject: np.ndarray | None = None  # each one's share of the log-likelihood, without its weight


def error_allowed(spec: Specification, subjects: int) -> float:
    """The promised accuracy of the log-likelihood."""
    return subjects / 1000 * (0.1 if spec.rounding.steps or len(spec.effects) > 4 else 0.01)


class Likelihood:
    """Its parameters are each design's coefficients in `bases`, then the effects' factor, row by row.

    The factor is in the engine's order, and lower triangular by part. The quadrature rule changes only in `refine`.
    """

    def __init__(self, chunks: Chunks, bases: dict[str, Basis], separating: np.ndarray | None = None) -> None:
        self.spec = chunks.spec
        self.order = engine_order(self.spec)
        stops = np.cumsum([basis.rank for basis in bases.values()])
        self.slices = {name: slice(stop - bases[name].rank, stop) for name, stop in zip(bases, stops, strict=True)}
        self.coefficients = int(stops[-1])
        starts = {name: span.start for name, span in self.slices.items()}
        self._pieces = chunks.spans.derive(Piece, bases, starts, separating)
        subjects, units, weight, self.first_cost = self._pieces.total(Piece.counts).tolist()
        self.subjects, self.units = int(subjects), int(units)
        # Weights average 1, so that their scale changes nothing.
        self._mean_weight = weight / subjects
        self._rules, self.cost = self._pieces.derive(lambda piece: piece.block.first_rule()), self.first_cost
        self.evaluations = 0

    @cached_property
    def blocks(self) -> list[Block]:
        """Only for rows in memory."""
        return [piece.block for piece in self._pieces]

    @property
    def rules(self) -> Shards[Rule]:
        """Each block's. Setting them also sets `cost`, which is that of one evaluation in units of `Rule.costs`."""
        return self._rules

    @rules.setter
    def rules(self, rules: Shards[Rule]) -> None:
        self._rules, self.cost = rules, rules.total(lambda rule: float(rule.costs.sum()))

    def evaluate(
        self, parameters: np.ndarray, *, outer: bool = False, finer: bool = False, by_subject: bool = False
    ) -> Evaluation:
        """`finer` uses one more level of nodes in every direction, for this evaluation only."""
        self.evaluations += 1
        found = self._pieces.map(Piece.evaluate, self._rules, parameters, self._mean_weight, outer, finer, by_subject)
        total, products, _ = found[0]
        for more, more_products, _ in found[1:]:
            with np.errstate(all="ignore"):
                total, products = total + more, None if products is None else products + more_products
        shares = np.concatenate([each[2] for each in found]) if by_subject else None
        return Evaluation(float(total[-1]) if np.isfinite(total).all() else -np.inf, total[:-1], products, shares)

    def by_subject(self, parameters: np.ndarray) -> np.ndarray:
        """(subjects, parameters + 1): each subject's score, then its log-likelihood, without its weight."""
        return np.concatenate(self._pieces.map(Piece.by_subject, self._rules, parameters))

    def score_covariance(self, parameters: np.ndarray) -> np.ndarray:
        """The covariance of the gradient over samples of whole clusters, or else of subjects: a sandwich's filling."""
        arguments = (self._rules, parameters, self._mean_weight)
        if self.spec.arguments.cluster:
            moments = self._pieces.derive(Piece.cluster_sums, *arguments).pooled(cluster_moments)
        else:
            moments = self._pieces.total(Piece.subject_moments, *arguments)
        count, total, products = moments[0, 0], moments[0, 1:], moments[1:, 1:]
        return (products - np.outer(total, total) / count) * count / (count - 1)

    def refine(self, parameters: np.ndarray, budget: float) -> float:
        """Add nodes until the subjects' absolute errors sum to under `budget`, and return that sum."""
        refined = self._pieces.derive(Piece.refine, self._rules, parameters, budget, self.subjects)
        self.rules = refined.derive(lambda pair: pair[0])
        return float(refined.total(lambda pair: pair[1]))

    def start_at(self, parameters: np.ndarray, most_steps: int = MOST_STEPS) -> None:
        """From now on, search for the subjects' modes from where they are at these parameters."""
        self._rules = self._pieces.derive(Piece.started_at, self._rules, parameters, most_steps)

    @contextmanager
    def smooth_near(self, parameters: np.ndarray) -> Iterator[None]:
        """For differencing. One Newton step from the modes at `parameters` replaces a search whose length jumps."""
        before = self._rules
        self.start_at(parameters, most_steps=1)
        try:
            yield
        finally:
            self._rules = before


class UserLikelihood(Likelihood):
    """The likelihood in the user's own columns, for values that are already known."""

    def __init__(self, chunks: Chunks, separating: np.ndarray | None = None) -> None:
        self.layout = Layout(chunks.spec)
        bases = {name: Basis.identity(len(design.columns)) for name, design in chunks.spec.designs.items()}
        super().__init__(chunks, bases, separating)

    def correlation_root(self, values: np.ndarray) -> np.ndarray:
        """In the engine's order."""
        return triangular_root(self.layout.correlation_matrix(values)[self.order[:, None], self.order])

    def parameters(self, values: np.ndarray) -> np.ndarray:
        """The engine's parameters for a vector of reported values."""
        layout = self.layout
        factor = layout.slope_sds(values)[self.order, None] * self.correlation_root(values)
        return np.concatenate([*(values[layout.slices[name]] for name in self.slices), factor.ravel()])

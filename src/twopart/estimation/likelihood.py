"""The one likelihood that every estimator sees: a sum over blocks of whole subjects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from twopart.engine import refinement
from twopart.estimation.bases import Basis
from twopart.estimation.blocks import engine_order, make_block
from twopart.estimation.chunks import Chunks
from twopart.spec.layout import Layout, triangular_root
from twopart.spec.specification import Specification


@dataclass(frozen=True)
class Evaluation:
    value: float
    gradient: np.ndarray
    outer: np.ndarray | None = None  # the weighted sum of the subjects' scores' outer products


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
        built = [(make_block(self.spec, c, bases, starts, separating), c.weights, c.clusters) for c in chunks]
        self.blocks, weights, self._clusters = (list(each) for each in zip(*built, strict=True))
        self.rules = [block.first_rule() for block in self.blocks]
        self.subjects = sum(block.subjects for block in self.blocks)
        self.units = sum(block.waves for block in self.blocks)
        # Weights average 1, so that their scale changes nothing.
        mean = sum(each.sum() for each in weights if each is not None) / self.subjects
        self._weights = [None if each is None else each / mean for each in weights]
        self.evaluations = 0

    def evaluate(self, parameters: np.ndarray, *, outer: bool = False, finer: bool = False) -> Evaluation:
        """`finer` uses one more level of nodes in every direction, for this evaluation only."""
        self.evaluations += 1
        total = np.zeros(len(parameters) + 1)
        products = np.zeros((len(parameters), len(parameters))) if outer else None
        with np.errstate(all="ignore"):
            for block, rule, weights in zip(self.blocks, self.rules, self._weights, strict=True):
                scores = block.scores(parameters, refinement.finer(block, rule) if finer else rule)[0]
                weighted = scores if weights is None else scores * block.packing.pack(weights)[:, None]
                total += weighted.sum(axis=0).sum(axis=1)
                if products is not None:
                    flat = block.packing.by_subject(scores[:, :-1])
                    products += flat.T @ (flat if weights is None else flat * weights[:, None])
        return Evaluation(float(total[-1]) if np.isfinite(total).all() else -np.inf, total[:-1], products)

    def _subject_scores(self, parameters: np.ndarray) -> Iterator[np.ndarray]:
        for block, rule in zip(self.blocks, self.rules, strict=True):
            yield block.packing.by_subject(block.scores(parameters, rule)[0])

    def by_subject(self, parameters: np.ndarray) -> np.ndarray:
        """(subjects, parameters + 1): each subject's score, then its log-likelihood, without its weight."""
        return np.concatenate(list(self._subject_scores(parameters)))

    def score_covariance(self, parameters: np.ndarray) -> np.ndarray:
        """The covariance of the gradient over samples of whole clusters, or else of subjects: a sandwich's filling."""
        size = len(parameters)
        products, total = np.zeros((size, size)), np.zeros(size)
        sums = np.zeros((max((codes.max() + 1 for codes in self._clusters if codes is not None), default=0), size))
        for scores, weights, codes in zip(self._subject_scores(parameters), self._weights, self._clusters, strict=True):
            scores = scores[:, :-1] if weights is None else scores[:, :-1] * weights[:, None]
            total += scores.sum(axis=0)
            if codes is None:
                products += scores.T @ scores
            else:
                np.add.at(sums, codes, scores)
        count = self.clusters
        return (products + sums.T @ sums - np.outer(total, total) / count) * count / (count - 1)

    @property
    def clusters(self) -> int:
        """How many independent units were sampled."""
        codes = [each for each in self._clusters if each is not None]
        return len(np.unique(np.concatenate(codes))) if codes else self.subjects

    def refine(self, parameters: np.ndarray, budget: float) -> float:
        """Add nodes until the subjects' absolute errors sum to under `budget`, and return that sum."""
        error = 0.0
        for number, block in enumerate(self.blocks):
            share = budget * block.subjects / self.subjects
            self.rules[number], part = refinement.refine(block, parameters, self.rules[number], share)
            error += part
        return error

    @contextmanager
    def smooth_near(self, parameters: np.ndarray) -> Iterator[None]:
        """For differencing. One Newton step from the modes at `parameters` replaces a search whose length jumps."""
        before = self.rules
        pairs = zip(self.blocks, before, strict=True)
        self.rules = [replace(rule, modes=block.scores(parameters, rule)[1], most_steps=1) for block, rule in pairs]
        try:
            yield
        finally:
            self.rules = before


class UserLikelihood(Likelihood):
    """The likelihood in the user's own columns, for values that are already known."""

    def __init__(self, chunks: Chunks, separating: np.ndarray | None = None) -> None:
        self.layout = Layout(chunks.spec)
        bases = {name: Basis.identity(len(design.columns)) for name, design in chunks.spec.designs.items()}
        super().__init__(chunks, bases, separating)

    def parameters(self, values: np.ndarray) -> np.ndarray:
        """The engine's parameters for a vector of reported values."""
        layout, order = self.layout, self.order
        root = triangular_root(layout.correlation_matrix(values)[np.ix_(order, order)])
        factor = layout.slope_sds(values)[order, None] * root
        return np.concatenate([*(values[layout.slices[name]] for name in self.slices), factor.ravel()])

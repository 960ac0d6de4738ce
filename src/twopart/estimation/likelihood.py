"""The one likelihood that every estimator sees: a sum over blocks of whole subjects."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from twopart.engine import columns as col
from twopart.engine import refinement
from twopart.engine.block import Block
from twopart.engine.cells import Channel, amount_cells, occurrence_cells
from twopart.engine.families import get_family
from twopart.engine.links import LINKS
from twopart.estimation.bases import Basis
from twopart.estimation.chunks import Chunk, Chunks
from twopart.estimation.separation import side
from twopart.spec.layout import Layout, triangular_root
from twopart.spec.specification import INTERCEPT, Specification

_ENGINE_ORDER = ("scale", "amount", "occurrence")


@dataclass(frozen=True)
class Evaluation:
    value: float
    gradient: np.ndarray
    outer: np.ndarray | None = None  # the sum of the subjects' scores' outer products


def engine_order(spec: Specification) -> np.ndarray:
    """The specification's effects in the order that the engine nests them."""
    return np.argsort([_ENGINE_ORDER.index(effect.part) for effect in spec.effects], kind="stable")


def rows_of(design: str, chunk: Chunk, separating: np.ndarray | None) -> np.ndarray:
    """Which rows inform a design."""
    if not design.endswith("occurrence"):
        return chunk.has_amount
    if separating is None:
        return np.ones(len(chunk.y), dtype=bool)
    return side(chunk.matrices.fixed["occurrence"], separating) == 0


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
        self.blocks = [self._block(chunk, bases, separating) for chunk in chunks]
        self.rules = [block.first_rule() for block in self.blocks]
        self.subjects = sum(block.subjects for block in self.blocks)
        self.evaluations = 0

    def _block(self, chunk: Chunk, bases: dict[str, Basis], separating: np.ndarray | None) -> Block:
        spec, effects = self.spec, [self.spec.effects[k] for k in self.order]

        def channel(target: int, name: str, base: np.ndarray, rows: np.ndarray) -> Channel:
            design = chunk.matrices.fixed[name][rows] @ bases[name].transform
            return Channel(target, base[rows], design, self.slices[name].start)

        def channels(parts: dict[str, int], rows: np.ndarray) -> list[Channel]:
            found = [channel(col.FIXED + which, part, chunk.offset(part), rows) for part, which in parts.items()]
            for k, effect in enumerate(effects):
                if effect.part in parts and effect.term == INTERCEPT:
                    name = f"between_{effect.part}"
                    found.append(channel(col.LOADING + k, name, np.exp(chunk.offset(name) / 2), rows))
                elif effect.part in parts:
                    values = chunk.matrices.random[rows, self.order[k]]
                    found.append(Channel(col.LOADING + k, values, np.empty((len(values), 0)), 0))
            return found

        rows = rows_of("occurrence", chunk, separating) & spec.two_part
        parts = {"occurrence": col.LOCATION} if spec.two_part else {}
        occurrence = occurrence_cells(chunk.subject[rows], chunk.has_amount[rows], channels(parts, rows))

        rows, family, rounded = chunk.has_amount, get_family(spec.arguments.family), bool(spec.rounding.steps)
        subject, amounts = chunk.subject[rows], chunk.y[rows]
        intervals = spec.rounding.intervals(amounts, subject, positive=family.positive) if rounded else None
        parts = {"amount": col.LOCATION, "scale": col.SCALE}
        amount = amount_cells(subject, amounts, intervals, channels(parts, rows), family)

        counts = [sum(effect.part == part for effect in effects) for part in _ENGINE_ORDER]
        stops = (counts[0], counts[0] + counts[1], len(effects))
        return Block(chunk.subjects, occurrence, amount, stops, family, LINKS[spec.arguments.link], rounded)

    def evaluate(self, parameters: np.ndarray, *, outer: bool = False, finer: bool = False) -> Evaluation:
        """`finer` uses one more level of nodes in every direction, for this evaluation only."""
        self.evaluations += 1
        total = np.zeros(len(parameters) + 1)
        products = np.zeros((len(parameters), len(parameters))) if outer else None
        with np.errstate(all="ignore"):
            for block, rule in zip(self.blocks, self.rules, strict=True):
                scores = block.scores(parameters, refinement.finer(block, rule) if finer else rule)[0]
                total += scores.sum(axis=0).sum(axis=1)
                if products is not None:
                    flat = block.by_subject(scores[:, :-1])
                    products += flat.T @ flat
        return Evaluation(float(total[-1]) if np.isfinite(total).all() else -np.inf, total[:-1], products)

    def by_subject(self, parameters: np.ndarray) -> np.ndarray:
        """(subjects, parameters + 1): each subject's score, then its log-likelihood."""
        pairs = zip(self.blocks, self.rules, strict=True)
        return np.concatenate([block.by_subject(block.scores(parameters, rule)[0]) for block, rule in pairs])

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

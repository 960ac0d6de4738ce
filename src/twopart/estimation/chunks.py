"""The rows as a series of chunks of whole subjects, so that no design matrix ever spans a large data set."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from twopart.estimation.separation import side
from twopart.spec.matrices import Matrices, matrices
from twopart.spec.rows import CLUSTER, WEIGHT, Rows
from twopart.spec.specification import Specification

_NUMBERS_IN_A_CHUNK = 4_000_000


@dataclass(frozen=True)
class Chunk:
    matrices: Matrices
    y: np.ndarray
    subject: np.ndarray  # codes from 0
    has_amount: np.ndarray
    rows: slice
    unit: np.ndarray  # codes from 0: the wave, in a three-level model, and otherwise the subject
    weights: np.ndarray | None  # by subject, as given
    clusters: np.ndarray | None  # by subject, codes that hold across chunks

    @property
    def subjects(self) -> int:
        return int(self.subject[-1]) + 1

    def offset(self, design: str) -> np.ndarray:
        offsets = self.matrices.offsets
        return offsets[design] if design in offsets else np.zeros(len(self.y))


def rows_of(design: str, chunk: Chunk, separating: np.ndarray | None) -> np.ndarray:
    """Which rows inform a design."""
    if not design.endswith("occurrence"):
        return chunk.has_amount
    if separating is None:
        return np.ones(len(chunk.y), dtype=bool)
    return side(chunk.matrices.fixed["occurrence"], separating) == 0


class Chunks:
    """Can be iterated many times. Only the first chunk is kept between passes."""

    def __init__(self, spec: Specification, rows: Rows) -> None:
        self.spec, self.rows = spec, rows
        # Every subject also costs a score for each parameter.
        width = sum(len(design.columns) for design in spec.designs.values()) + len(spec.effects)
        cuts = np.arange(0, len(rows.y), max(_NUMBERS_IN_A_CHUNK // max(width, 30), 1))
        self._bounds = [*np.unique(np.searchsorted(rows.subject, rows.subject[cuts])), len(rows.y)]
        self.first = self._chunk(0)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __iter__(self) -> Iterator[Chunk]:
        yield self.first
        yield from map(self._chunk, range(1, len(self)))

    def _chunk(self, number: int) -> Chunk:
        span = slice(int(self._bounds[number]), int(self._bounds[number + 1]))
        y, subject = self.rows.y[span], self.rows.subject[span]
        has_amount = y > 0 if self.spec.two_part else np.ones(len(y), dtype=bool)
        frame, unit = self.rows.frame.iloc[span], self.rows.unit[span]
        firsts = np.flatnonzero(np.diff(subject, prepend=-1))
        weights = frame[WEIGHT].to_numpy()[firsts] if WEIGHT in frame else None
        clusters = frame[CLUSTER].cat.codes.to_numpy()[firsts] if CLUSTER in frame else None
        return Chunk(
            matrices(self.spec, frame), y, subject - subject[0], has_amount, span, unit - unit[0], weights, clusters
        )

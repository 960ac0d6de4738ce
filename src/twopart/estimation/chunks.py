"""The rows as a series of chunks of whole subjects, so that no design matrix ever spans a large data set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from twopart.estimation.separation import side
from twopart.spec.matrices import Matrices, matrices
from twopart.spec.response import has_amount
from twopart.spec.rows import CLUSTER, WEIGHT, Rows, ShardedRows, cluster_ids
from twopart.spec.shards import Shards, first_rows
from twopart.spec.specification import Specification

_NUMBERS_IN_A_CHUNK = 4_000_000

R = TypeVar("R")


@dataclass(frozen=True)
class Chunk:
    matrices: Matrices
    y: np.ndarray
    subject: np.ndarray  # codes from 0
    has_amount: np.ndarray
    rows: slice
    unit: np.ndarray  # codes from 0: the wave, in a three-level model, and otherwise the subject
    weights: np.ndarray | None  # by subject, as given
    clusters: pd.Index | None  # by subject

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


class Span:
    """The rows of one chunk. Only a shard's first keeps its matrices between passes."""

    def __init__(self, rows: Rows, span: slice, spec: Specification) -> None:
        self.spec, self._span, self._frame = spec, span, rows.frame.iloc[span]
        self._y, self._subject, self._unit = rows.y[span], rows.subject[span], rows.unit[span]
        self._kept = None if span.start else self._build()

    def chunk(self) -> Chunk:
        return self._kept or self._build()

    def _build(self) -> Chunk:
        spec, frame, y, subject, unit = self.spec, self._frame, self._y, self._subject, self._unit
        firsts = first_rows(subject)
        weights = frame[WEIGHT].to_numpy()[firsts] if WEIGHT in frame else None
        clusters = cluster_ids(frame, firsts) if CLUSTER in frame else None
        used = has_amount(y, spec.two_part)
        return Chunk(
            matrices(spec, frame), y, subject - subject[0], used, self._span, unit - unit[0], weights, clusters
        )


def _cut(rows: Rows, size: int) -> list[slice]:
    starts = np.unique(np.searchsorted(rows.subject, rows.subject[::size])).tolist()
    return list(map(slice, starts, [*starts[1:], len(rows.y)]))


def _on_chunk(span: Span, function: Callable[..., R], *arguments: Any) -> R:
    return function(span.chunk(), *arguments)


class Chunks:
    """A pass is a function of a chunk, run where the rows live. Rows in memory can also be iterated, many times."""

    def __init__(self, spec: Specification, rows: Rows | ShardedRows) -> None:
        self.spec, self.sharded = spec, ShardedRows.of(rows)
        # Every subject also costs a score for each parameter.
        width = sum(len(design.columns) for design in spec.designs.values()) + len(spec.effects)
        cuts = self.shards.map(_cut, max(_NUMBERS_IN_A_CHUNK // max(width, 30), 1))
        # The first chunk gives the start values, so it comes from the largest shard.
        order = sorted(range(len(cuts)), key=lambda shard: -cuts[shard][-1].stop)
        places, spans = zip(*((shard, span) for shard in order for span in cuts[shard]), strict=True)
        self.spans = self.shards.take(places).derive(Span, self.shards.beside(spans), spec)
        self._leading = self.spans.where(span.start == 0 for span in spans)

    @property
    def shards(self) -> Shards[Rows]:
        return self.sharded.shards

    def map(self, function: Callable[..., R], *arguments: Any) -> list[R]:
        return self.spans.map(_on_chunk, function, *arguments)

    def derive(self, function: Callable[..., R], *arguments: Any) -> Shards[R]:
        return self.spans.derive(_on_chunk, function, *arguments)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.spans.total(_on_chunk, function, *arguments)

    def on_first(self, function: Callable[..., R], *arguments: Any) -> R:
        return self.spans.first(_on_chunk, function, *arguments)

    def on_leading(self, function: Callable[..., R], *arguments: Any) -> list[R]:
        """Each shard's first chunk is at hand, so this is cheap enough for every step of a search."""
        return self._leading.map(_on_chunk, function, *arguments)

    def __len__(self) -> int:
        return len(self.spans)

    def __iter__(self) -> Iterator[Chunk]:
        return (span.chunk() for span in self.spans)

    @property
    def first(self) -> Chunk:
        return self.spans[0].chunk()

    @property
    def rows(self) -> Rows:
        return self.shards[0]

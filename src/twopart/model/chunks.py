"""The rows as a series of chunks of whole subjects, so that no design matrix ever spans a large data set."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.rows import CLUSTER, TIME, WEIGHT, Rows, ShardedRows, cluster_ids, replicate_ratios
from twopart.data.subsets import member_rows, members_of, of_subjects
from twopart.model.inertia import last_amounts
from twopart.model.matrices import Matrices, matrices, side
from twopart.model.parts import part_name, prefix_of, role
from twopart.model.response import has_amount
from twopart.model.specification import Specification
from twopart.runtime.shards import Shards, first_rows

_NUMBERS_IN_A_CHUNK = 4_000_000


class Chunk:
    """Some whole subjects' rows, with codes that start from 0."""

    def __init__(self, shard: Rows, rows: slice, spec: Specification) -> None:
        self.spec, self.rows, self.y, self._frame = spec, rows, shard.y[rows], shard.frame.iloc[rows]
        self._subject, self._unit = shard.subject[rows], shard.unit[rows]
        self._joint = shard if spec.members else None

    def opened(self) -> Chunk:
        """For one pass. Only a shard's first chunk keeps what a pass builds."""
        return copy(self) if self.rows.start else self

    @property
    def by_response(self) -> dict[str, tuple[Chunk, np.ndarray]]:
        """As `Specification.responses`: each one's rows, and the `unit` here of each of those."""
        return self._members or {"": (self, self.unit)}

    @cached_property
    def _members(self) -> dict[str, tuple[Chunk, np.ndarray]]:
        if self._joint is None:
            return {}
        members = member_rows(of_subjects(self._joint, self._subject))
        return {
            f"{name}.": (Chunk(own, slice(0, len(own.y)), self.spec.members[name]), subjects[own.subject])
            for name, (own, subjects) in members.items()
        }

    def holding(self, design: str) -> tuple[Chunk, str]:
        """The rows of the response that a design belongs to, and its name there."""
        return self.by_response[prefix_of(design)][0], role(design)

    @cached_property
    def matrices(self) -> Matrices:
        return matrices(self.spec, self._frame)

    @cached_property
    def subject(self) -> np.ndarray:
        return self._subject - self._subject[:1]

    @cached_property
    def unit(self) -> np.ndarray:
        """The wave, in a three-level model, and otherwise the subject."""
        return self._unit - self._unit[:1]

    @cached_property
    def has_amount(self) -> np.ndarray:
        return has_amount(self.y, self.spec.has_zeros)

    @property
    def times(self) -> np.ndarray:
        return self._frame[TIME].to_numpy()

    @cached_property
    def gaps(self) -> np.ndarray:
        """The time since the last amount, or 0."""
        return last_amounts(self.unit, self.times, self.has_amount)[1]

    @property
    def weights(self) -> np.ndarray | None:
        """By subject, as given."""
        return self._frame[WEIGHT].to_numpy()[first_rows(self._subject)] if WEIGHT in self._frame else None

    @property
    def clusters(self) -> pd.Index | None:
        return cluster_ids(self._frame, first_rows(self._subject)) if CLUSTER in self._frame else None

    @property
    def replicates(self) -> np.ndarray:
        return replicate_ratios(self._frame, first_rows(self._subject))

    @property
    def subjects(self) -> int:
        return int(self.subject[-1]) + 1

    def offset(self, design: str) -> np.ndarray:
        offsets = self.matrices.offsets
        return offsets[design] if design in offsets else np.zeros(len(self.y))

    def rows_of(self, design: str, separating: np.ndarray | None = None) -> np.ndarray:
        """Which rows inform a design."""
        if self.spec.part_of(design).follows:
            return self.has_amount & (self.gaps > 0)
        if self.spec.part_of(design).of_amounts:
            return self.has_amount
        if separating is None:
            return np.ones(len(self.y), dtype=bool)
        return side(self.matrices.fixed[part_name(design)], separating) == 0

    def design(self, name: str, separating: np.ndarray | None = None) -> np.ndarray:
        """On the rows that inform it."""
        own, name = self.holding(name)
        return own.matrices.fixed[name][own.rows_of(name, separating)]


def _cut(rows: Rows, size: int) -> list[slice]:
    starts = np.unique(np.searchsorted(rows.subject, rows.subject[::size])).tolist()
    return list(map(slice, starts, [*starts[1:], len(rows.y)], strict=False))


def _on_chunk[R](chunk: Chunk, function: Callable[..., R], *arguments: Any) -> R:
    return function(chunk.opened(), *arguments)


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
        self.each = self.shards.take(places).derive(Chunk, self.shards.beside(spans), spec)
        self._leading = self.each.where(span.start == 0 for span in spans)

    @cached_property
    def members(self) -> dict[str, Chunks]:
        """Of a joint model, by what the names of each response's parts start with."""
        members = members_of(self.sharded) if self.spec.members else {}
        return {f"{name}.": Chunks(self.spec.members[name], own) for name, own in members.items()}

    @property
    def shards(self) -> Shards[Rows]:
        return self.sharded.shards

    def map[R](self, function: Callable[..., R], *arguments: Any) -> list[R]:
        return self.each.map(_on_chunk, function, *arguments)

    def derive[R](self, function: Callable[..., R], *arguments: Any) -> Shards[R]:
        return self.each.derive(_on_chunk, function, *arguments)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.each.total(_on_chunk, function, *arguments)

    def on_first[R](self, function: Callable[..., R], *arguments: Any) -> R:
        return self.each.first(_on_chunk, function, *arguments)

    def on_leading[R](self, function: Callable[..., R], *arguments: Any) -> list[R]:
        """Each shard's first chunk is at hand, so this is cheap enough for every step of a search."""
        return self._leading.map(_on_chunk, function, *arguments)

    def __len__(self) -> int:
        return len(self.each)

    def __iter__(self) -> Iterator[Chunk]:
        return (chunk.opened() for chunk in self.each)

    @property
    def first(self) -> Chunk:
        return self.each[0]

    @property
    def rows(self) -> Rows:
        return self.shards[0]

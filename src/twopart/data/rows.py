"""The rows that a model uses, in memory or in shards."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.formula.values import level_name
from twopart.runtime.shards import Local, Shards, first_rows

# Columns of `Rows.frame` that say where a row belongs. No formula can name them.
WAVE, WEIGHT, CLUSTER = "`wave`", "`weight`", "`cluster`"
TIME = "`time`"  # as a number, where the model names one; a wave's rows are then in its order
REPLICATE = "`replicate`"  # followed by its number. It holds the ratio of that weight to the usual one.


def units_of(subject: np.ndarray, waves: np.ndarray) -> np.ndarray:
    return np.cumsum((np.diff(subject, prepend=-1) != 0) | (np.diff(waves, prepend=-1) != 0)) - 1


@dataclass(frozen=True)
class Rows:
    """The rows used, stably sorted by subject, and within it by wave and by any `TIME`."""

    frame: pd.DataFrame  # our own copy of the needed columns, plus derived ones
    y: np.ndarray
    subject: np.ndarray  # nondecreasing codes; without a subject column each row is its own subject
    labels: pd.Index  # each subject's id
    position: np.ndarray  # each row's position in the user's frame
    index: pd.Index  # the user's own index labels
    n_given: int
    missing: dict[str, int]  # rows with a gap, by column or term
    inner_people: bool = False  # see `Specification`
    # A joint model's rows are its subjects. `frame` then has each one's code among each response's own rows, or −1.
    members: dict[str, Rows] = field(default_factory=dict)
    whole: Any = None  # of one such response: the `Whole` that it belongs to

    @cached_property
    def unit(self) -> np.ndarray:
        """Nondecreasing codes of the rows that share all their effects: the waves if there are any, else subjects."""
        return units_of(self.subject, self.frame[WAVE].cat.codes.to_numpy()) if WAVE in self.frame else self.subject

    @property
    def person(self) -> np.ndarray:
        """Nondecreasing codes of those who count once in an average, and whose rows follow each other in time."""
        return self.unit if self.inner_people else self.subject

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Each subject's first row."""
        return first_rows(self.subject)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each subject's weight. They average 1."""
        given = self.frame[WEIGHT].to_numpy()[self.first_rows] if WEIGHT in self.frame else np.ones(len(self.labels))
        return given / given.mean()

    @cached_property
    def clusters(self) -> np.ndarray:
        """Each subject's cluster, in codes from 0. Without clusters each subject is its own."""
        if CLUSTER not in self.frame:
            return np.arange(len(self.labels))
        return np.unique(self.frame[CLUSTER].cat.codes.to_numpy()[self.first_rows], return_inverse=True)[1]


@dataclass(frozen=True)
class ShardedRows:
    """The rows used, as shards of whole subjects. Codes, labels and counts in a shard are its own."""

    shards: Shards[Rows]
    n_given: int
    missing: dict[str, int]
    members: dict[str, ShardedRows] = field(default_factory=dict)  # of a joint model on workers; see `members_of`

    @classmethod
    def of(cls, rows: Rows | ShardedRows) -> ShardedRows:
        return cls(Local([rows]), rows.n_given, rows.missing) if isinstance(rows, Rows) else rows

    @property
    def in_memory(self) -> Rows | None:
        return self.shards[0] if isinstance(self.shards, Local) and len(self.shards) == 1 else None

    def require_in_memory(self, purpose: str) -> Rows:
        if self.in_memory is None:
            raise InputError(
                f"{purpose} needs the rows in memory, and cannot take a Dask frame. Use fit(), or give the model "
                "data.compute() or a sample of whole subjects."
            )
        return self.in_memory

    @property
    def count(self) -> int:
        return self.shards.total(lambda rows: len(rows.y))


def cluster_ids(frame: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> pd.Index:
    """The clusters of some rows of a `Rows.frame`, as ids that hold across shards."""
    column = frame[CLUSTER].cat
    ids = column.categories.take(column.codes.to_numpy()[rows])
    return ids.map(level_name) if ids.dtype == object else ids


def replicate_ratios(frame: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """(rows, replicates), for some rows of a `Rows.frame`."""
    return frame[[name for name in frame if str(name).startswith(REPLICATE)]].iloc[rows].to_numpy(dtype=float)


def stratum_of(clusters: pd.Index) -> pd.Index:
    """With strata, a cluster's id is a pair that starts with its stratum."""
    return clusters.astype(str).str.split(r"(?<!\\):", n=1, regex=True).str[0]

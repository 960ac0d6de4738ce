"""Some of the rows: the distinct ones, those of some subjects, or a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.rows import Rows, ShardedRows
from twopart.data.table import Table
from twopart.progress import counted
from twopart.runtime.shards import first_rows

BATCH = 2000


def distinct(frame: pd.DataFrame, columns: Sequence[str], *codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each combination of the codes and the columns, and each row's combination."""
    combination = np.zeros(len(frame), dtype=np.int64)
    for column in [*map(pd.Series, codes), *(frame[name] for name in columns)]:
        own, values = pd.factorize(column, use_na_sentinel=False)
        combination = pd.factorize(combination * len(values) + own)[0]
    first = first_rows(np.maximum.accumulate(combination))
    return first, combination


def spans(count: int, size: int = BATCH) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))


def of_subjects(rows: Rows, codes: np.ndarray) -> Rows:
    """The rows of some subjects, whose ascending codes become 0, 1, 2 ..."""
    starts, stops = np.searchsorted(rows.subject, codes), np.searchsorted(rows.subject, codes, side="right")
    subject = np.repeat(np.arange(len(codes)), stops - starts)
    kept = np.arange(len(subject)) + (stops - np.cumsum(stops - starts))[subject]
    return replace(
        rows,
        frame=rows.frame.iloc[kept],
        y=rows.y[kept],
        subject=subject,
        labels=rows.labels[codes],
        position=rows.position[kept],
        index=rows.index[kept],
    )


def member_rows(rows: Rows) -> dict[str, tuple[Rows, np.ndarray]]:
    """Each response's rows for a joint model's subjects, and the codes of those subjects who have any."""
    codes = {name: rows.frame[name].to_numpy() for name in rows.members}
    return {
        name: (of_subjects(rows.members[name], own[own >= 0]), np.flatnonzero(own >= 0)) for name, own in codes.items()
    }


def members_of(rows: ShardedRows) -> dict[str, ShardedRows]:
    """Each response's own rows, for all of a joint model's subjects."""
    return rows.members or {name: ShardedRows.of(own) for name, (own, _) in member_rows(rows.shards[0]).items()}


def with_member(rows: Rows, name: str, own: Rows, subjects: np.ndarray) -> Rows:
    """A joint model's rows, with those of one response replaced by its `own` for these `subjects`."""
    codes = np.full(len(rows.labels), -1)
    codes[subjects] = np.arange(len(subjects))
    return replace(rows, frame=rows.frame.assign(**{name: codes}), members=rows.members | {name: own})


def taken(rows: Rows, kept: np.ndarray) -> Rows:
    """Some rows, perhaps repeated, subject by subject. Subjects that have none are left out."""
    present, subject = np.unique(rows.subject[kept], return_inverse=True)
    return replace(
        rows,
        frame=rows.frame.iloc[kept],
        y=rows.y[kept],
        subject=subject,
        labels=rows.labels[present],
        position=rows.position[kept],
        index=rows.index[kept],
    )


def subject_weights(subject: np.ndarray) -> np.ndarray:
    """Each row's share of its subject."""
    return 1 / np.bincount(subject)[subject]


def in_given_order(rows: Rows, columns: dict[str, np.ndarray], data: Any = None) -> pd.DataFrame:
    """Values for `rows` in the order of the user's frame, under its index. With that frame, gaps become NaN."""
    frame = pd.DataFrame(columns, index=rows.position)
    if data is not None:
        return frame.reindex(range(rows.n_given)).set_axis(Table(data).index)
    order = np.argsort(rows.position)
    return frame.iloc[order].set_axis(rows.index[order])


_SUBJECTS_AT_ONCE, _ROWS_AT_ONCE = 2000, 100_000
_LEAST_ROWS_COUNTED = 5  # a subject's points take as much memory as a few rows


def first_units(rows: Rows) -> np.ndarray:
    """Each subject's first unit."""
    return rows.unit[rows.first_rows]


def subject_batches(rows: Rows, codes: np.ndarray) -> Iterator[tuple[slice, Rows]]:
    """Spans of the ascending subject `codes`, each with its subjects' rows."""
    sizes = np.maximum(np.bincount(rows.subject)[codes], _ROWS_AT_ONCE // _SUBJECTS_AT_ONCE)
    for each in counted(ranges := _ranges(sizes, _ROWS_AT_ONCE), len(ranges)):
        yield slice(each.start, each.stop), of_subjects(rows, codes[each.start : each.stop])


def batch_ranges(rows: Rows, most_rows: int) -> list[range]:
    """Of subjects' codes, each with about so many rows."""
    return _ranges(np.maximum(np.bincount(rows.subject), _LEAST_ROWS_COUNTED), most_rows)


def _ranges(sizes: np.ndarray, most: int) -> list[range]:
    starts = first_rows((np.cumsum(sizes) - sizes) // most).tolist()
    return list(map(range, starts, [*starts[1:], len(sizes)], strict=False))

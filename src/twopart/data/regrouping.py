"""Several models' shards, dealt again so that a subject's rows of all of them are in one place."""

from collections.abc import Sequence
from dataclasses import replace
from operator import getitem

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from twopart.data.rows import Rows
from twopart.data.subsets import of_subjects
from twopart.formula.values import level_name
from twopart.runtime.shards import Local, Shards


def aligned(members: Sequence[Shards[Rows]]) -> list[Shards[Rows]]:
    """Equally many for each, of which some may be empty. They are on workers if any were."""
    if (home := next((each for each in members if not isinstance(each, Local)), None)) is None:
        return list(members)
    count, found = max(map(len, members)), []
    for shards in members:
        dealt, hands = shards.derive(_dealt, count), shards.beside(range(count))
        first, *others = (dealt.take([place] * count).derive(getitem, hands) for place in range(len(shards)))
        found.append(home.beside(list(first)) if isinstance(first, Local) else first.derive(_stacked, *others))
    return found


def _dealt(rows: Rows, count: int) -> list[Rows]:
    """Ids that `match_ids` could take for the same, such as 7 and "007", go to the same hand."""
    names = rows.labels.map(level_name).to_numpy(dtype=object)
    numbers = pd.to_numeric(names, errors="coerce").astype(float) + 0.0
    hands = np.where(np.isnan(numbers), pd.util.hash_array(names), pd.util.hash_array(numbers)) % count
    return [of_subjects(rows, np.flatnonzero(hands == hand)) for hand in range(count)]


def _stacked(*pieces: Rows) -> Rows:
    frame, starts = pd.concat([each.frame for each in pieces]), np.cumsum([0, *(len(each.labels) for each in pieces)])
    for name in pieces[0].frame.select_dtypes("category").columns.difference(frame.select_dtypes("category").columns):
        frame[name] = union_categoricals([each.frame[name] for each in pieces], ignore_order=True)
    return replace(
        pieces[0],
        frame=frame,
        y=np.concatenate([each.y for each in pieces]),
        subject=np.concatenate([each.subject + start for each, start in zip(pieces, starts, strict=False)]),
        labels=pieces[0].labels.append([each.labels for each in pieces[1:]]),
        position=np.concatenate([each.position for each in pieces]),
        index=pieces[0].index.append([each.index for each in pieces[1:]]),
    )

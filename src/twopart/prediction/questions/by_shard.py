"""An average over rows that live on a cluster's workers: each shard's own average, weighted by its people."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from twopart.data.rows import WEIGHT, Rows
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.prediction.measures import Quantile
from twopart.prediction.questions.question import Question
from twopart.prediction.scenarios import By, averaged_rows, group_codes, groups_of
from twopart.runtime.shards import Shards

type Ask = Callable[[Estimate, Rows], Question]


class _Piece(NamedTuple):
    labels: pd.DataFrame  # they run through the groups, again and again
    keys: pd.DataFrame
    people: np.ndarray  # their weight in each group


def _asked(rows: Rows, ask: Ask, estimate: Estimate) -> Question:
    if isinstance((question := ask(estimate, rows)).measure, Quantile):
        raise InputError("A quantile needs the rows in memory. Pass data=, or attach them with result.with_data(data).")
    return question


def _piece(question: Question, rows: Rows, by: By, later: bool) -> _Piece:
    rows = averaged_rows(question.estimate, rows, None, "", later and "horizon" in question.labels)
    group, keys = groups_of(rows, None, by)
    first = np.unique(group * len(rows.y) + rows.person, return_index=True)[1]
    weights = rows.frame[WEIGHT].to_numpy()[first] if WEIGHT in rows.frame else None
    return _Piece(question.labels, keys, np.bincount(group[first], weights))


def _common_to_all(question: Question) -> dict[str, Any]:
    return {name: each for name, each in vars(question).items() if name not in ("labels", "integrals")}


def _tangent(question: Question, estimate: Estimate, values: np.ndarray) -> np.ndarray:
    return np.column_stack(question.integrals(estimate).tangent(values))


def by_shard(ask: Ask, estimate: Estimate, shards: Shards[Rows], by: By, later: bool) -> Question:
    """For a fit. With a lagged response only `later` rows may count, as in `averaged_rows`."""
    asked = shards.derive(_asked, ask, estimate)
    pieces, common = asked.map(_piece, shards, by, later), asked.first(_common_to_all)
    # A factor's levels are in the order of its categories, which every shard shares.
    keys, kinds = pd.concat([each.keys for each in pieces], ignore_index=True), shards.first(attrgetter("frame.dtypes"))
    group = group_codes({str(name): keys[name].astype(kinds.get(name, keys[name].dtype)) for name in keys}, len(keys))
    people = np.concatenate([each.people for each in pieces])
    shares, runs = people / np.bincount(group, people)[group], len(pieces[0].labels) // len(pieces[0].keys)

    ends = np.cumsum([len(each.keys) for each in pieces])[:-1]
    starts = np.arange(runs)[:, None] * (group.max() + 1)
    places = np.concatenate([(starts + own).ravel() for own in np.split(group, ends)])
    weights = np.concatenate([np.tile(own, runs) for own in np.split(shares, ends)])
    labels = pd.concat([each.labels for each in pieces], ignore_index=True)
    if len(labels) != len(places) or (labels.astype(str).groupby(places).nunique() > 1).any(axis=None):
        raise InputError(
            "The partitions differ in the values that this covariate takes. Name those you want in values=."
        )

    def integrals(own: Estimate) -> Integrals:
        def tangent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = np.vstack(asked.map(_tangent, own, values))
            total = np.zeros((places.max() + 1, 1 + len(common["shares"]), found.shape[1]))
            np.add.at(total, places, found.reshape(len(places), *total.shape[1:]) * weights[:, None, None])
            total = total.reshape(-1, found.shape[1])
            return total[:, 0], total[:, 1:]

        return Integrals(tangent, lambda draws, wanted: np.array([tangent(each)[0][wanted] for each in draws]), 1)

    labels = labels.iloc[np.unique(places, return_index=True)[1]].reset_index(drop=True)
    return Question(**common, labels=labels, integrals=integrals)

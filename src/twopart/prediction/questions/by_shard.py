"""An average over rows that live on a cluster's workers: each shard's own average, weighted by its people."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from twopart.data.rows import WEIGHT, Rows
from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.formula.values import distinct_values
from twopart.prediction.measures import Quantile
from twopart.prediction.questions.question import Question
from twopart.prediction.scenarios import By, averaged_rows, groups_of
from twopart.runtime.shards import Shards

type Ask = Callable[[Estimate, Rows], Question]


class _Piece(NamedTuple):
    question: Question  # without its integrals. Its labels run through the groups, again and again.
    keys: pd.DataFrame
    people: np.ndarray  # their weight in each group


def _piece(rows: Rows, ask: Ask, estimate: Estimate, by: By, later: bool) -> _Piece:
    question = ask(estimate, rows)
    if isinstance(question.measure, Quantile):
        raise InputError("A quantile needs the rows in memory. Pass data=, or attach them with result.with_data(data).")
    rows = averaged_rows(estimate, rows, None, "", later and "horizon" in question.labels)
    group, keys = groups_of(rows, None, by)
    first = np.unique(group * len(rows.y) + rows.person, return_index=True)[1]
    weights = rows.frame[WEIGHT].to_numpy()[first] if WEIGHT in rows.frame else None
    return _Piece(replace(question, integrals=None), keys, np.bincount(group[first], weights))  # type: ignore[arg-type]


def _tangent(rows: Rows, ask: Ask, asked: Estimate, estimate: Estimate, values: np.ndarray) -> np.ndarray:
    return np.column_stack(ask(asked, rows).integrals(estimate).tangent(values))


def by_shard(ask: Ask, estimate: Estimate, shards: Shards[Rows], by: By, later: bool) -> Question:
    """For a fit. With a lagged response only `later` rows may count, as in `averaged_rows`."""
    pieces = shards.map(_piece, ask, estimate, by, later)
    keys, first = pd.concat([each.keys for each in pieces], ignore_index=True), pieces[0].question
    group = np.zeros(len(keys), dtype=np.int64)
    for name in keys:
        # A factor's levels are in the order of its categories, which every shard shares.
        kind = shards.first(lambda rows, name: rows.frame.dtypes.get(name), name)
        codes, values = distinct_values(keys[name] if kind is None else keys[name].astype(kind), str(name))
        group = pd.factorize(group * (len(values) + 1) + codes % (len(values) + 1), sort=True)[0]
    people = np.concatenate([each.people for each in pieces])
    shares, runs = people / np.bincount(group, people)[group], len(first.labels) // len(pieces[0].keys)

    ends = np.cumsum([len(each.keys) for each in pieces])[:-1]
    starts = np.arange(runs)[:, None] * (group.max() + 1)
    places = np.concatenate([(starts + own).ravel() for own in np.split(group, ends)])
    weights = np.concatenate([np.tile(own, runs) for own in np.split(shares, ends)])
    labels = pd.concat([each.question.labels for each in pieces], ignore_index=True)
    if len(labels) != len(places) or (labels.astype(str).groupby(places).nunique() > 1).any(axis=None):
        raise InputError(
            "The partitions differ in the values that this covariate takes. Name those you want in values=."
        )

    def integrals(own: Estimate) -> Integrals:
        def tangent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = np.vstack(shards.map(_tangent, ask, estimate, own, values))
            total = np.zeros((places.max() + 1, 1 + len(first.shares), found.shape[1]))
            np.add.at(total, places, found.reshape(len(places), *total.shape[1:]) * weights[:, None, None])
            total = total.reshape(-1, found.shape[1])
            return total[:, 0], total[:, 1:]

        return Integrals(tangent, lambda draws, wanted: np.array([tangent(each)[0][wanted] for each in draws]), 1)

    labels = labels.iloc[np.unique(places, return_index=True)[1]].reset_index(drop=True)
    return replace(first, labels=labels, integrals=integrals)

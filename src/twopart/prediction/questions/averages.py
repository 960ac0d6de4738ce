"""Averages over each group's rows of a measure, or of a function of it on several versions of the rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.subsets import spans
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.model.regressions import Regressions, weighted
from twopart.prediction.by_row import PAIRS_AT_ONCE
from twopart.prediction.population import chained
from twopart.prediction.scenarios import Averaging
from twopart.runtime.shards import first_rows

_NUMBERS_AT_ONCE, _MOST_ROWS = 2_000_000, 50_000

# For some rows and values: the versions of the rows, and an array of (outputs, rows, columns). The columns are those
# of `measured`, with derivatives by each version in turn. There is a pair for each of the question's settings.
Terms = Callable[[pd.DataFrame, np.ndarray], Iterator[tuple[Sequence[Regressions], np.ndarray]]]


def batches(over: Averaging, estimate: Estimate) -> Iterator[tuple[slice, np.ndarray, list[slice]]]:
    """Spans of the rows, with the groups that each holds and their runs in it."""
    for span in spans(len(over.frame), min(_NUMBERS_AT_ONCE // len(estimate.layout), _MOST_ROWS)):
        starts = first_rows(group := over.group[span]).tolist()
        yield span, group[starts], list(map(slice, starts, [*starts[1:], len(group)], strict=False))


def averaged(estimate: Estimate, over: Averaging, terms: Terms, cost: int, tangent_only: bool) -> Integrals:
    """By setting, then group, then output. `cost` is the number of integrals for each row."""

    def sums(values: np.ndarray) -> np.ndarray:
        total: Any = None
        for span, groups, runs in batches(over, estimate):
            frame, weights = over.frame.iloc[span], over.weights[span]
            some = [slice(None)] if values.ndim == 1 else spans(len(values), PAIRS_AT_ONCE // len(weights))
            found = np.concatenate(
                [[_summed(*term, values[each], weights, runs) for term in terms(frame, values[each])] for each in some],
                axis=-1,
            )
            total = np.zeros((len(found), len(over.keys), *found.shape[2:])) if total is None else total
            total[:, groups] += found
        return total.reshape(-1, total.shape[-1])

    def tangent(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = sums(values)
        return found[:, 0], np.where(np.isnan(found[:, :1]), np.nan, found[:, 1:])

    stand_in = averaged(estimate, few, terms, cost, tangent_only) if (few := over.thinned()) else None
    return Integrals(
        tangent, lambda draws, wanted: sums(draws)[wanted].T, cost * len(over.frame), tangent_only, stand_in
    )


def _summed(
    versions: Sequence[Regressions], outputs: np.ndarray, values: np.ndarray, weights: np.ndarray, runs: list[slice]
) -> np.ndarray:
    """(groups, outputs, columns)."""

    def one(found: np.ndarray) -> np.ndarray:
        if values.ndim > 1:
            return weighted(weights, found, runs)
        by = np.split(weights[:, None] * found[:, 1:], len(versions), axis=1)
        gradient = sum(chained(version, values, own, runs) for version, own in zip(versions, by, strict=True))
        return np.hstack([weighted(weights, found[:, :1], runs), gradient])

    return np.stack(list(map(one, outputs)), axis=1)

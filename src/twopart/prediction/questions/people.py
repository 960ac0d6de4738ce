"""An even sample of the population: each with a fitted person's covariates, and with new effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from twopart.data.rows import Rows
from twopart.data.subsets import distinct, subject_weights
from twopart.engine.families.base import special
from twopart.engine.roots import triangular_root
from twopart.engine.rules import sobol
from twopart.estimation.estimate import Estimate
from twopart.model.regressions import Regressions
from twopart.prediction.calibration.tilts import columns_of, tilted_means
from twopart.prediction.chosen_rows import chosen_rows, regressions_for
from twopart.prediction.measures import Measure
from twopart.prediction.scenarios import By, groups_of, with_values
from twopart.runtime.shards import first_rows

_MOST_ROWS_EACH, _WAVE_BITS = 8, 4

Mixture = list[tuple[dict[str, Any], float]]  # settings, and their shares of everyone's time


@dataclass(frozen=True)
class Group:
    """A cell is one person's rows that share their covariates."""

    frame: pd.DataFrame  # distinct rows
    row: np.ndarray  # of each cell
    shares: np.ndarray  # of its person's time
    person: np.ndarray
    weights: np.ndarray  # of each person


def groups(
    estimate: Estimate, fitted: Rows | None, data: Any, varying: list[str], by: By
) -> tuple[list[Group], pd.DataFrame]:
    """With their keys."""
    if data is None and by is None and not varying:
        blank, first = pd.DataFrame(index=[0]), np.zeros(1, dtype=int)
        return [Group(blank, first, np.ones(1), first, np.ones(1))], blank
    rows = chosen_rows(estimate, fitted, data, "usual()", weighted=True)
    (group, keys), found = groups_of(rows, data, by), []
    for own in (np.flatnonzero(group == each) for each in range(len(keys))):
        person, (first, row) = pd.factorize(rows.person[own])[0], distinct(rows.frame.iloc[own], varying)
        cells, cell = distinct(rows.frame.iloc[own], [], person, row)
        weights = rows.weights[rows.subject[own[first_rows(person)]]]
        shares = np.bincount(cell, subject_weights(person))
        found.append(Group(rows.frame.iloc[own[first]], row[cells], shares, person[cells], weights))
    return found, keys


@dataclass(frozen=True)
class People:
    measure: Measure
    regressions: Regressions  # of distinct rows
    row: np.ndarray  # of each cell
    shares: np.ndarray
    person: np.ndarray
    normals: np.ndarray  # (waves, cells, effects), independent

    @np.errstate(all="ignore")
    def means(self, values: np.ndarray) -> np.ndarray:
        """Each one's long-run mean."""
        regressions, measure = self.regressions, self.measure
        z = self.normals @ triangular_root(regressions.layout.covariance.correlations(values)).T
        effects = (z * regressions.loadings(values)[self.row]) @ regressions.membership
        occurrence, location, scale = np.moveaxis(
            measure.relevant(regressions.means(values))[self.row] + effects, -1, 0
        )
        own = measure.given(*measure.occurrence.at(occurrence, location, scale, regressions.layout.shape(values))).mean(
            0
        )
        if measure.calibrated:
            none = np.zeros(len(regressions))
            shift, moved = (tilted_means(measure, columns_of(regressions), values, none + k) for k in (0, 1))
            own = shift[self.row] + own * (moved - shift)[self.row]
        return np.bincount(self.person, self.shares * own)


def sampled(estimate: Estimate, measure: Measure, group: Group, mixture: Mixture, bits: int) -> People:
    """2ᵇⁱᵗˢ of them."""
    spec, settings = estimate.spec, np.arange(len(mixture))
    regressions = regressions_for(estimate, pd.concat([with_values(spec, group.frame, own) for own, _ in mixture]))
    every, none = np.arange(len(regressions)), np.zeros((1, 1, len(spec.effects)))
    typical = People(measure, regressions, every, np.ones(len(every)), every, none).means(estimate.values)
    row, person = (group.row + len(group.frame) * settings[:, None]).ravel(), np.tile(group.person, len(mixture))
    shares = np.outer([share for _, share in mixture], group.shares).ravel()
    row, shares, person = _thinned(row, shares, person, typical, measure.family.positive)

    # In order of their means, people are covered evenly, whatever the order of the data.
    ranked, points = np.argsort(np.bincount(person, shares * typical[row])), sobol.net(bits, 1 + len(spec.effects))
    chosen = ranked[np.searchsorted(np.cumsum(group.weights[ranked]) / group.weights.sum(), points[:, 0])]
    counts = np.bincount(person)[chosen]
    owner = np.arange(len(chosen)).repeat(counts)
    cell = np.arange(len(owner)) + (first_rows(person)[chosen] - (np.cumsum(counts) - counts))[owner]
    normals = special().ndtri(points[:, 1:])[None, owner]
    if waves := [k for k, effect in enumerate(spec.effects) if effect.inner and not spec.inner_people]:
        # The same waves for everyone, so that they add nothing to the differences between people.
        own = special().ndtri(sobol.net(_WAVE_BITS + len(waves) // 3, len(waves)))
        normals = normals.repeat(len(own), axis=0)
        normals[..., waves] = (own @ np.linalg.inv(np.linalg.cholesky(own.T @ own / len(own))).T)[:, None]
    used, row = np.unique(row[cell], return_inverse=True)
    return People(measure, regressions.take(used), row, shares[cell], owner, normals)


@np.errstate(all="ignore")
def _thinned(
    row: np.ndarray, shares: np.ndarray, person: np.ndarray, typical: np.ndarray, positive: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cells by person. In a long series, the middle one of each run of like cells stands for the run."""
    order = np.lexsort((typical[row], person))
    row, shares, person = row[order], shares[order], person[order]
    place, counts = np.arange(len(row)) - first_rows(person)[person], np.bincount(person)[person]
    starts = first_rows(person * _MOST_ROWS_EACH + place * _MOST_ROWS_EACH // counts)
    middle, time = (starts + np.r_[starts[1:], len(row)]) // 2, np.add.reduceat(shares, starts)
    matched = np.add.reduceat(shares * typical[row], starts) / typical[row[middle]]
    return row[middle], np.where(positive & (typical[row[middle]] > 0), matched, time), person[middle]

"""One chunk's share of each pass that the likelihood makes. These run wherever the chunk lives."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twopart.engine import refinement
from twopart.engine.refinement import GAIN_OF_DOUBLING
from twopart.engine.rules.rule import Rule
from twopart.engine.simd.lanes import WIDTH
from twopart.estimation.objective.packing import make_packs
from twopart.model.bases import Basis
from twopart.model.chunks import Chunk

# The SD of the share by which scattered points may leave a standard error off; and at what multiple of the first
# points' cost, or how many doublings of one pack's, that is given up.
_ERROR_OF_ERRORS, _MOST_SHARPENING, _MOST_DOUBLINGS = 0.004, 5, 8
_BIAS = 1 / (4 - 4 / GAIN_OF_DOUBLING)
_TRIFLING_COST = 1e6  # about ten milliseconds


@dataclass(frozen=True)
class Triangles:
    """A chunk's information, as the engine's `information` gives it."""

    by_pack: np.ndarray  # summed with the weights as given; over all packs, if they are too many to keep
    by_subject: np.ndarray | None  # (packs, lanes, parameters, parameters)
    scores: np.ndarray  # (packs, lanes, parameters); none, if they are too many to keep
    scattered: list[int]  # the packs that took scattered points
    costs: np.ndarray


class ChunkLikelihood:
    """A chunk's packs, with its subjects' weights and clusters. It never changes: its rule is given with each call."""

    def __init__(
        self, chunk: Chunk, bases: dict[str, Basis], starts: dict[str, int], separating: np.ndarray | None
    ) -> None:
        chunk, self._recipe = chunk.opened(), (chunk, bases, starts, separating)
        self.packs = make_packs(chunk.spec, chunk, bases, starts, separating)
        weights, self.clusters, self.replicates = chunk.weights, chunk.clusters, chunk.replicates
        self.weights = np.ones(chunk.subjects) if weights is None else weights
        self._packed_weights = None if weights is None else self.packs.packing.pack(weights)

    def __reduce__(self) -> tuple[Any, ...]:
        # Compiled functions belong to one process, so another builds the packs again.
        return ChunkLikelihood, self._recipe

    def reweighted(self, multipliers: np.ndarray) -> ChunkLikelihood:
        """For use in this process only: another would build the packs with their first weights."""
        other = object.__new__(ChunkLikelihood)  # a copy would build them again here too
        vars(other).update(vars(self), weights=self.weights * multipliers)
        other._packed_weights = self.packs.packing.pack(other.weights)
        return other

    def evaluate(
        self, rule: Rule, parameters: np.ndarray, mean_weight: float, outer: bool, finer: bool, by_subject: bool
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """The gradient followed by the value; and as asked, the scores' outer products and the subjects' values."""
        packs, weights = self.packs, self._packed_weights
        with np.errstate(all="ignore"):
            scores = packs.scores(parameters, packs.rules.finer(rule) if finer else rule)[0]
            total = (scores if weights is None else scores * weights[:, None] / mean_weight).sum(axis=0).sum(axis=1)
            values = packs.packing.by_subject(scores[:, -1:])[:, 0] if by_subject else None
            if not outer:
                return total, None, values
            flat = packs.packing.by_subject(scores[:, :-1])
            return total, flat.T @ (flat if weights is None else flat * self.weights[:, None] / mean_weight), values

    @np.errstate(all="ignore")
    def values(self, rule: Rule, parameters: np.ndarray, finer: bool) -> tuple[np.ndarray, np.ndarray]:
        found = self.packs.values(np.ascontiguousarray(parameters), self.packs.rules.finer(rule) if finer else rule)
        return self.weights @ found, found

    def by_subject(self, rule: Rule, parameters: np.ndarray) -> np.ndarray:
        return self.packs.packing.by_subject(self.packs.scores(parameters, rule)[0])

    @np.errstate(all="ignore")
    def information(
        self,
        rule: Rule,
        parameters: np.ndarray,
        roles: np.ndarray,
        doublings: np.ndarray | int | None,
        by_pack: bool,
        by_subject: bool,
        some: np.ndarray | None = None,
    ) -> Triangles:
        """For all packs, or for the later points of `some`."""
        given, size = rule, len(roles)
        rule = replace(self.packs.rules.for_information(rule, doublings), later=some is not None)
        unchecked = rule.closed_form & ~rule.scattered & self.packs.rules.carries_occurrence & (doublings is not None)
        values = self.packs.scores(parameters, given, np.flatnonzero(unchecked))[0][:, -1] if unchecked.any() else None
        weights, kept, scores = self.packs.packing.pack(self.weights), [], [np.zeros((0, WIDTH, size))]
        sums: list[np.ndarray] = []
        for packs, found in self.packs.information(parameters, rule, roles, some):
            if values is not None:
                refinement.match_closed_form(self.packs, parameters, rule, roles, packs, found, values, unchecked)
            own = (found.reshape(len(packs), -1, WIDTH) @ weights[packs, :, None]).reshape(-1, size + 1, size + 1)
            sums = [*sums, own] if by_pack else [own.sum(axis=0, keepdims=True) + sum(sums)]
            kept += [_symmetric(found)] if by_subject else []
            scores += [found[:, -1, :-1].swapaxes(1, 2).copy()] if by_pack else []
        scattered, matrices = np.flatnonzero(rule.scattered).tolist(), np.concatenate(kept) if kept else None
        return Triangles(np.concatenate(sums), matrices, np.concatenate(scores), scattered, rule.costs)

    @np.errstate(all="ignore")
    def sharpened(
        self,
        rule: Rule,
        parameters: np.ndarray,
        roles: np.ndarray,
        first: Triangles,
        columns: np.ndarray,
        everyone: int,
    ) -> Triangles:
        """Double the points of the packs that put most error in the standard errors; see `Likelihood.information`."""
        sums, kept, stale = first.by_pack.copy(), copy(first.by_subject), np.array(first.scattered, dtype=int)
        doublings, variances = np.zeros(len(sums), dtype=int), np.zeros((len(sums), columns.shape[1]))
        scores, weights = first.scores.copy(), self.packs.packing.pack(self.weights)
        allowed, spent = _ERROR_OF_ERRORS**2 * self.packs.subjects / everyone, 0.0
        while len(stale) and spent < _MOST_SHARPENING * first.costs.sum() + _TRIFLING_COST:
            later = self.information(rule, parameters, roles, doublings, True, kept is not None, stale)
            change = (sums[stale] - later.by_pack)[:, :-1, :-1] * (2 - np.eye(len(roles)))
            variances[stale] = np.nan_to_num((change @ columns * columns).sum(axis=1) ** 2 / (2 * GAIN_OF_DOUBLING))
            sums[stale], spent = (sums[stale] + later.by_pack) / 2, spent + later.costs[stale].sum()
            # Few points understate the variance of the score by that of its mean, which shows between the halves.
            gaps = np.nan_to_num(scores[stale] - later.scores) * np.sqrt(
                _BIAS / (1 + (doublings[stale, None, None] > 0))
            )
            sums[stale, :-1, :-1] -= np.tril((gaps * weights[stale, :, None]).swapaxes(1, 2) @ gaps)
            scores[stale] = (scores[stale] + later.scores) / 2
            if kept is not None and later.by_subject is not None:
                kept[stale] = (kept[stale] + later.by_subject) / 2 - gaps[..., None] * gaps[..., None, :]
            doublings[stale] += 1
            totals = variances.sum(axis=0)
            errors = variances[:, totals > allowed].sum(axis=1) * (doublings < _MOST_DOUBLINGS)
            order = np.argsort(-errors / (first.costs * 2.0**doublings), kind="stable")
            stale = np.sort(order[np.cumsum(errors[order]) - errors[order] < 0.7 * errors.sum()])
        return replace(first, by_pack=sums, by_subject=kept)

    def information_of(
        self, rule: Rule, parameters: np.ndarray, roles: np.ndarray, subjects: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some places among `subjects`, and their information; until all have had their turn."""
        packs, lanes = self.packs.packing.subject_pack[subjects], self.packs.packing.subject_lane[subjects]
        for some, found in self.packs.information(parameters, rule, roles, np.unique(packs)):
            places = np.flatnonzero((packs >= some[0]) & (packs <= some[-1]))
            yield places, _symmetric(found)[np.searchsorted(some, packs[places]), lanes[places]]

    def refine(
        self, rule: Rule, parameters: np.ndarray, budget_for_each: float, shifts: np.ndarray | None
    ) -> tuple[Rule, float]:
        return refinement.refine(self.packs, parameters, rule, budget_for_each * self.packs.subjects, shifts)

    def started_at(self, rule: Rule, parameters: np.ndarray, most_steps: int) -> Rule:
        modes = np.nan_to_num(self.packs.scores(parameters, rule)[1], posinf=0.0, neginf=0.0)
        return replace(rule, modes=modes, most_steps=most_steps)


def _symmetric(triangles: np.ndarray) -> np.ndarray:
    """(packs, lanes, parameters, parameters)."""
    lower = np.moveaxis(triangles[:, :-1, :-1], -1, 1)
    return np.where(np.tri(lower.shape[-1], dtype=bool), lower, lower.swapaxes(2, 3))

"""The one likelihood that every estimator sees: a sum over chunks of whole subjects."""

import math
from collections.abc import Callable
from copy import copy
from operator import attrgetter, itemgetter
from typing import Self

import numpy as np

from twopart.data.rows import Rows
from twopart.data.subsets import of_subjects, with_member
from twopart.engine.rules.newton import MOST_STEPS
from twopart.engine.rules.rule import Rule
from twopart.engine.simd.lanes import WIDTH
from twopart.estimation.estimate import Estimate
from twopart.estimation.members import Whole
from twopart.estimation.objective.chunk_likelihood import ChunkLikelihood, Triangles
from twopart.estimation.objective.objective import Evaluation, Information
from twopart.estimation.objective.packing import parameter_roles
from twopart.model.bases import Basis
from twopart.model.chunks import Chunks
from twopart.model.layout import Layout
from twopart.model.specification import Specification
from twopart.runtime.shards import Shards

_STEP_ALONG_AXES = 1e-3
_MOST_NUMBERS_KEPT = 12_000_000
_COARSEST_LEVEL = 2
_COST_OF_INFORMATION = 3  # in evaluations


def error_allowed(spec: Specification, subjects: int) -> float:
    """The sum of the subjects' errors that a rule may make."""
    rounded = any(each.rounding.steps for each in spec.responses.values())
    return subjects / 1000 * (0.1 if rounded or spec.many_effects else 0.01)


def error_promised(spec: Specification, subjects: int) -> float:
    """In the log-likelihood. Scattered points' errors cancel, so theirs shrinks only with the root of the subjects."""
    return max(error_allowed(spec, subjects), 0.1 * math.sqrt(subjects / 1000) * spec.many_effects)


class Likelihood:
    """Its parameters are each design's coefficients in `bases`, then the effects' factor, row by row.

    The factor is in the engine's order, and lower triangular by part, or if it `takes_any_factor` only for the scale.
    The rules change only in `refine`.
    """

    def __init__(self, chunks: Chunks, bases: dict[str, Basis], separating: np.ndarray | None = None) -> None:
        self.spec, self.layout = chunks.spec, Layout(chunks.spec)
        self.covariance = self.layout.covariance
        stops = np.cumsum([basis.rank for basis in bases.values()])
        self.slices = {name: slice(stop - bases[name].rank, stop) for name, stop in zip(bases, stops, strict=True)}
        self.coefficients = int(stops[-1])
        self.active, self.roles = parameter_roles(self.layout, self.slices)
        starts = {name: span.start for name, span in self.slices.items()}
        self.chunks = chunks.each.derive(ChunkLikelihood, bases, starts, separating)
        counts = self.chunks.total(
            lambda chunk: np.array([chunk.packs.subjects, chunk.packs.waves, chunk.weights.sum()])
        )
        self.subjects, self.units = int(counts[0]), int(counts[1])
        # Weights average 1, so that their scale changes nothing.
        self.mean_weight = float(counts[2] / counts[0])
        self._use(self.chunks.derive(lambda chunk: chunk.packs.rules.first()))
        self.first_cost, self.evaluations = self.cost, 0
        self.takes_any_factor = all(self.rules.map(lambda rule: rule.scatter[:, 0].all()))
        self._recent: tuple[tuple[bytes | None, Shards[Rule], Evaluation], ...] = ()

    def _use(self, rules: Shards[Rule]) -> None:
        """The `cost` of one evaluation is in units of `Rule.costs`."""
        cost, scattered = rules.total(lambda rule: np.array([rule.costs.sum(), rule.scattered.sum()]))
        self.rules, self.cost, self.scattered = rules, float(cost), bool(scattered)

    def evaluate(
        self, parameters: np.ndarray, *, outer: bool = False, finer: bool = False, by_subject: bool = False
    ) -> Evaluation:
        # Searches often ask again for one of the last points.
        key = None if outer or finer or by_subject else parameters.tobytes()
        for known, rules, evaluation in self._recent if key else ():
            if known == key and rules is self.rules:
                return evaluation
        self.evaluations += 1
        found = self.chunks.map(
            ChunkLikelihood.evaluate, self.rules, parameters, self.mean_weight, outer, finer, by_subject
        )
        total, products, _ = found[0]
        for more, more_products, _ in found[1:]:
            with np.errstate(all="ignore"):
                total, products = total + more, None if products is None else products + more_products
        value = float(total[-1]) if np.isfinite(total).all() else -np.inf
        own = np.concatenate([each[2] for each in found]) if by_subject else None
        evaluation = Evaluation(value, total[:-1], products, own)
        self._recent = (*self._recent[-2:], (key, self.rules, evaluation))
        return evaluation

    def values(self, parameters: np.ndarray, finer: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """At each row of `parameters`, with no gradient: the total, and each subject's without its weight."""
        found = self.chunks.map(ChunkLikelihood.values, self.rules, parameters, finer)
        totals, by_subject = zip(*found, strict=True)
        return np.sum(totals, axis=0) / self.mean_weight, np.concatenate(by_subject).T

    def by_subject(self, parameters: np.ndarray) -> np.ndarray:
        """(subjects, parameters + 1): each subject's score, then its log-likelihood, without its weight."""
        return np.concatenate(self.chunks.map(ChunkLikelihood.by_subject, self.rules, parameters))

    def information(
        self,
        parameters: np.ndarray,
        by_subject: bool = False,
        errors_of: Callable[[Information], np.ndarray] | None = None,
    ) -> Information:
        """Scattered points are added until the standard errors are precise that `errors_of` a first result names.

        For each of its columns v, a change D in the information changes one of them by the share v'Dv.
        """
        self.evaluations += _COST_OF_INFORMATION
        numbers = self.subjects * len(self.active) ** 2
        by_pack, by_subject = numbers <= WIDTH * _MOST_NUMBERS_KEPT, by_subject and numbers <= _MOST_NUMBERS_KEPT
        doublings = None if errors_of is None else 0 if by_pack else 1
        given = self.rules, parameters, self.roles
        found = self.chunks.derive(ChunkLikelihood.information, *given, doublings, by_pack, by_subject)
        if errors_of and by_pack and any(found.map(attrgetter("scattered"))):
            columns = errors_of(self._summed(found, len(parameters)))[self.active] / math.sqrt(self.mean_weight)
            found = self.chunks.derive(ChunkLikelihood.sharpened, *given, found, columns, self.subjects)
        return self._summed(found, len(parameters))

    def _summed(self, found: Shards[Triangles], size: int) -> Information:
        total = found.total(lambda each: each.by_pack.sum(axis=0)) / self.mean_weight
        matrix, gradient = np.zeros((size, size)), np.zeros(size)
        matrix[np.ix_(self.active, self.active)] = total[:-1, :-1] + np.tril(total[:-1, :-1], -1).T
        gradient[self.active] = total[-1, :-1]
        return Information(matrix, gradient, np.eye(size), found.derive(attrgetter("by_subject")))

    def refine(self, parameters: np.ndarray, budget: float, shifts: np.ndarray | None = None) -> float:
        """Add points until the subjects' errors sum to under `budget`, and return that sum.

        A gradient times `shifts` is how far it moves each estimate, in standard errors.
        """
        shifts = None if shifts is None else shifts * math.sqrt(self.subjects)
        refined = self.chunks.derive(ChunkLikelihood.refine, self.rules, parameters, budget / self.subjects, shifts)
        self._use(refined.derive(itemgetter(0)))
        return float(refined.total(itemgetter(1)))

    def start_at(self, parameters: np.ndarray, most_steps: int = MOST_STEPS) -> Self:
        """From now on, search for the subjects' modes from where they are at these parameters."""
        self.rules = self.chunks.derive(ChunkLikelihood.started_at, self.rules, parameters, most_steps)
        return self

    @property
    def weights(self) -> np.ndarray:
        """The subjects', in memory."""
        return np.concatenate(self.chunks.map(attrgetter("weights"))) / self.mean_weight

    def reweighted(self, multipliers: np.ndarray) -> Self:
        """A copy with the same rules, in which each subject's weight is multiplied."""
        other, stops = copy(self), np.cumsum(self.chunks.map(attrgetter("packs.subjects")))
        other.chunks = self.chunks.derive(
            ChunkLikelihood.reweighted, self.chunks.beside(np.split(multipliers, stops[:-1]))
        )
        other._recent = ()
        return other

    def coarser(self, parameters: np.ndarray, budget: float) -> Self:
        """A copy with the fewest points that keep to a larger `budget`."""
        other = copy(self)
        other._use(self.chunks.derive(lambda chunk: chunk.packs.rules.first(_COARSEST_LEVEL)))
        other.refine(parameters, budget)
        return other

    def smooth_near(self, parameters: np.ndarray) -> Self:
        """A copy in which one Newton step from the modes at `parameters` replaces a search whose length jumps."""
        return copy(self).start_at(parameters, most_steps=1)


class UserLikelihood(Likelihood):
    """The likelihood in the user's own columns, for values that are already known."""

    def __init__(self, chunks: Chunks, separating: np.ndarray | None = None) -> None:
        bases = {name: Basis.identity(len(design.columns)) for name, design in chunks.spec.designs.items()}
        super().__init__(chunks, bases, separating)

    def moves(self, values: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """(axes, parameters): the change in `parameters` along each column of `axes`."""
        steps = _STEP_ALONG_AXES * axes.T
        changes = [self.parameters(values + step) - self.parameters(values - step) for step in steps]
        return np.array(changes) / (2 * _STEP_ALONG_AXES)

    def parameters(self, values: np.ndarray) -> np.ndarray:
        """The engine's parameters for a vector of reported values."""
        coefficients = (values[self.layout.slices[name]] for name in self.slices)
        return np.concatenate([*coefficients, self.covariance.factor(values).ravel()])

    def root(self, values: np.ndarray) -> np.ndarray:
        """The matrix from the engine's independent normals to the standardised effects."""
        return self.covariance.correlation_root(self.covariance.correlations(values))[self.covariance.row]


class _MemberLikelihood(UserLikelihood):
    """A joint model's, for the subjects of one response and as a function of that one's values.

    The other values are those of the same draw, or else their regression on these.
    """

    def __init__(self, whole: Whole, rows: Rows, others_only: bool) -> None:
        subjects = whole.places_of(rows)
        joint = with_member(
            of_subjects(whole.rows, subjects), whole.name, rows, np.arange(0 if others_only else len(subjects))
        )
        super().__init__(Chunks(whole.estimate.spec, joint))
        self._whole, self._places = whole.estimate, self.layout.positions_of(f"{whole.name}.")
        self._effects = self.layout.effects_of(f"{whole.name}.")
        assert self._whole.errors is not None
        self._axes = axes = self._whole.errors.axes
        sizes = np.maximum(np.linalg.norm(axes[self._places], axis=1), 1e-300)
        self._regression = axes @ np.linalg.pinv(axes[self._places] / sizes[:, None], rtol=1e-8) / sizes
        self._draws = {each[self._places].tobytes(): each for each in self._whole.uncertainty.points(None)}

    def _joint(self, values: np.ndarray) -> np.ndarray:
        if len(values) == len(self.layout):
            return values
        if (known := self._draws.get(values.tobytes())) is None:
            known = self._whole.values + self._regression @ (values - self._whole.values[self._places])
            known[self._places] = values
        return known

    def moves(self, values: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """Along the joint estimate's axes, of which `axes` are some rows."""
        return super().moves(self._joint(values), self._axes)

    def parameters(self, values: np.ndarray) -> np.ndarray:
        return super().parameters(self._joint(values))

    def root(self, values: np.ndarray) -> np.ndarray:
        return super().root(self._joint(values))[self._effects]


def likelihood_of(estimate: Estimate, rows: Rows, others_only: bool = False) -> UserLikelihood:
    """For one response of a joint model, it is of all the subjects' responses, or of the `others_only`."""
    if rows.whole is not None:
        return _MemberLikelihood(rows.whole, rows, others_only)
    return UserLikelihood(Chunks(estimate.spec, rows), estimate.separating)

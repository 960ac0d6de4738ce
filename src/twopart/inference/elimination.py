"""Backward elimination by likelihood-ratio tests, across all parts and on fixed rows."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from twopart.checks import check_share
from twopart.data.rows import Rows
from twopart.errors import FitError, InputError
from twopart.estimation.estimate import Maximum, Status
from twopart.estimation.ml.climbing import safe_inverse
from twopart.estimation.ml.constrained import Restricted
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.fitting import find_peak
from twopart.estimation.ml.maximum import Peak
from twopart.formula.expressions import label
from twopart.formula.hierarchy import powers
from twopart.formula.parsing import Term
from twopart.inference import criteria
from twopart.inference.nesting import find_nesting
from twopart.inference.ratio_tests import RatioTest, correction_for, deviance_noise, ratio_test
from twopart.inference.robust.errors import with_errors
from twopart.model.learning.dropping_terms import Reducer
from twopart.model.naming import Name, as_names, factors_named
from twopart.model.plan import make_plan
from twopart.model.specification import Specification
from twopart.progress import waiting
from twopart.runtime import threads
from twopart.wording import counted, listed

_COLUMNS = ["part", "term", "chi2", "df", "p_value", "llf", "aic", "bic"]
# A short climb's χ² is trusted to this much, plus this share of itself. Full fits settle anything closer.
_MARGIN, _SQUARED_DISTANCE = 0.02, 2e-3


@dataclass(frozen=True)
class _Candidate:
    part: str
    term: Term

    @property
    def name(self) -> str:
        return ":".join(map(label, self.term))


@dataclass(frozen=True)
class _Model:
    estimate: Maximum
    coordinates: Coordinates
    peak: Peak


@threads.serial_blas()
@waiting("eliminating")
def eliminate(
    estimate: Maximum, rows: Rows, *, keep: Name | Iterable[Name] = (), alpha: float = 0.05
) -> tuple[Maximum, pd.DataFrame]:
    """The final fit, and the steps to it.

    Each step drops one term that is not significant at `alpha`: of the highest order, and then the highest p-value.
    """
    check_share("alpha", alpha, 0.05)
    if estimate.require_alone("eliminate()").spec.clustered:
        other = "" if estimate.spec.sampling_design else ", or give it random effects, as in (1 | id)"
        raise InputError(
            f"Elimination uses likelihood ratios, which do not allow for {estimate.spec.why_no_ratio}. Test the "
            f"model's terms with wald_test(){other}."
        )
    kept, search, steps = _kept(estimate.spec, keep), _Search(estimate, rows, alpha), []
    current = _Model(estimate, *find_peak(estimate.spec, rows))
    while found := search.weakest(current, [each for each in _removable(estimate.spec) if each not in kept]):
        dropped, test, current = found
        estimate = current.estimate
        measures = (estimate.loglike, criteria.aic(estimate), criteria.bic(estimate))
        steps.append((dropped.part, dropped.name, test.chi2, test.df, test.p_value, *measures))
    if steps:
        estimate = replace(estimate, notes=(*estimate.notes, _note(len(steps), alpha, rows)))
    return estimate, pd.DataFrame(steps, columns=_COLUMNS, index=pd.RangeIndex(1, len(steps) + 1, name="step"))


class _Search:
    """Fits in full only the candidates that could be the weakest, going by a ceiling on each one's p-value."""

    def __init__(self, estimate: Maximum, rows: Rows, alpha: float) -> None:
        self._reducer, self._rows, self._alpha = Reducer(estimate.spec, rows), rows, alpha
        self._robust = estimate.errors.asked_robust
        self._highest_without: dict[_Candidate, float] = {}

    def weakest(self, current: _Model, candidates: list[_Candidate]) -> tuple[_Candidate, RatioTest, _Model] | None:
        for order in sorted({len(each.term) for each in candidates}, reverse=True):
            ceilings = {each: self._ceiling(current, each) for each in candidates if len(each.term) == order}
            weakest, to_beat = None, self._alpha
            for candidate in sorted(ceilings, key=lambda each: -ceilings[each]):
                if ceilings[candidate] <= to_beat:
                    break
                test, reduced = self._test(current.estimate, candidate)
                if test.p_value > to_beat:
                    weakest, to_beat = (candidate, test, reduced), test.p_value
            if weakest:
                return weakest
        return None

    def _ceiling(self, current: _Model, candidate: _Candidate) -> float:
        estimate, design = current.estimate, current.estimate.spec.designs[candidate.part]
        columns = [j for j, term in enumerate(design.terms) if term == candidate.name]
        # Dropping other terms never raises a likelihood, so the model without this one does no better than before.
        least = 2 * (estimate.loglike - self._highest_without.get(candidate, math.inf)) - deviance_noise(estimate)
        if not self._only_zeroes(estimate.spec, candidate, columns):
            return 1.0
        zeroed = np.eye(len(estimate.layout))[estimate.layout.slices[candidate.part]][columns]
        tail = correction_for(estimate, zeroed, len(columns)).tail
        if tail(least) > self._alpha and current.peak.free.all() and estimate.has(Status.FREE).all():
            deviance = _deviance_of_zeros(current.coordinates, current.peak, candidate.part, columns)
            if deviance is not None:
                least = (1 - _MARGIN) * deviance - _MARGIN
                self._highest_without[candidate] = estimate.loglike - least / 2
        return tail(least)

    def _only_zeroes(self, spec: Specification, candidate: _Candidate, columns: list[int]) -> bool:
        """Whether dropping the term leaves the other columns as they are."""
        part = candidate.part
        others = tuple(product for j, product in enumerate(spec.designs[part].products) if j not in columns)
        return self._reducer.without(spec, part, candidate.term).designs[part].products == others

    def _test(self, current: Maximum, candidate: _Candidate) -> tuple[RatioTest, _Model]:
        where = f"{candidate.name} in {candidate.part}"
        try:
            reduced = _fit(
                self._reducer.without(current.spec, candidate.part, candidate.term), self._rows, self._robust
            )
        except (FitError, InputError) as error:
            raise FitError(f"The model without {where} could not be fitted; name it in keep=. {error}") from error
        nesting = find_nesting(reduced.estimate.spec, current.spec, (self._rows, self._rows))
        test = ratio_test(reduced.estimate, current, (), nesting.restrictions if nesting else None)
        if math.isnan(test.p_value):
            raise FitError(
                f"The model fits better without {where}, so its likelihood has several maxima and the tests cannot "
                "be trusted. Start from a model with fewer random effects or variance terms."
            )
        self._highest_without[candidate] = reduced.estimate.loglike
        # A term that other columns determine costs nothing to drop, whatever the quadrature's noise.
        return test if test.df else RatioTest(0.0, 0, 1.0), reduced


def _deviance_of_zeros(coordinates: Coordinates, peak: Peak, design: str, columns: list[int]) -> float | None:
    """Twice the log-likelihood lost, or None if a short climb does not settle. The peak is off every boundary."""
    constraints = np.zeros((len(columns), coordinates.size))
    constraints[:, coordinates.likelihood.slices[design]] = coordinates.problem.bases[design].transform[columns]
    axes = np.linalg.qr(constraints.T, mode="complete")[0][:, len(columns) :]
    # Start where a quadratic log-likelihood would have its maximum, as a Wald test assumes.
    covariance = safe_inverse(axes.T @ peak.information @ axes)
    objective = Restricted(coordinates, axes @ covariance @ axes.T @ peak.information @ peak.x, axes)
    with suppress(FitError):
        found = objective.climb(covariance, _SQUARED_DISTANCE, _SQUARED_DISTANCE, steps=15)
        if np.isfinite(found.at.value) and found.squared_distance <= _SQUARED_DISTANCE:
            return 2 * (coordinates.evaluate(peak.x).value - found.at.value) - found.squared_distance
    return None


def _fit(spec: Specification, rows: Rows, robust: bool) -> _Model:
    coordinates, peak = find_peak(spec, rows, by_subject=robust)
    return _Model(with_errors(coordinates, peak, robust), coordinates, peak)


def _removable(spec: Specification) -> list[_Candidate]:
    """The terms that no interaction, power or random slope of their part contains, unless nothing would be left."""
    found = []
    for part, formula in make_plan(spec.arguments).formulas.items():
        fixed = list(map(powers, formula.terms))
        slopes = [powers(term) for bar in formula.bars for term in bar.terms]
        for term in filter(None, formula.terms):
            own = powers(term)
            inside = any(own < other for other in fixed) or any(own <= slope for slope in slopes)
            if not inside and (len(formula.terms) > 1 or all(text in spec.codings for text in term)):
                found.append(_Candidate(part, term))
    return found


def _kept(spec: Specification, keep: Any) -> set[_Candidate]:
    formulas = make_plan(spec.arguments).formulas
    terms = [_Candidate(part, term) for part, formula in formulas.items() for term in formula.terms if term]
    kept = set()
    for name in as_names(keep, formulas, "keep"):
        part, text = (None, name) if isinstance(name, str) else name
        searched = [each for each in terms if part in (None, each.part)]
        if not searched and part not in (None, *formulas):
            raise InputError(f"keep names the part {part!r}, but the model's parts are {listed(list(formulas))}.")
        wanted = factors_named(text, (label(factor) for each in terms for factor in each.term))
        if not (found := [each for each in searched if set(map(label, each.term)) == wanted]):
            known = listed(list(dict.fromkeys(each.name for each in searched)), 30) or "none"
            raise InputError(f"keep names {name!r}, which is not a term of the model. Its terms there: {known}.")
        kept.update(found)
    return kept


def _note(count: int, alpha: float, rows: Rows) -> str:
    note = (
        f"Backward elimination at {alpha:g} dropped {counted(count, 'term')}. Tests and intervals do not allow for "
        "that selection."
    )
    return note + " The rows are those of the full model, so gaps in dropped terms still exclude theirs." * bool(
        rows.missing
    )

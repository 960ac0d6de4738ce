"""R²: the share of variance that the covariates explain, alone and with the random effects.

For a part it is Nakagawa and Schielzeth's, on that part's scale. For the response it is of the values themselves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from twopart.data.rows import Rows
from twopart.data.subsets import distinct
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.estimation.uncertainty.scales import LOGIT
from twopart.model.covariates import covariates
from twopart.model.parts import PARTS
from twopart.model.regressions import AMOUNT, INERTIA, OCCURRENCE, SCALE, Regressions
from twopart.prediction.chosen_rows import regressions_for, require_rows
from twopart.prediction.components import mean_variances
from twopart.prediction.measures import Mean, Measure, Probability
from twopart.prediction.population import measured, times
from twopart.prediction.questions.averages import averaged, batches
from twopart.prediction.questions.question import Question
from twopart.prediction.request import Request
from twopart.prediction.scenarios import Averaging

_KINDS = ("marginal", "conditional")
# The variance of the log of a squared normal residual: what one row's own variability is measured with.
_NOISE_OF_SCALE = np.pi**2 / 2
_COST_OF_A_ROW = 10  # in integrals


class _SquaredMean(Mean):
    """With an occurrence that squares the chance, the square of a subject's own mean."""

    def amount(self, location: np.ndarray, scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return super().amount(location, scale, shape) ** 2


class _MeanSquare(Mean):
    def amount(self, location: np.ndarray, scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
        assert self.upper is not None
        return self.family.with_shape(shape).restricted_square(self.upper, location, scale)


def explained(estimate: Estimate, fitted: Rows | None, request: Request) -> Question:
    estimate, mean = request.resolve(estimate, fitted, averaged=True)
    spec, rows = estimate.spec, require_rows(fitted, "r2()")
    # Squares weigh the tail, where a family's shape is least to be trusted, so they stop at the largest amount.
    mean = replace(mean, upper=spec.arguments.upper or (spec.largest if spec.positive else np.inf), floored=None)
    everything, amounts = (
        _over(estimate, rows, used) for used in (np.isfinite(rows.y), (rows.y != 0) | (not spec.has_zeros))
    )
    varies = spec.is_random("scale") or any(spec.designs["scale"].products)
    parts = [part for part in PARTS[:INERTIA] if part in spec.designs and (part != "scale" or varies)]
    parts = parts[:1] if spec.family.binary else parts

    def integrals(estimate: Estimate) -> Integrals:
        own = [_of_part(estimate, part, amounts if spec.parts[part].of_amounts else everything) for part in parts]
        return Integrals.stacked([*own, _of_response(estimate, mean, everything)])

    labels = pd.DataFrame([(part, kind) for part in (*parts, "response") for kind in _KINDS], columns=["part", "kind"])
    note = "Marginal R² is of the covariates alone, and conditional R² of those with the random effects."
    return Question(
        "R²", labels, estimate, Probability(spec.family, spec.occurrence), integrals, LOGIT, (0, 1), notes=(note,)
    )


def _over(estimate: Estimate, rows: Rows, used: np.ndarray) -> Averaging:
    """Rows count alike, as they do in a variance, or by their subjects' weights."""
    frame = rows.frame[used]
    first, combination = distinct(frame, covariates(estimate.spec))
    weights = np.bincount(combination, rows.weights[rows.subject[used]])
    return Averaging(frame.iloc[first], weights / weights.sum(), np.zeros(len(first), int), pd.DataFrame(index=[0]))


def _of_part(estimate: Estimate, part: str, over: Averaging) -> Integrals:
    spec, span, number = estimate.spec, estimate.layout.slices[part], PARTS.index(part)
    moments, kept, origin = np.zeros((span.stop - span.start + 2,) * 2), [], None
    for some, _, _ in batches(over, estimate):
        regressions, weights = regressions_for(estimate, over.frame.iloc[some]), over.weights[some]
        offset = regressions.matrices.offsets.get(part, np.zeros(len(weights)))
        columns = np.column_stack([regressions.matrices.fixed[part], offset])
        origin = columns[0] if origin is None else origin
        columns = np.column_stack([columns - origin, np.ones(len(weights))])
        moments += (columns.T * weights) @ columns
        kept.append((regressions, weights))
    covariance = moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1])

    def shares(values: np.ndarray) -> np.ndarray:
        coefficients, (_, between, within) = np.r_[values[span], 1.0], mean_variances(kept, values)
        fixed, random = coefficients @ covariance @ coefficients, between[1, number]
        noise = {OCCURRENCE: spec.link.latent_variance, AMOUNT: within, SCALE: _NOISE_OF_SCALE}[number]
        return np.array([fixed, fixed + random]) / (fixed + random + noise)

    found = Integrals.differenced(shares, estimate.uncertainty.root, _COST_OF_A_ROW * len(over.frame))
    return replace(found, stand_in=_of_part(estimate, part, few)) if (few := over.thinned()) else found


def _of_response(estimate: Estimate, mean: Measure, over: Averaging) -> Integrals:
    own = replace(mean, upper=None) if mean.upper == np.inf else mean
    measures = (
        own,
        _SquaredMean(**vars(replace(own, occurrence=replace(mean.occurrence, power=2)))),
        _MeanSquare(**vars(mean)),
    )

    def terms(frame: pd.DataFrame, values: np.ndarray) -> Iterator[tuple[Sequence[Regressions], np.ndarray]]:
        rows = regressions_for(estimate, frame)
        first, *squares = (measured(each, rows, values, binned=True) for each in measures)
        yield [rows], np.stack([first, times(first, first, values.ndim == 1), *squares])

    def shares(moments: np.ndarray) -> np.ndarray:
        return (moments[1:3] - moments[0] ** 2) / (moments[3] - moments[0] ** 2)

    return averaged(estimate, over, terms, len(measures), False).then(shares)

"""Calibrate an estimate's population means and probabilities to its responses, with the error of doing so."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from twopart.data.rows import Rows, ShardedRows
from twopart.data.subsets import batch_ranges
from twopart.errors import FitError
from twopart.estimation.estimate import Estimate
from twopart.estimation.objective.shares import Shares, sum_by
from twopart.estimation.uncertainty.errors import Calibration, inverse_root, symmetric_root
from twopart.inference.robust.sandwich import Equations, best_filling
from twopart.model.specification import tilt_columns
from twopart.prediction.calibration.cells import CHANCE, MEAN, Cells, Slopes
from twopart.prediction.calibration.stages import Stage, first_stage, second_stage
from twopart.progress import waiting
from twopart.runtime import threads
from twopart.runtime.shards import Shards

_ROWS_AT_ONCE = 100_000


def calibrated[E: Estimate](estimate: E, rows: Rows | ShardedRows | None) -> E:
    """The estimate with its calibration, unless it has one already or is to have none."""
    if estimate.calibration is not None or estimate.uncalibrated or rows is None:
        return estimate
    with suppress(FitError, np.linalg.LinAlgError):
        found = _calibration(estimate, ShardedRows.of(rows))
        if all(np.isfinite(each).all() for each in (found.values, found.axes, found.spread)):
            return replace(estimate, calibration=found)
    # Raising would leave the result without a way to be saved, checked or reported.
    warnings.warn("No calibration matches these responses, so means are the model's own.", stacklevel=4)
    return replace(estimate, uncalibrated="no calibration matches the responses")


def tilts_alone(estimate: Estimate, rows: Rows) -> np.ndarray:
    """A calibration's values, without the work of its errors."""
    return _values(_stages(estimate, ShardedRows.of(rows))[1])


def _values(stages: list[Stage]) -> np.ndarray:
    values = np.zeros((2, len(stages[0].coefficients)))
    for stage in stages:
        values[stage.which] = stage.coefficients
    return values.ravel()


def _stages(estimate: Estimate, rows: ShardedRows) -> tuple[Shards[Cells], list[Stage]]:
    assert estimate.errors is not None
    spec, shards, count = estimate.spec, rows.shards, estimate.errors.axes.shape[1]
    cuts = shards.map(batch_ranges, max(_ROWS_AT_ONCE * 30 // max(count, 30), 1))
    places, ranges = zip(*((shard, each) for shard, own in enumerate(cuts) for each in own), strict=True)
    cells = shards.take(places).derive(Cells, shards.beside(ranges), estimate)

    # The probability depends on no covariate that the occurrence lacks, unless zeros may be amounts.
    of_occurrence = np.array([True, *(not spec.part_of(name).of_amounts for name, _ in tilt_columns(spec))])
    stages = []
    for which in (CHANCE, MEAN) if spec.has_zeros else (MEAN,):
        stages.append(first_stage(cells, which, of_occurrence | (which == MEAN) | spec.arguments.hides_amounts))
        if spec.effects and stages[-1].basis.size:
            stages.append(second_stage(cells, stages[-1]))
    return cells, stages


@threads.serial_blas()
@waiting("calibrating")
def _calibration(estimate: Estimate, rows: ShardedRows) -> Calibration:
    assert estimate.errors is not None
    spec, count, (cells, stages) = estimate.spec, estimate.errors.axes.shape[1], _stages(estimate, rows)
    stops = np.cumsum([count, *(stage.basis.shape[1] for stage in stages)]).tolist()
    spans = list(map(slice, stops, stops[1:], strict=False))
    shares: Shards[Shares] = cells.derive(_Shares.of, stages, spans)

    # Rows are of the equations; columns of the model's axes and then of the tilts'.
    slopes = shares.total(getattr, "slopes")
    moves = np.linalg.solve(slopes[:, count:], np.hstack([-slopes[:, :count], np.eye(len(slopes))]))
    axes = np.zeros((2, len(stages[0].coefficients), stops[-1]))
    for stage, span in zip(stages, spans, strict=True):
        axes[stage.which] += stage.basis @ moves[span.start - count : span.stop - count]

    equations = [Equations(span, stage.basis) for stage, span in zip(stages, spans, strict=True)]
    filling = best_filling(spec, shares, equations)
    # Only the correlation with the model's scores is kept, so that it holds beside any errors of the model's.
    shared = filling.covariance[count:, :count] @ inverse_root(filling.covariance[:count, :count])
    spread = np.hstack([shared, symmetric_root(filling.covariance[count:, count:] - shared @ shared.T)])
    return Calibration(_values(stages), axes.reshape(-1, stops[-1]), spread, filling.clusters, filling.leverages)


@dataclass(frozen=True)
class _Shares:
    """Of the model's scores, and then of each stage's equations."""

    cells: Cells
    stages: list[Stage]
    spans: list[slice]
    model_scores: np.ndarray
    slopes: np.ndarray  # how fast the stages' equations fall along all the axes

    @classmethod
    def of(cls, cells: Cells, stages: list[Stage], spans: list[slice]) -> _Shares:
        moved, count = cells.slopes(), spans[0].start
        slopes = np.zeros((spans[-1].stop, spans[-1].stop))
        for number, (stage, span) in enumerate(zip(stages, spans, strict=True)):
            terms, change = stage.terms(cells), _change(cells, stage, moved)
            slopes[span, span] = stage.products(cells, terms.weights * terms.slope)
            if (first := stage.first) is not None:
                change -= _change(cells, first, moved, level=True)
                gaps = terms.weights * (terms.slope - first.terms(cells, level=True).slope)
                slopes[span, spans[number - 1]] = stage.products(cells, gaps, first)
            slopes[span, :count] = (cells.columns @ stage.basis).T @ sum_by(cells.row, terms.weights[:, None] * change)
        return cls(cells, stages, spans, moved.scores, slopes[count:])

    @property
    def clusters(self) -> pd.Index | None:
        return self.cells.clusters

    @property
    def replicates(self) -> np.ndarray:
        return self.cells.replicates

    @property
    def ranks(self) -> np.ndarray:
        return np.arange(len(self.model_scores))

    def _columns(self, stage: Stage) -> np.ndarray:
        return (self.cells.columns @ stage.basis)[self.cells.row]

    def scores(self) -> np.ndarray:
        found = [self.model_scores]
        for stage in self.stages:
            terms = stage.terms(self.cells)
            residuals = terms.weights * (terms.target - terms.fitted)
            found.append(sum_by(self.cells.subject, residuals[:, None] * self._columns(stage)))
        return np.hstack(found)

    def _roots(self, stage: Stage) -> np.ndarray:
        """(cells, axes), whose outer products are the cells' information."""
        terms = stage.terms(self.cells)
        return np.sqrt(terms.weights * terms.slope)[:, None] * self._columns(stage)

    def probes(self) -> np.ndarray:
        traces = ((self._roots(stage) ** 2).sum(axis=1) for stage in self.stages)
        return np.column_stack([np.bincount(self.cells.subject, each) for each in traces])

    def information(self, span: slice, groups: np.ndarray, directions: np.ndarray) -> np.ndarray:
        groups = groups[self.cells.subject]
        roots = self._roots(self.stages[self.spans.index(span)])[np.argsort(groups, kind="stable")]
        by_group = np.split(roots, np.cumsum(np.bincount(groups + 1))[:-1])[1:]
        return np.array([directions @ each.T @ each for each in by_group])


@np.errstate(all="ignore")
def _change(cells: Cells, stage: Stage, moved: Slopes, level: bool = False) -> np.ndarray:
    """(cells, axes): how a stage's fitted values move with the model's parameters, while its tilt stays."""
    by_parameters = (moved.population if stage.first else moved.level if level else moved.own)[stage.which]
    return np.nan_to_num(stage.terms(cells, level).slope[:, None] * by_parameters, posinf=0.0, neginf=0.0)

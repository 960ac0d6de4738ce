"""Give an estimate the errors that were asked for: robust ones by default, or the model's own."""

from dataclasses import replace
from typing import Any

import numpy as np

from twopart.data.rows import Rows, ShardedRows
from twopart.errors import InputError
from twopart.estimation.bayes.mode import Mode
from twopart.estimation.estimate import Maximum, Sample, Status, why_too_few
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.fitting import find_peak, peak_axes, summarise_peak
from twopart.estimation.ml.maximum import Peak
from twopart.estimation.objective.shares import likelihood_shares
from twopart.estimation.uncertainty.errors import Errors, symmetric_root
from twopart.inference.robust.clusters import Clusters
from twopart.inference.robust.replicate_fits import replicate_root
from twopart.inference.robust.sandwich import Equations, Filling, best_filling, corrected_filling, plain_filling
from twopart.inference.robust.surveys import Totals, deviations, totals_of
from twopart.inference.robust.symptoms import advice, decided_notes
from twopart.model.chunks import Chunks
from twopart.model.specification import Specification
from twopart.progress import waiting
from twopart.runtime import threads


def wants_robust(errors: Any) -> bool:
    if not isinstance(errors, str) or errors not in ("robust", "model"):
        raise InputError(f"errors must be 'robust' or 'model', not {errors!r}.")
    return errors == "robust"


@threads.serial_blas()
@waiting("fitting")
def fit(spec: Specification, rows: Rows | ShardedRows, robust: bool) -> Maximum:
    return with_errors(*find_peak(spec, rows, by_subject=robust and not spec.arguments.is_survey), robust)


def with_errors(coordinates: Coordinates, peak: Peak, robust: bool) -> Maximum:
    estimate, likelihood = summarise_peak(coordinates, peak), coordinates.likelihood
    spec, axes = estimate.spec, estimate.errors.axes
    if not robust and not spec.clustered:
        return estimate
    if few := why_too_few(spec, estimate.sample):
        note = f"The errors are the model's own, since {few}: too few for robust ones. They hold as far as it is true."
        return replace(estimate, errors=Errors.of_model(axes, "few"), notes=(*estimate.notes, note))

    steps, curved = peak_axes(peak)
    steps, parameters = steps[curved], coordinates.parameters(peak.measured_at)
    moves = steps @ coordinates.jacobian(peak.measured_at).T
    measured = replace(peak.measured, moves=peak.measured.moves @ steps[:, peak.free].T)
    shares = likelihood_shares(likelihood, parameters, moves, measured)
    if spec.arguments.is_survey:
        return _by_design(estimate, totals_of(shares), coordinates.problem.chunks.sharded)
    clusters = Clusters(shares, bool(spec.arguments.cluster))
    if not robust:
        plain = plain_filling(clusters)
        return replace(estimate, errors=Errors("plain", axes, symmetric_root(plain.covariance), plain.clusters))
    free = estimate.has(Status.FREE)
    filling = corrected_filling(clusters, [Equations(slice(0, len(moves)), axes * free[:, None], likelihood.subjects)])
    errors = _robust(axes, filling, filling.covariance, coordinates.problem.chunks, free)
    return replace(estimate, errors=errors, notes=(*estimate.notes, *decided_notes(spec, filling.decided)))


def _by_design(estimate: Maximum, totals: list[Totals], rows: ShardedRows) -> Maximum:
    (root, clusters, strata), notes = deviations(estimate.spec, totals), list[str]()
    if estimate.spec.multipliers:
        root, notes = replicate_root(estimate, rows, np.sum([each.sums for each in totals], axis=0))
    errors = Errors("plain", estimate.errors.axes, symmetric_root(root.T @ root), clusters, strata=strata)
    return replace(estimate, errors=errors, notes=(*estimate.notes, *notes))


def _robust(axes: np.ndarray, filling: Filling, covariance: np.ndarray, chunks: Chunks, free: np.ndarray) -> Errors:
    errors = Errors("robust", axes, symmetric_root(covariance), filling.clusters, filling.leverages)
    return replace(errors, advice=advice(errors, chunks, free))


def at_mode(robust: bool, sample: Sample, mode: Mode) -> tuple[Errors, np.ndarray | None, list[str]]:
    """A posterior's robust errors; the matrix, if any, that stretches its draws along their axes; and notes."""
    problem, spec = mode.problem, mode.problem.spec
    if few := why_too_few(spec, sample):
        note = f"The draws are the model's own, since {few}: too few for robust errors."
        return Errors.of_model(mode.axes, "few"), None, [note] * robust
    shares = likelihood_shares(problem.likelihood, mode.parameters, mode.moves)
    clusters = Clusters(shares, bool(spec.arguments.cluster))
    filling = best_filling(spec, shares, [Equations(slice(0, len(mode.moves)), mode.axes, sample.subjects)])
    if spec.arguments.is_survey:
        spread = symmetric_root(filling.covariance + mode.prior_curvature)
        errors = Errors("plain", mode.axes, spread, filling.clusters, strata=filling.strata)
        return errors, errors.spread_of_at_least(1.0), []
    # Where the prior decides, the scores show too little spread.
    errors = _robust(mode.axes, filling, filling.covariance + mode.prior_curvature, problem.chunks, ~problem.aliased)
    stretch = errors.spread_of_at_least(1.0) if robust else None
    if spec.clustered and not robust:
        stretch = symmetric_root(plain_filling(clusters).covariance + mode.prior_curvature, least=1.0)
    return errors, stretch, decided_notes(spec, filling.decided)

"""Cross-validation by subject or cluster: how likely each subject's data are under a fit to other subjects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from twopart.checks import check_count
from twopart.data.rows import Rows
from twopart.errors import FitError, InputError
from twopart.estimation.estimate import Maximum
from twopart.estimation.ml.reweighting import Reweighting
from twopart.estimation.objective.likelihood import error_allowed, likelihood_of
from twopart.inference.comparison import compare
from twopart.model.chunks import Chunks
from twopart.model.regressions import OCCURRENCE, Regressions
from twopart.refits.replicates import Failure, count_failures, refit, split
from twopart.runtime.tasks import MAX_TASKS, Runner, stream
from twopart.wording import counted

Fits = Sequence[tuple[Maximum, Rows]]


def cross_validate(fits: Fits, names: Sequence[str] | None, folds: int, runner: Runner) -> pd.DataFrame:
    labels, first = compare(fits, names).index, fits[0][1]
    if not all(np.array_equal(_as_given(rows), _as_given(first)) for _, rows in fits):
        raise InputError(
            "The fits do not have the same subjects, so holding some out means different things. Give all the same "
            "data, and name the subjects of a model without random effects by subject=."
        )
    if not all(np.array_equal(rows.clusters, first.clusters) for _, rows in fits):
        raise InputError("The fits differ in their clusters, which are held out whole. Give all the same cluster=.")
    subjects, clusters = len(first.labels), int(first.clusters.max()) + 1
    folds = check_count("folds", folds, 2, min(clusters, MAX_TASKS))
    fold = (stream(runner.seed).permutation(clusters) % folds)[first.clusters]
    shortcuts = [Reweighting.of(*each) for each in fits]
    results = runner.run("Cross-validation", partial(_held_out, fits, shortcuts, fold), folds * len(fits))

    scores = np.full((len(fits), subjects), np.nan)
    for number, found in enumerate(results):
        if not isinstance(found, Failure):
            scores[number % len(fits), fold == number // len(fits)] = found
    failures = [count_failures(results[k :: len(fits)]) for k in range(len(fits))]
    if (shared := ~np.isnan(scores).any(axis=0)).sum() < 2:
        reason = next(iter(count_failures(results)), "Held-out subjects have factor levels that no others have.")
        raise FitError(f"No held-out subjects could be scored. {reason} Use more folds, or a simpler model.")

    cluster = np.unique(first.clusters[shared], return_inverse=True)[1]
    frame = _totals(np.array([np.bincount(cluster, (each * first.weights)[shared]) for each in scores]), labels)
    frame["subjects"], frame["failed"] = int(shared.sum()), [sum(each.values()) for each in failures]
    frame["note"] = list(map(_note, scores, failures, strict=False))
    frame.attrs["seed"] = runner.seed
    return frame


def _as_given(rows: Rows) -> np.ndarray:
    return np.column_stack([rows.subject, rows.y])[np.argsort(rows.position)]


def _totals(scores: np.ndarray, labels: pd.Index) -> pd.DataFrame:
    best, root = int(np.argmax(scores.sum(axis=1))), math.sqrt(scores.shape[1])
    with np.errstate(invalid="ignore"):
        differences = scores - scores[best]
        columns = {
            "elpd": scores.sum(axis=1),
            "std_error": root * scores.std(axis=1, ddof=1),
            "versus": labels[best],
            "elpd_difference": differences.sum(axis=1),
            "difference_error": root * differences.std(axis=1, ddof=1),
        }
    return pd.DataFrame(columns, index=labels)


def _note(scores: np.ndarray, failures: dict[str, int]) -> str:
    notes = [f"{counted(count, 'fold')} failed: {reason.rstrip('.')}" for reason, count in failures.items()]
    if unscored := int(np.isnan(scores).sum()):
        cause = "" if failures else ", since the other folds lack their factor levels,"
        notes.append(f"it could not score {counted(unscored, 'subject')}{cause} so no model counts them")
    if impossible := int(np.isneginf(scores).sum()):
        notes.append(f"separation in the other folds makes the data of {counted(impossible, 'subject')} impossible")
    return "; ".join(notes)


def _held_out(fits: Fits, shortcuts: list[Reweighting | None], fold: np.ndarray, number: int) -> np.ndarray | Failure:
    (estimate, rows), shortcut = fits[number % len(fits)], shortcuts[number % len(fits)]
    training, held_out = split(rows, left_out := fold == number // len(fits))
    values = shortcut.values(1.0 - left_out) if shortcut else None
    found = refit(estimate.spec, training) if values is None else replace(estimate, values=values)
    return found if isinstance(found, Failure) else _subject_loglike(found, held_out)


def _subject_loglike(estimate: Maximum, rows: Rows) -> np.ndarray:
    """With the random effects integrated out. NaN for a subject about whose covariates the fit knows nothing."""
    likelihood = likelihood_of(estimate, rows)
    parameters = likelihood.parameters(estimate.values)
    likelihood.refine(parameters, error_allowed(estimate.spec, likelihood.subjects))
    scores = likelihood.by_subject(parameters)[:, -1]
    for chunk in () if estimate.spec.members else Chunks(estimate.spec, rows):
        regressions = Regressions(estimate.layout, chunk.matrices, estimate.separating, estimate.aliases)
        means, subject = regressions.means(estimate.values), rows.subject[chunk.rows]
        occurrence = means[:, OCCURRENCE]
        # The likelihood leaves out rows that separation decides, as if each had gone the certain way.
        scores[subject[np.isinf(occurrence) & ((occurrence > 0) != chunk.has_amount)]] = -np.inf
        scores[subject[np.where(chunk.has_amount, np.isnan(means).any(axis=1), np.isnan(occurrence))]] = np.nan
    return scores

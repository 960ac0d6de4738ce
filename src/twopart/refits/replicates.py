"""Rows that are resampled, planned or simulated, and their fits. No other module makes such rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from twopart.data.columns import with_columns
from twopart.data.rows import WAVE, WEIGHT, Rows
from twopart.data.subsets import of_subjects, taken
from twopart.errors import FitError, InputError
from twopart.estimation.estimate import Estimate, Maximum
from twopart.estimation.ml.fitting import find_peak, summarise_peak
from twopart.formula.expressions import names, parse
from twopart.inference.robust.errors import fit
from twopart.model.matrices import predictor_expressions, prepare
from twopart.model.response import largest_amount
from twopart.model.specification import Specification
from twopart.prediction.responses.carrying import all_lags, carried, own_lags, previous_of, response_column, restarted
from twopart.prediction.responses.simulation import simulated_rows
from twopart.runtime.shards import Local


@dataclass(frozen=True)
class Failure:
    reason: str


MISSED_MAXIMUM = Failure("The larger model missed its highest maximum.")


@dataclass(frozen=True)
class Truth:
    """What responses are simulated from."""

    spec: Specification
    values: np.ndarray
    separating: np.ndarray | None = None
    stated: bool = False  # without a pilot, whose responses could start a series

    @classmethod
    def of(cls, estimate: Estimate) -> Truth:
        return cls(estimate.spec, estimate.values, estimate.separating)

    def __post_init__(self) -> None:
        spec = self.spec
        if spec.arguments.cluster or spec.arguments.is_survey:
            way_out = "them" if spec.arguments.is_survey else "cluster=, or bootstrap by subject"
            raise InputError(
                f"Simulated subjects are independent, so they would not show what {spec.sampling_design} do. "
                f"Fit the model without {way_out}."
            )
        if spec.subject is not None and not (spec.effects or spec.timing):
            raise InputError(
                f"Data simulated from a model without random effects would lose the dependence within each "
                f"{spec.subject}. Add (1 | {spec.subject}) to the formula, or bootstrap by subject."
            )
        if spec.members:
            for own in spec.members.values():
                Truth(own, self.values)
            return
        response, lagged = set(names([parse(spec.response_expression)])), own_lags(spec)
        if response & {*names(map(parse, spec.subject_means)), *names(map(parse, predictor_expressions(spec)), lagged)}:
            raise InputError(
                f"A subject's mean of {spec.response} depends on later responses, so it cannot be "
                "simulated with them. Leave out those terms, or bootstrap by subject."
            )
        if lagged:
            response_column(spec)


def refit(spec: Specification, rows: Rows, robust: bool = False) -> Maximum | Failure:
    """The rounding, levels, knots and centres stay those of `spec`, so the parameters keep their meaning."""
    try:
        for own, each in zip(spec.responses.values(), rows.members.values() or [rows], strict=True):
            largest_amount(Local([each.y]), own.response, own.arguments)
        return summarise_peak(*find_peak(spec, rows)) if spec.arguments.is_survey else fit(spec, rows, robust)
    except (FitError, InputError, np.linalg.LinAlgError) as error:
        return Failure(str(error).partition(". ")[0].rstrip(".") + ".")


def count_failures(results: Iterable[object]) -> dict[str, int]:
    """By reason, the commonest first."""
    return dict(Counter(each.reason for each in results if isinstance(each, Failure)).most_common())


def simulated(truth: Truth, rows: Rows, random: np.random.Generator) -> Rows:
    return simulated_rows(truth.spec, rows, truth.values, random, truth.separating, bounded=False, warm=truth.stated)


def responses_for(source: Rows, rows: Rows) -> np.ndarray:
    """Those of `source`, which holds the same rows of the data in an order of its own."""
    y = np.empty(len(rows.y))
    y[np.argsort(rows.position)] = source.y[np.argsort(source.position)]
    return y


def with_responses_of(source: Rows, spec: Specification, rows: Rows) -> Rows:
    y = responses_for(source, rows)
    return carried(spec, rows, lambda places, _: y[places]) if own_lags(spec) else replace(rows, y=y)


def without_waves(rows: Rows) -> Rows:
    return replace(rows, frame=rows.frame.drop(columns=WAVE, errors="ignore"))


def times_drawn(rows: Rows, random: np.random.Generator) -> np.ndarray:
    """Of each subject, when as many subjects, or else clusters, are drawn with replacement."""
    count = rows.clusters.max() + 1
    return np.bincount(random.integers(count, size=count), minlength=count)[rows.clusters]


def resampled(rows: Rows, random: np.random.Generator) -> Rows:
    """A subject that is drawn twice counts as two."""
    return _copies(rows, np.repeat(np.arange(len(rows.labels)), times_drawn(rows, random)))


def split(rows: Rows, held_out: np.ndarray) -> tuple[Rows, Rows]:
    """The other subjects' rows, and those of the subjects marked in `held_out`."""
    return of_subjects(rows, np.flatnonzero(~held_out)), of_subjects(rows, np.flatnonzero(held_out))


def planned(
    truth: Truth, rows: Rows, subjects: int, occasions: int | None, missed: float, random: np.random.Generator
) -> Rows | Failure:
    """A simulated study, whose subjects have the covariates of those in `rows`.

    Each is copied equally often, as far as that goes, so that groups keep their shares. It gets its first
    `occasions` rows, starting again where they run out, and misses each with probability `missed`.
    """
    spec, available = truth.spec, len(rows.labels)
    rounds, rest = divmod(subjects, available)
    codes = np.sort(np.r_[np.tile(np.arange(available), rounds), random.choice(available, rest, replace=False)])
    if spec.members:
        return simulated(truth, _copies(rows, codes), random)
    own = np.bincount(rows.subject)[codes]
    counts = own if occasions is None else np.full(subjects, occasions)
    subject = np.repeat(np.arange(subjects), counts)
    occasion = (np.arange(len(subject)) - _starts(counts)[subject]) % own[subject]
    whole = taken(_copies(rows, codes), _starts(own)[subject] + occasion)

    # A missed occasion takes with it the rows whose lags it holds, unless they can be first rows.
    attended = np.r_[random.random(len(subject)) >= missed, True]
    unknown = {text: ~attended[previous_of(spec, whole, call)] for text, call in all_lags(spec).items()}
    lost = [each for text, each in unknown.items() if "first" not in spec.learned[text]]
    if not len(kept := np.flatnonzero(~np.any([~attended[:-1], *lost], axis=0))):
        return Failure("Every occasion was missed.")
    if own_lags(spec):
        return taken(restarted(spec, simulated(truth, _with_own_means(spec, whole), random), unknown), kept)
    return simulated(truth, _with_own_means(spec, taken(whole, kept)), random)


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def _copies(rows: Rows, codes: np.ndarray) -> Rows:
    return replace(of_subjects(rows, codes), labels=pd.RangeIndex(len(codes)))


def _with_own_means(spec: Specification, rows: Rows) -> Rows:
    """A subject's means are those of the rows that it has now."""
    if not spec.subject_means:
        return rows
    roles = {name: rows.frame[role] for role, name in ((WAVE, spec.wave), (WEIGHT, spec.arguments.weights)) if name}
    frame = with_columns(rows.frame.drop(columns=list(spec.subject_means)), {str(spec.subject): rows.subject, **roles})
    spec = replace(spec, arguments=replace(spec.arguments, subset=None, time=None))
    means = prepare(spec, frame, need_response=True).frame[list(spec.subject_means)]
    return replace(rows, frame=with_columns(rows.frame, {name: means[name].to_numpy() for name in spec.subject_means}))

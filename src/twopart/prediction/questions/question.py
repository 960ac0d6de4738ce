"""What is asked of an estimate, and the one routine that gives it intervals and tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.integrals import Integrals
from twopart.estimation.uncertainty.multiplicity import adjusted, check_adjustment
from twopart.estimation.uncertainty.scales import Scale
from twopart.estimation.uncertainty.spreads import Columns, Linearised
from twopart.prediction.measures import Measure
from twopart.prediction.request import computed, labelled
from twopart.prediction.scenarios import counting, table
from twopart.progress import waiting

_FIGURES = ("estimate", "conf_low", "conf_high")


@dataclass(frozen=True)
class Question:
    title: str
    labels: pd.DataFrame  # a row for each quantity
    estimate: Estimate
    measure: Measure
    # For the estimate as the measure needs it. Each quantity is followed by its `shares`.
    integrals: Callable[[Estimate], Integrals]
    scale: Scale
    limits: tuple[float, float] = (-np.inf, np.inf)
    shares: tuple[str, ...] = ()  # that sum to the quantity
    null: float | None = None  # what a p-value is against
    # In place of the delta method's: (2, quantities) ends of intervals at a level.
    inverted: Callable[[Estimate, float], np.ndarray] | None = None
    notes: tuple[str, ...] = ()
    apart: tuple[str, ...] = ()  # labels across which rows are never contrasted


@waiting("averaging")
def answer(questions: Sequence[Question], level: float, adjust: str | None = None) -> pd.DataFrame:
    """Several questions are the same one, put to the fits of imputed data sets."""
    first, adjust = questions[0], check_adjustment(adjust)
    if adjust and first.null is None:
        raise InputError("adjust corrects tests, and these rows are not tested. Add contrast=, such as 'pairwise'.")
    _require_alike(questions)

    def compute(*estimates: Estimate) -> Columns:
        pairs = zip(questions, estimates, strict=True)
        spreads = [each.uncertainty.spread(asked.integrals(each), asked.scale) for asked, each in pairs]
        spread, width = spreads[0] if len(spreads) == 1 else spreads[0].pooled(spreads), 1 + len(first.shares)
        found = spread.summary(level).columns() | ({} if first.null is None else spread.evidence(first.null))
        if adjust:
            found["p_value"][::width], each_level = adjusted(spread, found["p_value"], width, adjust, level)
            found |= spread.summary(each_level).columns()
        if first.inverted and len(spreads) == 1 and isinstance(spread, Linearised):
            found["conf_low"], found["conf_high"] = first.inverted(estimates[0], level)
        return found

    found = computed(compute, [each.estimate for each in questions], first.measure, level)
    if first.measure.is_whole:
        found |= {name: np.ceil(found[name] * (1 - 1e-9)) for name in _FIGURES}
    found |= {name: np.clip(found[name], *first.limits) for name in _FIGURES}
    outputs = {name: column.reshape(len(first.labels), -1).T for name, column in found.items()}
    columns = {name: each[0] for name, each in outputs.items()}
    for number, share in enumerate(first.shares, 1):
        columns |= {
            share + end: outputs[name][number] for end, name in zip(("", "_low", "_high"), _FIGURES, strict=True)
        }
    estimate, frame = first.estimate, table({}, first.labels, columns)
    frame = labelled(counting(frame, estimate.spec), first.measure)
    frame.attrs |= {"title": first.title, "level": level, "interval": estimate.interval_names[0], "adjust": adjust}
    frame.attrs |= {"null": first.null, "imputations": len(questions), "notes": (*first.notes, *estimate.caveats)}
    return frame


def _require_alike(questions: Sequence[Question]) -> None:
    first = questions[0]
    if not all(each.labels.astype(str).equals(first.labels.astype(str)) for each in questions[1:]):
        raise InputError("The imputed data sets differ in their groups or values. Name those you want in at=.")
    if len({each.measure.calibrated for each in questions}) > 1:
        raise InputError("Only some of the imputed data sets could be calibrated. Pass calibrate=False.")


def joined(questions: Sequence[Question]) -> Question:
    """Their rows, one after another."""
    return replace(
        questions[0],
        labels=pd.concat([each.labels for each in questions], ignore_index=True),
        integrals=lambda estimate: Integrals.stacked([each.integrals(estimate) for each in questions]),
    )

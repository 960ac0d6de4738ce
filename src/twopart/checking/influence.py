"""Each subject's pull on each estimate."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from twopart.data.rows import Rows
from twopart.estimation.estimate import Estimate, Maximum, Status, comparable_values
from twopart.inference.robust.errors import fit
from twopart.inference.robust.influence import deletion_moves
from twopart.model.parts import PARTS, role
from twopart.progress import waiting
from twopart.refits.replicates import Failure, refit, split
from twopart.runtime import threads

# One step is rough where it is long, so the few who move a coefficient by this many errors get a fit without them.
_WORTH_A_REFIT, _MOST_REFITS = 0.5, 3
# A subject that pulls hard also widens the robust error. Past this many of the model's own, half of that is enough.
_MANY_MODEL_ERRORS = 2.0


@dataclass(frozen=True)
class Pull:
    subject: object
    parameter: tuple[str, str]
    in_errors: float
    in_model_errors: float

    @property
    def is_large(self) -> bool:
        return self.in_errors > 1 or (self.in_errors > 0.5 and self.in_model_errors > _MANY_MODEL_ERRORS)

    @property
    def is_off(self) -> bool:
        """Even under a true model, single subjects often move a vague variance that far."""
        return self.is_large and self.parameter[0] in PARTS


def _model_axes(estimate: Estimate, rows: Rows) -> np.ndarray:
    if estimate.errors is None:
        return estimate.uncertainty.root
    # A plain sandwich from a file of format 1 does not hold the model's own.
    lacking = estimate.errors.kind == "plain" and not estimate.joint_with
    return (fit(estimate.spec, rows, robust=False).errors if lacking else estimate.errors).axes


def _errors(estimate: Estimate) -> np.ndarray:
    return np.where(estimate.has(Status.FREE), np.linalg.norm(estimate.uncertainty.root, axis=1), np.nan)


@threads.serial_blas()
@np.errstate(all="ignore")
def _moves(estimate: Estimate, rows: Rows, axes: np.ndarray) -> np.ndarray:
    moves = deletion_moves(estimate, rows, axes)
    if not isinstance(estimate, Maximum) or estimate.joint_with:
        return moves
    units = np.minimum(_errors(estimate), _MANY_MODEL_ERRORS * np.linalg.norm(axes, axis=1))
    coefficients = [role(part) in PARTS for part, _ in estimate.layout.names]
    largest = np.nan_to_num(np.abs(moves) / units)[:, coefficients].max(axis=1, initial=0.0)
    for subject in np.argsort(-largest, kind="stable")[: min((largest > _WORTH_A_REFIT).sum(), _MOST_REFITS)]:
        without = refit(estimate.spec, split(rows, np.arange(len(moves)) == subject)[0])
        if not isinstance(without, Failure):
            exact = comparable_values(without, estimate) - estimate.values
            moves[subject] = np.where(np.isinf(exact), moves[subject], exact)
    return moves


def _labels(estimate: Estimate, rows: Rows) -> pd.Index:
    return rows.labels if estimate.spec.subject else rows.index[rows.first_rows]


@waiting("influence")
def influence(estimate: Estimate, rows: Rows) -> pd.DataFrame:
    moves = _moves(estimate, rows, _model_axes(estimate, rows)) / _errors(estimate)
    return pd.DataFrame(moves, index=_labels(estimate, rows), columns=estimate.layout.index)


@np.errstate(all="ignore")
def largest_pull(estimate: Estimate, rows: Rows) -> Pull:
    axes = _model_axes(estimate, rows)
    moves = np.nan_to_num(np.abs(_moves(estimate, rows, axes)) * estimate.has(Status.FREE))
    sizes = np.nan_to_num(moves.max(axis=0) / np.array([_errors(estimate), np.linalg.norm(axes, axis=1)]))
    pulls = map(
        Pull, _labels(estimate, rows)[moves.argmax(axis=0)], estimate.layout.names, *sizes.tolist(), strict=False
    )
    return max(pulls, key=lambda pull: (pull.is_off, pull.is_large, pull.in_errors))

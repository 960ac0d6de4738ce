"""Describing the data and comparing results. These functions only delegate."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from twopart.analysis import description
from twopart.errors import InputError

if TYPE_CHECKING:
    from twopart.fit import Fit
    from twopart.results import Result


class Elimination(NamedTuple):
    """The model that backward elimination ended with, and one row for each term that it dropped."""

    fit: "Fit"
    steps: pd.DataFrame


def describe(data: Any, response: str, *, by: str | None = None, subject: str | None = None) -> pd.DataFrame:
    """The share of rows with an amount, and the mean, SD and range of the positive amounts.

    Args:
        data: A pandas or polars frame.
        response: The column of amounts. Rows where it is missing are left out.
        by: A column with a row of the table for each of its values, such as the day.
        subject: The column of subjects. It adds their count, and a row in which each subject counts once.
    """
    return description.describe(data, response, by, subject)


def compare(*fits: "Result[Any]", names: Sequence[str] | None = None) -> pd.DataFrame:
    """One row for each result: criteria and likelihood-ratio tests for fits, leave-one-out for posteriors.

    Each fit is tested against the nearest earlier one that is nested with it, either way round. `versus` names
    that one, and `note` says where the test is corrected for a boundary, or why there is none.
    """
    from twopart.analysis import comparison
    from twopart.results import Result

    if not fits or not all(isinstance(fit, Result) for fit in fits):
        raise InputError("compare takes fits or posteriors, one in each argument: compare(a, b) or compare(*fits).")
    return comparison.compare([(fit._to_compare(), fit._rows) for fit in fits], names)

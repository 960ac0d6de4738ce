"""Find the fitted subjects among new rows, whose ids another file may hold as text or as numbers."""

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.spec.functions import level_name


def match_ids(known: pd.Index, wanted: pd.Index, column: str | None) -> np.ndarray:
    """The position of each of `wanted` in `known`, or -1 for one that is new."""
    numeric = [pd.api.types.is_numeric_dtype(each) for each in (known, wanted)]
    if all(numeric):
        return known.get_indexer(wanted)
    if any(numeric):
        known, wanted = (_as_numbers(each, other, column) for each, other in ((known, wanted), (wanted, known)))
    return known.map(level_name).get_indexer(wanted.map(level_name))


def _as_numbers(ids: pd.Index, others: pd.Index, column: str | None) -> pd.Index:
    """Text such as 007 or 1.10 as the number among `others` that reading it would have made."""
    if pd.api.types.is_numeric_dtype(ids):
        return ids
    numbers = pd.Index(pd.to_numeric(ids.map(level_name).to_numpy(), errors="coerce"))
    # Long ids lose digits as numbers, so those are matched as text.
    met = numbers.isin(others) & (np.abs(numbers) < 2**53)
    if (twice := met & numbers.duplicated(keep=False)).any():
        first, second = ids[numbers == numbers[twice][0]][:2]
        raise InputError(
            f"{column} holds the number {level_name(numbers[twice][0])} in one data set, which could be {first!r} or "
            f"{second!r} of the other. Give {column} as text in both."
        )
    return pd.Index(np.where(met, numbers.astype(object), ids.astype(object)))

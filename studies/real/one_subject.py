"""What happens when one subject's amounts are replaced by a constant, on the grid of the others or off it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import twopart as tp

EFFECT = ("amount", "weekend")
# Each constant off the grid of tens, and its nearest on it.
NEAREST = {45: (40, 50), 455: (450, 460)}
LARGE = 460


def model(data: pd.DataFrame, subject: int | None = None, constant: float = 0.0) -> tp.Model:
    edited = data.assign(y=data["y"].mask((data["id"] == subject) & (data["y"] > 0), constant))
    return tp.Model("y ~ weekend + (1 | id)", edited, scale="~ weekend + (1 | id)")


def edits(data: pd.DataFrame, count: int) -> Iterator[dict[str, float]]:
    """For subjects evenly spaced from the one with the most amounts to one with the median number."""
    amounts = data[data["y"] > 0].groupby("id").size().sort_values(ascending=False, kind="stable")
    unedited = model(data).fit()
    for subject in amounts.index[np.linspace(0, len(amounts) // 2, count).astype(int)]:
        fits = {each: model(data, subject, each).fit() for stray, near in NEAREST.items() for each in (stray, *near)}
        shifts = [min(_largest_shift(fits[stray], fits[each]) for each in near) for stray, near in NEAREST.items()]
        large = fits[LARGE]
        low, high = large.conf_int().loc[EFFECT]
        yield {
            "shift": max(shifts),
            "holds": low <= unedited.params[EFFECT] <= high,
            "moved": abs(large.params[EFFECT] - unedited.params[EFFECT]) > unedited.bse[EFFECT],
            "said": any("One subject decides" in note for note in large.notes),
        }


def _largest_shift(fit: tp.Fit, other: tp.Fit) -> float:
    """Of any coefficient, in the other's standard errors."""
    return float(((fit.params - other.params) / other.bse)[["occurrence", "amount", "scale"]].abs().max())

"""Means by occasion when subjects are made to leave after high responses, against those from before anyone left."""

import numpy as np
import pandas as pd

import twopart as tp
from studies.broken import with_dropout


def first_occasions(data: pd.DataFrame, count: int) -> pd.DataFrame:
    """Of the subjects that have so many, numbered as `day`."""
    data = data.assign(day=data.groupby("id").cumcount())
    return data[(data["day"] < count) & (data.groupby("id")["day"].transform("size") >= count)]


def _means(data: pd.DataFrame) -> pd.DataFrame:
    fit = tp.Model("y ~ C(day) + (1 | id)", data).fit()
    observed = data.groupby("day")["y"].mean()
    default, own = (fit.margins(at={"day": observed.index}, calibrate=each)["estimate"] for each in (True, False))
    return pd.DataFrame({"default": default, "model's own": own, "observed": observed})


def errors(full: pd.DataFrame, replicates: int) -> pd.Series:
    """The largest bias on any day, in percent."""
    means = sum(_means(with_dropout(full, seed)) for seed in range(replicates)) / replicates
    return 100 * np.abs(means.div(full.groupby("day")["y"].mean(), axis=0) - 1).max()

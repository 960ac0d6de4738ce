"""Simulated diaries that break the model, each in one way. They have `id`, `day` and `y`, and no treatment."""

import numpy as np
import pandas as pd
from scipy import special

WAYS = ("heavy tails", "omitted slope", "omitted scale", "unequal spreads", "skewed effects", "serial correlation")


def diary(way: str, subjects: int, days: int = 10, seed: int = 0) -> pd.DataFrame:
    """Any other `way` gives the true model, whose log variances sum to 0.6."""
    random = np.random.default_rng(seed)
    often, much, other = random.normal(size=(3, subjects, 1))
    noise, chance = random.normal(size=(2, subjects, days))
    trend, group = np.linspace(-1, 1, days), np.arange(subjects)[:, None] % 2
    if way == "heavy tails":
        noise = np.clip(random.standard_t(3, noise.shape), -8, 8) / 1.5
    elif way == "omitted slope":
        noise = 0.7 * noise + 1.2 * other * trend
    elif way == "omitted scale":
        noise *= np.exp(0.6 * other - 0.3)
    elif way == "unequal spreads":
        much, noise = much * (0.4 + 1.2 * group), noise * (0.5 + group)
    elif way == "skewed effects":
        much = 1.4 * (1 - random.exponential(size=much.shape))
    elif way == "serial correlation":
        for day in range(1, days):
            for series in (noise, chance):
                series[:, day] = 0.7 * series[:, day - 1] + np.sqrt(1 - 0.7**2) * series[:, day]
    y = (special.ndtr(chance) < special.expit(0.8 + often)) * np.exp(1 + 0.5 * much + 0.6 * noise)
    subject, day = np.indices(y.shape).reshape(2, -1)
    return pd.DataFrame({"id": subject, "day": day, "group": subject % 2, "y": y.ravel()})


def with_dropout(data: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Subjects leave for good after a day, the likelier the more they reported on it."""
    size = data["y"] / data["y"].mean()
    leaves = np.random.default_rng(seed).random(len(data)) < special.expit(-3 + 1.5 * np.minimum(size, 3))
    return data[pd.Series(leaves, data.index).groupby(data["id"]).cumsum() - leaves == 0]

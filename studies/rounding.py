"""How far rounding moves the variances from those of the same data before rounding."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import twopart as tp
from studies.simulation import DIARY, Scenario

VARIANCES = [(part, "Intercept") for part in ("scale", "between_amount", "between_scale")]


@dataclass(frozen=True)
class Recording:
    median: float
    steps: tuple[float, ...]
    by_subject: bool = False
    decimals: int = 8


_MINUTES, _HOURS = (10, 30, 60), (1 / 6, 0.5, 1)
RECORDINGS = {
    "Half hours, median 2.7": Recording(2.7, (0.5,)),
    "10 minutes, median 20": Recording(20, (10,)),
    "10, 30, 60 minutes by row, median 160": Recording(160, _MINUTES),
    "10, 30, 60 minutes by subject, median 160": Recording(160, _MINUTES, by_subject=True),
    "5, 15, 30 minutes by row, median 30": Recording(30, (5, 15, 30)),
    "5, 15, 30 minutes by subject, median 30": Recording(30, (5, 15, 30), by_subject=True),
    "Hours to two decimals by row, median 2.7": Recording(2.7, _HOURS, decimals=2),
    "Hours to two decimals by subject, median 2.7": Recording(2.7, _HOURS, by_subject=True, decimals=2),
    "Hours to two decimals by row, median 1": Recording(1, _HOURS, decimals=2),
    "Money in 0.01, 1, 5, 10 by row, median 40": Recording(40, (0.01, 1, 5, 10), decimals=2),
    "Money in 0.01, 1, 5, 10 by subject, median 40": Recording(40, (0.01, 1, 5, 10), by_subject=True, decimals=2),
    "Money in 0.01, 1, 5, 10 by row, median 12": Recording(12, (0.01, 1, 5, 10), decimals=2),
}


def shifts(recording: Recording, family: str, subjects: int, seed: int, rounding: str | float = "auto") -> np.ndarray:
    """The change in each of `VARIANCES`, in its standard errors."""
    scenario = Scenario(DIARY, subjects, family=family).changed(
        amount={**DIARY["amount"], "Intercept": float(np.log(recording.median))}
    )
    data = replace(scenario, steps=recording.steps, steps_by_subject=recording.by_subject).simulate(seed)
    exact = scenario.model(data.assign(y=data.exact)).fit()
    try:
        rounded = scenario.model(data.assign(y=data.y.round(recording.decimals)), rounding=rounding).fit()
    except tp.FitError:
        return np.full(len(VARIANCES), np.nan)
    return ((rounded.params - exact.params) / rounded.bse)[VARIANCES].to_numpy()


def run(data_sets: int = 10, subjects: int = 500, seed: int = 0) -> None:
    """Print the shift of whichever variance moves most, on average and at worst."""
    rows = []
    for name, recording in RECORDINGS.items():
        for family in ("lognormal", "gamma"):
            seeds = range(seed, seed + data_sets)
            found = np.array([shifts(recording, family, subjects, each) for each in seeds])
            plain = np.array([shifts(recording, family, subjects, each, rounding=0) for each in seeds])
            largest = [max(moves, key=abs) for moves in (plain.mean(axis=0), found.mean(axis=0), found.ravel())]
            rows.append([name, family, *largest])
    columns = ["Amounts", "Family", "Plain density", "Default", "Default, worst data set"]
    print(pd.DataFrame(rows, columns=columns).to_markdown(index=False, floatfmt=".2f"))

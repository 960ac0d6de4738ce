"""Whether twopart and PyMC find the same posterior, given the same model and priors."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from benchmarks import cases
from benchmarks.reporting import print_machine, print_table, verdict
from benchmarks.sampling import Settings, health, sample_both

CASES = {"diary": cases.DIARY, "fitbit": cases.FITBIT}
_FALSE_ALARMS = 0.01


def differences(ours: pd.DataFrame, theirs: pd.DataFrame, statistic: str) -> pd.Series:
    """In the Monte Carlo errors of both runs together."""
    error = np.sqrt(ours[f"{statistic}_error"] ** 2 + theirs[f"{statistic}_error"] ** 2)
    return (ours[statistic] - theirs[statistic]).abs() / error


def benchmark(chosen: list[str], settings: Settings) -> None:
    lines, runs = [], []
    for case in (CASES[name] for name in chosen):
        ours, theirs = sample_both(case, settings)
        means, sds = (differences(ours.table, theirs.table, statistic) for statistic in ("mean", "sd"))
        shifts = (ours.table["mean"] - theirs.table["mean"]).abs() / theirs.table["sd"]
        # Bonferroni's bound, over both signs of every mean and SD.
        limit = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (4 * len(means)))
        lines.append(
            {
                "Model": case.title,
                "Parameters": str(len(means)),
                "Means": f"{means.max():.1f} ({means.idxmax()})",
                "SDs": f"{sds.max():.1f} ({sds.idxmax()})",
                "Limit of chance": f"{limit:.1f}: {verdict(bool((means < limit).all() and (sds < limit).all()))}",
                "Means, in posterior SDs": f"{shifts.max():.2f}",
            }
        )
        runs += health(case, (ours, theirs))
    print_table("Largest difference from PyMC, in Monte Carlo errors", lines)
    print_table("The runs", runs)
    print_machine(theirs.versions, settings.subjects)

"""Groups' means beside the observed ones, and the coverage of their intervals in resamples of whole subjects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import twopart as tp


@dataclass(frozen=True)
class Groups:
    """The model `y ~ group + (1 | id)`."""

    group: str
    family: str = "lognormal"
    options: dict[str, Any] = field(default_factory=dict)

    def fit(self, data: pd.DataFrame, errors: str = "robust") -> tp.Fit:
        return tp.Model(f"y ~ C({self.group}) + (1 | id)", data, family=self.family, **self.options).fit(errors=errors)

    def observed(self, data: pd.DataFrame) -> pd.DataFrame:
        """Each subject counts once in a group."""
        return data.groupby([self.group, "id"])["y"].mean().groupby(self.group).agg(["mean", "sem", "size"])

    def largest_gaps(self, data: pd.DataFrame) -> dict[str, float]:
        """In the observed mean's standard errors."""
        fit, observed = self.fit(data), self.observed(data)
        found = {name: fit.margins(by=self.group, calibrate=name == "default") for name in ("default", "model's own")}
        return {
            name: np.abs((each.estimate.values - observed["mean"]) / observed["sem"]).max()
            for name, each in found.items()
        }

    def coverage(self, data: pd.DataFrame, subjects: int, replicates: int, seed: int = 0) -> pd.DataFrame:
        """For the two groups' means and their difference. The truth is the observed figure in all the data."""
        means = self.observed(data)["mean"].to_numpy()
        truth, found = np.append(means, np.diff(means)), []
        # A resample without zeros has no two-part model.
        for sample in (each for each in resamples(data, subjects, replicates, seed) if (each["y"] == 0).any()):
            found.append([(ends[:, 0] <= truth) & (truth <= ends[:, 1]) for ends in self._intervals(sample)])
        columns = ["first", "second", "difference"]
        return pd.DataFrame(np.mean(found, axis=0), ["default", "model's own", "observed"], columns)

    def _intervals(self, data: pd.DataFrame) -> Iterator[np.ndarray]:
        fit, ends = self.fit(data), ["conf_low", "conf_high"]
        for calibrate in (True, False):
            means = fit.margins(by=self.group, calibrate=calibrate)
            yield np.vstack([means[ends], fit.marginal_effects(self.group, calibrate=calibrate)[ends]])
        first, second = (own for _, own in data.groupby([self.group, "id"])["y"].mean().groupby(self.group))
        tests = (
            stats.ttest_1samp(first, 0),
            stats.ttest_1samp(second, 0),
            stats.ttest_ind(second, first, equal_var=False),
        )
        yield np.array([test.confidence_interval() for test in tests])


def resamples(data: pd.DataFrame, subjects: int, count: int, seed: int) -> Iterator[pd.DataFrame]:
    """Of subjects, with replacement."""
    rows = list(data.groupby("id").indices.values())
    for number in range(count):
        drawn = [rows[k] for k in np.random.default_rng([seed, number]).integers(len(rows), size=subjects)]
        yield data.iloc[np.concatenate(drawn)].assign(id=np.repeat(np.arange(subjects), list(map(len, drawn))))

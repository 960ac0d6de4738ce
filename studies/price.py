"""What robust errors and calibration cost under a true model, and how far calibrated means allow for dropout."""

import numpy as np
import pandas as pd

import twopart as tp
from studies import broken
from studies.real import dropout
from studies.simulation import DIARY, Scenario

_HALF = np.log(0.5)
# No random scale, so that the mean is finite, and a total log variance of 1.
_PLAIN = {
    "between_scale": {},
    "between_amount": {"Intercept": _HALF},
    "scale": {"Intercept": _HALF},
    "correlation": {"occurrence ~ amount": 0.4},
}
# With a random scale the mean is infinite, so there is no truth to recover.
_WAYS = ("true model", *(way for way in broken.WAYS if way != "omitted scale"))


def _widths(table: pd.DataFrame) -> np.ndarray:
    return (table["conf_high"] - table["conf_low"]).to_numpy()


def parameter_widths(subjects: int, data_sets: int) -> pd.DataFrame:
    """Of the default intervals over the model's own, in the three-part model."""
    scenario, ratios = Scenario(DIARY, subjects), []
    for number in range(data_sets):
        model = scenario.model(scenario.simulate([5, number]))
        own = model.fit(errors="model").tidy()
        ratios.append(own[["part", "term"]].assign(ratio=_widths(model.fit().tidy()) / _widths(own)))
    return pd.concat(ratios).groupby(["part", "term"], sort=False)["ratio"].agg(["median", "mean"])


def _answers(fit: tp.Fit, calibrate: bool) -> pd.DataFrame:
    effects = [fit.marginal_effects(name, calibrate=calibrate) for name in ("group", "day")]
    return pd.concat([fit.margins(at={"group": [0, 1]}, calibrate=calibrate), *effects])


def mean_widths(subjects: int, data_sets: int) -> pd.Series:
    """The mean ratio of the default intervals to those with the model's errors and no calibration."""
    scenario, ratios = Scenario(DIARY, subjects).changed(**_PLAIN), []
    for number in range(data_sets):
        model = scenario.model(scenario.simulate([3, number]))
        ratios.append(_widths(_answers(model.fit(), True)) / _widths(_answers(model.fit(errors="model"), False)))
    names = ["First group's mean", "Second group's mean", "Effect between subjects", "Effect within subjects"]
    return pd.Series(np.mean(ratios, axis=0), names)


def run(data_sets: int = 200) -> None:
    """Print the widths of default intervals under a true model, and the errors of means under dropout."""
    tables = [
        parameter_widths(40, data_sets).round(2).reset_index(),
        pd.DataFrame({size: mean_widths(size, data_sets) for size in (40, 200, 1000)}).round(2).reset_index(),
        pd.DataFrame({way: dropout.errors(broken.diary(way, 40_000, 5), 1) for way in _WAYS}).T.round(1).reset_index(),
    ]
    print(*(table.to_markdown(index=False) for table in tables), sep="\n\n")

"""The bias of the estimates and the coverage of their 95% intervals, in the three-part model."""

import numpy as np
import pandas as pd

import twopart as tp
from studies.simulation import DIARY, Scenario


def replicate(scenario: Scenario, data_sets: int, seed: int) -> pd.DataFrame:
    """A row for each parameter of each data set that could be fitted."""
    tables = {}
    for number in range(data_sets):
        try:
            fit = scenario.model(scenario.simulate([seed, scenario.subjects, number])).fit()
        except tp.FitError:
            continue
        table = fit.tidy().set_index(["part", "term"])
        tables[number] = table.assign(truth=scenario.params.reindex(table.index))
    return pd.concat(tables, names=["data_set"])


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """An interval that is missing counts as a miss. The bias is the median error, as estimates can be infinite."""
    marked = results.assign(
        error=results.estimate - results.truth,
        covered=100.0 * results.truth.between(results.conf_low, results.conf_high),
    )
    by_parameter = marked.groupby(["part", "term"], sort=False)
    return by_parameter.agg(bias=("error", "median"), se=("std_error", "median"), coverage=("covered", "mean"))


def run(data_sets: int = 1000, subjects: tuple[int, ...] = (50, 200, 1000), seed: int = 0) -> None:
    """Print the bias and the coverage at each number of subjects."""
    table = Scenario(DIARY).params.rename("Truth").rename_axis(["Part", "Term"]).to_frame()
    for size in subjects:
        results = replicate(Scenario(DIARY, size), data_sets, seed)
        summary = summarise(results)
        table[f"Bias, {size}"], table[f"SE, {size}"] = summary.bias.round(3), summary.se.round(3)
        table[f"Coverage, {size}"] = np.round(summary.coverage, 1)
        print(f"{size:,} subjects: {results.index.unique('data_set').size:,} of {data_sets:,} data sets fitted")
    print(table.reset_index().to_markdown(index=False))

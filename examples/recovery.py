"""Estimates beside the values that the data were simulated from."""

import pandas as pd

import twopart as tp


def recovery(result: tp.Fit | tp.Posterior, truth: pd.Series) -> pd.DataFrame:
    """One row for each parameter. A term that the simulation lacks is truly zero."""
    table = pd.concat([truth.reindex(result.params.index, fill_value=0.0).rename("true"), result.params], axis=1)
    table = table.join(result.conf_int())
    table["errors_off"] = (table["estimate"] - table["true"]) / result.bse
    table["covered"] = table["true"].between(table["conf_low"], table["conf_high"])
    return table


def print_recovery(table: pd.DataFrame) -> None:
    print(table.round(3).to_string())
    print(
        f"\n{table['covered'].sum()} of {len(table)} 95% intervals hold the true value. "
        f"The furthest estimate is {table['errors_off'].abs().max():.1f} standard errors from it."
    )

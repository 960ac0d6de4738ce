"""The analysis of "Two-part mixed-effects location scale models", on a simulated diary of leisure hours."""

import argparse
from pathlib import Path

import pandas as pd

import twopart as tp
from examples.recovery import print_recovery, recovery

# The paper's Day is within(weekend), and its PropDay is subject_mean(weekend).
TERMS = "within(weekend) * female * age_c + subject_mean(weekend) + (1 | id)"


def analyse(folder: Path, subjects: int = 1031) -> pd.DataFrame:
    """Print the tables, write them and the figures to `folder`, and return the recovery of the true values."""
    folder.mkdir(parents=True, exist_ok=True)
    data = tp.datasets.leisure(subjects)

    print("Table 1: the simulated diary, by day of the week")
    description = tp.describe(data, "hours", by="weekday", subject="id")
    description.to_csv(folder / "table1.csv")
    print(description.round(2).to_string())

    # A1 to A3 choose the family. The errors are the model's own throughout, as in the paper.
    fits = {
        name: tp.Model("hours ~ 1 + (1 | id)", data, family=family).fit(errors="model")
        for name, family in {"A1": "normal", "A2": "lognormal", "A3": "gamma"}.items()
    }
    fits["A2"].plot("data", by=data["weekday"]).savefig(folder / "figure1.png", dpi=150)

    # B1 adds covariates to the means, B2 to the variances too, and B3 drops those that are not needed.
    between = {"occurrence": "~ female * age_c", "amount": "~ female * age_c"}
    fits["B1"] = tp.Model(f"hours ~ {TERMS}", data).fit(errors="model")
    fits["B2"] = tp.Model(f"hours ~ {TERMS}", data, scale=f"~ {TERMS}", between=between).fit(errors="model")
    fits["B3"], steps = fits["B2"].eliminate(keep="subject_mean(weekend)")

    print("\nTable 2: the fit of each model")
    comparison = tp.compare(*fits.values(), names=list(fits))
    comparison.to_csv(folder / "table2.csv")
    print(comparison.drop(columns="note").round(3).to_string())
    print("\nIntraclass correlations of A2", fits["A2"].icc().round(3).to_string(), sep="\n")
    print("\nFrom B2 to B3", steps.round(3).to_string(), sep="\n")

    fixed_scale = "~ " + TERMS.removesuffix(" + (1 | id)")
    without = tp.Model(f"hours ~ {TERMS}", data, scale=fixed_scale, between=between).fit(errors="model")
    test = tp.compare(without, fits["B2"]).iloc[1]
    print(f"\nThe random scale in B2: chi2 = {test['chi2']:.1f} on {test['df']:.0f} df; {test['note']}\n")

    names = ["B1", "B2", "B3"]
    table = tp.table(*(fits[name] for name in names), names=names, title="Tables 3 and 4: the estimates")
    table.save(folder / "tables3and4.docx")
    print(table)
    fits["B3"].report(folder / "report.html", title="Leisure hours (simulated): model B3", time=data["day"])

    # B2 holds the true model, and unlike B3 it was not chosen by looking at these data.
    print("\nB2 beside the true values")
    recovered = recovery(fits["B2"], tp.datasets.leisure_params())
    print_recovery(recovered)
    return recovered


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the tables and figures")
    parser.add_argument("--subjects", type=int, default=1031)
    analyse(**vars(parser.parse_args()))

"""The analysis of "Bayesian two-part multilevel model for longitudinal media use data", on a simulated diary."""

import argparse
import math
from pathlib import Path
from typing import Any

import pandas as pd

import twopart as tp
from examples.recovery import print_recovery, recovery

EMPTY = "hours ~ 1 + (1 | id)"


def analyse(folder: Path, subjects: int = 782, draws: int = 1000, paper_ess: bool = False) -> pd.DataFrame:
    """Print the tables, write them and the figures to `folder`, and return the recovery of the true values."""
    folder.mkdir(parents=True, exist_ok=True)
    data = tp.datasets.tv(subjects)

    def sample(**arguments: Any) -> tp.Posterior:
        model = tp.Model(data=data, **arguments)
        return model.sample(draws, seed=1, priors="paper", min_ess="paper" if paper_ess else None)

    print("Table 1: the model without covariates, on the simulated diary")
    empty = sample(formula=EMPTY)
    print(empty.summary())
    tp.table(empty, show="ci", names=["No covariates"]).save(folder / "table1.docx")
    empty.plot("subjects").savefig(folder / "figure1.png", dpi=150)

    print("\nThe same with a random scale")
    random_scale = sample(formula=EMPTY, scale="~ 1 + (1 | id)")
    print(random_scale.variance_components().round(3).to_string())
    random_scale.plot("subjects").savefig(folder / "figure2.png", dpi=150)

    multilevel = sample(formula="hours ~ weekday + age_c + female + (1 | id)")
    location_scale = sample(**tp.datasets.tv_model())
    names = ["Multilevel", "Location scale"]
    table = tp.table(multilevel, location_scale, names=names, show="ci", title="Tables 2 and 3: the estimates")
    table.save(folder / "tables2and3.docx")
    print("", table, sep="\n")

    print("\nThe location scale model's amounts in base 10, as the paper has them")
    amount = location_scale.conf_int().join(location_scale.params).loc["amount"]
    print((amount[["estimate", "conf_low", "conf_high"]] / math.log(10)).round(3).to_string())
    for kind in ("trace", "autocorrelation"):
        location_scale.plot(kind).savefig(folder / f"{kind}.png", dpi=150)

    print("\nThe location scale model beside the true values")
    recovered = recovery(location_scale, tp.datasets.tv_params())
    print_recovery(recovered)
    return recovered


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the tables and figures")
    parser.add_argument("--subjects", type=int, default=782)
    parser.add_argument("--draws", type=int, default=1000, help="in each of four chains")
    parser.add_argument("--paper-ess", action="store_true", help="go on until the paper's minimum ESS is met")
    analyse(**vars(parser.parse_args()))

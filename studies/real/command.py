"""The cases of `python -m studies real`, and its tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from studies.real import dropout, one_subject
from studies.real.data import FOLDER, outcome, with_rows
from studies.real.means import Groups
from studies.real.placebo import Placebo

Study = Literal["placebo", "means", "resampling", "dropout", "one-subject"]

_ONE_PART = {"occurrence": False}
_LEAST_DAYS = 14  # of Open Play's subjects in a placebo test
_MINUTES = ("gaming_min", "media_min", "leisure_min", "work_min", "exercise_min")

PLACEBOS = [
    ("Open Play", "gaming_min", Placebo(25, "arms")),
    ("Open Play", "gaming_min", Placebo(25, "few")),
    ("Open Play", "gaming_min", Placebo(40, "cross-over", random_scale=True)),
    ("Open Play", "media_min", Placebo(200, "cross-over")),
    ("Open Play", "exercise_min", Placebo(60, "few", "gamma")),
    ("Open Play", "leisure_min", Placebo(40, "arms", "gengamma")),
    ("Open Play", "media_tens", Placebo(40, "cross-over", "poisson")),
    ("Open Play", "media_tens", Placebo(30, "few", "negbin")),
    ("Fitbit", "very_active_min", Placebo(33, "cross-over", random_scale=True)),
    ("Fitbit", "very_active_min", Placebo(33, "few")),
    ("Mood", "posmood", Placebo(25, "few", "normal", options=_ONE_PART)),
    ("RAND", "meddol", Placebo(100, "few")),
    ("RAND", "meddol", Placebo(200, "arms", "gamma", repeated=False)),
    ("RAND", "meddol", Placebo(200, "few", "gamma", repeated=False)),
    ("RAND", "meddol", Placebo(200, "few", "normal", repeated=False)),
]
_AMOUNTS = ("lognormal", "gamma", "gengamma")
# The source, its responses, the groups, the families and the options.
MEANS = [
    ("PBS", ("cost",), ("treated",), (*_AMOUNTS, "normal"), {}),
    ("PBS", ("utility",), ("treated",), ("normal",), _ONE_PART),
    ("RAND", ("meddol",), ("free", "female"), (*_AMOUNTS, "normal"), {}),
    ("Fitbit", ("very_active_min", "fairly_active_min"), ("weekend",), (*_AMOUNTS, "poisson", "negbin"), {}),
    ("NHANES", ("fish", "beer"), ("female",), _AMOUNTS, {}),
    ("CDNOW", ("spend",), ("month",), _AMOUNTS[:2], {}),
    ("Mood", ("posmood",), ("alone", "genderf"), ("normal",), _ONE_PART),
    ("Riesby", ("hamdep",), ("week", "endog"), ("normal",), _ONE_PART),
    *(("Open Play", (name,), ("weekend", "fulltime", "gender"), _AMOUNTS[:2], {}) for name in _MINUTES),
]
RESAMPLED = [("PBS", "cost", "treated", 236), ("RAND", "meddol", "free", 1000)]
# The source, its response and the occasions that are kept.
DROPOUTS = [
    ("RAND", "meddol", 3),
    ("PBS", "cost", 2),
    ("Fitbit", "very_active_min", 5),
    *(("Open Play", name, 5) for name in _MINUTES),
]


def placebo(folder: Path, replicates: int) -> Iterator[dict[str, object]]:
    for source, response, case in PLACEBOS:
        data = with_rows(outcome(folder, source, response), _LEAST_DAYS * (source == "Open Play"))
        default, own = (100 * case.rejections(data, replicates, errors=errors) for errors in ("robust", "model"))
        subjects = f"{case.subjects}{'' if case.repeated else ' rows'}"
        names = {
            "Outcome": f"{source} `{response}`",
            "Subjects": subjects,
            "Design": case.design,
            "Family": case.family,
        }
        yield names | default.round(1).to_dict() | {"worst with the model's errors": own.max().round(1)}


def means(folder: Path, _: int) -> Iterator[dict[str, object]]:
    for source, responses, groups, families, options in MEANS:
        cases = [Groups(group, family, options) for group in groups for family in families]
        frames = [outcome(folder, source, response) for response in responses]
        gaps = pd.DataFrame([case.largest_gaps(data) for data in frames for case in cases])
        names = ", ".join(f"`{name}`" for name in responses)
        yield {"Outcome": f"{source} {names}", "Groups": ", ".join(groups), "Fits": len(gaps)} | gaps.max().round(
            2
        ).to_dict()


def resampling(folder: Path, replicates: int) -> Iterator[dict[str, object]]:
    for source, response, group, subjects in RESAMPLED:
        for family in _AMOUNTS[:2]:
            table = 100 * Groups(group, family).coverage(outcome(folder, source, response), subjects, replicates)
            shares = {name: " / ".join(f"{each:.1f}" for each in row) for name, row in table.iterrows()}
            yield {"Outcome": f"{source} `{response}`", "Subjects": subjects, "Family": family} | shares


def dropouts(folder: Path, replicates: int) -> Iterator[dict[str, object]]:
    for source, response, occasions in DROPOUTS:
        full = dropout.first_occasions(outcome(folder, source, response), occasions)
        errors = dropout.errors(full, max(replicates // 10, 1)).round(1)
        yield {"Outcome": f"{source} `{response}`", "Occasions": occasions} | errors.to_dict()


def one_subjects(folder: Path, replicates: int) -> Iterator[dict[str, object]]:
    for response in ("exercise_min", "gaming_min"):
        found = pd.DataFrame(one_subject.edits(outcome(folder, "Open Play", response), max(replicates // 40, 1)))
        yield {
            "Outcome": f"Open Play `{response}`",
            "Subjects edited": len(found),
            "Largest shift off the grid, SE": np.round(found["shift"].max(), 2),
            "Intervals that hold the unedited effect": found["holds"].sum(),
            "Effects moved by an SE": found["moved"].sum(),
            "Of those, with a note": (found["moved"] & found["said"]).sum(),
        }


def run(*studies: Study, replicates: int = 400, data: Path = FOLDER) -> None:
    """Print how the default answers hold on real data: all the studies, or those named.

    Args:
        replicates: Randomisations or resamples for each case.
        data: The folder of real data.
    """
    known = {
        "placebo": placebo,
        "means": means,
        "resampling": resampling,
        "dropout": dropouts,
        "one-subject": one_subjects,
    }
    for name in studies or known:
        table = pd.DataFrame(known[name](data, replicates))
        print(f"\n## {name.capitalize()}\n\n{table.fillna('').to_markdown(index=False)}", flush=True)
        if name == "placebo":
            rates = table.select_dtypes("float").drop(columns="worst with the model's errors").stack()
            print(f"\nBy default {rates.mean():.1f}% reject on average, and at most {rates.max():.1f}%.")

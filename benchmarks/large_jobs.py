"""One measurement of `large`: `python -m benchmarks.large_jobs JOB FOLDER OPTIONS`, with the options as JSON."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import twopart as tp
from benchmarks.ours import timed

_TERMS = "weekend * female * age_c + (1 | id)"
_ANALYSES: dict[str, Callable[[tp.Fit], Any]] = {
    "predict": lambda fit: fit.predict(),
    "marginal_effects": lambda fit: fit.marginal_effects("age_c"),
    "random_effects": lambda fit: fit.random_effects(),
    "residuals": lambda fit: fit.residuals(),
}


def _fit(data: pd.DataFrame) -> tp.Fit:
    return tp.Model(f"hours ~ {_TERMS}", data, scale=f"~ {_TERMS}").fit()


def measure(job: str, folder: Path) -> dict[str, float]:
    # A small run comes first, so that importing does not hide how the cost grows.
    small, data = _fit(tp.datasets.tv(100)), pd.read_pickle(folder / "data.pickle")
    if job == "fit":
        fit, seconds = timed(lambda: _fit(data))
        fit.save(folder / "fit.twopart")
        return seconds
    _ANALYSES[job](small)
    fit = tp.load(folder / "fit.twopart").with_data(data)
    return timed(lambda: _ANALYSES[job](fit))[1]


if __name__ == "__main__":
    job, folder = sys.argv[1], Path(sys.argv[2])
    if job == "simulate":
        tp.datasets.tv(**json.loads(sys.argv[3])).to_pickle(folder / "data.pickle")
    else:
        print(json.dumps(measure(job, folder)))

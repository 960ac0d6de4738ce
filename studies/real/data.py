"""The real outcomes, each as a frame with `id` and `y`. docs/accuracy.md credits them."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"
FILES = {
    "Open Play": "openplay_timeuse.csv",
    "RAND": "rand_hie.csv",
    "Fitbit": "fitbit_activity.csv",
    "PBS": "pbs_trial.csv",
    "NHANES": "nhanes_recalls.csv",
    "CDNOW": "cdnow_monthly.csv",
    "Riesby": "riesby.csv",
    "Mood": "posmood.csv",
}


def outcome(folder: Path, source: str, response: str) -> pd.DataFrame:
    """A response that ends in `_tens` is the count of tens in the minutes of that name."""
    data = pd.read_csv(folder / FILES[source]).rename(columns={"zper": "id"})
    if source == "RAND":
        data["free"] = (data["coins"] == 0).astype(int)
    elif source == "PBS":
        data = data[data["visit"] > 0]
    y = data[response.replace("_tens", "_min")]
    return data.assign(y=y // 10 if response.endswith("_tens") else y).dropna(subset="y")


def with_rows(data: pd.DataFrame, least: int) -> pd.DataFrame:
    return data[data.groupby("id")["y"].transform("size") >= least]

"""Draws from both samplers, in one form and judged by the same diagnostics."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from benchmarks.cases import PRIORS, Case
from benchmarks.running import HERE, BenchmarkError, data_file, run, run_twopart, say


@dataclass(frozen=True)
class Settings:
    folder: Path
    subjects: int | None
    python: str  # PyMC's
    ours: dict[str, Any]  # for Model.sample
    theirs: dict[str, Any]  # for nutpie.sample


@dataclass(frozen=True)
class Run:
    cpu_seconds: float
    divergences: int
    size: str  # chains × draws
    table: pd.DataFrame  # a row for each population parameter
    versions: str


def summarise(draws: np.ndarray, names: list[str]) -> pd.DataFrame:
    """`draws` is (chains, draws, parameters)."""
    series = np.moveaxis(draws, -1, 0)
    columns = {
        "mean": series.mean(axis=(1, 2)),
        "sd": series.std(axis=(1, 2), ddof=1),
        "mean_error": array_stats.mcse(series, method="mean"),
        "sd_error": array_stats.mcse(series, method="sd"),
        "bulk": array_stats.ess(series, method="bulk"),
        "tail": array_stats.ess(series, method="tail", prob=(0.05, 0.95)),
        "r_hat": array_stats.rhat(series) if len(draws) > 1 else np.nan,
    }
    return pd.DataFrame(columns, index=names)


def sample_both(case: Case, settings: Settings, *, shared_priors: bool = True) -> tuple[Run, Run]:
    """twopart's run, then PyMC's."""
    with data_file(settings.folder, case.file, settings.subjects) as file:
        output = file.with_suffix(".npy")
        files = {"file": str(file), "output": str(output)}
        say(f"twopart: {case.title}")
        options = {
            "arguments": case.arguments,
            "second": case.second,
            "shared_priors": shared_priors,
            **files,
            **settings.ours,
        }
        ours = _read(run_twopart("sample", **options), output)
        say(f"PyMC: {case.title}")
        options = {"case": asdict(case), "priors": PRIORS, **files, **settings.theirs}
        theirs = _read(run([settings.python, "-P", str(HERE / "pymc_model.py"), json.dumps(options)]).result, output)
    if differing := set(ours.table.index) ^ set(theirs.table.index):
        raise BenchmarkError(f"The two models of {case.title} differ in their parameters: {sorted(differing)}.")
    return ours, theirs


def _read(result: dict[str, Any], output: Path) -> Run:
    draws = np.load(output)
    table = summarise(draws, [" ".join(name).replace("|", "\\|") for name in result["names"]])
    return Run(
        result["cpu"], result["divergences"], f"{len(draws)} × {draws.shape[1]:,}", table, result.get("versions", "")
    )


def health(case: Case, runs: tuple[Run, Run]) -> list[dict[str, str]]:
    """What shows whether each run can be trusted."""
    return [
        {
            "Model": case.title,
            "Sampler": sampler,
            "Draws": each.size,
            "CPU s": f"{each.cpu_seconds:,.1f}",
            "Least bulk ESS": f"{each.table['bulk'].min():,.0f} ({each.table['bulk'].idxmin()})",
            "Least tail ESS": f"{each.table['tail'].min():,.0f}",
            "Largest R-hat": f"{each.table['r_hat'].max():.3f}",
            "Divergences": str(each.divergences),
        }
        for sampler, each in zip(("twopart", "PyMC"), runs, strict=True)
    ]

"""Time and memory for one large data set, and how they grow with its size."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.reporting import figure, print_machine, print_table, verdict
from benchmarks.running import Finished, run, say

SUBJECTS, DAYS = 1_000_000, 8
_MOST_SECONDS, _MOST_MEGABYTES, _MOST_GROWTH = 120, 4000, 12
# The others read the fit, so it comes first.
_JOBS = ("fit", "predict", "marginal_effects", "random_effects", "residuals")


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def benchmark(cases: list[str], subjects: int | None) -> None:
    size = subjects or SUBJECTS
    # Compiling is not counted.
    _measure(200, DAYS, _JOBS[:1])
    if "million" in cases:
        _million(size)
    if "growth" in cases:
        _growth(max(size // 100, 100))
    print_machine("simulated data", None)
    if size != SUBJECTS:
        print(f"\n**The targets are for {SUBJECTS:,} subjects, not {size:,}.**")


def _million(subjects: int) -> None:
    tenth, whole = (_measure(count, DAYS, _JOBS[:1])["fit"] for count in (max(subjects // 10, 100), subjects))
    figures = {
        "Seconds, from the frame to standard errors": _at_most(whole.wall, _MOST_SECONDS),
        "CPU seconds": figure(whole.cpu),
        "Peak MB, the frame included": _at_most(whole.megabytes, _MOST_MEGABYTES),
        "CPU time, over that of a tenth of the subjects": _at_most(whole.cpu / tenth.cpu, _MOST_GROWTH, "×"),
        "Memory, over that of a tenth": _at_most(whole.megabytes / tenth.megabytes, _MOST_GROWTH, "×"),
    }
    lines = [{"": name, "Measured (target)": text} for name, text in figures.items()]
    print_table(f"Fitting {subjects:,} subjects of {DAYS} days", lines)


def _growth(subjects: int) -> None:
    base = _measure(subjects, DAYS, _JOBS)
    lines = [
        {"": job, "CPU seconds": figure(cost.cpu), "Peak MB": figure(cost.megabytes)} for job, cost in base.items()
    ]
    for what, size in {"subjects": (10 * subjects, DAYS), "days": (subjects, 10 * DAYS)}.items():
        for line, (job, cost) in zip(lines, _measure(*size, _JOBS).items(), strict=True):
            line[f"10× {what}: time"] = _at_most(cost.cpu / base[job].cpu, _MOST_GROWTH, "×")
            line[f"10× {what}: memory"] = _at_most(cost.megabytes / base[job].megabytes, _MOST_GROWTH, "×")
    print_table(f"Growth from {subjects:,} subjects of {DAYS} days (target)", lines)


def _at_most(value: float, target: float, unit: str = "") -> str:
    return f"{figure(value)}{unit} ({target:,}{unit}: {verdict(value <= target)})"


def _measure(subjects: int, days: int, jobs: tuple[str, ...]) -> dict[str, Cost]:
    costs = {}
    with TemporaryDirectory() as folder:
        _run("simulate", Path(folder), subjects=subjects, days=days)
        for job in jobs:
            say(f"{job}: {subjects:,} subjects of {days} days")
            done = _run(job, Path(folder))
            costs[job] = Cost(done.result["wall"], done.result["cpu"], done.peak_megabytes)
    return costs


def _run(job: str, folder: Path, **options: int) -> Finished:
    return run([sys.executable, "-m", "benchmarks.large_jobs", job, str(folder), json.dumps(options)], one_thread=False)

"""The wall time of each public feature, through Python, the command line and R, on small and large data."""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import twopart as tp
from benchmarks.reporting import figure, print_machine, print_table
from benchmarks.running import HERE, BenchmarkError, find_program, run, say

REFITS = 100
_QUICK_SECONDS = 0.1


@dataclass(frozen=True)
class Case:
    title: str
    response: str = "hours"
    binary: str = "weekend"  # a covariate of all three parts
    number: str = "age"  # one of occurrence and amount
    subject: str = "id"
    file: str | None = None
    subjects: int = 0  # to simulate, where there is no file

    @property
    def formula(self) -> str:
        return f"{self.response} ~ {self.binary} + {self.number} + (1 | {self.subject})"

    @property
    def scale(self) -> str:
        return f"~ {self.binary} + (1 | {self.subject})"

    @property
    def is_large(self) -> bool:
        """Sampling, or refitting many times, would take minutes to hours."""
        return self.subjects > 10_000


CASES = {
    "30": Case("Simulated, 30", subjects=30),
    "1000": Case("Simulated, 1,000", subjects=1000),
    "100000": Case("Simulated, 100,000", subjects=100_000),
    "fitbit": Case("Fitbit, 33", "fairly_active_min", number="day", file="fitbit_activity.csv"),
    "openplay": Case("Open Play, 1,134", "leisure_min", file="openplay_timeuse.csv"),
    "rand": Case("RAND, 5,912", "meddol", "female", "xage", "zper", "rand_hie.csv"),
}


def _time_commands(case: Case, file: Path, folder: Path) -> dict[str, float]:
    saved, simpler = str(folder / "fit.twopart"), str(folder / "simpler.twopart")
    model, seed = [str(file), case.formula, "--scale", case.scale], ["--seed", "1"]
    commands = {
        "--help": [],
        "describe": [str(file), case.response, "--subject", case.subject],
        "fit": model,
        "compare": [simpler, saved],
        "predict": [saved, str(file)],
        "plot": [saved, str(folder / "figure.png")],
        "report": [saved, str(folder / "report.html"), "--data", str(file)],
    }
    if not case.is_large:
        commands |= {
            "sample": [*model, *seed],
            "bootstrap": [*model, *seed, "--replicates", str(REFITS)],
            "cross-validate": [*model, *seed, "--against", simpler],
            "power": [*model, *seed, "--test", case.binary, "--subjects", "200", "--simulations", str(REFITS)],
        }
    return {
        f"`twopart {name}`": run([sys.executable, "-m", "twopart", name, *rest], one_thread=False).wall_seconds
        for name, rest in commands.items()
    }


def _time_in_r(case: Case, file: Path, rscript: str) -> dict[str, float]:
    arguments = str(file), case.formula, case.scale, case.binary, str(case.is_large)
    return run([rscript, str(HERE / "calls.R"), *arguments], one_thread=False).result


def benchmark(chosen: list[str], data_folder: Path, rscript: str | None) -> None:
    columns: dict[str, dict[str, float]] = {}
    for name in chosen:
        case = CASES[name]
        say(case.title)
        with TemporaryDirectory() as folder:
            file = data_folder / case.file if case.file else Path(folder) / "simulated.csv"
            if case.file is None:
                tp.datasets.leisure(case.subjects, seed=7).to_csv(file, index=False)
            elif not file.is_file():
                raise BenchmarkError(f"There is no {case.file} in {data_folder}. Name its folder with --data.")
            found = run([sys.executable, "-m", "benchmarks.calls", name, str(file), folder], one_thread=False).result
            columns[case.title] = found | _time_commands(case, file, Path(folder))
            columns[case.title] |= _time_in_r(case, file, find_program(rscript, "--rscript")) if rscript else {}
    features = dict.fromkeys(feature for column in columns.values() for feature in column)
    quick = [name for name in features if all(each.get(name, 0) < _QUICK_SECONDS for each in columns.values())]
    lines = [
        {"Feature": feature}
        | {title: f"{each[feature]:.2f}" if feature in each else "" for title, each in columns.items()}
        for feature in features
        if feature not in quick
    ]
    print_table("Wall seconds on default threads, by number of subjects", lines)
    print(f"Under {_QUICK_SECONDS} s everywhere: {'; '.join(quick)}.")
    for module in ("twopart", "pandas"):
        print(f"`import {module}`: {figure(run([sys.executable, '-c', f'import {module}']).wall_seconds)} s.")
    print_machine("no peer", None)

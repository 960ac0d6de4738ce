"""The wall time of each public feature, through Python and the command line, on small and large data."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import twopart as tp
from benchmarks.reporting import figure, print_machine, print_table
from benchmarks.running import BenchmarkError, run, say

# Refitting many times, or sampling, takes minutes to hours with more rows than this.
_MOST_ROWS_TO_REFIT = 100_000
_REFITS = 100


@dataclass(frozen=True)
class Case:
    title: str
    response: str
    terms: str = "weekend + age"
    file: str | None = None
    subjects: int = 0  # to simulate, where there is no file

    @property
    def formula(self) -> str:
        return f"{self.response} ~ {self.terms} + (1 | id)"


CASES = {
    "30": Case("Simulated, 30", "hours", subjects=30),
    "1000": Case("Simulated, 1,000", "hours", subjects=1000),
    "100000": Case("Simulated, 100,000", "hours", subjects=100_000),
    "fitbit": Case("Fitbit, 33", "fairly_active_min", "weekend + day", "fitbit_activity.csv"),
    "openplay": Case("Open Play, 1,134", "leisure_min", file="openplay_timeuse.csv"),
}
_SCALE = "~ weekend + (1 | id)"


def _time_in_python(case: Case, file: Path, folder: Path) -> dict[str, float]:
    """Small data are timed on a second call, so that imports are left to the command line's figures."""
    data = tp.read(file)
    model, small = tp.Model(case.formula, data, scale=_SCALE), len(data) <= _MOST_ROWS_TO_REFIT
    fit, simpler = model.fit(), tp.Model(case.formula, data).fit()
    features: dict[str, Callable[[], object]] = {
        "read": lambda: tp.read(file),
        "describe": lambda: tp.describe(data, case.response, by="weekend", subject="id"),
        "Model, fit": lambda: tp.Model(case.formula, data, scale=_SCALE).fit(),
        "summary": fit.summary,
        "compare": lambda: tp.compare(simpler, fit),
        "wald_test": lambda: fit.wald_test("weekend"),
        "predict": fit.predict,
        "predict, quantile": lambda: fit.predict(kind="quantile", q=0.9),
        "predict, subject": lambda: fit.predict(scope="subject"),
        "margins": lambda: fit.margins(at={"weekend": [0, 1]}),
        "marginal_effects": lambda: fit.marginal_effects("weekend"),
        "random_effects": fit.random_effects,
        "variance_components, icc": lambda: (fit.variance_components(), fit.icc()),
        "residuals": fit.residuals,
        "simulate": fit.simulate,
        "check": fit.check,
        "plot, residuals": lambda: fit.plot("residuals").savefig(BytesIO()),
        "table, Word": lambda: tp.table(simpler, fit).save(folder / "table.docx"),
        "save, load": lambda: (fit.save(folder / "fit.twopart"), tp.load(folder / "fit.twopart")),
    }
    long_features: dict[str, Callable[[], object]] = {
        "profile, one parameter": lambda: fit.profile(("amount", "weekend")),
        "eliminate": fit.eliminate,
        "report": lambda: fit.report(folder / "report.html"),
        "sample": lambda: model.sample(seed=1),
        f"bootstrap, {_REFITS} fits": lambda: fit.bootstrap(_REFITS, seed=1),
    }
    simpler.save(folder / "simpler.twopart")
    seconds = {}
    for name, feature in (features | long_features if small else features).items():
        for _ in range(2 if small and name in features else 1):
            start = time.perf_counter()
            feature()
            seconds[name] = time.perf_counter() - start
    return seconds


def _time_commands(case: Case, file: Path, folder: Path) -> dict[str, float]:
    saved = str(folder / "fit.twopart")
    commands = {
        "--help": [],
        "describe": [str(file), case.response, "--subject", "id"],
        "fit": [str(file), case.formula, "--scale", _SCALE],
        "compare": [str(folder / "simpler.twopart"), saved],
        "predict": [saved, str(file)],
        "report": [saved, str(folder / "report.html")],
    }
    return {
        f"`twopart {name}`": run([sys.executable, "-m", "twopart", name, *rest], one_thread=False).wall_seconds
        for name, rest in commands.items()
    }


def benchmark(chosen: list[str], data_folder: Path) -> None:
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
            found = run([sys.executable, "-m", "benchmarks.features", name, str(file), folder], one_thread=False).result
            columns[case.title] = found | _time_commands(case, file, Path(folder))
    features = dict.fromkeys(feature for column in columns.values() for feature in column)
    lines = [
        {"Feature": feature}
        | {title: f"{each[feature]:.2f}" if feature in each else "" for title, each in columns.items()}
        for feature in features
    ]
    print_table("Wall seconds on default threads, by number of subjects", lines)
    for module in ("twopart", "pandas"):
        print(f"`import {module}`: {figure(run([sys.executable, '-c', f'import {module}']).wall_seconds)} s.")
    print_machine("no peer", None)


if __name__ == "__main__":
    print(json.dumps(_time_in_python(CASES[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3]))))

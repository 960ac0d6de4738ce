"""How far rounding moves the variances from those of the same data before rounding."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import twopart as tp
from studies.simulation import DIARY, Scenario

VARIANCES = [(part, "Intercept") for part in ("scale", "between_amount", "between_scale")]


@dataclass(frozen=True)
class Recording:
    median: float
    steps: tuple[float, ...]
    by_subject: bool = False
    decimals: int = 8


_MINUTES, _HOURS = (10, 30, 60), (1 / 6, 0.5, 1)
RECORDINGS = {
    "Half hours, median 2.7": Recording(2.7, (0.5,)),
    "10 minutes, median 20": Recording(20, (10,)),
    "10, 30, 60 minutes by row, median 160": Recording(160, _MINUTES),
    "10, 30, 60 minutes by subject, median 160": Recording(160, _MINUTES, by_subject=True),
    "5, 15, 30 minutes by row, median 30": Recording(30, (5, 15, 30)),
    "5, 15, 30 minutes by subject, median 30": Recording(30, (5, 15, 30), by_subject=True),
    "Hours to two decimals by row, median 2.7": Recording(2.7, _HOURS, decimals=2),
    "Hours to two decimals by subject, median 2.7": Recording(2.7, _HOURS, by_subject=True, decimals=2),
    "Hours to two decimals by row, median 1": Recording(1, _HOURS, decimals=2),
    "Money in 0.01, 1, 5, 10 by row, median 40": Recording(40, (0.01, 1, 5, 10), decimals=2),
    "Money in 0.01, 1, 5, 10 by subject, median 40": Recording(40, (0.01, 1, 5, 10), by_subject=True, decimals=2),
    "Money in 0.01, 1, 5, 10 by row, median 12": Recording(12, (0.01, 1, 5, 10), decimals=2),
}


def shifts(recording: Recording, family: str, subjects: int, seed: int, rounding: str | float = "auto") -> np.ndarray:
    """The change in each of `VARIANCES`, in its standard errors."""
    scenario = Scenario(DIARY, subjects, family=family).changed(
        amount={**DIARY["amount"], "Intercept": float(np.log(recording.median))}
    )
    data = replace(scenario, steps=recording.steps, steps_by_subject=recording.by_subject).simulate(seed)
    exact = scenario.model(data.assign(y=data.exact)).fit(errors="model")
    try:
        rounded = scenario.model(data.assign(y=data.y.round(recording.decimals)), rounding=rounding).fit(errors="model")
    except tp.FitError:
        return np.full(len(VARIANCES), np.nan)
    return ((rounded.params - exact.params) / rounded.bse)[VARIANCES].to_numpy()


Function = Callable[[np.ndarray], np.ndarray]


def _in_tens(minutes: np.ndarray) -> np.ndarray:
    return np.maximum(np.rint(minutes / 10), 1) * 10


def _in_bands(minutes: np.ndarray) -> np.ndarray:
    return np.array([7.5, 22.5, 45, 90, 180, 360])[np.searchsorted([15, 30, 60, 120, 240], minutes)]


@dataclass(frozen=True)
class Instrument:
    """How minutes are recorded, and what the analyst then does to them before a normal model, if anything."""

    record: Function
    transform: Function | None = None


INSTRUMENTS = {
    "Midpoints of bands of 20": Instrument(lambda minutes: np.floor(minutes / 20) * 20 + 10),
    "Midpoints of bands that double": Instrument(_in_bands),
    "Tens less 0.01": Instrument(lambda minutes: _in_tens(minutes) - 0.01),
    "Tens, then the log": Instrument(_in_tens, np.log),
    "Tens, then the root": Instrument(_in_tens, np.sqrt),
    "Tens, then the log, standardised": Instrument(_in_tens, lambda minutes: (np.log(minutes) - 3.9) / 0.8),
    "Tens, then the power 0.2": Instrument(_in_tens, lambda minutes: minutes**0.2),
}
_ONE_PART = Scenario(DIARY).changed(
    occurrence={},
    between_occurrence={},
    amount={**DIARY["amount"], "Intercept": float(np.log(50))},
    correlation={"amount ~ scale": -0.5},
)


def instrument_shifts(instrument: Instrument, subjects: int, seed: int, rounding: str | float = "auto") -> np.ndarray:
    """The change in every parameter, in its standard errors, from the fit of the same minutes unrecorded."""
    scenario = replace(_ONE_PART, subjects=subjects)
    data, transform = scenario.simulate(seed), instrument.transform or np.asarray
    family = "normal" if instrument.transform else "lognormal"
    exact = scenario.model(data.assign(y=transform(data.y)), family=family).fit(errors="model")
    recorded = data.assign(y=transform(instrument.record(data.y.to_numpy())))
    try:
        fit = scenario.model(recorded, family=family, rounding=rounding).fit(errors="model")
    except tp.FitError:
        return np.full(len(exact.params), np.nan)
    return ((fit.params - exact.params) / exact.bse).to_numpy()


# Two recalls of a drink that comes in containers, on a tenth of days.
_GRAMS, _CHANCES = (15, 60, 240, 360), (0.11, 0.07, 0.22, 0.6)
THIRST = Scenario(
    {
        "occurrence": {"Intercept": -4.1},
        "amount": {"Intercept": 5.9},
        "scale": {"Intercept": -1.3},
        "between_occurrence": {"Intercept": 2.0},
        "between_amount": {"Intercept": -0.4},
        "correlation": {"occurrence ~ amount": 0.55},
    },
    subjects=5000,
    occasions=(2, 2),
)


def _in_containers(data: pd.DataFrame, seed: int) -> pd.DataFrame:
    size = np.random.default_rng([seed, 1]).choice(_GRAMS, len(data), p=_CHANCES)
    return data.assign(y=(data.y > 0) * np.maximum(np.rint(data.y / size), 1) * size)


def containers(data_sets: int, seed: int) -> pd.DataFrame:
    """The between variance, the within variance and the mean amount, when amounts come in whole containers."""
    keys, found = [("between_amount", "Intercept"), ("scale", "Intercept")], {}
    samples = [_in_containers(THIRST.simulate(each), each) for each in range(seed, seed + data_sets)]
    mean = np.mean([data.y[data.y > 0].mean() for data in samples])
    found["Truth, before containers"] = [*np.exp(THIRST.params[keys]), np.nan]
    daily = replace(THIRST, occasions=(200, 200)).changed(occurrence={}, between_occurrence={}, correlation={})
    logs = np.log(_in_containers(daily.simulate(seed), seed).y.to_numpy()).reshape(-1, 200)
    found["Truth, in containers"] = [logs.mean(axis=1).var(), logs.var(axis=1).mean(), mean]
    for name, rounding in (("Intervals", _GRAMS), ("Plain density", 0)):
        fits = [THIRST.model(data, rounding=rounding).fit() for data in samples]
        found[name] = np.mean([[*np.exp(fit.params[keys]), fit.margins(kind="amount").estimate[0]] for fit in fits], 0)
    return pd.DataFrame(found, ["Between variance", "Within variance", "Mean amount"]).T


def _largest(plain: np.ndarray, found: np.ndarray) -> list[float]:
    return [max(moves, key=abs) for moves in (plain.mean(axis=0), found.mean(axis=0), found.ravel())]


def run(data_sets: int = 10, subjects: int = 500, seed: int = 0) -> None:
    """Print the shift of whichever parameter moves most, on average and at worst; then the study of containers."""
    seeds = range(seed, seed + data_sets)
    rows = []
    for name, recording in RECORDINGS.items():
        for family in ("lognormal", "gamma"):
            found = np.array([shifts(recording, family, subjects, each) for each in seeds])
            plain = np.array([shifts(recording, family, subjects, each, rounding=0) for each in seeds])
            rows.append([name, family, *_largest(plain, found)])
    columns = ["Amounts", "Family", "Plain density", "Default", "Default, worst data set"]
    print(pd.DataFrame(rows, columns=columns).to_markdown(index=False, floatfmt=".2f"))
    rows = []
    for name, instrument in INSTRUMENTS.items():
        found = np.array([instrument_shifts(instrument, subjects, each) for each in seeds])
        plain = np.array([instrument_shifts(instrument, subjects, each, rounding=0) for each in seeds])
        rows.append([name, *_largest(plain, found)])
    print(pd.DataFrame(rows, columns=[columns[0], *columns[2:]]).to_markdown(index=False, floatfmt=".2f"))
    print(containers(10 * data_sets, seed).to_markdown(floatfmt=".2f"))

"""twopart's side of each measurement: `python -m benchmarks.ours JOB OPTIONS`, with the options as JSON."""

import json
import sys
import time
from collections.abc import Callable
from itertools import product
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import twopart as tp
from benchmarks.cases import PAPER_TERMS, PRIORS
from twopart import priors


def timed(job: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    cpu, wall = time.process_time(), time.perf_counter()
    result = job()
    return result, {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}


def _median_after_warm_up(job: Callable[[], Any], repeats: int) -> dict[str, float]:
    job()
    times = [timed(job)[1] for _ in range(repeats)]
    return {clock: median(each[clock] for each in times) for clock in ("cpu", "wall")}


def fit(file: str, arguments: dict[str, Any], repeats: int) -> dict[str, float]:
    data = pd.read_csv(file)
    return _median_after_warm_up(lambda: tp.Model(data=data, **arguments).fit().bse, repeats)


def joint(file: str, arguments: dict[str, dict[str, Any]], repeats: int) -> dict[str, float]:
    data = pd.read_csv(file)

    def job() -> pd.Series:
        return tp.joint(**{name: tp.Model(data=data, **own) for name, own in arguments.items()}).fit().bse

    return _median_after_warm_up(job, repeats)


def paper(file: str, repeats: int) -> dict[str, float]:
    data = pd.read_csv(file)
    return _median_after_warm_up(lambda: _papers_analysis(data), repeats)


def _papers_analysis(data: pd.DataFrame) -> None:
    """Models A1 to B3 of "Two-part mixed-effects location scale models", with their comparisons."""
    tp.describe(data, "y", by="t", subject="id")
    a1, a2, a3 = (tp.Model("y ~ (1 | id)", data, family=name).fit() for name in ("normal", "lognormal", "gamma"))
    terms, between = f"{PAPER_TERMS} + (1 | id)", dict.fromkeys(("occurrence", "amount"), "~ fem * age")
    b1 = tp.Model(f"y ~ {terms}", data).fit()
    b2 = tp.Model(f"y ~ {terms}", data, scale=f"~ {terms}", between=between).fit()
    b3 = b2.eliminate(keep="prop").fit
    tp.compare(a1, a2, a3, b1, b2, b3)
    b3.tidy()


def sample(
    file: str, arguments: dict[str, Any], second: str | None, shared_priors: bool, output: str, **settings: Any
) -> dict[str, Any]:
    data, (first, terms) = pd.read_csv(file), arguments["formula"].split(" ~ ")
    prefixes = [f"{first}.", f"{second}."] if second else [""]
    chosen = _shared_priors("inertia" in arguments, prefixes) if shared_priors else None

    def model(data: pd.DataFrame) -> tp.Model:
        own = tp.Model(data=data, **arguments)
        if second is None:
            return own
        return tp.joint(**{first: own, second: tp.Model(data=data, **arguments | {"formula": f"{second} ~ {terms}"})})

    # Compiling and importing are not counted, for the peer either.
    few = data[data["id"].isin(data["id"].unique()[:60])]
    model(few).sample(draws=100, chains=2, seed=0, priors=chosen, max_draws=100, progress=False)
    posterior, seconds = timed(lambda: model(data).sample(priors=chosen, progress=False, **settings))
    draws = posterior.draws
    np.save(output, draws.to_numpy().reshape(settings["chains"], -1, draws.shape[1]))
    return {"cpu": seconds["cpu"], "names": list(draws.columns), "divergences": posterior.divergences}


def _shared_priors(inertia: bool, prefixes: list[str]) -> dict[str, Any]:
    chosen: dict[str, Any] = {"correlation": priors.LKJ(PRIORS["lkj"])}
    for prefix, (part, sd) in product(prefixes, PRIORS["sd"].items()):
        if inertia or part != "inertia":
            chosen[prefix + part] = priors.Normal(0, PRIORS["coefficient"])
            chosen[f"sd_{prefix}{part}"] = priors.HalfNormal(sd)
    return chosen


if __name__ == "__main__":
    jobs: dict[str, Callable[..., dict[str, Any]]] = {"fit": fit, "joint": joint, "paper": paper, "sample": sample}
    print(json.dumps(jobs[sys.argv[1]](**json.loads(sys.argv[2]))))

"""The three-part model by hand in PyMC, non-centred and sampled by nutpie: `python pymc_model.py OPTIONS`.

It runs in PyMC's own environment, and shares no code with twopart.
"""

import json
import sys
import time
from itertools import combinations
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from formulaic import model_matrix
from pymc.distributions.dist_math import log_diff_normal_cdf

PARTS = ("occurrence", "amount", "scale")


def _regression(part: str, design: pd.DataFrame, sd: float, reported: dict[tuple[str, str], Any]) -> Any:
    """Standardised columns start and mix better. The priors stay on the coefficients of the columns as given."""
    columns = design.to_numpy()[:, 1:]
    means, spreads = columns.mean(axis=0), columns.std(axis=0)
    standardised = pm.Normal(f"{part}_slopes", 0, sd * spreads)
    slopes = standardised / spreads
    middle = pm.Normal(f"{part}_middle", pt.dot(means, slopes), sd)
    reported[part, "Intercept"] = middle - pt.dot(means, slopes)
    reported |= {(part, name): slopes[j] for j, name in enumerate(design.columns[1:])}
    return middle + pt.dot((columns - means) / spreads, standardised)


def build(data: pd.DataFrame, case: dict[str, Any], priors: dict[str, Any]) -> tuple[pm.Model, list[tuple[str, str]]]:
    """The model, with the population parameters as twopart reports them in `reported`, and their names."""
    (subject, ids), first, second = pd.factorize(data["id"]), case["response"], case["second"]
    responses = {f"{first}.": first, f"{second}.": second} if second else {"": first}
    own = ["occurrence", "amount", *[f"amount[{case['slope']}]"] * bool(case["slope"]), "scale"]
    own += ["inertia"] * bool(case["time"])
    effects = [prefix + effect for prefix in responses for effect in own]
    reported: dict[tuple[str, str], Any] = {}
    with pm.Model() as model:
        widths = [priors["sd"][effect.split("[")[0]] for effect in own] * len(responses)
        factor, correlations, sds = pm.LKJCholeskyCov(
            "covariance", n=len(effects), eta=priors["lkj"], sd_dist=pm.HalfNormal.dist(widths), store_in_trace=False
        )
        random = pt.dot(factor, pm.Normal("z", shape=(len(effects), len(ids))))
        for (i, first), (j, second) in combinations(enumerate(effects), 2):
            reported["correlation", f"{first} ~ {second}"] = correlations[i, j]
        for number, (prefix, response) in enumerate(responses.items()):
            its = {effect: (random[k], sds[k]) for k, effect in enumerate(own, number * len(own))}
            _add_response(prefix, data[response].to_numpy(float), subject, its, data, case, priors, reported)
        pm.Deterministic("reported", pt.stack(list(reported.values())))
    return model, list(reported)


def _add_response(
    prefix: str,
    y: np.ndarray,
    subject: np.ndarray,
    effects: dict[str, tuple[Any, Any]],
    data: pd.DataFrame,
    case: dict[str, Any],
    priors: dict[str, Any],
    reported: dict[tuple[str, str], Any],
) -> None:
    """`effects` holds each one's values by subject, and its SD."""
    rows, linear = {"occurrence": np.ones(len(y), dtype=bool), "amount": y > 0, "scale": y > 0}, {}
    for part in PARTS:
        name, design = prefix + part, model_matrix(case["scale" if part == "scale" else "terms"], data)
        own = effects[part][0][subject[rows[part]]]
        reported[f"between_{name}", "Intercept"] = 2 * pt.log(effects[part][1])
        if part in case["between"]:
            between = model_matrix(case["between"][part], data).iloc[rows[part], 1:]
            weights = pm.Normal(f"between_{name}", 0, 1, shape=between.shape[1])
            reported |= {(f"between_{name}", term): weights[j] for j, term in enumerate(between.columns)}
            own = own * pt.exp(pt.dot(between.to_numpy(float), weights) / 2)
        linear[part] = _regression(name, design[rows[part]].astype(float), priors["coefficient"], reported) + own
    if slope := case["slope"]:
        slopes, sd = effects[f"amount[{slope}]"]
        linear["amount"] += data[slope].to_numpy()[y > 0] * slopes[subject[y > 0]]
        reported["between_amount", f"{slope} | id"] = 2 * pt.log(sd)

    pm.Bernoulli(f"{prefix}engaged", logit_p=linear["occurrence"], observed=y > 0)
    location, scale, amounts, sd = linear["amount"], linear["scale"], y[y > 0], pt.exp(linear["scale"] / 2)
    if case["family"] == "gamma":
        pm.Gamma("y", alpha=pt.exp(-scale), beta=pt.exp(-scale - location), observed=amounts)
    elif case["time"]:
        inertia = reported["inertia", "Intercept"] = pm.Normal("inertia", 0, priors["coefficient"])
        reported["between_inertia", "Intercept"] = 2 * pt.log(effects["inertia"][1])
        own, times, logs = subject[y > 0], data[case["time"]].to_numpy()[y > 0], np.log(amounts)
        follows = np.diff(own, prepend=-1) == 0
        gaps, last = np.where(follows, np.diff(times, prepend=0), 1).astype(int), np.arange(len(own)) - follows
        r = pt.tanh(inertia + effects["inertia"][0])[own] ** gaps * follows
        pm.Normal("log_y", location + r * sd * ((logs - location) / sd)[last], sd * pt.sqrt(1 - r**2), observed=logs)
    elif (step := case["rounding"]) not in (0, "auto"):
        # The first step reaches down to zero.
        low, high = np.log(np.where(amounts > step, amounts - step / 2, 1e-6)), np.log(amounts + step / 2)
        pm.Potential(f"{prefix}y", log_diff_normal_cdf(location, sd, high, low).sum())
    else:
        pm.Normal(f"{prefix}log_y", location, sd, observed=np.log(amounts))


def sample(file: str, case: dict[str, Any], priors: dict[str, Any], output: str, **settings: Any) -> dict[str, Any]:
    data = pd.read_csv(file)
    text = " ".join([case["response"], "id", case["terms"], case["scale"], *case["between"].values()])
    model, names = build(data.dropna(subset=data.columns.intersection(text.split())), case, priors)
    compiled = nutpie.compile_pymc_model(model)
    start = time.process_time()
    trace = nutpie.sample(compiled, cores=1, save_warmup=False, progress_bar=False, **settings)
    seconds = time.process_time() - start
    np.save(output, trace.posterior["reported"].to_numpy())
    return {
        "cpu": seconds,
        "names": names,
        "divergences": int(trace.sample_stats["diverging"].sum()),
        "versions": f"PyMC {pm.__version__}, nutpie {nutpie.__version__}",
    }


if __name__ == "__main__":
    print(json.dumps(sample(**json.loads(sys.argv[1]))))

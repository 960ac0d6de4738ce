"""Simulated data for the extended models, and their fits, made once."""

from dataclasses import replace
from functools import cache

import numpy as np

from studies import extensions

SCENARIOS = {
    "weights": extensions.LOGNORMAL,
    "poisson": extensions.POISSON,
    "negbin": extensions.NEGBIN,
    "gengamma": extensions.GENGAMMA,
    "three levels": extensions.THREE_LEVELS,
    "six effects": replace(extensions.SIX_EFFECTS, occasions=(12, 12)),
}


def simulated(scenario, subjects, seed=1):
    """With weights `w` of 1 to 3, and a `home` for every two subjects."""
    data = replace(scenario, subjects=subjects).simulate(seed)
    return data.assign(w=np.random.default_rng(seed).integers(1, 4, subjects)[data["id"]], home=data["id"] // 2)


@cache
def fitted(name, subjects=300):
    """The data, the model and its fit."""
    data = simulated(SCENARIOS[name], subjects)
    model = SCENARIOS[name].model(data, **({"weights": "w", "cluster": "home"} if name == "weights" else {}))
    return data, model, model.fit()


def largest_z(result, scenario):
    """How many standard errors the worst estimate is from the truth."""
    return ((result.params - scenario.params.rename_axis(["part", "term"])) / result.bse).abs().max(skipna=False)


def copies(row, count):
    """One row's covariates for many new subjects."""
    return row.loc[row.index.repeat(count)].assign(id=np.arange(count)).reset_index(drop=True)

"""A small simulated diary for the tests of choosing a model."""

from functools import cache

import numpy as np
import pandas as pd

import twopart as tp


@cache
def diary(subjects=120, days=6, scale_sd=0.6, seed=3):
    """`x` and `female` matter, `noise` and `group` do not."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(subjects), days)
    a, b, w = random.normal(size=(3, subjects))[:, who]
    x, noise = random.normal(size=(2, len(who)))
    female, group = random.integers(2, size=subjects)[who], random.choice(list("abc"), size=len(who))
    spread = np.exp((-1 + 0.4 * x + scale_sd * w) / 2)
    amount = np.exp(1 + 0.3 * x - 0.4 * female + 0.2 * a + 0.5 * b + spread * random.normal(size=len(who)))
    engaged = 1 + 0.6 * x + 1.2 * a + random.logistic(size=len(who)) > 0
    columns = {"id": who, "day": np.tile(np.arange(days), subjects), "x": x, "noise": noise, "female": female}
    return pd.DataFrame(columns | {"group": group, "year": 2000 + 3 * x, "y": amount * engaged})


def fit(formula, data=None, errors="model", **options):
    return tp.Model(formula, diary() if data is None else data, **options).fit(errors=errors)


def without_rows(result):
    """As a result is after loading."""
    return type(result)(result._estimate, None)

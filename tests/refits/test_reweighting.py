"""Refits of the same subjects under other weights, beside fresh fits of the resampled rows."""

import pickle

import numpy as np
import pytest
from bayes_support import RANDOM_SCALE, diary

import twopart as tp
from twopart.estimation.ml.reweighting import Reweighting
from twopart.refits.replicates import refit, resampled, times_drawn

DATA = diary(200).assign(weight=lambda data: 1 + data["id"] % 3, site=lambda data: data["id"] % 40)


def shortcut_of(fit):
    return Reweighting.of(fit._estimate, fit._rows)


@pytest.mark.parametrize("options", [{}, {"weights": "weight", "cluster": "site"}, {"family": "gamma"}])
def test_a_resample_by_weights_is_the_fit_of_its_rows(options):
    fit = tp.Model("y ~ day + group + (1 | id)", DATA, scale=RANDOM_SCALE, **options).fit()
    shortcut = pickle.loads(pickle.dumps(shortcut_of(fit)))
    for seed in range(3):
        quick = shortcut.values(times_drawn(fit._rows, np.random.default_rng(seed)))
        fresh = refit(fit._estimate.spec, resampled(fit._rows, np.random.default_rng(seed)))
        np.testing.assert_allclose((quick - fresh.values) / fit.bse, 0, atol=0.03)


@pytest.mark.parametrize("lost", ["a level", "its zeros"])
def test_a_resample_that_loses_a_coefficient_is_left_to_a_fresh_fit(lost):
    data = DATA.assign(rare=DATA["id"] < 4)
    data.loc[data["id"] < 2, "y"] += 1.0
    data.loc[data["id"].isin([2, 3]) & (data["day"] == data["day"].min()), "y"] = 0.0
    shortcut = shortcut_of(tp.Model("y ~ rare + (1 | id)", data).fit())
    assert shortcut.values(np.ones(200)) is not None
    assert shortcut.values(1.0 * (np.arange(200) >= 4) + (np.arange(200) < 2) * (lost == "its zeros")) is None

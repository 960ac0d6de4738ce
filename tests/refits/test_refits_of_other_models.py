"""Refits and second stages of models with clusters, weights, three levels or counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import twopart as tp

NORMAL = {"family": "normal", "occurrence": False}


@pytest.fixture(scope="module")
def waves():
    """60 subjects of 3 waves of 4 days, in 20 families that share the subject's effect."""
    random = np.random.default_rng(1)
    frame = pd.MultiIndex.from_product([range(60), range(3), range(4)], names=["id", "wave", "day"]).to_frame(False)
    z, inner = random.normal(size=20).repeat(3), random.normal(size=180).repeat(4)
    later = z + random.normal(size=60)
    y = z[frame.id] + 0.7 * inner + random.normal(size=len(frame))
    return frame.assign(y=y, later=later[frame.id], family=frame.id // 3, weight=1.0 + frame.id // 30)


def test_the_bootstrap_draws_whole_clusters_with_their_weights(waves):
    fit = tp.Model("y ~ (1 | id)", waves, cluster="family", weights="weight", **NORMAL).fit()
    means, weights = waves.groupby("family")[["y", "weight"]].mean().to_numpy().T
    error = np.linalg.norm(weights * (means - np.average(means, weights=weights))) / weights.sum()
    found = fit.bootstrap(200, seed=1)
    assert found.bse["amount", "Intercept"] == pytest.approx(error, rel=0.15)
    assert "Bootstrap by cluster" in found.summary()
    for call in (
        lambda: fit.bootstrap(kind="parametric"),
        lambda: tp.power(fit, ("amount", "Intercept"), subjects=20),
    ):
        with pytest.raises(tp.InputError, match="weights and clusters"):
            call()


def test_the_second_stage_of_three_levels_against_the_closed_form(waves):
    fit = tp.Model("y ~ (1 | id/wave)", waves, **NORMAL).fit()
    mean, (within, between, inner) = fit.params.iloc[0], np.exp(fit.params.iloc[1:])
    reliability, people = between / (between + inner / 3 + within / 12), waves.groupby("id").mean()
    expected = reliability * (people.y - mean) / np.sqrt(between)

    def loss(b):
        spread = np.sqrt(np.exp(b[2]) + b[1] ** 2 * (1 - reliability))
        return -stats.norm.logpdf(people.later, b[0] + b[1] * expected, spread).sum()

    best = optimize.minimize(loss, [0, 1, 0]).x
    np.testing.assert_allclose(fit.second_stage("later ~ amount", waves).params, best[:2], atol=0.01)


def test_three_levels_are_planned_and_cross_validated(waves):
    data = waves.sample(frac=1, random_state=0)
    two, three = (tp.Model(f"y ~ within(day) + (1 | {by})", data, **NORMAL).fit() for by in ("id", "id/wave"))
    assert tp.cross_validate(two, three, folds=3, seed=1).versus.iloc[0] == "model 2"
    tests = list(three.params.index[-2:])
    table = tp.power(three, tests, subjects=60, missed=0.1, simulations=4, seed=1).table
    assert list(table.power) == [1, 1]
    with pytest.raises(tp.InputError, match="fall into waves"):
        tp.power(three, tests, subjects=60, occasions=5)


def test_stated_values_for_counts():
    params = {("occurrence", "Intercept"): 0, ("amount", "Intercept"): 1, ("amount", "group"): 1}
    options = {"family": "poisson", "occurrence": "~ 1", "subjects": 200, "simulations": 3, "seed": 1}
    found = tp.power("drinks ~ group", "group", data=pd.DataFrame({"group": [0, 1]}), params=params, **options)
    assert found.table.power[0] == 1

"""What a posterior does for many rows or subjects, beside the same done at every draw."""

import numpy as np
import pytest
from bayes_support import RANDOM_SCALE, diary

import twopart as tp
from twopart.estimation.uncertainty import draws
from twopart.prediction import scenarios, subjects

DATA = diary(400).assign(dose=lambda data: np.random.default_rng(0).normal(size=len(data)))


@pytest.fixture(scope="module")
def posterior():
    return tp.Model("y ~ dose + (1 | id)", DATA, scale=RANDOM_SCALE).sample(chains=2, draws=500, seed=1)


def test_effects_moved_along_their_tangent_are_those_drawn_afresh(posterior, monkeypatch):
    quick = posterior.random_effect_draws()
    monkeypatch.setattr(subjects, "_draws_along_tangent", lambda *_: None)
    fresh = posterior.random_effect_draws()
    assert not quick.equals(fresh)
    gaps, ratios = (quick.mean() - fresh.mean()) / fresh.std(), quick.std() / fresh.std()
    assert np.sqrt((gaps**2).mean()) < 0.05  # 0.032 is Monte Carlo error
    assert ratios.groupby("effect").mean().to_numpy() == pytest.approx(1, abs=0.02)
    # A sum over subjects has the right spread only if their effects follow the parameters.
    sums = [each.T.groupby("effect").mean().T for each in (quick, fresh)]
    assert sums[0].std().to_numpy() == pytest.approx(sums[1].std().to_numpy(), rel=0.1)
    together = [each["amount"].corr(posterior.draws["amount", "Intercept"]) for each in sums]
    assert together[0] == pytest.approx(together[1], abs=0.08)


def test_few_subjects_get_their_effects_drawn_afresh(monkeypatch):
    model = tp.Model("y ~ 1 + (1 | id)", diary(25), scale=RANDOM_SCALE)
    few = model.sample(chains=2, draws=500, seed=1)
    expected = few.random_effect_draws()
    monkeypatch.setattr(subjects, "_FEWEST_SUBJECTS", 1)
    assert few.random_effect_draws().equals(expected)


@pytest.mark.parametrize("options", [{"calibrate": False}, {"kind": "quantile", "q": 0.9}])
def test_rows_that_share_a_miss_get_their_own_predictions(posterior, options):
    many, few = posterior.predict(DATA, **options)[:20], posterior.predict(DATA[:20], **options)
    width = few["conf_high"] - few["conf_low"]
    assert ((many["estimate"] - few["estimate"]) / width).abs().max() < 0.03
    assert (many["conf_high"] - many["conf_low"]).to_numpy() == pytest.approx(width.to_numpy(), rel=0.08)


def test_a_sample_of_rows_bends_as_all_do(posterior, monkeypatch):
    monkeypatch.setattr(draws, "_STRAIGHT", 0.0)
    monkeypatch.setattr(draws, "_FEWEST_DRAWS", 40)
    quick = posterior.r2()
    monkeypatch.setattr(scenarios.Averaging, "thinned", lambda _: None)
    whole = posterior.r2()
    for column in ("estimate", "std_error"):
        assert ((quick[column] - whole[column]) / whole["std_error"]).abs().max() < 0.03

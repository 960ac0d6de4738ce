"""Odd subjects, extreme shares of zeros, outliers and wide models."""

from dataclasses import replace

import brute_force
import numpy as np
import pandas as pd
import pytest
from fit_support import FORMULA, RANDOM_SCALE, SCENARIO, assert_at_a_peak, diary, said

import twopart as tp
from studies import rounding, stress

DATA = diary()
FAMILIES = ["lognormal", "gamma", "normal"]


def checked_fit(scenario, data, spacing=None):
    """A fit at least as high as the truth, whose value is the integral's if a grid's `spacing` is given."""
    model = scenario.model(data)
    fit = model.fit()
    assert_at_a_peak(model, fit)
    assert fit.llf > model.loglike(scenario.params)
    assert "fell short" not in said(fit)
    assert np.isfinite(fit.tidy().query("status == 'free'").std_error).all()
    if spacing:
        exact = brute_force.loglike(brute_force.moved(scenario, fit.params), data, spacing)
        assert fit.llf == pytest.approx(exact, abs=fit.n_groups * (1e-4 if scenario.steps else 1e-5))
    return fit


@pytest.mark.parametrize("family", ["lognormal", "gamma"])
def test_subjects_with_one_row_only_zeros_no_zeros_or_identical_amounts(family):
    scenario = replace(SCENARIO, subjects=24, occasions=(4, 4), family=family, steps=(0.5,))
    data = scenario.simulate(2)
    odd = {100: [0], 101: [3.5], 102: [0] * 9, 103: [1, 2.5, 6, 1.5, 3], 104: [2] * 5, 105: [0.5] * 4}
    extra = [data.head(len(y)).assign(id=subject, y=y) for subject, y in odd.items()]
    checked_fit(scenario, pd.concat([data, *extra], ignore_index=True), spacing=0.5)


@pytest.mark.parametrize(("family", "steps"), [("lognormal", ()), ("gamma", ()), ("lognormal", (0.5,))])
def test_subjects_with_5000_rows(family, steps):
    scenario = replace(SCENARIO, family=family, steps=steps)
    long = replace(scenario, subjects=2, occasions=(5000, 5000)).simulate(0)
    fit = checked_fit(scenario, pd.concat([scenario.simulate(1), long.assign(id=long.id + 1000)]))
    assert ((fit.params - scenario.params) / fit.bse).abs().max() < 4


@pytest.mark.parametrize("seed", range(10))
def test_five_subjects(seed):
    scenario = replace(SCENARIO, subjects=5, occasions=(14, 14), family=FAMILIES[seed % 2])
    checked_fit(scenario, scenario.simulate(seed))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("intercept", "zeros"), [(5.9, 0.01), (-5.9, 0.99)])
def test_nearly_no_zeros_or_nearly_all(intercept, zeros, seed):
    scenario = replace(SCENARIO, subjects=600).changed(occurrence={"Intercept": intercept, "x": 0.2})
    data = scenario.simulate(seed)
    assert (data.y == 0).mean() == pytest.approx(zeros, abs=0.005)
    checked_fit(scenario, data)


def with_amount(data, amount):
    return data.assign(y=data.y.mask(data.index == data.query("y > 0").index[5], amount))


@pytest.mark.parametrize("steps", [(), (0.5,)])
@pytest.mark.parametrize(("family", "amount"), [("lognormal", 1e8), ("gamma", 1e5), ("gamma", 1e3), ("normal", 1e3)])
def test_an_amount_far_out_in_the_tail(family, amount, steps):
    scenario = replace(SCENARIO, subjects=60, family=family, steps=steps)
    data = with_amount(scenario.simulate(1), amount)
    checked_fit(scenario, data)
    fixed_scale = scenario.changed(between_scale={}, correlation={"occurrence ~ amount": 0.4})
    checked_fit(fixed_scale, data, spacing=None if steps else 0.25)


def test_a_start_from_which_one_subject_cannot_be_integrated():
    scenario = replace(SCENARIO, subjects=60, family="gamma")
    checked_fit(scenario, with_amount(scenario.simulate(1), 1e8))


def test_the_plain_density_warns_of_identical_amounts():
    data = DATA.assign(y=DATA.y.mask((DATA.id == 3) & (DATA.y > 0), 2.345))
    assert "only local: the amounts are identical within 1 subject (id 3)" in said(
        tp.Model(FORMULA, data, scale=RANDOM_SCALE).fit()
    )


def test_300_columns():
    scenario = replace(SCENARIO, subjects=500)
    data = scenario.simulate(0)
    data["site"] = np.random.default_rng(0).integers(0, 294, len(data))
    fit = tp.Model("y ~ C(site) + (1 | id)", data, occurrence="~ day + (1 | id)", scale=RANDOM_SCALE).fit()
    assert len(fit.params) > 300
    assert not fit.notes
    assert (fit.params / fit.bse)["amount"].iloc[1:].std() == pytest.approx(0.75, abs=0.3)
    plain = tp.Model("y ~ C(site)", data, occurrence="~ 1").fit()
    means = np.log(data.y[data.y > 0]).groupby(data.site).mean().to_numpy()
    np.testing.assert_allclose(plain.params["amount"].iloc[1:], means[1:] - means[0], atol=1e-4)


@pytest.mark.parametrize("name", rounding.RECORDINGS)
@pytest.mark.parametrize("family", ["lognormal", "gamma"])
def test_rounding_moves_the_variances_by_under_one_standard_error(name, family):
    recording = rounding.RECORDINGS[name]
    # Steps as large as the amounts destroy information, which adds noise of over half an error to any method's shift.
    seeds = range(100, 101 if recording.median > 2.5 * max(recording.steps) else 108)
    shifts = [rounding.shifts(recording, family, subjects=200, seed=seed) for seed in seeds]
    assert np.abs(np.mean(shifts, axis=0)).max() < 1


def test_the_plain_density_would_fail_that():
    recording = rounding.RECORDINGS["10 minutes, median 20"]
    assert np.abs(rounding.shifts(recording, "lognormal", subjects=200, seed=100, rounding=0)).max() > 2


@pytest.mark.parametrize("seed", range(5, 25))
def test_random_models_reach_a_maximum_that_neither_the_truth_nor_a_restart_beats(seed):
    outcome = stress.judge(seed)
    assert outcome.passed, outcome


@pytest.mark.parametrize("seed", range(56, 63))
def test_so_do_those_with_inertia_other_zeros_or_several_responses(seed):
    outcome = stress.judge(seed, kind=stress.KINDS[seed % len(stress.KINDS)])
    assert outcome.passed, outcome


def test_a_shallow_maximum_beside_a_boundary_is_found():
    """On a far finer rule, the best point on that boundary is 0.005 lower."""
    assert stress.judge(118, kind="marginalised").verdict == "converged inside the parameter space"

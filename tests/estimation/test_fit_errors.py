"""Estimates and standard errors against direct calculations."""

from dataclasses import replace

import brute_force
import numpy as np
import pytest
from fit_support import SCENARIO, diary
from scipy import optimize, special, stats

import twopart as tp
from studies.simulation import Scenario

_SMALL = Scenario(
    {
        "occurrence": {"Intercept": 0.8},
        "amount": {"Intercept": 1.0, "x": 0.3},
        "scale": {"Intercept": -1.0},
        "between_occurrence": {"Intercept": 0.7},
        "between_amount": {"Intercept": -0.7, "day": 0.5},
        "correlation": {"occurrence ~ amount": 0.4},
    },
    subjects=16,
    occasions=(4, 4),
)


@pytest.mark.parametrize(("family", "steps"), [("lognormal", ()), ("gamma", (0.5,))])
def test_the_estimate_is_the_peak_of_the_integral_and_the_errors_its_curvature(family, steps):
    scenario = replace(_SMALL, family=family, steps=steps)
    fits = (
        (data, scenario.model(data, rounding=list(steps) or 0).fit(errors="model"))
        for data in map(scenario.simulate, range(20))
    )
    data, fit = next((data, fit) for data, fit in fits if not fit.notes)
    root = np.linalg.cholesky(fit.cov_params())
    peak = brute_force.loglike(brute_force.moved(scenario, fit.params), data)
    assert fit.llf == pytest.approx(peak, abs=16e-4 if steps else 16e-5)
    # Along any direction of one standard error, the slope is 0 and the curvature 1.
    for direction in np.random.default_rng(0).normal(size=(4, len(root))):
        step = 0.02 * root @ direction / np.linalg.norm(direction)
        ahead, behind = (
            brute_force.loglike(brute_force.moved(scenario, fit.params + side * step), data) for side in (1, -1)
        )
        assert (ahead - behind) / 0.04 == pytest.approx(0, abs=0.02)
        assert (2 * peak - ahead - behind) / 0.02**2 == pytest.approx(1, rel=0.02)


def test_the_errors_of_a_model_with_slopes_are_the_curvature_of_its_loglike():
    scenario = replace(SCENARIO, subjects=120).changed(
        between_amount={"Intercept": -1.0, "x | id": -2.0},
        between_scale={},
        correlation={"occurrence ~ amount": 0.3, "occurrence ~ amount[x]": 0.1, "amount ~ amount[x]": -0.3},
    )
    model = scenario.model(scenario.simulate(0))
    fit = model.fit(errors="model")
    information = -brute_force.hessian(lambda x: model.loglike(fit.params + x * fit.bse), np.zeros(len(fit.bse)), 0.05)
    np.testing.assert_allclose(np.sqrt(np.diag(np.linalg.inv(information))), 1, rtol=0.01)


@pytest.mark.parametrize("subject", [None, "id"])
def test_without_random_effects_errors_are_plain_or_a_sandwich(subject):
    data = diary()
    fit = tp.Model("y ~ x + group", data, scale="~ day", subject=subject).fit(errors="model")
    design, has_amount = np.column_stack([np.ones(len(data)), data.x, data.group]), data.y.to_numpy() > 0

    def by_row(values):
        sd = np.exp((values[6] + values[7] * data.day.to_numpy()) / 2)
        amount = stats.lognorm.logpdf(data.y, sd, 0, np.exp(design @ values[3:6]))
        return np.where(
            has_amount, special.log_expit(design @ values[:3]) + amount, special.log_expit(-design @ values[:3])
        )

    best = optimize.minimize(lambda values: -by_row(values).sum(), np.zeros(8))
    covariance = np.linalg.inv(-brute_force.hessian(lambda values: by_row(values).sum(), best.x))
    if subject:
        scores = np.add.reduceat(brute_force.jacobian(by_row, best.x), np.unique(data.id, return_index=True)[1])
        covariance = covariance @ scores.T @ scores @ covariance * 150 / 149
    errors = np.sqrt(np.diag(covariance))
    assert fit.llf == pytest.approx(-best.fun, abs=1e-5)
    np.testing.assert_allclose((fit.params - best.x) / errors, 0, atol=1e-3)
    np.testing.assert_allclose((fit.cov_params() - covariance) / np.outer(errors, errors), 0, atol=5e-3)


@pytest.mark.parametrize("seed", range(6))
def test_intervals_stay_in_range_and_agree_with_the_tests(seed):
    scenario = replace(SCENARIO, subjects=25)
    table = scenario.model(scenario.simulate(seed)).fit().tidy(0.9).query("status == 'free'")
    assert (table.conf_low < table.estimate).all()
    assert (table.estimate < table.conf_high).all()
    assert table.query("part == 'correlation'")[["conf_low", "conf_high"]].abs().le(1).all(axis=None)
    assert ((table.p_value < 0.1) == (table.conf_low * table.conf_high > 0)).all()


def test_loglike_takes_any_order_and_refuses_what_is_not_a_model():
    model, params = SCENARIO.model(diary()), SCENARIO.params
    assert model.loglike(params[::-1]) == model.loglike(params.to_dict())
    impossible = params.mask(params.index.get_level_values(0) == "correlation", -0.9)
    for bad, message in [
        (params[1:], "lack .*Intercept"),
        ({**params, ("amount", "z"): 1.0}, "no parameter .*'z'"),
        (params.to_numpy(), "Series"),
        ({**params, ("amount", "day"): "much"}, "numbers"),
        ({**params, ("amount", "day"): np.inf}, "infinite"),
        (impossible, "correlation matrix"),
    ]:
        with pytest.raises(tp.InputError, match=message):
            model.loglike(bad)

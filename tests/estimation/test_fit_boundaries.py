"""Variances at zero and correlations at ±1: the fit converges, says so, and the rest holds."""

from dataclasses import replace

import brute_force
import numpy as np
import pandas as pd
import pytest
from fit_support import SCENARIO, assert_at_a_peak, assert_same_fit, diary, said, status

import twopart as tp

DATA = diary()


def alike_in(part):
    """Data whose subjects differ in `part` by less than chance would make them."""
    row = DATA.groupby("id").cumcount()
    if part == "occurrence":
        return DATA.assign(y=np.exp(DATA.age + DATA.x * np.exp(DATA.group)) * ((row + DATA.id) % 7 > 1))
    x = DATA.x.where(DATA.y > 0)
    centred = x - x.groupby(DATA.id).transform("mean")
    if part == "scale":
        centred = DATA.age + (centred / centred.groupby(DATA.id).transform("std")).fillna(0)
    return DATA.assign(y=np.exp(centred).where(DATA.y > 0, 0))


@pytest.mark.parametrize("part", ["occurrence", "amount", "scale"])
@pytest.mark.parametrize("between", ["~ 1", "~ group"])
def test_a_variance_of_zero_gives_the_fit_without_that_effect(part, between):
    def model(without=None, **options):
        random = {each: "" if each == without else " + (1 | id)" for each in ("occurrence", "amount", "scale")}
        formulas = {each: "~ day" + random[each] for each in ("occurrence", "scale")}
        return tp.Model("y ~ day" + random["amount"], alike_in(part), correlated=False, **formulas, **options)

    full = model(between={part: between})
    fit = full.fit()
    assert_at_a_peak(full, fit)
    assert fit.params[f"between_{part}", "Intercept"] == -np.inf
    assert f"variance of the random {part} effect is estimated at zero" in said(fit)
    assert_same_fit(fit, model(without=part).fit())
    assert full.loglike(fit.params) == pytest.approx(fit.llf, abs=1.5e-3)


def test_a_slope_without_variance():
    data = pd.concat([DATA.assign(x=1.0), DATA.assign(x=-1.0)])
    for bar in ("|", "||"):
        fit = tp.Model(f"y ~ day + (1 + x {bar} id)", data).fit()
        assert fit.params["between_amount", "x | id"] == -np.inf
        assert_same_fit(fit, tp.Model("y ~ day + (1 | id)", data).fit())


@pytest.mark.parametrize("sign", [1, -1])
def test_a_perfect_correlation_keeps_the_errors_of_the_model_with_one_effect(sign):
    scenario = replace(SCENARIO, subjects=60).changed(between_scale={}, correlation={"occurrence ~ amount": sign})
    fits = (
        (model, model.fit(errors="model")) for model in (scenario.model(scenario.simulate(seed)) for seed in range(10))
    )
    model, fit = next((model, fit) for model, fit in fits if fit.notes)
    assert f"occurrence ~ amount is estimated at {sign:+}" in said(fit)
    assert fit.params.iloc[-1] == sign
    errors = fit.bse.fillna(0).to_numpy()

    def loglike(x):
        return model.loglike(fit.params + np.append(x, 0) * errors)

    centre = np.zeros(len(errors) - 1)
    np.testing.assert_allclose(brute_force.jacobian(loglike, centre, 0.02), 0, atol=0.02)
    np.testing.assert_allclose(np.diag(np.linalg.inv(-brute_force.hessian(loglike, centre, 0.02))), 1, rtol=0.02)
    assert model.loglike(fit.params - 0.02 * sign * (errors == 0)) < fit.llf


@pytest.mark.parametrize("group", [0, 1])
def test_a_variance_of_zero_in_one_group(group):
    data = DATA.assign(y=alike_in("amount").y * np.exp(DATA.age * (DATA.group != group)), other=DATA.group != group)
    fit = tp.Model("y ~ day + (1 | id)", data, between={"amount": "~ group"}, correlated=False).fit()
    assert "zero for some of the rows" in said(fit)
    assert status(fit)["between_amount", "group"] == "boundary"
    limit = tp.Model(
        "y ~ day + (0 + other | id)", data.astype({"other": float}), occurrence="~ day + (1 | id)", correlated=False
    ).fit()
    assert_same_fit(fit, limit, limit.params.index[:-1])


@pytest.mark.parametrize("y", [DATA.y, np.ceil(2 * DATA.y) / 2], ids=["plain", "rounded"])
def test_the_variance_of_a_single_row_can_vanish(y):
    data = DATA.assign(y=y, rare=DATA.index == DATA.query("y > 0").index[3])
    fit = tp.Model("y ~ rare + (1 | id)", data, occurrence="~ 1", scale="~ rare").fit()
    assert status(fit)[status(fit) != "free"].index.tolist() == [("scale", fit.params["scale"].index[1])]
    assert "zero for some of the rows" in said(fit)


def test_a_correlation_beside_a_variance_near_zero_reaches_its_boundary():
    data = tp.datasets.tv(200)
    fit = tp.Model("hours ~ weekend + (1 | id/wave)", data.assign(wave=data.day > 4)).fit()
    assert np.exp(fit.params["between_amount", "Intercept | id:wave"] / 2) < 0.01
    assert status(fit)["correlation", "occurrence ~ amount | id:wave"] == "boundary"

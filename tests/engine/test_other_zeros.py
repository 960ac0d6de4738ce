"""Detection limits, zero inflation, the marginalised model and several responses: likelihoods and slopes."""

from dataclasses import replace
from functools import partial

import brute_force
import numpy as np
import pandas as pd
import pytest

from studies.joint import ANSWERED, MOOD, Joint
from studies.simulation import PARTS
from studies.zeros import PLAIN, SCENARIOS
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.start import start_values
from twopart.estimation.objective.likelihood import UserLikelihood
from twopart.estimation.objective.loglike import read_values
from twopart.estimation.problem import make_problem
from twopart.model.chunks import Chunks
from twopart.runtime.shards import Local

LIMIT, TOBIT, NEGBIN, MARGINAL = (
    SCENARIOS[name] for name in ("detection limit", "Tobit", "zero-inflated negbin", "marginalised lognormal")
)
CASES = {name: each for name, each in SCENARIOS.items() if name != "top-coding"} | {
    "rounded and capped": replace(LIMIT, steps=(0.5,), upper=5.0, link="probit"),
    "rounded gamma": replace(SCENARIOS["detection limit, gamma"], steps=(1,), link="cloglog"),
    "generalised Tobit": replace(TOBIT.changed(shape={"c": 0.6}), family="gengamma", lower=1.5),
    "capped counts": replace(NEGBIN, upper=6.0),
    "plain counts": NEGBIN.changed(occurrence={}, between_occurrence={}, correlation={}, amount={"Intercept": 0.0}),
    "fixed chance": LIMIT.changed(between_occurrence={}, correlation={"amount ~ scale": -0.3}),
    "marginalised and rounded": replace(MARGINAL.changed(between_occurrence={"Intercept": 0, "age": 0.4}), steps=(1,)),
}


def small(scenario, subjects=6):
    scenario = replace(scenario, subjects=subjects, occasions=(6, 8))
    return scenario, scenario.simulate(3)


@pytest.mark.parametrize("name", CASES)
def test_the_likelihood_is_that_of_brute_force(name):
    scenario, data = small(CASES[name], 4)
    assert (data["y"] == 0).any()
    assert scenario.model(data).loglike(scenario.params) == pytest.approx(brute_force.loglike(scenario, data), abs=2e-3)


def at_a_point(model):
    coordinates = Coordinates(make_problem(Chunks(model._spec, model._rows)))
    return coordinates, start_values(coordinates) + np.random.default_rng(0).normal(0, 0.1, coordinates.size)


def information(coordinates, x):
    found = coordinates.likelihood.information(coordinates.parameters(x))
    return coordinates.along(x, np.eye(len(x)), found, at_maximum=False).matrix


def assert_slopes(model):
    coordinates, x = at_a_point(model)
    coordinates.likelihood.refine(coordinates.parameters(x), 1e-5)
    slope = brute_force.jacobian(lambda x: coordinates.evaluate(x).value, x, 1e-3)
    expected = -brute_force.jacobian(lambda x: coordinates.evaluate(x, finer=True).gradient, x)
    sizes = np.sqrt(np.maximum(np.abs(np.diag(expected)), 1))
    np.testing.assert_allclose((coordinates.evaluate(x).gradient - slope) / sizes, 0, atol=0.003)
    np.testing.assert_allclose((information(coordinates, x) - expected) / np.outer(sizes, sizes), 0, atol=0.005)


@pytest.mark.parametrize("name", [*CASES, "three levels"])
def test_the_gradient_and_the_information_are_slopes(name):
    inner = SCENARIOS["zero-inflated Poisson"].changed(between_amount={"Intercept": -1.4, "Intercept | id:wave": -2.0})
    scenario, data = small(CASES.get(name, replace(inner, waves=2)), 8)
    assert_slopes(scenario.model(data))


PAIRS = {
    "rounded and binary": Joint(
        {"a": replace(PLAIN, steps=(1,), upper=4.0, link="probit"), "b": ANSWERED}, {"a.amount ~ b.occurrence": 0.5}, 8
    ),
    "inflated and normal": Joint(
        {"a": MOOD.changed(between_scale={}, correlation={}), "b": NEGBIN}, {"a.amount ~ b.occurrence": 0.5}, 8
    ),
    "a shape and a Tobit": Joint(
        {
            "a": TOBIT.changed(between_scale={}, correlation={}),
            "b": replace(PLAIN.changed(shape={"c": 0.6}), family="gengamma"),
        },
        {"a.amount ~ b.amount": -0.5},
        8,
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_joint_likelihood_is_that_of_brute_force(name):
    scenario, frames = PAIRS[name], PAIRS[name].simulate(1)
    frames = {"a": frames["a"].query("id != 2"), "b": frames["b"].query("id != 5")}
    root, terms = np.linalg.cholesky(scenario.correlations), []
    for key, own in scenario.members.items():
        its, data = root[[each.startswith(key) for each in scenario.effects]], frames[key]
        parts = {
            part: (own.predictor(part, data), own.loadings(part, data) @ its) for part in PARTS if part in own.truth
        }
        terms += [
            (own, subject, y, parts, row) for row, (subject, y) in enumerate(zip(data["id"], data["y"], strict=True))
        ]

    def log_given(subject, u):
        return sum(
            brute_force.log_unseen(
                own, y, {part: fixed[row] + u @ loads[row] for part, (fixed, loads) in parts.items()}
            )
            for own, whose, y, parts, row in terms
            if whose == subject
        )

    with np.errstate(divide="ignore"):
        expected = sum(brute_force._integrate(partial(log_given, subject), len(root), 0.8) for subject in range(8))
    assert scenario.model(frames).loglike(scenario.params) == pytest.approx(expected, abs=3e-3)
    assert_slopes(scenario.model(frames))


@pytest.mark.parametrize("scenario", [LIMIT, MARGINAL], ids=["limit", "marginalised"])
def test_scattered_points_agree_with_the_product(scenario):
    scenario, data = small(scenario, 16)
    coordinates, x = at_a_point(scenario.model(data))
    likelihood = coordinates.likelihood
    likelihood.refine(coordinates.parameters(x), 1e-4)
    product, matrix = coordinates.evaluate(x), information(coordinates, x)
    rules, rule = likelihood.chunks[0].packs.rules, likelihood.rules[0]
    likelihood._use(Local([rules.make(rule.levels, rule.scatter + np.array([13, 0]), rule.modes)]))
    scattered, sizes = coordinates.evaluate(x), np.sqrt(np.maximum(np.abs(np.diag(matrix)), 1))
    assert scattered.value == pytest.approx(product.value, abs=0.01)
    np.testing.assert_allclose((scattered.gradient - product.gradient) / sizes, 0, atol=0.01)
    np.testing.assert_allclose((information(coordinates, x) - matrix) / np.outer(sizes, sizes), 0, atol=0.05)


def test_scattered_points_find_the_peak_where_every_zero_is_undetected():
    truth = LIMIT.changed(
        occurrence={"Intercept": 3.3},
        amount={"Intercept": 4.25},
        scale={"Intercept": -2.2},
        between_occurrence={"Intercept": 2.2},
        between_amount={"Intercept": -3.0},
        between_scale={"Intercept": -3.0},
        correlation={"occurrence ~ amount": -0.6, "occurrence ~ scale": 0.0, "amount ~ scale": 0.0},
    )
    scenario = replace(truth, subjects=1, occasions=(7, 7), lower=35.0)
    data = pd.concat([scenario.simulate(1).assign(id=k, y=[36 + k, 0, 0, 92, 41, 60, 0]) for k in range(8)])
    model = scenario.model(data)
    likelihood = UserLikelihood(Chunks(model._spec, model._rows))
    parameters = likelihood.parameters(read_values(likelihood.layout, scenario.params))
    rules, rule = likelihood.chunks[0].packs.rules, likelihood.rules[0]
    exact = Local([rules.make(np.full_like(rule.levels, 12), rule.scatter, rule.modes)])
    scattered = Local([rules.make(rule.levels, rule.scatter + np.array([9, 0]), rule.modes)])
    found = [likelihood._use(each) or likelihood.by_subject(parameters)[:, -1] for each in (exact, scattered)]
    np.testing.assert_allclose(*found, rtol=0, atol=0.01)
    assert found[0][0] == pytest.approx(brute_force.loglike(scenario, data.query("id == 0")), abs=2e-3)

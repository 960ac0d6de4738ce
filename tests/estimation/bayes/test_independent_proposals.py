"""The map that proposes draws, and when it gives way to NUTS."""

from dataclasses import replace

import brute_force
import numpy as np
import pytest
from bayes_support import RANDOM_SCALE, assert_same_mean, density_of, diary

import twopart as tp
from studies.extensions import LOGNORMAL
from twopart.estimation.bayes import sampling
from twopart.estimation.bayes.density import Density, find_mode
from twopart.estimation.bayes.independent import IndependentSampler
from twopart.estimation.bayes.priors.stated import choose_prior
from twopart.estimation.bayes.quadrature import LARGEST_ERROR, Quadrature
from twopart.estimation.bayes.transport import Transport
from twopart.estimation.problem import make_problem
from twopart.model.chunks import Chunks

MODEL = tp.Model("y ~ day + (1 | id)", diary(30), scale=RANDOM_SCALE)


def funnel(x):
    """The log density and its gradient, where the last coordinate is the log of a gamma that scales the others."""
    rest, last = x[:, :-1], x[:, -1]
    squares = (rest**2).sum(axis=1) * np.exp(last)
    value = (12 + rest.shape[1] / 2) * last - 12 * np.exp(last) - squares / 2
    by_last = 12 + rest.shape[1] / 2 - 12 * np.exp(last) - squares / 2
    return value, np.column_stack([-rest * np.exp(last)[:, None], by_last])


def fitted_to_funnel(rounds):
    random, transport = np.random.default_rng(0), Transport.normal(np.zeros(4), np.diag([1, 1, 1, 1 / 12]), slice(3, 4))
    for _ in range(rounds):
        z = random.standard_normal((40, 4))
        transport = transport.improved(np.r_[z, -z], funnel(transport(np.r_[z, -z])[0])[1])
    return transport


def test_the_map_straightens_a_funnel():
    z, misfits = np.random.default_rng(1).standard_normal((2000, 4)), []
    for rounds in (0, 3):
        x, log_jacobians, _ = fitted_to_funnel(rounds)(z)
        misfits.append((funnel(x)[0] + log_jacobians + (z**2).sum(axis=1) / 2).std())
    assert misfits[0] > 0.3
    assert misfits[1] < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_the_maps_jacobian_and_gradient_are_its_slopes(seed):
    transport, z = fitted_to_funnel(2), np.random.default_rng(seed).normal(0, 3, 4)
    x, log_jacobian, pull = transport(z[None])
    slopes = brute_force.jacobian(lambda z: transport(z[None])[0][0], z, 1e-5)
    assert log_jacobian[0] == pytest.approx(np.linalg.slogdet(slopes)[1] - np.linalg.slogdet(transport.root)[1])

    def pulled_back(z):
        x, log_jacobian, _ = transport(z[None])
        return funnel(x)[0][0] + log_jacobian[0]

    assert pull(funnel(x)[1])[0] == pytest.approx(brute_force.jacobian(pulled_back, z, 1e-5), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("priors", [None, "paper", {("amount", "day"): tp.priors.Uniform(0, 1)}])
def test_many_values_at_once_are_those_one_by_one(priors):
    density = density_of(MODEL, priors)[0]
    mode, covariance = find_mode(density, 0.1, lambda x: None)
    points = np.random.default_rng(0).multivariate_normal(mode, covariance, 5)
    assert density.at_many(points)[0] == pytest.approx([density(x).value for x in points], abs=1e-9)


def test_both_samplers_find_the_same_posterior(monkeypatch):
    independent = MODEL.sample(seed=1)
    monkeypatch.setattr(IndependentSampler, "fitted", lambda *_: None)
    nuts = MODEL.sample(chains=2, draws=600, seed=1)
    assert ("Metropolis" in str(independent.summary()), "NUTS" in str(nuts.summary())) == (True, True)
    for name, centre in independent.draws.median().items():
        assert_same_mean(independent.draws[name], nuts.draws[name])
        assert_same_mean((independent.draws[name] - centre).abs(), (nuts.draws[name] - centre).abs())


def test_a_tail_that_only_the_prior_bounds_is_left_to_nuts():
    data = diary(30)
    data.loc[data["id"] < 4, "y"] = 0.0
    model = tp.Model("y ~ 1", data, occurrence="~ I(id < 4)")
    density = density_of(model, {"occurrence": tp.priors.StudentT(1, 0, 2.5)})[0]
    assert IndependentSampler.fitted(density, *find_mode(density, 0.1, lambda x: None), 4, 1, print) is None


def test_a_corrected_coarse_rule_is_close_to_a_far_finer_one():
    model = tp.Model("hours ~ weekend + (1 | id)", tp.datasets.leisure(400), scale="~ (1 | id)")
    problem = make_problem(Chunks(model._spec, model._rows), separate=False)
    density = Density(choose_prior(problem, None)[0])
    rule = Quadrature(density)
    mode, covariance = find_mode(density, rule.budget, lambda _: None)
    rule.economise(mode, np.linalg.cholesky(covariance))
    assert density.likelihood.cost < 0.85 * problem.likelihood.cost
    points = density.parameters(np.random.default_rng(5).multivariate_normal(mode, covariance, 40))
    problem.likelihood.refine(density.parameters(mode), rule.budget / 100)
    (totals, own), (exact, exactly_own) = (each.values(points) for each in (density.likelihood, problem.likelihood))
    assert (totals - exact).std() < LARGEST_ERROR
    assert np.abs((own - exactly_own).mean(axis=0)).sum() < 2 * rule.budget


def test_the_order_of_the_effects_leaves_the_posterior_as_it_is(monkeypatch):
    data = replace(LOGNORMAL, subjects=60).simulate(1)
    model = tp.Model("y ~ x + (1 | id)", data, scale="~ (1 | id)")
    order = sampling.order_of_effects(make_problem(Chunks(model._spec, model._rows), separate=False))
    assert model._spec.effects[order[-1]].part == "scale"
    ours = model.sample(seed=1).tidy()
    monkeypatch.setattr(sampling, "order_of_effects", lambda _: None)
    plain = model.sample(seed=2).tidy()
    errors = np.hypot(*(each["std_error"] / np.sqrt(each["ess_bulk"]) for each in (ours, plain)))
    assert ((ours["estimate"] - plain["estimate"]) / errors).abs().max() < 4
    np.testing.assert_allclose(ours["std_error"], plain["std_error"], rtol=0.15)

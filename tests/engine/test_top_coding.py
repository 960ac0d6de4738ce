"""Amounts at `upper` mean "at least this": against survreg, brute force and a simulated truth."""

import brute_force
import numpy as np
import pytest
from peer_support import answers, top_coded
from scipy import integrate, special, stats

import twopart as tp
from studies.extensions import untruncated
from studies.inertia_data import diary
from twopart.engine.families import gamma
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.start import start_values
from twopart.estimation.problem import make_problem
from twopart.model.chunks import Chunks
from twopart.model.layout import Layout

# The family, its shape, the step and the cap.
CASES = [
    ("lognormal", 0, 0, 4.5),
    ("lognormal", 0, 1, 5),
    ("gamma", 0, 0, 4.5),
    ("gamma", 0, 0.5, 2),
    ("gengamma", -0.6, 0, 4.5),
    ("gengamma", 0.7, 1, 5),
    ("poisson", 0, 0, 5),
    ("negbin", 0, 0, 4),
]


def capped(family, step, cap, subjects=6, **options):
    data = diary(2, subjects, 6, family=family.removeprefix("gen"), step=step)
    scale = "~ 1" if family == "poisson" else "~ 1 + (1 | id)"
    options = {"occurrence": "~ 1", "scale": scale, "family": family, "rounding": step, "upper": cap} | options
    data = data.assign(y=data["y"].clip(upper=cap))
    return data, tp.Model("y ~ x + (1 | id)", data, **options)


def log_amount(y, family, shape, step, cap, location, scale):
    if family in ("poisson", "negbin"):
        law, arguments = untruncated(family, location, np.exp(scale))
        return (law.logsf(y - 1, *arguments) if y == cap else law.logpmf(y, *arguments)) - law.logsf(0, *arguments)
    law, arguments = brute_force.distribution(family, location, scale, shape)
    if y == cap:
        return law.logsf(cap - step / 2, *arguments)
    if not step:
        return law.logpdf(y, *arguments)
    return np.log((law.cdf(y + step / 2, *arguments) - law.cdf((y - step / 2) * (y > step), *arguments)) / step)


@pytest.mark.parametrize(("location", "scale"), [(1.0, -0.9), (-1.5, 0.3), (3.0, 0.8)])
@pytest.mark.parametrize(("family", "shape", "step", "cap"), CASES)
def test_the_likelihood_is_that_of_brute_force(family, shape, step, cap, location, scale):
    data, model = capped(family, step, cap, correlated=False)
    values = {"occurrence": 0.8, "amount": location, "scale": scale, "shape": shape}
    index = Layout(model._spec).index
    params = index.to_series().map(lambda name: 0.15 if name[1] == "x" else values.get(name[0], np.log(0.25)))

    def log_given(rows, u):
        amounts = (
            log_amount(y, family, shape, step, cap, location + 0.15 * x + u[:, 0] / 2, scale + u[:, 1] / 2)
            for x, y in zip(rows["x"], rows["y"], strict=True)
            if y > 0
        )
        return sum(amounts, np.zeros(len(u))) + special.log_expit(np.where(rows["y"] > 0, 0.8, -0.8)).sum()

    with np.errstate(divide="ignore"):
        subjects = (rows for _, rows in data.groupby("id"))
        expected = sum(brute_force._integrate(lambda u, rows=rows: log_given(rows, u), 2, 0.7) for rows in subjects)
    assert (data["y"] == cap).sum() >= 2
    assert model.loglike(params) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("options", [{}, {"inertia": "~ 1", "time": "day"}])
@pytest.mark.parametrize(("family", "shape", "step", "cap"), CASES)
def test_the_gradient_and_the_information_are_slopes(family, shape, step, cap, options):
    _, model = capped(family, step, cap, 10, **({} if shape else options))
    coordinates = Coordinates(make_problem(Chunks(model._spec, model._rows)))
    x = start_values(coordinates) + np.random.default_rng(0).normal(0, 0.1, coordinates.size)
    coordinates.likelihood.refine(at := coordinates.parameters(x), 1e-5)
    slope = brute_force.jacobian(lambda x: coordinates.evaluate(x).value, x, 1e-3)
    expected = -brute_force.jacobian(lambda x: coordinates.evaluate(x).gradient, x)
    sizes = np.sqrt(np.maximum(np.abs(np.diag(expected)), 1))
    np.testing.assert_allclose((coordinates.evaluate(x).gradient - slope) / sizes, 0, atol=0.003)
    found = coordinates.along(x, np.eye(len(x)), coordinates.likelihood.information(at), at_maximum=False).matrix
    np.testing.assert_allclose((found - expected) / np.outer(sizes, sizes), 0, atol=0.005)


@pytest.mark.parametrize("law", ["lognormal", "gaussian"])
def test_survreg_agrees(law):
    fit = tp.Model("y ~ treated + x", top_coded(), occurrence=False, family=law, upper=5).fit(errors="model")
    assert [fit.llf, *fit.params, *fit.bse[:3]] == pytest.approx(answers()[f"survreg {law}"], abs=2e-4)


@pytest.mark.parametrize("family", ["lognormal", "gamma", "negbin"])
def test_a_cap_does_not_shrink_effects_and_means_stay_as_recorded(family):
    data = diary(1, 600, 6, family=family, rho=0, scale_sd=0)
    data["y"] = data["y"].clip(upper=5)
    fit = tp.Model("y ~ treated + x + (1 | id)", data, scale="~ x", family=family, upper=5).fit()
    assert 0.2 < (data["y"] == 5).sum() / (data["y"] > 0).sum() < 0.45
    assert fit.params["amount", "x"] == pytest.approx(0.2, abs=3 * fit.bse["amount", "x"])
    assert fit.margins(by="treated")["estimate"].to_numpy() == pytest.approx(data.groupby("treated")["y"].mean(), 1e-3)
    assert fit.check().ok
    resampled = fit.bootstrap(19, kind="parametric", seed=1)
    assert resampled.conf_int(0.5).loc["amount", "x"].to_numpy() == pytest.approx(fit.params["amount", "x"], abs=0.04)


def test_a_group_that_is_always_at_the_cap_is_refused():
    data = diary(1, 40)
    data["y"] = np.where(data["treated"], 5 * (data["y"] > 0), data["y"].clip(upper=5))
    with pytest.raises(tp.InputError, match="too few to estimate treated from"):
        tp.Model("y ~ treated + (1 | id)", data, upper=5).fit()


@pytest.mark.parametrize("upper", [0.01, 3.0, 1e9])
def test_a_gammas_restricted_mean_is_the_integral_of_its_survival(upper):
    location, scale = np.meshgrid(np.linspace(-8, 30, 20), np.linspace(-9, 5, 15))
    shape, unit = np.exp(-scale), np.exp(location + scale)
    expected = np.exp(location) * stats.gamma.cdf(upper, shape + 1, scale=unit) + upper * stats.gamma.sf(
        upper, shape, scale=unit
    )
    np.testing.assert_allclose(gamma.FAMILY.restricted_mean(upper, location, scale), expected, rtol=1e-9)
    assert gamma.FAMILY.restricted_mean(upper, np.array(1.0), np.array(-1.0)) == pytest.approx(
        integrate.quad(lambda y: stats.gamma.sf(y, np.e), 0, min(upper, 100))[0]
    )

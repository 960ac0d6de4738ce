"""Factors that are not in the kernel's form: their derivatives, and the fits that need them."""

from dataclasses import replace

import brute_force
import numpy as np
import pytest
from engine import test_engine_integrals, test_inertia_likelihood, test_other_zeros

import twopart as tp
from studies.extensions import LOGNORMAL, with_slopes
from studies.inertia_data import diary
from twopart.estimation.ml.coordinates import Coordinates
from twopart.estimation.ml.fitting import find_peak
from twopart.estimation.ml.start import start_values
from twopart.estimation.problem import make_problem
from twopart.model.chunks import Chunks

FULL = test_engine_integrals.FULL
SCENARIOS = {
    "closed form": FULL,
    "two occurrence effects": test_engine_integrals.with_slope(FULL, "occurrence", ["occurrence", "amount", "scale"]),
    "rounded gamma": replace(FULL, family="gamma", steps=(1.0,)),
    "detection limit": test_other_zeros.LIMIT,
    "marginalised": test_other_zeros.MARGINAL,
}


def small_model(name):
    if name == "inertia":
        data = diary(np.random.default_rng(0), 8, 8)
        return tp.Model("y ~ x + (1 | id)", data, time="day", rounding=0, **test_inertia_likelihood.RANDOM)
    if name == "two blocks":
        return tp.Model("y ~ x + (1 + x || id)", replace(FULL, subjects=8).simulate(3), scale="~ (1 | id)")
    scenario = replace(SCENARIOS[name], subjects=8)
    return scenario.model(scenario.simulate(3), rounding=list(scenario.steps) or 0)


@pytest.mark.parametrize("name", [*SCENARIOS, "inertia", "two blocks"])
def test_derivatives_are_slopes_with_the_effects_in_reverse_order(name):
    model = small_model(name)
    coordinates = Coordinates(make_problem(Chunks(model._spec, model._rows)))
    coordinates._set_order(coordinates.order[::-1])
    x = start_values(coordinates) + np.random.default_rng(0).normal(0, 0.15, coordinates.size)
    coordinates.likelihood.refine(at := coordinates.parameters(x), 1e-5)
    slopes = brute_force.jacobian(lambda x: np.r_[(at := coordinates.evaluate(x)).gradient, at.value], x)
    slopes = slopes if slopes.shape[1] == len(x) else slopes.T
    sizes = np.sqrt(np.maximum(np.abs(np.diag(slopes)), 1))
    np.testing.assert_allclose((coordinates.evaluate(x).gradient - slopes[-1]) / sizes, 0, atol=0.002)
    found = coordinates.along(x, np.eye(len(x)), coordinates.likelihood.information(at), at_maximum=False).matrix
    np.testing.assert_allclose((found + slopes[:-1]) / np.outer(sizes, sizes), 0, atol=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_scale_that_is_not_there_takes_few_evaluations(seed):
    data = replace(LOGNORMAL, subjects=300).simulate(seed)
    model = tp.Model("y ~ x + (1 | id)", data, scale="~ (1 | id)")
    coordinates, peak = find_peak(model._spec, model._rows)
    assert coordinates.effects[-1].part == "scale"
    assert coordinates.likelihood.evaluations < 60
    assert peak.value == pytest.approx(model.loglike(model.fit().params), abs=0.005)


def test_many_effects_in_blocks_of_their_own_have_errors():
    scenario = replace(
        with_slopes(LOGNORMAL, occurrence=1, amount=1, scale=0), subjects=150, occasions=(20, 20), steps=(0.5,)
    )
    bars = "~ x1 + (1 + x1 || id)"
    model = tp.Model(f"y {bars}", scenario.simulate(1), occurrence=bars, scale="~ (1 | id)")
    coordinates, peak = find_peak(model._spec, model._rows)
    assert [each.block for each in coordinates.effects] != [each.block for each in coordinates.covariance.effects]
    steps = np.diag(0.3 / np.sqrt(np.diag(peak.information))) @ np.eye(len(peak.x))[peak.free]
    drops = [
        (coordinates.evaluate(peak.x - step).gradient - coordinates.evaluate(peak.x + step).gradient) @ step
        for step in steps
    ]
    np.testing.assert_allclose(drops, 2 * 0.3**2, rtol=0.25)

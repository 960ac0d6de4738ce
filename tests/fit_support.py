"""Simulated data and comparisons that the tests of maximum likelihood share."""

import numpy as np
import pytest

from studies.simulation import DIARY, Scenario

SCENARIO = Scenario(DIARY, subjects=150)
FORMULA, RANDOM_SCALE = "y ~ day + group + (1 | id)", "~ day + (1 | id)"


def diary(seed=1):
    data = SCENARIO.simulate(seed)
    return data.assign(place=np.random.default_rng(seed).choice(["home", "out", "work"], len(data)))


def engaged(data, rows):
    """With an amount on each of these rows."""
    return data.assign(y=data.y.mask(rows & (data.y == 0), 1 + data.x.abs()))


def assert_same_fit(fit, other, names=None, shift=0.0):
    """To the promised accuracy. `shift` is the expected gap in the log-likelihood, or None for any."""
    names = other.params.index if names is None else names
    if shift is not None:
        assert fit.llf == pytest.approx(other.llf + shift, abs=2e-3)
    errors = other.bse[names].to_numpy()
    np.testing.assert_allclose((fit.params[names].to_numpy() - other.params[names].to_numpy()) / errors, 0, atol=0.02)
    np.testing.assert_allclose(fit.bse[names], errors, rtol=0.01)


def assert_at_a_peak(model, fit):
    """Along a few random directions of the coefficients and variances, the log-likelihood is level and highest."""
    free = (status(fit) == "free").to_numpy() & ~fit._estimate.layout.is_correlation
    axes = fit._estimate.errors.axes * free[:, None]
    for direction in np.random.default_rng(0).normal(size=(2, axes.shape[1])):
        step = 0.2 * axes @ direction / np.linalg.norm(direction)
        behind, ahead = (model.loglike(fit.params + side * step) for side in (-1, 1))
        # The slope is the distance from the peak, in standard errors.
        assert abs(ahead - behind) / 0.4 < 0.05
        assert max(ahead, behind) < fit.llf + 0.01


def status(fit):
    return fit.tidy().set_index(["part", "term"]).status


def said(fit):
    return " ".join(fit.notes)

"""Units, origins, row order and ids change nothing, and what cannot be estimated spoils nothing else."""

import numpy as np
import pandas as pd
import pytest
from fit_support import FORMULA, RANDOM_SCALE, assert_same_fit, diary, said, status

import twopart as tp

DATA = diary()


def fit_with(terms, data, **options):
    """With these terms in all parts and a between model."""
    formulas = {"scale": f"~ {terms} + (1 | id)", "between": {"amount": f"~ {terms}"}}
    return tp.Model(f"y ~ {terms} + (1 | id)", data, **formulas, **options).fit()


def slopes(fit):
    return [name for name in fit.params.index if name[1] != "Intercept"]


@pytest.mark.parametrize(("unit", "origin"), [(1e7, 5e9), (1e-9, 0), (-1, 2020)])
def test_units_and_origins_of_a_covariate(unit, origin):
    fit, moved = fit_with("x", DATA), fit_with("x", DATA.assign(x=DATA.x * unit + origin))
    assert moved.llf == pytest.approx(fit.llf, abs=1e-5)
    factors = [unit if term == "x" else 1 for _, term in slopes(fit)]
    np.testing.assert_allclose(moved.params[slopes(fit)] * factors, fit.params[slopes(fit)], atol=1e-4)
    np.testing.assert_allclose(moved.bse[slopes(fit)] * np.abs(factors), fit.bse[slopes(fit)], rtol=1e-3)


def test_the_calendar_year_and_its_square():
    data = DATA.assign(year=DATA.groupby("id").cumcount() - 3)
    fit, moved = (fit_with("year + I(year**2)", each) for each in (data, data.assign(year=data.year + 2020)))
    assert not moved.notes
    assert_same_fit(moved, fit, [name for name in slopes(fit) if name[1] != "year"])


def test_the_units_and_origin_of_a_random_slope():
    data = DATA.assign(y=DATA.y * np.exp(0.4 * DATA.x * DATA.age))
    fit, moved = (tp.Model("y ~ x + (x | id)", each).fit() for each in (data, data.assign(x=1e3 * data.x + 2e6)))
    assert moved.llf == pytest.approx(fit.llf, abs=1e-3)
    name = ("between_amount", "x | id")
    assert moved.params[name] == pytest.approx(fit.params[name] - 2 * np.log(1e3), abs=1e-3)
    assert moved.bse[name] == pytest.approx(fit.bse[name], rel=0.01)
    assert not moved.notes


@pytest.mark.parametrize("family", ["lognormal", "gamma", "normal"])
@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_units_of_the_amounts(family, unit):
    fit, moved = (fit_with("day", each, family=family) for each in (DATA, DATA.assign(y=DATA.y * unit)))
    free = [name for name in slopes(fit) if name[0] != "amount" or family != "normal"]
    assert_same_fit(moved, fit, free, shift=-(DATA.y > 0).sum() * np.log(unit))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.sample(frac=1, random_state=0),
        lambda data: data.assign(id=[f"p{7919 * each % 1009}" for each in data.id]),
        lambda data: data.assign(id=pd.Categorical(-data.id / 4)),
        lambda data: data.set_axis(data.id % 3),
    ],
)
@pytest.mark.parametrize("data", [DATA, DATA.assign(y=np.ceil(2 * DATA.y) / 2)], ids=["plain", "rounded"])
def test_row_order_ids_and_the_index(change, data):
    pd.testing.assert_frame_equal(fit_with("day", change(data)).tidy(), fit_with("day", data).tidy(), atol=1e-4)


@pytest.mark.parametrize(
    ("column", "reason"),
    [(2 * DATA.x - DATA.day, "follows from x and day"), (3.0, "is the same"), (0.0, "zero on every row")],
)
def test_a_collinear_or_constant_column(column, reason):
    fit, without = fit_with("x + day + extra", DATA.assign(extra=column)), fit_with("x + day", DATA)
    assert_same_fit(fit, without)
    assert fit.aic == pytest.approx(without.aic)
    assert fit.tidy().query("term == 'extra'").drop(columns=["part", "term", "status"]).isna().all(axis=None)
    assert len(fit.notes) == 4
    assert all("extra cannot be estimated" in note and reason in note for note in fit.notes)


def test_an_empty_cell():
    data = DATA[(DATA.place != "work") | (DATA.day == 0)]
    fit = tp.Model("y ~ place * day + (1 | id)", data).fit()
    without = tp.Model("y ~ place + day + both + (1 | id)", data.assign(both=(data.place == "out") * data.day)).fit()
    assert_same_fit(fit, without, [name for name in without.params.index if name[1] != "both"])
    assert "place[T.work]:day cannot be estimated" in said(fit)


@pytest.mark.parametrize("level", ["home", "work"], ids=["reference", "other"])
def test_a_level_without_amounts(level):
    options = {"formula": "y ~ place + day + (1 | id)", "scale": "~ place + (1 | id)"}
    model = tp.Model(data=DATA.assign(y=DATA.y * (DATA.place != level)), **options)
    fit, without = model.fit(), tp.Model(data=DATA[DATA.place != level], **options).fit()
    assert_same_fit(fit, without, [name for name in without.params.index if name[0] != "occurrence"])
    assert status(fit)["amount", f"place[T.{level}]"] == status(fit)["scale", f"place[T.{level}]"] == "aliased"
    assert "Separation" in said(fit)


def test_gaps_in_different_parts_drop_only_their_rows():
    data = DATA.assign(x=DATA.x.mask(DATA.index % 11 == 0), day=DATA.day.mask(DATA.index % 13 == 0))
    data = data.assign(y=data.y.mask(data.index % 17 == 0), age=data.age.mask(data.id == 3))
    options = {"occurrence": "~ x + (1 | id)", "scale": RANDOM_SCALE, "between": {"amount": "~ age"}}
    fit, complete = (tp.Model(FORMULA, each, **options).fit() for each in (data, data.dropna()))
    assert (fit.nobs, fit.n_groups) == (len(data.dropna()), 149)
    assert_same_fit(fit, complete)

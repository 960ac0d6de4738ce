"""What cannot be fitted is refused, with the cause."""

import numpy as np
import pandas as pd
import pytest
from fit_support import FORMULA, RANDOM_SCALE, diary

import twopart as tp

DATA = diary()
_ROW = DATA.query("y > 0").index[3]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.assign(y=DATA.y - 1), {}, "y is negative"),
        (DATA.drop(columns="day"), {}, "day"),
        (DATA.assign(y=DATA.y + 1), {}, "no zeros.*occurrence=False"),
        (DATA.assign(y=0.0), {}, "only zeros"),
        (DATA, {"formula": "y ~ day + (1 | id"}, "formula"),
        (DATA.assign(day=DATA.day.mask(DATA.index == 7, np.inf)), {}, "day.*inf"),
        (DATA.assign(y=DATA.y.mask(DATA.index == 7, np.inf)), {}, "y.*inf"),
        (DATA, {"upper": 5}, "y is above upper=5"),
        (DATA.assign(id=1), {}, "same id"),
        (DATA.groupby("id").head(1), {}, "No id has more than one row.*occurrence"),
        (DATA.groupby("id").head(1), {"formula": "y ~ day", "scale": RANDOM_SCALE}, "random scale effect cannot"),
        (DATA.assign(y=(DATA.id % 3 > 0) * np.exp(DATA.x)), {}, "either only zeros or no zeros"),
        (DATA.assign(y=(DATA.y > 0) * (1 + DATA.id % 5)), {}, "never vary within any one id"),
        (DATA, {"formula": "y ~ group + (1 + group | id)"}, "slope of group.*between="),
        (DATA.assign(one=2.0), {"formula": "y ~ day + (1 + one | id)"}, "slope of one.*constant"),
        (DATA.groupby(DATA.y > 0).head(3), {"formula": "y ~ x + exposure"}, "as many coefficients"),
    ],
)
def test_input_errors(data, options, message):
    with pytest.raises(tp.InputError, match=message):
        tp.Model(data=data, **{"formula": FORMULA, **options}).fit()


_RARE = {"formula": "y ~ rare", "occurrence": "~ 1", "scale": "~ rare"}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.assign(y=np.exp(DATA.x) * (DATA.y > 0)), {"formula": "y ~ x + (1 | id)"}, "fits y exactly"),
        (DATA.assign(rare=1.0 * (DATA.index == _ROW)), _RARE, r"fits 1 of the amounts exactly.*\(rare\)"),
        (DATA.assign(y=(DATA.y > 0) * (1 + (DATA.x > 1))), {"scale": RANDOM_SCALE}, "within their rounding"),
        (DATA.assign(y=((DATA.id % 3 > 0) & (DATA.index != 8)) * np.exp(DATA.x)), {}, "random occurrence effect grows"),
        (
            DATA.assign(y=DATA.y.mask((DATA.id < 90) & (DATA.y > 0), 2.0)),
            {"scale": RANDOM_SCALE, "rounding": 0},
            r'identical within \d+ subjects \(id .*rounding="auto"',
        ),
        (
            DATA.assign(y=DATA.y.mask(DATA.index == _ROW, 1e15)),
            {"scale": RANDOM_SCALE, "family": "normal"},
            r"y = 1e\+15 \(id \d+\) is far beyond",
        ),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_likelihood_without_a_maximum(data, options, message):
    with pytest.raises(tp.FitError, match=message):
        tp.Model(data=data, **{"formula": FORMULA, **options}).fit()


def test_a_coefficient_for_each_of_100000_subjects():
    data = pd.DataFrame({"id": np.arange(200_000) // 2, "y": np.arange(200_000) % 3})
    with pytest.raises(tp.InputError, match=r"id.*100,000"):
        tp.Model("y ~ C(id)", data)

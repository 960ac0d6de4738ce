import numpy as np
import pandas as pd
import pytest

import twopart as tp
from twopart import datasets


@pytest.mark.parametrize("name", ["leisure", "tv"])
def test_a_fit_recovers_the_true_values(name):
    data, arguments, truth = (getattr(datasets, name + suffix)() for suffix in ("", "_model", "_params"))
    fit = tp.Model(data=data, **arguments).fit()
    pd.testing.assert_index_equal(fit.params.index, truth.index)
    z = (fit.params - truth) / fit.bse
    assert z.abs().max() < 3.5
    assert 0.6 < z.std() < 1.4


def test_leisure_has_the_papers_sample():
    data = datasets.leisure()
    people = data.groupby("id")[["female", "age", "weekend"]].mean()
    assert len(people) == 1031
    assert len(data) / 1031 == pytest.approx(7.0, abs=0.1)
    assert list(people.mean()) == pytest.approx([0.544, 47.4, 0.23], rel=0.06)
    assert people["age"].std() == pytest.approx(13.2, abs=0.7)
    assert people["age"].between(20, 74).all()


def test_tv_has_the_papers_figures_in_base_ten():
    assert datasets.tv()["id"].nunique() == 782
    params, ten = tp.Model("hours ~ age_c + (1 | id)", datasets.tv(3000)).fit().params, np.log(10)
    assert list(params["amount"] / ten) == pytest.approx([0.17, 0.005], rel=0.15)
    variances = np.exp([params["between_amount", "Intercept"], params["scale", "Intercept"]]) / ten**2
    assert list(variances) == pytest.approx([0.08, 0.06], abs=0.015)


@pytest.mark.parametrize("make", [datasets.leisure, datasets.tv])
def test_seeds_and_sizes(make):
    pd.testing.assert_frame_equal(make(20), make(20))
    assert not make(20).equals(make(20, seed=2))
    assert len(make(1, 1)) == 1
    assert make(3, 30)["day"].max() == 30
    with pytest.raises(tp.InputError, match="subjects"):
        make(0)

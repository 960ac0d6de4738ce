import brute_force
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import twopart as tp
from studies.simulation import DIARY, Scenario

NORMAL = {"family": "normal", "occurrence": False}


def balanced(subjects, days, between, seed=1):
    random = np.random.default_rng(seed)
    y = np.sqrt(between) * random.normal(size=(subjects, 1)) + random.normal(size=(subjects, days))
    return pd.DataFrame({"id": np.repeat(range(subjects), days), "y": y.ravel()})


@pytest.mark.parametrize("kind", ["subject", "parametric"])
def test_the_bootstrap_error_of_a_mean_is_that_of_the_subjects_means(kind):
    data = balanced(80, 5, 1.0)
    found = tp.Model("y ~ (1 | id)", data, **NORMAL).fit().bootstrap(499, kind, seed=1)
    error = data.groupby("id").y.mean().std(ddof=0) / np.sqrt(80)
    assert found.bse["amount", "Intercept"] == pytest.approx(error, rel=3 / np.sqrt(2 * 499))
    # Had a subject drawn twice been taken for one, the variance between subjects would come out too high.
    assert np.abs((found.draws.mean() - found.params) / found.bse).max() < 0.3
    np.testing.assert_allclose(found.conf_int(0.9), np.quantile(found.draws, [0.05, 0.95], axis=0, method="weibull").T)
    assert "499 fitted, 0 failed; seed 1" in found.summary()


def test_a_variance_that_may_be_zero_has_an_open_interval():
    found = tp.Model("y ~ (1 | id)", balanced(30, 3, 0.1), **NORMAL).fit().bootstrap(99, seed=1)
    low, high = found.conf_int().loc["between_amount", "Intercept"]
    assert low == -np.inf
    assert np.isfinite(high)
    assert "-inf" in found.summary()
    with pytest.raises(tp.InputError, match="at least 199 replicates"):
        found.conf_int(0.99)


def test_replicates_that_lack_the_reference_level_say_nothing_of_its_contrasts():
    data = balanced(30, 4, 1.0).assign(
        site=lambda frame: np.where(frame.id == 0, "a", np.where(frame.id % 2, "b", "c"))
    )
    data["y"] += 100 * (data.site == "a")
    found = tp.Model("y ~ site + (1 | id)", data, **NORMAL).fit().bootstrap(60, seed=1)
    assert found.draws["amount", "Intercept"].min() > 90
    assert found.draws["amount", "site[T.b]"].max() < -90
    assert 20 < found.tidy().replicates[0] < 55


def test_failed_replicates_are_counted():
    data = balanced(12, 1, 1.0)
    data = pd.concat([data, data[:2].assign(y=data.y[:2] + 0.3)])
    found = tp.Model("y ~ (1 | id)", data, **NORMAL).fit().bootstrap(60, seed=1)
    assert 0 < found.failed == found.draws.isna().all(axis=1).sum()
    assert "No id has more than one row" in found.summary()


def test_the_bootstrap_test_of_a_variance_is_the_exact_f_test():
    data = balanced(8, 4, 0.05, seed=3).sample(frac=1, random_state=0)
    small, large = (tp.Model(formula, data, **NORMAL).fit() for formula in ("y ~ 1", "y ~ (1 | id)"))
    exact = stats.f_oneway(*(own.y for _, own in data.groupby("id"))).pvalue
    found = large.bootstrap_test(small, 400, seed=1)
    assert 0.02 < exact < 0.35
    assert found.p_value == pytest.approx(exact, abs=3 * found.mc_error)
    assert found.chi2 == pytest.approx(2 * (large.llf - small.llf))
    np.testing.assert_array_equal(small.bootstrap_test(large, 19, seed=1).draws, found.draws[:19])


def test_leaving_out_each_subject_against_the_multivariate_normal():
    data = balanced(12, 3, 2.0)
    y = data.y.to_numpy().reshape(12, 3)

    def density(x, rows):
        return stats.multivariate_normal.logpdf(rows, np.full(3, x[0]), np.exp(x[1]) * np.eye(3) + np.exp(x[2]))

    def held_out(k):
        return density(optimize.minimize(lambda x: -density(x, np.delete(y, k, 0)).sum(), np.zeros(3)).x, y[k])

    mixed = np.array([held_out(k) for k in range(12)])
    plain = np.array([stats.norm.logpdf(y[k], *stats.norm.fit(np.delete(y, k, 0))).sum() for k in range(12)])
    fits = [tp.Model(formula, data, subject="id", **NORMAL).fit() for formula in ("y ~ 1", "y ~ (1 | id)")]
    table = tp.cross_validate(*fits, folds=12, names=["plain", "mixed"])
    np.testing.assert_allclose(table.elpd, [plain.sum(), mixed.sum()], atol=0.01)
    assert table.versus["plain"] == "mixed"
    assert table.difference_error["plain"] == pytest.approx(np.sqrt(12) * (plain - mixed).std(ddof=1), abs=0.01)


def test_two_folds_of_a_two_part_model_against_brute_force():
    scenario = Scenario(DIARY, 60).changed(between_scale={}, correlation={"occurrence ~ amount": 0.4})
    data = scenario.simulate(2)
    in_first = (np.random.default_rng(5).permutation(60) % 2 == 0)[data.id]
    halves = [data[in_first], data[~in_first]]
    expected = sum(
        brute_force.loglike(brute_force.moved(scenario, scenario.model(fitted).fit().params), held_out)
        for fitted, held_out in (halves, halves[::-1])
    )
    assert tp.cross_validate(scenario.model(data).fit(), folds=2, seed=5).elpd.iloc[0] == pytest.approx(
        expected, abs=0.02
    )


def test_subjects_that_other_folds_know_nothing_about():
    data = Scenario(DIARY, 30).simulate(1)
    data["rare"] = 1.0 * (data.id == data.id[data.y > 0].iloc[0])
    fits = [tp.Model(formula, data, occurrence="~ 1").fit() for formula in ("y ~ (1 | id)", "y ~ rare + (1 | id)")]
    table = tp.cross_validate(*fits, folds=3, seed=1)
    assert list(table.subjects) == [29, 29]
    assert "could not score 1 subject" in table.note.iloc[1]

    data["sure"] = 1.0 * ((data.y > 1) | (data.index == data.index[data.y == 0][0]))
    table = tp.cross_validate(tp.Model("y ~ (1 | id)", data, occurrence="~ sure").fit(), folds=3, seed=1)
    assert table.elpd.iloc[0] == -np.inf
    assert "separation" in table.note.iloc[0]


def test_refusals():
    data = Scenario(DIARY, 30).simulate(1)
    first, second, rows = (tp.Model(text, data).fit() for text in ("y ~ x + (1 | id)", "y ~ age + (1 | id)", "y ~ x"))
    clustered = tp.Model("y ~ x", data, subject="id").fit()
    for call, message in [
        (lambda: first.bootstrap(5), "replicates must be"),
        (lambda: first.bootstrap(kind="wild"), "Choose from"),
        (lambda: clustered.bootstrap(kind="parametric"), "bootstrap by subject"),
        (lambda: first.bootstrap_test(second), "special case"),
        (lambda: first.bootstrap_test(clustered), "clustered errors"),
        (lambda: first.bootstrap_test("y ~ 1"), "takes results"),
        (lambda: tp.cross_validate(first, folds=31), "from 2 to 30"),
        (lambda: tp.cross_validate(first, rows), "same subjects"),
        (lambda: tp.cross_validate(first, tp.Model("y ~ (1 | id)", data[7:]).fit()), "different rows"),
        (lambda: tp.cross_validate([first, second]), "one in each argument"),
    ]:
        with pytest.raises(tp.InputError, match=message):
            call()

import re

import numpy as np
import pytest
from bayes_support import RANDOM_SCALE, assert_follows, density_of, diary, prior_of
from brute_force import jacobian
from scipy import stats

import twopart as tp
from twopart.estimation.bayes.density import find_mode
from twopart.estimation.objective.likelihood import Likelihood
from twopart.estimation.objective.objective import Evaluation, Information
from twopart.priors import LKJ, Earlier, HalfNormal, HalfT, Normal, StudentT, Uniform

DATA = diary()
THREE_PARTS = tp.Model("y ~ day + (1 | id)", DATA, scale=RANDOM_SCALE, upper=60)
SLOPES = tp.Model("y ~ x + (1 + x | id)", DATA.assign(x=DATA.x + 3), between={"amount": "~ group"})
BOUNDED = {
    ("amount", "day"): Normal(0, 1, upper=0.1),
    "occurrence": StudentT(4, 0, 2, lower=-1, upper=2),
    "sd_scale": Uniform(0.2, 0.6),
}


def sd(draws, part, term="Intercept"):
    return np.exp(draws[f"between_{part}", term] / 2)


def correlation_law(eta, effects):
    shape = eta - 1 + effects / 2
    return stats.beta(shape, shape, -1, 2)


def printed_law(text):
    name, first, second = re.match(r"(\w+)\(([^,]+), ([^)]+)\)", text).groups()
    if name == "HalfT":
        return lambda x: 2 * stats.t(float(first), 0, float(second)).cdf(x) - 1
    assert name == "Normal"
    return stats.norm(float(first), float(second)).cdf


@pytest.mark.parametrize(
    ("model", "priors"),
    [
        (THREE_PARTS, {"correlation": LKJ(3.5)}),
        (THREE_PARTS, "paper"),
        (THREE_PARTS, BOUNDED),
        (THREE_PARTS, "earlier"),
        (SLOPES, None),
        (SLOPES, "paper"),
        (SLOPES, {"sd_amount": HalfT(4, 1)}),
        (tp.Model("y ~ x + (1 + x || id)", DATA, correlated=False), "paper"),
    ],
)
def test_the_gradient_is_that_of_the_density(model, priors):
    priors = Earlier(model.fit()._estimate, 0.3) if priors == "earlier" else priors
    density = density_of(model, priors)[0]
    mode, covariance = find_mode(density, 1e-6, lambda x: None)
    x = np.random.default_rng(0).multivariate_normal(mode, covariance)
    density.likelihood.refine(density.parameters(x), 1e-6)
    assert density(x).gradient == pytest.approx(jacobian(lambda x: density(x).value, x), rel=1e-4, abs=1e-3)


@pytest.fixture(params=["exact", "sampled"])
def draws_of(request, monkeypatch):
    """A prior's draws, either as the prior predictive makes them or by sampling with a flat likelihood."""
    if request.param == "exact":
        return lambda model, priors: prior_of(model, priors)[0]

    def flat(self, parameters, **_):
        return Evaluation(0.0, np.zeros(len(parameters)), np.zeros((len(parameters),) * 2))

    def no_information(self, parameters):
        return Information(np.zeros((len(parameters),) * 2), np.zeros(len(parameters)), np.eye(len(parameters)))

    def zeros(self, parameters, **_):
        return np.zeros(len(parameters)), np.zeros((len(parameters), 0))

    monkeypatch.setattr(Likelihood, "evaluate", flat)
    monkeypatch.setattr(Likelihood, "values", zeros)
    monkeypatch.setattr(Likelihood, "information", no_information)
    return lambda model, priors: model.sample(700, 2, 1, priors).draws


def test_stated_priors_are_scipys_distributions(draws_of):
    priors = {
        "occurrence": StudentT(4, 1, 2),
        ("occurrence", "day"): Uniform(-30, 50),
        ("amount", "Intercept"): Normal(1, 2, lower=0.5, upper=6),
        ("amount", "day"): Normal(0, 1, lower=3),
        ("between_amount", "Intercept"): Normal(-1, 0.7),
        "scale": HalfNormal(2),
        "sd_occurrence": HalfT(3, 2),
        "sd_scale": Uniform(0, 5),
        "correlation": LKJ(1),
    }
    draws = draws_of(THREE_PARTS, priors)
    assert_follows(draws["occurrence", "Intercept"], stats.t(4, 1, 2).cdf)
    assert_follows(draws["occurrence", "day"], stats.uniform(-30, 80).cdf)
    assert_follows(draws["amount", "Intercept"], stats.truncnorm(-0.25, 2.5, 1, 2).cdf)
    assert_follows(draws["amount", "day"], stats.truncnorm(3, np.inf).cdf)
    assert_follows(draws["between_amount", "Intercept"], stats.norm(-1, 0.7).cdf)
    assert_follows(draws["scale", "Intercept"], stats.halfnorm(0, 2).cdf)
    assert_follows(sd(draws, "occurrence"), printed_law("HalfT(3, 2)"))
    assert_follows(sd(draws, "scale"), stats.uniform(0, 5).cdf)
    for _, correlation in draws["correlation"].items():
        assert_follows(correlation, correlation_law(1, 3).cdf)


def test_a_slopes_priors_are_on_the_users_scale(draws_of):
    priors = {("sd_amount", "x"): HalfNormal(0.3), "between_amount": Normal(0.5, 1), "correlation": LKJ(4)}
    draws = draws_of(SLOPES, priors)
    assert_follows(sd(draws, "amount", "x | id"), stats.halfnorm(0, 0.3).cdf)
    for term in ("Intercept", "group"):
        assert_follows(draws["between_amount", term], stats.norm(0.5, 1).cdf)
    for _, correlation in draws["correlation"].items():
        assert_follows(correlation, correlation_law(4, 3).cdf)


@pytest.mark.parametrize("correlated", [True, False])
def test_the_papers_priors(correlated):
    model = tp.Model("y ~ day + (1 | id)", DATA, scale=RANDOM_SCALE, upper=60, correlated=correlated)
    draws, printed = prior_of(model, "paper")
    size = 3 if correlated else 1
    assert_follows(draws["amount", "Intercept"], stats.truncnorm(-np.inf, np.log(60) / 10, 0, 10).cdf)
    assert_follows(draws["occurrence", "day"], stats.norm(0, 10).cdf)
    assert list(printed.values())[-1].startswith(f"InverseWishart({max(size, 2)} df")
    matrices = stats.invwishart(max(size, 2), np.eye(size)).rvs(50_000, random_state=0).reshape(-1, size, size)
    for part in ("occurrence", "amount", "scale"):
        assert_follows(sd(draws, part) ** 2, stats.ecdf(matrices[:, 0, 0]).cdf.evaluate)
    if correlated:
        expected = stats.ecdf(matrices[:, 0, 1] / np.sqrt(matrices[:, 0, 0] * matrices[:, 1, 1])).cdf.evaluate
        for _, correlation in draws["correlation"].items():
            assert_follows(correlation, expected)


def test_the_papers_density_is_scipys_with_its_jacobian():
    density = density_of(THREE_PARTS, "paper")[0]
    problem, random, gaps = density.space.problem, np.random.default_rng(0), []
    density.likelihood.evaluate = lambda parameters, **_: Evaluation(0.0, np.zeros(len(parameters)))

    def stated(x):
        """The coefficients, and the covariance's lower triangle."""
        values = problem.reported(density.parameters(x))
        sds = np.exp(values[5:8] / 2)
        return np.r_[
            values[:5], (problem.layout.covariance.correlations(values) * np.outer(sds, sds))[np.tril_indices(3)]
        ]

    for x in random.normal(0, 0.5, (5, density.space.size)):
        lower = np.zeros((3, 3))
        lower[np.tril_indices(3)] = stated(x)[5:]
        expected = stats.invwishart(3, np.eye(3)).logpdf(lower + np.tril(lower, -1).T)
        expected += stats.norm(0, 10).logpdf(stated(x)[:5]).sum() + np.linalg.slogdet(jacobian(stated, x))[1]
        gaps.append(density(x).value - expected)
    assert np.ptp(gaps) < 1e-6


def test_the_papers_bound_comes_only_from_upper():
    assert prior_of(tp.Model("y ~ 1", DATA), "paper")[1]["amount", "Intercept"] == "Normal(0, 10)"


def test_printed_defaults_are_true_to_their_draws():
    data = DATA.assign(x=DATA.x + 3, years=40 + 10 * DATA.age + 5 * DATA.x)
    model = tp.Model("y ~ x + years + (1 + x | id)", data, scale="~ 0 + arm", between={"occurrence": "~ 0 + arm"})
    (draws, printed), positive = prior_of(model), data[data.y > 0]
    for name in [("amount", "x"), ("amount", "years"), ("occurrence", "years"), ("scale", "arm[b]")]:
        assert_follows(draws[name], printed_law(printed[name]))
    for part, rows in (("amount", positive), ("occurrence", data)):
        assert printed[part, "Intercept"].endswith("at the covariates' means")
        assert_follows(draws[part] @ [1, rows.x.mean(), rows.years.mean()], printed_law(printed[part, "Intercept"]))

    average = draws["between_occurrence"] @ [1 - data.group.mean(), data.group.mean()]
    assert_follows(np.exp(average / 2), printed_law(printed["sd_occurrence", "Intercept"]))
    assert printed["between_occurrence", "arm[a]"].endswith("from the groups' average")
    assert_follows(
        draws["between_occurrence", "arm[a]"] - average, printed_law(printed["between_occurrence", "arm[a]"])
    )

    intercept, slope = sd(draws, "amount"), sd(draws, "amount", "x | id") * data.x.mean()
    at_mean = np.sqrt(intercept**2 + slope**2 + 2 * intercept * slope * draws["correlation", "amount ~ amount[x]"])
    assert printed["sd_amount", "Intercept"].endswith("at the covariates' means")
    assert_follows(at_mean, printed_law(printed["sd_amount", "Intercept"]))
    assert_follows(sd(draws, "amount", "x | id"), printed_law(printed["sd_amount", "x"]))


def test_a_prior_on_one_group_leaves_the_others_default_near_the_data():
    data = DATA.assign(y=DATA.y + 500)
    model = tp.Model("y ~ 0 + arm", data, occurrence=False, family="normal")
    draws, printed = prior_of(model, {("amount", "arm[a]"): Normal(500, 10)})
    assert draws["amount", "arm[b]"].mean() == pytest.approx(data.y.mean(), abs=5)
    assert_follows(draws["amount", "arm[b]"], printed_law(printed["amount", "arm[b]"]))


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        (lambda: {"amount": Normal(0, np.inf)}, "improper"),
        (lambda: {"amount": Uniform(0, np.inf)}, "improper"),
        (lambda: {"amount": StudentT(0, 0, 1)}, "improper"),
        (lambda: {"correlation": LKJ(0)}, "improper"),
        (lambda: {"amount": Normal(0, 1, lower=2, upper=1)}, "must be below"),
        (lambda: {"amuont": Normal(0, 1)}, "Did you mean 'amount'"),
        (lambda: {("amount", "dya"): Normal(0, 1)}, r"Did you mean \('amount', 'day'\)"),
        (lambda: {("correlation", "amount ~ scale"): Normal(0, 1)}, "other than a single correlation"),
        (lambda: {"correlation": Normal(0, 1)}, "LKJ"),
        (lambda: {"amount": stats.norm()}, "twopart.priors"),
        (lambda: {"sd_amount": Normal(0, 1)}, "negative SD"),
        (lambda: "flat", "priors must be"),
        (lambda: Earlier(THREE_PARTS.fit(), 1.0), "improper"),
        (lambda: Earlier("fit"), "must be a fit or a posterior"),
        (lambda: tp.Model("y ~ day", DATA, family="gamma").fit(), "family 'gamma'"),
    ],
)
def test_unusable_priors_are_refused(priors, message):
    with pytest.raises(tp.InputError, match=message):
        THREE_PARTS.sample(priors=priors())


def test_prior_predictive_draws_follow_the_priors_and_the_rows():
    data = DATA.sample(frac=1, random_state=0)
    priors = {
        "occurrence": Normal(1, 0.001),
        "amount": Normal(2, 0.3),
        ("amount", "day"): Normal(5, 0.001),
        "scale": Normal(-1, 0.001),
        ("between_amount", "Intercept"): Normal(-2, 0.001),
    }
    model = tp.Model("y ~ day + (1 | id)", data, occurrence="~ 1")
    found = model.prior_predictive(400, 1, priors)
    assert found.index.equals(data.index)
    assert found.equals(model.prior_predictive(400, 1, priors))
    assert (found > 0).mean(axis=None) == pytest.approx(stats.logistic.cdf(1), abs=0.005)
    logs = np.log(found[found > 0]).sub(5 * data.day, axis=0).to_numpy()
    assert np.nanmean(logs) == pytest.approx(2, abs=4 * 0.3 / 20)
    assert np.nanvar(logs) == pytest.approx(0.3**2 + np.exp(-1) + np.exp(-2), abs=4 * 0.3**2 * np.sqrt(2 / 400))


@pytest.mark.parametrize("priors", [None, "paper"])
def test_prior_predictive_draws_of_wide_priors_stay_in_range(priors):
    found = THREE_PARTS.prior_predictive(50, 1, priors).to_numpy()
    assert found.shape == (len(DATA), 50)
    assert ((found >= 0) & (found <= 60)).all()


BEFORE, NOW = tp.datasets.leisure(300, seed=2), tp.datasets.leisure(200)
BY_WEEKEND = "hours ~ weekend + age + (1 | id)"


@pytest.mark.parametrize(
    ("changes", "family", "named"),
    [
        ({"hours": 60 * BEFORE.hours}, "lognormal", r"Intercept \(amount\).*hours is in other units"),
        ({"hours": BEFORE.hours / 60}, "normal", r"\((amount|scale)\).*hours.* in other units"),
        ({"weekend": 100 * BEFORE.weekend}, "lognormal", r"weekend \(.*weekend is in other units"),
    ],
)
def test_an_earlier_result_in_other_units_is_refused(changes, family, named):
    earlier = tp.Model(BY_WEEKEND, BEFORE.assign(**changes), family=family).fit()
    for priors in (earlier, Earlier(earlier, discount=0.5)):
        with pytest.raises(tp.InputError, match=f"contradicts these data.*{named}"):
            tp.Model(BY_WEEKEND, NOW, family=family).sample(priors=priors)


def test_an_earlier_study_of_other_people_is_a_prior():
    other = BEFORE.assign(hours=BEFORE.hours * 2 * np.exp(-0.5 * BEFORE.weekend), age=20 + BEFORE.age / 3)
    earlier, model, name = tp.Model(BY_WEEKEND, other).fit(), tp.Model(BY_WEEKEND, NOW), ("amount", "weekend")
    assert model.fit().params[name] - earlier.params[name] > 8 * earlier.bse[name]
    assert earlier.params[name] < model.sample(300, 2, 1, earlier).params[name] < model.fit().params[name]

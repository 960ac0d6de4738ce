"""A Dask frame on several worker processes gives the fit that the same rows give in memory."""

import os
import pickle
import re
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from peer_support import survey

import twopart as tp
from studies.extensions import LOGNORMAL, with_slopes
from twopart.estimation.objective.likelihood import Likelihood, UserLikelihood
from twopart.model.chunks import Chunks
from twopart.runtime import sharded_numbers as numbers
from twopart.saving.encoding import Encoder

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

FULL = {"formula": "hours ~ within(weekend) + center(age) + (1 | id)", "scale": "~ female + (1 | id)"}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    options["scheduler_kwargs"]["dashboard"] = False
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options)
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def diary():
    """In no order, so that nearly every subject has rows in every partition."""
    data = tp.datasets.leisure(300, seed=3).sample(frac=1, random_state=1).reset_index(drop=True)
    return data.assign(age=data["age"].mask(data.index % 97 == 0))


def spread(data, partitions=3):
    return dd.from_pandas(data, npartitions=partitions, sort=False)


def assert_close(ours, theirs):
    """For the plain values of a specification."""
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    else:
        assert ours == (pytest.approx(theirs, rel=1e-10, abs=1e-12) if isinstance(ours, float) else theirs)


def assert_same_specification(ours, theirs):
    assert_close(Encoder().encode(ours), Encoder().encode(theirs))


def assert_same_fit(fit, expected):
    """Subjects share nodes with other neighbours, so the two differ by their quadrature errors."""
    assert_same_specification(fit._estimate.spec, expected._estimate.spec)
    assert (fit._estimate.sample, fit.notes) == (expected._estimate.sample, expected.notes)
    assert fit._estimate.status == expected._estimate.status
    assert fit.llf == pytest.approx(expected.llf, abs=0.03 if fit._estimate.spec.rounding.steps else 0.003)
    assert ((fit.params - expected.params) / expected.bse).abs().max() < 0.02
    assert_allclose(fit.bse, expected.bse, rtol=0.01)


def test_codes_and_duplicates_are_found_across_partitions(client, diary):
    data = diary.assign(age=diary["age"].mask(diary["id"] % 50 == 0, 999))
    data = pd.concat([data, data.iloc[:40]], ignore_index=True)
    notes = tp.Model("hours ~ age + (1 | id)", data)._spec.data_notes
    assert len(notes) == 2
    assert tp.Model("hours ~ age + (1 | female:id)", spread(data))._spec.data_notes == notes
    assert not tp.Model("hours ~ (1 | id)", spread(diary[["id", "female", "hours"]]))._spec.data_notes
    with pytest.raises(tp.InputError, match="hours is 999 in 5 rows"):
        tp.Model("hours ~ (1 | id)", spread(diary.assign(hours=diary["hours"].mask(diary.index % 500 == 0, 999))))


def test_subjects_that_span_files(client, diary, tmp_path):
    data = diary.assign(hours=np.ceil(2 * diary["hours"]) / 2, id="p" + diary["id"].astype(str))
    for day, rows in data.groupby(data["day"] // 3):
        rows.to_csv(tmp_path / f"days-{day}.csv", index=False)
    arguments = FULL | {"between": {"amount": "~ female"}}
    model, expected = (
        tp.Model(data=dd.read_csv(tmp_path / "*.csv"), **arguments),
        tp.Model(data=data, **arguments).fit(),
    )
    fit = model.fit()
    assert_same_fit(fit, expected)
    assert fit._estimate.spec.rounding.steps == (0.5,)
    assert model.loglike(fit.params) == pytest.approx(expected.llf, abs=0.03)
    assert f"{fit.nobs:,} rows" in repr(model)

    assert "steps of 0.5" in str(fit.summary())
    assert len(tp.compare(fit, tp.Model("hours ~ (1 | id)", data.dropna()).fit())) == 2
    fit.save(tmp_path / "fit.twopart")
    new = data[:5].drop(columns="id")
    assert_allclose(tp.load(tmp_path / "fit.twopart").predict(new), expected.predict(new), rtol=1e-3)
    assert len(fit.with_data(data).residuals()) == fit.nobs
    with pytest.raises(tp.InputError, match="with_data"):
        fit.residuals()
    with pytest.raises(tp.InputError, match=r"data\.compute\(\)"):
        model.sample()
    with pytest.raises(tp.InputError, match=r"data\.compute\(\)"):
        fit.predict(spread(data))


def test_everything_is_learned_from_the_whole(client, diary):
    def doubled(x):
        return 2 * x

    data, knots = diary.assign(noise=np.random.default_rng(1).normal(size=len(diary))), [0.0]
    # Each rare level is one subject's, so most shards lack it. One subject alone shows that a step is half a day.
    data["site"] = data["id"].map({1: "zoo", 2: "arena", 3: "mill"}).fillna("home")
    data["tier"] = pd.Categorical(data["site"], ["zoo", "unused", "mill", "home", "arena"])
    data["code"] = (data["id"] % 12).astype(str).mask(data["id"] == 5, "other")
    data["time"] = data["day"] / np.where(data["id"] % 3 == 0, 2, 1)
    data["date"] = pd.to_datetime({"year": 2024, "month": data["day"], "day": 1})
    terms = (
        "site + tier + C(code) + C(day) + poly(age, 3) + bs(noise, df=5) + cr(noise, df=3, constraints='center') + "
        "bs(noise, knots=knots) + scale(subject_mean(noise)) + I(noise > np.median(noise)) + doubled(noise) + "
        "lag(weekday, date)"
    )
    data["at"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(24 * data["day"] + 18 + data.index % 5, "h")
    from_r = (
        "relevel(factor(DAY), ref=3) + ordered(Tier) + ns(noise, 3) + rcs(Age, 4) + cut(noise, c(-Inf, 0, 1, Inf)) + "
        "ifelse(site %in% c('zoo', 'mill'), site, 'else') + I(noise^2 > mean(noise)) + lag(noise, at, step=1)"
    )
    for right in (f"{terms} + (1 | id)", "lag(hours, time) + (1 | id)", f"{from_r} + (1 | p | ID)"):
        formula = f"hours ~ {right}"
        ours, theirs = tp.Model(formula, spread(data, 4)), tp.Model(formula, data)
        assert_same_specification(ours._spec, theirs._spec)
        assert (ours._sharded.count, ours._sharded.missing) == (len(theirs._rows.y), theirs._rows.missing)
    assert knots
    assert doubled


@pytest.mark.parametrize(
    "arguments",
    [
        {"formula": "hours ~ age + (1 + weekend | id)", "weights": "weight", "cluster": "family"},
        {"formula": "hours ~ age + (1 | id/wave)", "occurrence": "~ 1", "family": "gamma"},
        {"formula": "hours ~ age", "occurrence": "~ age + keen"},
    ],
    ids=["survey", "three levels", "separation without subjects"],
)
def test_other_models(client, diary, arguments):
    keen = (diary.index > len(diary) - 30) & (diary["hours"] > 0)
    data = diary.assign(weight=1 + diary["id"] % 3, family=diary["id"] // 7, wave=diary["day"] > 4, keen=keen)
    fit, expected = (tp.Model(data=frame, **arguments).fit() for frame in (spread(data, 2), data))
    assert_same_fit(fit, expected)
    assert_allclose(fit.conf_int(), expected.conf_int(), atol=0.02)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.assign(hours=data["hours"].mask(data.index == 1500, -9)),
        lambda data: data.assign(hours=data["hours"] + 1),
        lambda data: data.assign(age=np.nan),
        lambda data: data.assign(age=data["age"].astype(str).mask(data.index == 900, "old")),
        lambda data: data.assign(id=1),
        lambda data: data.assign(id=data.index),
        lambda data: data.drop(columns="age"),
    ],
    ids=["negative", "no zeros", "no rows left", "stray text", "one subject", "one row each", "no column"],
)
def test_refusals_are_the_same(client, diary, spoil):
    with pytest.raises(tp.InputError) as expected:
        tp.Model(data=spoil(diary), **FULL).fit()
    with pytest.raises(tp.InputError, match=re.escape(str(expected.value))):
        tp.Model(data=spread(spoil(diary)), **FULL).fit()


def test_too_many_distinct_values_are_refused(client, monkeypatch):
    monkeypatch.setattr(numbers, "MOST_DISTINCT", 2000)
    random = np.random.default_rng(1)
    data = pd.DataFrame(
        {"cents": random.integers(1, 9000, 5000) * (random.random(5000) < 0.8), "x": random.random(5000)}
    )
    with pytest.raises(tp.InputError, match="rounding=0"):
        tp.Model("cents ~ 1", spread(data))
    with pytest.raises(tp.InputError, match="give its knots"):
        tp.Model("cents ~ cr(x, df=4)", spread(data), rounding=0)
    assert not tp.Model("x ~ bs(cents, df=5)", spread(data), occurrence=False)._spec.rounding.steps


def test_a_chunk_can_move_between_workers(client, diary):
    model = tp.Model(data=spread(diary.round(1), 2), **FULL)
    likelihood = UserLikelihood(Chunks(model._spec, model._sharded))
    parameters = likelihood.parameters(np.full(len(likelihood.layout), 0.1))
    before, block = likelihood.evaluate(parameters), likelihood.chunks._pieces[0]
    (home,) = client.who_has([block])[block.key]
    other = next(address for address in client.nthreads() if address != home)
    rule = likelihood.rules._pieces[0]
    here, there = (
        client.submit(lambda a, b: a.open().by_subject(b.open(), parameters), block, rule, workers=[each], pure=False)
        for each in (home, other)
    )
    assert_allclose(there.result(), here.result(), rtol=0)
    assert likelihood.evaluate(parameters).value == before.value


def test_a_killed_worker_changes_nothing(client, diary, monkeypatch):
    model = tp.Model(data=spread(diary), **FULL)
    undisturbed, refine, killed = model.fit(), Likelihood.refine, []

    def refine_then_kill(likelihood, *arguments):
        error = refine(likelihood, *arguments)
        if not killed:
            rule = likelihood.rules._pieces[0]
            holder = client.who_has([rule])[rule.key][0]
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        return error

    monkeypatch.setattr(Likelihood, "refine", refine_then_kill)
    fit = model.fit()
    assert killed[0] not in client.run(os.getpid).values()
    pd.testing.assert_series_equal(fit.params, undisturbed.params, check_exact=True)
    assert_same_fit(fit, tp.Model(data=diary, **FULL).fit())


@pytest.mark.parametrize(
    "design", [{"strata": "stratum", "cluster": "psu", "subset": "few"}, {"replicate_weights": "fay"}]
)
def test_a_survey(client, design):
    fits = [
        tp.Model("fish ~ female + (1 | id)", each, weights="weight", **design).fit()
        for each in (spread(survey()), survey())
    ]
    assert_same_fit(*fits)
    assert_allclose(*(fit.margins({"female": [0, 1]})[["estimate", "std_error"]] for fit in fits), rtol=0.01)


def test_carry_over_and_a_cap(client):
    data = tp.datasets.prompts().sample(frac=1, random_state=1).reset_index(drop=True)
    data["craving"] = data["craving"].clip(upper=30)
    options = {"occurrence": "~ treated + lag(craving > 0, prompt, reset=day) + (1 | id)", "upper": 30}
    options |= {"inertia": "~ treated", "time": "prompt"}
    fits = [tp.Model("craving ~ treated + (1 | id)", each, **options).fit() for each in (spread(data), data)]
    assert_same_fit(*fits)
    assert_allclose(*(fit.marginal_effects("treated", data=data)["estimate"] for fit in fits), rtol=0.01)


def test_scattered_points(client):
    scenario = replace(with_slopes(replace(LOGNORMAL, family="gamma"), occurrence=2, amount=2), occasions=(20, 20))
    data = replace(scenario, subjects=200).simulate(1)
    fit, expected = (scenario.model(each).fit() for each in (spread(data), data))
    assert ((fit.params - expected.params) / expected.bse).abs().max() < 0.05
    assert_allclose(fit.bse, expected.bse, rtol=0.03)


def assert_same_answer(found, expected):
    numbers = found.select_dtypes(float).columns
    pd.testing.assert_frame_equal(found.drop(columns=numbers), expected.drop(columns=numbers))
    assert_allclose(found[numbers], expected[numbers], rtol=1e-3, atol=1e-6)


def test_margins_and_effects_are_averaged_on_the_workers(client, diary):
    data = diary.dropna().assign(weight=lambda data: 1 + data["id"] % 4)
    # Some partitions lack a site, and the sites' order is not that of their names.
    sites = np.where(data["id"] < 3, "few", np.where(data["id"] % 2, "odd", "even"))
    data["site"] = pd.Categorical(sites, ["odd", "few", "even"])
    fit = tp.Model("hours ~ weekend + site + age + (1 | id)", spread(data, 5), weights="weight").fit()
    local = fit.with_data(data)
    for ask in (
        lambda each: each.margins(),
        lambda each: each.margins({"weekend": [0, 1]}, by="site"),
        lambda each: each.margins(by=["weekend", "site"], kind="probability", contrast="reference", within="site"),
        lambda each: each.marginal_effects("age", by="weekend"),
        lambda each: each.marginal_effects("site", calibrate=False),
    ):
        assert_same_answer(ask(fit), ask(local))
    with pytest.raises(tp.InputError, match="with_data"):
        fit.margins(kind="quantile", q=0.9)
    with pytest.raises(tp.InputError, match="with_data"):
        pickle.loads(pickle.dumps(fit)).margins()


@pytest.mark.parametrize(
    "options",
    [
        {"lower": 0.5},
        {"marginal": True},
        {"upper": 4.0},
        {"inertia": "~ 1", "time": "day"},
        {"formula": "hours ~ weekend + lag(hours > 0, day) + (1 | id)"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_each_kind_of_model_has_its_fit_and_its_effects(client, diary, options):
    hours = diary["hours"].clip(upper=options.get("upper"))
    data = diary.assign(hours=hours * (hours > options.get("lower", 0)))
    options = {"formula": "hours ~ weekend + (1 | id)"} | options
    fit, expected = (tp.Model(data=each, **options).fit() for each in (spread(data), data))
    assert ((fit.params - expected.params) / expected.bse).abs().max() < 0.02
    found, expected = (each.marginal_effects("weekend") for each in (fit, expected))
    for column in ("estimate", "std_error"):
        assert ((found[column] - expected[column]) / expected["std_error"]).abs().max() < 0.03


@pytest.mark.parametrize("in_memory", [False, True], ids=["both on workers", "one in memory"])
def test_responses_in_different_partitions_are_fitted_jointly(client, diary, in_memory):
    """Each has subjects that the other lacks, and one has its ids as text."""
    data = diary.assign(site=diary["id"] % 60)
    first = data[(data["day"] % 2 == 0) & (data["id"] > 20)]
    second = data[(data["day"] % 2 == 1) & (data["id"] < 280) & (data["hours"] > 0)]
    second = second.assign(id=second["id"].map("{:04d}".format))

    def fit_of(first, second):
        did = tp.Model("hours ~ weekend + (1 | id)", first, cluster="site")
        much = tp.Model("hours ~ weekend + (1 | id)", second, occurrence=False, cluster="site")
        return tp.joint(did=did, much=much).fit()

    fit, expected = fit_of(spread(first, 4), second if in_memory else spread(second, 2)), fit_of(first, second)
    assert (fit.nobs, fit.n_groups, fit.notes) == (expected.nobs, expected.n_groups, expected.notes)
    assert fit.llf == pytest.approx(expected.llf, abs=0.03)
    assert ((fit.params - expected.params) / expected.bse).abs().max() < 0.02
    assert_allclose(fit.bse, expected.bse, rtol=0.02)
    for name in fit:
        ours, theirs = (each[name].margins({"weekend": [0, 1]}) for each in (fit, expected))
        for column in ("estimate", "std_error"):
            assert ((ours[column] - theirs[column]) / theirs["std_error"]).abs().max() < 0.03

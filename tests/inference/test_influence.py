"""Subjects' pulls, against fits without them."""

import numpy as np
import pytest
from fit_support import said

import twopart as tp
from studies import broken
from studies.real import one_subject
from twopart.cli import main

FORMULA = "y ~ day + group + (1 | id)"


@pytest.mark.parametrize("options", [{}, {"scale": "~ (1 | id)"}, {"family": "gamma", "weights": "w"}])
def test_it_is_the_move_without_each_subject(options):
    data = broken.diary("omitted scale", 60).assign(w=lambda d: 1 + d.id % 3, id=lambda d: "p" + d.id.astype(str))
    fit = tp.Model(FORMULA, data, **options).fit()
    found = fit.influence()
    assert found.columns.equals(fit.params.index)
    assert set(found.index) == set(data.id)
    for subject in found.index[::6]:
        without = tp.Model(FORMULA, data[data.id != subject], **options).fit(errors="model")
        np.testing.assert_allclose(found.loc[subject], (without.params - fit.params) / fit.bse, atol=0.05, rtol=0.15)


def test_a_posteriors_is_near_the_fits():
    model = tp.Model(FORMULA, broken.diary("", 100))
    ours, theirs = (each.influence()["amount"] for each in (model.sample(400, 2, 1), model.fit(errors="model")))
    np.testing.assert_allclose(ours, theirs, atol=0.04)


@pytest.fixture(scope="module")
def in_tens():
    data = broken.diary("omitted scale", 300, 24, seed=2).assign(weekend=lambda d: (d.day % 7 > 4).astype(int))
    return data.assign(y=10 * np.ceil(data.y * np.exp(0.1 * data.weekend) * 2), id=data.id + 7000)


@pytest.mark.parametrize("constant", [460, 1000])
def test_one_precise_subject_widens_the_interval_and_is_named(in_tens, constant, tmp_path):
    subject, name = in_tens[in_tens.y > 0].id.value_counts().index[0], one_subject.EFFECT
    unedited, fit = one_subject.model(in_tens).fit(), one_subject.model(in_tens, subject, constant).fit()
    assert unedited.params[name] - fit.params[name] > 2 * unedited.bse[name]
    low, high = fit.conf_int().loc[name]
    assert low < unedited.params[name] < high
    assert "One subject decides weekend (amount)" in said(fit)
    assert fit.influence()[name].idxmax() == subject
    check = fit.check()
    assert not check.frame.ok["influence"]
    assert f"(id {subject})" in " ".join(str(check).split())
    assert "decides" not in said(unedited)
    assert "influence" not in unedited.check().frame.index
    if constant == 460:
        fit.report(tmp_path / "report.html")
        text = " ".join((tmp_path / "report.html").read_text("utf-8").split())
        assert "Largest influence" in text
        assert f"id {subject}" not in text


def test_the_command_line(tmp_path, capsys):
    data = broken.diary("", 30)
    data.to_csv(tmp_path / "diary.csv", index=False)
    files = [str(tmp_path / "fit.twopart"), str(tmp_path / "diary.csv")]
    assert main(["fit", files[1], FORMULA, "--errors", "model", "--save", files[0]]) == 0
    capsys.readouterr()
    assert main(["influence", *files]) == 0
    header, first, *_ = capsys.readouterr().out.splitlines()
    assert header.startswith('"id","occurrence: Intercept"')
    expected = tp.Model(FORMULA, data).fit(errors="model").influence().iloc[0]
    np.testing.assert_allclose(np.array(first.split(",")[1:], float), expected, atol=1e-4)

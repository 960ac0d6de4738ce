import re
import sys
import time

import pytest

import twopart as tp
from twopart import progress
from twopart.progress import counted, progress_bar, waiting


def test_a_notebook_is_not_flooded(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    with progress_bar("sampling", 200) as bar:
        for _ in range(200):
            time.sleep(0.012)
            bar.advance()
    assert 1 <= capsys.readouterr().err.count("sampling") <= 6


@pytest.fixture
def watched(monkeypatch):
    monkeypatch.setenv("TWOPART_PROGRESS", "1")
    monkeypatch.setattr(progress, "_PATIENCE", 0.05)


def test_a_long_task_shows_its_share_and_hides_the_tasks_within_it(watched, capsys):
    with waiting("outer"), waiting("inner"):
        for _ in counted(range(2), 2):
            for _ in counted(range(2), 2):
                time.sleep(0.2)
    shown = capsys.readouterr().err
    assert list(dict.fromkeys(re.findall(r"outer: (\d+)%", shown))) == ["25", "50", "75"]
    assert "inner" not in shown


def test_a_long_fit_shows_its_time(watched, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0.001)
    model = tp.Model("hours ~ weekend + (1 | id)", tp.datasets.leisure(500), family="gamma")
    model.fit()
    assert "fitting: [00:0" in capsys.readouterr().err
    monkeypatch.setenv("TWOPART_PROGRESS", "0")
    model.fit()
    assert not capsys.readouterr().err


def test_a_quick_task_and_one_under_a_hidden_bar_show_nothing(watched, monkeypatch, capsys):
    with progress_bar("refitting", 1, show=False), waiting("fitting"):
        time.sleep(0.1)
    monkeypatch.setattr(progress, "_PATIENCE", 60)
    with waiting("fitting"):
        pass
    assert not capsys.readouterr().err

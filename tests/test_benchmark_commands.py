"""The benchmark's own side must keep working where no peer is installed."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]


def run(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, capture_output=True, text=True)


def test_the_papers_analysis_is_timed(shared, tmp_path):
    pd.read_csv(shared / "data" / "simulated_diary.csv").query("id < 150").to_csv(tmp_path / "diary.csv")
    done = run("benchmarks.ours", "paper", json.dumps({"file": str(tmp_path / "diary.csv"), "repeats": 1}))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["cpu"] > 0


def test_a_missing_peer_is_named():
    done = run("benchmarks", "ml", "--rscript", "no-such-rscript")
    assert done.returncode == 1
    assert "--rscript" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_large_fit_is_measured_beside_its_targets():
    done = run("benchmarks", "large", "million", "--subjects", "1000")
    assert done.returncode == 0, done.stderr
    assert "(4,000: met)" in done.stdout
    assert "not 1,000" in done.stdout


def test_every_feature_is_timed():
    done = run("benchmarks", "features", "30")
    assert done.returncode == 0, done.stderr
    assert all(f"| {feature} " in done.stdout for feature in ("sample", "posterior: report", "`twopart power`"))
    assert "wald_test" in done.stdout

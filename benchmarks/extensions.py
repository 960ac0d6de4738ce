"""Counts, three levels and six effects beside glmmTMB, and a three-level log-likelihood beside lme4's."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import twopart as tp
from benchmarks.ml import Settings, fit_line, glmmtmb
from benchmarks.reporting import print_machine, print_table, verdict
from benchmarks.running import HERE, run, say
from studies import extensions
from studies.extensions import Extension

_SUBJECTS, _SEED = 1000, 1
_LARGEST_DIFFERENCE = 0.02


@dataclass(frozen=True)
class Case:
    title: str
    scenario: Extension
    terms: str  # of the occurrence and the amount
    scale: str
    peer_family: str
    target: float  # how many times faster than glmmTMB it must be


_COUNTS, _LEVELS, _SLOPES = "day + group + (1 | id)", "day + group + (1 | id/wave)", "x + (1 + x | id)"
CASES = {
    "poisson": Case("Hurdle Poisson", extensions.POISSON, _COUNTS, "1", "truncated_poisson", 2),
    "negbin": Case("Hurdle negative binomial", extensions.NEGBIN, _COUNTS, "day", "truncated_nbinom2", 2),
    "levels": Case("Three levels, lognormal", extensions.THREE_LEVELS, _LEVELS, "1", "ziGamma", 1),
    "effects": Case("Six effects, lognormal", extensions.SIX_EFFECTS, _SLOPES, _SLOPES, "ziGamma", 1 / 3),
}


def benchmark(chosen: list[str], subjects: int | None, settings: Settings) -> None:
    lines, versions = [], {}
    with TemporaryDirectory() as folder:
        file = Path(folder) / "simulated.csv"
        for case in (CASES[name] for name in chosen if name in CASES):
            replace(case.scenario, subjects=subjects or _SUBJECTS).simulate(_SEED).to_csv(file, index=False)
            say(f"glmmTMB: {case.title}")
            formulas = (f"y ~ {case.terms}", f"~ {case.terms}", f"~ {case.scale}")
            peer = glmmtmb(file, formulas, case.peer_family, settings.rscript, settings.peer_repeats).result
            arguments = dict(zip(("formula", "occurrence", "scale"), formulas, strict=True))
            options = {"arguments": arguments | {"family": case.scenario.family, "rounding": 0}}
            job = options | {"file": str(file), "repeats": settings.repeats}
            lines.append(fit_line(case.title, "fit", job, peer, case.target))
            versions["glmmTMB"] = peer["versions"]
        if lines:
            print_table("Simulated data, from the frame to standard errors", lines)
        if "lme4" in chosen:
            versions["lme4"] = _beside_lme4(file, subjects or _SUBJECTS, settings.rscript)
    print_machine("; ".join(versions.values()), subjects)


def _beside_lme4(file: Path, subjects: int, rscript: str) -> str:
    """Prints the table, and returns the peer's versions."""
    data = replace(extensions.THREE_LEVELS, subjects=subjects).simulate(_SEED).query("y > 0")
    data = data.assign(y=np.log(data["y"]))
    data.to_csv(file, index=False)
    lines = []
    for formula in (f"y ~ {_LEVELS}", "y ~ day + group + (1 + x | id) + (1 | id:wave)"):
        say(f"lme4: {formula}")
        peer = run([rscript, str(HERE / "lme4.R"), str(file), formula]).result
        ours = tp.Model(formula, data, occurrence=False, family="normal", rounding=0).fit().llf
        gap = abs(ours - peer["llf"])
        lines.append(
            {
                "Model": "`" + formula.replace("|", "\\|") + "`",
                "twopart": f"{ours:.4f}",
                "lme4": f"{peer['llf']:.4f}",
                "Difference (target)": f"{gap:.4f} ({_LARGEST_DIFFERENCE}: {verdict(gap <= _LARGEST_DIFFERENCE)})",
            }
        )
    print_table("Log-likelihoods of three-level normal models", lines)
    return peer["versions"]

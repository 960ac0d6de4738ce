"""Effective samples for each CPU second, beside PyMC with nutpie."""

from benchmarks import cases
from benchmarks.reporting import figure, print_machine, print_table, ratio
from benchmarks.sampling import Settings, health, sample_both

_HUNDRED = {"bulk": 100, "tail": 100}
# Each case, with how many times PyMC's bulk and tail ESS a second it must reach.
TARGETS = {
    "lognormal": (cases.DIARY, {"bulk": 300, "tail": 100}),
    "gamma": (cases.DIARY_GAMMA, _HUNDRED),
    "slope": (cases.DIARY_SLOPE, _HUNDRED),
    "inertia": (cases.PROMPTS, _HUNDRED),
    "rounded": (cases.ROUNDED_SLOPE, _HUNDRED),
    "joint": (cases.TWO_RESPONSES, _HUNDRED),
    "openplay": (cases.OPEN_PLAY, _HUNDRED),
}
_HIGHEST_R_HAT = 1.1


def benchmark(chosen: list[str], settings: Settings) -> None:
    speeds, runs = [], []
    for case, targets in (TARGETS[name] for name in chosen):
        both = sample_both(case, settings, shared_priors=case is not cases.OPEN_PLAY)
        line, stuck = {"Model": case.title}, any(each.table["r_hat"].max() > _HIGHEST_R_HAT for each in both)
        for kind in ("bulk", "tail"):
            ours, theirs = (each.table[kind].min() / each.cpu_seconds for each in both)
            line |= {f"twopart, {kind}": figure(ours), f"PyMC, {kind}": figure(theirs)}
            line[f"Ratio, {kind} (target)"] = (
                "none: not converged" if stuck else ratio(ours / theirs, targets.get(kind))
            )
        speeds.append(line)
        runs += health(case, both)
    print_table("Least ESS for each CPU second, warm-up counted", speeds)
    print_table("The runs", runs)
    print_machine(both[1].versions, settings.subjects)

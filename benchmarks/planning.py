"""The wall time of a power curve, as a user would meet it: one fresh process, on every core."""

import sys

from benchmarks.reporting import figure, print_machine, print_table, verdict
from benchmarks.running import run, say

_TARGET_SECONDS = 60
_SCRIPT = """
import json
import twopart as tp

pilot = tp.Model(data=tp.datasets.leisure(), **tp.datasets.leisure_model()).fit()
table = tp.power(pilot, ("scale", "female"), subjects=200, occasions=[4, 6, 8, 10], simulations={}, seed=1).table
print(json.dumps(dict(power=table.power.tolist(), failed=int(table.failed.sum()))))
"""


def benchmark(simulations: int) -> None:
    say("twopart: filling the cache of compiled code")
    run([sys.executable, "-c", _SCRIPT.format(1)], one_thread=False)
    say("twopart: the power curve")
    done = run([sys.executable, "-c", _SCRIPT.format(simulations)], one_thread=False)
    target = f" ({_TARGET_SECONDS} s: {verdict(done.wall_seconds < _TARGET_SECONDS)})" * (4 * simulations == 1000)
    line = {
        "Fits": f"{4 * simulations:,}",
        "Failed": str(done.result["failed"]),
        "Power at 4, 6, 8 and 10 days": ", ".join(f"{each:.2f}" for each in done.result["power"]),
        "Wall s": figure(done.wall_seconds) + target,
    }
    print_table("A power curve for the three-part model of the simulated leisure diary, with 200 subjects", [line])
    print_machine("no peer", None)

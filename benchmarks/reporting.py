"""Markdown tables, with the machine that they were measured on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from tabulate import tabulate


def print_table(title: str, lines: list[dict[str, str]]) -> None:
    print(f"### {title}\n\n{tabulate(lines, headers='keys', tablefmt='github', disable_numparse=True)}\n", flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def ratio(value: float, target: float | None) -> str:
    return f"{figure(value)}×" + ("" if target is None else f" ({target:.3g}×: {verdict(value >= target)})")


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def print_machine(peers: str, subjects: int | None) -> None:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    ours = ", ".join(f"{name} {version(name)}" for name in ("twopart", "numba", "numpy"))
    print(
        f"Measured on {named[1] if named else platform.machine()}, {os.cpu_count()} cores, {platform.system()}. "
        f"Python {platform.python_version()}, {ours}; {peers}."
    )
    if subjects is not None:
        print(f"\n**Only the first {subjects} subjects were used. The targets are for the whole data.**")

"""Checks of the plain numbers that users pass, with one wording for each kind."""

import secrets
from numbers import Integral, Real
from typing import Any

from twopart.errors import InputError


def check_count(name: str, value: Any, least: int, most: int, other: str = "") -> int:
    """`other` is what else the argument may be, for the message."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}{other}, not {value!r}.")
    return int(value)


def check_share(name: str, value: Any, example: float, *, zero: bool = False) -> float:
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (zero and value == 0)):
        raise InputError(f"{name} must be between 0 and 1, such as {example}, not {value!r}.")
    return float(value)


def check_level(level: Any) -> float:
    return check_share("level", level, 0.95)


def chosen_seed(seed: Any) -> int:
    """Without a seed one is drawn, so that any run can be repeated."""
    return secrets.randbits(32) if seed is None else check_count("seed", seed, 0, 2**63 - 1)

"""What hurdle counts share: the amount is a count from 1 up, and the location is the log of its untruncated mean."""

from collections.abc import Callable
from math import lgamma
from typing import Any

import numpy as np

from twopart.engine import columns as col
from twopart.engine.compiling import inline
from twopart.engine.families.base import Array
from twopart.engine.lanes import Lanes, at_least, where
from twopart.engine.special import exp, exp_remainder, log
from twopart.engine.tables import Table

# P(count > y) before truncation, given the location, the scale, and how often the count is weighted by its size.
Survival = Callable[[Array, Array, Array, int], Array]


@inline
def truncation(rate: Lanes) -> tuple[Lanes, Lanes]:
    """−log(1 − exp(−rate)), and minus its derivative by the log of the rate."""
    rate = at_least(rate, 1e-290)
    zero = exp(-rate)
    some = where(rate < 0.3, rate * (1.0 - rate * exp_remainder(-rate)[0]), 1.0 - zero)
    return -log(some), rate * zero / some


@inline
def set_curvature(data: Table, work: Table, cell: int, curvature: Lanes) -> None:
    work[cell, col.CURVATURE] = data[cell, col.COUNT] * at_least(curvature, 0.0) / work[cell, col.PRECISION]


def describe(amounts: Array, cell: Array, counts: Array) -> tuple[Array, Array, Array, Array]:
    tally = np.bincount(cell, amounts) / counts
    distinct, which = np.unique(amounts, return_inverse=True)
    log_factorials = np.array([lgamma(value + 1) for value in distinct])[which]
    return np.log(tally), 1 / tally, tally, -np.bincount(cell, log_factorials) / counts


def array_functions(survival: Survival) -> dict[str, Any]:
    """A `Family`'s functions of arrays, for counts from 1 up."""

    def above(y: Array, location: Array, scale: Array) -> Array:
        return survival(np.floor(np.maximum(y, 0.0)), location, scale, 0) / survival(np.zeros(1), location, scale, 0)

    def quantile(q: Array, location: Array, scale: Array) -> Array:
        q, location, scale = np.broadcast_arrays(q, location, scale)
        low, high = np.zeros(q.shape), np.clip(np.ceil(np.exp(np.minimum(location, 30.0))), 1.0, None)
        while (short := (above(high, location, scale) > 1 - q) & (high < 1e15)).any():
            low, high = np.where(short, high, low), np.where(short, 4 * high, high)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            short = above(middle, location, scale) > 1 - q
            low, high = np.where(short & (middle < high), middle, low), np.where(short, high, middle)
        return high

    def mean(location: Array, scale: Array) -> Array:
        return np.exp(location) / survival(np.zeros(1), location, scale, 0)

    def restricted_mean(upper: float, location: Array, scale: Array) -> Array:
        cap = np.floor([upper])
        return mean(location, scale) * (1 - survival(cap - 1, location, scale, 1)) + upper * above(cap, location, scale)

    return {
        "draw": lambda random, location, scale: quantile(random.random(np.shape(location)), location, scale),
        "cdf": lambda y, location, scale: 1 - above(y, location, scale),
        "quantile": quantile,
        "mean": mean,
        "restricted_mean": restricted_mean,
    }

"""Gamma amounts: the location is the log of their mean, and the scale is −log shape."""

import numpy as np

from twopart.engine.families import _gamma_tail, _log_gamma
from twopart.engine.families._carrying import MULTIPLIED
from twopart.engine.families.base import Array, Family, special
from twopart.engine.simd.tables import Table

_NEGLIGIBLE_LOG_TAIL = -36.0


def _prepare(size: int, data: Table, work: Table) -> None:
    _log_gamma.prepare(size, work, False)


def _density(size: int, data: Table, work: Table) -> None:
    _log_gamma.density(size, data, work, False)


def _tail(size: int, data: Table, work: Table) -> None:
    _gamma_tail.tail(size, data, work)


def _interval_density(size: int, data: Table, work: Table) -> None:
    _log_gamma.interval_density(size, data, work, False)


def _describe(amounts: Array, cell: Array, counts: Array) -> tuple[Array, Array, Array, Array]:
    centre, mean_log = np.log(np.bincount(cell, amounts) / counts), np.bincount(cell, np.log(amounts)) / counts
    return centre, np.zeros(len(counts)), np.where(counts > 1, centre - mean_log, 0.0), -mean_log


def _cdf(y: Array, location: Array, scale: Array) -> Array:
    return special().gammainc(np.exp(-scale), np.maximum(y, 0.0) * np.exp(-location - scale))


def _restricted_mean(upper: float, location: Array, scale: Array) -> Array:
    """The incomplete gamma function is dear. Where the cap is in reach at all, one value of it gives both tails."""
    shape, reach = np.exp(-scale), upper * np.exp(-location - scale)
    with np.errstate(all="ignore"):
        log_step = np.minimum(shape * np.log(reach) - reach - special().gammaln(shape + 1), 0.0)
    shape, reach, log_step = np.broadcast_arrays(shape, reach, log_step)
    # Of the amounts' sum, the shares below the cap and above it. The smaller is computed, so that it keeps its digits.
    below, above, low = np.ones(reach.shape), np.zeros(reach.shape), ~(reach > shape + 1)
    near = ~low & (log_step > _NEGLIGIBLE_LOG_TAIL)
    below[low], above[near] = (
        special().gammainc(shape[low] + 1, reach[low]),
        special().gammaincc(shape[near] + 1, reach[near]),
    )
    above[low], below[near] = 1 - below[low], 1 - above[near]
    return np.exp(location) * below + upper * np.where(low | near, above - np.exp(log_step), 0.0)


def _restricted_square(upper: float, location: Array, scale: Array) -> Array:
    shape, reach = np.exp(-scale), upper * np.exp(-location - scale)
    below = np.exp(2 * location) * (1 + 1 / shape) * special().gammainc(shape + 2, reach)
    return below + upper**2 * special().gammaincc(shape, reach)


FAMILY = Family(
    name="gamma",
    title="gamma",
    positive=True,
    location_meaning="log of the mean of {y}",
    scale_meaning="log squared coefficient of variation of {y}",
    scale_ratio_name="CV² ratio",
    ratio_name="ratio",
    lift=0.0,
    prepare=_prepare,
    density=_density,
    interval_density=_interval_density,
    tail=_tail,
    describe=_describe,
    carrying=MULTIPLIED,
    draw=lambda random, location, scale: random.gamma(np.exp(-scale), np.exp(location + scale)),
    cdf=_cdf,
    quantile=lambda q, location, scale: special().gammaincinv(np.exp(-scale), q) * np.exp(location + scale),
    mean=lambda location, scale: np.exp(location) + np.zeros_like(scale),
    restricted_mean=_restricted_mean,
    restricted_square=_restricted_square,
    residual_variance=lambda location, scale: special().polygamma(1, np.exp(-scale)),
)

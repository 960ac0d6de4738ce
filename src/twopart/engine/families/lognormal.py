"""Lognormal amounts: normal ones on the log scale."""

from dataclasses import replace

import numpy as np

from twopart.engine.families import normal
from twopart.engine.families.base import Array, Family, special


def _describe(amounts: Array, cell: Array, counts: Array) -> tuple[Array, Array, Array, Array]:
    centre, blur, spread, _ = normal.FAMILY.describe(np.log(amounts), cell, counts)
    return centre, blur, spread, -centre


def _restricted_mean(upper: float, location: Array, scale: Array) -> Array:
    sd = np.exp(scale / 2)
    z = (np.log(upper) - location) / sd
    return np.exp(location + sd * sd / 2 + special().log_ndtr(z - sd)) + upper * special().ndtr(-z)


FAMILY: Family = replace(
    normal.FAMILY,
    name="lognormal",
    title="lognormal",
    aliases=(),
    describe=_describe,
    positive=True,
    location_meaning="mean of log {y}",
    scale_meaning="log variance of log {y}",
    ratio_name="ratio",
    draw=lambda random, location, scale: random.lognormal(location, np.exp(scale / 2)),
    cdf=lambda y, location, scale: normal.FAMILY.cdf(FAMILY.transform(np.maximum(y, 0.0)), location, scale),
    quantile=lambda q, location, scale: np.exp(normal.FAMILY.quantile(q, location, scale)),
    mean=lambda location, scale: np.exp(location + np.exp(scale) / 2),
    restricted_mean=_restricted_mean,
    has_mean=lambda scale, shape: scale < np.inf,
)

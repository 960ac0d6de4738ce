"""Lognormal amounts: normal ones on the log scale."""

from dataclasses import replace

import numpy as np

from twopart.engine.families import normal

FAMILY = replace(
    normal.FAMILY,
    name="lognormal",
    positive=True,
    location_meaning="mean of log {y}",
    scale_meaning="log variance of log {y}",
    ratio_name="ratio",
    draw=lambda random, location, scale: random.lognormal(location, np.exp(scale / 2)),
)

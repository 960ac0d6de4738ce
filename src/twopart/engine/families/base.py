"""What a family of amounts declares. Nothing outside its own file branches on a family's name."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from twopart.engine.tables import Table

RowFunction = Callable[[int, Table, Table], None]
Array = np.ndarray


def special() -> Any:
    """SciPy's special functions, which a plain fit never needs to load."""
    return import_module("scipy.special")


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    positive: bool  # amounts are above zero, and the location is on their log scale
    location_meaning: str
    scale_meaning: str
    scale_ratio_name: str
    ratio_name: str | None  # what the exponential of an amount coefficient is

    # For the kernel; see `columns`. A family without a `density` is the working model itself.
    prepare: RowFunction
    density: RowFunction | None
    interval_density: RowFunction
    # (values on the location's scale, each one's cell, cell sizes) to the cells' CENTRE and SPREAD.
    summarise: Callable[[Array, Array, Array], tuple[Array, Array]]

    # For arrays that broadcast. The last two arguments are always the location and the scale.
    draw: Callable[[np.random.Generator, Array, Array], Array]
    cdf: Callable[[Array, Array, Array], Array]
    quantile: Callable[[Array, Array, Array], Array]
    mean: Callable[[Array, Array], Array]
    restricted_mean: Callable[[float, Array, Array], Array]  # E[min(y, upper)]
    residual_variance: Callable[[Array], Array]  # of the transformed amount, given the scale
    mean_exists_with_random_scale: bool = True

    def transform(self, amounts: Array) -> Array:
        """Amounts on the scale of the location."""
        with np.errstate(divide="ignore"):
            return np.log(amounts) if self.positive else amounts

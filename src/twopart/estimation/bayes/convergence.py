"""Whether draws can be trusted, by ArviZ's diagnostics."""

import math
from dataclasses import dataclass

import numpy as np

LARGEST_R_HAT = 1.01
LEAST_ESS = 400
# A stray divergence in thousands of draws moves no summary by a noticeable part of its Monte Carlo error.
LARGEST_DIVERGING_SHARE = 0.001


@dataclass(frozen=True)
class Mixing:
    """One number for each parameter, NaN where it never varies."""

    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    mcse: np.ndarray


def measure_mixing(draws: np.ndarray) -> Mixing:
    """`draws` is (chains, draws, parameters)."""
    from arviz_stats.base import array_stats

    varies = np.ptp(draws, axis=(0, 1)) > 0
    series = np.moveaxis(draws[..., varies], -1, 0)
    # Standardised, because ArviZ takes a range below 1e-15 for a constant.
    sds = series.std(axis=(1, 2))
    series = (series - series.mean(axis=(1, 2), keepdims=True)) / sds[:, None, None]
    halves = series if len(draws) > 1 else series[..., : draws.shape[1] // 2 * 2].reshape(len(series), 2, -1)
    found = np.full((4, len(varies)), np.nan)
    if varies.any():
        found[:, varies] = (
            array_stats.rhat(halves),
            array_stats.ess(series, method="bulk"),
            array_stats.ess(series, method="tail", prob=(0.05, 0.95)),
            array_stats.mcse(series) * sds,
        )
    return Mixing(*found)


def minimum_ess(parameters: int) -> int:
    """The bound of Vats, Flegal and Jones for 95% confidence and 5% precision, which the Bayesian paper uses."""
    from scipy.special import chdtri

    log_volume = 2 / parameters * (math.log(2 / parameters) - math.lgamma(parameters / 2)) + math.log(math.pi)
    return round(math.exp(log_volume) * chdtri(parameters, 0.05) / 0.05**2)


def complaints(mixing: Mixing, names: list[tuple[str, str]], sampled: np.ndarray, least_bulk: float) -> list[str]:
    """What is wrong with the draws of the `sampled` parameters, naming the worst of each."""
    found = []
    checks = (
        ("R-hat is {:.3f} for {}, above {}", mixing.r_hat, LARGEST_R_HAT, -1),
        ("bulk ESS is {:,.0f} for {}, below {:,.0f}", mixing.ess_bulk, least_bulk, 1),
        ("tail ESS is {:,.0f} for {}, below {:,.0f}", mixing.ess_tail, LEAST_ESS, 1),
    )
    for text, numbers, limit, sign in checks:
        margins = np.where(sampled, np.nan_to_num(sign * (numbers - limit), nan=-np.inf), np.inf)
        if margins[worst := int(np.argmin(margins))] < 0:
            found.append(text.format(numbers[worst], f"{names[worst][1]} ({names[worst][0]})", limit))
    return found

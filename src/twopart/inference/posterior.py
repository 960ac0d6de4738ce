"""Summaries of a posterior's draws."""

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.estimation.bayes.convergence import measure_mixing, minimum_ess
from twopart.estimation.estimate import Chains, Status
from twopart.estimation.uncertainty.draws import robust_columns
from twopart.estimation.uncertainty.spreads import highest_density

_BINS = 512
# Halving the log prior makes a normal prior √2 times as wide, and doubling it as much narrower.
_PRIOR_POWERS = {"wider": 0.5, "narrower": 2.0}


def shown_draws(estimate: Chains) -> np.ndarray:
    """(all draws, parameters), missing for what cannot be estimated."""
    return np.where(estimate.has(Status.FREE), estimate.pooled, np.nan)


def mode(draws: np.ndarray) -> float:
    """The peak of a kernel density estimate, reflected at the ends so that it can lie at a variance of zero."""
    low, first, third, high = np.quantile(draws, [0, 0.25, 0.75, 0.99])
    if not third > first:
        return float(first)
    counts, edges = np.histogram(draws, _BINS, (low, high))
    width = 0.9 * (third - first) * len(draws) ** (-1 / 7) / (edges[1] - edges[0])
    kernel = np.exp(-0.5 * (np.arange(-_BINS, _BINS + 1) / width) ** 2)
    peak = int(np.argmax(np.convolve(np.pad(counts, _BINS, "symmetric"), kernel, "valid")))
    return float(edges[peak] + edges[peak + 1]) / 2


def robust_intervals(estimate: Chains, level: float) -> dict[str, np.ndarray]:
    """Correlations are stretched on Fisher's z, so that they stay correlations."""
    inside, ends = (
        estimate.layout.is_correlation,
        np.array([estimate.shown, *highest_density(shown_draws(estimate), level)]),
    )
    ends[:, inside] = np.arctanh(np.clip(ends[:, inside], -1 + 1e-12, 1 - 1e-12))
    found = robust_columns(ends[0], ends[1], ends[2], estimate.uncertainty.widening(np.eye(len(inside)), level))
    return {name: np.where(inside, np.tanh(column), column) for name, column in found.items()}


def tidy(estimate: Chains, level: float) -> pd.DataFrame:
    draws, mixing = shown_draws(estimate), measure_mixing(estimate.draws)
    low, high = highest_density(draws, level)
    columns = {
        "estimate": estimate.shown,
        "std_error": draws.std(axis=0, ddof=1),
        "median": np.median(draws, axis=0),
        "mode": [mode(each) for each in draws.T],
        "conf_low": low,
        "conf_high": high,
        **robust_intervals(estimate, level),
        "mcse": mixing.mcse,
        "r_hat": mixing.r_hat,
        "ess_bulk": mixing.ess_bulk,
        "ess_tail": mixing.ess_tail,
        "status": [str(status) for status in estimate.status],
    }
    return pd.DataFrame(columns, index=estimate.layout.index).reset_index()


def diagnostics(estimate: Chains) -> list[tuple[str, str]]:
    """Labelled sentences about the run."""
    chains, draws, _ = estimate.draws.shape
    mixing, bound = measure_mixing(estimate.draws), minimum_ess(estimate.parameter_count)
    least, how = np.nanmin(mixing.ess_bulk), "NUTS" if estimate.by_nuts else "Metropolis–Hastings"
    verdict = "met" if least >= bound else 'not met; min_ess="paper" runs until it is'
    return [
        ("Draws", f"{chains} × {draws:,} by {how}, after {estimate.warmup:,} of warm-up in each; seed {estimate.seed}"),
        ("Divergences", f"{estimate.statistics['diverging'].sum():,.0f}"),
        ("Largest R-hat", f"{np.nanmax(mixing.r_hat):.3f}"),
        ("Least ESS", f"{least:,.0f} (bulk), {np.nanmin(mixing.ess_tail):,.0f} (tail)"),
        ("Minimum-ESS bound", f"{bound:,} for {estimate.parameter_count} parameters: {verdict}"),
    ]


def prior_sensitivity(estimate: Chains) -> pd.DataFrame:
    """Each mean under wider and narrower priors, by reweighting the draws, and its shift in posterior SDs."""
    if design := estimate.stretched_for:
        raise InputError(
            f"Draws that were widened to allow for {design} cannot be reweighted. Sample again with other priors."
        )
    draws, log_prior = shown_draws(estimate), estimate.statistics["log_prior"].ravel()
    means, sds = estimate.shown, draws.std(axis=0, ddof=1)
    columns, reliable = {"estimate": means}, True
    for name, power in _PRIOR_POWERS.items():
        log_weights = (power - 1) * log_prior
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        columns[name] = weights @ draws
        columns[f"{name}_shift"] = (columns[name] - means) / sds
        reliable &= 1 / (weights @ weights) > 0.1 * len(weights)
    return pd.DataFrame(columns | {"reliable": reliable}, index=estimate.layout.index)

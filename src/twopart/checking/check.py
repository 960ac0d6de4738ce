"""One check of the fit: the data beside data simulated from the model, and the residuals from day to day."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from twopart.checking import advice
from twopart.checking.influence import largest_pull
from twopart.checking.means import group_means, misses
from twopart.checking.residuals import normal_scores, uniform_residuals
from twopart.data.rows import Rows
from twopart.data.subsets import taken
from twopart.data.time_order import lag_times, sign_of_disorder, time_order
from twopart.estimation.estimate import Estimate
from twopart.estimation.uncertainty.reference import normal_critical
from twopart.model.chunks import Chunks
from twopart.model.regressions import Regressions
from twopart.model.response import has_amount
from twopart.model.specification import Specification
from twopart.prediction.measures import restriction
from twopart.prediction.responses.carrying import can_carry
from twopart.prediction.responses.simulation import Seed, draw_responses, generator, replicates
from twopart.progress import waiting
from twopart.runtime.shards import first_rows

_MOST_REPLICATES, _FEWEST_REPLICATES, _SIMULATED_ROWS = 200, 40, 4_000_000
# A check fails only if chance cannot explain it, and if it is large enough to matter.
_SURPRISING_SES = 3.3
_NOTABLE_RATIOS = {"zeros": 0.02, "subjects' zeros": 0.1, "mean": 0.02, "spread": 0.1, "subjects' spreads": 0.1}
_NOTABLE_CORRELATION = 0.03
_FEWEST_PAIRS = 30


@dataclass(frozen=True, repr=False)
class Check:
    """Prints as words. `frame` holds the numbers, with one row for each check, and `means` those of the groups."""

    frame: pd.DataFrame
    means: pd.DataFrame
    text: str

    @property
    def ok(self) -> bool:
        return bool(self.frame["ok"].all())

    def __repr__(self) -> str:
        return self.text


@waiting("checking")
def check(estimate: Estimate, rows: Rows, time: Any, by: Any, level: float, seed: Seed, ids: bool = True) -> Check:
    """Without `ids`, it names no subject."""
    critical, order, random = normal_critical(level), time_order(rows, time), generator(seed)
    means = group_means(estimate, rows, by, time, level)
    found = _against_simulations(estimate, rows, level, random)
    residuals = uniform_residuals(estimate, rows, random)
    neighbours = rows.person[order[1:]] == rows.person[order[:-1]]
    assumed = time is None and lag_times(rows) is None
    disorder = sign_of_disorder(rows) if assumed else ""
    for part in ("occurrence", "amount") if estimate.spec.has_zeros else ("amount",):
        scores = normal_scores(residuals[part])
        pairs = np.array([scores[order[:-1]], scores[order[1:]]])[:, neighbours]
        complete = ~np.isnan(pairs).any(axis=0)
        if complete.sum() >= _FEWEST_PAIRS:
            weights = rows.weights[rows.subject[order[1:]]][neighbours][complete]
            products = np.cov(pairs[:, complete], aweights=weights)
            r, error = products[0, 1] / np.sqrt(np.diag(products).prod()), np.linalg.norm(weights) / weights.sum()
            ok = abs(r) < max(_SURPRISING_SES * error, _NOTABLE_CORRELATION)
            # Shuffling hides an autocorrelation, and cannot make one.
            if not (ok and disorder):
                found[f"{part} autocorrelation"] = (r, 0.0, -critical * error, critical * error, ok)
    target = "observed" if estimate.calibration is None else "calibrated"
    if len(missed := misses(means, "model", target)):
        found["group means"] = (
            *means.loc[missed.nlargest(1).index, ["observed", "model", "low", "high"]].iloc[0],
            False,
        )
    if (pull := largest_pull(estimate, rows)).is_off:
        found["influence"] = (pull.in_errors, 0.0, 0.0, 1.0, False)
    frame = pd.DataFrame(found.values(), pd.Index(found, name="check"), ["observed", "predicted", "low", "high", "ok"])
    details = {
        "group means": advice.means_in_words(estimate, means),
        "influence": advice.pull_in_words(estimate, pull, ids),
    }
    return Check(frame, means, advice.in_words(estimate, frame, details, level, assumed, disorder))


def _against_simulations(
    estimate: Estimate, rows: Rows, level: float, random: np.random.Generator
) -> dict[str, tuple[Any, ...]]:
    spec, count = estimate.spec, int(np.clip(_SIMULATED_ROWS // len(rows.y), _FEWEST_REPLICATES, _MOST_REPLICATES))
    draws = estimate.uncertainty.truths(count)
    sums, cap = np.zeros(()), restriction(estimate) or np.inf
    for chunk in Chunks(spec, rows):
        regressions = Regressions(estimate.layout, chunk.matrices, estimate.separating)
        simulations: Iterable[np.ndarray] = (draw_responses(regressions, chunk, values, random) for values in draws)
        if can_carry(spec):
            own = taken(rows, np.arange(chunk.rows.start, chunk.rows.stop))
            simulations = replicates(spec, own, draws, random, estimate.separating)
        person = rows.person[chunk.rows] - rows.person[chunk.rows.start]
        weights = rows.weights[rows.subject[chunk.rows][first_rows(person)]]
        sums = sums + np.array([_sums(spec, y, person, weights, cap) for y in chain([chunk.y], simulations)])

    found, statistics = {}, _statistics(spec, sums)
    for name, (observed, *rest) in statistics.items():
        simulated = np.array(rest)[np.isfinite(rest)]
        if not np.isfinite(observed) or len(simulated) < len(rest) / 2 or not np.ptp(simulated):
            continue
        centre = simulated.mean()
        # A mean that can be near zero is no yardstick for its own error.
        size = centre if spec.positive or name != "mean" else statistics["spread"][0]
        gap = abs(observed - centre)
        # A long-tailed statistic is often many SDs out, so it must also be beyond every simulation.
        ok = simulated.min() <= observed <= simulated.max() or gap < max(
            _SURPRISING_SES * simulated.std(), _NOTABLE_RATIOS[name] * size
        )
        found[name] = (observed, centre, *np.quantile(simulated, [(1 - level) / 2, (1 + level) / 2]), ok)
    return found


def _sums(spec: Specification, y: np.ndarray, subject: np.ndarray, weights: np.ndarray, cap: float) -> np.ndarray:
    """(4, 3): the weighted count, sum and sum of squares of the zeros, subjects' shares, amounts and subjects' SDs."""
    some = has_amount(y, spec.has_zeros)
    amounts, owner, sizes = np.minimum(y[some], cap), subject[some], np.bincount(subject)
    counts = np.bincount(owner, minlength=len(sizes))
    transformed = spec.family.transform(amounts)
    means = np.bincount(owner, transformed, len(sizes)) / np.maximum(counts, 1)
    squares = np.bincount(owner, (transformed - means[owner]) ** 2, len(sizes))
    sds = np.sqrt(squares[counts > 2] / (counts[counts > 2] - 1))
    samples = (1.0 - some, (counts / sizes)[sizes > 1], amounts, sds)
    their_weights = (weights[subject], weights[sizes > 1], weights[owner], weights[counts > 2])
    return np.array([(w.sum(), w @ x, w @ x**2) for x, w in zip(samples, their_weights, strict=True)])


def _statistics(spec: Specification, sums: np.ndarray) -> dict[str, np.ndarray]:
    """Each for the data and then for the simulations."""
    counts, totals, squares = sums.T
    with np.errstate(all="ignore"):
        means = totals / counts
        sds = np.where(counts > 2, np.sqrt(np.maximum(squares / counts - means**2, 0.0)), np.nan)
    zeros = {"zeros": means[0], "subjects' zeros": sds[1]} if spec.has_zeros else {}
    return zeros | {"mean": means[2], "spread": sds[2], "subjects' spreads": sds[3]}

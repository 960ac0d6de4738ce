"""Metropolis–Hastings with independent proposals from a `Transport`: one value, and no gradient, for a draw.

The proposals decide only the speed. Each is accepted by the exact posterior, and where they fit badly NUTS takes over.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from twopart.estimation.bayes.density import Density
from twopart.estimation.bayes.nuts import STATISTICS, Draws
from twopart.estimation.bayes.quadrature import TRIFLING_COST
from twopart.estimation.bayes.transport import Transport
from twopart.runtime import threads

# The map has a number for each triple of parameters.
_MOST_PARAMETERS, _MOST_PAIRS = 100, 300
_PILOT, _ROUNDS = 64, 4
# A misfit is the SD of the log ratio of the posterior's density to the proposals'.
_HOPELESS_MISFIT, _WORST_MISFIT, _MISFIT_FOR_A_STEP, _GOOD_MISFIT = 6.0, 0.45, 0.28, 0.1
_LEAST_DF = 5.0
# This far along each axis the log density must have fallen by so much, or a tail holds mass that proposals would miss.
_PROBE, _LEAST_DROP = 5.0, 6.5
_LARGEST_SHARE = 0.01  # of all the proposals' weight, in any one of them
_COST_OF_A_BLOCK, _LARGEST_BLOCK = 2e6, 250  # in units of `Rule.costs`, and in proposals

type OnDraws = Callable[[np.ndarray], None]


class _Proposals(NamedTuple):
    points: np.ndarray
    values: np.ndarray
    log_weights: np.ndarray
    subject_loglike: np.ndarray


class IndependentSampler:
    def __init__(
        self, density: Density, transport: Transport, misfit: float, chains: int, seed: int, on_draws: OnDraws
    ) -> None:
        self._density, self._transport, self._on_draws, size = density, transport, on_draws, len(transport.centre)
        self._randoms = np.random.default_rng([seed, 1]).spawn(chains)
        # A t distribution, whose tails are the heavier the less the map can be trusted.
        self._df = max((size + 2) / max(misfit + 90 * misfit**3, 0.03), _LEAST_DF)
        self._steps = int(1 + misfit // _MISFIT_FOR_A_STEP) * (3 if density.likelihood.cost < TRIFLING_COST else 1)
        self._ends: list[np.ndarray | None] = [None] * chains
        self._log_weights = np.zeros(0)
        self.warmup = 0

    @classmethod
    def fitted(
        cls, density: Density, mode: np.ndarray, covariance: np.ndarray, chains: int, seed: int, on_draws: OnDraws
    ) -> IndependentSampler | None:
        """None if the posterior is too far from any that the map can make."""
        if (size := len(mode)) > _MOST_PARAMETERS:
            return None
        random, pairs = np.random.default_rng([seed, 0]), min(size**2 // 5 + size + 10, _MOST_PAIRS)
        pilot, transport = (
            random.standard_normal((_PILOT, size)),
            Transport.normal(mode, covariance, density.space.log_sds),
        )
        best, least, spent = transport, (misfit := _misfit(density, transport, pilot)), _PILOT
        for _ in range(_ROUNDS):
            # Another round is worth its gradients only if it wins back more draws.
            if not max(_GOOD_MISFIT, pairs / 1200) < misfit < _HOPELESS_MISFIT:
                break
            z = random.standard_normal((pairs, size))
            z = np.r_[z, -z]
            transport = transport.improved(z, np.array([density(x).gradient for x in transport(z)[0]]))
            misfit, spent = _misfit(density, transport, pilot), spent + len(z) + _PILOT
            best, least = (transport, misfit) if misfit < least else (best, least)
        if least > _WORST_MISFIT:
            return None
        heights = _pulled_back(density, best, _PROBE * np.r_[np.zeros((1, size)), np.eye(size), -np.eye(size)])
        if heights[1:].max() > heights[0] - _LEAST_DROP:
            return None
        sampler = cls(density, best, least, chains, seed, on_draws)
        sampler.warmup = spent // chains
        return sampler

    def warm_up(self) -> np.ndarray:
        """Nothing is left to tune. Returns some likely points."""
        return self._transport(self._randoms[0].standard_normal((_PILOT, len(self._transport.centre))))[0]

    @property
    def is_sound(self) -> bool:
        """No proposal so far has shown a region that the others neglect."""
        share = np.exp(self._log_weights.max() - np.logaddexp.reduce(self._log_weights))
        return bool(share < max(_LARGEST_SHARE, 20 / len(self._log_weights)))

    def _weigh(self, z: np.ndarray) -> _Proposals:
        points, log_jacobians, _ = self._transport(z)
        values, by_subject = self._density.at_many(points)
        log_proposal = -(self._df + z.shape[1]) / 2 * np.log1p((z * z).sum(axis=1) / self._df)
        return _Proposals(points, values, values + log_jacobians - log_proposal, by_subject)

    def _blocks(self, random: np.random.Generator, count: int) -> Iterator[np.ndarray]:
        size = len(self._transport.centre)
        block = int(np.clip(_COST_OF_A_BLOCK / (self._density.likelihood.cost + 1), 1, _LARGEST_BLOCK))
        for done in range(0, count, block):
            rows = min(block, count - done)
            yield random.standard_normal((rows, size)) / np.sqrt(random.chisquare(self._df, (rows, 1)) / self._df)

    def run(self, draws: int) -> Draws:
        """From where the chains last stopped."""
        chains = [self._chain(*each, draws) for each in zip(self._ends, self._randoms, strict=True)]
        self._ends = [end for _, end in chains]
        return Draws(*map(np.array, zip(*(found for found, _ in chains), strict=True)))

    def _chain(self, start: np.ndarray | None, random: np.random.Generator, draws: int) -> tuple[Draws, np.ndarray]:
        """Also the z at which it ends. A new chain first takes some steps that are not kept."""
        steps, size = self._steps, len(self._transport.centre)
        burn = 8 * steps * (start is None)
        blocks = [np.zeros((1, size)) if start is None else start[None], *self._blocks(random, burn + draws * steps)]
        thresholds = -random.standard_exponential(1 + burn + draws * steps)
        kept, accepted, weights = list[tuple[np.ndarray, ...]](), np.zeros(len(thresholds)), [self._log_weights]
        number, held, state, end = 0, -np.inf, tuple[np.ndarray, ...](), 0
        for block in threads.in_turn(self._weigh, blocks):
            weights, before = [*weights, block.log_weights], len(kept)
            for row, log_weight in enumerate(block.log_weights.tolist()):
                if log_weight - held > thresholds[number]:
                    held, end, accepted[number] = log_weight, number, 1.0
                    state = block.points[row], block.values[row], block.subject_loglike[row]
                if number > burn and not (number - burn) % steps:
                    kept.append(state)
                number += 1
            self._on_draws(np.array([each[0] for each in kept[before:]]).reshape(-1, size))
        self._log_weights = np.concatenate(weights)
        points, values, subject_loglike = map(np.array, zip(*kept, strict=True))
        # The energy is that with a fresh momentum, as NUTS would start from. No step has a length.
        statistics = {
            "lp": values,
            "energy": random.chisquare(size, draws) / 2 - values,
            "n_steps": np.full(draws, steps),
            "acceptance_rate": accepted[1 + burn :].reshape(draws, steps).mean(axis=1),
        }
        table = np.column_stack([statistics.get(name, np.zeros(draws)) for name in STATISTICS])
        return Draws(points, table, subject_loglike), np.concatenate(blocks)[end]


def _pulled_back(density: Density, transport: Transport, z: np.ndarray) -> np.ndarray:
    points, log_jacobians, _ = transport(z)
    return density.at_many(points)[0] + log_jacobians


def _misfit(density: Density, transport: Transport, z: np.ndarray) -> float:
    """A proposal of very low weight is only wasted, however low."""
    log_weights = np.maximum(_pulled_back(density, transport, z) + (z * z).sum(axis=1) / 2, -1e100)
    middle = np.median(log_weights)
    return float(np.maximum(log_weights, middle - 3).std()) if middle > -1e100 else np.inf

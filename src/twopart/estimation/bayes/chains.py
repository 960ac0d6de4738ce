"""Run chains of NUTS side by side in threads, and tune them together.

Each chain has its own random numbers, and they meet only between runs, so the cores never change a draw.
"""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import nullcontext

import numpy as np

from twopart.estimation.bayes import nuts
from twopart.estimation.bayes.density import Density
from twopart.estimation.bayes.nuts import Draws, Whitening
from twopart.estimation.objective.objective import Evaluation
from twopart.runtime import threads

_STEP_SIZE, _ACCEPTANCE = nuts.STATISTICS.index("step_size"), nuts.STATISTICS.index("acceptance_rate")
# Warm-up draws of all chains together. It ends early once the longest step is accepted.
_WINDOWS = (120, 400, 800)
_LAST_WINDOW = 300
# Below this cost an evaluation is mostly Python, and chains side by side would only fight over the GIL.
_COST_WORTH_THREADS = 12_000


class Sampler:
    def __init__(
        self,
        density: Density,
        mode: np.ndarray,
        covariance: np.ndarray,
        chains: int,
        seed: int,
        on_draws: Callable[[np.ndarray], None],
        expect: Callable[[int], None],
    ) -> None:
        """`on_draws` sees every draw, as a row, and `expect` is told of each warm-up draw before it is made."""
        self.density, self._on_draws, self._expect = density, on_draws, expect
        self.whitening = Whitening(mode, np.linalg.cholesky(covariance))
        self._randoms = np.random.default_rng(seed).spawn(chains)
        self._ends = [self._start(random) for random in self._randoms]
        self._step_size, self.warmup = nuts.LONGEST_STEP, 0
        self.target_acceptance = 0.85

    def _start(self, random: np.random.Generator) -> np.ndarray:
        """Spread more widely than the posterior, so that R-hat can tell, but not into a region of no density."""
        centre, root = self.whitening.centre, self.whitening.root
        offset, lowest = 1.3 * root @ random.standard_normal(len(centre)), self.density(centre).value - 2 * len(centre)
        while self.density(centre + offset).value < lowest - 10:
            offset /= 2
        return centre + offset

    def run(self, draws: int, *, adapt: bool = False) -> Draws:
        """From where the chains last stopped."""
        stop, cores = threading.Event(), threads.available_threads()
        worth_threads = self.density.likelihood.cost > _COST_WORTH_THREADS

        def density(x: np.ndarray) -> Evaluation:
            if stop.is_set():
                raise CancelledError
            return self.density(x)

        def run_one(start: np.ndarray, random: np.random.Generator) -> Draws:
            target = self.target_acceptance if adapt else None
            with threads.one_thread() if 2 * len(self._ends) > cores else nullcontext():
                return nuts.run_chain(
                    density, self.whitening, start, random, draws, self._step_size, target, self._on_draws
                )

        with ThreadPoolExecutor(min(len(self._ends), cores) if worth_threads else 1) as pool:
            try:
                futures = [pool.submit(run_one, *each) for each in zip(self._ends, self._randoms, strict=True)]
                # Waiting in short spells lets Ctrl-C through on every platform.
                while (state := wait(futures, 0.1, FIRST_EXCEPTION)).not_done:
                    for future in state.done:
                        future.result()
                found = Draws(*map(np.array, zip(*(future.result() for future in futures), strict=True)))
            finally:
                stop.set()
        self._ends = list(found.points[:, -1])
        return found

    def tune_step(self, total: int = _LAST_WINDOW) -> tuple[np.ndarray, bool]:
        """Adapt the step size. Returns the later draws, and whether the longest step will do."""
        draws = max(total // len(self._ends), 20)
        self._expect(draws * len(self._ends))
        points, statistics, _ = self.run(draws, adapt=True)
        self.warmup += draws
        later = statistics[:, draws // 3 :]
        self._step_size = float(np.exp(np.log(later[..., _STEP_SIZE]).mean()))
        easy = self._step_size > 0.85 * nuts.LONGEST_STEP and later[..., _ACCEPTANCE].mean() > self.target_acceptance
        self._step_size = nuts.LONGEST_STEP if easy else self._step_size
        return points[:, draws // 6 :].reshape(-1, points.shape[-1]), easy

    def warm_up(self) -> np.ndarray:
        """Adapt the whitening too where the normal at the mode fits badly, as with few subjects. Returns draws."""
        for total in _WINDOWS:
            points, easy = self.tune_step(total)
            if easy:
                return points
            self.rewhiten(points)
        return np.concatenate([points, self.tune_step()[0]])

    def rewhiten(self, points: np.ndarray) -> None:
        """Move the whitening towards the draws' mean and covariance, as far as they differ by more than noise."""
        centre, root = self.whitening.centre, self.whitening.root
        white = np.linalg.solve(root, (points - centre).T).T
        size, count = len(centre), len(points) / 2  # neighbouring draws are not independent
        mean, excess = white.mean(axis=0), np.atleast_2d(np.cov(white.T)) - np.eye(size)
        mean_share = max(0.0, 1 - size / count / (mean @ mean))
        share = max(0.0, 1 - (np.trace(excess) + size) ** 2 / count / (excess**2).sum())
        covariance = np.eye(size) + min(share, 0.95) * excess
        self.whitening = Whitening(centre + root @ mean * mean_share, root @ np.linalg.cholesky(covariance))

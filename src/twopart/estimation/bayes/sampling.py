"""Bayes, from a specification and its rows to draws that have converged, or that say why not."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from twopart.engine import threads
from twopart.errors import FitError, InputError
from twopart.estimation import notes
from twopart.estimation.bayes import convergence, nuts
from twopart.estimation.bayes.chains import Runner
from twopart.estimation.bayes.choosing_priors import choose_prior
from twopart.estimation.bayes.density import Density, find_mode
from twopart.estimation.chunks import Chunks
from twopart.estimation.coordinates import reported_values
from twopart.estimation.diagnosis import identical_amounts_advice, subjects_with_identical_amounts
from twopart.estimation.estimate import Chains, Status, describe_sample
from twopart.estimation.identification import check_identified
from twopart.estimation.problem import Problem, make_problem, separation_of
from twopart.limits import MAX_CHAINS, MAX_DRAWS
from twopart.progress import progress_bar
from twopart.spec.rows import Rows
from twopart.spec.specification import Specification
from twopart.wording import counted, listed

# Only an error that varies between draws matters. Its SD bounds how far any mean is off, in posterior SDs.
_QUADRATURE_SD = 0.025
_DRAWS_CHECKED = 16
_STRICTER_ACCEPTANCES = (0.95, 0.99)
_RUNAWAY_SCALE_SD = 12.0


@dataclass(frozen=True)
class Settings:
    draws: int = 1000
    chains: int = 4
    seed: int | None = None
    min_ess: int | str | None = None
    max_draws: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        ranges = {"draws": (8, MAX_DRAWS), "chains": (1, MAX_CHAINS), "seed": (0, 2**63 - 1)}
        ranges |= {"max_draws": (self.draws, MAX_DRAWS)} | ({} if self.min_ess == "paper" else {"min_ess": (1, 10**7)})
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if value is None and name not in ("draws", "chains"):
                continue
            if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
                other = ', or "paper"' * (name == "min_ess")
                raise InputError(f"{name} must be a whole number from {least:,} to {most:,}{other}, not {value!r}.")


@threads.serial_blas()
def sample(spec: Specification, rows: Rows, priors: Any, settings: Settings, *, data: bool = True) -> Chains:
    """Draws from the posterior, or without `data` from the prior."""
    chunks = Chunks(spec, rows)
    check_identified(chunks)
    problem = make_problem(chunks, separate=False)
    prior, words = choose_prior(problem, priors)
    density, seed = Density(prior, data=data), secrets.randbits(32) if settings.seed is None else int(settings.seed)
    quadrature = _Quadrature(density, active=data)
    watch = _runaway_watch(density) if data else lambda x: None
    sampled = ~problem.aliased
    least_ess = convergence.minimum_ess(int(sampled.sum())) if settings.min_ess == "paper" else settings.min_ess
    least_ess = max(int(least_ess or 0), convergence.LEAST_ESS)
    most_draws = settings.max_draws or min(8 * max(settings.draws, math.ceil(least_ess / settings.chains)), MAX_DRAWS)

    with progress_bar("sampling", settings.draws * settings.chains, settings.progress) as bar:

        def on_draw(x: np.ndarray) -> None:
            watch(x)
            bar.advance()

        runner = Runner(
            density, *find_mode(density, quadrature.budget, watch), settings.chains, seed, on_draw, bar.extend
        )
        quadrature.tighten(runner.warm_up(), runner.whitening.centre)
        points, statistics = runner.run(settings.draws)
        stricter, refinements = list(_STRICTER_ACCEPTANCES), 2
        while True:
            flat = points.reshape(-1, points.shape[-1])
            diverging = statistics[..., nuts.STATISTICS.index("diverging")]
            error = quadrature.error(flat)
            if (coarse := error > 2 * _QUADRATURE_SD and refinements) or (
                diverging.mean() > convergence.LARGEST_DIVERGING_SHARE and stricter
            ):
                # Either cure changes the chains' rules, so the draws so far only serve as warm-up.
                runner.warmup += points.shape[1]
                if coarse:
                    refinements -= 1
                    quadrature.tighten(flat, runner.whitening.centre)
                else:
                    runner.target_acceptance = stricter.pop(0)
                    runner.rewhiten(flat)
                    runner.tune_step()
                bar.extend(settings.draws * settings.chains)
                points, statistics = runner.run(settings.draws)
                continue
            parameters = np.array([density.parameters(x) for x in flat]).reshape(*points.shape[:2], -1)
            draws = reported_values(problem, parameters)
            wrong = convergence.complaints(convergence.measure_mixing(draws), problem.layout.names, sampled, least_ess)
            if not wrong or (more := min(points.shape[1], most_draws - points.shape[1])) <= 0:
                break
            bar.extend(more * settings.chains)
            pairs = zip((points, statistics), runner.run(more), strict=True)
            points, statistics = (np.concatenate(pair, axis=1) for pair in pairs)

    recorded = {name: statistics[..., k] for k, name in enumerate(nuts.STATISTICS)}
    recorded["log_prior"] = np.array([density.log_prior(x) for x in flat]).reshape(points.shape[:2])
    if diverging.mean() > convergence.LARGEST_DIVERGING_SHARE:
        wrong.append(f"{diverging.sum():,.0f} draws diverged even with short steps")
    if error > 2 * _QUADRATURE_SD:
        wrong.append(f"the quadrature's error varies by {error:.2g} between draws")
    status = np.array([Status.FREE if each else Status.ALIASED for each in sampled], dtype=object)
    found = [
        *notes.alias_notes(problem, status),
        *(_data_notes(problem) if data else ["These draws are from the prior."]),
    ]
    if wrong:
        found.insert(
            0,
            f"The chains have not converged after {counted(points.shape[1], 'draw')} each: {'; '.join(wrong)}. Do not "
            "report these numbers. Raise max_draws, or use narrower priors or fewer random effects.",
        )
    return Chains(
        spec=spec,
        sample=describe_sample(spec, rows),
        values=draws.mean(axis=(0, 1)),
        status=tuple(status),
        converged=not wrong,
        quadrature_error=error,
        notes=tuple(found),
        aliases=problem.aliases(),
        draws=draws,
        statistics=recorded,
        priors=words,
        seed=seed,
        warmup=runner.warmup,
    )


class _Quadrature:
    """Keeps the quadrature's error small across the draws, and not only at the mode."""

    def __init__(self, density: Density, *, active: bool) -> None:
        self._density, self._likelihood = density, density.likelihood
        self._active = active and bool(density.space.effects)
        self.budget = 0.1 * math.sqrt(self._likelihood.subjects / 1000) if self._active else math.inf

    def _gaps(self, points: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        picks = np.linspace(0, len(points) - 1, _DRAWS_CHECKED).astype(int)
        chosen, evaluate = [self._density.parameters(x) for x in points[picks]], self._likelihood.evaluate
        return chosen, np.array([evaluate(each, finer=True).value - evaluate(each).value for each in chosen])

    def error(self, points: np.ndarray) -> float:
        return float(np.nan_to_num(self._gaps(points)[1].std(), nan=np.inf)) if self._active else 0.0

    def tighten(self, points: np.ndarray, centre: np.ndarray) -> None:
        for _ in range(5 * self._active):
            chosen, gaps = self._gaps(points)
            if gaps.std() <= _QUADRATURE_SD:
                return
            self.budget /= 2
            self._likelihood.refine(chosen[int(np.argmax(np.abs(gaps - np.median(gaps))))], self.budget)
            # Last at the centre, where the searches for the subjects' modes should start.
            self._likelihood.refine(self._density.parameters(centre), self.budget)


def _runaway_watch(density: Density) -> Callable[[np.ndarray], None]:
    """Identical amounts under the plain density make the posterior improper, and the random scale's SD run away."""
    problem = density.space.problem
    scales = sum(effect.part == "scale" for effect in problem.spec.effects)
    subjects = subjects_with_identical_amounts(problem) if scales and not problem.spec.rounding.steps else []
    first = density.space.log_sds.start

    def watch(x: np.ndarray) -> None:
        if subjects and x[first : first + scales].max() > math.log(_RUNAWAY_SCALE_SD):
            raise FitError(f"The posterior is improper: {identical_amounts_advice(problem, subjects)}")

    return watch


def _data_notes(problem: Problem) -> list[str]:
    found = notes.identical_amount_notes(problem)
    if problem.spec.two_part and (separation := separation_of(problem.chunks)):
        columns = np.array(problem.spec.designs["occurrence"].columns)[separation.direction != 0]
        found.append(
            f"Separation: {listed(list(columns))} tells for certain whether some rows are zero, so in occurrence only "
            "the prior keeps the estimate finite."
        )
    return found

"""Bayes, from a specification and its rows to draws that have converged, or that say why not."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from twopart.checks import check_count, chosen_seed
from twopart.data.rows import Rows
from twopart.estimation.bayes import convergence, notes, nuts, quadrature
from twopart.estimation.bayes.chains import Sampler
from twopart.estimation.bayes.density import Density, find_mode
from twopart.estimation.bayes.independent import IndependentSampler
from twopart.estimation.bayes.mode import Mode
from twopart.estimation.bayes.priors.conflict import refuse_conflict
from twopart.estimation.bayes.priors.distributions import Earlier
from twopart.estimation.bayes.priors.stated import choose_prior
from twopart.estimation.diagnosis.identification import check_identified
from twopart.estimation.diagnosis.notes import alias_notes
from twopart.estimation.estimate import Chains, Sample, Status, describe_sample, why_uncalibrated
from twopart.estimation.ml.maximum import order_of_effects
from twopart.estimation.problem import make_problem
from twopart.estimation.uncertainty.errors import Errors
from twopart.limits import MAX_CHAINS, MAX_DRAWS
from twopart.model.chunks import Chunks
from twopart.model.specification import Specification
from twopart.progress import ProgressBar, progress_bar
from twopart.runtime import threads

_STRICTER_ACCEPTANCES = (0.95, 0.99)
_REFINEMENTS = _RETUNINGS = 2
# Chains whose ESS is below this share of their draws gain more from new tuning than from more draws.
_SLOW_MIXING = 0.05
_MOST_LOGLIKES_KEPT = 25_000_000

# Gives the errors, a stretch or none, and notes.
AtMode = Callable[[Sample, Mode], tuple[Errors, np.ndarray | None, list[str]]]


@dataclass(frozen=True)
class Settings:
    draws: int = 1000
    chains: int = 4
    seed: int | None = None
    min_ess: int | str | None = None
    max_draws: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        check_count("draws", self.draws, 8, MAX_DRAWS)
        check_count("chains", self.chains, 1, MAX_CHAINS)
        if self.max_draws is not None:
            check_count("max_draws", self.max_draws, self.draws, MAX_DRAWS)
        if self.min_ess not in (None, "paper"):
            check_count("min_ess", self.min_ess, 1, 10**7, ', or "paper"')

    def least_ess(self, parameters: int) -> int:
        asked = convergence.minimum_ess(parameters) if self.min_ess == "paper" else int(self.min_ess or 0)
        return max(asked, convergence.LEAST_ESS)

    def most_draws(self, least_ess: int) -> int:
        return self.max_draws or min(8 * max(self.draws, math.ceil(least_ess / self.chains)), MAX_DRAWS)


@threads.serial_blas()
def sample(
    spec: Specification, rows: Rows, priors: Any, settings: Settings, at_mode: AtMode
) -> tuple[Chains, np.ndarray | None]:
    """Also the (chains, draws, subjects) log-likelihoods that sampling met on its way, if they are few enough."""
    seed, chunks = chosen_seed(settings.seed), Chunks(spec, rows)
    check_identified(chunks)
    problem = make_problem(chunks, separate=False)
    prior, words, prior_notes = choose_prior(problem, priors, order_of_effects(problem))
    if isinstance(priors, Earlier):
        refuse_conflict(chunks, priors.result, priors.discount)
    described = describe_sample(spec, rows)
    with progress_bar("sampling", 0, settings.progress) as bar:
        run = _Run(Density(prior), settings, seed, bar, partial(at_mode, described))
        complaints = run.until_converged()

    status = np.array([Status.ALIASED if each else Status.FREE for each in problem.aliased], dtype=object)
    found = [notes.failure_note(complaints, run.length)] if complaints else []
    found += [*alias_notes(problem, status), *prior_notes, *notes.data_notes(problem), *run.notes]
    found += notes.stretch_notes(spec, described) if run.stretch is not None else []
    informative = "that would undo its informative priors" * run.mode.has_informative(priors)
    estimate = Chains(
        spec=spec,
        sample=described,
        values=run.draws.mean(axis=(0, 1)),
        status=tuple(status),
        converged=not complaints,
        quadrature_error=run.quadrature_error,
        notes=tuple(found),
        aliases=problem.aliases(),
        draws=run.draws,
        statistics=run.statistics(),
        priors=words,
        seed=seed,
        warmup=run.warmup,
        errors=run.errors,
        uncalibrated=informative or why_uncalibrated(spec, described),
        stretch=run.stretch,
    )
    return estimate, run.subject_loglike


class _Run:
    """Warms the chains up, and then mends or lengthens them until nothing is wrong or nothing is left to try."""

    def __init__(
        self, density: Density, settings: Settings, seed: int, bar: ProgressBar, at_mode: Callable[..., Any]
    ) -> None:
        self._density, self._problem, self._settings = density, density.space.problem, settings
        self._least_ess = settings.least_ess(int((~self._problem.aliased).sum()))
        self._acceptances, self._refinements, self._retunings = list(_STRICTER_ACCEPTANCES), _REFINEMENTS, _RETUNINGS
        self._quadrature, watch = quadrature.Quadrature(density), notes.runaway_watch(density)

        def on_draws(points: np.ndarray) -> None:
            watch(points)
            bar.advance(len(points))

        # The bar counts the kept draws from the start, so that it does not fill up during warm-up.
        bar.extend(settings.draws * settings.chains)
        mode, covariance = find_mode(density, self._quadrature.budget, watch)
        self._bar, self._root = bar, np.linalg.cholesky(covariance)
        self.mode = Mode.of(density, mode, self._root)
        self.errors, self.stretch, self.notes = at_mode(self.mode)
        self._quadrature.economise(mode, self._root)
        self._centre, start = mode, (density, mode, covariance, settings.chains, seed, on_draws)
        self._nuts = partial(Sampler, *start, bar.extend)
        self._sampler: Sampler | IndependentSampler = IndependentSampler.fitted(*start) or self._nuts()
        self._quadrature.tighten(self._sampler.warm_up(), mode)
        self._keep(self._run(settings.draws, settings.draws))

    @property
    def length(self) -> int:
        return self._kept.points.shape[1]

    @property
    def warmup(self) -> int:
        return self._sampler.warmup

    @property
    def subject_loglike(self) -> np.ndarray | None:
        return self._kept.subject_loglike if self._kept.subject_loglike.size else None

    def statistics(self) -> dict[str, np.ndarray]:
        recorded = {name: self._kept.statistics[..., k] for k, name in enumerate(nuts.STATISTICS)}
        return recorded | {"log_prior": self._density.log_prior(self._kept.points)}

    def until_converged(self) -> list[str]:
        """Returns what is still wrong."""
        while True:
            if self._mend():
                # A cure changes the chains' rules, so the draws so far only serve as warm-up.
                self._sampler.warmup += self.length
                self._keep(self._draw(self._settings.draws))
                continue
            names, sampled = self._problem.layout.names, ~self._problem.aliased
            wrong = convergence.complaints(convergence.measure_mixing(self.draws), names, sampled, self._least_ess)
            more = min(self.length, self._settings.most_draws(self._least_ess) - self.length)
            if not wrong or more <= 0:
                return wrong + self._incurable()
            later = self._draw(more, after=self.length)
            # The subjects' log-likelihoods may have become too many, and are then dropped from the earlier draws too.
            pairs = ((old[..., : new.shape[-1]], new) for old, new in zip(self._kept, later, strict=True))
            self._keep(nuts.Draws(*(np.concatenate(pair, axis=1) for pair in pairs)))

    def _draw(self, draws: int, after: int = 0) -> nuts.Draws:
        self._bar.extend(draws * self._settings.chains)
        return self._run(draws, after + draws)

    def _run(self, draws: int, length: int) -> nuts.Draws:
        """`length` is that of the chains once these draws are added."""
        count = length * self._settings.chains * self._density.likelihood.subjects
        self._density.by_subject = count <= _MOST_LOGLIKES_KEPT and self.stretch is None
        return self._sampler.run(draws)

    def _keep(self, kept: nuts.Draws) -> None:
        self._kept, (points, statistics, _) = kept, kept
        self._pooled = points.reshape(-1, points.shape[-1])
        shown = points if self.stretch is None else self._stretched(points)
        self.draws = self._problem.reported(self._density.parameters(shown))
        self.quadrature_error = self._quadrature.error(self._pooled)
        self._divergences = int(statistics[..., nuts.STATISTICS.index("diverging")].sum())

    def _stretched(self, points: np.ndarray) -> np.ndarray:
        """In the sampler's unbounded coordinates, which keeps every draw inside its parameter's range."""
        centre = points.mean(axis=(0, 1))
        return centre + (points - centre) @ (self._root @ self.stretch @ np.linalg.inv(self._root)).T

    def _is_coarse(self) -> bool:
        return self.quadrature_error > quadrature.LARGEST_ERROR

    def _diverges(self) -> bool:
        return self._divergences > convergence.LARGEST_DIVERGING_SHARE * len(self._pooled)

    def _is_slow(self) -> bool:
        mixing = convergence.measure_mixing(self.draws)
        return bool((np.minimum(mixing.ess_bulk, mixing.ess_tail) < _SLOW_MIXING * len(self._pooled)).any())

    def _mend(self) -> bool:
        """Try a cure for what more draws would not put right. Returns whether there was one to try."""
        if self._is_coarse() and self._refinements:
            self._refinements -= 1
            self._quadrature.tighten(self._pooled, self._centre)
            return True
        if isinstance(self._sampler, IndependentSampler):
            if self._sampler.is_sound and not self._is_slow():
                return False
            self._sampler = self._nuts()
            self._sampler.warm_up()
            return True
        if self._diverges() and self._acceptances:
            self._sampler.target_acceptance = self._acceptances.pop(0)
        elif self._is_slow() and self._retunings:
            self._retunings -= 1
        else:
            return False
        self._sampler.rewhiten(self._pooled)
        self._sampler.tune_step()
        return True

    def _incurable(self) -> list[str]:
        found = [f"{self._divergences:,} of the draws diverged even with short steps"] * self._diverges()
        return found + [f"the quadrature's error varies by {self.quadrature_error:.2g}"] * self._is_coarse()

"""The entry point: formulas and data in, a fit or a posterior out."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from twopart.api.fit import Fit
from twopart.api.results import Result
from twopart.data.rows import Rows
from twopart.errors import FitError, InputError
from twopart.estimation.estimate import Chains, Maximum
from twopart.estimation.objective.loglike import loglike
from twopart.formula.callers_names import callers_names
from twopart.inference.robust import errors as inference
from twopart.model.arguments import Arguments
from twopart.model.chunks import Chunks
from twopart.model.learning.arguments import specify_sharded
from twopart.model.learning.first_rows import without_own_loadings
lazy from twopart.api.posterior import Posterior
lazy from twopart.checking.prior_predictive import prior_predictive
lazy from twopart.estimation.bayes import sampling
lazy from twopart.priors import Earlier


class Model:
    """A two-part mixed-effects location scale model.

    Args:
        formula: The amount, given that there is one: `"hours ~ weekend + age + (1 | id)"`.
        data: A pandas, polars or Dask frame with one row for each subject and occasion. It is never changed.
        occurrence: The formula for P(amount > 0). By default the fixed terms and random intercept of `formula`.
            `False` gives a one-part model.
        scale: The formula for the log variance within a subject. `(1 | id)` here is the random scale.
        inertia: The formula for the autocorrelation of the amounts about a subject's own level, such as `"~ 1"`.
        time: The column of times that inertia decays over. Dates and time stamps count in days.
        between: Part name to a formula for the log variance of that part's random intercept.
        family: The distribution of the amounts: `"lognormal"`, `"normal"`, `"gamma"` or `"gengamma"`; for counts,
            `"poisson"` or `"negbin"`. `"bernoulli"` is for a response of 0 or 1, whose one formula is the occurrence's.
        link: For the occurrence: `"logit"`, `"probit"` or `"cloglog"`.
        correlated: `False` makes the parts' random effects independent.
        rounding: The step or steps that amounts were recorded in. `"auto"` finds them; `0` is the plain density.
        upper: The largest amount that can be recorded, such as 24 for hours a day. One at it means "at least this".
        lower: A detection limit: a zero is then none, or an amount below it. With `occurrence=False` this is Tobit.
        zeros: `"inflated"` lets counts make zeros of their own, and the occurrence is then the chance of being at risk.
        marginal: `True` makes `formula` predict the log of the overall mean, zeros included, given the random effects.
        subject: The column of people, if the formulas leave that open: with three levels, or without random effects.
        weights: A column of survey weights, one for each subject.
        cluster: A column, such as the subjects' site or family, by which errors are clustered.
        strata: A survey's column of strata. Clusters are then nested in them, and errors follow the design.
        replicate_weights: A survey's columns of these: a list, or the start that their names share before a number.
        replicate_method: `"brr"`, `"jackknife"` or `"bootstrap"`; or the multiplier of each squared deviation. It is
            needed only where the weights do not show it.
        fay: Fay's factor for BRR, such as 0.3.
        subset: A condition for the rows to fit, such as `"age >= 65"`. The others still count in a survey's design.
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        occurrence: str | bool | None = None,
        scale: str = "~ 1",
        inertia: str | None = None,
        time: str | None = None,
        between: Mapping[str, str] | None = None,
        family: str = "lognormal",
        link: str = "logit",
        correlated: bool = True,
        rounding: str | float | Sequence[float] = "auto",
        upper: float | None = None,
        lower: float | None = None,
        zeros: str = "hurdle",
        marginal: bool = False,
        subject: str | None = None,
        weights: str | None = None,
        cluster: str | None = None,
        strata: str | None = None,
        replicate_weights: str | Sequence[str] | None = None,
        replicate_method: str | float | Sequence[float] | None = None,
        fay: float | None = None,
        subset: str | None = None,
    ) -> None:
        arguments = Arguments(
            formula=formula,
            occurrence=occurrence,
            scale=scale,
            inertia=inertia,
            time=time,
            between={} if between is None else between,  # type: ignore[arg-type]
            family=family,
            link=link,
            correlated=correlated,
            rounding=rounding,  # type: ignore[arg-type]
            upper=upper,
            lower=lower,
            zeros=zeros,
            marginal=marginal,
            subject=subject,
            weights=weights,
            cluster=cluster,
            strata=strata,
            replicate_weights=replicate_weights,  # type: ignore[arg-type]
            replicate_method=replicate_method,  # type: ignore[arg-type]
            fay=fay,
            subset=subset,
        )
        self._spec, self._sharded = specify_sharded(arguments, data, callers_names())

    @property
    def _rows(self) -> Rows:
        return self._sharded.require_in_memory("Sampling or simulating")

    def __repr__(self) -> str:
        arguments = self._spec.arguments
        return f"<twopart.Model {arguments.formula!r}, {arguments.family}, {self._sharded.count:,} rows>"

    def fit(self, *, errors: str = "robust") -> Fit:
        """Estimate by maximum likelihood. Raises `FitError` if there is no maximum to be found.

        Args:
            errors: `"robust"` errors hold their level where the model is wrong. `"model"` takes them from the observed
                information, as SAS and lme4 do, or with weights or clusters from the plain sandwich.
        """
        robust = inference.wants_robust(errors)
        try:
            estimate = inference.fit(self._spec, self._sharded, robust)
        except FitError:
            if (simpler := without_own_loadings(self._spec)) == self._spec:
                raise
            estimate = inference.fit(simpler, self._sharded, robust)
        return self._fit_of(estimate)

    def sample(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        priors: Any = None,
        *,
        errors: str = "model",
        min_ess: int | str | None = None,
        max_draws: int | None = None,
        progress: bool | None = None,
    ) -> Posterior:
        """Draw from the posterior. Chains that have not converged go on, so there may be more draws.

        Args:
            draws: In each chain, after warm-up.
            seed: The same seed gives the same draws on any number of cores.
            priors: A dict of `twopart.priors` by part or by (part, term); `"paper"`; or an earlier fit or posterior.
                What it leaves open gets a weakly informative default.
            errors: `"robust"` stretches the draws to the spread of the robust errors.
            min_ess: Go on until every bulk effective sample size is this large. `"paper"` is the paper's bound.
            max_draws: Where to give up, in each chain. By default eight times the draws that were asked for.
            progress: Whether to show a bar. By default in terminals and notebooks.
        """
        settings = sampling.Settings(draws, chains, seed, min_ess, max_draws, progress)
        at_mode = partial(inference.at_mode, inference.wants_robust(errors))
        estimate, subject_loglike = sampling.sample(self._spec, self._rows, _unwrapped(priors), settings, at_mode)
        if not estimate.converged:
            warnings.warn(estimate.notes[0], stacklevel=2)
        return self._posterior_of(estimate, subject_loglike)

    def prior_predictive(self, draws: int = 200, seed: int | None = None, priors: Any = None) -> pd.DataFrame:
        """Responses simulated from the priors alone: a row for each row used, and a column for each draw."""
        return prior_predictive(self._spec, self._rows, _unwrapped(priors), draws, seed)

    def loglike(self, params: pd.Series) -> float:
        """The log-likelihood at a Series like `fit.params`."""
        return loglike(Chunks(self._spec, self._sharded), params)

    def _fit_of(self, estimate: Maximum) -> Fit:
        fit = Fit(estimate, self._sharded.in_memory)
        fit._leave_on_workers(self._sharded)
        return fit

    def _posterior_of(self, estimate: Chains, subject_loglike: np.ndarray | None) -> Posterior:
        return Posterior(estimate, self._rows, subject_loglike)


def _unwrapped(priors: Any) -> Any:
    """An earlier result, given bare or in `Earlier`, as the estimate that it holds."""
    priors = Earlier(priors) if isinstance(priors, Result) else priors
    if not isinstance(priors, Earlier):
        return priors
    if not isinstance(priors.result, Result) or not priors.result.converged:
        raise InputError("An earlier result must be a fit or a posterior that has converged.")
    return replace(priors, result=priors.result._estimate)

"""The entry point: formulas and data in, a fit or a posterior out."""

import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from twopart.estimation import fitting
from twopart.estimation.chunks import Chunks
from twopart.estimation.loglike import loglike
from twopart.estimation.specifying import specify
from twopart.results import Fit
from twopart.spec.specification import Arguments


class Model:
    """A two-part mixed-effects location scale model.

    Args:
        formula: The amount, given that there is one: `"hours ~ weekend + age + (1 | id)"`.
        data: A pandas or polars frame with one row for each subject and occasion. It is never changed.
        occurrence: The formula for P(amount > 0). By default the fixed terms and random intercept of `formula`.
            `False` gives a one-part model.
        scale: The formula for the log variance within a subject. `(1 | id)` here is the random scale.
        between: Part name to a formula for the log variance of that part's random intercept.
        family: The distribution of the amounts: `"lognormal"`, `"normal"` or `"gamma"`.
        link: For the occurrence: `"logit"`, `"probit"` or `"cloglog"`.
        correlated: `False` makes the parts' random effects independent.
        rounding: The step or steps that amounts were recorded in. `"auto"` finds them; `0` is the plain density.
        upper: The largest possible amount, such as 24 for hours a day.
        subject: Names the subjects of a model without random effects, whose errors are then clustered.
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        occurrence: str | bool | None = None,
        scale: str = "~ 1",
        between: Mapping[str, str] | None = None,
        family: str = "lognormal",
        link: str = "logit",
        correlated: bool = True,
        rounding: str | float | Sequence[float] = "auto",
        upper: float | None = None,
        subject: str | None = None,
    ) -> None:
        arguments = Arguments(
            formula=formula,
            occurrence=occurrence,
            scale=scale,
            between={} if between is None else between,  # type: ignore[arg-type]
            family=family,
            link=link,
            correlated=correlated,
            rounding=rounding,  # type: ignore[arg-type]
            upper=upper,
            subject=subject,
        )
        caller = sys._getframe(1)
        self._spec, self._rows = specify(arguments, data, ChainMap(dict(caller.f_locals), caller.f_globals))

    def __repr__(self) -> str:
        arguments = self._spec.arguments
        return f"<twopart.Model {arguments.formula!r}, {arguments.family}, {len(self._rows.y):,} rows>"

    def fit(self) -> Fit:
        """Estimate by maximum likelihood. Raises `FitError` if there is no maximum to be found."""
        return Fit(fitting.fit(self._spec, self._rows), self._rows)

    def loglike(self, params: pd.Series) -> float:
        """The log-likelihood at a Series like `fit.params`."""
        return loglike(Chunks(self._spec, self._rows), params)

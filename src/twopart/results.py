"""What users hold after estimation. These classes only delegate."""

from typing import TYPE_CHECKING, Generic, TypeVar

import pandas as pd

from twopart.analysis import criteria, intervals
from twopart.estimation.estimate import Estimate, Maximum
from twopart.spec.rows import Rows

if TYPE_CHECKING:
    from twopart.output.summary import Summary

E = TypeVar("E", bound=Estimate)


class Result(Generic[E]):
    """What a `Fit` and a `Posterior` have in common."""

    def __init__(self, estimate: E, rows: Rows | None) -> None:
        self._estimate, self._rows = estimate, rows

    @property
    def params(self) -> pd.Series:
        """The estimates, indexed by (part, term). What cannot be estimated is NaN."""
        return pd.Series(self._estimate.shown, index=self._estimate.layout.index, name="estimate")

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._estimate.sample.rows

    @property
    def n_groups(self) -> int:
        """The number of subjects."""
        return self._estimate.sample.subjects

    @property
    def converged(self) -> bool:
        return self._estimate.converged

    @property
    def notes(self) -> tuple[str, ...]:
        """What is special about this result: boundaries, separation, terms that cannot be estimated."""
        return self._estimate.notes

    def summary(self, level: float = 0.95) -> "Summary":
        """The model and its estimates, as a paper's table."""
        from twopart.output.summary import summarise

        return summarise(self._estimate, level)


class Fit(Result[Maximum]):
    """A maximum likelihood fit."""

    @property
    def bse(self) -> pd.Series:
        """Standard errors, from the observed information."""
        return pd.Series(intervals.standard_errors(self._estimate), index=self.params.index, name="std_error")

    @property
    def llf(self) -> float:
        """The log-likelihood of the response itself, with every constant."""
        return self._estimate.loglike

    @property
    def aic(self) -> float:
        return criteria.aic(self._estimate)

    @property
    def aicc(self) -> float:
        return criteria.aicc(self._estimate)

    @property
    def bic(self) -> float:
        return criteria.bic(self._estimate)

    def cov_params(self) -> pd.DataFrame:
        index = self.params.index
        return pd.DataFrame(intervals.covariance(self._estimate), index=index, columns=index)

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Intervals for `params`, as `conf_low` and `conf_high`."""
        bounds = intervals.wald_intervals(self._estimate, level)
        return pd.DataFrame(bounds, index=self.params.index, columns=["conf_low", "conf_high"])

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each parameter, with its error, test and interval."""
        return intervals.tidy(self._estimate, level)

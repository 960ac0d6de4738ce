"""What fits and posteriors answer to alike. This class only delegates."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, Self, cast

import pandas as pd
lazy from matplotlib.figure import Figure

from twopart.api.questions import Questions
from twopart.data.rows import Rows, ShardedRows
from twopart.estimation.estimate import Chains, Estimate
from twopart.formula.callers_names import callers_names
lazy from twopart.api.second_stage import SecondStage
lazy from twopart.checking.check import Check, check
lazy from twopart.checking.influence import influence
lazy from twopart.checking.residuals import residuals
lazy from twopart.inference.hypotheses import Weights, contrast
lazy from twopart.inference.standardising import measure_sizes, standardised
lazy from twopart.inference.terms import anova
lazy from twopart.output.plots import plot
lazy from twopart.output.report import write_report
lazy from twopart.output.summary import Summary, summarise
lazy from twopart.prediction.by_row import predict
lazy from twopart.prediction.calibration.calibrating import calibrated
lazy from twopart.prediction.chosen_rows import require_rows
lazy from twopart.prediction.components import icc, variance_components
lazy from twopart.prediction.questions.explained import explained
lazy from twopart.prediction.random_effects import random_effect_draws, random_effects
lazy from twopart.prediction.request import Request
lazy from twopart.prediction.responses.forecasts import forecast
lazy from twopart.prediction.responses.simulation import Seed, simulate_result
lazy from twopart.prediction.scenarios import At
lazy from twopart.refits.second_stage.regression import second_stage
lazy from twopart.runtime.workers import OnWorkers
lazy from twopart.saving.archive import save
lazy from twopart.saving.reattaching import reattach


class Result[E: Estimate](Questions):
    """What a `Fit` and a `Posterior` have in common."""

    def __init__(self, estimate: E, rows: Rows | None) -> None:
        self._estimate, self._rows = estimate, rows

    def __repr__(self) -> str:
        arguments, state = self._estimate.spec.arguments, "" if self.converged else ", NOT CONVERGED"
        return f"<twopart.{type(self).__name__} {arguments.formula!r}, {arguments.family}, {self.nobs:,} rows{state}>"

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
        return self._estimate.people

    @property
    def converged(self) -> bool:
        """Whether the search or the chains converged. If not, `notes` says why."""
        return self._estimate.converged

    @property
    def notes(self) -> tuple[str, ...]:
        """What is special about this result: boundaries, separation, terms that cannot be estimated."""
        return self._estimate.notes

    def summary(self, level: float = 0.95) -> Summary:
        """The model and its estimates, as a paper's table."""
        return summarise(self._estimate, level)

    def predict(
        self,
        data: Any = None,
        kind: str = "mean",
        scope: str = "population",
        *,
        q: float | None = None,
        value: float | None = None,
        level: float = 0.95,
        smearing: bool = False,
        calibrate: bool = True,
    ) -> pd.DataFrame:
        """`estimate`, `conf_low` and `conf_high` for each row, and `upper` where a mean is restricted.

        Args:
            data: Rows to predict, which get NaN if they have gaps. By default the rows that were fitted.
            kind: `"mean"` (zeros included), `"probability"`, `"amount"` (given that there is one), `"quantile"`
                (at `q`, zeros included), `"above"` (the chance of a response above `value`), or
                `"sd"` (within a subject, on the family's scale).
            scope: `"population"` averages over the random effects, `"subject"` uses each subject's fitted rows, and
                `"typical"` sets the effects to zero.
            smearing: Take the amounts' mean from their residuals, as Duan does, and not from the family's shape.
            calibrate: `False` gives the model's own population means and probabilities, not tilted to match the data.
        """
        request = Request(kind, scope, q, level, smearing, calibrate, value)
        # Fitted subjects keep their own predictions, so only new ones can need the calibration.
        needed = request.calibrates and (scope != "subject" or data is not None or not self._estimate.spec.effects)
        return predict(self._calibrated(needed), self._rows, data, request)

    def forecast(self, data: Any, total: bool = False, level: float = 0.95, seed: Seed = None) -> pd.DataFrame:
        """Future responses of fitted or new subjects: their mean as `estimate`, and a prediction interval.

        Args:
            data: The rows to forecast. Lagged responses are carried forward from each subject's last fitted row.
            total: Sum each subject's rows, and index the result by subject.
        """
        return forecast(self._estimate, self._rows, data, total, level, seed)

    def anova(self, type: int | str = 2) -> pd.DataFrame:
        """A Wald test of each term, in each part and in all together.

        Type 2 tests a term after all that do not contain it. Type 3 averages it over the factors in those that do.
        """
        return anova(self._estimate, type)

    def r2(self, *, level: float = 0.95) -> pd.DataFrame:
        """The share of variance explained by the covariates (marginal), and with the random effects (conditional)."""
        return self._answer(explained, Request(level=level, calibrate=False))

    def random_effects(self, level: float = 0.95, *, standardised: bool = False, by: str | None = None) -> pd.DataFrame:
        """Indexed by (subject, effect), in the units of each part's predictor or else in SDs.

        `by="id:wave"` gives those of a three-level model's inner level, indexed by (subject, wave, effect).
        """
        return random_effects(self._estimate, self._need_rows("random_effects()"), level, standardised, by)

    def random_effect_draws(self: Result[Chains], *, standardised: bool = False, by: str | None = None) -> pd.DataFrame:
        """A posterior's draws, indexed by (chain, draw), with the index of `random_effects` as their columns."""
        return random_effect_draws(self._estimate, self._need_rows("random_effect_draws()"), standardised, by)

    def variance_components(self, at: At = None, *, level: float = 0.95) -> pd.DataFrame:
        """SDs, variances, covariances and correlations. Covariates that `at` leaves open are averaged over."""
        return variance_components(self._estimate, self._rows, at, level)

    def icc(self, at: At = None, *, level: float = 0.95) -> pd.DataFrame:
        """The share of the variance that lies between subjects, for the occurrence and the amount.

        A three-level model has a row for each `level`; that of the waves counts the variance of both.
        """
        return icc(self._estimate, self._rows, at, level)

    def residuals(self, *, part: str = "both", scale: str = "normal", seed: Seed = 0) -> pd.Series:
        """Randomised quantile residuals, which under the model are independent and `"normal"` or `"uniform"`.

        `part` may also be `"occurrence"`, or `"amount"`, which is NaN at a zero.
        """
        return residuals(self._estimate, self._need_rows("residuals()"), part, scale, seed)

    def simulate(self, seed: Seed = None, *, data: Any = None, scope: str = "population") -> pd.Series:
        """A new response for each fitted row, or each row of `data`. Lagged responses are carried forward.

        Subjects get new random effects; or with `scope="subject"`, effects drawn given their fitted rows.
        """
        return simulate_result(self._estimate, self._rows, data, seed, scope)

    def check(self, *, time: Any = None, by: Any = None, level: float = 0.95, seed: Seed = 0) -> Check:
        """Observed against predicted zeros, means and spread, autocorrelation, and subjects' influence, in words.

        `time`, such as `data["day"]`, orders each subject's rows. By default they are in order already. Means are
        shown by it and by `by`, or else by the covariates that take few values.
        """
        return check(self._calibrated(), self._need_rows("check()"), time, by, level, seed)

    def influence(self) -> pd.DataFrame:
        """How far each estimate moves without each subject, in standard errors. Its columns are `params`' index."""
        return influence(self._estimate, self._need_rows("influence()"))

    def contrast(self, weights: Weights | Mapping[str, Weights], *, level: float = 0.95) -> pd.DataFrame:
        """Weighted sums of parameters: one dict from (part, term) to weight, or several of those by name."""
        return contrast(self._estimate, weights, level=level)

    def plot(self, kind: str = "coefficients", *first: Any, **options: Any) -> Figure:
        """A matplotlib figure. The manual's page on plots lists each kind's options, which go by name or in order.

        The kinds are `"data"`, `"coefficients"`, `"effect"`, `"means"`, `"usual"`, `"subjects"`, `"residuals"` and
        `"simulated"`, and for a posterior `"trace"` and `"autocorrelation"`.
        """
        return plot(
            self._calibrated(kind in ("effect", "means", "usual") and options.get("calibrate") is not False),
            self._rows,
            kind,
            options,
            first,
        )

    def report(
        self,
        path: str | PathLike[str],
        *,
        title: str = "",
        level: float = 0.95,
        time: Any = None,
        results: pd.DataFrame | Iterable[pd.DataFrame] = (),
    ) -> None:
        """Write one HTML file of methods, tables, plots and checks, without rows or ids. `time` is as in `check`.

        `results` are frames such as those of `margins` and `usual`, which each get a table and a figure.
        """
        write_report(self._calibrated(), self._rows, path, title, level, time, results)

    def second_stage(self, formula: str, data: Any, family: str = "linear") -> SecondStage:
        """Regress a subject's outcome on its standardised effects, as in `"bmi ~ amount + scale + age"`.

        `data` has the subject column, the outcome and any covariates. `family` may also be `"logistic"`.
        """
        rows, context = self._need_rows("second_stage()"), callers_names()
        return SecondStage(second_stage(self._estimate, rows, formula, data, family, context))

    def save(self, path: str | PathLike[str], *, rows: bool = False) -> None:
        """Write one file for `twopart.load`. It holds the data's rows and subject ids only with `rows=True`."""
        kept = self._need_rows("save(rows=True)") if rows else None
        self._calibrated()
        self._with_sizes()
        save(self._completed(), kept, path)

    def with_data(self, data: Any) -> Self:
        """This result with the data that it was fitted to, which a loaded one lacks."""
        return type(self)(self._estimate, reattach(self._completed(), data))

    def _sources(self, calibrated: bool) -> list[tuple[Estimate, Rows | None]]:
        return [(self._calibrated(calibrated), self._rows)]

    def _to_compare(self) -> E:
        return self._estimate

    def _with_sizes(self, needed: bool = True) -> E:
        if needed and self._estimate.sizes is None and self._rows is not None:
            self._estimate = replace(self._estimate, sizes=measure_sizes(self._estimate.spec, self._rows))
        return self._estimate

    def _tidied(self, table: pd.DataFrame, standardize: bool) -> pd.DataFrame:
        return standardised(self._with_sizes(), table) if standardize else table

    def _completed(self) -> E:
        """The estimate, with whatever is added to it only when needed."""
        return self._estimate

    def _calibrated(self, needed: bool = True) -> E:
        if needed and self._estimate.calibration is None:
            self._estimate = calibrated(self._estimate, self._rows)
        return self._estimate

    def _leave_on_workers(self, rows: ShardedRows) -> None:
        """Unless they are in memory. The workers may be gone by the time that a calibration is needed."""
        if rows.in_memory is None:
            self._estimate, self._shards = calibrated(self._estimate, rows), cast("OnWorkers[Rows]", rows.shards)

    def _need_rows(self, purpose: str) -> Rows:
        return require_rows(self._rows, purpose)

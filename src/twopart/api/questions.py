"""The questions that fits, posteriors, pooled results and bootstraps answer alike. This class only delegates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from twopart.data.rows import Rows
from twopart.estimation.estimate import Estimate
lazy from twopart.prediction.questions.by_shard import by_shard
lazy from twopart.prediction.questions.contrasts import Contrast, contrasted
lazy from twopart.prediction.questions.marginal_effects import marginal_effects
lazy from twopart.prediction.questions.margins import margins
lazy from twopart.prediction.questions.question import Question, answer
lazy from twopart.prediction.questions.usual import usual
lazy from twopart.prediction.request import Request
lazy from twopart.prediction.scenarios import At, By
lazy from twopart.runtime.workers import OnWorkers


class Questions(ABC):
    @abstractmethod
    def _sources(self, calibrated: bool) -> list[tuple[Estimate, Rows | None]]:
        """What answers come from: one estimate with its rows, or one for each imputed data set."""

    # A Dask fit's rows, on the workers.
    _shards: OnWorkers[Rows] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The workers' rows mean nothing to another process."""
        return {name: each for name, each in vars(self).items() if name != "_shards"}

    def _averaged(self, ask: Callable[..., Question], data: Any, by: By, later: bool) -> Callable[..., Question]:
        """`ask`, put to each shard if the rows to average over are on a cluster that still runs."""
        if (shards := self._shards) is None or data is not None or not shards.are_in_reach:
            return ask

        def on_workers(estimate: Estimate, _: None, request: Request) -> Question:
            if request.smearing:
                return ask(estimate, None, request=request)
            return by_shard(partial(ask, request=request), estimate, shards, by, later)

        return on_workers

    def _answer(
        self,
        ask: Callable[..., Question],
        request: Request,
        contrast: Contrast = None,
        ratio: bool = False,
        within: By = None,
        adjust: str | None = None,
    ) -> pd.DataFrame:
        asked = (ask(*source, request=request) for source in self._sources(request.calibrates))
        return answer([contrasted(each, contrast, ratio, within) for each in asked], request.level, adjust)

    def margins(
        self,
        at: At = None,
        by: By = None,
        *,
        kind: str = "mean",
        scope: str = "population",
        q: float | None = None,
        value: float | None = None,
        contrast: Contrast = None,
        ratio: bool = False,
        within: By = None,
        adjust: str | None = None,
        data: Any = None,
        level: float = 0.95,
        smearing: bool = False,
        calibrate: bool = True,
        horizon: str | None = None,
    ) -> pd.DataFrame:
        """Predictions for the whole sample, each subject counting once or by its weight. See `predict` too.

        Args:
            at: Covariates to set for everyone, as in `{"plan": ["free", "paid"]}`. Each combination gets a row.
            by: Columns whose groups are averaged separately.
            contrast: Compare the rows: `"pairwise"`, `"reference"`, `"sequential"`, `"total"`, or a weight for each.
                Several lists of weights may be given by name.
            ratio: Divide, rather than subtract.
            within: Names from `at` or `by`. Only rows that agree in these are compared.
            adjust: For multiplicity: `"holm"`, `"bonferroni"`, `"sidak"`, `"fdr"` or `"tukey"`.
            horizon: With a lagged response and `at`: `"long-run"` (the default), `"immediate"` or `"both"`.
        """
        request = Request(kind, scope, q, level, smearing, calibrate, value, horizon)
        ask = self._averaged(partial(margins, data=data, at=at, by=by), data, by, bool(at))
        return self._answer(ask, request, contrast, ratio, within, adjust)

    def marginal_effects(
        self,
        name: str,
        kind: str = "mean",
        values: Iterable[Any] | None = None,
        at: At = None,
        by: By = None,
        *,
        scope: str = "population",
        q: float | None = None,
        value: float | None = None,
        contrast: Contrast = None,
        ratio: bool = False,
        within: By = None,
        adjust: str | None = None,
        data: Any = None,
        level: float = 0.95,
        smearing: bool = False,
        calibrate: bool = True,
        horizon: str | None = None,
    ) -> pd.DataFrame:
        """The change in `margins` as a covariate moves; for the mean, split into `more_often` and `more_when_they_do`.

        Args:
            values: A value to start from, then the ones to move to. By default each level of a factor against the
                first, 1 against 0, or the slope for any other number.
            contrast: Compare the effects, as in `margins`. That gives differences in differences.
            horizon: With a lagged response: `"both"` (the default), `"immediate"` or `"long-run"`.
        """
        request = Request(kind, scope, q, level, smearing, calibrate, value, horizon)
        values = list(values) if isinstance(values, Iterator) else values
        ask = partial(marginal_effects, data=data, name=name, values=values, at=at, by=by)
        return self._answer(self._averaged(ask, data, by, True), request, contrast, ratio, within, adjust)

    def usual(
        self,
        q: float | Iterable[float] | None = None,
        above: float | Iterable[float] | None = None,
        by: By = None,
        at: At = None,
        *,
        contrast: Contrast = None,
        ratio: bool = False,
        adjust: str | None = None,
        data: Any = None,
        level: float = 0.95,
        calibrate: bool = True,
    ) -> pd.DataFrame:
        """The distribution over people of their long-run mean: a row for each `q`, then for each `above`.

        Args:
            q: Shares, such as 0.95 for the 95th percentile. Without `q` or `above`, seven from 0.05 to 0.95.
            above: Thresholds, for the share of people above each.
            at: As in `margins`. A dict of values, as in `{"weekend": {0: 5, 1: 2}}`, divides everyone's time.
            contrast: Compare the groups in each statistic, as in `margins`.
        """
        ask, within = (
            partial(usual, data=data, q=q, above=above, at=at, by=by),
            None if contrast is None else "quantity",
        )
        return self._answer(ask, Request(level=level, calibrate=calibrate), contrast, ratio, within, adjust)

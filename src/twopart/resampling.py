"""Bootstraps and cross-validation. These functions and classes only delegate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from twopart.analysis.refits import bootstrap as bootstraps
from twopart.analysis.refits import cross_validation
from twopart.analysis.refits.running import Runner
from twopart.errors import InputError
from twopart.estimation.estimate import Maximum
from twopart.fit import Fit
from twopart.output.refits import summarise_bootstrap, summarise_test
from twopart.output.summary import Summary
from twopart.spec.rows import Rows


class Bootstrap:
    """The estimates from many resampled or simulated data sets."""

    def __init__(self, replicates: bootstraps.Replicates) -> None:
        self._replicates, self._index = replicates, replicates.estimate.layout.index
        self.seed = replicates.seed
        self.failures = replicates.failures  # counts, by reason
        self.failed = sum(self.failures.values())

    def __repr__(self) -> str:
        found = self._replicates
        return f"<twopart.Bootstrap {found.kind}, {len(found.draws):,} replicates, {self.failed:,} failed>"

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each replicate, and the index of `params` as columns. What could not be estimated is NaN."""
        return pd.DataFrame(self._replicates.draws, columns=self._index, copy=True).rename_axis("replicate")

    @property
    def params(self) -> pd.Series:
        """The original estimates."""
        return pd.Series(self._replicates.estimate.shown, index=self._index, name="estimate")

    @property
    def bse(self) -> pd.Series:
        return pd.Series(bootstraps.standard_errors(self._replicates), index=self._index, name="std_error")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals."""
        bounds = bootstraps.percentile_intervals(self._replicates, level)
        return pd.DataFrame(bounds, index=self._index, columns=["conf_low", "conf_high"])

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """One row for each parameter, with the number of replicates that could estimate it."""
        return bootstraps.tidy(self._replicates, level)

    def summary(self, level: float = 0.95) -> Summary:
        return summarise_bootstrap(self._replicates, level)


class BootstrapTest:
    """A likelihood ratio, held against those of data simulated from the smaller model."""

    def __init__(self, test: bootstraps.ReplicatedTest) -> None:
        self._test = test
        self.chi2, self.df = test.observed.chi2, test.observed.df
        self.p_value, self.mc_error = test.p_value, test.mc_error
        self.draws: np.ndarray = test.draws.copy()
        self.seed = test.seed
        self.failures = test.failures  # counts, by reason
        self.failed = sum(self.failures.values())

    def summary(self) -> Summary:
        return summarise_test(self._test)

    def __repr__(self) -> str:
        return str(self.summary())


def bootstrap(fit: Fit, replicates: int, kind: str, seed: Any, executor: Any, progress: bool | None) -> Bootstrap:
    ((estimate, rows),), runner = _with_rows([fit], "bootstrap()"), Runner.checked(seed, executor, progress)
    return Bootstrap(bootstraps.bootstrap(estimate, rows, replicates, kind, runner))


def bootstrap_test(
    fit: Fit, other: Fit, replicates: int, seed: Any, executor: Any, progress: bool | None
) -> BootstrapTest:
    pair, runner = _with_rows([fit, other], "bootstrap_test()"), Runner.checked(seed, executor, progress)
    return BootstrapTest(bootstraps.bootstrap_test(pair, replicates, runner))


def cross_validate(
    *fits: Fit,
    folds: int = 10,
    names: Sequence[str] | None = None,
    seed: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """One row for each fit: `elpd`, the log-likelihood of held-out subjects, and its difference from the best.

    Args:
        folds: Groups of whole subjects, or of whole clusters, the same for every fit. Each is held out once.
        seed: The same seed gives the same result wherever it runs. The one used is in the frame's `attrs`.
        executor: A `concurrent.futures` executor or a Dask client. By default, every core of this machine.
        progress: Whether to show a bar. By default in terminals and notebooks.
    """
    runner = Runner.checked(seed, executor, progress)
    return cross_validation.cross_validate(_with_rows(fits, "cross_validate()"), names, folds, runner)


def _with_rows(fits: Sequence[Any], purpose: str) -> list[tuple[Maximum, Rows]]:
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise InputError(
            f"{purpose} takes results of model.fit(), one in each argument. For posteriors, use compare()."
        )
    return [(fit._estimate, fit._need_rows(purpose)) for fit in fits]

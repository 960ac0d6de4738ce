"""Several responses with correlated effects, and their results. These classes only delegate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from twopart.api.fit import Fit
from twopart.api.model import Model
from twopart.api.posterior import Posterior
from twopart.api.results import Result
from twopart.data.rows import Rows
from twopart.errors import InputError
from twopart.estimation.estimate import Chains, Estimate, Maximum
from twopart.estimation.members import rows_of_member, shards_of_member, with_members
from twopart.model.learning.joint import joined, joined_shards
from twopart.wording import listed
lazy from twopart.inference.hypotheses import WaldTest, independence_test
lazy from twopart.output.report import write_report
lazy from twopart.prediction.responses.simulation import Seed, simulate_joint
lazy from twopart.saving.archive import save

_OF_ONE_RESPONSE = (
    *("predict", "forecast", "margins", "marginal_effects", "usual", "anova", "r2", "random_effects", "icc", "plot"),
    *("random_effect_draws", "variance_components", "residuals", "check", "second_stage", "prior_predictive"),
    *("eliminate", "bootstrap_test"),
)


def _refusing[C: type](kind: C) -> C:
    def refusal(name: str) -> Any:
        def refuse(self: Any, *arguments: Any, **options: Any) -> NoReturn:
            way = "each response's own model" if name in _OF_ONE_RESPONSE[-3:] else "one response, as in result['name']"
            raise InputError(f"{name}() is not for several responses at once. Use it on {way}.")

        return refuse

    for name in filter(lambda name: hasattr(kind, name), _OF_ONE_RESPONSE):
        setattr(kind, name, refusal(name))
    return kind


class _Joint[E: Estimate](Result[E]):
    _kind: type[Result[Any]]

    def __init__(self, estimate: E, rows: Rows | None, *others: Any) -> None:
        super().__init__(estimate, rows, *others)
        self._members = {
            name: self._kind(own, rows and rows_of_member(rows, name, estimate))
            for name, own in estimate.members.items()
        }

    def __repr__(self) -> str:
        return f"<twopart.{type(self).__name__} of {self._estimate.spec.response}, {self.n_groups:,} subjects>"

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __getitem__(self, name: str) -> Any:
        """One response's result. Its subjects' effects are those given all their responses."""
        if not isinstance(name, str) or name not in self._members:
            raise InputError(f"There is no response {name!r}. Choose from {listed(list(self._members))}.")
        return self._members[name]

    def correlations(self, level: float = 0.95) -> pd.DataFrame:
        """The rows of `tidy` for the correlations between different responses' effects."""
        table: pd.DataFrame = self.tidy(level)  # type: ignore[attr-defined]
        return table.iloc[self._estimate.layout.across].reset_index(drop=True)

    def simulate(self, seed: Seed = None) -> dict[str, pd.Series]:  # type: ignore[override]
        """New responses for each one's fitted rows, from new and correlated effects."""
        return simulate_joint(self._estimate, self._need_rows("simulate()"), seed)

    def report(  # type: ignore[override]
        self,
        path: str | PathLike[str],
        *,
        title: str = "",
        level: float = 0.95,
        results: pd.DataFrame | Iterable[pd.DataFrame] = (),
    ) -> None:
        """Write one HTML file, with each response's plots and checks."""
        members = {name: (own._calibrated(), own._rows) for name, own in self._members.items()}
        write_report(self._estimate, self._rows, path, title, level, None, results, members)

    def save(self, path: str | PathLike[str], *, rows: bool = False) -> None:
        """Write one file for `twopart.load`, with every response."""
        kept = self._need_rows("save(rows=True)") if rows else None
        for own in self._members.values():
            own._calibrated()
        members = {name: own._with_sizes() for name, own in self._members.items()}
        save(replace(self._completed(), members=members), kept, path)

    def _with_sizes(self, needed: bool = True) -> NoReturn:
        raise InputError("Standardising and pooling are for one response at a time, as in result['name'].")


@_refusing
class JointFit(_Joint[Maximum], Fit):
    """A joint model's fit. `result["name"]` is an ordinary `Fit`."""

    _kind = Fit

    def independence_test(self) -> WaldTest:
        """Test that all the correlations between different responses are zero."""
        return independence_test(self._estimate)


@_refusing
class JointPosterior(_Joint[Chains], Posterior):
    """A joint model's posterior. `result["name"]` is an ordinary `Posterior`."""

    _kind = Posterior


@_refusing
class JointModel(Model):
    """What `joint` gives. It has `fit`, `sample` and `loglike`."""

    def __init__(self, models: dict[str, Model]) -> None:
        self._spec = joined({name: model._spec for name, model in models.items()})
        self._sharded = joined_shards(self._spec, {name: model._sharded for name, model in models.items()})

    def __repr__(self) -> str:
        return f"<twopart.JointModel of {self._spec.response}, {self._sharded.count:,} subjects>"

    def _fit_of(self, estimate: Maximum) -> JointFit:
        fit = JointFit(estimate := with_members(estimate, self._sharded), self._sharded.in_memory)
        for name in fit:
            fit[name]._leave_on_workers(shards_of_member(self._sharded, name, estimate))
        return fit

    def _posterior_of(self, estimate: Chains, subject_loglike: np.ndarray | None) -> JointPosterior:
        return JointPosterior(with_members(estimate, self._sharded), self._rows, subject_loglike)


def joint(**models: Model) -> JointModel:
    """Several responses of the same subjects, whose random effects are correlated: `joint(drinks=model, mood=other)`.

    Each model has its own family, parts and rows. Given the effects the responses are independent, also on the same
    occasion. Parameters are named as in `("mood.scale", "age")` and `("correlation", "drinks.amount ~ mood.amount")`.
    """
    if not all(type(model) is Model for model in models.values()):
        raise InputError("joint takes models before they are fitted: joint(drinks=Model(...), mood=Model(...)).")
    return JointModel(models)

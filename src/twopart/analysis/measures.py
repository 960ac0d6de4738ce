"""The kinds of prediction: each at given predictors, and pooled over a mixture of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from twopart.analysis.mixtures import mixture_density, mixture_quantile
from twopart.analysis.nodes import Integrand, Nodes, lattices
from twopart.analysis.regressions import AMOUNT, OCCURRENCE, SCALE, Normals, Regressions
from twopart.analysis.uncertainty import LINEAR, LOG, LOGIT, Scale
from twopart.engine.families import get_family
from twopart.engine.families.base import Family
from twopart.engine.links import LINKS, Link
from twopart.errors import InputError
from twopart.spec.specification import Specification


@dataclass(frozen=True)
class Measure(ABC):
    family: Family
    link: Link
    upper: float | None = None

    parts: ClassVar[tuple[int, ...]] = (OCCURRENCE, AMOUNT, SCALE)  # the predictors that it depends on
    is_mean: ClassVar[bool] = False

    @property
    def interval_scale(self) -> Scale:
        return LOG if self.family.positive else LINEAR

    @property
    def edge(self) -> float:
        """How abruptly its integrand turns; see `nodes.lattices`."""
        return 0.0 if self.upper is None else 0.5

    @abstractmethod
    def given(self, chance: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Its value for a subject whose effects are known."""

    def pooled(self, nodes: Nodes) -> np.ndarray:
        """Its value for a subject drawn from each row's mixture."""
        return nodes.mean(self.given(nodes.chance, nodes.location, nodes.scale))

    @abstractmethod
    def influence(self, nodes: Nodes, value: np.ndarray) -> Integrand:
        """To first order, the pooled `value` moves as the mean of chance × this function does."""

    def relevant(self, predictors: np.ndarray) -> np.ndarray:
        """(..., 3) predictors, in which those that do not matter are harmless even if they were unknown."""
        kept = np.where(np.isin(range(3), self.parts), predictors, [np.inf, 0.0, 0.0])
        kept[np.isneginf(kept[..., OCCURRENCE]), AMOUNT:] = 0.0
        return kept

    def unpack(self, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(..., 3) predictors as the arguments of `given`."""
        occurrence, location, scale = np.moveaxis(self.relevant(predictors), -1, 0)
        return self.link.probability(occurrence), location, scale

    def amount(self, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        if self.upper is None:
            return self.family.mean(location, scale)
        return self.family.restricted_mean(self.upper, location, scale)


class Mean(Measure):
    is_mean = True

    def given(self, chance: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return chance * self.amount(location, scale)

    def influence(self, nodes: Nodes, value: np.ndarray) -> Integrand:
        return self.amount


class Probability(Measure):
    parts = (OCCURRENCE,)

    @property
    def interval_scale(self) -> Scale:
        return LOGIT

    def given(self, chance: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return chance

    def influence(self, nodes: Nodes, value: np.ndarray) -> Integrand:
        return lambda location, _: np.ones_like(location)


class Amount(Measure):
    """The mean of the amounts that occur, to which frequent doers contribute more."""

    is_mean = True

    def relevant(self, predictors: np.ndarray) -> np.ndarray:
        # Where no amount ever occurs there is nobody to prefer, and all subjects count alike.
        return np.where(np.isneginf(predictors), np.inf, predictors)

    def given(self, chance: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return self.amount(location, scale)

    def pooled(self, nodes: Nodes) -> np.ndarray:
        return nodes.mean(nodes.chance * self.amount(nodes.location, nodes.scale)) / nodes.mean(nodes.chance)

    def influence(self, nodes: Nodes, value: np.ndarray) -> Integrand:
        chance = nodes.mean(nodes.chance)[:, None]
        return lambda location, scale: (self.amount(location, scale) - value[:, None]) / chance


class Spread(Measure):
    """The within-subject SD. It pools as the root of the mean variance, which is what the ICC uses."""

    parts = (SCALE,)

    @property
    def interval_scale(self) -> Scale:
        return LOG

    def given(self, chance: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.sqrt(self.family.residual_variance(scale))

    def pooled(self, nodes: Nodes) -> np.ndarray:
        return np.sqrt(nodes.mean(self.family.residual_variance(nodes.scale)))

    def influence(self, nodes: Nodes, value: np.ndarray) -> Integrand:
        return lambda _, scale: self.family.residual_variance(scale) / (2 * value[:, None])


@dataclass(frozen=True)
class Quantile(Measure):
    q: float = 0.5
    lowest: float = 0.0

    @property
    def edge(self) -> float:
        return 2.0

    def _share_of_amounts(self, q: float | np.ndarray, chance: np.ndarray) -> np.ndarray:
        return 1 - (1 - q) / np.maximum(chance, 1e-300)

    def _bounded(self, share: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.where(share <= 0, 0.0, np.clip(amounts, self.lowest, self.upper))

    def given(self, chance: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
        share = self._share_of_amounts(self.q, chance)
        return self._bounded(share, self.family.quantile(share, location, scale))

    def pooled(self, nodes: Nodes) -> np.ndarray:
        return self.pooled_at(nodes, self.q)

    def pooled_at(self, nodes: Nodes, q: float | np.ndarray) -> np.ndarray:
        share = self._share_of_amounts(q, nodes.mean(nodes.chance))
        return self._bounded(share, mixture_quantile(self.family, nodes, share))

    def survival(self, value: np.ndarray) -> Integrand:
        return lambda location, scale: 1 - self.family.cdf(value[:, None], location, scale)

    def influence(self, nodes: Nodes, value: np.ndarray) -> Integrand:
        stuck = (value == self.lowest) | (value == self.upper)
        density = np.where(stuck, np.inf, mixture_density(self.family, nodes, value))[:, None]
        return lambda location, scale: self.survival(value)(location, scale) / density


_KINDS: dict[str, type[Measure]] = {"mean": Mean, "probability": Probability, "amount": Amount, "sd": Spread}


def restriction(spec: Specification, typical: bool = False) -> float | None:
    """Where means are capped: at the user's `upper`, or else at the largest amount seen if they do not exist."""
    random_scale = not typical and any(effect.part == "scale" for effect in spec.effects)
    exists = get_family(spec.arguments.family).mean_exists_with_random_scale or not random_scale
    return spec.arguments.upper if exists or spec.arguments.upper is not None else spec.largest


def choose_measure(spec: Specification, kind: str, q: Any = None, typical: bool = False) -> Measure:
    if not isinstance(kind, str) or kind not in (*_KINDS, "quantile"):
        raise InputError(f"There is no kind {kind!r}. Choose from {', '.join(map(repr, _KINDS))}, 'quantile'.")
    family, link = get_family(spec.arguments.family), LINKS[spec.arguments.link]
    if kind == "quantile":
        if not isinstance(q, Real) or not 0 < float(q) < 1:
            raise InputError(f"kind='quantile' needs q between 0 and 1, such as q=0.5 for the median, not {q!r}.")
        return Quantile(family, link, spec.arguments.upper, float(q), 0.0 if spec.two_part else -np.inf)
    if q is not None:
        raise InputError(f"q is for kind='quantile', not {kind!r}. Change the kind, or leave q out.")
    if kind == "probability" and not spec.two_part:
        raise InputError("A one-part model has no probability of an amount. Leave out occurrence=False to get one.")
    return _KINDS[kind](family, link, restriction(spec, typical) if _KINDS[kind].is_mean else None)


def relevant_normals(measure: Measure, regressions: Regressions, values: np.ndarray) -> Normals:
    """One for each vector of values and each row, flattened."""
    normals, used = regressions.normals(values), np.isin(range(3), measure.parts)
    covariance = np.where(np.outer(used, used), normals.covariance, 0.0)
    return Normals(measure.relevant(normals.mean).reshape(-1, 3), covariance.reshape(-1, 3, 3))


def population(
    measure: Measure, regressions: Regressions, values: np.ndarray, like: Regressions | None = None
) -> np.ndarray:
    """(..., rows): the measure over all subjects. Rows that are computed `like` others differ from them smoothly."""
    normals = relevant_normals(measure, regressions, values)
    guide = normals if like is None else relevant_normals(measure, like, values)
    found = np.empty(len(normals.mean))
    with np.errstate(all="ignore"):
        for rows, lattice in lattices(normals, guide, measure.family, measure.link, measure.edge):
            found[rows] = measure.pooled(lattice.nodes)
    return found.reshape(*values.shape[:-1], len(regressions))


def population_gradient(
    measure: Measure, regressions: Regressions, values: np.ndarray, like: Regressions | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`population` at one vector of values, and its (rows, parameters) derivatives."""
    normals = relevant_normals(measure, regressions, values)
    guide = normals if like is None else relevant_normals(measure, like, values)
    found, by = np.empty(len(regressions)), Normals(np.empty_like(normals.mean), np.empty_like(normals.covariance))
    with np.errstate(all="ignore"):
        for rows, lattice in lattices(normals, guide, measure.family, measure.link, measure.edge):
            found[rows] = measure.pooled(lattice.nodes)
            derivatives = lattice.derivatives(measure.influence(lattice.nodes, found[rows]))
            by.mean[rows], by.covariance[rows] = derivatives.mean, derivatives.covariance
    return found, regressions.chain(values, by)

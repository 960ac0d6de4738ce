"""The frozen record of a model: what the user typed, and all that was learned from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from twopart.data.rounding import Rounding
from twopart.data.rounding.intervals import Intervals
from twopart.engine.families import get_family
from twopart.engine.families.base import Family
from twopart.engine.links import LINKS, Link
from twopart.engine.rules.rule import FEW_EFFECTS
from twopart.model.arguments import Arguments
from twopart.model.occurrence import Occurrence, seen_above
from twopart.model.parts import PARTS, Part, Timing, between_name, declare_parts, part_name, prefix_of
from twopart.wording import listed

DESIGNS = (*PARTS, *map(between_name, PARTS), "shape")
INTERCEPT = "Intercept"

# One design column, as the product of (expression, which of its columns). A factor's columns are the
# indicators of its levels, followed by its contrasts. The empty product is the intercept.
Product = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Design:
    """One regression."""

    formula: str
    columns: tuple[str, ...]
    terms: tuple[str, ...]  # the term that each column belongs to
    products: tuple[Product, ...]  # how each column is made
    offsets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Effect:
    """One random effect. Effects are correlated exactly when their blocks are equal."""

    part: str
    term: str  # "Intercept", or the slope's column name
    block: int
    product: Product = ()
    inner: str = ""  # the inner level that it varies by, as "id:wave"; empty for one of the subject

    @property
    def has_between(self) -> bool:
        """A subject's random intercepts take their variance from a between model. Other effects have one variance."""
        return self.term == INTERCEPT and not self.inner


@dataclass(frozen=True)
class Coding:
    """A factor's levels, and its contrasts (one weight for each level) unless it is treatment coded."""

    levels: tuple[str, ...]
    contrasts: tuple[tuple[float, ...], ...] = ()


@dataclass(frozen=True)
class Specification:
    """A model without its data. Every design, for any rows, is built by applying this record."""

    arguments: Arguments
    response: str
    subject: str | None
    designs: dict[str, Design]
    effects: tuple[Effect, ...]
    rounding: Rounding
    largest: float
    variables: tuple[str, ...]
    positive: bool  # the family lives on y > 0
    response_expression: str
    kinds: dict[str, str]  # number, boolean, factor or date, by column that the formulas read or derive
    codings: dict[str, Coding]  # by expression
    learned: dict[str, dict[str, Any]]  # knots, centres and lag steps, by call
    subject_means: dict[str, float]  # the average over subjects, by derived column
    counts: bool = False  # the response is a whole number
    wave: str | None = None  # the column of the inner level
    # The inner level is the person, as with people in clinics. `subject` still names the independent, outer level.
    inner_people: bool = False
    strata: dict[str, int] = field(default_factory=dict)  # how many clusters each has, also outside the rows used
    multipliers: tuple[float, ...] = ()  # of each replicate's squared deviation
    timing: Timing | None = None
    cap: float | None = None  # an amount at it may be more. Results saved before format 3 took theirs as exact.
    members: dict[str, Specification] = field(default_factory=dict)  # of a joint model; see `model/learning/joint.py`
    data_notes: tuple[str, ...] = field(default=(), compare=False)  # suspect codes and duplicated rows
    context: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def family(self) -> Family:
        """Its functions of arrays are of the amounts that are seen."""
        return seen_above(get_family(self.arguments.family), self.arguments.lower)

    @property
    def occurrence(self) -> Occurrence:
        given = self.arguments
        return Occurrence.of(self.link, get_family(given.family), given.lower, given.hides_amounts, given.marginal)

    @property
    def link(self) -> Link:
        return LINKS[self.arguments.link]

    @property
    def responses(self) -> dict[str, Specification]:
        """By what the names of their parts start with. Only a joint model has several."""
        return {f"{name}.": each for name, each in self.members.items()} or {"": self}

    @cached_property
    def parts(self) -> dict[str, Part]:
        if not self.members:
            return declare_parts(self.arguments, self.response, bool(self.effects), self.timing)
        every = ((prefix + name, part) for prefix, own in self.responses.items() for name, part in own.parts.items())
        return {name: replace(part, name=name) for name, part in every}

    @property
    def many_effects(self) -> bool:
        """Too many for a product of rules, which reaches one fewer if amounts are evaluated at every point."""
        marginal = any(own.arguments.marginal for own in self.responses.values())
        return len(self.effects) + marginal > FEW_EFFECTS

    def holding(self, design: str) -> Specification:
        """That of the response that a design belongs to."""
        return self.responses[prefix_of(design)]

    @property
    def first_columns(self) -> list[str]:
        """Those that mark the rows on which a lagged response starts again; see `learning/first_rows.py`."""
        return list(dict.fromkeys(state["first"] for state in self.learned.values() if "first" in state))

    @property
    def settled_lags(self) -> dict[str, Any]:
        """The response's lags, each with its constant, if averages can take them from the model and not from the rows.

        The rows' own are correlated with the subjects' effects, and dropout selects them.
        """
        plain = len(self.first_columns) == 1 and self.response_expression.strip("`") in self.variables
        return {text: state["fill"] for text, state in self.learned.items() if plain and "first" in state}

    def intervals(self, amounts: np.ndarray, subject: np.ndarray) -> Intervals:
        """Of whole subjects' rounded amounts. None reaches below a detection limit."""
        found, lower = self.rounding.intervals(amounts, subject, positive=self.positive), self.arguments.lower
        if lower is None:
            return found
        low = np.maximum(found.low, lower)
        return replace(found, low=low, high=np.maximum(found.high, low), weight=found.weight * (found.high > lower))

    def part_of(self, design: str) -> Part:
        return self.parts[part_name(design)]

    def is_random(self, part: str) -> bool:
        return any(effect.part == part for effect in self.effects)

    @property
    def two_part(self) -> bool:
        return self.arguments.occurrence is not False

    @property
    def has_zeros(self) -> bool:
        return self.arguments.has_zeros

    @property
    def person(self) -> str | None:
        """The column that tells apart those who count once in an average."""
        return self.wave if self.inner_people else self.subject

    @property
    def sampling_design(self) -> str:
        """What makes the likelihood only a pseudo-likelihood, in words; empty if nothing does."""
        given = self.arguments
        named = {"weights": given.weights, "clusters": given.cluster, "strata": given.strata}
        return listed([name for name, column in (named | {"replicates": self.multipliers}).items() if column])

    @property
    def clustered(self) -> bool:
        """The likelihood is not that of independent subjects, so errors come from the spread of the scores."""
        return bool(self.sampling_design or (self.subject and not self.effects))

    @property
    def why_no_ratio(self) -> str:
        """What a likelihood ratio of a `clustered` model would ignore."""
        return "weights" if self.arguments.weights else "clustered errors"


def tilt_columns(spec: Specification) -> list[tuple[str, int]]:
    """Each fixed column but the constant once, by its design and its place there. The occurrence's come first."""
    found: dict[Product, tuple[str, int]] = {}
    for name in sorted(spec.designs, key=lambda name: spec.part_of(name).of_amounts):
        for place, product in enumerate(spec.designs[name].products):
            found.setdefault(product, (name, place))
    lagged = [*spec.settled_lags, *spec.first_columns] if spec.settled_lags else []
    return [
        column for own, column in found.items() if own and not any(lag in text for lag in lagged for text, _ in own)
    ]


def plain(value: Any) -> Any:
    """A copy made only of JSON's own types."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return value

"""A model is a list of parts. Each is one predictor of one density, with a formula and perhaps random effects."""

import math
from dataclasses import dataclass

from twopart.engine import columns as col
from twopart.engine.families import get_family
from twopart.engine.links import LINKS
from twopart.model.arguments import Arguments

# Those that users give a formula, in the order that results show them.
PARTS = ("occurrence", "amount", "scale", "inertia")
_BETWEEN = "between_"


_USUAL_CORRELATION = 0.25


@dataclass(frozen=True)
class Timing:
    """The gaps between a subject's amounts, in a model with inertia."""

    usual: float  # their geometric mean
    fractional: bool  # ρ must then be positive, and the inertia is its logit


@dataclass(frozen=True, kw_only=True)
class Part:
    name: str
    of_amounts: bool = True  # it feeds the family, on the rows with an amount; or else the link, on every row
    follows: bool = False  # only amounts that follow another inform it
    predictor: int = col.LOCATION
    depth: int = 0  # the engine takes the effects of a shallower part first, and places deeper ones given those
    meaning: str
    ratio_name: str | None = None  # what the exponential of a coefficient is
    has_units: bool = False  # the sizes below are then in SDs of the amounts
    usual: float = 0.0  # where the data suggest no start or centre for its predictor
    large_effect: float = 1.0
    usual_sd: float = 1.0  # of a random intercept
    largest_sd: float = math.inf  # far beyond anything real
    gross_gap: float = 6.0  # between two studies' predictors, that only other units would explain


def between_name(part: str) -> str:
    """That of the design for the log variance of a part's random intercept."""
    return _BETWEEN + part


def part_name(design: str) -> str:
    return design.removeprefix(_BETWEEN)


def role(design: str) -> str:
    """Its name within its own response: in a joint model `between_mood.scale` is that one's `between_scale`."""
    return _BETWEEN * is_between(design) + part_name(design).rpartition(".")[2]


def prefix_of(design: str) -> str:
    return "".join(part_name(design).rpartition(".")[:2])


def prefixed(prefix: str, design: str) -> str:
    return _BETWEEN * is_between(design) + prefix + part_name(design)


def is_between(design: str) -> bool:
    return design.startswith(_BETWEEN)


def _inertia(timing: Timing, time: str | None) -> Part:
    log_rho = math.log(_USUAL_CORRELATION) / timing.usual
    logit = log_rho - math.log(-math.expm1(log_rho))
    # Where gaps are short the logit is about the log of ρ, so a correlation across one of them moves it further.
    unit = 2 * max(1 / timing.usual, 1.0) if timing.fractional else 1.0
    return Part(
        name="inertia",
        follows=True,
        predictor=col.INERTIA,
        meaning=f"{'logit' if timing.fractional else 'atanh'} of the amounts' autocorrelation at a gap of 1 in {time}",
        usual=logit if timing.fractional else math.atanh(math.exp(log_rho)),
        large_effect=0.75 * unit,
        usual_sd=0.25 * unit,
        largest_sd=6.0 * unit,
        gross_gap=3.0 * unit,
    )


def _occurs(given: Arguments, y: str) -> str:
    if given.hides_amounts:
        return f"being at risk of {y} > 0" if given.lower is None else f"any {y}, detected or not"
    return f"{y} = 1" if get_family(given.family).binary else f"{y} > 0"


def _location(given: Arguments, y: str) -> str:
    family, two_part = get_family(given.family), given.occurrence is not False
    if given.marginal:
        return f"log of the overall mean of {y}, zeros included"
    if given.hides_amounts:
        return family.location_meaning.format(y=y) + (", when at risk" if family.counts else ", if any") * two_part
    return family.location_meaning.format(y=y) + f", given {y} > 0" * (two_part and not family.counts)


def declare_parts(given: Arguments, y: str, random: bool, timing: Timing | None) -> dict[str, Part]:
    family, link, two_part = get_family(given.family), LINKS[given.link], given.occurrence is not False
    logits = math.sqrt(link.latent_variance / (math.pi**2 / 3))
    occurrence = Part(
        name="occurrence",
        of_amounts=False,
        depth=0 if given.marginal else 2,
        meaning=f"{link.name} of P({_occurs(given, y)})",
        ratio_name=link.ratio_name,
        large_effect=2.5 * logits,
        usual_sd=0.8 * math.sqrt(link.latent_variance),
        largest_sd=60.0,
    )
    amount = Part(
        name="amount",
        depth=1,
        meaning=_location(given, y),
        ratio_name=family.ratio_name,
        has_units=True,
        large_effect=2.5,
        gross_gap=2.0,
    )
    scale = Part(
        name="scale",
        predictor=col.SCALE,
        meaning=family.scale_meaning.format(y=y) + ", within subjects" * random,
        ratio_name=family.scale_ratio_name,
        usual_sd=0.5,
        largest_sd=12.0,
        gross_gap=3.0,
    )
    shape = [Part(name="shape", predictor=col.SHAPE, meaning=family.shape.meaning)] if family.shape else []
    inertia = [_inertia(timing, given.time)] if timing else []
    return {part.name: part for part in [*[occurrence] * two_part, amount, scale, *inertia, *shape]}

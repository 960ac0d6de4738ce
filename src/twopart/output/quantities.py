"""The numbers that tables show, in the same columns for a fit and a posterior."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from twopart.analysis import intervals
from twopart.engine.families import get_family
from twopart.estimation.estimate import Chains, Estimate, Maximum
from twopart.output.phrases import baseline
from twopart.spec.layout import effect_name
from twopart.spec.specification import INTERCEPT, PARTS
from twopart.wording import listed


@dataclass(frozen=True)
class Spread:
    """A variance that is the exponential of one parameter."""

    name: str
    position: int
    holds_at: tuple[str, ...] = ()

    @property
    def note(self) -> str:
        return f"The {self.name} SD holds at {listed(self.holds_at, most=12)}."


def parameters(estimate: Estimate, level: float) -> pd.DataFrame:
    """One row for each parameter, in the layout's order."""
    if isinstance(estimate, Chains):
        from twopart.analysis import posterior

        return posterior.tidy(estimate, level)
    assert isinstance(estimate, Maximum)
    return intervals.tidy(estimate, level)


def shown_designs(estimate: Estimate) -> list[str]:
    """A between model with only an intercept is better read as an SD."""
    designs = estimate.spec.designs
    return [name for name in estimate.layout.slices if name in PARTS or designs[name].columns != (INTERCEPT,)]


def spreads(estimate: Estimate) -> list[Spread]:
    layout, found = estimate.layout, []
    for k, effect in enumerate(estimate.spec.effects):
        if k in layout.slopes:
            found.append(Spread(effect_name(effect), layout.slopes[k]))
        else:
            found += _baselines(estimate, f"between_{effect.part}", effect.part)
    measure = get_family(estimate.spec.arguments.family).scale_ratio_name.removesuffix(" ratio")
    residuals = _baselines(
        estimate, "scale", "residual" if measure == "variance" else f"residual {measure.rstrip('²')}"
    )
    typical = ("a random scale effect of 0",) * any(effect.part == "scale" for effect in estimate.spec.effects)
    return found + [replace(each, holds_at=each.holds_at + typical) for each in residuals]


def _baselines(estimate: Estimate, name: str, label: str) -> list[Spread]:
    spec, start = estimate.spec, estimate.layout.slices[name].start
    design = spec.designs[name]
    if INTERCEPT in design.columns:
        column = design.columns.index(INTERCEPT)
        return [Spread(label, start + column, tuple(baseline(spec, name, column)))]
    # Without an intercept, the first term made of factors has one coefficient for each of its levels.
    of_factors = [j for j, product in enumerate(design.products) if all(text in spec.codings for text, _ in product)]
    return [
        Spread(f"{label}, {design.columns[j]}", start + j, tuple(baseline(spec, name, j)))
        for j in of_factors
        if design.terms[j] == design.terms[of_factors[0]]
    ]


def exponentiated(estimate: Estimate, level: float, power: float) -> pd.DataFrame:
    """`parameters` for exp(power × each): SDs from log variances at 0.5, and variances or ratios at 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(estimate, Chains):
            # Means, modes and shortest intervals do not carry over from another scale, so start from the draws.
            draws = np.exp(np.clip(power * estimate.draws, -300, 300))
            return parameters(replace(estimate, draws=draws, values=draws.mean(axis=(0, 1))), level)
        frame = parameters(estimate, level)
        moved = ["estimate", "conf_low", "conf_high"]
        frame[moved] = np.exp(power * frame[moved])
        return frame.assign(std_error=power * frame["estimate"] * frame["std_error"])

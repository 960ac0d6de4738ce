"""Each pack's rule, what it costs, and which kind is the cheaper: a product of rules, or scattered points."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from twopart.engine import columns as col
from twopart.engine.cells import CellTable
from twopart.engine.packing import Packing
from twopart.engine.rules import sobol
from twopart.engine.rules.ladder import SIZES, TOP_LEVEL
from twopart.engine.rules.newton import MOST_STEPS
from twopart.engine.simd.lanes import WIDTH

# With no more effects than this, a product always reaches the promised accuracy sooner.
FEW_EFFECTS = 4
# What each kind usually needs: levels for a part's first effect and for its slopes, and bits of scattered points.
_USUAL_LEVELS, _USUAL_BITS = (4, 2), 8
# Second derivatives need higher moments than the gradient does, so they get a level more below this one.
_LEVEL_FOR_INFORMATION = 5
_POINTS_FOR_A_MODE = 12


class Stops(NamedTuple):
    """Where each run of effects stops: the innermost level's scale, amount and occurrence, then the outer level's."""

    scale: int
    amount: int
    inner: int
    effects: int


@dataclass(frozen=True)
class Rule:
    """Each pack's points. Given a rule, the likelihood is a function of the parameters alone."""

    levels: np.ndarray  # (packs, effects), on the ladder of product rules
    scatter: np.ndarray  # (packs, 2): see `Grid`, for the inner level and the outer
    modes: np.ndarray  # (waves, effects + 1, lanes): where each search for a mode starts
    closed_form: np.ndarray  # (packs,)
    costs: np.ndarray  # (packs,), roughly in evaluations of one cell
    later: bool = False  # see `Grid`
    most_steps: int = MOST_STEPS

    @property
    def scattered(self) -> np.ndarray:
        return self.scatter.max(axis=1) > 0


class Rules:
    """Makes the rules for some packs."""

    def __init__(
        self,
        packing: Packing,
        amounts: CellTable,
        stops: Stops,
        leading: np.ndarray,
        normal: bool,
        rounded: bool,
        many_effects: bool,
    ) -> None:
        """The `leading` effects are the first of their part and level, and hold most of a posterior's skew.

        Amounts are `normal` if, but for any rounding, the working model is their own.
        Points are scattered only for `many_effects`.
        """
        self.stops, self._leading, self._cell_cost = stops, leading, 6 if rounded else 2
        self.many_effects = many_effects
        self._sizes, self._waves = packing.sizes + np.diff(packing.first_waves), int(packing.first_waves[-1])
        # A mixed cell is also evaluated at each of the occurrence's nodes.
        zeros = np.bincount(amounts.subject, amounts.hidden > 0, len(packing.wave_pack))
        by_row = np.zeros(self._waves)
        np.maximum.at(by_row, packing.wave_row, zeros)
        mixed = np.add.reduceat(by_row, packing.first_waves[:-1]).astype(int)
        self._sizes[0] += 2 * mixed
        self._peaks = 1 + (mixed > 0)
        uncapped = np.bincount(packing.wave_pack[amounts.subject], amounts.censored, packing.packs) == 0
        self.exact_in_closed_form = (packing.sizes[1] == 0) | (uncapped & (not rounded and normal))
        # Fine steps hardly differ from the working model, which then serves as the lowest level.
        self._near_closed_form = uncapped & (normal and stops.amount > stops.scale)
        blur = np.zeros(packing.packs)
        np.maximum.at(blur, packing.wave_pack[amounts.subject], amounts.data[:, col.BLUR])
        spread = amounts.data[:, col.CENTRE].var() if len(amounts.subject) else 0.0
        self._starts_closed = self.exact_in_closed_form | (self._near_closed_form & (blur < 1e-3 * spread))
        self.carries_occurrence = stops.inner > stops.amount > stops.scale

    def make(self, levels: np.ndarray, scatter: np.ndarray, modes: np.ndarray) -> Rule:
        scale_stop, amount_stop, inner, effects = self.stops
        closed_form = self._near_closed_form & ~levels[:, scale_stop:amount_stop].any(axis=1) & (scatter[:, 0] == 0)
        nodes, (links, amounts) = SIZES[levels].astype(float), self._sizes
        amounts = (amounts + 1) * self._cell_cost
        nested = (nodes[:, :amount_stop].prod(axis=1) + 6) * amounts + nodes[:, :inner].prod(axis=1) * links
        scattered = (2.0 ** scatter[:, 0] + _POINTS_FOR_A_MODE) * (amounts + links) * (1 + effects / 20) * self._peaks
        outer = np.where(scatter[:, 1], 2.0 ** scatter[:, 1], nodes[:, inner:].prod(axis=1))
        costs = np.where(scatter[:, 0], scattered, nested) * outer
        return Rule(levels, scatter, modes, closed_form | self.exact_in_closed_form, costs)

    def _product(self, leading: int, others: int) -> np.ndarray:
        levels = np.tile(np.where(self._leading, leading, others), (len(self._starts_closed), 1))
        levels[self._starts_closed, self.stops.scale : self.stops.amount] = 0
        return levels

    def scatter(self, bits: np.ndarray | int, inner: np.ndarray) -> np.ndarray:
        """With three levels the bits are the outer's. Its points then average the errors of a scattered `inner` one."""
        bits = bits + np.zeros(len(inner), dtype=np.int64)
        if self.stops.effects == self.stops.inner:
            return np.column_stack([bits, 0 * bits])
        return np.column_stack([inner * (bits > 0) * (sobol.FEWEST_BITS + (bits - sobol.FEWEST_BITS) // 3), bits])

    def cheapest(self, levels: np.ndarray, bits: int, modes: np.ndarray, alike: bool = False) -> np.ndarray:
        """The `scatter` that costs least, for each pack or for all `alike`: none, or with so many bits."""
        none = np.zeros(len(levels), dtype=bool)
        kinds = [self.scatter(0, none), self.scatter(bits, none), self.scatter(bits, ~none)]
        costs = np.array([self.make(levels, each, modes).costs for each in kinds])
        best = np.argmin(costs.sum(axis=1) if alike else costs, axis=0) * self.many_effects
        return np.array(kinds)[best, np.arange(len(levels))]

    def first(self, highest: int = 3) -> Rule:
        """A cheap rule, good enough to approach the maximum."""
        modes = np.zeros((self._waves, self.stops.effects + 1, WIDTH))
        level = highest if self.stops.effects <= 3 else 1
        levels, span = self._product(level, level), slice(self.stops.scale, self.stops.amount)
        levels[:, span] = np.minimum(levels[:, span], 1)
        scatter = self.cheapest(self._product(*_USUAL_LEVELS), _USUAL_BITS, modes, alike=True)
        return self.make(levels, np.minimum(scatter, sobol.FEWEST_BITS), modes)

    def refinable(self, rule: Rule) -> np.ndarray:
        """Which (pack, effect) can gain from a higher level."""
        mask = np.repeat(rule.scatter == 0, [self.stops.inner, self.stops.effects - self.stops.inner], axis=1)
        mask[self.exact_in_closed_form, self.stops.scale : self.stops.amount] = False
        return mask

    def with_bits(self, rule: Rule, bits: np.ndarray) -> Rule:
        return self.make(rule.levels, self.scatter(bits * rule.scattered, rule.scatter[:, 0] > 0), rule.modes)

    def finer(self, rule: Rule) -> Rule:
        """One level up in every direction, or with twice the points."""
        levels = np.minimum(rule.levels + self.refinable(rule), TOP_LEVEL)
        return self.with_bits(replace(rule, levels=levels), rule.scatter.max(axis=1) + 1)

    def for_information(self, rule: Rule, doublings: np.ndarray | int | None = 1) -> Rule:
        """Every effect needs points here, also where the gradient takes it in closed form.

        Scattered points come in halves, which are doubled so many times. Without `doublings` they stay as they are.
        """
        scale_stop, amount_stop, _, _ = self.stops
        levels = rule.levels + (rule.levels < _LEVEL_FOR_INFORMATION)
        levels[rule.closed_form, scale_stop:amount_stop] = 2
        cheapest = self.cheapest(levels, _USUAL_BITS + 2, rule.modes)
        bits = np.where(rule.scattered, rule.scatter.max(axis=1), _USUAL_BITS - 1)
        bits = bits if doublings is None else np.maximum(bits - 1, _USUAL_BITS - 1) + doublings
        scatter = self.scatter(
            bits * (rule.scattered | (cheapest.max(axis=1) > 0)), rule.scatter[:, 0] + cheapest[:, 0] > 0
        )
        return replace(self.make(levels, scatter, rule.modes), closed_form=rule.closed_form)

    def roughly(self, rule: Rule) -> Rule:
        """The fewest points that give second derivatives of about the right size."""
        return self.make(
            np.ones_like(rule.levels), np.minimum(self.for_information(rule).scatter, sobol.FEWEST_BITS), rule.modes
        )

    def without_closed_form(self, rule: Rule) -> Rule:
        """Unless it is exact."""
        return replace(
            rule, levels=np.maximum(rule.levels, self.refinable(rule)), closed_form=self.exact_in_closed_form
        )

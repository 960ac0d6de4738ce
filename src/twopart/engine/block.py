"""A block of whole subjects, laid out in packs of eight, and its likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from twopart.engine import columns as col
from twopart.engine import importance, kernel, tables, threads
from twopart.engine.cells import CellTable
from twopart.engine.compiling import address, compiled
from twopart.engine.families import Family
from twopart.engine.lanes import WIDTH
from twopart.engine.links import Link
from twopart.engine.mode import MOST_STEPS
from twopart.engine.rules import SIZES

# In units of `Rule.costs`: about a quarter of a millisecond, against the tenth that waking a thread takes.
_COST_WORTH_A_THREAD = 25_000


@dataclass(frozen=True)
class Rule:
    """How a block is integrated. Given a rule, the likelihood is a function of the parameters alone."""

    levels: np.ndarray  # (packs, effects), on the ladder of `rules`
    closed_form: np.ndarray  # (packs,)
    costs: np.ndarray  # (packs,), roughly in evaluations of one cell
    modes: np.ndarray  # (packs, effects, lanes): where each search for a mode starts
    most_steps: int = MOST_STEPS


class Block:
    """Subjects of like size share a pack, and with it their numbers of nodes."""

    def __init__(
        self,
        subjects: int,
        occurrence: CellTable,
        amount: CellTable,
        stops: tuple[int, int, int],
        family: Family,
        link: Link,
        rounded: bool,
    ) -> None:
        self.subjects, self.stops, self.rounded = subjects, stops, rounded
        self._family, self._link = family, link
        sides = (occurrence, amount)
        sizes = [np.bincount(side.subject, minlength=subjects) for side in sides]

        def total(side: CellTable, column: int) -> np.ndarray:
            return np.bincount(side.subject, side.data[:, column], minlength=subjects)

        # The last keys only break ties, so that neither the order of rows nor the ids decide who shares a pack.
        keys = (
            sizes[1],
            sizes[0],
            total(occurrence, col.NO),
            total(amount, col.COUNT),
            total(amount, col.CENTRE),
        )
        order = self._order = np.lexsort(keys[::-1])
        self.packs = -(-subjects // WIDTH)
        self.slot = np.empty(subjects, dtype=np.int64)
        self.slot[order] = np.arange(subjects)
        self.sizes = np.array([np.maximum.reduceat(size[order], np.arange(0, subjects, WIDTH)) for size in sizes])
        self.starts = np.pad(np.cumsum(self.sizes, axis=1), ((0, 0), (1, 0)))
        self.data = tuple(self._lay_out(*each) for each in zip(sides, sizes, self.starts, strict=True))
        self._most_cells, self._all_packs = int(self.sizes.sum(axis=0).max()), np.arange(self.packs)
        self.channels = tuple(side.channels for side in sides)

        self._no_amounts = self.sizes[1] == 0
        self._exact_in_closed_form = self._no_amounts | (family.density is None and not rounded)
        # Fine steps hardly differ from the working model, which then serves as the lowest level.
        self._near_closed_form = family.density is None and stops[1] > stops[0]
        blur = np.zeros(self.packs)
        np.maximum.at(blur, self.slot[amount.subject] // WIDTH, amount.data[:, col.BLUR])
        spread = amount.data[:, col.CENTRE].var() if len(amount.subject) else 0.0
        self._starts_closed = self._exact_in_closed_form | (self._near_closed_form & (blur < 1e-3 * spread))

    def _lay_out(self, side: CellTable, sizes: np.ndarray, starts: np.ndarray) -> np.ndarray:
        table = tables.zeros(int(starts[-1]), side.data.shape[1])
        pack, lane = np.divmod(self.slot[side.subject], WIDTH)
        place = np.arange(len(side.subject)) - (np.cumsum(sizes) - sizes)[side.subject]
        table[starts[pack] + place, :, lane] = side.data
        return table

    def first_rule(self) -> Rule:
        """A cheap rule, good enough to approach the maximum."""
        scale_stop, amount_stop, effects = self.stops
        levels = np.full((self.packs, effects), 3 if effects <= 3 else 1, dtype=np.int64)
        levels[:, scale_stop:amount_stop] = np.where(self._starts_closed, 0, 1)[:, None]
        return self.rule(levels, np.zeros((self.packs, effects, WIDTH)))

    def rule(self, levels: np.ndarray, modes: np.ndarray) -> Rule:
        scale_stop, amount_stop, _ = self.stops
        closed_form = self._near_closed_form & ~levels[:, scale_stop:amount_stop].any(axis=1)
        nodes = SIZES[levels].astype(float)
        amount_costs = (nodes[:, :amount_stop].prod(axis=1) + 6) * (self.sizes[1] + 2) * (6 if self.rounded else 2)
        costs = nodes.prod(axis=1) * (self.sizes[0] + 1) + amount_costs
        return Rule(levels, closed_form | self._exact_in_closed_form, costs, modes)

    def refinable(self) -> np.ndarray:
        """Which (pack, effect) can gain from more nodes."""
        mask = np.ones((self.packs, self.stops[2]), dtype=bool)
        mask[self._exact_in_closed_form, self.stops[0] : self.stops[1]] = False
        return mask

    def model(self) -> np.ndarray:
        """The stops and this process's addresses of the row functions, as the kernels take them."""
        family = self._family
        density = family.interval_density if self.rounded else family.density
        functions = (self._link.log_probability, family.prepare if density else None, density)
        return np.array([*self.stops, *map(address, functions)], dtype=np.int64)

    def run(self, function: Callable[..., None], packs: np.ndarray, cost: float, *rest: Any) -> None:
        """Call a kernel whose arguments start as those of `kernel.score_packs`."""

        def task(some: np.ndarray) -> None:
            function(
                some, self.data, self.starts, self.channels, tables.zeros(self._most_cells, col.WORK_COLUMNS), *rest
            )

        threads.share(task, packs, int(cost // _COST_WORTH_A_THREAD))

    def scores(
        self, parameters: np.ndarray, rule: Rule, packs: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(packs, parameters + 1, lanes) with each subject's score, then its log-likelihood; and the modes found."""
        out, modes = tables.zeros(self.packs, len(parameters) + 1), rule.modes.copy()
        function, model = compiled(kernel.score_packs, kernel.SIGNATURE), self.model()
        cost = rule.costs.sum() if packs is None else rule.costs[packs].sum()
        rest = (parameters, model, rule.levels, rule.closed_form, out, modes, rule.most_steps)
        self.run(function, self._all_packs if packs is None else packs, cost, *rest)
        out[-1, :, self.subjects - (self.packs - 1) * WIDTH :] = 0
        return out, modes

    def weigh(
        self,
        parameters: np.ndarray,
        points: np.ndarray,
        first_points: np.ndarray,
        count: int,
        packs: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The subjects of consecutive `packs`, and their (subjects, count, effects + 1) points; see `importance`."""
        out = tables.zeros(len(packs), count * (self.stops[2] + 1))
        function = compiled(importance.weigh_packs, importance.SIGNATURE)
        cost = 3 * count * (self.sizes[:, packs] + 2).sum()
        rest = (
            parameters,
            self.model(),
            points,
            self._exact_in_closed_form,
            out,
            first_points,
            int(packs[0]),
        )
        self.run(function, packs, cost, *rest)
        subjects = self._order[packs[0] * WIDTH : (packs[-1] + 1) * WIDTH]
        return subjects, out.transpose(0, 2, 1).reshape(len(packs) * WIDTH, count, -1)[: len(subjects)]

    def by_subject(self, packed: np.ndarray) -> np.ndarray:
        """(packs, columns, lanes) to (subjects, columns)."""
        pack, lane = np.divmod(self.slot, WIDTH)
        return packed[pack, :, lane]

"""Some whole subjects in packs, and what the kernel computes for them under a rule."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twopart.engine import columns as col
from twopart.engine import coupling, inertia, kernel
from twopart.engine.cells import CellTable
from twopart.engine.families.base import Carrying, RowFunction
from twopart.engine.pack import Calls, Wrapper
from twopart.engine.packing import Packing
from twopart.engine.rules import levels as three_levels
from twopart.engine.rules.closed_form import ADD_TILTS, add_tilts
from twopart.engine.rules.mode import SEARCH_MODE, search_mode
from twopart.engine.rules.nested import integrate_nested
from twopart.engine.rules.points import EVALUATE_PARTS, INTEGRAL, SCATTERED_POINT, evaluate_parts, scattered_point
from twopart.engine.rules.rule import Rule, Rules
from twopart.engine.rules.scattered import integrate_scattered
from twopart.engine.second_derivatives import TAIL_SECOND, tail_second
from twopart.engine.simd import tables
from twopart.engine.simd.compiling import address, compiled
from twopart.engine.simd.lanes import WIDTH
from twopart.engine.tasks import information, scores, values, weighing
from twopart.engine.tasks.job import TASK
from twopart.engine.tasks.weighing import CHOSEN, SUMMARIES
from twopart.engine.turning import Turn, in_kernels_form
from twopart.runtime import threads

# In units of `Rule.costs`: about a quarter of a millisecond, against the tenth that waking a thread takes.
_COST_WORTH_A_THREAD = 25_000
_NUMBERS_AT_ONCE = 500_000
_NOTHING, _NO_NUMBERS = np.zeros((1, 1, WIDTH)), np.zeros((1, 1), dtype=np.int64)


class Response(NamedTuple):
    """One response's functions for the kernel; see `Family`."""

    link: RowFunction
    prepare: RowFunction | None
    density: RowFunction | None
    with_second: RowFunction | None
    tail: RowFunction | None


class Packs:
    """The subjects of a pack share their numbers of points."""

    def __init__(
        self,
        sides: tuple[CellTable, CellTable],
        packing: Packing,
        rules: Rules,
        responses: Sequence[Response],
        inertia: tuple[Carrying, bool] | None,
        blocks: np.ndarray,
    ) -> None:
        """`sides` are the occurrence's cells and the amounts'. `inertia` is its form, and whether it is positive.

        Effects are correlated where their `blocks` are equal.
        """
        self._blocks = blocks
        self.packing, self.rules, self._stops = packing, rules, rules.stops
        self.subjects, self.waves, self.count = len(packing.subject_pack), len(packing.wave_pack), packing.packs
        self._responses, self._inertia, stops = responses, inertia, rules.stops
        self._wrapping, (which, effect) = sides[1].wrapping, sides[1].channels.T[:2]
        predictors, moved = which.max() + 1, which[effect >= 0].max(initial=col.SCALE) + 1
        scale_effects = ((which == col.SCALE) & (effect >= 0) & (effect < stops.inner)).sum()
        self._inputs = col.INPUTS if inertia else predictors
        counts = predictors, moved, self._inputs, self._wrapping, sides[1].tails, len(responses)
        self._model = np.array([stops.effects - stops.inner, scale_effects, *stops[:3], *counts])
        self._mixed = bool(sides[1].hidden.any())
        self._runs: dict[bool, np.ndarray] = {}
        self._channels = tuple(side.channels for side in sides)
        self._most_cells, self._all_packs = int(packing.sizes.sum(axis=0).max()), np.arange(self.count)
        self._most_waves = int(np.diff(packing.first_waves).max())
        # By each subject's place among the others. Subjects with the same rows then do not share one error.
        self._seeds = np.arange(1.0, self.count * WIDTH + 1).reshape(-1, 1, WIDTH)

    def scores(
        self, parameters: np.ndarray, rule: Rule, packs: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """(packs, parameters + 1, lanes) with each subject's score, then its log-likelihood; and the modes found."""
        out, everyone = tables.zeros(self.count, len(parameters) + 1), self._all_packs
        packs = everyone if packs is None else packs
        job = _NO_NUMBERS, _NOTHING, everyone, out, everyone
        turn = self._turn(parameters, rule)
        modes = self._run(scores.scores, packs, rule.costs[packs].sum(), turn or parameters, rule, job)
        if turn:
            turn.scores(out)
        out[-1, :, self.subjects - (self.count - 1) * WIDTH :] = 0
        return out, modes

    def values(self, parameters: np.ndarray, rule: Rule) -> np.ndarray:
        """(subjects, sets): their log-likelihoods at each row of `parameters`."""
        out, everyone = tables.zeros(self.count, len(parameters)), self._all_packs
        job, space = (_NO_NUMBERS, _NOTHING, everyone, out, everyone), (self._most_waves, self._stops.effects + 1)
        parameters = in_kernels_form(parameters, self._stops, rule)
        self._run(values.values, everyone, len(parameters) * rule.costs.sum(), parameters, rule, job, space)
        return self.packing.by_subject(out)

    def information(
        self, parameters: np.ndarray, rule: Rule, roles: np.ndarray, packs: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few packs at a time, with their (packs, parameters + 1, parameters + 1, lanes); see `information`."""
        size, effects, packs = len(roles) + 1, self._stops.effects, self._all_packs if packs is None else packs
        multipliers = int(roles[:, information.MULTIPLIER].max()) + 1
        space = information.space_shape(
            len(roles), len(parameters) - effects**2, effects, multipliers, self._most_cells, self._inputs
        )
        batch = max(_NUMBERS_AT_ONCE // (size * size * WIDTH), threads.available_threads())
        turn = self._turn(parameters, rule)
        for some in np.split(packs, range(batch, len(packs), batch)):
            out, out_rows = tables.zeros(len(some) * size, size), np.zeros(self.count, dtype=np.int64)
            out_rows[some] = size * np.arange(len(some))
            job = roles, _NOTHING, self._all_packs, out, out_rows
            cost, found = (3 + size // 20) * rule.costs[some].sum(), out.reshape(len(some), size, size, WIDTH)
            self._run(information.information, some, cost, turn or parameters, rule, job, space)
            if turn:
                turn.information(found, np.flatnonzero(self._blocks[:, None] == self._blocks))
            yield some, found

    def weigh(
        self,
        parameters: np.ndarray,
        rule: Rule,
        points: np.ndarray,
        first_points: np.ndarray,
        count: int,
        uniforms: np.ndarray | float,
        wanted: slice,
    ) -> np.ndarray:
        """(waves, wanted, effects + 1), of each wave's points and their summaries; see `weighing`."""
        packing, width = self.packing, self._stops.effects + 1
        exact = self.rules.without_closed_form(rule)
        found = np.empty((self.waves, len(range(count + SUMMARIES)[wanted]), width))
        uniforms = np.broadcast_to(uniforms, self.waves)
        batch = max(_NUMBERS_AT_ONCE * self.subjects // (self.waves * WIDTH * count * width), 1)
        for start in range(0, self.count, batch):
            packs, out_rows = self._all_packs[start : start + batch], packing.first_waves - packing.first_waves[start]
            waves = np.flatnonzero((packing.wave_pack >= start) & (packing.wave_pack <= packs[-1]))
            rows, lanes = packing.wave_row[waves] + out_rows[0], packing.wave_lane[waves]
            out = tables.zeros(out_rows[packs[-1] + 1], count + SUMMARIES, width)
            out[rows, CHOSEN, -1, lanes] = uniforms[waves]
            job = np.array([[count]]), points, first_points, out.reshape(len(out), -1, WIDTH), out_rows
            self._run(weighing.weigh, packs, 3 * count * (packing.sizes[:, packs] + 2).sum(), parameters, exact, job)
            found[waves] = out[rows, wanted, :, lanes]
        return found

    def _turn(self, parameters: np.ndarray, rule: Rule) -> Turn | None:
        return Turn.of(parameters, self._stops, self._blocks, rule)

    def _addresses(self, task: Callable[..., None], rule: Rule, turned: bool) -> Calls:
        """They hold in this process only, so they are never stored. Only what this rule needs is compiled."""
        stops, scattered = self._stops, rule.scatter[:, 0] > 0
        outer, censored = stops.effects > stops.inner, any(each.tail for each in self._responses)
        return Calls(
            tail_second=address(tail_second if censored else None, TAIL_SECOND),
            mode=address(search_mode, SEARCH_MODE),
            nested=address(None if scattered.all() else integrate_nested, INTEGRAL),
            tilts=address(add_tilts if turned and rule.closed_form.any() else None, ADD_TILTS),
            scattered=address(integrate_scattered if scattered.any() else None, INTEGRAL),
            scattered_point=address(scattered_point if rule.scatter.any() else None, SCATTERED_POINT),
            parts=address(evaluate_parts, EVALUATE_PARTS),
            outer_mode=address(three_levels.search_outer_mode if outer else None, three_levels.OUTER_FUNCTION),
            outer=address(three_levels.integrate_outer if outer else None, three_levels.OUTER_FUNCTION),
            task=address(task, TASK),
        )

    @cached_property
    def _wrapper(self) -> Wrapper:
        if self._inertia:
            return inertia.addresses(*self._inertia)
        return coupling.addresses(self._mixed) if self._wrapping else Wrapper()

    def _runs_for(self, second: bool) -> np.ndarray:
        """A row for each pack; see `Pack.runs`."""
        if second not in self._runs:
            rows = []
            for link, prepare, density, with_second, tail in self._responses:
                own = link, prepare if density else None, (with_second or density) if second else density, tail
                rows.append([*map(address, own), bool(with_second)])
            both = self.packing.first_cells, np.tile(rows, (self.count, 1, 1))
            self._runs[second] = np.ascontiguousarray(np.concatenate(both, axis=2).reshape(self.count, -1))
        return self._runs[second]

    def _run(
        self,
        task: Callable[..., None],
        packs: np.ndarray,
        cost: float,
        parameters: np.ndarray | Turn,
        rule: Rule,
        job: tuple[np.ndarray, ...],
        space: tuple[int, int] | None = None,
    ) -> np.ndarray:
        function, packing, modes = compiled(kernel.run_packs, kernel.SIGNATURE), self.packing, rule.modes.copy()
        subjects = packing.data, self._channels, packing.starts, packing.first_waves, self._seeds
        turned = isinstance(parameters, Turn)
        how = (
            self._model,
            self._addresses(task, rule, turned),
            self._wrapper,
            self._runs_for(task is information.information),
            np.atleast_2d(parameters.parameters if isinstance(parameters, Turn) else parameters),
            rule.levels,
            rule.scatter,
            rule.closed_form,
            modes,
        )

        def run(some: np.ndarray) -> None:
            work = tables.zeros(self._most_cells, col.work_columns(self._stops.effects, self._wrapping > 0))
            function(
                some,
                work,
                tables.zeros(*space) if space else _NOTHING,
                *subjects,
                *how,
                rule.later,
                rule.most_steps,
                task is values.values,
                turned,
                *job,
            )

        threads.share(run, packs, int(cost // _COST_WORTH_A_THREAD))
        return modes

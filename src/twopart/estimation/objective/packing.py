"""From a chunk of rows to the engine's packs."""

from itertools import product

import numpy as np

from twopart.data.rounding.intervals import Intervals
from twopart.engine import columns as col
from twopart.engine.cells import FIXED_PART, CellTable, Channel, Coupling, amount_cells, occurrence_cells, stacked
from twopart.engine.packing import Packing
from twopart.engine.packs import Packs, Response
from twopart.engine.rules.rule import Rules, Stops
from twopart.model.bases import Basis
from twopart.model.chunks import Chunk
from twopart.model.layout import Layout
from twopart.model.matrices import side
from twopart.model.parts import between_name, prefixed
from twopart.model.specification import Specification
from twopart.runtime.shards import first_rows

_CERTAIN = 1e3  # added to the predictor of an occurrence that separation decides


def make_packs(
    spec: Specification, chunk: Chunk, bases: dict[str, Basis], starts: dict[str, int], separating: np.ndarray | None
) -> Packs:
    """`starts` says where each design's coefficients start among the parameters."""
    covariance, tables, responses, first = Layout(spec).covariance, [], [], 0
    for prefix, (own, units) in chunk.by_response.items():
        designs = {name: (bases[full], starts[full]) for name in own.spec.designs if (full := prefixed(prefix, name))}
        places = covariance.row[first : (first := first + len(own.spec.effects))]
        tables.append(_Cells(own, units, designs, places).tables(separating))
        responses.append(_functions(own.spec, bool(tables[-1][1].tails)))
    occurrence, amount = map(stacked, zip(*tables, strict=True))

    inner = [spec.parts[effect.part].depth for effect in spec.effects if bool(effect.inner) == bool(spec.wave)]
    stops = Stops(inner.count(0), inner.count(0) + inner.count(1), len(inner), covariance.size)
    runs = [(effect.part, effect.inner) for effect in covariance.effects]
    leading = np.array([runs.index(run) == k for k, run in enumerate(runs)], dtype=bool)
    packing = Packing((occurrence, amount), chunk.subject[first_rows(chunk.unit)], chunk.weights, len(responses))
    members = spec.responses.values()
    normal = all(each.family.density is None or each.family.binary for each in members)
    rounded = any(each.rounding.steps for each in members)
    rules = Rules(packing, amount, stops, leading, normal, rounded, spec.many_effects)
    inertia = (spec.family.carrying, spec.timing.fractional) if spec.timing and spec.family.carrying else None
    blocks = np.array([effect.block for effect in covariance.effects], dtype=int)
    return Packs((occurrence, amount), packing, rules, responses, inertia, blocks)


def _functions(spec: Specification, censored: bool) -> Response:
    family, rounded = spec.family, bool(spec.rounding.steps)
    density, tail = family.interval_density if rounded else family.density, family.tail
    if spec.arguments.hides_amounts and family.untruncated:
        density, tail = family.untruncated
    second = family.interval_second if rounded else None
    return Response(spec.link.log_probability, family.prepare, density, second, tail if censored else None)


class _Cells:
    """Of one response."""

    def __init__(
        self, chunk: Chunk, units: np.ndarray, designs: dict[str, tuple[Basis, int]], places: np.ndarray
    ) -> None:
        """Each design has its basis and its first coefficient. `places` are the effects', in the engine's order."""
        self._chunk, self._units, self._designs, self._places = chunk, units, designs, places

    def tables(self, separating: np.ndarray | None) -> tuple[CellTable, CellTable]:
        """The occurrence's and the amounts'. A zero that may be an amount is one of the amounts' cells."""
        chunk, spec, given = self._chunk, self._chunk.spec, self._chunk.spec.arguments
        sure = np.zeros(len(chunk.y)) if separating is None else side(chunk.matrices.fixed["occurrence"], separating)
        hidden = ~chunk.has_amount & given.hides_amounts
        rows = (sure == 0) & ~hidden & spec.two_part
        channels = self._channels("occurrence", col.LOCATION, rows) if spec.two_part else []
        occurrence = occurrence_cells(self._units[rows], chunk.has_amount[rows], channels)

        rows = (chunk.has_amount | (hidden & (sure == 0))) & (not spec.family.binary)
        parts = [part for part in spec.parts.values() if part.of_amounts]
        channels = [each for part in parts for each in self._channels(part.name, part.predictor, rows)]
        coupling = None
        if given.is_coupled:
            channels += self._channels("occurrence", col.THIRD, rows, _CERTAIN * sure)
            coupling = Coupling(given.marginal, (spec.family.lift or 0.0) * given.marginal)
        gaps, limits = chunk.gaps[rows] if spec.timing else None, (given.lower, spec.cap)
        outcome = self._units[rows], chunk.y[rows], self._intervals(rows)
        return occurrence, amount_cells(*outcome, channels, spec.family, gaps, limits, coupling)

    def _channels(self, part: str, which: int, rows: np.ndarray, shift: np.ndarray | float = 0.0) -> list[Channel]:
        chunk = self._chunk

        def regression(effect: int, name: str, base: np.ndarray) -> Channel:
            basis, start = self._designs[name]
            return Channel(which, effect, base[rows], chunk.matrices.fixed[name][rows] @ basis.transform, start)

        found = [regression(FIXED_PART, part, chunk.offset(part) + shift)]
        for k, (place, effect) in enumerate(zip(self._places, chunk.spec.effects, strict=True)):
            if effect.part == part and effect.has_between:
                found.append(regression(place, between_name(part), np.exp(chunk.offset(between_name(part)) / 2)))
            elif effect.part == part:
                values = chunk.matrices.random[rows, k]
                found.append(Channel(which, place, values, np.empty((len(values), 0)), 0))
        return found

    def _intervals(self, rows: np.ndarray) -> Intervals | None:
        """A zero's stands at the limit, and only places points."""
        chunk, spec = self._chunk, self._chunk.spec
        if not spec.rounding.steps:
            return None
        found, seen = spec.intervals(chunk.y[chunk.has_amount], chunk.subject[chunk.has_amount]), chunk.has_amount[rows]
        if seen.all():
            return found
        lower, components = spec.arguments.lower or 0.0, found.low.shape[1]
        tables = np.zeros((4, len(seen), components))
        tables[0], tables[1], tables[2], tables[3, :, 0] = lower, lower + 1e-3 * (lower or spec.largest), 1.0, 1.0
        tables[:, seen] = list(vars(found).values())
        return Intervals(*tables)


def parameter_roles(layout: Layout, slices: dict[str, slice]) -> tuple[np.ndarray, np.ndarray]:
    """All parameters but the factor's between independent effects; and their rows for the engine's `information`."""
    covariance, coefficients = layout.covariance, max(span.stop for span in slices.values())
    roles, multiplier = [(number, 0, -1) for number in range(coefficients)], covariance.size
    for name, span in slices.items():
        if name in layout.intercepts and span.stop > span.start:
            multiplier += 1
            roles[span] = [(number, multiplier, covariance.row[layout.intercepts[name]]) for number, *_ in roles[span]]
    active = list(range(coefficients))
    for (row, effect), (column, other) in product(enumerate(covariance.effects), repeat=2):
        if effect.block == other.block:
            roles.append((coefficients + row, 1 + column, -1))
            active.append(coefficients + row * covariance.size + column)
    return np.array(active), np.array(roles, dtype=np.int64)

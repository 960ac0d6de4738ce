"""From a chunk of rows to the engine's block."""

import numpy as np

from twopart.engine import columns as col
from twopart.engine.block import Block, Stops
from twopart.engine.cells import FIXED_PART, Channel, amount_cells, occurrence_cells
from twopart.engine.families import get_family
from twopart.engine.links import LINKS
from twopart.estimation.bases import Basis
from twopart.estimation.chunks import Chunk, rows_of
from twopart.spec.shards import first_rows
from twopart.spec.specification import Specification

_ENGINE_ORDER = ("scale", "amount", "occurrence")
_AMOUNT_PREDICTORS = {"amount": col.LOCATION, "scale": col.SCALE, "shape": col.SHAPE}


def _ranks(spec: Specification) -> np.ndarray:
    """0 to 2 for the parts of the innermost level, and from 3 for those of an outer one."""
    ranks = [_ENGINE_ORDER.index(effect.part) + 3 * bool(spec.wave and not effect.inner) for effect in spec.effects]
    return np.array(ranks, dtype=int)


def engine_order(spec: Specification) -> np.ndarray:
    """The specification's effects in the order that the engine nests them."""
    return np.argsort(_ranks(spec), kind="stable")


def make_block(
    spec: Specification, chunk: Chunk, bases: dict[str, Basis], starts: dict[str, int], separating: np.ndarray | None
) -> Block:
    """`starts` says where each design's coefficients start among the parameters."""

    def channels(predictors: dict[str, int], rows: np.ndarray) -> list[Channel]:
        def regression(which: int, effect: int, name: str, base: np.ndarray) -> Channel:
            return Channel(
                which, effect, base[rows], chunk.matrices.fixed[name][rows] @ bases[name].transform, starts[name]
            )

        present = {name: which for name, which in predictors.items() if name in spec.designs}
        found = [regression(which, FIXED_PART, name, chunk.offset(name)) for name, which in present.items()]
        for place, k in enumerate(engine_order(spec)):
            effect, between = spec.effects[k], f"between_{spec.effects[k].part}"
            if effect.part in present and effect.has_between:
                found.append(regression(present[effect.part], place, between, np.exp(chunk.offset(between) / 2)))
            elif effect.part in present:
                values = chunk.matrices.random[rows, k]
                found.append(Channel(present[effect.part], place, values, np.empty((len(values), 0)), 0))
        return found

    rows = rows_of("occurrence", chunk, separating) & spec.two_part
    occurrence = occurrence_cells(
        chunk.unit[rows], chunk.has_amount[rows], channels({"occurrence": col.LOCATION}, rows)
    )

    rows, family, rounded = chunk.has_amount, get_family(spec.arguments.family), bool(spec.rounding.steps)
    amounts = chunk.y[rows]
    intervals = spec.rounding.intervals(amounts, chunk.subject[rows], positive=family.positive) if rounded else None
    amount = amount_cells(chunk.unit[rows], amounts, intervals, channels(_AMOUNT_PREDICTORS, rows), family)

    stops = Stops(*(int((_ranks(spec) <= rank).sum()) for rank in (0, 1, 2, 5)))
    unit_subjects = chunk.subject[first_rows(chunk.unit)]
    return Block((occurrence, amount), unit_subjects, stops, family, LINKS[spec.arguments.link], rounded)

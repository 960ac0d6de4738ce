"""Choose each pack's number of nodes by the error that it makes."""

import numpy as np

from twopart.engine.block import Block
from twopart.engine.rules import TOP_LEVEL

# A pack at this cost takes about a second, and is refined no further.
_MOST_COST = 1e8


def finer(block: Block, levels: np.ndarray) -> np.ndarray:
    """The rule one level up in every direction."""
    return np.minimum(levels + block.refinable(), TOP_LEVEL)


def refine(block: Block, parameters: np.ndarray, levels: np.ndarray, budget: float) -> tuple[np.ndarray, float]:
    """Raise levels until the subjects' absolute errors sum to under `budget`. Returns the levels and that sum.

    A direction's error is what one more level there changes. The budget goes where error is cheapest to remove.
    """
    levels, errors = levels.copy(), np.zeros(levels.shape)
    stale = block.refinable()
    while stale.any():
        values = block.scores(parameters, levels, np.flatnonzero(stale.any(axis=1)))[:, -1]
        for effect in np.flatnonzero(stale.any(axis=0)):
            packs = np.flatnonzero(stale[:, effect])
            other = levels.copy()
            other[:, effect] += np.where(levels[:, effect] < TOP_LEVEL, 1, -1)
            with np.errstate(invalid="ignore"):
                change = block.scores(parameters, other, packs)[packs, -1] - values[packs]
            errors[packs, effect] = np.nan_to_num(np.abs(change), nan=1.0, posinf=1.0).sum(axis=1)
        if errors.sum() <= budget:
            break
        cost = block.cost(levels)[:, None]
        open_errors = np.where((levels < TOP_LEVEL) & (cost < _MOST_COST), errors, 0.0)
        order = np.argsort(open_errors / cost, axis=None, kind="stable")
        # Raised directions keep part of their error, so the others may use only part of the budget.
        stale = np.zeros(levels.size, dtype=bool)
        stale[order[np.cumsum(open_errors.ravel()[order]) > 0.6 * budget]] = True
        stale = stale.reshape(levels.shape)
        levels += stale
    return levels, float(errors.sum())

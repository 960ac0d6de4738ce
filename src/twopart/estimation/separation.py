"""Find occurrence coefficients that are infinite because some rows are predicted perfectly."""

from dataclasses import dataclass

import numpy as np

from twopart.estimation.bases import Summary, orthonormal_basis

_NEWTON_STEPS = 25
# After those steps a separated row's log odds are near 25, and the others' have settled.
_SUSPECT_LOG_ODDS = 10.0


@dataclass(frozen=True)
class Separation:
    direction: np.ndarray  # the likelihood rises for ever along these coefficients
    ambiguous: np.ndarray  # the coefficients that the other rows leave undetermined

    def side(self, design: np.ndarray) -> np.ndarray:
        return side(design, self.direction)


def side(design: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """+1 for a row that is certain to have an amount, −1 for one that is certain not to, 0 for the rest."""
    along = design @ direction
    return np.where(np.abs(along) > 1e-6 + 1e-12 * (np.abs(design) @ np.abs(direction)), np.sign(along), 0.0)


def _suspects(signed: np.ndarray) -> np.ndarray:
    """The rows that a plain logistic regression drives towards certainty. Nearly always none, and quickly."""
    coefficients = np.zeros(signed.shape[1])
    for _ in range(_NEWTON_STEPS):
        miss = 1 / (1 + np.exp(np.clip(signed @ coefficients, -30, 60)))
        information = signed.T @ (signed * (miss * (1 - miss))[:, None])
        step = np.linalg.solve(information + 1e-12 * np.eye(len(information)), signed.T @ miss)
        moves = signed @ step
        if np.abs(moves).max() < 1e-2:
            return np.zeros(len(signed), dtype=bool)
        # Only a step that brings some row back towards the wrong side can overshoot.
        retreat = -moves[signed @ coefficients + moves < 0].min(initial=0.0)
        coefficients += step / max(1.0, retreat / 4)
    return signed @ coefficients > _SUSPECT_LOG_ODDS


def _null_space(design: np.ndarray, kept: np.ndarray) -> np.ndarray:
    aliases = orthonormal_basis(Summary(design.shape[1]).add(design * kept)).aliases
    return np.array([vector for j, vector in aliases.items() if kept[j]]).reshape(-1, design.shape[1]).T


def find_separation(design: np.ndarray, occurred: np.ndarray) -> Separation | None:
    """The largest set of rows that some direction predicts perfectly while it leaves the rest alone."""
    basis = orthonormal_basis(Summary(design.shape[1]).add(design))
    if not basis.rank:
        return None
    signed = design * np.where(occurred, 1.0, -1.0)[:, None]
    suspects = _suspects(signed @ basis.transform)
    kept = ~np.isin(np.arange(design.shape[1]), list(basis.aliases))
    if not suspects.any() or not (free := _null_space(design[~suspects], kept)).size:
        return None

    from scipy import sparse
    from scipy.optimize import linprog

    moves = signed[suspects] @ free
    scales = np.abs(moves).max(axis=0)
    moves, inverse = np.unique(np.round(moves / scales, 10), axis=0, return_inverse=True)
    rows, size = moves.shape
    # As many rows as possible get a margin of 1, and none a negative one.
    widest = linprog(
        np.r_[np.zeros(size), -np.ones(rows)],
        sparse.hstack([sparse.csr_array(-moves), sparse.eye_array(rows)]),
        np.zeros(rows),
        bounds=[(None, None)] * size + [(0, 1)] * rows,
    )
    if not widest.success or not (separated := widest.x[size:] > 0.5).any():
        return None
    # Of the directions that do so, the one with the least in it names the terms that a user would blame.
    spread = np.where(design.std(axis=0) > 0, design.std(axis=0), 1.0)
    weighted, columns = free / scales * spread[:, None], design.shape[1]
    sparsest = linprog(
        np.r_[np.zeros(size), np.ones(columns)],
        np.block([[-moves, np.zeros((rows, columns))], [weighted, -np.eye(columns)], [-weighted, -np.eye(columns)]]),
        np.r_[-separated.astype(float), np.zeros(2 * columns)],
        bounds=(None, None),
    )
    direction = free / scales @ (sparsest if sparsest.success else widest).x[:size]
    direction[np.abs(direction) * spread < 1e-9 * (np.abs(direction) * spread).max()] = 0.0
    certain = np.zeros(len(design), dtype=bool)
    certain[suspects] = separated[inverse.ravel()]
    return Separation(direction, np.count_nonzero(_null_space(design[~certain], kept), axis=1) > 0)

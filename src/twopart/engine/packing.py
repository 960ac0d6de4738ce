"""Lay subjects out side by side, eight to a pack, with like beside like so that few lanes idle."""

import numpy as np

from twopart.engine import columns as col
from twopart.engine.cells import CellTable
from twopart.engine.simd import tables
from twopart.engine.simd.lanes import WIDTH


def _places(groups: np.ndarray) -> np.ndarray:
    """Each item's place in its group, for nondecreasing groups."""
    sizes = np.bincount(groups)
    return np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]


def _digests(side: CellTable, waves: int) -> np.ndarray:
    """A number for each wave that any difference in its cells changes, but the units of their columns do not."""
    sizes = np.maximum(side.data.max(axis=0, initial=1e-300), -side.data.min(axis=0, initial=0.0))
    return np.bincount(side.subject, (1 + side.data @ (np.sqrt(np.arange(len(sizes)) + np.pi) / sizes)) ** 2, waves)


class Packing:
    """A pack has a row for each of its subjects' waves, and a wave's cells are a run of rows of `data`."""

    def __init__(
        self,
        sides: tuple[CellTable, CellTable],
        wave_subjects: np.ndarray,
        weights: np.ndarray | None,
        responses: int = 1,
    ) -> None:
        """`wave_subjects` is nondecreasing. In a two-level model each subject is one wave, as in a joint one."""
        subjects, waves = int(wave_subjects[-1]) + 1, len(wave_subjects)
        sizes = [np.bincount(side.subject, minlength=waves) for side in sides]

        def total(side: CellTable, column: int) -> np.ndarray:
            return np.bincount(wave_subjects[side.subject], side.data[:, column], minlength=subjects)

        # The last keys only break ties, so that neither the order of rows nor the ids decide a subject's place.
        wave_counts = np.bincount(wave_subjects)
        # The more of a subject's amounts are unseen, the more points it needs.
        unseen = sides[1].data[:, col.COUNT] * (sides[1].censored | (sides[1].hidden > 0))
        unseen = np.bincount(wave_subjects[sides[1].subject], unseen, subjects)
        quarters = np.ceil(4 * unseen / np.maximum(total(sides[1], col.COUNT), 1))
        keys = [wave_counts, quarters, *(np.bincount(wave_subjects, size) for size in sizes[::-1])]
        keys += [total(sides[0], col.NO), total(sides[1], col.COUNT), total(sides[1], col.CENTRE).astype(np.float32)]
        digests = np.sum([_digests(side, waves) for side in sides], axis=0)
        keys += [np.bincount(wave_subjects, digests).astype(np.float32), *([] if weights is None else [weights])]
        order = np.lexsort(keys[::-1])
        self.subject_pack, self.subject_lane = np.divmod(np.argsort(order), WIDTH)
        pack_waves = np.maximum.reduceat(wave_counts[order], np.arange(0, subjects, WIDTH))
        self.packs, self.first_waves = len(pack_waves), np.r_[0, np.cumsum(pack_waves)]

        self.wave_pack, self.wave_lane = self.subject_pack[wave_subjects], self.subject_lane[wave_subjects]
        self.wave_row = self.first_waves[self.wave_pack]
        self.wave_row[np.lexsort((digests, -sizes[0], -sizes[1], wave_subjects))] += _places(wave_subjects)
        # Each response's cells start at the same place in every lane.
        runs = np.zeros((2, self.first_waves[-1], responses), dtype=np.int64)
        for own, side in zip(runs, sides, strict=True):
            counts = np.bincount(side.subject * responses + side.response, minlength=waves * responses)
            np.maximum.at(own, self.wave_row, counts.reshape(waves, responses))
        firsts = np.cumsum(runs, axis=2) - runs
        self.first_cells = np.moveaxis(firsts[:, self.first_waves[:-1]], 0, 2)  # (packs, responses, 2)
        self.starts = np.pad(np.cumsum(runs.sum(axis=2), axis=1), ((0, 0), (1, 0)))
        self.sizes = np.diff(self.starts[:, self.first_waves])  # (2, packs)
        self.data = tuple(map(self._lay_out, sides, self.starts, firsts, strict=True))

    def _lay_out(self, side: CellTable, starts: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        table, row = tables.zeros(int(starts[-1]), side.data.shape[1]), self.wave_row[side.subject]
        place = starts[row] + firsts[row, side.response] + _places(side.subject * firsts.shape[1] + side.response)
        table[place, :, self.wave_lane[side.subject]] = side.data
        return table

    def by_subject(self, packed: np.ndarray) -> np.ndarray:
        """(packs, columns, lanes) to (subjects, columns)."""
        return packed[self.subject_pack, :, self.subject_lane]

    def pack(self, values: np.ndarray) -> np.ndarray:
        """(subjects,) to (packs, lanes), with zeros in idle lanes."""
        packed = np.zeros((self.packs, WIDTH))
        packed[self.subject_pack, self.subject_lane] = values
        return packed

"""The part of the data that a plot is made from."""

import numpy as np

from twopart.analysis.batches import of_subjects
from twopart.spec.rows import Rows


def some_subjects(rows: Rows, most_rows: int, most_subjects: int | None = None) -> tuple[Rows, str]:
    """All the rows, or those of a fixed random sample of subjects, with a sentence that says so."""
    total = len(rows.labels)
    count = min(max(most_rows * total // len(rows.y), 20), most_subjects or total, total)
    if count == total:
        return rows, ""
    codes = np.sort(np.random.default_rng(0).choice(total, count, replace=False))
    return of_subjects(rows, codes), f"From a random {count:,} of the {total:,} subjects."

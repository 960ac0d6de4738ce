"""Rows under the header that cannot be data: empty ones, repeated headers, and totals at the foot."""

import re

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.files.layout import HEAD_ROWS, is_blank, tidy_text
from twopart.files.numerals import MISSING, is_number, plain_number
from twopart.wording import listed

_FOOT_ROWS, _MOST_TOTALS = 20, 4
# A label alone never drops a row. Its numbers must be the sums or the means of those above.
_SUM = re.compile(
    r"(?:\S+ )?(?:(?:sub-?)?totals?|totale|totaal|totaux|sum|summe|summa|somme|suma|gesamt|(?:gesamt)?ergebnis"
    r"|insgesamt|合计|合計)(?:[ :(].{0,30})?",
    re.IGNORECASE,
)
_MEAN = re.compile(r"(?:mean|average|mittelwert|moyenne):?", re.IGNORECASE)


def without_extra_rows(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop empty rows, and with a note: repeated headers and true totals."""
    empty = cells
    for name in sorted(cells.columns, key=lambda name: cells[name].dtype == object):
        empty = empty[is_blank(empty[name])]
    if len(empty):
        cells = cells.drop(index=empty.index)
    for find, what in ((_repeated_headers, "the header again"), (_trailing_totals, "totals of the rows above")):
        if not cells.empty and (lines := find(cells)):
            cells = cells.drop(index=lines)
            notes.append(f"left out {listed([f'line {line}' for line in lines])} as {what}.")
    if not cells.empty:
        _check_remaining_totals(cells, notes)
    return cells


def _text(cell: object) -> str:
    text = "" if cell is None or cell != cell else tidy_text(str(cell))
    return "" if text in MISSING else text


def _entries(cells: pd.DataFrame, row: int) -> dict[str, str]:
    return {str(name): text for name, column in cells.items() if (text := _text(column.iloc[row]))}


def _repeated_headers(cells: pd.DataFrame) -> list[int]:
    named = [name for name in cells.columns if not name.startswith("Unnamed: ") and not is_number(name)]
    if not named or any(cells[name].dtype != object for name in named):
        return []
    for name in named:
        same = [
            cell for cell in cells[name].unique() if isinstance(cell, str) and tidy_text(cell).split() == name.split()
        ]
        cells = cells[cells[name].isin(same)]
    return cells.index.tolist()


def _trailing_totals(cells: pd.DataFrame) -> list[int]:
    """Footnotes may follow them. Those stay, since a row without numbers could be a subject who gave none."""
    foot = range(len(cells), max(len(cells) - _FOOT_ROWS, 0), -1)
    end = next((end for end in foot if any(map(is_number, _entries(cells, end - 1).values()))), 0)
    for start in range(max(end - _MOST_TOTALS, 1), end):
        if all(_is_total(_entries(cells, row), cells.iloc[:start]) for row in range(start, end)):
            return cells.index[start:end].tolist()
    return []


def _is_total(row: dict[str, str], above: pd.DataFrame) -> bool:
    numbers = {name: text for name, text in row.items() if is_number(text)}
    words = {name: text for name, text in row.items() if name not in numbers}
    recent = above.iloc[-HEAD_ROWS:]
    if not numbers:
        return False
    if labels := [name for name, word in words.items() if _SUM.fullmatch(word) or _MEAN.fullmatch(word)]:
        name, label = labels[0], words[labels[0]]
        if any(_text(cell) == label for cell in above[name].unique()):
            return False
        if _MEAN.fullmatch(label):
            return all(_averages(above[name], text) for name, text in numbers.items())
        return any(_adds_up(above[name], text, labelled=True) for name, text in numbers.items())
    # Without such a label, it must be unlike all the data, and hold nothing but sums.
    if words:
        unlike = len(words) == 1 and all(is_number(_text(cell)) for cell in recent[next(iter(words))])
    else:
        unlike = above.columns[0] not in row and not is_blank(above.iloc[:, 0]).any()
    return unlike and all(_adds_up(above[name], text, labelled=False) for name, text in numbers.items())


def _check_remaining_totals(cells: pd.DataFrame, notes: list[str]) -> None:
    """A subtotal or another summary would be fitted as a subject, and only the user can tell it from one."""
    first = cells.iloc[:, 0]
    if first.dtype != object:
        return
    words = [cell for cell in first.unique() if isinstance(cell, str) and _text(cell)]
    labels = [word for word in words if _SUM.fullmatch(word.strip()) or _MEAN.fullmatch(word.strip())]
    rows = np.flatnonzero(first.isin(labels))
    others = [_text(cell) for cell in first[~first.isin(labels)].iloc[:-1].iloc[:HEAD_ROWS].dropna()]
    among_numbers = bool(others) and all(map(is_number, others))

    def found(row: int) -> str:
        return f"line {cells.index[row]} is labelled {_text(first.iloc[row])!r}"

    # "Total" may be a level like any other, which then recurs in full rows.
    if len(rows) and (among_numbers or len(rows) == len(labels) or len(_entries(cells, rows[0])) < cells.shape[1]):
        blocks = [(start, row) for start, row in zip([0, *(rows + 1)], rows[:HEAD_ROWS], strict=False) if start < row]
        true = [row for start, row in blocks if _is_total(_entries(cells, row), cells.iloc[start:row])]
        if true and 2 * len(true) >= len(blocks):
            raise InputError(f"{found(true[0])} and sums up the rows above it, but more follow. Remove such rows.")
    last = _entries(cells, -1)
    if among_numbers and not is_number(last.get(cells.columns[0], "0")) and any(map(is_number, last.values())):
        rows = np.append(rows, len(cells) - 1)
    if len(rows) == 1 or (len(rows) and among_numbers):
        notes.append(f"{found(rows[0])}, but was kept, since it could be data. Remove it if it is a summary.")


def _readings(column: pd.Series, text: str) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Under each decimal mark that `text` allows: the column's distinct numbers, their counts, and its own value."""
    counts, found = column.value_counts(), []
    for mark, other in (".", ","), (",", "."):
        if (target := plain_number(text, mark)) is not None:
            values = counts.index.to_numpy()
            if values.dtype.kind not in "if":
                values = np.array(
                    [float(plain_number(t, mark) or plain_number(t, other) or "nan") for t in map(_text, values)]
                )
            known = np.isfinite(values)
            found += [(values[known], counts.to_numpy()[known], float(target))] * bool(known.any())
    return found


def _adds_up(column: pd.Series, total: str, labelled: bool) -> bool:
    """With few terms, a real value could equal the sum by chance."""
    least_terms, rounded = (2, 5e-3) if labelled else (3, 1e-4)
    for values, counts, target in _readings(column, total):
        slack = rounded if abs(target) > 1.5 * np.abs(values).max() else 1e-9  # A total may be rounded.
        if target and counts[values != 0].sum() >= least_terms and abs(values @ counts - target) <= slack * abs(target):
            return True
    return False


def _averages(column: pd.Series, mean: str) -> bool:
    return any(
        np.isclose(np.average(values, weights=counts), target, rtol=5e-3, atol=0)
        for values, counts, target in _readings(column, mean)
    )

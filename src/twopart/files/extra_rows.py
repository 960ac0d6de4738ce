"""Rows under the header that are not data: empty ones, further headings, totals and footnotes."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from twopart.files.layout import HEAD_ROWS, is_blank, tidy_text
from twopart.files.numerals import MISSING, is_number, plain_number

_FOOT_ROWS = 20
_TOTAL = re.compile(
    r"(?:\S+ )?(?:(?:sub-?)?totals?|totale|totaal|totaux|sum|summe|summa|somme|suma|gesamt|gesamtergebnis"
    r"|insgesamt|mean|average|mittelwert|moyenne|median|overall|sd|count|合计|合計)(?:[ :(].{0,30})?",
    re.IGNORECASE,
)


def without_extra_rows(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop empty rows, and with a note: further headings, totals and footnotes."""
    empty = cells
    for name in sorted(cells.columns, key=lambda name: cells[name].dtype == object):
        empty = empty[is_blank(empty[name])]
    if len(empty):
        cells = cells.drop(index=empty.index)
    if cells.shape[1] < 2 or len(cells) < 2:
        return cells

    extra = _inner_extras(cells)
    cells = cells.drop(index=list(extra)) if extra else cells
    while len(cells) > 2 and (label := _subheading(cells)):
        extra[cells.index[0]] = label
        cells = cells.iloc[1:]
    for _ in range(min(_FOOT_ROWS, len(cells) - 1)):
        if not (label := _footer(cells)):
            break
        extra[cells.index[-1]] = label
        cells = cells.iloc[:-1]
    if extra:
        listed = ", ".join(f"line {line} ({extra[line][:40]!r})" for line in sorted(extra)[:5])
        more = f" and {len(extra) - 5} more" if len(extra) > 5 else ""
        notes.append(f"left out as totals, notes or headings: {listed}{more}.")
    return cells


def _text(cell: object) -> str:
    return "" if cell is None or cell != cell else tidy_text(str(cell))


def _mostly_numbers(column: pd.Series) -> bool:
    texts = [text for cell in column.iloc[-HEAD_ROWS:] if (text := _text(cell)) not in MISSING]
    return 2 * sum(map(is_number, texts)) > len(texts)


def _entries(cells: pd.DataFrame, row: int) -> dict[Hashable, str]:
    return {name: text for name, column in cells.items() if (text := _text(column.iloc[row])) not in MISSING}


def _subheading(cells: pd.DataFrame) -> str | None:
    """The first row's first entry, if that row holds units or the questions' wording."""
    row, below = _entries(cells, 0), cells.iloc[1:HEAD_ROWS]
    if any(is_number(text) or (below[name].map(_text) == text).any() for name, text in row.items()):
        return None
    words = [text for name, text in row.items() if _mostly_numbers(below[name])]
    # One such word in a full row is a slip in the data, which a model that uses the column will report.
    return words[0] if len(words) > 1 or (words and len(row) < cells.shape[1]) else None


def _inner_extras(cells: pd.DataFrame) -> dict[int, str]:
    """Repeated headers and subtotals, which may be anywhere, by line."""
    first = cells.iloc[:, 0]
    if first.dtype != object:
        return {}
    values = [value for value in first.dropna().unique() if isinstance(value, str)]
    extra = {}
    if headers := [value for value in values if tidy_text(value) == first.name]:
        for line, *row in cells[first.isin(headers)].itertuples():
            if _text(row[1]) == cells.columns[1]:
                extra[line] = row[0]
    if totals := [value for value in values if _TOTAL.fullmatch(value.strip())]:
        # "Total" may be a real level. A row of totals also lacks something that all the data have.
        labelled = first.isin(totals).to_numpy()
        blanks = (is_blank(column) for _, column in cells.items())
        lacking = any(blank[labelled].all() and not blank[~labelled].any() for blank in blanks)
        if not labelled.all() and (lacking or _mostly_numbers(first[~labelled])):
            extra.update(zip(first.index[labelled], first[labelled], strict=True))
    return extra


def _footer(cells: pd.DataFrame) -> str | None:
    """The last row's first entry, if that row is a total or a footnote."""
    row = _entries(cells, -1)
    if not row:
        return None
    above = cells.iloc[:-1]
    name, label = next(iter(row.items()))
    new_word = not is_number(label) and not (above[name] == cells[name].iloc[-1]).any()
    if new_word and _TOTAL.fullmatch(label):
        return label
    # A lone new entry is a note, unless it looks like the ids above it.
    spaces = min((_text(cell).count(" ") for cell in above[name].iloc[-HEAD_ROWS:].dropna()), default=0)
    prose = not label[0].isalnum() or label.endswith(":") or label.count(" ") > spaces
    among_numbers = _mostly_numbers(above[name])
    words_only = not any(map(is_number, row.values()))
    sparse = len(row) == 1 or (words_only and 2 * len(row) <= cells.shape[1])
    if new_word and sparse and (prose or among_numbers):
        return label
    # A total under any label, or none, lacks an entry that all the data have, and adds up.
    lacking = any(not is_blank(above[other]).any() for other in cells.columns if other not in row)
    if (lacking or (new_word and among_numbers)) and any(_adds_up(above[n], row[n]) for n in row):
        return label
    return None


def _adds_up(column: pd.Series, total: str) -> bool:
    if not is_number(total):
        return False
    counts = column.value_counts()
    for mark in ".,":
        values = counts.index.to_numpy()
        if values.dtype.kind not in "if":
            values = np.array([float(plain_number(_text(cell), mark) or 0) for cell in values])
        target = float(plain_number(total, mark) or "nan")
        # With few terms, a real value could equal the sum by chance.
        if counts[values != 0].sum() >= 3 and abs(target) > (largest := np.abs(values).max()):
            slack = 1e-4 if abs(target) > 1.5 * largest else 1e-9  # A total may be rounded.
            if np.isclose(values @ counts.to_numpy(), target, rtol=slack, atol=0):
                return True
    return False

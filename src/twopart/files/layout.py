"""Where the table is among a file's rows: the header, the columns' names, and rows that are not data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from statistics import median_high

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.files.numerals import MISSING, is_number, plain_number

HEAD_ROWS = 200
_FOOT_ROWS = 20
_TOTAL = re.compile(
    r"(?:\S+ )?(?:(?:sub-?)?totals?|totale|totaal|totaux|sum|summe|summa|somme|suma|gesamt|gesamtergebnis"
    r"|insgesamt|mean|average|mittelwert|moyenne|median|overall|sd|count|合计|合計)(?:[ :(].{0,30})?",
    re.IGNORECASE,
)


def tidy_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip().strip("\ufeff\u200b"))


def find_header(rows: list[list[str]]) -> int:
    """The position of the header: of the well-filled rows down to the first data, the one with most words."""
    filled = {i: cells for i, row in enumerate(rows) if (cells := [c for c in map(tidy_text, row) if c])}
    if not filled:
        raise InputError("it holds no data. Check that it was exported in full.")
    counts = [len(cells) for cells in filled.values()]
    usual = median_high([count for count in counts if count > 1] or counts)
    words, data_rows = {}, 0
    for i, cells in filled.items():
        if 2 * len(cells) > usual and not cells[0].startswith("# "):
            words[i] = sum(c not in MISSING and not is_number(c) and not c[:4].isdigit() for c in cells)
            data_rows += len(cells) >= usual and words[i] < len(cells)
            if data_rows == 2:
                break
    header = max(words, key=words.__getitem__, default=next(iter(filled)))
    below = next((count for i, count in words.items() if i > header), 0)
    numbers = [cell for cell in filled[header] if is_number(cell)]
    if numbers and words.get(header, 0) <= below:
        raise InputError(
            f"line {header + 1} holds data ({numbers[0]!r}) where the columns' names should be. "
            "Add a row of names above it."
        )
    return header


def check_distinct(names: Iterable[str]) -> None:
    if repeated := [repr(name) for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"more than one column is named {', '.join(repeated)}. Give each its own name.")


def name_columns(cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Apply the header, and drop columns with neither a name nor data."""
    names = dict(enumerate(" ".join(tidy_text(name).split()) for name in header))
    kept = [i for i in range(cells.shape[1]) if names.get(i) or not _blank(cells[i]).all()]
    labels = [names.get(i) or f"Unnamed: {i}" for i in kept]
    check_distinct(labels)
    return (cells if len(kept) == cells.shape[1] else cells[kept]).set_axis(labels, axis=1)


def without_extra_rows(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop empty rows, and with a note: repeated headers, totals and footnotes."""
    empty = cells
    for name in sorted(cells.columns, key=lambda name: cells[name].dtype == object):
        empty = empty[_blank(empty[name])]
    if len(empty):
        cells = cells.drop(index=empty.index)
    if cells.shape[1] < 2 or len(cells) < 2:
        return cells

    extra = _inner_extras(cells)
    cells = cells.drop(index=list(extra)) if extra else cells
    for _ in range(min(_FOOT_ROWS, len(cells) - 1)):
        if not (label := _footer(cells)):
            break
        extra[cells.index[-1]] = label
        cells = cells.iloc[:-1]
    if extra:
        listed = ", ".join(f"line {line} ({extra[line][:40]!r})" for line in sorted(extra)[:5])
        more = f" and {len(extra) - 5} more" if len(extra) > 5 else ""
        notes.append(f"left out as totals, notes or repeated headers: {listed}{more}.")
    return cells


def _blank(column: pd.Series) -> np.ndarray:
    if column.dtype != object:
        return column.isna().to_numpy()
    codes, values = pd.factorize(column)
    return np.array([*(isinstance(value, str) and not value.strip() for value in values), True])[codes]


def _text(cell: object) -> str:
    return "" if cell is None or cell != cell else tidy_text(str(cell))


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
        blanks = (_blank(column) for _, column in cells.items())
        if not labelled.all() and any(b[labelled].all() and not b[~labelled].any() for b in blanks):
            extra.update(zip(first.index[labelled], first[labelled], strict=True))
    return extra


def _footer(cells: pd.DataFrame) -> str | None:
    """The last row's first entry, if that row is a total or a footnote."""
    row = {name: text for name, column in cells.items() if (text := _text(column.iloc[-1])) not in MISSING}
    if not row:
        return None
    above = cells.iloc[:-1]
    name, label = next(iter(row.items()))
    new_word = not is_number(label) and not (above[name] == cells[name].iloc[-1]).any()
    if new_word and _TOTAL.fullmatch(label):
        return label
    recent = {text for cell in above[name].iloc[-HEAD_ROWS:] if (text := _text(cell))}
    # A lone new entry is a note, unless it looks like the ids above it.
    prose = (
        label[0] in "*#†"
        or label.endswith(":")
        or label.count(" ") > min((text.count(" ") for text in recent), default=0)
    )
    among_numbers = 2 * sum(map(is_number, recent)) > len(recent)
    words_only = not any(map(is_number, row.values()))
    sparse = len(row) == 1 or (words_only and 2 * len(row) <= cells.shape[1])
    if new_word and sparse and (prose or among_numbers):
        return label
    # A total under any label, or none, lacks an entry that all the data have, and adds up.
    lacking = any(not _blank(above[other]).any() for other in cells.columns if other not in row)
    if (lacking or (new_word and among_numbers)) and any(_adds_up(above[n], row[n]) for n in row):
        return label
    return None


def _adds_up(column: pd.Series, total: str) -> bool:
    if not is_number(total):
        return False
    counts = column.value_counts()
    for mark in ".,":
        values = np.array([float(plain_number(_text(cell), mark) or 0) for cell in counts.index])
        target = float(plain_number(total, mark) or "nan")
        # With few or small terms, a real value could equal the sum by chance.
        telling = counts[values != 0].sum() >= 3 and abs(target) >= 1.5 * np.abs(values).max()
        if telling and np.isclose(values @ counts.to_numpy(), target, rtol=1e-4, atol=0):
            return True
    return False

"""From cells as written to columns of numbers, dates, truth values or text.

All work is on a column's distinct values, which are few even in a long file.
"""

import re
from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd

from twopart.errors import InputError
from twopart.files.dates import parse_dates
from twopart.files.layout import tidy_text
from twopart.files.numerals import CURRENCIES, MISSING, plain_number

_MOST_LEVELS = 50  # With more, a column holds ids or free text.


class _Cells:
    """A column's distinct entries, and each one's reading as a number under either decimal mark."""

    def __init__(self, column: pd.Series) -> None:
        self.name, self.lines = column.name, column.index
        codes, values = pd.factorize(column.to_numpy())
        texts = [tidy_text(value) if isinstance(value, str) else str(value) for value in values]
        present = np.array([*(text not in MISSING for text in texts), False])
        self.codes = np.where(present, present.cumsum() - 1, -1)[codes]  # -1 is missing.
        self.texts = [text for text in texts if text not in MISSING]
        self.counts = np.bincount(self.codes + 1, minlength=1)[1:]

        # A spreadsheet's own numbers have one reading.
        self.dot = [plain_number(text, ".") for text in self.texts]
        self.comma = [
            plain_number(text, ",") if isinstance(value, str) else dot
            for text, value, dot in zip(self.texts, values[present[:-1]], self.dot, strict=True)
        ]
        pairs = list(zip(self.dot, self.comma, strict=True))
        numbers = np.array([pair != (None, None) for pair in pairs], bool)
        self.numeric = (
            2 * numbers.sum() >= len(numbers) or 2 * self.counts[numbers].sum() >= self.counts.sum()
        )
        self.marks = {
            "." if dot else "," for dot, comma in pairs if self.numeric and bool(dot) != bool(comma)
        }

    def line_of(self, entry: int) -> Hashable:
        return self.lines[int(np.argmax(self.codes == entry))]

    def spread(self, values: pd.Index | np.ndarray | pd.api.extensions.ExtensionArray) -> pd.Series:
        """One value for each distinct entry to one for each row."""
        return pd.Series(pd.api.extensions.take(pd.Series(values).values, self.codes, allow_fill=True))


def typed_frame(
    cells: pd.DataFrame, decimal: str | None, notes: list[str], comma_separated: bool = False
) -> pd.DataFrame:
    """Give a type to each column of objects. The index holds the line numbers, for messages."""
    written = {name: _Cells(column) for name, column in cells.items() if column.dtype == object}
    marks = {mark for column in written.values() for mark in column.marks}
    if any(dtype.kind == "f" for dtype in cells.dtypes):
        marks.add(".")
    # Among dot decimals in a comma-separated file, "1,3" is a list of answers or a slip.
    if comma_separated and "." in marks:
        decimal = decimal or "."

    columns = {}
    for name, column in cells.items():
        if name not in written:
            columns[name] = column.reset_index(drop=True)
        elif written[name].numeric:
            spellings = _plain_spellings(written[name], decimal, marks, comma_separated)
            columns[name] = _numbers(written[name], spellings, notes)
        else:
            columns[name] = _words(written[name], notes)
    return pd.DataFrame(columns, copy=False)


def _plain_spellings(
    column: _Cells, decimal: str | None, file_marks: set[str], comma_separated: bool
) -> list[str | None]:
    if decimal == ",":
        for entry, (dot, comma) in enumerate(zip(column.dot, column.comma, strict=True)):
            if dot and not comma and "," in column.texts[entry]:
                raise InputError(
                    f"{column.texts[entry]!r} on line {column.line_of(entry)}, in column {column.name!r}, "
                    'cannot be read with a decimal comma. Correct it, or set `decimal` to ".".'
                )
    if decimal:
        return column.dot if decimal == "." else column.comma
    marks = column.marks or file_marks
    spellings = []
    for entry, (text, dot, comma) in enumerate(zip(column.texts, column.dot, column.comma, strict=True)):
        undecided = dot and comma and dot != comma and len(marks) != 1
        if undecided and (marks or not comma_separated or "," in text):
            raise InputError(
                f"{text!r} on line {column.line_of(entry)}, in column {column.name!r}, could be "
                f'{dot} or {comma}. Set `decimal` to "." for the first or "," for the second.'
            )
        spellings.append((comma or dot) if marks == {","} else (dot or comma))
    return spellings


def _numbers(column: _Cells, spellings: list[str | None], notes: list[str]) -> pd.Series:
    joined = "".join(column.texts)
    if sum(sign in joined for sign in CURRENCIES) > 1:
        return column.spread(pd.Index(column.texts))
    plain = [spelling or text for spelling, text in zip(spellings, column.texts, strict=True)]
    if None in spellings:
        return column.spread(pd.Index(plain))
    values = np.array([float(text) for text in plain])
    whole = np.array([text.lstrip("-").isdigit() for text in plain], bool)
    if (np.abs(values[whole]) >= 2**53).any():
        return column.spread(pd.Index(plain))
    if pair := _ids_that_would_merge(plain, values):
        notes.append(
            f"column {column.name!r} has both {pair[0]!r} and {pair[1]!r}. They may be different ids, "
            "so it was kept as text. If they are one number, spell them alike."
        )
        return column.spread(pd.Index(plain))
    return column.spread(values.astype(np.int64) if len(whole) and whole.all() else values)


def _ids_that_would_merge(plain: list[str], values: np.ndarray) -> tuple[str, str] | None:
    """Two spellings of one value, as 007 and 7. For 1.1 and 1.10, zeros or negatives rule out ids."""
    measured = (values <= 0).any()
    seen: dict[float, tuple[str, str]] = {}
    for entry in np.flatnonzero(pd.Series(values).duplicated(keep=False)):
        text = plain[entry]
        key = "".join(re.findall(r"^0+(?=\d)", text)) if measured else re.sub(r"^0(?=\.)|\.0*$", "", text)
        first_key, first_text = seen.setdefault(values[entry], (key, text))
        if key != first_key:
            return first_text, text
    return None


def _words(column: _Cells, notes: list[str]) -> pd.Series:
    texts = list(column.texts)
    if all(text.lower() in ("true", "false") for text in texts):
        truths = column.spread(pd.array([text.lower() == "true" for text in texts], dtype="boolean"))
        return truths if truths.hasnans else truths.astype(bool)
    if (dates := parse_dates(texts)) is not None:
        return column.spread(dates)

    alike = defaultdict(list)
    for entry, text in enumerate(texts):
        alike[text.casefold()].append(entry)
    for word, entries in alike.items() if len(alike) <= _MOST_LEVELS else ():
        spellings = dict.fromkeys(texts[entry] for entry in entries)
        if len(spellings) == 1:
            continue
        found = f"column {column.name!r} has {' and '.join(map(repr, spellings))}"
        # Case can carry meaning in short codes and in ids: Aa and AA, xKq and xkQ.
        typed = all(
            text in (text.lower(), text.upper(), text.title(), text.capitalize()) for text in spellings
        )
        if typed and word.replace(" ", "").replace("-", "").isalpha() and (len(word) > 2 or word == "no"):
            commonest = texts[max(entries, key=lambda entry: column.counts[entry])]
            notes.append(f"{found}, which were all read as {commonest!r}.")
            for entry in entries:
                texts[entry] = commonest
        else:
            notes.append(f"{found}, which were kept apart. If they are one level, spell them alike.")
    if len(alike) > _MOST_LEVELS:
        pairs = ({texts[entry] for entry in entries} for entries in alike.values() if len(entries) > 1)
        if pair := next((sorted(pair) for pair in pairs if len(pair) > 1), None):
            notes.append(
                f"column {column.name!r} has entries that differ only in case, such as {pair[0]!r} and "
                f"{pair[1]!r}, which were kept apart. If they are the same, spell them alike."
            )
    return column.spread(pd.Index(texts))

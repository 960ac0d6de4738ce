"""A table as Markdown, LaTeX or CSV. Whatever a user's names hold, they stay text."""

import csv
import io
import re
import unicodedata

from twopart.output.grid import Cells, Grid, one_line

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]\d+)?")
_FIGURES = re.compile(r"([-\d.,\[\] <*]|e[+-]\d|inf)+")


def flat_header(grid: Grid) -> Cells:
    """For formats with a single header row: each column's name after its group's."""
    groups = [name for name, span in grid.groups for _ in range(span)]
    return (grid.header[0], *(f"{group}: {name}" for group, name in zip(groups, grid.header[1:], strict=True)))


def _markdown(text: str) -> str:
    # Colons and at signs are escaped only where they would make a link.
    return re.sub(r"[\\`*_\[\]<>|~&$#!^@]|:(?=//)|(?<=www)\.", r"\\\g<0>", one_line(text))


def grid_markdown(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells + [''] * (grid.width - len(cells)))} |"

    lines = [f"**{_markdown(grid.title).strip()}**", ""] if grid.title.strip() else []
    lines += [line([_markdown(name) for name in flat_header(grid)]), line([":--"] + ["--:"] * (grid.width - 1))]
    for section in grid.sections:
        lines.append(line([f"**{_markdown(section.title)}**"]))
        lines += [line([_markdown(cell) for cell in row]) for row in section.rows]
    return "\n".join([*lines, *(f"\n{_markdown(note)}" for note in grid.notes)]) + "\n"


_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    # After a line break, LaTeX would take these for its arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "²": "$^2$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
}


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(char, char) for char in unicodedata.normalize("NFC", one_line(text)))
    return escaped.replace("--", "-{}-")


def _latex_figures(text: str) -> str:
    """Numbers are set as mathematics, for true minus signs."""
    if not _FIGURES.fullmatch(text):
        return _latex(text)
    text = re.sub(r"e([+-]\d+)", lambda match: rf"{{\times}}10^{{{int(match[1])}}}", text)
    text = re.sub(r"\*+", r"^{\g<0>}", text) if "^" not in text else re.sub(r"\*+", r"{}^{\g<0>}", text)
    return "$" + re.sub(r",(?=\d)", "{,}", text).replace("inf", r"\infty").replace("<", "{<}") + "$"


def grid_latex(grid: Grid) -> str:
    """A `table` environment, which needs the booktabs package."""
    lines = [r"\begin{table}", r"\centering", *([rf"\caption{{{_latex(grid.title)}}}"] if grid.title else [])]
    lines += [rf"\begin{{tabular}}{{l{'r' * (grid.width - 1)}}}", r"\toprule"]
    if grid.groups:
        spans, rules, start = [], [], 2
        for name, span in grid.groups:
            spans.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(name)}}}")
            rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}")
            start += span
        lines += [" & ".join(["", *spans]) + r" \\", " ".join(rules)]
    lines.append(" & ".join(map(_latex, grid.header)) + r" \\")
    for section in grid.sections:
        lines += [r"\midrule", rf"\multicolumn{{{grid.width}}}{{l}}{{\textit{{{_latex(section.title)}}}}} \\"]
        for name, *cells in section.rows:
            lines.append(" & ".join([rf"\quad {_latex(name)}", *map(_latex_figures, cells)]) + r" \\")
    lines += [r"\bottomrule", r"\end{tabular}"]
    if grid.notes:
        lines.append(rf"\par\smallskip\raggedright\footnotesize {' '.join(map(_latex, grid.notes))}")
    return "\n".join([*lines, r"\end{table}"]) + "\n"


def inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    cell = one_line(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell


def grid_csv(grid: Grid) -> str:
    rows = [("Part", "Term", *flat_header(grid)[1:])]
    rows += [(section.title, *row) for section in grid.sections for row in section.rows]
    rows += [("Note", note, *[""] * (grid.width - 1)) for note in grid.notes]
    text = io.StringIO()
    # Quotes everywhere keep a cell whole in a spreadsheet that splits at semicolons.
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(map(inert, row) for row in rows)
    return text.getvalue()

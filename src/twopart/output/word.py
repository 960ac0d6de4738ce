"""A table as a Word document, ruled as journals ask: above, below, and under the header."""

import io
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Emu, Pt

from twopart.output.grid import Grid, one_line

_MOST_UPRIGHT_COLUMNS = 7


def grid_word(grid: Grid) -> bytes:
    document: Any = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    style = document.styles["Normal"]
    style.font.size, style.paragraph_format.space_after = Pt(10), Pt(2)
    page = document.sections[0]
    page.left_margin = page.right_margin = Cm(2)
    if grid.width > _MOST_UPRIGHT_COLUMNS:
        page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, page.page_height, page.page_width
    if grid.title:
        document.add_paragraph().add_run(one_line(grid.title)).bold = True

    table = document.add_table(rows=0, cols=grid.width)
    share = (page.page_width - page.left_margin - page.right_margin) // (grid.width + 1)
    for place, column in enumerate(table.columns):
        column.width = Emu(share if place else 2 * share)
    if grid.groups:
        cells, start = table.add_row().cells, 1
        for name, span in grid.groups:
            _write(cells[start].merge(cells[start + span - 1]), name, WD_ALIGN_PARAGRAPH.CENTER).bold = True
            start += span
    _add_row(table, grid.header)
    for row in table.rows:
        row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeated on each page
    header = table.rows[-1]
    for section in grid.sections:
        cells = table.add_row().cells
        _write(cells[0].merge(cells[-1]), section.title, WD_ALIGN_PARAGRAPH.LEFT).italic = True
        for values in section.rows:
            _add_row(table, values)
    for row, edge in ((table.rows[0], "top"), (header, "bottom"), (table.rows[-1], "bottom")):
        _rule(row, edge)
    for note in grid.notes:
        document.add_paragraph().add_run(one_line(note)).font.size = Pt(9)

    stream = io.BytesIO()
    document.save(stream)
    return stream.getvalue()


def _write(cell: Any, text: str, alignment: WD_ALIGN_PARAGRAPH) -> Any:
    cell.paragraphs[0].alignment = alignment
    return cell.paragraphs[0].add_run(one_line(text))


def _add_row(table: Any, values: tuple[str, ...]) -> None:
    for place, (cell, text) in enumerate(zip(table.add_row().cells, values, strict=True)):
        _write(cell, text, WD_ALIGN_PARAGRAPH.RIGHT if place else WD_ALIGN_PARAGRAPH.LEFT)


def _rule(row: Any, edge: str) -> None:
    """python-docx has no interface for borders."""
    for cell in row._tr.tc_lst:
        properties = cell.get_or_add_tcPr()
        if (borders := properties.find(qn("w:tcBorders"))) is None:
            properties.append(borders := OxmlElement("w:tcBorders"))
        borders.append(OxmlElement(f"w:{edge}", {qn("w:val"): "single", qn("w:sz"): "6"}))

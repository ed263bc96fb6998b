"""A workbook to take to the bench: easy to fill in on a screen, and to print."""

import io
import math
from collections.abc import Collection
from typing import Any

import xlsxwriter

from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell, spell, spelled
from fewtrials.tables.sheets import MAX_COLUMNS

# The format's own limits.
MAX_ROWS = 1_048_575
MAX_CHARACTERS = 32_767
MAX_WHOLE = 10**15
# XlsxWriter takes 4 microseconds a cell, and 250 bytes unless it passes the rows through a temporary file.
MAX_CELLS = 10_000_000
MOST_IN_MEMORY = 200_000

# Widths are in characters.
NARROWEST, ENTRY_WIDTH, WIDEST, PORTRAIT_WIDTH = 7, 14, 50, 85
ROW_HEIGHT = 21  # in points: room for handwriting

_CELL = {"border": 1, "border_color": "#BFC5CC", "valign": "vcenter", "align": "left", "indent": 1}
_HEADING = _CELL | {"bold": True, "bg_color": "#E3E8EE", "num_format": "@"}
_TEXT = _CELL | {"num_format": "@"}  # stays text even when the cell is edited
_ENTRY = _CELL | {"bg_color": "#FFF8DC"}


def bench_sheet(columns: dict[str, list[Cell]], entry: Collection[str]) -> bytes:
    rows = max(map(len, columns.values()), default=0)
    if rows > MAX_ROWS or len(columns) > MAX_COLUMNS or rows * len(columns) > MAX_CELLS:
        raise InputError(
            f"A workbook holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, and is written with "
            f"at most {MAX_CELLS:,} cells. Write CSV instead."
        )
    data = io.BytesIO()
    mode = "in_memory" if rows * len(columns) <= MOST_IN_MEMORY else "constant_memory"
    with xlsxwriter.Workbook(data, {mode: True}) as workbook:
        sheet = workbook.add_worksheet("Runs")
        heading, number, text, to_fill = map(workbook.add_format, (_HEADING, _CELL, _TEXT, _ENTRY))
        widths = [_width(name, cells, name in entry) for name, cells in columns.items()]
        _set_up_page(sheet, sum(widths))
        for position, name in enumerate(columns):
            sheet.set_column(position, position, widths[position])
            _write_cell(sheet, 0, position, name, heading)
        entries = [name in entry for name in columns]
        for row, cells in enumerate(zip(*columns.values(), strict=True), 1):
            for position, cell in enumerate(cells):
                style = to_fill if entries[position] else text if isinstance(cell, str) else number
                _write_cell(sheet, row, position, cell, style)
    return data.getvalue()


def _width(name: str, cells: list[Cell], entry: bool) -> int:
    longest = max(map(len, spelled(list({name, *cells}))))
    return min(max(longest + 4, ENTRY_WIDTH if entry else NARROWEST), WIDEST)


def _write_cell(sheet: Any, row: int, column: int, cell: Cell, style: Any) -> None:
    if cell == "":
        sheet.write_blank(row, column, None, style)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, column, cell, style)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (
        isinstance(cell, int) and abs(cell) < MAX_WHOLE
    ):
        sheet.write_number(row, column, cell, style)
    elif len(text := spell(cell)) > MAX_CHARACTERS:
        raise InputError(
            f"A workbook's cell holds at most {MAX_CHARACTERS:,} characters. Write a CSV file instead."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _set_up_page(sheet: Any, width: int) -> None:
    sheet.set_default_row(ROW_HEIGHT)
    sheet.freeze_panes(1, 0)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    sheet.repeat_rows(0)
    sheet.fit_to_pages(1, 0)
    sheet.set_footer("&L&F&RPage &P of &N")
    if width > PORTRAIT_WIDTH:
        sheet.set_landscape()

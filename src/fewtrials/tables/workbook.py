"""An XLSX workbook as sheets."""

import datetime
import io
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell, Unreadable
from fewtrials.tables.column import Column
from fewtrials.tables.markup import Markup, SheetMarkup
from fewtrials.tables.sheets import MAX_UNPACKED_BYTES, MAX_WORKBOOK_CELLS, Row, Sheet, require_within

_BROKEN = (
    CalamineError,
    BadZipFile,
    ParseError,
    KeyError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    zlib.error,
)
_NOT_CALCULATED = Unreadable("(formula)")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Worksheet(Sheet):
    grid: list[list[Cell]]

    def rows(self) -> Iterator[Row]:
        return iter(self.grid)

    def wide_rows(self, chosen: Ints) -> Iterator[tuple[int, Row]]:
        return ((row, self.grid[row]) for row in chosen.tolist())

    def columns(
        self, header: int, positions: Collection[int], named: Collection[int]
    ) -> tuple[list[Column], int]:
        rows = self.grid[header + 1 :]
        cells = ([row[place] for row in rows] for place in positions)
        return list(map(Column.of, cells)), len(rows)


def read_workbook(data: bytes, origin: str) -> list[Sheet]:
    try:
        archive = ZipFile(io.BytesIO(data))
        unpacked = sum(member.file_size for member in archive.infolist())
        require_within(origin, unpacked, MAX_UNPACKED_BYTES, "bytes when unpacked")
        markup, workbook = Markup(archive), CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        marks = {sheet.name: markup.sheet(sheet.name) for sheet in sheets}
        area = sum(one.area for one in marks.values())
        require_within(origin, area, MAX_WORKBOOK_CELLS, "cells, counting the empty ones between")
        if mended := {one.member: one.xml for one in marks.values() if one.row_places}:
            workbook = CalamineWorkbook.from_filelike(_repacked(archive, mended))
        return [
            _Worksheet(
                origin=f"{origin}, sheet {sheet.name!r}",
                grid=_rows(workbook, sheet.name, marks[sheet.name]),
                hidden=sheet.visible != SheetVisibleEnum.Visible,
                row_places=marks[sheet.name].row_places,
                column_places=marks[sheet.name].column_places,
            )
            for sheet in sheets
        ]
    except InputError:
        raise
    except _BROKEN as error:
        raise InputError(f"{origin} cannot be read as a workbook ({error}). Save it again as XLSX.") from None


def _repacked(archive: ZipFile, mended: dict[str, bytes]) -> io.BytesIO:
    data = io.BytesIO()
    with ZipFile(data, "w") as copy:
        for name in set(archive.namelist()):
            copy.writestr(name, mended.get(name) or archive.read(name))
    data.seek(0)
    return data


def _rows(workbook: CalamineWorkbook, name: str, marks: SheetMarkup) -> list[list[Cell]]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[value if type(value) is str else _cell(value) for value in row] for row in values]
    # Typing 45% stores 0.45, so the cell is read as it is shown.
    for row, column in marks.percentages():
        if isinstance(number := _reach(rows, row, column)[column], int | float):
            rows[row][column] = f"{100 * number:.12g}%"
    for row, column in marks.uncalculated():
        _reach(rows, row, column)[column] = _NOT_CALCULATED
    width = max(map(len, rows), default=0)
    for row in (row for row, cells in enumerate(rows) if len(cells) < width):
        _reach(rows, row, width - 1)
    return rows


def _reach(rows: list[list[Cell]], row: int, column: int) -> list[Cell]:
    """The row, grown to hold the cell: the grid ends at the last value, and a formula may have none."""
    rows.extend([] for _ in range(row + 1 - len(rows)))
    rows[row].extend([""] * (column + 1 - len(rows[row])))
    return rows[row]


def _cell(value: Any) -> Cell:
    if isinstance(value, float):  # a workbook stores 6 as 6.0
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, int | datetime.date):
        return value
    if isinstance(value, CellError):
        return Unreadable(value.value)
    return str(value)

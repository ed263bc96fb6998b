"""The table on one sheet: the rows below its header, none of which may be lost in silence."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np

from fewtrials.arrays import Mask
from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell, fold, is_blank, readings, spell
from fewtrials.tables.column import Column
from fewtrials.tables.header import earlier_header, is_header
from fewtrials.tables.marks import Marks
from fewtrials.tables.sheets import Row, Sheet
from fewtrials.tables.table import Table
from fewtrials.tables.wanted import Wanted


def extract(sheet: Sheet, start: int, header: Row, wanted: Wanted) -> Table:
    """The table whose header is the sheet's row `start`."""
    place = f"{sheet.origin}, row {sheet.row_number(start)}"
    if not wanted.names and all(is_blank(cell) or readings(spell(cell)) for cell in header):
        raise InputError(f"In {place}: these are numbers, not headings. Add a row that names the columns.")
    named = wanted.named(header, place, sheet.letters)
    if (earlier := earlier_header(sheet.head[:start], wanted.expected, wanted.names)) is not None:
        raise _two_tables(sheet, earlier, start)
    positions = wanted.with_others(header, named)
    found, length = sheet.columns(start, positions.values(), set(named.values()))
    columns = dict(zip(positions, found, strict=True))
    read = dict(zip(positions.values(), found, strict=True))
    numbers = np.array(sheet.row_places) + 1 if sheet.row_places else np.arange(1, start + 2 + length)
    table = Table(
        sheet.origin,
        columns,
        numbers[start + 1 :][:length],
        {name: sheet.letters(position) for name, position in positions.items()},
        sheet.delimiter,
        Marks(sheet.delimiter, partial(_some_cells, sheet.head[start + 1 :], read)),
    )
    empty = table.rows_saying(dict.fromkeys(named or positions, ""))
    if wanted.names and empty.any():
        # After a gap, or beside one, may come a table whose columns lie elsewhere.
        suspects = empty | np.append(False, empty[:-1])
        for name in wanted.expected:
            suspects &= np.isnan(columns[name].plain_numbers)
        _refuse_later_header(sheet, start, header, wanted, suspects)
    if named and sum(not is_blank(cell) for cell in header) > 1:  # it comes again where files were joined
        again = table.rows_saying({name: fold(header[position]) for name, position in named.items()})
        table, empty = replace(table, joins=tuple(table.row_numbers[again].tolist())), empty | again
    return table.take(~empty) if empty.any() else table


def _some_cells(rows: list[Row], read: dict[int, Column]) -> Iterator[list[Cell]]:
    """For each column of the sheet, those in its first rows; and if it was read, one of every form."""
    for place, cells in enumerate(zip_longest(*rows, fillvalue="")):
        yield [*cells, *(read[place].samples.distinct if place in read else ())]


def _refuse_later_header(sheet: Sheet, start: int, header: Row, wanted: Wanted, suspects: Mask) -> None:
    ours = wanted.named(header, sheet.origin)
    for number, row in sheet.wide_rows(start + 1 + np.flatnonzero(suspects)):
        if is_header(row, wanted.expected, wanted.names) and not all(
            position < len(row) and fold(row[position]) == fold(header[position])
            for position in ours.values()
        ):
            raise _two_tables(sheet, start, number)


def _two_tables(sheet: Sheet, first: int, second: int) -> InputError:
    return InputError(
        f"In {sheet.origin}: rows {sheet.row_number(first)} and {sheet.row_number(second)} each head a "
        "table, and their columns differ. Put all the rows under one header, or each table in its own file."
    )

"""A file as sheets of rows, before anything is known of what they mean."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TypeAlias

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell
from fewtrials.tables.column import Column

Row: TypeAlias = Sequence[Cell]

# Each is well above real use, and keeps the memory that a file can ask for to a few gigabytes.
MAX_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 16_384  # as in a spreadsheet
MAX_CELLS = 100_000_000
MAX_WORKBOOK_CELLS = 50_000_000

# Room for an instrument's preamble above the table. More costs time on every sheet that lacks the header.
HEADER_ROWS = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet(ABC):
    origin: str
    delimiter: str | None = None  # None in a workbook
    hidden: bool = False
    # Where wide gaps were closed up, the true place of each row and column, from 0.
    row_places: Sequence[int] = ()
    column_places: Sequence[int] = ()

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """From row 1 and column A."""

    @abstractmethod
    def wide_rows(self, chosen: Ints) -> Iterator[tuple[int, Row]]:
        """The rows at these rising positions, with them. Any with under two filled cells may be left out."""

    @abstractmethod
    def columns(
        self, header: int, positions: Collection[int], named: Collection[int]
    ) -> tuple[list[Column], int]:
        """Those at these positions, below that row, and their length. `named` are the ones asked for."""

    @cached_property
    def head(self) -> list[Row]:
        return list(islice(self.rows(), HEADER_ROWS))

    def row_number(self, row: int) -> int:
        return (self.row_places[row] if self.row_places else row) + 1

    def letters(self, column: int) -> str:
        return column_letters(self.column_places[column] if self.column_places else column)


def column_letters(position: int) -> str:
    before, last = divmod(position, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def column_position(letters: bytes) -> int:
    return (26 * (column_position(letters[:-1]) + 1) if letters[:-1] else 0) + letters[-1] - ord("A")


def require_within(origin: str, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"{origin} has more than {limit:,} {unit}, which is the limit. Split it or trim it.")

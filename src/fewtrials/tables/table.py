"""A user's table: named columns of cells, each of which knows where it came from."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.tables.blocks import name_blocks
from fewtrials.tables.cells import (
    SUMMARY,
    TOTAL,
    Cell,
    Level,
    Unreadable,
    as_text,
    fold,
    is_blank,
    quote,
    spell,
)
from fewtrials.tables.clocks import without_clocks
from fewtrials.tables.column import CellProblem, Coded, Column
from fewtrials.tables.kept import keep
from fewtrials.tables.levels import are_units, infer_levels
from fewtrials.tables.marks import Marks
from fewtrials.tables.matching import Matcher
from fewtrials.tables.numbers import TwoReadings, read_numbers, split_limits

_SERIAL = re.compile(r"\d{1,9}|[1-9]\d{9,14}", re.ASCII)


@dataclass(frozen=True, eq=False)
class Table:
    origin: str  # a file, a sheet of one, or "the table"
    columns: dict[str, Column] = field(repr=False)
    row_numbers: Ints = field(repr=False)  # as the user sees them
    letters: dict[str, str] = field(repr=False)  # each column's in a spreadsheet; none for a data frame
    delimiter: str | None = None
    marks: Marks = field(default_factory=Marks, repr=False)
    joins: tuple[int, ...] = ()  # the numbers of the rows in which the header came again

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def where(self, row: int, name: str | None = None) -> str:
        place = f"{self.origin}, row {self.row_numbers[row]}"
        if name is None:
            return place
        cell = f" (cell {self.letters[name]}{self.row_numbers[row]})" if name in self.letters else ""
        return f"{place}, column {name!r}{cell}"

    def refusal(
        self, row: int, name: str | None, cause: str, choices: Sequence[Mapping[str, object]] = ()
    ) -> InputError:
        message, number = f"In {self.where(row, name)}: {cause}", int(self.row_numbers[row])
        return InputError(message, row=number, column=name, cause=cause, choices=choices)

    def refuse(self, faulty: Mask, name: str | None, cause: str) -> None:
        """The first of these rows, if there is one."""
        if faulty.any():
            raise self.refusal(int(faulty.argmax()), name, cause)

    def take(self, rows: Ints | Mask | Sequence[int]) -> "Table":
        picked = np.arange(len(self))[rows]
        columns = {name: column.take(picked) for name, column in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[picked])

    def numbers(self, name: str, words: Collection[str] = (), *, whole: bool = False) -> Floats:
        """NaN where blank or one of `words`. `whole` says that these are counts, so 1,234 is not 1.234."""
        with self._reading(name, self.columns[name].samples) as samples:
            return self._numbers(name, samples.distinct, words, whole)

    def limited(self, name: str, words: Collection[str] = (), *, whole: bool = False) -> tuple[Floats, Ints]:
        """As `numbers`, where <0.5 and >100 give their limits; and -1 for each row below, +1 above, or 0."""
        with self._reading(name, self.columns[name].samples) as samples:
            cells, sides = split_limits(samples.distinct)
            return self._numbers(name, cells, words, whole), np.array(sides, np.int64)[samples.codes]

    def serials(self, name: str) -> Ints:
        """Each row's run number; -1 where blank, and -2 for a label, which `texts` gives."""
        with self._reading(name, self.columns[name].samples) as samples:
            texts = map(as_text, samples.distinct)
            found = [int(text) if _SERIAL.fullmatch(text) else -2 if text else -1 for text in texts]
        serials, plain = np.array(found, np.int64)[samples.codes], self.columns[name].plain_numbers
        return np.where((serials < 0) | np.isnan(plain), serials, plain).astype(np.int64)

    def kept(self, name: str) -> tuple[list[Level | None], Ints]:
        """The distinct cells of a column that is only stored, as JSON can hold them, and each row's code."""
        column = self.columns[name]
        coded = keep(column, self.marks.for_keeping(column.samples.distinct) if self.delimiter else None)
        cells = [None if cell == "" else cell for cell in coded.distinct]
        return cast("list[Level | None]", cells), coded.codes

    def says(self, name: str, word: str) -> Mask:
        """Where the cell is this word, in any letter case. The word "" finds the blanks."""
        column, word = self.columns[name], fold(word)
        coded = column.coded() if re.search(r"\d", word) else column.samples
        found = [isinstance(cell, str) and cell.strip().casefold() == word for cell in coded.distinct]
        return np.array(found, np.bool_)[coded.codes] if any(found) else np.zeros(len(self), np.bool_)

    def rows_saying(self, words: Mapping[str, str]) -> Mask:
        """Where each of these columns has its word."""
        # The column with the fewest cells goes first; one of ids or timestamps is then hardly looked at.
        names = sorted(words, key=lambda name: self.columns[name].stocked)
        saying = self.says(names[0], words[names[0]]) if names else np.ones(len(self), bool)
        for name in names[1:]:
            if not len(rows := np.flatnonzero(saying)):
                break
            among = self.take(rows) if 10 * len(rows) > len(self) else self.few(rows, name)
            saying[rows] = among.says(name, words[name])
        return saying

    def few(self, rows: Ints, *names: str) -> "Table":
        """As `take`, for a few of many rows, and if any are named only those columns."""
        columns = {name: self.columns[name].apart(rows) for name in names or self.columns}
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def by_day(self, name: str) -> "Table":
        """With the times of day taken out of that column."""
        return replace(self, columns=self.columns | {name: without_clocks(self.columns[name])})

    def texts(self, name: str) -> list[str]:
        """Each cell as text without stray spaces; "" where blank."""
        with self._reading(name, Coded(self.columns[name].cells(), np.arange(len(self)))) as column:
            return list(map(as_text, column.distinct))

    def coded_texts(self, name: str) -> tuple[list[str], Ints]:
        """`texts` as the distinct ones, and each row's position among them."""
        with self._reading(name) as column:
            texts = column.recoded(list(map(as_text, column.distinct)))
        return cast("list[str]", texts.distinct), texts.codes

    def match(self, name: str, levels: Sequence[Level], *, missing: int | None = None) -> Ints:
        """Each row's position among `levels`. Any other cell gets `missing`, or is refused."""
        column = self.columns[name]
        matcher = Matcher(name, levels, self.marks.of(column.samples.distinct))
        numeric = not any(isinstance(level, str) for level in levels)
        with self._reading(name, column.coded(matcher.far_from_all if numeric else None)) as coded:
            return np.array(matcher.find_all(coded.distinct, missing), np.int64)[coded.codes]

    def levels(self, name: str) -> tuple[tuple[Level, ...], Ints]:
        """The column's levels in order of first appearance, and each row's position among them."""
        with self._reading(name) as column:
            for index, cell in enumerate(column.distinct):
                if is_blank(cell):
                    raise CellProblem(
                        index, "the cell is blank. Fill it in, or leave out the row or the column."
                    )
                if isinstance(cell, float) and math.isinf(cell):
                    raise CellProblem(
                        index, f"a level cannot be {cell}. Write it as text, or remove the row."
                    )
            if self.letters:
                self._refuse_totals(column)
                found = infer_levels(
                    column.distinct, self._mark(column.distinct), listing=self.delimiter in (",", None)
                )
            else:  # a data frame's cells have their types already
                found = [cell if isinstance(cell, int | float) else spell(cell) for cell in column.distinct]
        merged = column.recoded(found)
        return cast("tuple[Level, ...]", tuple(merged.distinct)), merged.codes

    def refuse_units(self, names: Sequence[str]) -> None:
        """Taken for levels, a row of units would turn numeric factors into categories."""
        first = {name: self.columns[name].apart(np.arange(1)).cells()[0] for name in names}
        if len(self) < 3 or not self.letters or not are_units(list(first.values())):
            return
        for name in (name for name, cell in first.items() if not is_blank(cell)):
            if not np.isnan(self.columns[name].plain_numbers[1:]).any():
                cause = (
                    "looks like a unit, above numbers. Remove the row, or move it down if it is a candidate."
                )
                raise self.refusal(0, name, f"{quote(first[name])} {cause}")

    def blocks(self, name: str, known: Sequence[str] = ()) -> list[str]:
        """Each row's block, spelled as in `known` if it is one of those; "" where blank."""
        names, codes = self.coded_blocks(name, known)
        return [names[code] for code in codes.tolist()]

    def coded_blocks(self, name: str, known: Sequence[str] = ()) -> tuple[list[str], Ints]:
        """`blocks` as the distinct ones, and each row's position among them."""
        with self._reading(name) as column:
            blocks = column.recoded(name_blocks(column.distinct, list(known)))
        return cast("list[str]", blocks.distinct), blocks.codes

    def _numbers(self, name: str, cells: list[Cell], words: Collection[str], whole: bool) -> Floats:
        """Each row's number, read as the cell of its form among `cells` is."""
        column = self.columns[name]
        read = np.array(read_numbers(cells, name, words, self._mark(cells, whole), whole=whole), np.float64)
        samples, numbers = column.samples, column.plain_numbers
        others = np.isnan(samples.numbers)
        # A sample that was not read as its digits stand has a mark that groups thousands.
        if (thousands := (samples.numbers != read) & ~others).any():
            numbers = np.where(thousands[samples.codes], np.rint(1000 * numbers), numbers)
        return np.where(others[samples.codes], read[samples.codes], numbers) if others.any() else numbers

    def _mark(self, cells: list[Cell], whole: bool = False) -> str | None:
        """A spreadsheet that leaves 1.200 as text among numbers may not take the point for a decimal mark."""
        in_workbook = self.letters and not self.delimiter
        if in_workbook and any(type(cell) in (int, float) for cell in cells):
            return None
        return self.marks.own if whole else self.marks.of(cells)

    def _refuse_totals(self, column: Coded) -> None:
        if len(self) < 3:
            return
        last, counts = len(column.distinct) - 1, np.bincount(column.codes)
        only_in_last_row = column.codes[-1] == last and counts[last] == 1
        # "mean" is a fair level, of pooling for one, unless it alone is not repeated.
        words = SUMMARY if counts[:last].min(initial=2) > 1 else TOTAL
        if only_in_last_row and words.fullmatch(fold(column.distinct[last])):
            raise CellProblem(
                last,
                f"{quote(column.distinct[last])} looks like a row of totals. Remove the row, "
                "or move it up if it is a level.",
            )

    @contextmanager
    def _reading(self, name: str, coded: Coded | None = None) -> Iterator[Coded]:
        column = coded or self.columns[name].coded()
        try:
            if Unreadable in (kinds := list(map(type, column.distinct))):
                index = kinds.index(Unreadable)
                raise CellProblem(index, Unreadable(column.distinct[index]).problem)
            yield column
        except CellProblem as problem:
            row = int(np.argmax(column.codes == problem.index))
            remark = self.marks.remark if isinstance(problem, TwoReadings) else ""
            raise self.refusal(row, name, f"{problem}{remark}") from None

"""A column, stored compactly, and the few cells that stand for all of its rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.tables.cells import Cell
from fewtrials.tables.forms import ALONE, factorize
from fewtrials.tables.stock import ArrayStock, Places, Stock, TextStock
from fewtrials.tables.texts import Texts, as_texts, cut_out, without_repeats

_MANY = 100  # cells, below which a pass over arrays costs more than it saves
_MOST_RECURRING = 30_000  # distinct cells, above which looking each one up does too


class CellProblem(Exception):
    """What is wrong with a column's distinct cell number `index`. The table adds where that cell is."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


@dataclass(frozen=True, eq=False)
class Coded:
    """Rows as their distinct cells, so that each is interpreted once however many rows hold it."""

    distinct: list[Cell]  # in order of first appearance
    codes: Ints  # each row's position in `distinct`

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> "Coded":
        distinct, codes = factorize(cells)
        # True == 1, but they are different cells.
        if (0 in distinct or 1 in distinct) and bool in set(map(type, cells)):
            keys, codes = factorize([(cell, isinstance(cell, bool)) for cell in cells])
            return cls([cell for cell, _ in keys], codes)
        return cls(list(distinct), codes)

    def recoded(self, cells: Sequence[Cell]) -> "Coded":
        """With each distinct cell replaced by its counterpart in `cells`."""
        merged = Coded.of(cells)
        return Coded(merged.distinct, merged.codes[self.codes])


@dataclass(frozen=True, eq=False)
class Samples(Coded):
    numbers: Floats  # each distinct cell's plain number


@dataclass(frozen=True, eq=False)
class Column:
    _stock: Stock  # shared with the columns that `take` gives
    _places: Places  # each row's cell in the stock

    @classmethod
    def of(cls, cells: Sequence[Cell] | NDArray[Any]) -> "Column":
        """From any cells, or from an array of numbers."""
        if isinstance(cells, np.ndarray):
            return cls(ArrayStock(cells), np.arange(len(cells), dtype=np.int32))
        coded = Coded.of(cells)
        return cls(
            ArrayStock(np.fromiter(coded.distinct, object, len(coded.distinct))), coded.codes.astype(np.int32)
        )

    def __len__(self) -> int:
        return len(self._places)

    def cells(self) -> list[Cell]:
        if len(self._stock) >= len(self):
            return self._stock.pick(self._places)
        stocked = np.array(self._stock.pick(np.arange(len(self._stock), dtype=np.int32)), object)
        return cast("list[Cell]", stocked.take(self._places).tolist())

    def take(self, rows: Ints) -> "Column":
        return Column(self._stock, self._places.take(rows))

    def apart(self, rows: Ints) -> "Column":
        """As `take`, with a stock of its own, so that a few rows do not cost as much as all."""
        return Column.of(self._stock.pick(self._places[rows]))

    @property
    def stocked(self) -> int:
        """At least as many as its distinct cells."""
        return len(self._stock)

    @property
    def plain_numbers(self) -> Floats:
        """Each row's digits, with any mark as the decimal mark; NaN where the cell is no plain number."""
        return self._stock.forms.numbers.take(self._places)

    def converted(self, convert: Callable[[NDArray[Any]], Ints]) -> Ints:
        """A number for each row, from a function of a few cells at a time, as `Texts` or as times."""
        numbers, start = np.empty(len(self._stock), np.int64), 0
        for part in self._stock.parts():
            for places, cells in [(slice(None), part)] if part.dtype.kind in "SM" else as_texts(part):
                numbers[start : start + len(part)][places] = convert(cells)
            start += len(part)
        return numbers.take(self._places)

    def coded(self, alike: Callable[[Floats], Mask] | None = None) -> Coded:
        """The distinct cells. Of many, one stands for all those plain numbers that `alike` picks."""
        groups = np.arange(1, len(self._stock) + 1)
        if alike is not None and len(groups) >= _MANY:
            groups[alike(self._stock.forms.numbers)] = 0
        return self._grouped(groups)[0]

    @cached_property
    def samples(self) -> Samples:
        """The first cell of each form."""
        forms = self._stock.forms
        groups, alone = forms.codes.copy(), np.flatnonzero(forms.codes == ALONE)
        groups[alone] = groups.max(initial=0) + 1 + np.arange(len(alone))
        coded, places = self._grouped(groups)
        return Samples(coded.distinct, coded.codes, forms.numbers[places])

    def _grouped(self, groups: Ints | Places) -> tuple[Coded, Places]:
        """Given each stocked cell's group: the first of each among the rows, and where it is stocked."""
        rows, group = len(self), groups.take(self._places)
        firsts = np.full(groups.max(initial=0) + 1, rows)
        np.minimum.at(firsts, group, np.arange(rows))
        leaders = np.sort(firsts[firsts < rows])
        merged = Coded.of(self._stock.pick(self._places[leaders]))
        firsts[group[leaders]] = merged.codes
        places = np.empty(len(merged.distinct), np.int32)
        places[merged.codes] = self._places[leaders]
        return Coded(merged.distinct, firsts.take(group)), places


class ColumnBuilder:
    """Takes a text file's cells a batch at a time, and never holds many of them as Python objects.

    A cell that recurs is stocked once, until the column shows that it has too many for that.
    """

    def __init__(self) -> None:
        self._seen: dict[bytes, int] = defaultdict(count().__next__)
        self._places: list[Places] = [np.zeros(0, np.int32)]
        self._parts: list[Texts] = []
        self._stocked = 0

    def extend(self, data: bytes, starts: Ints, lengths: Ints) -> None:
        places = np.empty(len(starts), np.int32)
        for rows, texts in cut_out(data, starts, lengths):
            if self._stocked <= _MOST_RECURRING:
                texts, places[rows] = self._unseen(texts)
            else:
                places[rows] = np.arange(self._stocked, self._stocked + len(texts))
            if len(texts):
                self._parts.append(texts)
                self._stocked += len(texts)
        self._places.append(places)

    def build(self) -> Column:
        return Column(TextStock(self._parts), np.concatenate(self._places))

    def _unseen(self, texts: Texts) -> tuple[Texts, Ints]:
        """Those to be stocked, and the place of each of the texts in the stock once they are."""
        texts, codes = without_repeats(texts)
        places = np.fromiter(map(self._seen.__getitem__, texts.tolist()), np.int64, len(texts))
        unseen, new = np.empty(len(self._seen) - self._stocked, texts.dtype), places >= self._stocked
        unseen[places[new] - self._stocked] = texts[new]
        return unseen, places[codes]

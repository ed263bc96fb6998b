"""The decimal mark that 1.234 and 1,234 are read by where their column does not tell, from the whole file."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fewtrials.tables.cells import Cell, is_blank, is_label, quote, readings

_THREE_DIGITS = re.compile(r"[.,\uff0c\uff0e]\d{3}\D*$")
_DECIMALS = re.compile(r"\d[.,]\d")
_WHOLE = re.compile(r" *-?\d{1,3} *", re.ASCII)


class _Witness(NamedTuple):
    """A cell that is a number only under the mark that is not the file's own."""

    cell: str
    sure: bool  # it is no list such as 1,2


@dataclass(frozen=True, eq=False)
class Marks:
    delimiter: str | None = None
    # Cells of each of the file's columns, read or not. Few files leave a doubt that calls for them.
    columns: Callable[[], Iterable[list[Cell]]] = tuple

    @property
    def own(self) -> str:
        """Spreadsheets use semicolons where the comma is the decimal mark."""
        return "," if self.delimiter == ";" else "."

    def of(self, cells: list[Cell]) -> str | None:
        """For a column of these cells. None where the file mixes its marks, so that they settle nothing."""
        texts = (cell for cell in cells if isinstance(cell, str) and _THREE_DIGITS.search(cell))
        doubtful = [min(map(abs, both)) for text in texts if len(both := set(readings(text).values())) > 1]
        if not doubtful or not self._witnesses:
            return self.own
        if any(witness.sure for witness in self._witnesses):
            return None
        # The 850 beside 1.130 is nearer to 1130 than to 1.13.
        wholes = (abs(int(cell)) for cell in cells if isinstance(cell, str) and _WHOLE.fullmatch(cell))
        return None if any(1000**0.5 * min(doubtful) < whole for whole in wholes) else self.own

    def for_keeping(self, cells: list[Cell]) -> str | None:
        """Tabs say nothing of the mark, so there the other columns may show that it is the comma."""
        if self.delimiter not in (",", ";") and any("," in str(cell) for cell in cells):
            sure = [witness.cell for witness in self._witnesses if witness.sure]
            if any(cell not in cells or cell.startswith("0,") for cell in sure):
                return ","
        return self.of(cells)

    @property
    def remark(self) -> str:
        """Why the file's own mark did not settle a doubt."""
        if not self._witnesses:
            return ""
        cell = max(self._witnesses, key=lambda witness: witness.sure).cell
        return f" The file has a decimal {'point' if self.own == ',' else 'comma'} in {quote(cell)}."

    @cached_property
    def _witnesses(self) -> list[_Witness]:
        other, found = "." if self.own == "," else ",", []
        for cells in self.columns():
            filled = [cell for cell in dict.fromkeys(cells) if not is_blank(cell)]
            numbers = [cell for cell in filled if not isinstance(cell, str) or not is_label(cell)]
            texts = (cell for cell in numbers if isinstance(cell, str) and _DECIMALS.search(cell))
            if shown := [text for text in texts if list(readings(text)) == [other]]:
                # A list hardly starts with a zero. Between commas, nothing else tells a decimal from one.
                numeric = 2 * len(numbers) > len(filled) and self.delimiter != ","
                found.append(_Witness(shown[0], numeric or any(text[:2] == f"0{other}" for text in shown)))
        return found

"""The cells that a column draws on, held without a Python object for each. They may recur."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from fewtrials.tables.cells import Cell
from fewtrials.tables.forms import SEPARATOR, Forms

Places: TypeAlias = NDArray[np.int32]  # half the memory of Ints

PART = 8_000  # cells that are Python objects at a time


class Stock(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def pick(self, places: Places) -> list[Cell]: ...

    @abstractmethod
    def parts(self) -> Iterator[str | NDArray[Any]]:
        """All of its cells, a few at a time: as joined texts, or as an array."""

    @cached_property
    def forms(self) -> Forms:
        return Forms.of(self.parts(), len(self))


class ArrayStock(Stock):
    """An array of any cells, of numbers with NaN for a blank, or of times with NaT."""

    def __init__(self, cells: NDArray[Any]) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def pick(self, places: Places) -> list[Cell]:
        picked = self._cells[places]
        if picked.dtype.kind in "fM" and (blank := np.isnan(picked)).any():
            picked = picked.astype(object)
            picked[blank] = ""
        return cast("list[Cell]", picked.tolist())

    def parts(self) -> Iterator[NDArray[Any]]:
        return (self._cells[start : start + PART] for start in range(0, len(self), PART))


class TextStock(Stock):
    """A text file's cells, joined in parts."""

    def __init__(self, parts: list[str], sizes: list[int]) -> None:
        self._joined = parts
        self._starts = np.cumsum([0, *sizes])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def pick(self, places: Places) -> list[Cell]:
        order, picked = np.argsort(places, kind="stable"), np.empty(len(places), object)
        bounds = np.searchsorted(places[order], self._starts)
        for part in np.flatnonzero(np.diff(bounds)).tolist():
            here = order[bounds[part] : bounds[part + 1]]
            cells = np.array(self._joined[part].split(SEPARATOR), object)
            picked[here] = cells[places[here] - self._starts[part]]
        return cast("list[Cell]", picked.tolist())

    def parts(self) -> Iterator[str]:
        return iter(self._joined)

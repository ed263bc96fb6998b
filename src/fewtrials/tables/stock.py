"""The cells that a column draws on, held without a Python object for each. They may recur."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from fewtrials.tables.cells import Cell
from fewtrials.tables.forms import Forms
from fewtrials.tables.texts import Texts, as_strings

Places: TypeAlias = NDArray[np.int32]  # half the memory of Ints

PART = 8_000  # cells that are Python objects at a time


class Stock(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def pick(self, places: Places) -> list[Cell]: ...

    @abstractmethod
    def parts(self) -> Iterator[NDArray[Any]]:
        """All of its cells, a few at a time. A text file's are `Texts`."""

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
    """A text file's cells."""

    def __init__(self, parts: list[Texts]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def pick(self, places: Places) -> list[Cell]:
        order, picked = np.argsort(places, kind="stable"), np.empty(len(places), object)
        bounds = np.searchsorted(places[order], self._starts)
        for part in np.flatnonzero(np.diff(bounds)).tolist():
            here = order[bounds[part] : bounds[part + 1]]
            picked[here] = as_strings(self._parts[part][places[here] - self._starts[part]])
        return cast("list[Cell]", picked.tolist())

    def parts(self) -> Iterator[Texts]:
        return iter(self._parts)

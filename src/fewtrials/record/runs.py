"""Every run that a study knows of, as columns. This is the one place that knows which are still out."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.record.settings import FAILED

RunName: TypeAlias = int | str

NONE = -1
# A run's number is 0 or more. One with a label has this instead, and extra-1 and so on count down from it.
LABELLED = -1
# A longer number is a barcode or the like, and the study's own numbering does not go on from it.
LARGEST_SERIAL = 999_999_999
_EXTRA = re.compile(r"extra-([1-9]\d{0,14})")


class State(IntEnum):
    PENDING = 0
    DONE = 1
    FAILED = 2
    CLOSED = 3  # cancelled, answered by a row without its number, or replaced by a newer split or count


# The mark of an outcome that is failed. One that lies below or above its value has -1 or 1, and others 0.
GIVEN_UP = 2

_BLANK: dict[str, np.generic] = {
    "number": np.int64(LABELLED),
    "point": np.int32(0),
    "planned": np.int32(0),
    "state": np.int8(State.PENDING),
    "value": np.float64(np.nan),
    "count": np.int64(1),
    "mark": np.int8(0),
    "block": np.int32(NONE),
    "plan": np.int32(NONE),
    "part": np.int32(NONE),
    "arrival": np.int32(0),
    "round": np.int32(NONE),
    "lost": np.int32(0),
    "twin": np.int32(NONE),
    "named": np.bool_(False),
    "corrected": np.bool_(False),
    "unit": np.int64(0),
}


class Runs:
    number: Ints
    point: Ints  # a position among the ledger's points
    planned: Ints  # the point that it was to be run at
    state: Ints
    value: Floats  # for each of `columns`; an outcome's is its successes or its mean, or NaN if it is missing
    mark: Ints  # for each value
    count: Ints  # of the outcomes that the row sums up, or that were planned
    block: Ints
    plan: Ints
    part: Ints  # of its table, where one table holds several periods
    arrival: Ints  # the entry that brought its result
    round: Ints  # of a proof, fixed when it was planned
    lost: Ints  # the entry at which that round gave it up, or 0
    twin: Ints  # for a closed run, the row without a number that answered it
    named: Mask  # for such a row: a later table has said which run it is
    corrected: Mask  # a correction has taken the place of its result
    unit: Ints  # a keyed hash of its id

    def __init__(self, columns: Sequence[str]) -> None:
        self.size, self.columns, self._room = 0, tuple(columns), 0
        self.labels: dict[int, str] = {}
        self._labelled: dict[str, int] = {}
        # A column takes no memory until it is written, and for a row for each user few ever are.
        self._store: dict[str, np.ndarray] = {}

    def __getattr__(self, name: str) -> Any:
        if name not in _BLANK:
            raise AttributeError(name)
        if name not in self._store:
            return np.broadcast_to(_BLANK[name], self._shape(name, self.size))
        return self._store[name][: self.size]

    def _shape(self, name: str, rows: int) -> tuple[int, ...]:
        return (rows, len(self.columns)) if name in ("value", "mark") else (rows,)

    def _unfilled(self, name: str) -> np.ndarray:
        """Room that is never touched takes no memory either."""
        return np.empty(self._shape(name, self._room), _BLANK[name].dtype)

    def grow(self, more: int) -> slice:
        """The new rows, which are blank."""
        before, self.size = self.size, self.size + more
        if self.size > self._room:
            self._room = 2 * self.size
            for name, held in self._store.items():
                self._store[name] = self._unfilled(name)
                self._store[name][:before] = held[:before]
        for name, held in self._store.items():
            held[before : self.size] = _BLANK[name]
        return slice(before, self.size)

    def write(self, rows: Ints | slice, **columns: Any) -> None:
        for name, values in columns.items() if isinstance(rows, slice) or len(rows) else ():
            if name not in self._store:
                self._store[name] = self._unfilled(name)
                self._store[name][: self.size] = _BLANK[name]
            self._store[name][rows] = values

    def keep_columns(self, columns: Sequence[str]) -> None:
        """Those that are new are blank."""
        old = {name: self._store.pop(name) for name in ("value", "mark") if name in self._store}
        before, self.columns = self.columns, tuple(columns)
        for name, held in old.items():
            self.write(slice(self.size), **{name: _BLANK[name]})
            for column in set(before) & set(columns):
                getattr(self, name)[:, columns.index(column)] = held[: self.size, before.index(column)]

    def label(self, rows: Ints, labels: Sequence[str]) -> None:
        self.labels.update(zip(rows.tolist(), labels, strict=True))
        self._labelled.update(zip(labels, rows.tolist(), strict=True))

    @property
    def pending(self) -> Ints:
        return np.flatnonzero(self.state == State.PENDING)

    def find(self, numbers: Ints, labels: Sequence[str]) -> Ints:
        """The row of each number, or NONE. `labels` are those of the numbers that say so."""
        rows = np.full(len(numbers), NONE)
        if self.size and len(numbers):
            order = np.argsort(self.number, kind="stable")
            places = order[np.minimum(np.searchsorted(self.number[order], numbers), self.size - 1)]
            rows = np.where(self.number[places] == numbers, places, NONE)
            rows[numbers == LABELLED] = [self._labelled.get(label, NONE) for label in labels]
        return rows

    def holding(self, rows: Ints) -> Ints:
        """Where each run's result is kept: in its own row, or in one that came without its number."""
        twins = self.twin[rows]
        return np.where((twins != NONE) & self.named[twins], twins, rows)

    def names(self, rows: Ints) -> list[RunName]:
        numbers = self.number[rows]
        names: list[RunName] = numbers.tolist()
        if (numbers < 0).any():
            names = list(map(name_of, numbers.tolist(), map(self.labels.get, rows.tolist(), repeat(""))))
        return names

    def next_number(self, count: int) -> int:
        """The first of so many free numbers in a row."""
        numbers = self.number
        first = int(numbers[(numbers <= LARGEST_SERIAL) | (self.plan != NONE)].max(initial=0)) + 1
        while (taken := numbers[(numbers >= first) & (numbers < first + count)]).size:
            first = int(taken.max()) + 1
        return first


def listed(rows: Ints | slice) -> Ints:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def picked(rows: Ints | slice, places: Any) -> Ints:
    at = np.asarray(places, np.int64)
    return rows.start + at if isinstance(rows, slice) else rows[at]


def stretch(rows: Ints) -> Ints | slice:
    """Rising rows, as a slice if they follow each other, so that millions are not gathered one by one."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) and rows[-1] - rows[0] < len(rows) else rows


def states_of(values: Floats, marks: Ints) -> Ints:
    """From the outcomes' columns. A run is done once it has any of them."""
    states = np.where((marks == GIVEN_UP).any(axis=1), np.int8(State.FAILED), np.int8(State.PENDING))
    states[~np.isnan(values).all(axis=1)] = State.DONE
    return states


def cells_of(values: Floats, marks: Ints, *, whole: bool = False) -> np.ndarray:
    """One column of values as a user would write it."""
    cells = (np.nan_to_num(values).astype(np.int64) if whole else values).astype(object)
    cells[np.isnan(values)] = None
    cells[marks == GIVEN_UP] = FAILED
    for place in np.flatnonzero(np.abs(marks) == 1).tolist():
        cells[place] = f"{'<' if marks[place] < 0 else '>'}{values[place]:.15g}"
    return cells


def name_of(number: int, label: str) -> RunName:
    return number if number >= 0 else label if number == LABELLED else f"extra-{LABELLED - number}"


def number_of(label: str) -> int:
    return LABELLED - int(found[1]) if (found := _EXTRA.fullmatch(label)) else LABELLED

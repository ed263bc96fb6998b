"""Every run that a study knows of, as columns. This is the one place that knows which are still out."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask

RunName: TypeAlias = int | str

NONE = -1
# A run's number is 0 or more. One with a label has this instead, and extra-1, extra-2, ... count down from
# it.
LABELLED = -1
# A longer number is a barcode or the like, and the study's own numbering does not go on from it.
LARGEST_SERIAL = 999_999_999
_EXTRA = re.compile(r"extra-([1-9]\d{0,14})")


class State(IntEnum):
    PENDING = 0
    DONE = 1
    FAILED = 2
    CLOSED = 3  # cancelled, answered by a row without its number, or replaced by a newer split or count


_BLANK: dict[str, np.generic] = {
    "number": np.int64(LABELLED),
    "point": np.int32(0),
    "planned": np.int32(0),
    "state": np.int8(State.PENDING),
    "total": np.float64(np.nan),
    "count": np.int64(1),
    "limit": np.int8(0),
    "block": np.int32(NONE),
    "plan": np.int32(NONE),
    "part": np.int32(NONE),
    "arrival": np.int32(0),
    "round": np.int32(NONE),
    "lost": np.int32(0),
    "twin": np.int32(NONE),
    "named": np.bool_(False),
}


class Runs:
    number: Ints
    point: Ints  # a position among the ledger's points
    planned: Ints  # the point that it was to be run at
    state: Ints
    total: Floats  # the outcome; in a rate study, the successes
    count: Ints  # 1; in a rate study, the trials
    limit: Ints  # -1 or 1 where the outcome lies below or above `total`
    block: Ints
    plan: Ints
    part: Ints  # of its table, where one table holds several periods
    arrival: Ints  # the entry that brought its result
    round: Ints  # of a proof, fixed when it was planned
    lost: Ints  # the entry at which that round gave it up, or 0
    twin: Ints  # for a closed run, the row without a number that answered it
    named: Mask  # for such a row: a later table has said which run it is

    def __init__(self) -> None:
        self.size = 0
        self.labels: dict[int, str] = {}
        self._labelled: dict[str, int] = {}
        self._store = {name: np.full(0, blank) for name, blank in _BLANK.items()}

    def __getattr__(self, name: str) -> Any:
        if name not in _BLANK:
            raise AttributeError(name)
        return self._store[name][: self.size]

    def grow(self, more: int) -> Ints:
        """The new rows, which are blank."""
        self.size += more
        if self.size > len(held := self._store["state"]):
            room = max(self.size - len(held), len(held) // 2, 64)
            for name, blank in _BLANK.items():
                self._store[name] = np.concatenate([self._store[name], np.full(room, blank)])
        return np.arange(self.size - more, self.size)

    def write(self, rows: Ints, **columns: Any) -> None:
        for name, values in columns.items():
            self._store[name][rows] = values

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
        for place in np.flatnonzero(numbers < 0).tolist():
            names[place] = name_of(int(numbers[place]), self.labels.get(int(rows[place]), ""))
        return names

    def next_number(self, count: int) -> int:
        """The first of so many free numbers in a row."""
        numbers = self.number
        first = int(numbers[(numbers <= LARGEST_SERIAL) | (self.plan != NONE)].max(initial=0)) + 1
        while (taken := numbers[(numbers >= first) & (numbers < first + count)]).size:
            first = int(taken.max()) + 1
        return first


def name_of(number: int, label: str) -> RunName:
    return number if number >= 0 else label if number == LABELLED else f"extra-{LABELLED - number}"


def number_of(label: str) -> int:
    return LABELLED - int(found[1]) if (found := _EXTRA.fullmatch(label)) else LABELLED

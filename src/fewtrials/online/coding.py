"""Named values as rows of numbers: one-hot categories, and an indicator beside a number that can be missing.

A coding only grows, and rows under an earlier one become rows under a later one by a matrix. So whatever was
learned stays, however late a category or a column first comes.
"""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.checks import as_number, as_option
from fewtrials.errors import InputError
from fewtrials.online.inputs import LARGEST, State
from fewtrials.online.named import Named, NamedColumns, Records, as_label, as_value, length_of

NUMBER, MISSING, CATEGORY, HASHED = KINDS = "number", "missing", "category", "hashed"
# A column's first categories get a feature each. The rest, as of an id, share a few by their hash.
OWN_CATEGORIES, HASH_BUCKETS = 100, 16
# Numeric columns stop being added at this many, since keys that keep coming are data and not names.
MAX_LATE_COLUMNS = 256
TRUTHS = {"true": 1.0, "false": 0.0}


class Feature(NamedTuple):
    column: str
    kind: str
    label: str = ""

    def __str__(self) -> str:
        suffix = {NUMBER: "", MISSING: " is missing", CATEGORY: "=", HASHED: " in bucket "}[self.kind]
        return self.column + suffix + self.label


class FeatureCoding:
    """Never changed once in use: `grown` and `joined` give a new one."""

    def __init__(self, max_indicators: int) -> None:
        self.max_indicators = max_indicators
        self.places: dict[Feature, int] = {}
        self.fills: dict[str, float] = {}  # what stands in for a missing number: the first one seen
        self._numbers: dict[str, int] = {}
        self._categories: Counter[str] = Counter()
        self._blank: list[float] = []

    def __len__(self) -> int:
        return len(self.places)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.places))

    @property
    def categories(self) -> dict[str, list[str]]:
        """The labels with a feature of their own, in each column that has held text."""
        labels: dict[str, list[str]] = {}
        for feature in self.places:
            if feature.kind == CATEGORY:
                labels.setdefault(feature.column, []).append(feature.label)
        return labels

    @property
    def indicators(self) -> Mask:
        return np.array([feature.kind != NUMBER for feature in self.places], dtype=bool)

    def encode(self, rows: Named) -> tuple[Floats, bool]:
        """The matrix, and whether the rows hold something that a grown coding would add to it."""
        matrix, novel = self._of_records(rows) if isinstance(rows, list) else self._of_columns(rows)
        if not np.abs(matrix).max(initial=0.0) <= LARGEST:
            novel |= self._fill_missing(matrix)
        return matrix, novel

    def _of_records(self, records: Records) -> tuple[Floats, bool]:
        rows, numbers, novel = [], self._numbers, False
        for record in records:
            row = self._blank.copy()
            for name, value in record.items():
                if type(value) is float and name in numbers:
                    row[numbers[name]] = value
                elif found := self._feature_of(str(name), value):
                    if (place := self.places.get(found[0])) is None:
                        novel |= self._has_room(found[0])
                    else:
                        row[place] = found[1]
            rows.append(row)
        return np.array(rows).reshape(len(rows), len(self)), novel

    def _of_columns(self, columns: NamedColumns) -> tuple[Floats, bool]:
        matrix, novel = np.empty((length_of(columns), len(self)), order="F"), False
        matrix[:] = self._blank
        for name, column in columns.items():
            if column.dtype != object and name in self._numbers:
                matrix[:, self._numbers[name]] = column
                continue
            if column.dtype != object and name not in self._categories:
                novel |= not np.isnan(column).all()
                continue
            distinct, codes = _distinct(column, name)
            places, numbers = np.full(len(distinct), -1), np.zeros(len(distinct))
            for code, value in enumerate(distinct):
                if found := self._feature_of(name, value):
                    places[code], numbers[code] = self.places.get(found[0], -1), found[1]
                    novel |= found[0] not in self.places and self._has_room(found[0])
            rows = np.flatnonzero(places[codes] >= 0)
            matrix[rows, places[codes[rows]]] = numbers[codes[rows]]
        return matrix, novel

    def _fill_missing(self, matrix: Floats) -> bool:
        """In place. True if an indicator is lacking."""
        gaps, novel, features = np.isnan(matrix), False, list(self.places)
        for place in np.flatnonzero(gaps.any(axis=0)):
            flag = Feature(features[place].column, MISSING)
            matrix[gaps[:, place], place] = self.fills[flag.column]
            if flag in self.places:
                matrix[:, self.places[flag]] = gaps[:, place]
            else:
                novel |= self._has_room(flag)
        if (large := (np.abs(matrix) > LARGEST).any(axis=0)).any():
            raise _too_large(features[large.argmax()].column)
        return novel

    def _feature_of(self, name: str, given: Any) -> tuple[Feature, float] | None:
        """A column keeps the type that it began with where it can, as files and JSON do not keep types."""
        value = as_value(given, name)
        if isinstance(value, str) and name in self.fills:
            value = _number_in(value)
        elif name in self._categories and name not in self.fills:
            value = as_label(value)
        if value is None:
            return None
        if isinstance(value, str):
            return self._category(name, value), 1.0
        if abs(value) > LARGEST:
            raise _too_large(name)
        return Feature(name, NUMBER), float(value)

    def _category(self, name: str, label: str) -> Feature:
        feature = Feature(name, CATEGORY, label)
        if feature in self.places or self._categories[name] < OWN_CATEGORIES:
            return feature
        return Feature(name, HASHED, str(zlib.crc32(label.encode(errors="replace")) % HASH_BUCKETS))

    def _has_room(self, feature: Feature) -> bool:
        return feature.kind == NUMBER or len(self.places) - len(self.fills) < self.max_indicators

    def _add(self, feature: Feature, fill: float = 0.0) -> None:
        if feature in self.places or not self._has_room(feature):
            return
        if feature.kind == NUMBER:
            self.fills[feature.column], self._numbers[feature.column] = fill, len(self)
        elif feature.kind == CATEGORY:
            self._categories[feature.column] += 1
        self.places[feature] = len(self)
        self._blank.append(math.nan if feature.kind == NUMBER else 0.0)

    def _copy(self) -> "FeatureCoding":
        return self.from_dict(self.to_dict(), self.max_indicators)

    def grown(self, rows: Named, *, in_use: bool) -> "FeatureCoding":
        """With all that `rows` hold. `in_use` says that there are earlier rows, which lack any new column."""
        coding = self._copy()
        for name, value in coding._cells(rows):
            if found := coding._feature_of(name, value):
                coding._add(*found)
        new = [name for name in coding.fills if name not in self.fills]
        if new and (self.places or isinstance(rows, list)) and len(coding.fills) > self._most_columns(rows):
            raise InputError(
                f"{new[-1]!r} would be past the limit of {MAX_LATE_COLUMNS} numeric columns that may come "
                "one by one. An id belongs in a value, not in a column's name."
            )
        matrix, _ = coding._of_records(rows) if isinstance(rows, list) else coding._of_columns(rows)
        gaps = np.isnan(matrix.sum(axis=0))
        coding._allow_missing(
            name for name, place in coding._numbers.items() if gaps[place] or (in_use and name in new)
        )
        return coding

    def _most_columns(self, rows: Named) -> int:
        return MAX_LATE_COLUMNS if self.places else max(MAX_LATE_COLUMNS, len(next(iter(rows))))

    def _cells(self, rows: Named) -> Iterator[tuple[str, Any]]:
        if isinstance(rows, list):
            yield from ((str(name), value) for record in rows for name, value in record.items())
            return
        for name, column in rows.items():
            numeric = column.dtype != object and name not in self._categories
            values = column[column == column][:1] if numeric else _distinct(column, name)[0]
            yield from ((name, value) for value in values)

    def _allow_missing(self, names: Iterable[str]) -> None:
        for name in list(names):
            self._add(Feature(name, MISSING))

    def joined(self, other: "FeatureCoding", *, in_use: bool) -> "FeatureCoding":
        """With the features of both, as far as there is room."""
        coding = self._copy()
        for feature in other.places:
            coding._add(coding._own(feature), other.fills.get(feature.column, 0.0))
        coding._allow_missing(
            name for name in coding.fills if name not in other.fills or (in_use and name not in self.fills)
        )
        return coding

    def _own(self, feature: Feature) -> Feature:
        return self._category(feature.column, feature.label) if feature.kind == CATEGORY else feature

    def map_to(self, later: "FeatureCoding") -> Floats:
        """The matrix that turns a row [1, features] of this coding into that of a grown or joined one."""
        matrix = np.zeros((len(self) + 1, len(later) + 1))
        matrix[0, 0], features = 1.0, matrix[1:, 1:]
        for feature, place in self.places.items():
            if (target := later.places.get(later._own(feature))) is not None:
                features[place, target] = 1.0
        for name, fill in later.fills.items():
            number, flag = later._numbers[name], Feature(name, MISSING)
            if name not in self.fills:
                matrix[0, 1 + number] = fill
                if flag in later.places:
                    matrix[0, 1 + later.places[flag]] = 1.0
            elif flag in self.places:
                features[self.places[flag], number] = fill - self.fills[name]
        return matrix

    def to_dict(self) -> State:
        return {"features": [list(feature) for feature in self.places], "fills": dict(self.fills)}

    @classmethod
    def from_dict(cls, state: State, max_indicators: int) -> "FeatureCoding":
        coding = cls(max_indicators)
        for column, kind, label in state["features"]:
            fill = as_number(state["fills"][column], "fills") if kind == NUMBER else 0.0
            coding._add(Feature(str(column), as_option(kind, "kind", KINDS), str(label)), fill)
        return coding


def _distinct(column: Any, name: str) -> tuple[list[Any], Any]:
    """In order of first appearance, with each row's position among them."""
    values = column.tolist()
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    except TypeError:  # a list or a dict, for which as_value has the message
        return [as_value(value, name) for value in values], np.arange(len(values))
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def _number_in(text: str) -> str | float | None:
    try:
        number = float(text)
    except ValueError:
        return TRUTHS.get(text.lower(), text)
    return None if math.isnan(number) else number if abs(number) <= LARGEST else text


def _too_large(name: str) -> InputError:
    return InputError(f"{name!r} must be a finite number within the limit of {LARGEST:g}; use larger units.")

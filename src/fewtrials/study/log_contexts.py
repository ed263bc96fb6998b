"""A log's columns of context, as a policy is given them and as the reward model is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, spaced
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.online.coding import OWN_CATEGORIES, FeatureCoding
from fewtrials.online.named import NamedColumns, as_label
from fewtrials.study.spellings import likeness, lookalikes
from fewtrials.tables.cells import as_text, is_label, spell, unguard_formula
from fewtrials.tables.levels import are_versions
from fewtrials.tables.table import Table

TYPES = str, int, float, bool
# What programs write for a missing number.
MISSING = ("na", "n/a", "nan", "null", "none")
WORDS = {"true": True, "false": False} | dict.fromkeys(MISSING)
# Decimals that take over FEW_DECIMALS values in this many rows are measurements, and never labels.
SAMPLED_ROWS, FEW_DECIMALS = 200, 100
# Up to this many numbers may be names, as of stores, so the reward model gives each a level of its own.
FEW_NUMBERS = 24
_PADDED, _LONG_WHOLE = re.compile(r"0\d+", re.ASCII), re.compile(r"-?[1-9]\d{15,39}", re.ASCII)


@dataclass(frozen=True, eq=False)
class LogContexts:
    served: NamedColumns  # for the policy
    textual: NamedColumns  # the columns of a text file that may have been served as text instead
    modelled: NamedColumns  # for the reward model; the same from a frame and from its file
    kinds: Ints  # numbered from 0; rows of one kind have equal contexts


def read_contexts(
    table: Table, names: Sequence[str], types: Mapping[str, type], coding: FeatureCoding | None
) -> LogContexts:
    """`coding` is an online policy's, which says how it was served the columns that it knows."""
    served: NamedColumns = {}
    textual: NamedColumns = {}
    modelled: NamedColumns = {}
    kinds: Ints | None = np.zeros(len(table), dtype=np.int64)
    sample, categories = table.take(spaced(len(table), SAMPLED_ROWS)), coding.categories if coding else {}
    for name in names:
        measured = _measurements(table, sample, name)
        if measured is not None and name not in categories and types.get(name, float) is float:
            served[name], modelled[name], kinds = measured, measured, None
            continue
        codes = table.columns[name].coded().codes
        column = _DistinctCells(table.take(np.unique(codes, return_index=True)[1]), name)
        if name in types:
            values = column.of_type(types[name])
        elif coding and name in categories:
            values = column.as_known(categories[name], numeric=name in coding.fills)
        else:
            values = column.values
            if table.delimiter and coding is None and values != column.texts:
                textual[name] = _spread(column.texts, codes)
        served[name] = _spread(values, codes)
        modelled[name] = _spread(column.for_model(), codes) if measured is None else measured
        if kinds is not None:
            kinds = numbered(kinds * len(values) + codes)[1]
    return LogContexts(served, textual, modelled, np.arange(len(table)) if kinds is None else kinds)


def unguarded(table: Table, cells: Sequence[Any]) -> list[Any]:
    """A text file's reader has done this, and a second time would take an apostrophe of the user's."""
    return [
        unguard_formula(cell) if isinstance(cell, str) and not table.delimiter else cell for cell in cells
    ]


class _DistinctCells:
    """A column whose table has a row for each distinct cell. A blank is None in every reading."""

    def __init__(self, table: Table, name: str) -> None:
        self._table, self._name = table, name
        self._cells = unguarded(table, table.columns[name].cells())
        self.texts = [spell(cell).strip() or None for cell in self._cells]
        self._parsed = _parsed(table if table.delimiter else replace(table, delimiter=","), name)
        self.values = self._parsed if table.delimiter else unguarded(table, _kept(table, name))

    def of_type(self, kind: type) -> list[Any]:
        table, name = self._table, self._name
        if kind is str:
            return self.texts
        if kind is bool:
            odd = np.array([value not in (True, False, None) for value in self._parsed])
            table.refuse(odd, name, "types says bool, and this is neither true nor false.")
            return [None if value is None else bool(value) for value in self._parsed]
        numbers = table.numbers(name, MISSING).tolist()
        if kind is int:
            table.refuse(np.mod(numbers, 1) > 0, name, "types says int, and this is not whole.")
        return [
            None if number != number else kind(value if type(value) is int else number)
            for value, number in zip(self._parsed, numbers, strict=True)
        ]

    def as_known(self, known: list[str], *, numeric: bool) -> list[Any]:
        """Each cell as written, unless the policy lacks that and has just one category like it."""
        labels = [as_label(cell) if isinstance(cell, int | float) else spell(cell) for cell in self._cells]
        if numeric:  # numbers, with a few words among them
            return [x if x in known else value for x, value in zip(labels, self.values, strict=True)]
        if len(known) >= OWN_CATEGORIES:  # the policy hashes the rest, so it may know any label
            typed = dict(zip(labels, map(as_label, self._parsed), strict=True))  # 17.0 is 17, if a number
            if any(typed[label] in known for label in typed.keys() - known):
                return [label if label in known else typed[label] for label in labels]
            return labels
        alike = lookalikes(known)
        groups = (alike.get(likeness(label), []) if label else [] for label in labels)
        return [group[0] if len(group) == 1 else label for label, group in zip(labels, groups, strict=True)]

    def for_model(self) -> list[Any]:
        """By how the cells are written alone, since a file keeps no more."""
        if any(isinstance(value, str) for value in self._parsed):
            return self.texts
        if len(numbers := set(self._parsed) - {None}) > FEW_NUMBERS:
            return self._parsed
        written = {
            as_text(x) for x, value in zip(self._cells, self._parsed, strict=True) if value is not None
        }
        if len(numbers) < len(written) and any(number % 1 for number in numbers):
            return self.texts  # as 3.1 and 3.10
        return list(map(as_label, self._parsed)) if len(numbers) > 2 else self._parsed


def _spread(values: list[Any], codes: Ints) -> Any:
    whole = all(type(value) is int and abs(value) < 2**63 for value in values)
    return np.array(values, dtype=np.int64 if whole else object)[codes]


def _kept(table: Table, name: str) -> list[Any]:
    cells, codes = table.kept(name)
    return [cells[code] for code in codes.tolist()]


def _parsed(table: Table, name: str) -> list[Any]:
    """A text file's cells as numbers, and as true, false and missing in a column with no other words."""
    if (numbers := _decimals(table, table, name)) is not None:
        return [None if number != number else number for number in numbers.tolist()]
    values = _kept(table, name)
    if any(isinstance(value, str) and _PADDED.fullmatch(value) for value in values):  # as of zip codes
        return [spell(cell).strip() or None for cell in table.columns[name].cells()]
    typed = [_meaning(value) if isinstance(value, str) else value for value in values]
    return values if any(isinstance(value, str) for value in typed) else typed


def _meaning(text: str) -> Any:
    return int(text) if _LONG_WHOLE.fullmatch(text) else WORDS.get(text.casefold(), text)


def _measurements(table: Table, sample: Table, name: str) -> Floats | None:
    varied = len(sample.columns[name].coded().distinct) > FEW_DECIMALS
    return _decimals(table, sample, name) if varied else None


def _decimals(table: Table, sample: Table, name: str) -> Floats | None:
    """The column, if it holds numbers that are not all whole. Such as 007, and versions, are labels."""
    texts = [
        cell for cell in sample.kept(name)[0] if isinstance(cell, str) and cell.casefold() not in MISSING
    ]
    if texts and (not table.delimiter or any(map(is_label, texts)) or are_versions(texts)):
        return None
    try:
        return table.numbers(name, MISSING) if (sample.numbers(name, MISSING) % 1 > 0).any() else None
    except InputError:  # there is text further down
        return None

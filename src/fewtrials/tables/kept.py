"""A column that is only stored and given back, as values that JSON can hold."""

import math
import re

import numpy as np

from fewtrials.tables.cells import Cell, Level, spell
from fewtrials.tables.column import Coded, Column
from fewtrials.tables.levels import are_versions

# A float gives back 15 digits, and 17 as programs write them. 007 and +1 are labels.
_WRITTEN = re.compile(
    r"-?(?=.{1,23}$)(0|[1-9]\d{0,14})((?P<mark>[.,])\d+)?(?P<power>[eE][+-]\d\d)?", re.ASCII
)


def keep(column: Column, mark: str | None) -> Coded:
    """Text is read as a number where it is plainly one under `mark`, and never if there is none."""
    samples = column.samples
    texts = [spell(cell).strip() for cell in samples.distinct]
    kinds = [_kind(text, mark) if mark else None for text in texts]
    short = all(len(text) <= len("10.10") for text in texts)
    if short and are_versions([spell(cell) for cell in column.coded().distinct if cell != ""]):
        kinds = [None] * len(texts)
    numbers = column.plain_numbers
    values, rest = np.empty(len(numbers), object), np.ones(len(numbers), np.bool_)
    for kind in (int, float):
        rows = np.array([found is kind for found in kinds], np.bool_)[samples.codes] & ~np.isnan(numbers)
        values[rows], rest[rows] = numbers[rows].astype(kind), False
    others = column.take(np.flatnonzero(rest)).coded()
    values[rest] = np.array(list(map(_storable, others.distinct)), object)[others.codes]
    return Coded.of(values.tolist())


def _storable(cell: Cell) -> Level:
    if type(cell) is str:
        return cell.strip()
    return cell if isinstance(cell, int | float) and abs(cell) < math.inf else spell(cell)


def _kind(text: str, mark: str) -> type[int | float] | None:
    written = _WRITTEN.fullmatch(text)
    if not written or written["mark"] not in (None, mark):
        return None
    return float if written["mark"] or written["power"] else int

"""Cells sorted by their form, so that a million numbers need only a few decisions.

12.5 and 47.1 have one form. Whatever holds for one cell of a form holds for the rest: whether it is a number,
what its mark means, whether it is a limit or a run number. So the rules for cells are applied to one cell of
each form, and the digits of the rest are converted in bulk.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewtrials.arrays import Floats, Ints
from fewtrials.tables.cells import NEVER_A_NUMBER
from fewtrials.tables.texts import SEPARATOR, Texts, encode, in_arrays, shapes_of

_Key = TypeVar("_Key", bound=Hashable)

ALONE = -1  # the form of a cell that stands for no other
LONGEST_WHOLE = 15  # digits that a float is sure to hold

_TO_FLOAT = bytes.maketrans(b",<>=%", b".    ")
# The mark of 1,234e5 may group thousands, so that its digits are not enough.
_PLAIN = re.compile(
    rf" *([<>]=? *)?[+-]?(?P<whole>9{{1,{LONGEST_WHOLE}}})([.,](?!999[eE])9{{1,30}})?([eE][+-]?99?)? *%? *"
)


def factorize(keys: Sequence[_Key]) -> tuple[Collection[_Key], Ints]:
    """The distinct keys in order of first appearance, and each key's position among them."""
    seen: dict[_Key, int] = defaultdict(count().__next__)
    return seen.keys(), np.fromiter(map(seen.__getitem__, keys), np.int64, len(keys))


@dataclass(frozen=True, eq=False)
class Forms:
    codes: NDArray[np.int32]  # each cell's form
    numbers: Floats  # each plain cell's digits, with any mark as the decimal mark; NaN for other cells

    @classmethod
    def of(cls, parts: Iterable[NDArray[Any]], size: int) -> "Forms":
        """From `size` cells in parts."""
        forms, shapes, start = cls(np.empty(size, np.int32), np.empty(size)), _Shapes(), 0
        for part in parts:
            codes, numbers = shapes.read(part) if part.dtype.kind == "S" else _read_array(part, shapes)
            here = slice(start, start := start + len(codes))
            forms.codes[here], forms.numbers[here] = codes, numbers
        return forms


class _Shapes:
    """Texts with 9 for each digit, numbered from 1. Shape 0 is for numbers that are no text."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = defaultdict(count(1).__next__)

    def read(self, texts: Texts) -> tuple[Ints, Floats]:
        shapes, places = shapes_of(texts)
        codes, least = (np.array(field)[places] for field in zip(*map(self._describe, shapes), strict=True))
        numbers, plain = np.full(len(places), np.nan), ~np.isnan(least)
        digits = np.frombuffer(texts[plain].tobytes().translate(_TO_FLOAT), texts.dtype)
        numbers[plain] = digits.astype(np.float64)
        return np.where(codes == ALONE, ALONE, _form(codes, numbers, np.abs(numbers) < least)), numbers

    def _describe(self, shape: str) -> tuple[int, float]:
        """Its code, and the least that a plain number of this shape is if it does not start with a zero."""
        if "9" not in shape:
            return self._codes[shape], np.nan
        if NEVER_A_NUMBER.search(shape):  # ids have as many shapes as rows, and no rule tells them apart
            return self._codes["a9"], np.nan
        if plain := _PLAIN.fullmatch(shape):
            return self._codes[shape], 10.0 ** (len(plain["whole"]) - 1)
        return ALONE, np.nan


def _read_array(cells: NDArray[Any], shapes: _Shapes) -> tuple[Ints, Floats]:
    codes, numbers, typed = np.full(len(cells), ALONE), np.full(len(cells), np.nan), np.ones(len(cells), bool)
    if cells.dtype.kind == "M":
        return codes, numbers
    if cells.dtype.kind == "O":
        at = np.flatnonzero([type(cell) is str and SEPARATOR not in cell for cell in cells])
        for places, texts in in_arrays(list(map(encode, cells[at]))) if len(at) else ():
            codes[at[places]], numbers[at[places]] = shapes.read(texts)
        typed = np.array([type(cell) in (int, float) for cell in cells])
    typed[typed] = np.abs(cells[typed]) < 1e308
    found = numbers[typed] = cells[typed].astype(np.float64)
    codes[typed] = _form(0, found, np.signbit(found))
    return codes, numbers


def _form(shapes: Ints | int, numbers: Floats, lead: NDArray[np.bool_]) -> Ints:
    """Joins to the shape all that the rules ask of the digits. `lead` marks a leading zero, or a sign."""
    size = np.abs(numbers)
    traits = (lead, numbers == np.floor(numbers), (size > 0) & (size <= 1), size >= 10.0**LONGEST_WHOLE)
    forms = np.asarray(shapes, np.int64)
    for trait in traits:
        forms = 2 * forms + trait
    return forms

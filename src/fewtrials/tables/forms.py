"""Cells sorted by their form, so that a million numbers need only a few decisions.

12.5 and 47.1 have one form. Whatever holds for one cell of a form holds for the rest: whether it is a number,
what its mark means, whether it is a limit or a run number. So the rules for cells are applied to one cell of
each form, and the digits of the rest are converted in bulk.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewtrials.arrays import Floats, Ints

_Key = TypeVar("_Key", bound=Hashable)

ALONE = -1  # the form of a cell that stands for no other
LONGEST_WHOLE = 15  # digits that a float is sure to hold

_SLICE = 8_000  # cells that are Python objects at a time
_TO_SHAPE = str.maketrans("012345678", "999999999")
_TO_FLOAT = str.maketrans(",<>=%", ".    ")
# The mark of 1,234e5 may group thousands, so that its digits are not enough.
_PLAIN = re.compile(
    rf" *([<>]=? *)?[+-]?(?P<whole>9{{1,{LONGEST_WHOLE}}})([.,](?!999[eE])9{{1,30}})?([eE][+-]?99?)? *%? *"
)
_NEVER_A_NUMBER = re.compile(r"[a-df-zA-DF-Z:_/#]")


def factorize(keys: Sequence[_Key]) -> tuple[Collection[_Key], Ints]:
    """The distinct keys in order of first appearance, and each key's position among them."""
    seen: dict[_Key, int] = defaultdict(count().__next__)
    return seen.keys(), np.fromiter(map(seen.__getitem__, keys), np.int64, len(keys))


@dataclass(frozen=True, eq=False)
class Forms:
    codes: NDArray[np.int32]  # each cell's form
    numbers: Floats  # each plain cell's digits, with any mark as the decimal mark; NaN for other cells

    @classmethod
    def of(cls, cells: NDArray[Any]) -> "Forms":
        forms = cls(np.full(len(cells), ALONE, np.int32), np.full(len(cells), np.nan))
        shapes = _Shapes()
        for start in range(0, len(cells), _SLICE):
            part = slice(start, start + _SLICE)
            _sort(cells[part], shapes, forms.codes[part], forms.numbers[part])
        return forms


class _Shapes:
    """Texts with 9 for each digit, numbered from 1. Shape 0 is for numbers that are no text."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = defaultdict(count(1).__next__)

    def read(self, texts: list[str]) -> tuple[Ints, Floats]:
        joined = "\0".join(texts)
        shapes = joined.translate(_TO_SHAPE).split("\0")
        numbers = np.full(len(texts), np.nan)
        if len(shapes) != len(texts):  # a frame's text may hold the separator
            return np.full(len(texts), ALONE), numbers
        seen, places = factorize(shapes)
        codes, least = (np.array(field)[places] for field in zip(*map(self._describe, seen), strict=True))
        plain = ~np.isnan(least)
        if any(sign in joined for sign in ",<>%"):
            texts = joined.translate(_TO_FLOAT).split("\0")
        chosen = texts if plain.all() else compress(texts, plain.tolist())
        numbers[plain] = np.fromiter(map(float, chosen), np.float64)
        return np.where(codes == ALONE, ALONE, _form(codes, numbers, np.abs(numbers) < least)), numbers

    def _describe(self, shape: str) -> tuple[int, float]:
        """Its code, and the least that a plain number of this shape is if it does not start with a zero."""
        if plain := _PLAIN.fullmatch(shape):
            return self._codes[shape], 10.0 ** (len(plain["whole"]) - 1)
        return self._codes[shape] if "9" not in shape or _NEVER_A_NUMBER.search(shape) else ALONE, np.nan


def _sort(cells: NDArray[Any], shapes: _Shapes, codes: NDArray[np.int32], numbers: Floats) -> None:
    """Fills in `codes` and `numbers`."""
    if cells.dtype.kind == "T":
        codes[:], numbers[:] = shapes.read(cells.tolist())
        return
    if cells.dtype.kind == "O":
        kinds = np.fromiter(map(type, cells), object, len(cells))
        if (texts := np.equal(kinds, np.array(str))).any():
            codes[texts], numbers[texts] = shapes.read(cells[texts].tolist())
        typed = np.equal(kinds, np.array(float)) | np.equal(kinds, np.array(int))
        typed[typed] = np.abs(cells[typed]) < 1e308
    else:
        typed = np.abs(cells) < 1e308
    found = numbers[typed] = cells[typed].astype(np.float64)
    codes[typed] = _form(0, found, np.signbit(found))


def _form(shapes: Ints | int, numbers: Floats, lead: NDArray[np.bool_]) -> Ints:
    """Joins to the shape all that the rules ask of the digits. `lead` marks a leading zero, or a sign."""
    size = np.abs(numbers)
    traits = (lead, numbers == np.floor(numbers), (size > 0) & (size <= 1), size >= 10.0**LONGEST_WHOLE)
    forms = np.asarray(shapes, np.int64)
    for trait in traits:
        forms = 2 * forms + trait
    return forms

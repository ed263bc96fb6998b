"""The levels that a file's column holds, where no study says what to expect."""

import re
import unicodedata
from collections.abc import Collection

from fewtrials.tables.cells import Cell, Level, fold, is_label, quote, spell, tidy
from fewtrials.tables.column import CellProblem
from fewtrials.tables.numbers import resolve_marks

_TRUTH = {"true": True, "false": False}
_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|####+)")
_BOOKKEEPING = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")
_MISSING = re.compile(r"n/a|n\.a\.|nan|tbd|\?+", re.IGNORECASE)
_DECIMAL = re.compile(r"[1-9]\d*\.\d+")
_VERSION = re.compile(r"[1-9]\d?\.\d\d?")
_UNIT = re.compile(
    r"[(\[].*[)\]]|-?|[^\W\d]*[%\N{DEGREE SIGN}/][^\W\d]*|[knm\u03bc]?(g|l|m|s|mol|pa|v|w|hz)|"
    r"c|k|h|d|min|sec|hours?|days?|eq(uiv)?\.?|rpm|bar|psi|ppm|cm|deg ?c|units?"
)
_PAIR = re.compile(r"[1-9]\d*,(\d\d?|\d{4,})")


def infer_levels(cells: list[Cell], usual_mark: str | None, *, listing: bool) -> list[Level]:
    """The level of each distinct cell. `listing` says that a comma in this file is rarely a decimal mark."""
    texts = {index: cell.strip() for index, cell in enumerate(cells) if isinstance(cell, str)}
    if all(
        isinstance(cell, bool) or texts.get(index, "").casefold() in _TRUTH
        for index, cell in enumerate(cells)
    ):
        return [_TRUTH[spell(cell).strip().casefold()] for cell in cells]
    labels = {index: text for index, text in texts.items() if is_label(text)}
    _refuse_broken_numbers(labels, among_numbers=len(labels) < len(cells))
    if labels or (listing and _are_pairs(texts.values())):
        return _labels(cells)
    numbers = resolve_marks(cells, usual_mark)
    _refuse_twins(cells, numbers)
    if are_versions(texts.values()):
        return _labels(cells)
    return [_typed(cell) if number is None else number for cell, number in zip(cells, numbers, strict=True)]


def _refuse_broken_numbers(labels: dict[int, str], *, among_numbers: bool) -> None:
    """Taken as a label, one such cell would turn a numeric factor into categories."""
    for index, text in labels.items():
        if _ERROR.fullmatch(text):
            raise CellProblem(index, f"it holds the error {text}. Mend the cell, or remove the row.")
    if not labels or not among_numbers:
        return
    index = min(labels)
    if all(map(_BOOKKEEPING.fullmatch, labels.values())):
        raise CellProblem(
            index, f"{quote(labels[index])} may be a negative number. Put its minus sign first."
        )
    if all(map(_MISSING.fullmatch, labels.values())):
        raise CellProblem(
            index,
            f"{quote(labels[index])} is among numbers. Fill in its number, or remove the row. "
            "If it is a level of its own, write 'none', and all of the levels are then categories.",
        )


def are_units(first: list[Cell]) -> bool:
    """Whether the row below a header could give its columns' units, such as mg, (h) or - for none."""
    texts = set(map(fold, first))
    return all(map(_UNIT.fullmatch, texts)) and bool(texts - {"", "-"} or len(first) > 1)


def are_versions(texts: Collection[str]) -> bool:
    """3.10 beside 3.9 has a zero that no number format would explain."""
    if not all(map(_VERSION.fullmatch, texts)):
        return False
    return any(text.endswith(".10") and text[:-2] + "9" in texts for text in set(texts))


def _are_pairs(texts: Collection[str]) -> bool:
    """Such as the layer sizes 64,32 or the positions 2,6. A 0,5 among them shows that they are decimals."""
    return any(map(_PAIR.fullmatch, texts)) and not any(text.startswith("0,") for text in texts)


def _labels(cells: list[Cell]) -> list[Level]:
    """Spellings that differ only in spaces or in how an accent is stored are one level. Co is not CO."""
    first: dict[str, Level] = {}
    return [first.setdefault(unicodedata.normalize("NFC", tidy(cell)), spell(cell).strip()) for cell in cells]


def _typed(cell: Cell) -> Level:
    """A workbook's truth value or date."""
    return cell if isinstance(cell, bool) else spell(cell)


def _refuse_twins(cells: list[Cell], numbers: list[int | float | None]) -> None:
    """3.1 and 3.10 may be two versions or one number; 60 and 60.0 are one number."""
    digits: dict[float, tuple[int, Cell]] = {}
    for index, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
        if isinstance(cell, str) and number and number % 1 and _DECIMAL.fullmatch(cell.strip()):
            length, first = digits.setdefault(number, (len(cell.strip()), cell))
            if length != len(cell.strip()):
                raise CellProblem(
                    index,
                    f"{quote(cell)} and {quote(first)} are the same number. Spell them alike if they are one "
                    "level, or put a letter before each if they are two.",
                )

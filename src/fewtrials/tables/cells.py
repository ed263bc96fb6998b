"""What one cell holds: a blank, a label, or a number in any of the ways that people write one."""

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import TypeAlias, cast

Level: TypeAlias = str | int | float | bool
Cell: TypeAlias = Level | datetime.date  # a blank is ""

_MINUS_SIGNS = dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}", "-")
_GAPS = dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\u2019", " ")
_INVISIBLE = dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff\N{SOFT HYPHEN}")
_QUOTES = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_FULL_WIDTH = {chr(ord(narrow) + 0xFEE0): narrow for narrow in "0123456789+-.,"}
_PLAIN_DIGITS = str.maketrans(_MINUS_SIGNS | _GAPS | _FULL_WIDTH | _INVISIBLE)
_PLAIN_TEXT = str.maketrans(_MINUS_SIGNS | _QUOTES | _INVISIBLE)

# 007 and 1e3 name things (a sample, a well). Programs sign an exponent, as in 1e-3 and 1E+05.
_LABEL_LIKE = re.compile(r"[+-]?0\d.*|\d+[eE]\d+")
# Most cells are of this form, in which no mark can group thousands, so it needs none of the work below.
_EVERYDAY = re.compile(r"-?\d{1,18}(?:([.,])(?:\d{4,}|\d\d?))?", re.ASCII)
NEVER_A_NUMBER = re.compile(r"[a-df-zA-DF-Z:_/#]")
_NUMBER_WITH = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d?\d?(?P<gap>[{group} ])(\d\d\d?(?P=gap))*\d\d\d)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
# What a row of totals is called, once folded; and one of totals or of means.
TOTAL = re.compile(r"(grand |sub ?)?totals?:?")
SUMMARY = re.compile(rf"{TOTAL.pattern}|(sum|mean|average):?")
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)[.,](00?|0{4,})")
# What a spreadsheet would run as a formula, behind any apostrophes that already guard it.
_FORMULA_LIKE = re.compile(r"'*(\s*(=|@|[+-].)|[\t\r])", re.DOTALL)
# Control characters, line and paragraph breaks, what reorders a line, and halves of characters.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Unreadable(str):
    """A cell that has no value, as a spreadsheet shows it. It matters only if its column is used."""

    @property
    def problem(self) -> str:
        if self.startswith("#"):
            return f"it holds the error {self}. Mend its formula, or clear the cell."
        return (
            "its formula has never been calculated. Open the workbook in a spreadsheet, recalculate it and "
            "save it."
        )


def parse_level(text: str) -> Level:
    """A level as typed: `6` is an int, `0.5` and `1e-3` are floats, and `007`, `1e3` and `NA` are text."""
    text = text.strip()
    if is_label(text) or any(gap in text for gap in ", '"):
        return text
    return readings(text).get(".", text)


def is_label(text: str) -> bool:
    """Whether this text stays text where nothing says that its column holds numbers."""
    return bool(_LABEL_LIKE.fullmatch(text.strip())) or not (_EVERYDAY.fullmatch(text) or readings(text))


def readings(text: str) -> dict[str, int | float]:
    """The finite number that the text is under each decimal mark: 1,234 has two readings, and 1,5 has one."""
    if match := _EVERYDAY.fullmatch(text):
        return {match[1]: float(text.replace(",", "."))} if match[1] else dict.fromkeys(".,", int(text))
    if NEVER_A_NUMBER.search(text):
        return {}
    text = text.strip().translate(_PLAIN_DIGITS)
    found: dict[str, int | float] = {}
    for mark, pattern in _NUMBER_WITH.items():
        if match := pattern.fullmatch(text):
            plain = (text.replace(match["gap"], "") if match["gap"] else text).replace(mark, ".")
            if math.isfinite(number := float(plain)):
                found[mark] = int(plain) if len(plain) < 400 and plain.lstrip("+-").isdigit() else number
    return found


def spell(cell: Cell) -> str:
    """A cell as text. Dates are in ISO form, and midnight is left out."""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return str(cell)


def spelled(cells: Sequence[Cell]) -> list[str]:
    """`spell` for a column, most of which hold only text or only numbers."""
    if (kinds := set(map(type, cells))) <= {str}:
        return cast("list[str]", list(cells))
    return list(map(repr if kinds <= {int, float} else str if kinds <= {str, int, float} else spell, cells))


def tidy(cell: Cell) -> str:
    return " ".join((cell if isinstance(cell, str) else spell(cell)).split())


def as_text(cell: Cell) -> str:
    """An identifier as text. A blank in its column makes pandas turn 6 into 6.0; this turns it back."""
    text = tidy(cell)
    return whole[1] if (whole := _WHOLE_WITH_ZEROS.fullmatch(text)) else text


def fold(cell: Cell) -> str:
    """What is left of a label without letter case, stray spaces and a word processor's punctuation."""
    text = cell if isinstance(cell, str) else spell(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_TEXT)
    return " ".join(text.casefold().split())


def natural_order(text: str) -> list[tuple[int, str]]:
    """A key under which day 9 comes before day 10."""
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if part.isdecimal() else (0, part)
        for part in re.split(r"(\d+)", text)
    ]


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


def quote(cell: Cell) -> str:
    """A cell for a message: short, and with no control characters."""
    text = spell(cell).strip()
    return repr(text if len(text) <= 80 else text[:77] + "...")


def printable(text: str) -> str:
    """The text on one line, with an escape such as \\x1b for each character that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def guard_formula(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would otherwise run."""
    return f"'{text}" if _FORMULA_LIKE.match(text) and not readings(text) else text


def unguard_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA_LIKE.match(text) else text

"""What conditions and formulas share: finding factors in a text, and refusing in its own words."""

import ast
import difflib
import re
from collections.abc import Iterable, Sequence

from fewtrials.errors import InputError, first_few

# Python's parser and our evaluator both recurse, so the length is bounded.
MAX_LENGTH = 20_000
OPTIONS_SHOWN = 12
# Spellings from R, SQL and spreadsheets. Python's own & and | would bind tighter than a comparison.
_SPELLINGS = {
    r"&&?|\bAND\b": " and ",
    r"\|\|?|\bOR\b": " or ",
    r"!(?!=)|~|\bNOT\b": " not ",
    r"%in%|\bIN\b": " in ",
    r"<>|≠": "!=",
    r"≤": "<=",
    r"≥": ">=",
    r"(?<![<>=!])=(?!=)": "==",
    r"\^": "**",
    r"\bnp\.": "",
    r"\s": " ",
}


def nearest(word: str, options: Iterable[str]) -> str:
    """A clause for a refusal: the option that was probably meant, or else the first few."""
    folded = {option.casefold(): option for option in options}
    if close := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f"the nearest is {folded[close[0]]!r}"
    return f"choose from {first_few(list(folded.values()), OPTIONS_SHOWN, repr)}"


class Source:
    """A user's text, in which each factor's name and each quoted label is replaced by a plain identifier."""

    def __init__(self, text: str, names: Sequence[str], kind: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"The {kind} has {len(text):,} characters, past the limit of {MAX_LENGTH:,}.")
        self._title = f"the {kind} {text!r}"
        self._names = names
        self.factors = {f"_factor{position}_": position for position in range(len(names))}
        self.labels: dict[str, str] = {}
        # A name that reads as a number or an operator is found only in backticks.
        bare = [
            name for name in names if re.search(r"[^\W\d]", name) and name not in ("and", "or", "not", "in")
        ]
        known = "|".join(map(re.escape, sorted(bare, key=len, reverse=True))) or "(?!)"
        self.masked = re.sub(
            rf"""`(?P<ticked>[^`]*)`|(?P<quote>["'])(?P<label>.*?)(?P=quote)"""
            rf"|(?<![\w.])(?P<bare>{known})(?![\w.(])",
            self._mask,
            text,
        )

    def _mask(self, found: re.Match[str]) -> str:
        if found["quote"]:
            identifier = f"_label{len(self.labels)}_"
            self.labels[identifier] = found["label"]
            return f" {identifier} "
        name = found["bare"] or found["ticked"]
        if name not in self._names:
            raise self.unknown(name)
        return f" _factor{self._names.index(name)}_ "

    def parse(self, masked: str) -> ast.expr:
        """The syntax tree of `masked` or a part of it. Nothing is run."""
        for spelling, python in _SPELLINGS.items():
            masked = re.sub(spelling, python, masked)
        try:
            return ast.parse(masked.strip().replace("#", "?"), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.unreadable() from None

    def show(self, node: ast.expr) -> str:
        spellings = {identifier: self._names[position] for identifier, position in self.factors.items()}
        spellings |= {identifier: repr(label) for identifier, label in self.labels.items()}
        return re.sub(r"\w+", lambda word: spellings.get(word[0], word[0]), ast.unparse(node))

    def refuse(self, problem: str) -> InputError:
        return InputError(f"In {self._title}, {problem}")

    def unknown(self, name: str) -> InputError:
        return self.refuse(f"{name!r} is not a factor; {nearest(name, self._names)}. A level goes in quotes.")

    def unreadable(self) -> InputError:
        return InputError(
            f"Cannot read {self._title}. Check its operators, brackets and quotes, and that its names are "
            f"among the factors: {', '.join(self._names)}."
        )

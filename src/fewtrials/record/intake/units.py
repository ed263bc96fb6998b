"""Rows that are known by a unit's id. Only a keyed hash of it is kept, and an export shows that."""

import re
import secrets
from hashlib import blake2s
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.intake.agreement import agreement
from fewtrials.record.intake.digits import same_value
from fewtrials.record.intake.matching import OLD_CHOICES, Identities, Old
from fewtrials.record.intake.rows import Rows
from fewtrials.record.intake.values import NULLS
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.runs import NONE, State, states_of
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import as_text, spell
from fewtrials.tables.texts import SEPARATOR, joined

# A stored unit as it is exported: a tag of the key, and then the hash.
_TOKEN = re.compile(r"unit-([0-9a-f]{8})-([0-9a-f]{16})")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d{16,}\.0")
_GROUPED = re.compile(r"[1-9]\d?\d?([,. '])(\d{3}\1)*\d{3}")
_THOUSANDS = re.compile(r"\.\d{3}(\0|$)")
_UNTIDY = (*" \t\n\r,'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", ".0", "e+", "E+", "unit-")
BLANK, ROUNDED = 0, 1  # in place of a hash
# Where so many units lose and none gains, in an export that lacks other units, it is an older one.
FEWEST_FALLS = 10


def tokens(ledger: Ledger, rows: Ints) -> list[str | None]:
    tag, hashes = ledger.unit_key.get("tag"), ledger.runs.unit[rows].view(np.uint64).tolist()
    return [f"unit-{tag}-{unit:016x}" if unit else None for unit in hashes]


class _Hasher:
    def __init__(self, key: Body) -> None:
        self.key = key or {"key": secrets.token_hex(16), "tag": secrets.token_hex(4)}
        self.tags: set[str] = set()
        self.tokens: list[int] = []

    def __call__(self, cells: NDArray[Any]) -> Ints:
        part = joined(cells) if cells.dtype.kind == "S" else SEPARATOR.join(map(_text, cells.tolist()))
        if not _is_untidy(part):
            return self.hashed(part)
        texts = part.split(SEPARATOR)
        hashes = self.hashed(SEPARATOR.join(map(_plain, texts)))
        for place, text in enumerate(map(str.strip, texts)):
            if token := _TOKEN.fullmatch(text):
                hashes.view(np.uint64)[place] = int(token[2], 16)
                self.tags.add(token[1])
                self.tokens.append(int(hashes[place]))
            elif _ROUNDED.fullmatch(text):
                hashes[place] = ROUNDED
        return hashes

    def hashed(self, texts: str) -> Ints:
        """With BLAKE2, a key in front of the text makes a sound keyed hash."""
        key = self.key["key"] or ""
        keyed = (key + texts.replace(SEPARATOR, SEPARATOR + key)).encode(errors="replace")
        digests = b"".join(map(methodcaller("digest"), map(blake2s, keyed.split(SEPARATOR.encode()))))
        return np.frombuffer(digests, "<i8")[::4].astype(np.int64)


def _is_untidy(texts: str) -> bool:
    """Single characters are looked for first, which is many times as quick."""
    found = (sign in texts for sign in _UNTIDY if all(one in texts for one in sign))
    return any(found) or ("." in texts and bool(_THOUSANDS.search(texts)))


def _text(cell: Any) -> str:
    return "" if cell is None else spell(cell)


def _plain(text: str) -> str:
    """A spreadsheet may show the id 1001 as 1001.0 or 1,001."""
    text = as_text(text)
    return text.replace(grouped[1], "") if (grouped := _GROUPED.fullmatch(text)) else text


def _read_units(ledger: Ledger, rows: Rows) -> tuple[Ints, Body]:
    """Each row's hash, and the key that the study has from now on."""
    table, name, hasher = rows.table, str(ledger.settings.unit), _Hasher(ledger.unit_key)
    units, filled = table.columns[name].converted(hasher), rows.state != State.PENDING
    nulls = SEPARATOR.join(["", "#N/A", *NULLS, *map(str.lower, NULLS)])
    units[np.isin(units, hasher.hashed(nulls), kind="sort")] = BLANK
    table.refuse(filled & (units == BLANK), name, f"this result needs its {name}; fill it in.")
    cause = "this id has been rounded, so it may be another's too. Export the ids as text."
    table.refuse(filled & (units == ROUNDED), name, cause)
    key, raw = hasher.key, not hasher.tags or not np.isin(units[filled], hasher.tokens).all()
    if hasher.tags and not ledger.unit_key:
        key = {"key": None, "tag": min(hasher.tags)}
    if hasher.tags - {key["tag"]} or (raw and filled.any() and key["key"] is None):
        raise InputError(
            f"The ids in {table.origin} cannot be matched with the study's, since one study's export has "
            "them under a key of its own. Give a study either the original ids or one other study's exports."
        )
    return units, key


def identify_units(ledger: Ledger, rows: Rows, old: Old) -> tuple[Identities, Body]:
    """A unit's last row counts. Also gives the entry's fields for the units."""
    if old == "again":
        raise InputError(f"Each {ledger.settings.unit} counts once in this study, so leave out again.")
    (units, key), runs, size = _read_units(ledger, rows), ledger.runs, len(rows.point)
    filled = np.flatnonzero(rows.state != State.PENDING)
    order = filled[np.argsort(units[filled])]
    news, switched = rows.state != State.PENDING, np.zeros(size, bool)
    same = np.flatnonzero(np.diff(ordered := units[order]) == 0)
    recurring = order[np.union1d(same, same + 1)]
    recurring = recurring[np.lexsort((recurring, units[recurring]))]
    folded = _fold_repeats(ledger, rows, recurring, units, news, switched)

    known, held = np.full(size, NONE), np.flatnonzero(runs.unit)
    if len(held):
        held = held[np.argsort(runs.unit[held])]
        theirs = held[np.searchsorted(runs.unit[held], ordered).clip(max=len(held) - 1)]
        known[order] = np.where(runs.unit[theirs] == ordered, theirs, NONE)
    at, differs = np.flatnonzero(news & (known != NONE)), np.zeros(size, bool)
    differs[at], fills = agreement(ledger, rows, at, known[at])
    moved = rows.variant[at] != rows.variants[runs.point[known[at]]]
    switched[at] |= moved
    differs[at] |= moved
    if old == "refuse" and differs.any():
        _refuse_older_export(ledger, rows, np.flatnonzero(news), known, differs)
    news[at] = np.where(differs[at], old != "skip", fills)
    found = Identities(known, news, np.broadcast_to(NONE, size))
    found.differs, found.switched, found.folded = differs, switched & news, folded
    found.blank = (rows.state == State.PENDING) & (units != BLANK)
    body = {"unit": units[news], "switched": np.flatnonzero(switched[news])}
    return found, body | ({} if ledger.unit_key else {"unit_key": key})


def _refuse_older_export(ledger: Ledger, rows: Rows, given: Ints, known: Ints, differs: Mask) -> None:
    """One that has no new unit, and would undo what later ones have brought."""
    if (known[given] == NONE).any():
        return
    changed = np.flatnonzero(differs)
    falls = rows.value[changed, 0] < ledger.runs.value[known[changed], 0]
    shrunk = FEWEST_FALLS <= len(changed) < len(given) / 2 and len(given) < np.count_nonzero(ledger.runs.unit)
    if (shrunk and falls.all()) or _held_before(ledger, rows, given, known[given]):
        raise InputError(
            f"The rows of {rows.table.origin} look like an older export than the study has: none is of a new "
            f"{ledger.settings.unit}, and {len(changed):,} would undo later values ({rows.listed(changed)}). "
            f"Add the table {Remedy.ONLY_NEW} to keep the later values, or {Remedy.CORRECT} to take these.",
            choices=OLD_CHOICES[:2],
        )


def _held_before(ledger: Ledger, rows: Rows, ours: Ints, theirs: Ints) -> bool:
    """Whether the study held just these values at some time, found by undoing its updates in turn."""
    runs, row_of = ledger.runs, np.full(ledger.runs.size, NONE)
    row_of[theirs] = ours

    def differing(at: Ints, point: Ints, value: Floats) -> Mask:
        equal = same_value(value, rows.value[at]) | np.isnan(rows.value[at])
        return np.asarray(~equal.all(axis=1) | (rows.variant[at] != rows.variants[point]))

    differs, latest = np.zeros(len(rows.point), bool), runs.arrival[theirs].max()
    differs[ours] = differing(ours, runs.point[theirs], runs.value[theirs])
    for entry, held, point, value in reversed(ledger.updates):
        if entry <= latest:
            break
        at = row_of[held]
        differs[at[at != NONE]] = differing(at[at != NONE], point[at != NONE], value[at != NONE])
        if not differs.any():
            return True
    return False


def _fold_repeats(
    ledger: Ledger,
    rows: Rows,
    recurring: Ints,
    units: Ints,
    news: NDArray[np.bool_],
    switched: NDArray[np.bool_],
) -> int:
    """`recurring` rows are in order of unit and row. The last of each takes its blanks from the others.

    Gives the number of rows that had a value which it overrules.
    """
    if not len(recurring):
        return 0
    starts = np.flatnonzero(np.r_[True, units[recurring[1:]] != units[recurring[:-1]]])
    last, variants = recurring[np.r_[starts[1:], len(recurring)] - 1], rows.variant[recurring]
    news[recurring], news[last] = False, True
    switched[last] = np.minimum.reduceat(variants, starts) != np.maximum.reduceat(variants, starts)
    for value, mark in zip(rows.value.T, rows.mark.T, strict=True):
        said = ~np.isnan(value[recurring]) | (mark[recurring] != 0)
        latest = np.maximum.reduceat(np.where(said, recurring, NONE), starts)
        latest = np.where(latest == NONE, last, latest)
        value[last], mark[last] = value[latest], mark[latest]
    outcomes = len(ledger.settings.measured)
    rows.state[last] = states_of(rows.value[last, :outcomes], rows.mark[last, :outcomes])
    finals = np.repeat(last, np.diff(starts, append=len(recurring)))
    return int((np.abs(rows.value[recurring] - rows.value[finals]) > 0).any(axis=1).sum())

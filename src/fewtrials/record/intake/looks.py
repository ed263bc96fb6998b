"""A table of running totals, as the looks at them that are news, in their order."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.record.intake.agreement import agreement
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.runs import NONE, State
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import fold, natural_order, parse_level
from fewtrials.tables.clocks import CLOCK, dates_of

_TIME = re.compile(r"day|date|time|week|month|hour|period|look|as.of|snapshot")
# Totals are revised now and then. Each period's own counts fall about every other time.
MOST_FALLS = 0.3
# In one table. Each is weighed against the one before, in about a third of a millisecond.
MAX_LOOKS = 20_000


@dataclass(frozen=True, eq=False)
class Look:
    label: str
    rows: Ints  # one for each variant
    digest: str
    stale: bool  # the study has later totals
    known: bool  # and has had these very ones


def looks_in(ledger: Ledger, rows: Rows, others: list[str]) -> list[Look]:
    # A count without its outcome belongs to its look, unless it is only a planned one.
    given = np.flatnonzero((rows.state == State.DONE) | rows.without_sd | ((rows.count > 0) & ~rows.has_run))
    if not len(given):
        return []
    labels, look = _labels(ledger, rows, given, others)
    given = given[np.lexsort((rows.variant[given], look[given]))]
    once = _once(rows, given, look)
    groups = np.split(once, np.flatnonzero(np.diff(look[once])) + 1)
    names, last = [labels[look[group[0]]] for group in groups], ledger.looks[-1] if ledger.looks else {}
    *moments, latest = _moments([*names, last.get("label", "")])
    timed = all(moment and moment[0] == moments[0][0] for moment in moments)
    if ledger.settings.block and not timed and not _TIME.search(fold(rows.block_column or "")):
        raise InputError(
            f"Running totals need a time for their block, and {names[0]!r} is none. If the rows are each "
            f"{rows.block_column}'s own totals, add them {Remedy.CORRECT} instead.",
            choices=[{"cumulative": None, "correct": True}],
        )
    order = sorted(range(len(groups)), key=lambda n: moments[n] if timed else (rows.count[groups[n]].mean(),))
    _require_growth(rows, [groups[n] for n in order])

    seen = {(one["label"], one["digest"]) for one in ledger.looks}
    exported, looks = _is_export(ledger, rows, given), []
    passed = {label for label, _ in seen} - {"", last.get("label")}
    for n in order:
        parts = rows.points[rows.point[groups[n]]], rows.count[groups[n]], rows.value[groups[n]]
        digest = hashlib.sha256(b"".join(f"{part.tolist()}".encode() for part in parts)).hexdigest()[:16]
        earlier = bool(moments[n] and latest and moments[n][0] == latest[0] and moments[n] < latest)
        # The latest time's totals may be revised, and then revised back.
        latest_again = bool(names[n]) and names[n] == last.get("label") and digest != last["digest"]
        known = exported or ((names[n], digest) in seen and not latest_again)
        looks.append(Look(names[n], groups[n], digest, known or earlier or names[n] in passed, known))
    if (news := sum(not one.stale for one in looks)) > MAX_LOOKS:
        raise InputError(
            f"{rows.table.origin} has new totals for {news:,} times, past the limit of {MAX_LOOKS:,}. Keep "
            "fewer, such as each hour's last: totals hold all that came before."
        )
    return looks


def _labels(ledger: Ledger, rows: Rows, given: Ints, others: list[str]) -> tuple[list[str], Ints]:
    """From the block or the period; failing those, from any column that tells a variant's rows apart."""
    table, variants = rows.table, rows.variant[given]
    if rows.block_column in table:
        return table.coded_blocks(str(rows.block_column), known=tuple(ledger.blocks))
    for name in sorted(others, key=lambda name: not _TIME.search(fold(name))):
        if not _TIME.search(fold(name)) and len(set(variants.tolist())) == len(given):
            break
        labels, look = table.coded_blocks(name, known=tuple(ledger.blocks))
        cells = set(zip(look[given].tolist(), variants.tolist(), strict=True))
        shared = len(set(look[given].tolist())) < len(given) or bool(_TIME.search(fold(name)))
        if len(cells) == len(given) and shared and all(_moments([labels[code] for code, _ in cells])):
            return labels, look
    return [""], np.zeros(len(table), np.int64)


def _once(rows: Rows, given: Ints, look: Ints) -> Ints:
    """One row for each variant in each look, from rows in that order."""
    again = np.flatnonzero((np.diff(rows.variant[given]) == 0) & (np.diff(look[given]) == 0))
    first, second = given[again], given[again + 1]
    equal = np.isclose(rows.value[first], rows.value[second], 0, 0, equal_nan=True).all(axis=1)
    if (clash := ~equal | (rows.count[first] != rows.count[second])).any():
        raise InputError(
            f"In {rows.table.where(int(second[clash][0]))}: this variant has other totals in row "
            f"{rows.table.row_numbers[first[clash][0]]}. Give it one row for each time, and name the times "
            f"in a column {rows.block_column!r}."
        )
    return np.delete(given, again)


def _moments(labels: list[str]) -> list[tuple[Any, ...]]:
    """For each label its kind, and what puts those of a kind in order. Empty where nothing does."""

    def moment(label: str, date: Any) -> tuple[Any, ...]:
        if date:
            clock = CLOCK.search(label)
            hour = int(clock[0][1:].split(":")[0]) if clock else 0
            half = re.search(r"([ap])m\b", fold(clock[0])) if clock else None
            hour = hour % 12 + 12 * (half[1] == "p") if half else hour
            return "date", date, hour, natural_order(clock[0].partition(":")[2] if clock else "")
        if not isinstance(number := parse_level(label), str):
            return "number", number
        return (
            (re.sub(r"\d+", "0", fold(label)), natural_order(fold(label))) if re.search(r"\d", label) else ()
        )

    return list(map(moment, labels, dates_of(labels)))


def _require_growth(rows: Rows, groups: list[Ints]) -> None:
    ordered = np.concatenate(groups)
    ordered = ordered[np.argsort(rows.variant[ordered], kind="stable")]
    steps = np.diff(rows.count[ordered])[np.diff(rows.variant[ordered]) == 0]
    if (falls := int((steps < 0).sum())) > max(MOST_FALLS * len(steps), len(groups[-1])):
        raise InputError(
            f"The counts in {rows.table.origin} fall in {falls:,} of {len(steps):,} steps, so they are no "
            f"running totals. If they are each period's own, {Remedy.NOT_AS_TOTALS}.",
            choices=[{"cumulative": None}],
        )


def _is_export(ledger: Ledger, rows: Rows, given: Ints) -> bool:
    """The study's own rows share the totals out among its periods."""
    if not rows.has_run[given].all():
        return False
    own = ledger.runs.find(rows.number[given], rows.labels_of(given))
    if (own == NONE).any() or (ledger.runs.state[own] != State.DONE).any():
        return False
    return not np.any(agreement(ledger, rows, given, own))

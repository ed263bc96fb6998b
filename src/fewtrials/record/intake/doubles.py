"""Counts that one table holds twice: in a row that sums up others, or in exports that were pasted together.

Rows of one variant and period are otherwise summed, so each sign is weighed against the chance of it.
"""

import re
from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammainc, gammaln

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.intake.blocks import names_a_total
from fewtrials.record.intake.matching import OLD_CHOICES, Old
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import row_codes, turns
from fewtrials.record.runs import LABELLED, NONE, State
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import quote
from fewtrials.tables.dates import days

# Rows that agree by at most this chance hold the same counts. The second serves where they stand out, too.
LEVEL, LENIENT_LEVEL = 2e-4, 0.05
# A mean agrees with a total's within this share of its standard error, and is rounded to about as much.
NEAR_MEAN = 0.1
# A column with more labels than this names no segments.
MOST_SEGMENTS = 1000
MANY_ROWS = 50_000


@dataclass(frozen=True)
class Doubles:
    """The rows to leave out, of which some are equal to the rows that stay."""

    rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    equal: int = 0

    @property
    def differing(self) -> int:
        return len(self.rows) - self.equal


def find_doubles(ledger: Ledger, rows: Rows, others: list[str], old: Old) -> Doubles:
    at = np.flatnonzero((rows.state == State.DONE) & (rows.count > 0) & ~rows.has_run)
    cell = row_codes(rows.variant[at], rows.block[at])
    if not len(at) or cell.max() + 1 == len(at):
        return Doubles()
    # Whole numbers are told apart without a sort.
    values = (x.astype(np.int64) if (x % 1 == 0).all() and x.max() < 1e15 else x for x in rows.value[at].T)
    same, dated = row_codes(cell, rows.count[at], *values), rows.block[at] != NONE
    if not rows.table.joins and not _may_hold_copies(rows.block[at], same):
        return Doubles()
    key = row_codes(cell, *(rows.table.columns[name].coded().codes[at] for name in others))
    # Each row's export, among those that hold its key.
    part = np.searchsorted(rows.table.joins, rows.table.row_numbers[at]) * dated
    if not (part > _extreme(np.minimum, key, part)).any():
        if not _tied_beyond_chance(ledger, rows, at, cell, same, key):
            return Doubles()
        # Where one row makes a count, any further one is a repeat, though it may have been revised.
        single = dated.all() and (np.bincount(_firsts(key, same)) == 1).mean() > 0.5
        key = key if single and (np.bincount(row_codes(same, key)) > 1).any() else same
        part = turns(key)
    left = part != _extreme(np.maximum if old == "correct" else np.minimum, key, part)
    if old == "refuse":
        what = f"variant and {rows.block_column}" if dated.all() else "variant and counts"
        raise InputError(
            f"{left.sum():,} of the {len(rows.point):,} rows of {rows.table.origin} repeat the {what} of "
            f"rows above them, as where exports overlap ({rows.listed(at[left])}). {Remedy.OLD_ROWS}",
            choices=OLD_CHOICES,
        )
    return Doubles(at[left], int(np.isin(same[left], same[~left]).sum()))


def _may_hold_copies(block: Ints, same: Ints) -> bool:
    """Among very many rows some are sure to tie, so there it takes a period in which all do."""
    alone = np.bincount(same)[same] == 1
    if alone.all() or len(same) <= MANY_ROWS:
        return not alone.all()
    return bool((block == NONE).any() or (np.bincount(block, alone)[block] == 0).any())


def _tied_beyond_chance(ledger: Ledger, rows: Rows, at: Ints, cell: Ints, same: Ints, key: Ints) -> bool:
    """Rows of one `cell` have a variant and period; of one `key`, also the same other columns."""
    repeats, block = turns(same) > 0, rows.block[at] - NONE
    if not repeats.any():
        return False
    planned, copies = _planned(rows, at[~repeats]), np.count_nonzero(turns(row_codes(same, key)))
    if planned and not (copies and block.all()):
        return False
    # Each pair of rows in a cell may tie, unless their other columns tell them apart.
    among = key if copies else cell
    expected = (_tie_chances(ledger, rows, at, planned) * (np.bincount(among)[among] - 1) / 2).sum()
    if block.all() and 2 * copies > np.count_nonzero(turns(key)):  # most such rows are copies
        return bool(gammainc(copies, expected) < LENIENT_LEVEL)
    # Otherwise only whole periods tell.
    repeats &= (np.bincount(block, np.bincount(same)[same] == 1)[block] == 0) | (block == 0)
    return bool(repeats.any() and gammainc(repeats.sum(), 2 * expected) < LEVEL)


def refuse_sums(ledger: Ledger, rows: Rows, others: list[str], old: Old) -> None:
    """A total may be over all of a variant's rows, over those of one period, or over those of one segment."""
    at = np.flatnonzero((rows.state == State.DONE) & (rows.count > 0))
    variant = row_codes(rows.variant[at])
    if not len(at) or variant.max() + 1 == len(at):
        return
    cell, columns = row_codes(variant, rows.block[at]), rows.table.columns
    segments = {name: columns[name].coded() for name in others if columns[name].stocked <= MOST_SEGMENTS}
    for name, coded in segments.items():
        # Users who are in several segments count once in a total, so it need not be their sum.
        total = np.array(list(map(names_a_total, coded.distinct)))[coded.codes[at]]
        if total.any():
            total &= (np.bincount(cell, ~total)[cell] > 0) & _largest(cell, rows.count[at])
        if total.any():
            cause = (
                f"{quote(coded.distinct[coded.codes[at[total][0]]])} looks like a row of totals, which would "
                "count the other rows again. Remove such rows, or rename it if it has users of its own."
            )
            raise rows.table.refusal(int(at[total][0]), name, cause)
    if old == "again":
        return
    groups = [variant, cell, *(row_codes(variant, coded.codes[at]) for coded in segments.values())]
    count = rows.count[at]
    halves = [(group, 2 * count == np.bincount(group, count)[group]) for group in groups]
    found = [(group, _largest(group, count)) for group, half in halves if half.any()]
    if 1 < len(rows.blocks) <= MOST_SEGMENTS:  # weeks' totals among days
        undated = np.array([*(not any(days(label)) for label in rows.blocks), False])
        found += [(variant, undated[rows.block[at]])] if undated.any() else []
    for group, total in found:
        if len(sums := _sums(ledger, rows, at, group, total, others)):
            cause = (
                "this is the sum of other rows of its variant, and would count them again. Remove the totals "
                f"({rows.listed(sums)}), or if they are counts of their own, add the table {Remedy.AGAIN}."
            )
            raise rows.table.refusal(int(sums[0]), None, cause, [{"again": True}])


def _sums(ledger: Ledger, rows: Rows, at: Ints, group: Ints, total: Mask, others: list[str]) -> Ints:
    """The rows of `total` that add up to the rest of their group, unless chance explains it."""
    count, response, nothing = rows.count[at], ledger.settings.measured[0], at[:0]
    total = total & (~rows.has_run[at] | (rows.number[at] == LABELLED))
    sign = np.where(total, -1, 1)
    equal = np.bincount(group, sign * count) == 0
    if not equal.any():
        return nothing
    gaps = np.bincount(group, sign * rows.value[at, 0] * (1 if response.rate else count))
    if response.rate:
        equal &= gaps == 0
    else:
        equal &= np.abs(gaps) <= NEAR_MEAN * np.sqrt(np.bincount(group, count * _sds(ledger, rows, at) ** 2))
    if not (total := total & equal[group]).any():
        return nothing
    parts = ~total & equal[group]
    labelled = [name for name in (rows.block_column, *others) if name and name in rows.table]
    forms = [(_forms(rows, at[total], name), _forms(rows, at[parts], name)) for name in labelled]
    odd = any(len(theirs) <= 2 and not ours & theirs and "" not in theirs for ours, theirs in forms)
    planned = _planned(rows, at)
    # A ramp of 1,000, 2,000 and 3,000 on three days is no total.
    if not odd and (planned and not any("a" in ours for ours, _ in forms)):
        return nothing
    # One row is the sum of another only under a label unlike it.
    counted = np.bincount(group) > (1 if odd else 2)
    if not (total := total & counted[group]).any():
        return nothing
    chances = np.log(_tie_chances(ledger, rows, at[total], planned))[turns(group[total]) == 0]
    ways = gammaln(counted.sum() + 1) - gammaln(len(chances) + 1) - gammaln(counted.sum() - len(chances) + 1)
    return at[total] if ways + chances.sum() < np.log(LENIENT_LEVEL if odd else LEVEL) else nothing


def _forms(rows: Rows, at: Ints, name: str) -> set[str]:
    """Of some of these cells: all dates have one form, and so have all words."""
    cells = rows.table.few(at[:100], name).columns[name].cells()
    forms = (re.sub(r"\d+", "0", re.sub(r"[^\d]*[^\W\d][^\d]*", "a", str(cell).strip())) for cell in cells)
    return {"date" if any(days(cell)) else form for cell, form in zip(cells, forms, strict=True)}


def _tie_chances(ledger: Ledger, rows: Rows, at: Ints, planned: bool) -> Floats:
    """That a row like each of these has just its counts, at the most."""
    count, value = rows.count[at], np.nan_to_num(rows.value[at, 0])
    chances = np.ones(len(at)) if planned else 1 / np.sqrt(1 + 4 * np.pi * (count - 1))
    if not ledger.settings.rate:
        return np.asarray(chances * np.where(_sds(ledger, rows, at) > 0, NEAR_MEAN, 1))
    return np.asarray(chances / np.sqrt(1 + 4 * np.pi * value * (1 - value / count)))


def _planned(rows: Rows, at: Ints) -> bool:
    """Whether the numbers of trials were chosen, so that it means nothing when they agree."""
    count, keys = rows.count[at], (rows.variant[at], rows.block[at])
    repeats = (np.diff(count[np.lexsort(order)]) == 0 for order in (keys, keys[::-1]))
    return bool((count % 10 == 0).all() or any(3 * equal.sum() > len(equal) for equal in repeats))


def _sds(ledger: Ledger, rows: Rows, at: Ints) -> Floats:
    sd = ledger.settings.measured[0].sd
    return np.nan_to_num(rows.value[at, ledger.runs.columns.index(sd)]) if sd else np.zeros(len(at))


def _firsts(keys: Ints, same: Ints) -> Ints:
    """The keys of the rows that repeat none."""
    return np.asarray(keys[turns(row_codes(keys, same)) == 0])


def _extreme(pick: np.ufunc, group: Ints, values: Ints) -> Ints:
    """For each row, the least or the greatest of its group's values."""
    found = np.empty(group.max() + 1, values.dtype)
    found[group] = values
    pick.at(found, group, values)
    return found[group]


def _largest(group: Ints, count: Ints) -> Mask:
    """One row of each group; the last, where several are as large."""
    places = np.where(count == _extreme(np.maximum, group, count), np.arange(len(count)), NONE)
    return np.asarray(places == _extreme(np.maximum, group, places))

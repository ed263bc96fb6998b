"""Whether rows that have no identity of their own are results that were counted before.

Each earlier table is weighed by a likelihood ratio: that the new table holds a share of its rows, against
that they agree by chance. The chance of a tie comes from the digits, the noise and the ties among other
results.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.observations import numbered
from fewtrials.record.intake.digits import comparable, rounded_like
from fewtrials.record.pairing import apart_from, joint_codes, paired, paired_in_turn, stable_order, turns

# The odds at which a table is doubted. Needless doubts are rarer than 1 over this, since ties are overrated.
ODDS = 150.0
FURTHER_ODDS = 15.0
MOST_PASSES = 8
# It takes so many equal repeats to show that outcomes have no noise.
FEWEST_REPEATS = 4
# An earlier table of so many rows does not recur by chance inside a larger one.
FEWEST_WHOLE = 30
# Shares of an earlier table that may be there again. A small one can hide among many ties, so for it the
# chance of a tie is taken to be so many times higher.
SHARES = np.array([[0.9], [0.3], [0.01]])
CAUTION = np.array([[1.0], [3.0], [10.0]])


@dataclass(frozen=True, eq=False)
class Results:
    cell: Ints  # the variant and the block
    total: Floats  # NaN for a run that failed
    count: Ints

    def __len__(self) -> int:
        return len(self.cell)

    @property
    def keys(self) -> list[np.ndarray]:
        """The columns in which a result that comes again is the same."""
        return [self.cell, comparable(self.total), self.count]

    def take(self, rows: Ints | Mask) -> "Results":
        return Results(self.cell[rows], self.total[rows], self.count[rows])


@dataclass(frozen=True, eq=False)
class Overlap:
    """Each is two rows of positions, among the new results and among the old."""

    same: Ints
    mended: Ints  # they stand in the place of old ones, with another value


def find_overlap(
    new: Results, old: Results, tables: Ints, *, awaited: bool, correcting: bool, named: bool = False
) -> Overlap:
    """`tables` says which each old result came in.

    `awaited` results all answer runs that are still out, and `named` ones have new runs of their own. Either
    takes longer odds.
    """
    nothing, old = np.zeros((2, 0), np.int64), replace(old, total=rounded_like(new.total, old.total))
    new_value, old_value = joint_codes([comparable(new.total), new.count], [comparable(old.total), old.count])
    new_key, old_key = joint_codes([new.cell, new_value], [old.cell, old_value])
    if not np.isin(new_key, old_key).any():
        return Overlap(nothing, nothing)
    new_cell, old_cell = joint_codes([new.cell], [old.cell])
    table = numbered(tables)[1]
    chances, noisy = _tie_chances(new, old, (new_cell, old_cell), (new_value, old_value), (new_key, old_key))
    sizes, found, same = np.bincount(table), np.zeros(table.max() + 1, bool), nothing
    odds = np.inf if awaited and not noisy else ODDS**2 if awaited or named else ODDS
    # Once some tables are known to be there again, what is left over is held against the others.
    for _ in range(MOST_PASSES):
        ours, theirs = apart_from(np.arange(len(new)), same[0]), np.flatnonzero(~found[table])
        if not np.isin(new_key[ours], old_key[theirs]).any():
            break
        sides = (
            (new_cell[ours], new_value[ours], new_key[ours]),
            (old_cell[theirs], old_value[theirs], old_key[theirs]),
        )
        logs, matched = (
            np.pad(x, (0, len(sizes) - len(x))) for x in _weighed(table[theirs], *sides, chances[theirs])
        )
        several = np.ptp(table[theirs]) > 0
        together = _weighed(np.zeros_like(theirs), *sides, chances[theirs])[0][0] if several else -np.inf
        # A recent table is the likelier one to come again.
        more = logs - np.log(np.arange(len(sizes), 0, -1)) > np.log(odds)
        if together > max(np.log(odds), logs.max()):
            more |= (matched == sizes) | (logs > 1)
        # One or two ties with a table that is otherwise absent need long odds.
        more &= (matched == sizes) | (matched > 2) | (logs > np.log(ODDS) * (1 + found.any()))
        equal = np.flatnonzero((matched == sizes) & (sizes == len(ours)))
        if not more.any() and not awaited and not named and (len(ours) > 1 or not found.any()):
            more[equal[-1:]] = True
        if not more.any() and not found.any() and correcting:
            fits = matched / np.maximum(sizes, len(new)) * (matched >= sizes / 2)
            more[len(sizes) - 1 - fits[::-1].argmax()] = fits.any()
        if not more.any():
            break
        among = np.flatnonzero(more[table])
        pairs = paired(new_key[ours], old_key[among])
        same, found, odds = np.hstack([same, [ours[pairs[0]], among[pairs[1]]]]), found | more, FURTHER_ODDS

    if same.size:
        same = np.hstack([_remnant(new_key[: same[0].min()], old_key, table, found, chances), same])
    # A table of one row that was mended has nothing left to be known by but its place between others.
    between = (np.cumsum(found) > 0) & (np.cumsum(found) < found.sum())
    among, same = np.flatnonzero((found | (between & (sizes == 1)))[table]), same[:, np.argsort(same[0])]
    return Overlap(same, _mended(same, among, (new_cell, old_cell), (new_value, old_value)))


def _remnant(head: Ints, old_key: Ints, table: Ints, found: Mask, chances: Floats) -> Ints:
    """In a log that was cut at the top, the rows before the old ones are the end of an earlier table."""
    ends = np.flatnonzero((np.diff(table, append=-1) != 0) & ~found[table])
    for end in ends[(ends >= len(head) - 1) & np.isin(old_key[ends], head[-1:])][::-1].tolist():
        tail = np.arange(end + 1 - len(head), end + 1)
        equal = (old_key[tail] == head) & ~found[table[tail]]
        if equal.all() and chances[tail].prod() < 1 / FURTHER_ODDS:
            return np.array([np.arange(len(head)), tail])
    return np.zeros((2, 0), np.int64)


def whole_tables(new: Results, old: Results, tables: Ints) -> Ints:
    """Pairs for each large earlier table in whose cells the new one has just the same results."""
    keys = joint_codes(new.keys, old.keys)
    size, table = len(new) + len(old), numbered(tables)[1]
    equal = np.ones(len(old), bool)
    for ours, theirs in ((new.cell, old.cell), keys):
        part = numbered(table * size + theirs)[1]
        equal &= np.bincount(part)[part] == np.bincount(ours, minlength=size)[theirs]
    # A table of one value tells only how many rows it had.
    varied = np.bincount(table, old.total != old.total[np.unique(table, return_index=True)[1]][table]) > 0
    whole = (np.bincount(table, ~equal) == 0) & (np.bincount(table) >= FEWEST_WHOLE) & varied
    among = np.flatnonzero(whole[table])
    pairs = paired(keys[0], keys[1][among])
    return np.array([pairs[0], among[pairs[1]]])


def _weighed(
    group: Ints, new: tuple[Ints, Ints, Ints], old: tuple[Ints, Ints, Ints], chances: Floats
) -> tuple[Floats, Floats]:
    """From each side's cells, values and both together."""
    logs, matched = _by_values(group, new[0], old[0], new[2], old[2], chances)
    return np.maximum(logs, _by_order(group, new[0], old[0], new[1], old[1])), matched


def _tie_chances(
    new: Results, old: Results, cells: tuple[Ints, Ints], values: tuple[Ints, Ints], keys: tuple[Ints, Ints]
) -> tuple[Floats, bool]:
    """That a fresh result equals each old one of its cell; and whether repeats have ever differed."""
    size = len(new) + len(old)
    # What the two tables share is what is in question, so it counts once.
    once = np.ones(size, bool)
    once[paired(*keys)[0]] = False
    cell, value, key = (np.concatenate(pair)[once] for pair in (cells, values, keys))
    total, count = np.r_[new.total, old.total][once], np.r_[new.count, old.count][once]
    in_cell, with_value, with_key = (np.bincount(codes, minlength=size) for codes in (cell, value, key))
    noisy = bool((with_key[key] < in_cell[cell]).any())
    ties = np.maximum(
        (with_key[keys[1]] - 1) / np.maximum(in_cell[cells[1]] - 1, 1),
        2 * (with_value[values[1]] - 1) / max(len(value) - 1, 1),
    )
    ties = np.maximum(ties, (with_key[key] - 1).sum() / max((in_cell[cell] - 1).sum(), 1) / 2)
    if (count > 1).any():
        others = (np.bincount(turn := np.unique(count, return_inverse=True)[1]) - 1)[turn][-len(old) :]
        by_digits = (
            0.4 / np.sqrt(old.total * (1 - old.total / old.count.clip(1)) + 0.2) * np.where(others, 1, 0.05)
        )
    else:
        cell, total = cell[~np.isnan(total)], total[~np.isnan(total)]
        runs = np.bincount(cell)
        squares = ((total - (np.bincount(cell, total) / runs.clip(1))[cell]) ** 2).sum()
        # With few repeats, the noise is taken to be half of the spread between variants.
        guess = (total.var() / 4 if len(total) > 1 else (total**2).sum() / 400) if len(total) else 0
        by_digits = 0.3 * _step(total) / np.sqrt((squares + guess) / ((runs - 1).clip(0).sum() + 1) + 1e-300)
    exact = not noisy and (in_cell - 1).clip(0).sum() >= FEWEST_REPEATS
    return np.where(np.isnan(old.total) | exact, 1, np.maximum(ties, by_digits).clip(1e-12, 1)), noisy


def _step(totals: Floats) -> float:
    """The coarsest step that all of these are multiples of."""
    sizes = np.abs(totals[:: 1 + len(totals) // 1000])
    unit = 10.0 ** (np.floor(np.log10(max(sizes.max(initial=0), 1e-280))) - 12)
    return float(np.gcd.reduce(np.rint(sizes / unit).astype(np.int64), initial=0) * unit) or 1.0


def _by_values(
    group: Ints, new_cell: Ints, old_cell: Ints, new_key: Ints, old_key: Ints, chances: Floats
) -> tuple[Floats, Floats]:
    """For each group of old results: its log likelihood ratio, and how many of them the new ones hold."""
    size = max(new_key.max(), old_key.max()) + 1
    matched = turns(group * size + old_key) < np.bincount(new_key, minlength=size)[old_key]
    part = numbered(group * size + old_cell)[1]
    theirs, ours = np.bincount(part)[part], np.bincount(new_cell, minlength=size)[old_cell]
    # An old result can be missed only where the new table has a row of its cell to spare.
    missed = (np.minimum(theirs, ours) - np.bincount(part, matched)[part]) / theirs
    by_chance = np.minimum(CAUTION * chances * np.maximum(theirs, ours), 1)
    logs = matched * np.log1p(SHARES * (1 / by_chance - 1)) + missed * np.log1p(-SHARES)
    return _mixed(group, logs), np.bincount(group, matched).astype(np.float64)


def _by_order(group: Ints, new_cell: Ints, old_cell: Ints, new_value: Ints, old_value: Ints) -> Floats:
    """Outcomes with few values are known by their order: by each change from one to the next in a cell."""
    size = max(new_cell.max(), old_cell.max()) + 1
    new_turn, old_turn = turns(new_cell), turns(group * size + old_cell)
    new_before, old_before = _previous(new_cell, new_value), _previous(group * size + old_cell, old_value)
    new_step, old_step = joint_codes(
        [new_cell, new_turn, new_before, new_value], [old_cell, old_turn, old_before, old_value]
    )
    # Sorted tables change at the same few places by chance, but only ever one way.
    rises, falls = (
        np.bincount(group, (old_before >= 0) & way)
        for way in (old_value > old_before, old_value < old_before)
    )
    changes = (
        (old_before >= 0)
        & (old_before != old_value)
        & (old_turn < np.bincount(new_cell, minlength=size)[old_cell])
    )
    logs = changes * np.where(np.isin(old_step, new_step), np.log1p(1.5 * SHARES[:2]), np.log1p(-SHARES[:2]))
    return _mixed(group, logs * (np.minimum(rises, falls) > 0)[group])


def _previous(cells: Ints, values: Ints) -> Ints:
    order, before = stable_order(cells), np.full(len(cells), -1)
    follows = cells[order[1:]] == cells[order[:-1]]
    before[order[1:][follows]] = values[order[:-1][follows]]
    return before


def _mixed(group: Ints, logs: Floats) -> Floats:
    weights = np.array([[0.7], [0.2], [0.1]])[: len(logs)]
    mixed: Floats = np.logaddexp.reduce([np.bincount(group, row) for row in logs] + np.log(weights))
    return mixed


def _mended(same: Ints, among: Ints, cells: tuple[Ints, Ints], values: tuple[Ints, Ints]) -> Ints:
    """Old results that the table lacks, each with a row that may have taken its place."""
    new, old = apart_from(np.arange(len(cells[0])), same[0]), apart_from(among, same[1])
    # Where the order was kept, that is a row between the same neighbours.
    neighbours = same if (np.diff(same[1]) > 0).all() else same[:, :0]
    gaps = np.searchsorted(neighbours[0], new), np.searchsorted(neighbours[1], old)
    # Failing that, the same value under other levels: it was those that were mended.
    pairs = paired_in_turn(
        joint_codes([gaps[0], keys[0][new]], [gaps[1], keys[1][old]]) for keys in (cells, values)
    )
    return np.array([new[pairs[0]], old[pairs[1]]])

"""Which run each row of a table speaks of, and the one way in which old rows are paired and taken."""

from typing import Literal

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.record.intake.agreement import Agreement, agreement
from fewtrials.record.intake.digits import comparable, rounded_like
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import joint_codes, paired_in_turn
from fewtrials.record.runs import LABELLED, NONE, State

# What to do with rows that look old: refuse them, leave them out, let them replace, or count them all.
Old = Literal["refuse", "skip", "correct", "again"]
OLD_CHOICES: tuple[dict[str, object], ...] = ({"only_new": True}, {"correct": True}, {"again": True})


class Identities:
    """For each row of the table."""

    def __init__(self, row: Ints, news: Mask, named: Ints) -> None:
        self.row = row  # the ledger's row that it speaks of, or NONE
        self.news = news  # it is to be written
        self.named = named  # the ledger's row under its run's name, or NONE
        self.names_extra = np.zeros(len(row), bool)  # it names the result at `row`, which came without a name
        self.differs = np.zeros(len(row), bool)  # it seems to be an old result, but with another value
        self.switched = np.zeros(len(row), bool)  # its unit has been seen under two variants
        self.blank = np.zeros(len(row), bool)  # it has a unit but no outcome
        self.folded = 0  # rows whose values gave way to those of their unit's last row in the table
        self.replaces = row[:0]  # rows of the ledger, whose counts these take the place of


class Matching:
    """Pairs are two rows of positions: in the table, and in the ledger."""

    def __init__(self, ledger: Ledger, rows: Rows, found: Identities, old: Old) -> None:
        self.ledger, self.runs, self.rows, self.found, self.old = ledger, ledger.runs, rows, found, old
        self.looks_old, self.taken, self.fills = np.zeros((3, len(rows.point)), bool)
        self.differs, self.counted = found.differs, ledger.settings.counted
        # What this table names itself is not what its other rows repeat.
        self.free = (self.runs.state == State.DONE) | (self.runs.state == State.FAILED)
        self.free[found.row[found.row != NONE]] = False
        self.anonymous = (self.runs.number < LABELLED) & ~self.runs.named

    def cells(self, ours: Ints, theirs: Ints, *, by_block: bool = True) -> tuple[Ints, Ints]:
        """Numbers that are equal for rows and runs of one variant, and by default of one block."""
        new, old = [self.rows.variant[ours]], [self.rows.variants[self.runs.point[theirs]]]
        if by_block:
            new, old = [*new, self.rows.block[ours]], [*old, self.runs.block[theirs]]
        return joint_codes(new, old)

    def pairs(self, ours: Ints, theirs: Ints, groups: tuple[Ints, Ints]) -> Ints:
        """Within each group: first those that are equal, then those with an equal value, then any."""
        sides = self.rows.value[ours], self.runs.value[theirs]
        shared = np.flatnonzero(~np.isnan(sides[0]).all(axis=0) & ~np.isnan(sides[1]).all(axis=0))
        blocks, counts = (
            (getattr(self.rows, x)[ours], getattr(self.runs, x)[theirs]) for x in ("block", "count")
        )

        def keys(columns: Ints) -> tuple[Ints, Ints]:
            new, old = (
                [groups[i], blocks[i], counts[i], *comparable(sides[i][:, columns]).T] for i in (0, 1)
            )
            return joint_codes(new, old)

        choices = [shared, *shared[:, None]] if len(shared) > 1 else [shared]
        pairs = paired_in_turn([*map(keys, choices), groups])
        return np.array([ours[pairs[0]], theirs[pairs[1]]])

    def agreement(self, pairs: Ints, *, rounding: bool = False) -> Agreement:
        rows, runs, held = self.rows, self.runs, self.runs.value[pairs[1]]
        if rounding and self.old != "correct":
            held = np.column_stack(list(map(rounded_like, rows.value.T, held.T)))
        value = rows.value[pairs[0]]
        same = (comparable(value) == comparable(held)) | (np.isnan(value) & np.isnan(held))
        differs, fills = agreement(self.ledger, rows, pairs[0], pairs[1], same)
        return Agreement(differs | (rows.variant[pairs[0]] != rows.variants[runs.point[pairs[1]]]), fills)

    def take(self, pairs: Ints, found_to: Agreement, *, sure: bool = True, doubted: bool = True) -> None:
        """Unless the pair is `sure`, a row that differs is new, if neither its run nor `correct` says so."""
        found, (differs, fills) = self.found, found_to
        self.differs[pairs[0]] = differs | (not sure)
        taken = (found.row[pairs[0]] != NONE) | (sure or self.old == "correct")
        ours, theirs = pairs[:, taken]
        found.row[ours], self.free[theirs] = theirs, False
        found.names_extra[ours] = self.rows.has_run[ours] & self.anonymous[theirs]
        found.news[ours] = np.where(self.differs[ours], self.old == "correct", fills[taken])
        self.looks_old[ours], self.taken[ours], self.fills[ours] = doubted, True, fills[taken]

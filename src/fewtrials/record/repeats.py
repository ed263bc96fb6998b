"""The old results among the rows that their runs do not identify."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.ledger import Ledger
from fewtrials.record.overlap import Results, comparable, find_overlap, joint_codes, paired, whole_tables
from fewtrials.record.rows import Rows
from fewtrials.record.runs import LABELLED, NONE, State
from fewtrials.record.sheets import notes_of

# What to do with rows that look old: refuse them, leave them out, let them replace, or count them all.
Old = Literal["refuse", "skip", "correct", "again"]


@dataclass(eq=False)
class Identities:
    """For each row of the table."""

    row: Ints  # the ledger's row that it speaks of, or NONE
    news: Mask  # it is to be written
    named: Ints  # the ledger's row under its run's name, or NONE
    names_extra: Mask  # it gives a name to the result at `row`, which came without one
    differs: Mask  # it seems to be an old result, but with another value
    replaces: Ints  # rows of the ledger, whose counts these take the place of


class Comparer:
    def __init__(self, ledger: Ledger, rows: Rows, found: Identities, old: Old) -> None:
        self.ledger, self.runs, self.rows, self.found, self.old = ledger, ledger.runs, rows, found, old
        self.looks_old = np.zeros(len(rows.point), bool)
        self.differs = found.differs
        # What this table names itself is not what its other rows repeat.
        self.free = (self.runs.state == State.DONE) | (self.runs.state == State.FAILED)
        self.free[found.row[found.row != NONE]] = False
        self.anonymous = (self.runs.number < LABELLED) & ~self.runs.named

    def compare(self) -> None:
        rows, found, runs = self.rows, self.found, self.runs
        filled = found.news & (rows.state != State.PENDING)
        answered = (found.row != NONE) & (runs.state[found.row] == State.CLOSED)
        self._with_stand_ins(np.flatnonzero(filled & answered & (runs.twin[found.row] != NONE)))
        unknown = (
            filled & rows.has_run & ~found.names_extra & ~self.looks_old & ((found.row == NONE) | answered)
        )
        counts = (rows.block != NONE) & (self.ledger.settings.rate is not None)
        for ours, theirs in ((unknown, self.anonymous), (filled & ~rows.has_run, np.True_)):
            self._by_cell(np.flatnonzero(ours & counts), self.free & theirs & (runs.state == State.DONE))
            self._by_chance(np.flatnonzero(ours & ~counts), np.flatnonzero(self.free & theirs))
            if rows.block_column != self.ledger.settings.block_column(self.ledger.space.names):
                # The study may hold these counts from a time when they came without their dates.
                undated = self.free & theirs & (runs.block == NONE)
                self._by_chance(np.flatnonzero(ours & counts & ~self.looks_old), np.flatnonzero(undated))
        if self.old == "refuse" and self.looks_old.any():
            raise self._doubt()
        if self.old == "correct" and not self.looks_old.any():
            require_a_match(self.ledger, rows, found)

    def _with_stand_ins(self, ours: Ints) -> None:
        """A sheet may come first without its numbers, each row standing in for any of its replicates."""
        runs, rows = self.runs, self.rows
        theirs = np.flatnonzero(self.free & self.anonymous & (runs.plan != NONE))
        if not len(ours) or not len(theirs):
            return
        new, old = self._results(ours, theirs)
        groups = (
            [runs.plan[self.found.row[ours]], rows.variant[ours]],
            [runs.plan[theirs], rows.variants[runs.point[theirs]]],
        )
        same = paired(
            *joint_codes(
                *(
                    [*group, side.cell, comparable(side.total), side.count]
                    for group, side in zip(groups, (new, old), strict=True)
                )
            )
        )
        left = [
            np.setdiff1d(np.arange(len(side)), taken)
            for side, taken in zip((ours, theirs), same, strict=True)
        ]
        mended = paired(
            *joint_codes(
                *([column[rest] for column in group] for group, rest in zip(groups, left, strict=True))
            )
        )
        if self.ledger.settings.rate:  # a split that goes on for another day mends nothing
            mended = mended[:, new.cell[left[0][mended[0]]] == old.cell[left[1][mended[1]]]]
        # Where most differ, those rows were other measurements, and these are the runs' own.
        if self.old == "correct" or same.shape[1] >= mended.shape[1]:
            self._take(
                ours[same[0]],
                theirs[same[1]],
                ours[left[0][mended[0]]],
                theirs[left[1][mended[1]]],
                doubted=mended.size > 0,
            )

    def _by_cell(self, ours: Ints, theirs: Mask) -> None:
        if not len(ours):
            return
        held = np.flatnonzero(theirs)
        new, old = self._results(ours, held)
        size = len(ours) + len(held)
        repeating, repeated = np.isin(new.cell, old.cell), np.isin(old.cell, new.cell)
        ours, new, held, old = ours[repeating], new.take(repeating), held[repeated], old.take(repeated)
        sums = [
            [np.bincount(side.cell, column, size) for column in (side.total, side.count, None)]
            for side in (new, old)
        ]
        same = (sums[0][0] == sums[1][0]) & (sums[0][1] == sums[1][1])
        single = (sums[0][2] == 1) & (sums[1][2] == 1)
        pairs = paired(new.cell, old.cell)
        pairs = pairs[:, single[new.cell[pairs[0]]]]
        agree = same[new.cell[pairs[0]]]
        self._take(
            ours[pairs[0][agree]],
            held[pairs[1][agree]],
            ours[pairs[0][~agree]],
            held[pairs[1][~agree]],
            doubted=True,
        )
        # Where a count is made of several rows, they are replaced together.
        self.looks_old[ours], self.differs[ours] = True, ~same[new.cell]
        self.found.news[ours[~single[new.cell]]] = (~same[new.cell] & (self.old == "correct"))[
            ~single[new.cell]
        ]
        if self.old == "correct":
            self.found.replaces = np.r_[self.found.replaces, held[~(same | single)[old.cell]]]

    def _by_chance(self, ours: Ints, theirs: Ints) -> None:
        if not len(ours) or not len(theirs):
            return
        rows, runs = self.rows, self.runs
        waiting = np.setdiff1d(runs.pending, self.found.row)
        loose = np.flatnonzero(~rows.has_run) if not rows.has_run[ours[0]] else ours[:0]
        awaited = 0 < len(loose) == paired(rows.variant[loose], rows.variants[runs.point[waiting]]).shape[1]
        new, old = self._results(ours, theirs, by_block=not self.ledger.settings.rate)
        overlap = find_overlap(
            new, old, runs.arrival[theirs], awaited=awaited, correcting=self.old == "correct"
        )
        same, mended = overlap.same, overlap.mended
        if not same.size and len(loose) > len(waiting) > 0:
            same = self._completed(loose, waiting, new, old, theirs)
        self._take(ours[same[0]], theirs[same[1]], ours[mended[0]], theirs[mended[1]], doubted=True)
        if not awaited:
            self._by_other_columns(np.delete(ours, np.r_[same[0], mended[0]]), theirs[self.free[theirs]])

    def _by_other_columns(self, ours: Ints, theirs: Ints) -> None:
        """Among a few values, sorted, an earlier table still shows by its days, its visitors or the like."""
        if not len(ours) or not len(theirs):
            return
        new, old = self._results(ours, theirs)
        columns, held = ([new.cell], [old.cell]), {name.casefold(): name for name in self.ledger.notes}
        for name in self.rows.table.names:
            if name.casefold() in held:
                cells, codes = self.rows.table.kept(name)
                places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
                notes = notes_of(self.ledger, held[name.casefold()])[theirs]
                columns[0].append(np.array([places[cell] for cell in cells])[codes[ours]])
                columns[1].append(np.array([places.get(note, NONE) for note in notes]))
        ours_cell, theirs_cell = joint_codes(*columns)
        same = whole_tables(
            replace(new, cell=ours_cell), replace(old, cell=theirs_cell), self.runs.arrival[theirs]
        )
        self._take(ours[same[0]], theirs[same[1]], ours[:0], theirs[:0], doubted=True)

    def _completed(self, loose: Ints, waiting: Ints, new: Results, old: Results, theirs: Ints) -> Ints:
        """A half-filled sheet that has been filled further holds the runs still out, and those answered."""
        rows, runs = self.rows, self.runs
        answered = np.flatnonzero(
            np.isin(runs.plan[theirs], runs.plan[waiting])
            & self.anonymous[theirs]
            & (runs.plan[theirs] != NONE)
        )
        if not len(answered):
            answered = np.flatnonzero(np.isin(runs.arrival[theirs], runs.arrival[waiting]))
        sheet = np.sort(rows.variants[runs.point[np.r_[waiting, theirs[answered]]]])
        part = old.take(answered)
        same = paired(
            *joint_codes(
                [new.cell, comparable(new.total), new.count], [part.cell, comparable(part.total), part.count]
            )
        )
        whole = same.shape[1] == len(answered) and np.array_equal(sheet, np.sort(rows.variant[loose]))
        return np.array([same[0], answered[same[1]]]) if whole else same[:, :0]

    def _results(self, ours: Ints, theirs: Ints, *, by_block: bool = True) -> tuple[Results, Results]:
        rows, runs = self.rows, self.runs
        cells = joint_codes(
            [rows.variant[ours], rows.block[ours] * by_block],
            [rows.variants[runs.point[theirs]], runs.block[theirs] * by_block],
        )
        return Results(cells[0], rows.total[ours], rows.count[ours]), Results(
            cells[1], runs.total[theirs], runs.count[theirs]
        )

    def _take(self, same: Ints, as_held: Ints, mended: Ints, as_mended: Ints, *, doubted: bool) -> None:
        """A row that may be mended is new unless it is to correct, or its run or its cell says otherwise."""
        found, rows = self.found, self.rows
        dated = (rows.block[mended] != NONE) & (self.runs.block[as_mended] != NONE)
        identified = (found.row[mended] != NONE) | (dated & (self.ledger.settings.rate is not None))
        taken = identified | (self.old == "correct")
        ours, theirs = np.r_[same, mended[taken]], np.r_[as_held, as_mended[taken]]
        found.row[ours], found.names_extra[ours], self.free[theirs] = theirs, rows.has_run[ours], False
        found.news[same], found.news[mended[taken]] = False, self.old == "correct"
        self.looks_old[ours], self.differs[mended] = doubted, True

    def _doubt(self) -> InputError:
        rows, settings, old = self.rows, self.ledger.settings, np.flatnonzero(self.looks_old)
        numbers = ", ".join(map(str, rows.table.row_numbers[old[:5]].tolist())) + (
            ", ..." if len(old) > 5 else ""
        )
        dated = settings.rate is not None and (rows.block[old] != NONE).all()
        what = f"are for a variant and {rows.block_column} that" if dated else "look like results that"
        told = [
            f"{len(old):,} of the {len(rows.point):,} rows of {rows.table.origin} {what} were added before "
            f"({'row' if len(old) == 1 else 'rows'} {numbers})."
        ]
        if self.differs.any():
            how = "of them differ" if dated else "may have been changed since"
            told.append(
                f"{self.differs.sum():,} {how} (row {rows.table.row_numbers[self.differs.argmax()]})."
            )
        told.append(
            "Add the table with only_new=True (--only-new) to count only the new rows, correct=True "
            "(--correct) to let it replace the old ones, or again=True (--again) to count every row."
        )
        if settings.rate and not dated:
            period = settings.block_column(self.ledger.space.names)
            told.append(f"If these are another day's counts, name the day in a column {period!r}.")
        return InputError(" ".join(told))


def require_a_match(ledger: Ledger, rows: Rows, found: Identities) -> None:
    loose = ~rows.has_run & (rows.state == State.DONE) & (found.row == NONE)
    dated = (rows.block[loose] != NONE).all() and ledger.settings.rate
    if loose.any() and not dated and not (found.row != NONE).any():
        raise InputError(
            f"In {rows.table.where(int(loose.argmax()))}: a correction needs the run that it corrects, or "
            "the rest of the table that it came in. Export the study to see each result's run."
        )

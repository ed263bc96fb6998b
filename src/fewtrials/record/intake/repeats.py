"""The old results among the rows that their runs do not identify.

Rows and held results are put into groups that speak of the same thing: by a plan, by a variant and a block,
or by the evidence of `overlap`. Within groups they are all paired and taken as `Matching` does it.
"""

from dataclasses import replace

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.intake.agreement import answering
from fewtrials.record.intake.digits import comparable
from fewtrials.record.intake.matching import Identities, Matching
from fewtrials.record.intake.overlap import Results, find_overlap, whole_tables
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import apart_from, joint_codes, paired
from fewtrials.record.runs import NONE, State
from fewtrials.remedies import Remedy


class Comparer(Matching):
    def compare(self) -> None:
        rows, found, runs = self.rows, self.found, self.runs
        filled = found.news & (rows.state != State.PENDING)
        answered = (found.row != NONE) & (runs.state[found.row] == State.CLOSED)
        self._by_plan(np.flatnonzero(filled & answered & (runs.twin[found.row] != NONE)))
        unknown = filled & rows.has_run & ~self.taken & ((found.row == NONE) | answered)
        counts = (rows.block != NONE) & self.counted
        for ours, theirs in ((unknown, self.anonymous), (filled & ~rows.has_run, np.True_)):
            self._by_cell(np.flatnonzero(ours & counts), self.free & theirs & (runs.state == State.DONE))
            self._by_evidence(ours & ~counts, self.free & theirs)
            if rows.block_column != self.ledger.settings.block_column(self.ledger.space.names):
                # The study may hold these counts from a time when they came without their dates.
                self._by_evidence(ours & counts & ~self.looks_old, self.free & theirs & (runs.block == NONE))
        # A sheet that is as it was, with more of its cells filled, leaves nothing to ask.
        if self.old == "refuse" and self.looks_old.any() and (self.differs.any() or not self.fills.any()):
            raise self._doubt()
        if self.old == "correct" and not self.looks_old.any():
            require_a_match(self.ledger, rows, found)

    def _by_plan(self, ours: Ints) -> None:
        """A sheet may come first without its numbers, each row standing in for any of its replicates."""
        runs, rows = self.runs, self.rows
        theirs = np.flatnonzero(self.free & self.anonymous & (runs.plan != NONE))
        if not len(ours) or not len(theirs):
            return
        own = self.found.row[ours]
        # A split that goes on for another day mends nothing.
        groups = joint_codes(
            [runs.plan[own], rows.variant[ours], rows.block[ours] * self.counted],
            [runs.plan[theirs], rows.variants[runs.point[theirs]], runs.block[theirs] * self.counted],
        )
        found_to = self._agreement(pairs := self._pairs(ours, theirs, groups))
        # Where most differ, those rows were other measurements, and these are the runs' own.
        if self.old == "correct" or 2 * found_to.differs.sum() <= pairs.shape[1]:
            self._take(pairs, found_to, doubted=bool(found_to.differs.any()))

    def _by_cell(self, ours: Ints, held: Mask) -> None:
        if not len(ours):
            return
        rows, runs, theirs = self.rows, self.runs, np.flatnonzero(held)
        new, old = self._cells(ours, theirs)
        size = len(ours) + len(theirs)
        single = (np.bincount(new, minlength=size) == 1) & (np.bincount(old, minlength=size) == 1)
        pairs = self._pairs(ours[single[new]], theirs[single[old]], (new[single[new]], old[single[old]]))
        self._take(pairs, self._agreement(pairs))

        # Where a count is made of several rows, they are compared by their sums and replaced together.
        shared, same = np.zeros(size, bool), np.ones(size, bool)
        for column in range(len(runs.columns)):
            sides = (
                (new, rows.value[ours, column], rows.count[ours]),
                (old, runs.value[theirs, column], runs.count[theirs]),
            )
            sums = [
                [np.bincount(c, x, size) for x in (np.nan_to_num(v), ~np.isnan(v) * n)] for c, v, n in sides
            ]
            given, known = (np.bincount(cell, ~np.isnan(value), size) > 0 for cell, value, _ in sides)
            shared |= given & known
            same &= ~given | np.isclose(sums[0], sums[1], rtol=1e-12, atol=0).all(axis=0)
        whole = shared & ~single
        ours, new = ours[whole[new]], new[whole[new]]
        self.looks_old[ours], self.differs[ours] = True, ~same[new]
        self.found.news[ours] = ~same[new] & (self.old == "correct")
        if self.old == "correct":
            self.found.replaces = np.r_[self.found.replaces, theirs[(whole & ~same)[old]]]

    def _by_evidence(self, candidates: Mask, held: Mask) -> None:
        """Each outcome is tried in turn, the one with the most values first."""
        if not candidates.any() or not held.any():
            return
        rows, runs, columns = self.rows, self.runs, range(len(self.ledger.settings.measured))
        waiting, loose = apart_from(runs.pending, self.found.row), np.flatnonzero(~rows.has_run)
        loose = loose[: 0 if rows.has_run[candidates].any() else None]
        answers = (
            answering(self.ledger.space, rows, loose, runs.point[waiting]).shape[1] if len(waiting) else 0
        )
        awaited = 0 < len(loose) == answers
        for column in sorted(columns, key=lambda column: -len(np.unique(rows.value[:1000, column]))):
            ours, theirs = (
                np.flatnonzero(among & (~np.isnan(side.value[:, column]) | (side.mark[:, column] != 0)))
                for among, side in ((candidates, rows), (held, runs))
            )
            if not len(ours) or not len(theirs) or self._answered(ours, column):
                continue
            new, old = self._results(
                ours, theirs, column, by_block=self.ledger.settings.block is not None and not self.counted
            )
            overlap = find_overlap(
                new, old, runs.arrival[theirs], awaited=awaited, correcting=self.old == "correct"
            )
            same = overlap.same
            if not same.size and len(loose) > len(waiting) == answers > 0:
                same = self._completing(len(loose) - answers, waiting, new, old, theirs)
            if self._take_equal(ours, theirs, same, new, column):
                self._take_mended(ours, theirs, overlap.mended, new, old)
            ours, theirs = ours[~self.taken[ours] & ~self.differs[ours]], theirs[self.free[theirs]]
            if not awaited and len(ours) and len(theirs):
                new, old = self._with_other_columns(ours, theirs, column)
                self._take_equal(ours, theirs, whole_tables(new, old, runs.arrival[theirs]), new, column)

    def _answered(self, ours: Ints, column: int) -> bool:
        return bool(
            self.taken[ours].all() and not np.isnan(self.runs.value[self.found.row[ours], column]).any()
        )

    def _take_equal(self, ours: Ints, theirs: Ints, same: Ints, new: Results, column: int) -> bool:
        """Rows that tie in this outcome are told apart by the others. False where those deny the match."""
        if not same.size:
            return False
        pairs, several = np.array([ours[same[0]], theirs[same[1]]]), len(self.runs.columns) > 1
        if several:
            self._leave_out_held(pairs[:, self.taken[pairs[0]] & self.free[pairs[1]]], column)
            groups = joint_codes(*[[new.cell, comparable(new.total), new.count]] * 2)[0]
            left, free = ~self.taken[ours], self.free[pairs[1]]
            pairs = self._pairs(ours[left], pairs[1, free], (groups[left], groups[same[0, free]]))
        differs = self._agreement(pairs, rounding=True).differs & several
        if self.taken[ours].any():  # a finer outcome has found the old rows, so these are mere ties
            pairs = pairs[:, ~differs]
        elif len(ours) > pairs.shape[1] < 2 * differs.sum():
            return False  # an outcome without noise, such as a cost, recurs wherever a variant does
        self._take(pairs, self._agreement(pairs, rounding=True))
        return True

    def _leave_out_held(self, pairs: Ints, column: int) -> None:
        """Another outcome has found these rows. If this one came as a run of its own, it has counted."""
        own, held = self.runs.value[self.found.row[pairs[0]]], self.runs.value[pairs[1]]
        ours = pairs[0, (np.isnan(own) | np.isnan(held)).all(axis=1)]
        self.rows.value[ours, column], self.rows.mark[ours, column] = np.nan, 0
        self.fills[ours] = self._agreement(np.array([ours, self.found.row[ours]])).fills
        self.found.news[ours] &= self.fills[ours] | self.differs[ours]

    def _take_mended(self, ours: Ints, theirs: Ints, mended: Ints, new: Results, old: Results) -> None:
        """Another row of the variant goes first if it has the old one's other outcomes."""
        mended = mended[:, ~self.taken[ours[mended[0]]] & self.free[theirs[mended[1]]]]
        pairs = np.array([ours[mended[0]], theirs[mended[1]]])
        if mended.size and len(self.runs.columns) > 1:
            rivals = apart_from(np.flatnonzero(~self.taken[ours]), mended[0])
            cells = np.r_[old.cell[mended[1]], new.cell[rivals]], old.cell[mended[1]]
            pairs = self._pairs(np.r_[pairs[0], ours[rivals]], pairs[1], cells)
        self._take(pairs, self._agreement(pairs), sure=False)

    def _with_other_columns(self, ours: Ints, theirs: Ints, column: int) -> tuple[Results, Results]:
        """Among a few values, sorted, an earlier table still shows by its days, its visitors or the like."""
        new, old = self._results(ours, theirs, column)
        columns, held = ([new.cell], [old.cell]), {name.casefold(): name for name in self.ledger.notes}
        for name in self.rows.table.names:
            if name.casefold() in held:
                cells, codes = self.rows.table.kept(name)
                places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
                notes = self.ledger.note(held[name.casefold()])[theirs]
                columns[0].append(np.array([places[cell] for cell in cells])[codes[ours]])
                columns[1].append(np.array([places.get(note, NONE) for note in notes]))
        new_cell, old_cell = joint_codes(*columns)
        return replace(new, cell=new_cell), replace(old, cell=old_cell)

    def _completing(self, spare: int, waiting: Ints, new: Results, old: Results, theirs: Ints) -> Ints:
        """A half-filled sheet that has been filled further holds the runs still out, and those answered."""
        runs = self.runs
        of_plan = np.isin(runs.plan[theirs], runs.plan[waiting]) & (runs.plan[theirs] != NONE)
        if not len(answered := np.flatnonzero(of_plan & self.anonymous[theirs])):
            answered = np.flatnonzero(np.isin(runs.arrival[theirs], runs.arrival[waiting]))
        same = paired(
            *joint_codes(*([x.cell, comparable(x.total), x.count] for x in (new, old.take(answered))))
        )
        return (
            np.array([same[0], answered[same[1]]]) if same.shape[1] == len(answered) == spare else same[:, :0]
        )

    def _cells(self, ours: Ints, theirs: Ints, *, by_block: bool = True) -> tuple[Ints, Ints]:
        rows, runs = self.rows, self.runs
        return joint_codes(
            [rows.variant[ours], rows.block[ours] * by_block],
            [rows.variants[runs.point[theirs]], runs.block[theirs] * by_block],
        )

    def _results(
        self, ours: Ints, theirs: Ints, column: int, *, by_block: bool = True
    ) -> tuple[Results, Results]:
        rows, runs, (new, old) = self.rows, self.runs, self._cells(ours, theirs, by_block=by_block)
        if not self.ledger.settings.measured[column].rate:  # a mean is known by its digits, as a run is
            return (
                Results(new, rows.value[ours, column], np.ones_like(new)),
                Results(old, runs.value[theirs, column], np.ones_like(old)),
            )
        return (
            Results(new, rows.value[ours, column], rows.count[ours]),
            Results(old, runs.value[theirs, column], runs.count[theirs]),
        )

    def _doubt(self) -> InputError:
        rows, settings, old = self.rows, self.ledger.settings, np.flatnonzero(self.looks_old)
        numbers = ", ".join(map(str, rows.table.row_numbers[old[:5]].tolist())) + (
            ", ..." if len(old) > 5 else ""
        )
        dated = self.counted and (rows.block[old] != NONE).all()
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
        told.append(str(Remedy.OLD_ROWS))
        if self.counted and not dated:
            period = settings.block_column(self.ledger.space.names)
            told.append(f"If these are another day's counts, name the day in a column {period!r}.")
        return InputError(" ".join(told), choices=[{"only_new": True}, {"correct": True}, {"again": True}])


def require_a_match(ledger: Ledger, rows: Rows, found: Identities) -> None:
    loose = ~rows.has_run & (rows.state == State.DONE) & (found.row == NONE)
    dated = (rows.block[loose] != NONE).all() and ledger.settings.counted
    if loose.any() and not dated and not (found.row != NONE).any():
        raise InputError(
            f"In {rows.table.where(int(loose.argmax()))}: a correction needs the run that it corrects, or "
            "the rest of the table that it came in. Export the study to see each result's run."
        )

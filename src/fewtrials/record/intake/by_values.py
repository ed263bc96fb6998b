"""Old results among rows that nothing but their values can identify.

Three signs are tried in turn, each on what the last has left: ties that chance cannot explain, a sheet whose
rows are just the runs still out and those answered, and a large earlier table that recurs whole.
"""

from dataclasses import replace

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.record.intake.agreement import answering
from fewtrials.record.intake.matching import Matching
from fewtrials.record.intake.overlap import Results, find_overlap, whole_tables
from fewtrials.record.pairing import apart_from, joint_codes, paired
from fewtrials.record.runs import NONE


def match_by_values(matching: Matching, candidates: Mask, held: Mask) -> None:
    """Each outcome is tried in turn, the one with the most values first."""
    if not candidates.any() or not held.any():
        return
    rows, runs, settings = matching.rows, matching.runs, matching.ledger.settings
    waiting, loose = apart_from(runs.pending, matching.found.row), np.flatnonzero(~rows.has_run)
    if rows.has_run[candidates].any():
        loose = loose[:0]
    answers = (
        answering(matching.ledger.space, rows, loose, runs.point[waiting]).shape[1] if len(waiting) else 0
    )
    awaited, by_block = 0 < len(loose) == answers, settings.block is not None and not matching.counted
    columns = range(len(settings.measured))
    for column in sorted(columns, key=lambda column: -len(np.unique(rows.value[:1000, column]))):
        ours, theirs = (
            np.flatnonzero(among & (~np.isnan(side.value[:, column]) | (side.mark[:, column] != 0)))
            for among, side in ((candidates, rows), (held, runs))
        )
        if not len(ours) or not len(theirs) or _answered(matching, ours, column):
            continue
        new, old = results_of(matching, ours, theirs, column, by_block=by_block)
        overlap = find_overlap(
            new, old, runs.arrival[theirs], awaited=awaited, correcting=matching.old == "correct"
        )
        same = overlap.same
        if not same.size and len(loose) > len(waiting) == answers > 0:
            same = _completing(matching, len(loose) - answers, waiting, new, old, theirs)
        if _take_equal(matching, ours, theirs, same, new, column):
            _take_mended(matching, ours, theirs, overlap.mended, new, old)
        ours, theirs = ours[~matching.taken[ours] & ~matching.differs[ours]], theirs[matching.free[theirs]]
        if not awaited and len(ours) and len(theirs):
            new, old = _with_other_columns(matching, ours, theirs, column)
            _take_equal(matching, ours, theirs, whole_tables(new, old, runs.arrival[theirs]), new, column)


def _answered(matching: Matching, ours: Ints, column: int) -> bool:
    return bool(
        matching.taken[ours].all()
        and not np.isnan(matching.runs.value[matching.found.row[ours], column]).any()
    )


def _take_equal(matching: Matching, ours: Ints, theirs: Ints, same: Ints, new: Results, column: int) -> bool:
    """Rows that tie in this outcome are told apart by the others. False where those deny the match."""
    if not same.size:
        return False
    pairs, several = np.array([ours[same[0]], theirs[same[1]]]), len(matching.runs.columns) > 1
    if several:
        _leave_out_held(matching, pairs[:, matching.taken[pairs[0]] & matching.free[pairs[1]]], column)
        groups = joint_codes(new.keys, new.keys)[0]
        left, free = ~matching.taken[ours], matching.free[pairs[1]]
        pairs = matching.pairs(ours[left], pairs[1, free], (groups[left], groups[same[0, free]]))
    differs = matching.agreement(pairs, rounding=True).differs & several
    if matching.taken[ours].any():  # a finer outcome has found the old rows, so these are mere ties
        pairs = pairs[:, ~differs]
    elif len(ours) > pairs.shape[1] < 2 * differs.sum():
        return False  # an outcome without noise, such as a cost, recurs wherever a variant does
    matching.take(pairs, matching.agreement(pairs, rounding=True))
    return True


def _leave_out_held(matching: Matching, pairs: Ints, column: int) -> None:
    """Another outcome has found these rows. If this one came as a run of its own, it has counted."""
    own, held = matching.runs.value[matching.found.row[pairs[0]]], matching.runs.value[pairs[1]]
    ours = pairs[0, (np.isnan(own) | np.isnan(held)).all(axis=1)]
    matching.rows.value[ours, column], matching.rows.mark[ours, column] = np.nan, 0
    matching.fills[ours] = matching.agreement(np.array([ours, matching.found.row[ours]])).fills
    matching.found.news[ours] &= matching.fills[ours] | matching.differs[ours]


def _take_mended(
    matching: Matching, ours: Ints, theirs: Ints, mended: Ints, new: Results, old: Results
) -> None:
    """Another row of the variant goes first if it has the old one's other outcomes."""
    mended = mended[:, ~matching.taken[ours[mended[0]]] & matching.free[theirs[mended[1]]]]
    pairs = np.array([ours[mended[0]], theirs[mended[1]]])
    if mended.size and len(matching.runs.columns) > 1:
        rivals = apart_from(np.flatnonzero(~matching.taken[ours]), mended[0])
        cells = np.r_[old.cell[mended[1]], new.cell[rivals]], old.cell[mended[1]]
        pairs = matching.pairs(np.r_[pairs[0], ours[rivals]], pairs[1], cells)
    matching.take(pairs, matching.agreement(pairs), sure=False)


def _with_other_columns(matching: Matching, ours: Ints, theirs: Ints, column: int) -> tuple[Results, Results]:
    """Among a few values, sorted, an earlier table still shows by its days, its visitors or the like."""
    new, old = results_of(matching, ours, theirs, column)
    columns, held = ([new.cell], [old.cell]), {name.casefold(): name for name in matching.ledger.notes}
    for name in matching.rows.table.names:
        if name.casefold() in held:
            cells, codes = matching.rows.table.kept(name)
            places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
            notes = matching.ledger.note(held[name.casefold()])[theirs]
            columns[0].append(np.array([places[cell] for cell in cells])[codes[ours]])
            columns[1].append(np.array([places.get(note, NONE) for note in notes]))
    new_cell, old_cell = joint_codes(*columns)
    return replace(new, cell=new_cell), replace(old, cell=old_cell)


def _completing(
    matching: Matching, spare: int, waiting: Ints, new: Results, old: Results, theirs: Ints
) -> Ints:
    """A half-filled sheet that has been filled further holds the runs still out, and those answered."""
    runs = matching.runs
    of_plan = np.isin(runs.plan[theirs], runs.plan[waiting]) & (runs.plan[theirs] != NONE)
    if not len(answered := np.flatnonzero(of_plan & matching.anonymous[theirs])):
        answered = np.flatnonzero(np.isin(runs.arrival[theirs], runs.arrival[waiting]))
    same = paired(*joint_codes(new.keys, old.take(answered).keys))
    return np.array([same[0], answered[same[1]]]) if same.shape[1] == len(answered) == spare else same[:, :0]


def results_of(
    matching: Matching, ours: Ints, theirs: Ints, column: int, *, by_block: bool = True
) -> tuple[Results, Results]:
    rows, runs, (new, old) = matching.rows, matching.runs, matching.cells(ours, theirs, by_block=by_block)
    counts = rows.count[ours], runs.count[theirs]
    if not matching.ledger.settings.measured[column].rate:  # a mean is known by its digits, as a run is
        counts = np.ones_like(new), np.ones_like(old)
    return Results(new, rows.value[ours, column], counts[0]), Results(
        old, runs.value[theirs, column], counts[1]
    )

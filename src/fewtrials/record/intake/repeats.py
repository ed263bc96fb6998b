"""The old results among the rows that their runs do not identify.

A row is compared by the surest thing that it has: the plan of its run, then its variant and block if it is a
count, and only then its values. Each way forms groups, within which `Matching` pairs and takes the rows.
"""

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.intake.by_sheets import match_beside_runs, match_renamed
from fewtrials.record.intake.by_values import match_by_values
from fewtrials.record.intake.matching import OLD_CHOICES, Identities, Matching
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import joint_codes
from fewtrials.record.runs import NONE, State
from fewtrials.remedies import Remedy


def find_repeats(matching: Matching) -> None:
    rows, found, runs = matching.rows, matching.found, matching.runs
    filled = found.news & (rows.state != State.PENDING)
    answered = (found.row != NONE) & (runs.state[found.row] == State.CLOSED)
    _by_plan(matching, np.flatnonzero(filled & answered & (runs.twin[found.row] != NONE)))
    unknown = filled & rows.has_run & ~matching.taken & ((found.row == NONE) | answered)
    counts = (rows.block != NONE) & matching.counted
    for ours, theirs in ((unknown, matching.anonymous), (filled & ~rows.has_run, np.True_)):
        _by_cell(matching, np.flatnonzero(ours & counts), matching.free & theirs & (runs.state == State.DONE))
        match_by_values(matching, ours & ~counts, matching.free & theirs)
        if rows.block_column != matching.ledger.settings.block_column(matching.ledger.space.names):
            # The study may hold these counts from a time when they came without their dates.
            match_by_values(
                matching, ours & counts & ~matching.looks_old, matching.free & theirs & (runs.block == NONE)
            )
    match_renamed(matching, np.flatnonzero(unknown & (found.row == NONE) & ~matching.looks_old))
    match_beside_runs(matching, np.flatnonzero(filled & ~rows.has_run & ~counts & ~matching.taken))
    # A sheet that is as it was, with more of its cells filled, leaves nothing to ask.
    if (
        matching.old == "refuse"
        and matching.looks_old.any()
        and (matching.differs.any() or not matching.fills.any())
    ):
        raise _doubt(matching)
    if matching.old == "correct" and not matching.looks_old.any():
        require_a_match(matching.ledger, rows, found)


def _by_plan(matching: Matching, ours: Ints) -> None:
    """A sheet may come first without its numbers, each row standing in for any of its replicates."""
    runs = matching.runs
    theirs = np.flatnonzero(matching.free & matching.anonymous & (runs.plan != NONE))
    if not len(ours) or not len(theirs):
        return
    own = matching.found.row[ours]
    # A split that goes on for another day mends nothing.
    new, old = matching.cells(ours, theirs, by_block=matching.counted)
    groups = joint_codes([runs.plan[own], new], [runs.plan[theirs], old])
    found_to = matching.agreement(pairs := matching.pairs(ours, theirs, groups))
    # Where most differ, those rows were other measurements, and these are the runs' own.
    if matching.old == "correct" or 2 * found_to.differs.sum() <= pairs.shape[1]:
        matching.take(pairs, found_to, doubted=bool(found_to.differs.any()))


def _by_cell(matching: Matching, ours: Ints, held: Mask) -> None:
    if not len(ours):
        return
    rows, runs, theirs = matching.rows, matching.runs, np.flatnonzero(held)
    new, old = matching.cells(ours, theirs)
    size = len(ours) + len(theirs)
    single = (np.bincount(new, minlength=size) == 1) & (np.bincount(old, minlength=size) == 1)
    pairs = matching.pairs(ours[single[new]], theirs[single[old]], (new[single[new]], old[single[old]]))
    matching.take(pairs, matching.agreement(pairs))

    # Where a count is made of several rows, they are compared by their sums and replaced together.
    shared, same = np.zeros(size, bool), np.ones(size, bool)
    for column in range(len(runs.columns)):
        sides = (
            (new, rows.value[ours, column], rows.count[ours]),
            (old, runs.value[theirs, column], runs.count[theirs]),
        )
        sums = [[np.bincount(c, x, size) for x in (np.nan_to_num(v), ~np.isnan(v) * n)] for c, v, n in sides]
        given, known = (np.bincount(cell, ~np.isnan(value), size) > 0 for cell, value, _ in sides)
        shared |= given & known
        same &= ~given | np.isclose(sums[0], sums[1], rtol=1e-12, atol=0).all(axis=0)
    whole = shared & ~single
    ours, new = ours[whole[new]], new[whole[new]]
    matching.looks_old[ours], matching.differs[ours] = True, ~same[new]
    matching.found.news[ours] = ~same[new] & (matching.old == "correct")
    if matching.old == "correct":
        matching.found.replaces = np.r_[matching.found.replaces, theirs[(whole & ~same)[old]]]


def _doubt(matching: Matching) -> InputError:
    rows, settings, old = matching.rows, matching.ledger.settings, np.flatnonzero(matching.looks_old)
    dated = matching.counted and (rows.block[old] != NONE).all()
    what = f"are for a variant and {rows.block_column} that" if dated else "look like results that"
    told = [
        f"{len(old):,} of the {len(rows.point):,} rows of {rows.table.origin} {what} were added before "
        f"({rows.listed(old)})."
    ]
    if matching.differs.any():
        how = "of them differ" if dated else "may have been changed since"
        told.append(
            f"{matching.differs.sum():,} {how} (row {rows.table.row_numbers[matching.differs.argmax()]})."
        )
    told.append(str(Remedy.OLD_ROWS))
    choices: list[dict[str, object]] = [*OLD_CHOICES]
    period = settings.block_column(matching.ledger.space.names)
    if dated and rows.block_column != period:
        told.append(f"If {rows.block_column!r} is not the day of the counts, leave it out {Remedy.IGNORE}.")
        choices.append({"ignore": [rows.block_column]})
    if matching.counted and not dated:
        told.append(f"If these are another day's counts, name the day in a column {period!r}.")
    return InputError(" ".join(told), choices=choices)


def require_a_match(ledger: Ledger, rows: Rows, found: Identities) -> None:
    loose = ~rows.has_run & (rows.state == State.DONE) & (found.row == NONE)
    dated = (rows.block[loose] != NONE).all() and ledger.settings.counted
    if loose.any() and not dated and not (found.row != NONE).any():
        cause = (
            "a correction needs the run that it corrects, or the rest of the table that it came in. Export "
            "the study to see each result's run."
        )
        rows.table.refuse(loose, None, cause)

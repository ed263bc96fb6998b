"""Old results that are known by the numbered sheet that they came in."""

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.record.intake.by_values import results_of
from fewtrials.record.intake.digits import comparable
from fewtrials.record.intake.matching import Matching
from fewtrials.record.intake.overlap import find_overlap
from fewtrials.record.pairing import joint_codes, paired, paired_in_turn
from fewtrials.record.runs import NONE, State
from fewtrials.remedies import Remedy

# Under other names, fewer rows than this are not told from further runs.
FEWEST_RENAMED = 3
# So many rows are weighed one by one. Beyond them, a sheet must start as an earlier one did.
MOST_WEIGHED, START = 20_000, 50


def match_renamed(matching: Matching, ours: Ints) -> None:
    """Rows under runs that the study has never heard of may be a sheet that was numbered afresh."""
    rows, runs = matching.rows, matching.runs
    if len(ours) < FEWEST_RENAMED:
        return
    column = max(
        range(len(matching.ledger.settings.measured)), key=lambda c: len(set(rows.value[ours[:1000], c]))
    )
    ours = ours[~np.isnan(rows.value[ours, column])]
    theirs = np.flatnonzero(matching.free & ~matching.anonymous & ~np.isnan(runs.value[:, column]))
    if len(ours) < FEWEST_RENAMED or not len(theirs) or _is_a_tally(rows.value[ours[:START], column]):
        return
    if max(len(ours), len(theirs)) > MOST_WEIGHED:
        alike = _starting_alike(matching, ours[:START], theirs, column)
        theirs = alike if len(alike) or len(ours) > MOST_WEIGHED else theirs[-MOST_WEIGHED:]
    if not len(theirs):
        return
    new, old = results_of(matching, ours, theirs, column)
    found = find_overlap(new, old, runs.arrival[theirs], awaited=False, correcting=False, named=True)
    same, mended = (np.array([ours[pairs[0]], theirs[pairs[1]]]) for pairs in (found.same, found.mended))
    found_to = matching.agreement(same, rounding=True)
    # An outcome without noise, such as a cost, recurs wherever a variant does.
    if same.shape[1] >= FEWEST_RENAMED and 2 * found_to.differs.sum() < same.shape[1]:
        matching.take(same, found_to)
        matching.take(mended, matching.agreement(mended), sure=False)


def _is_a_tally(values: Floats) -> bool:
    """Whole numbers that count up, or round and round, have no noise to be known by."""
    return bool((values % 1 == 0).all() and len(set(np.diff(values))) <= 2)


def _starting_alike(matching: Matching, ours: Ints, theirs: Ints, column: int) -> Ints:
    """The runs of each earlier table whose first values are these rows'."""
    value, arrival = matching.runs.value[:, column], matching.runs.arrival[theirs]
    starts = np.flatnonzero(np.diff(arrival, prepend=NONE))
    starts = starts[starts + len(ours) <= len(theirs)]
    equal = value[theirs[starts[:, None] + np.arange(len(ours))]] == matching.rows.value[ours, column]
    return theirs[np.isin(arrival, arrival[starts[equal.all(axis=1)]])]


def match_beside_runs(matching: Matching, ours: Ints) -> None:
    """A sheet that is known by most of its runs is taken to have the unnumbered rows that it had before."""
    rows, runs, own = matching.rows, matching.runs, matching.found.row
    if not len(ours) or not rows.has_run.any():
        return
    own = own[rows.has_run & (own != NONE)]
    if not len(named := runs.arrival[own[runs.state[own] == State.DONE]]):
        return
    sizes = np.bincount(runs.arrival, (runs.state == State.DONE) & ~matching.anonymous)
    again = 2 * np.bincount(named, minlength=len(sizes)) > sizes
    extras = matching.free & matching.anonymous
    if len(theirs := np.flatnonzero(extras & again[runs.arrival])):
        cells = matching.cells(ours, theirs)
        values = joint_codes(*(list(comparable(x).T) for x in (rows.value[ours], runs.value[theirs])))
        both = joint_codes([cells[0], values[0]], [cells[1], values[1]])
        pairs = paired_in_turn([both, cells, values])
        pairs = np.array([ours[pairs[0]], theirs[pairs[1]]])
        differs = matching.agreement(pairs, rounding=True).differs
        for some, sure in ((pairs[:, ~differs], True), (pairs[:, differs], False)):
            matching.take(some, matching.agreement(some, rounding=True), sure=sure)
        matching.looks_old[pairs[0]] = True
    if matching.old == "correct":
        later = extras & matching.free & (runs.arrival >= named.min())
        _require_names(matching, ours[~matching.taken[ours]], np.flatnonzero(later))


def _require_names(matching: Matching, ours: Ints, theirs: Ints) -> None:
    """A row that was put under the sheet since may have been mended too, and nothing else would show it."""
    if len(ours) and len(theirs) and (pairs := paired(*matching.cells(ours, theirs))).size:
        row, own = int(ours[pairs[0, 0]]), theirs[pairs[1, :1]]
        name, held = matching.runs.names(own)[0], matching.ledger.in_words(int(own[0]))
        cause = (
            f"this row has no run. If it corrects {name}, which is {held}, write {name} as its run. If it is "
            f"a new result, add the table {Remedy.AGAIN} as well."
        )
        raise matching.rows.table.refusal(row, None, cause, [{"again": True}])

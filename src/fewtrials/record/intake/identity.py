"""Which rows of a table are results that the study already holds.

A result is known by its run; a count by its variant and block; and a row with neither is compared with what
is already counted.
"""

from collections.abc import Sequence

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.intake.agreement import agreement, strayed
from fewtrials.record.intake.digits import same_value
from fewtrials.record.intake.matching import Identities, Matching, Old
from fewtrials.record.intake.repeats import find_repeats, require_a_match
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import apart_from, paired, turns
from fewtrials.record.points import as_typed
from fewtrials.record.runs import LABELLED, NONE, State
from fewtrials.record.settings import RUN
from fewtrials.remedies import Remedy
from fewtrials.tables.forms import LONGEST_WHOLE, factorize


def identify(ledger: Ledger, rows: Rows, old: Old, correct: bool) -> Identities:
    """`correct` lets a row replace the result of its own run."""
    named = _named(ledger, rows, correct)
    runs, known = ledger.runs, named.copy()
    at = np.flatnonzero(named != NONE)
    known[at] = runs.holding(named[at])
    found = Identities(known, _first_of_each_run(ledger, rows), named)
    _compare_with_own_run(ledger, rows, found, correct)
    if old != "again" and runs.size:
        find_repeats(Matching(ledger, rows, found, old))
    elif old == "correct":
        require_a_match(ledger, rows, found)
    if ledger.settings.evaluates:
        _supersede_failures(ledger, rows, found)
    return found


def _supersede_failures(ledger: Ledger, rows: Rows, found: Identities) -> None:
    """A variant meets an example once. So a score takes the place of a failure, which never comes back."""
    runs, loose = ledger.runs, found.news & ~rows.has_run & (found.row == NONE)
    failed = apart_from(np.flatnonzero(runs.state == State.FAILED), found.row[found.news])
    scored = np.flatnonzero(loose & (rows.state == State.DONE))
    ours, theirs = paired(rows.variant[scored], rows.variants[runs.point[failed]])
    found.row[scored[ours]] = failed[theirs]

    decided = np.zeros(len(rows.points), bool)
    decided[rows.variants[runs.point[(runs.state == State.DONE) | (runs.state == State.FAILED)]]] = True
    decided[rows.variant[found.news & (rows.state == State.DONE)]] = True
    failing = np.flatnonzero(loose & (rows.state == State.FAILED))
    found.news[failing[decided[rows.variant[failing]] | (turns(rows.variant[failing]) > 0)]] = False


def _named(ledger: Ledger, rows: Rows, correct: bool) -> Ints:
    """With counts, one split may serve for several days, and each further day is a run of its own."""
    runs, given = ledger.runs, np.flatnonzero(rows.has_run)
    named = np.full(len(rows.point), NONE)
    named[given] = runs.find(rows.number[given], rows.labels_of(given))
    dated = given[rows.block[given] != NONE]
    if not ledger.settings.counted or not len(dated):
        return named
    _, firsts, run = np.unique(_run_keys(rows, dated), return_index=True, return_inverse=True)
    own, held = rows.block[dated[firsts]][run], np.flatnonzero(named[dated] != NONE)
    known = runs.holding(named[dated[held]])
    done = runs.state[known] == State.DONE
    own[held[done]] = np.where(runs.block[known] == NONE, rows.block[dated[held]], runs.block[known])[done]
    further = rows.block[dated] != own
    if correct:  # the same counts under another day: it is the day that is being corrected
        alone = np.bincount(run)[run[held]] == 1
        same = runs.value[known, 0] == rows.value[dated[held], 0]
        same &= runs.count[known] == rows.count[dated[held]]
        further[held[done & alone & same]] = False
    for row in (moved := dated[further]).tolist():
        rows.labels[row] = f"{rows.name(row)}@{rows.blocks[rows.block[row]]}"
    rows.number[moved] = LABELLED
    named[moved] = runs.find(rows.number[moved], rows.labels_of(moved))
    return named


def _run_keys(rows: Rows, given: Ints) -> Ints:
    keys, labelled = rows.number[given], rows.number[given] == LABELLED
    if labelled.any():
        keys[labelled] = factorize(rows.labels_of(given))[1] + 10**LONGEST_WHOLE
    return keys


def _first_of_each_run(ledger: Ledger, rows: Rows) -> Mask:
    """A run that is in the table twice counts once, and must say the same. A blank gives way to a result."""
    # A summary that was skipped, or that sums up nothing, is no run to wait for.
    empty = rows.without_sd | ((rows.count == 0) & (ledger.settings.count is not None))
    news: Mask = ~empty | (rows.state != State.PENDING)
    given = np.flatnonzero(rows.has_run & news)
    keys = _run_keys(rows, given)
    if (np.diff(keys) > 0).all():
        return news
    order = np.argsort(np.array([2, 0, 1])[rows.state[given]], kind="stable")
    _, firsts, run = np.unique(keys[order], return_index=True, return_inverse=True)
    again, first = given[order], given[order[firsts[run]]]
    again, first = again[again != first], first[again != first]
    said = ~np.isnan(rows.value[again]) | (rows.mark[again] != 0)
    row, column = np.nonzero(said & np.isnan(rows.value[first]) & (rows.mark[first] == 0))
    for cells in (rows.value, rows.mark):
        cells[first[row], column] = cells[again[row], column]
    equal = same_value(rows.value[first], rows.value[again]) & (rows.mark[first] == rows.mark[again])
    agree = (equal | ~said).all(axis=1) & (rows.point[first] == rows.point[again])
    for whole in (rows.count, rows.block):
        agree &= (whole[first] == whole[again]) | (rows.state[again] != State.DONE)
    if not agree.all():
        raise _conflict(rows, int(again[~agree].min()), "is in this table twice, with different results")
    news[again] = False
    return news


def _compare_with_own_run(ledger: Ledger, rows: Rows, found: Identities, correct: bool) -> None:
    runs, at = ledger.runs, np.flatnonzero((found.row != NONE) & found.news)
    known = found.row[at]
    done, said = runs.state[known] == State.DONE, rows.state[at] != State.PENDING
    differs, fills = agreement(ledger, rows, at, known)
    # An outcome that comes later is often written on a fresh copy of the plan.
    as_planned = done & fills & (runs.plan[known] != NONE) & (rows.point[at] == runs.planned[known])
    rows.move(at[as_planned], runs.point[known[as_planned]])
    moved = rows.point[at] != runs.point[known]
    found.news[at] = said & (differs | fills | moved | (runs.state[known] == State.CLOSED))
    if correct:
        return
    elsewhere = strayed(ledger.space, rows, rows.point[at], runs.point[known])
    elsewhere &= ~done | said | ledger.space.within(rows.points[runs.point[known]])
    remedy = f"To correct it, add the table {Remedy.CORRECT}"
    choices: list[dict[str, object]] = [{"correct": True}]
    decided = done | runs.corrected[known]
    if (faults := np.flatnonzero(elsewhere | (decided & said & (differs | moved)))).size:
        row, own = int(at[faults[0]]), int(known[faults[0]])
        if len(faults) > 1:
            choices.append({"ignore": [RUN]})
            remedy = (
                f"In all, {len(faults):,} rows differ from their runs. If the table has a numbering of its "
                f"own, leave that out {Remedy.IGNORE_RUN}. To replace what the study holds, add "
                f"the table {Remedy.CORRECT}"
            )
        if moved[faults[0]]:
            recorded, given = (
                as_typed(ledger.space.describe(rows.points[point]))
                for point in (runs.point[own], rows.point[row])
            )
            raise _conflict(rows, row, f"is {recorded}, but this row has {given}. {remedy}", choices)
        held, given = ledger.in_words(own), rows.in_words(ledger.settings, row)
        raise _conflict(
            rows, row, f"was already added as {held}, but this row says {given}. {remedy}", choices
        )


def _conflict(rows: Rows, row: int, cause: str, choices: Sequence[dict[str, object]] = ()) -> InputError:
    told = f"run {rows.name(row)} {cause}. If this is another measurement, clear its run cell."
    return rows.table.refusal(row, None, told, choices)

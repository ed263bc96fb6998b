"""Which rows of a table are results that the study already holds.

A result is known by its run; a count by its variant and block; and a row with neither is compared with what
is already counted.
"""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.ledger import Ledger
from fewtrials.record.repeats import Comparer, Identities, Old, require_a_match
from fewtrials.record.rows import Rows
from fewtrials.record.runs import LABELLED, NONE, State

# A float32 keeps so many digits; JSON and a spreadsheet's CSV file keep a few more.
FEWEST_DIGITS_KEPT = 7


def identify(ledger: Ledger, rows: Rows, old: Old, correct: bool) -> Identities:
    """`correct` lets a row replace the result of its own run."""
    named = _named(ledger, rows, correct)
    runs, known = ledger.runs, named.copy()
    at = np.flatnonzero(named != NONE)
    known[at] = runs.holding(named[at])
    names_extra, differs = np.zeros((2, len(known)), bool)
    found = Identities(known, _first_of_each_run(ledger, rows), named, names_extra, differs, known[:0])
    _compare_with_own_run(ledger, rows, found, correct)
    if old != "again" and runs.size:
        Comparer(ledger, rows, found, old).compare()
    elif old == "correct":
        require_a_match(ledger, rows, found)
    return found


def _named(ledger: Ledger, rows: Rows, correct: bool) -> Ints:
    """In a rate study one split may serve for several days, and each further day is a run of its own."""
    runs, given = ledger.runs, np.flatnonzero(rows.has_run)
    named = np.full(len(rows.point), NONE)
    named[given] = runs.find(rows.number[given], rows.labels_of(given))
    dated = given[rows.block[given] != NONE]
    if not ledger.settings.rate or not len(dated):
        return named
    _, firsts, run = np.unique(_run_keys(rows, dated), return_index=True, return_inverse=True)
    own, held = rows.block[dated[firsts]][run], np.flatnonzero(named[dated] != NONE)
    known = runs.holding(named[dated[held]])
    done = runs.state[known] == State.DONE
    own[held[done]] = np.where(runs.block[known] == NONE, rows.block[dated[held]], runs.block[known])[done]
    further = rows.block[dated] != own
    if correct:  # the same counts under another day: it is the day that is being corrected
        alone = np.bincount(run)[run[held]] == 1
        further[
            held[
                done
                & alone
                & (runs.total[known] == rows.total[dated[held]])
                & (runs.count[known] == rows.count[dated[held]])
            ]
        ] = False
    for row in (moved := dated[further]).tolist():
        rows.labels[row] = f"{rows.name(row)}@{rows.blocks[rows.block[row]]}"
    rows.number[moved] = LABELLED
    named[moved] = runs.find(rows.number[moved], rows.labels_of(moved))
    return named


def _run_keys(rows: Rows, given: Ints) -> Ints:
    keys, labelled = rows.number[given], rows.number[given] == LABELLED
    if labelled.any():
        keys[labelled] = np.unique(rows.labels_of(given), return_inverse=True)[1] + 10**15
    return keys


def _first_of_each_run(ledger: Ledger, rows: Rows) -> Mask:
    """A run that is in the table twice counts once, and must say the same. A blank gives way to a result."""
    news, given = np.ones(len(rows.point), bool), np.flatnonzero(rows.has_run)
    keys = _run_keys(rows, given)
    if (np.diff(keys) > 0).all():
        return news
    order = np.argsort(np.array([2, 0, 1])[rows.state[given]], kind="stable")
    _, firsts, run = np.unique(keys[order], return_index=True, return_inverse=True)
    again, first = given[order], given[order[firsts[run]]]
    again, first = again[again != first], first[again != first]
    agree = _same_value(rows.total[first], rows.total[again]) & (rows.state[first] == rows.state[again])
    for column in (rows.count, rows.block, rows.limit):
        agree &= column[first] == column[again]
    agree = (agree | (rows.state[again] == State.PENDING)) & (rows.point[first] == rows.point[again])
    if not agree.all():
        raise _conflict(rows, int(again[~agree].min()), "is in this table twice, with different results")
    news[again] = False
    return news


def _compare_with_own_run(ledger: Ledger, rows: Rows, found: Identities, correct: bool) -> None:
    runs, at = ledger.runs, np.flatnonzero((found.row != NONE) & found.news)
    known = found.row[at]
    done, moved = runs.state[known] == State.DONE, rows.point[at] != runs.point[known]
    same = (rows.state[at] == runs.state[known]) & ~moved & _same_value(runs.total[known], rows.total[at])
    same &= ~done | ((rows.count[at] == runs.count[known]) & (rows.limit[at] == runs.limit[known]))
    same &= ~done | (rows.block[at] == runs.block[known]) | (runs.block[known] == NONE)
    found.news[at] = ~same & (rows.state[at] != State.PENDING)
    if correct:
        return
    # A setting may miss its plan, but one that has become another candidate is more likely a slip.
    elsewhere = rows.variants[rows.point[at]] != rows.variants[runs.point[known]]
    elsewhere[elsewhere] = ledger.space.within(rows.points[rows.point[at[elsewhere]]])
    elsewhere &= (
        ~done | (rows.state[at] != State.PENDING) | ledger.space.within(rows.points[runs.point[known]])
    )
    remedy = "To correct it, add the table with correct=True (--correct)"
    # A result that was taken back as failed does not return with its old sheet.
    decided = done | np.isin(known, list(ledger.replaced))
    if (faults := np.flatnonzero(elsewhere | (decided & found.news[at]))).size:
        row, own = int(at[faults[0]]), int(known[faults[0]])
        if len(faults) > 1:
            remedy = (
                f"In all, {len(faults):,} rows differ from their runs. If the table has a numbering of its "
                "own, leave that out with ignore='run' (--ignore run). To replace what the study holds, add "
                "the table with correct=True (--correct)"
            )
        if moved[faults[0]]:
            recorded, given = (
                _levels(ledger, rows.points[point]) for point in (runs.point[own], rows.point[row])
            )
            raise _conflict(rows, row, f"is {recorded}, but this row has {given}. {remedy}")
        cause = (
            f"was already added as {ledger.written_row(own)}, but this row says {rows.written(ledger, row)}"
        )
        raise _conflict(rows, row, f"{cause}. {remedy}")


def _same_value(known: Floats, given: Floats) -> Mask:
    """Equal, or a decimal that has been rounded to fewer digits."""
    same: Mask = (np.abs(known - given) <= 1e-14 * np.abs(known)) | (np.isnan(known) & np.isnan(given))
    for row in np.flatnonzero(
        ~same & (np.abs(known - given) <= 1e-6 * np.abs(known)) & (given % 1 != 0)
    ).tolist():
        same[row] = any(
            float(f"{known[row]:.{digits}g}") == given[row] for digits in range(FEWEST_DIGITS_KEPT, 15)
        )
    return same


def _levels(ledger: Ledger, point: Floats) -> str:
    return ", ".join(f"{name}={level}" for name, level in ledger.space.describe(point).items())


def _conflict(rows: Rows, row: int, cause: str) -> InputError:
    return InputError(
        f"In {rows.table.where(row)}: run {rows.name(row)} {cause}. "
        "If this is another measurement, clear its run cell."
    )

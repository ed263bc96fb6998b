"""A user's table of results, checked against the study: one journal entry, or refused whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.agreement import agreement, answering, merge, strayed
from fewtrials.record.counts import refuse_pooled_days, refuse_running_totals
from fewtrials.record.identity import identify
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.limits import require_tractable
from fewtrials.record.periods import wants_a_period
from fewtrials.record.points import points_to_json
from fewtrials.record.repeats import Identities, Old
from fewtrials.record.rows import Rows, read_names, read_rows
from fewtrials.record.runs import LABELLED, NONE, State
from fewtrials.record.settings import OUR_COLUMNS, RUN
from fewtrials.record.totals import Totals, totals_entry
from fewtrials.record.units import BLANK, identify_units, read_units
from fewtrials.tables.table import Table


@dataclass(frozen=True)
class Taken:
    """What a table came to, in rows."""

    added: int
    corrected: int
    updated: int  # units whose later row has taken the place of an earlier one
    completed: int  # results that have gained an outcome
    failed: int
    known: int  # already counted
    passed_over: int  # left out as old, though they differ from what is held
    in_doubt: int  # added, though they may be old rows that were changed
    replaced: int  # earlier counts that gave way together to the table's own for their variant and block
    pending: int  # runs still out afterwards
    off_grid: int
    beyond_limit: int
    second_answers: int  # to runs that a row without a number had already answered
    switched: Ints  # the numbers of the rows whose unit has been seen under two variants
    blank: Ints  # of those with a unit but no outcome
    without_sd: Ints  # of those in which a mean was skipped
    wants_a_period: bool
    read_as_counts: tuple[str, ...]  # guardrails beside a rate, when they first come
    kept: tuple[str, ...]  # the user's other columns
    left_out: tuple[str, ...]
    restarted: bool  # a proof's evidence had to start again


def results_entry(
    ledger: Ledger, table: Table, old: Old, correct: bool, cumulative: bool | None
) -> tuple[Body | None, Taken | Totals]:
    settings, runs, rows = ledger.settings, ledger.runs, read_rows(ledger, table)
    ours = {RUN, *ledger.space.names, *settings.result_columns, rows.block_column}
    others = [name for name in table.names if name not in ours and not (RUN in table and name in OUR_COLUMNS)]
    if settings.unit:
        units, key = read_units(ledger, rows)
        found, switched = identify_units(ledger, rows, units, old)
    elif not cumulative:
        found, switched = identify(ledger, rows, old, correct), np.zeros(0, np.int64)
    elif settings.trials and old != "again":
        return totals_entry(ledger, rows, others)
    else:
        raise InputError(
            "Running totals count once, so leave out again."
            if settings.trials
            else "Running totals need a study of counts, with rate=(successes, trials) or count= and sd=. "
            "For exports that repeat their users, make it with unit=."
        )
    answers = _answers(ledger, rows, found)
    found.news &= (answers == NONE) | (rows.state != State.PENDING)
    filled, news = rows.state != State.PENDING, np.flatnonzero(found.news)
    held = news[found.row[news] != NONE]
    known = found.row[held]
    was = runs.state[known]
    revised = (was == State.DONE) & (
        agreement(ledger, rows, held, known).differs | (rows.point[held] != runs.point[known])
    )
    merge(ledger, rows, held, known)
    done = news[rows.state[news] == State.DONE]

    if settings.traffic:
        refuse_pooled_days(ledger, rows, done, others)
    if (
        settings.trials
        and cumulative is None
        and not _as_planned(ledger, rows, done, np.maximum(found.row, answers)[done])
    ):
        refuse_running_totals(ledger, rows, done, np.r_[known, found.replaces])
    if rows.blocks or settings.traffic:
        require_tractable(ledger.space, settings, int(rows.variants.max(initial=0)) + 1, rows.blocks)

    body = _rows_body(ledger, rows, found, news, answers[news])
    moved = strayed(ledger.space, rows, rows.point[held], runs.point[known])
    corrects = bool(revised.any() or moved.any() or len(found.replaces))
    if settings.unit:
        corrects &= settings.model != "auto"  # a later row is no correction, but a proof has used the earlier
        body |= {"unit": units[news], "switched": np.searchsorted(news, switched)}
        body |= {} if ledger.unit_key else {"unit_key": key}
    extras = {"corrects": corrects, "ramps": cumulative is False and not ledger.ramps}
    body |= {name: True for name, holds in extras.items() if holds} | _naming(rows, found)
    completed = known[(was == State.DONE) & ~revised]
    body |= {name: rows for name, rows in (("replaces", found.replaces), ("filled", completed)) if len(rows)}
    # A row for each visitor may hold personal data.
    private = bool(settings.rate or settings.unit)
    kept = [] if private else [name for name in others if not table.says(name, "").all()]
    body |= _notes(ledger, table, kept, found, news)

    closed = int((was == State.PENDING).sum() + (answers[news] != NONE).sum())
    again = rows.state[held[was == State.DONE]]
    guardrails = [
        x.name
        for x in settings.measured[1:]
        if x.rate and x.name in table and not (runs.state == State.DONE).any()
    ]
    taken = Taken(
        added=len(done) - int((again == State.DONE).sum()),
        corrected=0 if settings.unit else int(revised.sum()),
        updated=int(revised.sum()) if settings.unit else 0,
        completed=len(completed),
        failed=int((rows.state[news] == State.FAILED).sum() - (again == State.FAILED).sum()),
        known=int((filled & ~found.news & ~found.differs).sum()),
        passed_over=int((found.differs & ~found.news).sum()),
        in_doubt=int(found.differs[news].sum()) if old == "skip" else 0,
        replaced=len(found.replaces),
        pending=len(runs.pending) - closed + int((~filled[news]).sum()),
        off_grid=int((~ledger.space.within(rows.points))[rows.point[done]].sum()),
        beyond_limit=int((np.abs(rows.mark[np.setdiff1d(news, held[was == State.DONE], True)]) == 1).sum()),
        second_answers=int(((was == State.CLOSED) & (runs.twin[known] != NONE)).sum()),
        switched=table.row_numbers[switched],
        blank=table.row_numbers[~filled & (units != BLANK)] if settings.unit else switched,
        wants_a_period=wants_a_period(
            rows.blocks, settings, len(done) + int((runs.state == State.DONE).sum())
        ),
        read_as_counts=tuple(guardrails),
        without_sd=table.row_numbers[rows.without_sd],
        kept=tuple(kept),
        left_out=tuple(others) if private else (),
        restarted=corrects and ledger.has_evidence,
    )
    return body if len(news) or "naming" in body or "amended" in body else None, taken


def _answers(ledger: Ledger, rows: Rows, found: Identities) -> Ints:
    """The run still out that each new row without a number stands in for, or NONE.

    The table may be sorted by outcome, so chance picks both the rows and the runs. Runs that were planned
    with the same results in hand are alike in that; those planned earlier go first.
    """
    runs, answers = ledger.runs, np.full(len(rows.point), NONE)
    waiting = runs.pending
    if not len(waiting) or rows.has_run.all():
        return answers
    rng = np.random.default_rng([ledger.settings.seed, ledger.mark.sequence])
    waiting = rng.permutation(np.setdiff1d(waiting, found.row[found.row != NONE]))
    results_before = np.searchsorted(np.unique(runs.arrival), [*(plan["entry"] for plan in ledger.plans), 0])
    waiting = waiting[np.argsort(results_before[runs.plan[waiting]], kind="stable")]
    loose = np.flatnonzero(~rows.has_run & found.news & (found.row == NONE))
    if ledger.settings.traffic and not ledger.settings.trials:  # any one unit of a variant answers its split
        loose = loose[np.argsort(rows.state[loose] == State.PENDING, kind="stable")][::-1]
        firsts = np.full(len(rows.points), NONE)
        firsts[rows.point[loose]] = loose
        loose = firsts[firsts != NONE]
    loose = rng.permutation(loose)
    loose = loose[np.argsort(rows.state[loose] == State.PENDING, kind="stable")]
    ours, theirs = answering(ledger.space, rows, loose, runs.point[waiting])
    answers[loose[ours]] = waiting[theirs]
    return answers


def _as_planned(ledger: Ledger, rows: Rows, new: Ints, planned: Ints) -> bool:
    """Counts that grow because the user asked for more trials are no running totals."""
    if not len(new) or (planned == NONE).any():
        return False
    return bool(rows.count[new].sum() <= 1.2 * ledger.runs.count[planned].sum())


def _rows_body(ledger: Ledger, rows: Rows, found: Identities, news: Ints, answers: Ints) -> Body:
    """A column that says nothing is left out."""
    runs, known = ledger.runs, found.row[news]
    fresh = news[known == NONE]
    numbers, loose = rows.number[fresh], ~rows.has_run[fresh]
    last_extra = min(runs.number.min(initial=LABELLED), rows.number.min(initial=LABELLED))
    numbers[loose] = last_extra - 1 - np.arange(loose.sum())
    used = np.flatnonzero(np.bincount(rows.point[news], minlength=1))
    body: Body = {
        "points": points_to_json(ledger.space.factors, rows.points[used]),
        "point": np.searchsorted(used, rows.point[news]),
        "value": dict(zip(runs.columns, rows.value[news].T, strict=True)),
        "number": numbers,
    }
    body |= _telling(row=(known, NONE), state=(rows.state[news], State.DONE), answers=(answers, NONE))
    body |= _telling(count=(rows.count[news], 1))
    if rows.mark[news].any():
        body["mark"] = dict(zip(runs.columns, rows.mark[news].T, strict=True))
    if labels := rows.labels_of(fresh[~loose]):
        body["labels"] = labels
    if (rows.block[news] != NONE).any():
        blocks, block = numbered(rows.block[news] - NONE)
        blocks += NONE
        body |= {
            "blocks": [rows.blocks[b] for b in blocks if b != NONE],
            "block": block - (blocks[0] == NONE),
        }

    planned = np.maximum(known, answers)
    at = np.flatnonzero(planned != NONE)
    at = at[runs.round[planned[at]] != NONE]
    moved = rows.variant[news[at]] != rows.variants[runs.planned[planned[at]]]
    if (lost := at[moved | rows.mark[news[at]].any(axis=1)]).size:
        body["lost"] = lost
    return body


def _telling(**columns: tuple[Ints, int]) -> Body:
    return {name: values for name, (values, usual) in columns.items() if (values != usual).any()}


def _naming(rows: Rows, found: Identities) -> Body:
    at = np.flatnonzero(found.names_extra)
    unknown = at[found.named[at] == NONE]
    naming = {"row": found.named[at], "extra": found.row[at], "number": rows.number[unknown]}
    return {"naming": naming | {"labels": rows.labels_of(unknown)}} if len(at) else {}


def _notes(ledger: Ledger, table: Table, names: list[str], found: Identities, news: Ints) -> Body:
    """The other columns of the new rows, and what has been written in them since beside known runs."""
    columns: dict[str, Any] = {}
    amended: dict[str, Any] = {}
    old = np.flatnonzero(~found.news & (found.row != NONE))
    for name in names:
        cells, codes = table.kept(name)
        name = next((held for held in ledger.notes if held.casefold() == name.casefold()), name)
        if len(news):
            columns[name] = _coded(cells, codes[news])
        written = old[np.array([cell is not None for cell in cells])[codes[old]]]
        if len(changed := written):
            changed = written[
                np.array(cells, object)[codes[written]] != ledger.note(name)[found.row[written]]
            ]
        if len(changed):
            amended[name] = {"row": found.row[changed], **_coded(cells, codes[changed])}
    return {name: part for name, part in (("columns", columns), ("amended", amended)) if part}


def _coded(cells: list[Any], codes: Ints) -> Body:
    used = np.flatnonzero(np.bincount(codes))
    return {"cells": np.array(cells, object)[used].tolist(), "cell": np.searchsorted(used, codes)}


def cancel_entry(ledger: Ledger, table: Table | None) -> tuple[Body | None, int]:
    """`table` has the runs to withdraw; without one, all that are out go."""
    rows = ledger.runs.pending
    if table is not None:
        _, number, labels = read_names(table)
        rows = ledger.runs.find(
            number, [labels.get(row, "") for row in np.flatnonzero(number == LABELLED).tolist()]
        )
        for name, row in zip(table.texts(RUN), rows.tolist(), strict=True):
            if row == NONE or ledger.runs.state[row] != State.PENDING:
                how = (
                    "is no run of this study"
                    if row == NONE
                    else f"is not out: it is {ledger.written_row(row)}"
                )
                remedy = (
                    "To take a result back, write failed for it and add that with correct=True (--correct)"
                    if row != NONE and ledger.runs.state[row] == State.DONE
                    else "Export the study to see the runs that are still out"
                )
                raise InputError(f"Run {name} {how}. {remedy}.")
    rows = np.unique(rows)
    return {"row": rows} if len(rows) else None, len(rows)

"""A user's table of results, checked against the study: one journal entry, or refused whole."""

from typing import Any

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.models.observations import numbered
from fewtrials.record.intake.counts import refuse_blank_counts, refuse_pooled_days
from fewtrials.record.intake.doubles import Doubles, find_doubles, refuse_sums
from fewtrials.record.intake.growth import refuse_running_totals
from fewtrials.record.intake.identity import identify
from fewtrials.record.intake.matching import Identities, Old
from fewtrials.record.intake.news import News, Taken
from fewtrials.record.intake.rows import Rows, read_rows
from fewtrials.record.intake.totals import Totals, totals_entry
from fewtrials.record.intake.units import identify_units
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.limits import require_tractable
from fewtrials.record.points import points_to_json
from fewtrials.record.runs import LABELLED, NONE, State, stretch
from fewtrials.record.settings import MEANT, OUR_COLUMNS, RUN
from fewtrials.tables.table import Table


def results_entry(
    ledger: Ledger, table: Table, old: Old, correct: bool, cumulative: bool | None
) -> tuple[Body | None, Taken | Totals]:
    settings, rows = ledger.settings, read_rows(ledger, table)
    ours = {RUN, *ledger.space.names, *settings.result_columns, rows.block_column}
    ours |= {MEANT} if settings.control is not None and not cumulative else set()
    others = [name for name in table.names if name not in ours and not (RUN in table and name in OUR_COLUMNS)]
    if cumulative and not settings.unit:
        return totals_entry(ledger, rows, others, old)
    doubles = Doubles()
    if settings.trials and (rows.count > 1).any():
        if old != "again" and (doubles := find_doubles(ledger, rows, others, old)).rows.size:
            rows = read_rows(ledger, table := table.take(np.delete(np.arange(len(table)), doubles.rows)))
        refuse_sums(ledger, rows, others, old)
    found, units = (
        identify_units(ledger, rows, old) if settings.unit else (identify(ledger, rows, old, correct), {})
    )
    news = News(ledger, rows, found)
    if settings.plans_splits and not settings.unit:
        refuse_blank_counts(ledger, rows, found, news.answers)
    if settings.traffic:
        refuse_pooled_days(ledger, rows, news.done, others)
    if settings.trials and cumulative is None and not news.as_planned:
        refuse_running_totals(ledger, rows, news.done, np.r_[news.known, found.replaces])
    if rows.blocks or settings.traffic:
        require_tractable(ledger.space, settings, int(rows.variants.max(initial=0)) + 1, rows.blocks)

    # A row for each visitor may hold personal data.
    private = bool(settings.rate) or settings.by_user
    kept = [] if private else [name for name in others if not table.says(name, "").all()]
    flags = {"corrects": news.corrects, "ramps": cumulative is False and not ledger.ramps}
    earlier = {"replaces": found.replaces, "filled": news.known[news.completed]}
    body = _rows_body(ledger, rows, found, news.new, news.answers) | units | _naming(rows, found)
    body |= {name: True for name, holds in flags.items() if holds}
    body |= {name: runs for name, runs in earlier.items() if len(runs)}
    body |= _notes(ledger, table, kept, found, news.new)
    body |= _meant(rows, news.new) if MEANT in table and MEANT in ours else {}
    changes = len(news.new) or "naming" in body or "amended" in body
    return body if changes else None, news.taken(old, kept, others if private else [], doubles)


def _rows_body(ledger: Ledger, rows: Rows, found: Identities, news: Ints, answers: Ints) -> Body:
    """A column that says nothing is left out."""
    runs, written = ledger.runs, stretch(news)
    known, answers, point = found.row[written], answers[written], rows.point[written]
    fresh = news[known == NONE]
    numbers, loose = rows.number[fresh], ~rows.has_run[fresh]
    last_extra = min(runs.number.min(initial=LABELLED), rows.number.min(initial=LABELLED))
    numbers[loose] = np.arange(last_extra - 1, last_extra - 1 - loose.sum(), -1)
    used, point = numbered(point)
    body: Body = {
        "points": points_to_json(ledger.space.factors, rows.points[used]),
        "point": point,
        "value": dict(zip(runs.columns, rows.value[written].T, strict=True)),
        "number": numbers,
    }
    body |= _telling(row=(known, NONE), state=(rows.state[written], State.DONE), answers=(answers, NONE))
    body |= _telling(count=(rows.count[written], 1))
    if rows.mark[written].any():
        body["mark"] = dict(zip(runs.columns, rows.mark[written].T, strict=True))
    if labels := rows.labels_of(fresh[~loose]):
        body["labels"] = labels
    if (rows.block[written] != NONE).any():
        blocks, block = numbered(rows.block[written] - NONE)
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


def _meant(rows: Rows, news: Ints) -> Body:
    """The share of each variant in each named block, as the last of their new rows gives it."""
    shares = rows.table.numbers(MEANT)
    rows.table.refuse((shares < 0) | (shares > 1), MEANT, "a share lies between 0 and 1.")
    at = np.flatnonzero(~np.isnan(shares[news]) & (rows.block[news] != NONE))[::-1]
    cells = rows.block[news[at]] * len(rows.points) + rows.point[news[at]]
    at = at[np.unique(cells, return_index=True)[1]]
    return {"meant": {"at": at, "share": shares[news[at]]}} if len(at) else {}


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
    held = {name.casefold(): name for name in reversed(ledger.notes)}
    for name in names:
        cells, codes = table.kept(name)
        name = held.get(name.casefold(), name)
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
    used, codes = numbered(codes)
    cells = np.array(cells, object)[used].tolist()
    # As an array, many numbers are stored as their bytes.
    return {"cells": np.array(cells) if set(map(type, cells)) == {float} else cells, "cell": codes}

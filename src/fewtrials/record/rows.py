"""The rows of a user's table of results, read as runs of a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import MAX_COUNT
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.ledger import Ledger
from fewtrials.record.points import read_factor
from fewtrials.record.responses import LARGEST
from fewtrials.record.runs import LABELLED, NONE, RunName, State, name_of, number_of
from fewtrials.record.settings import FAILED, RUN
from fewtrials.space.factor import Factor
from fewtrials.space.points import distinct
from fewtrials.tables.cells import fold, natural_order
from fewtrials.tables.dates import days
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

_DAYS = ("day", "date")


@dataclass(eq=False)
class Rows:
    """Columns as in `Runs`. Points and blocks are numbered as the ledger has them, with new ones after."""

    table: Table
    points: Floats
    variants: Ints  # for each point, equal where they are runs of the same variant
    blocks: list[str]
    block_column: str | None
    has_run: Mask
    number: Ints
    labels: dict[int, str]
    point: Ints
    state: Ints
    total: Floats
    count: Ints
    limit: Ints
    block: Ints

    @property
    def variant(self) -> Ints:
        return self.variants[self.point]

    def name(self, row: int) -> RunName:
        return name_of(int(self.number[row]), self.labels.get(row, ""))

    def labels_of(self, rows: Ints) -> list[str]:
        return [self.labels[row] for row in rows[self.number[rows] == LABELLED].tolist()]

    def written(self, ledger: Ledger, row: int) -> str:
        block = "" if self.block[row] == NONE else self.blocks[self.block[row]]
        return ledger.written(self.state[row], self.total[row], self.count[row], self.limit[row], block)


def results_table(ledger: Ledger, results: Any, ignore: Sequence[str], encoding: str | None) -> Table:
    settings, factors = ledger.settings, ledger.space.names
    own = [name for name in (RUN, *factors, settings.block_column(factors)) if name and name not in ignore]
    table = read_table(
        results,
        settings.outcome_columns,
        [*own, *ignore],
        others=True,
        usable=lambda table: RUN in table or all(name in table for name in factors),
        encoding=encoding,
    )
    kept = {name: column for name, column in table.columns.items() if name not in ignore}
    if missing := [name for name in ignore if name not in table or name in settings.outcome_columns]:
        raise InputError(
            f"There is no column {missing[0]!r} to ignore, beside the outcome, in {table.origin}."
        )
    return replace(table, columns=kept)


def read_rows(ledger: Ledger, table: Table) -> Rows:
    settings, size = ledger.settings, len(table)
    outcome = settings.outcome_columns[0]
    has_run, number, labels = read_names(table)
    whole = all(name in table for name in (*ledger.space.names, settings.block or outcome))
    own = np.full(size, NONE) if whole else _own_runs(ledger, has_run, number, labels)
    points, point = _points(ledger, table, own)
    if settings.rate:
        total, limit = table.numbers(outcome, words=(FAILED,), whole=True), np.zeros(size, np.int64)
        count = _trials(table, total, *settings.rate)
    else:
        (total, limit), count = table.limited(outcome, words=(FAILED,)), np.ones(size, np.int64)
    _refuse(table, np.abs(total) > LARGEST, outcome, f"outcomes are limited to {LARGEST:g} in size.")
    if settings.first.bounds and not settings.rate:
        low, high = settings.first.bounds
        outside = (total < low) | (total > high)
        _refuse(table, outside, outcome, f"the outcome lies outside the study's bounds, {low:g} to {high:g}.")
    done = ~np.isnan(total)
    state = np.select([done, table.says(outcome, FAILED)], [State.DONE, State.FAILED], State.PENDING)
    variants = distinct(ledger.space.intended(points))[1]
    name = _block_column(ledger, table, done)
    if settings.block and name not in table and done.any():
        blocks, block = list(ledger.blocks), _own_blocks(ledger, own, done)
    else:
        blocks, block = _blocks(ledger, table, name, done)
    columns = has_run, number, labels, point, state, total, count, limit, block
    return Rows(table, points, variants, blocks, name, *columns)


def read_names(table: Table) -> tuple[Mask, Ints, dict[int, str]]:
    serials = table.serials(RUN) if RUN in table else np.full(len(table), -1)
    has_run, rows = serials != -1, np.flatnonzero(serials == -2)
    labels = dict(zip(rows.tolist(), table.take(rows).texts(RUN), strict=True)) if len(rows) else {}
    serials[rows] = list(map(number_of, labels.values()))
    return has_run, serials, labels


def _own_runs(ledger: Ledger, has_run: Mask, number: Ints, labels: dict[int, str]) -> Ints:
    """A run that the study knows needs no more than its number: the ledger's row has the rest."""
    runs, own, given = ledger.runs, np.full(len(number), NONE), np.flatnonzero(has_run)
    own[given] = runs.find(number[given], [labels[row] for row in given[number[given] == LABELLED].tolist()])
    own[own != NONE] = runs.holding(own[own != NONE])
    return own


def _points(ledger: Ledger, table: Table, own: Ints) -> tuple[Floats, Ints]:
    space, known = ledger.space, ledger.points.points
    absent = [name for name in space.names if name not in table]
    planned = np.zeros(0, np.int64)
    if absent:
        if (unknown := own == NONE).any():
            place = (
                f"In {table.where(int(unknown.argmax()), RUN)}: this is no run of the study. "
                if RUN in table
                else ""
            )
            raise InputError(
                f"{place}The results have no column {absent[0]!r}. Give every factor "
                f"({', '.join(space.names)}), or a {RUN!r} column that holds only runs of this study."
            )
        planned = ledger.runs.point[own]

    # Rows are told apart a column at a time, as whole numbers, which a million of them need.
    point, columns = np.zeros(len(table), np.int64), []
    blank = np.isnan(known[:0] if space.table is None else space.table).sum(axis=0).tolist()
    for position, factor in enumerate(space.factors):
        columns.append(
            known[planned, position] if factor.name in absent else _settings(table, factor, blank[position])
        )
        codes = factor.codes(columns[-1])
        if (codes < 0).any():
            codes = np.unique(columns[-1], return_inverse=True)[1]
        point = numbered(point * (codes.max(initial=0) + 1) + codes)[1]
    firsts = np.zeros(point.max(initial=-1) + 1, np.int64)
    firsts[point[::-1]] = np.arange(len(point))[::-1]
    points = np.column_stack([column[firsts] for column in columns])

    on_grid = ((space.codes(points) >= 0) | np.isnan(points)).all(axis=1)
    if (unlisted := on_grid & ~space.within(points)).any():
        row = int(firsts[unlisted].min())
        levels = ", ".join(f"{name}={level}" for name, level in space.describe(points[point[row]]).items())
        raise InputError(
            f"In {table.where(row)}: {levels} is not among the study's candidates. "
            "Mend the row, or first add the candidate with change(add=...) (fewtrials change --add)."
        )
    points, places = distinct(np.vstack([known, points]))
    return points, places[len(known) :][point]


def _settings(table: Table, factor: Factor, blanks: bool) -> Floats:
    values, low, high = read_factor(table, factor, blanks=blanks), factor.values.min(), factor.values.max()
    reach = high - low or abs(high) / 10
    if (far := (values < low - reach) | (values > high + reach)).any():
        cause = (
            f"{values[far.argmax()]:g} is far outside the levels of {factor.name}, {low:g} to {high:g}. "
            "Mend the cell, or first add that level with change(add=...) (fewtrials change --add)."
        )
        _refuse(table, far, factor.name, cause)
    return values


def _trials(table: Table, successes: Floats, successes_name: str, trials_name: str) -> Ints:
    trials = table.numbers(trials_name, words=(FAILED,), whole=True)
    lacking = np.isnan(trials) & ~np.isnan(successes)
    _refuse(table, lacking, trials_name, "there are successes, but no count of trials.")
    for name, counts in ((successes_name, successes), (trials_name, trials)):
        no_count = (counts < 0) | (counts > MAX_COUNT) | (counts > np.floor(counts))
        _refuse(table, no_count, name, "a count must be a whole number from 0; give counts, not rates.")
    _refuse(table, successes > trials, successes_name, f"there are more {successes_name} than {trials_name}.")
    return np.nan_to_num(trials).astype(np.int64)


def _block_column(ledger: Ledger, table: Table, done: Mask) -> str | None:
    """Counts that name no block or period are known by their dates, if they have any."""
    settings, factors = ledger.settings, ledger.space.names
    name = settings.block_column(factors)
    if settings.rate and not settings.block and name not in table:
        for other in table.names:
            if fold(other) in _DAYS and other not in (*factors, *settings.rate):
                cells, codes = table.kept(other)
                if all(any(days(str(cells[code]))) for code in np.flatnonzero(np.bincount(codes[done]))):
                    return other
    return name


def _own_blocks(ledger: Ledger, own: Ints, done: Mask) -> Ints:
    block = np.where(done, np.r_[ledger.runs.block, NONE][own], NONE)
    if (done & (block == NONE)).any():
        name = ledger.settings.block
        raise InputError(f"The results have no column {name!r}, which is this study's block; add it.")
    return block


def _blocks(ledger: Ledger, table: Table, name: str | None, done: Mask) -> tuple[list[str], Ints]:
    """New blocks are numbered in the order of their names, so that the order of the rows decides nothing."""
    required = ledger.settings.block is not None
    if name is None or not done.any() or name not in table:
        return list(ledger.blocks), np.full(len(table), NONE)
    labels, codes = table.coded_blocks(name, known=tuple(ledger.blocks))
    used = {labels[code] for code in np.flatnonzero(np.bincount(codes[done])).tolist()}
    blocks = [*ledger.blocks, *sorted(used - {"", *ledger.blocks}, key=natural_order)]
    numbers = {label: number for number, label in enumerate(blocks)}
    block = np.where(done, np.array([numbers.get(label, NONE) for label in labels])[codes], NONE)
    _refuse(table, done & (block == NONE) & required, name, f"this result needs its {name}; fill it in.")
    return blocks, block


def _refuse(table: Table, faulty: Mask, name: str, cause: str) -> None:
    if faulty.any():
        raise InputError(f"In {table.where(int(faulty.argmax()), name)}: {cause}")

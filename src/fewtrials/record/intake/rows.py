"""The rows of a user's table of results, read as runs of a study."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError, first_few
from fewtrials.models.observations import numbered
from fewtrials.record.corrections import in_words
from fewtrials.record.intake.blocks import read_blocks
from fewtrials.record.intake.values import Values, read_values
from fewtrials.record.ledger import Ledger
from fewtrials.record.points import as_typed, read_factor, require_blends
from fewtrials.record.runs import LABELLED, NONE, RunName, State, name_of, number_of
from fewtrials.record.settings import RUN, Settings
from fewtrials.remedies import Remedy
from fewtrials.space.factor import Factor
from fewtrials.tables.table import Table


@dataclass(eq=False)
class Rows(Values):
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
    block: Ints

    @cached_property
    def variant(self) -> Ints:
        return self.variants[self.point]

    def move(self, rows: Ints, points: Ints) -> None:
        self.point[rows], self.variant[rows] = points, self.variants[points]

    def name(self, row: int) -> RunName:
        return name_of(int(self.number[row]), self.labels.get(row, ""))

    def labels_of(self, rows: Ints) -> list[str]:
        return [self.labels[row] for row in rows[self.number[rows] == LABELLED].tolist()]

    def listed(self, rows: Ints) -> str:
        """The first few, by the numbers that the user sees."""
        numbers = first_few(self.table.row_numbers[rows].tolist(), 5)
        return f"{'row' if len(rows) == 1 else 'rows'} {numbers}"

    def in_words(self, settings: Settings, row: int) -> str:
        return in_words(settings, self, row, self.blocks)


def read_rows(ledger: Ledger, table: Table) -> Rows:
    settings, space = ledger.settings, ledger.space
    has_run, number, labels = _read_names(table)
    whole = all(name in table for name in space.names) and not settings.block
    own = np.full(len(table), NONE) if whole else _rows_named(ledger, has_run, number, labels)
    # A run that the study knows needs no more than its number: the ledger's row has the rest.
    own[own != NONE] = ledger.runs.holding(own[own != NONE])
    new, point = _points(ledger, table, own)
    values = read_values(settings, table)
    name, blocks, block = read_blocks(ledger, table, values.state == State.DONE, own, point)
    if settings.unit:  # a unit is known by its id alone
        has_run[:] = False
    return Rows(
        **vars(values),
        table=table,
        points=np.vstack([ledger.points.points, new]),
        variants=ledger.variants(new),
        blocks=blocks,
        block_column=name,
        has_run=has_run,
        number=number,
        labels=labels,
        point=point,
        block=block,
    )


def _read_names(table: Table) -> tuple[Mask, Ints, dict[int, str]]:
    serials = table.serials(RUN) if RUN in table else np.full(len(table), -1)
    has_run, rows = serials != -1, np.flatnonzero(serials == -2)
    labels = dict(zip(rows.tolist(), table.take(rows).texts(RUN), strict=True)) if len(rows) else {}
    serials[rows] = list(map(number_of, labels.values()))
    return has_run, serials, labels


def find_runs(ledger: Ledger, table: Table) -> Ints:
    """The ledger's row for the run that each row names, or NONE."""
    return _rows_named(ledger, *_read_names(table))


def _rows_named(ledger: Ledger, has_run: Mask, number: Ints, labels: dict[int, str]) -> Ints:
    rows, given = np.full(len(number), NONE), np.flatnonzero(has_run)
    labelled = given[number[given] == LABELLED].tolist()
    rows[given] = ledger.runs.find(number[given], [labels[row] for row in labelled])
    return rows


def _points(ledger: Ledger, table: Table, own: Ints) -> tuple[Floats, Ints]:
    """Those that the ledger lacks, and the number of each row's."""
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
    point, columns, blank = np.zeros(len(table), np.int64), [], space.sometimes_blank
    for position, factor in enumerate(space.factors):
        if factor.name in absent:
            columns.append(known[planned, position])
        else:
            columns.append(_settings(table, factor, factor.name in blank))
        codes = factor.codes(columns[-1])
        if (codes < 0).any():
            codes = np.unique(columns[-1], return_inverse=True)[1]
        point = numbered(point * (codes.max(initial=0) + 1) + codes)[1]
    firsts = np.zeros(point.max(initial=-1) + 1, np.int64)
    firsts[point[::-1]] = np.arange(len(point))[::-1]
    points = np.column_stack([column[firsts] for column in columns])

    unlisted = ((space.codes(points) >= 0) | np.isnan(points)).all(axis=1) & ~space.within(points)
    if unlisted.any():
        row = int(firsts[unlisted].min())
        levels, remedy = as_typed(space.describe(points[point[row]])), f"first add the candidate {Remedy.ADD}"
        raise table.refusal(
            row, None, f"{levels} is not among the study's candidates. Mend the row, or {remedy}."
        )
    if space.mixture is not None:
        require_blends(table, space.mixture, points[point])
    numbers, new = ledger.points.trial(points)
    return new, numbers[point]


def _settings(table: Table, factor: Factor, blanks: bool) -> Floats:
    values, low, high = read_factor(table, factor, blanks=blanks), factor.values.min(), factor.values.max()
    reach = high - low or abs(high) / 10
    if (far := (values < low - reach) | (values > high + reach)).any():
        cause = (
            f"{values[far.argmax()]:g} is far outside the levels of {factor.name}, {low:g} to {high:g}. "
            f"Mend the cell, or first add that level {Remedy.ADD}."
        )
        table.refuse(far, factor.name, cause)
    if factor.range and factor.range.log:
        table.refuse(values <= 0, factor.name, f"{factor.name} has a log range, so it must lie above 0.")
    return values

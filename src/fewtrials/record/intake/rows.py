"""The rows of a user's table of results, read as runs of a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.corrections import in_words
from fewtrials.record.intake.values import Values, read_values
from fewtrials.record.ledger import Ledger
from fewtrials.record.periods import wants_a_period
from fewtrials.record.points import read_factor
from fewtrials.record.runs import LABELLED, NONE, RunName, State, name_of, number_of
from fewtrials.record.settings import MEANT, RUN, Settings
from fewtrials.remedies import Remedy
from fewtrials.space.factor import Factor
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import distinct
from fewtrials.tables.cells import fold, natural_order, quote
from fewtrials.tables.clocks import periods_of
from fewtrials.tables.dates import days
from fewtrials.tables.header import respelled
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

_DAYS = ("day", "date")
# A blend that was weighed may miss its total by this share of it.
WEIGHING = 0.03
# More blocks than this take too long to name.
MOST_TIMESTAMPS = 100_000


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

    def in_words(self, settings: Settings, row: int) -> str:
        return in_words(settings, self, row, self.blocks)


def results_table(ledger: Ledger, results: Any, ignore: Sequence[str], encoding: str | None) -> Table:
    settings, factors = ledger.settings, ledger.space.names
    outcomes = [response.name for response in settings.measured]
    needed = [name for name in (*outcomes * (len(outcomes) == 1), settings.trials, settings.unit) if name]
    own = (RUN, *factors, *settings.value_columns, settings.block_column(factors))

    def usable(table: Table) -> bool:
        filled = any(name in table and not table.says(name, "").all() for name in outcomes)
        return filled and (RUN in table or all(name in table for name in factors))

    optional = [*(name for name in own if name), *[MEANT] * (settings.control is not None), *ignore]
    table = read_table(results, needed, optional, others=True, usable=usable, encoding=encoding)
    kept = {name: column for name, column in table.columns.items() if name not in ignore}
    if missing := [name for name in ignore if name not in table or name in needed]:
        raise InputError(
            f"There is no column {missing[0]!r} to ignore, beside the outcome, in {table.origin}."
        )
    _require_outcomes(table.origin, outcomes, list(kept), [*needed, *optional])
    return replace(table, columns=kept)


def _require_outcomes(origin: str, outcomes: list[str], headings: list[str], own: list[str]) -> None:
    """An outcome may be absent, but one under a heading with a unit or a slip would be lost in silence."""
    if not set(outcomes) & set(headings):
        raise InputError(
            f"In {origin}: there is no column {' or '.join(map(repr, outcomes))}. "
            f"The headings are {', '.join(map(quote, headings[:20])) or 'missing'}. Rename or add the column."
        )
    others = [heading for heading in headings if heading not in own]
    absent = [name for name in outcomes if name not in headings]
    for heading, name in zip(others, respelled(others, absent), strict=True):
        if heading != name:
            raise InputError(
                f"In {origin}: the column {quote(heading)} may be the outcome {name!r}. Rename it if it is, "
                f"or else leave it out {Remedy.IGNORE}.",
                choices=[{"ignore": [heading]}],
            )


def read_rows(ledger: Ledger, table: Table) -> Rows:
    settings, space = ledger.settings, ledger.space
    has_run, number, labels = read_names(table)
    whole = all(name in table for name in space.names) and not settings.block
    own = np.full(len(table), NONE) if whole else _own_runs(ledger, has_run, number, labels)
    points, point = _points(ledger, table, own)
    values = read_values(settings, table)
    done = values.state == State.DONE
    name = _block_column(ledger, table, done)
    blocks, block = _blocks(ledger, table, name, done)
    if settings.block and (lacking := done & (block == NONE)).any():
        block[lacking] = np.r_[ledger.runs.block, NONE][own[lacking]]
        _require_blocks(table, settings.block, done & (block == NONE))
    if settings.unit:  # a unit is known by its id alone
        has_run[:] = False
    return Rows(
        **vars(values),
        table=table,
        points=points,
        variants=distinct(space.intended(points))[1],
        blocks=blocks,
        block_column=name,
        has_run=has_run,
        number=number,
        labels=labels,
        point=point,
        block=block,
    )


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
    blank = np.isnan(known if space.table is None else np.vstack([known, space.table])).sum(axis=0).tolist()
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
        raise table.refusal(
            row,
            None,
            f"{levels} is not among the study's candidates. "
            f"Mend the row, or first add the candidate {Remedy.ADD}.",
        )
    if space.mixture is not None:
        _require_blends(table, space.mixture, points[point])
    points, places = distinct(np.vstack([known, points]))
    return points, places[len(known) :][point]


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


def _require_blends(table: Table, mixture: Mixture, points: Floats) -> None:
    sums = np.nansum(points[:, mixture.positions], axis=1)
    if (off := np.abs(sums - mixture.total) > WEIGHING * mixture.total).any():
        raise table.refusal(
            int(off.argmax()),
            None,
            f"{' + '.join(mixture.names)} make {sums[off][0]:.10g}, not {mixture.total:.10g}. Mend the row.",
        )


def _block_column(ledger: Ledger, table: Table, done: Mask) -> str | None:
    """Counts that name no block or period are known by their dates, if they have any."""
    settings, factors = ledger.settings, ledger.space.names
    name = settings.block_column(factors)
    if settings.traffic and not settings.block and name not in table:
        for other in table.names:
            if fold(other) in _DAYS and other not in (*factors, *settings.result_columns):
                if not all(
                    any(days(x)) for x in table.few(np.flatnonzero(done)[:20], other).kept(other)[0] if x
                ):
                    continue
                cells, codes = table.kept(other)
                if all(any(days(str(cells[code]))) for code in np.flatnonzero(np.bincount(codes[done]))):
                    return other
    return name


def _require_blocks(table: Table, name: str, lacking: Mask) -> None:
    if name not in table and lacking.any():
        raise InputError(f"The results have no column {name!r}, which is this study's block; add it.")
    table.refuse(lacking, name, f"this result needs its {name}; fill it in.")


def _blocks(ledger: Ledger, table: Table, name: str | None, done: Mask) -> tuple[list[str], Ints]:
    """New blocks are numbered in the order of their names, so that the order of the rows decides nothing."""
    if name is None or not done.any() or name not in table:
        return list(ledger.blocks), np.full(len(table), NONE)
    settings = ledger.settings
    if settings.period and not settings.trials:  # a summary is known by its time, so it keeps all of that
        table = table.by_day(name)
    elif table.columns[name].stocked > MOST_TIMESTAMPS:
        some = table.few(np.flatnonzero(done)[:: 1 + done.sum() // 100], name).texts(name)
        if wants_a_period(list({x for x in some if not any(days(x))}), settings, len(some)):
            raise InputError(
                f"In {table.origin}, nearly every row has a {name} of its own, and so nothing to be compared "
                f"with. Group them first, {Remedy.PERIOD}."
            )
    labels, codes = table.coded_blocks(name, known=tuple(ledger.blocks))
    if settings.period:
        undated = (periods_of(labels, settings.period) < 0) & np.array(list(map(bool, labels)))
        table.refuse(
            done & undated[codes],
            name,
            f"this is no date or timestamp, so it has no {settings.period}.",
        )
    used = {labels[code] for code in np.flatnonzero(np.bincount(codes[done])).tolist()}
    blocks = [*ledger.blocks, *sorted(used - {"", *ledger.blocks}, key=natural_order)]
    numbers = {label: number for number, label in enumerate(blocks)}
    return blocks, np.where(done, np.array([numbers.get(label, NONE) for label in labels])[codes], NONE)

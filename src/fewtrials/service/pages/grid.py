"""The table into which results are typed. It travels with its form, so it is always as its user left it."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fewtrials.errors import InputError
from fewtrials.record.settings import RUN
from fewtrials.record.sheets import Columns
from fewtrials.service.pages.visit import Visit
from fewtrials.service.refusals import RequestError
from fewtrials.study.study import Study

MOST_ROWS, MORE_ROWS = 500, 5


@dataclass
class Grid:
    names: list[str]
    given: list[str]  # the columns that say which run a row is; the others are to be filled in
    rows: list[list[str]]
    unlocked: set[int]  # the rows in which the given columns may be typed too
    left_out: int = 0

    @classmethod
    def to_fill(cls, study: Study) -> "Grid":
        """The runs still out. Counts come period after period, so there every variant always has a row."""
        settings, space, sheet = study.settings, study.space, study.pending_columns()
        if settings.traffic and not (settings.trials and sheet[RUN]):
            sheet = space.columns(space.points[space.available]) if settings.trials else {}
        return cls._of(study, {name: sheet[name] for name in (RUN, *space.names) if name in sheet})

    @classmethod
    def of_run(cls, study: Study, run: str) -> "Grid":
        record = study.export_columns()
        if run not in (runs := list(map(str, record[RUN]))):
            raise RequestError(HTTPStatus.NOT_FOUND, f"The study has no run {run[:80]}.")
        row = runs.index(run)
        grid = cls._of(study, {name: cells[row : row + 1] for name, cells in record.items()})
        grid.unlocked.add(0)
        return grid

    @classmethod
    def _of(cls, study: Study, sheet: Columns) -> "Grid":
        settings, factors = study.settings, study.space.names
        given = [RUN, *factors]
        names = [*given, *filter(None, [typed_block(study)]), *settings.result_columns]
        size = max(map(len, sheet.values()), default=0)
        columns = [sheet.get(name, [None] * size)[:MOST_ROWS] for name in dict.fromkeys(names)]
        rows = [list(map(_text, row)) for row in zip(*columns, strict=True)]
        return cls(list(dict.fromkeys(names)), given, rows, set(), size - len(rows))

    @classmethod
    def posted(cls, visit: Visit) -> "Grid":
        names, cells, given = visit.texts("column"), visit.texts("cell"), [RUN, *visit.study.space.names]
        if not names or len(cells) % len(names):
            raise InputError("The table was damaged on its way. Go back, and send it again.")
        rows = [cells[start : start + len(names)] for start in range(0, len(cells), len(names))]
        unlocked = {row for row in range(len(rows)) if str(row) in visit.texts("unlocked")}
        grid = cls(names, given, rows, unlocked, visit.number("left_out", whole=True) or 0)
        if visit.action == "more rows":
            grid.unlocked |= set(range(len(rows), len(rows) + MORE_ROWS))
            grid.rows += [[""] * len(names) for _ in range(MORE_ROWS)]
        elif visit.action == "more settings":
            grid.unlocked = set(range(len(rows)))
        return grid

    def filled(self, block: str | None) -> list[int]:
        """The rows that hold a result, or a part of one."""
        places = [place for place, name in enumerate(self.names) if name not in (*self.given, block)]
        return [number for number, row in enumerate(self.rows) if any(row[x].strip() for x in places)]

    def table(self, block: str | None, shared: str) -> dict[str, list[str]]:
        """Of the filled rows. `shared` is the block of those that name none."""
        rows = [self.rows[number] for number in self.filled(block)]
        columns = {name: [row[place] for row in rows] for place, name in enumerate(self.names)}
        if block in columns:
            columns[block] = [cell.strip() or shared for cell in columns[block]]
        return {name: cells for name, cells in columns.items() if name != RUN or any(cells)}


def typed_block(study: Study) -> str | None:
    """The column that says when or where results arose, if that is for the user to say."""
    settings = study.settings
    return settings.block_column(study.space.names) if settings.traffic else settings.block


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)

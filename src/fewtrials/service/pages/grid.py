"""The table into which results are typed. It travels with its form, so it is always as its user left it."""

from collections.abc import Collection
from dataclasses import dataclass
from http import HTTPStatus

from fewtrials.errors import InputError
from fewtrials.record.settings import RUN
from fewtrials.record.sheets import Columns
from fewtrials.service.pages.rendering import cell_text
from fewtrials.service.pages.visit import Visit
from fewtrials.service.refusals import RequestError
from fewtrials.study.study import Study

MOST_ROWS, MORE_ROWS = 500, 5


@dataclass
class Grid:
    names: list[str]
    given: list[str]  # the columns that say which run a row is; the others are to be filled in
    block: str | None
    rows: list[list[str]]
    unlocked: set[int]  # the rows in which the given columns may be typed too
    left_out: int = 0
    first_added: int | None = None  # of the rows that were just asked for

    @classmethod
    def to_fill(cls, study: Study, wanted: str) -> "Grid":
        """The runs still out, from the one `wanted` if they are too many to show.

        Counts come period after period, so there every variant always has a row.
        """
        settings, space, sheet = study.settings, study.space, study.pending_columns()
        if settings.traffic and not (settings.trials and sheet[RUN]):
            sheet = space.columns(space.points[space.available]) if settings.trials else {}
        runs = list(map(str, sheet.get(RUN, ())))
        first = runs.index(wanted) if wanted in runs and len(runs) > MOST_ROWS else 0
        grid = cls._of(study, {name: sheet[name][first:] for name in (RUN, *space.names) if name in sheet})
        grid.left_out += first
        return grid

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
        given, block = [RUN, *factors], _typed_block(study)
        names = [*dict.fromkeys([*given, *filter(None, [block]), *settings.result_columns])]
        size = max(map(len, sheet.values()), default=0)
        columns = [sheet.get(name, [None] * size)[:MOST_ROWS] for name in names]
        rows = [list(map(cell_text, row)) for row in zip(*columns, strict=True)]
        return cls(names, given, block, rows, set(), size - len(rows))

    @classmethod
    def posted(cls, visit: Visit) -> "Grid":
        names, cells, given = visit.texts("column"), visit.texts("cell"), [RUN, *visit.study.space.names]
        if not names or len(cells) % len(names):
            raise InputError("The table was damaged on its way. Go back, and send it again.")
        rows = [cells[start : start + len(names)] for start in range(0, len(cells), len(names))]
        numbers = set(visit.texts("unlocked"))
        unlocked = {row for row in range(len(rows)) if str(row) in numbers}
        grid = cls(
            names, given, _typed_block(visit.study), rows, unlocked, visit.number("left_out", whole=True) or 0
        )
        if visit.action == "more rows":
            grid.first_added = len(rows)
            grid.unlocked |= set(range(len(rows), len(rows) + MORE_ROWS))
            grid.rows += [[""] * len(names) for _ in range(MORE_ROWS)]
        elif visit.action == "more settings":
            grid.unlocked = set(range(len(rows)))
        return grid

    def filled(self) -> list[int]:
        """The rows that hold a result, or a part of one."""
        places = [place for place, name in enumerate(self.names) if name not in (*self.given, self.block)]
        return [number for number, row in enumerate(self.rows) if any(row[x].strip() for x in places)]

    def table(self, kept: Collection[int], shared: str) -> dict[str, list[str]]:
        """Of those rows, where `shared` is the block of any that names none.

        The others are blank, and so is a first row, so that messages number the rows as the page does.
        """
        table = {name: [""] * (len(self.rows) + 1) for name in self.names}
        for row in kept:
            for name, cell in zip(self.names, self.rows[row], strict=True):
                table[name][row + 1] = (cell.strip() or shared) if name == self.block else cell
        return {name: cells for name, cells in table.items() if name != RUN or any(cells)}

    def title(self, row: int) -> str:
        run = self.rows[row][self.names.index(RUN)] if RUN in self.names else ""
        return f"run {run}" if run else f"row {row + 1}"


def _typed_block(study: Study) -> str | None:
    """The column that says when or where results arose, if that is for the user to say."""
    settings = study.settings
    return settings.block_column(study.space.names) if settings.traffic else settings.block

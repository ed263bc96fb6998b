"""Adding and correcting results: typed, pasted or uploaded, and shown before they count."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.errors import InputError
from fewtrials.record.settings import RUN
from fewtrials.service.bodies import parse
from fewtrials.service.pages.grid import Grid, typed_block
from fewtrials.service.pages.rendering import address, redirect
from fewtrials.service.pages.visit import FieldError, Visit, given
from fewtrials.service.replies import Reply
from fewtrials.service.study_schemas import AddOptions
from fewtrials.study.study import Study
from fewtrials.tables.reading import Upload, read_table
from fewtrials.tables.writing import as_frame

ROWS_SHOWN, COLUMNS_SHOWN = 100, 30
CHOICES = {
    ("only_new", True): "Count only the new rows",
    ("correct", True): "Replace the earlier results with these",
    ("again", True): "Count every row as a new result",
    ("cumulative", True): "These are totals so far",
    ("cumulative", False): "These are each period's own counts",
    ("cumulative", None): "These are not running totals",
}


@dataclass(frozen=True)
class Excerpt:
    names: list[str]
    rows: list[tuple[int | None, list[Any]]]  # each with its number in the file, if there is one
    total: int


def results(visit: Visit) -> Reply:
    study, run = visit.study, visit.text("correcting")
    grid = Grid.posted(visit) if visit.posted else Grid.of_run(study, run) if run else Grid.to_fill(study)
    block = typed_block(study)
    source, options, receipt, stale = None, {}, None, False
    if visit.sent:
        with visit.trying():
            source, options = _source(visit, grid, block), _options(visit)
            key = visit.key(source.data if isinstance(source, Upload) else source, options)
            # So that a message counts the typed rows as they stand on the page.
            table = (
                source
                if isinstance(source, Upload)
                else as_frame(source).set_axis([row + 1 for row in grid.filled(block)])
            )
            receipt = study.add(table, **options, dry_run=True, key=key)
            if visit.action == "add":
                # Only what its user has seen is added, whatever a colleague has done since.
                stale = receipt.changes and str(receipt) != visit.text("seen")
                if not stale:
                    return redirect(address(visit.name), study.add(table, **options, key=key))
    error = visit.error if isinstance(visit.error, InputError) and not visit.at_fault else None
    typed, row = isinstance(source, dict), error.row if error else None
    at = row - 1 if typed and row is not None else None
    return visit.page(
        "results",
        grid=grid,
        block=block,
        receipt=receipt,
        stale=stale,
        options=json.dumps(options),
        excerpt=_excerpt(study, source, row) if receipt or (row is not None and not typed) else None,
        fault=error
        and {"row": at, "number": row, "column": error.column, "message": _message(error, grid, at)},
        choices=[(_label(one), json.dumps(options | dict(one))) for one in (error.choices if error else ())],
    )


def _source(visit: Visit, grid: Grid, block: str | None) -> Upload | dict[str, list[str]]:
    pasted = next(iter(visit.texts("pasted")), "")
    sources: list[Any] = [
        grid.filled(block) and grid.table(block, visit.text("shared")),
        visit.files.get("file"),
        pasted.strip() and Upload("the pasted table", pasted.encode(errors="replace")),
    ]
    if len(sources := [source for source in sources if source]) != 1:
        raise InputError(
            "Results were given in more than one way. Keep the typed ones, the file or the pasted "
            "table, and add the others afterwards."
            if sources
            else "There are no results yet. Type some in, choose a file or paste a table."
        )
    return sources[0]  # type: ignore[no-any-return]


def _options(visit: Visit) -> dict[str, Any]:
    """Those of a button that offered a choice, or of the preview, or else of the form's own fields."""
    if text := visit.text("choice") or (visit.action == "add" and visit.text("options")):
        options = parse(AddOptions, text.encode(errors="replace"), lists=False)[0].given()
        return {name: value for name, value in options.items() if name != "dry_run"}
    if visit.text("encoding") and "file" not in visit.files:
        raise FieldError("encoding", "Only a file has an encoding. Leave this blank.")
    return given(
        correct=bool(visit.text("correcting") or visit.text("correct")) or None,
        cumulative=bool(visit.text("cumulative")) or None,
        ignore=visit.names("ignore"),
        encoding=visit.text("encoding"),
    )


def _label(choice: Any) -> str:
    name, value = list(choice.items())[-1]
    return f"Leave out the column {', '.join(value)}" if name == "ignore" else CHOICES[name, value]


def _message(error: InputError, grid: Grid, at: int | None) -> str:
    message = str(error)
    if at is not None:
        run = grid.rows[at][grid.names.index(RUN)] if RUN in grid.names else ""
        place = f"run {run}" if run else f"row {at + 1}"
        message = f"The {error.column} of {place}: {error.cause}" if error.column else error.cause
        message = message[:1].upper() + message[1:]
    return message


def _excerpt(study: Study, source: Any, row: int | None) -> Excerpt | None:
    """The first rows as the reader has them, or those around a row at fault."""
    if isinstance(source, dict):
        rows = list(zip(*source.values(), strict=True))
        return Excerpt(list(source), [(None, list(cells)) for cells in rows], len(rows))
    settings = study.settings
    with suppress(InputError):
        outcomes = [one.name for one in settings.measured]
        own = [RUN, *study.space.names, *filter(None, [settings.block]), *settings.result_columns]
        table = read_table(source, outcomes * (len(outcomes) == 1), own, others=True)
        start = 0 if row is None else max(int(np.searchsorted(table.row_numbers, row)) - 2, 0)
        shown = table.few(np.arange(start, min(start + (ROWS_SHOWN if row is None else 5), len(table))))
        names = sorted(shown.names, key=lambda name: (len(x := table.letters.get(name, "")), x))[
            :COLUMNS_SHOWN
        ]
        columns = [[cells[code] for code in codes] for cells, codes in map(shown.kept, names)]
        cells = map(list, zip(*columns, strict=True))
        return Excerpt(names, list(zip(shown.row_numbers.tolist(), cells, strict=True)), len(table))
    return None

"""Adding and correcting results: typed, pasted or uploaded, and shown before they count."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from fewtrials.errors import InputError
from fewtrials.service.bodies import parse
from fewtrials.service.pages.excerpt import Excerpt
from fewtrials.service.pages.grid import Grid
from fewtrials.service.pages.options import given, read
from fewtrials.service.pages.rendering import address, redirect
from fewtrials.service.pages.visit import FieldError, Visit
from fewtrials.service.replies import Reply
from fewtrials.service.study_schemas import AddOptions
from fewtrials.tables.reading import Upload
from fewtrials.tables.table import Table

# Each further one takes another pass over the table.
MOST_FAULTS = 12
CHOICES = {
    ("only_new", True): "Count only the new rows",
    ("correct", True): "Replace the earlier results with these",
    ("again", True): "Count every row as a new result",
    ("cumulative", True): "These are totals so far",
    ("cumulative", False): "These are each period's own counts",
    ("cumulative", None): "These are not running totals",
}
Source = Upload | dict[str, list[str]]


class Fault(NamedTuple):
    column: str | None
    message: str


def results(visit: Visit) -> Reply:
    study, grid = visit.study, _grid(visit)
    if not visit.sent:
        return visit.page("results", grid=grid)
    with visit.trying():
        source, options = _source(visit, grid), _options(visit)
    if visit.error:
        return visit.page("results", grid=grid)
    with visit.trying():
        key = visit.key(source.data if isinstance(source, Upload) else source, options)
        receipt = study.add(source, **options, dry_run=True, key=key)
        # Only what its user has seen is added, whatever a colleague has done since.
        stale = visit.action == "add" and receipt.changes and str(receipt) != visit.text("seen")
        if visit.action == "add" and not stale:
            return redirect(address(visit.name), study.add(source, **options, key=key))
        table = _table(visit, source, options)
        return visit.page(
            "preview",
            receipt=receipt,
            stale=stale,
            options=json.dumps(options),
            excerpt=Excerpt.counted(table, study.settings),
            absent=[outcome.name for outcome in study.settings.measured if outcome.name not in table],
        )
    return visit.page("results", grid=grid, **_refusal(visit, grid, source, options))


def _grid(visit: Visit) -> Grid:
    if visit.posted:
        return Grid.posted(visit)
    if run := visit.text("correcting"):
        return Grid.of_run(visit.study, run)
    if visit.study.has_totals:
        visit.fields["cumulative"] = ["yes"]
    return Grid.to_fill(visit.study, visit.text("run"))


def _source(visit: Visit, grid: Grid) -> Source:
    typed = grid.table(filled, visit.text("shared")) if (filled := grid.filled()) else None
    sources = [source for source in (typed, visit.files.get("file"), visit.pasted()) if source]
    if not sources:
        raise InputError("There are no results yet. Type some in, choose a file or paste a table.")
    if len(sources) > 1:
        raise InputError(
            "Results were given in more than one way. Keep the typed ones, the file or the pasted "
            "table, and add the others afterwards."
        )
    return sources[0]


def _options(visit: Visit) -> dict[str, Any]:
    """Those of a button that offered a choice, or of the preview, or else of the form's own fields."""
    if text := visit.text("choice") or (visit.action == "add" and visit.text("options")):
        options = parse(AddOptions, text.encode(errors="replace"), lists=False)[0].given()
        return {name: value for name, value in options.items() if name != "dry_run"}
    if visit.text("encoding") and "file" not in visit.files:
        raise FieldError("encoding", "Only a file has an encoding. Leave this blank.")
    ticked = {
        "correct": visit.text("correcting") or visit.text("correct"),
        "cumulative": visit.text("cumulative"),
    }
    return dict.fromkeys(given(**ticked), True) | read(visit, "ignore", "encoding")


def _table(visit: Visit, source: Source, options: dict[str, Any]) -> Table:
    return visit.study.read_results(source, ignore=options.get("ignore"), encoding=options.get("encoding"))


def _refusal(visit: Visit, grid: Grid, source: Source, options: dict[str, Any]) -> dict[str, Any]:
    """What the page shows beside the message: the choices, and the cells at fault."""
    if not isinstance(error := visit.error, InputError):
        return {}
    shown: dict[str, Any] = {"choices": [_button(choice, options) for choice in error.choices]}
    if error.row is not None and isinstance(source, Upload):
        with suppress(InputError):
            shown["excerpt"] = Excerpt.around(_table(visit, source, options), error.row)
    elif error.row is not None:
        shown["faults"] = faults = _typed_faults(visit, grid, error, options)
        grid.unlocked |= {row for row, fault in faults.items() if fault.column is None}
    return shown


def _button(choice: Mapping[str, Any], options: dict[str, Any]) -> tuple[str, str]:
    """Its label, and the options that it stands for, with those that were chosen before."""
    name, value = list(choice.items())[-1]
    if name == "ignore":
        ignored = [*options.get("ignore", ()), *value]
        return f"Leave out the column {', '.join(value)}", json.dumps(options | {"ignore": ignored})
    return CHOICES[name, value], json.dumps(options | dict(choice))


def _typed_faults(visit: Visit, grid: Grid, error: InputError, options: dict[str, Any]) -> dict[int, Fault]:
    """By row. The study names one at a time, so the other rows are tried without it."""
    faults: dict[int, Fault] = {}
    rest = set(grid.filled())
    while error.row is not None and (row := error.row - 1) in rest:
        place = f"The {error.column} of {grid.title(row)}: " if error.column else ""
        message = place + error.cause
        faults[row] = Fault(error.column, message[:1].upper() + message[1:])
        rest.remove(row)
        if error.choices or not rest or len(faults) == MOST_FAULTS:
            break
        try:
            visit.study.add(grid.table(rest, visit.text("shared")), **options, dry_run=True)
        except InputError as further:
            if further.column is None or further.choices:
                break
            error = further
    return faults

"""A verdict on the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fewtrials.report.front import steps
from fewtrials.report.verdict import Verdict
from fewtrials.tables.cells import printable

LEADERS, MEMBERS = 5, 12


def show_verdict(verdict: Verdict, top: int | None = None) -> None:
    console = _console()
    show_summary(verdict)
    if verdict.leader is not None and top != 0:
        if len(verdict.standings.front) > 1:
            _show_front(console, verdict, top or MEMBERS)
        else:
            _show_table(console, verdict.written(top or LEADERS))
    console.print("", *verdict.details, *(Text(line, "dim") for line in verdict.assumptions), sep="\n")


def show_summary(verdict: Verdict) -> None:
    headline, *rest = verdict.summary
    lines = (Text(line, "yellow" if line in verdict.warnings else "") for line in rest)
    _console().print(Text(headline, "bold green" if verdict.settled else "bold"), *lines, sep="\n")


def show_heading(heading: str, sentence: str) -> None:
    _console().print(Text(heading, "bold underline"), sentence, "", sep="\n")


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 10_000  # a pipe has no edge to fold at
    return console


def _show_front(console: Console, verdict: Verdict, top: int) -> None:
    columns, size = steps(verdict.standings, top), len(verdict.standings.front)
    numbers, *_, moves = columns.values()
    if console.measure(_table(columns), options=console.options.update_width(10_000)).maximum > console.width:
        columns.popitem()  # folded into a narrow column, the steps could not be read
        lines = [Text(printable(f"Step to {x}: {move}")) for x, move in zip(numbers, moves, strict=True)]
        _show_table(console, columns)
        console.print("", *lines[1:], sep="\n")
    else:
        _show_table(console, columns)
    if len(numbers) < size:
        console.print(f"These are spread along the front; --top {size} shows all of it.")


def _show_table(console: Console, columns: dict[str, list[str]]) -> None:
    with console.capture() as drawn:
        console.print("", _table(columns), soft_wrap=False)
    print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n")


def _table(columns: dict[str, list[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for name in columns:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table

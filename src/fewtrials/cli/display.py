"""A verdict on the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fewtrials.report.front import steps
from fewtrials.report.verdict import Verdict
from fewtrials.tables.cells import printable

LEADERS, MEMBERS = 5, 12


def show_verdict(verdict: Verdict, top: int | None = None) -> None:
    headline, *rest = verdict.sentences
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(
        Text(headline, "bold green" if verdict.settled else "bold"), *rest, sep="\n", soft_wrap=True
    )
    if verdict.leader is None or top == 0:
        return
    if not console.is_terminal:
        console.width = 10_000  # a pipe has no edge to fold at
    if len(verdict.standings.front) > 1:
        _show_front(console, verdict, top or MEMBERS)
    else:
        console.print("", _table(verdict.written(top or LEADERS)))


def _show_front(console: Console, verdict: Verdict, top: int) -> None:
    columns, size = steps(verdict.standings, top), len(verdict.standings.front)
    numbers, *_, moves = columns.values()
    if console.measure(_table(columns), options=console.options.update_width(10_000)).maximum > console.width:
        columns.popitem()  # folded into a narrow column, the steps could not be read
        lines = [Text(printable(f"Step to {x}: {move}")) for x, move in zip(numbers, moves, strict=True)]
        console.print("", _table(columns))
        console.print("", *lines[1:], sep="\n", soft_wrap=True)
    else:
        console.print("", _table(columns))
    if len(numbers) < size:
        console.print(f"These are spread along the front; --top {size} shows all of it.", soft_wrap=True)


def _table(columns: dict[str, list[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for name in columns:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table

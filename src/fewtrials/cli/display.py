"""A verdict on the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fewtrials.report.verdict import Verdict
from fewtrials.tables.cells import printable


def show_verdict(verdict: Verdict, top: int = 5) -> None:
    headline, *rest = verdict.sentences
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(
        Text(headline, "bold green" if verdict.settled else "bold"), *rest, sep="\n", soft_wrap=True
    )
    if verdict.leader is None or not top:
        return
    columns = verdict.written(top)
    table = Table(box=None, pad_edge=False)
    for name in columns:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    if not console.is_terminal:
        console.width = 10_000  # a pipe has no edge to fold at
    console.print("", table)

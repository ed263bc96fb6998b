"""Which columns of a user's table a study reads as its results."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fewtrials.errors import InputError
from fewtrials.record.ledger import Ledger
from fewtrials.record.settings import MEANT, RUN
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import quote
from fewtrials.tables.header import respelled
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table
from fewtrials.tables.wanted import no_column


def results_table(ledger: Ledger, results: Any, ignore: Sequence[str], encoding: str | None) -> Table:
    settings, factors = ledger.settings, ledger.space.names
    outcomes = [response.name for response in settings.measured]
    only_outcome = outcomes[0] if len(outcomes) == 1 else None
    needed = [name for name in (only_outcome, settings.trials, settings.unit) if name]
    own = [RUN, *factors, *settings.value_columns, settings.block_column(factors)]
    optional = [*own, *([] if settings.control is None else [MEANT]), *ignore]

    def usable(table: Table) -> bool:
        filled = any(name in table and not table.says(name, "").all() for name in outcomes)
        return filled and (RUN in table or all(name in table for name in factors))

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
        raise no_column(origin, outcomes, headings)
    others = [heading for heading in headings if heading not in own]
    absent = [name for name in outcomes if name not in headings]
    for heading, name in zip(others, respelled(others, absent), strict=True):
        if heading != name:
            raise InputError(
                f"In {origin}: the column {quote(heading)} may be the outcome {name!r}. Rename it if it is, "
                f"or else leave it out {Remedy.IGNORE}.",
                choices=[{"ignore": [heading]}],
            )

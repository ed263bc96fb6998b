"""The block that each row of a table of results lies in."""

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.ledger import Ledger
from fewtrials.record.periods import wants_a_period
from fewtrials.record.runs import NONE
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import fold, natural_order
from fewtrials.tables.clocks import periods_of
from fewtrials.tables.dates import days
from fewtrials.tables.table import Table

_DAYS = ("day", "date")
# More blocks than this take too long to name.
MOST_TIMESTAMPS = 100_000


def read_blocks(ledger: Ledger, table: Table, done: Mask, own: Ints) -> tuple[str | None, list[str], Ints]:
    """The column, all blocks' names, and each row's. A row that has none keeps that of its `own` run."""
    name = _block_column(ledger, table, done)
    blocks, block = _blocks(ledger, table, name, done)
    if ledger.settings.block and (lacking := done & (block == NONE)).any():
        block[lacking] = np.r_[ledger.runs.block, NONE][own[lacking]]
        _require_blocks(table, ledger.settings.block, done & (block == NONE))
    return name, blocks, block


def _block_column(ledger: Ledger, table: Table, done: Mask) -> str | None:
    """Counts that name no block or period are known by their dates, if they have any."""
    settings, factors = ledger.settings, ledger.space.names
    name = settings.block_column(factors)
    if settings.traffic and not settings.block and name not in table:
        rows = np.flatnonzero(done)
        for other in table.names:
            is_free = fold(other) in _DAYS and other not in (*factors, *settings.result_columns)
            # A few rows go first, since a million timestamps take long to look at.
            if (
                is_free
                and _are_days(table.few(rows[:20], other), other)
                and _are_days(table.take(rows), other)
            ):
                return other
    return name


def _are_days(table: Table, name: str) -> bool:
    return all(any(days(cell)) for cell in table.columns[name].coded().distinct)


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
        cause = f"this is no date or timestamp, so it has no {settings.period}."
        table.refuse(done & undated[codes], name, cause)
    used = {labels[code] for code in np.flatnonzero(np.bincount(codes[done])).tolist()}
    blocks = [*ledger.blocks, *sorted(used - {"", *ledger.blocks}, key=natural_order)]
    numbers = {label: number for number, label in enumerate(blocks)}
    return blocks, np.where(done, np.array([numbers.get(label, NONE) for label in labels])[codes], NONE)

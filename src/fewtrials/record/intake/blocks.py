"""The block that each row of a table of results lies in."""

import re

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import row_codes
from fewtrials.record.periods import wants_a_period
from fewtrials.record.runs import NONE
from fewtrials.record.settings import RUN
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import SUMMARY, Cell, fold, natural_order, quote
from fewtrials.tables.clocks import periods_of
from fewtrials.tables.dates import days
from fewtrials.tables.table import Table

_DAYS = ("day", "date")
_NO_PERIOD = re.compile(
    r"^(?!.*(week|month|period)).*(start|begin|launch|since|creat|export|updat|generat|end)"
)
_ALL = re.compile(
    rf"{SUMMARY.pattern}|.+ total|totals? (for|of) .+|overall|gesamt\w*|summe|totale|totaal|avg|median"
    r"|\(?all( (date|day|week|time|period|user|visitor|device|block|plate|batche|run|traffic)s?)?\)?"
)
# More blocks than this take too long to name.
MOST_TIMESTAMPS = 100_000


def read_blocks(
    ledger: Ledger, table: Table, done: Mask, own: Ints, point: Ints
) -> tuple[str | None, list[str], Ints]:
    """The column, all blocks' names, and each row's. A row that has none keeps that of its `own` run."""
    name = _block_column(ledger, table, done, point)
    blocks, block = _blocks(ledger, table, name, done)
    if ledger.settings.block and (lacking := done & (block == NONE)).any():
        block[lacking] = np.r_[ledger.runs.block, NONE][own[lacking]]
        _require_blocks(table, ledger.settings.block, done & (block == NONE))
    return name, blocks, block


def _block_column(ledger: Ledger, table: Table, done: Mask, point: Ints) -> str | None:
    """Counts that name no block or period are known by their dates, if they have any."""
    settings, factors = ledger.settings, ledger.space.names
    name = settings.block_column(factors)
    if not settings.traffic or settings.block or name in table or not len(rows := np.flatnonzero(done)):
        return name
    free = [other for other in table.names if other not in (RUN, *factors, *settings.result_columns)]
    # A user's row may have any date, such as that of signing up.
    free = [other for other in free if settings.trials or fold(other) in _DAYS]
    # A few rows go first, since a million timestamps take long to look at.
    dated = [x for x in free if _are_days(table.few(rows[:20], x), x) and _are_days(table.take(rows), x)]
    if plain := [other for other in dated if fold(other) in _DAYS]:
        return plain[0]
    periods = {other: _periods_in(table.take(rows), other, point[rows]) for other in dated}
    return max(periods, key=periods.__getitem__) if any(periods.values()) else name


def _periods_in(table: Table, name: str, point: Ints) -> int:
    """0 where the dates are the export's or the test's, or each variant's own."""
    day = table.columns[name].coded().codes
    if not day.any():
        return int(not _NO_PERIOD.search(fold(name)))
    return int(day.max()) + 1 if row_codes(point, day).max() > row_codes(point).max() else 0


def names_a_total(label: Cell) -> bool:
    return bool(_ALL.fullmatch(fold(label)))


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
    for label in blocks[len(ledger.blocks) :] if len(blocks) > 1 else ():
        if names_a_total(label):
            cause = (
                f"{quote(label)} looks like a row of totals, which would count the other rows again. Remove "
                f"such rows, or give it another name if it is a {name} of its own."
            )
            table.refuse(done & (codes == labels.index(label)), name, cause)
    numbers = {label: number for number, label in enumerate(blocks)}
    return blocks, np.where(done, np.array([numbers.get(label, NONE) for label in labels])[codes], NONE)

"""Counts that would mislead if they were taken as they stand: blanks for zeros, and days that are pooled."""

import numpy as np
from scipy.special import chdtrc

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.intake.matching import Identities
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.runs import NONE, State
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import fold
from fewtrials.tables.clocks import dates_of

# A split that differs between days with a smaller p-value than this did not do so by chance.
SPLIT_LEVEL = 1e-3
_TIMES = ("day", "date", "week", "month")


def refuse_blank_counts(ledger: Ledger, rows: Rows, found: Identities, answers: Ints) -> None:
    """A pivot table leaves its zeros blank. Taken for runs still out, those rows' trials would be lost."""
    table, settings, runs = rows.table, ledger.settings, ledger.runs
    blank = (rows.state == State.PENDING) & (rows.count > 0) & ~rows.without_sd & (answers == NONE)
    if not blank.any():
        return
    # An export's or a plan's row awaits its result, unless it has been given a period and trials of its own.
    dated = ~table.says(str(rows.block_column), "") if rows.block_column in table else np.False_
    planned = np.zeros(runs.size + 1, np.int64)
    for plan in ledger.plans:
        planned[plan["rows"]] = plan.get("count", 1)
    own = found.named
    known = (rows.count == planned[own]) | (rows.count == np.r_[runs.count, 0][own])
    alone = np.bincount(own + 1)[own + 1] == 1
    known |= alone & (np.r_[runs.state, State.DONE][own] != State.DONE)
    name = next(response.name for response in settings.measured if response.name in table)
    cause = (
        "a blank is not a zero, and this row is no planned run that awaits its result. Write 0 where there "
        "were none, or remove the row until it is known."
    )
    table.refuse(blank & (~rows.has_run | (dated & ~known)), name, cause)


def refuse_pooled_days(ledger: Ledger, rows: Rows, new: Ints, others: list[str]) -> None:
    """Pooled over days whose splits differ, the variant with more of the good days would seem better."""
    new = new[(rows.block[new] == NONE) & (rows.count[new] > 0)]
    if not others or np.count_nonzero(np.bincount(rows.variant[new])) in (0, 1, len(new)):
        return
    for name in others:
        some = [str(cell) for cell in rows.table.few(new[:20], name).kept(name)[0] if cell]
        if fold(name) not in _TIMES and not (some and all(dates_of(some))):
            continue
        days = rows.table.by_day(name).columns[name].coded().codes
        day, variant = numbered(days[new])[1], numbered(rows.variant[new])[1]
        keys, cell = numbered(day * (variant.max() + 1) + variant)
        seen, total = np.bincount(cell, rows.count[new]), rows.count[new].sum(dtype=np.float64)
        expected = (
            np.bincount(day, rows.count[new])[keys // (variant.max() + 1)]
            * np.bincount(variant, rows.count[new])[keys % (variant.max() + 1)]
            / total
        )
        if day.any() and chdtrc(day.max() * variant.max(), (seen**2 / expected).sum() - total) < SPLIT_LEVEL:
            period = ledger.settings.block_column(ledger.space.names)
            remedy = f"Rename that column {period!r} to compare the variants within each {name}"
            if any(":" in cell for cell in some):
                remedy = f"Make the study {Remedy.BLOCK_BY_DAY.of(name)}"
            raise InputError(
                f"In {rows.table.origin}, the split of the traffic changes with the column {name!r}, so "
                f"pooling its rows could favour the wrong variant. {remedy}, or leave it out "
                f"{Remedy.IGNORE}.",
                choices=[{"ignore": [name]}],
            )

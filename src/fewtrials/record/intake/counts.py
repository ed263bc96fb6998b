"""Counts that would mislead if they were taken as they stand: running totals, and days that are pooled."""

import numpy as np
from scipy.special import chdtrc, ndtr

from fewtrials.arrays import Floats, Ints
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import apart_from
from fewtrials.record.runs import NONE, State
from fewtrials.remedies import Remedy
from fewtrials.tables.cells import fold
from fewtrials.tables.clocks import dates_of

# Counts are taken for running totals when steady traffic would grow like them with less than this chance.
GROWTH_LEVEL = 1e-3
# The spread of the log of the ratio between one period's traffic and the next one's.
TRAFFIC_SPREAD = 0.35
# So many of the latest periods are looked at.
MOST_PERIODS = 40
# A split that differs between days with a smaller p-value than this did not do so by chance.
SPLIT_LEVEL = 1e-3
_TIMES = ("day", "date", "week", "month")
EITHER_WAY = ({"cumulative": True}, {"cumulative": False})


def refuse_running_totals(ledger: Ledger, rows: Rows, new: Ints, replaced: Ints) -> None:
    runs = ledger.runs
    old = apart_from(np.flatnonzero(runs.state == State.DONE), replaced)
    if ledger.looks and len(new):
        raise InputError(
            f"This study has been given running totals. Add these {Remedy.AS_TOTALS} too, or "
            f"{Remedy.AS_PERIODS} if they are one period's own counts.",
            choices=EITHER_WAY,
        )
    if not len(new) or ledger.ramps or (rows.count[new] <= 1).all():
        return
    blocks = np.r_[runs.block[old], rows.block[new]]
    tables = np.r_[runs.arrival[old], np.full(len(new), ledger.mark.sequence + 1)]
    period = numbered(np.where(blocks == NONE, len(rows.blocks) + tables, blocks))[1]
    recent = period > period.max() - MOST_PERIODS
    variant = numbered(np.r_[rows.variants[runs.point[old]], rows.variant[new]][recent])[1]
    period = period[recent] - period[recent].min()
    cells, shape = period * (variant.max() + 1) + variant, (period.max() + 1, variant.max() + 1)
    trials, wins = (
        np.bincount(cells, np.nan_to_num(np.r_[a[old], b[new]][recent]), shape[0] * shape[1])
        .reshape(shape)
        .astype(np.float64)
        for a, b in ((runs.count, rows.count), (runs.value[:, 0], rows.value[:, 0]))
    )
    if _growth_chance(trials, wins if ledger.settings.rate else None) < GROWTH_LEVEL:
        raise InputError(
            f"The counts in {rows.table.origin} look like running totals: every variant's have grown in each "
            f"period. If they are, add them {Remedy.AS_TOTALS}. If they are each period's "
            f"own, as in a ramp, add them {Remedy.AS_PERIODS}.",
            choices=EITHER_WAY,
        )


def _growth_chance(trials: Floats, successes: Floats | None) -> float:
    """That of the unbroken growth up to the last period. Totals cannot grow faster than by adding days."""
    chance, steps, wins = 1.0, 0, np.zeros_like(trials) if successes is None else successes
    for now in range(len(trials) - 1, 0, -1):
        both = (trials[now] > 0) & (trials[now - 1] > 0)
        more, more_wins = (trials[now] - trials[now - 1])[both], (wins[now] - wins[now - 1])[both]
        if not both.any() or (more <= 0).any() or (more_wins < 0).any() or (more_wins > more).any():
            break
        rate = (wins[now][both] + 0.5) / (trials[now][both] + 1)
        growth = np.log(trials[now][both].sum() / trials[now - 1][both].sum())
        successes_grow = ndtr((more * rate + 0.5) / np.sqrt(2 * trials[now][both] * rate * (1 - rate)))
        chance *= float(ndtr(-min(growth, np.log(2)) / TRAFFIC_SPREAD))
        chance *= 1 if successes is None else max(float(successes_grow.prod()), 0.25)
        steps += 1
    return chance if steps > 1 else 1.0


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

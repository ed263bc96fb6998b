"""The blocks within which results are compared: as named, grouped by a period, or else by their tables."""

from datetime import date

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.ledger import Ledger
from fewtrials.record.runs import NONE
from fewtrials.record.settings import Settings
from fewtrials.tables.clocks import dates_of, periods_of
from fewtrials.tables.dates import days

# Two variants' daily counts have a block for every other row.
MOST_BLOCKS_A_ROW = 0.6
FEWEST_BLOCKS_DOUBTED = 20


def grouped(labels: list[str], settings: Settings) -> Ints:
    """Each named block's number."""
    if settings.period is None:
        return np.arange(len(labels))
    if ((periods := periods_of(labels, settings.period)) < 0).any():
        label = labels[periods.argmin()]
        raise InputError(
            f"The {settings.block} {label!r} is no date or timestamp, so it has no {settings.period}."
        )
    return np.unique(periods, return_inverse=True)[1]


def block_labels(ledger: Ledger) -> tuple[str, ...]:
    """For each number of a named block. A period goes by its first day."""
    labels, period = list(ledger.blocks), ledger.settings.period
    if period is None or not labels:
        return tuple(labels)
    dates = periods_of(labels, "day")
    firsts = np.unique(periods_of(labels, period)[np.argsort(dates)], return_index=True)[1]
    return tuple(str(date.fromordinal(day + 1)) for day in np.sort(dates)[firsts].tolist())


def wants_a_period(labels: list[str], settings: Settings, results: int) -> bool:
    many = len(labels) >= max(FEWEST_BLOCKS_DOUBTED, MOST_BLOCKS_A_ROW * results)
    if not many or settings.block is None or settings.period is not None:
        return False
    latest = labels[-FEWEST_BLOCKS_DOUBTED:]
    if all(any(days(label)) for label in latest):  # they are days already
        return False
    return all(dates_of(latest)) or all(
        label.replace(".", "").isdecimal() and len(label) >= 10 for label in latest
    )


def has_plates(ledger: Ledger) -> bool:
    """Whether runs that name no block were planned as plates, here or in a study that they came from."""
    planned = any(plan.get("plate") for plan in ledger.plans)
    return not (ledger.settings.traffic or ledger.settings.block) and (planned or bool(ledger.blocks))


def blocks_of(ledger: Ledger, rows: Ints | slice) -> Ints:
    """Traffic that names no block or period is put into periods by the tables that it came in."""
    runs, named = ledger.runs, grouped(list(ledger.blocks), ledger.settings)
    own = runs.block[rows]
    blocks: Ints = np.r_[named, 0][own] if len(named) else np.zeros(len(own), np.int64)
    unnamed = own == NONE
    if has_plates(ledger):
        # Runs that share a setting were made together, and so share whatever else was true of their plate.
        plans = runs.plan[rows][unnamed]
        plates = np.array([*(plan.get("plate", False) for plan in ledger.plans), False])
        blocks[unnamed] = len(named) + np.where(plates[plans], 1 + plans, 0)
    if not ledger.settings.traffic or not unnamed.any():
        return blocks
    among = slice(None) if unnamed.all() else unnamed
    arrival, part, point, count = (x[rows][among] for x in (runs.arrival, runs.part, runs.point, runs.count))
    # Rows come a table at a time, so there are few stretches to number.
    starts = np.flatnonzero(np.r_[True, (arrival[1:] != arrival[:-1]) | (part[1:] != part[:-1])])
    blocks[among] = len(named)
    if len(starts) > 1:
        from fewtrials.models.blocks import periods

        parts = numbered(part[starts].astype(np.int64) - NONE)[1]
        tables = np.repeat(
            numbered(arrival[starts] * (parts.max() + 1) + parts)[1], np.diff(starts, append=len(part))
        )
        blocks[among] += periods(tables, point, count)
    return blocks

"""The visitors that each variant had in each block, beside the splits that were meant at the time."""

from typing import NamedTuple

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.blocks import LEAST_TRIALS
from fewtrials.models.observations import Observations, numbered
from fewtrials.record.control import EVEN, FREE, split_shares
from fewtrials.record.ledger import Ledger
from fewtrials.record.periods import blocks_of
from fewtrials.record.runs import NONE, State
from fewtrials.search.control.moments import chunks, sums
from fewtrials.search.control.split import likeliest
from fewtrials.search.strategy import Traffic


class Intent(NamedTuple):
    entry: int
    shares: Floats
    stated: bool  # by the user, who may be putting right what the study took for granted


def traffic_of(ledger: Ledger, rows: Observations) -> Traffic | None:
    settings, space = ledger.settings, ledger.space
    if not settings.has_split or not len(rows) or not (intents := _intents(ledger)):
        return None
    block, arrivals, point, count = _parts(rows)
    (labels, block), size = numbered(block), len(space.points)
    cells = block * (size + 1) + space.find(space.intended(rows.points))[point] + 1
    counts = sums(cells, count, len(labels) * (size + 1)).reshape(-1, size + 1)[:, 1:]

    entries = np.array([intent.entry for intent in intents])
    first, last = np.full(len(labels), len(intents)), np.full(len(labels), -1)
    np.minimum.at(first, block, np.searchsorted(entries, _since(ledger, arrivals, block), "right") - 1)
    np.maximum.at(last, block, np.searchsorted(entries, arrivals) - 1)
    if ledger.looks:  # running totals go on growing after the table that they began in
        last[:] = len(intents) - 1
    # An even split is taken for granted only until something else is meant.
    granted = entries[0] == 0 and not intents[0].stated
    first = np.maximum(first, np.where(granted & (last > 0), 1, 0))
    order, stated = np.arange(len(intents)), np.array([intent.stated for intent in intents])
    blocks, given = _given(ledger, labels)
    last[blocks] = -1
    meant = (order >= first[:, None]) & ((order <= last[:, None]) | stated)
    splits, split = np.unique([*(intent.shares for intent in intents), *given], axis=0, return_inverse=True)
    pairs = np.c_[np.nonzero(meant), [blocks, len(intents) + np.arange(len(blocks))]]
    if settings.split == FREE:
        pairs = pairs[:, :0]
    pairs = np.divmod(np.unique(pairs[0] * len(splits) + split[pairs[1]]), len(splits))
    arrived = np.cumsum(sums(arrivals, count))
    return Traffic(counts, labels, splits, *pairs, _changes(entries, split[: len(intents)], arrived))


def meant_shares(ledger: Ledger, rows: Ints) -> Floats | None:
    """Of each run's variant in its block, for an export. None where the study's settings say it all."""
    runs, space = ledger.runs, ledger.space
    usual = split_shares(space, ledger.settings.split or EVEN)
    if usual is None or not (ledger.plans or ledger.meant or ledger.splits[1:]):
        return None
    if (traffic := ledger.history.traffic) is None or np.allclose(traffic.splits[traffic.split], usual):
        return None
    blocks, _, shares = likeliest(traffic)
    done = np.flatnonzero((runs.state == State.DONE) & (runs.count > 0))
    block, meant = blocks_of(ledger, done), np.full(runs.size, np.nan)
    table = np.full((block.max() + 1, len(space.points) + 1), np.nan)
    table[traffic.labels[blocks], :-1] = shares
    meant[done] = table[block, _variants(ledger, done)]
    return meant[rows]


def _given(ledger: Ledger, labels: Ints) -> tuple[Ints, Floats]:
    """The blocks whose tables have said what was meant, as positions among `labels`, and those splits."""
    runs, space = ledger.runs, ledger.space
    rows, shares = np.reshape(ledger.meant, (-1, 2)).T
    rows = rows.astype(np.int64)
    block = blocks_of(ledger, rows) if len(rows) else rows
    counted = (runs.state[rows] == State.DONE) & np.isin(block, labels)
    blocks, block = np.unique(np.searchsorted(labels, block[counted]), return_inverse=True)
    splits = np.zeros((len(blocks), len(space.points) + 1))
    splits[block, _variants(ledger, rows[counted])] = shares[counted]
    return blocks, splits[:, :-1]


def _variants(ledger: Ledger, rows: Ints) -> Ints:
    """Each run's position among the space's points, or -1."""
    return ledger.space.find(ledger.space.intended(ledger.points.points))[ledger.runs.point[rows]]


def _parts(rows: Observations) -> tuple[Ints, Ints, Ints, Floats]:
    """The block, arrival, point and count of each set of rows that share the first three."""
    tables, points, found = int(rows.arrival.max()) + 1, len(rows.points), []
    for part in chunks(len(rows)):
        keys, cell = numbered((rows.block[part] * tables + rows.arrival[part]) * points + rows.point[part])
        found.append((keys, sums(cell, rows.count[part])))
    keys, count = map(np.concatenate, zip(*found, strict=True))
    return keys // points // tables, keys // points % tables, keys % points, count


def _intents(ledger: Ledger) -> list[Intent]:
    space, runs, settings = ledger.space, ledger.runs, ledger.settings
    intents = []
    for entry, split in ledger.splits:
        granted = EVEN if not entry and settings.control is not None else None
        if (shares := split_shares(space, split or granted, whole=False)) is not None:
            intents.append(Intent(entry, shares, split is not None))
    places = space.find(ledger.points.points)
    for plan in ledger.plans:
        if "share" in plan and not runs.lost[plan["rows"]].all():
            shares = np.zeros(len(space.points) + 1)
            shares[places[runs.planned[plan["rows"]]]] = plan["share"]
            intents.append(Intent(plan["entry"], shares[:-1], False))
    return sorted(intents, key=lambda intent: intent.entry)


def _since(ledger: Ledger, arrivals: Ints, blocks: Ints) -> Ints:
    """For each part, the entry from which its visitors may have come.

    That is its own table, unless the table reaches back over several blocks or answers an earlier plan.
    """
    tables, table = numbered(arrivals)
    since = np.zeros(tables[-1] + 1, np.int64)
    lowest = np.full(len(tables), blocks.max())
    np.minimum.at(lowest, table, blocks)
    since[tables] = np.where(sums(table, blocks - lowest[table]) > 0, np.r_[0, tables[:-1]], tables)
    for plan in ledger.plans:
        runs, rows = ledger.runs, plan["rows"]
        rows = np.where(runs.twin[rows] == NONE, rows, runs.twin[rows])
        answers = runs.arrival[rows[runs.state[rows] == State.DONE]]
        np.minimum.at(since, answers[answers < len(since)], plan["entry"])
    return since[arrivals]


def _changes(entries: Ints, splits: Ints, arrived: Floats) -> Ints:
    """The entries that changed the split, with enough visitors between them to be compared."""
    changes, split, before = [], splits[0], 0.0
    for entry, new in zip(entries.tolist(), splits.tolist(), strict=True):
        if entry < len(arrived) and new != split and arrived[entry] - before >= LEAST_TRIALS:
            changes.append(entry)
            split, before = new, arrived[entry]
        elif entry < len(arrived) and arrived[entry] == before:
            split = new
    return np.array(changes, np.int64)

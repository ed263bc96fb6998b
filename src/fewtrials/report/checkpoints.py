"""How a study's verdict moved as results came in."""

from dataclasses import dataclass

import numpy as np

from fewtrials.record.ledger import Ledger, by_look
from fewtrials.record.sheets import Columns
from fewtrials.report.verdict import Verdict
from fewtrials.space.factor import Level
from fewtrials.store.entry import Entry

# Each one costs a model fit, and more would not show on a plot.
MOST_CHECKPOINTS = 12
# Where the variants are not listed, each costs a search too, so about this many results are fitted in all.
LEAST_CHECKPOINTS, MOST_FITTED = 4, 2_400


@dataclass(frozen=True)
class Checkpoint:
    round: int  # how many tables of results, or looks at running totals, had been added
    observations: int
    leader: dict[str, Level] | None
    estimate: float | None
    interval: tuple[float, float] | None
    probability: float | None
    rivals: int
    settled: bool
    lifts: Columns | None = None  # against a control, the columns of `Verdict.lifts`


def checkpoints(entries: list[Entry], current: Ledger) -> list[Checkpoint]:
    """`current` has all of the entries, and may already hold the last fit."""
    entries = by_look(entries)
    last = [entry for entry in entries if entry.kind not in ("plan", "cancel")][-1]
    rounds = sum(entry.kind == "results" for entry in entries)
    count = MOST_CHECKPOINTS
    if not current.space.listed:
        results = sum(len(own.observations) for own in (current.history, *current.history.others))
        count = min(max(MOST_FITTED // max(results, 1), LEAST_CHECKPOINTS), count)
    shown = set(np.linspace(1, rounds, count).round().astype(int).tolist())
    ledger, found, number = Ledger(entries[0]), [], 0
    for entry in entries[1:]:
        ledger.apply(entry)
        number += entry.kind == "results"
        if entry.kind == "results" and number in shown:
            verdict = Verdict.of(current if entry is last else ledger, None)
            figures = {name: getattr(verdict, name) for name in list(Checkpoint.__annotations__)[1:-1]}
            lifts = verdict.readings.lift_columns() if verdict.readings else None
            found.append(Checkpoint(round=number, lifts=lifts, **figures))
    return found

"""How a study's verdict moved as results came in."""

from dataclasses import dataclass

from fewtrials.arrays import spaced
from fewtrials.record.ledger import Ledger, by_look
from fewtrials.record.sheets import Columns
from fewtrials.report.verdict import Verdict
from fewtrials.space.factor import Level
from fewtrials.store.entry import Entry

# Each one costs a model fit, and more would not show on a plot.
MOST_CHECKPOINTS = 12
LEAST_CHECKPOINTS = 3
# About so many measured variants are fitted in all; fewer where none are listed, as each fit needs a search.
MOST_FITTED, MOST_SEARCHED = 6_000, 2_400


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

    @classmethod
    def of(cls, round: int, verdict: Verdict) -> "Checkpoint":
        return cls(
            round,
            verdict.observations,
            verdict.leader,
            verdict.estimate,
            verdict.interval,
            verdict.probability,
            verdict.rivals,
            verdict.settled,
            verdict.readings.lift_columns() if verdict.readings else None,
        )


def checkpoints(entries: list[Entry], current: Ledger) -> list[Checkpoint]:
    """`current` has all of the entries, and may already hold the last fit."""
    entries = by_look(entries)
    last = [entry for entry in entries if entry.kind not in ("plan", "cancel")][-1]
    rounds = sum(entry.kind == "results" for entry in entries)
    measured = sum(len(own.observations.points) for own in (current.history, *current.history.others))
    affordable = (MOST_FITTED if current.space.listed else MOST_SEARCHED) // max(measured, 1)
    count = min(max(affordable, LEAST_CHECKPOINTS), MOST_CHECKPOINTS)
    shown = set((1 + spaced(rounds, count)).tolist())
    ledger, found, number = Ledger(entries[0]), [], 0
    for entry in entries[1:]:
        ledger.apply(entry)
        number += entry.kind == "results"
        if entry.kind == "results" and number in shown:
            found.append(Checkpoint.of(number, Verdict.of(current if entry is last else ledger, None)))
    return found

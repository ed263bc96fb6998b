"""Who learned what, so that a merge counts each reward once.

A writer is one policy object in one process. A copy, a loaded file and a forked process are all new writers,
so a writer's rewards only ever grow in one place, and of two reports on it the longer contains the shorter.
"""

import os
import secrets
from dataclasses import dataclass, field

from fewtrials.arrays import Floats
from fewtrials.checks import as_whole
from fewtrials.errors import InputError
from fewtrials.online.inputs import State
from fewtrials.online.summary import Compaction, RewardSummary

# Writers whose rewards are kept apart. More allow more restarts between merges, in larger files.
KEPT_WRITERS = 32


class Forks:
    """Counts forks, at far less cost for each reward than asking the system for its id."""

    count = 0

    @classmethod
    def forked(cls) -> None:
        cls.count += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Forks.forked)


@dataclass
class Lineage:
    pool: RewardSummary  # of the writers that have no part of their own
    parts: dict[str, RewardSummary] = field(default_factory=dict)  # oldest first
    counts: dict[str, int] = field(default_factory=dict)  # of every writer

    def start_writer(self, compact: Compaction) -> str:
        for writer in list(self.parts)[:-KEPT_WRITERS]:
            self.pool = compact(self.pool + self.parts.pop(writer))
        return secrets.token_hex(8)

    def credit(self, writer: str, rewards: RewardSummary, count: int, compact: Compaction) -> None:
        self.counts[writer] = self.counts.get(writer, 0) + count
        self.parts[writer] = compact(self.parts.pop(writer) + rewards if writer in self.parts else rewards)

    def recoded(self, matrix: Floats) -> "Lineage":
        parts = {writer: part.recoded(matrix) for writer, part in self.parts.items()}
        return Lineage(self.pool.recoded(matrix), parts, dict(self.counts))

    def total(self) -> RewardSummary:
        return sum(self.parts.values(), self.pool)

    def merged(self, other: "Lineage") -> "Lineage":
        counts = {writer: max(count, self.counts.get(writer, 0)) for writer, count in other.counts.items()}
        counts = self.counts | counts
        latest = {
            writer: part
            for side in (self, other)
            for writer, part in side.parts.items()
            if side.counts[writer] == counts[writer]
        }
        # A pool cannot be taken apart, so it serves only if it is up to date and parts supply all the rest.
        for side in (self, other):
            pooled = side.counts.keys() - side.parts.keys()
            current = all(side.counts[writer] == counts[writer] for writer in pooled)
            if current and counts.keys() <= pooled | latest.keys():
                parts = {writer: part for writer, part in latest.items() if writer not in pooled}
                return Lineage(side.pool, parts, counts)
        raise InputError(
            f"These policies were reloaded or copied more than {KEPT_WRITERS} times since they parted, so "
            "what they share can no longer be told from what each has learned. "
            "Go on with one, and merge more often."
        )

    def to_dict(self) -> State:
        parts = [[writer, part.to_dict()] for writer, part in self.parts.items()]
        return {"pool": self.pool.to_dict(), "parts": parts, "counts": dict(self.counts)}

    @classmethod
    def from_dict(cls, state: State, width: int) -> "Lineage":
        return cls(
            RewardSummary.from_dict(state["pool"], width),
            {writer: RewardSummary.from_dict(part, width) for writer, part in state["parts"]},
            {writer: as_whole(count, "counts") for writer, count in state["counts"].items()},
        )

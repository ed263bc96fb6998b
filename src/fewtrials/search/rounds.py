"""One round of a batch policy: its plan, and the record of what was handed out and what came back."""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Self, TypeVar

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.tally import Tally


@dataclass(frozen=True, eq=False)
class Plan:
    """All that is fixed about a round before its outcomes. A policy adds its own numbers and arrays."""

    active: Ints  # the items in play
    design: Floats  # a weight for each arm, summing to 1

    def to_json(self) -> dict[str, Any]:
        return {entry.name: np.asarray(getattr(self, entry.name)).tolist() for entry in fields(self)}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        values: dict[str, Any] = {
            name: np.array(value) if isinstance(value, list) else value for name, value in record.items()
        }
        return cls(**values)


PlanT = TypeVar("PlanT", bound=Plan)


@dataclass(frozen=True, eq=False)
class Piece(Generic[PlanT]):
    """Pulls to hand out from one round."""

    round: int
    plan: PlanT | None  # given when the piece opens the round
    added: Ints  # pulls by which the round grows
    pulls: Ints

    def to_json(self) -> dict[str, Any]:
        arms = np.flatnonzero(self.added + self.pulls)
        return {
            "round": self.round,
            "plan": self.plan and self.plan.to_json(),
            "arms": arms.tolist(),
            "added": self.added[arms].tolist(),
            "pulls": self.pulls[arms].tolist(),
        }

    @classmethod
    def from_json(cls, record: dict[str, Any], kind: type[PlanT], n_arms: int) -> "Piece[PlanT]":
        added, pulls = np.zeros((2, n_arms), np.int64)
        added[record["arms"]], pulls[record["arms"]] = record["added"], record["pulls"]
        return cls(record["round"], record["plan"] and kind.from_json(record["plan"]), added, pulls)


class Blocks(dict[Hashable, Tally]):
    """A tally for each block. Outcomes told without a block are under None."""

    def add(self, tally: Tally, block: Hashable) -> None:
        if tally.counts.any():
            self[block] = self[block] + tally if block in self else tally

    def pooled(self, n_arms: int) -> Tally:
        tallies = list(self.values()) or [Tally.empty(n_arms)]
        return sum(tallies[1:], tallies[0])


@dataclass(eq=False, repr=False)
class Round(Generic[PlanT]):
    number: int  # its position in the policy's `rounds`, from 0
    plan: PlanT
    counts: Ints  # pulls planned for each arm
    handed: Ints = field(init=False)
    told: Ints = field(init=False)
    given_up: Ints = field(init=False)
    blocks: Blocks = field(default_factory=Blocks, init=False)
    last_piece: int = field(default=0, init=False)
    survivors: Ints | None = field(default=None, init=False)  # the items left once it has closed
    estimate: Floats | None = field(default=None, init=False)  # from its own outcomes, if the policy fits one

    def __post_init__(self) -> None:
        self.handed, self.told, self.given_up = np.zeros((3, len(self.counts)), np.int64)

    @property
    def closed(self) -> bool:
        return self.survivors is not None

    @property
    def rest(self) -> Ints:
        """Pulls not yet handed out."""
        return self.counts - self.handed

    @property
    def due(self) -> Ints:
        """Pulls handed out, and neither told nor given up."""
        return self.handed - self.told - self.given_up

    @property
    def complete(self) -> bool:
        return bool((self.told + self.given_up == self.counts).all())

    @property
    def tally(self) -> Tally:
        return self.blocks.pooled(len(self.counts))

    def __repr__(self) -> str:
        state = "open" if self.survivors is None else f"{len(self.survivors)} left"
        return (
            f"Round({self.number}: {len(self.plan.active)} items, "
            f"{self.told.sum():,} of {self.counts.sum():,} pulls told, {state})"
        )


def apportion(weights: Floats | Ints, total: int) -> Ints:
    """Whole numbers in proportion to `weights` that sum to `total`, by largest remainder."""
    quotas = weights / weights.sum() * total
    counts: Ints = np.floor(quotas).astype(np.int64)
    counts[np.argsort(counts - quotas, kind="stable")[: max(total - int(counts.sum()), 0)]] += 1
    counts[counts.argmax()] += total - counts.sum()  # near 2^53 the quotas themselves are rounded
    return counts


def draw_counts(shares: Floats, runs: int, rng: np.random.Generator) -> Ints:
    """Whole runs, each within 1 of its share and right on average, so that single runs still explore."""
    # In listed order, the odd runs could all fall on one level of a factor.
    order = rng.permutation(np.flatnonzero(shares))
    edges = np.cumsum(shares[order])
    counts = np.zeros(len(shares), np.int64)
    counts[order] = np.diff(np.minimum(np.floor(edges / edges[-1] * runs + rng.random()), runs), prepend=0)
    return counts


def next_piece(counts: Ints, handed: Ints, size: int | None) -> Ints:
    """`size` of the pulls not yet handed out, so that every stage of a round resembles the whole."""
    rest = counts - handed
    if size is None or size >= rest.sum():
        return rest
    # Ties fall differently in each piece: where pieces are blocks, fixed companions could never be compared.
    arms = np.random.default_rng(int(handed.sum())).permutation(np.flatnonzero(rest))
    # Each arm goes out once before any goes out twice, the heaviest first.
    untouched = arms[handed[arms] == 0]
    piece = np.zeros_like(counts)
    piece[untouched[np.argsort(-counts[untouched], kind="stable")[:size]]] = 1
    if size > len(untouched):
        stage = (handed.sum() + size) / counts.sum()
        behind = np.clip(counts * stage - handed - piece, 0, rest - piece)
        piece[arms] += apportion(behind[arms], size - len(untouched))
    return piece

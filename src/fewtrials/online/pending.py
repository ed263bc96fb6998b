"""The choices that await a reward, in a ring that grows only as far as it must."""

from functools import partial
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_counts, as_indices, as_whole
from fewtrials.errors import InputError
from fewtrials.online.choice import Choice, Choices
from fewtrials.online.inputs import State, as_choice, read_floats
from fewtrials.online.summary import distinct_rows

CLOSED = -1
FIRST_SLOTS = 64


# In half the time that calling the class takes.
_new_choice = partial(tuple.__new__, Choice)


class Pending:
    """Ids count up from `first`, and an open choice has the slot id % size.

    The very latest choice is only held, since its reward often comes before anything else happens.
    """

    def __init__(self, first: int, expiry: int, width: int) -> None:
        self.first = self.next = first
        self.expiry = expiry
        self.held: tuple[Choice, Floats] | None = None
        self.waiting: dict[int, int] = {}  # for each arm, its filed open choices from id `_recent` on
        self._recent = first
        self._allocate(FIRST_SLOTS, width)

    def __len__(self) -> int:
        self.file()
        return len(self._live_slots())

    def open(self, arm: int, row: Floats, probability: float | None) -> Choice:
        """Call `file` before this, and before the row is overwritten."""
        choice = _new_choice((self.next, arm, probability))
        self.held = choice, row
        self.next += 1
        return choice

    def file(self) -> None:
        if self.held is None:
            return
        (number, arm, _), row = self.held
        self.held = None
        if self._ids.item(number % len(self._ids)) >= max(self.next - self.expiry, 0):
            self._grow(1)
        slot = number % len(self._ids)
        self._ids[slot], self._arms[slot], self._rows[slot] = number, arm, row
        self.waiting[arm] = self.waiting.get(arm, 0) + 1

    def open_many(self, arms: Ints, features: Floats) -> Choices:
        ids = np.arange(self.next, self.next + len(arms))
        self.next += len(arms)
        if len(ids) > len(self._ids) or self._is_live(self._ids[ids % len(self._ids)]).any():
            self._grow(len(ids))
        slots = ids % len(self._ids)
        self._ids[slots], self._arms[slots], self._rows[slots, 1:] = ids, arms, features
        self._count_waiting(arms, 1)
        return Choices(ids, arms)

    def close(self, choice: Any) -> tuple[int, Floats]:
        """The choice's arm, and its row, which stays valid until the next choice."""
        held = self.held
        if held is not None and held[0] is choice:
            self.held = None
            return choice[1], held[1]
        if type(choice) is not Choice or type(choice[0]) is not int or type(choice[1]) is not int:
            choice = as_choice(choice)
        self.file()
        number, arm, _ = choice
        slot = number % len(self._ids)
        if (
            self._ids.item(slot) != number
            or self._arms.item(slot) != arm
            or number < max(self.next - self.expiry, 0)
        ):
            raise self._refusal(number, arm)
        self._ids[slot] = CLOSED
        if number >= self._recent and (others := self.waiting.pop(arm) - 1):
            self.waiting[arm] = others
        return arm, self._rows[slot]

    def close_many(self, choices: Choices) -> Floats:
        self.file()
        slots = choices.ids % len(self._ids)
        good = (
            (self._ids[slots] == choices.ids)
            & (self._arms[slots] == choices.arms)
            & self._is_live(choices.ids)
        )
        if not good.all():
            raise self._refusal(*choices[int(good.argmin())][:2])
        ids = np.sort(choices.ids)
        if len(twice := ids[1:][ids[1:] == ids[:-1]]):
            raise InputError(f"Choice {twice[0]} is in the batch twice; each choice takes one reward.")
        self._ids[slots] = CLOSED
        self._count_waiting(choices.arms[choices.ids >= self._recent], -1)
        return self._rows[slots]

    def stop_waiting(self) -> None:
        """The open choices can still be rewarded, but are no longer counted on."""
        self.file()
        self._recent, self.waiting = self.next, {}

    def _count_waiting(self, arms: Ints, sign: int) -> None:
        counts = np.bincount(arms)
        for arm, count in zip(np.flatnonzero(counts).tolist(), counts[counts > 0].tolist(), strict=True):
            if total := self.waiting.pop(arm, 0) + sign * count:
                self.waiting[arm] = total

    def _refusal(self, number: int, arm: int) -> InputError:
        if not self.first <= number < self.next:
            return InputError(
                f"Choice {number} was not made by this policy, or was made after it was saved. "
                "Reward the policy that made it, or bring the reward in with inform()."
            )
        if self.next - number > self.expiry:
            return InputError(
                f"Choice {number} has expired: only the latest {self.expiry} choices can be rewarded "
                f"(expiry={self.expiry}). Set expiry higher, or bring the reward in with inform()."
            )
        slot = number % len(self._ids)
        if self._ids[slot] != number:
            return InputError(f"Choice {number} has had its reward already; each choice takes one.")
        return InputError(
            f"Choice {number} was of arm {self._arms[slot]}, not {arm}; pass it as it was returned."
        )

    def _is_live(self, ids: Ints) -> Mask:
        return ids >= max(self.next - self.expiry, 0)

    def _live_slots(self) -> Ints:
        return np.flatnonzero(self._is_live(self._ids))

    def _allocate(self, size: int, width: int) -> None:
        self._ids, self._arms = np.full((2, size), CLOSED)
        self._rows = np.ones((size, width))

    def _place(self, ids: Ints, arms: Ints, rows: Floats, size: int) -> None:
        """In a ring of at least `size` slots, and of enough for all ids since the oldest."""
        size = min(max(size, self.next - int(ids.min(initial=self.next))), self.expiry)
        self._allocate(size, rows.shape[1])
        self._ids[ids % size], self._arms[ids % size], self._rows[ids % size] = ids, arms, rows

    def _grow(self, extra: int) -> None:
        live = self._live_slots()
        self._place(self._ids[live], self._arms[live], self._rows[live], max(2 * len(self._ids), extra))

    def to_dict(self) -> State:
        self.file()
        live = self._live_slots()
        live = live[np.argsort(self._ids[live])]
        last, kinds = distinct_rows(self._rows[live])
        return {
            "first": self.first,
            "next": self.next,
            "recent": self._recent,
            "waiting": [list(pair) for pair in sorted(self.waiting.items())],
            "ids": self._ids[live].tolist(),
            "arms": self._arms[live].tolist(),
            "kinds": kinds.tolist(),
            "rows": self._rows[live[last]].tolist(),
        }

    def restore(self, state: State) -> None:
        self.first, self.next, self._recent = (
            as_whole(state[key], key, at_least=0) for key in ("first", "next", "recent")
        )
        self.waiting = {int(arm): int(count) for arm, count in state["waiting"]}
        ids, rows = as_counts(state["ids"], "ids"), read_floats(state, "rows", -1, self._rows.shape[1])
        kinds = as_indices(state["kinds"], "kinds", len(rows))
        self._place(ids, as_counts(state["arms"], "arms", length=len(ids)), rows[kinds], FIRST_SLOTS)

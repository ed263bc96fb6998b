"""The choices that await a reward, in a ring that grows only as far as it must."""

from functools import partial
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import as_counts, as_indices, as_whole
from fewtrials.errors import InputError
from fewtrials.online.arms import ArmSet
from fewtrials.online.choice import Choice, Choices
from fewtrials.online.ids import UNKNOWN, IdRanges
from fewtrials.online.inputs import State, as_choice, read_floats
from fewtrials.online.lineage import Forks
from fewtrials.online.summary import distinct_rows

CLOSED = -1
FIRST_SLOTS = 64


# In half the time that calling the class takes.
_new_choice = partial(tuple.__new__, Choice)


class OpenChoices:
    """An open choice has the slot serial % size.

    The very latest choice is only held, since its reward often comes before anything else happens.
    """

    def __init__(self, arm_set: ArmSet, expiry: int, width: int) -> None:
        self.next = 0  # serial number
        self.expiry = expiry
        self.held: tuple[Choice, int, Floats] | None = None
        self.waiting: dict[int, int] = {}  # for each arm, its filed open choices from serial `_recent` on
        self._arm_set = arm_set
        self._recent = 0
        self._ids, self._forks = IdRanges.from_list([], 0), Forks.count
        self._allocate(FIRST_SLOTS, width)

    def __len__(self) -> int:
        self.file()
        return len(self._live_slots())

    def open(self, arm: int, row: Floats, probability: float | None) -> Choice:
        """Call `file` before this, and before the row is overwritten."""
        if self._forks != Forks.count:
            self._renew_ids()
        names = self._arm_set.names
        choice = _new_choice(
            (self.next + self._ids.offset, arm if names is None else names.names[arm], probability)
        )
        self.held = choice, arm, row
        self.next += 1
        return choice

    def _renew_ids(self) -> None:
        ranges = self._ids.ranges(self.next, self._serials[self._live_slots()])
        self._ids, self._forks = IdRanges(ranges, self.next), Forks.count

    def file(self) -> None:
        if self.held is None:
            return
        (_, arm, row), serial = self.held, self.next - 1
        self.held = None
        if self._serials.item(serial % len(self._serials)) >= max(self.next - self.expiry, 0):
            self._grow(1)
        slot = serial % len(self._serials)
        self._serials[slot], self._arms[slot], self._rows[slot] = serial, arm, row
        self.waiting[arm] = self.waiting.get(arm, 0) + 1

    def open_many(self, arms: Ints, features: Floats, probabilities: Floats | None) -> Choices:
        if self._forks != Forks.count:
            self._renew_ids()
        serials = np.arange(self.next, self.next + len(arms))
        self.next += len(arms)
        if len(arms) > len(self._serials) or self._is_live(self._serials[serials % len(self._serials)]).any():
            self._grow(len(arms))
        slots = serials % len(self._serials)
        self._serials[slots], self._arms[slots], self._rows[slots, 1:] = serials, arms, features
        self._count_waiting(arms, 1)
        return Choices(serials + self._ids.offset, self._arm_set.labels(arms), probabilities)

    def close(self, choice: Any) -> tuple[int, Floats]:
        """The choice's arm, and its row, which stays valid until the next choice."""
        held = self.held
        if held is not None and held[0] is choice:
            self.held = None
            return held[1], held[2]
        if type(choice) is not Choice or type(choice[0]) is not int:
            choice = as_choice(choice)
        self.file()
        number, arm, _ = choice
        if self._arm_set.names is not None:
            arm = self._arm_set.names.index(arm)
        elif type(arm) is not int:
            arm = as_whole(arm, "choice.arm", at_least=0)
        serial = number - self._ids.offset
        if not self._ids.start <= serial < self.next:
            serial = self._ids.serials(as_counts([number], "choice.id"), self.next).item()
        slot = serial % len(self._serials)
        if (
            self._serials.item(slot) != serial
            or self._arms.item(slot) != arm
            or serial < max(self.next - self.expiry, 0)
        ):
            raise self._refusal(choice, serial)
        self._serials[slot] = CLOSED
        if serial >= self._recent and (others := self.waiting.pop(arm) - 1):
            self.waiting[arm] = others
        return arm, self._rows[slot]

    def close_many(self, choices: Choices) -> tuple[Ints, Floats]:
        self.file()
        names = self._arm_set.names
        arms = as_counts(choices.arms, "arms") if names is None else names.indices(choices.arms)
        serials = self._ids.serials(choices.ids, self.next)
        slots = serials % len(self._serials)
        good = (self._serials[slots] == serials) & (self._arms[slots] == arms) & self._is_live(serials)
        if not good.all():
            raise self._refusal(choices[int(good.argmin())], serials[good.argmin()])
        ids = np.sort(choices.ids)
        if len(twice := ids[1:][ids[1:] == ids[:-1]]):
            raise InputError(f"Choice {twice[0]} is in the batch twice; each choice takes one reward.")
        self._serials[slots] = CLOSED
        self._count_waiting(arms[serials >= self._recent], -1)
        return arms, self._rows[slots]

    def stop_waiting(self) -> None:
        """The open choices can still be rewarded, but are no longer counted on."""
        self.file()
        self._recent, self.waiting = self.next, {}

    def recode(self, matrix: Floats) -> None:
        self.file()
        live = self._live_slots()
        self._place(self._serials[live], self._arms[live], self._rows[live] @ matrix, FIRST_SLOTS)

    def _count_waiting(self, arms: Ints, sign: int) -> None:
        counts = np.bincount(arms)
        for arm, count in zip(np.flatnonzero(counts).tolist(), counts[counts > 0].tolist(), strict=True):
            if total := self.waiting.pop(arm, 0) + sign * count:
                self.waiting[arm] = total

    def _refusal(self, choice: Choice, serial: int) -> InputError:
        if serial == UNKNOWN:
            return InputError(
                f"Choice {choice.id} was not made by this policy, or was made after it was saved, or closed "
                "long ago. Reward the policy that made it, or bring the reward in with inform()."
            )
        if self.next - serial > self.expiry:
            return InputError(
                f"Choice {choice.id} has expired: only the latest {self.expiry} choices can be rewarded "
                f"(expiry={self.expiry}). Set expiry higher, or bring the reward in with inform()."
            )
        slot = serial % len(self._serials)
        if self._serials[slot] != serial:
            return InputError(f"Choice {choice.id} has had its reward already; each choice takes one.")
        (arm,) = self._arm_set.labels(self._arms[[slot]])
        return InputError(
            f"Choice {choice.id} was of arm {arm}, not {choice.arm}; pass it as it was returned."
        )

    def _is_live(self, serials: Ints) -> Mask:
        return serials >= max(self.next - self.expiry, 0)

    def _live_slots(self) -> Ints:
        return np.flatnonzero(self._is_live(self._serials))

    def _allocate(self, size: int, width: int) -> None:
        self._serials, self._arms = np.full((2, size), CLOSED)
        self._rows = np.ones((size, width))

    def _place(self, serials: Ints, arms: Ints, rows: Floats, size: int) -> None:
        """In a ring of at least `size` slots, and of enough for all choices since the oldest."""
        size = min(max(size, self.next - int(serials.min(initial=self.next))), self.expiry)
        self._allocate(size, rows.shape[1])
        slots = serials % size
        self._serials[slots], self._arms[slots], self._rows[slots] = serials, arms, rows

    def _grow(self, extra: int) -> None:
        live = self._live_slots()
        self._place(
            self._serials[live], self._arms[live], self._rows[live], max(2 * len(self._serials), extra)
        )

    def to_dict(self) -> State:
        self.file()
        live = self._live_slots()
        live = live[np.argsort(self._serials[live])]
        last, kinds = distinct_rows(self._rows[live])
        return {
            "id_ranges": self._ids.ranges(self.next, self._serials[live]).tolist(),
            "next": self.next,
            "recent": self._recent,
            "waiting": [list(pair) for pair in sorted(self.waiting.items())],
            "serials": self._serials[live].tolist(),
            "arms": self._arms[live].tolist(),
            "kinds": kinds.tolist(),
            "rows": self._rows[live[last]].tolist(),
        }

    def restore(self, state: State) -> None:
        self.next, self._recent = (as_whole(state[key], key, at_least=0) for key in ("next", "recent"))
        self._ids = IdRanges.from_list(state["id_ranges"], self.next)
        self.waiting = {int(arm): int(count) for arm, count in state["waiting"]}
        serials = as_counts(state["serials"], "serials")
        rows = read_floats(state, "rows", -1, self._rows.shape[1])
        kinds = as_indices(state["kinds"], "kinds", len(rows))
        self._place(serials, as_counts(state["arms"], "arms", length=len(serials)), rows[kinds], FIRST_SLOTS)

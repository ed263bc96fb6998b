"""What a policy hands out, and takes back with a reward."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Ints
from fewtrials.checks import as_counts


class Choice(NamedTuple):
    """Plain data: a list of these values, read back from JSON or a database, redeems it as well."""

    id: int
    arm: int
    probability: float | None = None  # with which this arm was chosen, if that was asked for


@dataclass(frozen=True, init=False, eq=False)
class Choices:
    """A batch of choices, as arrays. Indexing gives one `Choice`, or a smaller batch."""

    ids: Ints
    arms: Ints

    def __init__(self, ids: ArrayLike, arms: ArrayLike) -> None:
        object.__setattr__(self, "ids", as_counts(ids, "ids"))
        object.__setattr__(self, "arms", as_counts(arms, "arms", length=len(self.ids)))

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Choice]:
        return map(Choice, self.ids.tolist(), self.arms.tolist())

    @overload
    def __getitem__(self, index: int) -> Choice: ...
    @overload
    def __getitem__(self, index: slice | Ints | list[int]) -> "Choices": ...
    def __getitem__(self, index: int | slice | Ints | list[int]) -> "Choice | Choices":
        if isinstance(index, int | np.integer):
            return Choice(int(self.ids[index]), int(self.arms[index]))
        return Choices(self.ids[index], self.arms[index])

"""What a policy hands out, and takes back with a reward."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_counts, as_vector
from fewtrials.errors import InputError


class Choice(NamedTuple):
    """Plain data: a list of these values, read back from JSON or a database, redeems it as well."""

    id: int
    arm: Any  # its name, or its index where arms have no names
    probability: float | None = None  # with which this arm was chosen, if that was asked for


@dataclass(frozen=True, init=False, eq=False)
class Choices:
    """A batch of choices, as arrays. Indexing gives one `Choice`, or a smaller batch."""

    ids: Ints
    arms: NDArray[Any]
    probabilities: Floats | None

    def __init__(self, ids: ArrayLike, arms: ArrayLike, probabilities: ArrayLike | None = None) -> None:
        object.__setattr__(self, "ids", as_counts(ids, "ids"))
        given = np.asarray(arms)
        if given.dtype.kind in "OUT":
            given = np.array(arms, dtype=object)
        elif given.dtype.kind != "i":
            given = as_counts(given, "arms")
        if given.shape != self.ids.shape:
            raise InputError(f"arms has {given.size} values, but needs {len(self)}.")
        chances = (
            None if probabilities is None else as_vector(probabilities, "probabilities", length=len(self))
        )
        object.__setattr__(self, "arms", given)
        object.__setattr__(self, "probabilities", chances)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Choice]:
        chances = [None] * len(self) if self.probabilities is None else self.probabilities.tolist()
        return map(Choice, self.ids.tolist(), self.arms.tolist(), chances)

    @overload
    def __getitem__(self, index: int) -> Choice: ...
    @overload
    def __getitem__(self, index: slice | Ints | list[int]) -> "Choices": ...
    def __getitem__(self, index: int | slice | Ints | list[int]) -> "Choice | Choices":
        chances = self.probabilities
        if isinstance(index, int | np.integer):
            chance = None if chances is None else chances.item(index)
            return Choice(self.ids.item(index), self.arms.item(index), chance)
        return Choices(self.ids[index], self.arms[index], None if chances is None else chances[index])

"""A result in words, and those that corrections have taken the place of."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.record.runs import State, cells_of
from fewtrials.record.settings import Settings


class HasResults(Protocol):
    """A study's runs, or a table's rows."""

    state: Ints
    value: Floats
    mark: Ints
    count: Ints
    block: Ints


class Stated(NamedTuple):
    """Some results, with columns as in `Runs`."""

    settings: Settings  # at the time
    value: Floats
    mark: Ints
    trials: Ints
    block: Ints

    @classmethod
    def of(cls, settings: Settings, held: HasResults, rows: Ints) -> "Stated":
        return cls(settings, held.value[rows], held.mark[rows], held.count[rows], held.block[rows])

    def take(self, rows: Mask) -> "Stated":
        return Stated(self.settings, self.value[rows], self.mark[rows], self.trials[rows], self.block[rows])

    def in_words(self, blocks: Sequence[str]) -> Iterator[str]:
        settings, columns, labels = self.settings, [], [*blocks, ""]
        for place, name in enumerate(settings.value_columns):
            lead = f"{name} " if len(settings.value_columns) > 1 else ""
            cells = cells_of(self.value[:, place], self.mark[:, place]).tolist()
            columns.append(
                [x if x is None else lead + (x if isinstance(x, str) else f"{x:.15g}") for x in cells]
            )
        for count, block, *cells in zip(self.trials.tolist(), self.block.tolist(), *columns, strict=True):
            told = ", ".join(filter(None, cells))
            if settings.trials:
                told += f"/{count}" if settings.rate and len(cells) == 1 else f", {settings.trials} {count}"
            yield f"{told} ({settings.block} {labels[block]})" if settings.block and labels[block] else told


def in_words(settings: Settings, held: HasResults, row: int, blocks: Sequence[str]) -> str:
    if held.state[row] != State.DONE:
        return State(held.state[row]).name.lower()
    return next(Stated.of(settings, held, np.array([row])).in_words(blocks))


def corrected_from(
    corrections: Sequence[tuple[Ints, Stated]], rows: Ints, blocks: Sequence[str]
) -> list[str | None]:
    """For each of these rows, all that it held before it was corrected."""
    earlier: dict[int, str] = {}
    wanted = np.bincount(rows, minlength=max(corrected.max() for corrected, _ in corrections) + 1) > 0
    for corrected, results in corrections:
        asked = wanted[corrected]
        told = results.take(asked).in_words(blocks)
        for row, words in zip(corrected[asked].tolist(), told, strict=True):
            earlier[row] = f"{earlier[row]}; {words}" if row in earlier else words
    return list(map(earlier.get, rows.tolist()))

"""A result in words, and those that corrections have taken the place of."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fewtrials.arrays import Floats, Ints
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
                told += f"/{count}" if settings.rate else f", {settings.count} {count}"
            yield f"{told} ({settings.block} {labels[block]})" if settings.block and labels[block] else told


def in_words(settings: Settings, held: HasResults, row: int, blocks: Sequence[str]) -> str:
    if held.state[row] != State.DONE:
        return State(held.state[row]).name.lower()
    return next(Stated.of(settings, held, np.array([row])).in_words(blocks))


def corrected_from(corrections: Iterable[tuple[Ints, Stated]], blocks: Sequence[str]) -> dict[int, str]:
    """For each row that was corrected, all that it has held."""
    earlier: dict[int, str] = {}
    for rows, results in corrections:
        for row, told in zip(rows.tolist(), results.in_words(blocks), strict=True):
            earlier[row] = f"{earlier[row]}; {told}" if row in earlier else told
    return earlier

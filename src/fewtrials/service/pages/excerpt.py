"""A few rows of a table of results as the study reads them, to be checked by eye."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.record.intake.values import read_values
from fewtrials.record.runs import cells_of
from fewtrials.record.settings import Settings
from fewtrials.tables.table import Table

ROWS_SHOWN, COLUMNS_SHOWN, ROWS_AROUND = 500, 30, 2


@dataclass(frozen=True)
class Excerpt:
    columns: dict[str, list[Any]]
    numbers: list[int]  # of the rows, as their user counts them
    total: int

    @classmethod
    def counted(cls, table: Table, settings: Settings) -> "Excerpt":
        """The first rows, with the numbers that would count: a 1,234 shows whether it was read as 1.234."""
        excerpt = cls._of(table, np.arange(min(ROWS_SHOWN, len(table))))
        values, shown = read_values(settings, table), slice(ROWS_SHOWN)
        rates = [outcome.name for outcome in settings.measured if outcome.rate]
        read = {
            name: cells_of(values.value[shown, place], values.mark[shown, place], whole=name in rates)
            for place, name in enumerate(settings.value_columns)
        }
        if settings.trials:
            read[settings.trials] = values.count[shown]
        excerpt.columns.update({name: cells.tolist() for name, cells in read.items() if name in table})
        return excerpt

    @classmethod
    def around(cls, table: Table, number: int) -> "Excerpt":
        row = int(np.searchsorted(table.row_numbers, number))
        return cls._of(table, np.arange(max(row - ROWS_AROUND, 0), min(row + ROWS_AROUND + 1, len(table))))

    @classmethod
    def _of(cls, table: Table, rows: Ints) -> "Excerpt":
        few, letters = table.few(rows), table.letters
        as_in_file = sorted(few.names, key=lambda name: (len(letters.get(name, "")), letters.get(name, "")))
        kept = {name: few.kept(name) for name in as_in_file[:COLUMNS_SHOWN]}
        columns = {name: [cells[code] for code in codes] for name, (cells, codes) in kept.items()}
        return cls(columns, few.row_numbers.tolist(), len(table))

"""Mistyped cells in a column whose levels nobody has stated, where each would become a level of its own."""

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.remedies import Remedy
from fewtrials.space.factor import Factor
from fewtrials.tables.cells import fold, is_label, quote
from fewtrials.tables.table import Table

# A spelling is a slip if what it resembles is at least this many times as common.
RARER = 3


def refuse_slips(table: Table, factor: Factor, column: Floats) -> None:
    if factor.numeric:
        return
    labels, counts = list(map(str, factor.levels)), np.bincount(column.astype(np.int64))
    if len(labels) == len(table) > 2:
        raise InputError(
            f"Column {factor.name!r} has another label in every row, so it cannot be a factor. "
            f"Leave it out {Remedy.IGNORE}."
        )

    def refusal(code: int, problem: str) -> InputError:
        return table.refusal(
            int((column == code).argmax()),
            factor.name,
            f"{quote(labels[code])} {problem}. Mend the cell. "
            f"If it is a level of its own, list the levels {Remedy.FACTORS}.",
        )

    usual: dict[str, int] = {}
    for code in np.argsort(-counts, kind="stable").tolist():
        twin = usual.setdefault(fold(labels[code]).rstrip(".,;"), code)
        if counts[twin] >= RARER * counts[code]:
            raise refusal(code, f"is nearly the same as {quote(labels[twin])}")
    words = np.array([is_label(label) for label in labels])
    if words.sum() == 1 < (~words).sum() and counts[words].sum() == 1 and len(table) > 2 * RARER:
        raise refusal(int(words.argmax()), "is among numbers")

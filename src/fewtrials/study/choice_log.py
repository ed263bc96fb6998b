"""A user's log of choices, read into arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask, spaced
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.online.coding import OWN_CATEGORIES
from fewtrials.online.inputs import LARGEST
from fewtrials.online.named import as_label
from fewtrials.online.off_policy import LoggedChoices
from fewtrials.study.spellings import likeness, lookalikes
from fewtrials.tables.cells import Cell, is_label, spell, unguard_formula
from fewtrials.tables.levels import are_versions
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

OPEN, ID, TIME = SERVICE_COLUMNS = "open", "id", "time"
# What programs write for a missing number.
MISSING = ("na", "n/a", "nan", "null", "none")
# A column with decimals among this many rows is read as numbers, and not a distinct cell at a time.
SAMPLED_ROWS = 200
# The inverse of a smaller probability, squared, would swamp every sum.
LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True, eq=False)
class ChoiceLog:
    choices: LoggedChoices
    arms: list[str]
    left_out: int  # choices that were still open


def read_choice_log(
    source: Any,
    arm: str,
    reward: str,
    probability: str,
    context: Sequence[str],
    categories: Mapping[str, list[str]],
    encoding: str | None,
) -> ChoiceLog:
    """`categories` are the labels that the policy knows, in each of its columns of text."""
    names = [arm, reward, probability, *context]
    if len(set(names)) < len(names):
        raise InputError(
            f"A column has two roles among {', '.join(map(repr, names))}. "
            "A context is only what was known before the choice."
        )
    whole = read_table(source, names, SERVICE_COLUMNS, encoding=encoding)
    table = whole
    if OPEN in whole and OPEN not in names and (still_open := whole.numbers(OPEN) > 0).any():
        table = whole.take(~still_open)
    if len(table) < 2:
        waiting = f", and {len(whole) - len(table)} that are still open" if len(whole) > len(table) else ""
        raise InputError(f"There are too few choices to judge on: {whole.origin} has {len(table)}{waiting}.")
    labels, arms = table.coded_texts(arm)
    rewards, chances = table.numbers(reward), table.numbers(probability)
    _require(table, arm, np.array([bool(label) for label in labels])[arms], "the arm is blank. Fill it in")
    _require(table, reward, np.abs(rewards) <= LARGEST, "a reward is needed. Write 0 where none came")
    valid = (chances >= LEAST_PROBABILITY) & (chances <= 1 + 1e-9)
    _require(table, probability, valid, "the logged arm's probability must be above 0 and at most 1. Mend it")
    if all(name in table for name in SERVICE_COLUMNS):
        _require_each_once(table, arms)
    choices = LoggedChoices(arms, rewards, chances, *_contexts(table, context, categories))
    return ChoiceLog(choices, _unguarded(table, labels), len(whole) - len(table))


def _require(table: Table, name: str, good: Mask, problem: str) -> None:
    if not good.all():
        raise InputError(f"In {table.where(int(good.argmin()), name)}: {problem}, or remove the row.")


def _require_each_once(table: Table, arms: Ints) -> None:
    """Each export holds the whole log, so two that are joined repeat choices and narrow the interval."""
    keys = np.array([table.columns[ID].coded().codes, table.columns[TIME].coded().codes, arms])
    order = np.lexsort(keys)
    again = order[1:][~np.diff(keys[:, order]).any(axis=0)]
    again = again[~table.says(ID, "")[again]] if len(again) else again
    if len(again):
        raise InputError(
            f"In {table.where(int(again.min()))}: an earlier row has this id, time and arm. "
            "Keep each choice once; the service's latest export holds them all."
        )


def _unguarded(table: Table, cells: Sequence[Any]) -> list[Any]:
    """A text file's reader has done this, and a second time would take an apostrophe of the user's."""
    return [
        unguard_formula(cell) if isinstance(cell, str) and not table.delimiter else cell for cell in cells
    ]


def _contexts(
    table: Table, names: Sequence[str], categories: Mapping[str, list[str]]
) -> tuple[dict[str, Any], Ints]:
    """The columns, and each row's kind. Where a column is continuous, no two rows are of one kind."""
    columns: dict[str, Any] = {}
    kinds: Ints | None = np.zeros(len(table), dtype=np.int64)
    head = table.take(spaced(len(table), SAMPLED_ROWS))
    for name in names:
        if name in categories:
            coded = table.columns[name].coded()
            values, codes = _as_known(_unguarded(table, coded.distinct), categories[name]), coded.codes
        elif (numbers := _decimals(table, head, name)) is not None:
            columns[name], kinds = numbers, None
            continue
        else:
            cells, codes = table.kept(name)
            values = _typed(cells) if table.delimiter else _unguarded(table, cells)
        whole = all(type(value) is int and abs(value) < 2**63 for value in values)
        columns[name] = np.array(values, dtype=np.int64 if whole else object)[codes]
        if kinds is not None:
            kinds = numbered(kinds * len(values) + codes)[1]
    return columns, np.arange(len(table)) if kinds is None else kinds


def _as_known(cells: Sequence[Cell], known: list[str]) -> list[Any]:
    """Each cell as written, unless the policy lacks that and has just one category like it."""
    labels = [as_label(cell) if isinstance(cell, int | float) else spell(cell) for cell in cells]
    if len(known) >= OWN_CATEGORIES:  # the policy hashes the rest, so it may know any label
        return labels
    alike = lookalikes(known)
    groups = (alike.get(likeness(label), []) if label else [] for label in labels)
    return [group[0] if len(group) == 1 else label for label, group in zip(labels, groups, strict=True)]


def _decimals(table: Table, sample: Table, name: str) -> Floats | None:
    """The column, if it holds numbers that are not all whole. Such as 007, and versions, are labels."""
    texts = [
        cell for cell in sample.kept(name)[0] if isinstance(cell, str) and cell.casefold() not in MISSING
    ]
    if texts and (not table.delimiter or any(map(is_label, texts)) or are_versions(texts)):
        return None
    try:
        return table.numbers(name, MISSING) if (sample.numbers(name, MISSING) % 1 > 0).any() else None
    except InputError:  # there is text further down
        return None


def _typed(values: list[Any]) -> list[Any]:
    """A text file's words for true, false and missing, in a column that has no other words."""
    words = {"true": True, "false": False} | dict.fromkeys(MISSING)
    typed = [words.get(value.casefold(), value) if isinstance(value, str) else value for value in values]
    return values if any(isinstance(value, str) for value in typed) else typed

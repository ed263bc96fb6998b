"""A user's log of choices, read into arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.errors import InputError
from fewtrials.online.coding import FeatureCoding
from fewtrials.online.inputs import LARGEST
from fewtrials.online.off_policy import LoggedChoices
from fewtrials.study.log_contexts import LogContexts, read_contexts, unguarded
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

OPEN, ID, TIME = SERVICE_COLUMNS = "open", "id", "time"
# The inverse of a smaller probability, squared, would swamp every sum.
LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True, eq=False)
class ChoiceLog:
    choices: LoggedChoices
    contexts: LogContexts
    arms: list[str]
    left_out: int  # choices that were still open


def read_choice_log(
    source: Any,
    arm: str,
    reward: str,
    probability: str,
    context: Sequence[str],
    types: Mapping[str, type],
    coding: FeatureCoding | None,
    encoding: str | None,
) -> ChoiceLog:
    """`coding` is that of an online policy's contexts."""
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
    contexts = read_contexts(table, context, types, coding)
    choices = LoggedChoices(arms, rewards, chances, contexts.modelled, contexts.kinds)
    return ChoiceLog(choices, contexts, unguarded(table, labels), len(whole) - len(table))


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

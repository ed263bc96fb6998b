"""The numbers in a table of results: its outcomes, and what goes with them."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.checks import MAX_COUNT
from fewtrials.errors import InputError
from fewtrials.record.responses import LARGEST, Response
from fewtrials.record.runs import GIVEN_UP, State, states_of
from fewtrials.record.settings import FAILED, Settings
from fewtrials.record.shapes import as_mean
from fewtrials.remedies import Remedy
from fewtrials.tables.header import locate
from fewtrials.tables.table import Table

# What a warehouse writes where it has no number.
NULLS = ("NA", "N/A", "NaN", "NULL", "None", "\\N")


@dataclass(eq=False)
class Values:
    """Columns as in `Runs`."""

    value: Floats
    mark: Ints
    count: Ints
    state: Ints
    without_sd: Mask  # a mean in this row was skipped


def read_values(settings: Settings, table: Table) -> Values:
    shape, names = (len(table), len(settings.value_columns)), settings.value_columns
    mark: Ints
    value, mark = np.full(shape, np.nan), np.zeros(shape, np.int8)
    given = [(place, one) for place, one in enumerate(settings.measured) if one.name in table]
    for place, response in given:
        value[:, place], mark[:, place] = _outcome(table, response, settings)
    outcomes, without_sd = value[:, : len(settings.measured)], np.zeros(len(table), bool)
    count = _counts(table, settings, ~np.isnan(outcomes).all(axis=1))
    for place, response in given:
        mean = value[:, place]
        if response.rate and settings.trials:
            _require_successes(table, response, mean, count, settings.trials)
        elif response.sd and not np.isnan(mean).all():
            sd = _beside(table, response.sd, f"the standard deviation of {response.name}")
            table.refuse(sd < 0, response.sd, "a standard deviation cannot be negative.")
            lacking = np.isnan(sd) & ~np.isnan(mean) & (count > 1)
            mean[lacking], without_sd = np.nan, without_sd | lacking
            value[:, names.index(response.sd)] = np.where(np.isnan(mean), np.nan, sd)
    if not np.isnan(value[:, 0]).all():
        if settings.covariate:
            value[:, names.index(settings.covariate)] = _beside(table, settings.covariate, "the covariate")
        if settings.per:
            per = value[:, names.index(settings.per)] = _beside(table, settings.per, "the divisor")
            lacking = np.isnan(per) & ~np.isnan(value[:, 0])
            table.refuse(lacking, settings.per, f"{names[0]} needs its {settings.per}; write 0 for none.")
            table.refuse(per < 0, settings.per, "a divisor cannot be negative.")
    state = states_of(outcomes, mark[:, : len(settings.measured)])
    value[state != State.DONE] = np.nan
    return Values(value, mark, count, state, without_sd)


def _outcome(table: Table, response: Response, settings: Settings) -> tuple[Floats, Ints]:
    name = response.name
    if response.rate:
        values = table.numbers(name, words=(FAILED,), whole=True)
        marks = np.zeros(len(table), np.int64)
    else:
        values, marks = table.limited(name, words=(FAILED,))
    table.refuse(np.abs(values) > LARGEST, name, f"outcomes are limited to {LARGEST:g} in size.")
    if response.rate and not settings.trials:
        cause = (
            "a rate of one column takes 0 and 1, true and false, or yes and no. For counts, name the trials "
            f"too, {Remedy.COUNTS.of(name)}."
        )
        table.refuse((values != 0) & (values != 1) & ~np.isnan(values), name, cause)
    elif response.bounds and not response.rate:
        low, high = response.bounds
        outside = (values < low) | (values > high)
        table.refuse(outside, name, f"the outcome lies outside the study's bounds, {low:g} to {high:g}.")
    if np.isnan(values).any():
        marks[table.says(name, FAILED)] = GIVEN_UP
    return values, marks


def _beside(table: Table, name: str, role: str) -> Floats:
    if name not in table:
        raise InputError(f"There is no column {name!r}, which is {role}, in {table.origin}; add it.")
    values = table.numbers(name, words=(FAILED, *NULLS))
    table.refuse(np.abs(values) > LARGEST, name, f"numbers are limited to {LARGEST:g} in size.")
    return values


def _counts(table: Table, settings: Settings, filled: Mask) -> Ints:
    if (name := settings.trials) is None:
        return np.ones(len(table), np.int64)
    counts = table.numbers(name, words=(FAILED,), whole=True)
    lacking = "there are successes, but no count of trials." if settings.rate else "a mean needs its count."
    table.refuse(np.isnan(counts) & filled, name, lacking)
    _require_whole(table, name, counts, "give counts, not rates.")
    if settings.unit:
        cause = (
            "one unit's trials are not independent. For a ratio from a row for each unit, make the study "
            f"{Remedy.PER.of(settings.value_columns[0], name)}."
        )
        table.refuse(filled & (counts > 1), name, cause)
    return np.nan_to_num(counts).astype(np.int64)


def _require_successes(table: Table, response: Response, values: Floats, count: Ints, trials: str) -> None:
    name = response.name
    other = "" if response.objective else f" {as_mean(name)}"
    _require_whole(table, name, values, f"give counts, not rates.{other}")
    table.refuse(values > count, name, f"there are more {name} than {trials}.{other}")
    if other and _looks_like_a_mean(table, name, values, count):
        raise InputError(
            f"In {table.origin}, {name!r} looks like a mean, but would be taken for a count out of "
            f"{trials}.{other}"
        )


def _looks_like_a_mean(table: Table, name: str, values: Floats, count: Ints) -> bool:
    """It has an sd beside it, or stays level where a count would grow with its trials."""
    if locate(table.names, [f"{name} sd", f"{name} std", f"sd {name}"]):
        return True
    sizes, trials = np.log(values[values >= 20]), np.log(count[values >= 20])
    return bool(len(sizes) > 3 and trials.std() > max(0.2, 5 * sizes.std()))


def _require_whole(table: Table, name: str, counts: Floats, remedy: str) -> None:
    no_count = (counts < 0) | (counts > MAX_COUNT) | (counts > np.floor(counts))
    table.refuse(no_count, name, f"a count must be a whole number from 0; {remedy}")

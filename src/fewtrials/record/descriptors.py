"""Tables of numbers that are known about a factor's levels, such as a ligand's size and price."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.errors import InputError
from fewtrials.remedies import Remedy
from fewtrials.space.factor import Factor
from fewtrials.space.syntax import nearest
from fewtrials.tables.cells import fold, is_label, spell
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

MAX_DESCRIPTORS = 5_000
# What programs write where a descriptor could not be computed.
UNKNOWN = ("NA", "N/A", "NaN", "-", "?")


def described(
    factors: tuple[Factor, ...], tables: Any, encoding: str | None, outcomes: Collection[str] = ()
) -> tuple[Factor, ...]:
    """With the descriptors in these tables. A level that has some already needs no row.

    A column that is one of the `outcomes` is never passed over, or the sheets would ask for it.
    """
    if not isinstance(tables := {} if tables is None else tables, Mapping):
        raise InputError('describe maps a factor to its table, such as {"ligand": "ligands.csv"}.')
    names = [factor.name for factor in factors]
    if unknown := [name for name in tables if name not in names]:
        raise InputError(f"There is no factor {unknown[0]!r} to describe; {nearest(str(unknown[0]), names)}.")
    for factor in factors:
        if factor.descriptors and factor.name not in tables:
            _require_rows(factor, np.arange(len(factor.levels)) >= len(factor.descriptors[0][1]), None)
    return tuple(
        _described(factor, read_table(_indexed(tables[factor.name]), encoding=encoding), outcomes)
        if factor.name in tables
        else factor
        for factor in factors
    )


def _indexed(table: Any) -> Any:
    """pandas keeps the levels in its index as often as in a column."""
    labelled = hasattr(table, "reset_index") and table.index.dtype.kind not in "iu"
    return table.reset_index() if labelled and table.index.name not in table.columns else table


def _described(factor: Factor, table: Table, outcomes: Collection[str]) -> Factor:
    if factor.range is not None:
        raise InputError(f"{factor.name} is a range, and only listed levels can be described.")
    if len(table.names) > MAX_DESCRIPTORS:
        raise InputError(
            f"{table.origin} has {len(table.names):,} columns; the limit is {MAX_DESCRIPTORS:,}."
        )
    key = next((name for name in table.names if fold(name) == fold(factor.name)), table.names[0])
    codes = table.match(key, factor.levels, missing=-1)
    table, codes = table.take(codes >= 0), codes[codes >= 0]
    held, rows = dict(factor.descriptors), np.bincount(codes, minlength=len(factor.levels))
    had = len(factor.descriptors[0][1]) if held else 0
    _require_rows(factor, (rows == 0) & (np.arange(len(rows)) >= had), table, key)
    columns = {}
    for name in dict.fromkeys([*held, *table.names]):
        asked = name in outcomes or f"{factor.name}.{name}" in outcomes
        if name == key or (name not in held and not asked and _is_text(table, name)):
            continue
        if name not in table:
            raise InputError(f"{table.origin} has no column {name!r}, which the other levels have.")
        values = np.r_[np.array(held.get(name, ()), np.float64), np.full(len(rows), np.nan)][: len(rows)]
        values[codes[::-1]] = (given := table.numbers(name, UNKNOWN))[::-1]
        if (differs := ~np.isclose(values[codes], given, rtol=1e-9, atol=0, equal_nan=True)).any():
            row = int(differs.argmax())
            cause = f"{factor.levels[codes[row]]} has a second row, with another {name}. Keep one."
            raise table.refusal(row, None, cause)
        columns[name] = tuple(None if math.isnan(value) else value for value in values.tolist())
    if not columns:
        raise InputError(f"In {table.origin}, there is no column of numbers to describe {factor.name} by.")
    return replace(factor, descriptors=tuple(columns.items()))


def _is_text(table: Table, name: str) -> bool:
    """As a SMILES string or a supplier is. A column of numbers with a stray word is refused."""
    samples, unknown = table.columns[name].samples, {"", *map(fold, UNKNOWN)}
    counts = np.bincount(samples.codes)
    counts[[fold(cell) in unknown for cell in samples.distinct]] = 0
    labels = counts[[is_label(spell(cell)) for cell in samples.distinct]].sum()
    return bool(2 * labels >= counts.sum() + (counts.sum() > 1))


def _require_rows(factor: Factor, lacking: np.ndarray, table: Table | None, key: str = "") -> None:
    if not lacking.any():
        return
    level = factor.levels[int(lacking.argmax())]
    if table is not None:
        raise InputError(f"In {table.origin}, there is no row for {level} in the column {key!r}; add one.")
    raise InputError(
        f"The levels of {factor.name} have descriptors, so {level} needs its own. Give a table "
        f"{Remedy.DESCRIBE.of(factor.name)}."
    )

"""The user's candidates, from factors' levels, a table or the command line, as a `Space`."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from fewtrials.errors import InputError
from fewtrials.study.factors.space import Factor, Level, Space, grid_codes
from fewtrials.tables.cells import parse_level
from fewtrials.tables.levels import are_versions
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

# Every candidate is listed in memory, at 8 bytes a factor.
MAX_CANDIDATES = 3_000_000
# A range gets the first of these level counts that keeps the grid comfortable. Each keeps the midpoint, and
# steps that are round if the ends are.
RANGE_LEVELS = (11, 5, 3)
COMFORTABLE_GRID = 20_000
# Significant digits kept of a range's step, where it does not come out even.
STEP_DIGITS = 4

_NUMBER = r"\s*([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.(?!\.){_NUMBER}(?::\s*(\d{{1,18}})\s*)?")


def as_space(candidates: Any, *, without: Collection[str] = ()) -> Space:
    """Every combination of a mapping's levels, or the distinct rows of a table less the columns `without`."""
    if isinstance(candidates, Space):
        return candidates
    if isinstance(candidates, Mapping):
        return _grid(candidates)
    table = candidates if isinstance(candidates, Table) else read_table(candidates)
    names = [name for name in table.names if name not in without]
    if not names or not len(table):
        raise InputError("The table of candidates is empty; give a column a factor and a row a candidate.")
    require_listable(len(table))
    levels, codes = zip(*map(table.levels, names), strict=True)
    return distinct(Space(_factors(dict(zip(names, levels, strict=True))), np.column_stack(codes)))


def distinct(space: Space) -> Space:
    """The first of each set of equal rows, in their order."""
    return space.take(np.flatnonzero(space.find(space.codes) == np.arange(len(space))))


def as_level(value: Any, factor: str) -> Level:
    if isinstance(value, np.floating):
        value = float(str(value))  # by way of text, so that a float32 0.1 stays 0.1
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        if not value.strip():
            raise InputError(f"Factor {factor!r} has a blank level; name it, for instance 'none'.")
        return value
    if isinstance(value, int | float) and abs(value) < 1e300:
        return value
    raise InputError(
        f"Factor {factor!r} has the level {value!r}; a level must be text, a finite number, True or False."
    )


def parse_factors(texts: Iterable[str]) -> dict[str, list[Level]]:
    """Levels from `ligand=XPhos,SPhos`, `temp=150..200` and `temp=150..200:6`."""
    lists: dict[str, list[Level]] = {}
    ranges: dict[str, re.Match[str]] = {}
    for text in texts:
        name, _, levels = (part.strip() for part in text.partition("="))
        if not name or not levels:
            raise InputError(f"{text!r} is not a factor; write ligand=XPhos,SPhos or temp=150..200.")
        if name in lists:
            raise InputError(f"Factor {name!r} is given twice; list all its levels in one place.")
        if found := _RANGE.fullmatch(levels):
            lists[name], ranges[name] = [], found
        else:
            lists[name] = _listed_levels(name, levels)

    counts = {name: int(found[3]) for name, found in ranges.items() if found[3]}
    fixed = math.prod(counts.values()) * math.prod(len(levels) for levels in lists.values() if levels)
    free = len(ranges) - len(counts)
    default = next((n for n in RANGE_LEVELS if fixed * n**free <= COMFORTABLE_GRID), RANGE_LEVELS[-1])
    require_listable(fixed * default**free)
    for name, found in ranges.items():
        lists[name] = _range_levels(name, found[1], found[2], counts.get(name, default))
    return lists


def _listed_levels(name: str, text: str) -> list[Level]:
    cells = [cell.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for cell in row]
    if any(re.match(rf"{_NUMBER}\.\.", cell) for cell in cells) or (len(cells) == 1 and ".." in text):
        raise InputError(
            f"{name}={text} is not a range; write LOW..HIGH, or LOW..HIGH:LEVELS, as in {name}=150..200:6."
        )
    levels = [parse_level(cell) for cell in cells]
    return [*cells] if are_versions(cells) or any(isinstance(level, str) for level in levels) else levels


def _range_levels(name: str, low_text: str, high_text: str, count: int) -> list[Level]:
    low, high = Fraction(low_text), Fraction(high_text)
    if low >= high or count < 2:
        raise InputError(f"The range of {name!r} must run from low to high, in at least 2 levels.")
    step = (high - low) / (count - 1)
    decimals = max(0, STEP_DIGITS - 1 - math.floor(math.log10(step)))
    inner = (low + round(step * position, decimals) for position in range(1, count - 1))
    whole = "." not in low_text + high_text
    return [int(x) if whole and x.denominator == 1 else float(x) for x in (low, *inner, high)]


def _grid(levels: Mapping[Any, Any]) -> Space:
    if not levels:
        raise InputError("There are no factors; give at least one, with its levels.")
    listed = {name: _as_sequence(name, given) for name, given in levels.items()}
    shape = [len(given) for given in listed.values()]
    require_listable(math.prod(shape))
    return Space(_factors(listed), grid_codes(shape))


def _as_sequence(name: str, given: Any) -> Sequence[Any]:
    if isinstance(given, str | bytes | Mapping) or not np.iterable(given):
        raise InputError(f"The levels of {name!r} must be a list such as [60, 80, 100], not {given!r}.")
    if isinstance(given, set | frozenset):
        # A set of strings has another order in each process, and so would a seeded plan.
        given = sorted(
            given, key=lambda level: (0, level) if isinstance(level, int | float) else (1, str(level))
        )
    levels = given if isinstance(given, Sequence) else list(given)
    if not levels:
        raise InputError(f"Factor {name!r} has no levels; give at least one.")
    return levels


def _factors(levels: Mapping[Any, Iterable[Any]]) -> tuple[Factor, ...]:
    for name in levels:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A factor's name must be text that is not blank, not {name!r}.")
    _require_distinct(list(levels), "The factors")
    factors = tuple(
        Factor(str(name), tuple(as_level(level, name) for level in given)) for name, given in levels.items()
    )
    for factor in factors:
        _require_distinct(factor.levels, f"The levels of {factor.name!r}")
    return factors


def _require_distinct(labels: Sequence[Level], subject: str) -> None:
    """Labels must stay apart in a spreadsheet, where 6, 6.0 and "6 " are all one."""
    seen: dict[Level, Level] = {}
    any_text = str in set(map(type, labels))
    for label in labels:
        for key in {label, str(label).strip()} if any_text else [label]:
            if key in seen:
                raise InputError(f"{subject} include both {seen[key]!r} and {label!r}; give each only once.")
            seen[key] = label


def require_listable(size: int) -> None:
    if size > MAX_CANDIDATES:
        raise InputError(
            f"There are {size:,} candidates, past the limit of {MAX_CANDIDATES:,}; "
            "use fewer levels, or give a table of the combinations worth considering."
        )

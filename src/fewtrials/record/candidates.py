"""The user's candidates, from factors' levels, a table or the command line, as a `Space`."""

import csv
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError
from fewtrials.space.factor import Factor, Level
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import distinct
from fewtrials.space.range import Range
from fewtrials.space.space import Space, require_listable
from fewtrials.tables.cells import fold, is_label, parse_level
from fewtrials.tables.levels import are_versions
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

_NUMBER = r"\s*([-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*"
_RANGE = re.compile(
    rf"{_NUMBER}\.\.(?!\.){_NUMBER}(?::\s*(\d{{1,18}})\s*)?(:\s*log\s*)?(?::\s*step\s*={_NUMBER})?"
)
Blanks: TypeAlias = Literal["nowhere", "by pattern", "anywhere"]


def as_space(
    candidates: Any,
    *,
    without: Collection[str] = (),
    ranges: bool = False,
    mixture: Any = None,
    blanks: Blanks = "nowhere",
) -> Space:
    """Every combination of a mapping's levels, or the distinct rows of a table less the columns `without`.

    Unless the caller can search `ranges`, each becomes a few levels. `blanks` says where a table's cell may
    be blank, as its factor does not apply: NaN in a point, or the label "".
    """
    if isinstance(candidates, Space):
        space = candidates
    else:
        space = _grid(candidates) if isinstance(candidates, Mapping) else _rows(candidates, without, blanks)
    if mixture is not None:
        space = replace(space, mixture=Mixture.of(space.factors, mixture))
    return space if ranges else space.gridded()


def _rows(candidates: Any, without: Collection[str], blanks: Blanks) -> Space:
    table = candidates if isinstance(candidates, Table) else read_table(candidates)
    names = [name for name in table.names if name not in without]
    if not names or not len(table):
        raise InputError("The table of candidates is empty; give a column a factor and a row a candidate.")
    require_listable(len(table))
    _require_distinct(names, "The factors")
    table.refuse_units(names)
    deciding = {"nowhere": [], "by pattern": names, "anywhere": None}[blanks]
    factors, columns = zip(*(read_levels(table, name, deciding=deciding) for name in names), strict=True)
    return Space(factors, distinct(np.column_stack(columns))[0])


def read_levels(table: Table, name: str, *, deciding: Sequence[str] | None = ()) -> tuple[Factor, Floats]:
    """A column's factor and values. Cells may be blank where a column `deciding` says, or with None."""
    blank = table.says(name, "") if deciding or deciding is None else np.zeros(len(table), dtype=bool)
    if deciding is not None and not (
        blank.sum() > 1 and any(_decides(table, other, blank) for other in deciding if other != name)
    ):
        blank[:] = False
    if blank.all():
        return Factor(name, ("",)), np.zeros(len(table))
    levels, codes = (table.take(~blank) if blank.any() else table).levels(name)
    (factor,) = _factors({name: levels})
    values = np.full(len(table), np.nan if factor.numeric else len(levels), dtype=np.float64)
    values[~blank] = factor.values[codes]
    return Factor(name, (*factor.levels, "")) if blank.any() and not factor.numeric else factor, values


def _decides(table: Table, name: str, blank: Mask) -> bool:
    """Whether the rows are blank for some of this column's labels, and never for the others."""
    labels, codes = table.coded_texts(name)
    few = len(labels) <= 2 or (len(labels) < len(table) and any(map(is_label, labels)))
    blanks, rows = np.bincount(codes, blank), np.bincount(codes)
    return few and "" not in labels and not (blank.all() or ((blanks > 0) & (blanks < rows)).any())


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


def parse_factors(texts: Iterable[str]) -> dict[str, Any]:
    """Levels from `ligand=XPhos,SPhos`, `temp=150..200:6`, `temp=150..200` and `loading=0.1..10:log`."""
    given: dict[str, Any] = {}
    counts: dict[str, int] = {}
    for text in texts:
        name, _, levels = (part.strip() for part in text.partition("="))
        if not name or not levels:
            raise InputError(f"{text!r} is not a factor; write ligand=XPhos,SPhos or temp=150..200.")
        if name in given:
            raise InputError(f"Factor {name!r} is given twice; list all its levels in one place.")
        found = _RANGE.fullmatch(levels)
        given[name] = _range(name, found) if found else _listed_levels(name, levels)
        if found and found[3]:
            counts[name] = int(found[3])

    require_listable(sum(counts.values()))
    return given | {name: given[name].coarse(count) for name, count in counts.items()}


def parse_mixture(text: str) -> tuple[list[str], float]:
    """From `api+mcc+lactose=100`."""
    names, _, total = text.rpartition("=")
    if not names or not re.fullmatch(_NUMBER, total):
        raise InputError(f"{text!r} is not a mixture; write the factors and their total, as in a+b+c=100.")
    return [name.strip() for name in names.split("+")], float(total)


def _listed_levels(name: str, text: str) -> list[Level]:
    cells = [cell.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for cell in row]
    if any(re.match(rf"{_NUMBER}\.\.", cell) for cell in cells) or (len(cells) == 1 and ".." in text):
        raise InputError(
            f"{name}={text} is not a range; write LOW..HIGH, LOW..HIGH:log, LOW..HIGH:step=1 or "
            f"LOW..HIGH:LEVELS, as in {name}=150..200:6."
        )
    levels = [parse_level(cell) for cell in cells]
    return [*cells] if are_versions(cells) or any(isinstance(level, str) for level in levels) else levels


def _range(name: str, found: re.Match[str]) -> Range:
    ends = Fraction(found[1]), Fraction(found[2])
    if ends[0] >= ends[1] or int(found[3] or 2) < 2:
        raise InputError(f"The range of {name!r} must run from low to high, in at least 2 levels.")
    whole = "." not in found[1] + found[2]
    low, high = (int(end) if whole and end.denominator == 1 else float(end) for end in ends)
    try:
        return Range(low, high, step=_step(found[5]), log=bool(found[4]))
    except InputError as error:
        raise InputError(f"In {name}={found[0]}: {error}") from None


def _step(text: str | None) -> float | None:
    return None if text is None else int(text) if text.isdecimal() else float(text)


def _grid(levels: Mapping[Any, Any]) -> Space:
    if not levels:
        raise InputError("There are no factors; give at least one, with its levels.")
    listed = {name: _as_sequence(name, given) for name, given in levels.items()}
    require_listable(max(map(len, listed.values())))
    factors = _factors(listed)
    ranges = (given if isinstance(given, Range) else None for given in levels.values())
    return Space(tuple(replace(factor, range=given) for factor, given in zip(factors, ranges, strict=True)))


def _as_sequence(name: str, given: Any) -> Sequence[Any]:
    if isinstance(given, Range):
        return given.levels
    if isinstance(given, str | bytes | Mapping) or not np.iterable(given):
        raise InputError(f"The levels of {name!r} must be a list such as [60, 80] or a Range, not {given!r}.")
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
        Factor(str(name), tuple(as_level(level, name) for level in given), getattr(given, "unrounded", ()))
        for name, given in levels.items()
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


def factor_table(
    source: Any,
    needed: list[str],
    optional: list[str],
    factors: list[str],
    ignore: list[str],
    encoding: str | None,
) -> Table:
    """With the `factors`, or else with every column."""
    if factors and ignore:
        raise InputError("Give the factors or the columns to ignore, but not both.")
    if factors:
        return read_table(source, [*needed, *factors], optional, encoding=encoding)
    if needed:
        return read_table(source, [*needed, *ignore], optional, others=True, encoding=encoding)
    table, named = read_table(source, encoding=encoding), {fold(name): name for name in (*optional, *ignore)}
    spelled = {name: named.get(fold(name), name) for name in table.names}
    columns, letters = ({spelled[name]: x for name, x in of.items()} for of in (table.columns, table.letters))
    table = replace(table, columns=columns, letters=letters)  # type: ignore[arg-type]
    if missing := [name for name in ignore if name not in table]:
        raise InputError(f"There is no column {missing[0]!r} to ignore in {table.origin}.")
    return table

"""The fields that studies and designs share: factors, a mixture, and settings of named factors."""

import re
from collections.abc import Callable, Collection
from typing import Any

from fewtrials.errors import InputError
from fewtrials.record.candidates import parse_factors, parse_mixture
from fewtrials.record.sheets import Columns
from fewtrials.service.pages.visit import FieldError, Visit, as_number, blaming

_END = r"(-?[\d.,]*\d(?:e-?\d+)?)"
_RANGE = re.compile(rf"{_END}\s*(?:to|\u2013|-)\s*{_END}(?:,?\s+in (\d+) levels)?(,?\s+log)?", re.IGNORECASE)
_RANGE_WITH_UNITS = re.compile(r"-?\d.*\sto\s+-?\d|[\d.]+\s*[-\u2013]\s*[\d.]+\s*[^\d.,-]")


def factor(field: str, name: str, values: str) -> dict[str, Any]:
    """From levels with commas between, or from `40 to 120`, which may go on `in 5 levels` or `log`."""
    if not name or "=" in name:
        raise FieldError(field, "Give this factor a name, with no = in it.")
    if not values:
        raise FieldError(field, f"List the values of {name}, with commas between, or give a range.")
    if found := _RANGE.fullmatch(values):
        low, high, levels, log = found.groups()
        if "," in low + high:
            raise FieldError(field, "Write the ends of a range without commas, as in 0.5 to 2000.")
        values = f"{low}..{high}{f':{levels}' if levels else ''}{':log' if log else ''}"
    elif ";" in values and '"' not in values:
        raise FieldError(field, "Put commas between the values, and write decimals with a point: 0.5, 1, 2.")
    elif re.search(r"\d,\d", values) and ", " in values and '"' not in values:
        raise FieldError(
            field,
            "Some commas here have no space after them. Write decimals with a point, and put a name "
            "that has a "
            'comma in double quotes: "2,6-lutidine".',
        )
    elif "," not in values and _RANGE_WITH_UNITS.match(values):
        raise FieldError(
            field, "Write a range with plain numbers, as in 40 to 120. Put its unit in the name."
        )
    with blaming(field):
        return parse_factors([f"{name}={values}"])


def listed_factors(visit: Visit) -> dict[str, Any]:
    factors: dict[str, Any] = {}
    for row, (name, values) in enumerate(visit.rows("factor", "values")):
        if name in factors:
            raise FieldError(f"factor{row}", f"{name} is there twice. List all its values in one row.")
        if name or values:
            factors |= factor(f"values{row}" if name and "=" not in name else f"factor{row}", name, values)
    return factors


def candidates(visit: Visit) -> Any:
    factors, table = listed_factors(visit), visit.files.get("candidates")
    if factors and table:
        raise FieldError("candidates", "List the factors or give a table, but not both.")
    if not (factors or table):
        raise FieldError("factor0", "Name at least one thing that you can vary, and its values.")
    return factors or table


def mixture(visit: Visit) -> Any:
    with blaming("mixture"):
        return parse_mixture(text) if (text := visit.text("mixture")) else None


def pairs(visit: Visit, field: str) -> dict[str, str]:
    """From `old = 90, new = 10`."""
    parts = [tuple(map(str.strip, part.rpartition("="))) for part in visit.names(field)]
    found = {name: value for name, _, value in parts if name and value}
    if len(found) < len(parts):
        raise FieldError(field, "Write each as name = value, once, with commas between.")
    return found


def control(visit: Visit) -> Any:
    return pairs(visit, "control") if "=" in visit.text("control") else visit.text("control")


def split(visit: Visit) -> Any:
    if (word := visit.text("split").lower()) in ("even", "free"):
        return word
    return {
        name: as_number("split", share.removesuffix("%")) for name, share in pairs(visit, "split").items()
    }


def predicted_at(visit: Visit, predict: Callable[[Any], Columns], optional: Collection[str] = ()) -> Columns:
    """At the settings in the form. A refusal points at its field."""
    names = visit.texts("of")
    try:
        return predict({name: "" for name in names if name not in optional} | chosen_settings(visit))
    except InputError as error:
        if error.column not in names:
            raise
        blank = error.column not in chosen_settings(visit)
        message = f"Give a value for {error.column}." if blank else error.cause
        raise FieldError(f"setting{names.index(error.column)}", message) from None


def chosen_settings(visit: Visit) -> dict[str, str]:
    """Those of the macro `settings` that were filled in."""
    return {
        name: value
        for name, value in zip(visit.texts("of"), visit.texts("setting"), strict=False)
        if value.strip()
    }

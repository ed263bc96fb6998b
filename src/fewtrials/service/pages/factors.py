"""Factors as people type them: their values, and a setting of each."""

import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from fewtrials.errors import InputError
from fewtrials.record.candidates import parse_factors
from fewtrials.record.sheets import Columns
from fewtrials.service.pages.visit import FieldError, Visit, as_number, blaming

_NUMBER = r"(-?[\d.,]*\d(?:e-?\d+)?)"
_ENDS = rf"{_NUMBER}\s*(?:to|\u2013|-)\s*{_NUMBER}"
_RANGE = re.compile(
    rf"{_ENDS}(?:,?\s+in (\d+) levels|,?\s+(?:in steps of|step) {_NUMBER})?(,?\s+(?:log|by ratios))?",
    re.IGNORECASE,
)
# Each would pass for a list of names.
_SLIPS = {
    r'[^"]*;[^"]*': "Put commas between the values, and write decimals with a point: 0.5, 1, 2.",
    r"-?\d+(\.\d+)?(\s+-?\d+(\.\d+)?)+": "Put commas between the values: 10, 20, 30.",
    r'(?=.*\d,\d)(?=.*, )[^"]*': "Some commas here have no space after them. Write decimals with a point, "
    'and put a name that has a comma in double quotes: "2,6-lutidine".',
    r"(?!.*,)(-?\d.*\sto\s+-?\d|[\d.]+\s*[-\u2013]\s*[\d.]+\s*[^\d.-]).*": "Write a range with plain "
    "numbers, as in 40 to 120. Put its unit in the name.",
}


def factor(field: str, name: str, values: str) -> dict[str, Any]:
    """From levels with commas between, or from a range in words or as the command takes it."""
    if not name or "=" in name:
        raise FieldError(field, "Give this factor a name, with no = in it.")
    if not values:
        raise FieldError(field, f"List the values of {name}, with commas between, or give a range.")
    if found := _RANGE.fullmatch(values):
        low, high, levels, step, log = found.groups(default="")
        if "," in low + high + step:
            raise FieldError(field, "Write the numbers of a range without commas, as in 0.5 to 2000.")
        values = ":".join(filter(None, [f"{low}..{high}", levels, log and "log", step and f"step={step}"]))
    for slip, message in _SLIPS.items():
        if re.fullmatch(slip, values):
            raise FieldError(field, message)
    with blaming(field):
        return parse_factors([f"{name}={values}"])


def range_ends(field: str, text: str) -> tuple[float, float]:
    if not (found := re.fullmatch(_ENDS, text.replace("..", " to "), re.IGNORECASE)):
        raise FieldError(field, "Give the lowest and the highest value, as in 0 to 100.")
    return as_number(field, found[1]), as_number(field, found[2])


def candidates(visit: Visit) -> Any:
    factors, table = _listed_factors(visit), visit.files.get("candidates")
    if factors and table:
        raise FieldError("candidates", "List the factors or give a table, but not both.")
    if not (factors or table):
        raise FieldError("factor0", "Name at least one thing that you can vary, and its values.")
    return factors or table


def _listed_factors(visit: Visit) -> dict[str, Any]:
    factors: dict[str, Any] = {}
    for row, (name, values) in enumerate(visit.rows("factor", "values")):
        if name in factors:
            raise FieldError(f"factor{row}", f"{name} is there twice. List all its values in one row.")
        if name or values:
            factors |= factor(f"values{row}" if name and "=" not in name else f"factor{row}", name, values)
    return factors


def chosen_settings(visit: Visit) -> dict[str, str]:
    """Those of the macro `settings` that were filled in."""
    return {
        name: value
        for name, value in zip(visit.texts("of"), visit.texts("setting"), strict=False)
        if value.strip()
    }


Predicted = TypeVar("Predicted", bound=Columns)


def predicted_at(
    visit: Visit, predict: Callable[[Any], Predicted], optional: Collection[str] = ()
) -> Predicted:
    """At the settings in the form. A refusal points at its field."""
    names, chosen = visit.texts("of"), chosen_settings(visit)
    for place, name in enumerate(names):
        if name not in chosen and name not in optional:
            raise FieldError(f"setting{place}", f"Give a value for {name}.")
    try:
        return predict(chosen)
    except InputError as error:
        if error.column not in names:
            raise
        raise FieldError(f"setting{names.index(error.column)}", error.cause) from None

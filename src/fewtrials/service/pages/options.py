"""Reading the library's options from fields of the same names. `options.html` has those fields."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fewtrials.record.candidates import parse_mixture
from fewtrials.service.pages.factors import factor, range_ends
from fewtrials.service.pages.visit import FieldError, Visit, as_number, blaming


def given(**options: Any) -> dict[str, Any]:
    """Without the fields that were left blank."""
    return {name: value for name, value in options.items() if value not in (None, "", [], {})}


def read(visit: Visit, *names: str) -> dict[str, Any]:
    return given(**{name: READERS.get(name, Visit.text)(visit, name) for name in names})


def by_name(visit: Visit, field: str, convert: Callable[[str, str], Any] = lambda _, text: text) -> Any:
    """One value, or one for each name, as in `yield = 2, cost = 0.5`."""
    if "=" not in (text := visit.text(field)):
        return convert(field, text) if text else None
    parts = [tuple(map(str.strip, part.rpartition("="))) for part in visit.names(field)]
    found = {name: convert(field, value) for name, _, value in parts if name and value}
    if len(found) < len(parts):
        raise FieldError(field, "Write each as name = value, once, with commas between.")
    return found


def _chance(visit: Visit, field: str) -> float | None:
    """No confidence or power lies under 1%, so 0.95 can only mean 95%."""
    chance = visit.number(field, percent=True)
    return None if chance is None else round(100 * chance, 12) if chance < 0.01 else float(chance)


def _split(visit: Visit, field: str) -> Any:
    if "=" not in visit.text(field):
        return visit.text(field).lower()
    return by_name(visit, field, lambda field, share: as_number(field, share.removesuffix("%")))


def _mixture(visit: Visit, field: str) -> Any:
    with blaming(field):
        return parse_mixture(text) if (text := visit.text(field)) else None


def _descriptors(visit: Visit, field: str) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for row, (name,) in enumerate(visit.rows("described")):
        if bool(name) != (f"{field}{row}" in visit.files):
            raise FieldError(f"described{row}", "Give both the factor and the table that describes it.")
        if name:
            tables[name] = visit.files[f"{field}{row}"]
    return tables


def fitted_factors(visit: Visit) -> dict[str, Any]:
    """One a line: its name alone, or with its values, as in `dose = 0.1 to 10 log`."""
    found: dict[str, Any] = {}
    for line in visit.lines("factors"):
        name, _, values = map(str.strip, line.partition("="))
        found |= factor("factors", name, values) if values else {name: None}
    return found


# Any other option is plain text.
READERS: dict[str, Callable[[Visit, str], Any]] = {
    **dict.fromkeys(("across", "factors", "hard", "ignore"), Visit.names),
    **dict.fromkeys(("forbid", "require"), Visit.lines),
    **dict.fromkeys(("n", "blocks", "plots", "center", "seed"), partial(Visit.number, whole=True)),
    **dict.fromkeys(("detect", "ratio", "effort"), Visit.number),
    **dict.fromkeys(("confidence", "power"), _chance),
    **dict.fromkeys(("sigma", "ideal"), partial(by_name, convert=as_number)),
    **dict.fromkeys(("control", "sd"), by_name),
    "bounds": partial(by_name, convert=range_ends),
    "model": lambda visit, field: visit.text("formula") or visit.text(field),
    "replicates": lambda visit, field: visit.text(field) != "no",
    "have": lambda visit, field: visit.files.get(field),
    "split": _split,
    "mixture": _mixture,
    "describe": _descriptors,
}

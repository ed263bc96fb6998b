"""Users' dicts and data frames, told from arrays without importing a library of frames."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from fewtrials.errors import InputError

Records: TypeAlias = list[Mapping[Any, Any]]
NamedColumns: TypeAlias = dict[str, Any]  # an array for each name: of floats, or of objects
Named: TypeAlias = Records | NamedColumns
Value: TypeAlias = str | int | float | None


def one_named(value: Any) -> Named | None:
    """One row as a dict, a pandas Series, a named tuple or a frame. None for a bare vector."""
    if type(value) is dict or isinstance(value, Mapping):
        return [value]
    if hasattr(value, "columns"):
        if len(value) != 1:
            raise InputError(f"context takes one row, not {len(value)}; pass many as contexts=.")
        return many_named(value)
    if hasattr(value, "_asdict"):
        return [value._asdict()]
    labelled = hasattr(value, "iloc") and value.index.dtype.kind != "i"
    return [value.to_dict()] if labelled else None


def many_named(values: Any) -> Named | None:
    """Rows as a frame, a list of dicts or a dict of lists. None for a bare matrix."""
    if isinstance(values, list | tuple):
        return list(values) if values and all(isinstance(row, Mapping) for row in values) else None
    if not isinstance(values, Mapping) and not hasattr(values, "columns"):
        return None
    names = list(values if isinstance(values, Mapping) else values.columns)
    if len(set(map(str, names))) < len(names):
        raise InputError(f"Two columns have one name, among {', '.join(map(str, names))}; rename one.")
    if not names and not isinstance(values, Mapping):
        return [{}] * len(values)
    columns = {str(name): _as_column(values[name]) for name in names}
    if len({column.shape for column in columns.values()}) != 1 or next(iter(columns.values())).ndim != 1:
        raise InputError("Rows given as a dict need a list for each column, all of the same length.")
    return columns


def length_of(rows: Named) -> int:
    return len(rows if isinstance(rows, list) else next(iter(rows.values())))


def _as_column(column: Any) -> Any:
    kind = str(getattr(column, "dtype", "object")).lower()
    if kind.startswith("float"):
        return np.asarray(column, dtype=np.float64)
    if kind.startswith(("int", "uint")) and (numbers := np.asarray(column)).dtype.kind in "iuf":
        return numbers
    if isinstance(column, str) or not hasattr(column, "__len__"):
        return np.array(column)  # a single value, which the caller refuses
    values = np.fromiter(column.to_list() if hasattr(column, "to_list") else column, object, len(column))
    if kind == "category":  # its numbers are labels
        values[:] = [as_label(as_value(value, "a column")) for value in values]
    return values


def as_value(value: Any, name: str) -> Value:
    """Text, a number, or None where it is missing."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value) or None
    if isinstance(value, int):
        return value
    if isinstance(value, Real | Decimal):
        return None if value != value else float(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    raise InputError(
        f"{name!r} holds a {type(value).__name__}. Give a number, text, True, False or None, "
        "such as a date's weekday, or a column for each item of a list."
    )


def as_label(value: Value) -> str | None:
    """The same text for a value however a file or a frame has typed it: 7, 7.0 and "7"."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(value)


def row_names(frame: Any) -> list[Any] | None:
    """A frame's index, unless that only numbers the rows."""
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        return None
    index = frame.index
    numbering = index.dtype.kind in "iu" and index.name is None
    return None if numbering or index.dtype.kind not in "iuO" or index.nlevels > 1 else list(index.tolist())

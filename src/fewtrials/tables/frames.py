"""Tables in memory as columns of cells. None and NaN are blank; every other value keeps its type."""

import datetime
import decimal
import math
from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Any

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.errors import InputError
from fewtrials.tables.cells import Cell
from fewtrials.tables.column import Column
from fewtrials.tables.sheets import MAX_COLUMNS, MAX_ROWS, require_within
from fewtrials.tables.stock import PART

ORIGIN = "the table"


def split_frame(source: Any) -> tuple[list[str], list[Any], Ints]:
    """The headings, the columns as they are, and the number by which the user knows each row."""
    if isinstance(source, Sequence) and source and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        source = {name: [row.get(name) for row in source] for name in names}
    if isinstance(source, Mapping):
        names, columns, index = dict(source), _mapping_columns(source), None
    else:
        names, columns, index = _frame_columns(source)
    length = len(columns[0]) if columns else 0
    require_within("The table", length, MAX_ROWS, "rows")
    require_within("The table", len(columns), MAX_COLUMNS, "columns")
    numbered = index is not None and index.dtype.kind == "i" and index.is_unique
    return list(map(str, names)), columns, np.asarray(index if numbered else np.arange(length), np.int64)


def as_column(column: Any) -> Column:
    """A column of plain numbers, or of times, stays an array."""
    kind = str(getattr(column, "dtype", "")).lower()
    if kind.startswith("datetime64") and not isinstance(column, np.ma.MaskedArray) and len(column) > PART:
        clock = getattr(column, "dt", column)
        local = clock.tz_localize(None) if getattr(clock, "tz", None) else column
        return Column.of(np.asarray(local).astype("datetime64[us]"))
    # Whole numbers with gaps would come out as floats.
    if kind.startswith(("float", "int", "uint")) and not isinstance(column, np.ma.MaskedArray):
        array = np.asarray(column) if kind.startswith("float") or not _has_gaps(column) else None
        if array is not None and array.ndim == 1 and array.dtype.kind in "fiu" and array.itemsize <= 8:
            return Column.of(_as_meant(array))
    return Column.of(as_cells(column))


def _has_gaps(column: Any) -> bool:
    return bool(column.null_count() if hasattr(column, "null_count") else getattr(column, "hasnans", False))


def _as_meant(numbers: Any) -> Any:
    """The shortest digits that give a float32 are what the user meant: 0.1, not 0.10000000149."""
    if numbers.dtype.kind != "f" or numbers.itemsize == 8:
        return numbers
    distinct, codes = np.unique(numbers, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[codes]


def as_cells(column: Any) -> list[Cell]:
    if isinstance(column, np.ma.MaskedArray):
        cells = zip(as_cells(column.data), np.ma.getmaskarray(column).tolist(), strict=True)
        return ["" if masked is True else cell for cell, masked in cells]
    if hasattr(column, "dtype") and str(column.dtype).lower() in ("float32", "float16"):
        column = _as_meant(np.asarray(column, dtype=str(column.dtype).lower()))
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[us]")
    values = column.to_list() if hasattr(column, "to_list") else getattr(column, "tolist", lambda: column)()
    if (kinds := set(map(type, values))) <= {str, int, bool}:
        return list(values)
    if kinds <= {str, int, bool, float, NoneType}:
        return ["" if value is None or value != value else value for value in values]
    return list(map(_cell, values))


def _cell(value: Any) -> Cell:
    if isinstance(value, np.generic):
        return as_cells(np.array([value]))[0] if value.dtype.itemsize <= 8 else str(value)
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, float | decimal.Decimal):
        return "" if math.isnan(value) else float(value)
    return value if isinstance(value, int | datetime.date) else str(value)


def _mapping_columns(source: Mapping[Any, Any]) -> list[Any]:
    single = [isinstance(value, str | bytes) or not isinstance(value, Iterable) for value in source.values()]
    if all(single):
        return [[value] for value in source.values()]
    if not any(single) and not any(isinstance(value, Mapping | set) for value in source.values()):
        columns = [value if hasattr(value, "__len__") else list(value) for value in source.values()]
        if len(set(map(len, columns))) == 1:
            return columns
    raise InputError("A table given as a mapping needs a list for each column, all of the same length.")


def _frame_columns(source: Any) -> tuple[Any, list[Any], Any]:
    import narwhals

    if narwhals.dependencies.is_pandas_series(source):
        # One column, as groupby gives it, or one row, as iterrows does.
        source = source.to_frame() if any(source.index.names) else source.to_frame().T
    if narwhals.dependencies.is_pandas_dataframe(source):
        # Columns that groupby or set_index moved into the index are still columns to the user.
        moved = [name for name in source.index.names if isinstance(name, str) and name not in source.columns]
        columns = [
            *(source.index.get_level_values(str(name)) for name in moved),
            *(column for _, column in source.items()),
        ]
        return [*moved, *source.columns], columns, source.index
    frame = narwhals.from_native(source, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            "A table must be a pandas or polars data frame, a mapping of columns or a file's path, "
            f"not {type(source).__name__}."
        )
    return frame.columns, list(frame.iter_columns()), None

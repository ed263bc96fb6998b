"""Tables out: as a data frame, delimited text or a workbook, with every level as it was given."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtrials.atomic import FilePath, as_path, replacing, require_replaceable
from fewtrials.errors import FewtrialsError
from fewtrials.tables.cells import Cell, guard_formula, printable, spelled
from fewtrials.tables.frames import as_cells
from fewtrials.tables.overwriting import Columns, Shown, has_same_cells, is_on_record

if TYPE_CHECKING:
    import pandas as pd


# So many cells are text at a time.
BATCH_CELLS = 50_000
# A cell with any of these is quoted, since some reader might split it there.
_SIGNS = ',"\n\r;\t|'
_DELICATE = re.compile(f"[{_SIGNS}]|^ ")
# Among cells that each follow a separator, the starts that may need a guard or quotation marks.
_WARY_START = re.compile(r"\0[\s'=@+-]")


def write_table(
    columns: Columns,
    path: FilePath | None = None,
    *,
    entry: Collection[str] = (),
    record: Shown | None = None,
    overwrite: bool = False,
) -> None:
    """Writes XLSX or TSV if the name ends so, and CSV otherwise; with no path, CSV to standard output.

    `entry` names the columns that hold results, or that the user is to fill in. None and NaN are blank.
    A file is replaced if it has these very cells, or as `require_writable` says.
    """
    cells = _cells(columns)
    if path is None:
        if sys.stdout is not None and sys.stdout.isatty():
            cells = {
                printable(name): [printable(cell) if isinstance(cell, str) else cell for cell in column]
                for name, column in cells.items()
            }
        try:
            for text in _delimited(cells, ","):
                print(text, end="", flush=True)
        except OSError as error:
            if isinstance(error, BrokenPipeError):  # the reader, such as head, has all that it wants
                raise
            raise FewtrialsError(f"Cannot write to standard output: {error.strerror}.") from None
        return
    path = as_path(path)
    overwrite = overwrite or (os.path.isfile(path) and has_same_cells(path, cells))
    require_writable(path, record=record, overwrite=overwrite)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines(_encoded(cells, path.suffix.lower(), entry))


def require_writable(path: FilePath, *, record: Shown | None = None, overwrite: bool = False) -> None:
    """Refuses a file that holds anything which a study's `record` does not.

    A caller can thus find out before it plans any runs.
    """
    path = as_path(path)
    require_replaceable(path)
    if overwrite or not path.exists() or not path.stat().st_size:
        return
    if record is None or not is_on_record(path, record):
        raise FewtrialsError(
            f"{path} already exists, and may hold results or other work. Choose another name, "
            "or overwrite it with --force (overwrite=True)."
        )


def table_bytes(columns: Columns, suffix: str, entry: Collection[str] = ()) -> bytes:
    """What `write_table` would put in a file with that suffix."""
    return b"".join(_encoded(_cells(columns), suffix, entry))


def as_frame(columns: Columns) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({name: _keeping_types(column) for name, column in columns.items()})


def _keeping_types(column: Sequence[Any] | np.ndarray) -> Any:
    """Left to itself, pandas turns 6 into 6.0 beside 0.5 or a blank."""
    if isinstance(column, np.ndarray):
        return column
    kinds = set(map(type, column))
    if kinds == {type(None)}:
        return np.full(len(column), np.nan)
    return np.array(column, dtype=object) if int in kinds and len(kinds) > 1 else column


def _cells(columns: Columns) -> dict[str, list[Cell]]:
    return {name: as_cells(column) for name, column in columns.items()}


def _encoded(columns: dict[str, list[Cell]], suffix: str, entry: Collection[str]) -> Iterator[bytes]:
    if suffix == ".xlsx":
        from fewtrials.tables.bench_sheet import bench_sheet

        yield bench_sheet(columns, entry)
    else:
        for text in _delimited(columns, "\t" if suffix in (".tsv", ".tab") else ","):
            yield text.encode(errors="replace")


def _delimited(columns: dict[str, list[Cell]], delimiter: str) -> Iterator[str]:
    yield delimiter.join(_fields(list(columns))) + "\n"
    step = max(BATCH_CELLS // (len(columns) or 1), 100)
    for start in range(0, max(map(len, columns.values()), default=0), step):
        fields = [_fields(cells[start : start + step]) for cells in columns.values()]
        yield "\n".join(map(delimiter.join, zip(*fields, strict=True))) + "\n"


def _fields(cells: Sequence[Cell]) -> list[str]:
    """Most columns hold nothing to guard or quote, which one look at all of their text shows."""
    texts = spelled(cells)
    joined = "\0" + "\0".join(texts)
    if not _WARY_START.search(joined) and not any(sign in joined for sign in _SIGNS):
        return texts
    fields = {cell: _field(cell) for cell in set(cells) if isinstance(cell, str)}
    return list(map(fields.get, cells, texts))  # type: ignore[arg-type]


def _field(text: str) -> str:
    text = guard_formula(text)
    return '"' + text.replace('"', '""') + '"' if _DELICATE.search(text) else text

"""A bandit's log as CSV, a run of choices at a time."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import orjson

from fewtrials.store.decision_log import BanditHead
from fewtrials.tables.cells import guard_formula

COLUMNS = ("id", "time", "arm", "probability", "reward", "open")


def csv_header(head: BanditHead) -> str:
    return _csv([map(guard_formula, [*COLUMNS, *orjson.loads(head.context_names)])])


def csv_rows(head: BanditHead, rows: Sequence[Any], default: float) -> str:
    names, lines = orjson.loads(head.context_names), []
    for number, key, time, arm, probability, reward, context in rows:
        is_open = number > head.closed
        cells = (
            key,
            _moment(time),
            arm,
            probability,
            default if reward is None and not is_open else reward,
            is_open,
        )
        lines.append([_cell(cell) for cell in (*cells, *map(orjson.loads(context).get, names))])
    return _csv(lines)


@lru_cache(64)  # the choices of one commit share their time
def _moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


def _cell(value: Any) -> Any:
    kind = type(value)
    return guard_formula(value) if kind is str else str(value).lower() if kind is bool else value


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)  # with its CRLF, a lone CR or LF in a cell is quoted too
    return text.getvalue()

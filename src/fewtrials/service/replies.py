"""A reply as plain data, which a job can send back."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import orjson

from fewtrials.errors import InputError
from fewtrials.record.sheets import Columns
from fewtrials.tables.writing import table_bytes

MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html",
}


@dataclass(frozen=True)
class Reply:
    content: bytes
    media_type: str = MEDIA_TYPES["html"]
    status_code: int = HTTPStatus.OK
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_file(cls, name: str, data: bytes) -> "Reply":
        disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        return cls(data, MEDIA_TYPES[name.rpartition(".")[2]], headers={"Content-Disposition": disposition})


def json_reply(value: Any) -> Reply:
    try:
        data = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError:  # a level may be a whole number of over 64 bits
        data = json.dumps(value).encode()
    return Reply(data, "application/json")


def table_reply(name: str, kind: str, columns: Columns, entry: Collection[str]) -> Reply:
    if kind not in ("csv", "xlsx"):
        raise InputError("A table is written in the format csv or xlsx.")
    return Reply.of_file(f"{name}.{kind}", table_bytes(columns, f".{kind}", entry))

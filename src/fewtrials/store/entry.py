"""One entry of a journal: JSON with named fields, under a checksum that covers all the entries before it."""

import hashlib
import json
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

# A longer array follows the JSON as its bytes, which millions of results need in order to open quickly.
LONGEST_LIST = 1_000
END_OF_JSON = b"\0"
_ALIGNMENT = 8


class Bookmark(NamedTuple):
    sequence: int
    checksum: str


START = Bookmark(0, "")


class Entry(NamedTuple):
    sequence: int
    kind: str
    time: str | None  # in UTC; None where it came from a format that kept none
    text: bytes
    checksum: str

    @classmethod
    def of(cls, after: Bookmark, kind: str, body: Any, *, timed: bool = True) -> "Entry":
        time = datetime.now(UTC).isoformat(timespec="seconds") if timed else None
        arrays: list[bytes] = []
        text = json.dumps(body, separators=(",", ":"), default=partial(_packed, arrays)).encode()
        if arrays:
            text = b"".join([text, b" " * (-(len(text) + 1) % _ALIGNMENT), END_OF_JSON, *arrays])
        return cls(after.sequence + 1, kind, time, text, _checksum(after, kind, time, text))

    @property
    def mark(self) -> Bookmark:
        return Bookmark(self.sequence, self.checksum)

    @property
    def body(self) -> Any:
        """An array comes back as an array or as a list, in which NaN is None."""
        if (end := self.text.find(END_OF_JSON)) < 0:
            return json.loads(self.text)
        return json.loads(self.text[:end], object_hook=partial(_unpacked, memoryview(self.text)[end + 1 :]))

    def follows(self, mark: Bookmark) -> bool:
        return self.mark == (mark.sequence + 1, _checksum(mark, self.kind, self.time, self.text or b""))


def _checksum(after: Bookmark, kind: str, time: str | None, text: bytes) -> str:
    digest = hashlib.sha256(f"{after.checksum} {kind} {time} ".encode())
    digest.update(text)
    return digest.hexdigest()[:32]


def _packed(arrays: list[bytes], array: np.ndarray | np.generic) -> Any:
    """An array is kept in the smallest type that holds it exactly."""
    if array.size <= LONGEST_LIST:
        return (np.where(np.isnan(array), None, array) if array.dtype.kind == "f" else array).tolist()  # type: ignore[call-overload]
    record: dict[str, Any] = {"shape": array.shape, "start": sum(map(len, arrays))}
    low, high = array.min(), array.max()
    if array.dtype.kind == "f" and max(-low, high) < 2**31 and (array == np.rint(array)).all():
        record["as"], array = "<f8", array.astype(np.int64)
    if array.dtype.kind == "i":
        array = array.astype(np.min_scalar_type(-max(-int(low), int(high) + 1, 1)))
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    arrays += [array.tobytes(), bytes(-array.nbytes % _ALIGNMENT)]
    return {"$array": array.dtype.str, **record}


def _unpacked(arrays: memoryview, record: dict[str, Any]) -> Any:
    if not isinstance(record.get("$array"), str):
        return record
    array = np.frombuffer(arrays, record["$array"], np.prod(record["shape"]), record["start"])
    return array.astype(record.get("as", array.dtype), copy=False).reshape(record["shape"])

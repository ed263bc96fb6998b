"""One entry of a journal: JSON with named fields, under a checksum that covers all the entries before it."""

import base64
import hashlib
import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

# A longer array is stored as its bytes, which a million results need in order to open quickly.
LONGEST_LIST = 1_000


class Mark(NamedTuple):
    sequence: int
    checksum: str


START = Mark(0, "")


class Entry(NamedTuple):
    sequence: int
    kind: str
    time: str | None  # in UTC; None where it came from a format that kept none
    text: bytes
    checksum: str

    @classmethod
    def of(cls, after: Mark, kind: str, body: Any, *, timed: bool = True) -> "Entry":
        time = datetime.now(UTC).isoformat(timespec="seconds") if timed else None
        text = json.dumps(body, separators=(",", ":"), default=_packed).encode()
        return cls(after.sequence + 1, kind, time, text, _checksum(after, kind, time, text))

    @property
    def mark(self) -> Mark:
        return Mark(self.sequence, self.checksum)

    @property
    def body(self) -> Any:
        """An array comes back as an array or as a list, in which NaN is None."""
        return json.loads(self.text, object_hook=_unpacked if b'"$array"' in self.text else None)

    def follows(self, mark: Mark) -> bool:
        return self.mark == (mark.sequence + 1, _checksum(mark, self.kind, self.time, self.text or b""))


def _checksum(after: Mark, kind: str, time: str | None, text: bytes) -> str:
    digest = hashlib.sha256(f"{after.checksum} {kind} {time} ".encode())
    digest.update(text)
    return digest.hexdigest()[:32]


def _packed(array: np.ndarray | np.generic) -> Any:
    if array.size <= LONGEST_LIST:
        return (np.where(np.isnan(array), None, array) if array.dtype.kind == "f" else array).tolist()  # type: ignore[call-overload]
    if array.dtype.kind == "i":
        array = array.astype(np.min_scalar_type(-int(np.abs(array).max()) - 1))
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    return {
        "$array": array.dtype.str,
        "shape": array.shape,
        "data": base64.b64encode(array.tobytes()).decode(),
    }


def _unpacked(record: dict[str, Any]) -> Any:
    if not isinstance(record.get("$array"), str):
        return record
    return np.frombuffer(base64.b64decode(record["data"]), record["$array"]).reshape(record["shape"])

"""Choices' ids. A policy counts its choices from 0, and an id is that serial number plus an offset.

Each policy object in each process draws its offset from the system, never from the seed. So a reload, a copy
or a fork, which all go on with the same serial numbers, gives out other ids.
"""

import secrets

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.checks import as_counts

# Ids start below this. The 2^48 above it leave room to count, while ids stay exact in any JSON reader.
ID_RANGE = 2**53 - 2**48
# Earlier ranges kept with no open choice, so that a second reward is refused for the right reason.
KEPT_RANGES = 32
UNKNOWN = -1


class IdRanges:
    def __init__(self, earlier: Ints, serial: int) -> None:
        """`earlier` has a row for each range: its first id, its first serial number and its length."""
        self._earlier = earlier[np.argsort(earlier[:, 0])]
        self.start = serial
        self.offset = secrets.randbelow(ID_RANGE) - serial

    @classmethod
    def from_list(cls, ranges: list[list[int]], serial: int) -> "IdRanges":
        return cls(as_counts(np.ravel(ranges), "id_ranges").reshape(-1, 3), serial)

    def ranges(self, end: int, open_serials: Ints) -> Ints:
        """Those worth keeping, oldest first, when the next serial number is `end`."""
        ranges = np.vstack([self._earlier, [self.start + self.offset, self.start, end - self.start]])
        ranges = ranges[ranges[:, 2] > 0]
        ranges = ranges[np.argsort(ranges[:, 1])]
        kept = np.arange(len(ranges)) >= len(ranges) - KEPT_RANGES
        kept[np.searchsorted(ranges[:, 1], open_serials, side="right") - 1] = True
        return ranges[kept]

    def serials(self, ids: Ints, end: int) -> Ints:
        """UNKNOWN for an id in none of the ranges."""
        serials = ids - self.offset
        serials[(serials < self.start) | (serials >= end)] = UNKNOWN
        if len(self._earlier):
            first, serial, length = self._earlier[np.searchsorted(self._earlier[:, 0], ids, "right") - 1].T
            serials = np.where((first <= ids) & (ids < first + length), ids - first + serial, serials)
        return serials

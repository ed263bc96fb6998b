"""Names for the kinds of array that pass between layers, and ways to pick positions in one."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = (
    "int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None"
)


def grouped_positions(keys: Ints) -> list[Ints]:
    """Where each distinct key stands, in rising order of keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def spaced(size: int, most: int) -> Ints:
    """All positions, or an even spread from the first to the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.int64)

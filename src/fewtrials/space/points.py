"""A point is a row of floats, one for each factor: a numeric setting itself, or a label's position."""

from math import prod

import numpy as np

from fewtrials.arrays import Floats, Ints


class PointIndex:
    """Finds points among some others."""

    def __init__(self, points: Floats) -> None:
        keys = point_keys(points)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def find(self, points: Floats) -> Ints:
        """The first position of each point, or -1."""
        if not len(self._keys):
            return np.full(len(points), -1)
        wanted = point_keys(points)
        places = np.minimum(np.searchsorted(self._keys, wanted), len(self._keys) - 1)
        return np.where(self._keys[places] == wanted, self._order[places], -1)


def distinct(points: Floats) -> tuple[Floats, Ints]:
    """Each point once, in order of first appearance, and every row's position among them."""
    _, firsts, places = np.unique(point_keys(points), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return points[firsts[order]], np.argsort(order)[places]


def point_keys(points: Floats) -> np.ndarray:
    # Big-endian bytes sort as positive numbers do, so a grid arrives sorted. Adding 0 turns -0.0 into 0.0.
    packed = np.ascontiguousarray(points + 0.0, dtype=">f8")
    return packed.view(f"V{packed.shape[1] * 8}").ravel()


def grid_codes(sizes: list[int]) -> Ints:
    """Every combination of levels, with the last factor changing fastest."""
    codes = np.empty((len(sizes), prod(sizes)), np.int64)
    for position, size in enumerate(sizes):
        codes[position].reshape(prod(sizes[:position]), size, -1)[:] = np.arange(size)[:, None]
    return codes.T

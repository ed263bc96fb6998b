"""Sets of directions whose largest variance matters: listed rows, or all differences of some items."""

import math
from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.designs.arms import spread
from fewtrials.linalg import largest, quadratic_forms, squared_norms

# Items compared with all the others at a time. More hide Python's overhead; fewer prune sooner.
PAIR_BLOCK = 128
EARLIER = np.tri(PAIR_BLOCK, dtype=bool)
# A quick search looks among this many items, mostly the outermost, where far pairs nearly always are.
QUICK_ITEMS = 768
# Distances in one block of the search, which bounds its memory.
PAIR_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class Directions:
    """Directions that are listed. A direction's key is its row number."""

    generators: Floats  # rows that span the directions
    magnification: float = 1.0  # of the relative rounding error in a row, on its way to a direction

    @property
    def count(self) -> int:
        return len(self.generators)

    @property
    def can_miss(self) -> bool:
        """Whether a quick search may miss the worst direction."""
        return False

    def take(self, keys: Ints) -> Floats:
        return self.generators.take(keys, axis=0)

    def variances(self, root: Floats, count: int, *, quick: bool = False) -> tuple[Ints, Floats]:
        """The keys and variances of enough directions to choose `count` from, the worst among them."""
        return np.arange(self.count), quadratic_forms(self.generators, root)

    def worst(self, root: Floats, count: int) -> tuple[Ints, Floats]:
        keys, variances = self.variances(root, count)
        chosen = largest(variances, count)
        return keys[chosen], variances[chosen]


class Differences(Directions):
    """All differences of the generators, never all listed. The key of rows i < j is i * len(rows) + j."""

    @classmethod
    def of(cls, items: Floats) -> "Differences":
        centred = items - items[0]
        centred -= centred.mean(axis=0)
        return cls(centred, 2 * math.sqrt(squared_norms(items).max() / squared_norms(centred).max()))

    @property
    def count(self) -> int:
        return math.comb(len(self.generators), 2)

    @property
    def can_miss(self) -> bool:
        return len(self.generators) > QUICK_ITEMS

    def take(self, keys: Ints) -> Floats:
        first, second = np.divmod(keys, len(self.generators))
        return self.generators.take(first, axis=0) - self.generators.take(second, axis=0)

    def variances(self, root: Floats, count: int, *, quick: bool = False) -> tuple[Ints, Floats]:
        """Each item with its farthest partners, unless it is too central to be in the worst pair."""
        points = self.generators @ root
        squares = squared_norms(points)
        order = np.argsort(-squares)
        if quick and self.can_miss:
            outer, inner = np.split(order, [QUICK_ITEMS * 3 // 4])
            order = np.concatenate([outer, inner[spread(len(inner), QUICK_ITEMS // 4)]])
        partners = math.ceil(2 * count / len(order))
        first, second, variances = _far_pairs(points[order], squares[order], partners)
        first, second = order[first], order[second]
        return np.minimum(first, second) * len(points) + np.maximum(first, second), variances


def _far_pairs(points: Floats, squares: Floats, partners: int) -> tuple[Ints, Ints, Floats]:
    """Each point with its farthest later ones, and the squared distances. The outermost come first."""
    size, radii = len(points), np.sqrt(squares)
    # |p - q|^2 = (p, |p|^2, 1) . (-2 q, 1, |q|^2), so that one product gives a block of distances.
    left = np.column_stack([points, squares, np.ones(size)])
    right = np.column_stack([-2 * points, np.ones(size), squares])
    found, start, farthest = [], 0, 0.0
    while start < size - 1:
        # By the triangle inequality, no point from `end` on is further from these than the farthest pair yet.
        end = int(np.searchsorted(-radii, radii[start] - math.sqrt(farthest) * (1 - 1e-9), side="right"))
        if end <= start + 1:
            break
        stop = min(end - 1, start + max(1, min(PAIR_BLOCK, PAIR_VALUES // (end - start))))
        distances = left[start:stop] @ right[start:end].T
        distances[:, : stop - start][EARLIER[: stop - start, : stop - start]] = -1
        if partners == 1:
            columns = distances.argmax(axis=1)[:, None]
        else:
            columns = np.argpartition(distances, -min(partners, end - start), axis=1)[:, -partners:]
        rows = np.arange(stop - start).repeat(columns.shape[1])
        found.append((start + rows, start + columns.ravel(), distances[rows, columns.ravel()]))
        start, farthest = stop, max(farthest, found[-1][2].max())
    first, second, variances = map(np.concatenate, zip(*found, strict=True))
    return first[second > first], second[second > first], variances[second > first]

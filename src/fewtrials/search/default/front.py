"""Trade-offs between objectives, where larger is better: the best ones, and what lies beyond them."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from operator import imul

import numpy as np

from fewtrials.arrays import Floats, Ints, spaced
from fewtrials.linalg import BLOCK_VALUES

# A point is safely within its limits below this share of the risk allowed.
SAFE = 0.05
# The region beyond a front is cut into at most about this many boxes; a longer front is thinned.
MOST_BOXES = 400


def undominated(values: Floats | Ints) -> Ints:
    """The rows that no other matches in every column, from the best in the first column on."""
    left, kept = np.lexsort(-values.T[::-1]), []
    while len(left):
        kept.append(left[0])
        left = left[1:][(values[left[1:]] > values[left[0]]).any(axis=1)]
    return np.array(kept, np.int64)


def best_trade_offs(values: Floats, doubts: Floats, withins: Floats) -> Ints:
    """`doubts` are the risks of breaking a limit, over the risk allowed.

    The best often lies on a limit, where no number of runs could confirm it. So a row that is in doubt is
    taken only if none that is safer comes within half of `within` of it.
    """
    order = np.argsort(doubts, kind="stable")
    safe = order[doubts[order] <= SAFE]
    kept = safe[undominated(values[safe])].tolist()
    for row in order[len(safe) :].tolist():
        if not (values[kept] + withins / 2 >= values[row]).all(axis=1).any():
            kept.append(row)
    return np.array(kept, np.int64)[undominated(values[kept])]


@dataclass(frozen=True, eq=False)
class Boxes:
    """Disjoint boxes that make up all that some corners do not dominate, above a floor."""

    knots: list[Floats]  # for each objective, ascending from the floor; a box may also reach past the last
    lows: Ints  # boxes x objectives, as positions among the knots
    highs: Ints

    @classmethod
    def beyond(cls, corners: Floats, floor: Floats) -> "Boxes":
        corners = corners[(corners > floor).all(axis=1)]
        corners, size = corners[undominated(corners)], corners.shape[1]
        most = int(MOST_BOXES ** (1 / max(size - 1, 1)) * (size - 1) ** 0.7 if size > 2 else MOST_BOXES // 6)
        corners = corners[spaced(len(corners), most)]
        knots = [np.unique(np.r_[low, column]) for low, column in zip(floor, corners.T, strict=True)]
        ranks = np.column_stack([np.searchsorted(*pair) for pair in zip(knots, corners.T, strict=True)])
        boxes = np.array(_slices(ranks, [len(of_one) for of_one in knots]), np.int64)
        return cls(knots, boxes[:, :, 0], boxes[:, :, 1])

    def total(self, tails: list[Floats], widths: list[Floats] | None = None) -> Floats:
        """For each point, the sum over boxes of a product of measures, one for each objective.

        `tails` has for each objective the log of the measure above each knot, points x knots, and the log of
        the total comes back. `widths` multiplies each objective's measure in each box.
        """
        tops = [np.maximum(tail[:, 0], -1e300) for tail in tails]
        sides = []
        for tail, top, (lows, highs, _) in zip(tails, tops, self._sides, strict=True):
            above = np.zeros((tail.shape[1] + 1, len(tail)))
            above[:-1] = np.exp(tail.T - top)
            sides.append((above[lows] - above[highs]).clip(0))
        weights = np.ones(len(self.lows)) if widths is None else np.prod(widths, axis=0)
        totals, step = np.empty(len(tops[0])), max(BLOCK_VALUES // len(weights), 1)
        for start in range(0, len(totals), step):
            part = slice(start, start + step)
            factors = (side[:, part][own] for side, (_, _, own) in zip(sides, self._sides, strict=True))
            totals[part] = weights @ reduce(imul, factors)
        return np.asarray(sum(tops) + np.log(np.maximum(totals, 1e-300)))

    @cached_property
    def _sides(self) -> list[tuple[Ints, Ints, Ints]]:
        """For each objective, the ends of the few intervals that its boxes have, and which each box has."""
        sides = []
        for knots, lows, highs in zip(self.knots, self.lows.T, self.highs.T, strict=True):
            intervals, own = np.unique(lows * (len(knots) + 1) + highs, return_inverse=True)
            sides.append((*np.divmod(intervals, len(knots) + 1), own))
        return sides


def _slices(ranks: Ints, ends: list[int]) -> list[list[tuple[int, int]]]:
    """Between two values of the last objective, only the corners above both can dominate."""
    if len(ends) == 1:
        return [[(int(ranks.max(initial=0)), ends[0])]]
    cuts, boxes = [0, *np.unique(ranks[:, -1]).tolist(), ends[-1]], []
    for low, high in pairwise(cuts):
        above = ranks[ranks[:, -1] >= high, :-1]
        above = above[undominated(above)] if len(ends) > 2 else above
        boxes += [[*box, (low, high)] for box in _slices(above, ends[:-1])]
    return boxes

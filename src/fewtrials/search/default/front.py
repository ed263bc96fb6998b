"""Trade-offs between objectives, where larger is better: the best ones, and what lies beyond them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fewtrials.arrays import Floats, Ints, spaced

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
        product, logs = np.ones((len(tails[0]), len(self.lows))), np.zeros(len(tails[0]))
        for objective, tail in enumerate(tails):
            top = np.maximum(tail[:, 0], -1e300)
            above = np.zeros((len(tail), tail.shape[1] + 1))
            above[:, :-1] = np.exp(tail - top[:, None])
            product *= (above[:, self.lows[:, objective]] - above[:, self.highs[:, objective]]).clip(0)
            product *= 1 if widths is None else widths[objective]
            logs += top
        return np.asarray(logs + np.log(np.maximum(product.sum(axis=1), 1e-300)))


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

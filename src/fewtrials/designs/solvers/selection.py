"""Which arms and directions join the pool, and which leave it."""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.arms import spread
from fewtrials.designs.criteria import Form
from fewtrials.designs.problem import Problem
from fewtrials.designs.solvers.pool import ArmPool
from fewtrials.linalg import largest, spanning

# Up to this many pools' worth of arms are taken whole, which saves rounds.
WHOLE = 2
# If no leverage is above this multiple of the mean, the highest say nothing but the sample's luck.
FLAT = 1.3
# A first pool whose weakest direction has less than this share of its strongest gets other arms too.
LOPSIDED = 0.01
# Rows that differ by less than this share are copies, up to rounding.
SAME = 1e-11


def first_arms(problem: Problem, count: int, start: Floats | None) -> tuple[Ints, Floats]:
    """Arms that span, mostly those of highest leverage, and their rows."""
    leverage = problem.arms.leverage
    if problem.size <= WHOLE * count:
        index = leverage.nonzero()[0]
        return index, problem.rows(index)
    flat = leverage.max() < FLAT * problem.rank
    index = spread(problem.size, count) if flat else largest(leverage, count)
    if start is not None:
        index = np.union1d(index[::2], largest(start, count))
    index = index[leverage[index] > 0]
    rows = problem.rows(index)
    strengths = np.linalg.eigvalsh(rows.T @ rows)
    if strengths[0] > LOPSIDED * strengths[-1]:
        return index, rows
    sample = problem.arms.sample
    others = np.concatenate([sample[spanning(problem.rows(sample))], spread(problem.size, 10 * problem.rank)])
    others = others[leverage[others] > 0]
    return np.concatenate([index, others]), np.concatenate([rows, problem.rows(others)])


def violators(scores: Floats, limit: float, count: int) -> Ints:
    """Up to `count` above the limit: the highest, and others too, since those may all be neighbours."""
    above = (scores > limit).nonzero()[0]
    if len(above) <= count:
        return above
    chosen = np.zeros(len(above), dtype=bool)
    chosen[largest(scores[above], count - count // 3)] = chosen[spread(len(above), count // 3)] = True
    return above[chosen]


def entrants(scores: Floats, count: int, gap: float) -> Ints:
    """Violators of a score of 1, and if there is room, those that may be next."""
    if np.count_nonzero(scores > 1) > count:
        return violators(scores, 1, count)
    highest = largest(scores, count)
    return highest[scores[highest] > max(1 - 2 * gap, 0.5)]


def first_copies(rows: Floats) -> Mask:
    """False for each row that repeats an earlier one, or its negative."""
    # Sorting by a projection that no grid lines up with brings copies together.
    marks = np.abs(rows @ np.sin(np.arange(1.0, rows.shape[1] + 1) ** 2))
    order = np.argsort(marks)
    marks = marks[order]
    fresh = np.ones(len(rows), dtype=bool)
    close = (marks[1:] <= marks[:-1] * (1 + SAME)).nonzero()[0]
    if not len(close):
        return fresh
    before, after = np.abs(rows[order[close]]), np.abs(rows[order[close + 1]])
    fresh[close + 1] = np.abs(before - after).max(axis=1) > SAME * before.max(axis=1)
    kept = np.zeros(len(rows), dtype=bool)
    kept[np.minimum.reduceat(order, fresh.nonzero()[0])] = True
    return kept


def alive(weights: Floats, slack: Floats) -> Mask:
    """At the optimum a weight or its slack is zero. True where it is the slack that is on its way there."""
    return weights > 0.5 * slack * float(weights @ weights)


def needed(pool: ArmPool[Form], weights: Floats, scores: Floats) -> Mask:
    """The arms that are alive, and enough others to keep half the information in every direction."""
    kept = alive(weights, 1 - scores / scores.max())
    leverage = weights * pool.scores(pool.careful_root(weights))
    dying = (~kept).nonzero()[0]
    dying = dying[np.argsort(leverage[dying])]
    kept[dying[np.cumsum(leverage[dying]) > 0.5]] = True
    return kept


class Returns:
    """What leaves the pool and has to come back stays for good, so that a search cannot cycle."""

    def __init__(self) -> None:
        self._left: set[int] = set()

    def keep(self, members: Ints, kept: Mask) -> Mask:
        kept = np.logical_or(kept, [member in self._left for member in members.tolist()])
        self._left.update(members[~kept].tolist())
        return kept

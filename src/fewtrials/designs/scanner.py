"""Finding the arms that score above 1, while reading as few of the arms as possible."""

import math

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.arms import spread
from fewtrials.designs.problem import Problem
from fewtrials.linalg import EPSILON, largest

# Arrays of up to this many values are simply read whole.
SMALL_VALUES = 2**15
# Gathering rows costs more than streaming them, so past this share a scan screens them all.
LAZY_SHARE = 0.35
# A scan that must read this share keeps what it learns, so that the next need not read them again.
COSTLY_SHARE = 0.05
# Scores under a root worse conditioned than this would rule out little later.
REFERENCE_CONDITION = 1e3
# Among this many arms or more, a costly scan waits until this share of them holds no clear violator: at
# first a guess, later the last full scan's best.
SHORTLIST_ARMS, SHORTLIST_SHARE = 30_000, 0.02
# A full scan also reports this many of the best arms for each parameter, which solvers can use.
NEAR_MISSES = 30


class Scanner:
    """An arm's score is tr(T' (fixed'fixed + share x x') T), where T is `root`.

    With a reference R whose scores are known, |x T| <= |x R| |R^-1 T|, which rules most arms out.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.longest = math.sqrt(problem.arms.leverage.max()) * (1 + problem.arms.screen_error)
        self._known = problem.arms.leverage  # at least |x R|^2, but for rounding
        self._undo: np.ndarray = np.eye(problem.rank)  # R^-1
        self._known_error = self.longest * problem.arms.screen_error  # in |x R|
        self._shortlist: Ints | None = None
        self._last: tuple[Floats, Ints, Floats] | None = None

    @property
    def guessing(self) -> bool:
        """Whether the scans so far have read only a shortlist."""
        return self._last is None

    def scan(self, root: Floats, enough: float = math.inf) -> tuple[Ints, Floats]:
        """Some arms and their scores. Unless one is above `enough`, every other arm scores at most 1."""
        if self._last is not None and self._last[0] is root:
            return self._last[1:]
        size, index = self._problem.size, None
        if self._problem.arms.values.size > SMALL_VALUES:
            length = math.sqrt(max(1 - self._fixed_score(root), 0) / self._problem.share)  # |x T| at score 1
            stretch = self._stretch(root)
            index = self._not_ruled_out(length / stretch)
            costly = index is None or len(index) > COSTLY_SHARE * size
            if costly and enough < math.inf and size >= SHORTLIST_ARMS:
                shortlist = self._shortlist = (
                    self._first_shortlist() if self._shortlist is None else self._shortlist
                )
                if (scores := self._scores(root, shortlist)).max() > enough:
                    return shortlist, scores
            if costly and index is not None and _can_refer_to(root):
                return self._renewed(root, stretch, index)
            if index is None:
                index = self._screened(root, length)
        self._last = root, np.arange(size) if index is None else index, self._scores(root, index)
        return self._last[1:]

    def _scores(self, root: Floats, index: Ints | None) -> Floats:
        return self._problem.arms.scores(root, index) * self._problem.share + self._fixed_score(root)

    def _fixed_score(self, root: Floats) -> float:
        product = self._problem.fixed @ root
        return float(np.vdot(product, product))

    def _first_shortlist(self) -> Ints:
        """A sample, and the outermost and innermost arms: a grid's optimum lies on edges and centres."""
        leverage, size = self._problem.arms.leverage, self._problem.size
        sample = spread(size, int(SHORTLIST_SHARE / 2 * size))
        inner, outer = np.quantile(leverage[sample], [SHORTLIST_SHARE / 4, 1 - SHORTLIST_SHARE]).tolist()
        chosen: Mask = (leverage < inner) | (leverage > outer)
        chosen[sample] = True
        return chosen.nonzero()[0]

    def _stretch(self, root: Floats) -> float:
        """|R^-1 T|."""
        change = self._undo @ root
        return math.sqrt(np.linalg.eigvalsh(change.T @ change)[-1])

    def _renewed(self, root: Floats, stretch: float, index: Ints) -> tuple[Ints, Floats]:
        """Scores these arms, and makes T the reference. The other arms keep their bounds under it."""
        scores = self._problem.arms.scores(root, index)
        self._known, self._undo = self._known * stretch**2, np.linalg.inv(root)
        self._known[index] = scores
        self._known_error = max(self._known_error * stretch, self._error(root))
        self._last = root, index, scores * self._problem.share + self._fixed_score(root)
        return self._last[1:]

    def _error(self, root: Floats) -> float:
        """Bounds the rounding error in any |x T|."""
        relative = self._problem.arms.screen_error + len(root) * EPSILON
        return self.longest * relative * float(np.linalg.norm(root))

    def _not_ruled_out(self, length: float) -> Ints | None:
        """The arms whose |x R| may be above this length. None if they are many."""
        suspect = self._known >= _floor(length - self._known_error)
        return suspect.nonzero()[0] if np.count_nonzero(suspect) < LAZY_SHARE * len(suspect) else None

    def _screened(self, root: Floats, length: float) -> Ints | None:
        """The arms whose |x T| may be above this length, going by a pass over them all."""
        arms = self._problem.arms
        scores, error = arms.screen(root), self._error(root)
        if _can_refer_to(root):
            self._known, self._undo, self._known_error = scores, np.linalg.inv(root), error
        best = largest(scores, max(int(SHORTLIST_SHARE * len(arms)), NEAR_MISSES * len(root)))
        self._shortlist = np.sort(best)
        suspect = ~(scores < _floor(length - error))
        if np.count_nonzero(suspect) > LAZY_SHARE * len(arms):
            return None
        suspect[best[largest(scores[best], NEAR_MISSES * len(root))]] = True
        return suspect.nonzero()[0]


def _can_refer_to(root: Floats) -> bool:
    return root.shape[0] == root.shape[1] and bool(np.linalg.cond(root) < REFERENCE_CONDITION)


def _floor(length: float) -> float:
    """The square of a length, lowered by more than single precision can lose in a sum of squares."""
    return max(length, 0.0) ** 2 * (1 - 1e-4)

"""Bets that a variant is not the best, on examples that are drawn without replacement.

Scores lie in [0, 1]. With d the challenger's score times a slope, less the variant's, and m the most that d
can average over the examples left if the variant is the best, an example multiplies a stake by

    1 - f + f (1 + d) / (1 + m).

That grows with every d, this one and the earlier ones, so a missing score can be put at its worst.
"""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.examples.scores import Scores

# An account is split between bets of every slope and fraction f, so it needs no forecast of either.
# A slope of 1 compares a pair. A lower one needs the leader graded on nearly all examples, and is then
# quicker: it takes less of the challenger's noise, and less harm from a poor challenger.
SLOPES = np.array([0.3, 0.65, 1.0])
LOWER_SLOPE_SHARES = np.array([0.8, 0.2, 0.0])
FRACTIONS = np.array([0.06, 0.24, 0.52, 0.88])
FRACTION_SHARES = np.array([0.06, 0.24, 0.35, 0.35])
# Pairs get half of the stake where there are this many examples for each variant, and more with more.
EXAMPLES_FOR_PAIRS = 150
# This share, and more among few variants, is split between all others as challengers from first to last.
STEADY_SHARE = 0.04
NO_CHALLENGER = -1


def shares(variants: int, examples: int) -> Floats:
    """Of an account: for the planned challengers or for a steady one, and each slope and fraction."""
    pairs = examples / (examples + EXAMPLES_FOR_PAIRS * variants)
    slopes = (1 - pairs) * LOWER_SLOPE_SHARES + pairs * (SLOPES == 1)
    steady = STEADY_SHARE + (1 - 2 * STEADY_SHARE) / (variants - 1)
    challengers = np.array([1 - steady, steady / (variants - 1)])
    return np.asarray(challengers[:, None, None] * slopes[:, None] * FRACTION_SHARES)


class PairedBets:
    """On the examples drawn so far, in order. `through` is the last table from before the first draw."""

    def __init__(self, scores: Scores, order: Ints, through: int) -> None:
        self._scores, self._order, self._through = scores, order, through
        values = scores.values.take(order, axis=1)
        self._least, self._most = np.fmax(values, 0), np.fmin(values, 1)
        self._early = np.flatnonzero(scores.arrivals.min(axis=0) <= through)

    def log_factors(
        self, span: slice, challenger: int, variants: Ints, slopes: Floats, credits: Floats
    ) -> Floats:
        """For each slope, fraction, variant and example of the span.

        If the variant is the best, its mean less a slope times the challenger's is at least that credit.
        """
        size, slopes = self._scores.examples, slopes[:, None, None]
        # An example on which both were graded before the first draw is counted up front, and is not bet on.
        later = np.setdiff1d(self._early, self._order[: span.start], assume_unique=True)
        counted = self._both_known(challenger, variants, later)
        live = ~self._both_known(challenger, variants, self._order[span])
        ours, theirs = (
            bound[rows, : span.start].sum(axis=1)
            + np.where(counted, self._scores.values[np.ix_(rows, later)], 0).sum(axis=1)
            for bound, rows in ((self._least, np.array([challenger])), (self._most, variants))
        )
        gaps = (slopes * self._least[challenger, span] - self._most[variants, span]) * live
        before = slopes * ours[:, None] - theirs[:, None] + np.cumsum(gaps, axis=2) - gaps
        left = size - span.start - counted.sum(axis=1)[:, None] - np.cumsum(live, axis=1) + live
        fair = -(size * credits[:, None, None] + before) / left.clip(1)
        gains = ((1 + gaps) / np.maximum(1 + fair, 1e-9) - 1) * live
        return np.asarray(np.log1p(FRACTIONS[:, None, None] * gains[:, None]))

    def _both_known(self, challenger: int, variants: Ints, examples: Ints) -> Mask:
        arrivals = self._scores.arrivals
        later = np.maximum(arrivals[np.ix_(variants, examples)], arrivals[challenger, examples])
        return np.asarray(later <= self._through)

"""The log odds of each arm's counts in each block, to first order."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from fewtrials.arrays import Floats
from fewtrials.models.observations import Cells
from fewtrials.models.tally import Tally

# Successes and failures lent to counts that have none, which keeps every log odds finite.
PSEUDO_COUNT = 0.5
# A cell is worth at least this many successes; with less, its variance would swamp all digits of the prior's.
LEAST_PRECISION = 1e-6
# Newton steps on log odds: the longest, the one small enough to stop at, and the most.
LONGEST_STEP = 2.0
SHORTEST_STEP = 1e-6
MAX_STEPS = 60


class LogOdds:
    def __init__(self, cells: Cells) -> None:
        self._cells, self.trials = cells, cells.tally.counts.astype(np.float64)
        self.successes = np.rint(self.trials * cells.tally.means)
        self.failures = self.trials - self.successes
        self._block_trials = cells.by_block(self.trials)

    @cached_property
    def pooled(self) -> "LogOdds":
        """As if all had come in one block."""
        trials, successes = self._cells.by_arm(self.trials), self._cells.by_arm(self.successes)
        tally = Tally(trials, successes / trials, np.zeros(len(trials)))
        return LogOdds(
            Cells(np.arange(len(trials)), np.zeros(len(trials), np.int64), np.ones(1, bool), tally)
        )

    def observed(self) -> Floats:
        return np.log((self.successes + PSEUDO_COUNT) / (self.failures + PSEUDO_COUNT))

    def in_average_block(self, log_odds: Floats) -> Floats:
        """Shifted to the one block in which the same traffic would have given as many successes."""
        return self.pooled._shifted(log_odds)

    def linearised(self, log_odds: Floats, variation: float) -> tuple[Floats, Floats]:
        """Each cell's log odds to first order around the arms' `log_odds`, and its binomial precision."""
        # Fitting a shift to N trials stretches differences by N / (N - 1), so blocks of two double them.
        sizes = self._block_trials[self._cells.block]
        stretch = sizes / np.maximum(sizes - 1, 1) if len(self._block_trials) > 1 else 1
        cells = self._shifted(stretch * (log_odds - log_odds.mean())[self._cells.arm] + log_odds.mean())
        # Where a cell may stray by `variation`, it goes as far as a beta prior of that width would let it.
        rises, falls = self.successes * expit(-cells), self.failures * expit(cells)
        strays = np.log1p(variation**2 * rises) - np.log1p(variation**2 * falls)
        rate, rest = expit(cells + strays), expit(-cells - strays)
        precision = np.maximum(stretch * self.trials * rate * rest, LEAST_PRECISION)
        surprise = self.successes * rest - self.failures * rate
        return log_odds[self._cells.arm] + strays + surprise / precision, precision

    def _shifted(self, cells: Floats) -> Floats:
        """The cells' log odds, moved block by block until each block expects the successes that it had."""
        for _ in range(MAX_STEPS):
            rate, rest = expit(cells), expit(-cells)
            successes = self._cells.by_block(self.trials * rate)
            failures = self._cells.by_block(self.trials * rest)
            slope = self._cells.by_block(self.trials * rate * rest) * (1 / successes + 1 / failures)
            gap = self._block_log_odds - np.log(successes / failures)
            # The slope is at most 1, so a step of the gap itself never overshoots.
            reach = np.maximum(np.abs(gap), LONGEST_STEP)
            step = np.clip(gap / slope, -reach, reach)
            cells = cells + step[self._cells.block]
            if np.abs(step).max() < SHORTEST_STEP:
                break
        return cells

    @cached_property
    def _block_log_odds(self) -> Floats:
        """Drawn towards the overall rate by about one success in all, so that a block with none is finite."""
        totals = np.maximum([self.successes.sum(), self.failures.sum()], 1)
        lent = PSEUDO_COUNT / totals.min() * self._block_trials / self._block_trials.sum()
        successes: Floats = self._cells.by_block(self.successes) + lent * totals[0]
        failures: Floats = self._cells.by_block(self.failures) + lent * totals[1]
        return np.log(successes / failures)

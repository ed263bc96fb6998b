"""Successes and trials for each variant in each block, and their log odds to first order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from fewtrials.arrays import Floats, Ints

# Successes and failures lent to counts that have none, which keeps every log odds finite.
PSEUDO_COUNT = 0.5
# A cell is worth at least this many successes; with less, its variance would swamp all digits of the prior's.
LEAST_PRECISION = 1e-6
# No count of trials can show a rate beyond this.
MOST_LOG_ODDS = 50.0
# Newton steps on log odds: the longest, the one small enough to stop at, and the most.
LONGEST_STEP = 2.0
SHORTEST_STEP = 1e-6
MAX_STEPS = 60


@dataclass(frozen=True, eq=False)
class Counts:
    """A cell for each variant and block that met. How the trials were cut into rows leaves no trace."""

    candidates: Ints  # those with trials, in increasing order
    variant: Ints  # of each cell, as a position among the candidates
    block: Ints  # of each cell, numbered from 0 without gaps
    successes: Floats
    failures: Floats

    @classmethod
    def of(cls, candidate: Ints, block: Ints, successes: Floats, trials: Ints) -> "Counts":
        """From one or more rows, each with at least one trial."""
        candidates, variant = np.unique(candidate, return_inverse=True)
        blocks, block = np.unique(block, return_inverse=True)
        cells, cell = np.unique(variant * len(blocks) + block, return_inverse=True)
        variant, block = np.divmod(cells, len(blocks))
        return cls(candidates, variant, block, _sums(cell, successes), _sums(cell, trials - successes))

    @cached_property
    def trials(self) -> Floats:
        return self.successes + self.failures

    @cached_property
    def block_trials(self) -> Floats:
        return self.by_block(self.trials)

    @cached_property
    def pooled(self) -> "Counts":
        """As if all had come in one block."""
        size = len(self.candidates)
        totals = self.by_variant(self.successes), self.by_variant(self.failures)
        return Counts(self.candidates, np.arange(size), np.zeros(size, np.int64), *totals)

    def by_variant(self, values: Floats) -> Floats:
        return _sums(self.variant, values)

    def by_block(self, values: Floats) -> Floats:
        return _sums(self.block, values)

    def log_odds(self) -> Floats:
        return np.log((self.successes + PSEUDO_COUNT) / (self.failures + PSEUDO_COUNT))

    def in_average_block(self, log_odds: Floats) -> Floats:
        """Shifted to the one block in which the same traffic would have given as many successes."""
        return self.pooled._shifted(log_odds)

    def linearised(self, log_odds: Floats, variation: float) -> tuple[Floats, Floats]:
        """Each cell's log odds to first order around the variants' `log_odds`, and its binomial precision."""
        # Fitting a shift to N trials stretches differences by N / (N - 1), so blocks of two double them.
        sizes = self.block_trials[self.block]
        stretch = sizes / np.maximum(sizes - 1, 1) if len(self.block_trials) > 1 else 1
        cells = self._shifted(stretch * (log_odds - log_odds.mean())[self.variant] + log_odds.mean())
        # Where a cell may stray by `variation`, it goes as far as a beta prior of that width would let it.
        rises, falls = self.successes * expit(-cells), self.failures * expit(cells)
        strays = np.log1p(variation**2 * rises) - np.log1p(variation**2 * falls)
        rate, rest = expit(cells + strays), expit(-cells - strays)
        precision = np.maximum(stretch * self.trials * rate * rest, LEAST_PRECISION)
        surprise = self.successes * rest - self.failures * rate
        return log_odds[self.variant] + strays + surprise / precision, precision

    def _shifted(self, cells: Floats) -> Floats:
        """The cells' log odds, moved block by block until each block expects the successes that it had."""
        for _ in range(MAX_STEPS):
            rate, rest = expit(cells), expit(-cells)
            successes, failures = self.by_block(self.trials * rate), self.by_block(self.trials * rest)
            slope = self.by_block(self.trials * rate * rest) * (1 / successes + 1 / failures)
            gap = self._block_log_odds - np.log(successes / failures)
            # The slope is at most 1, so a step of the gap itself never overshoots.
            reach = np.maximum(np.abs(gap), LONGEST_STEP)
            step = np.clip(gap / slope, -reach, reach)
            cells = cells + step[self.block]
            if np.abs(step).max() < SHORTEST_STEP:
                break
        return cells

    @cached_property
    def _block_log_odds(self) -> Floats:
        """Drawn towards the overall rate by about one success in all, so that a block with none is finite."""
        totals = np.maximum([self.successes.sum(), self.failures.sum()], 1)
        lent = PSEUDO_COUNT / totals.min() * self.block_trials / self.block_trials.sum()
        successes: Floats = self.by_block(self.successes) + lent * totals[0]
        failures: Floats = self.by_block(self.failures) + lent * totals[1]
        return np.log(successes / failures)


def _sums(groups: Ints, values: Floats) -> Floats:
    return np.asarray(np.bincount(groups, values), np.float64)

"""The table of variants by examples, as far as it is graded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask

NEVER = np.iinfo(np.int32).max
# Means that differ by less than this share of the range may be rounding error, and count as tied.
TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Scores:
    values: Floats  # rescaled to [0, 1]; NaN where there is none
    arrivals: Ints  # the table that brought each, or NEVER
    bounded: bool  # or else a missing one may lie outside [0, 1]

    @property
    def examples(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def known(self) -> Mask:
        return np.asarray(self.arrivals != NEVER)

    @cached_property
    def used(self) -> Ints:
        """The examples that have any score. Early in a large study they are a small part of the table."""
        return np.flatnonzero(self.known.any(axis=0))

    @cached_property
    def filled(self) -> Floats:
        """The scores on those, with 0 for a missing one."""
        return np.fmax(self.values.take(self.used, axis=1), 0)

    @cached_property
    def counts(self) -> Ints:
        return np.asarray(np.count_nonzero(self.known.take(self.used, axis=1), axis=1))

    @cached_property
    def sums(self) -> Floats:
        return np.asarray(self.filled.sum(axis=1))

    @cached_property
    def least(self) -> Floats:
        """That each variant's mean can be, whatever its missing scores are."""
        return np.where(self.bounded | (self.counts == self.examples), self.sums / self.examples, -np.inf)

    @cached_property
    def most(self) -> Floats:
        missing = self.examples - self.counts
        return np.where(self.bounded | (missing == 0), (self.sums + missing) / self.examples, np.inf)

    def at_most(self, mean: float) -> Mask:
        """The variants whose means are certain not to exceed this."""
        return self.most <= mean + TIE

    def above(self, mean: float) -> Mask:
        return self.least > mean + TIE

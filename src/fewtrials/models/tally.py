"""What was observed on each arm, in three numbers however many outcomes there were."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_counts, as_indices, as_vector, as_whole, require_finite
from fewtrials.errors import InputError

# A scatter found as sum(y^2) - n mean^2 can round to below 0, by deviations of this share of the mean.
ROUNDED_DEVIATION = 1e-6
# The squares of larger rewards would not add up in a float.
LARGEST_REWARD = 1e140


@dataclass(frozen=True, init=False, eq=False)
class Tally:
    """For each arm: the number of outcomes, their mean, and their sum of squared deviations from it."""

    counts: Ints
    means: Floats
    scatter: Floats

    def __init__(self, counts: ArrayLike, means: ArrayLike, scatter: ArrayLike) -> None:
        whole = as_counts(counts, "counts")
        object.__setattr__(self, "counts", whole)
        for name, given in (("means", means), ("scatter", scatter)):
            values = np.where(whole > 0, as_vector(given, name, length=len(whole), finite=False), 0.0)
            require_finite(values, name)
            object.__setattr__(self, name, values)
        if self.scatter.min(initial=0) < 0:
            deviations = np.sqrt(np.maximum(-self.scatter, 0) / np.maximum(whole, 1))
            if (negative := deviations > ROUNDED_DEVIATION * np.abs(self.means)).any():
                raise InputError(f"scatter is a sum of squares, but is negative for arm {negative.argmax()}.")
            np.maximum(self.scatter, 0, out=self.scatter)

    @classmethod
    def of(cls, pulled: ArrayLike, rewards: ArrayLike, n_arms: int) -> "Tally":
        """From one row an outcome: the arm that was pulled, and what it gave."""
        n_arms = as_whole(n_arms, "n_arms")
        arms = as_indices(pulled, "pulled", n_arms)
        values = as_vector(rewards, "rewards", length=len(arms))
        if np.abs(values).max(initial=0) > LARGEST_REWARD:
            raise InputError(f"rewards holds a value past the limit of {LARGEST_REWARD:g}; use larger units.")
        return cls.pooled(arms, n_arms, np.ones(len(arms)), values, np.zeros(len(arms)))

    @classmethod
    def pooled(
        cls, arms: Ints, n_arms: int, counts: Floats | Ints, means: Floats, scatter: Floats
    ) -> "Tally":
        """From rows that each sum up some outcomes of an arm."""
        totals = np.bincount(arms, counts, n_arms)
        # Deviations from one of each arm's own outcomes keep their digits when all lie near 1e9.
        anchors = np.zeros(n_arms)
        anchors[arms] = means
        deviations = means - anchors[arms]
        shifts = np.bincount(arms, counts * deviations, n_arms) / np.maximum(totals, 1)
        squares = scatter + counts * (deviations - shifts[arms]) ** 2
        return cls(totals, anchors + shifts, np.bincount(arms, squares, n_arms))

    @classmethod
    def empty(cls, n_arms: int) -> "Tally":
        return cls(*np.zeros((3, n_arms)))

    def __len__(self) -> int:
        return len(self.counts)

    def __add__(self, other: "Tally") -> "Tally":
        if not isinstance(other, Tally):
            return NotImplemented
        if len(other) != len(self):
            raise InputError(f"A tally of {len(self)} arms cannot be added to one of {len(other)}.")
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1)
        gap = other.means - self.means
        return Tally(
            counts, self.means + share * gap, self.scatter + other.scatter + self.counts * share * gap * gap
        )

    def __radd__(self, other: int) -> "Tally":
        """Lets `sum` start from its 0."""
        return self if other == 0 else NotImplemented


def as_tally(value: object, n_arms: int) -> Tally:
    """A user's argument, checked to be a tally of these arms."""
    if not isinstance(value, Tally):
        raise InputError(
            f"Expected a Tally, not a {type(value).__name__}; build one by Tally.of(pulled, rewards, n_arms)."
        )
    if len(value) != n_arms:
        raise InputError(f"The tally covers {len(value)} arms, but there are {n_arms}.")
    return value

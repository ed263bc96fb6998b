"""Many two-arm tests at once, each looked at after every block, by the code that a study uses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.models.observations import Observations
from fewtrials.models.outcomes import Measured, Outcome, Rate
from fewtrials.search.control.contrast import Contrast
from fewtrials.search.control.moments import Moments

# Of each end, with two arms at a confidence of 95%.
RISK = 0.025


@dataclass
class Tests:
    """`shape` is (arm, test, look), with the variant first; `cell` is each row's place in it."""

    shape: tuple[int, int, int]
    cell: np.ndarray
    count: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray
    outcome: Outcome
    covariate: np.ndarray | None = None
    per: np.ndarray | None = None
    __test__ = False

    @classmethod
    def of_rates(cls, rng, rates, visitors, tests: int, looks: int) -> "Tests":
        """`rates` and `visitors` are for each arm, or for each arm and look."""
        shape = (2, tests, looks)
        rates, count = (np.broadcast_to(np.reshape(x, (2, 1, -1)), shape).ravel() for x in (rates, visitors))
        mean = rng.binomial(count, rates) / count
        return cls(shape, np.arange(len(count)), count, mean, count * mean * (1 - mean), Rate())

    @classmethod
    def of_spend(cls, rng, pools, visitors, tests: int, looks: int) -> "Tests":
        """Drawn from each arm's pool of outcomes, with one row for all of a block's visitors who gave 0."""
        size, parts = tests * looks, []
        for arm, (pool, count) in enumerate(zip(pools, visitors, strict=True)):
            buyers, cells = rng.binomial(count, np.mean(pool != 0), size), arm * size + np.arange(size)
            spent, others = rng.choice(pool[pool != 0], buyers.sum()), buyers < count
            parts += [(np.repeat(cells, buyers), np.ones(len(spent), int), spent)]
            parts += [(cells[others], (count - buyers)[others], np.zeros(others.sum()))]
        cell, count, mean = map(np.concatenate, zip(*parts, strict=True))
        return cls((2, tests, looks), cell, count, mean, 0 * mean, Measured())

    @classmethod
    def of_rows(cls, values, **columns) -> "Tests":
        """From arrays by arm, test, look and visitor."""
        cell = np.arange(values.size) // values.shape[-1]
        columns = {name: column.ravel() for name, column in columns.items()}
        return cls(
            values.shape[:3], cell, np.ones_like(cell), values.ravel(), 0.0 * cell, Measured(), **columns
        )

    @cached_property
    def contrast(self) -> Contrast:
        (_, tests, looks), (arm, block) = self.shape, np.divmod(self.cell, self.shape[1] * self.shape[2])
        columns = self.count, self.mean, self.scatter, block, arm, arm, self.covariate, self.per
        moments = Moments.of(Observations(np.zeros((2, 1)), arm, *columns), np.arange(2), block)
        look, held = (np.add.outer(np.arange(tests) * looks, one).ravel() for one in np.tril_indices(looks))
        return Contrast.between(
            moments, self.outcome, np.array([held, held + tests * looks]), look, tests * looks
        )

    @cached_property
    def differences(self) -> np.ndarray:
        """Lows and highs, by test and look."""
        return self.contrast.interval(RISK)[1:].reshape(2, *self.shape[1:])

    @cached_property
    def lifts(self) -> np.ndarray:
        return self.contrast.lifts(RISK)[1:].reshape(2, *self.shape[1:])

    @property
    def totals(self) -> np.ndarray:
        """The count, sum and sum of squares so far, by arm, test and look."""
        columns = self.count, self.count * self.mean, self.scatter + self.count * self.mean**2
        return np.array([np.bincount(self.cell, column).reshape(self.shape) for column in columns]).cumsum(
            axis=-1
        )


def missed(intervals: np.ndarray, truth) -> np.ndarray:
    """For each test and look."""
    return (intervals[0] > truth) | (intervals[1] < truth)


def first_look(stops: np.ndarray) -> np.ndarray:
    """Counted from 1. A test that never stops counts as stopping at its last."""
    return np.where(stops.any(axis=1), stops.argmax(axis=1) + 1, stops.shape[1])

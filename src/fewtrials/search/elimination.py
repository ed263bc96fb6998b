"""What the classical policies share: each round is judged alone, and drops what trails by a threshold."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_number
from fewtrials.models.fit import Fit
from fewtrials.models.grouped import GroupedFit
from fewtrials.models.observations import Cells
from fewtrials.search.batch import BatchPolicy
from fewtrials.search.rounds import Blocks, Plan, Round
from fewtrials.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class Phase(Plan):
    eps: float  # the accuracy that the round aims at
    tau: float  # its size before each arm's share is rounded up


class Elimination(BatchPolicy[Phase]):
    def __init__(
        self, arms: ArrayLike, items: ArrayLike | None, delta: float, sigma: float, budget: int | None
    ) -> None:
        self.sigma = as_number(sigma, "sigma", above=0)
        with one_blas_thread:
            super().__init__(arms, items, delta, budget)
        self._n_items = len(self._active)

    def _log_term(self, number: int) -> float:
        """L = log(4 l^2 n / delta) for round l = number + 1."""
        return math.log(4 * (number + 1) ** 2 * self._n_items) - math.log(self.delta)

    def _trail(self, round: Round[Phase], threshold: float) -> tuple[int, Floats, Ints]:
        """The round's leader, the margin allowed to each active item, and the items within theirs.

        A complete round makes the tail bound of every difference at most `threshold`. Where pulls are
        missing or split over blocks the bound may be wider, and then it is the margin.
        """
        fit = self._fit(round.blocks)
        round.estimate = fit.theta
        leader = self._top(fit)
        differences = self.items[leader] - self.items[self._active]
        deviations = self.sigma * np.sqrt(fit.variances(differences))
        margins = np.maximum(threshold, deviations * math.sqrt(2 * self._log_term(round.number)))
        return leader, margins, self._active[differences @ round.estimate <= margins]

    def _leader(self) -> int:
        return self._top(self._fit(self._seen))

    def _top(self, fit: Fit | GroupedFit) -> int:
        return int(self._active[(self.items[self._active] @ fit.theta).argmax()])

    def _fit(self, blocks: Blocks) -> Fit | GroupedFit:
        if set(blocks) <= {None}:
            return Fit.of(self.arms, blocks.pooled(len(self.arms)))
        cells = Cells.of(blocks)
        return GroupedFit(
            self.arms[cells.arm], cells.block, cells.labelled, cells.tally, np.ones(len(cells.arm))
        )

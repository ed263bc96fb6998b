"""Low regret in few rounds: measure the active arms alike, drop those that trail, halve eps."""

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.designs.optimal import optimal_design
from fewtrials.search.elimination import Phase
from fewtrials.search.halving import Halving
from fewtrials.search.rounds import Round


class PhasedElimination(Halving):
    """Each round is G-optimal on the active arms, and drops those that trail by more than 2 eps.

    With probability 1 - `delta` the best arm is never dropped. With a `budget`, the last arm left is played
    until the budget is spent.
    """

    def __init__(
        self, arms: ArrayLike, *, delta: float = 0.05, sigma: float = 1, budget: int | None = None
    ) -> None:
        super().__init__(arms, None, delta, sigma, budget)

    @property
    def done(self) -> bool:
        return self.settled if self.budget is None else self._budget_spent

    def _design(self) -> tuple[Ints, Floats, float]:
        design = optimal_design(self.arms[self._active], "G")
        rank = round(design.value)  # by Kiefer and Wolfowitz, the least largest variance is the rank
        return self._active[design.support], design.weights[design.support], rank

    def _plan(self) -> tuple[Phase, Floats]:
        if not self.settled:
            return super()._plan()
        weights = np.zeros(len(self.arms))
        weights[self._active] = 1
        rest = float(self._affordable(np.inf))
        return Phase(self._active, weights, eps=0.0, tau=rest), rest * weights

    def _close(self, round: Round[Phase]) -> Ints:
        _, _, survivors = self._trail(round, 2 * round.plan.eps)
        return survivors

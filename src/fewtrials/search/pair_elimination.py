"""The best item by measuring differences: a form of RAGE (Fiez, Jain, Jamieson and Ratliff, 2019)."""

from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_number
from fewtrials.designs.optimal import optimal_design
from fewtrials.search.elimination import Phase
from fewtrials.search.halving import Halving
from fewtrials.search.rounds import Round


class PairElimination(Halving):
    """Each round pulls whichever arms best compare the active items, and drops those that trail by over eps.

    With probability 1 - `delta` the item it settles on is the best, or at most `within` worse.
    """

    def __init__(
        self,
        arms: ArrayLike,
        *,
        items: ArrayLike | None = None,
        delta: float = 0.05,
        within: float = 0,
        sigma: float = 1,
        budget: int | None = None,
    ) -> None:
        self.within = as_number(within, "within", at_least=0)
        super().__init__(arms, items, delta, sigma, budget)

    def _design(self) -> tuple[Ints, Floats, float]:
        design = optimal_design(self.arms, "pairs", targets=self.items[self._active])
        return design.support, design.weights[design.support], design.value

    def _close(self, round: Round[Phase]) -> Ints:
        leader, margins, survivors = self._trail(round, round.plan.eps)
        # Survivors are within 2 eps of the best. With pulls missing, the leader is within its widest margin.
        if max(2 * round.plan.eps, margins.max()) <= self.within:
            self._winner = leader
        return survivors

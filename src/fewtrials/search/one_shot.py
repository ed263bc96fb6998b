"""No adaptivity: the whole budget on the G-optimal design, and a bound on what the answer can lose."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_whole
from fewtrials.designs.optimal import optimal_design
from fewtrials.models.fit import Fit
from fewtrials.models.grouped import GroupedFit
from fewtrials.models.tally import Tally
from fewtrials.search.elimination import Elimination, Phase
from fewtrials.search.rounds import Round
from fewtrials.threads import one_blas_thread


class OneShot(Elimination):
    """With probability 1 - `delta`, `best` is within `bound` of the best arm once the budget is spent.

    `bound` is the planned figure until then, and afterwards that of the pulls that came back. The arms
    within it of the leader stay active, so the search settles only if the leader beats all others by more.
    """

    @one_blas_thread
    def __init__(self, arms: ArrayLike, budget: int, *, delta: float = 0.05, sigma: float = 1) -> None:
        super().__init__(arms, None, delta, sigma, budget := as_whole(budget, "budget"))
        self.bound = 0.0
        self._named: int | None = None
        if not self.settled:
            self._design = optimal_design(self.arms, "G")
            self._counts = self._design.round(budget)
            planned = Tally(self._counts, *np.zeros((2, len(self.arms))))
            self.bound = self._bound(Fit.of(self.arms, planned))

    def _log_term(self, number: int) -> float:
        return math.log(2 * self._n_items) - math.log(self.delta)

    def _bound(self, fit: Fit | GroupedFit) -> float:
        """2 sigma sqrt(2 max x'V^-1 x log(2n / delta)). Blocks hide a common level, so x is then centred."""
        blocked = isinstance(fit, GroupedFit)
        variances = fit.variances(self.arms - self.arms.mean(axis=0) if blocked else self.arms)
        return 2 * self.sigma * math.sqrt(2 * variances.max() * self._log_term(0))

    def _plan(self) -> tuple[Phase, Floats]:
        pulls = self._counts.astype(float)
        return Phase(self._active, self._design.weights, self.bound / 2, float(pulls.sum())), pulls

    def _close(self, round: Round[Phase]) -> Ints:
        self.bound = self._bound(self._fit(round.blocks))
        self._named, _, survivors = self._trail(round, self.bound)
        return survivors

    def _leader(self) -> int:
        return super()._leader() if self._named is None else self._named

"""The schedule that PhasedElimination and PairElimination share."""

import hashlib
from abc import abstractmethod
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import MAX_COUNT
from fewtrials.search.elimination import Elimination, Phase

# Solving is most of a search's cost, and a simulation's runs meet the same active sets again and again.
# So designs are remembered by a digest of their problem, as support, weights and variance: a few kB each.
DESIGNS_REMEMBERED = 1024
_remembered: dict[bytes, tuple[Ints, Floats, float]] = {}


class Halving(Elimination):
    """Round l = 1, 2, ... aims at eps = 2^-l, with tau = 2 sigma^2 variance L / eps^2 pulls."""

    @abstractmethod
    def _design(self) -> tuple[Ints, Floats, float]:
        """For the active items: the arms to pull, their weights, and the largest variance that matters."""

    def _plan(self) -> tuple[Phase, Floats]:
        support, shares, variance = self._remembered_design()
        weights = np.zeros(len(self.arms))
        weights[support] = shares
        number = len(self._rounds)
        eps = 2.0 ** -(number + 1)
        noise = min(self.sigma / eps, MAX_COUNT**2)  # far past any round that can be run, but finite
        tau = 2 * variance * self._log_term(number) * noise**2
        return Phase(self._active, weights, eps, tau), np.maximum(np.ceil(tau * weights), weights > 0)

    def _remembered_design(self) -> tuple[Ints, Floats, float]:
        key = hashlib.sha256(self._digest + self._active.tobytes()).digest()
        design = _remembered.get(key)
        if design is None:
            if len(_remembered) >= DESIGNS_REMEMBERED:
                _remembered.clear()
            design = _remembered[key] = self._design()
        return design

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256(repr((type(self), self.arms.shape)).encode())
        digest.update(self.arms.data)
        if self.items is not self.arms:
            digest.update(self.items.data)
        return digest.digest()

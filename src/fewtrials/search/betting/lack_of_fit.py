"""Whether outcomes contradict a linear model, by a test that holds however many batches it sees.

Each batch gives a p-value from its own outcomes alone, and a bet on that p-value multiplies one account.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from fewtrials.arrays import Floats
from fewtrials.models.noise import binary_bounds
from fewtrials.models.observations import Cells
from fewtrials.search.betting.geometry import Geometry, SeparateGeometry
from fewtrials.search.betting.noise import BetNoise

# The chance of ever objecting to a true model.
LEVEL = 0.05
# Each batch stakes this share on k p^(k - 1) for these k. More catches a fault sooner, but forgives less.
STAKED = 0.25
POWERS = np.array([0.5, 0.2, 0.05])
# With fewer expected successes or failures than this, an arm's chi-squared term is unreliable.
FEWEST_EVENTS = 5
# Unknown noise is judged from no fewer repeats than this.
FEWEST_REPEATS = 6


@dataclass(frozen=True)
class Finding:
    """What one batch showed."""

    claim: str  # "model", or "sigma" where replicates tell against a stated one
    chance: float
    misfit: float  # the scatter of outcomes about what the claim expects
    noise: float  # and what it should have been


class LackOfFit:
    def __init__(self, geometry: Geometry, sigma: float | None) -> None:
        self._geometry, self._sigma = geometry, sigma
        self._account = 0.0
        self._pure_squares, self._pure_freedom = 0.0, 0  # the scatter of repeats in the batches tested
        self.contradicted = False
        self.freedom = 0  # independent comparisons with the model so far
        self.worst: Finding | None = None

    def add(self, cells: Cells, irregular: bool = False, *, alone: bool = False) -> bool:
        """Test a batch whose runs were chosen before its outcomes. False if it is too small to test.

        One that stands `alone` cannot wait for more repeats.
        """
        if self._sigma is not None:
            return self._test(cells, np.full(self._geometry.n_arms, self._sigma**2), None)
        if bounds := binary_bounds(cells.tally):
            return self._add_counts(cells, bounds)
        free = SeparateGeometry(self._geometry.n_arms).compare(cells)
        squares, freedom = self._pure_squares + free.residual, self._pure_freedom + free.freedom
        if not free.freedom or (
            freedom < FEWEST_REPEATS and not (alone and free.residual > cells.resolution**2)
        ):
            return False
        # A few rounded repeats may agree by chance. Raising the variance only makes the test more careful.
        variances = np.full(self._geometry.n_arms, max(free.residual / free.freedom, squares / freedom))
        if irregular:
            own_squares, own_freedom = free.arm_squares(self._geometry.n_arms)
            variances = np.maximum(variances, own_squares / np.maximum(own_freedom, 1))
        tested = self._test(cells, variances, free.freedom)
        if tested:
            self._pure_squares, self._pure_freedom = squares, freedom
        return tested

    def _add_counts(self, cells: Cells, bounds: tuple[float, float]) -> bool:
        variances = BetNoise.bounded(bounds, self._geometry.compare(cells)).variances
        assert variances is not None
        enough = np.bincount(cells.arm, cells.tally.counts, len(variances)) * variances >= FEWEST_EVENTS
        return bool(enough.any()) and self._test(cells.take(enough[cells.arm]), variances, None)

    def _test(self, cells: Cells, variances: Floats, noise_freedom: int | None) -> bool:
        """`noise_freedom` is None for known variances. Replicates are held to a stated sigma as well."""
        noise = float(np.sqrt(variances[cells.arm].mean()))
        variances = np.maximum(variances, cells.resolution**2)
        linear = self._geometry.compare(cells, 1 / variances)
        separate = SeparateGeometry(len(variances)).compare(cells, 1 / variances)
        excess, freedom = max(linear.residual - separate.residual, 0.0), separate.fit.rank - linear.fit.rank
        tests = {"model": (excess, freedom)} if freedom else {}
        if self._sigma is not None and separate.freedom:
            tests["sigma"] = (separate.residual, separate.freedom)
        if not tests:
            return False
        chances = {
            claim: float(fdtrc(df, noise_freedom, squares / df) if noise_freedom else chdtrc(df, squares))
            for claim, (squares, df) in tests.items()
        }
        claim = min(chances, key=chances.__getitem__)
        chance = min(1.0, len(tests) * chances[claim])
        self.freedom += freedom
        if self.worst is None or chance < self.worst.chance:
            squares, df = tests[claim]
            self.worst = Finding(
                claim, chance, float(np.sqrt(variances[cells.arm].mean() * squares / df)), noise
            )
        self._account += np.log1p(STAKED * ((POWERS * max(chance, 1e-100) ** (POWERS - 1)).mean() - 1))
        self.contradicted |= bool(self._account >= -np.log(LEVEL))
        return True

"""What the bets take the noise to be, from what the user stated or from its diagnosis."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.models.comparisons import Comparison
from fewtrials.models.noise import Noise, binary_bounds, on_bounds
from fewtrials.models.tally import Tally

Kind: TypeAlias = Literal["stated", "bounded", "gaussian", "irregular"]

# Under undescribed noise, a drop waits for replicates that would have shown skew or rare large values. These
# numbers trade the cost of easy searches against that safety. The first holds however wide the gap.
FEWEST_REPLICATES = 3
# A gap of up to this many standard deviations needs all of the further replicates, and a wider one fewer.
CLOSE_GAP = 4
FURTHER_REPLICATES = 42
# Below the first p-value equal variances are in doubt; below the second they are rejected for good.
DOUBT = 0.05
REJECTION = 3e-4
# In both cases, only large samples will do.
LARGE_REPLICATES = 100
# Outcomes that are all alike say nothing of their scale, and may be revenue with few buyers.
ALIKE_REPLICATES = 5_000
# A skewed sample understates its own variance when its mean is low; this allows for that, by 1 + c/sqrt(n).
SKEW_ALLOWANCE = 10
# Zero successes must not pass for zero variance: each arm's rate is shrunk by this many average events.
PRIOR_EVENTS = 2
# Between bounds, the variance is pulled toward its most by this many outcomes. More makes early bets timid.
PRIOR_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class BetNoise:
    kind: Kind
    sigma: float  # of a typical outcome; infinite while unknown
    bounds: tuple[float, float] | None = None
    variances: Floats | None = None  # of each arm's outcomes, where they differ
    expected: Floats | None = None  # each arm's mean as a share of the way between the bounds
    fewest: float = 0.0  # replicates behind any gap before it may drop an item
    further: float = 0.0  # and more behind a close one
    absent: bool = False  # the outcomes fit exactly, which Gaussian noise does only if sigma is 0
    proven: bool = True  # False where the error rate rests on large samples

    def replicates(self, deviations: Floats) -> Floats:
        """Those needed behind gaps of so many standard deviations."""
        return self.fewest + self.further * (CLOSE_GAP / np.maximum(deviations, CLOSE_GAP)) ** 2

    @classmethod
    def bounded(cls, bounds: tuple[float, float], pooled: Comparison | None) -> "BetNoise":
        if pooled is None:
            return cls("bounded", np.inf, bounds)
        low, width = bounds[0], bounds[1] - bounds[0]
        tally = pooled.cells.tally
        overall = (tally.counts @ (tally.means - low) / width + 0.5) / (tally.counts.sum() + 1)
        # An outcome's variance, as a share of the most that its mean allows.
        spread = 1.0
        if not on_bounds(tally, bounds):
            rates = ((tally.means - low) / width).clip(0, 1)
            typical = np.average(rates * (1 - rates), weights=tally.counts)
            typical = max(typical, 1 / tally.counts.sum()) * width**2
            spread = min((pooled.residual / typical + PRIOR_SPREAD) / (pooled.freedom + PRIOR_SPREAD), 1.0)
        means, variances = pooled.arm_means()
        trust = 1 / (1 + variances * spread * PRIOR_EVENTS / min(overall, 1 - overall))
        expected = overall + trust * (np.nan_to_num((means - low) / width).clip(0, 1) - overall)
        expected = expected.clip(overall / 10, 1 - (1 - overall) / 10)
        # Only outcomes that reach the bounds have a variance that follows their mean.
        most = expected * (1 - expected) * width**2
        variances = spread * (spread * most + (1 - spread) * most.mean())
        return cls("bounded", float(np.sqrt(variances.mean())), bounds, variances, expected)

    @classmethod
    def learned(cls, pooled: Comparison | None, n_arms: int, before: Kind | None) -> "BetNoise":
        """`before` is the kind that earlier rounds found. Once not Gaussian, the noise never is again."""
        if pooled and before in (None, "bounded") and (bounds := binary_bounds(pooled.cells.tally)):
            binary = cls.bounded(bounds, pooled)
            # Zeros alone do not show that the other value is 1.
            return (
                binary
                if pooled.cells.tally.means.any()
                else replace(binary, fewest=ALIKE_REPLICATES, proven=False)
            )
        if pooled is None or not pooled.freedom:
            return cls("gaussian", np.inf, fewest=FEWEST_REPLICATES)

        found = _diagnosed(pooled, n_arms)
        sigma = max(float(np.sqrt(pooled.residual / pooled.freedom)), found.resolution)
        # Repeats that tie are no proof that there is no noise: passes and ratings tie, and so do zeros.
        stuck = not found.exact and bool(found.still or found.stuck.any())
        if before in (None, "gaussian") and found.equal_variances > REJECTION and not stuck:
            further = FURTHER_REPLICATES if found.equal_variances > DOUBT else LARGE_REPLICATES
            return cls("gaussian", sigma, fewest=FEWEST_REPLICATES, further=further, absent=found.exact)
        own = (
            (found.squares + sigma**2)
            / (found.freedoms + 1)
            * (1 + SKEW_ALLOWANCE / np.sqrt(found.freedoms + 1))
        )
        if found.alike:
            return cls("irregular", sigma, variances=own, fewest=ALIKE_REPLICATES, absent=True, proven=False)
        fewest, further = (LARGE_REPLICATES, 0) if stuck else (4 * FEWEST_REPLICATES, LARGE_REPLICATES)
        return cls("irregular", sigma, variances=own, fewest=fewest, further=further, proven=False)


def _diagnosed(pooled: Comparison, n_arms: int) -> Noise:
    cells = pooled.cells
    arms = Tally.pooled(cells.arm, n_arms, cells.tally.counts, cells.tally.means, cells.tally.scatter)
    stuck = (arms.counts >= FEWEST_REPLICATES) & (arms.scatter == 0)
    runs = arms.counts.astype(np.float64)
    return Noise(runs, arms.means, *pooled.arm_squares(n_arms), stuck, cells.resolution)

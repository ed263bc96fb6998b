"""What is known or believed about the noise, which decides the bet and the replicates that a drop needs."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import betainc

from fewtrials.arrays import Floats
from fewtrials.errors import InputError
from fewtrials.models.tally import Tally
from fewtrials.search.betting.comparisons import Comparison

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
# A skewed sample understates its own variance when its mean is low; this allows for that, by 1 + c/sqrt(n).
SKEW_ALLOWANCE = 10
# Zero successes must not pass for zero variance: each arm's rate is shrunk by this many average events.
PRIOR_EVENTS = 2
# Between bounds, the variance is pulled toward its most by this many outcomes. More makes early bets timid.
PRIOR_SPREAD = 0.05


@dataclass(frozen=True, eq=False)
class Noise:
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
    def bounded(cls, bounds: tuple[float, float], pooled: Comparison | None) -> "Noise":
        if pooled is None:
            return cls("bounded", np.inf, bounds)
        low, width = bounds[0], bounds[1] - bounds[0]
        tally = pooled.cells.tally
        overall = (tally.counts @ (tally.means - low) / width + 0.5) / (tally.counts.sum() + 1)
        # An outcome's variance, as a share of the most that its mean allows.
        spread = 1.0
        if not _on_bounds(tally, bounds):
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
    def learned(cls, pooled: Comparison | None, n_arms: int, rank: int, before: Kind | None) -> "Noise":
        """`before` is the kind that earlier rounds found. Once not Gaussian, the noise never is again."""
        if pooled and before in (None, "bounded") and (bounds := binary_bounds(pooled.cells.tally)):
            binary = cls.bounded(bounds, pooled)
            # Zeros alone do not show that the other value is 1.
            return (
                binary
                if pooled.cells.tally.means.any()
                else replace(binary, fewest=LARGE_REPLICATES, proven=False)
            )
        if pooled is None or not pooled.freedom:
            return cls("gaussian", np.inf, fewest=FEWEST_REPLICATES)

        floor = pooled.cells.resolution
        sigma = max(float(np.sqrt(pooled.residual / pooled.freedom)), floor)
        squares, freedom = pooled.arm_squares(n_arms)
        chance = 1.0 if sigma == floor else equal_variances(squares, freedom)
        # An exact fit with arms to spare shows that there is no noise. Otherwise zeros may hide a jackpot.
        noiseless = sigma == floor and len(np.unique(pooled.cells.arm)) > rank
        stuck = not noiseless and _stuck_at_zero(pooled)
        if before in (None, "gaussian") and chance > REJECTION and not stuck:
            further = FURTHER_REPLICATES if chance > DOUBT else LARGE_REPLICATES
            return cls("gaussian", sigma, fewest=FEWEST_REPLICATES, further=further, absent=sigma == floor)
        own = (squares + sigma**2) / (freedom + 1) * (1 + SKEW_ALLOWANCE / np.sqrt(freedom + 1))
        fewest, further = (LARGE_REPLICATES, 0) if stuck else (4 * FEWEST_REPLICATES, LARGE_REPLICATES)
        return cls("irregular", sigma, variances=own, fewest=fewest, further=further, proven=False)


def equal_variances(squares: Floats, freedom: Floats) -> float:
    """A p-value: under Gaussian noise each arm's share of the residual squares has a beta distribution."""
    rest = freedom.sum() - freedom
    tested = (freedom > 0.5) & (rest > 0.5)
    if not tested.any():
        return 1.0
    share, own, rest = (squares / squares.sum())[tested], freedom[tested] / 2, rest[tested] / 2
    # Rounded outcomes often tie in twos and threes, so a small variance counts only with more.
    too_small = np.where(own > 1.75, betainc(own, rest, share), 1.0)
    return float(2 * len(own) * np.minimum(betainc(rest, own, 1 - share), too_small).min())


def require_within(tally: Tally, bounds: tuple[float, float]) -> None:
    low, high = bounds
    slack = 1e-9 * (high - low) + 1e-14 * max(abs(low), abs(high))
    room = (tally.means - low + slack) * (high + slack - tally.means)
    outside = tally.scatter > tally.counts * room
    if outside.any():
        raise InputError(
            f"Arm {outside.argmax()} has outcomes outside bounds=({low:g}, {high:g}). "
            "Correct them, or start again with wider bounds."
        )


def binary_bounds(tally: Tally) -> tuple[float, float] | None:
    """The two values, if all outcomes are 0 and 1, or those negated in order to minimise."""
    return next((pair for pair in ((0.0, 1.0), (-1.0, 0.0)) if _on_bounds(tally, pair)), None)


def _on_bounds(tally: Tally, bounds: tuple[float, float]) -> bool:
    """Whether every outcome is one bound or the other."""
    width = bounds[1] - bounds[0]
    highs = tally.counts * (tally.means - bounds[0]) / width
    scatter = highs * (1 - highs / tally.counts)
    mixed = (highs > 0.5) & (highs < tally.counts - 0.5)
    slack = mixed * (1e-9 + 1e-13 * tally.counts)  # none for equal outcomes, lest tiny ones pass for zeros
    whole = np.abs(highs - np.rint(highs)) <= slack
    return bool((whole & (np.abs(tally.scatter / width**2 - scatter) <= slack * (1 + scatter))).all())


def _stuck_at_zero(pooled: Comparison) -> bool:
    """Whether some arm has given nothing but exact zeros, as one with rare large values does."""
    arms, tally = pooled.cells.arm, pooled.cells.tally
    moved = np.bincount(arms, (tally.means != 0) | (tally.scatter != 0))
    return bool(((np.bincount(arms, tally.counts) >= 3) & (moved == 0)).any())

"""One arm's mean in a comparison, and how far its true value may lie to either side.

A limit is judged by the variance that the arm would have there, as Wilson's (1927) is. So an arm that has had
few buyers, or none, is not taken to be steady.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.models.noise import binary_bounds
from fewtrials.models.outcomes import Outcome, Rate
from fewtrials.rules import CONTROL
from fewtrials.search.control.moments import Moments
from fewtrials.search.control.pairs import BlockPairs, Weighed

# Bernstein's inequality takes the variance this far along the way to the limit.
ALONG = 2 / 3


@dataclass(frozen=True, eq=False)
class Side:
    """At a distance g below or above the mean, its variance is variance + slope x g - curve x g^2."""

    mean: Floats
    variance: Floats
    runs: Floats  # as many independent ones as would be as precise
    freedom: Floats
    slopes: Floats  # below, and above
    curve: Floats
    room: Floats  # to the outcome's bounds, likewise

    def reach(self, scores: Floats, up: bool) -> Floats:
        squares = scores**2 / (1 + scores**2 * self.curve)
        half = squares * self.slopes[int(up)] / 2
        gaps = half + np.hypot(half, np.sqrt(squares) * np.sqrt(self.variance))
        reach: Floats = np.minimum(np.where(self.freedom > 0, gaps, np.inf), self.room[int(up)])
        return reach

    def diluted(self, part: Floats | float) -> "Side":
        """With this part of its visitors added, who gave 0, or one standard deviation nearer to it."""
        deviation = np.sqrt(self.variance * self.runs)
        return replace(self, mean=self.mean - part * np.clip(self.mean, -deviation, deviation))


def sides_of(moments: Moments, outcome: Outcome, pairs: BlockPairs) -> tuple[Side, Side, Floats]:
    """Both arms of each pair, and the variance that their means share.

    The shape of the noise is read from the outcome as it was before any covariate was taken out.
    """
    plain, runs, freedom = moments.plain or moments, pairs.own_runs, pairs.freedom
    means, variances, scatter = adjusted = pairs.weighed(moments)
    whole = adjusted if plain is moments else pairs.weighed(plain)
    # The covariate's mean in these results is not its true one, which moves both arms alike.
    results = pairs.total(pairs.counts).sum(axis=0).clip(1)
    shared = (whole.scatter - scatter).sum(axis=0).clip(0) / results**2
    left = np.divide(variances, whole.variances, out=np.ones_like(runs), where=whole.variances > variances)
    ends, curves, known = np.array(outcome.ends), np.zeros_like(means), np.tile(pairs.runs > 0, (2, 1))
    if ratio := len(moments.means) > 1:
        growth, units = _ratio(plain, pairs, whole)
        ends, known = np.array([-np.inf, np.inf]), units > 0
        freedom = np.minimum(freedom, np.where(units > 1.5, units - 1, 0))
    else:
        variances, freedom = _replicated(moments, variances, runs, freedom)
        third = pairs.total(plain.third[pairs.cells]) / pairs.total(pairs.counts).clip(1)
        growth, events = _rare(whole.means, whole.variances * runs, third, runs, moments.sign)
        freedom = np.minimum(freedom, CONTROL.event_freedom * events)
        # Nothing shows how much the first buyer of an arm will spend, unless the user has said.
        unseen = CONTROL.unseen * growth if outcome.bounds is None else (growth > 0) * np.ptp(ends) / runs
        growth = np.where(whole.variances > 0, growth, unseen)

    # An arm that has always given one value borrows the other's noise; where both have, nothing is known.
    flat = np.asarray(~whole.variances.any(axis=0))
    steady = (whole.variances == 0) & ~growth.any(axis=0)
    freedom = np.where(flat, 0, freedom)
    if not ratio and outcome.sigma is not None:
        variances, freedom = np.maximum(variances, left * outcome.sigma**2 / runs), np.full_like(runs, np.inf)
    elif not ratio and (two := _two_valued(plain, outcome, flat)) is not None:
        (ends, taken), steady = two, steady & ~two[1]
        widest = np.maximum((whole.means - ends[0]) * (ends[1] - whole.means), 0) / runs
        slope = ALONG * (ends.sum() - 2 * whole.means) / runs
        variances, freedom = np.where(taken & flat, widest, variances), np.where(taken, np.inf, freedom)
        growth, curves = np.where(taken, [-slope, slope], growth), taken * ALONG**2 / runs
    variances = np.where(steady, np.maximum(variances, (variances * runs)[::-1] / runs), variances)

    # Only the part of the variance that a covariate leaves can shrink on the way.
    growth, curves = np.where(growth < 0, growth * left, growth), curves * left
    room = np.where(known, np.maximum([means - ends[0], ends[1] - means], 0), np.inf)
    means, freedom = np.where(known, means, np.nan), np.where(known, freedom, 0)
    own, base = (
        Side(means[i], variances[i], runs[i], freedom[i], growth[:, i], curves[i], room[:, i]) for i in (0, 1)
    )
    return own, base, shared


def _replicated(moments: Moments, variances: Floats, runs: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """An arm with a few runs has at least the noise of all arms, and half of the freedom behind that."""
    noise, pooled = moments.pooled_noise
    lent = np.minimum(CONTROL.pooled_gain * freedom, min(pooled / 2, CONTROL.pooled_freedom))
    return np.maximum(variances, (lent > freedom) * noise / runs), np.maximum(freedom, lent)


def _rare(means: Floats, variances: Floats, third: Floats, runs: Floats, sign: int) -> tuple[Floats, Floats]:
    """How each mean's variance grows below and above it, and how many large values the pair rests on.

    It grows by the third moment over the second. For an outcome of one sign, the mean and the variance put
    a floor under that, which is exact where most runs give 0. Rows may show that there is more.
    """
    size = np.where(sign * means > 0, sign * means, np.inf)
    floor = np.maximum(variances / size - size, 0)
    seen = third / np.where(variances > 0, variances, np.inf)
    more = ALONG * np.maximum(np.abs(seen) - CONTROL.plain_skew * np.sqrt(variances), 0)
    own = np.where(more > floor, np.sign(seen) * more, sign * floor)
    weights = variances * runs
    weights = weights / np.maximum(weights.sum(axis=0), 1e-300)
    pooled = (weights * own).sum(axis=0)
    # An arm may have missed the large values that the other has had, so it borrows for its long side alone.
    growth = [
        np.where(
            way * pooled > 0, np.maximum(way * pooled, way * own), np.maximum(way * own, ALONG * way * own)
        )
        for way in (-1, 1)
    ]
    events = np.divide(
        (variances * runs).sum(axis=0), pooled**2, out=np.full(len(pooled), np.inf), where=pooled**2 > 0
    )
    return np.array(growth) / runs, events


def _ratio(moments: Moments, pairs: BlockPairs, weighed: Weighed) -> tuple[Floats, Floats]:
    """Likewise of a ratio, whose noise grows with its size. It rests on the units with a denominator."""
    (means, variances, _), per = weighed, moments.means[1, pairs.cells]
    squares = pairs.total(moments.scatter[1, 1, pairs.cells] + pairs.counts * per**2)
    units = pairs.total(pairs.counts * per).clip(0) ** 2 / np.maximum(squares, 1e-300)
    outwards = 2 * variances / np.where(moments.sign * means > 0, np.abs(means), np.inf)
    # An arm whose every unit gave 0 takes after the other, by their numbers of units.
    outwards = np.where(variances > 0, outwards, (outwards * units)[::-1] / units.clip(1) / 2)
    return np.array([outwards * (moments.sign == way) for way in (-1, 1)]), units


def _two_valued(moments: Moments, outcome: Outcome, flat: Mask) -> tuple[Floats, Mask] | None:
    """The two values, and the pairs whose noise follows from them. Bounds serve where nothing varied."""
    ends = outcome.ends if isinstance(outcome, Rate) else None
    if ends is None and len(moments.arm) and moments.means[0].any():
        ends = binary_bounds(moments.tally)
    if ends is not None:
        return np.array(ends), np.ones_like(flat)
    return None if outcome.bounds is None else (np.array(outcome.bounds), flat)

"""One arm's mean in a comparison, and how far its true value may lie to either side.

A limit is judged by the variance that the arm would have there, as Wilson's (1927) is. So an arm that has had
few buyers, or none, is not taken to be steady.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.noise import binary_bounds
from fewtrials.models.outcomes import Outcome, Rate
from fewtrials.rules import CONTROL
from fewtrials.search.control.moments import Moments, ratio_and_slopes, sums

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


def sides_of(
    moments: Moments, outcome: Outcome, cells: Ints, pair: Ints, weights: Floats, size: int
) -> tuple[Side, Side, Floats]:
    """Both arms of each pair, and the variance that their means share. `cells` has a row for each arm."""
    counts = moments.count[cells]
    means, slopes = ratio_and_slopes(sums(pair, weights * moments.means[:, cells], size))
    runs = 1 / np.maximum(sums(pair, weights**2 / counts, size), 1e-30)
    scatter, explained = (
        np.einsum("isc,ijsc,jsc->sc", slopes[..., pair], one[:, :, cells], slopes[..., pair])
        for one in (moments.scatter, moments.explained)
    )

    # A block with one run of an arm shows no scatter, so its difference is set against the other blocks'.
    full, blocks = (counts > 1).all(axis=0), sums(pair, np.ones(len(pair), np.int64), size)
    values = (slopes[..., pair] * moments.means[:, cells]).sum(axis=0)
    gaps: Floats = values[0] - values[1]
    gaps -= sums(pair, weights * gaps, size)[pair]
    lone = sums(pair, np.where(full, 0, weights * gaps) ** 2, size) * blocks / np.maximum(blocks - 1, 1)
    parts = full * weights**2 / counts / np.maximum(counts - 1, 1)
    variances = sums(pair, parts * scatter, size).clip(0) + lone / 2
    freedom = sums(pair, np.where(full, counts - 1, 0.5), size)
    freedom -= 0.5 * (np.bincount(pair[full], minlength=size) == 0)
    shared = (
        sums(pair, explained.sum(axis=0), size).clip(0) / sums(pair, counts.sum(axis=0), size).clip(1) ** 2
    )
    whole = variances + sums(pair, parts * explained, size).clip(0)

    ends, curves = np.array(outcome.ends), np.zeros_like(means)
    if len(moments.means) > 1:
        ends, (growth, freedom) = (
            np.array([-np.inf, np.inf]),
            _ratio(moments, cells, pair, means, variances, freedom),
        )
    else:
        third = sums(pair, moments.third[cells], size) / sums(pair, counts, size).clip(1)
        growth, events = _rare(means, whole * runs, third, runs, moments.sign)
        freedom = np.minimum(freedom, CONTROL.event_freedom * events)
        # Nothing shows how much the first buyer of an arm will spend, unless the user has said.
        unseen = CONTROL.unseen * growth if outcome.bounds is None else (growth > 0) * np.ptp(ends) / runs
        growth = np.where(whole > 0, growth, unseen)
    # An arm that has always given one value borrows the other's noise; where both have, nothing is known.
    flat = ~variances.any(axis=0)
    variances = np.where((variances > 0) | growth.any(axis=0), variances, (variances * runs)[::-1] / runs)
    freedom = np.where(flat, 0, freedom)

    if len(moments.means) == 1 and outcome.sigma is not None:
        variances, freedom = np.maximum(variances, outcome.sigma**2 / runs), np.full_like(freedom, np.inf)
    elif len(moments.means) == 1 and (two := _two_valued(moments, outcome, flat)) is not None:
        ends, taken = two
        widest = np.maximum((means - ends[0]) * (ends[1] - means), 0) / runs
        slope = ALONG * (ends.sum() - 2 * means) / runs
        variances = np.where(taken & flat, widest, np.where(taken & (whole == 0), 0, variances))
        growth, curves = np.where(taken, [-slope, slope], growth), taken * ALONG**2 / runs
        freedom = np.where(taken, np.inf, freedom)
    # Only the part of the variance that a covariate leaves can shrink on the way.
    left = np.divide(variances, whole, out=np.ones_like(whole), where=whole > variances)
    growth, curves = np.where(growth < 0, growth * left, growth), curves * left
    room = np.maximum([means - ends[0], ends[1] - means], 0)
    own, base = (
        Side(means[i], variances[i], runs[i], freedom[i] * 1.0, growth[:, i], curves[i], room[:, i])
        for i in (0, 1)
    )
    return _unknown(own, blocks == 0), _unknown(base, blocks == 0), shared


def _rare(means: Floats, variances: Floats, third: Floats, runs: Floats, sign: int) -> tuple[Floats, Floats]:
    """How each mean's variance grows below and above it, and how many large values the pair rests on.

    It grows by the third moment over the second. For an outcome of one sign, the mean and the variance put
    a floor under that, which is exact where most runs give 0. Rows may show that there is more.
    """
    size = np.where(sign * means > 0, sign * means, np.inf)
    floor = np.maximum(variances / size - size, 0)
    seen = third / np.maximum(variances, 1e-300)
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


def _ratio(
    moments: Moments, cells: Ints, pair: Ints, means: Floats, variances: Floats, freedom: Floats
) -> tuple[Floats, Floats]:
    """A ratio rests on the units that have a denominator, and its noise grows with its size."""
    counts, per, size = moments.count[cells], moments.means[1, cells], means.shape[1]
    squares = (moments.scatter + moments.explained)[1, 1, cells] + counts * per**2
    units = sums(pair, counts * per, size).clip(0) ** 2 / np.maximum(sums(pair, squares, size), 1e-300)
    outwards = 2 * variances / np.where(moments.sign * means > 0, np.abs(means), np.inf)
    # An arm whose every unit gave 0 takes after the other, by their numbers of units.
    outwards = np.where(variances > 0, outwards, (outwards * units)[::-1] / units.clip(1) / 2)
    growth = np.array([outwards * (moments.sign == way) for way in (-1, 1)])
    return growth, np.minimum(freedom, np.where(units > 1.5, units - 1, 0))


def _two_valued(moments: Moments, outcome: Outcome, flat: Mask) -> tuple[Floats, Mask] | None:
    """The two values, and the pairs whose noise follows from them. Bounds serve where nothing varied."""
    ends = outcome.ends if isinstance(outcome, Rate) else None
    if ends is None and len(moments.arm) and moments.means[0].any():
        ends = binary_bounds(moments.tally)
    if ends is not None:
        return np.array(ends), np.ones_like(flat)
    return None if outcome.bounds is None else (np.array(outcome.bounds), flat)


def _unknown(side: Side, unknown: Mask) -> Side:
    if not unknown.any():
        return side
    return replace(
        side,
        mean=np.where(unknown, np.nan, side.mean),
        freedom=np.where(unknown, 0, side.freedom),
        room=np.where(unknown, np.inf, side.room),
    )

"""Settings at which runs nearly always fail, as where a solvent boils. No model of the outcome can see them.

A region is grown as a branch of a decision tree is, by the condition that best parts failed runs from others.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from fewtrials.arrays import Floats, Mask
from fewtrials.models.observations import Observations
from fewtrials.rules import PLANS, VERDICT
from fewtrials.search.losses import chance_of_losses
from fewtrials.space.factor import Factor

MOST_REGIONS, MOST_CONDITIONS = 8, 6


class Cut(NamedTuple):
    place: int
    relation: Literal["==", ">=", "<="]
    value: float

    def holds(self, points: Floats) -> Mask:
        compare = {"==": np.equal, ">=": np.greater_equal, "<=": np.less_equal}[self.relation]
        return np.asarray(compare(points[:, self.place], self.value))


@dataclass(frozen=True)
class FailingRegion:
    cuts: tuple[Cut, ...]
    failed: int
    runs: int

    def holds(self, points: Floats) -> Mask:
        return np.asarray(np.all([cut.holds(points) for cut in self.cuts], axis=0))


def failing_regions(
    factors: Sequence[Factor], failed: Observations, results: Observations
) -> Iterator[FailingRegion]:
    """Failures that all came in one table may have been one accident, such as a plate that was dropped."""
    points = np.vstack([failed.points[failed.point], results.points])
    lost = np.r_[failed.count, np.zeros(len(results.points))]
    kept = np.r_[np.zeros(len(failed)), np.bincount(results.point, results.count, len(results.points))]
    for _ in range(MOST_REGIONS):
        if not lost.any() or (region := _region(factors, points, lost, kept)) is None:
            return
        inside = region.holds(points)
        if np.ptp(failed.arrival[(inside & (lost > 0))[: len(failed)]]):
            yield region
        lost, kept = lost * ~inside, kept * ~inside


def _region(factors: Sequence[Factor], points: Floats, lost: Floats, kept: Floats) -> FailingRegion | None:
    inside, cuts, tried = lost + kept > 0, [], 1.0
    for _ in range(MOST_CONDITIONS):
        options = [
            option
            for place, factor in enumerate(factors)
            for option in _best_cuts(place, factor, points[inside, place], lost[inside], kept[inside])
        ]
        gain, cut, _ = max(options, default=(0.0, None, 0))
        if cut is None or gain <= 0:
            return None
        cuts.append(cut)
        inside &= cut.holds(points)
        tried *= sum(count for _, _, count in options)
        failed, done = (np.array([x[inside].sum(), x[~inside].sum()]) for x in (lost, kept))
        if failed[0] >= PLANS.failing_share * (runs := failed[0] + done[0]):
            clear = tried * chance_of_losses(failed, done, 0) < VERDICT.loss_level
            return FailingRegion(tuple(cuts), int(failed[0]), int(runs)) if clear else None
    return None


def _best_cuts(
    place: int, factor: Factor, column: Floats, lost: Floats, kept: Floats
) -> Iterator[tuple[float, Cut, int]]:
    """For each relation: the gain in log likelihood of its best cut, that cut, and how many there were."""
    applies = ~np.isnan(column)
    values, level = np.unique(column[applies], return_inverse=True)
    at = np.array([np.bincount(level, counts[applies], len(values)) for counts in (lost, kept)], np.float64)
    sides: dict[Literal["==", ">=", "<="], Floats] = {} if factor.continuous else {"==": at}
    if factor.numeric:
        sides |= {"<=": at.cumsum(axis=1), ">=": at[:, ::-1].cumsum(axis=1)[:, ::-1]}
    whole = np.array([[lost.sum()], [kept.sum()]])
    for relation, inside in sides.items() if len(values) else ():
        gains = _log_likelihood(inside) + _log_likelihood(whole - inside) - _log_likelihood(whole)
        gains *= inside[0] * whole[1] > inside[1] * whole[0]
        yield float(gains.max()), Cut(place, relation, float(values[gains.argmax()])), len(values)


def _log_likelihood(counts: Floats) -> Floats:
    return np.asarray(xlogy(counts, counts / counts.sum(axis=0).clip(1)).sum(axis=0))

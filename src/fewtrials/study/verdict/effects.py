"""What each factor does to the outcome, from the estimates of all candidates."""

from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.study.factors.space import Factor, Level, Space

# A numeric factor with more levels than this is summed up in ranges, which can still be read at a glance.
MOST_LEVELS = 12
RANGES = 6


@dataclass(frozen=True)
class Effect:
    """Each level's mean estimate, over the candidates that have it, less the mean of all candidates."""

    factor: str
    levels: tuple[Level, ...]
    shifts: tuple[float, ...]
    best: Level
    worst: Level

    @property
    def spread(self) -> float:
        return max(self.shifts) - min(self.shifts)


def factor_effects(space: Space, estimates: Floats, included: Mask, sign: int) -> tuple[Effect, ...]:
    """One for each factor that varies among the included candidates, the largest first."""
    if not included.any():
        return ()
    centred = estimates[included] - estimates[included].mean()
    effects = []
    for factor, codes in zip(space.factors, space.codes.T, strict=True):
        labels, group_of_level = _groups(factor)
        groups = group_of_level[codes[included]]
        sizes = np.bincount(groups)
        present = np.flatnonzero(sizes)
        if len(present) > 1:
            shifts = np.bincount(groups, centred)[present] / sizes[present]
            levels = tuple(labels[group] for group in present)
            best, worst = levels[(sign * shifts).argmax()], levels[(sign * shifts).argmin()]
            effects.append(Effect(factor.name, levels, tuple(shifts.tolist()), best, worst))
    return tuple(sorted(effects, key=lambda effect: -effect.spread))


def _groups(factor: Factor) -> tuple[list[Level], Ints]:
    """The labels to show, and for each level its place among them."""
    levels = factor.levels
    if not factor.numeric:
        return list(levels), np.arange(len(levels))
    parts = np.array_split(np.argsort(factor.values), RANGES if len(levels) > MOST_LEVELS else len(levels))
    places = np.empty(len(levels), np.int64)
    for place, part in enumerate(parts):
        places[part] = place
    return [
        levels[part[0]] if len(part) == 1 else f"{levels[part[0]]} to {levels[part[-1]]}" for part in parts
    ], places

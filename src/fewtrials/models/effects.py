"""What each factor does to the outcome while the others are held."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import Floats, Ints, spaced
from fewtrials.models.observations import numbered
from fewtrials.models.posterior import Posterior
from fewtrials.space.factor import Factor, Level
from fewtrials.space.space import Space

# A numeric factor with more levels than this is shown at a few of them, which can be read at a glance.
MOST_LEVELS = 12
LEVELS_SHOWN = 6
# Settings of the other factors that an interval, or a prediction off the list, is averaged over.
MOST_SETTINGS = 48
MOST_PREDICTIONS = 4_000
# The settings that have every level speak for all, if they make up this share of the candidates.
LEAST_COMPLETE = 0.2


@dataclass(frozen=True)
class Effect:
    """Each level's estimate less the mean of all levels, over the same settings of the other factors."""

    factor: str
    levels: tuple[Level, ...]
    shifts: tuple[float, ...]
    best: Level
    worst: Level
    interval: tuple[float, float]  # of `spread`; it does not allow for the two levels' having been picked

    @property
    def spread(self) -> float:
        return max(self.shifts) - min(self.shifts)


def factor_effects(
    space: Space,
    points: Floats,
    means: Floats,
    posterior: Posterior,
    sign: int,
    delta: float,
    varied: list[int],
) -> tuple[Effect, ...]:
    """From the candidates that have an estimate, signed so that larger is better. The largest comes first."""
    codes, rng = space.codes(points), np.random.default_rng(0)
    tags = [
        rng.integers(2**62, size=len(factor.levels) + 1)[column]
        for factor, column in zip(space.factors, codes.T, strict=True)
    ]
    whole, effects = np.sum(tags, axis=0), []
    for position in varied:
        factor = space.factors[position]
        shown = _levels_shown(factor, codes[:, position])
        if len(shown) < 2:
            continue
        others = numbered(whole - tags[position] & (2**62 - 1))[1]
        for settings, table in _comparisons(
            points, means, posterior, factor, position, codes[:, position], others, shown
        ):
            shifts = table.mean(axis=0) - table.mean()
            if np.isfinite(shifts).all():
                best, worst = int(shifts.argmax()), int(shifts.argmin())
                reach = -ndtri(delta / 2) * _error(
                    posterior, settings, position, factor.values[shown[[best, worst]]]
                )
                levels, spread = tuple(factor.levels[code] for code in shown), shifts[best] - shifts[worst]
                interval = float(spread - reach), float(spread + reach)
                effects.append(
                    Effect(
                        factor.name,
                        levels,
                        tuple((sign * shifts).tolist()),
                        levels[best],
                        levels[worst],
                        interval,
                    )
                )
                break
    return tuple(sorted(effects, key=lambda effect: -effect.spread))


def _levels_shown(factor: Factor, codes: Ints) -> Ints:
    present = np.flatnonzero(np.bincount(codes[codes >= 0]))
    if not factor.numeric:
        return present
    present = present[np.argsort(factor.values[present])]
    return present[spaced(len(present), LEVELS_SHOWN)] if len(present) > MOST_LEVELS else present


def _comparisons(
    points: Floats,
    means: Floats,
    posterior: Posterior,
    factor: Factor,
    position: int,
    codes: Ints,
    others: Ints,
    shown: Ints,
) -> Iterator[tuple[Floats, Floats]]:
    """Some settings of the other factors, and estimates by setting and level; the better way first."""
    column = np.full(len(factor.levels) + 1, -1)  # the last is for a blank, or a setting between levels
    column[shown] = np.arange(len(shown))
    listed = column[codes] >= 0
    complete = np.bincount(others, listed)[others] == len(shown)
    rows = np.flatnonzero(complete & listed)
    table = np.empty((len(rows) // len(shown), len(shown)))
    table[numbered(others[rows])[1], column[codes[rows]]] = means[rows]
    among_candidates = _sample(points, rows[column[codes[rows]] == 0], MOST_SETTINGS), table
    if complete.mean() >= LEAST_COMPLETE:
        yield among_candidates
    settings = _sample(
        points,
        np.unique(others, return_index=True)[1],
        min(MOST_SETTINGS, MOST_PREDICTIONS // len(shown) + 1),
    )
    predicted = posterior.link.inverse(posterior.mean(_with_levels(settings, position, factor.values[shown])))
    yield settings, predicted.reshape(len(shown), -1).T
    if len(rows):
        yield among_candidates


def _sample(points: Floats, rows: Ints, size: int) -> Floats:
    return points[rows if len(rows) <= size else np.random.default_rng(0).choice(rows, size, replace=False)]


def _with_levels(settings: Floats, position: int, values: Floats) -> Floats:
    points = np.tile(settings, (len(values), 1))
    points[:, position] = np.repeat(values, len(settings))
    return points


def _error(posterior: Posterior, settings: Floats, position: int, values: Floats) -> float:
    """The standard error of the first level's mean lead on the second."""
    points, link = _with_levels(settings, position, values), posterior.link
    weights = (
        np.repeat([1, -1], len(settings)) / len(settings) / link.slope(link.inverse(posterior.mean(points)))
    )
    with np.errstate(invalid="ignore"):
        variance = weights @ posterior.covariance(points) @ weights
    return float(np.sqrt(max(variance, 0))) if np.isfinite(variance) and values[0] != values[1] else np.inf

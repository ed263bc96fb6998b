"""The points to which a run may move: a menu of the same length for every run."""

from itertools import combinations
from typing import Protocol

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.space.drawing import scatter, settle
from fewtrials.space.space import Space

# The most levels of one factor on a menu, and the most pairs of a mixture's components.
MOST_LEVELS, MOST_PAIRS = 16, 45
# Each fine step is this many times as long as the one before.
STRIDE = 4
# A boundary is found in rounds, each of which tries this many points on the way to it.
ROUNDS, PROBES = 2, 12
# Draws for a run that must fit its plot's hard settings.
TRIES = 30


class Moves(Protocol):
    @property
    def kinds(self) -> Ints:
        """For each place on the menu, a number that it shares with the moves that would undo it."""

    def around(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        """Each point's menu, and which of its entries are allowed."""

    def fitting(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        """Each point if it is allowed, or else one with the same fixed factors; and where there is one."""


class Coordinates:
    """Changes one of the `free` factors, or trades one of a mixture's components for another.

    Coarse moves go to a few `levels` of each factor. Without those, moves are fine steps along the ranges.
    """

    def __init__(self, space: Space, free: Mask, levels: list[Floats] | None) -> None:
        self.space, self.free, self.fine = space, free, levels is None
        shares = [] if space.mixture is None else space.mixture.positions.tolist()
        ladders = levels or [np.sort(factor.values) for factor in space.factors]
        self._sizes = np.array([len(ladder) for ladder in ladders])
        self._starts, self._levels = np.cumsum(self._sizes) - self._sizes, np.concatenate(ladders)
        lows, highs = space.ends
        self._lows, self._scales = lows, 0.5 / np.where(highs > lows, highs - lows, 1)
        # Each factor's ladder gets its own stretch of one line, so that one search finds all the rungs.
        owners = np.repeat(np.arange(len(ladders)), self._sizes)
        line = owners + (self._levels - lows[owners]) * self._scales[owners]
        self._between = (line[1:] + line[:-1]) / 2

        single = [p for p in np.flatnonzero(free).tolist() if p not in shares]
        steps = [(place, offset) for place in single for offset in self._offsets(place)]
        self._places, self._steps = np.array(steps, dtype=np.int64).reshape(-1, 2).T
        self._pairs = np.array([*combinations([p for p in shares if free[p]], 2)], np.int64).reshape(-1, 2)
        self._trades = np.array([-1, -1, -1, 1, 1, 1] if self.fine else [0, 0.5, 1])
        traded = np.arange(min(len(self._pairs), MOST_PAIRS)).repeat(len(self._trades))
        self._kinds: Ints = np.r_[self._places, len(free) + traded]
        self._tied = np.flatnonzero(space.tied & free)
        self._checked = bool(space.forbid) or not all(space.factors[p].continuous for p in shares)

    @property
    def kinds(self) -> Ints:
        return self._kinds

    def around(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        menus = np.repeat(points[:, None], len(self._kinds), axis=1)
        places, sizes = self._places, self._sizes[self._places]
        rungs = self._rungs(points)[:, places] + self._steps
        if self.fine:
            rungs = rungs.clip(0, sizes - 1)
        elif sizes.max(initial=0) > MOST_LEVELS:
            rungs = (rungs + (sizes > MOST_LEVELS) * rng.integers(sizes, size=rungs.shape)) % sizes
        else:
            rungs %= sizes
        menus[:, np.arange(len(places)), places] = self._levels[self._starts[places] + rungs]
        if len(self._pairs):
            self._trade(menus[:, len(places) :], rng)
        if not self._checked:
            return menus, np.ones(menus.shape[:2], dtype=bool)
        flat = menus.reshape(-1, menus.shape[2])
        allowed = self.space.allows(flat)
        if not allowed.all():
            origins = points[np.flatnonzero(~allowed) // menus.shape[1]]
            flat[~allowed], allowed[~allowed] = self._to_boundary(origins, flat[~allowed], rng)
        return menus, allowed.reshape(menus.shape[:2])

    def fitting(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        points, allowed = points.copy(), self.space.allows(points)
        if not allowed.all():
            tries = scatter(
                self.space, points[~allowed].repeat(TRIES, axis=0), self.free & self.space.tied, rng
            )
            if (mixture := self.space.mixture) is not None:
                # The least change is for one component to make up the difference.
                fillers = rng.permutation(mixture.positions[self.free[mixture.positions]])
                for turn, place in enumerate(fillers[:TRIES]):
                    tries[turn::TRIES] = points[~allowed]
                    mixture.close(tries[turn::TRIES], place)
            fits = self.space.allows(tries).reshape(-1, TRIES)
            points[~allowed] = tries[np.arange(len(fits)) * TRIES + fits.argmax(axis=1)]
            allowed[~allowed] = fits.any(axis=1)
        return points, allowed

    def coarsened(self, points: Floats) -> Floats:
        """Each point at the nearest levels, if that is allowed."""
        moved = self._levels[self._starts + self._rungs(points)]
        if self.space.mixture is not None:
            moved[:, self.space.mixture.positions] = points[:, self.space.mixture.positions]
        return np.where(self.space.allows(moved)[:, None], moved, np.where(self.space.tied, points, moved))

    def _rungs(self, points: Floats) -> Ints:
        line = np.arange(points.shape[1]) + (points - self._lows) * self._scales
        return np.asarray(np.searchsorted(self._between, line) - self._starts)

    def _offsets(self, place: int) -> list[int]:
        size = int(self._sizes[place])
        if not self.fine:
            # At a boundary a run may lie between the levels, so the nearest is a move too.
            return list(range(0 if self.space.tied[place] else 1, min(size, MOST_LEVELS)))
        if not self.space.factors[place].numeric:
            return []
        strides = [STRIDE**power for power in range(6) if STRIDE**power <= max(size // 4, 1)]
        return [sign * stride for stride in strides for sign in (-1, 1)]

    def _trade(self, menus: Floats, rng: np.random.Generator) -> None:
        """Moves one component to a round setting, and gives the other the difference."""
        mixture, (lows, highs) = self.space.mixture, self.space.ends
        assert mixture is not None
        pairs = self._pairs if len(self._pairs) <= MOST_PAIRS else rng.permutation(self._pairs)[:MOST_PAIRS]
        first, second = rng.permuted(pairs, axis=1).repeat(len(self._trades), axis=0).T
        trades, each = np.tile(self._trades, len(pairs)), np.arange(len(first))
        now, both = menus[:, each, first], menus[:, each, first] + menus[:, each, second]
        least = np.maximum(lows[first], both - highs[second])
        most = np.minimum(highs[first], both - lows[second])
        if self.fine:
            lengths = (
                np.tile(STRIDE ** np.arange(3), len(first) // 3) * (highs - lows)[first] / self._sizes[first]
            )
            aims = now + trades * lengths
        else:
            aims = least + trades * (most - least)
        line = first + (aims.clip(least, most) - lows[first]) * self._scales[first]
        rounded = self._levels[np.searchsorted(self._between, line)]
        amounts = np.where((least < aims) & (aims < most), rounded, aims).clip(least, most)
        menus[:, each, first], menus[:, each, second] = mixture.rounded(np.array([amounts, both - amounts]))

    def _to_boundary(self, origins: Floats, targets: Floats, rng: np.random.Generator) -> tuple[Floats, Mask]:
        """The last allowed point on the way to each, or one for which another factor makes room."""
        others = rng.choice(self._tied, len(targets))
        shifted, each = targets.copy(), np.arange(len(targets))
        shifted[each, others] = np.array(self.space.ends)[rng.integers(2, size=len(each)), others]
        moving = self.space.tied & self.free
        shifted = settle(self.space, shifted, moving)
        sliding = self.space.allows(shifted) & (rng.random(len(each)) < 0.7)
        best, beyond = np.where(sliding[:, None], shifted, origins), targets
        shares = np.arange(1, PROBES + 2)[:, None] / (PROBES + 1)
        for _ in range(ROUNDS):
            probes = best[:, None] + shares * (beyond - best)[:, None]
            probes = settle(self.space, probes.reshape(-1, probes.shape[2]), moving).reshape(probes.shape)
            probes = np.where(self.space.tied, probes, best[:, None])
            fits = self.space.allows(probes.reshape(-1, probes.shape[2])).reshape(len(each), -1)
            last = np.where(fits, np.arange(PROBES + 1), -1).max(axis=1)
            best = np.where(last[:, None] < 0, best, probes[each, last])
            beyond = probes[each, np.minimum(last + 1, PROBES)]
        return best, (best != origins).any(axis=1)

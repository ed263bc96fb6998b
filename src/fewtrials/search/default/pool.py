"""The points that stand in for a space too large to list: a seeded sample, and its local optima."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.rules import VERDICT
from fewtrials.space.drawing import scatter, settle
from fewtrials.space.points import distinct
from fewtrials.space.space import MAX_CANDIDATES, SHORT_LIST, Space

DRAWS = 1500
# So many points climb, for so many steps; in each they try this many other settings of every factor.
CLIMBERS, STEPS, TRIES = 16, 5, 3
# At most so many factors move in a step, and so many of the points on the way are kept.
MOST_MOVES, MOST_KEPT = 32, 1500
# A step along a range is between these shares of it.
STRIDES = (0.01, 0.5)


@dataclass(frozen=True, eq=False)
class Pool:
    space: Space

    @cached_property
    def sample(self) -> tuple[Floats, float]:
        """Allowed points, and how many variants each stands for. A range counts as a few levels."""
        space, rng = self.space, np.random.default_rng(0)
        moving = [factor for factor, free in zip(space.factors, space.free, strict=True) if free]
        start = np.nan_to_num(np.zeros(len(space.factors)) if space.held is None else space.held)
        share = max(
            float(space.allows(scatter(space, np.tile(start, (DRAWS, 1)), space.free, rng)).mean()), 1 / DRAWS
        )
        if space.mixture is not None and space.has_ranges:
            moving = moving[1:]
        elif space.mixture is not None:
            share /= max(len(factor.levels) for factor in space.mixture.components)
        if not space.has_ranges and space.size <= MAX_CANDIDATES and share * space.size <= SHORT_LIST:
            space.require_candidates()
            return space.candidates, 1.0
        points = distinct(space.draw(DRAWS, rng))[0]
        levels = (min(len(f.levels), VERDICT.range_levels) if f.range else len(f.levels) for f in moving)
        return points, share * min(prod(levels), 10**100) / len(points)

    def around(self, promise: Callable[[Floats], Floats] | None, starts: Floats) -> tuple[Floats, Floats]:
        """Points and their weights. The climbers set out from the sample's best, and from the `starts`."""
        (sample, weight), space, rng = self.sample, self.space, np.random.default_rng(1)
        if promise is None or weight == 1:
            return sample, np.full(len(sample), weight)
        if space.held is not None:
            starts = settle(space, np.where(space.free, starts, space.held), space.free)
        starts, heights = starts[space.allows(starts)][: CLIMBERS // 2], promise(sample)
        points = np.vstack([starts, sample[np.argsort(-heights, kind="stable")[: CLIMBERS - len(starts)]]])
        heights, seen = promise(points), []

        def judged(tried: Floats) -> Floats:
            tried[:] = settle(space, tried, space.free)
            found, allowed = np.full(len(tried), -np.inf), space.allows(tried)
            found[allowed] = promise(tried[allowed])
            seen.append((tried[allowed], found[allowed]))
            return found

        for _ in range(STEPS * bool(space.free.any())):
            moves = self._moves(points, rng)
            tried = points[:, None, None] + moves
            found = judged(tried.reshape(-1, points.shape[1])).reshape(moves.shape[:3])
            # Each factor's best move, and then all that gain, or the better half of them, at once.
            best = np.take_along_axis(moves, found.argmax(axis=2)[:, :, None, None], axis=2)[:, :, 0]
            rises = found.max(axis=2) - np.maximum(heights, -1e300)[:, None]
            cuts = np.maximum(np.quantile(rises.clip(0), [0, 0.75], axis=1), 1e-9)
            joint = points[:, None] + np.einsum("kcf,cfd->ckd", 1.0 * (rises >= cuts[:, :, None]), best)
            joint = joint.clip(*space.ends)
            options = np.hstack([points[:, None], tried.reshape(len(points), -1, points.shape[1]), joint])
            joined = judged(flat := joint.reshape(-1, points.shape[1])).reshape(joint.shape[:2])
            options[:, -len(cuts) :] = flat.reshape(joint.shape)
            found = np.hstack([heights[:, None], found.reshape(len(points), -1), joined])
            points, heights = options[np.arange(len(points)), found.argmax(axis=1)], found.max(axis=1)
        way, found = (np.concatenate(parts) for parts in zip(*seen, (points, heights), strict=True))
        way = way[np.argsort(-found, kind="stable")[:MOST_KEPT]]
        # The way to an optimum in a range adds no rival to it, but gives a plan more to choose from.
        weights = np.repeat([1.0, weight, not space.has_ranges], [len(points), len(sample), len(way)])
        return np.vstack([points, sample, way]), weights

    def _moves(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Climbers x factors x tries, each a change of the whole point."""
        space, mixture = self.space, self.space.mixture
        places: Ints = rng.permutation(np.flatnonzero(space.free))[:MOST_MOVES]
        moves = np.zeros((len(points), len(places), TRIES, points.shape[1]))
        shape, rows = (len(points), TRIES), np.arange(len(points))[:, None]
        for turn, place in enumerate(places.tolist()):
            factor, now = space.factors[place], points[:, [place]]
            levels = np.sort(factor.values)
            codes = rng.integers(len(levels), size=shape)
            if factor.numeric:
                strides = np.ceil(
                    len(levels) * STRIDES[0] * (STRIDES[1] / STRIDES[0]) ** rng.random(shape)
                ).astype(np.int64)
                sides = np.c_[
                    np.ones(len(points)), -np.ones(len(points)), rng.choice([-1, 1], (len(points), TRIES - 2))
                ]
                codes = (np.searchsorted(levels, now) + sides.astype(np.int64) * strides).clip(
                    0, len(levels) - 1
                )
            moves[:, turn, :, place] = change = levels[codes] - now
            if mixture is not None and place in mixture.positions:
                others = np.setdiff1d(mixture.positions[space.free[mixture.positions]], place)
                if len(others):
                    moves[rows, turn, np.arange(TRIES), rng.choice(others, shape)] -= change
        return moves

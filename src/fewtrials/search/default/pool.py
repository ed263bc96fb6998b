"""The points that stand in for a space too large to list: a seeded sample, and its local optima."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.rules import VERDICT
from fewtrials.space.drawing import scattered, settle
from fewtrials.space.factor import Factor
from fewtrials.space.points import distinct
from fewtrials.space.space import MAX_CANDIDATES, SHORT_LIST, Space

# Draws for each factor that may move, and the least and the most in all.
DRAWS_PER_FACTOR, DRAWS = 200, (400, 1500)
# So many points climb, for so many steps; in each they try this many other settings of every factor.
CLIMBERS, STEPS, TRIES = 12, 6, 3
# At most so many factors move in a step.
MOST_MOVES = 32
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
        size, share = int(np.clip(DRAWS_PER_FACTOR * len(moving), *DRAWS)), 1.0
        if space.tied.any() or space.retired is not None:
            share = max(float(space.allows(scattered(space, size, rng)).mean()), 1 / size)
        if space.mixture is not None:  # one of its parts follows from the others
            share /= max(map(_levels, space.mixture.components))
        variants = share * min(prod(map(_levels, moving)), 10**100)
        if not space.has_ranges and space.size <= MAX_CANDIDATES and variants <= SHORT_LIST:
            space.require_candidates()
            return space.candidates, 1.0
        points = distinct(space.draw(size if space.has_ranges else DRAWS[1], rng))[0]
        return points, variants / len(points)

    def around(self, promise: Callable[[Floats], Floats] | None, starts: Floats) -> tuple[Floats, Floats]:
        """Points and their weights. The climbers set out from the sample's best, and from the `starts`."""
        (sample, weight), space, rng = self.sample, self.space, np.random.default_rng(1)
        if promise is None or (weight == 1 and not space.has_ranges):
            return sample, np.full(len(sample), weight)
        if space.held is not None:
            starts = settle(space, np.where(space.free, starts, space.held), space.free)
        starts, heights = starts[space.allows(starts)][: CLIMBERS // 2], promise(sample)
        points = np.vstack([starts, sample[np.argsort(-heights, kind="stable")[: CLIMBERS - len(starts)]]])
        seen, joint = [(points, promise(points))], points[:, None][:, :0]
        points, heights = seen[0]
        for _ in range(STEPS if space.free.any() else 0):
            moves = self._moves(points, rng)
            tried = np.hstack([points[:, None] + moves.reshape(len(points), -1, points.shape[1]), joint])
            flat = settle(space, tried.reshape(-1, points.shape[1]), space.free)
            found, allowed = np.full(len(flat), -np.inf), space.allows(flat)
            found[allowed] = promise(flat[allowed])
            seen.append((flat[allowed], found[allowed]))
            tried, found = flat.reshape(tried.shape), found.reshape(tried.shape[:2])
            joint = points[:, None] + _joint_moves(moves, found[:, : moves[0, :, :, 0].size], heights)
            best, rises = found.argmax(axis=1), found.max(axis=1) > heights
            points = np.where(rises[:, None], tried[np.arange(len(points)), best], points)
            heights = np.maximum(heights, found.max(axis=1))
        way, found = (np.concatenate(parts) for parts in zip(*seen, strict=True))
        way = way[np.argsort(-found, kind="stable")[: len(sample)]]
        # The way to an optimum in a range adds no rival to it, but gives a plan more to choose from.
        weights = np.repeat([1.0, weight, not space.has_ranges], [len(points), len(sample), len(way)])
        return np.vstack([points, sample, way]), weights

    def _moves(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Climbers x factors x tries, each a change of the whole point."""
        space, mixture = self.space, self.space.mixture
        places: Ints = rng.permutation(np.flatnonzero(space.free))[:MOST_MOVES]
        moves = np.zeros((len(points), len(places), TRIES, points.shape[1]))
        shape = (len(places), len(points), TRIES)
        chances = rng.random(shape)
        sides = np.where(rng.random(shape[:2])[..., None] < 0.5, 1, -1) * (-1) ** np.arange(TRIES)
        strides = STRIDES[0] * (STRIDES[1] / STRIDES[0]) ** chances
        for turn, place in enumerate(places.tolist()):
            levels, now = space.factors[place].ascending, points[:, [place]]
            codes = chances[turn] * len(levels)
            if space.factors[place].numeric:
                codes = np.searchsorted(levels, now) + sides[turn] * np.ceil(strides[turn] * len(levels))
            moves[:, turn, :, place] = change = levels.take(codes.astype(np.int64), mode="clip") - now
            if mixture is not None and place in mixture.positions:
                others = np.setdiff1d(mixture.positions[space.free[mixture.positions]], place)
                if len(others):
                    moves[
                        np.arange(len(points))[:, None], turn, np.arange(TRIES), rng.choice(others, shape[1:])
                    ] -= change
        return moves


def _levels(factor: Factor) -> int:
    return min(len(factor.levels), VERDICT.range_levels) if factor.range else len(factor.levels)


def _joint_moves(moves: Floats, found: Floats, heights: Floats) -> Floats:
    """Each factor's best move, made at once by all that gain, and by those that gain half the most."""
    found = found.reshape(moves.shape[:3])
    best = np.take_along_axis(moves, found.argmax(axis=2)[:, :, None, None], axis=2)[:, :, 0]
    rises = (found.max(axis=2) - np.maximum(heights, -1e300)[:, None]).clip(0)[:, None]
    return np.asarray((rises > rises.max(axis=2, keepdims=True) * [[0], [0.5]]) @ best)

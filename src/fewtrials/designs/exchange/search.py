"""Legs of tabu search on a few levels of each factor, then polishing of the best designs in fine steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.exchange.gradient import follow_gradient
from fewtrials.designs.exchange.listed import MOST_LISTED, ListedMoves
from fewtrials.designs.exchange.menus import width_of
from fewtrials.designs.exchange.moves import Coordinates, Moves
from fewtrials.designs.exchange.plots import PlotMoves
from fewtrials.designs.exchange.repeats import separated
from fewtrials.designs.exchange.walkers import Walkers
from fewtrials.designs.region import Region
from fewtrials.linalg import squared_norms

# A step weighs the moves of up to so many runs of up to so many walkers, within this much arithmetic.
OFFERED, MAX_WALKERS, STEP_WORK = 16, 16, 5_000_000
# Under the largest models a step offers fewer runs, and a leg has fewer steps, to stay near this much.
HEAVY_STEP_WORK, LEG_WORK, LEAST_OFFERED = 40_000_000, 20_000_000_000, 2
# Designs of many runs differ little, so the walkers have at most this many between them.
WALKING_RUNS = 800
# In polishing nearly every run has a move that gains, so a step is given less, and the steps have a limit.
FINE_WORK, FINE_STEPS = 1_500_000, 1_200
# Scoring a move costs a product of `rank` terms for each parameter, and about this many more.
MOVE_WORK = 80
# Writing a move's row costs about this many for each parameter.
ROW_WORK = 200
# The steps of a leg: one for this many of the design's settings, within limits.
SETTINGS_A_STEP, LEAST_STEPS, MOST_STEPS = 5, 120, 1_000
# A walker whose leg gained nothing draws this share of its runs again, and after PATIENCE such legs, all.
REDRAWN, PATIENCE = 0.2, 3
# The legs in each walk of a round, after which the best designs are polished. Long walks leave a wide basin.
ROUNDS = ((1,) * 5, (1,) * 5, (10,), (20,))
PASSES = 12
# The best design on a few levels may not polish to the best, so up to this size random ones are polished too.
FEW_SETTINGS = 40
# Past this size, polishing starts by following the gradient.
MANY_SETTINGS = 300
# Log losses this close are equal.
TIE = 1e-9


class ExchangeSearch:
    def __init__(self, region: Region, goal: ExchangeGoal, hard: Mask, rng: np.random.Generator) -> None:
        self.region, self.goal, self.hard, self.rng = region, goal, hard, rng
        self._fine_goal = goal
        self.coarse, self.coarse_plots = self._moves(hard, region.coarse_levels)
        self.fine, self.fine_plots = self._moves(hard, None)
        ladders = zip(region.space.factors, region.coarse_levels, strict=True)
        finer = np.array([len(factor.levels) > len(few) for factor, few in ladders])
        self._polishing = isinstance(self.fine, Coordinates) and self._may_lie_between_levels(finer)
        self._separating = not goal.replicates and self._polishing and bool((finer & ~hard).any())
        if self._separating:
            # Runs that should share a setting can then lie next to it.
            self.goal = replace(goal, replicates=True)

        moves, dense = len(self.coarse.kinds), self._work(self.coarse, goal.rank)
        offered = min(OFFERED, goal.runs)
        if goal.factor is not None and offered * dense > STEP_WORK:
            offered //= 2
        self.walkers = max(min(STEP_WORK // (offered * dense), MAX_WALKERS, WALKING_RUNS // goal.runs), 1)
        work = self._work(self.coarse, width_of(goal, self.coarse))
        self.offered = min(offered, max(HEAVY_STEP_WORK // work, LEAST_OFFERED))
        affordable = LEG_WORK // (self.offered * work + ROW_WORK * moves * goal.rank)
        steps = max(min(goal.runs * len(hard) // SETTINGS_A_STEP, MOST_STEPS, affordable), LEAST_STEPS)
        # Where conditions must be checked, a step takes several times as long.
        checked = bool(region.space.forbid) and isinstance(self.coarse, Coordinates)
        self.steps = min(steps // (1 + checked), goal.runs * moves)

    def legs(self, starts: Sequence[Floats] = ()) -> Iterator[list[Floats]]:
        """Leg after leg without end, the designs that it found. The first only descends from the starts."""
        designs = np.array([*starts, *self._drawn(self.walkers)])
        designs = self._walk(designs, 0)
        losses = self._losses(designs)
        kept = np.argsort(losses)[: self.walkers]
        yield [*designs, *self.polished(designs[kept])]
        designs, losses, idle = designs[kept], losses[kept], np.zeros(len(kept), np.int64)
        polished: set[tuple[float, float]] = set()
        for walks in cycle(ROUNDS):
            found: dict[tuple[float, float], Floats] = {}
            for walk, legs in enumerate(walks, 1):
                yield from ([] for _ in range(legs - 1))  # a walk gives its designs at its last leg
                ends = self._walk(self._shaken(designs, idle), legs * self.steps)
                reached, afresh = self._losses(ends), idle >= PATIENCE
                idle = np.where(afresh | (reached < losses - TIE), 0, idle + 1)
                taken = afresh | (reached < losses + TIE)
                designs[taken], losses[taken] = ends[taken], reached[taken]
                found |= {self._kind(design): design for design in ends}
                if walk < len(walks):
                    yield list(ends)
            best = sorted(found.keys() - polished)[: self.walkers]
            polished.update(best)
            others = list(self._drawn(self.walkers, coarse=False)) if designs[0].size <= FEW_SETTINGS else []
            yield [*ends, *self.polished(np.array([*(found[kind] for kind in best), *others]))]

    def polished(self, designs: Floats) -> list[Floats]:
        if not (self._polishing and len(designs)):
            return []
        space, goal = self.region.space, self._fine_goal
        ranged = np.array(
            [bool(f.range and degree) for f, degree in zip(space.factors, self.region.degrees, strict=True)]
        )
        if designs[0].size > MANY_SETTINGS and len(places := np.flatnonzero(ranged & ~space.tied)):
            designs = np.array(
                [follow_gradient(self.goal, space, design, places, self.hard) for design in designs]
            )
        if self._separating:
            designs = np.array([separated(space, self.fine, design, self.rng) for design in designs])
        offered = min(max(FINE_WORK // len(designs) // self._work(self.fine, goal.rank), 1), OFFERED)
        passes = 1 if self.fine_plots is None else PASSES
        for _ in range(passes):
            before = self._losses(designs)
            if len(self.fine.kinds):
                walkers = Walkers(goal, self.fine, designs, offered, self.rng)
                designs = walkers.descend(max(FINE_STEPS // passes, goal.runs))
            if self.fine_plots is not None:
                designs = self.fine_plots.descend(goal, designs, self.rng)
            if not (self._losses(designs) < before - 1000 * TIE).any():
                break
        return list(designs)

    def _may_lie_between_levels(self, finer: Mask) -> bool:
        """The determinant is convex in one run's setting of a factor without a square, so an end is best."""
        region, space = self.region, self.region.space
        if self.goal.factor is None and self.goal.replicates:
            finer = finer & (
                np.array([(degree or 0) > 1 for degree in region.degrees]) | space.tied | self.hard
            )
        return bool(finer.any()) or space.mixture is not None

    def _work(self, moves: Moves, width: int) -> int:
        """Of weighing one run's moves, each of which changes so many columns."""
        products = 1 if self.goal.factor is None else 2
        return max(len(moves.kinds), 1) * width * (width + MOVE_WORK) * products

    def _walk(self, designs: Floats, steps: int) -> Floats:
        """Tabu steps, or with none, a descent; and then the plots' turn."""
        for first in (True, False):
            if len(self.coarse.kinds):
                walkers = Walkers(self.goal, self.coarse, designs, self.offered, self.rng)
                designs = walkers.tabu(steps) if first and steps else walkers.descend(designs[0].size)
            if self.coarse_plots is None or not first:
                break
            designs = self.coarse_plots.descend(self.goal, designs, self.rng)
        return designs

    def _kind(self, design: Floats) -> tuple[float, float]:
        """Mirror images share it. Designs that only have the same loss do not, and may polish differently."""
        information = self.goal.information(self.goal.rows(design))
        return round(self.goal.score(design), 9), float(f"{np.vdot(information, information):.9g}")

    def _losses(self, designs: Floats) -> Floats:
        return np.array([self.goal.score(design) for design in designs])

    def _drawn(self, count: int, *, coarse: bool = True) -> Floats:
        points = self.rng.choice(self.region.points, count * self.goal.runs)
        if coarse and isinstance(self.coarse, Coordinates):
            points = self.coarse.coarsened(points)
        designs = points.reshape(count, self.goal.runs, -1)
        if self.coarse_plots is None:
            return designs
        return self.coarse_plots.held(designs, designs[:, self._leaders()], self.rng)

    def _shaken(self, designs: Floats, idle: Ints) -> Floats:
        """A split plot draws whole plots again, since no other move changes their hard settings at a loss."""
        units = np.arange(self.goal.runs) if self.goal.plots is None else self.goal.plots
        count = units.max() + 1
        ranks = self.rng.permuted(np.tile(np.arange(count), (len(designs), 1)), axis=1)
        redrawn = np.where(idle >= PATIENCE, count, (idle > 0) * max(REDRAWN * count, 1))
        return np.where((ranks < redrawn[:, None])[:, units, None], self._drawn(len(designs)), designs)

    def _leaders(self) -> Ints:
        assert self.goal.plots is not None
        return np.asarray(np.unique(self.goal.plots, return_index=True)[1][self.goal.plots])

    def _moves(self, hard: Mask, levels: list[Floats] | None) -> tuple[Moves, PlotMoves | None]:
        region, space, every = self.region, self.region.space, np.ones_like(hard)
        easy: Moves
        menus: list[Moves]
        short = space.tied.any() and (len(region.points) <= MOST_LISTED or space.mixture is not None)
        if region.listed and (space.table is not None or short or not region.terms.products):
            # The points of most leverage are the likeliest to be in a good design.
            weights = squared_norms(region.whitened(region.points))
            weights = (weights / weights.max()) ** 4 + 1e-6
            easy = ListedMoves.of(region.points, ~hard, weights)
            menus = [ListedMoves.of(region.points, every, weights)]
        else:
            free = hard.copy()
            if space.mixture is not None:
                free[space.mixture.positions] |= hard[space.mixture.positions].any()
            # A hard setting that one run's easy settings rule out may suit others.
            spaces = [space, replace(space, forbid=())] if space.forbid else [space]
            easy = Coordinates(space, ~hard, levels)
            menus = [Coordinates(each, free, levels) for each in spaces] if hard.any() else []
        return easy, PlotMoves(hard, menus, easy) if hard.any() else None

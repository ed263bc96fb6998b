"""From a history to a scene: a model of each outcome, and the points at which they are compared."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.models.gp.averaged import Averaged
from fewtrials.models.gp.belief import Belief
from fewtrials.models.gp.fitting import GaussianProcess
from fewtrials.models.gp.kernel import Kernel
from fewtrials.models.gp.known import Known
from fewtrials.models.observations import Observations
from fewtrials.search.default.field import Field
from fewtrials.search.default.pool import Pool
from fewtrials.search.default.promise import Promise
from fewtrials.search.default.scene import Scene
from fewtrials.search.strategy import Goal, History, Shown
from fewtrials.space.across import Across
from fewtrials.space.points import distinct
from fewtrials.space.space import Space


class _Runs(NamedTuple):
    """At variants; lists have an entry for each outcome."""

    results: list[Observations]
    capped: list[Observations]
    failed: Observations


class Climb(NamedTuple):
    """Of a space that is too large to list."""

    promise: Callable[[Floats], Floats] | None
    starts: Floats  # from which it climbed
    points: Floats  # those that were run, and those that it found
    weights: Floats


class Stage:
    def __init__(self, space: Space, goal: Goal) -> None:
        self.space, self.goals = space, [goal, *goal.others]
        self.across = Across(space, goal.across) if goal.across else None
        self.variants = self.across.variants if self.across else space
        self._exact = all(goal.known or goal.outcome.sigma == 0 for goal in self.goals)
        self._pool = (
            None if self.variants.listed or goal.earn or goal.outcome.traffic else Pool(self.variants)
        )

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel.over(self.space, sum(not goal.known for goal in self.goals))

    @property
    def sample(self) -> Floats | None:
        return self._pool.sample[0] if self._pool else None

    def beliefs(self, history: History) -> list[Belief]:
        pairs = zip(self.goals, (history, *history.others), strict=True)
        return [self._belief(goal, own.observations) for goal, own in pairs]

    def search(self, history: History, beliefs: list[Belief]) -> Climb | None:
        """None is needed where the variants are listed."""
        if self._pool is None:
            return None
        runs = self._runs(history)
        made = np.vstack([rows.points for rows in (*runs.results, runs.failed)])
        made = distinct(made[self.variants.within(made)])[0]
        promise, starts = None, made[:0]
        if len(made) and len((scene := self._pooled(runs, beliefs, made, np.ones(len(made)))).front):
            ranked = np.argsort(-scene.objectives[0].mean - 1e100 * (scene.feasible > 0.5), kind="stable")
            promise, starts = Promise.of(scene).at, scene.shown.points[np.r_[scene.front[:6], ranked[1:4]]]
        points, weights = self._pool.around(promise, starts)
        return Climb(promise, starts, np.vstack([made, points]), np.r_[np.ones(len(made)), weights])

    def scene(
        self, history: History, beliefs: list[Belief], search: Climb | None, held: Floats | None = None
    ) -> Scene:
        """After a search, `held` adds some points that a plan can use, and those still out."""
        if search is None:
            return self._scene(self._runs(history), beliefs, self.variants, None)
        found = [search.points]
        if held is not None:
            waiting = self.of_variants(history.pending).points
            found.append(waiting[self.variants.within(waiting)])
            if not np.isnan(held).all():
                found.append(Pool(replace(self.variants, held=held)).around(search.promise, search.starts)[0])
        points, places = distinct(np.vstack(found))
        weights = np.pad(search.weights, (0, len(places) - len(search.weights)))
        return self._pooled(
            self._runs(history), beliefs, points, weights[np.unique(places, return_index=True)[1]]
        )

    def _runs(self, history: History) -> _Runs:
        histories = (history, *history.others)
        return _Runs(
            [self.of_variants(own.observations) for own in histories],
            [self.of_variants(own.capped) for own in histories],
            self.of_variants(history.failed),
        )

    def of_variants(self, runs: Observations) -> Observations:
        if not len(runs) and not self.across:
            return replace(runs, points=runs.points[:0])
        points = self.space.intended(runs.points, exact=self._exact)
        return runs.at(points[:, self.across.chosen] if self.across else points)

    def _belief(self, goal: Goal, observations: Observations) -> Belief:
        if goal.known:
            name, sign = goal.known
            sample = self._pool.sample[0] if self._pool else self.variants.points
            return Known(lambda points: sign * self.variants.described(name, points), self.kernel, sample)
        # A mean over levels is one of outcomes, so no link may bend their scale.
        likelihood = partial(
            goal.outcome.likelihood, within=goal.within, blocked=goal.blocked, straight=bool(self.across)
        )
        posterior = GaussianProcess(self.space, self.kernel, likelihood).fit(observations, exact=self._exact)
        return Averaged(posterior, self.across) if self.across else posterior

    def _pooled(self, runs: _Runs, beliefs: list[Belief], points: Floats, weights: Floats) -> Scene:
        refused = points[~self.variants.allows(points)]
        space = Space(self.variants.factors, points, retired=refused if len(refused) else None)
        return self._scene(runs, beliefs, space, weights)

    def _scene(self, runs: _Runs, beliefs: list[Belief], space: Space, weights: Floats | None) -> Scene:
        fields = []
        for results, capped, belief, goal in zip(runs.results, runs.capped, beliefs, self.goals, strict=True):
            shown = replace(
                Shown.of(space, results, runs.results if len(beliefs) > 1 else ()), whole=weights is None
            )
            fields.append(Field(shown, belief, goal, shown.counts(capped), results))
        size = len(shown.points)
        weights = np.ones(size) if weights is None else np.pad(weights, (0, size - len(weights)))
        return Scene(fields, shown.counts(runs.failed), weights)

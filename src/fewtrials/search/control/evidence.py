"""A test's results, as the comparisons and guardrails that its verdict needs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.observations import Observations, numbered
from fewtrials.models.outcomes import Measured
from fewtrials.rules import CONTROL
from fewtrials.search.control.contrast import Contrast
from fewtrials.search.control.decision import Claim, Decision, Guardrail, side_share
from fewtrials.search.control.moments import Moments, sums
from fewtrials.search.strategy import Assessment, Goal, History, Shown
from fewtrials.space.space import Space


class Evidence:
    """Arrays run over the space's points. Results off its grid are counted, and compared with nothing."""

    def __init__(self, space: Space, goal: Goal, control: int, history: History) -> None:
        self.space, self.goal, self.control, self.history = space, goal, control, history
        self.size, rows = len(space.points), history.observations
        self._changes = np.zeros(0, np.int64) if history.traffic is None else history.traffic.changes
        self.moments = self._moments(rows)
        points = np.vstack([space.points, rows.points[self._arms(rows) >= self.size]])
        self.cells = self.moments.observations(points)
        self.plain = (self.moments.plain or self.moments).observations(points)
        self.shown = Shown.of(space, self.plain)
        # A variant that was retired has had its chance to look good, so it keeps its share of the risk.
        self.compared = space.available | (self.shown.runs[: self.size] > 0)
        self.share = side_share(int(self.compared.sum()))
        others = (self._moments(other.observations) for other in history.others)
        self._outcomes = [(goal, self.moments), *zip(goal.others, others, strict=True)]
        self.decision = self._decision(
            lambda base: Contrast.of(self.moments, goal.outcome, base, self.size), list(self._guardrails())
        )

    def restored(self, lost: Floats) -> Decision:
        """As it would be had each variant lost this part of its visitors, who gave nothing."""

        def against(base: int) -> Contrast:
            found = self.decision.behind(base).contrast
            return replace(found, own=found.own.diluted(lost), base=found.base.diluted(lost[base]))

        if len(self.moments.means) > 1:  # such visitors would change no ratio
            return self.decision
        return self._decision(against, self.decision.guardrails)

    @cached_property
    def differences(self) -> Floats:
        """From the control: rows of estimates, lows and highs."""
        return self.decision.beats.interval

    @cached_property
    def lifts(self) -> Floats:
        return self.decision.beats.contrast.lifts(self.goal.delta * self.share)

    @cached_property
    def estimated(self) -> list[Assessment]:
        """Of each outcome: a variant's mean is the control's own, plus their difference within blocks."""
        found, size = [], len(self.shown.points)
        for goal, moments in self._outcomes:
            own = self._alone(moments, goal).interval(goal.delta / 2)
            differences = Contrast.of(moments, goal.outcome, self.control, self.size).estimate
            own += np.nan_to_num(own[0, self.control] + differences - own[0])
            figures = np.tile([[np.nan], [-np.inf], [np.inf]], size)
            figures[:, : self.size] = own if len(moments.means) > 1 else np.clip(own, *goal.outcome.ends)
            shown = self.shown
            if moments is not self.moments:
                cells = moments.observations(self.cells.points)
                tally = cells.tally(np.minimum(cells.point, size), size + 1)
                runs = np.where(np.arange(size) < self.size, tally.counts[:size], 0)
                shown = replace(
                    shown, runs=runs.astype(np.float64), observed=np.where(runs, tally.means[:size], np.nan)
                )
            found.append(Assessment(shown, figures[0], figures[1], figures[2], shown.available))
        return found

    @cached_property
    def blocks(self) -> tuple[Ints, Floats]:
        """Those that have results, and how many."""
        blocks, block = numbered(self.moments.block // (len(self._changes) + 1))
        return blocks, sums(block, self.moments.count)

    def over_time(self, variants: Ints, looks: Ints) -> tuple[Contrast, Floats]:
        """Each variant against the control as it stood at each look, and the results up to each.

        `looks` gives the first look that holds each of `blocks`.
        """
        moments, count = self.moments, int(looks.max()) + 1
        first = looks[np.searchsorted(self.blocks[0], moments.block // (len(self._changes) + 1))]
        cells = moments.paired(self.control)
        place, column = np.nonzero(moments.arm[cells[0]] == variants[:, None])
        look, held = np.nonzero(first[cells[0, column]] <= np.arange(count)[:, None])
        pair, size = place[held] * count + look, len(variants) * count
        contrast = Contrast.between(moments, self.goal.outcome, cells[:, column[held]], pair, size)
        return contrast, np.cumsum(sums(looks, self.blocks[1]))

    @cached_property
    def covariate_differs(self) -> int | None:
        """A variant whose covariate is not like the control's, as one known beforehand would be."""
        if (moments := self.moments.covariate) is None:
            return None
        contrast = Contrast.of(moments, Measured(), self.control, self.size)
        _, low, high = contrast.interval(CONTROL.alarm * self.share)
        return next(iter(np.flatnonzero((low > 0) | (high < 0)).tolist()), None)

    def _decision(self, against: Callable[[int], Contrast], guardrails: list[Guardrail]) -> Decision:
        goal, available = self.goal, self.space.available
        return Decision(against, self.control, available, guardrails, goal.within, goal.delta, self.share)

    def _guardrails(self) -> Iterator[Guardrail]:
        level = self.goal.delta, self.share / max(sum(len(goal.limits) for goal, _ in self._outcomes), 1)
        for outcome, (goal, moments) in enumerate(self._outcomes):
            for place, limit in enumerate(goal.limits):
                contrast = (
                    Contrast.of(moments, goal.outcome, self.control, self.size, limit.scale)
                    if limit.scale
                    else self._alone(moments, goal)
                )
                meets, breaks = (
                    Claim(contrast, way * limit.side > 0, limit.constant, *level) for way in (1, -1)
                )
                binds = (np.arange(self.size) != self.control) | (not limit.scale)
                yield Guardrail(outcome, place, meets, breaks, binds)

    def _alone(self, moments: Moments, goal: Goal) -> Contrast:
        """Each variant over all of its results. The one with the most lends what it shows of rare values."""
        merged = moments.merged()
        largest = int(merged.arm[merged.count.argmax()]) if len(merged.arm) else 0
        return Contrast.of(merged, goal.outcome, largest, self.size, 0.0)

    def _moments(self, rows: Observations) -> Moments:
        """A block in which the intended split changed is compared in parts."""
        blocks = rows.block
        if len(self._changes):
            blocks = blocks * (len(self._changes) + 1) + np.searchsorted(self._changes, rows.arrival)
        return Moments.of(rows, self._arms(rows), blocks)

    def _arms(self, rows: Observations) -> Ints:
        places = self.space.find(self.space.intended(rows.points))
        places[places < 0] = self.size + np.arange((places < 0).sum())
        return places

"""Where a race stands: its leader, and the rivals that are still worth grading."""

import math
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.examples.bets import NO_CHALLENGER
from fewtrials.search.examples.forecast import ScoreForecast
from fewtrials.search.examples.race import ExampleRace, LeaderClaim

# A rival is failing after so many failures in a row, and one more for each doubling of the examples drawn.
# So it is tried again now and then.
FAILURES = 6


class Standing:
    def __init__(self, race: ExampleRace, pending: Mask, failed: Mask, barred: Mask) -> None:
        self.race, self._failed, lost = race, failed, failed | barred
        self.forecast = ScoreForecast(race, lost)
        self._to_come = ~(race.scores.known | lost)
        self.open = self._to_come & ~pending
        self.leader, self.claim = self._judged()

    @property
    def settled(self) -> bool:
        return bool(self.claim.beaten.all())

    @property
    def stalled(self) -> bool:
        """All that could still settle it is lost."""
        needed = ~self.claim.beaten
        needed[self.leader] = True
        return not self.settled and not self._to_come[needed].any()

    @cached_property
    def streaks(self) -> Ints:
        """Each variant's failures since its last score, in the order drawn.

        Only examples that another variant has a score on count, as the rest may be an outage of all.
        """
        known, order = self.race.scores.known, self.race.order
        streaks, rows = np.zeros(len(known), np.int64), np.flatnonzero(self._failed.any(axis=1))
        order = order[np.isin(order, self.race.scores.used)][::-1]
        unscored = np.logical_and.accumulate(~known[rows].take(order, axis=1), axis=1)
        streaks[rows] = np.count_nonzero(unscored & self._failed[rows].take(order, axis=1), axis=1)
        return streaks

    @cached_property
    def failing(self) -> Mask:
        """Rivals that more gradings would not beat, since a failure counts as a full score against them."""
        return (self.streaks >= FAILURES + math.log2(len(self.race.order) + 1)) & ~self.claim.beaten

    @property
    def blocked(self) -> bool:
        """Only failing rivals are left."""
        return not self.settled and bool((self.claim.beaten | self.failing).all())

    @property
    def set_aside(self) -> Mask:
        """The variants that need no gradings. A failing one has its turn again once nothing else is left."""
        return self.claim.beaten if self.blocked else self.claim.beaten | self.failing

    @property
    def contested(self) -> Mask:
        """The rivals that are still being graded. Any others only wait for the leader's own scores."""
        return self._course[0]

    @property
    def work(self) -> Floats:
        """The gradings that each variant should yet take."""
        return self._course[1]

    def _judged(self) -> tuple[int, LeaderClaim]:
        """The proof holds for all leaders at once, so any may be tried."""
        race, forecast = self.race, self.forecast
        surest = int(race.scores.least.argmax())
        if race.surely_beaten(surest).all():
            return surest, race.claim(surest)
        claim, incumbent = race.claim(forecast.leader), forecast.incumbent
        if not claim.beaten.all() and incumbent not in (forecast.leader, NO_CHALLENGER):
            held = race.claim(incumbent)
            return (incumbent, held) if held.beaten.all() else (forecast.leader, claim)
        return forecast.leader, claim

    @cached_property
    def _course(self) -> tuple[Mask, Floats]:
        """Grading the leader on every example lets rivals go sooner, which may or may not pay for it."""
        forecast, scores, leader, rivals = self.forecast, self.race.scores, self.leader, ~self.set_aside
        if self.settled:
            return rivals, np.zeros(len(rivals))
        in_pairs, rest = np.where(rivals, forecast.work(self.claim), 0), forecast.leaders_rest
        in_pairs[leader] = min(in_pairs.max(), rest)
        if scores.bounded and scores.counts[leader] and 0.5 < rest < in_pairs.sum():
            hoped = self.race.claim(leader, forecast.hope)
            alone = np.where(self.failing & ~rivals, 0, forecast.work(hoped))
            alone[leader] = rest
            if alone.sum() <= in_pairs.sum():
                return rivals & ~hoped.beaten, alone
        return rivals, in_pairs

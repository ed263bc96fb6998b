"""Where a race stands, and what to grade next."""

import math
from functools import cached_property

import numpy as np

from fewtrials.arrays import Ints, Mask
from fewtrials.search.examples.bets import NO_CHALLENGER
from fewtrials.search.examples.forecast import Forecast
from fewtrials.search.examples.race import Claim, Race, Round

# A batch adds about the same share to each running variant's examples, counted from this many.
HEAD_START = 6
# Unasked, that share is this, and the batch is at least the next share of all gradings so far.
GROWTH = 0.07
LEAST_BATCH = 0.02
MOST_UNASKED = 100_000
# A round has at least this share of the examples before it, so that rounds are few however small the batches.
LEAST_ROUND = 0.05


class Standing:
    def __init__(self, race: Race, pending: Mask, lost: Mask) -> None:
        self.race, self.forecast = race, Forecast(race, lost)
        self._open = ~(race.scores.known | pending | lost)
        self._to_come = ~(race.scores.known | lost)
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

    @property
    def work_left(self) -> int:
        return max(math.ceil(self._course[1]), 1)

    @property
    def contested(self) -> Mask:
        """The rivals that are still being graded. Any others only wait for the leader's own scores."""
        return self._course[0]

    def plan(self, batch: int | None, rng: np.random.Generator) -> tuple[Ints, Ints, Round | None]:
        """Variants, their examples, and the round that any newly drawn examples make."""
        race, scores, drawn = self.race, self.race.scores, len(self.race.order)
        order = np.r_[race.order, rng.permutation(np.setdiff1d(np.arange(scores.examples), race.order))]
        running = self.contested | self.settled
        running[self.leader] = True
        wanted = self._open[:, order]
        # A challenger's scores are in its rivals' bets, so it sees its own rounds out.
        owed = wanted[:, :drawn] & (race.challengers == np.arange(len(running))[:, None])
        wanted &= running[:, None]
        wanted[:, :drawn] |= owed

        reached = np.c_[wanted[:, :drawn], np.ones(len(running), bool)].argmax(axis=1)
        unfinished = running & self._open.any(axis=1)
        furthest = reached[unfinished].max(initial=0)
        if batch is None:
            even = int(np.ceil(GROWTH * (reached[unfinished] + HEAD_START)).sum())
            batch = min(max(even, int(LEAST_BATCH * scores.counts.sum()), 1), MOST_UNASKED)
        # The leader is in every bet, so it is never behind another.
        reached[~running], reached[self.leader] = furthest, furthest
        places, variants = np.nonzero(wanted.T)
        turns = (places + HEAD_START) / (reached[variants] + HEAD_START)
        chosen = np.argsort(turns, kind="stable")[:batch]
        if not len(chosen):
            return chosen, chosen, None

        # Whether an example is drawn depends on the earlier ones alone, as the proof needs.
        fresh = (np.arange(drawn, len(order)) + HEAD_START) / (furthest + HEAD_START)
        last = (turns[chosen[-1]], places[chosen[-1]]) if len(chosen) == batch else (np.inf, 0)
        due = int(
            ((fresh < last[0]) | ((fresh == last[0]) & (np.arange(drawn, len(order)) <= last[1]))).sum()
        )
        examples = order[drawn : drawn + max(due, int(LEAST_ROUND * drawn))]
        challenger = self.leader if scores.counts.any() else NO_CHALLENGER
        round = Round(examples, challenger, int(scores.arrivals.max(where=scores.known, initial=0)))
        return variants[chosen], order[places[chosen]], round if due else None

    def _judged(self) -> tuple[int, Claim]:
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
    def _course(self) -> tuple[Mask, float]:
        """The rivals to grade, and the gradings that it should take.

        Grading the leader on every example lets rivals go sooner, which may or may not pay for it.
        """
        forecast, scores = self.forecast, self.race.scores
        if self.settled:
            return ~self.claim.beaten, 0
        work, rest = forecast.work(self.claim), forecast.leaders_rest
        in_pairs = work.sum() + min(work.max(), rest)
        if scores.bounded and scores.counts[self.leader] and 0.5 < rest < in_pairs:
            hoped = self.race.claim(self.leader, forecast.hope)
            if (alone := forecast.work(hoped).sum() + rest) <= in_pairs:
                return ~(hoped.beaten | self.claim.beaten), alone
        return ~self.claim.beaten, in_pairs

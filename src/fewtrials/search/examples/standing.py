"""Where a race stands, and what to grade next."""

import math
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.examples.bets import NO_CHALLENGER
from fewtrials.search.examples.forecast import Forecast
from fewtrials.search.examples.race import Claim, Race, Round

# A batch adds about the same share to each running variant's examples, counted from this many.
HEAD_START = 6
# Unasked, that share is this, and the batch is at least the next share of all gradings so far.
GROWTH = 0.07
LEAST_BATCH = 0.02
MOST_UNASKED = 100_000
# Gradings beyond a rival's forecast need come after the others' have grown this much more.
DELAY = 2.5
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
        return max(math.ceil(self._course[1].sum()), 1)

    @property
    def contested(self) -> Mask:
        """The rivals that are still being graded. Any others only wait for the leader's own scores."""
        return self._course[0]

    def plan(self, batch: int | None, rng: np.random.Generator) -> tuple[Ints, Ints, Round | None]:
        """Variants, their examples, and the round that any newly drawn examples make."""
        race, scores, drawn = self.race, self.race.scores, len(self.race.order)
        order = np.r_[race.order, rng.permutation(np.setdiff1d(np.arange(scores.examples), race.order))]
        turns, usual = self._turns()
        places, variants = np.nonzero((self._open[:, order] & np.isfinite(turns)).T)
        batch = batch or min(max(usual, int(LEAST_BATCH * scores.counts.sum()), 1), MOST_UNASKED)
        chosen = np.argsort(turns[variants, places], kind="stable")[:batch]
        if not len(chosen):
            return chosen, chosen, None
        variants, places, due = variants[chosen], places[chosen], len(order) - drawn
        if len(chosen) == batch:
            # An example is drawn if its first turn comes. That depends on the earlier ones alone, as the
            # proof needs, and not on which of its own scores are known.
            firsts, last = turns[self.leader, drawn:], turns[variants[-1], places[-1]]
            due = int(((firsts < last) | ((firsts == last) & (drawn + np.arange(due) <= places[-1]))).sum())
        examples = order[drawn : drawn + max(due, int(LEAST_ROUND * drawn))]
        challenger = self.leader if scores.counts.any() else NO_CHALLENGER
        round = Round(examples, challenger, int(scores.arrivals.max(where=scores.known, initial=0)))
        return variants, order[places], round if due else None

    def _turns(self) -> tuple[Floats, int]:
        """When each variant is due at each place in the order, if at all; and a batch's usual size."""
        race, everyone = self.race, np.arange(len(self._open))
        running = self.contested | self.settled | (everyone == self.leader)
        unasked = np.c_[self._open[:, race.order], np.ones(len(everyone), bool)]
        reached, places = unasked.argmax(axis=1) + HEAD_START, np.arange(race.scores.examples) + HEAD_START
        unfinished = running & self._open.any(axis=1)
        usual = int(np.ceil(GROWTH * reached[unfinished]).sum())
        # The leader is in every bet, so it is never behind another.
        furthest = reached[self.leader] = reached[unfinished].max(initial=HEAD_START)
        turns = places / np.minimum(reached, furthest)[:, None]
        # In a large batch, a rival that may well be beaten by then gives way. One that only waits for the
        # leader joins in just as late, so that not all is staked on the hope in that leader.
        enough = reached + running * (1 + self._course[1] / 2)
        enough[(everyone == self.leader) | (running & (race.scores.counts == 0)) | self.settled] = np.inf
        turns[places >= enough[:, None]] *= DELAY
        last = turns[self.leader, -1] if unfinished[self.leader] else 0
        turns[~running[:, None] & (self.claim.beaten[:, None] | (turns > last))] = np.inf
        # A challenger's scores are in its rivals' bets, so it sees its own rounds out.
        owed = np.flatnonzero(race.challengers != NO_CHALLENGER)
        turns[race.challengers[owed], owed] = turns[self.leader, owed]
        return turns, usual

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
    def _course(self) -> tuple[Mask, Floats]:
        """The rivals to grade, and the gradings that each variant should take.

        Grading the leader on every example lets rivals go sooner, which may or may not pay for it.
        """
        forecast, scores, leader = self.forecast, self.race.scores, self.leader
        if self.settled:
            return ~self.claim.beaten, np.zeros(len(self._open))
        in_pairs, rest = forecast.work(self.claim), forecast.leaders_rest
        in_pairs[leader] = min(in_pairs.max(), rest)
        if scores.bounded and scores.counts[leader] and 0.5 < rest < in_pairs.sum():
            alone = forecast.work(hoped := self.race.claim(leader, forecast.hope))
            alone[leader] = rest
            if alone.sum() <= in_pairs.sum():
                return ~(hoped.beaten | self.claim.beaten), alone
        return ~self.claim.beaten, in_pairs

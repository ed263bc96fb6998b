"""What to grade next. Each variant takes the examples in the order drawn, at a pace of its own."""

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import largest
from fewtrials.search.examples.bets import NO_CHALLENGER
from fewtrials.search.examples.race import ExampleRound
from fewtrials.search.examples.standing import Standing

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


class Schedule:
    """A grading's turn is its place in the order, over the place that its variant has reached."""

    def __init__(self, standing: Standing) -> None:
        self._standing, race, leader = standing, standing.race, standing.leader
        is_leader = np.arange(len(standing.open)) == leader
        self._running = standing.contested | standing.settled | is_leader
        unasked = np.c_[standing.open.take(race.order, axis=1), np.ones(len(is_leader), bool)]
        reached, unfinished = unasked.argmax(axis=1) + HEAD_START, self._running & standing.open.any(axis=1)
        self._usual = int(np.ceil(GROWTH * reached[unfinished]).sum())
        # The leader is in every bet, so it is never behind another.
        furthest = reached[leader] = reached[unfinished].max(initial=HEAD_START)
        self._paces = np.minimum(reached, furthest)
        self._leaders_turns: Floats = (np.arange(race.scores.examples) + HEAD_START) / furthest
        # In a large batch, a rival that may well be beaten by then gives way. One that only waits for the
        # leader joins in just as late, so that not all is staked on the hope in that leader.
        self._enough = reached + np.where(self._running, 1 + standing.work / 2, 0)
        self._enough[is_leader | (self._running & (race.scores.counts == 0)) | standing.settled] = np.inf
        waiting_until = self._leaders_turns[-1] if unfinished[leader] else 0
        self._last_turns = np.where(self._running, np.inf, np.where(standing.set_aside, 0, waiting_until))

    def plan(self, batch: int | None, rng: np.random.Generator) -> tuple[Ints, Ints, ExampleRound | None]:
        """Variants, their examples, and the round that any newly drawn examples make."""
        race, scores = self._standing.race, self._standing.race.scores
        order, drawn = np.r_[race.order, rng.permutation(np.flatnonzero(~race.drawn))], len(race.order)
        batch = batch or min(max(self._usual, int(LEAST_BATCH * scores.counts.sum()), 1), MOST_UNASKED)
        variants, places, turns = self._soonest(order, batch)
        if not len(turns):
            return variants, places, None
        due = len(order) - drawn
        if len(turns) == batch:
            # An example is drawn if its first turn comes. That depends on the earlier ones alone, as the
            # proof needs, and not on which of its own scores are known.
            firsts, last = self._leaders_turns[drawn:], turns[-1]
            due = int(((firsts < last) | ((firsts == last) & (drawn + np.arange(due) <= places[-1]))).sum())
        examples = order[drawn : drawn + max(due, int(LEAST_ROUND * drawn))]
        challenger = self._standing.leader if scores.counts.any() else NO_CHALLENGER
        round = ExampleRound(examples, challenger, int(scores.arrivals.max(where=scores.known, initial=0)))
        return variants, order[places], round if due else None

    def _soonest(self, order: Ints, batch: int) -> tuple[Ints, Ints, Floats]:
        """The variants, places and turns of a batch, in the order of their turns and then of their places."""
        drawn = len(self._standing.race.order)
        end = drawn + int(GROWTH * drawn) + HEAD_START
        while True:
            variants, places, turns = self._turns(order[:end])
            # No turn at a later place comes before the leader's.
            if end >= len(order) or np.count_nonzero(turns <= self._leaders_turns[end]) >= batch:
                break
            end += 3 * (end - drawn)
        chosen = np.flatnonzero(turns <= turns[largest(-turns, batch)].max(initial=0))
        chosen = chosen[np.lexsort((places[chosen], turns[chosen]))[:batch]]
        return variants[chosen], places[chosen], turns[chosen]

    def _turns(self, examples: Ints) -> tuple[Ints, Ints, Floats]:
        """Of every grading that is wanted on these first examples of the order."""
        challengers, wanted = self._standing.race.challengers, self._last_turns > 0
        rows = np.union1d(np.flatnonzero(wanted), challengers[challengers != NO_CHALLENGER])
        row, places = np.nonzero(self._standing.open[rows].take(examples, axis=1))
        variants = rows[row]
        turns = (places + HEAD_START) / self._paces[variants]
        turns[places + HEAD_START >= self._enough[variants]] *= DELAY
        # A challenger's scores are in its rivals' bets, so it sees its own rounds out.
        owed = np.append(challengers, NO_CHALLENGER).take(places, mode="clip") == variants
        kept = owed | (turns <= self._last_turns[variants])
        return variants[kept], places[kept], np.where(owed, self._leaders_turns[places], turns)[kept]

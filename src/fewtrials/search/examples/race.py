"""The rounds of examples drawn so far, and whom their bets have beaten."""

from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.betting.accounts import Accounts
from fewtrials.search.examples.bets import NO_CHALLENGER, SLOPES, PairedBets, shares
from fewtrials.search.examples.scores import Scores

# The first step stakes all but this share. The rest follows as the examples grow, so that an account can
# start again after a poor challenger or a spell of failures.
FIRST_RESERVE = 0.2
RESERVE_POWER = 0.5
# Accounts are settled in steps: at the end of each round, and whenever the examples have grown this much.
STEP_GROWTH = 1.08
# Steps are worked out together, up to about so many scores at a time.
SCORES_AT_ONCE = 20_000
# A margin is sought down to about this many powers of ten below the range.
MARGIN_DECADES = 5


@dataclass(frozen=True, eq=False)
class ExampleRound:
    """Its examples are drawn at random from those of no earlier round, once its challenger is chosen."""

    examples: Ints
    challenger: int
    through: int  # the last table of results that its plan knew

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"examples": self.examples.tolist()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "ExampleRound":
        return cls(np.array(record["examples"], np.int64), record["challenger"], record["through"])


@dataclass(frozen=True, eq=False)
class LeaderClaim:
    """That no variant is more than `within` better than the leader."""

    beaten: Mask  # those of which it is shown
    needed: Floats  # the log growth that the others' accounts still owe


class ExampleRace:
    def __init__(self, scores: Scores, rounds: Sequence[ExampleRound], delta: float, within: float) -> None:
        self.scores, self.rounds, self.within, self._delta = scores, rounds, within, delta
        self.order: Ints = np.concatenate([np.zeros(0, np.int64), *(round.examples for round in rounds)])
        self.drawn = np.zeros(scores.examples, bool)
        self.drawn[self.order] = True
        sizes = [len(round.examples) for round in rounds]
        self.challengers: Ints = np.repeat(np.array([round.challenger for round in rounds], np.int64), sizes)
        # A step is a round, or a part of a long one, so that a variant need not see all of that out.
        marks = np.ceil(STEP_GROWTH ** np.arange(np.log(len(self.order) + 1) / np.log(STEP_GROWTH)))
        self._starts = np.union1d(np.cumsum([0, *sizes]), marks[marks < len(self.order)].astype(np.int64))

    def surely_beaten(self, leader: int) -> Mask:
        """By the scores alone, with no chance of error."""
        beaten = self.scores.at_most(self.scores.least[leader] + self.within)
        beaten[leader] = True
        return beaten

    def claim(self, leader: int, hope: float | None = None) -> LeaderClaim:
        """With a `hope`, as it would stand if that were the leader's mean, which proves nothing."""
        scores, goal = self.scores, -np.log(self._delta)
        mean = scores.least[leader] if hope is None else hope
        beaten, peaks, balances = self.surely_beaten(leader), *np.zeros((2, len(scores.values)))
        beaten |= scores.at_most(mean + self.within)
        if scores.bounded and self.rounds and not beaten.all():
            peaks, balances = self._balances(leader, mean, np.flatnonzero(~beaten), goal)
        # The scores themselves have the last word, on the rare occasion that an account is wrong.
        beaten |= (peaks >= goal) & ~scores.above(scores.most[leader] + self.within)
        return LeaderClaim(beaten, np.maximum(goal - balances, 0))

    def margin(self, leader: int, width: float) -> float:
        """The least `within` of two digits at which the claim holds now, for scores of this range."""

        def holds(margin: float) -> bool:
            wider = copy(self)
            wider.within = margin / width
            return bool(wider.claim(leader).beaten.all())

        top = int(np.log10(width) // 1)
        margins = [
            float(f"{n}e{power}") for power in range(top - MARGIN_DECADES, top + 1) for n in range(10, 100)
        ]
        return margins[bisect_left(margins, True, key=holds)]

    def _balances(self, leader: int, mean: float, rivals: Ints, goal: float) -> tuple[Floats, Floats]:
        """Each rival's account, in logs: at its highest, and after the last step in which it has a score."""
        size = len(self.scores.values)
        weights = np.log(shares(size, self.scores.examples))
        accounts = Accounts(weights.size * size, self._delta, 0)
        items = np.arange(weights.size * size).reshape(-1, size)
        peaks, latest = np.zeros((2, size))
        first, deposits = 0, self._deposits()
        while len(rivals := rivals[(peaks[rivals] < goal) & (self._last_steps[rivals] >= first)]):
            stop = self._stretch(first, len(rivals))
            span = slice(self._starts[first], self._starts[stop])
            planned = int(self.challengers[span.start])
            factors = {
                challenger: np.add.reduceat(
                    self._log_factors(span, challenger, rivals, leader, mean),
                    self._starts[first:stop] - span.start,
                    axis=-1,
                )
                for challenger in {planned, leader}
            }
            stacked = np.reshape([factors[planned], factors[leader]], (-1, stop - first))
            staked, history = items[:, rivals].ravel(), []
            for deposit, growth in zip(deposits[first:stop], stacked.T, strict=True):
                accounts.stake(staked, deposit, growth, {})
                history.append(accounts.balances(staked))
            parts = np.reshape(history, (stop - first, weights.size, -1)) + weights.reshape(-1, 1)
            balances = np.logaddexp.reduce(parts, axis=1)
            peaks[rivals] = np.maximum(peaks[rivals], balances.max(axis=0))
            latest[rivals] = balances[
                np.minimum(self._last_steps[rivals], stop - 1) - first, range(len(rivals))
            ]
            first = stop
        return peaks, latest

    def _log_factors(self, span: slice, challenger: int, rivals: Ints, leader: int, mean: float) -> Floats:
        """With the credits that are due if the leader, of at least this mean, is not within `within`."""
        best = max(mean + self.within, self.scores.least.max())
        if challenger == NO_CHALLENGER:  # there were no scores yet: pairs sit out, and the rest need none
            alone = self._bets.log_factors(span, leader, rivals, np.zeros(1), np.array([best]))
            return np.asarray(alone * (SLOPES < 1)[:, None, None, None])
        lead = max(self.within * (challenger == leader), best - self.scores.most[challenger], 0)
        return self._bets.log_factors(span, challenger, rivals, SLOPES, (1 - SLOPES) * best + SLOPES * lead)

    def _deposits(self) -> Floats:
        """They depend on the earlier steps' sizes alone."""
        reserves = FIRST_RESERVE * (1 + self._starts[:-1] / 4) ** -RESERVE_POWER
        return np.asarray(1 - reserves / np.r_[1, reserves[:-1]])

    def _stretch(self, first: int, rivals: int) -> int:
        """The end of a run of steps that have one challenger."""
        stop, start = first + 1, self._starts[first]
        while (
            stop < len(self._starts) - 1
            and self.challengers[self._starts[stop]] == self.challengers[start]
            and self._starts[stop + 1] - start <= min(start + 20, SCORES_AT_ONCE / rivals)
        ):
            stop += 1
        return stop

    @cached_property
    def _bets(self) -> PairedBets:
        return PairedBets(self.scores, self.order, self.rounds[0].through)

    @cached_property
    def _last_steps(self) -> Ints:
        """The last in which each variant has a score. After that its account could only be guessed at."""
        graded = np.logical_or.reduceat(self.scores.known.take(self.order, axis=1), self._starts[:-1], axis=1)
        return np.asarray((graded * np.arange(1, len(self._starts))).max(axis=1) - 1)

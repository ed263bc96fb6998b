"""What the scores so far suggest: the means, the leader and the work left. The proof needs none of it."""

from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.search.examples.bets import NO_CHALLENGER
from fewtrials.search.examples.race import ExampleRace, LeaderClaim
from fewtrials.search.examples.scores import TIE

# Imported scores may be a biased pick, so beside those on drawn examples they count as at most this many.
IMPORTED_EXAMPLES = 10
# A variance is guessed as if one more example had given this.
PRIOR_VARIANCE = 0.1
# The leader is chosen by its estimate less so many standard errors, so that one with few scores is not.
CAUTION = 0.6
# The last challenger goes on leading unless it trails by this share of `within`.
LOYALTY = 0.3
# Rivals wait if they would be beaten were the leader's mean so many standard errors above its estimate.
HOPE = 2.5


class ScoreForecast:
    """`lost` marks the scores that will not come, which count at their worst in the bets."""

    def __init__(self, race: ExampleRace, lost: Mask) -> None:
        self._race, self._scores = race, race.scores
        scores, drawn, used = race.scores, race.drawn, race.scores.used
        known = scores.known.take(used, axis=1)
        imported = np.count_nonzero(known & ~drawn[used], axis=1, keepdims=True)
        self._weights = known * np.where(drawn[used], 1, IMPORTED_EXAMPLES / imported.clip(IMPORTED_EXAMPLES))
        self._values = scores.filled
        self._sizes = self._weights.sum(axis=1)
        self._unseen = 1 - scores.counts / scores.examples
        losers, examples = np.divmod(np.flatnonzero(lost), scores.examples)
        losses = np.bincount(losers, minlength=len(lost))
        self._to_come = self._unseen - losses / scores.examples
        self._loss_rates = np.bincount(losers, drawn[examples], len(lost)) / (self._sizes + losses).clip(1)

    @cached_property
    def means(self) -> Floats:
        return np.where(
            self._sizes > 0, self._scores.sums / self._scores.examples + self._unseen * self._rest, np.nan
        )

    @cached_property
    def errors(self) -> Floats:
        """Standard errors of the means over this set of examples, which are 0 once all are graded."""
        unseen, sizes = self._unseen, self._sizes.clip(1)
        share = unseen**2 / sizes + unseen / self._scores.examples
        return np.asarray(np.sqrt((self._scatter + PRIOR_VARIANCE) / sizes * share))

    @property
    def incumbent(self) -> int:
        return self._race.rounds[-1].challenger if self._race.rounds else NO_CHALLENGER

    @cached_property
    def leader(self) -> int:
        """Never one that the scores themselves put more than `within` behind another."""
        scores, within = self._scores, self._race.within
        worth = self._reachable - CAUTION * np.sqrt(self._unseen / self._sizes.clip(1)) * self._spread
        if self.incumbent != NO_CHALLENGER:
            worth[self.incumbent] += LOYALTY * within
        worth[self._sizes == 0] = -1e9
        return int(np.where(scores.least.max() <= scores.most + within + TIE, worth, -np.inf).argmax())

    @property
    def hope(self) -> float:
        """The least mean that the leader may well be shown to have, once it has met every example."""
        leader, least = self.leader, self._scores.least[self.leader]
        return float(min(self._reachable[leader] + HOPE * self.errors[leader], least + self._to_come[leader]))

    def work(self, claim: LeaderClaim) -> Floats:
        """About how many more gradings of each rival would beat it."""
        gaps, variances = self._against_leader
        edges, size = (gaps + self._race.within).clip(0), self._scores.examples
        left = self._to_come * size
        # The edge grows as the examples run out, and with it what each one earns.
        earned = edges**2 / (2 * variances + edges) * size**2 / left.clip(1) * self._scores.bounded
        return np.where(claim.beaten, 0, left * (claim.needed + 1) / (claim.needed + 1 + earned))

    @property
    def leaders_rest(self) -> float:
        return float(self._to_come[self.leader] * self._scores.examples)

    @cached_property
    def _rest(self) -> Floats:
        """The mean of the scores not seen. Having met examples that others found easy is allowed for."""
        weights, values, sizes = self._weights, self._values, self._sizes.clip(1e-300)
        own, anchor = np.vecdot(weights, values) / sizes, int(sizes.argmax())
        ease = np.where(weights[anchor] > 0, values[anchor] - own[anchor], 0)
        luck = weights @ ease / sizes
        slopes = ((weights * values) @ ease - own * luck * sizes) / (weights @ ease**2 + PRIOR_VARIANCE)
        return np.asarray((own - slopes.clip(0, 1) * luck).clip(0, 1))

    @cached_property
    def _scatter(self) -> Floats:
        return np.asarray(np.vecdot(self._weights, (self._values - self._rest[:, None]) ** 2))

    @property
    def _spread(self) -> float:
        return float(np.sqrt((self._scatter.sum() + PRIOR_VARIANCE) / (self._sizes.sum() + 1)))

    @cached_property
    def _reachable(self) -> Floats:
        """Each mean with the lost scores at 0, those still to be lost included."""
        kept = self._to_come * (1 - self._loss_rates)
        return np.asarray(self._scores.sums / self._scores.examples + kept * self._rest)

    @cached_property
    def _against_leader(self) -> tuple[Floats, Floats]:
        """Of the leader's score less each one's, losses at their worst: mean and variance."""
        leader, rates = self.leader, self._loss_rates
        weights, gaps = np.minimum(self._weights, self._weights[leader]), self._values[leader] - self._values
        sizes = weights.sum(axis=1) + 1
        scatter = np.vecdot(weights, gaps**2) - np.vecdot(weights, gaps) ** 2 / sizes
        highs = self._reachable + self._unseen - self._to_come * (1 - rates)
        variances = (scatter + PRIOR_VARIANCE) / sizes + (rates + rates[leader]) / 2
        return self._reachable[leader] - highs, variances

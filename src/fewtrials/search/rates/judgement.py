"""Whether the leading rate is good enough, and if not, which rivals stand in the way."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtr

from fewtrials.arrays import Floats, Mask
from fewtrials.search.rates.counts import MOST_LOG_ODDS
from fewtrials.search.rates.duels import TYPICAL_EFFECT, Duels
from fewtrials.search.rates.model import RateModel
from fewtrials.search.shrinkage.chance import RISK_SHARE, Race, sequential_score
from fewtrials.search.shrinkage.kernel import Kernel

# Among so few variants, or so few for each main effect, the model vouches for none: each must lose to the
# leader on its own counts. More would catch a lone exception in a larger space, and cost far more trials.
FEW_VARIANTS = 32
VARIANTS_PER_TERM = 2
# Nor does it vouch for any until this many variants have about one success's worth of results each.
LEAST_TRIED = 30
# A rival this many standard deviations behind adds nothing to the risk.
FAR = 6.0


@dataclass(frozen=True, eq=False)
class RateQuestion:
    kernel: Kernel
    available: Mask
    within: float  # a difference of rates
    delta: float
    ideal: float  # the highest rate possible
    seed: int


class RateJudgement:
    """Settled once the model is sure and the watched rivals have lost their duels, or the ideal is near."""

    def __init__(self, question: RateQuestion, model: RateModel) -> None:
        self.question, self.model = question, model
        self.race = race = Race(model.posterior, question.available)
        self.leader = race.leader
        self.allowed = RISK_SHARE * question.delta
        self.duels = Duels(model, self.leader, question.within, question.delta)
        # Where each rival and the leader would most likely meet, mirrored to a rate below a half.
        pull = (model.posterior.variance[self.leader] - race.with_leader[race.rivals]) / race.spreads**2
        meeting = model.posterior.mean[self.leader] - np.clip(pull, 0, 1) * race.leads
        self._meeting = -np.minimum(np.abs(meeting), MOST_LOG_ODDS)
        self.credits = self._in_log_odds(question.within)
        self.scores = race.scores(self.credits)
        self.targets = sequential_score((TYPICAL_EFFECT / race.spreads) ** 2, question.delta)

    @property
    def probability(self) -> float:
        posterior = self.model.posterior
        headroom = posterior.mean[self.leader] - logit(max(self._enough, 0))
        return max(1 - self.race_risk, float(ndtr(headroom / np.sqrt(posterior.variance[self.leader]))))

    @property
    def settled(self) -> bool:
        return self.near_ideal or not (self.threats | self.unbeaten).any()

    @cached_property
    def race_risk(self) -> float:
        return self.race.risk(self.credits, np.random.default_rng(self.question.seed))

    @cached_property
    def near_ideal(self) -> bool:
        return self.duels.leader_floor() >= self._enough and self.probability >= 1 - self.allowed

    @cached_property
    def watched(self) -> Mask:
        """The rivals that must lose on their own counts: among many variants, the nearest only."""
        question, rivals = self.question, self.race.rivals
        watched = np.zeros(len(question.available), bool)
        if len(rivals) < max(FEW_VARIANTS, VARIANTS_PER_TERM * question.kernel.terms):
            watched[rivals] = True
            return watched
        # At within=0 a tie must be noticed, even one that the model does not expect.
        nearest = np.argsort(self.race.leads, kind="stable")[: 1 if question.within else FEW_VARIANTS]
        watched[rivals[nearest]] = True
        tried = self.duels.variances <= 1
        untried = np.random.default_rng(question.seed).permutation(rivals)
        watched[untried[~tried[untried]][: max(LEAST_TRIED - int(tried.sum()), 0)]] = True
        return watched

    @cached_property
    def unbeaten(self) -> Mask:
        return self.watched & (self.duels.margins > self.question.within)

    @cached_property
    def threats(self) -> Mask:
        """By the model: the likeliest to beat the leader, until the rest together are no threat."""
        threats = np.zeros(len(self.question.available), bool)
        if self.race_risk > self.allowed:
            order = np.argsort(-self.scores, kind="stable")
            threats[self.race.rivals[order]] = np.cumsum(ndtr(-self.scores[order])) > self.allowed
        threats[self.race.rivals[self._short]] = True
        return threats

    @property
    def rivals(self) -> Mask:
        return (self.unbeaten | self.threats) & (not self.settled)

    @property
    def vouched_for(self) -> int:
        """How many rivals with trials the model has ruled out, though their own counts would not."""
        unproven = (self.duels.margins > self.question.within) & (self.model.trials > 0)
        return 0 if self.near_ideal else int((unproven & ~self.rivals)[self.race.rivals].sum())

    def margin(self) -> float | None:
        """The `within` that the results would support now."""
        if self.settled:
            return None
        race = self.race
        # The least difference of log odds that is safe against all, or less where a rival lies far behind.
        least = np.minimum(race.margin(self.allowed), FAR * race.spreads - race.leads)
        gaps = np.maximum(
            least, np.where(self.watched[race.rivals], 0, self.targets * race.spreads - race.leads)
        )
        by_model = expit(self._meeting + gaps) - expit(self._meeting)
        margin = max(by_model.max(), self.duels.margins[self.watched].max())
        to_ideal = self.question.ideal - self.duels.leader_floor()
        return min(float(margin), to_ideal) if np.isfinite(margin) or self.question.ideal < 1 else None

    @property
    def _short(self) -> Mask:
        """Rivals with no duel to lose, whose score could still be a matter of having looked often."""
        return ~self.watched[self.race.rivals] & (self.scores < self.targets)

    @property
    def _enough(self) -> float:
        return self.question.ideal - self.question.within

    def _in_log_odds(self, gap: float) -> Floats:
        """A difference of rates, taken from each meeting point towards a half, where it counts for least."""
        start = expit(self._meeting)
        room = np.maximum(1 - start - gap, np.finfo(float).eps)
        distances: Floats = np.log1p(gap / start) + np.log1p(gap / room)
        return distances

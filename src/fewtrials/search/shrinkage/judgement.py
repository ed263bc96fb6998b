"""Whether the leader is good enough, and if not, what stands in the way."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.shrinkage.analysis import Analysis
from fewtrials.search.shrinkage.chance import RISK_SHARE, ROUNDING, Race, sequential_score
from fewtrials.search.shrinkage.noise import Noise
from fewtrials.search.shrinkage.safeguards import WATCHED, repeats_owed, skew_allowance, trials_owed

# The leader is repeated at once if so few runs would show it to be within `within` of the ideal.
IDEAL_RUNS = 8
# A verdict is in sight when the rivals' chances of beating the leader sum to less than this.
NEAR_VERDICT = 0.15


class Judgement:
    """There are two ways to settle: no rival is likely to beat the leader, or it is near the ideal."""

    def __init__(self, analysis: Analysis, noise: Noise) -> None:
        self.analysis, self.noise = analysis, noise
        self.question = question = analysis.question
        self.race = race = Race(analysis.posterior, question.available)
        self.leader = race.leader
        self.allowed = RISK_SHARE * question.delta
        self.measured = analysis.runs[race.rivals] > 0
        self.scores = race.scores(question.within)
        self.risks = ndtr(-self.scores)
        self.risks[self.measured] = stdtr(analysis.freedom, -self.scores[self.measured])
        posterior = analysis.posterior
        ceiling = min(question.ideal, question.bounds[1])
        self.headroom = posterior.mean[self.leader] + question.within - ceiling + ROUNDING * posterior.unit
        self.spread = max(float(np.sqrt(posterior.variance[self.leader])), ROUNDING * posterior.unit / 10)

    @classmethod
    def of(cls, analysis: Analysis) -> "Judgement | None":
        """None until an available candidate has been measured."""
        if analysis.noise is None or not analysis.runs[analysis.question.available].any():
            return None
        return cls(analysis, analysis.noise)

    @property
    def probability(self) -> float:
        return 1 - min(self.race_risk, float(stdtr(self.analysis.freedom, -self.headroom / self.spread)))

    @property
    def settled(self) -> bool:
        return self.sure and not self.owed.any()

    @cached_property
    def race_risk(self) -> float:
        risk = self.race.risk(self.question.within, np.random.default_rng(self.question.seed))
        return max(risk, float(self.risks.max(initial=0)))

    @cached_property
    def sure(self) -> bool:
        """By the model, before the safeguards."""
        return self.near_ideal or bool((self.scores >= self.targets).all() and self.race_risk <= self.allowed)

    @property
    def near_verdict(self) -> bool:
        return bool(self.risks.sum() < NEAR_VERDICT) or self.sure

    @cached_property
    def near_ideal(self) -> bool:
        return bool(self.headroom >= float(self._as_t(self.ideal_aim)) * self.spread)

    @cached_property
    def aims(self) -> Floats:
        """The score that each rival must reach, whatever the others', once the noise is well known."""
        noise, race = self.analysis.run_noise, self.race
        repeated = self._aim((noise[self.leader] + noise[race.rivals]) / race.spreads**2)
        repeated[self.measured] += skew_allowance(self.noise, self.leader, race.rivals[self.measured])
        return np.where(self.measured, repeated, -ndtri(self.allowed))

    @cached_property
    def targets(self) -> Floats:
        """Likewise, with the noise known only as well as it is now."""
        return np.where(self.measured, self._as_t(self.aims), self.aims)

    @cached_property
    def ideal_aim(self) -> Floats:
        return self._aim(self.analysis.run_noise[self.leader] / self.spread**2)

    @cached_property
    def owed(self) -> Ints:
        """Runs of each candidate that the safeguards ask for."""
        owed = np.zeros_like(self.analysis.runs)
        if self.near_ideal:
            watched, slack = np.array([self.leader]), np.array([self.headroom])
        elif len(self.race.rivals):
            measured = np.flatnonzero(self.measured)
            nearest = measured[np.argsort(self.scores[measured], kind="stable")[: WATCHED - 1]]
            slack = self.race.leads[nearest] + self.question.within
            watched, slack = (
                np.r_[self.leader, self.race.rivals[nearest]],
                np.r_[slack.min(initial=np.inf), slack],
            )
            owed[trials_owed(self.analysis, self.noise)] = 1
        else:
            return owed
        owed[watched] = repeats_owed(self.analysis, self.noise, watched, slack)
        return owed

    @cached_property
    def runs_to_ideal(self) -> float:
        """Runs of the leader that would show it to be near the ideal, if its estimate held."""
        if self.headroom <= 0:
            return np.inf
        precision = (float(self.ideal_aim) / self.headroom) ** 2 - 1 / self.spread**2
        return max(float(np.ceil(self.analysis.run_noise[self.leader] * precision)), 1.0)

    def urgent(self) -> Ints:
        """Runs that come before all others."""
        runs = self.analysis.runs
        # At most doubling, as the next repeat may show that no more are needed. Repeats start a little before
        # the model is sure, or they would cost a batch of their own.
        urgent = np.minimum(self.owed, np.maximum(runs, self.sure)) * self.near_verdict
        if not self.sure and self.runs_to_ideal <= IDEAL_RUNS:
            urgent[self.leader] = self.runs_to_ideal
        return urgent

    @cached_property
    def rivals(self) -> Mask:
        """Those that miss their target, and the likeliest others, until the rest together are no threat."""
        if self.sure:
            rivals = self.owed > 0
            rivals[self.leader] = False
            return rivals
        order = np.argsort(self.risks, kind="stable")
        rivals = np.zeros(len(self.analysis.runs), bool)
        rivals[self.race.rivals[order]] = np.cumsum(self.risks[order]) > self.allowed
        rivals[self.race.rivals[self.scores < self.targets]] = True
        return rivals

    def margin(self) -> float | None:
        """The `within` that the model would settle at now, unless the results are too few to say."""
        if self.sure or self.analysis.freedom < 2:
            return None
        race = self.race
        to_ideal = self.question.within - self.headroom + float(self._as_t(self.ideal_aim)) * self.spread
        if len(trials_owed(self.analysis, self.noise)):
            margin = to_ideal
        else:
            margin = min(
                to_ideal, max(race.margin(self.allowed), (self.targets * race.spreads - race.leads).max())
            )
        return float(margin) if np.isfinite(margin) else None

    def _aim(self, information: Floats | float) -> Floats:
        # At within=0 a tie must name neither side, so each side gets half of the chance.
        delta = min(self.question.delta * (2 if self.question.within else 1), 1)
        aim: Floats = np.maximum(sequential_score(information, delta), -ndtri(self.allowed))
        return aim

    def _as_t(self, scores: Floats) -> Floats:
        """Student's t with the same tail as these normal scores (Wallace 1959)."""
        freedom = self.analysis.freedom
        if np.isinf(freedom):
            return scores
        exponent = np.minimum(scores**2 / (freedom - 0.5), 200)  # beyond any score, and short of overflow
        widened: Floats = np.sqrt(freedom * np.expm1(exponent))
        return widened

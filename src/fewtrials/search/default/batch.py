"""Which runs to make next: one at a time, each as if those before it had been made."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from fewtrials.arrays import Floats, Ints
from fewtrials.rules import PLANS
from fewtrials.search.default.race import Field, Race

# Runs are chosen from a pool of promising candidates, this many for each run and within these limits. The
# joint covariance is kept for at most the upper limit; any beyond it are treated as independent.
POOL_PER_RUN = 24
POOL_SIZES = (256, 1536)
# Past this many runs, each step chooses several, so that the cost stops growing.
MAX_STEPS = 256
# Runs, pending ones included, whose bearing on other candidates is followed.
MAX_FOLLOWED = 512


@dataclass(frozen=True, eq=False)
class Aim:
    """Arrays run over the points shown."""

    race: Race
    gains: Floats  # by how much each must beat the leader to matter


def choose_runs(field: Field, aim: Aim | None, pending: Ints, runs: int, rng: np.random.Generator) -> Ints:
    """By expected improvement beyond the gain aimed at, times the share of doubt that a run removes.

    With no leader yet, the most uncertain candidate goes next, which spreads the runs over all levels.
    """
    ahead = _Lookahead(field, aim, _pool(field, aim, pending, runs, rng))
    for place in np.flatnonzero(pending[ahead.pool]).tolist():
        ahead.learn(place, pending[ahead.pool[place]])
    counts = np.zeros(len(pending), np.int64)
    for steps in range(min(runs, MAX_STEPS), 0, -1):
        size = runs // steps
        worth = ahead.worth()
        if np.isneginf(worth.max()):
            break
        best = worth.argmax(axis=0, keepdims=True) if size == 1 else np.argsort(-worth, kind="stable")[:size]
        # Runs are repeated only where the next best is worth much less, and never when they are exact.
        exact = ahead.noise[best[0]] == 0
        best = best[worth[best[0]] - worth[best] < (np.inf if exact else np.log(size) + 1)]
        shares = np.ones(len(best), np.int64) if exact else _split(size, len(best))
        for rank, (place, share) in enumerate(zip(best, shares, strict=True)):
            ahead.learn(place, share, follow=rank == 0)
        counts[ahead.pool[best]] += shares
        runs -= int(shares.sum())
    if runs:  # outcomes are exact and all are known or on their way, so these only confirm them
        order = np.flatnonzero(field.shown.available)
        order = order[np.lexsort((-field.mean[order], (counts + pending)[order]))]
        counts[order] += _split(runs, len(order))
    return counts


class _Lookahead:
    """The pool's variances as runs are added to the plan. Means stay, as no outcome is known yet."""

    def __init__(self, field: Field, aim: Aim | None, pool: Ints) -> None:
        self.pool, self.racing = pool, aim is not None
        unit = field.posterior.unit
        self.noise = field.run_variance[pool] / unit**2
        self.variance = field.variance[pool] / unit**2
        self.with_leader = aim.race.with_leader[pool] / unit**2 if aim else np.zeros(len(pool))
        self.shortfall = (field.mean[pool[0]] - field.mean[pool] + (aim.gains[pool] if aim else 0)) / unit
        self.penalty = PLANS.failure_penalty * field.failed[pool]
        self.covariance = field.covariance(pool[: POOL_SIZES[1]]) / unit**2
        self.taught = np.empty((MAX_FOLLOWED, len(self.covariance)))
        self.followed = 0
        self.unfollowed = np.zeros(len(pool))  # runs that shrink only their own candidate's variance

    def learn(self, place: int, runs: int, follow: bool = True) -> None:
        joint = len(self.covariance)
        if not follow or place >= joint or self.followed == MAX_FOLLOWED:
            self.unfollowed[place] += runs
            return
        earlier = self.taught[: self.followed]
        column = self.covariance[place] - earlier[:, place] @ earlier
        spread = column[place] + self.noise[place] / runs
        if spread > 1e-10:
            taught = self.taught[self.followed] = column / np.sqrt(spread)
            self.followed += 1
            self.variance[:joint] = np.maximum(self.variance[:joint] - taught**2, 0)
            self.with_leader[:joint] -= taught * taught[0]
        if self.noise[place] == 0:
            self.variance[place] = 0
            self.penalty[place] = np.inf

    def worth(self) -> Floats:
        """Logs, as the gains near a verdict are too small for floats."""
        kept = _ratio(self.noise, self.noise + self.unfollowed * self.variance, 1.0)
        variance = self.variance * kept
        with np.errstate(divide="ignore"):
            if not self.racing:
                return _rounded(np.log(variance) - self.penalty)
            with_leader = self.with_leader * kept * kept[0]
            doubt = np.maximum(variance + variance[0] - 2 * with_leader, 1e-30)
            gain = _log_improvement(self.shortfall, np.sqrt(doubt))
            gain[0] = -np.inf
            # The share of each rival's doubt that a run of it, or of the leader, would remove.
            by_own = _ratio((variance - with_leader) ** 2, (variance + self.noise) * doubt, 0.0)
            by_leader = _ratio((variance[0] - with_leader) ** 2, (variance[0] + self.noise[0]) * doubt, 0.0)
            worth = gain + np.log(by_own * (variance > 0))
            if len(gain) > 1:
                through_leader = np.exp(gain - gain.max()) * by_leader * (variance[0] > 0)
                worth[0] = gain.max() + np.log(
                    max(through_leader.max(), PLANS.leader_share * through_leader.sum())
                )
        return _rounded(worth - self.penalty)


def _pool(field: Field, aim: Aim | None, pending: Ints, runs: int, rng: np.random.Generator) -> Ints:
    """The leader, pending points, the most promising, and more drawn by promise for variety."""
    race = aim.race if aim else None
    others = race.rivals if race else np.flatnonzero(field.shown.available)
    promise = -PLANS.failure_penalty * field.failed[others].astype(np.float64)
    if aim and race:
        promise += _log_improvement(race.leads + aim.gains[others], race.spreads)
        promise -= np.log(field.posterior.unit)
        promise[(field.variance[others] == 0) & (field.run_variance[others] == 0)] = -np.inf
    size = max(int(np.clip(POOL_PER_RUN * runs, *POOL_SIZES)), 2 * runs)
    drawn = promise + rng.gumbel(size=len(others))
    if race is not None:
        drawn[np.argsort(-_rounded(promise), kind="stable")[: size // 4]] += 1e3
    drawn[pending[others] > 0] = np.inf
    chosen = others[np.argsort(-drawn, kind="stable")[: size + np.count_nonzero(pending[others])]]
    return chosen if race is None else np.r_[race.leader, chosen]


def _log_improvement(shortfall: Floats, spread: Floats) -> Floats:
    """log E max(0, X) for X ~ N(-shortfall, spread^2)."""
    score = np.maximum(shortfall / spread, -20)
    # Far out the exact form cancels to rounding error, and its lower bound takes over.
    far = np.where(score > 1e3, 0, 1 - score * np.sqrt(np.pi / 2) * erfcx(score / np.sqrt(2)))
    logs: Floats = np.log(spread * np.maximum(far, 1 / (score**2 + 3))) - score**2 / 2
    return logs


def _ratio(top: Floats, bottom: Floats, default: float) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.full(len(bottom), default), where=bottom > 0)
    return ratio


def _rounded(worth: Floats) -> Floats:
    """Candidates that tie by symmetry go in the pool's random order, whatever the outcome's units."""
    return np.round(worth, 5)


def _split(total: int, parts: int) -> Ints:
    return total // parts + (np.arange(parts) < total % parts)

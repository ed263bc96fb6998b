"""Which runs to make next: one at a time, each as if those before it had been made."""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.rules import PLANS
from fewtrials.search.default.band import log_inside
from fewtrials.search.default.field import Field
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.default.lookahead import Lookahead, ratio
from fewtrials.search.default.promise import Promise
from fewtrials.search.default.scene import Scene

# Runs are chosen from a shortlist of promising points, this many for each run and within these limits. The
# joint covariance is kept for at most the upper limit.
SHORTLIST_PER_RUN = 24
SHORTLIST_SIZES = (256, 1536)
# Past this many runs, each step chooses several, so that the cost stops growing.
MAX_STEPS = 256


def choose_runs(
    scene: Scene,
    judgement: Judgement | None,
    pending: Ints,
    allowed: Mask,
    runs: int,
    rng: np.random.Generator,
) -> Ints:
    """By expected improvement beyond `within`, times the share of doubt that a run removes.

    With no leader yet, the most uncertain point goes next, which spreads the runs over all levels.
    """
    plan = _Plan(
        scene, judgement, _shortlist(scene, judgement, pending, allowed, runs, rng), allowed, pending
    )
    counts = np.zeros(len(pending), np.int64)
    for steps in range(min(runs, MAX_STEPS), 0, -1):
        size = runs // steps
        worth = plan.worth()
        if np.isneginf(worth.max()):
            break
        best = worth.argmax(axis=0, keepdims=True) if size == 1 else np.argsort(-worth, kind="stable")[:size]
        # Runs are repeated only where the next best is worth much less, and never when they are exact.
        exact = plan.exact[best[0]]
        best = best[worth[best[0]] - worth[best] < (np.inf if exact else np.log(size) + 1)]
        shares = np.ones(len(best), np.int64) if exact else _split(size, len(best))
        for rank, (place, share) in enumerate(zip(best, shares, strict=True)):
            plan.learn(place, share, follow=rank == 0)
        counts[plan.places[best]] += shares
        runs -= int(shares.sum())
    if runs:  # outcomes are exact and all are known or on their way, so these only confirm them
        order = np.flatnonzero(allowed)
        order = order[np.lexsort((-scene.lead.mean[order], (counts + pending)[order]))]
        counts[order] += _split(runs, len(order))
    return counts


class _Plan:
    """Arrays run over the shortlist, which begins with the front. Variances are in their outcome's unit."""

    def __init__(
        self, scene: Scene, judgement: Judgement | None, places: Ints, allowed: Mask, pending: Ints
    ) -> None:
        self.scene, self.places = scene, places
        self.penalty = np.where(allowed[places], PLANS.failure_penalty * scene.failed[places], np.inf)
        fields = [*scene.objectives, *(band.field for band in scene.bands)] if judgement else [scene.lead]
        self.ahead = {field: _lookahead(field, places) for field in dict.fromkeys(fields)}
        self.exact = ~np.any([ahead.noise for ahead in self.ahead.values()], axis=0)
        self.promise = judgement and Promise.of(scene)
        if judgement:
            members, shared = judgement.pairing
            self.members, self.front = members[places], len(scene.front)
            self.means = np.column_stack([field.mean[places] for field in scene.objectives])
            self.with_member = {f: shared[f][places] / f.posterior.unit**2 for f in scene.objectives}
        for place in np.flatnonzero(pending[places]).tolist():
            self.learn(place, pending[places[place]])

    def learn(self, place: int, runs: int, follow: bool = True) -> None:
        for field, ahead in self.ahead.items():
            taught = ahead.learn(place, runs, follow=follow)
            if self.promise and taught is not None and field in self.with_member:
                self.with_member[field][: len(taught)] -= taught * taught.take(
                    self.members[: len(taught)], mode="clip"
                )
        self.penalty[place] += np.inf if self.exact[place] else 0
        # Taken at its word, a run closes its gap in the front, or tops its hill, and the next goes elsewhere.
        believed = len(self.scene.objectives) > 1 or self.scene.lead.posterior.kernel.smooth
        if self.promise and follow and believed and self.scene.feasible[self.places[place]] > 0.5:
            self.promise = self.promise.after(self.means[place])

    def worth(self) -> Floats:
        """Logs, as the gains near a verdict are too small for floats."""
        with np.errstate(divide="ignore"):
            if not self.promise:
                ahead = self.ahead[self.scene.lead]
                return _rounded(np.log(ahead.variance * ahead.kept) - self.penalty)
            spreads, by_own, by_member = np.transpose(
                list(map(self._doubt, self.scene.objectives)), (1, 2, 0)
            )
            relevance, by_limits = self._limits()
            gain = self.promise.gains(self.means, spreads) + relevance
            if not len(self.promise.corners):
                return _rounded(gain + np.log(by_limits) - self.penalty)
            gain[: self.front] = -np.inf
            worth = gain + np.log(np.maximum(by_own.max(axis=1), by_limits))
            if np.isfinite(top := gain.max()):
                # A run of a member of the front is worth what it tells on the rival that it tells most on.
                most = np.zeros(self.front)
                np.maximum.at(most, self.members, np.exp(gain - top) * by_member.max(axis=1))
                worth[: self.front] = top + np.log(most)
        return _rounded(worth - self.penalty)

    def _doubt(self, field: Field) -> tuple[Floats, Floats, Floats]:
        """The spread of each one's gap from its member, and the shares of it that a run of either removes."""
        ahead, members = self.ahead[field], self.members
        variance = ahead.variance * (kept := ahead.kept)
        shared, theirs = self.with_member[field] * kept * kept[members], variance[members]
        doubt = np.maximum(variance + theirs - 2 * shared, 1e-30)
        by_own = ratio((variance - shared) ** 2, (variance + ahead.noise) * doubt, 0.0) * (variance > 0)
        by_member = ratio((theirs - shared) ** 2, (theirs + ahead.noise[members]) * doubt, 0.0) * (theirs > 0)
        return np.sqrt(doubt) * field.posterior.unit, by_own, by_member

    def _limits(self) -> tuple[Floats, Floats]:
        """The log of each one's chance of meeting them, and the share of that doubt which a run removes."""
        logs, shares = np.zeros((2, len(self.places)))
        for band in self.scene.rivals_bands:
            field, ahead = band.field, self.ahead[band.field]
            variance = ahead.variance * ahead.kept
            later = log_inside(band.scores_at(field.mean[self.places], variance * field.posterior.unit**2))
            logs += np.minimum(later, now := band.log_chances[self.places])
            shares = np.maximum(shares, -np.expm1(now) * ratio(variance, variance + ahead.noise, 0.0))
        return logs, shares


def _lookahead(field: Field, places: Ints) -> Lookahead:
    parts = field.variance[places], field.run_variance[places], field.covariance(places[: SHORTLIST_SIZES[1]])
    return Lookahead(*(part / field.posterior.unit**2 for part in parts))


def _shortlist(
    scene: Scene,
    judgement: Judgement | None,
    pending: Ints,
    allowed: Mask,
    runs: int,
    rng: np.random.Generator,
) -> Ints:
    """The front, pending points, the most promising, and more drawn by promise for variety."""
    others = np.flatnonzero(
        (judgement.rivals if judgement else scene.shown.available) & (allowed | (pending > 0))
    )
    promise = -PLANS.failure_penalty * scene.failed[others].astype(np.float64)
    if judgement:
        (members, shared), fields = judgement.pairing, scene.objectives
        doubts = [(f.variance + f.variance[scene.front[members]] - 2 * shared[f])[others] for f in fields]
        means = np.column_stack([field.mean[others] for field in fields])
        promise += (
            Promise.of(scene).gains(means, np.sqrt(np.column_stack(doubts).clip(0))) + scene.relevance[others]
        )
        promise[~np.any([(f.variance + f.run_variance)[others] for f in scene.fields], axis=0)] = -np.inf
    size = max(int(np.clip(SHORTLIST_PER_RUN * runs, *SHORTLIST_SIZES)), 2 * runs)
    drawn = promise + rng.gumbel(size=len(others))
    if judgement:
        drawn[np.argsort(-_rounded(promise), kind="stable")[: size // 4]] += 1e3
    drawn[pending[others] > 0] = np.inf
    chosen = others[np.argsort(-drawn, kind="stable")[: size + np.count_nonzero(pending[others])]]
    return np.r_[scene.front, chosen] if judgement else chosen


def _rounded(worth: Floats) -> Floats:
    """Points that tie by symmetry go in the shortlist's random order, whatever the outcome's units."""
    return np.round(worth, 5)


def _split(total: int, parts: int) -> Ints:
    return total // parts + (np.arange(parts) < total % parts)

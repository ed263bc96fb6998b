"""Best-arm identification by betting: all outcomes steer, and only fresh rounds are evidence."""

from collections.abc import Hashable
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints, Mask, Seed
from fewtrials.checks import as_bounds, as_generator, as_number
from fewtrials.models.comparisons import Comparison
from fewtrials.models.noise import require_within
from fewtrials.models.observations import Cells
from fewtrials.models.tally import Tally, as_tally
from fewtrials.search.batch import BatchPolicy
from fewtrials.search.betting.accounts import Accounts
from fewtrials.search.betting.bets import Bets, NormalBets
from fewtrials.search.betting.bounded import BoundedBets
from fewtrials.search.betting.geometry import geometry_of
from fewtrials.search.betting.noise import BetNoise
from fewtrials.search.betting.planning import BettingPlan, Outlook
from fewtrials.search.rounds import Round, draw_counts
from fewtrials.search.splitting import gaussian_parts, weighted_part
from fewtrials.threads import one_blas_thread

# Pulls for each dimension in a round that has no forecast to go by.
FIRST_PULLS = 4
# A round is between these multiples of the pulls before it: wider limits mean fewer rounds and more waste.
LEAST_GROWTH = 0.08
MOST_GROWTH = 30
# Outcomes that were not evidence count this much in the history, so the reserve is staked early after them.
STEERING_WEIGHT = 0.1


class BestArm(BatchPolicy[BettingPlan]):
    """Names an item within `within` of the best, and is wrong with probability at most `delta`.

    The noise is `sigma`-sub-Gaussian, or lies within `bounds`, or else is learned. Learned noise gives a
    proof if it is Gaussian with equal variance, or if all outcomes are 0 and 1; see `basis`.
    """

    @one_blas_thread
    def __init__(
        self,
        arms: ArrayLike,
        *,
        items: ArrayLike | None = None,
        delta: float = 0.05,
        within: float = 0,
        sigma: float | None = None,
        bounds: tuple[float, float] | None = None,
        budget: int | None = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(arms, items, delta, budget)
        self.within = as_number(within, "within", at_least=0)
        self.sigma = None if sigma is None else as_number(sigma, "sigma", at_least=0)
        self.bounds = None if bounds is None else as_bounds(bounds)
        self._rng = as_generator(rng)
        self._geometry = geometry_of(self.arms, None if items is None else self.items)
        self._accounts = Accounts(len(self.items), self.delta, self.within)
        self._judged: BetNoise | None = None  # the noise as the last closed round found it

    @property
    def basis(self) -> Literal["proof", "model"]:
        """Whether the error rate is proven, or rests on large samples because the noise is irregular."""
        return "proof" if self._judged is None or self._judged.proven else "model"

    @one_blas_thread
    def inform(self, tally: Tally, *, block: Hashable = None) -> None:
        if self.bounds is not None:
            require_within(as_tally(tally, len(self.arms)), self.bounds)
        super().inform(tally, block=block)
        for stale in ("_pooled", "_noise"):
            vars(self).pop(stale, None)
        if self.sigma == 0 and not self.settled:
            self._drop_exactly()

    @cached_property
    def _pooled(self) -> Comparison | None:
        return self._geometry.compare(Cells.of(self._seen)) if self._seen else None

    @cached_property
    def _noise(self) -> BetNoise:
        if self.sigma is not None:
            return BetNoise("stated", self.sigma)
        if self.bounds is not None:
            return BetNoise.bounded(self.bounds, self._pooled)
        before = self._judged.kind if self._judged else None
        return BetNoise.learned(self._pooled, len(self.arms), before)

    @property
    def _outcomes_seen(self) -> float:
        return sum(float(tally.counts.sum()) for tally in self._seen.values())

    def _leader(self) -> int:
        return int(self._active[0]) if self._pooled is None else self._pooled.leader(self._active)

    def _outlook(self) -> Outlook | None:
        if self._pooled is None or self.settled or self.sigma == 0:
            return None
        champion = self._leader()
        # Credit is earned by one champion at a time, so the last one stays while it is nearly as good.
        if self.within and self._rounds and (last := self._rounds[-1].plan.champion) in self._active:
            gap, variance = self._pooled.gaps(np.array([champion]), np.array([last]))
            champion = last if gap[0] <= self.within / 2 and np.isfinite(variance[0]) else champion
        return Outlook(self._geometry, self._pooled, self._noise, self._active, champion)

    def _plan(self) -> tuple[BettingPlan, Floats]:
        outlook = self._outlook()
        weights, size = self._design(outlook)
        return self._bets_for(outlook, weights), self._allocate(weights, size)

    def _design(self, outlook: Outlook | None) -> tuple[Floats, float]:
        pulls = self._outcomes_seen
        if outlook is None or not outlook.known.all():
            size = max(FIRST_PULLS * self._geometry.rank, LEAST_GROWTH * pulls) if self.sigma != 0 else 0
            return self._geometry.explore(self._active), size
        weights, need = outlook.design(self._accounts.needed(outlook.rivals, outlook.champion), self.within)
        return self._geometry.hedged(weights), float(
            np.clip(need, LEAST_GROWTH * self.samples, MOST_GROWTH * pulls)
        )

    def _allocate(self, weights: Floats, size: float) -> Floats:
        if self.sigma == 0:  # one pull of each arm is all there is to learn
            weights = np.where(self._seen.pooled(len(self.arms)).counts > 0, 0.0, 1.0)
        pulls = draw_counts(weights, round(size), self._rng) if size else np.zeros(len(weights))
        cover = self._geometry.cover(self._active, weights)
        pulls[cover] = np.maximum(pulls[cover], 1)
        return pulls.astype(float)

    def _bets_for(self, outlook: Outlook | None, design: Floats) -> BettingPlan:
        noise, guesses = self._noise, (np.zeros(0), np.zeros(0))
        if noise.expected is not None and noise.variances is not None:
            guesses = noise.expected, noise.variances
        if outlook is None or not outlook.known.any():
            first, blind = self._leader(), np.zeros(len(self._active))
            return BettingPlan(self._active, design, first, first, blind, blind, 0.0, 0.0, *guesses)
        evidence = sum(float(round.counts.sum()) for round in self._rounds)
        history = evidence + STEERING_WEIGHT * max(self._outcomes_seen - evidence, 0)
        forecasts = outlook.forecasts(self.within)
        return BettingPlan(self._active, design, outlook.champion, *forecasts, noise.sigma, history, *guesses)

    def _split(self, tally: Tally, counts: Ints) -> tuple[Tally, Tally]:
        if self._noise.kind in ("gaussian", "irregular"):
            return gaussian_parts(tally, counts, self._rng)
        # Two rounds that shared an arm's mean would not be independent, so only the first may bet on it.
        return weighted_part(tally, counts), weighted_part(tally, np.where(counts > 0, 0, tally.counts))

    def _close(self, round: Round[BettingPlan]) -> Ints:
        if self.sigma == 0 or not round.blocks:
            return self._active
        # Stated bounds need no pooled fit, which a study of many short periods would pay for each time.
        noise = BetNoise.bounded(self.bounds, None) if self.bounds and self.sigma is None else self._noise
        rounds = [round]
        if noise.kind == "irregular" or (self._judged and self._judged.bounds != noise.bounds):
            self._accounts = Accounts(len(self.items), self.delta, self.within)
            rounds = self._rounds[: round.number + 1]  # judged again, by the noise as it now appears
        self._judged = noise
        for each in rounds:
            if each.blocks:
                self._accounts.settle(each.plan, self._bets_of(each, noise))
        left = self._survivors(noise)
        self._winner = self._near_enough(left, noise)
        return left

    def _bets_of(self, round: Round[BettingPlan], noise: BetNoise) -> Bets:
        cells = Cells.of(round.blocks)
        if noise.bounds is None:
            return NormalBets(self._geometry.compare(cells), noise)
        return BoundedBets(self._geometry, cells, noise.bounds, round.plan.expected, round.plan.variances)

    def _survivors(self, noise: BetNoise) -> Ints:
        dropped = self._active != self._leader() if noise.absent else self._accounts.beaten(self._active)
        if dropped.any() and noise.fewest:
            dropped &= self._replicated(self._active, self._leader())
        return np.array([self._leader()]) if dropped.all() else self._active[~dropped]

    def _near_enough(self, items: Ints, noise: BetNoise) -> int | None:
        """An item that no other beats by more than `within`."""
        found = [
            item
            for item in self._accounts.contenders
            if item in items
            and self._accounts.beaten(items[items != item], item).all()
            and (not noise.fewest or self._replicated(items, item).all())
        ]
        return self._pooled.leader(np.array(found)) if found and self._pooled else None

    def _replicated(self, items: Ints, champion: int) -> Mask:
        """Whether each item's gap to the champion has the replicates it needs; for the champion, all do."""
        assert self._pooled is not None
        outlook = Outlook(self._geometry, self._pooled, self._noise, items, champion)
        enough = outlook.shortfall(self.within) == 0
        return np.insert(enough, np.searchsorted(items, champion), enough.all())

    def _drop_exactly(self) -> None:
        """Without noise every outcome is evidence, and any measured gap is decided."""
        if self._pooled is not None:
            leader = self._leader()
            variances = self._pooled.gaps(np.full(len(self._active), leader), self._active)[1]
            self._active = self._active[np.isinf(variances) | (self._active == leader)]

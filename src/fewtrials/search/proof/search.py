"""BestArm in a study: runs that check the model, Thompson shares, and traffic that it did not plan."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.linalg import largest, squared_norms
from fewtrials.models.observations import Cells
from fewtrials.models.posterior import DRAWS, chances_of_best
from fewtrials.models.tally import Tally
from fewtrials.rules import PLANS
from fewtrials.search.best_arm import BestArm
from fewtrials.search.betting.accounts import share_of_start
from fewtrials.search.betting.geometry import Geometry
from fewtrials.search.betting.noise import BetNoise
from fewtrials.search.betting.planning import BettingPlan, Outlook
from fewtrials.search.rounds import Piece, draw_counts, next_piece
from fewtrials.search.strategy import Goal

# The share of runs that check the model, on the leader and on candidates outside the design.
CHECK_SHARE = 0.05
# A round holds this many such candidates and replicates until the model has been checked, and fewer after.
CHECK_RUNS = 8
LATER_CHECK_RUNS = 2
# A sheet of no stated size is held to these multiples of the results or of the parameters.
UNASKED_GROWTH = 4
UNASKED_RUNS = 20
# The work left is judged nearer to the estimated gaps than a round is planned.
ESTIMATE_OPTIMISM = 0.5
# When earning, a round's size beside the results before it.
EARNING_GROWTH = 0.2
# Forecasts for traffic are renewed when it has grown by this factor, so that a long study opens quickly.
RENEWAL = 1.1
# Only so many of the likeliest arms are drawn for their chances of being the best.
CONTENDERS = 256
# A stored design is thinned to this many pulls for each parameter, which keeps the journal small.
DESIGN_PULLS = 100


class StudySearch(BestArm):
    """Its arms are the available candidates."""

    def __init__(self, arms: Floats, goal: Goal, restarts: int) -> None:
        self.traffic, self._earning, outcome = goal.outcome.traffic, goal.earn, goal.outcome
        # Naming one of k tied variants takes k - 1 false drops, so half of delta bounds that chance as well.
        delta = goal.delta * share_of_start(restarts) / (2 if self.traffic and not goal.within else 1)
        super().__init__(
            arms, delta=delta, within=goal.within, sigma=outcome.sigma, bounds=outcome.bounds, rng=0
        )
        self._checked = False
        self._renewed_at = 0.0

    @property
    def geometry(self) -> Geometry:
        return self._geometry

    @property
    def noise(self) -> BetNoise:
        return self._noise

    @property
    def cells(self) -> Cells | None:
        return self._pooled.cells if self._pooled else None

    @property
    def spare(self) -> int:
        """Candidates beyond the model's parameters: the comparisons that a check could make."""
        return len(self.arms) - self._geometry.rank

    def pieces(self, runs: int | None, checked: bool, rng: np.random.Generator) -> list[Piece[BettingPlan]]:
        self._rng, self._checked = rng, checked
        pieces = self.propose(runs)
        if runs is not None:
            return pieces
        most = int(max(UNASKED_GROWTH * self._outcomes_seen, UNASKED_RUNS * self._geometry.rank))
        rest = pieces[0].pulls
        return [replace(pieces[0], pulls=next_piece(rest, np.zeros_like(rest), most))]

    def shares(self, trusted: bool, rng: np.random.Generator) -> Floats:
        """Shares for the coming period of a rate study."""
        self._rng, even = rng, np.full(len(self.arms), 1 / len(self.arms))
        if self._earning:
            return self._thompson()
        if self.settled:
            return np.eye(1, len(self.arms), self.best)[0] if trusted else even
        if len(self.arms) == 2:
            return even
        weights = super()._design(self._outlook())[0]
        return weights + CHECK_SHARE * (even - weights) if self.spare else weights

    def receive_period(self, tally: Tally, block: Hashable) -> None:
        """Traffic that has come in is a round, whose bets are fixed before its outcomes are read."""
        if self._outcomes_seen >= RENEWAL * self._renewed_at:
            plan, self._renewed_at = self._bets_for(self._outlook(), np.zeros(0)), self._outcomes_seen
        else:
            plan = self._rounds[-1].plan
            plan = replace(plan, history=plan.history and plan.history + float(self._rounds[-1].counts.sum()))
        self.accept(Piece(len(self._rounds), plan, tally.counts, tally.counts))
        self.tell(tally, block=block)

    def rivals(self, leader: int) -> Ints:
        others = self._active[self._active != leader]
        left: Ints = others[~self._accounts.beaten(others, leader)]
        return left if len(left) else others  # beaten, but still short of replicates

    def in_reach(self, rivals: Ints, leader: int) -> Mask:
        """Those that all of the results, evidence or not, leave a chance of beating the leader."""
        if self._pooled is None:
            return np.ones(len(rivals), bool)
        outlook = Outlook(self._geometry, self._pooled, self._noise, rivals, leader)
        return ~outlook.known | (outlook.gaps + self.within <= self._deviations * outlook.errors)

    def upset(self) -> int | None:
        """An arm that later results put ahead of the one named, clearly or with noise of a new kind."""
        if self._pooled is None or len(self.arms) == 1:
            return None
        outlook = Outlook(self._geometry, self._pooled, self._noise, np.arange(len(self.arms)), self.best)
        changed = self._judged is not None and self._judged.kind != self._noise.kind
        errors = np.where(outlook.known, outlook.errors, 0) * (0 if changed else self._deviations)
        leads = np.where(outlook.known, -outlook.gaps - self.within - errors, 0)
        return int(outlook.rivals[leads.argmax()]) if leads.max() > self._pooled.cells.resolution else None

    @property
    def proven(self) -> bool:
        """The noise is looked at again after a verdict too."""
        return self.basis == "proof" and self._noise.proven

    @property
    def _deviations(self) -> float:
        """An account needs about this many standard errors, the cost of learning the gap included."""
        return math.sqrt(2 * math.log(1 / self.delta) + 4)

    def work_left(self) -> tuple[int, float | None]:
        """About how many more outcomes would settle it, and the `within` that those so far would support."""
        unfinished = [round for round in self._rounds if not round.closed]
        awaited = sum(int((round.counts - round.told - round.given_up).sum()) for round in unfinished)
        outlook = self._outlook()
        if outlook is None or not outlook.known.any():
            return awaited or max(math.ceil(super()._design(outlook)[1]), self._geometry.rank), None
        # A rival that has not been compared yet is taken to cost as much as the others do.
        compared = float(outlook.known.mean())
        if compared < 1:
            items = np.union1d(outlook.rivals[outlook.known], outlook.champion)
            assert self._pooled is not None
            outlook = Outlook(self._geometry, self._pooled, self._noise, items, outlook.champion)
        needed = self._accounts.needed(outlook.rivals, outlook.champion)
        need = outlook.design(needed, self.within, ESTIMATE_OPTIMISM)[1] / compared
        need -= sum(int(round.told.sum()) for round in unfinished)
        margin = float((self._deviations * outlook.errors - outlook.gaps).max(initial=0.0))
        return max(math.ceil(need), awaited, 1), margin if compared == 1 else None

    def _design(self, outlook: Outlook | None) -> tuple[Floats, float]:
        rank, everyone = self._geometry.rank, np.arange(len(self.arms))
        leader = np.eye(1, len(self.arms), self.best)[0]
        if self._exploiting:
            return self._thompson(), max(EARNING_GROWTH * self._outcomes_seen, 2)
        if self.settled:
            return (self._geometry.explore(everyone) + leader) / 2, 0 if self.sigma == 0 else 2 * rank
        weights, size = super()._design(outlook)
        if not self.spare:
            return weights, size
        weights = draw_counts(weights, DESIGN_PULLS * rank, self._rng).astype(float)
        lightest = np.argsort(weights, kind="stable")[: max(self.spare // 2, np.sum(weights == 0), 1)]
        probes = self._rng.permutation(lightest)[:rank]
        checks = np.bincount(probes, minlength=len(weights)) / len(probes)
        checks = checks if outlook is None else (checks + leader) / 2
        return (1 - CHECK_SHARE) * weights / weights.sum() + CHECK_SHARE * checks, size

    def _allocate(self, weights: Floats, size: float) -> Floats:
        if self._exploiting:
            return draw_counts(weights, round(size), self._rng).astype(float)
        pulls = super()._allocate(weights, size)
        if not self.spare:
            return pulls
        wanted = LATER_CHECK_RUNS if self._checked else CHECK_RUNS
        unused = self._rng.permutation(np.flatnonzero(pulls == 0))
        unused = unused[np.argsort(self._seen.pooled(len(pulls)).counts[unused] > 0, kind="stable")]
        pulls[unused[: max(wanted + self._geometry.rank - np.count_nonzero(pulls), 0)]] = 1
        if self.sigma is None:
            short = wanted + np.count_nonzero(pulls) - int(pulls.sum())
            np.add.at(pulls, np.resize(self._rng.permutation(np.flatnonzero(pulls)), max(short, 0)), 1)
        return pulls

    @property
    def _exploiting(self) -> bool:
        """Earning waits for a first look at the noise, and gives way when only the check is missing."""
        if self.settled:
            return self._earning and self._checked and math.isfinite(self._noise.sigma)
        return self._earning and self._pooled is not None and 0 < self._noise.sigma < math.inf

    def _thompson(self) -> Floats:
        pooled, noise, n_arms = self._pooled, self._noise, len(self.arms)
        if pooled is None:
            return self._geometry.explore(self._active)
        sigma = noise.sigma
        if noise.variances is not None:
            pooled, sigma = self._geometry.compare(pooled.cells, 1 / noise.variances), 1.0
        # Under a flat prior, among the likeliest. An arm that the outcomes say nothing of gets an even share.
        means, own, loadings = pooled.mean_parts()
        known = np.flatnonzero(np.isfinite(means))
        drawn = known[
            largest((means + 3 * sigma * np.sqrt(own + squared_norms(loadings)))[known], CONTENDERS)
        ]
        errors = self._rng.standard_normal((DRAWS, len(drawn))) * np.sqrt(own[drawn])
        errors += self._rng.standard_normal((DRAWS, loadings.shape[1])) @ loadings[drawn].T
        chances = np.isnan(means) / n_arms
        chances[drawn] = chances_of_best(means[drawn] + sigma * errors) * len(known) / n_arms
        even = PLANS.even_traffic[True]
        return (1 - even) * chances + even / n_arms

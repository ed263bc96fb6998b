"""An account for each item, which bets that the item is not the best. All amounts are logs."""

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.search.betting.bets import Bets, Forecast
from fewtrials.search.betting.planning import BettingPlan

# The share of the reserve that a round without a forecast stakes.
BLIND_DEPOSIT = 0.03
# Otherwise the reserve falls as the pulls to this power: higher suits easy searches, lower suits hard ones.
DEPOSIT_POWER = 0.55
# Bets on pure noise lose, so it falls far more slowly while no forecast stands out from its error.
QUIET_POWER = 0.08
# Some is always kept, to start again after a lost stake.
MOST_DEPOSIT = 0.9
# The share of a stake, in a round that doubles the pulls, that backs the round's own leader.
SIDE_SHARE = 0.02
# A round aims this much past the goal, in log units, since it falls short half of the time.
OVERSHOOT = 0.5
# The first start's share of delta.
FIRST_START = 0.9


def share_of_start(restarts: int) -> float:
    """Of delta. After the first, start s has 1 / (s (s + 1)) of the rest, so the shares sum to 1."""
    return (1 - FIRST_START) / (restarts * (restarts + 1)) if restarts else FIRST_START


class Accounts:
    """Each starts at 1, as reserve. The best item's reaches 1 / delta with probability at most delta."""

    def __init__(self, n_items: int, delta: float, within: float) -> None:
        self._goal, self._within = -np.log(delta), within
        self._reserve = 0.0
        # Under z is a copy of the stakes that credits `within` to z wherever it is the challenger.
        self._stakes: dict[int | None, Floats] = {None: np.full(n_items, -np.inf)}

    @property
    def contenders(self) -> list[int]:
        return [item for item in self._stakes if item is not None]

    def balances(self, items: Ints, by: int | None = None) -> Floats:
        balances: Floats = np.logaddexp(self._copy_of(by)[items], self._reserve)
        return balances

    def beaten(self, items: Ints, by: int | None = None) -> Mask:
        """Shown not to be the best or, with `by`, not to be more than `within` better than that item."""
        beaten: Mask = self.balances(items, by) >= self._goal
        return beaten

    def needed(self, items: Ints, by: int) -> Floats:
        """The growth still needed, if half of the reserve is staked."""
        needed: Floats = self._goal - np.logaddexp(self._copy_of(by)[items], self._reserve - np.log(2))
        return np.maximum(needed, 0) + OVERSHOOT

    def settle(self, plan: BettingPlan, bets: Bets) -> None:
        """Move some of the reserve to the stakes, and multiply each by its factor."""
        items = plan.active
        if len(items) < 2:
            return
        pulls = float(bets.comparison.cells.tally.counts.sum())
        leader = bets.comparison.leader(items)
        forecast, side = self._factors(plan, bets, leader, min(1.0, pulls / max(plan.history, 1)))

        def credited(contender: int) -> Floats:
            challenges = (plan.challengers == contender) & (contender == plan.champion)
            planned = np.where(challenges, forecast[-1], forecast[0])
            return np.asarray(np.logaddexp(planned, side[-1 if contender == leader else 0]))

        copies = {item: credited(item) for item in (plan.champion, leader) if self._within}
        self.stake(items, self._deposit(plan, pulls), np.logaddexp(forecast[0], side[0]), copies)

    def stake(self, items: Ints, deposit: float, factors: Floats, credited: dict[int, Floats]) -> None:
        """One round, given its factors: the plain ones, and those of each contender that it credits."""
        for item in credited:
            self._stakes.setdefault(item, self._stakes[None].copy())
        for contender, stakes in self._stakes.items():
            growth = factors if contender is None else credited.get(contender, factors)
            stakes[items] = np.logaddexp(stakes[items], self._reserve + np.log(deposit)) + growth
        self._reserve += np.log1p(-deposit)

    def _deposit(self, plan: BettingPlan, pulls: float) -> float:
        if not plan.history:
            return BLIND_DEPOSIT
        known = plan.widths > 0
        # Among equal items, the champion leads the last of its rivals by up to this many standard errors.
        by_chance = 1.4 * np.sqrt(2 * np.log(len(plan.active) - 1)) + 0.5
        nobody_dropped = len(plan.active) == len(self._stakes[None])
        quiet = nobody_dropped and (plan.centres[known] < by_chance * plan.widths[known]).all()
        kept = float((plan.history / (plan.history + pulls)) ** (QUIET_POWER if quiet else DEPOSIT_POWER))
        return min(1 - kept, MOST_DEPOSIT)

    def _factors(self, plan: BettingPlan, bets: Bets, leader: int, growth: float) -> tuple[Floats, Floats]:
        """The weighted bets on the planned challenger and on the round's leader, without and with credit."""
        items, credits = plan.active, np.array([0.0, self._within] if self._within else [0.0])
        known = plan.widths > 0
        share = np.where(known, SIDE_SHARE * growth, 1.0)

        # The side bet is split between all challengers. Keeping only the leader's part can only lower it,
        # so an item that leads gets nothing here; giving it 1 would break the proof.
        side = bets.log_factors(np.full(len(items), leader), items, credits, None)
        side += np.log(share / (len(items) - 1))
        side[:, items == leader] = -np.inf

        forecast = np.full_like(side, -np.inf)
        aims = Forecast(plan.centres[known], plan.widths[known], plan.sigma)
        forecast[:, known] = bets.log_factors(plan.challengers[known], items[known], credits, aims)
        forecast[:, known] += np.log1p(-share[known])
        return forecast, side

    def _copy_of(self, contender: int | None) -> Floats:
        return self._stakes.get(contender, self._stakes[None])

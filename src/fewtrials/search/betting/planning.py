"""From all outcomes so far to the next round: whom each item is tested against, and on which arms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.comparisons import Comparison
from fewtrials.search.betting.geometry import Geometry
from fewtrials.search.betting.noise import BetNoise
from fewtrials.search.rounds import Plan

# Bets aim at this share of a gap's estimate and of its standard error, since the leader's lead is overstated.
FORECAST_SHARE = 0.65
# A gap is planned for as if its square were larger by this many variances: more gives more, smaller rounds.
OPTIMISM = 3.0
# A round adds at most this multiple of a gap's replicates for the sake of replicates alone.
REPLICATE_GROWTH = 3
# A capped bet earns as if the variance were this share of gap times range. Less gives more, smaller rounds.
CAP_COST = 0.15


@dataclass(frozen=True, eq=False)
class BettingPlan(Plan):
    champion: int  # the challenger of every other item
    runner_up: int  # the champion's challenger
    centres: Floats  # for each active item, the forecast of its challenger's lead
    widths: Floats  # the doubt in that forecast; 0 where there is no forecast
    sigma: float  # the noise that the forecasts assume
    history: float  # the pulls behind the forecasts; 0 where there are none
    expected: Floats  # for the bounded bet, each arm's rescaled mean; otherwise empty
    variances: Floats  # and each arm's variance

    @property
    def challengers(self) -> Ints:
        return np.where(self.active == self.champion, self.runner_up, self.champion)


class Outlook:
    """How the active items stand against the champion, by all outcomes so far."""

    def __init__(
        self, geometry: Geometry, pooled: Comparison, noise: BetNoise, active: Ints, champion: int
    ) -> None:
        self._geometry, self._pooled, self._noise = geometry, pooled, noise
        self.champion, self.rivals = champion, active[active != champion]
        self._champions = np.full(len(self.rivals), champion)
        gaps, self._variances = pooled.gaps(self._champions, self.rivals)
        self.known: Mask = np.isfinite(self._variances) & np.isfinite(noise.sigma)
        self.gaps = np.where(np.isfinite(self._variances), gaps, 0.0)

    @cached_property
    def errors(self) -> Floats:
        """The standard error of each rival's gap."""
        if self._noise.variances is None:
            errors = np.full(len(self.known), np.inf)
            errors[self.known] = np.sqrt(self._variances[self.known]) * self._noise.sigma
            return errors
        variances = self._pooled.gap_variances(self._champions, self.rivals, self._noise.variances)
        return np.where(self.known, np.sqrt(variances), np.inf)

    def shortfall(self, within: float) -> Floats:
        """The replicates that each rival's gap still lacks, for noise that the user did not describe."""
        known, lacking = self.known, np.full(len(self.rivals), np.inf)
        one_outcome = self.errors[known] * np.sqrt(self._replicates[known] / 2)
        needed = self._noise.replicates((self.gaps[known] + within) / one_outcome)
        lacking[known] = np.maximum(needed - self._replicates[known] - 1e-6, 0)
        return lacking

    def forecasts(self, within: float) -> tuple[int, Floats, Floats]:
        """The runner-up, and the centre and width of the bet against each active item."""
        second = int(np.where(self.known, self.gaps, np.inf).argmin())
        place = np.searchsorted(self.rivals, self.champion)
        centres = np.insert(self.gaps + within, place, -self.gaps[second])
        errors = np.where(self.known, self.errors, 0.0)
        return (
            int(self.rivals[second]),
            FORECAST_SHARE * centres,
            FORECAST_SHARE * np.insert(errors, place, errors[second]),
        )

    def design(self, needed: Floats, within: float, optimism: float = OPTIMISM) -> tuple[Floats, float]:
        """The weights and the pulls that should earn what each rival's account still owes."""
        noise = self._noise
        reach = np.hypot(self.gaps + within, np.sqrt(optimism) * self.errors)
        # A bet earns gap^2 / (2 variance).
        demands = 2 * needed * (self.errors / reach) ** 2 / self._variances
        relative = np.ones(self._geometry.n_arms)
        if noise.bounds is not None and noise.variances is not None:
            relative = noise.variances / noise.sigma**2
            # The cap on each outcome's risk slows a bet on a gap that is large beside the variance.
            capped = CAP_COST * reach * (noise.bounds[1] - noise.bounds[0]) + noise.sigma**2 / 2
            demands = 2 * needed * np.maximum(noise.sigma**2, capped) / reach**2
        if noise.fewest:
            # Replicates come in steps, since the call for them may pass as the noise is learned.
            growth = np.minimum(1.05 * self.shortfall(within) / self._replicates, REPLICATE_GROWTH)
            demands = np.maximum(demands, growth / self._variances)
        blocked = bool(self._pooled.cells.labelled.any())
        return self._geometry.design(self.champion, self.rivals, demands, relative, blocked)

    @cached_property
    def _replicates(self) -> Floats:
        """The outcomes on each side of a plain difference that would be as well averaged as each gap."""
        return self._pooled.total_weights(self._champions, self.rivals) ** 2 / self._variances / 2

"""Where every variant stands, in the user's own units: the strategy's estimates beside what was observed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.effects import Effect, factor_effects
from fewtrials.record.ledger import Ledger
from fewtrials.record.settings import Settings
from fewtrials.record.sheets import beside
from fewtrials.report.phrases import Units
from fewtrials.search.strategy import Assessment
from fewtrials.space.factor import Level
from fewtrials.space.space import Space


@dataclass(frozen=True, eq=False)
class Standings:
    """Arrays run over the points that the assessment shows."""

    settings: Settings
    space: Space
    assessment: Assessment
    available: Mask
    estimates: Floats
    lows: Floats
    highs: Floats
    counts: Ints  # runs; in a rate study, trials
    observed: Floats
    blocks: tuple[str, ...] = ()  # the labels of those that were named

    @classmethod
    def of(cls, ledger: Ledger) -> "Standings":
        found, sign = ledger.strategy.assess(ledger.history), ledger.settings.sign
        lows, highs = (sign * found.lows, sign * found.highs)[::sign]
        figures = (
            sign * found.means,
            lows,
            highs,
            found.shown.runs.astype(np.int64),
            sign * found.shown.observed,
        )
        return cls(
            ledger.settings, found.shown.space, found, found.shown.available, *figures, tuple(ledger.blocks)
        )

    @property
    def points(self) -> Floats:
        return self.assessment.shown.points

    @property
    def rivals(self) -> Mask:
        return self.assessment.rivals & self.available & ~self._is_leader

    @property
    def beat(self) -> str:
        within = self.settings.first.within
        return f"beat it by more than {self.units.stated_gap(within)}" if within else "beat it"

    def describe(self, place: int) -> dict[str, Level]:
        return self.space.describe(self.points[place])

    def block_name(self, block: int) -> str:
        noun = self.settings.block or "period"
        return f"{noun} {self.blocks[block]}" if block < len(self.blocks) else f"one {noun}"

    def interval(self, place: int) -> tuple[float, float]:
        return float(self.lows[place]), float(self.highs[place])

    @cached_property
    def order(self) -> Ints:
        """The leader, then the others from the best estimate down, then those no longer available."""
        return np.lexsort((-self.assessment.means, ~self.available, ~self._is_leader))

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        found, settings = self.assessment, self.settings
        if found.leader is None or found.posterior is None:
            return ()
        known = self.available & np.isfinite(found.means)
        delta = 1 - settings.confidence
        return factor_effects(
            self.space, self.points[known], found.means[known], found.posterior, settings.sign, delta
        )

    @cached_property
    def units(self) -> Units:
        low, high = self.interval(self.order[0])
        return Units(self.settings.rate is not None, high / 2 - low / 2)

    def written_ranking(self, top: int) -> dict[str, list[str]]:
        """The head of the ranking as text, with no more decimals than the results support."""
        return {
            name: [
                str(value)
                if name in self.space.names or not isinstance(value, float)
                else self.units.value(value)
                for value in values
            ]
            for name, values in self.ranking(top).items()
        }

    def ranking(self, top: int | None = None) -> dict[str, list[Any]]:
        """Points that are forbidden, retired or off the grid are listed only if they have results."""
        rows = self.order[(self.available | (self.counts > 0))[self.order]][:top]
        off_grid = np.arange(len(self.available)) >= self.space.size
        standing = [self._is_leader, off_grid, ~self.available, self.rivals]
        figures = {
            "estimate": self.estimates[rows],
            "low": self.lows[rows],
            "high": self.highs[rows],
            "observed": self.observed[rows],
            "trials" if self.settings.rate else "runs": self.counts[rows],
            "source": np.where(self.counts[rows] > 0, "measured", "never run"),
            "status": np.select(
                [one[rows] for one in standing], ["leader", "off grid", "retired", "rival"], "behind"
            ),
        }
        return beside(
            self.space.columns(self.points[rows]), {name: values.tolist() for name, values in figures.items()}
        )

    @cached_property
    def _is_leader(self) -> Mask:
        return np.asarray(np.arange(len(self.available)) == self.assessment.leader)

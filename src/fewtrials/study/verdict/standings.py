"""Where every candidate stands, in the user's own units: the method's estimates beside what was observed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.study.factors.space import Space
from fewtrials.study.methods.method import Assessment
from fewtrials.study.phrases import Units
from fewtrials.study.record.ledger import Ledger
from fewtrials.study.record.sheets import beside
from fewtrials.study.settings import Settings
from fewtrials.study.verdict.effects import Effect, factor_effects


@dataclass(frozen=True, eq=False)
class Standings:
    settings: Settings
    space: Space
    available: Mask
    assessment: Assessment
    estimates: Floats
    lows: Floats
    highs: Floats
    counts: Ints  # runs; in a rate study, trials
    observed: Floats  # the plain mean of each candidate's outcomes, NaN where it has none

    @classmethod
    def of(cls, ledger: Ledger) -> "Standings":
        assessment, outcomes = ledger.feed.method().assess(), ledger.feed.outcomes()
        sign, size = ledger.settings.sign, len(ledger.space)
        counts = np.bincount(outcomes.candidate, outcomes.trials, size)
        totals = np.bincount(outcomes.candidate, sign * outcomes.total, size)
        lows, highs = (sign * assessment.lows, sign * assessment.highs)[::sign]
        return cls(
            settings=ledger.settings,
            space=ledger.space,
            available=ledger.available,
            assessment=assessment,
            estimates=sign * assessment.means,
            lows=lows,
            highs=highs,
            counts=counts.astype(np.int64),
            observed=totals / np.where(counts > 0, counts, np.nan),
        )

    def interval(self, candidate: int) -> tuple[float, float]:
        return float(self.lows[candidate]), float(self.highs[candidate])

    @cached_property
    def rivals(self) -> Mask:
        return self.assessment.rivals & self.available & ~self._is_leader

    @cached_property
    def order(self) -> Ints:
        """The leader, then the others from the best estimate down, then those no longer available."""
        return np.lexsort((-self.assessment.means, ~self.available, ~self._is_leader))

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        if self.assessment.leader is None:
            return ()
        included = self.available & np.isfinite(self.estimates)
        return factor_effects(self.space, self.estimates, included, self.settings.sign)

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
        """Forbidden and retired candidates are listed only if they have results."""
        rows = self.order[(self.available | (self.counts > 0))[self.order]][:top]
        status = np.select(
            [self._is_leader, ~self.available, self.rivals], ["leader", "retired", "rival"], "behind"
        )
        figures = {
            "estimate": self.estimates,
            "low": self.lows,
            "high": self.highs,
            "observed": self.observed,
            "trials" if self.settings.rate else "runs": self.counts,
            "source": np.where(self.counts > 0, "measured", "never run"),
            "status": status,
        }
        return beside(
            self.space.columns(rows), {name: values[rows].tolist() for name, values in figures.items()}
        )

    @cached_property
    def _is_leader(self) -> Mask:
        leader = self.assessment.leader
        return np.isin(np.arange(len(self.space)), [] if leader is None else [leader])

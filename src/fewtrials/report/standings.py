"""Where every variant stands, in the user's own units: the strategy's estimates beside what was observed."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.effects import Effect, factor_effects
from fewtrials.models.observations import Observations
from fewtrials.record.ledger import Ledger
from fewtrials.record.periods import block_labels
from fewtrials.record.responses import Response
from fewtrials.record.settings import Settings
from fewtrials.record.sheets import Columns
from fewtrials.report.phrases import Units, counted, listed
from fewtrials.search.strategy import Assessment
from fewtrials.space.factor import Level
from fewtrials.space.points import PointIndex
from fewtrials.space.space import Space


@dataclass(frozen=True, eq=False)
class Standings:
    """In one outcome; that of the first objective has the others'. Arrays run over the points shown."""

    settings: Settings
    response: Response
    whole_space: Space  # with the factors that are `across`
    assessment: Assessment
    results: Observations
    others: "list[Standings]" = field(default_factory=list)
    blocks: tuple[str, ...] = ()  # the labels of those that were named
    failed: Observations | None = None

    @classmethod
    def of(cls, ledger: Ledger) -> "Standings":
        settings, history = ledger.settings, ledger.history
        found = ledger.strategy.assess(history)
        others = [
            cls(settings, response, ledger.space, assessed, own.observations)
            for response, assessed, own in zip(
                settings.responses[1:], found.others, history.others, strict=False
            )
        ]
        return cls(
            settings,
            settings.first,
            ledger.space,
            found,
            history.observations,
            others,
            block_labels(ledger),
            history.failed,
        )

    @property
    def outcomes(self) -> "list[Standings]":
        return [self, *self.others]

    @property
    def objectives(self) -> "list[Standings]":
        return [outcome for outcome in self.outcomes if outcome.response.objective and outcome.informed]

    @property
    def lead(self) -> "Standings":
        """The first outcome that is measured."""
        measured = [outcome for outcome in self.outcomes if not outcome.response.known]
        return next((outcome for outcome in measured if outcome.informed), measured[0])

    @property
    def informed(self) -> bool:
        return self.response.known or len(self.results) > 0

    @property
    def trades_off(self) -> bool:
        return sum(response.objective for response in self.settings.responses) > 1

    @property
    def space(self) -> Space:
        return self.assessment.shown.space

    @property
    def points(self) -> Floats:
        return self.assessment.shown.points

    @property
    def available(self) -> Mask:
        return self.assessment.shown.available

    @cached_property
    def estimates(self) -> Floats:
        return self.response.sign * self.assessment.means + 0.0  # never -0

    @cached_property
    def lows(self) -> Floats:
        return self.assessment.lows if self.response.sign > 0 else -self.assessment.highs

    @cached_property
    def highs(self) -> Floats:
        return self.assessment.highs if self.response.sign > 0 else -self.assessment.lows

    @cached_property
    def merits(self) -> Floats:
        """Larger is better."""
        target = self.response.target
        return self.assessment.means if target is None else -np.abs(self.estimates - target)

    @cached_property
    def counts(self) -> Ints:
        """Runs with any of the outcomes; in a rate study, trials."""
        return np.asarray(np.max([one.assessment.shown.runs for one in self.outcomes], axis=0), np.int64)

    @cached_property
    def observed(self) -> Floats:
        return self.response.sign * self.assessment.shown.observed + 0.0

    @cached_property
    def meeting(self) -> Floats:
        """Each one's chance of meeting the limits."""
        return np.ones(len(self.points)) if self.assessment.meeting is None else self.assessment.meeting

    @property
    def front(self) -> Ints:
        found = self.assessment
        return np.flatnonzero(self._is_leader) if found.front is None else found.front

    @property
    def rivals(self) -> Mask:
        return self.assessment.rivals & self.available & ~self._is_leader

    @cached_property
    def margin(self) -> float | None:
        margin = self.assessment.margin
        return margin() if callable(margin) else margin

    @property
    def by_more(self) -> str:
        gaps = [(one.units.stated_gap(one.response.within), one.response) for one in self.objectives]
        told = [f"{gap} in {of.name}" if self.trades_off else gap for gap, of in gaps if of.within]
        return f" by more than {listed(told, 'or')}" if told else ""

    @property
    def beat(self) -> str:
        return f"beat {'the front' if self.trades_off else 'it'}{self.by_more}"

    @property
    def extent(self) -> str:
        whole = self.assessment.shown.whole
        return f"the {counted(int(self.available.sum()), 'variant')}" if whole else "all allowed settings"

    def describe(self, place: int) -> dict[str, Level]:
        return self.space.describe(self.points[place])

    def block_name(self, block: int) -> str:
        noun = self.settings.period or self.settings.block or "period"
        return f"{noun} {self.blocks[block]}" if block < len(self.blocks) else f"one {noun}"

    def interval(self, place: int) -> tuple[float, float]:
        return float(self.lows[place]), float(self.highs[place])

    def mostly_beyond(self, place: int) -> tuple[str, int] | None:
        """Such as <0.5, and how often, if at least half of its results were written so."""
        results, shown = self.results, self.assessment.shown
        if results.side is None or self.settings.across:
            return None
        own = shown.space.find(shown.space.intended(results.points))[results.point] == place
        for side, sign in ((-1, "<"), (1, ">")):
            values = self.response.sign * results.mean[own & (self.response.sign * results.side == side)]
            if len(values) and 2 * len(values) >= shown.runs[place]:
                return f"{sign}{side * (side * values).min():.10g}", len(values)
        return None

    def heading(self, figure: str) -> str:
        """Of a column. With several outcomes, each says whose it is."""
        if len(self.settings.responses) == 1:
            return figure
        return self.response.name if figure == "estimate" else f"{self.response.name} {figure}"

    @cached_property
    def order(self) -> Ints:
        """The front, then the others from the best estimate down, then those that miss a limit."""
        places = np.full(len(self.points), len(self.front))
        places[self.front] = np.arange(len(self.front))
        missing = np.where(self.meeting < 0.5, 1 - self.meeting, 0)
        return np.lexsort((-self.merits, missing, ~self.available, places))

    @cached_property
    def effects(self) -> tuple[Effect, ...]:
        """On the first outcome that is measured."""
        found, sign, space = self.lead.assessment, self.lead.response.sign, self.space
        if self.assessment.leader is None or found.posterior is None:
            return ()
        known = self.available & np.isfinite(found.means)
        points, means = self.points[known], found.means[known]
        if (sample := self.assessment.sample) is not None:
            points, means = sample, found.posterior.link.inverse(found.posterior.mean(sample))
        # A share of a mixture cannot change with the others held.
        shares = self.whole_space.mixture.names if self.whole_space.mixture else []
        varied = [place for place, name in enumerate(space.names) if name not in shares]
        return factor_effects(
            space, points, means, found.posterior, sign, 1 - self.settings.confidence, varied
        )

    @cached_property
    def units(self) -> Units:
        low, high = self.interval(self.order[0] if self.assessment.leader is not None else self._surest)
        return Units(self.response.rate, high / 2 - low / 2)

    def predicted(self, points: Floats) -> Columns:
        """Of every outcome, at variants or at points of the whole space."""
        columns = {}
        for outcome in self.outcomes:
            sign, (estimates, *ends) = outcome.response.sign, outcome._predicted(points)
            for figure, values in zip(("estimate", "low", "high"), (estimates, *ends[::sign]), strict=True):
                columns[outcome.heading(figure)] = (sign * values).tolist()
        return columns

    def ranked(self, among: Mask, most_predicted: int = 0) -> Ints:
        """In their order. Where the variants are not listed, only so many that were never run are kept."""
        rows = self.order[among[self.order]]
        never_run = self.counts[rows] == 0
        return (
            rows
            if self.assessment.shown.whole
            else rows[~never_run | (np.cumsum(never_run) <= most_predicted)]
        )

    def sources(self, rows: Ints) -> np.ndarray:
        failed = np.zeros(len(rows), bool)
        if self.failed is not None and not self.settings.across:
            failed = self.assessment.shown.counts(self.failed)[rows] > 0
        return np.select([self.counts[rows] > 0, failed], ["measured", "failed"], "never run")

    def statuses(self, rows: Ints) -> np.ndarray:
        """The first that applies to each."""
        statuses = {
            "leader": self._is_leader[rows],
            "front": np.isin(rows, self.front),
            "off grid": rows >= self.space.size,
            "retired": ~self.available[rows],
            "rival": self.rivals[rows],
            "misses limit": self.meeting[rows] < 0.5,
        }
        return np.select(list(statuses.values()), list(statuses), "behind")

    def _predicted(self, points: Floats) -> Floats:
        found = self.assessment
        if found.predict is not None:
            return found.predict(points)
        values = np.full((3, len(points)), np.nan)
        if points.shape[1] == self.points.shape[1]:
            if found.posterior is not None:
                mean, variance = found.posterior.predict(points)
                reach = -ndtri((1 - self.settings.confidence) / 2) * np.sqrt(variance)
                values = found.posterior.link.inverse(np.array([mean, mean - reach, mean + reach]))
            places = PointIndex(self.points).find(points)
            values[:, places >= 0] = np.array([found.means, found.lows, found.highs])[:, places[places >= 0]]
        return values

    @property
    def _surest(self) -> int:
        return int(self.assessment.shown.runs.argmax())

    @cached_property
    def _is_leader(self) -> Mask:
        return np.asarray(np.arange(len(self.available)) == self.assessment.leader)

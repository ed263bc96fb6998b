"""The sentences of a verdict that has several outcomes, a target, or a mean across levels to speak of."""

from collections.abc import Iterator

import numpy as np

from fewtrials.report.phrases import chance, counted, listed, variant
from fewtrials.report.rankings import level_table
from fewtrials.report.standings import Standings
from fewtrials.report.wording import Wording


class CampaignWording(Wording):
    @property
    def _limits(self) -> str:
        """Those of the outcomes that have results."""
        informed = (outcome for outcome in self.standings.outcomes if outcome.informed)
        return " and ".join(str(limit) for outcome in informed for limit in outcome.response.limits)

    def _headline(self) -> Iterator[str]:
        standings, settled, limits = self.standings, self.assessment.settled, self._limits
        name = variant(standings.describe(self.leader))
        if standings.meeting[self.leader] < 0.5:
            yield f"Not settled: no variant seems to meet {limits}; {name} comes nearest."
        elif standings.trades_off:
            front = counted(len(standings.front), "trade-off")
            among = f" that meets {limits}" if limits else ""
            yield (
                f"Settled: no variant{among} beats the front of {front}{standings.by_more}."
                if settled
                else f"Not settled: the front has {front} so far."
            )
            yield f"The best of them in {standings.objectives[0].response.name} is {name}."
        elif settled:
            among = f" that meets {limits}" if limits else ""
            yield f"Settled: {name} is {self._claim}{among}{self._aim}."
        else:
            among = f" among those that meet {limits}" if limits else ""
            yield f"Not settled: {name} leads{among}{self._aim}."

    @property
    def _aim(self) -> str:
        first, across = self.settings.first, self.settings.across
        aim = "" if first.target is None else f", aiming at {first.name} = {first.target:.10g}"
        return aim + (f", on average over {listed(across)}" if across else "")

    def _estimate(self) -> Iterator[str]:
        standings = self.standings
        yield from (self._estimate_of(outcome) for outcome in standings.outcomes if outcome.informed)
        if self._limits and standings.meeting[self.leader] >= 0.5:
            meets = chance(standings.meeting[self.leader], self.settings.confidence)
            yield f"The chance that it meets {self._limits} is {meets}."
        if standings.trades_off and len(standings.front) > 1:
            last = int(standings.front[-1])
            name, change = variant(standings.describe(last)), step(standings, self.leader, last)
            yield f"At the front's other end, {name} has {change}."
        yield from self._levels()

    def _levels(self) -> Iterator[str]:
        if self.settings.evaluates:  # single examples' scores say little
            return
        table, across, outcome = level_table(self.standings, 1), self.settings.across, self.standings.lead
        if not table or not np.isfinite(estimates := np.array(table[outcome.heading("estimate")])).all():
            return
        ends = [
            f"{outcome.units.value(estimates[row])} with {variant({x: table[x][row] for x in across})}"
            for row in (int(estimates.argmin()), int(estimates.argmax()))
        ]
        tried = np.count_nonzero(table[outcome.heading("runs")])
        yield (
            f"Its {outcome.response.name} runs from about {ends[0]} to {ends[1]}; it was run with "
            f"{tried:,} of the {len(estimates):,}."
        )

    def _certainty(self) -> Iterator[str]:
        standings, limits, probability = self.standings, self._limits, self.assessment.probability
        if not all(outcome.informed for outcome in standings.outcomes):
            return
        if not (standings.trades_off or limits):
            yield from super()._certainty()
        elif probability is not None and standings.meeting[self.leader] >= 0.5:
            if standings.available.sum() == 1 and standings.assessment.shown.whole:
                yield "It is the only variant."
                return
            claim = f"it meets the limits and is {self._claim} that does"
            if standings.trades_off:
                claim = "the front meets the limits and no variant that does" if limits else "no variant"
                claim += f" beats {'it' if limits else 'the front'}{standings.by_more}"
            yield (
                f"The chance that {claim}, among {standings.extent}, is "
                f"{self._chance(probability)}, by a model fitted to these results, "
                "not by a proof."
            )


def step(standings: Standings, start: int, end: int) -> str:
    """What a move along the front changes, as "3.1 less yield, for 0.20 less cost"."""
    losses: list[str] = []
    gains: list[str] = []
    for outcome in standings.objectives:
        name = outcome.response.name
        units = outcome.units
        change = outcome.estimates[end] - outcome.estimates[start]
        side = gains if outcome.merits[end] > outcome.merits[start] else losses
        if units.gap(abs(change)) != units.gap(0):
            side.append(f"{units.gap(abs(change))} {'more' if change > 0 else 'less'} {name}")
    return ", for ".join(listed(side) for side in (losses, gains) if side) or "nearly the same outcomes"

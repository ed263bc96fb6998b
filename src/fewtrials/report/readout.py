"""A test against a control in plain sentences: ship it, keep the control, or go on."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.record.ledger import Ledger
from fewtrials.report.phrases import counted, listed, percent
from fewtrials.report.readout_tables import Readings, signed_percent
from fewtrials.report.standings import Standings
from fewtrials.report.wording import SUMMARY_LINES, Wording
from fewtrials.search.control.decision import by_risk
from fewtrials.search.reasons import Role, Why

# A lead for which the test would have to grow so many times may well be none.
FAR_OFF = 8
# A lift is over the control's mean in the blocks that a variant shared. Within this part, that is its own.
SAME_BASE = 0.01


class ReadoutWording(Wording):
    def __init__(self, standings: Standings, ledger: Ledger, path: Path | None) -> None:
        super().__init__(standings, ledger, path)
        self.readings = readings = Readings(standings, ledger)
        self.evidence, self.control, self.name = readings.evidence, readings.control, readings.name
        decision, delta = self.evidence.decision, self.evidence.goal.delta
        self.others = decision.available & (np.arange(self.evidence.size) != self.control)
        self.ahead = self.others & decision.beats.holds
        self.safe, self.broken = decision.meets(by_risk) <= delta, decision.breaks(by_risk) <= delta
        # The variant that the sentences are about: the leader, or else the best of the others.
        best = np.lexsort((-self.evidence.differences[0], ~self.others))[0]
        self.focus = int(best) if self.leader == self.control else self.leader
        self.the_control = f"the control ({self.name(self.control)})"

    @property
    def decision(self) -> str:
        if not self.assessment.settled:
            return "go on"
        if self.leader != self.control:
            return "ship"
        close = self.evidence.differences[1] > -self.settings.first.within
        rivals = self.others & ~self.broken
        return "no difference" if rivals.any() and close[rivals].all() else "keep"

    def _findings(self) -> tuple[list[str], list[str]]:
        """The headline is itself the next step, and each part takes one line."""
        if self.assessment.leader is None:
            return super()._findings()
        headline, lift, guardrails, standing = (
            " ".join(part()) for part in (self._headline, self._lift, self._guardrails, self._standing)
        )
        told = [line for line in (headline, lift, guardrails, standing, *self.said(Role.WARNING)) if line]
        return told[:SUMMARY_LINES], [*told[SUMMARY_LINES:], *self._counts()]

    def _headline(self) -> Iterator[str]:
        decision, control, guarded = self.decision, self.the_control, bool(self.broken[self.others].any())
        rival = "variant that meets the guardrails beats it" if guarded else "variant beats it"
        rival += f" by more than {self.within}" if self.settings.first.within else ""
        if decision == "ship":
            verb = "ship" if self.settings.plans_splits else "switch to"
            yield f"Settled: {verb} {self.name(self.leader)}."
            why = f"beats {control}" if self.ahead[self.leader] else f"meets a limit that {control} breaks"
            yield f"It {why}, and no other {rival}." if self.others.sum() > 1 else f"It {why}."
        elif decision == "no difference":
            yield "Settled: no difference that matters."
            breaks = ", or breaks a guardrail" if guarded else ""
            yield f"Every variant is within {self.within} of {control}{breaks}."
        elif decision == "keep":
            yield f"Settled: keep {control}. No {rival}."
        elif self.said(Role.OBJECTION):
            yield "Not settled: these results cannot support a decision."
        elif self._reasons(Why.UNSEEN_OUTCOME):
            yield f"Not settled: {self._next_step()}"
        elif len(winners := np.flatnonzero(self.ahead & self.safe)) and not self.readings.split_in_doubt:
            beat = f"{self._names(winners)} {'beat' if len(winners) > 1 else 'beats'} the control"
            yield f"Not settled: {beat}, but to find the best, go on{self._how_long}."
        else:
            yield f"Not settled: go on{self._how_long}."

    def _lift(self) -> Iterator[str]:
        readings, focus, value = self.readings, self.focus, self.units.value
        difference, low, high = readings.differences[:, focus]
        if not self.others.any() or math.isnan(difference):
            return
        base, opening, gap = self.standings.estimates[self.control], "The", readings.gap
        shared = self.settings.sign * self.evidence.decision.beats.contrast.base.mean[focus]
        if abs(shared - base) > SAME_BASE * abs(base) and value(shared) != value(base):
            base, opening = shared, "Weighed over the traffic that they shared, the"
        told = (
            f"{opening} {readings.outcome} of {self.name(focus)} is {value(base + difference)} against the "
            f"control's {value(base)}: {gap(difference)}{' points' if self.units.rate else ''}"
        )
        if low == -math.inf and high == math.inf:
            yield f"{told}, with too few results for an interval."
            return
        told += f" ({percent(self.settings.confidence)} interval {gap(low)} to {gap(high)})"
        lift, low, high = readings.lifts[:, focus]
        if math.isfinite(lift) and (math.isfinite(low) or math.isfinite(high)):
            told += f", a lift of {signed_percent(lift)} ({signed_percent(low)} to {signed_percent(high)})"
        elif math.isfinite(low) and low != -1:
            told += f", a lift of at least {signed_percent(low)}"
        yield f"{told}."

    def _guardrails(self) -> Iterator[str]:
        for variant in (self.focus, self.control):
            rows = [
                row
                for row in self.readings.checks([variant])
                if variant == self.focus or row.status != "holds"
            ]
            if rows:
                told = "; ".join(
                    f"{row.requirement} {row.verb} ({self.readings.figures(row)})" for row in rows
                )
                yield f"For {'the control' if variant == self.control else self.name(variant)}, {told}."

    def _standing(self) -> Iterator[str]:
        """What keeps the verdict open."""
        yield from (objections := self.said(Role.OBJECTION))
        if objections or self.assessment.settled:
            return
        rivals = np.flatnonzero(self.standings.rivals[: len(self.others)] & self.others)
        if self.others.sum() > 1 and len(rivals):
            leader = "the control" if self.leader == self.control else self.name(self.leader)
            yield f"{self._names(rivals)} may yet {self.standings.beat.replace(' it', f' {leader}', 1)}."
        yield from (waits := self.said(Role.REQUEST, Role.WAIT))
        margin, within = self.standings.margin, self.settings.first.within
        # It is no help to hear that a clear gain, or one beyond all that was seen, could be ignored.
        clear = self.ahead[self.focus] and not self.safe[self.focus]
        seen = np.abs([*self.standings.estimates, *self.readings.differences[0]])
        largest = 1 if self.units.rate else np.nanmax(seen)
        if not waits and not clear and margin is not None and within < margin <= largest:
            yield f"It would be settled now if gains of up to {self.units.gap(margin)} did not matter."

    @property
    def _how_long(self) -> str:
        runs, unit, pace = self.assessment.runs_to_go, self.readings.unit, self.readings.calendar.pace
        if runs is None:
            return ""
        told = counted(runs, f"more {unit}")
        if pace is not None:
            periods = int(float(f"{math.ceil(runs / pace[1]):.2g}"))
            told = f"{counted(periods, f'more {pace[0]}')} ({counted(runs, unit)})"
        far = runs > FAR_OFF * self.standings.counts.sum() and not self.settings.first.within
        return f" for about {told}" + (", or without end if the best are equal" if far else "")

    def _counts(self) -> Iterator[str]:
        failed = f", {self.failed:,} failed" if self.failed else ""
        yield f"{counted(int(self.standings.counts.sum()), self.readings.unit)} counted{failed}."

    def _names(self, variants: Ints) -> str:
        if len(variants) > (3 if len(self.standings.space.factors) == 1 else 1):
            return counted(len(variants), "variant")
        return listed([self.name(one) for one in variants.tolist()])

"""A verdict in plain sentences: a few that decide, then details, then what it assumes."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewtrials.record.ledger import Ledger
from fewtrials.record.runs import State
from fewtrials.remedies import Remedy
from fewtrials.report.phrases import chance, counted, listed, percent, variant
from fewtrials.report.reasons import sentence
from fewtrials.report.receipt import restart_notice
from fewtrials.report.standings import Standings
from fewtrials.rules import PLANS
from fewtrials.search.reasons import Reason, Role, Why
from fewtrials.tables.cells import printable

SUMMARY_LINES = 5
# More would bury the answer; the report shows them all.
EFFECTS_TOLD = 8
# A smaller lift would be written as 0.0%.
LEAST_LIFT = 0.0005


class Paragraphs(NamedTuple):
    summary: tuple[str, ...]
    details: tuple[str, ...]
    assumptions: tuple[str, ...]


class Wording:
    def __init__(self, standings: Standings, ledger: Ledger, path: Path | None) -> None:
        self.standings, self.restarts, self.path = standings, ledger.restarts, path
        self.switched = len(ledger.switched)
        self.pending = int(ledger.runs.count[ledger.runs.pending].sum())
        self.failed = int((ledger.runs.state == State.FAILED).sum())
        self.batch = len(ledger.plans[-1]["point"]) if ledger.plans and not ledger.settings.rate else 0
        self.settings, self.assessment = standings.settings, standings.assessment
        self.leader = self.assessment.leader or 0
        self.units = standings.units
        self.unit = "trial" if self.settings.rate else "run"
        self.within = self.units.stated_gap(self.settings.first.within)

    def said(self, *roles: Role) -> tuple[str, ...]:
        reasons = (reason for role in roles for reason in self.assessment.reasons if reason.role is role)
        told = [printable(sentence(reason, self.standings)) for reason in reasons]
        if self.switched and Role.WARNING in roles:
            told.append(f"{counted(self.switched, 'unit')} had two variants, and only the later counts.")
        return tuple(told)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.said(Role.OBJECTION, Role.WARNING)

    @property
    def check(self) -> str | None:
        return next(iter(self.said(Role.OBJECTION if self.misfit else Role.CHECK)), None)

    @property
    def misfit(self) -> bool:
        """The results contradict the named model."""
        return bool(self._reasons(Why.MISFIT, Why.RATES_MISFIT, Why.SIGMA_TOO_SMALL))

    def _reasons(self, *kinds: Why) -> list[Reason]:
        return [reason for reason in self.assessment.reasons if reason.why in kinds]

    def paragraphs(self) -> Paragraphs:
        return Paragraphs(*(tuple(map(printable, told)) for told in (*self._findings(), self._assumptions())))

    def _findings(self) -> tuple[list[str], list[str]]:
        """The summary and the details. Warnings, then requests, then estimates fill the spare lines."""
        if self.assessment.leader is None:
            headline, certainty, estimates = ["Not settled: no variant leads yet."], [], []
            rest = [*self._counts()]
        else:
            headline, certainty = [*self._headline()], [*self._certainty()]
            estimates = [*self._estimate(), *self._lift()]
            effects = self._slots() if self.settings.rate else self._effects()
            rest = [*self._untried(), *self._rivals(), *effects, *self._counts()]
        notices = [*self.warnings, *(() if self.assessment.settled else self.said(Role.REQUEST))]
        room = SUMMARY_LINES - len(headline) - len(certainty) - 1
        spare = max(room - len(notices), 0)
        summary = [*headline, *estimates[:spare], *certainty, *notices[:room], f"Next: {self._next_step()}"]
        return summary, [*notices[room:], *estimates[spare:], *rest]

    def _next_step(self) -> str:
        assessment, out = self.assessment, counted(self.pending, self.unit)
        if self.misfit:
            how = Remedy.AUTO_IN_FILE.of(shlex.quote(str(self.path))) if self.path else Remedy.AUTO_IN_STUDY
            return f"to go on with all your data, under a model that allows for this, {how}"
        if assessment.settled:
            if self.settings.plans_splits:
                return "give it all of the traffic."
            if not self.standings.trades_off and self._off_target(self.standings):
                return "use it, or allow other settings, since none of these is expected to reach the target."
            choice = "choose among the trade-offs" if len(self.standings.front) > 1 else "use it"
            return f"{choice}; no more runs are needed."
        if self.said(Role.OBJECTION):
            return "see to that, before you go on."
        if unseen := self._reasons(Why.UNSEEN_OUTCOME):
            names = [self.settings.responses[reason.figures["outcome"]].name for reason in unseen]
            return f"add the results of {listed(names)}, for the {self.unit}s so far or for new ones."
        if self.pending:
            step = f"add the results of the {out} still out."
        elif self.standings.counts.any() or self.failed:
            step = (
                "plan the next split of the traffic." if self.settings.plans_splits else "run another batch."
            )
        else:
            step = f"plan the first {self.unit}s, or add results that you already have."
        if assessment.leader is not None and assessment.runs_to_go:
            step += f" Settling should take {self._work(assessment.runs_to_go)}."
        return step

    @property
    def _claim(self) -> str:
        return f"within {self.within} of the best" if self.settings.first.within else "the best"

    def _headline(self) -> Iterator[str]:
        name = variant(self.standings.describe(self.leader))
        yield (
            f"Settled: {name} is {self._claim}." if self.assessment.settled else f"Not settled: {name} leads."
        )

    def _estimate(self) -> Iterator[str]:
        yield self._estimate_of(self.standings)

    def _estimate_of(self, standings: Standings) -> str:
        leader, value, response = self.leader, standings.units.value, standings.response
        (low, high), count = standings.interval(leader), int(standings.assessment.shown.runs[leader])
        if response.known:
            return f"Its {response.name} is {value(standings.estimates[leader])}."
        if self.settings.evaluates and low == high:
            return f"Its mean {response.name} is {value(low)}, over {counted(count, 'example')}."
        if (beyond := standings.mostly_beyond(leader)) is not None:
            written, times = beyond
            return (
                f"Its {response.name} was {written} in {times:,} of its {counted(count, 'run')}. Taking "
                f"those as {written[1:]}, the estimate of {value(standings.estimates[leader])} "
                f"{'overstates' if written[0] == '<' else 'understates'} it."
            )
        interval = (
            f"{percent(self.settings.confidence)} interval {value(low)} to {value(high)}"
            if math.isfinite(high - low)
            else "too few results for an interval"
        )
        if not count:
            observed = "that is a prediction, as it was never run"
        elif response.rate:
            observed = f"it showed {value(standings.observed[leader])} in {counted(count, 'trial')}"
        else:
            verb = "averaged" if count > 1 else "gave"
            observed = f"its {counted(count, 'run')} {verb} {value(standings.observed[leader])}"
        if miss := self._off_target(standings):
            observed += f", so it misses the target by about {standings.units.gap(miss)}"
        outcome = response.name
        if response.rate:
            outcome = "rate" if response.objective else f"rate of {outcome}"
        return f"Its {outcome} is estimated at {value(standings.estimates[leader])} ({interval}); {observed}."

    def _off_target(self, standings: Standings) -> float:
        """By how much, if all of the leader's interval lies further from the target than `within`."""
        (low, high), response = standings.interval(self.leader), standings.response
        if response.target is None or low - response.within <= response.target <= high + response.within:
            return 0.0
        return abs(float(standings.estimates[self.leader]) - response.target)

    def _lift(self) -> Iterator[str]:
        """Against the first variant listed, which by custom is the control, or else against the runner-up."""
        standings = self.standings
        if not self.settings.rate or standings.available.sum() < 2:
            return
        first = int(standings.available.argmax())
        other, role = (
            (first, "the first variant") if first != self.leader else (standings.order[1], "the runner-up")
        )
        base = standings.estimates[other]
        gap = standings.estimates[self.leader] - base
        if not gap >= 0:
            return
        lead, against = self.units.gap(gap), variant(standings.describe(other))
        if lead == self.units.gap(0):
            yield f"It is level with {role} ({against})."
            return
        # Against a variant with no success yet, a lift would be a figure of the prior's making.
        lift = gap / base if base > 0 and standings.observed[other] > 0 else 0
        told = f", an estimated lift of {lift:,.{0 if lift >= 0.1 else 1}%}" if lift >= LEAST_LIFT else ""
        yield f"It is {lead} above {role} ({against}, at {self.units.value(base)}){told}."

    def _certainty(self) -> Iterator[str]:
        assessment = self.assessment
        if self.standings.available.sum() == 1:
            yield "It is the only variant."
        elif assessment.probability is not None:
            yield (
                f"The chance that it is {self._claim} of {self.standings.extent} is "
                f"{self._chance(assessment.probability)}, "
                "by a model fitted to these results, not by a proof."
            )
        elif assessment.settled and assessment.basis == "proof":
            yield (
                "This is proven: under its stated assumptions, "
                f"at most {percent(1 - self.settings.confidence)} of studies end in a wrong verdict."
            )

    def _chance(self, probability: float) -> str:
        """Where the model is sure already, the figure is only as much as caution lets be claimed."""
        cautious = self._reasons(Why.LOOKS, Why.REPEATS, Why.RARE_OUTCOME) and probability >= 0.01
        return ("at least " if cautious else "") + chance(probability, self.settings.confidence)

    def _untried(self) -> Iterator[str]:
        standings = self.standings
        tried = int((standings.available & (standings.counts > 0)).sum())
        untried = int(standings.available.sum()) - tried
        if not standings.assessment.shown.whole:
            yield f"Measured: {counted(tried, 'variant')}; the rest are only predicted."
            return
        if not untried:
            return
        predicted = np.isfinite(standings.estimates[standings.available]).all()
        split = f"Measured: {counted(tried, 'variant')}. "
        lacking = "Without a result" if self.failed else "Never run"
        split += f"{'Only predicted' if predicted else lacking}: {untried:,}."
        if self.assessment.settled and self.settings.model == "auto":
            split += f" None of those is expected to {self.standings.beat},"
            split += " but a lone exception would show only if it were run."
        yield split

    def _rivals(self) -> Iterator[str]:
        assessment, rivals = self.assessment, self.standings.rivals
        if assessment.settled or self.said(Role.OBJECTION):
            return
        if rivals.any() and self.assessment.shown.whole:
            unrun = int((rivals & (self.standings.counts == 0)).sum())
            never_run = f" ({unrun:,} never run)" if unrun else ""
            yield f"{counted(int(rivals.sum()), 'rival')}{never_run} may yet {self.standings.beat}."
        if (margin := self.standings.margin) is not None and self.settings.first.within < margin < math.inf:
            yield f"The results so far put it within {self.units.gap(margin)} of the best."

        yield from self.said(Role.WAIT)

    def _work(self, runs: int) -> str:
        """A range that holds about 4 times in 5, in batches like the user's last."""
        ends = np.array([runs / PLANS.forecast_range, runs * PLANS.forecast_range])
        if self.batch < 2:
            low, high = (math.ceil(float(f"{end:.2g}")) for end in ends)
            return f"{low:,} to {counted(high, 'more ' + self.unit)}"
        low, high = (int(float(f"{end:.2g}")) for end in np.ceil(ends / self.batch))
        return f"{low:,} to {max(high, 2):,} more batches of {self.batch:,}"

    def _effects(self) -> Iterator[str]:
        effects = [effect for effect in self.standings.effects if effect.spread > 0]
        gap, response = self.standings.lead.units.gap, self.standings.lead.response
        on = f" on {response.name}" if len(self.settings.responses) > 1 else ""
        ends = "worst level to best" if response.target is None else "from lowest to highest"
        if len(self.standings.space.factors) > 1 and effects:
            told = (
                f"{effect.factor} {gap(effect.spread)}"
                + (
                    f" +- {gap(effect.interval[1] - effect.spread)}"
                    if math.isfinite(effect.interval[1])
                    else ""
                )
                + f" ({_short(effect.worst)} to {_short(effect.best)})"
                for effect in effects[:EFFECTS_TOLD]
            )
            yield f"Effect of each factor{on} with the others held, {ends}: {'; '.join(told)}."

    def _slots(self) -> Iterator[str]:
        """A slot is closed once no rival differs from the leader in it; a narrow lead is only good enough."""
        standings, space = self.standings, self.standings.space
        if len(space.factors) < 2:
            return
        for position, factor in enumerate(space.factors):
            differs = standings.points[:, position] != standings.points[self.leader, position]
            others = np.flatnonzero(differs & standings.available & np.isfinite(standings.estimates))
            if len(others):
                other = others[standings.estimates[others].argmax()]
                gap = standings.estimates[self.leader] - standings.estimates[other]
                undecided = self.misfit or (standings.rivals & differs).any()
                standing = "good enough" if gap < self.settings.first.within else "decided"
                chosen, second = (standings.describe(one)[factor.name] for one in (self.leader, other))
                yield (
                    f"{factor.name}: {chosen} ({'still open' if undecided else standing}); the best variant "
                    f"with {second} is {self.units.gap(abs(gap))} {'behind' if gap >= 0 else 'ahead'}."
                )

    def _counts(self) -> Iterator[str]:
        results = counted(int(self.standings.counts.sum()), "trial" if self.settings.rate else "result")
        parts = [f"{results} counted"]
        parts += [f"{self.pending:,} pending"] if self.pending else []
        parts += [f"{self.failed:,} failed"] if self.failed else []
        yield f"{', '.join(parts)}."

    def _assumptions(self) -> Iterator[str]:
        if self.restarts and self.settings.model != "auto":
            yield restart_notice(self.restarts[-1])
        yield from self.said(Role.CHECK, Role.ASSUMPTION)


def _short(level: object) -> str:
    return f"{level:.5g}" if isinstance(level, float) else str(level)

"""Plans and verdicts of a test against a control. Its lifts come from each variant's own results."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.checks import MAX_COUNT
from fewtrials.models.outcomes import Rate
from fewtrials.rules import CONTROL, PLANS, VERDICT
from fewtrials.search.control.decision import by_growth, by_risk
from fewtrials.search.control.evidence import Evidence
from fewtrials.search.control.reasons import Readout
from fewtrials.search.control.screen import Screen
from fewtrials.search.control.split import shortfalls
from fewtrials.search.default.looks import EVEN_ODDS
from fewtrials.search.losses import chance_of_losses
from fewtrials.search.reasons import Reason, Role, Why
from fewtrials.search.rounds import draw_counts
from fewtrials.search.strategy import Assessment, Goal, History, Proposal
from fewtrials.space.space import Space

# Unasked, a split covers at least so many visitors for each variant.
LEAST_VISITORS = 500


@dataclass(frozen=True, eq=False)
class ControlAssessment(Assessment):
    evidence: Evidence = field(kw_only=True)


class ControlStrategy:
    def __init__(self, space: Space, goal: Goal) -> None:
        assert goal.control is not None
        self._space, self._goal, self._control = space, goal, goal.control
        self._latest: tuple[History, Evidence, Screen] | None = None

    def propose(self, history: History, batch: int | None, rng: np.random.Generator) -> Proposal:
        found, available = self.assess(history), self._space.available
        evidence, screen = self._judged(history)
        typical = int(np.median(evidence.blocks[1])) if len(evidence.cells) else 0
        batch = batch or min(max(typical, LEAST_VISITORS * min(int(available.sum()), VERDICT.few)), MAX_COUNT)
        shares = self._shares(found, screen, batch, rng)
        counts = draw_counts(shares, batch, rng)
        return Proposal(self._space.candidates, counts[available], shares[available])

    def assess(self, history: History) -> ControlAssessment:
        (evidence, screen), delta = self._judged(history), self._goal.delta
        decision, shown = evidence.decision, evidence.shown
        more = (0, len(shown.points) - evidence.size)
        first, *others = evidence.estimated
        found = ControlAssessment(**vars(replace(first, others=tuple(others))), evidence=evidence)
        if not shown.runs[self._control]:
            return replace(found, reasons=(Readout.NO_CONTROL(),) if shown.runs.any() else ())

        leader, rivals = self._leader(evidence, screen)
        reasons = [*self._objections(evidence, leader)]
        risk = max(float(rivals.max()), float(decision.meets(by_risk)[leader]), EVEN_ODDS if reasons else 0)
        if risk <= delta and history.traffic is not None and (lost := shortfalls(history.traffic)).any():
            # A loss can settle a test before the split's own test is sure of it.
            restored = evidence.restored(lost)
            risk = max(risk, float(screen.lowered(leader, restored.rivals(leader, by_risk)).max()))
            short = leader if lost[leader] else int(lost.argmax())
            if risk > delta:
                reasons.append(Readout.DOUBTFUL_SPLIT(variant=short, part=lost[short]))
        settled = risk <= delta
        borrowed = int((decision.rivals(leader, by_risk) > delta).sum()) if settled else 0
        reasons += [*([] if settled else self._waits(evidence)), *self._assumptions(evidence, borrowed)]
        meeting = _meeting(evidence)
        held = any(reason.role is Role.OBJECTION for reason in reasons)
        return replace(
            found,
            rivals=np.pad((rivals > delta) & screen.in_the_way(leader), more),
            posterior=screen.posterior,
            leader=leader,
            settled=settled,
            probability=1 - min(risk, max(EVEN_ODDS, 1 - 1 / int(self._space.available.sum()))),
            feasible=None if meeting is None else float(meeting[leader]),
            meeting=None if meeting is None else np.pad(meeting, more),
            runs_to_go=0 if settled else None if held else self._runs_to_go(evidence, screen, leader),
            margin=None if settled or held else decision.margin(leader),
            reasons=tuple(reasons),
        )

    def _judged(self, history: History) -> tuple[Evidence, Screen]:
        # A plan brings no results, and the split that it may change is that of later ones.
        if self._latest is None or self._latest[0].observations is not history.observations:
            evidence = Evidence(self._space, self._goal, self._control, history)
            self._latest = history, evidence, Screen(evidence)
        return self._latest[1:]

    def _leader(self, evidence: Evidence, screen: Screen) -> tuple[int, Floats]:
        """The best that is settled, or else the best that seems feasible; and its rivals' risks."""
        decision, control, delta = evidence.decision, self._control, self._goal.delta
        estimates = np.where(decision.seems_feasible, evidence.differences[0], np.nan)
        order = np.lexsort((np.arange(evidence.size) != control, -estimates))
        order = order[np.isfinite(estimates[order])]
        clear = (decision.beats.holds | (decision.breaks(by_risk)[control] <= delta))[order]
        contenders = [*order[clear][: CONTROL.contenders].tolist(), *screen.favoured, control]

        def risks(leader: int) -> Floats:
            return screen.lowered(leader, decision.rivals(leader, by_risk))

        for leader in contenders:
            if decision.meets(by_risk)[leader] <= delta and (rivals := risks(leader)).max() <= delta:
                return leader, rivals
        leader = next(iter([*screen.favoured, *order.tolist(), control]))
        return leader, risks(leader)

    def _shares(
        self, found: ControlAssessment, screen: Screen, batch: int, rng: np.random.Generator
    ) -> Floats:
        """Evenly among those still in the race, unless a model has to pick among many, or to earn."""
        available, leader = self._space.available, found.leader
        even = available / float(available.sum())
        if leader is None or (found.settled and not self._goal.earn):
            shares = even
        elif self._goal.earn or screen.searching:
            shares = screen.shares(batch, rng)
        else:
            shares = found.rivals[: len(available)].astype(np.float64)
            shares[[leader, self._control]] = 1
            shares /= shares.sum()
        if available.sum() > VERDICT.few and not self._goal.earn:
            # It is in every comparison, and this is the share that minimises their summed variance.
            shares = shares.copy()
            beaten = leader is not None and found.evidence.decision.beats.holds[leader]
            due = float(np.linalg.norm(shares)) * (CONTROL.beaten_share if beaten else 1)
            shares[self._control] = max(shares[self._control], due)
        floor = PLANS.even_traffic[self._goal.earn]
        return np.asarray((1 - floor) * shares / shares.sum() + floor * even)

    def _runs_to_go(self, evidence: Evidence, screen: Screen, leader: int) -> int | None:
        if screen.searching and leader != self._control:
            runs = float(screen.runs_to_go or np.inf)
        else:
            growth = min(evidence.decision.distance(one, by_growth) for one in (leader, self._control))
            runs = max(growth - 1, 0.05) * float(evidence.shown.runs.sum())
        runs = max(runs, float(self._space.available.sum()))
        return int(np.ceil(float(f"{runs:.2g}"))) if runs < MAX_COUNT else None

    def _objections(self, evidence: Evidence, leader: int) -> Iterator[Reason]:
        shown, history, available = evidence.shown, evidence.history, self._space.available
        if (evidence.decision.breaks(by_risk) <= self._goal.delta)[available].all():
            yield Why.NONE_FEASIBLE()
        failed, capped = shown.counts(history.failed), shown.counts(history.capped)
        if failed[leader] and chance_of_losses(failed, shown.runs, leader) < VERDICT.loss_level:
            lost = int(failed[leader])
            yield Why.UNEVEN_LOSSES(variant=leader, lost=lost, runs=lost + shown.runs[leader])
        beyond: Mask = (2 * capped >= shown.runs.clip(1)) & shown.available
        if rivals := [one for one in np.flatnonzero(beyond).tolist() if one != leader]:
            yield Why.CAPPED_RIVAL(variant=rivals[0])

    def _waits(self, evidence: Evidence) -> Iterator[Reason]:
        decision, others = evidence.decision, self._space.available.copy()
        others[self._control] = False
        if (apart := others & (decision.beats.contrast.runs == 0)).any():
            yield Readout.NOT_COMPARED(variant=int(apart.argmax()), and_others=int(apart.sum()) - 1)
        for outcome, other in enumerate(evidence.history.others, 1):
            if not len(other.observations):
                yield Why.UNSEEN_OUTCOME(outcome=outcome)
        contrasts = [
            (0, decision.beats.contrast),
            *((one.outcome, one.meets.contrast) for one in decision.guardrails),
        ]
        for outcome, contrast in contrasts:
            unvaried = np.minimum(contrast.own.freedom, contrast.base.freedom) == 0
            if (others & unvaried & (contrast.runs >= 2)).any():
                yield Readout.NO_SPREAD(outcome=outcome)
                break

    def _assumptions(self, evidence: Evidence, borrowed: int) -> Iterator[Reason]:
        if (variant := evidence.covariate_differs) is not None:
            yield Readout.COVARIATE_DIFFERS(variant=variant)
        yield Readout.EVERY_LOOK()
        if len(evidence.blocks[0]) > 1:
            yield Readout.WITHIN_BLOCKS(blocks=len(evidence.blocks[0]))
        if evidence.history.observations.covariate is not None:
            yield Readout.COVARIATE(part=evidence.moments.explained)
        if not isinstance(self._goal.outcome, Rate) and not evidence.decision.beats.contrast.own.curve.any():
            yield Readout.NO_RARER()
        if borrowed:
            yield Why.BORROWED(variants=borrowed)


def _meeting(evidence: Evidence) -> Floats | None:
    """Like the verdict's chance, these allow for repeated looks, so they stay at even odds for long."""
    decision = evidence.decision
    if not decision.guardrails:
        return None
    meets, breaks = (np.minimum(one(by_risk), 0.5) for one in (decision.meets, decision.breaks))
    return np.where(decision.seems_feasible, 1 - meets, np.minimum(breaks, 1 - EVEN_ODDS))

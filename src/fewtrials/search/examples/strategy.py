"""Plans and verdicts where each variant meets each example at most once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.search.betting.accounts import share_of_start
from fewtrials.search.examples.estimates import estimates
from fewtrials.search.examples.race import ExampleRace, ExampleRound
from fewtrials.search.examples.reasons import Graded
from fewtrials.search.examples.schedule import Schedule
from fewtrials.search.examples.scores import TIE
from fewtrials.search.examples.standing import Standing
from fewtrials.search.examples.table import ExampleTable, Gradings
from fewtrials.search.reasons import Reason, Role, Why
from fewtrials.search.strategy import Assessment, Goal, History, Proposal
from fewtrials.space.space import Space


@dataclass(frozen=True, eq=False)
class _Look:
    history: History
    gradings: Gradings
    pending: Mask
    failed: Mask
    standing: Standing


class ExampleStrategy:
    def __init__(self, space: Space, goal: Goal) -> None:
        self._goal, self._table = goal, ExampleTable(space, goal)
        self._last: _Look | None = None
        self._assessed: tuple[_Look, Assessment] | None = None

    def propose(self, history: History, batch: int | None, rng: np.random.Generator) -> Proposal:
        """Fewer than `batch` where no more could help."""
        variants, examples, round = Schedule(self._look(history).standing).plan(batch, rng)
        bets = [round.to_json()] if round else []
        return Proposal(self._table.points(variants, examples), np.ones(len(variants), np.int64), bets=bets)

    def assess(self, history: History) -> Assessment:
        look = self._look(history)
        if self._assessed is None or self._assessed[0] is not look:
            self._assessed = look, self._assessment(look)
        return self._assessed[1]

    def _assessment(self, look: _Look) -> Assessment:
        gradings, standing, places = look.gradings, look.standing, self._table.variants
        means, lows, highs = figures = self._estimates(look)
        rivals = np.zeros(len(means), bool)
        if not gradings.scores.counts[standing.leader]:
            reasons = (*self._objections(look), *self._warnings(look))
            return Assessment(gradings.shown, means, lows, highs, rivals, basis="proof", reasons=reasons)
        rivals[places] = ~standing.claim.beaten
        reasons = (
            *self._objections(look),
            *self._waits(look),
            *self._warnings(look),
            *self._assumptions(look),
        )
        going = not standing.settled and not any(reason.role is Role.OBJECTION for reason in reasons)
        work = max(math.ceil(standing.work.sum()), 1) if going else None
        return Assessment(
            gradings.shown,
            means,
            lows,
            highs,
            rivals,
            leader=int(places[standing.leader]),
            settled=standing.settled,
            basis="proof",
            runs_to_go=0 if standing.settled else work,
            margin=partial(standing.race.margin, standing.leader, gradings.width) if going else None,
            reasons=reasons,
            predict=partial(self._table.predicted, gradings, figures),
        )

    def _delta(self, history: History) -> float:
        return self._goal.delta * share_of_start(history.restarts)

    def _look(self, history: History) -> _Look:
        last, table = self._last, self._table
        if last and last.history is history:
            return last
        unchanged = last and last.history.observations is history.observations
        gradings = last.gradings if last and unchanged else table.gradings(history.observations)
        rounds = [ExampleRound.from_json(record) for record in history.bets]
        race = ExampleRace(gradings.scores, rounds, self._delta(history), self._goal.within / gradings.width)
        pending = table.holding(history.pending) & ~gradings.scores.known
        unanswered = ~(gradings.scores.known | pending)
        failed = table.holding(history.failed) & unanswered
        standing = Standing(race, pending, failed, table.barred & unanswered)
        self._last = _Look(history, gradings, pending, failed, standing)
        return self._last

    def _estimates(self, look: _Look) -> Floats:
        """Of all that are shown, in the outcome's units."""
        gradings, shown = look.gradings, look.gradings.shown
        figures = np.array([shown.observed, *np.outer(gradings.ends, np.ones(len(shown.runs)))])
        scaled = estimates(gradings.scores, gradings.asked, look.standing.forecast.means, self._goal.delta)
        figures[:, self._table.variants] = gradings.low + gradings.width * scaled
        return figures

    def _objections(self, look: _Look) -> Iterator[Reason]:
        standing = look.standing
        if not standing.settled and not look.gradings.scores.bounded:
            yield Graded.UNBOUNDED()
        elif standing.stalled:
            involved = ~standing.claim.beaten | (np.arange(len(self._table.variants)) == standing.leader)
            missing = np.count_nonzero(~look.gradings.scores.known, axis=1) * involved
            yield Graded.STALLED(runs=missing.sum(), variant=int(self._table.variants[missing.argmax()]))
        elif standing.blocked:
            worst = int(np.where(standing.failing, standing.streaks, 0).argmax())
            yield Graded.FAILING(runs=standing.streaks[worst], variant=int(self._table.variants[worst]))

    def _waits(self, look: _Look) -> Iterator[Reason]:
        standing, scores = look.standing, look.gradings.scores
        if standing.settled:
            return
        if waiting := int((~standing.set_aside & ~standing.contested).sum()):
            yield Graded.LEADER_ALONE(variants=waiting)
        if imported := np.count_nonzero(scores.known & ~look.gradings.asked & ~standing.race.drawn):
            yield Graded.IMPORTED(runs=imported)
        if look.pending.any():
            yield Graded.AWAITED()

    def _warnings(self, look: _Look) -> Iterator[Reason]:
        barred = self._table.barred & ~look.gradings.scores.known
        for why, cells in ((Graded.FAILED, look.failed), (Graded.BARRED, barred)):
            if cells.any():
                counts = np.count_nonzero(cells, axis=1)
                yield why(
                    runs=counts.sum(), most=counts.max(), variant=int(self._table.variants[counts.argmax()])
                )
        if look.gradings.regraded:
            yield Graded.REGRADED(runs=look.gradings.regraded)
        if look.gradings.strays:
            yield Graded.STRAYS(runs=look.gradings.strays)

    def _assumptions(self, look: _Look) -> Iterator[Reason]:
        standing, scores = look.standing, look.gradings.scores
        full = scores.counts == scores.examples
        if standing.settled and full[standing.leader]:
            gaps = np.abs(scores.sums - scores.sums[standing.leader]) / scores.examples
            if tied := int((full & (gaps <= TIE)).sum()) - 1:
                yield Graded.TIED(variants=tied)
        exact = standing.race.surely_beaten(standing.leader).all()
        yield (Graded.EXACT if exact else Graded.THESE_EXAMPLES)(examples=scores.examples)
        if self._goal.outcome.bounds is None and scores.bounded and not full.all():
            yield Why.BINARY()

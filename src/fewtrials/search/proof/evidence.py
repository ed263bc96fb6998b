"""Hands a study's history to its search, such that the timing and the order of the rows change nothing."""

from collections.abc import Hashable, Iterator

import numpy as np

from fewtrials.arrays import Floats, grouped_positions
from fewtrials.models.observations import UNPLANNED, Cells, Observations, numbered
from fewtrials.models.tally import Tally
from fewtrials.search.betting.planning import BettingPlan
from fewtrials.search.proof.checks import ModelCheck
from fewtrials.search.proof.search import StudySearch
from fewtrials.search.rounds import Piece
from fewtrials.search.strategy import Goal, History


class ProofEvidence:
    """`catch_up` takes observations whose points are the search's arms, and tells it what is new in them."""

    def __init__(self, arms: Floats, goal: Goal, restarts: int) -> None:
        self.search = StudySearch(arms, goal, restarts)
        self.check = ModelCheck(self.search)
        self._blocked = goal.blocked or goal.outcome.traffic
        self._through = self._bets = self._imported = 0
        self._periods = np.zeros((0, 3), np.int64)

    def catch_up(self, history: History, results: Observations, lost: Observations) -> bool:
        """False where results have joined a period that was already bet on, so that it must all be redone."""
        imported = results.arrival <= history.started if self.search.traffic else results.round == UNPLANNED
        if not self.search.traffic:
            self._tell_rounds(history, results, lost)
        elif not self._tell_periods(results.take(imported), results.take(~imported)):
            return False
        if imported.sum() != self._imported or self.search.sigma == 0:
            self._imported = int(imported.sum())
            self.check.test_imported(self._cells(results.take(imported)))
        return True

    def _tell_rounds(self, history: History, results: Observations, lost: Observations) -> None:
        """A round closes on what had arrived with its last run, however the history is cut into calls."""
        search = self.search
        for record in history.bets[self._bets :]:
            search.accept(Piece.from_json(record, BettingPlan, len(search.arms)))
        self._bets = len(history.bets)
        latest = np.zeros(len(search.rounds) + 1, np.int64)  # the last is for the unplanned
        for rows in (results, lost):
            np.maximum.at(latest, rows.round, rows.arrival)
        results, lost = (rows.take(rows.arrival > self._through) for rows in (results, lost))
        for stop in np.unique(latest[latest > self._through]).tolist():
            due, given_up = (
                rows.take((self._through < rows.arrival) & (rows.arrival <= stop)) for rows in (results, lost)
            )
            for block, tally in self._tallies(due.take(due.round == UNPLANNED)):
                search.inform(tally, block=block)
            # The oldest round goes last, so that whichever rounds close have seen all of this.
            for number in np.setdiff1d(np.r_[due.round, given_up.round], [UNPLANNED])[::-1].tolist():
                for block, tally in self._tallies(due.take(due.round == number)):
                    search.tell(tally, round=number, block=block)
                if (given_up.round == number).any():
                    arms = given_up.point[given_up.round == number]
                    search.give_up(np.bincount(arms, minlength=len(search.arms)), round=number)
            self.check.catch_up()
            self._through = stop

    def _tell_periods(self, earlier: Observations, counts: Observations) -> bool:
        """A round is a block's counts, each arm's from the first table that has any; then the second."""
        if not self._through:
            self._through = 1
            for block, tally in self._tallies(earlier):
                self.search.inform(tally, block=block)
        if not len(counts):
            return True
        cell = numbered(counts.block * len(self.search.arms) + counts.point)[1]
        tables, table = numbered(counts.arrival)
        pairs, pair = numbered(cell * len(tables) + table)
        turn = (np.arange(len(pairs)) - np.searchsorted(pairs // len(tables), pairs // len(tables)))[pair]
        keys, period = numbered(counts.block * (turn.max() + 1) + turn)
        latest = np.zeros(len(keys), np.int64)
        np.maximum.at(latest, period, counts.arrival)
        order = np.argsort(latest, kind="stable")
        periods = np.column_stack([keys // (turn.max() + 1), latest, np.bincount(period)])[order]
        if not np.array_equal(periods[: len(self._periods)], self._periods):
            return False
        rows = grouped_positions(period)
        for number in order[len(self._periods) :].tolist():
            ((block, tally),) = self._tallies(counts.take(rows[number]))
            self.search.receive_period(tally, block)
            self.check.catch_up()
        self._periods = periods
        return True

    def _tallies(self, rows: Observations) -> Iterator[tuple[Hashable, Tally]]:
        for group in grouped_positions(rows.block):
            part = rows.take(group)
            yield int(part.block[0]) if self._blocked else None, part.tally(part.point, len(self.search.arms))

    def _cells(self, rows: Observations) -> Cells | None:
        return rows.cells(labelled=self._blocked) if len(rows) else None

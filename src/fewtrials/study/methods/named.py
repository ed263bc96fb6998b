"""A study under a model that the user named: BestArm's proof, and a check that the model holds."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.tally import Tally
from fewtrials.search.betting.cells import Cells
from fewtrials.search.betting.comparisons import Comparison
from fewtrials.search.betting.geometry import geometry_of
from fewtrials.search.betting.planning import BettingPlan
from fewtrials.search.rates.periods import periods
from fewtrials.search.rounds import Blocks, Piece, apportion
from fewtrials.study.factors.terms import model_matrix
from fewtrials.study.methods.method import UNPLANNED, Assessment, Outcomes, Proposal, Setup
from fewtrials.study.methods.named_check import ModelCheck
from fewtrials.study.methods.named_report import assumptions, intervals
from fewtrials.study.methods.named_search import NamedSearch
from fewtrials.study.methods.named_traffic import Traffic
from fewtrials.threads import one_blas_thread

# Trials for each variant in a rate study's first split, when the user names no number.
FIRST_TRIALS = 500


class NamedMethod:
    @one_blas_thread
    def __init__(self, setup: Setup) -> None:
        self._setup, self._size = setup, len(setup.space)
        self._available = np.flatnonzero(setup.available)
        rows = model_matrix(setup.space, setup.model)
        self._search = NamedSearch(rows if setup.available.all() else rows[self._available], setup)
        self._geometry = self._search.geometry if setup.available.all() else geometry_of(rows)
        self._check = ModelCheck(self._search, setup)
        self._seen = Blocks()  # by candidate, the unavailable ones included
        self._traffic = Traffic(self._search, setup.blocked)
        # For each plan, its rounds and the runs of each that are still out.
        self._awaited: dict[int, list[tuple[int, Ints]]] = defaultdict(list)
        earlier = setup.earlier
        if setup.rate and not setup.blocked and len(earlier):
            earlier = replace(earlier, block=periods(earlier.block, earlier.candidate, earlier.trials))
        self._steer(earlier)

    @one_blas_thread
    def propose(self, runs: int | None, pending: Ints, rng: np.random.Generator) -> Proposal:
        if self._setup.rate:
            shares = self._search.traffic(not self._check.contradicted, rng)
            rounds = self._search.rounds
            usual = int(rounds[-1].counts.sum()) if rounds else FIRST_TRIALS * len(shares)
            return Proposal(self._spread(apportion(shares, runs or usual)), self._spread(shares))
        pieces = self._search.pieces(runs, self._check.sufficient, rng)
        counts = self._spread(np.sum([piece.pulls for piece in pieces], axis=0))
        plan = pieces[-1].plan or self._search.rounds[pieces[-1].round].plan
        design = self._spread(plan.design) if self._setup.goal == "earn" else None
        return Proposal(counts, design, {"pieces": [piece.to_json() for piece in pieces]})

    def planned(self, plan: int, counts: Ints, memo: dict[str, Any]) -> None:
        for record in memo.get("pieces", ()):
            piece = Piece.from_json(record, BettingPlan, len(self._available))
            self._search.accept(piece)
            self._awaited[plan].append((piece.round, piece.pulls.copy()))

    @one_blas_thread
    def observed(self, outcomes: Outcomes) -> None:
        if self._setup.rate:
            for block, tally in self._tallies(outcomes):
                self._seen.add(tally, self._traffic.add(self._narrow(tally), block))
        else:
            # A sheet may span two rounds. If it comes back sorted, the first must not get the best results.
            rng = np.random.default_rng([self._setup.seed, self._search.samples])
            outcomes = outcomes.take(rng.permutation(len(outcomes)))
            rounds = np.array(
                [self._claim(*row) for row in zip(outcomes.plan, outcomes.candidate, strict=True)]
            )
            self._steer(outcomes.take(rounds == UNPLANNED))
            for number in np.unique(rounds[rounds != UNPLANNED]):
                for block, tally in self._tallies(outcomes.take(rounds == number)):
                    self._seen.add(tally, block)
                    self._search.tell(self._narrow(tally), round=number, block=block)
        self._check.catch_up()

    @one_blas_thread
    def failed(self, plan: int, counts: Ints) -> None:
        lost = counts[self._available]
        for number, out in self._awaited[plan]:
            taken = np.minimum(lost, out)
            self._search.give_up(taken, round=number)
            out -= taken
            lost = lost - taken
        self._check.catch_up()

    @one_blas_thread
    def assess(self) -> Assessment:
        search, check = self._search, self._check
        pooled = self._geometry.compare(Cells.of(self._seen)) if self._seen else None
        means, lows, highs = intervals(pooled, search.noise, self._setup)
        leader = self._leader(pooled, means)
        settled = leader is not None and search.settled and check.sufficient and not check.contradicted
        in_progress = leader is not None and not settled and not check.contradicted
        runs_to_go, margin = search.work_left() if in_progress else (0 if settled else None, None)
        outcomes = sum(int(tally.counts.sum()) for tally in self._seen.values())
        return Assessment(
            leader=leader,
            settled=settled,
            basis=search.basis if search.noise.proven or search.settled else "model",
            probability=None,
            means=means,
            lows=lows,
            highs=highs,
            rivals=self._rivals(leader, settled),
            runs_to_go=runs_to_go,
            margin=margin,
            assumptions=tuple(assumptions(search, self._setup, outcomes)),
            check=check.sentence(),
            contradicted=check.contradicted,
        )

    def _leader(self, pooled: Comparison | None, means: Floats) -> int | None:
        search = self._search
        standing = [search.best] if search.settled else search.active
        among = self._available if self._check.contradicted else self._available[standing]
        among = among[np.isfinite(means[among])]
        return pooled.leader(among) if pooled and len(among) else None

    def _rivals(self, leader: int | None, settled: bool) -> Mask:
        rivals = np.zeros(self._size, bool)
        if leader is not None and not (self._search.settled or self._check.contradicted):
            rivals[self._available[self._search.rivals(int(np.searchsorted(self._available, leader)))]] = True
        elif not settled:  # no drop stands on a model that is unchecked or contradicted
            rivals[self._available[self._available != leader]] = True
        return rivals

    def _claim(self, plan: int, candidate: int) -> int:
        """The round that a result answers, which then awaits one run fewer."""
        arm = np.searchsorted(self._available, candidate)
        for number, out in self._awaited.get(plan, ()) if self._setup.available[candidate] else ():
            if out[arm]:
                out[arm] -= 1
                return number
        return UNPLANNED

    def _tallies(self, outcomes: Outcomes) -> Iterator[tuple[Hashable, Tally]]:
        for block in np.unique(outcomes.block).tolist():
            rows = outcomes.take(outcomes.block == block)
            if self._setup.rate:
                trials, wins = (
                    np.bincount(rows.candidate, column, self._size) for column in (rows.trials, rows.total)
                )
                rates = wins / np.maximum(trials, 1)
                yield block, Tally(trials, rates, wins * (1 - rates))
            else:
                yield block if self._setup.blocked else None, Tally.of(rows.candidate, rows.total, self._size)

    def _steer(self, outcomes: Outcomes) -> None:
        """Results that were not planned are no evidence for the leader, but may tell against the model."""
        blocks = Blocks()
        for block, tally in self._tallies(outcomes):
            self._seen.add(tally, block)
            blocks.add(self._narrow(tally), block)
        for block, tally in blocks.items():
            self._search.inform(tally, block=block)
        if blocks:
            self._check.add(blocks)

    def _narrow(self, tally: Tally) -> Tally:
        return Tally(*(column[self._available] for column in (tally.counts, tally.means, tally.scatter)))

    def _spread(self, values: np.ndarray) -> np.ndarray:
        spread = np.zeros(self._size, values.dtype)
        spread[self._available] = values
        return spread

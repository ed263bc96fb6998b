"""What a proof assumes, held against the results: the model, and that runs are lost at random."""

from fewtrials.models.observations import Cells
from fewtrials.search.betting.lack_of_fit import Finding, LackOfFit
from fewtrials.search.proof.search import StudySearch
from fewtrials.search.reasons import Reason, Why
from fewtrials.search.rounds import Blocks

# A study does not settle before the model has faced this many comparisons, where it has so many to spare.
FEWEST_COMPARISONS = 6
# A day of traffic says little, so periods are tested together, once they add this share to those before.
TRAFFIC_GROWTH = 0.5
# Results that were not planned are tested as one batch, at this level.
IMPORTED_LEVEL = 0.01


class ModelCheck:
    def __init__(self, search: StudySearch) -> None:
        self._search = search
        self._planned = LackOfFit(search.geometry, search.sigma)
        self._imported = LackOfFit(search.geometry, search.sigma)
        self._batch = Blocks()  # results that wait until there are enough to test
        self._rounds = self._tested = 0

    @property
    def fault(self) -> Finding | None:
        worst = self._imported.worst
        if worst and worst.chance < IMPORTED_LEVEL:
            return worst
        return self._planned.worst if self._planned.contradicted else None

    @property
    def sufficient(self) -> bool:
        """Counts of successes need far more results for a check than for a verdict, so they do not wait."""
        search = self._search
        counts = search.traffic or (search.bounds is None and search.noise.kind == "bounded")
        return counts or self._comparisons >= min(FEWEST_COMPARISONS, search.spare)

    def catch_up(self) -> None:
        """Tests the rounds that have closed since the last call."""
        search = self._search
        for round in search.rounds[self._rounds :]:
            if not round.closed or search.sigma == 0 or not (search.spare or search.sigma is not None):
                break
            self._rounds += 1
            for block, tally in round.blocks.items():
                self._batch.add(tally, block)
            size = sum(int(tally.counts.sum()) for tally in self._batch.values())
            if not size or (search.traffic and size < TRAFFIC_GROWTH * self._tested):
                continue
            if self._planned.add(Cells.of(self._batch), irregular=self._irregular):
                self._batch, self._tested = Blocks(), self._tested + size

    def test_imported(self, cells: Cells | None) -> None:
        """Without noise there is no chance to allow for, so then all results are tested together."""
        search = self._search
        cells = search.cells if search.sigma == 0 else cells
        self._imported = LackOfFit(search.geometry, search.sigma)
        if cells and (search.spare or search.sigma is not None):
            self._imported.add(cells, irregular=self._irregular, alone=True)

    def reasons(self) -> list[Reason]:
        if fault := self.fault:
            if self._search.traffic:
                return [Why.RATES_MISFIT(errors=fault.misfit / fault.noise)]
            why = Why.SIGMA_TOO_SMALL if fault.claim == "sigma" else Why.MISFIT
            return [why(misfit=fault.misfit, noise=fault.noise)]
        if not self._search.spare:
            return []
        checked = self._comparisons and self.sufficient
        return [Why.CHECKED(comparisons=self._comparisons) if checked else Why.UNCHECKED()]

    @property
    def _comparisons(self) -> int:
        return self._planned.freedom + self._imported.freedom

    @property
    def _irregular(self) -> bool:
        return not self._search.traffic and self._search.noise.kind != "gaussian"

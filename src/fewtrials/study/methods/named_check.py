"""The check on a named model: which results form a batch for the lack-of-fit test, and what it has found."""

from fewtrials.search.betting.cells import Cells
from fewtrials.search.betting.lack_of_fit import LackOfFit
from fewtrials.search.rounds import Blocks
from fewtrials.study.methods.method import Setup
from fewtrials.study.methods.named_search import NamedSearch
from fewtrials.study.phrases import counted

# A study does not settle before the model has faced this many comparisons, where it has so many to spare.
FEWEST_COMPARISONS = 6
# A day of traffic says little, so periods are tested together, once they add this share to those before.
TRAFFIC_GROWTH = 0.5


class ModelCheck:
    def __init__(self, search: NamedSearch, setup: Setup) -> None:
        self._search, self._setup = search, setup
        self._test = LackOfFit(search.geometry, search.sigma)
        self._batch = Blocks()  # results that wait until there are enough to test
        self._rounds = self._tested = 0

    @property
    def contradicted(self) -> bool:
        return self._test.contradicted

    @property
    def sufficient(self) -> bool:
        """Counts of successes need far more results for a check than for a verdict, so they do not wait."""
        counts = self._setup.rate or (self._search.bounds is None and self._search.noise.kind == "bounded")
        return counts or self._test.freedom >= min(FEWEST_COMPARISONS, self._search.spare)

    def catch_up(self) -> None:
        """Test the rounds that have closed since the last call."""
        if self._search.sigma == 0:
            self.add(Blocks())
        for round in self._search.rounds[self._rounds :]:
            if round.closed:
                self._rounds += 1
                self.add(round.blocks)

    def sentence(self) -> str | None:
        test, model = self._test, f"the model {self._setup.model!r}"
        if test.contradicted and (worst := test.worst):
            if self._setup.rate:
                return (
                    f"The rates contradict {model}, by {worst.misfit / worst.noise:.1f} standard errors each."
                )
            if worst.claim == "sigma":
                return (
                    f"The results contradict the stated sigma of {worst.noise:g}: repeated runs scatter by "
                    f"about {worst.misfit:.3g}. Raise sigma, or leave it out."
                )
            return (
                f"The results contradict {model}: they miss it by about {worst.misfit:.3g}, "
                f"where the noise is {worst.noise:.3g}."
            )
        if not self._search.spare:
            return None
        if not test.freedom or not self.sufficient:
            return f"Too few results so far could show a fault in {model}."
        return f"A check found no fault in {model}, in {counted(test.freedom, 'comparison')} with it."

    def add(self, blocks: Blocks) -> None:
        if self._search.sigma == 0:
            self._test_all()
        elif self._search.spare or self._search.sigma is not None:
            self._test_batch(blocks)

    def _test_batch(self, blocks: Blocks) -> None:
        for block, tally in blocks.items():
            self._batch.add(tally, block)
        size = sum(int(tally.counts.sum()) for tally in self._batch.values())
        if not size or (self._setup.rate and size < TRAFFIC_GROWTH * self._tested):
            return
        if self._test.add(
            Cells.of(self._batch), irregular=not self._setup.rate and self._search.noise.kind != "gaussian"
        ):
            self._batch, self._tested = Blocks(), self._tested + size

    def _test_all(self) -> None:
        """Without noise there is no chance to allow for, so all results are tested together."""
        self._test = LackOfFit(self._search.geometry, 0.0)
        if cells := self._search.cells:
            self._test.add(cells)

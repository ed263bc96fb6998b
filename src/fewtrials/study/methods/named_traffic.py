"""A rate study's counts, as the rounds of its search. Real traffic never matches a plan."""

from collections.abc import Hashable

from fewtrials.models.tally import Tally
from fewtrials.study.methods.named_search import NamedSearch


class Traffic:
    """A period is one block of one table. Tables of a single variant are gathered until they compare."""

    def __init__(self, search: NamedSearch, blocked: bool) -> None:
        self._search, self._blocked = search, blocked
        self._period = Tally.empty(len(search.arms))
        self._label: Hashable = None

    def add(self, tally: Tally, block: Hashable) -> Hashable:
        """Returns the block that the counts fall in: where the user names none, their period."""
        present, arriving = self._period.counts > 0, tally.counts > 0
        if block != self._label if self._blocked else present.sum() > 1 and (present & arriving).any():
            self._end_period()
        self._label = block if self._blocked else ("period", len(self._search.rounds))
        self._period += tally
        if arriving.sum() > 1 or self._period.counts[self._search.active].all():
            self._end_period()
        return self._label

    def _end_period(self) -> None:
        if self._period.counts.any():
            self._search.receive_period(self._period, self._label)
            self._period = Tally.empty(len(self._period))

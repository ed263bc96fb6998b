"""Every reward that a policy has seen: the newest one by one, the rest in summary."""

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_whole
from fewtrials.online.inputs import State
from fewtrials.online.lineage import Forks, Lineage
from fewtrials.online.summary import Compaction, RewardSummary

# Rewards held singly. More would spread the cost of summarising thinner, and make a saved state larger.
BUFFER = 1024


class RewardHistory:
    """Fits read `summary`, which no save or load disturbs. The lineage holds the same rewards by writer."""

    def __init__(self, width: int, half_life: float | None, compact: Compaction) -> None:
        self.count = 0
        self._half_life = half_life
        self._compact = compact
        self._older = RewardSummary.empty(width)
        self._groups: list[int] = []
        self._rewards: list[float] = []
        self._rows = np.empty((BUFFER, width))
        self._lineage = Lineage(RewardSummary.empty(width))
        self._credited = 0  # the count up to which the lineage is complete
        self._writer = ""
        self._forks = -1  # as when the writer started; -1 before it has

    def add(self, group: int, row: Floats, reward: float) -> int:
        """Gives the new count."""
        if self._forks != Forks.count:
            self._start_writer()
        place = len(self._groups)
        if place == BUFFER:
            self._keep(self._compact(self.summary()))
            place = 0
        self._rows[place] = row
        self._groups.append(group)
        self._rewards.append(reward)
        self.count += 1
        return self.count

    def add_many(self, groups: Ints, rows: Floats, rewards: Floats, refitted: Compaction) -> None:
        """`refitted` fits to all rewards, and gives them compacted."""
        if self._forks != Forks.count:
            self._start_writer()
        news = self._weighted(groups, rows, rewards.copy())  # they may be the caller's own array
        whole = self._followed_by(self.summary(), news)
        self.count += len(news)
        self._keep(refitted(whole), news)

    def merge(self, others: list[Lineage], refitted: Compaction) -> None:
        lineage = self.lineage()
        for other in others:
            lineage = lineage.merged(other)
        self._lineage, whole = lineage, lineage.total()
        self.count = self._credited = sum(lineage.counts.values())
        self._forks = -1  # the others may have pooled this writer, which then must not grow
        self._keep(refitted(whole))

    def recode(self, matrix: Floats) -> None:
        rows, used = np.empty((BUFFER, matrix.shape[1])), len(self._groups)
        rows[:used] = self._rows[:used] @ matrix
        self._rows = rows
        self._older = self._older.recoded(matrix)
        self._lineage = self._lineage.recoded(matrix)

    def summary(self) -> RewardSummary:
        return self._followed_by(self._older, self._buffered())

    def lineage(self) -> Lineage:
        """A copy, complete up to the latest reward."""
        self._credit()
        return Lineage(self._lineage.pool, dict(self._lineage.parts), dict(self._lineage.counts))

    def _buffered(self) -> RewardSummary:
        rows = self._rows[: len(self._groups)].copy()
        return self._weighted(np.array(self._groups, dtype=np.int64), rows, np.array(self._rewards))

    def _weighted(self, groups: Ints, rows: Floats, rewards: Floats) -> RewardSummary:
        ages = np.arange(len(rewards))[::-1]
        weights = 0.5 ** (ages / self._half_life) if self._half_life else np.ones(len(rewards))
        return RewardSummary.of(groups, rows, rewards, weights)

    def _followed_by(self, older: RewardSummary, news: RewardSummary) -> RewardSummary:
        return (older.faded(0.5 ** (len(news) / self._half_life)) if self._half_life else older) + news

    def _keep(self, whole: RewardSummary, news: RewardSummary | None = None) -> None:
        """Empty the buffer. `whole` holds everything, which includes the buffer and then `news`."""
        if self._credited:
            self._credit(news)
        self._older, self._groups, self._rewards = whole, [], []

    def _credit(self, news: RewardSummary | None = None) -> None:
        """Until this is first needed there is one writer, whose part is the whole and needs no upkeep."""
        if self._half_life or self._credited == self.count:  # a policy that forgets cannot merge
            return
        latest = self._buffered() if news is None else self._buffered() + news
        count = self.count - self._credited
        rewards = latest[np.arange(-count, 0)] if self._credited else self._older + latest
        self._lineage.credit(self._writer, rewards, count, self._compact)
        self._credited = self.count

    def claim(self, writer: str) -> None:
        """All rewards so far, and to come, are this writer's: for copies that all read one log."""
        self._lineage, self._credited = Lineage(RewardSummary.empty(self._rows.shape[1])), 0
        self._writer, self._forks = writer, Forks.count

    def _start_writer(self) -> None:
        self._credit()
        self._writer, self._forks = self._lineage.start_writer(self._compact), Forks.count

    def to_dict(self) -> State:
        return {
            "count": self.count,
            "older": self._older.to_dict(),
            "newest": self._buffered().to_dict(),
            "lineage": self.lineage().to_dict(),
        }

    def restore(self, state: State) -> None:
        width = self._rows.shape[1]
        newest = RewardSummary.from_dict(state["newest"], width)
        self.count = self._credited = as_whole(state["count"], "count", at_least=0)
        self._older = RewardSummary.from_dict(state["older"], width)
        self._groups, self._rewards = newest.groups.tolist(), newest.means.tolist()
        self._rows[: len(newest)] = newest.rows
        self._lineage = Lineage.from_dict(state["lineage"], width)

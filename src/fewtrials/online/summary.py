"""Any number of rewards in a table of bounded size.

A row is [1, features]. Rewards for equal rows share one line. When lines grow too many, the least repeated
are folded into a triangle with the same sums of squares and products, which for a linear model loses nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import TypeAlias

import numpy as np
from scipy.linalg.lapack import dgeqrf

from fewtrials.arrays import Floats, Ints, Mask, grouped_positions
from fewtrials.checks import as_counts
from fewtrials.online.inputs import State, read_floats


@dataclass(frozen=True, eq=False)
class RewardSummary:
    groups: Ints  # whose parameter each line informs: an arm's, or 0 where all arms share one
    rows: Floats
    weights: Floats  # the number of rewards, less what has been forgotten
    means: Floats
    scatter: Floats
    folded: Mask  # a line of a triangle, not a row that was ever pulled

    @classmethod
    def of(cls, groups: Ints, rows: Floats, rewards: Floats, weights: Floats) -> "RewardSummary":
        return cls(groups, rows, weights, rewards, np.zeros(len(rows)), np.zeros(len(rows), dtype=bool))

    @classmethod
    def empty(cls, width: int) -> "RewardSummary":
        return cls.of(np.zeros(0, dtype=np.int64), np.zeros((0, width)), np.zeros(0), np.zeros(0))

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, lines: Ints | Mask) -> "RewardSummary":
        return RewardSummary(*(getattr(self, name)[lines] for name in _COLUMNS))

    def __add__(self, other: "RewardSummary") -> "RewardSummary":
        if not len(self):
            return other
        return RewardSummary(
            *(np.concatenate([getattr(self, name), getattr(other, name)]) for name in _COLUMNS)
        )

    def faded(self, factor: float) -> "RewardSummary":
        return replace(self, weights=self.weights * factor, scatter=self.scatter * factor)

    def recoded(self, matrix: Floats) -> "RewardSummary":
        """Folded lines too, since sums of squares and products follow any linear map."""
        return replace(self, rows=self.rows @ matrix)

    def by_group(self) -> Iterator[tuple[int, Ints]]:
        return ((int(self.groups[lines[0]]), lines) for lines in grouped_positions(self.groups))

    def distinct(self) -> "RewardSummary":
        """With equal rows on one line, in the order of their latest reward."""
        live = self if self.weights.all() else self[self.weights > 0]
        last, line = distinct_rows(np.column_stack([live.groups, live.folded, live.rows]))
        if len(last) == len(live):
            return live
        weights = np.asarray(np.bincount(line, live.weights), dtype=np.float64)
        # Deviations from one of the line's own means keep their digits when all lie near 1e9.
        deviations = live.means - live.means[last][line]
        shifts = np.bincount(line, live.weights * deviations) / weights
        scatter = np.bincount(line, live.scatter + live.weights * (deviations - shifts[line]) ** 2)
        kept = live[last]
        return replace(kept, weights=weights, means=kept.means + shifts, scatter=scatter.astype(np.float64))

    def triangles(self, n_groups: int) -> Floats:
        """For each group, an upper triangle R with R'R = the sum of vv' over its v = [row, reward]."""
        size = self.rows.shape[1] + 1
        table = np.column_stack([self.rows, self.means]) * np.sqrt(self.weights)[:, None]
        triangles = np.zeros((n_groups, size, size))
        for group, lines in self.by_group():  # on small groups, dgeqrf costs half of NumPy's QR
            triangles[group, : len(lines)] = dgeqrf(table[lines])[0][:size]
        triangles = np.triu(triangles)
        scatter = np.bincount(self.groups, self.scatter, n_groups)
        triangles[:, -1, -1] = np.sqrt(triangles[:, -1, -1] ** 2 + scatter)
        return triangles

    def compacted(
        self, limit: int, gaussian: Callable[["RewardSummary"], "RewardSummary"]
    ) -> "RewardSummary":
        """With at most `limit` unfolded lines. `gaussian` turns lines into what least squares can sum."""
        lines = self.distinct() if limit else self
        pulled = np.flatnonzero(~lines.folded)
        if len(pulled) <= limit:
            return lines
        kept = np.zeros(len(lines), dtype=bool)
        kept[pulled[np.argsort(lines.weights[pulled], kind="stable")[len(pulled) - limit // 2 :]]] = True
        rest = gaussian(lines[~kept])
        triangles = rest.triangles(int(rest.groups.max()) + 1)
        groups, places = np.nonzero(triangles.any(axis=2))
        table = triangles[groups, places]
        folded = RewardSummary.of(groups, table[:, :-1], table[:, -1], np.ones(len(groups)))
        return replace(folded, folded=~folded.folded) + lines[kept]

    def to_dict(self) -> State:
        return {name: getattr(self, name).tolist() for name in _COLUMNS}

    @classmethod
    def from_dict(cls, state: State, width: int) -> "RewardSummary":
        groups = as_counts(state["groups"], "groups")
        weights, means, scatter, folded = (
            read_floats(state, name, len(groups)) for name in ("weights", "means", "scatter", "folded")
        )
        return cls(
            groups, read_floats(state, "rows", len(groups), width), weights, means, scatter, folded > 0
        )


Compaction: TypeAlias = Callable[[RewardSummary], RewardSummary]
_COLUMNS = tuple(field.name for field in fields(RewardSummary))


def distinct_rows(rows: Floats) -> tuple[Ints, Ints]:
    """Where each distinct row last stands, in rising order, and for every row its place in that list."""
    rows = np.ascontiguousarray(rows[::-1])
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, from_end, kinds = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(-from_end)
    return len(rows) - 1 - from_end[order], np.argsort(order)[kinds[::-1]]

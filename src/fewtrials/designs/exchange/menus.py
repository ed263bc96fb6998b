"""Every run's moves, kept with the change that each makes to the run's row."""

from functools import cached_property
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.exchange.moves import Coordinates, Moves
from fewtrials.linalg import BLOCK_VALUES

# Keeping only the columns that a move changes pays if it leaves out this many, and keeps under this share.
LEAST_SKIPPED, MOST_KEPT = 40, 0.4


class Menus:
    """Arrays run over walkers, runs and moves. Single precision is enough to rank moves, and quicker."""

    def __init__(self, goal: ExchangeGoal, moves: Moves, points: Floats, rng: np.random.Generator) -> None:
        self._goal, self._moves, self._rng = goal, moves, rng
        self._columns = _changed_columns(goal, moves)
        shape, narrow = (*points.shape[:2], len(moves.kinds)), self._columns is not None
        self.changes = np.empty((*shape, width_of(goal, moves)), np.float32)
        self.barred, self.keys = np.empty(shape, bool), np.empty(shape)
        self._targets = np.empty(shape if narrow else (*shape, points.shape[2]))
        self.key = rng.standard_normal(points.shape[2])  # two points with the same product with it are equal
        walkers, runs = np.indices(shape[:2]).reshape(2, -1)
        step = max(40 * BLOCK_VALUES // (shape[2] * goal.rank), 1)
        for start in range(0, len(runs), step):
            at = walkers[start : start + step], runs[start : start + step]
            self.renew(at, points[at], goal.rows(points[at]))

    def renew(self, at: tuple[Ints, Ints], points: Floats, rows: Floats) -> None:
        """For the runs that are now at these points."""
        targets, allowed = self._moves.around(points, self._rng)
        self.barred[at] = ~allowed | (targets == points[:, None]).all(axis=2)
        if not self._goal.replicates:
            self.keys[at] = targets @ self.key
        reached = self._goal.rows(targets)
        if self._columns is None:
            self._targets[at], self.changes[at] = targets, reached - rows[:, None]
        else:
            each = np.arange(len(self._columns))
            self._targets[at] = targets[:, each, self._moves.kinds]
            self.changes[at] = reached[:, each[:, None], self._columns] - rows[:, self._columns]

    def targets(self, at: tuple[Ints, Ints], entries: Ints, points: Floats) -> Floats:
        """Where these entries of their menus take the runs."""
        targets: Floats = self._targets[(*at, entries)]
        if self._columns is None:
            return targets
        changed = np.arange(points.shape[1]) == self._moves.kinds[entries, None]
        return np.where(changed, targets[:, None], points)

    def forms(self, changes: Any, matrices: Floats) -> Any:
        """d' A d for each of some `changes` d, with a matrix A for each walker."""
        if self._columns is None:
            flat = changes.reshape(len(changes), -1, changes.shape[3])
            images = (flat @ matrices.astype(np.float32)).reshape(changes.shape)
        else:
            cells, places = self._cells
            parts = (
                matrices.reshape(len(matrices), -1)
                .take(cells, axis=1)
                .astype(np.float32)
                .take(places, axis=1)
            )
            images = (changes.swapaxes(1, 2) @ parts).swapaxes(1, 2)
        return np.einsum("wrkp,wrkp->wrk", images, changes)

    def products(self, changes: Any, vectors: Floats) -> Any:
        """d' v, with a vector v for each run."""
        single = vectors.astype(np.float32)
        if self._columns is None:
            return (changes @ single[..., None])[..., 0]
        return np.einsum("wrkp,wrkp->wrk", changes, single[:, :, self._columns])

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        """Of a flattened matrix, those that each factor's moves need; and each move's place among these."""
        assert self._columns is not None
        _, firsts, places = np.unique(self._moves.kinds, return_index=True, return_inverse=True)
        columns = self._columns[firsts]
        return columns[:, :, None] * self._goal.rank + columns[:, None], places


def _changed_columns(goal: ExchangeGoal, moves: Moves) -> Ints | None:
    """For each move, some columns that include all that it changes; None where those are too many."""
    if goal.uses is None or not isinstance(moves, Coordinates):
        return None
    changed: Mask = goal.uses[moves.kinds]
    width = int(changed.sum(axis=1).max(initial=1))
    if width > min(goal.rank - LEAST_SKIPPED, MOST_KEPT * goal.rank):
        return None
    return np.argsort(~changed, axis=1, kind="stable")[:, :width]


def width_of(goal: ExchangeGoal, moves: Moves) -> int:
    """How many columns are kept of each change."""
    columns = _changed_columns(goal, moves)
    return goal.rank if columns is None else columns.shape[1]

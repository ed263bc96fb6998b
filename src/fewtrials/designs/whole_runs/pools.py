"""The candidates that one leg of a search may use: all the arms, or the most promising of very many."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.problem import Problem
from fewtrials.designs.whole_runs.swaps import Reals, measure, rank_swaps
from fewtrials.linalg import blocks, largest, squared_norms

# Up to WHOLE_POOL arms are all searched at once. Of more, a scan picks about POOL_SIZE for each leg.
WHOLE_POOL, POOL_SIZE = 4_096, 2_048
# A scan seeks replacements for at most this many runs of each design.
SCANNED_RUNS = 128
# It passes over arms under this share of the least sensitive run. Lower keeps more for the leg's later steps.
HOPEFUL = 0.8
# Swaps scored at a time: enough to hide Python's overhead, few enough to stay in cache.
CACHED_SWAPS = 135_000
# Added to the information, as a share of the longest row's, so that any design can be inverted.
RIDGE = 1e-9


@dataclass(frozen=True, eq=False)
class SwapPool:
    """Candidates for the runs that may move. A design is a row of positions here, one for each such run."""

    members: Ints  # the arms, ascending
    rows: Floats
    fixed: Floats  # the information of all other runs
    factor: Floats | None  # of a trace; None for a determinant
    closed: Mask  # candidates that may take no run
    replicates: bool

    @cached_property
    def columns(self) -> Reals:
        return np.ascontiguousarray(self.rows.T, dtype=np.float32)

    @cached_property
    def _ridge(self) -> Floats:
        return np.eye(len(self.fixed)) * RIDGE * float(squared_norms(self.rows).max())

    def inverse(self, designs: Ints) -> Floats:
        rows = self.rows[designs]
        return np.asarray(np.linalg.inv(rows.mT @ rows + self.fixed + self._ridge))

    def log_loss(self, inverse: Floats) -> Floats:
        if self.factor is None:
            return np.asarray(np.linalg.slogdet(inverse)[1])
        traces: Floats = np.einsum("bij,ij->b", inverse @ self.factor, self.factor)
        return np.log(np.abs(traces))

    def barred(self, designs: Ints) -> Mask:
        barred = np.tile(self.closed, (len(designs), 1))
        if not self.replicates:
            np.put_along_axis(barred, designs, True, axis=1)
        return barred

    def complete(self, kept: Ints, count: int, rng: np.random.Generator) -> Ints:
        """`count` more runs for each design, drawn one by one from where it knows least."""
        inverse, barred, each = self.inverse(kept), self.barred(kept), np.arange(len(kept))
        leverage = np.einsum("bji,ji->bj", self.rows @ inverse, self.rows)
        added = np.empty((len(kept), count), dtype=np.int64)
        for place in range(count):
            chosen = np.where(barred, -np.inf, leverage * rng.random(barred.shape)).argmax(axis=1)
            added[:, place], barred[each, chosen] = chosen, not self.replicates
            probes = np.einsum("bij,bj->bi", inverse, self.rows[chosen])
            probes /= np.sqrt(1 + np.abs(leverage[each, chosen]))[:, None]
            inverse -= probes[:, :, None] * probes[:, None]
            leverage -= (probes @ self.rows.T) ** 2
        return np.hstack([kept, added])


class SwapPools:
    """Makes the pool for each leg. The `held` counts stay as they are."""

    def __init__(
        self, problem: Problem, held: Ints, factor: Floats | None, replicates: bool, rng: np.random.Generator
    ) -> None:
        self._problem, self._factor, self._replicates, self._rng = problem, factor, replicates, rng
        self._fixed = information(problem, held)
        self._closed = (held > 0) & (not replicates)

    def around(self, designs: Ints, scanned: int) -> SwapPool:
        """For designs given as rows of arms. Among very many arms, it suits the first `scanned`."""
        if self._problem.size <= WHOLE_POOL:
            return self._whole
        return self._pool(np.union1d(designs, self._promising(designs[:scanned])))

    def _pool(self, members: Ints) -> SwapPool:
        rows = self._problem.rows(members)
        return SwapPool(members, rows, self._fixed, self._factor, self._closed[members], self._replicates)

    @cached_property
    def _whole(self) -> SwapPool:
        return self._pool(np.arange(self._problem.size))

    @cached_property
    def _shuffled(self) -> tuple[Ints, Reals]:
        """In a random order, the best of each block are a fair sample of the best of all."""
        order = self._rng.permutation(np.flatnonzero(~self._closed))
        columns = np.empty((self._problem.rank, len(order)), dtype=np.float32)
        for block in blocks(len(order), len(columns)):
            columns[:, block] = self._problem.rows(order[block]).T
        return order, columns

    def _promising(self, designs: Ints) -> Ints:
        """The most sensitive arms of all, and the best replacements for each run."""
        order, columns = self._shuffled
        members, places = np.unique(designs, return_inverse=True)
        current = self._pool(members)
        inverse = current.inverse(places)
        measured = [measure(columns[:, block], inverse, self._factor) for block in blocks(*columns.T.shape)]
        leverage, sensitivity = map(np.hstack, zip(*measured, strict=True))
        if not self._replicates:
            sensitivity[:, np.isin(order, members)] = -np.inf
        sensitive = np.concatenate([largest(row, POOL_SIZE // (4 * len(designs))) for row in sensitivity])

        # The loss is convex, so only an arm more sensitive than a run can gain by replacing it.
        floor = np.take_along_axis(measure(current.columns, inverse, self._factor)[1], places, 1).min(axis=1)
        hopeful = (sensitivity >= HOPEFUL * floor[:, None]).any(axis=0)
        hopeful[sensitive] = True
        leaving = current.rows[self._rng.permuted(places, axis=1)[:, :SCANNED_RUNS]]
        best = self._replacements(leaving, inverse, np.flatnonzero(hopeful), leverage, sensitivity)
        return np.concatenate([order[sensitive], order[best]])

    def _replacements(
        self, leaving: Floats, inverse: Floats, hopeful: Ints, leverage: Reals, sensitivity: Reals
    ) -> Ints:
        """For each leaving run, the winners of the blocks in which its best swaps lie."""
        runs = leaving.shape[0] * leaving.shape[1]
        wanted = max(POOL_SIZE // runs, 1)
        width = max(1, min(CACHED_SWAPS // runs, len(hopeful) // wanted))
        winners, scores = [], []
        for block in np.split(hopeful, range(width, len(hopeful), width)):
            candidates = (values.take(block, axis=1) for values in (self._shuffled[1], leverage, sensitivity))
            ranked = rank_swaps(leaving, inverse, self._factor, *candidates)[0].reshape(runs, -1)
            top = ranked.argmax(axis=1)
            winners.append(block[top])
            scores.append(ranked[np.arange(runs), top])
        return np.take_along_axis(np.array(winners), np.argsort(scores, axis=0)[-wanted:], axis=0).ravel()


def information(problem: Problem, counts: Ints) -> Floats:
    """X'X of the earlier runs and these, in whitened coordinates."""
    used = np.flatnonzero(counts)
    rows: Floats = np.vstack([problem.have, problem.rows(used) * np.sqrt(counts[used])[:, None]])
    return rows.T @ rows

"""The search for whole runs under a determinant or a trace: legs of tabu search, with restarts."""

import math
from collections.abc import Iterator
from itertools import cycle

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.designs.problem import Problem
from fewtrials.designs.whole_runs.pools import POOL_SIZE, SCANNED_RUNS, WHOLE_POOL, SwapPools, information
from fewtrials.designs.whole_runs.tabu import OFFERED, walk
from fewtrials.linalg import largest

# A leg has this many steps for each run, within limits. Longer legs dig deeper; shorter restart sooner.
STEPS_A_RUN, LEAST_STEPS, MOST_STEPS = 2, 12, 200
# Legs in each walk, over and over. Short walks try more starts, and long ones get out of a wide basin.
WALK_LEGS = (1,) * 10 + (10,) * 4
# Walkers are added while a leg stays within this much arithmetic, some 25 ms, and they still share overhead.
LEG_WORK, MAX_WALKERS = 500_000_000, 24
# Scoring a swap costs a product of `rank` terms, and about this many more.
SWAP_WORK = 24
# A walker starts again after PATIENCE walks that each lower its log loss by less than STALLED.
PATIENCE, STALLED = 2, 1e-8
# It then draws one of these shares of its runs afresh: a few stay near a good design, all find other kinds.
REDRAWN_SHARES, MOST_REDRAWN = (0.2, 0.2, 0.3, 1.0), 100
# Past this many runs, most of the first design is held as it is.
FREE_RUNS = 1_000


def search(
    problem: Problem,
    first: Ints,
    factor: Floats | None,
    replicates: bool,
    rng: np.random.Generator,
    *,
    deep: bool = False,
) -> Iterator[Iterator[Ints]]:
    """Leg after leg without end, the counts that each walker has reached, from the best down.

    If `deep`, some walks go on for several legs, each of which gives the counts that it ends with.
    """
    held = _held_counts(problem, first, replicates)
    pools = SwapPools(problem, held, factor, replicates, rng)
    free = np.repeat(np.arange(problem.size), first - held)
    walkers, scanned, steps = _leg_size(problem, len(free))
    designs = np.tile(free, (walkers, 1))
    losses, idle = np.full(len(designs), np.inf), np.full(len(designs), PATIENCE)
    idle[0] = 0  # one walker sets out from the first design
    pool, share = pools.around(designs, 1), 1.0
    # A pool suits only the designs that it was chosen for, so it is no place for a long walk.
    deep = deep and problem.size <= WHOLE_POOL
    for legs in cycle(WALK_LEGS if deep else [1]):
        starts, stalled = np.searchsorted(pool.members, designs), idle >= PATIENCE
        if stalled.any():
            count = min(math.ceil(share * len(free)), MOST_REDRAWN)
            starts[stalled] = pool.complete(rng.permuted(starts[stalled], axis=1)[:, count:], count, rng)
        ends = walk(pool, starts, legs * steps, rng)
        reached = pool.log_loss(pool.inverse(ends))
        idle = np.where(stalled | (reached < losses - STALLED), 0, idle + 1)
        designs, losses = pool.members[ends], reached
        ranked = designs[np.argsort(losses)]
        for _ in range(legs):
            yield (held + np.bincount(runs, minlength=problem.size) for runs in ranked)
        pool, share = pools.around(ranked, scanned), rng.choice(REDRAWN_SHARES)


def _held_counts(problem: Problem, first: Ints, replicates: bool) -> Ints:
    """Of many runs, only the last two on each arm are worth moving; without replicates, the least useful."""
    free = max(FREE_RUNS, 4 * problem.rank)
    if first.sum() <= free:
        return np.zeros_like(first)
    if replicates:
        return np.maximum(first - 2, 0)
    held, used = first.copy(), np.flatnonzero(first)
    rows = problem.rows(used)
    leverage = np.einsum("ij,ij->i", rows @ np.linalg.inv(information(problem, first)), rows)
    held[used[largest(-leverage, free)]] = 0
    return held


def _leg_size(problem: Problem, runs: int) -> tuple[int, int, int]:
    """The walkers, how many of them get a scan of all the arms, and steps enough to be worth that scan."""
    whole = problem.size <= WHOLE_POOL
    step_swaps = OFFERED * (problem.size if whole else POOL_SIZE)
    scan_swaps = 0 if whole else problem.size * min(runs, SCANNED_RUNS)
    steps = min(max(STEPS_A_RUN * runs, LEAST_STEPS, scan_swaps // step_swaps), MOST_STEPS)
    affordable = LEG_WORK // (problem.rank + SWAP_WORK)
    walkers = min(max(affordable // (steps * step_swaps), 1), MAX_WALKERS)
    return walkers, max(affordable // (steps * step_swaps + scan_swaps), 1), steps

"""Runs that share a setting, where replicates are not allowed."""

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.designs.exchange.moves import Moves
from fewtrials.space.points import distinct
from fewtrials.space.space import Space

# The steps: so many for each run, up to a limit.
STEPS_A_RUN, MOST_STEPS = 15, 1_000


def separated(space: Space, moves: Moves, design: Floats, rng: np.random.Generator) -> Floats:
    """Each run that repeats another takes short steps at random, until it has a setting of its own."""
    design, (lows, highs) = design.copy(), space.ends
    for _ in range(min(STEPS_A_RUN * len(design), MOST_STEPS)):
        firsts = np.unique(distinct(design)[1], return_index=True)[1]
        if not len(repeats := np.setdiff1d(np.arange(len(design)), firsts)):
            break
        menus, allowed = moves.around(design[repeats], rng)
        lengths = (np.abs(menus - design[repeats, None]) / np.where(highs > lows, highs - lows, 1)).sum(
            axis=2
        )
        lengths = np.where(allowed & (lengths > 0), lengths * rng.random(lengths.shape), np.inf)
        moving = lengths.min(axis=1) < np.inf
        design[repeats[moving]] = menus[moving, lengths[moving].argmin(axis=1)]
    return design

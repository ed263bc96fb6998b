"""Each item's chance of being the best, for a search that must also earn."""

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.linalg import largest
from fewtrials.search.betting.comparisons import Comparison

# The shares are right to about 1 / sqrt(draws). Only the likeliest items are drawn.
DRAWS = 4_000
CONTENDERS = 256


def chances_of_best(pooled: Comparison, sigma: float, n_items: int, rng: np.random.Generator) -> Floats:
    """Under a flat prior. An item that the outcomes say nothing of gets an even share."""
    items = np.arange(n_items)
    gaps, variances = pooled.gaps(np.full(n_items, pooled.leader(items)), items)
    known = np.flatnonzero(np.isfinite(variances))
    drawn = known[largest(3 * sigma * np.sqrt(variances[known]) - gaps[known], CONTENDERS)]
    winners = drawn[(sigma * pooled.errors(drawn, DRAWS, rng) - gaps[drawn]).argmax(axis=1)]
    chances = np.full(n_items, 1 / n_items)
    chances[known] = np.bincount(winners, minlength=n_items)[known] / DRAWS * len(known) / n_items
    return chances

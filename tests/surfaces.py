"""Made-up responses over a grid of factors."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fewtrials.arrays import Floats, Ints


def made_up_yields(codes: Ints, numeric: Sequence[bool], rng: np.random.Generator) -> Floats:
    """Yields from 0 to 100, from main effects, a sweet spot in each numeric factor, and effects of pairs."""
    sizes = codes.max(axis=0) + 1
    score = np.zeros(len(codes))
    for levels, size, ordered in zip(codes.T, sizes, numeric, strict=True):
        effects = -3 * (np.linspace(0, 1, size) - rng.random()) ** 2 if ordered else rng.normal(0, 0.6, size)
        score += effects[levels]
    for first, second in combinations(range(len(sizes)), 2):
        score += rng.normal(0, 0.12, (sizes[first], sizes[second]))[codes[:, first], codes[:, second]]
    yields: Floats = 100 / (1 + np.exp(1 - score + score.mean()))
    return yields

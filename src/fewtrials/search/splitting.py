"""Parts of a tally, which does not say which of an arm's outcomes came first."""

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.models.tally import Tally


def weighted_part(tally: Tally, counts: Ints) -> Tally:
    """All of each arm's outcomes, weighed as `counts` of them: the average of all subsets of that size."""
    return Tally(counts, tally.means, tally.scatter * (counts / np.maximum(tally.counts, 1)))


def gaussian_parts(tally: Tally, counts: Ints, rng: np.random.Generator) -> tuple[Tally, Tally]:
    """`counts` outcomes and the rest. If the noise is Gaussian, they are as if tallied separately.

    Gaussian residuals point in a uniform direction, whatever their size. So the scatter is shared between the
    two parts, and the step from one's mean to the other's, as independent chi-squares would share it.
    """
    sizes = np.array([counts, tally.counts - counts])
    divided = sizes.all(axis=0)
    step = rng.standard_normal(len(counts)) * divided
    squares = np.where(divided, 2 * rng.standard_gamma((sizes - 1).clip(0) / 2), sizes > 0)
    total = step**2 + squares.sum(axis=0)
    unit = tally.scatter / np.where(total > 0, total, 1)
    shifts = step * np.sqrt(unit * sizes[::-1] / np.maximum(sizes * tally.counts.astype(float), 1))
    return (
        Tally(sizes[0], tally.means + shifts[0], unit * squares[0]),
        Tally(sizes[1], tally.means - shifts[1], unit * squares[1]),
    )

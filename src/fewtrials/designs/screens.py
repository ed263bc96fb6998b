"""Orthogonal two-level designs: columns of Hadamard matrices, chosen for the least aberration."""

from collections.abc import Iterator
from math import isqrt

import numpy as np
from scipy.linalg import circulant

from fewtrials.arrays import Floats

# The greedy choice of columns starts again while its arithmetic stays within this, up to MOST_STARTS times.
WORK, MOST_STARTS = 8_000_000, 24
PASSES = 3
# Past this many runs, any columns will do.
MOST_COMPARED_RUNS = 256


def hadamard_matrices(order: int) -> list[Floats]:
    """By doubling and by Paley's two constructions, which between them give every order up to 48."""
    if order == 1:
        return [np.ones((1, 1))]
    if order != 2 and order % 4:
        return []
    found = [np.kron([[1, 1], [1, -1]], half) for half in hadamard_matrices(order // 2)]
    if order > 8 and _is_prime(order - 1):
        found.append(_conference(order - 1) + np.eye(order))
    if order > 12 and order % 8 == 4 and _is_prime(order // 2 - 1):
        core = _conference(order // 2 - 1)
        found.append(np.kron(core, [[1, 1], [1, -1]]) + np.kron(np.eye(order // 2), [[1, -1], [-1, -1]]))
    return [np.asarray(matrix * matrix[:, :1], dtype=np.float64) for matrix in found]


def screens(runs: int, factors: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Designs of -1 and 1 whose columns are balanced and orthogonal."""
    # A design followed by its mirror image keeps every main effect clear of every product of two.
    halves = hadamard_matrices(runs // 2) if 2 * factors <= runs and not runs % 2 else []
    mirrored = [np.vstack([half, -half]) for half in halves]
    plain = [matrix[:, 1:] for matrix in hadamard_matrices(runs)] if factors < runs else []
    if runs <= MOST_COMPARED_RUNS:
        yield from (_least_aberration(columns, factors, rng) for columns in plain + mirrored)
    elif mirrored or plain:
        # The last is Paley's, if there is one, in which no product of columns is wholly another column.
        yield rng.choice((mirrored or plain)[-1], factors, replace=False, axis=1)


def _least_aberration(columns: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The powers of X X' sum to the aliasing among three, four and five factors (Xu, 2003)."""
    tries = min(max(WORK // (count * len(columns) ** 2 * columns.shape[1]), 1), MOST_STARTS)
    # A wholly greedy start always falls into the same family, so the later ones begin with random columns.
    designs = [_exchanged(rng.permutation(columns, axis=1), count, turn % count) for turn in range(tries)]
    return min(designs, key=lambda design: [((design @ design.T) ** power).sum() for power in (3, 4, 5)])


def _exchanged(columns: Floats, count: int, given: int) -> Floats:
    """Adds the best columns to the `given` first until there are enough, then offers each place again."""
    chosen, gram = list(range(given)), columns[:, :given] @ columns[:, :given].T
    for _ in range(count * (PASSES if len(columns) <= 64 else 1)):
        if len(chosen) == count:
            gram -= np.outer(leaving := columns[:, chosen.pop(0)], leaving)
        square = gram * gram
        costs = [
            np.einsum("ij,ij->j", x @ columns, columns) for x in (square * square, square * gram, square)
        ]
        taken = np.isin(np.arange(columns.shape[1]), chosen)
        chosen.append(int(np.lexsort([*costs, taken])[0]))
        gram += np.outer(columns[:, chosen[-1]], columns[:, chosen[-1]])
    return columns[:, chosen]


def _conference(prime: int) -> Floats:
    """Orthogonal rows with a zero diagonal, from the squares modulo a prime."""
    signs = np.where(np.isin(np.arange(prime), np.arange(1, prime) ** 2 % prime), 1.0, -1.0)
    signs[0] = 0
    edge = np.ones((1, prime))
    return np.block([[np.zeros((1, 1)), edge], [signs[-1] * edge.T, circulant(signs)]])


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, isqrt(number) + 1))

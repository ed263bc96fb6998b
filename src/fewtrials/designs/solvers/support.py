"""The same information, or more, on at most rank (rank + 1) / 2 arms."""

import numpy as np
from scipy.linalg import blas, lapack

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms


def thin(rows: Floats, weights: Floats) -> Floats:
    """Carathéodory's reduction: trade arms for others whose x x' add up to the same, at no more weight."""
    limit = rows.shape[1] * (rows.shape[1] + 1) // 2
    support = weights.nonzero()[0]
    if len(support) <= limit:
        return weights
    # Work on a few bases' worth at a time, so that the cost grows with the support and not with its square.
    weights, batch = weights.copy(), max(3 * limit, 100)
    support = support[np.argsort(weights[support])]
    while len(support) > limit:
        chosen, waiting = support[:batch], support[batch:]
        weights[chosen] = _reduced(rows[chosen], weights[chosen], limit)
        support = np.concatenate([chosen[weights[chosen] > 0], waiting])
    return weights / float(weights.sum())


def _reduced(rows: Floats, weights: Floats, limit: int) -> Floats:
    sizes = squared_norms(rows)
    masses = weights * sizes  # the weights that rows of length 1 would need
    # Pivoting on the Gram matrix of the x x' picks a basis; a mild tilt has it prefer the heavy arms.
    tilt = (masses / masses.max() + 1e-4) ** 0.25
    tilted = rows * np.sqrt(tilt / sizes)[:, None]
    factor, order, rank, _ = lapack.dpstrf(np.square(tilted @ tilted.T.copy()).T, tol=1e-14, lower=True)
    rank = min(rank, limit)
    basis, others = np.split(order.astype(np.int64) - 1, [rank])
    # Column j is the combination of the basis that has the x x' of the j-th other arm.
    tableau = lapack.dtrtrs(factor[:rank, :rank], factor[rank:, :rank].T, lower=True, trans=1)[0]
    tableau *= tilt[basis, None] / tilt[others]
    basis, held = _eliminate(tableau, basis, others, masses, 1 / sizes)
    reduced = np.zeros(len(rows))
    reduced[basis] = np.where(held > 1e-15 * held.max(), held, 0) / sizes[basis]
    return reduced


def _eliminate(
    tableau: Floats, basis: Ints, others: Ints, masses: Floats, prices: Floats
) -> tuple[Ints, Floats]:
    """Simplex pivots, each of which empties one arm. Returns the last basis and its masses."""
    held, held_prices = masses[basis], prices[basis]
    for column in reversed(range(len(others))):
        arm, exchange = others[column], tableau[:, column]
        # Move mass out of this arm, unless moving it in lowers the total weight.
        outward = held_prices @ exchange <= prices[arm] * (1 + 1e-9)
        rates = exchange / held
        leaving = rates.argmin() if outward else rates.argmax()
        if outward and rates[leaving] * masses[arm] >= -1:
            held = np.maximum(held + masses[arm] * exchange, 1e-200)
            continue
        amount = -1 / rates[leaving]
        held = np.maximum(held + amount * exchange, 1e-200)
        basis[leaving], held_prices[leaving] = arm, prices[arm]
        held[leaving] = max(masses[arm] - amount, 1e-200)
        if column:
            pivot_row = tableau[leaving, :column] / exchange[leaving]
            blas.dger(-1.0, exchange, pivot_row, a=tableau[:, :column], overwrite_a=True)
            tableau[leaving, :column] = pivot_row
    return basis, held

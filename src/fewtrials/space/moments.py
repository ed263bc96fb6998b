"""The mean of f(x) f(x)' over a region, from which the mean variance of a prediction follows."""

import math

import numpy as np
from scipy.special import roots_legendre, roots_sh_jacobi

from fewtrials.arrays import Floats, Mask
from fewtrials.space.factor import Factor
from fewtrials.space.points import grid_codes
from fewtrials.space.space import Space
from fewtrials.space.terms import Terms

# Gauss's rule with this many nodes is exact for a model of degree 30, the highest allowed.
NODES = 31
MOST_SIMPLEX_NODES = 30_000


def moments(space: Space, terms: Terms, sample: Floats) -> Floats:
    """Exact over the factors that vary on their own, and over a mixture that fills a simplex.

    Factors that are tied together in any other way are averaged over the `sample`.
    """
    expansion, tied = terms.expansion, space.tied.copy()
    depends = {variable: terms.coding.positions(variable) for variable in expansion.slots}
    for places in depends.values():
        tied[places] |= len(places) > 1
    parts = [(np.flatnonzero(tied), *_joint_rule(space, terms, tied, sample))] if tied.any() else []
    parts += [(np.array([place]), *_rule(space.factors[place])) for place in np.flatnonzero(~tied)]

    # The parts are independent, so the mean of a product is the product of their means.
    means = np.ones((expansion.index.shape[1],) * 2)
    for group, nodes, weights in parts:
        points = np.tile(sample[0], (len(nodes), 1))
        points[:, group] = nodes
        coded = expansion.coded(points)
        for variable, places in depends.items():
            if not np.isin(places, group).any():
                coded[expansion.slots[variable]] = 1
        columns = expansion.multiply(coded)
        means *= columns * weights @ columns.T
    return means if terms.reduction is None else terms.reduction.T @ means @ terms.reduction


def _rule(factor: Factor) -> tuple[Floats, Floats]:
    if factor.range is None or not factor.continuous:
        return factor.values[:, None], np.full(len(factor.values), 1 / len(factor.values))
    nodes, weights = roots_legendre(NODES)
    low, high, shares = factor.range.low, factor.range.high, (nodes[:, None] + 1) / 2
    return low * (high / low) ** shares if factor.range.log else low + (high - low) * shares, weights / 2


def _joint_rule(space: Space, terms: Terms, tied: Mask, sample: Floats) -> tuple[Floats, Floats]:
    sampled = sample[:, tied], np.full(len(sample), 1 / len(sample))
    mixture, shares = space.mixture, terms.coding.shares
    if mixture is None or space.forbid or tied.sum() > len(mixture.positions):
        return sampled
    room, sides = mixture.total - mixture.lows.sum(), len(mixture.positions) - 1
    count = 1 + max(sum(variable in shares for variable in product) for product in terms.products)
    simplex = (
        all(f.continuous for f in mixture.components)
        and (mixture.rounded(mixture.lows + room) <= mixture.highs).all()
    )
    if not simplex or count**sides > MOST_SIMPLEX_NODES:
        return sampled
    # Stroud's conical product: each component in turn takes a share of what is left.
    codes = grid_codes([count] * sides)
    amounts, weights = np.full((len(codes), sides + 1), room), np.ones(len(codes))
    for side in range(sides):
        nodes, masses = roots_sh_jacobi(count, sides - side, 1)
        amounts[:, side] = amounts[:, -1] * nodes[codes[:, side]]
        amounts[:, -1] -= amounts[:, side]
        weights *= masses[codes[:, side]]
    return mixture.lows + amounts, weights / math.fsum(weights)

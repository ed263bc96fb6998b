"""How much the products that a model leaves out would bias it, which decides between equal designs."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from fewtrials.arrays import Floats
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.region import Region
from fewtrials.space.coding import Expansion, Product
from fewtrials.space.formulas import Variable

# Products of up to this many factors are weighed.
HIGHEST_ORDER = 5
# The most columns that a search is given to keep clear of.
MOST_POTENTIAL = 70
# All the runs' information on a potential term, against its prior's. Little, so that the model comes first.
POTENTIAL_WEIGHT = 0.2


def aliasing(region: Region, goal: ExchangeGoal, points: Floats) -> list[float]:
    """The sum of squares of the alias matrix, for the products of two factors, of three, and so on."""
    rows = goal.rows(points)
    estimator = np.linalg.solve(goal.information(rows), rows.T @ goal.precision)
    # The Gram matrix of all products of t factors follows from those of the factors, without listing them.
    grams = np.zeros((HIGHEST_ORDER + 1, len(points), len(points)))
    grams[0] = 1
    expansion = Expansion(region.terms.coding, [(), *((variable,) for variable in _variables(region))])
    coded = expansion.coded(points)
    for slots in expansion.slots.values():
        grams[1:] += grams[:-1] * (coded[slots].T @ coded[slots])
    return [round(float(np.vdot(estimator @ gram, estimator)), 7) for gram in grams[2:]]


def with_potential_terms(region: Region, goal: ExchangeGoal) -> ExchangeGoal | None:
    """The determinant with the next products too, under a tight prior (DuMouchel and Jones, 1994)."""
    coding, variables = region.terms.coding, _variables(region)
    products: list[Product] = []
    weights: list[float] = []
    lower = [(), *((variable,) for variable in variables)]
    for order in range(2, HIGHEST_ORDER):
        if math.comb(len(variables), order) > MOST_POTENTIAL + len(region.terms.products):
            break
        new = [product for product in combinations(variables, order) if product not in region.terms.products]
        width = sum(map(coding.width, new))
        if len(weights) + width > MOST_POTENTIAL:
            break
        weights += [(weights[-1] / 4 if weights else POTENTIAL_WEIGHT / goal.runs)] * width
        products += new
    if not products:
        return None
    # The model's own products come along, so that the numbers are centred.
    expansion = Expansion(coding, dict.fromkeys([*lower, *region.terms.products, *products]))
    scales = np.sqrt(weights)

    def model(points: Floats) -> Floats:
        return np.hstack([goal.model(points), expansion.rows(points)[:, -len(scales) :] * scales])

    return replace(
        goal, model=model, prior=block_diag(goal.prior, np.eye(len(scales))), factor=None, uses=None
    )


def _variables(region: Region) -> list[Variable]:
    return sorted({variable for product in region.terms.products for variable in product})

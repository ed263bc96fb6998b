"""The chance that the fit of a design finds each term, if its effect is of a given size."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri, ncfdtr, ncfdtrinc

from fewtrials.arrays import Floats
from fewtrials.models.regression.columns import ModelColumns, crossed
from fewtrials.models.regression.mixed import ALPHA, Mixed
from fewtrials.space.coding import Product
from fewtrials.space.formulas import Variable

# The most pairs of levels among which the hardest to tell apart is sought.
MOST_PAIRS = 2_000


@dataclass(frozen=True)
class TermPower:
    name: str
    main: bool
    df: int
    df_error: float
    error: float  # of the estimated change, in units of the noise; infinite if the term is not estimable

    def power(self, change: float) -> float:
        """For a change from low to high of this many standard deviations."""
        if not (self.df_error > 0 and self.error < math.inf):
            return 0.0
        noncentrality = min(change / self.error, 1e4) ** 2
        return 1 - float(np.nan_to_num(ncfdtr(self.df, self.df_error, noncentrality, self._critical)))

    def least_change(self, power: float) -> float:
        """The inverse of `power`. It is not finite for a term that cannot be tested."""
        if not (self.df_error > 0 and self.error < math.inf):
            return math.inf
        return self.error * math.sqrt(ncfdtrinc(self.df, self.df_error, 1 - power, self._critical))

    @property
    def _critical(self) -> float:
        return float(fdtri(self.df, self.df_error, 1 - ALPHA))


def term_powers(columns: ModelColumns, planned: Mixed, wanted: list[Product]) -> list[TermPower]:
    return [_term_power(columns, planned, product) for product in wanted if product]


def _term_power(columns: ModelColumns, planned: Mixed, product: Product) -> TermPower:
    coding, name, main = columns.coding, columns.name(product), len(product) == 1
    if not columns.width(product):
        return TermPower(name, main, coding.width(product), 0.0, math.inf)
    own = planned[columns.spans[product]]
    if product in columns.constant:
        own, effects = planned.of(columns.component_change(product[0])), np.ones((1, 1))
    elif columns.whole(product):
        # A change from -1 to 1 is twice the coefficient.
        effects = crossed([_effects(columns, variable, len(product)) for variable in product]) / 2
    else:
        effects = np.eye(len(own.theta)) / 2
    least = np.einsum("ij,ji->i", effects, np.linalg.solve(own.root @ own.root.T, effects.T)).min()
    return TermPower(name, main, len(own.theta), own.error_degrees(), float(least**-0.5))


def _effects(columns: ModelColumns, variable: Variable, order: int) -> Floats:
    """Coefficients that give -1 at a variable's low and 1 at its high: for a category, at any two levels."""
    coding = columns.coding
    if not variable.categorical:
        low, high = coding.ends(variable)
        return np.array([[2 * columns.expansion.scales[variable][1] / (high - low)]])
    contrasts = coding.contrasts(variable)
    levels = range(len(contrasts))
    few = math.comb(len(levels), 2) ** order <= MOST_PAIRS
    first, second = np.array(list(itertools.combinations(levels, 2) if few else itertools.pairwise(levels))).T
    return np.asarray((contrasts[first] - contrasts[second]) / len(levels))

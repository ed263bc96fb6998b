"""A model over a space: all its candidates if they can be listed, and a sample of them if not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.designs.exchange.moves import Coordinates
from fewtrials.linalg import quadratic_forms, triangle_of
from fewtrials.space.coding import MAX_VALUES, Coding
from fewtrials.space.moments import moments
from fewtrials.space.points import distinct
from fewtrials.space.space import MAX_CANDIDATES, SHORT_LIST, Space
from fewtrials.space.terms import NAMED_MODELS, Terms, model_products, model_source, model_terms

# Points in a sample: enough to show the spread of a variance, or to stand in for exact moments.
SAMPLE, TIED_SAMPLE = 2_000, 20_000
# Coarse levels for a factor that enters through a function, whose best settings may lie anywhere.
CURVED_LEVELS = 7
# The largest variance is climbed to from up to so many points, within about this much arithmetic.
CLIMBERS, CLIMB_WORK = 20, 4_000_000_000


@dataclass(frozen=True, eq=False)
class Region:
    space: Space
    model: str
    terms: Terms
    points: Floats  # allowed ones, whose rows come first in the matrix of `terms`
    listed: bool  # they are all the candidates

    @classmethod
    def of(
        cls, space: Space, model: str, earlier: Floats, *, listed: bool = False, grouped: bool = False
    ) -> "Region":
        """`earlier` runs may lie outside the space, and can make more terms estimable."""
        blended = space.mixture is not None and space.has_ranges
        if not (listed or space.table is not None or (space.size <= SHORT_LIST and not blended)):
            sampled = cls._over(space, model, _sample(space, model), earlier, listed=False)
            # A long list is worth its cost only for its certificate.
            fits = space.size <= MAX_CANDIDATES and space.size * sampled.rank <= MAX_VALUES
            if space.has_ranges or grouped or not fits or (sampled.balanced_is_best and not len(earlier)):
                return sampled
        space.require_candidates()
        return cls._over(space, model, space.candidates, earlier, listed=True)

    @classmethod
    def _over(cls, space: Space, model: str, points: Floats, earlier: Floats, *, listed: bool) -> "Region":
        known = distinct(np.vstack([points, earlier]))[0] if len(earlier) else points
        crossed = not (space.tied.any() or len(earlier))
        terms = model_terms(
            space.factors, known, model, ranged=len(points), mixture=space.mixture, crossed=crossed
        )
        return cls(space, model, terms, points, listed)

    @property
    def rank(self) -> int:
        return int(self.terms.matrix.shape[1])

    @property
    def rows(self) -> Floats:
        return self.terms.matrix[: len(self.points)]

    @cached_property
    def varying(self) -> Mask:
        first = self.points[0]
        return np.asarray(((self.points != first) & ~(np.isnan(self.points) & np.isnan(first))).any(axis=0))

    @cached_property
    def moments(self) -> Floats:
        if self.listed and not self.space.has_ranges:
            return self.rows.T @ self.rows / len(self.rows)
        return moments(self.space, self.terms, self.points)

    @cached_property
    def whitener(self) -> Floats | None:
        """Makes the columns orthonormal, where coding alone may not have come near that."""
        if self.model in NAMED_MODELS and not self.space.tied.any() and self.terms.reduction is None:
            return None
        matrix = self.terms.matrix
        return np.asarray(np.linalg.inv(triangle_of(matrix)) * np.sqrt(len(matrix)))

    def whitened(self, points: Floats) -> Floats:
        rows = self.terms.rows(points)
        return rows if self.whitener is None else rows @ self.whitener

    @cached_property
    def uses(self) -> Mask | None:
        """For each factor, the columns that depend on it; None if whitening has mixed them."""
        if self.whitener is not None or not self.terms.products:
            return None
        coding, products = self.terms.coding, self.terms.products
        uses = np.zeros((len(self.space.factors), len(products)), bool)
        for column, product in enumerate(products):
            uses[[place for variable in product for place in coding.positions(variable)], column] = True
        return uses.repeat(self.terms.widths, axis=1)

    @cached_property
    def degrees(self) -> list[int | None]:
        """Each factor's highest power in the model; None for a category."""
        coding, degrees = self.terms.coding, [0] * len(self.space.factors)
        categories = {place for place, factor in enumerate(self.space.factors) if not factor.numeric}
        for product in self.terms.products:
            for variable in product:
                for place in coding.positions(variable):
                    power = CURVED_LEVELS - 1 if variable.position is None else product.count(variable)
                    degrees[place] = max(degrees[place], power)
                    categories |= {place} if variable.categorical else set()
        return [None if place in categories else degree for place, degree in enumerate(degrees)]

    @cached_property
    def balanced_is_best(self) -> bool:
        """Whether the corners of a box, in equal shares, are the ideal. Their information is the identity."""
        products = self.terms.products
        straight = all(degree is None or degree <= 1 for degree in self.degrees)
        return (
            bool(products)
            and straight
            and not (self.space.tied.any() or self.terms.expansion.pinned or self.terms.reduction is not None)
        )

    @cached_property
    def coarse_levels(self) -> list[Floats]:
        """As many for each factor as its terms need."""
        levels = []
        for factor, degree in zip(self.space.factors, self.degrees, strict=True):
            values = np.sort(factor.values)
            if degree is not None and (degree <= 1 or len(values) > degree + 3):
                spaced = np.geomspace if factor.range and factor.range.log else np.linspace
                values = np.unique(factor.nearest(spaced(values[0], values[-1], max(degree, 1) + 1)))
            levels.append(values)
        return levels

    def largest_variance(self, root: Floats) -> float:
        """Of a prediction: over a list, or as far as a climb from the sample's worst points gets."""
        variances = quadratic_forms(self.rows, root)
        if self.listed:
            return float(variances.max())
        moves = Coordinates(self.space, np.ones(len(self.space.factors), dtype=bool), self.coarse_levels)
        climbers = min(
            max(CLIMB_WORK // (len(moves.kinds) * len(moves.free) * self.rank**2 + 1), 1), CLIMBERS
        )
        points, worst = self.points[np.argsort(variances)[-climbers:]], np.sort(variances)[-climbers:]
        rng, each = np.random.default_rng(0), np.arange(len(points))
        for _ in range(3 * points.shape[1]):
            menus, allowed = moves.around(points, rng)
            found = quadratic_forms(self.terms.rows(menus.reshape(-1, menus.shape[2])), root)
            found = np.where(allowed, np.nan_to_num(found.reshape(allowed.shape)), 0)
            if not (higher := found.max(axis=1, initial=0) > worst * (1 + 1e-9)).any():
                break
            points[higher] = menus[each, found.argmax(axis=1)][higher]
            worst[higher] = found.max(axis=1)[higher]
        return float(worst.max())


def _sample(space: Space, model: str) -> Floats:
    """The same for every seed, so that the model and its moments are too."""
    rng, size = np.random.default_rng(0), TIED_SAMPLE if space.tied.any() else SAMPLE
    points = _stratified(space, size, rng)
    coding = Coding(space.factors, model_source(space.names, model), points, size, space.mixture)
    parameters = sum(map(coding.width, model_products(coding, model)[1]))
    # Each cell of two categories must turn up, or their product would seem to be aliased.
    if (needed := min(20 * parameters, MAX_VALUES // parameters)) > size:
        points = _stratified(space, needed, rng)
    return distinct(points)[0]


def _stratified(space: Space, size: int, rng: np.random.Generator) -> Floats:
    points = space.draw(size, rng)
    for place in np.flatnonzero(~space.tied):
        values = np.sort(space.factors[place].values)
        evenly = np.linspace(0, len(values) - 1e-6, size).astype(np.int64)
        points[:, place] = rng.permutation(values[evenly])
    return points

"""How alike two points are expected to be, from the levels that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask, spaced
from fewtrials.linalg import squared_norms
from fewtrials.rules import PRIORS, RANGE_PRIORS, Priors
from fewtrials.space.factor import Factor
from fewtrials.space.space import Space

# Correlations fall as exp(-reach x distance). The first reach holds mostly main effects and broad trends, the
# last mostly high orders and fine detail. Each is the fourth power of the one before, so one exp serves all.
REACHES = np.array([0.25, 1.0, 4.0])
# Past this exponent the last reach's correlations would go subnormal in products, which is slow.
FARTHEST = 15.0
# Numeric levels are evened out between this many quantiles: more would follow the jitter of random values.
KNOTS = 9
# Candidates from which the correlations between numeric columns are taken.
SAMPLE = 2000
FEW_LEVELS = 32
# A category with more levels among the anchors is compared directly, and not through a column for each.
MOST_INDICATORS = 64
# More descriptors of a factor than this give way to as many principal components.
COMPONENTS = 5


@dataclass(frozen=True, eq=False)
class Kernel:
    """Distance is a sum over columns: decay x (squared difference of places, or 1 for unequal categories)."""

    rulers: dict[int, "_Ruler"]  # for each numeric factor that varies
    described: dict[int, "_Descriptors"]
    categories: list[int]
    decays: Floats  # expected before any results; numeric factors first, and categories last
    terms: int  # about how many numbers the main effects hold
    candidates: int
    smooth: bool  # some factor is a range
    undescribed: "Kernel | None" = None  # the same, by labels alone
    outcomes: int = 1  # that are each fitted with it

    @classmethod
    def over(cls, space: Space, outcomes: int = 1) -> "Kernel":
        if space.listed:
            points = space.points
        else:
            rng, size = np.random.default_rng(0), max(SAMPLE, *(2 * len(f.levels) for f in space.factors))
            points = np.column_stack([rng.permutation(np.resize(f.values, size)) for f in space.factors])
        described = {place: _Descriptors.of(f) for place, f in enumerate(space.factors) if f.descriptors}
        smooth = any(factor.range and len(factor.levels) > FEW_LEVELS for factor in space.factors)
        categorical = [not factor.numeric for factor in space.factors]
        labels = replace(cls.of(points, categorical, smooth=smooth), outcomes=outcomes)
        if not described:
            return labels
        return replace(
            cls.of(points, categorical, described, smooth=smooth), undescribed=labels, outcomes=outcomes
        )

    @classmethod
    def of(
        cls,
        points: Floats,
        categorical: Sequence[bool],
        described: Mapping[int, "_Descriptors"] | None = None,
        *,
        smooth: bool = False,
    ) -> "Kernel":
        """From the candidates. The values of a categorical column are only compared for equality."""
        rulers, sizes = {}, {}
        for factor, is_category in enumerate(categorical):
            levels = np.unique(points[:, factor])
            if np.isfinite(levels).sum() > 1 and not is_category:
                rulers[factor] = _Ruler.of(levels)
            elif len(levels) > 1:
                sizes[factor] = len(levels)
        described = {factor: of for factor, of in (described or {}).items() if of.places.shape[1]}
        # A name for each candidate says nothing of which are alike, and is kept only where nothing else does.
        telling = {factor: size for factor, size in sizes.items() if size < len(points)}
        sizes = telling if telling or rulers or described else dict(list(sizes.items())[:1]) or {0: 1}
        curves = sum(min(len(ruler.knots) - 1, 3) for ruler in rulers.values())
        terms = 1 + curves + sum(sizes.values()) - len(sizes)
        kernel = cls(rulers, described, list(sizes), np.zeros(0), terms, len(points), smooth)
        priors = kernel.priors
        sample = points[np.random.default_rng(0).permutation(len(points))[:SAMPLE]]
        novelty = _novelty(kernel.code(sample)[:, : len(rulers)])
        # A number with few levels is a category too, weakly: 2 threads and 4 may differ as no curve would.
        # Descriptors that go together are no settings, and get no such part.
        few = [2 < ruler.levels <= FEW_LEVELS for ruler in rulers.values()]
        stepped = np.flatnonzero(np.array(few, bool) & (novelty > 0.5))
        decays = np.r_[
            priors.numeric_decay * novelty,
            *(priors.described_decay[0] * of.shares for of in described.values()),
            [priors.described_decay[1] if factor in described else priors.category_decay for factor in sizes],
            priors.step_decay * novelty[stepped],
        ]
        return replace(
            kernel,
            categories=[*sizes, *(list(rulers)[place] for place in stepped)],
            decays=decays * min(1, priors.strong_factors / (novelty.sum() + len({*sizes, *described}))),
        )

    @property
    def priors(self) -> Priors:
        return RANGE_PRIORS if self.smooth else PRIORS

    @cached_property
    def owners(self) -> Ints:
        """The factor that each column of a coded point comes from."""
        described = (factor for factor, of in self.described.items() for _ in of.shares)
        return np.array([*self.rulers, *described, *self.categories], np.int64)

    def code(self, points: Floats) -> Floats:
        """The numeric factors' places, from -1/2 to 1/2 over the candidates, and then the categories.

        A number that does not apply lies in the middle, and is a category of its own.
        """
        places = [ruler.place(points[:, factor]) for factor, ruler in self.rulers.items()]
        places += [of.places[of.factor.codes(points[:, factor])] for factor, of in self.described.items()]
        coded = np.column_stack([*places, points[:, self.categories]])
        if (blank := np.isnan(coded)).any():
            sizes = [len(self.owners) - len(self.categories), len(self.categories)]
            coded = np.where(blank, np.repeat([0, np.inf], sizes), coded)
        return coded


class Anchors:
    """Some coded points, such that the distances to them from any others are one matrix product."""

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        self.kernel, self._numeric = kernel, len(kernel.owners) - len(kernel.categories)
        levels = [np.unique(column) for column in points[:, self._numeric :].T]
        self._wide = [self._numeric + n for n, seen in enumerate(levels) if len(seen) > MOST_INDICATORS]
        levels = [seen[:0] if len(seen) > MOST_INDICATORS else seen for seen in levels]
        self._levels = np.concatenate([np.zeros(0), *levels])
        categories = self._numeric + np.repeat(np.arange(len(levels)), [len(seen) for seen in levels])
        self._factors = np.r_[np.arange(self._numeric), categories].astype(np.int64)
        self._points, self._features = points, self._encode(points)

    def _matches(self, column: int, others: Floats | None = None) -> Mask:
        own = self._points[:, column].copy()
        return np.asarray((own if others is None else others[:, column])[:, None] == own)

    def _encode(self, points: Floats) -> Floats:
        matches = points[:, self._factors[self._numeric :]] == self._levels
        return np.hstack([points[:, : self._numeric], matches * np.sqrt(0.5)])

    def correlations(self, decays: Floats, others: Floats | None = None) -> list[Floats]:
        """For each reach, others x anchors. The others are the anchors themselves by default."""
        features = self._features if others is None else self._encode(others)
        weights = REACHES[0] * decays
        numeric = slice(self._numeric)
        # -|x - y|^2 = 2xy - |x|^2 - |y|^2, with the two norms as columns of the product.
        left = [features, features[:, numeric] ** 2 @ weights[numeric], np.ones(len(features))]
        norms = self._features[:, numeric] ** 2 @ weights[numeric] + weights[self._numeric :].sum()
        right = [self._features * (2 * weights[self._factors]), -np.ones(len(norms)), -norms]
        exponent = np.column_stack(left) @ np.column_stack(right).T
        for column in self._wide:
            np.add(exponent, weights[column], out=exponent, where=self._matches(column, others))
        if weights.sum() > FARTHEST:
            np.maximum(exponent, -FARTHEST, out=exponent)
        layers = [np.exp(exponent, out=exponent)]
        for _ in REACHES[1:]:
            square = np.square(layers[-1])
            layers.append(np.square(square, out=square))
        return layers

    def covariance(self, decays: Floats, variances: Floats, others: Floats | None = None) -> Floats:
        total, *rest = self.correlations(decays, others)
        total *= variances[0]
        for layer, variance in zip(rest, variances[1:], strict=True):
            layer *= variance
            total += layer
        return total

    def weighted_distances(self, weights: Floats) -> Floats:
        """Anchors x factors: the sum over j of weights[i, j] x the factor's distance from i to j."""
        features, numeric = self._features, self._numeric
        totals = weights.sum(axis=1, keepdims=True)
        members = self._factors[:, None] == np.arange(len(self.kernel.decays))
        sums: Floats = -2 * (features * (weights @ features)) @ members
        squares = features[:, :numeric] ** 2
        sums[:, :numeric] += squares * totals + weights @ squares
        sums[:, numeric:] += totals
        for column in self._wide:
            sums[:, column] -= weights.sum(axis=1, where=self._matches(column))
        return sums


@dataclass(frozen=True, eq=False)
class _Ruler:
    """Evens out a numeric factor: whoever chose 0.001, 0.01 and 0.1 expects each step to matter as much."""

    knots: Floats
    places: Floats
    logarithmic: bool
    levels: int

    @classmethod
    def of(cls, levels: Floats) -> "_Ruler":
        count, levels = len(levels), levels[~np.isnan(levels)]
        even = np.linspace(-0.5, 0.5, len(levels))

        def unevenness(values: Floats) -> float:
            return float(np.abs(np.interp(values, values[[0, -1]], [-0.5, 0.5]) - even).max())

        logarithmic = bool(levels[0] > 0 and unevenness(np.log(levels)) < unevenness(levels) - 1e-9)
        chosen = spaced(len(levels), KNOTS)
        knots = np.log(levels[chosen]) if logarithmic else levels[chosen]
        return cls(knots, even[chosen], logarithmic, count)

    @cached_property
    def _extended(self) -> tuple[Floats, Floats]:
        """The ruler goes on past its ends, for a setting that lies outside the levels."""
        knots, places = (
            np.r_[x[0] - 1e3 * (x[1] - x[0]), x, x[-1] + 1e3 * (x[-1] - x[-2])]
            for x in (self.knots, self.places)
        )
        return knots, places

    def place(self, values: Floats) -> Floats:
        if self.logarithmic:
            values = np.log(np.maximum(values, np.exp(2 * self.knots[0] - self.knots[-1])))
        return np.interp(values, *self._extended)


@dataclass(frozen=True, eq=False)
class _Descriptors:
    """Where a factor's levels lie. In each column, the mean squared distance between two is 1."""

    factor: Factor
    places: Floats  # a row for each level, and then the middle, for a setting that is none
    shares: Floats  # of the columns, in what is known of the levels

    @classmethod
    def of(cls, factor: Factor) -> "_Descriptors":
        values = np.array([values for _, values in factor.descriptors], np.float64).T
        places: Floats = np.zeros(values.shape)
        for column, known in zip(places.T, values.T, strict=True):
            # By rank, so that one level that is far from the rest does not make those all alike.
            order = np.sort(known[~np.isnan(known)])
            ranks = np.searchsorted(order, known, "left") + np.searchsorted(order, known, "right")
            column[:] = np.where(np.isnan(known), 0, ranks - len(order))
        places = places[:, places.any(axis=0)]
        places /= places.std(axis=0)
        if places.shape[1] > COMPONENTS:
            axes, sizes, _ = np.linalg.svd(places, full_matrices=False)
            places = (axes * sizes)[:, : min(COMPONENTS, int((sizes > 1e-6 * sizes[0]).sum()))]
        variances = places.var(axis=0)
        return cls(
            factor, np.pad(places / np.sqrt(2 * variances), ((0, 1), (0, 0))), variances / variances.sum()
        )


def _novelty(places: Floats) -> Floats:
    """1 for a column unlike the rest, 1/k for each of k copies: 50 ligand descriptors are not 50 factors."""
    sample = places - places.mean(axis=0)
    sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-12)
    return 1 / np.maximum(squared_norms(sample.T @ sample), 1)

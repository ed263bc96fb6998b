"""How alike two points are expected to be, from the levels that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.linalg import squared_norms
from fewtrials.rules import PRIORS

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


@dataclass(frozen=True, eq=False)
class Kernel:
    """Distance is a sum over factors: decay x (squared difference of places, or 1 for unequal categories)."""

    rulers: dict[int, "_Ruler"]  # for each numeric factor that varies
    categories: list[int]
    decays: Floats  # expected before any results; numeric factors first
    terms: int  # about how many numbers the main effects hold
    candidates: int

    @classmethod
    def of(cls, points: Floats, categorical: Sequence[bool]) -> "Kernel":
        """From the candidates. The values of a categorical column are only compared for equality."""
        rulers, sizes = {}, {}
        for factor, is_category in enumerate(categorical):
            levels = np.unique(points[:, factor])
            if len(levels) > 1 and not is_category:
                rulers[factor] = _Ruler.of(levels)
            elif len(levels) > 1:
                sizes[factor] = len(levels)
        # A name for each candidate says nothing of which are alike, and is kept only where nothing else does.
        telling = {factor: size for factor, size in sizes.items() if size < len(points)}
        sizes = telling if telling or rulers else dict(list(sizes.items())[:1]) or {0: 1}
        terms = (
            1
            + sum(min(len(ruler.knots) - 1, 3) for ruler in rulers.values())
            + sum(sizes.values())
            - len(sizes)
        )
        kernel = cls(rulers, list(sizes), np.zeros(0), terms, len(points))
        sample = points[np.random.default_rng(0).permutation(len(points))[:SAMPLE]]
        weights = np.r_[_novelty(kernel.code(sample)[:, : len(rulers)]), np.ones(len(sizes))]
        decays = weights * np.repeat([PRIORS.numeric_decay, PRIORS.category_decay], [len(rulers), len(sizes)])
        # A number with few levels is a category too, weakly: 2 threads and 4 may differ as no curve would.
        # Descriptors that go together are no settings, and get no such part.
        few = [2 < ruler.levels <= FEW_LEVELS for ruler in rulers.values()]
        stepped = np.flatnonzero(np.array(few, bool) & (weights[: len(rulers)] > 0.5))
        return replace(
            kernel,
            categories=[*sizes, *(list(rulers)[place] for place in stepped)],
            decays=np.r_[decays, PRIORS.step_decay * weights[stepped]]
            * min(1, PRIORS.strong_factors / weights.sum()),
        )

    def code(self, points: Floats) -> Floats:
        """The numeric factors' places, from -1/2 to 1/2 over the candidates, and then the categories."""
        places = [ruler.place(points[:, factor]) for factor, ruler in self.rulers.items()]
        return np.column_stack([*places, points[:, self.categories]])


class Anchors:
    """Some coded points, such that the distances to them from any others are one matrix product."""

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        self.kernel, self._numeric = kernel, len(kernel.rulers)
        levels = [np.unique(column) for column in points[:, self._numeric :].T]
        self._levels = np.concatenate([np.zeros(0), *levels])
        self._categories = self._numeric + np.repeat(np.arange(len(levels)), [len(seen) for seen in levels])
        self._factors = np.r_[np.arange(self._numeric), self._categories].astype(np.int64)
        self._features = self._encode(points)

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
        even = np.linspace(-0.5, 0.5, len(levels))

        def unevenness(values: Floats) -> float:
            return float(np.abs(np.interp(values, values[[0, -1]], [-0.5, 0.5]) - even).max())

        logarithmic = bool(levels[0] > 0 and unevenness(np.log(levels)) < unevenness(levels) - 1e-9)
        chosen = np.unique(np.linspace(0, len(levels) - 1, KNOTS).round().astype(int))
        knots = np.log(levels[chosen]) if logarithmic else levels[chosen]
        return cls(knots, even[chosen], logarithmic, len(levels))

    @cached_property
    def _slopes(self) -> Floats:
        return np.diff(self.places) / np.diff(self.knots)

    def place(self, values: Floats) -> Floats:
        knots, places = self.knots, self.places
        if self.logarithmic:
            values = np.log(np.maximum(values, np.exp(2 * knots[0] - knots[-1])))
        # The ruler goes on past its ends, for a setting that lies outside the levels.
        step = np.searchsorted(knots[1:-1], values)
        placed: Floats = places[step] + (values - knots[step]) * self._slopes[step]
        return placed


def _novelty(places: Floats) -> Floats:
    """1 for a column unlike the rest, 1/k for each of k copies: 50 ligand descriptors are not 50 factors."""
    sample = places - places.mean(axis=0)
    sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-12)
    return 1 / np.maximum(squared_norms(sample.T @ sample), 1)

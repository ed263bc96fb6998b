"""How alike two candidates are expected to be, from the levels that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms

# Correlations fall as exp(-reach x distance). The first reach holds mostly main effects and broad trends, the
# last mostly high orders and fine detail. Each is the fourth power of the one before, so one exp serves all.
REACHES = np.array([0.25, 1.0, 4.0])
# Past this exponent the last reach's correlations would go subnormal in products, which is slow.
FARTHEST = 15.0
# The distance expected between two levels of a category, and between the ends of a numeric range.
CATEGORY_DECAY = 0.5
NUMERIC_DECAY = 1.0
# With more independent factors than this, each counts for less, or all candidates would look unrelated.
STRONG_FACTORS = 6
# Numeric levels are evened out between this many quantiles: more would follow the jitter of random values.
KNOTS = 9
# Candidates from which the correlations between numeric columns are taken.
SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Kernel:
    """Distance is a sum over factors: decay x (squared difference of places, or 1 for unequal categories)."""

    places: Floats  # candidates x numeric factors, from -1/2 to 1/2
    codes: Ints  # candidates x categories
    decays: Floats  # expected before any results; numeric factors first
    terms: int  # about how many numbers the main effects hold

    @classmethod
    def of(cls, columns: Floats, categorical: Sequence[bool]) -> "Kernel":
        """From a row a candidate. The values of a categorical column are only compared for equality."""
        n = len(columns)
        places, codes, terms = [], [], 1
        for column, is_category in zip(columns.T, categorical, strict=True):
            levels, code = np.unique(column, return_inverse=True)
            if len(levels) > 1 and not is_category:
                places.append(_even_places(levels)[code])
                terms += min(len(levels) - 1, 3)
            elif 1 < len(levels) < n:  # a name for each candidate says nothing of which are alike
                codes.append(code)
                terms += len(levels) - 1
        if not places and not codes:
            codes, terms = [np.arange(n)], n
        numeric = np.reshape(places, (-1, n)).T.copy()
        weights = np.r_[_novelty(numeric), np.ones(len(codes))]
        decays = weights * np.repeat([NUMERIC_DECAY, CATEGORY_DECAY], [len(places), len(codes)])
        categories = np.reshape(codes, (-1, n)).T.astype(np.int64, order="C")
        return cls(numeric, categories, decays * min(1, STRONG_FACTORS / weights.sum()), terms)

    def __len__(self) -> int:
        return len(self.codes)


class Anchors:
    """Some candidates, coded so that the distances to them from any others are one matrix product."""

    def __init__(self, kernel: Kernel, candidates: Ints) -> None:
        self._kernel = kernel
        levels = [np.unique(codes) for codes in kernel.codes[candidates].T]
        self._levels = np.concatenate([np.zeros(0, np.int64), *levels])
        self._categories = np.repeat(np.arange(len(levels)), [len(seen) for seen in levels])
        self._numeric = kernel.places.shape[1]
        self._factors = np.r_[np.arange(self._numeric), self._numeric + self._categories]
        self._features = self._encode(candidates)

    def _encode(self, candidates: Ints) -> Floats:
        matches = self._kernel.codes[candidates][:, self._categories] == self._levels
        return np.hstack([self._kernel.places[candidates], matches * np.sqrt(0.5)])

    def correlations(self, decays: Floats, others: Ints | None = None) -> list[Floats]:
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

    def covariance(self, decays: Floats, variances: Floats, others: Ints | None = None) -> Floats:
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
        members = self._factors[:, None] == np.arange(len(self._kernel.decays))
        sums: Floats = -2 * (features * (weights @ features)) @ members
        squares = features[:, :numeric] ** 2
        sums[:, :numeric] += squares * totals + weights @ squares
        sums[:, numeric:] += totals
        return sums


def _even_places(levels: Floats) -> Floats:
    """Whoever chose 0.001, 0.01 and 0.1 expects each step to matter about as much."""
    even = np.linspace(-0.5, 0.5, len(levels))
    scales = [levels / np.abs(levels).max(), *([np.log(levels)] if levels[0] > 0 else [])]
    values = min(scales, key=lambda x: np.abs(np.interp(x, x[[0, -1]], [-0.5, 0.5]) - even).max())
    knots = np.linspace(0, len(levels) - 1, KNOTS).round().astype(int)
    places: Floats = np.interp(values, values[knots], even[knots])
    return places


def _novelty(places: Floats) -> Floats:
    """1 for a column unlike the rest, 1/k for each of k copies: 50 ligand descriptors are not 50 factors."""
    sample = places[np.random.default_rng(0).permutation(len(places))[:SAMPLE]]
    sample = sample - sample.mean(axis=0)
    sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-12)
    return 1 / np.maximum(squared_norms(sample.T @ sample), 1)

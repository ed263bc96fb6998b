"""A variant's mean over the levels of some factors, such as substrates, from a process over all pairs.

Each layer of the kernel is a product over factors, so its mean over the levels is that of their part alone.
"""

from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import squared_norms
from fewtrials.models.gp.belief import Derived
from fewtrials.models.gp.kernel import Anchors
from fewtrials.models.gp.process import ProcessPosterior
from fewtrials.models.gp.scales import LEVEL_VARIANCE
from fewtrials.space.across import Across
from fewtrials.space.points import PointIndex

# Levels, or variants, whose correlations are held at once.
CHUNK = 512
# Pairs from which the scatter of a run about its variant's mean is judged.
SAMPLE = 128


class Averaged(Derived):
    direct = False

    def __init__(self, pairs: ProcessPosterior, across: Across) -> None:
        super().__init__(pairs)
        self.pairs, self.across, self.link = pairs, across, pairs.link
        self._of_levels = np.isin(pairs.kernel.owners, across.places)
        size = len(across.levels)
        self._levels = self.kernel.code(across.pairs(np.zeros((size, len(across.chosen))), np.arange(size)))
        self._among_levels = self._over_levels(self._levels).mean(axis=1)
        self._own = pairs.scales.own / size
        # A variant's most repeated pair stands for it wherever the noise is checked.
        self._by_runs = np.argsort(-self.own.runs, kind="stable") if self.own else np.zeros(0, np.int64)
        self._index = PointIndex(self.measured[self._by_runs][:, across.chosen])

    def arms(self, points: Floats) -> Ints:
        return np.asarray(np.r_[self._by_runs, -1][self._index.find(points)])

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        prior = float(self.pairs.scales.shared @ self._among_levels) + self._own + LEVEL_VARIANCE
        if (core := self.pairs.core) is None:
            return np.zeros(len(points)), np.full(len(points), prior)
        chunks = (points[start : start + CHUNK] for start in range(0, max(len(points), 1), CHUNK))
        parts = [core.given(self._with_pairs(chunk, self._core)) for chunk in chunks]
        means, explained = np.concatenate([m for m, _ in parts]), [squared_norms(w) for _, w in parts]
        return means, self.unit**2 * self.pairs.rounded(prior - np.concatenate(explained))

    def covariance(self, a: Floats, b: Floats | None = None) -> Floats:
        others = a if b is None else b
        prior = self._shared(a, self._coded(others), self._among_levels[:, None])
        prior += self._own * (PointIndex(others).find(a)[:, None] == np.arange(len(others)))
        if self.pairs.core is not None:
            whitened = self._whitened(a)
            prior -= whitened @ (whitened if b is None else self._whitened(b)).T
        return self.unit**2 * prior

    def with_pairs(self, variants: Floats, pairs: Floats) -> Floats:
        """The covariance of the variants' means with single pairs."""
        prior = self._with_pairs(variants, self._prepared(pairs))
        if self.pairs.core is not None:
            prior -= self._whitened(variants) @ self.pairs.whitened(pairs).T
        return self.unit**2 * prior

    def run_variances(self, points: Floats, means: Floats) -> Floats:
        return np.full(len(points), self._run_variance)

    @cached_property
    def _run_variance(self) -> float:
        """The noise, and what is not yet known of how a pair departs from its variant's mean."""
        rng, across = np.random.default_rng(0), self.across
        variants = (
            self.measured[:, across.chosen] if len(self.measured) else across.variants.draw(SAMPLE, rng)
        )
        variants = rng.choice(variants, SAMPLE)
        pairs = across.pairs(variants, rng.integers(len(across.levels), size=SAMPLE))
        beyond = self.pairs.predict(pairs)[1] - self.predict(variants)[1]
        return self.noise + float(beyond.clip(0).mean())

    @cached_property
    def _core(self) -> tuple[Floats, Floats, Floats]:
        assert self.pairs.core is not None
        return self._prepared(self.measured[self.pairs.core.arms])

    def _prepared(self, pairs: Floats) -> tuple[Floats, Floats, Floats]:
        coded = self.kernel.code(pairs)
        return pairs, coded, self._over_levels(coded)

    def _with_pairs(self, variants: Floats, prepared: tuple[Floats, Floats, Floats]) -> Floats:
        pairs, coded, weights = prepared
        prior = self._shared(variants, coded, weights)
        theirs, index = pairs[:, self.across.chosen], PointIndex(variants)
        same = index.find(variants)[:, None] == np.where(
            self.across.level_of(pairs) < 0, -1, index.find(theirs)
        )
        prior += self._own * same
        return prior

    def _whitened(self, variants: Floats) -> Floats:
        assert self.pairs.core is not None
        return self.pairs.core.given(self._with_pairs(variants, self._core))[1]

    def _coded(self, variants: Floats) -> Floats:
        return self.kernel.code(self.across.pairs(variants, np.zeros(len(variants), np.int64)))

    def _shared(self, variants: Floats, coded: Floats, weights: Floats) -> Floats:
        scales = self.pairs.scales
        variances = scales.shared[:, None] * weights
        anchors, decays = Anchors(self.kernel, coded), scales.decays * ~self._of_levels
        return anchors.covariance(decays, variances, self._coded(variants)) + LEVEL_VARIANCE

    def _over_levels(self, coded: Floats) -> Floats:
        """Layers x points: the mean correlation of each one's level with all levels."""
        anchors, decays = Anchors(self.kernel, coded), self.pairs.scales.decays * self._of_levels
        sums = [
            [layer.sum(axis=0) for layer in anchors.correlations(decays, self._levels[start : start + CHUNK])]
            for start in range(0, len(self._levels), CHUNK)
        ]
        return np.asarray(np.sum(sums, axis=0) / len(self._levels))

"""What the results say of every candidate: means and variances for all, covariances on demand."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from fewtrials.arrays import Floats, Ints
from fewtrials.search.shrinkage.evidence import Evidence
from fewtrials.search.shrinkage.fit import LEVEL_VARIANCE, Scales, fit_scales
from fewtrials.search.shrinkage.gaussian import Gaussian
from fewtrials.search.shrinkage.kernel import Anchors, Kernel

# The scales are fitted on at most this many measured candidates; more would hardly move them.
FIT_SIZE = 700
# At most so many measured candidates inform the others, at a cost of candidates x core^2 operations. Each of
# the rest informs its own estimate only, which wastes information but overstates nothing.
CORE_SIZES = (1000, 2500)
CORE_OPERATIONS = 2e11
# A measured candidate's surprise is a mixture of normals with these multiples of its variance, weighted to
# fall off like Student's t on 4 degrees of freedom. So a result far from its prediction is believed.
TAIL_SCALES = 4.0 ** np.arange(10)
TAIL_LOG_WEIGHTS = -2 * np.log(TAIL_SCALES)
# Where outcomes are exact, a variance below this is rounding error.
EXACT = 1e-9


class Posterior:
    """In the outcome's units.

    `noise` is the variance that `evidence.variances` multiply, and `block` that of the block effects in
    squares of `evidence.unit`. Each is fitted unless given.
    """

    def __init__(
        self,
        kernel: Kernel,
        evidence: Evidence | None,
        noise: float | None = None,
        block: float | None = None,
    ) -> None:
        self.kernel = kernel
        self._kept = np.ones(len(kernel))  # the share of each candidate's error that is the core's
        self._core: Gaussian | None = None
        self.freedom = 0.0  # degrees of freedom behind a fitted noise variance
        self.block_effects = np.zeros(0)
        if evidence is None:
            self.measured = np.zeros(0, np.int64)
            self.scales, self.unit = Scales.expected(kernel), 1.0
            self.mean = np.zeros(len(kernel))
            self.variance = np.full(len(kernel), self.scales.prior_variance)
            return
        self.measured, self.unit = evidence.candidates, evidence.unit
        # Chosen without regard to outcomes: a subset of the best results would bias every prediction.
        order = np.random.default_rng(0).permutation(len(self.measured))
        sample = evidence.take(np.sort(order[:FIT_SIZE]))
        self.scales = fit_scales(kernel, sample, noise)
        if block is not None:
            self.scales = replace(self.scales, block=block)
        size = int(np.clip(np.sqrt(CORE_OPERATIONS / len(kernel)), *CORE_SIZES))
        if len(order) > size:
            rest = order[FIT_SIZE:]
            promise = Gaussian(kernel, sample, self.scales).expect(self.measured[rest])
            order[FIT_SIZE:] = rest[np.argsort(-promise, kind="stable")]
        self._condition(evidence, np.sort(order[:size]), order[size:])

    @property
    def noise(self) -> float:
        return self.scales.noise * self.unit**2

    def covariance(self, candidates: Ints) -> Floats:
        """Among some distinct candidates."""
        among = Anchors(self.kernel, candidates).covariance(self.scales.decays, self.scales.shared)
        among += LEVEL_VARIANCE
        if self._core is not None:
            whitened = self._core.whitened(candidates)
            among -= whitened @ whitened.T
        kept = self.unit * self._kept[candidates]
        among *= np.outer(kept, kept)
        np.fill_diagonal(among, self.variance[candidates])
        return among

    def covariance_with(self, candidate: int) -> Floats:
        """Of every candidate with one."""
        one, everyone = np.array([candidate]), np.arange(len(self.kernel))
        column = Anchors(self.kernel, one).covariance(self.scales.decays, self.scales.shared, everyone)[:, 0]
        column += LEVEL_VARIANCE
        if self._core is not None:
            column -= self._core.explained_with(candidate)
        column *= self.unit**2 * self._kept * self._kept[candidate]
        column[candidate] = self.variance[candidate]
        return column

    def _condition(self, evidence: Evidence, inner: Ints, outer: Ints) -> None:
        core = self._core = Gaussian(self.kernel, evidence.take(inner), self.scales)
        mean, variance = np.empty((2, len(self.kernel)))
        others = np.setdiff1d(np.arange(len(mean)), self.measured[inner], assume_unique=True)
        mean[others], variance[others] = core.predict(others)
        mean[self.measured[inner]], variance[self.measured[inner]] = core.fitted()

        # For each measured candidate: how far it lies from what the others predict, and that gap's variance.
        error = self.scales.noise * evidence.variances[: len(self.measured)]
        surprise, spread = np.empty((2, len(self.measured)))
        surprise[inner], spread[inner] = core.left_out()
        self.block_effects, uncertainty = core.block_effects()
        if len(outer):
            rows, shares = self.measured[outer], evidence.shares[outer]
            error[outer] += shares.power(2) @ uncertainty
            observed = evidence.means[outer] - shares @ self.block_effects
            surprise[outer] = (observed - mean[rows]) / self.unit
            spread[outer] = variance[rows] + error[outer]
            self._kept[rows] = error[outer] / spread[outer]
            mean[rows] = observed - self._kept[rows] * (observed - mean[rows])
            variance[rows] *= self._kept[rows]

        belief, doubt = _tail_belief(surprise, spread, error)
        smoothing = error * surprise / spread
        mean[self.measured] += self.unit * belief * smoothing
        variance[self.measured] += belief * error**2 / spread + doubt * smoothing**2
        if not self.scales.noise:  # or exact ties would stay open
            variance[self.measured] *= variance[self.measured] > EXACT
        self._kept[self.measured] *= (1 - belief) * (variance[self.measured] > 0)
        self.mean, self.variance = mean, self.unit**2 * np.maximum(variance, 0)
        self.freedom = evidence.freedom + float((error / spread).sum())


def _tail_belief(surprise: Floats, spread: Floats, error: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the share of its smoothing that each result gets back under heavy tails."""
    spreads = spread[:, None] + np.maximum(spread - error, 0)[:, None] * (TAIL_SCALES - 1)
    logs = TAIL_LOG_WEIGHTS - (np.log(spreads) + surprise[:, None] ** 2 / spreads) / 2
    chances = softmax(logs, axis=1)
    shares = 1 - spread[:, None] / spreads
    belief = (chances * shares).sum(axis=1)
    return belief, (chances * (shares - belief[:, None]) ** 2).sum(axis=1)

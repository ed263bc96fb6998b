"""The Gaussian process fitted to some results, and its posterior over any points."""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from fewtrials.arrays import Floats, Ints
from fewtrials.models.gp.belief import Belief
from fewtrials.models.gp.conditional import Conditional
from fewtrials.models.gp.kernel import Anchors, Kernel
from fewtrials.models.gp.scales import LEVEL_VARIANCE, Scales, fit_scales
from fewtrials.models.likelihood import Likelihood, Summary
from fewtrials.models.links import Link
from fewtrials.space.points import PointIndex

# The scales are fitted on at most this many measured points; more would hardly move them.
FIT_SIZE = 700
# At most so many measured points inform the others, at a cost of outcomes x candidates x core^2 operations.
# Each of the rest informs its own estimate only, which wastes information but overstates nothing.
CORE_SIZES = (1000, 2500)
CORE_OPERATIONS = 2e11
# A measured point's surprise is a mixture of normals with these multiples of its variance, weighted to fall
# off like Student's t on 4 degrees of freedom. So a result far from its prediction is believed.
TAIL_SCALES = 4.0 ** np.arange(10)
TAIL_LOG_WEIGHTS = -2 * np.log(TAIL_SCALES)
# Where outcomes are exact, a variance below this is rounding error.
EXACT = 1e-9


class ProcessFit:
    """The scales that suit some results. Fits are compared before the costly step of conditioning."""

    def __init__(self, kernel: Kernel, measured: Floats, likelihood: Likelihood) -> None:
        self.kernel, self.measured, self.likelihood, self.link = kernel, measured, likelihood, likelihood.link
        self.summary, self.coded = likelihood.summary(), kernel.code(measured)
        # Chosen without regard to outcomes: a subset of the best results would bias every prediction.
        self._order = np.random.default_rng(0).permutation(len(measured))
        self._sample = sample = self.summary.take(np.sort(self._order[:FIT_SIZE]))
        self.scales, evidence = fit_scales(Anchors(kernel, self.coded[sample.arms]), sample)
        self.evidence = evidence + np.log(self.link.slope(self.link.inverse(sample.means))).sum()

    @cached_property
    def posterior(self) -> "ProcessPosterior":
        return ProcessPosterior(self.kernel, self.measured, self)

    def predict_measured(self) -> tuple[Floats, Floats]:
        return self.posterior.predict(self.measured)

    def core_and_rest(self) -> tuple[Ints, Ints]:
        """The core is the sample that set the scales, and the most promising of the other measured points."""
        order, points = self._order.copy(), max(self.kernel.candidates, len(self.measured))
        size = int(np.clip(np.sqrt(CORE_OPERATIONS / points / self.kernel.outcomes), *CORE_SIZES))
        if len(order) > size:
            rest = order[FIT_SIZE:]
            promise = Conditional(self.kernel, self.coded, self._sample, self.scales).expect(self.coded[rest])
            order[FIT_SIZE:] = rest[np.argsort(-promise, kind="stable")]
        return np.sort(order[:size]), order[size:]


class ProcessPosterior(Belief):
    """With no fit, it is the prior."""

    def __init__(self, kernel: Kernel, measured: Floats, fit: ProcessFit | None) -> None:
        self.kernel, self.measured, self._index = kernel, measured, PointIndex(measured)
        self.core: Conditional | None = None
        if fit is None:
            self.likelihood, self.link, self.scales, self.unit = None, Link(), Scales.expected(kernel), 1.0
            self.noise, self.own, self.surprises = self.scales.noise, None, np.zeros(0)
            return
        self.likelihood, self.link = fit.likelihood, fit.link
        self.scales, self.unit = fit.scales, fit.summary.unit
        self._condition(fit.summary, fit.coded, *fit.core_and_rest())
        self.noise = self.scales.noise * self.unit**2
        self.dimensions = float((self.scales.decays / (self.scales.decays + 0.5)).sum())
        self.own = fit.likelihood.own_means(self.noise, self.block)

    @property
    def block(self) -> float:
        return self.scales.block * self.unit**2

    def arms(self, points: Floats) -> Ints:
        return self._index.find(points)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        if self.core is None:
            return np.zeros(len(points)), np.full(len(points), self.scales.prior_variance)
        arms = self.arms(points)
        mean, variance = self._mean[arms], self._variance[arms]
        if (arms < 0).any():
            mean[arms < 0], variance[arms < 0] = self.core.predict(self.kernel.code(points[arms < 0]))
        return mean, self.unit**2 * np.maximum(variance, 0)

    def covariance(self, a: Floats, b: Floats | None = None) -> Floats:
        left, arms = self.kernel.code(a), self.arms(a)
        right, other_arms = (left, arms) if b is None else (self.kernel.code(b), self.arms(b))
        twins = np.arange(len(a)) if b is None else PointIndex(b).find(a)
        same = np.flatnonzero(twins >= 0)
        among = Anchors(self.kernel, right).covariance(self.scales.decays, self.scales.shared, left)
        among += LEVEL_VARIANCE
        among[same, twins[same]] += self.scales.own
        if self.core is not None:
            among -= self.core.explained(left, arms, None if b is None else (right, other_arms))
            among *= np.outer(self._kept[arms], self._kept[other_arms])
            same = same[arms[same] >= 0]
            among[same, twins[same]] = self._variance[arms[same]]
        among *= self.unit**2
        return among

    def run_variances(self, points: Floats, means: Floats) -> Floats:
        if self.likelihood is None:
            return np.full(len(points), self.noise)
        return self.likelihood.run_variances(means, self.arms(points), self.noise)

    def whitened(self, points: Floats) -> Floats:
        assert self.core is not None
        return self.core.whitened(self.kernel.code(points), self.arms(points))

    def rounded(self, variances: Floats) -> Floats:
        """With no rounding error left where outcomes are exact, or ties would stay open."""
        return np.where(variances > EXACT * (not self.scales.noise), variances, 0)

    def _condition(self, summary: Summary, coded: Floats, inner: Ints, outer: Ints) -> None:
        core = self.core = Conditional(self.kernel, coded, summary.take(inner), self.scales)
        # For each measured point: how far it lies from what the others predict, and that gap's variance.
        mean, variance, surprise, spread = np.empty((4, len(coded)))
        kept = np.ones(len(coded))  # the share of each one's error that is the core's
        error = self.scales.noise * summary.variances[: len(coded)]
        mean[inner], variance[inner] = core.fitted()
        surprise[inner], spread[inner] = core.left_out()
        if len(outer):
            mean[outer], variance[outer] = core.predict(coded[outer])
            shifts, doubts = core.block_shifts(summary.loadings[outer])
            error[outer] += doubts
            observed = summary.means[outer] - shifts
            surprise[outer] = (observed - mean[outer]) / self.unit
            spread[outer] = variance[outer] + error[outer]
            kept[outer] = error[outer] / spread[outer]
            mean[outer] = observed - kept[outer] * (observed - mean[outer])
            variance[outer] *= kept[outer]

        self.surprises = surprise / np.sqrt(spread)
        self.left_out = summary.means - self.unit * surprise  # each mean, as all the others predict it
        belief, doubt = _tail_belief(surprise, spread, error)
        smoothing = error * surprise / spread
        variance += belief * error**2 / spread + doubt * smoothing**2
        self._mean = mean + self.unit * belief * smoothing
        self._variance = self.rounded(variance)
        self._kept = np.r_[kept * (1 - belief) * (self._variance > 0), 1]  # the last is for a point never run
        if summary.noise is None:
            self.freedom = summary.freedom + float((error / spread).sum()) + 1


def _tail_belief(surprise: Floats, spread: Floats, error: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the share of its smoothing that each result gets back under heavy tails."""
    spreads = spread[:, None] + np.maximum(spread - error, 0)[:, None] * (TAIL_SCALES - 1)
    logs = TAIL_LOG_WEIGHTS - (np.log(spreads) + surprise[:, None] ** 2 / spreads) / 2
    chances = softmax(logs, axis=1)
    shares = 1 - spread[:, None] / spreads
    belief = (chances * shares).sum(axis=1)
    return belief, (chances * (shares - belief[:, None]) ** 2).sum(axis=1)

"""The default model, and its posterior over any points."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.gp.belief import Belief
from fewtrials.models.gp.conditional import Conditional
from fewtrials.models.gp.kernel import Anchors, Kernel
from fewtrials.models.gp.scales import LEVEL_VARIANCE, Scales, fit_scales
from fewtrials.models.likelihood import Likelihood, Summary
from fewtrials.models.links import Asinh, Link
from fewtrials.models.observations import Observations
from fewtrials.rules import PRIORS
from fewtrials.space.points import PointIndex
from fewtrials.space.space import Space

# The scales are fitted on at most this many measured points; more would hardly move them.
FIT_SIZE = 700
# At most so many measured points inform the others, at a cost of candidates x core^2 operations. Each of the
# rest informs its own estimate only, which wastes information but overstates nothing.
CORE_SIZES = (1000, 2500)
CORE_OPERATIONS = 2e11
# A measured point's surprise is a mixture of normals with these multiples of its variance, weighted to fall
# off like Student's t on 4 degrees of freedom. So a result far from its prediction is believed.
TAIL_SCALES = 4.0 ** np.arange(10)
TAIL_LOG_WEIGHTS = -2 * np.log(TAIL_SCALES)
# Where outcomes are exact, a variance below this is rounding error.
EXACT = 1e-9
# The most fits while the likelihood's linearisation moves.
MOST_FITS = 3


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    space: Space
    kernel: Kernel
    likelihood: Callable[..., Likelihood]  # of observations; `straight=True` asks for no link

    def fit(self, observations: Observations, *, exact: bool = False) -> "ProcessPosterior":
        """A run that just missed a candidate is moved there along the fitted slope, and so repeats it."""
        if not len(observations):
            return ProcessPosterior(self.kernel, observations.points[:0], None)
        intended = self.space.intended(observations.points, exact=exact)
        repeats = observations.at(intended)
        posterior = self._fit(repeats)
        if posterior.measures and (missed := np.nan_to_num(observations.points - intended)).any():
            misses = missed[observations.point]
            for _ in range(2):
                slopes = self._slopes(posterior, repeats.points, np.abs(misses).max(axis=0) > 0)[
                    repeats.point
                ]
                posterior = self._fit(replace(repeats, mean=repeats.mean - (misses * slopes).sum(axis=1)))
        return posterior

    def _slopes(self, posterior: "ProcessPosterior", points: Floats, factors: Mask) -> Floats:
        """Of the outcome along these factors, between the levels on either side of each point."""
        slopes = np.zeros(points.shape)
        for factor in np.flatnonzero(factors).tolist():
            levels, down, up = self.space.factors[factor].ascending, points.copy(), points.copy()
            places = np.searchsorted(levels, points[:, factor])
            down[:, factor], up[:, factor] = (levels.take(places + side, mode="clip") for side in (-1, 1))
            low, high = (posterior.link.inverse(posterior.mean(side)) for side in (down, up))
            steps = (up - down)[:, factor]
            np.divide(high - low, steps, out=slopes[:, factor], where=steps > 0)
        return slopes

    def _fit(self, observations: Observations) -> "ProcessPosterior":
        """A link in a range, and descriptors, are kept only where the results clearly favour them."""
        best = self._linearised(self.kernel, observations, straight=False)
        if self.kernel.smooth and isinstance(best.link, Asinh):
            # A smooth curve may have a long tail of bad values, and a link would only put creases in it.
            straight = self._linearised(self.kernel, observations, straight=True)
            best = best if best.evidence > straight.evidence + 2 * PRIORS.clear_gain else straight
        if self.kernel.described and self.kernel.undescribed:
            labels = self._linearised(self.kernel.undescribed, observations, straight=type(best.link) is Link)
            # Labels say nothing of levels never run, so while most are, no worse is enough.
            tried = min(
                len(np.unique(observations.points[:, place])) / len(of.factor.levels)
                for place, of in self.kernel.described.items()
            )
            best = best if best.evidence > labels.evidence + (tried >= 0.5) * PRIORS.clear_gain else labels
        return best

    def _linearised(
        self, kernel: Kernel, observations: Observations, *, straight: bool
    ) -> "ProcessPosterior":
        likelihood = (
            self.likelihood(observations, straight=True) if straight else self.likelihood(observations)
        )
        for fits in range(1, MOST_FITS + 1):
            posterior = ProcessPosterior(kernel, observations.points, likelihood)
            if fits == MOST_FITS or not likelihood.relinearise(*posterior.predict(observations.points)):
                break
        return posterior


class ProcessPosterior(Belief):
    def __init__(self, kernel: Kernel, measured: Floats, likelihood: Likelihood | None) -> None:
        self.kernel, self.measured, self.likelihood = kernel, measured, likelihood
        self.link = likelihood.link if likelihood else Link()
        self.measures = bool(likelihood and likelihood.noise)  # counts are whole, and cannot be moved
        self._index = PointIndex(measured)
        self.core: Conditional | None = None
        if likelihood is None:
            self.scales, self.unit = Scales.expected(kernel), 1.0
            self.noise, self.own, self.surprises = self.scales.noise, None, np.zeros(0)
            return
        summary, coded = likelihood.summary(), kernel.code(measured)
        self.unit = summary.unit
        # Chosen without regard to outcomes: a subset of the best results would bias every prediction.
        order = np.random.default_rng(0).permutation(len(measured))
        sample = summary.take(np.sort(order[:FIT_SIZE]))
        self.scales, evidence = fit_scales(Anchors(kernel, coded[sample.arms]), sample)
        self.evidence = evidence + np.log(self.link.slope(self.link.inverse(sample.means))).sum()
        size = int(np.clip(np.sqrt(CORE_OPERATIONS / kernel.candidates), *CORE_SIZES))
        if len(order) > size:
            rest = order[FIT_SIZE:]
            promise = Conditional(kernel, coded, sample, self.scales).expect(coded[rest])
            order[FIT_SIZE:] = rest[np.argsort(-promise, kind="stable")]
        self._condition(summary, coded, np.sort(order[:size]), order[size:])
        self.noise = self.scales.noise * self.unit**2
        self.dimensions = float((self.scales.decays / (self.scales.decays + 0.5)).sum())
        self.own = likelihood.own_means(self.noise, self.block)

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

"""The model's few variances and decays, at their most probable values given the results."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, lapack

from fewtrials.arrays import Floats
from fewtrials.models.gp.kernel import REACHES, Anchors, Kernel
from fewtrials.models.likelihood import Summary

# The variance of the overall level: wide enough to leave it to the data.
LEVEL_VARIANCE = 4.0
# Floors that keep the covariance well conditioned when outcomes are exact.
LEAST_OWN = 1e-6
LEAST_ERROR = 1e-12
# The search stops when a step gains less log probability than this, which no verdict would notice.
TOLERANCE = 0.02
MAX_STEPS = 25
LONGEST_STEP = 2.0  # in any log


@dataclass(frozen=True, eq=False)
class Scales:
    decays: Floats  # of each factor
    shared: Floats  # the variance at each reach
    own: float  # of a point's own deviation
    noise: float
    block: float

    @classmethod
    def from_logs(cls, logs: Floats) -> "Scales":
        *shared, own, noise, block = np.exp(logs[-len(REACHES) - 3 :])
        return cls(np.exp(logs[: -len(REACHES) - 3]), np.array(shared), own + LEAST_OWN, noise, block)

    @classmethod
    def expected(cls, kernel: Kernel) -> "Scales":
        """Before any results."""
        priors = kernel.priors
        medians = [median for median, _ in (*priors.shared, priors.own, priors.noise, priors.block)]
        return cls.from_logs(np.log(np.r_[kernel.decays, medians]))

    @property
    def prior_variance(self) -> float:
        return float(self.shared.sum() + self.own + LEVEL_VARIANCE)


def standardised(summary: Summary) -> Floats:
    values = summary.values.copy()
    values[: len(summary.arms)] -= summary.means.mean()
    return values / summary.unit


def factor_covariance(shared: Floats, summary: Summary, scales: Scales) -> Floats:
    """The lower Cholesky factor of the values' covariance, given the part that points share."""
    measured, loadings = len(shared), summary.loadings
    covariance = (scales.block * loadings) @ loadings.T
    covariance[:measured, :measured] += shared
    covariance[:measured, :measured] += LEVEL_VARIANCE
    diagonal = np.einsum("ii->i", covariance)
    diagonal += np.maximum(scales.noise * summary.variances, LEAST_ERROR * diagonal)
    diagonal[:measured] += scales.own
    return cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


def fit_scales(anchors: Anchors, summary: Summary) -> tuple[Scales, float]:
    """With the log of prior x likelihood there, for the values in their own units.

    Newton steps on the marginal likelihood, with average information as curvature (Gilmour et al. 1995).

    It always starts from the prior, so the answer depends on the results alone and not on earlier fits.
    """
    problem = _Problem(anchors, summary)
    point = _Trial(problem, problem.center)
    for _ in range(MAX_STEPS):
        gradient, curvature = point.slopes()
        step = -np.linalg.solve(curvature, gradient)
        if -(gradient @ step) / 2 < TOLERANCE:
            break
        step *= min(1, LONGEST_STEP / np.abs(step).max())
        trials = (_Trial(problem, point.logs + step / 3**cuts) for cuts in range(4))
        better = next((trial for trial in trials if trial.cost < point.cost), None)
        if better is None:
            break
        point = better
    return point.scales, -point.cost - (
        len(summary.values) + summary.freedom * (summary.noise is None)
    ) * np.log(summary.unit)


class _Problem:
    """What stays the same while the logs of the scales are searched."""

    def __init__(self, anchors: Anchors, summary: Summary) -> None:
        self.anchors, self.summary, kernel = anchors, summary, anchors.kernel
        self.values, priors = standardised(summary), kernel.priors
        self.loadings = summary.loadings
        self.noise = None if summary.noise is None else summary.noise / summary.unit**2
        self.block = None if summary.block is None else summary.block / summary.unit**2
        self.least_block = summary.least_block / summary.unit**2
        self.scatter = summary.scatter / summary.unit**2
        # Centred on what repeats show, so that the prior does not talk the noise down.
        noise_prior = (priors.noise[0] + self.scatter) / (1 + summary.freedom), priors.noise[1]
        block_prior = priors.block[0] + (summary.block_spread / summary.unit) ** 2, priors.block[1]
        medians, spreads = np.transpose([*priors.shared, priors.own, noise_prior, block_prior])
        self.center = np.log(np.r_[kernel.decays, medians])
        self.precision = np.diag(np.r_[np.full(len(kernel.decays), priors.decay_spread), spreads] ** -2.0)


class _Trial:
    """One setting of the scales, and its cost: minus the log of prior x likelihood."""

    def __init__(self, problem: _Problem, logs: Floats) -> None:
        self.problem, self.logs = problem, logs
        scales = Scales.from_logs(logs)
        if problem.noise is not None:
            scales = replace(scales, noise=problem.noise)
        scales = replace(
            scales, block=scales.block + problem.least_block if problem.block is None else problem.block
        )
        self.scales = scales
        self.layers = problem.anchors.correlations(scales.decays)
        for layer, variance in zip(self.layers, scales.shared, strict=True):
            layer *= variance
        self.root = factor_covariance(sum(self.layers[1:], self.layers[0]), problem.summary, scales)
        self.weights = lapack.dpotrs(self.root, problem.values, lower=True)[0]
        self.pull = problem.precision @ (logs - problem.center)
        twice = problem.values @ self.weights + self.pull @ (logs - problem.center)
        if problem.noise is None:
            twice += problem.summary.freedom * np.log(scales.noise) + problem.scatter / scales.noise
        self.cost = twice / 2 + np.log(self.root.diagonal()).sum()

    def slopes(self) -> tuple[Floats, Floats]:
        """With K_j the derivative of the covariance K in the j-th log, and a = K^-1 values:

        gradient_j = (tr K^-1 K_j - a'K_j a) / 2 and curvature_jk = (K_j a)'K^-1 (K_k a) / 2.
        """
        problem, scales, weights = self.problem, self.scales, self.weights
        inverse = lapack.dpotri(self.root, lower=True)[0]
        inverse = inverse + np.tril(inverse, -1).T
        measured = len(self.layers[0])
        top, among = weights[:measured], inverse[:measured, :measured]
        slope = -sum(reach * layer for reach, layer in zip(REACHES, self.layers, strict=True))
        own = scales.own - LEAST_OWN
        errors = (problem.noise is None) * scales.noise * problem.summary.variances
        block = (problem.block is None) * (scales.block - problem.least_block)
        traces = np.r_[
            problem.anchors.weighted_distances(slope * among).sum(axis=0) * scales.decays,
            [np.einsum("ij,ij->", layer, among) for layer in self.layers],
            own * among.trace(),
            errors @ inverse.diagonal(),
            block * np.vdot(problem.loadings, inverse @ problem.loadings),
        ]
        moves = np.zeros((len(weights), len(traces)))
        moves[:measured, :-2] = np.column_stack(
            [
                problem.anchors.weighted_distances(slope * top) * scales.decays,
                *(layer @ top for layer in self.layers),
                own * top,
            ]
        )
        moves[:, -2] = errors * weights
        moves[:, -1] = block * problem.loadings @ (weights @ problem.loadings)
        gradient = (traces - weights @ moves) / 2 + self.pull
        curvature = moves.T @ inverse @ moves / 2 + problem.precision
        if problem.noise is None:
            gradient[-2] += (problem.summary.freedom - problem.scatter / scales.noise) / 2
            curvature[-2, -2] += problem.scatter / scales.noise / 2
        return gradient, curvature

"""The model's few variances and decays, at their most probable values given the results."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, lapack

from fewtrials.arrays import Floats
from fewtrials.search.shrinkage.evidence import Evidence
from fewtrials.search.shrinkage.kernel import REACHES, Anchors, Kernel

# Priors are log-normal: (median, standard deviation of the log). Variances are in squares of `Evidence.unit`.
SHARED_PRIORS = ((0.4, 1.0), (0.7, 1.0), (0.08, 1.0))  # one for each reach
OWN_PRIOR = (0.03, 1.2)
NOISE_PRIOR = (0.03, 1.5)
BLOCK_PRIOR = (0.1, 1.5)  # the variance of the blocks' raw means is added to this median
DECAY_SPREAD = 0.8  # of each factor's decay alone
COMMON_DECAY_SPREAD = 0.3  # of all decays together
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
    own: float  # of a candidate's own deviation
    noise: float
    block: float

    @classmethod
    def from_logs(cls, logs: Floats) -> "Scales":
        *shared, own, noise, block = np.exp(logs[-len(REACHES) - 3 :])
        return cls(np.exp(logs[: -len(REACHES) - 3]), np.array(shared), own + LEAST_OWN, noise, block)

    @classmethod
    def expected(cls, kernel: Kernel) -> "Scales":
        """Before any results."""
        medians = [median for median, _ in (*SHARED_PRIORS, OWN_PRIOR, NOISE_PRIOR, BLOCK_PRIOR)]
        return cls.from_logs(np.log(np.r_[kernel.decays, medians]))

    @property
    def prior_variance(self) -> float:
        return float(self.shared.sum() + self.own + LEVEL_VARIANCE)


def standardised(evidence: Evidence) -> Floats:
    values = evidence.values.copy()
    values[: len(evidence.candidates)] -= evidence.means.mean()
    return values / evidence.unit


def factor_covariance(shared: Floats, evidence: Evidence, scales: Scales) -> Floats:
    """The lower Cholesky factor of the values' covariance, given the part that candidates share."""
    measured, loadings = len(shared), evidence.loadings
    covariance = (scales.block * loadings) @ loadings.T
    covariance[:measured, :measured] += shared
    covariance[:measured, :measured] += LEVEL_VARIANCE
    diagonal = np.einsum("ii->i", covariance)
    diagonal += np.maximum(scales.noise * evidence.variances, LEAST_ERROR * diagonal)
    diagonal[:measured] += scales.own
    return cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


def fit_scales(kernel: Kernel, evidence: Evidence, noise: float | None) -> Scales:
    """Newton steps on the marginal likelihood, with average information as curvature (Gilmour et al. 1995).

    It always starts from the prior, so the answer depends on the results alone and not on earlier fits.
    """
    problem = _Problem(kernel, evidence, noise)
    point = _Point(problem, problem.center)
    for _ in range(MAX_STEPS):
        gradient, curvature = point.slopes()
        step = -np.linalg.solve(curvature, gradient)
        if -(gradient @ step) / 2 < TOLERANCE:
            break
        step *= min(1, LONGEST_STEP / np.abs(step).max())
        trials = (_Point(problem, point.logs + step / 3**cuts) for cuts in range(4))
        better = next((trial for trial in trials if trial.cost < point.cost), None)
        if better is None:
            break
        point = better
    return point.scales


class _Problem:
    """What stays the same while the logs of the scales are searched."""

    def __init__(self, kernel: Kernel, evidence: Evidence, noise: float | None) -> None:
        self.evidence = evidence
        self.anchors = Anchors(kernel, evidence.candidates)
        self.values = standardised(evidence)
        self.loadings = evidence.loadings
        self.noise = None if noise is None else noise / evidence.unit**2
        self.scatter = evidence.scatter / evidence.unit**2
        # Centred on what repeats show, so that the prior does not talk the noise down.
        noise_prior = (NOISE_PRIOR[0] + self.scatter) / (1 + evidence.freedom), NOISE_PRIOR[1]
        block_prior = BLOCK_PRIOR[0] + (evidence.block_spread / evidence.unit) ** 2, BLOCK_PRIOR[1]
        medians, spreads = np.transpose([*SHARED_PRIORS, OWN_PRIOR, noise_prior, block_prior])
        factors = len(kernel.decays)
        self.center = np.log(np.r_[kernel.decays, medians])
        covariance = np.diag(np.r_[np.full(factors, DECAY_SPREAD), spreads] ** 2)
        covariance[:factors, :factors] += COMMON_DECAY_SPREAD**2
        self.precision = np.linalg.inv(covariance)


class _Point:
    """One setting of the scales, and its cost: minus the log of prior x likelihood."""

    def __init__(self, problem: _Problem, logs: Floats) -> None:
        self.problem, self.logs = problem, logs
        scales = Scales.from_logs(logs)
        if problem.noise is not None:
            scales = replace(scales, noise=problem.noise)
        self.scales = scales
        self.layers = problem.anchors.correlations(scales.decays)
        for layer, variance in zip(self.layers, scales.shared, strict=True):
            layer *= variance
        self.root = factor_covariance(sum(self.layers[1:], self.layers[0]), problem.evidence, scales)
        self.weights = lapack.dpotrs(self.root, problem.values, lower=True)[0]
        self.pull = problem.precision @ (logs - problem.center)
        twice = problem.values @ self.weights + self.pull @ (logs - problem.center)
        if problem.noise is None:
            twice += problem.evidence.freedom * np.log(scales.noise) + problem.scatter / scales.noise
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
        errors = (problem.noise is None) * scales.noise * problem.evidence.variances
        traces = np.r_[
            problem.anchors.weighted_distances(slope * among).sum(axis=0) * scales.decays,
            [np.einsum("ij,ij->", layer, among) for layer in self.layers],
            own * among.trace(),
            errors @ inverse.diagonal(),
            scales.block * np.vdot(problem.loadings, inverse @ problem.loadings),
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
        moves[:, -1] = scales.block * problem.loadings @ (weights @ problem.loadings)
        gradient = (traces - weights @ moves) / 2 + self.pull
        curvature = moves.T @ inverse @ moves / 2 + problem.precision
        if problem.noise is None:
            gradient[-2] += (problem.evidence.freedom - problem.scatter / scales.noise) / 2
            curvature[-2, -2] += problem.scatter / scales.noise / 2
        return gradient, curvature

"""One set of results under the model. All of it is a function of the results and the question alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fewtrials.arrays import Floats, Mask
from fewtrials.search.shrinkage.damping import Damping
from fewtrials.search.shrinkage.kernel import Kernel
from fewtrials.search.shrinkage.noise import Noise, Results
from fewtrials.search.shrinkage.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Question:
    """What is asked of the results, and what the user knows. Larger outcomes are better."""

    kernel: Kernel
    available: Mask
    within: float
    delta: float
    sigma: float | None
    bounds: tuple[float, float]  # infinite where unknown
    ideal: float  # likewise
    seed: int


class Analysis:
    def __init__(self, question: Question, results: Results) -> None:
        self.question = question
        self.runs = np.zeros(len(question.kernel), np.int64)
        self.run_noise = np.ones(len(question.kernel))  # the variance of one more run
        self.freedom = np.inf  # behind the noise variance
        results = results.in_order()
        self.damping = Damping.of(results, question.available, question.within)
        if self.damping is not None:
            results = self.damping.applied(results)
        self.noise = Noise.of(results, question.sigma, question.within) if len(results) else None
        if self.noise is None:
            self.posterior = Posterior(question.kernel, None)
            self.run_noise *= self.posterior.noise * (question.sigma != 0)
            return
        self.posterior = Posterior(question.kernel, self.noise.evidence, self.noise.variance)
        self.runs[self.posterior.measured] = self.noise.runs
        self.run_noise[self.posterior.measured] = self.noise.ratios
        self.run_noise *= self.posterior.noise
        if self.noise.variance is None:
            self.freedom = self.posterior.freedom + 1

    def intervals(self) -> tuple[Floats, Floats, Floats]:
        """Estimates, and the low and high end of each."""
        posterior, tail = self.posterior, 1 - self.question.delta / 2
        means = posterior.mean + (np.nan if self.noise is None else 0)
        # One candidate alone says nothing of how candidates differ, and one run nothing of the noise.
        others = len(posterior.measured) - 1
        measured = stdtrit(self.freedom, tail) if others or self.freedom >= 2 else np.inf
        half = np.where(self.runs > 0, measured, stdtrit(others, tail) if others > 0 else np.inf)
        half[np.isfinite(half)] *= np.sqrt(posterior.variance[np.isfinite(half)])
        if self.noise is not None and self.noise.kind == "equal" and not self.noise.any_difference:
            half[:] = np.inf  # nothing has shown the outcome's scale
        values = np.array([means, posterior.mean - half, posterior.mean + half])
        if self.damping is not None:
            values = self.damping.undone(values)
        means, lows, highs = np.clip(values, *self.question.bounds)
        return means, lows, highs

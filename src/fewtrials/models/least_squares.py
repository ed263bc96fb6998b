"""Least squares from a tally, with intervals."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike
from scipy.special import stdtrit

from fewtrials.arrays import Floats
from fewtrials.checks import as_matrix, as_number
from fewtrials.models.estimate import Estimate, covariance_of
from fewtrials.models.fit import Fit
from fewtrials.models.tally import Tally, as_tally
from fewtrials.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class LeastSquares(Estimate):
    sigma: float  # as given, or learned; infinite when no degree of freedom is left to learn it from
    sigma_known: bool
    rank: int
    degrees_of_freedom: int

    def _intervals(self, rows: Floats, delta: float) -> tuple[Floats, Floats]:
        if self.sigma_known:
            deviations = math.sqrt(2 * (math.log(2) - math.log(delta)))
        elif self.degrees_of_freedom:
            deviations = -float(stdtrit(self.degrees_of_freedom, delta / 2))
        else:
            deviations = math.inf
        return self._around_theta(rows, deviations * self.sigma)


@one_blas_thread
def least_squares(arms: ArrayLike, tally: Tally, *, sigma: float | None = None) -> LeastSquares:
    """Fit y = x'theta + noise, for pulls that were chosen before their outcomes were seen.

    With `sigma`, intervals hold for any sigma-sub-Gaussian noise. Without it the noise is learned from
    the residuals, and they are Student's, which are exact for Gaussian noise of equal variance.
    """
    rows = as_matrix(arms, "arms")
    fit = Fit.of(rows, as_tally(tally, len(rows)))
    if sigma is not None:
        noise = as_number(sigma, "sigma", at_least=0)
    else:
        noise = math.sqrt(fit.residual / fit.degrees_of_freedom) if fit.degrees_of_freedom else math.inf
    covariance = covariance_of(fit, noise)
    return LeastSquares(
        fit.theta, covariance, fit, noise, sigma is not None, fit.rank, fit.degrees_of_freedom
    )

"""The default model: which link and descriptors the results favour, and runs that missed their setting."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.models.gp.kernel import Kernel
from fewtrials.models.gp.process import ProcessFit, ProcessPosterior
from fewtrials.models.likelihood import Likelihood
from fewtrials.models.links import Asinh, Link
from fewtrials.models.observations import Observations
from fewtrials.rules import PRIORS
from fewtrials.space.space import Space

# The most fits while the likelihood's linearisation moves.
MOST_FITS = 3


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    space: Space
    kernel: Kernel
    likelihood: Callable[..., Likelihood]  # of observations; `straight=True` asks for no link

    def fit(self, observations: Observations, *, exact: bool = False) -> ProcessPosterior:
        """A run that just missed a candidate is moved there along the fitted slope, and so repeats it."""
        if not len(observations):
            return ProcessPosterior(self.kernel, observations.points[:0], None)
        intended = self.space.intended(observations.points, exact=exact)
        repeats = observations.at(intended)
        fit = self._fit(repeats)
        # Counts have no noise of their own; they are whole, and cannot be moved.
        if fit.likelihood.noise and (missed := np.nan_to_num(observations.points - intended)).any():
            misses = missed[observations.point]
            missing = np.abs(misses).max(axis=0) > 0
            for _ in range(2):
                slopes = self._slopes(fit.posterior, repeats.points, missing)[repeats.point]
                fit = self._fit(replace(repeats, mean=repeats.mean - (misses * slopes).sum(axis=1)))
        return fit.posterior

    def _slopes(self, posterior: ProcessPosterior, points: Floats, factors: Mask) -> Floats:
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

    def _fit(self, observations: Observations) -> ProcessFit:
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

    def _linearised(self, kernel: Kernel, observations: Observations, *, straight: bool) -> ProcessFit:
        likelihood = (
            self.likelihood(observations, straight=True) if straight else self.likelihood(observations)
        )
        for fits in range(1, MOST_FITS + 1):
            fit = ProcessFit(kernel, observations.points, likelihood)
            if fits == MOST_FITS or not likelihood.relinearise(fit.predict_measured):
                break
        return fit

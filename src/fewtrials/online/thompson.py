"""Thompson sampling: play the arm that is best for one draw from the posterior."""

import numpy as np
from scipy.linalg.blas import daxpy

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.online.chances import CELLS, chances_of_largest
from fewtrials.online.policy import OnlinePolicy, best_open
from fewtrials.online.posterior import BATCH_VALUES, OnlinePosterior


class Thompson(OnlinePolicy):
    """Chooses each arm with the posterior probability that it is the best.

    The exception is a context under the default prior, where the draws are narrowed.

    `arms` is a list of names, each with its own parameter over a context; or a matrix or data frame with a
    row of features for each arm. Leave it out, or give the number of features, to pass features with each
    call. `n_arms` is as a list of names, with the arms numbered instead. Each available arm keeps a chance of
    at least `floor`.

    By default the noise and the prior are learned, with an intercept, so that nothing depends on units. State
    `sigma` or `prior=(mean, covariance)` to fix either; a stated prior has no intercept. `model="logistic"`
    is for rewards of 0 and 1. A reward's weight halves after `half_life` more. Only the latest `expiry`
    choices can be rewarded.
    """

    def _scores(self, posterior: OnlinePosterior, offer: Floats) -> Floats:
        scores: Floats
        if offer.ndim == 2:
            scores = offer.dot(posterior.draw(self._rng)[-offer.shape[1] :])  # an intercept changes no order
        else:
            # The arms are independent, so a draw of each one's mean is as good as a draw of its parameter.
            means, variances = posterior.of_groups(offer)
            deviations = np.sqrt(variances)
            deviations *= posterior.normals(self._rng)
            scores = daxpy(means, deviations)
        return scores

    def _own_scores(self, posterior: OnlinePosterior, means: Floats, variances: Floats) -> Floats:
        return _drawn(means, variances, posterior.sd_scales, self._rng.standard_normal(means.shape))

    def _picks(self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, count: int) -> Ints:
        return self._winners(posterior, offer, closed, count, self._rng)

    def _shares(
        self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, draws: int, picks: Ints
    ) -> Floats:
        if offer.ndim == 1:
            means, variances = posterior.of_groups(offer)
            shares: Floats = chances_of_largest(
                means[None], (np.sqrt(variances) * posterior.sd_scales)[None], closed
            )[0]
            return shares
        # The draws that made the picks count among the rest. A pick is then a random one of these winners, so
        # its share among them is its true chance, and not an estimate whose inverse would be biased.
        rng = np.random.default_rng(self._query_seed + self._pending.next)
        winners = np.append(self._winners(posterior, offer, closed, max(draws - len(picks), 0), rng), picks)
        return np.bincount(winners, minlength=len(offer)) / len(winners)

    def _own_shares(
        self, posterior: OnlinePosterior, means: Floats, variances: Floats, closed: Mask | None
    ) -> Floats:
        sds, step = np.sqrt(variances) * posterior.sd_scales, BATCH_VALUES // (CELLS * means.shape[1]) + 1
        parts = (slice(start, start + step) for start in range(0, len(means), step))
        return np.vstack(
            [chances_of_largest(means[x], sds[x], None if closed is None else closed[x]) for x in parts]
        )

    def _winners(
        self,
        posterior: OnlinePosterior,
        offer: Floats,
        closed: Mask | None,
        count: int,
        rng: np.random.Generator,
    ) -> Ints:
        """The best arm for each of `count` separate draws."""
        winners = np.empty(count, dtype=np.int64)
        context, rows = self._arms.factored(offer)
        step = max(32, BATCH_VALUES // max(self._arms.size_of(offer), rows.shape[-1]))
        for start in range(0, count, step):
            size = min(step, count - start)
            if offer.ndim == 1:
                means, variances = posterior.of_groups(offer)
                scores = _drawn(
                    means, variances, posterior.sd_scales, rng.standard_normal((size, len(means)))
                )
            else:
                scores = posterior.draws(rng, size, context)[:, -rows.shape[1] :] @ rows.T
            winners[start : start + size] = best_open(scores, closed)
        return winners


def _drawn(means: Floats, variances: Floats, sd_scales: Floats, normals: Floats) -> Floats:
    normals *= np.sqrt(variances)
    normals *= sd_scales
    normals += means
    return normals

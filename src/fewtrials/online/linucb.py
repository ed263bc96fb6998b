"""LinUCB: play the arm whose mean reward could plausibly be highest."""

import heapq
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import daxpy

from fewtrials.arrays import Floats, Ints, Mask, Seed
from fewtrials.checks import as_number, as_probability
from fewtrials.errors import InputError
from fewtrials.online.inputs import State
from fewtrials.online.policy import OnlinePolicy, best_open
from fewtrials.online.posterior import OnlinePosterior


class LinUCB(OnlinePolicy):
    """Chooses the largest posterior mean plus a width times the posterior standard deviation.

    Takes the options of `Thompson`. By default the width grows with the logarithm of the rewards seen, and an
    arm's open choices count against it, so that a batch is spread over the likely arms. `width` fixes it
    instead. `delta` and `norm` give the self-normalised width of Abbasi-Yadkori et al. (2011), which holds at
    all times with probability 1 - delta if theta lies within `norm` of the prior's mean; it needs `sigma` and
    `prior`.
    """

    def __init__(
        self,
        arms: Any = None,
        *,
        n_arms: int | None = None,
        model: str = "linear",
        sigma: float | None = None,
        prior: tuple[ArrayLike, ArrayLike] | None = None,
        half_life: float | None = None,
        floor: float = 0,
        expiry: int = 100_000,
        max_categories: int = 400,
        width: float | None = None,
        delta: float | None = None,
        norm: float | None = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(
            arms,
            n_arms=n_arms,
            model=model,
            sigma=sigma,
            prior=prior,
            half_life=half_life,
            floor=floor,
            expiry=expiry,
            max_categories=max_categories,
            rng=rng,
        )
        self._fixed_width = None if width is None else as_number(width, "width", at_least=0)
        self._delta = None if delta is None else as_probability(delta, "delta")
        self._norm = None if norm is None else as_number(norm, "norm", at_least=0)
        self._default = width is None and delta is None and norm is None
        self._reach = 0.0 if delta is None and norm is None else self._prior_reach()

    def _prior_reach(self) -> float:
        """The most prior standard deviations that a distance of `norm` can be."""
        model = self._model
        if self._norm is None or self._delta is None or model.prior is None or model.sigma is None:
            raise InputError(
                "The self-normalised width needs all of delta, norm, sigma and prior, "
                "such as delta=0.05, norm=1, sigma=1, prior=(0, 1)."
            )
        if self._fixed_width is not None or model.half_life is not None:
            raise InputError(
                "The self-normalised width (delta and norm) goes with neither width nor half_life."
            )
        covariance = model.prior[1]
        variances = np.linalg.eigvalsh(covariance) if covariance.ndim == 2 else covariance
        return self._norm / math.sqrt(variances.min())

    def _options(self) -> State:
        return {**super()._options(), "width": self._fixed_width, "delta": self._delta, "norm": self._norm}

    def _width(self, posterior: OnlinePosterior) -> float | Floats:
        if self._fixed_width is not None:
            return self._fixed_width
        learner = self._learner
        if self._delta is not None:  # one for each group, among which delta is shared
            return (
                np.sqrt(np.add(posterior.information_gains, 2 * math.log(learner.n_groups / self._delta)))
                + self._reach
            )
        # A narrower width would earn more on most runs, and stay on a wrong arm for long on a few.
        return math.sqrt(learner.log_time)

    def _moments(self, posterior: OnlinePosterior, offer: Floats) -> tuple[Floats, Floats]:
        if offer is self._arms.rows:
            means, variances = posterior.of_fixed_arms(offer)
        elif offer.ndim == 2:
            return posterior.of_arms(offer)
        else:
            means, variances = posterior.of_groups(offer)
        waiting = self._pending.waiting
        if waiting and self._default and (offer.ndim == 2 or len(offer) == 1):
            # Where an arm's row never changes: its variance once its own open choices are rewarded.
            counts = np.bincount(list(waiting), list(waiting.values()), len(means))[: len(means)]
            variances = variances / (1 + counts * variances / posterior.noise)
        return means, variances

    def _scores(self, posterior: OnlinePosterior, offer: Floats) -> Floats:
        means, variances = self._moments(posterior, offer)
        if not self._default:
            return self._own_scores(posterior, means, variances)
        sds = np.sqrt(variances)
        if offer.ndim == 1:
            sds *= posterior.sd_scales
        scores: Floats = daxpy(means, sds, len(means), 1 / self._width(posterior))  # in widths
        return scores

    def _own_scores(self, posterior: OnlinePosterior, means: Floats, variances: Floats) -> Floats:
        scores: Floats = np.sqrt(variances)
        scores *= self._width(posterior) * (posterior.sd_scales if self._default else 1)
        scores += means
        return scores

    def _picks(self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, count: int) -> Ints:
        means, variances = self._moments(posterior, offer)
        scores = self._own_scores(posterior, means, variances)
        best = best_open(scores, closed)
        if not self._default:
            return np.full(count, best)
        width, noise = float(self._width(posterior)), posterior.noise
        likely = np.argsort(-scores, kind="stable")[:count]
        columns = -scores[likely], likely, means[likely], variances[likely]
        queue, picks = list(zip(*(column.tolist() for column in columns), strict=True)), []
        for _ in range(count):
            _, arm, mean, variance = queue[0]
            picks.append(arm)
            variance /= 1 + variance / noise
            heapq.heapreplace(queue, (-mean - width * math.sqrt(variance), arm, mean, variance))
        return np.array(picks)

    def _shares(
        self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, draws: int, picks: Ints
    ) -> Floats:
        return _only_best(self._scores(posterior, offer), closed)

    def _own_shares(
        self, posterior: OnlinePosterior, means: Floats, variances: Floats, closed: Mask | None
    ) -> Floats:
        return _only_best(self._own_scores(posterior, means, variances), closed)

    def _batch_shares(
        self, posterior: OnlinePosterior, offer: Floats, closed: Mask | None, picks: Ints, arms: Ints
    ) -> Floats:
        return np.asarray(picks == arms, dtype=np.float64)  # each place in a batch has its own certain pick


def _only_best(scores: Floats, closed: Mask | None) -> Floats:
    best = np.asarray(best_open(scores, closed))
    return np.asarray(best[..., None] == np.arange(scores.shape[-1]), dtype=np.float64)

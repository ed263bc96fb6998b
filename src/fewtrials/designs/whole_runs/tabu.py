"""One walk of tabu search: each step makes the best swap that undoes no recent one, even if it is a loss."""

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.designs.whole_runs.pools import SwapPool
from fewtrials.designs.whole_runs.swaps import measure, project, rank_swaps, swap_terms

# Runs offered for a swap at each step. The least useful few hold nearly all the good swaps.
OFFERED = 16
# The offer is blurred by this share of the runs' spread in usefulness, so that no run is always left out.
BLUR = 0.2
# A new run stays for up to so many steps. Longer explores more and refines less, and no one limit suits all
# problems, so each walker draws its own between these.
SHORT_STAY, LONG_STAY = 4, 12
# Steps for which an arm that left stays out.
STAY_OUT = 2
# A swap that shrinks the determinant more than this would cost the updates their accuracy.
LEAST_RATIO = 1e-3
# Rounding error that makes the inverse asymmetric grows at each step, so it is removed after this many.
MENDED_EVERY = 32
# A smaller fall in log loss is rounding error.
PROGRESS = 1e-11
_NEVER = np.iinfo(np.int32).max


def walk(pool: SwapPool, starts: Ints, steps: int, rng: np.random.Generator) -> Ints:
    """The best design that each walker meets."""
    walkers = _Swappers(pool, starts, rng)
    best, lowest = starts.copy(), np.zeros(len(starts))
    for step in range(steps):
        walkers.swap(step, *walkers.choose(step))
        better = walkers.change < lowest - PROGRESS
        if better.any():
            best[better], lowest[better] = walkers.runs[better], walkers.change[better]
    return best


class _Swappers:
    """Several designs that move in step, so that they share Python's overhead."""

    def __init__(self, pool: SwapPool, starts: Ints, rng: np.random.Generator) -> None:
        self.pool, self.runs, self._rng = pool, starts.copy(), rng
        self.inverse = pool.inverse(starts)
        self.leverage, self.sensitivity = measure(pool.columns, self.inverse, pool.factor)
        self.change = np.zeros(len(starts))  # in the loss since the start, on a relative scale
        self._start_loss = np.exp(pool.log_loss(self.inverse)) if pool.factor is not None else 1.0
        self._each = np.arange(len(starts))
        self._movable_at = np.zeros(starts.shape, dtype=np.int32)
        self._open_at = pool.barred(starts) * np.int32(_NEVER)
        self._stay = np.minimum(
            SHORT_STAY * (LONG_STAY / SHORT_STAY) ** rng.random(len(starts)), starts.shape[1] // 2
        )
        self._offered = min(OFFERED, starts.shape[1])

    def choose(self, step: int) -> tuple[Ints, Ints]:
        """For each walker, the place of the run that leaves and the candidate that enters."""
        pool, each, column = self.pool, self._each, self._each[:, None]
        worth, staying = self.sensitivity[column, self.runs], self._movable_at > step
        worth = worth + BLUR * np.ptp(worth, axis=1, keepdims=True) * self._rng.random(worth.shape)
        worth[staying] = np.inf
        places = worth.argpartition(self._offered - 1, axis=1)[:, : self._offered]
        leaving, offers = self.runs[column, places], np.arange(self._offered)

        sensitivity = np.where(self._open_at > step, -np.inf, self.sensitivity)
        scores, scale = rank_swaps(
            pool.rows[leaving], self.inverse, pool.factor, pool.columns, self.leverage, sensitivity
        )
        scores[column, offers, leaving] = -np.inf
        entering = scores.argmax(axis=2)
        gains = np.where(staying[column, places], -np.inf, scores[column, offers, entering] * scale)
        best = gains.argmax(axis=1)
        # A walker with no swap open to it swaps a run for itself.
        return places[each, best], np.where(
            gains[each, best] > -np.inf, entering[each, best], leaving[each, best]
        )

    def swap(self, step: int, places: Ints, entering: Ints) -> None:
        pool, each = self.pool, self._each
        leaving = self.runs[each, places]
        probes, solved, ratio = swap_terms(
            pool.rows[np.array([entering, leaving]).T], self.inverse, LEAST_RATIO
        )
        if pool.factor is None:
            self.change -= np.log(np.where(ratio, ratio, 1))
            images = project(np.hstack([probes, solved]), pool.columns)
        else:
            pulled = solved @ pool.factor
            self.change -= np.einsum("bki,bki->b", pulled, probes @ pool.factor) / self._start_loss
            shift = 2 * pulled @ pool.factor.T @ self.inverse - pulled @ pulled.mT @ probes
            images = project(np.hstack([probes, solved, shift]), pool.columns)
            self.sensitivity -= images[:, 0] * images[:, 4] + images[:, 1] * images[:, 5]
        self.leverage -= images[:, 0] * images[:, 2] + images[:, 1] * images[:, 3]
        self.inverse -= probes.mT @ solved
        if step % MENDED_EVERY == MENDED_EVERY - 1:
            self.inverse = (self.inverse + self.inverse.mT) / 2

        self.runs[each, places] = entering = np.where(ratio, entering, leaving)
        self._movable_at[each, places] = step + 2 + self._stay * self._rng.random(len(each))
        self._open_at[each, leaving] = step + 1 + STAY_OUT
        if not pool.replicates:
            self._open_at[each, entering] = _NEVER

"""The Gaussian posterior that both policies consult, kept current at O(d^2) a reward."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import ddot, dger
from scipy.sparse import csr_array

from fewtrials.arrays import Floats, Mask
from fewtrials.checks import as_number
from fewtrials.linalg import BLOCK_VALUES, triangle_of
from fewtrials.online.arms import with_ones
from fewtrials.online.clicks import mode_after
from fewtrials.online.inputs import SHORT, State, read_floats
from fewtrials.online.tracking import TrackedArms
from fewtrials.threads import one_blas_thread

# Equal arms go to the lower index by this many noise sds, not by rounding error, which varies with units.
TIE_BREAK = 1e-6
# Multiplications in one product from which BLAS may use threads. Below, holding it to one would cost more
# than all else.
THREADED_WORK = 250_000
# Scores in one block of a batch: small enough to stay in cache, large enough to hide Python's overhead.
BATCH_VALUES = 60_000
# A block has at least this many contexts, or else reading the posterior would take longer than the product.
LEAST_CONTEXTS = 256
# Contexts count as sparse where under one feature in this many is not 0, and under this many in all.
SPARSE, MOST_PAIRED = 8, 32
# A variance summed to under this share of its terms has lost digits, and is taken from the square root.
LEAST_SHARE = 1e-7
# Normals made at once. More would gain little, and be saved with the state.
SPARE_NORMALS = 400


class OnlinePosterior:
    """For each group, the coefficients of a row [1, features] are N(mean, S S').

    `blocks[group]` is S' with the mean as one more row, so that a single product with a row z gives both
    S'z, whose length is the sd of z's mean reward, and that mean reward.
    """

    def __init__(
        self,
        blocks: Floats,
        noise: float,
        information_gains: Floats,
        sd_scales: Floats,
        epsilon: float,
        indicator_sd: float,
        *,
        logistic: bool,
    ) -> None:
        self.blocks = np.ascontiguousarray(blocks)
        self.small = blocks.size < THREADED_WORK and len(blocks) <= SHORT
        self.noise = noise  # the variance of one reward; in log odds at the overall rate, if logistic
        # The log determinant of each group's precision, less that of its prior's.
        self.information_gains: list[float] = information_gains.tolist()
        self.sd_scales = sd_scales  # the share of each group's sd that choices explore with
        self.epsilon = epsilon  # the chance that a choice is made at random, as a check on the noise
        self.indicator_sd = indicator_sd  # the fitted prior sd of a category's coefficient, or 0
        self._logistic = logistic
        self._groups = [(block, block.T) for block in self.blocks]
        self._stack = self.blocks.reshape(-1, blocks.shape[2])
        self._normals = np.ones(blocks.shape[1])  # the last stays 1, to add the mean
        self._free_normals = self._normals[:-1]
        # For one row at a time, with views that would cost more to make anew.
        self._images = np.empty(len(self._stack))
        by_group = self._images.reshape(len(blocks), -1)
        self._means, self._spreads = by_group[:, -1], by_group[:, :-1]
        self.spare_normals: list[Floats] = []
        self._tracked: TrackedArms | None = None

    @property
    def means(self) -> Floats:
        return self.blocks[:, -1]

    def observe(self, group: int, row: Floats, reward: float) -> None:
        """Potter's rank-one update of the square root, whose product can never lose its positive sign."""
        block, by_columns = self._groups[group]
        image = block.dot(row)
        mean = image.item(-1)
        image[-1] = 0.0
        variance = ddot(image, image)
        if self._logistic:
            slope, noise = mode_after(mean, variance, reward)
        else:
            noise = self.noise
            slope = (reward - mean) / (variance + noise)
        total = variance + noise
        shrink = 1 / (total + math.sqrt(total) * math.sqrt(noise))
        direction = image.dot(block)  # the covariance times the row
        image[-1] = -slope / shrink
        # In place, block -= shrink image direction'. Keywords would double the cost of the call.
        dger(-shrink, direction, image, 1, 1, by_columns, 1, 1, 1)
        self.information_gains[group] += math.log(total / noise)
        if self._tracked is not None and not self._tracked.note(row, direction, slope, total, noise):
            self._tracked = None

    def widened(self, new: Mask) -> "OnlinePosterior":
        """With more coefficients where `new` says, each at the prior of a category."""
        blocks, old = np.zeros((len(self.blocks), len(new) + 1, len(new))), np.flatnonzero(~new)
        blocks[:, np.append(old, len(new))[:, None], old] = self.blocks
        blocks[:, np.flatnonzero(new), np.flatnonzero(new)] = self.indicator_sd
        return self.with_blocks(blocks)

    def with_blocks(self, blocks: Floats) -> "OnlinePosterior":
        gains = np.array(self.information_gains)
        return OnlinePosterior(
            blocks,
            self.noise,
            gains,
            self.sd_scales,
            self.epsilon,
            self.indicator_sd,
            logistic=self._logistic,
        )

    def normals(self, rng: np.random.Generator) -> Floats:
        """One for each group, times its sd scale. Made ahead, since a call costs as much as a hundred."""
        if not self.spare_normals:
            shape = SPARE_NORMALS // len(self.sd_scales) + 1, len(self.sd_scales)
            self.spare_normals = list(rng.standard_normal(shape) * self.sd_scales)
        return self.spare_normals.pop()

    def draw(self, rng: np.random.Generator) -> Floats:
        """Of the coefficients that all arms share."""
        rng.standard_normal(out=self._free_normals)
        coefficients: Floats = self._normals.dot(self._stack)
        return coefficients

    def draws(self, rng: np.random.Generator, count: int, context: Floats | None = None) -> Floats:
        """With the [1, context] that the arms are crossed with, of their own features' few coefficients."""
        root, mean = self._stack[:-1], self._stack[-1]
        if context is not None:
            block = context @ self._stack.reshape(len(self._stack), len(context), -1)
            root, mean = triangle_of(block[:-1]), block[-1]
        return np.asarray(rng.standard_normal((count, len(root))) @ root + mean)

    def of_arms(self, features: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each arm's mean reward, where the arms share their coefficients."""
        if len(features) * self._stack.size < THREADED_WORK:
            return self._of_block(features)
        step = max(256, BLOCK_VALUES // len(self._stack))
        with one_blas_thread:
            pieces = [
                self._of_block(features[start : start + step]) for start in range(0, len(features), step)
            ]
        means, variances = np.hstack(pieces)
        return means, variances

    def _of_block(self, features: Floats) -> tuple[Floats, Floats]:
        images = features @ self._stack[:, 1:].T
        images += self._stack[:, 0]
        spreads = images[:, :-1]
        return images[:, -1].copy(), np.vecdot(spreads, spreads)

    def of_fixed_arms(self, rows: Floats) -> tuple[Floats, Floats]:
        """The same for the rows [1, features] of the last call, at O(nd) for each reward since."""
        if self._tracked is None:
            means, variances = self.of_arms(rows[:, 1:])
            means -= np.linspace(0, TIE_BREAK * math.sqrt(self.noise), len(rows))
            self._tracked = TrackedArms(rows, means, variances)
        return self._tracked.moments()

    def of_groups(self, row: Floats) -> tuple[Floats, Floats]:
        """The same where each arm has its own coefficients. The means last until the next call."""
        self._stack.dot(row, self._images)
        return self._means, np.vecdot(self._spreads, self._spreads)

    def of_contexts(self, contexts: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """The same for many contexts: blocks of them, each with a row for a context."""
        n_groups, height, width = self.blocks.shape
        covariances = self._covariances() if _worth_pairing(contexts) else None
        step = max(LEAST_CONTEXTS, BATCH_VALUES // (n_groups * height))
        for start in range(0, len(contexts), step):
            rows = with_ones(contexts[start : start + step])
            if covariances is None:
                means, variances = self._of_rows(rows)
            else:
                means, variances = rows @ self.means.T, _pairs(rows) @ covariances
                most = np.square(np.abs(rows) @ np.sqrt(covariances[:: width + 1]))
                if (lost := (variances < LEAST_SHARE * most).any(axis=1)).any():
                    variances[lost] = self._of_rows(rows[lost])[1]
            yield slice(start, start + step), means, variances

    def _of_rows(self, rows: Floats) -> tuple[Floats, Floats]:
        n_groups, height, width = self.blocks.shape
        means, variances = np.empty((2, len(rows), n_groups))
        together = max(BATCH_VALUES // (len(rows) * height), 1)
        for first in range(0, n_groups, together):
            groups = slice(first, first + together)
            images = (rows @ self.blocks[groups].reshape(-1, width).T).reshape(len(rows), -1, height)
            spreads = images[..., :-1]
            means[:, groups], variances[:, groups] = images[..., -1], np.vecdot(spreads, spreads)
        return means, variances

    def _covariances(self) -> Floats:
        """Each group's matrix, flattened into a column."""
        roots = self.blocks[:, :-1]
        return np.ascontiguousarray((roots.mT @ roots).reshape(len(roots), -1).T)

    def to_dict(self) -> State:
        return {
            "blocks": self.blocks.tolist(),
            "noise": self.noise,
            "information_gains": list(self.information_gains),
            "sd_scales": self.sd_scales.tolist(),
            "epsilon": self.epsilon,
            "indicator_sd": self.indicator_sd,
            "spare_normals": np.array(self.spare_normals).tolist(),
        }

    @classmethod
    def from_dict(cls, state: State, n_groups: int, width: int, logistic: bool) -> "OnlinePosterior":
        blocks = read_floats(state, "blocks", n_groups, width + 1, width)
        information_gains, sd_scales = (
            read_floats(state, key, n_groups) for key in ("information_gains", "sd_scales")
        )
        noise, epsilon = as_number(state["noise"], "noise", above=0), as_number(state["epsilon"], "epsilon")
        posterior = cls(
            blocks,
            noise,
            information_gains,
            sd_scales,
            epsilon,
            as_number(state["indicator_sd"], "indicator_sd"),
            logistic=logistic,
        )
        posterior.spare_normals = list(read_floats(state, "spare_normals", -1, n_groups))
        return posterior


def _worth_pairing(contexts: Floats) -> bool:
    """Rows of categories are nearly all zeros, and many such repay the cost of forming the covariances."""
    count, width = contexts.shape
    if not count > 4 * width > 4 * SPARSE:
        return False
    return bool(np.count_nonzero(contexts, axis=1).max() + 1 < min(width / SPARSE, MOST_PAIRED))


def _pairs(rows: Floats) -> csr_array:
    """Each row's outer product with itself, flattened."""
    sparse = csr_array(rows)
    counts = np.diff(sparse.indptr)
    repeats = np.repeat(counts, counts)  # each entry meets every entry of its row
    left = np.repeat(np.arange(sparse.nnz), repeats)
    shifts = np.repeat(sparse.indptr[:-1], counts) - (np.cumsum(repeats) - repeats)
    right = np.arange(len(left)) + shifts[left]
    products = sparse.data[left] * sparse.data[right]
    places = sparse.indices[left] * rows.shape[1] + sparse.indices[right]
    return csr_array((products, places, np.append(0, np.cumsum(counts**2))), (len(rows), rows.shape[1] ** 2))


@dataclass(frozen=True, eq=False)
class PolicyEstimate:
    """What a policy has learned. A row x has mean reward, or log odds, `intercept + x @ theta`.

    Where each arm has its own parameter, the first three have one more axis in front, for the arms.
    """

    theta: Floats
    intercept: float | Floats
    covariance: Floats  # of theta
    sigma: float | None  # None under a logistic model
    features: list[str]  # what each of theta stands for

    @classmethod
    def of(
        cls, posterior: OnlinePosterior, features: list[str], *, own: bool, logistic: bool
    ) -> "PolicyEstimate":
        means, roots = posterior.means, posterior.blocks[:, :-1, 1:]
        covariances, sigma = roots.mT @ roots, None if logistic else float(np.sqrt(posterior.noise))
        if own:
            return cls(means[:, 1:], means[:, 0], covariances, sigma, features)
        return cls(means[0, 1:], float(means[0, 0]), covariances[0], sigma, features)

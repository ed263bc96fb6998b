"""Multiplicative steps on a distribution, with a step size of its own for each weight."""

import numpy as np

from fewtrials.arrays import Floats, Ints

# An exponent grows by this factor while its weight keeps moving one way, and halves when that turns.
# Faster growth, or a higher limit, ends slow drifts sooner but overshoots more.
GROWTH, MOST_GAIN = 1.25, 60.0
# The share that is spread evenly at each step, so that no row gets too light to come back.
FLOOR = 1e-5
# A row is fading once it is this much lighter than is typical, and its score is this far below the mean.
LIGHT, LOW = 0.05, 0.02
# Rows of more values than this are stepped in single precision, which is twice as fast.
SINGLE_VALUES = 20_000


class Weights:
    """Each step multiplies a row's weight by a power of its score, from `power` up."""

    def __init__(self, rows: Floats, weights: Floats, power: float, gain: float = 1.0) -> None:
        kind = np.float32 if rows.size > SINGLE_VALUES else np.float64
        self.rows: Floats = rows.astype(kind, copy=False)
        self.weights: Floats = weights.astype(kind, copy=False)
        self.pull: Floats = np.zeros_like(self.weights)  # the log of each row's last score
        self._power, self._exponents = power, np.full_like(self.weights, power * gain)

    def use_double(self, rows: Floats) -> None:
        """Go on with these rows, the same in double precision."""
        self.rows, self.weights = rows, self.weights.astype(np.float64)

    def moments(self) -> Floats:
        moments: Floats = (self.rows.T * self.weights) @ self.rows
        return moments.astype(np.float64, copy=False)

    def forms(self, matrix: Floats) -> Floats:
        forms: Floats = np.vecdot(self.rows @ matrix.astype(self.rows.dtype, copy=False), self.rows)
        return forms

    def step(self, scores: Floats) -> None:
        """The scores are to have a weighted mean of 1."""
        pull = np.log(np.maximum(scores, 1e-9))
        steady = np.minimum(self._exponents * GROWTH, self._power * MOST_GAIN)
        self._exponents = np.where(
            pull * self.pull >= 0, steady, np.maximum(self._exponents / 2, self._power)
        )
        self.pull = pull
        weights = self.weights * np.exp(np.minimum(self._exponents * pull, 1))
        self.weights = weights * ((1 - FLOOR) / weights.sum()) + FLOOR / len(weights)

    def lively(self) -> Ints:
        """The rows that are not fading."""
        return np.flatnonzero((self.weights > LIGHT * (self.weights @ self.weights)) | (self.pull > -LOW))

    def keep(self, index: Ints) -> None:
        self.rows, self.weights = self.rows.take(index, axis=0), self.weights[index]
        self._exponents, self.pull = self._exponents[index], self.pull[index]

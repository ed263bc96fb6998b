"""The mean and variance of every fixed arm, following the posterior at O(nd) a reward and not O(nd^2)."""

import numpy as np
from scipy.linalg.blas import daxpy

from fewtrials.arrays import Floats


class TrackedArms:
    def __init__(self, rows: Floats, means: Floats, variances: Floats) -> None:
        self._rows, self._moments = rows, (means, variances)
        self._moves: list[tuple[bytes, Floats, float, float, float]] = []
        self._pulled = b""  # the row of the latest move followed
        # Of every arm with that row, as they were when first computed.
        self._covariances, self._squares = np.empty((2, len(rows)))
        self._factor = 1.0  # by which those covariances have shrunk since

    def note(self, row: Floats, direction: Floats, slope: float, total: float, noise: float) -> bool:
        """Of a reward that moved the mean by slope x direction. False once starting afresh is cheaper."""
        self._moves.append((row.tobytes(), direction, slope, total, noise))
        return 4 * len(self._moves) <= len(row) + 4

    def moments(self) -> tuple[Floats, Floats]:
        means, variances = self._moments
        for pulled, direction, slope, total, noise in self._moves:
            # A reward only rescales the covariances with its own row, so pulling that row again costs O(n).
            if pulled != self._pulled:
                np.square(self._rows.dot(direction, self._covariances), self._squares)
                self._pulled, self._factor = pulled, 1.0
            factor = self._factor
            daxpy(self._covariances, means, len(means), factor * slope)
            daxpy(self._squares, variances, len(means), -factor * factor / total)
            np.abs(variances, variances)  # one near 0 may round to below it
            self._factor = factor * noise / total
        self._moves.clear()
        return self._moments

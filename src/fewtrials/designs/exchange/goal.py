"""What a design is scored by. Plain, blocked and split-plot designs differ only in `precision`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.space.points import distinct

# A direction with this share of the strongest one's information was not measured.
UNMEASURED = 1e-13


@dataclass(frozen=True, eq=False)
class ExchangeGoal:
    """Choose the points X for the information M = prior + f(X)' precision f(X)."""

    model: Callable[[Floats], Floats]  # f, whitened over the region
    precision: Floats  # the inverse of the new runs' covariance
    prior: Floats  # the information of the runs that are fixed
    factor: Floats | None  # C, to minimise tr(C' M^-1 C); None, to maximise det M
    plots: Ints | None = None  # each run's, where hard factors are held
    replicates: bool = True

    @property
    def runs(self) -> int:
        return len(self.precision)

    @property
    def rank(self) -> int:
        return len(self.prior)

    def rows(self, points: Floats) -> Floats:
        return self.model(points.reshape(-1, points.shape[-1])).reshape(*points.shape[:-1], self.rank)

    def information(self, rows: Floats) -> Floats:
        return self.prior + rows.mT @ (self.precision @ rows)

    def log_loss(self, information: Floats) -> Floats:
        """Of the loss that halves when M doubles, for matrices that have full rank."""
        if self.factor is None:
            return np.asarray(-np.linalg.slogdet(information)[1] / self.rank)
        return np.asarray(np.log((np.linalg.inv(information) @ self.factor * self.factor).sum(axis=(-2, -1))))

    def score(self, points: Floats) -> float:
        """A design's log loss, from its points alone. It is infinite if something is not estimable."""
        information = self.information(self.rows(points))
        strengths = np.linalg.eigvalsh(information)
        repeats = not self.replicates and len(distinct(points)[0]) < len(points)
        if repeats or strengths[0] <= UNMEASURED * strengths[-1]:
            return np.inf
        return float(self.log_loss(information))

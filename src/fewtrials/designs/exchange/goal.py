"""What a design is scored by. Plain, blocked and split-plot designs differ only in `precision`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.space.points import distinct

# A direction with this share of the strongest one's information was not measured.
SINGULAR = 1e-13
# Picking out a run's fellows is quicker than a whole product if the runs are this many times as many.
SPARSE = 60


@dataclass(frozen=True, eq=False)
class ExchangeGoal:
    """Choose the points X for the information M = prior + f(X)' precision f(X)."""

    model: Callable[[Floats], Floats]  # f, whitened over the region
    precision: Floats  # the inverse of the new runs' covariance
    prior: Floats  # the information of the runs that are fixed
    factor: Floats | None  # C, to minimise tr(C' M^-1 C); None, to maximise det M
    plots: Ints | None = None  # each run's, where hard factors are held
    replicates: bool = True
    uses: Mask | None = None  # the columns that depend on each factor, where no factor is tied to another

    @property
    def runs(self) -> int:
        return len(self.precision)

    @property
    def rank(self) -> int:
        return len(self.prior)

    @cached_property
    def fellows(self) -> Ints:
        """For each run, some runs that include all those whose errors are correlated with its own."""
        linked = self.precision != 0
        return np.argsort(~linked, axis=1, kind="stable")[:, : linked.sum(axis=1).max()].copy()

    @cached_property
    def mean_weight(self) -> float:
        """A run's information on the mean."""
        return float(self.precision.sum()) / self.runs

    def weighted(self, rows: Floats) -> Floats:
        """precision @ rows."""
        if self.fellows.shape[1] * SPARSE > self.runs:
            return self.precision @ rows
        weights = np.take_along_axis(self.precision, self.fellows, axis=1)
        return (weights[:, None] @ rows[..., self.fellows, :])[..., 0, :]

    def rows(self, points: Floats) -> Floats:
        return self.model(points.reshape(-1, points.shape[-1])).reshape(*points.shape[:-1], self.rank)

    def information(self, rows: Floats) -> Floats:
        return self.prior + rows.mT @ self.weighted(rows)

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
        if repeats or strengths[0] <= SINGULAR * strengths[-1]:
            return np.inf
        return float(self.log_loss(information))

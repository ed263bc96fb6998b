"""Weighted least squares on arrays that are already checked. Policies call this every round."""

from dataclasses import dataclass, replace

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.linalg import RANK_TOLERANCE, Span, quadratic_forms, triangle_of
from fewtrials.models.tally import Tally


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit in the span of the arms that were pulled, whose information is V = sum of weight x x'."""

    theta: Floats  # x'theta means something only where x is estimable
    root: Floats  # d x rank; root @ root.T is a generalised inverse of V
    span: Span
    residual: float  # sum of squares about the fit, the scatter within arms included
    degrees_of_freedom: int  # outcomes less rank

    @classmethod
    def of(cls, arms: Floats, tally: Tally, weights: Floats | None = None) -> "Fit":
        """`weights` is the precision of one outcome of each arm, positive and 1 by default."""
        pulled = np.flatnonzero(tally.counts)
        precision = np.ones(len(pulled)) if weights is None else weights[pulled]
        mass = tally.counts[pulled] * precision
        # V is never formed, and QR takes the heaviest rows first, so one pull beside 1e12 keeps its digits.
        order = np.argsort(-mass, kind="stable")
        rows, means, mass = arms[pulled[order]], tally.means[pulled[order]], mass[order]
        span = span_among(rows, arms)
        columns = np.vstack([span.whitener.T @ rows.T, means]) * np.sqrt(mass)
        triangle = triangle_of(columns.T)[: span.rank]
        root = span.whitener @ np.linalg.inv(triangle[:, :-1])

        theta = root @ triangle[:, -1]
        # A second pass wins back what a large shift rounded away.
        theta += root @ (mass * (means - rows @ theta) @ rows @ root)
        lack_of_fit = mass @ (means - rows @ theta) ** 2 if len(rows) > span.rank else 0.0
        residual = float(tally.scatter[pulled] @ precision + lack_of_fit)
        return cls(theta, root, span, residual, int(tally.counts.sum()) - span.rank)

    @property
    def rank(self) -> int:
        return self.span.rank

    def estimable(self, rows: Floats) -> Mask:
        return np.ones(len(rows), dtype=bool) if self.rank == len(self.theta) else self.span.contains(rows)

    def variances(self, rows: Floats) -> Floats:
        """x'V^-1 x for each row x, which is infinite where x was not measured."""
        return np.where(self.estimable(rows), quadratic_forms(rows, self.root), np.inf)


def span_among(rows: Floats, arms: Floats) -> Span:
    """The span of `rows`, with a column that is nearly zero in all of them judged in the units of `arms`.

    Alone, `rows` cannot tell a feature with small units from cos(pi / 2), which is 6e-17.
    """
    sizes = np.abs(rows).max(axis=0, initial=0.0)
    if sizes.min() > RANK_TOLERANCE * sizes.max():
        return Span.of(rows)
    units = np.abs(arms).max(axis=0)
    unseen = (sizes <= RANK_TOLERANCE * units) & (units > 0)
    span = Span.of(np.where(unseen, 0.0, rows))
    scale = np.where(unseen, units, span.scale)
    return replace(span, scale=scale, whitener=np.where(unseen[:, None], 0.0, span.whitener))

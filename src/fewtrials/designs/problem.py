"""A design problem: the user's arguments, checked and whitened."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_floats, as_matrix, as_option
from fewtrials.designs.arms import Arms, as_arms
from fewtrials.designs.criteria import Determinant, Form, LargestEigenvalue, LargestVariance, Trace
from fewtrials.designs.directions import Differences, Directions
from fewtrials.designs.frame import FINE_ERROR, SIZE_LIMIT, Frame
from fewtrials.errors import InputError
from fewtrials.linalg import RANK_TOLERANCE, SPAN_TOLERANCE, quadratic_forms, squared_norms, triangle_of

CRITERIA = ("D", "G", "A", "I", "E", "c", "pairs")
# A solver holds a square matrix with a row for each arm in the design, and wide arms are nearly all in it.
MOST_COLUMNS, WIDE, MOST_WIDE_ARMS = 5_000, 1_000, 10_000
# In whitened coordinates, a design's direction this much weaker than its strongest was not measured.
UNMEASURED = 1e-11
# The share of a whitened direction that a singular design may leave unmeasured, as rounding error.
ESTIMABLE = 1e-10


class OutsideSpanError(InputError):
    """A target that the arms cannot measure."""

    row = 0


@dataclass(frozen=True, eq=False)
class Problem:
    """Choose weights w on the arms for the information fixed'fixed + share * A(w)."""

    criterion: str
    arms: Arms
    targets: Floats | None  # whitened and divided by `unit`; None stands for the arms, or for none
    unit: float  # keeps losses near 1, whatever the user's units
    have: Floats  # earlier runs, whitened
    share: float  # of the new runs among all

    @classmethod
    def of(
        cls,
        arms: ArrayLike,
        criterion: str,
        targets: ArrayLike | None = None,
        have: ArrayLike | None = None,
        runs: int = 1,
    ) -> "Problem":
        """`runs` new runs are to join those in `have`."""
        criterion = as_option(criterion, "criterion", CRITERIA)
        values = as_arms(arms, "arms")
        width = values.shape[1]
        if width > MOST_COLUMNS or (width > WIDE and len(values) > MOST_WIDE_ARMS):
            raise InputError(
                f"{len(values):,} arms of {width:,} columns are past the limit: {MOST_COLUMNS:,} columns, "
                f"and past {WIDE:,} of them, {MOST_WIDE_ARMS:,} arms. Use a smaller model, or fewer arms."
            )
        wanted = _as_targets(targets, criterion, width)
        earlier = np.empty((0, width))
        if have is not None and as_floats(have, "have").size:
            earlier = as_matrix(have, "have", columns=width)
        whitened = Arms.of(values, earlier, moments=criterion == "I" and wanted is None)
        if not whitened.leverage.any():
            raise InputError("Every arm is zero, so no run would measure anything. Give an arm that is not.")
        if criterion == "pairs" and wanted is None:
            wanted = as_floats(values, "arms")
        frame = whitened.frame
        whitened_targets, unit = _whiten_targets(frame, criterion, wanted)
        share = runs / (runs + len(earlier))
        return cls(criterion, whitened, whitened_targets, unit, frame.whiten(earlier, FINE_ERROR), share)

    @property
    def size(self) -> int:
        return len(self.arms)

    @property
    def rank(self) -> int:
        return self.arms.frame.rank

    def rows(self, index: Ints | slice = slice(None)) -> Floats:
        return self.arms.rows(index)

    @cached_property
    def fixed(self) -> Floats:
        """At most `rank` rows that carry the earlier runs' part of the information."""
        return triangle_of(self.have) * math.sqrt((1 - self.share) / max(len(self.have), 1))

    @cached_property
    def form(self) -> Form:
        if self.criterion == "D":
            return Determinant()
        if (
            self.targets is None
            and self.arms.moments is not None
            and self.criterion == "I"
            and self.share == 1
        ):
            return Trace(np.linalg.cholesky(self.arms.moments).astype(np.float64))
        targets = self.arms.rows(allowed=FINE_ERROR) if self.targets is None else self.targets
        match self.criterion:
            case "A" | "c":
                return Trace(targets.T)
            case "I":
                return Trace(_mean_factor(targets))
            case "E":
                return LargestEigenvalue(targets.T)
            case "G":
                return LargestVariance(Directions(targets))
        return LargestVariance(Differences.of(targets))

    def root(self, support: Ints, weights: Floats) -> Floats | None:
        """U with U U' = M^-1, or a pseudo-inverse. None if something that is wanted is not estimable."""
        rows = self.arms.rows(support, FINE_ERROR) * np.sqrt(self.share * weights)[:, None]
        triangle = triangle_of(np.concatenate([rows, self.fixed]))
        if len(triangle) == self.rank and lapack.dtrcon(triangle)[0] > UNMEASURED:
            root: Floats = lapack.dtrtri(triangle)[0]
            return root
        _, strengths, axes = np.linalg.svd(triangle)
        rank = int((strengths > UNMEASURED * strengths.max(initial=0.0)).sum())
        return axes[:rank].T / strengths[:rank] if self._estimable_without(axes[rank:].T) else None

    def _estimable_without(self, unmeasured: Floats) -> bool:
        if not unmeasured.size:
            return True
        match self.form:
            case Trace(factor) if factor.shape[1] + unmeasured.shape[1] <= self.rank:
                wanted = factor.T
            case LargestVariance(directions):
                wanted = directions.generators
            case _:
                return False
        return bool((quadratic_forms(wanted, unmeasured) <= ESTIMABLE**2 * squared_norms(wanted)).all())

    def loss(self, weights: Floats) -> float:
        """Of weights on all the arms. Smaller is better; infinite if something is not estimable."""
        support = np.flatnonzero(weights)
        root = self.root(support, weights[support])
        return math.inf if root is None else self.form.loss(root)

    def value(self, loss: float) -> float:
        """The criterion in the user's terms."""
        if self.criterion == "D":
            return self.arms.frame.log_volume - self.rank * math.log(loss)
        return loss * self.unit * self.unit


def _as_targets(targets: ArrayLike | None, criterion: str, width: int) -> Floats | None:
    if targets is None:
        if criterion == "c":
            raise InputError('Criterion "c" needs targets: the one direction whose variance is to be least.')
        return None
    if criterion in ("D", "A", "E"):
        raise InputError(
            f'Criterion "{criterion}" takes no targets. Leave them out, or use G, I, c or pairs.'
        )
    rows = as_floats(targets, "targets")
    rows = as_matrix(rows[None] if rows.ndim == 1 else rows, "targets", columns=width)
    if np.abs(rows).max() > SIZE_LIMIT:
        raise InputError(f"targets has values past the limit of {SIZE_LIMIT:g}. Change their units.")
    if criterion == "c" and len(rows) > 1:
        raise InputError(f'Criterion "c" takes one direction, not {len(rows)}. For several, use G or I.')
    return rows


def _whiten_targets(frame: Frame, criterion: str, targets: Floats | None) -> tuple[Floats | None, float]:
    if criterion in ("A", "E"):
        if frame.normals.size:
            raise InputError(
                f'Criterion "{criterion}" needs arms that span all {len(frame.scale)} columns, but their '
                f"rank is {frame.rank}. Drop redundant columns, or use D, G or I, which work in the span."
            )
        whitened = frame.whitener
    elif targets is None:
        return None, 1.0
    else:
        _require_estimable(frame, targets - targets[0] if criterion == "pairs" else targets, criterion)
        whitened = frame.whiten(targets, FINE_ERROR)
    unit = math.ldexp(1.0, math.frexp(np.abs(whitened).max())[1])
    return whitened / unit, unit


def _require_estimable(frame: Frame, directions: Floats, criterion: str) -> None:
    if not directions.any():
        need = "two rows that differ" if criterion == "pairs" else "a target that is not zero"
        raise InputError(f'Criterion "{criterion}" needs {need}; as it is, every design has variance 0.')
    if not frame.normals.size:
        return
    outside = frame.outside(directions, quadratic_forms(directions, frame.whitener), SPAN_TOLERANCE)
    if outside.any():
        what = "The difference of targets 0 and" if criterion == "pairs" else "Target"
        error = OutsideSpanError(
            f"{what} {outside.argmax()} lies outside the span of the arms, so no design can estimate it. "
            "Add arms that measure it, or leave it out."
        )
        error.row = int(outside.argmax())
        raise error


def _mean_factor(targets: Floats) -> Floats:
    """C with independent columns and C C' = the mean of y y'."""
    _, strengths, axes = np.linalg.svd(triangle_of(targets), full_matrices=False)
    kept = strengths > RANK_TOLERANCE * strengths[0]
    factor: Floats = axes[kept].T * strengths[kept] / math.sqrt(len(targets))
    return factor

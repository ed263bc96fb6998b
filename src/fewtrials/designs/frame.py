"""Coordinates in which some rows span everything and are well conditioned."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import InputError
from fewtrials.linalg import (
    EPSILON,
    RANK_TOLERANCE,
    Span,
    accurate_product,
    blocks,
    exact_bits,
    quadratic_forms,
    spanning,
    squared_norms,
    triangle_of,
)

# Up to this condition number, the Gram matrix shows full rank and whitens well enough.
GRAM_CONDITION = 1e5
# The weakest direction kept must be this much stronger than any taken for rounding error.
RANK_GAP = 1e3
# The relative error allowed in a whitened row, before the four times slower accurate product is used.
SCAN_ERROR = 1e-10
FINE_ERROR = 1e-13
# Past this, even with the accurate product, nothing worth having could be certified.
HOPELESS_ERROR = 1e-3
# Columns larger than this, or smaller than its inverse, would have variances that overflow.
SIZE_LIMIT = 1e100
# Stands for the size of a column of zeros, so that any other value in it lies outside the span.
ZERO_COLUMN = 1e-120


@dataclass(frozen=True, eq=False)
class Frame:
    """x -> x @ whitener. Dependent columns are left out, since they add nothing to the others."""

    scale: Floats  # a power of two for each column
    whitener: Floats  # columns x rank
    normals: Floats  # columns x (columns - rank): x @ normals is zero within the span
    log_volume: float  # log det of an information matrix, less that of the same matrix whitened
    plain_error: float  # bounds the relative rounding error of x @ whitener

    @classmethod
    def of(cls, rows: Floats) -> "Frame":
        """The frame in which the mean of x x' over these finite rows is about the identity."""
        scale = np.ldexp(1.0, np.frexp(_column_sizes(rows))[1] - 1)
        scaled = rows / scale
        triangle, singular = lapack.dpotrf(scaled.T @ scaled / len(rows))
        if not singular:
            frame = cls._full(scale, triangle)
            if frame.plain_error < GRAM_CONDITION * len(scale) * EPSILON:
                return frame
        return cls._revealed(scale, scaled)

    @classmethod
    def _full(cls, scale: Floats, triangle: Floats) -> "Frame":
        inverse = lapack.dtrtri(triangle)[0]
        condition = float(np.linalg.norm(np.abs(triangle) @ np.abs(inverse)))
        log_volume = 2 * float((np.log(np.abs(triangle.diagonal())) + np.log(scale)).sum())
        error = len(scale) * EPSILON * condition
        return cls(scale, inverse / scale[:, None], np.empty((len(scale), 0)), log_volume, error)

    @classmethod
    def _revealed(cls, scale: Floats, scaled: Floats) -> "Frame":
        """The slow and careful way, for rows that are ill conditioned or do not span."""
        span = _span(scale, scaled)
        size, rank = span.basis.shape
        normals = np.diag(1 / np.where(scaled.any(axis=0), scale, ZERO_COLUMN))
        if not rank:
            return cls(scale, np.empty((size, 0)), normals, 0.0, 0.0)
        kept = np.sort(spanning(span.basis))
        dropped = np.setdiff1d(np.arange(size), kept)
        # Householder's method keeps small rows accurate only if the large ones come first.
        by_size = np.argsort(-squared_norms(scaled))
        part = cls._full(scale[kept], triangle_of(scaled[by_size][:, kept]) / math.sqrt(len(scaled)))
        if not part.error() < HOPELESS_ERROR:
            raise InputError(
                "Some rows of arms are so much larger than others that rounding error swamps the small ones. "
                "Check the largest for a mistake in units."
            )
        whitener = np.zeros((size, rank))
        whitener[kept] = part.whitener

        # x = x[kept] @ expansion, for every x in the span.
        expansion = np.asarray(np.linalg.solve(span.basis[kept].T, span.basis.T), np.float64)
        expansion[np.abs(expansion) < RANK_TOLERANCE] = 0
        expansion[:, kept] = np.eye(rank)
        units = span.scale * scale
        expansion *= units / units[kept, None]
        normals = normals[:, dropped]
        normals[kept] = -expansion[:, dropped] / scale[dropped]
        stretch = 2 * float(np.log(np.abs(triangle_of(expansion.T).diagonal())).sum())
        return cls(scale, whitener, normals, part.log_volume + stretch, part.plain_error)

    @property
    def rank(self) -> int:
        return int(self.whitener.shape[1])

    def whiten(self, rows: Floats, allowed: float = SCAN_ERROR) -> Floats:
        if self.plain_error <= allowed:
            return rows @ self.whitener
        whitened, whitener = np.empty((len(rows), self.rank)), self.whitener * self.scale[:, None]
        for block in blocks(*rows.shape):
            whitened[block] = accurate_product(rows[block] / self.scale, whitener)
        return whitened

    def error(self, allowed: float = SCAN_ERROR) -> float:
        """Bounds the relative error of a row from `whiten`."""
        if self.plain_error <= allowed:
            return self.plain_error
        return 2 * EPSILON + self.plain_error * 2.0 ** (2 - exact_bits(len(self.scale)))

    def outside(self, rows: Floats, leverage: Floats, tolerance: float) -> Mask:
        """Which rows leave the span by more than this share of their whitened length."""
        with np.errstate(over="ignore", invalid="ignore"):
            return ~(quadratic_forms(rows, self.normals) <= tolerance**2 * leverage)


def _column_sizes(rows: Floats) -> Floats:
    sizes: Floats = np.abs(rows).max(axis=0)
    extreme = (sizes > SIZE_LIMIT) | ((sizes > 0) & (sizes < 1 / SIZE_LIMIT))
    if extreme.any():
        raise InputError(
            f"Column {extreme.argmax()} of arms has values of size {sizes[extreme.argmax()]:.0e}, outside "
            f"the limits of {1 / SIZE_LIMIT:g} to {SIZE_LIMIT:g}. Change its units."
        )
    return sizes


def _span(scale: Floats, scaled: Floats) -> Span:
    span = Span.of(scaled)
    if span.rank < min(scaled.shape):
        # One huge row can hide what the others hold in its columns, unless the rows are scaled first.
        sizes = np.abs(scaled * scale).max(axis=1, keepdims=True)
        span = max(span, Span.of(scaled / np.where(sizes > 0, sizes, 1)), key=lambda each: each.rank)
    kept, dropped = np.split(span.strengths, [span.rank])
    if len(kept) and len(dropped) and kept[-1] < RANK_GAP * dropped[0]:
        raise InputError(
            "The columns of arms are so nearly dependent that rounding error hides their rank. "
            "Centre the factors before taking powers, use orthogonal polynomials, or drop terms."
        )
    return span

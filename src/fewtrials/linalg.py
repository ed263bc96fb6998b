"""Spans, whitening and blocked quadratic forms."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fewtrials.arrays import Floats, Ints, Mask

EPSILON = 2.0**-53  # the largest relative error of one rounding
# Values in one block of a scan: small enough to stay in cache, large enough to hide Python's overhead.
BLOCK_VALUES = 24_000
# A direction this much weaker than the strongest, after scaling rows and columns, is rounding error.
RANK_TOLERANCE = 1e-13
# The share of a vector's length that may lie outside a span that is said to hold it.
SPAN_TOLERANCE = 1e-8


def squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


def blocks(count: int, width: int) -> list[slice]:
    """Slices that cover `count` rows of `width` values, a cacheful at a time."""
    step = max(256, BLOCK_VALUES // max(width, 1))
    return [slice(start, start + step) for start in range(0, count, step)]


def quadratic_forms(rows: Floats, root: Floats) -> Floats:
    """|x root|^2 for each row x, in the precision of `root`, with no temporary the size of `rows`."""
    forms = np.empty(len(rows), dtype=np.result_type(root, np.float32))
    transposed = np.ascontiguousarray(root.T)
    for block in blocks(len(rows), rows.shape[1] * forms.itemsize // 8):
        # With a column for each row, the sums run along memory and vectorise.
        product = transposed @ rows[block].astype(forms.dtype, copy=False).T
        np.einsum("ij,ij->j", product, product, out=forms[block])
    return forms


def largest(values: Floats, count: int) -> Ints:
    """The positions of the `count` largest values, in no order."""
    if count >= len(values):
        return np.arange(len(values))
    if len(values) > 20 * max(count, 1000):
        # Nearly always, a threshold read off a sample leaves a few times `count` values to choose among.
        sample = values[::37]
        index = np.flatnonzero(values >= np.partition(sample, -(count // 25 + 10))[-(count // 25 + 10)])
        if count <= len(index) < len(values) // 4:
            return index[largest(values[index], count)]
    return np.argpartition(values, -count)[len(values) - count :]


def triangle_of(rows: Floats) -> Floats:
    """An upper triangle R with R'R = rows'rows, found without squaring the condition number."""
    if not len(rows):
        return rows
    # With SciPy's default workspace, LAPACK cannot work in blocks.
    triangle: Floats = np.triu(lapack.dgeqrf(rows, lwork=max(32 * rows.shape[1], 1))[0][: rows.shape[1]])
    return triangle


def group_sums(rows: Floats, groups: Ints) -> Floats:
    """A row for each group, from 0 to the last."""
    sums = np.zeros((groups.max() + 1, rows.shape[1]))
    for block in blocks(*rows.shape):
        cells = groups[block, None] * rows.shape[1] + np.arange(rows.shape[1])
        np.add.at(sums.ravel(), cells.ravel(), rows[block].ravel())  # far quicker on one axis than on two
    return sums


def inverse_root(matrix: Floats) -> Floats | None:
    """An upper triangle U with U U' = matrix^-1, or None if the matrix is not positive definite."""
    triangle, failed = lapack.dpotrf(matrix)
    root: Floats | None = None if failed else lapack.dtrtri(triangle, overwrite_c=True)[0]
    return root


def spanning(rows: Floats) -> Ints:
    """As many rows as there are columns, each the furthest from the span of those before it."""
    pivots: Ints = lapack.dgeqp3(rows.T)[1][: rows.shape[1]].astype(np.int64) - 1
    return pivots


def accurate_product(left: Floats, right: Floats) -> Floats:
    """left @ right, with about a millionth of the usual error from cancellation.

    The leading bits of both are so few that their product is exact (Ozaki et al., 2012); only the
    small remainder is rounded. The columns of `left` should be of like size.
    """
    bits = exact_bits(len(right))
    left_head, right_head = _leading_bits(left, bits, axis=1), _leading_bits(right, bits, axis=0)
    return left_head @ right_head + (left_head @ (right - right_head) + (left - left_head) @ right)


def exact_bits(terms: int) -> int:
    """The bits that each factor may have if a sum of this many products is to be exact."""
    return (53 - terms.bit_length()) // 2


def _leading_bits(matrix: Floats, bits: int, axis: int) -> Floats:
    exponents = np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1]
    head: Floats = np.ldexp(np.rint(np.ldexp(matrix, bits - exponents)), exponents - bits)
    return head


@dataclass(frozen=True)
class Span:
    """The space spanned by some rows, judged free of the units of each row and column."""

    scale: Floats  # of each column
    basis: Floats  # d x rank, orthonormal after scaling
    whitener: Floats  # d x rank: `rows @ whitener` has orthonormal columns
    strengths: Floats  # of every direction, kept or not, from the strongest down

    @classmethod
    def of(cls, rows: Floats) -> "Span":
        scale = np.abs(rows).max(axis=0, initial=0.0)
        scale[scale == 0] = 1
        scaled = rows / scale
        lengths = np.sqrt(squared_norms(scaled))
        directions = scaled[lengths > 0] / lengths[lengths > 0, None]
        _, strengths, axes = np.linalg.svd(np.linalg.qr(directions, mode="r"), full_matrices=False)
        basis = axes[strengths > RANK_TOLERANCE * strengths.max(initial=0.0)].T
        triangle = np.linalg.qr(scaled @ basis, mode="r")
        return cls(scale, basis, basis @ np.linalg.inv(triangle) / scale[:, None], strengths)

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    def contains(self, rows: Floats) -> Mask:
        scaled = rows / self.scale
        outside = scaled - scaled @ self.basis @ self.basis.T
        return squared_norms(outside) <= SPAN_TOLERANCE**2 * squared_norms(scaled)

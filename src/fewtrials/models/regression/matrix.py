"""A model's matrix with its blocks' columns left unwritten, and the few rows that stand for all its runs."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from fewtrials.arrays import Floats, Ints
from fewtrials.errors import InputError
from fewtrials.linalg import group_sums, triangle_of

# The plots' variance takes a square matrix with a row for each plot that is left after condensing.
MOST_PLOTS = 2_000
# Values in one step of a tall QR: a cacheful.
STEP_VALUES = 60_000


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """Each run's row is its block's row of `shifts`, and then its row of `terms`."""

    terms: Floats
    blocks: Ints | None = None  # None, or -1 for one run, stands for the mean of the blocks
    shifts: Floats = field(default_factory=lambda: np.zeros((1, 0)))  # its rows sum to 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.terms), self.shifts.shape[1] + self.terms.shape[1]

    def __matmul__(self, other: Floats) -> Floats:
        of_blocks, of_terms = np.split(other, [self.shifts.shape[1]])
        product: Floats = self.terms @ of_terms
        if self.blocks is not None:
            present, places = np.unique(self.blocks, return_inverse=True)
            product += (self.shifts[present] * (present >= 0)[:, None] @ of_blocks)[places]
        return product


@dataclass(frozen=True, eq=False)
class Condensed:
    """Runs, rotated into rows with independent errors, nearly all of which are zeros and are left out.

    A row's variance is 1 + ratio * load, where the load is a plot's size, or 0 for a contrast within plots.
    Every least-squares fit is the same on these rows as on the runs.
    """

    runs: int
    rows: Floats
    loads: Floats
    left_out: dict[int, int]  # how many rows of each load above 0

    @classmethod
    def of(cls, matrix: ModelMatrix, plots: Ints | None = None, beside: Floats | None = None) -> "Condensed":
        """The columns are the matrix's, and then any `beside` it. A block must hold whole plots."""
        runs, parts = len(matrix.terms), [matrix.terms] if beside is None else [matrix.terms, beside]
        groups = matrix.blocks if plots is None else plots
        if groups is None:
            rows = tall_triangle(parts)
            return cls(runs, rows, np.zeros(len(rows)), {})
        sizes, block_of = np.bincount(groups), np.zeros(groups.max() + 1, np.int64)
        block_of[groups] = 0 if matrix.blocks is None else matrix.blocks
        means = np.hstack([group_sums(part, groups) for part in parts]) / sizes[:, None]
        width, loads = matrix.shifts.shape[1] + means.shape[1], sizes if plots is not None else 0 * sizes
        counts = dict(zip(*(x.tolist() for x in np.unique(loads, return_counts=True)), strict=True))
        if plots is not None and sum(min(count, width) for count in counts.values()) > MOST_PLOTS:
            raise InputError(
                f"{len(sizes):,} plots are past the limit of {MOST_PLOTS:,} for a model of "
                f"{matrix.shape[1]:,} parameters, blocks included. Use a smaller model, or fewer blocks."
            )
        within = tall_triangle(parts, means, groups)
        stacks = [np.pad(within, ((0, 0), (matrix.shifts.shape[1], 0)))]
        for load in counts:
            own = loads == load
            rows = np.hstack([matrix.shifts[block_of[own]], means[own]]) * np.sqrt(sizes[own])[:, None]
            stacks.append(rows if len(rows) <= width else tall_triangle([rows]))
        left_out = {load: count - width for load, count in counts.items() if load and count > width}
        return cls(runs, np.vstack(stacks), np.repeat([0.0, *counts], list(map(len, stacks))), left_out)

    def triangle(self, ratio: float = 0.0) -> Floats:
        """R, with R'R the information under this ratio of the plots' variance to the runs'."""
        return triangle_of(self.rows / np.sqrt(1 + ratio * self.loads)[:, None])


def tall_triangle(parts: list[Floats], means: Floats | None = None, groups: Ints | None = None) -> Floats:
    """`triangle_of` the parts side by side, less their groups' means, without a copy of them all."""
    width = sum(part.shape[1] for part in parts)
    triangle, step = np.zeros((0, width)), max(STEP_VALUES // width, 8 * width)
    for start in range(0, len(parts[0]), step):
        rows = np.hstack([part[start : start + step] for part in parts])
        if means is not None and groups is not None:
            rows -= means[groups[start : start + step]]
        rows = np.vstack([triangle, rows])
        # This recursive QR is several times as quick as the usual one on tall rows.
        triangle = np.triu(lapack.dgeqrt(min(*rows.shape, 64), rows)[0][:width])
    return triangle

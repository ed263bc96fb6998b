"""The one table of results. A single run, a day's conversions and a summary are all rows of it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.tally import Tally
from fewtrials.space.points import point_keys

UNPLANNED = -1
# The rounding error of a fitted mean, as a share of the largest mean.
RESOLUTION = 1e-13


@dataclass(frozen=True, eq=False)
class Observations:
    """Of one outcome, signed so that larger is better."""

    points: Floats  # distinct
    point: Ints  # each row's position among them
    count: Ints
    mean: Floats
    scatter: Floats  # the sum of squared deviations from the row's mean
    block: Ints
    round: Ints  # of a proof, if the row is evidence in one; else UNPLANNED
    arrival: Ints  # the table that it came in; later ones have higher numbers
    # Only where each row is one unit, and neither is signed.
    covariate: Floats | None = None  # known before the unit was assigned
    per: Floats | None = None  # the outcome is judged as its sum over the sum of this
    side: Ints | None = None  # 1 or -1 where the true value lies above or below the row's; None if none does

    def __len__(self) -> int:
        return len(self.point)

    def take(self, rows: Ints | Mask) -> "Observations":
        columns = {name: x for name, x in vars(self).items() if name != "points" and x is not None}
        return replace(self, **{name: column[rows] for name, column in columns.items()})

    def at(self, points: Floats) -> "Observations":
        """With each point moved to its row of `points`. Those without results go, and the rest are sorted."""
        used = np.flatnonzero(np.bincount(self.point, minlength=len(points)))
        _, firsts, places = np.unique(point_keys(points[used]), return_index=True, return_inverse=True)
        moved = np.zeros(len(points), np.int64)
        moved[used] = places
        return replace(self, points=points[used[firsts]], point=moved[self.point])

    def cells(self, *, labelled: bool = True) -> "Cells":
        blocks, block = numbered(self.block)
        keys, cell = numbered(self.point * len(blocks) + block)
        return Cells(
            *np.divmod(keys, len(blocks)), np.full(len(blocks), labelled), self.tally(cell, len(keys))
        )

    def tally(self, groups: Ints, size: int) -> Tally:
        return Tally.pooled(groups, size, self.count, self.mean, self.scatter)


@dataclass(frozen=True, eq=False)
class Cells:
    """Observations with one row for each arm in each block where it has any."""

    arm: Ints
    block: Ints  # numbered from 0
    labelled: Mask  # for each block: False for the outcomes that were told without one
    tally: Tally

    @classmethod
    def of(cls, blocks: Mapping[Hashable, Tally]) -> "Cells":
        parts = [(np.flatnonzero(tally.counts), tally) for tally in blocks.values()]
        columns = [(tally.counts[arms], tally.means[arms], tally.scatter[arms]) for arms, tally in parts]
        return cls(
            arm=np.concatenate([arms for arms, _ in parts]),
            block=np.repeat(np.arange(len(parts)), [len(arms) for arms, _ in parts]),
            labelled=np.array([label is not None for label in blocks]),
            tally=Tally(*map(np.concatenate, zip(*columns, strict=True))),
        )

    def take(self, kept: Mask) -> "Cells":
        used, block = np.unique(self.block[kept], return_inverse=True)
        tally = Tally(self.tally.counts[kept], self.tally.means[kept], self.tally.scatter[kept])
        return Cells(self.arm[kept], block, self.labelled[used], tally)

    def by_arm(self, values: Floats | Ints) -> Floats:
        return np.asarray(np.bincount(self.arm, values), np.float64)

    def by_block(self, values: Floats | Ints) -> Floats:
        return np.asarray(np.bincount(self.block, values), np.float64)

    @property
    def resolution(self) -> float:
        """Differences below this may be rounding error."""
        return max(RESOLUTION * float(np.abs(self.tally.means).max()), 1e-150)

    @cached_property
    def anchor(self) -> int:
        """The block with the most arms. What cannot be compared with it counts as unmeasured."""
        return int(np.bincount(self.block).argmax())


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """As `np.unique` with its inverse, but with no sort where the keys are small."""
    if not len(keys) or keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]

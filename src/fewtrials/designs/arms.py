"""The user's arms, seen in whitened coordinates without being copied."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_matrix, refuse_masked, require_finite
from fewtrials.designs.frame import SCAN_ERROR, Frame
from fewtrials.linalg import BLOCK_VALUES, EPSILON, blocks, largest, quadratic_forms, squared_norms

# Rows for each column in the sample that sets the frame. More whiten better, so later scans skip more.
SAMPLE_PER_COLUMN = 150
# An arm with this many times the sample's mean leverage spoils the frame, and joins the sample.
STRAY_LEVERAGE = 1e4
# So does one that leaves the sample's span by this share of its length.
STRAY_DISTANCE = 1e-12
# Arrays of more values than this are screened in single precision, if that errs by less than this share.
SCREEN_VALUES, SCREEN_ERROR = 2**17, 1e-3
GOLDEN = (math.sqrt(5) - 1) / 2


def as_arms(values: ArrayLike, name: str) -> Floats:
    """Like `as_matrix`, but a large array of any real type stays as it is, to be converted block by block."""
    refuse_masked(values, name)
    large = isinstance(values, np.ndarray) and values.ndim == 2 and values.size > BLOCK_VALUES
    if large and np.can_cast((array := np.asarray(values)).dtype, np.float64):
        return array
    return as_matrix(values, name, finite=False)


def spread(size: int, count: int) -> Ints:
    """About `count` of range(size), ascending. Steps of the golden ratio follow no grid's period."""
    if count >= size:
        return np.arange(size)
    positions = np.arange(count) * GOLDEN
    chosen = np.sort(((positions - np.floor(positions)) * size).astype(np.int64))
    return chosen[np.diff(chosen, prepend=-1) > 0]


@dataclass(frozen=True, eq=False)
class Arms:
    values: Floats  # as given: perhaps float32, whole numbers or a memory map
    sample: Ints  # arms that span, and that set the frame
    frame: Frame
    leverage: Floats  # each arm's squared length, whitened, as `screen` would find it
    moments: Floats | None  # the mean of x x' over the whitened arms, if asked for

    @classmethod
    def of(cls, values: Floats, have: Floats, *, moments: bool = False) -> "Arms":
        """Whiten by a sample, then check that frame against every arm, usually in one pass."""
        size, width = values.shape
        count = max(1000, SAMPLE_PER_COLUMN * width)
        sample = spread(size, count if size > 2 * count else size)
        rank = -1
        while True:
            rows = np.concatenate([values if len(sample) == size else _gather(values, sample), have])
            if not np.isfinite(rows).all():
                require_finite(values, "arms")
            frame = Frame.of(rows)
            arms = cls(values, sample, frame, *_first_pass(values, frame, moments))
            if len(sample) == size:
                return arms
            strays = arms._strays(count, check_span=frame.rank > rank)
            if not len(strays) or np.isin(strays, sample).all():
                return arms
            sample, rank = np.union1d(sample, strays), frame.rank

    def _strays(self, count: int, *, check_span: bool) -> Ints:
        """Arms that the frame does not fit. Those that are not finite are among them."""
        limit = STRAY_LEVERAGE * self.frame.rank
        strays = np.empty(0, dtype=np.int64)
        if not self.leverage.max() <= limit:
            heavy = np.flatnonzero(~(self.leverage <= limit))
            strays = heavy[largest(self.leverage[heavy], count)]
        if check_span and self.frame.normals.size:
            outside = np.flatnonzero(self.frame.outside(self.values, self.leverage, STRAY_DISTANCE))
            strays = np.union1d(strays, outside[spread(len(outside), count)])
        return strays

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, index: Ints | slice = slice(None), allowed: float = SCAN_ERROR) -> Floats:
        chosen = self.values[index] if isinstance(index, slice) else _gather(self.values, index)
        return self.frame.whiten(chosen.astype(np.float64, copy=False), allowed)

    def scores(self, root: Floats, index: Ints | None = None) -> Floats:
        """|x root|^2 for the whitened arms, or for some of them."""
        plain = self.frame.plain_error <= SCAN_ERROR
        through = self.frame.whitener @ root if plain else root
        if plain and index is None:
            return quadratic_forms(self.values, through)
        index = np.arange(len(self)) if index is None else index
        scores = np.empty(len(index))
        for block in blocks(len(index), self.values.shape[1]):
            rows = _gather(self.values, index[block]) if plain else self.rows(index[block])
            scores[block] = quadratic_forms(rows, through)
        return scores

    def screen(self, root: Floats) -> Floats:
        """The scores of all the arms, faster, as if each arm were off by the share `screen_error`."""
        if not _single_error(self.values, self.frame):
            return self.scores(root)
        return quadratic_forms(self.values, (self.frame.whitener @ root).astype(np.float32))

    @property
    def screen_error(self) -> float:
        return _single_error(self.values, self.frame) or self.frame.error()

    @property
    def moments_error(self) -> float:
        """Whitening the moments after they are summed squares the condition number."""
        error = self.frame.error()
        return error**2 / (self.frame.rank * EPSILON) if _single_error(self.values, self.frame) else error


def _gather(values: Floats, index: Ints) -> Floats:
    # take is the faster, but it would first copy the whole of any other layout, such as a data frame's.
    return values.take(index, axis=0) if values.flags.c_contiguous and values.flags.aligned else values[index]


def _single_error(values: Floats, frame: Frame) -> float:
    """The relative error of whitening in single precision, or 0 where that would not pay or not do."""
    if values.size <= SCREEN_VALUES or frame.normals.size or np.abs(np.log2(frame.scale)).max() > 40:
        return 0.0
    error = 3 * 2.0**29 * frame.plain_error  # the rows and the matrix are rounded too
    return error if error < SCREEN_ERROR else 0.0


def _first_pass(values: Floats, frame: Frame, with_moments: bool) -> tuple[Floats, Floats | None]:
    single = bool(_single_error(values, frame))
    whitener = cast(Floats, frame.whitener.astype(np.float32)) if single else frame.whitener
    with np.errstate(over="ignore", invalid="ignore"):
        if frame.plain_error <= SCAN_ERROR and not with_moments:
            return quadratic_forms(values, whitener), None
        leverage, moments = np.empty(len(values), dtype=whitener.dtype), np.zeros(())
        for block in blocks(*values.shape):
            # Columns that can be screened are conditioned well enough to whiten their moments afterwards.
            rows = values[block].astype(np.float64, copy=False) if single else frame.whiten(values[block])
            leverage[block] = quadratic_forms(rows, whitener) if single else squared_norms(rows)
            moments = moments + rows.T @ rows
        mean = moments / len(values)
        return leverage, frame.whitener.T @ mean @ frame.whitener if single else mean

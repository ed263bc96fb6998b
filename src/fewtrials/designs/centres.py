"""Centre points, which show curvature and, when repeated, the noise."""

import math

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.designs.region import Region
from fewtrials.space.drawing import settle
from fewtrials.space.expressions import forbidden
from fewtrials.space.factor import Factor
from fewtrials.space.range import exact


def centres(region: Region, count: int, hard: Mask) -> Floats:
    """The middle of the numbers, or the allowed point nearest to it. Easy categories are taken in turn."""
    space = region.space
    aims = np.column_stack(
        [
            np.resize(_middle(factor) if factor.numeric else factor.values[: 1 if held else None], count)
            for factor, held in zip(space.factors, hard, strict=True)
        ]
    )
    allowed = np.full(count, space.table is None)
    if (mixture := space.mixture) is not None:
        least, most = mixture.reach
        share = (mixture.total - least.sum()) / ((most - least).sum() or 1)
        aims[:, mixture.positions] = least + share * (most - least)
        aims = settle(space, aims, np.isin(np.arange(len(hard)), mixture.positions))
        for factor, place in zip(mixture.components, mixture.positions, strict=True):
            allowed &= factor.holds(aims[:, place])
    allowed[allowed] = ~forbidden(space.factors, aims[allowed], space.forbid)

    lows, highs = space.ends
    numeric = np.array([factor.numeric for factor in space.factors])
    widths = np.where(highs > lows, highs - lows, 1)
    for run in np.flatnonzero(~allowed):
        gaps = np.where(numeric, (region.points - aims[run]) / widths, region.points != aims[run])
        aims[run] = region.points[np.nansum(gaps**2, axis=1).argmin()]
    # They share a plot, and so its hard settings.
    return np.where((aims == aims[:1])[:, hard].all(axis=1, keepdims=True), aims, aims[:1])


def _middle(factor: Factor) -> Floats:
    """Halfway, even between two listed levels."""
    low, high = float(factor.values.min()), float(factor.values.max())
    middle = (
        math.sqrt(low * high) if factor.range and factor.range.log else float((exact(low) + exact(high)) / 2)
    )
    return factor.nearest(np.array([middle])) if factor.range else np.array([middle])

"""The best settings of a fitted model, inside a space."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from fewtrials.arrays import Floats
from fewtrials.space.factor import Factor
from fewtrials.space.points import distinct
from fewtrials.space.space import SHORT_LIST, Space

DRAWS, CLIMBS = 4_000, 5
# The levels of a range on which a climb moves, where nothing ties it. It ends between them.
CLIMBED_LEVELS = 9
# Settings are given to this many digits of their range.
DIGITS = 5


def lowest_point(space: Space, predict: Callable[[Floats], Floats], starts: Floats) -> Floats:
    """Climbs from the best of some draws and `starts`, by neighbours and then between the steps."""

    def loss(points: Floats) -> Floats:
        return np.nan_to_num(predict(points), nan=np.inf)  # nothing is known of a label that was never run

    listed = space.table is not None or (space.size <= SHORT_LIST and not space.has_ranges)
    if listed:
        space.require_candidates()
        return np.asarray(space.candidates[loss(space.candidates).argmin()])
    points = np.vstack([space.draw(DRAWS, np.random.default_rng(0)), starts[space.allows(starts)]])
    thinned = replace(space, factors=tuple(map(_thinned, space.factors, space.tied)))
    climbs = [_climbed(thinned, loss, point) for point in points[np.argsort(loss(points))[:CLIMBS]]]
    peaks = distinct(np.array(climbs))[0]
    ends = np.array([_refined(space, loss, peak) for peak in peaks])
    return np.asarray(ends[loss(ends).argmin()])


def _thinned(factor: Factor, tied: bool) -> Factor:
    """Without the settings that were run, which may be millions."""
    if factor.range is None or not factor.continuous:
        return factor
    few = factor.range.levels if tied else factor.range.coarse(CLIMBED_LEVELS)
    return replace(factor, levels=tuple(few), unrounded=())


def _climbed(space: Space, loss: Callable[[Floats], Floats], point: Floats) -> Floats:
    """Each step makes the best move, and as many of the next best in other factors as still gain."""
    for _ in range(10 * len(point)):
        options = np.vstack([point, space.neighbours(point)])
        losses = loss(options)
        chain = [point]
        for option in options[np.argsort(losses)[: np.count_nonzero(losses < losses[0])]]:
            if not ((option != point) & (chain[-1] != point)).any():
                chain.append(np.where(option != point, option, chain[-1]))
        if len(chain) == 1:
            break
        options = np.array(chain[1:])
        point = options[np.where(space.allows(options), loss(options), np.inf).argmin()]
    return point


def _refined(space: Space, loss: Callable[[Floats], Floats], point: Floats) -> Floats:
    places = np.flatnonzero([factor.continuous for factor in space.factors])
    if not len(places):
        return point
    lows, highs = (ends[places] for ends in space.ends)
    widths = highs - lows

    def at(shares: Floats) -> Floats:
        points = np.tile(point, (len(shares), 1))
        points[:, places] = (lows + widths * shares).clip(lows, highs)
        return points

    start, probes = (point[places] - lows) / widths, 1e-4 * np.eye(len(places))
    base = loss(point[None])[0]
    unit = np.abs(loss(at(start + 1e3 * np.vstack([probes, -probes]))) - base).max() or 1.0

    def value_and_slope(shares: Floats) -> tuple[float, Floats]:
        above, below = (shares + probes).clip(0, 1), (shares - probes).clip(0, 1)
        values = (loss(at(np.vstack([shares, above, below]))) - base) / unit
        return values[0], np.subtract(*values[1:].reshape(2, -1)) / np.diag(above - below)

    blended = np.isin(places, [] if space.mixture is None else space.mixture.positions)
    total = LinearConstraint(weights := blended * widths / widths.max(), weights @ start, weights @ start)
    found = minimize(
        value_and_slope,
        start,
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(places),
        constraints=[total] if blended.any() else [],
        tol=1e-13,
    )
    refined = at(found.x[None])
    decimals = [DIGITS - math.floor(math.log10(width)) for width in widths]
    refined[0, places] = np.clip(list(map(round, refined[0, places].tolist(), decimals)), lows, highs)
    if space.mixture is not None and blended.any():
        room = np.minimum(refined[0, places] - lows, highs - refined[0, places])
        filler = places[np.where(blended, room, -1).argmax()]
        left = space.mixture.total - refined[0, space.mixture.positions].sum()
        refined[0, filler] = round(refined[0, filler] + left, max(decimals))
    return np.asarray(refined[0] + 0.0 if space.allows(refined)[0] and loss(refined)[0] < base else point)

"""Allowed points at random, and those next to a point, with no list of the space."""

from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from fewtrials.arrays import Floats, Mask
from fewtrials.errors import EmptyRegion
from fewtrials.space.expressions import forbidden
from fewtrials.space.points import distinct
from fewtrials.space.violation import violation

if TYPE_CHECKING:
    from fewtrials.space.space import Space

# Plain rejection gets this many batches of at least this many points.
BATCHES, BATCH = 12, 4_000
# In a thinner region, this many points go downhill for up to so many steps to find it, and then spread out.
SEEKERS, SEEKING_STEPS, SPREADING_STEPS = 400, 600, 60
# Pairs of points that are compared to see which were meant to be the same.
MOST_COMPARED = 4_000_000


def draw(space: "Space", n: int, rng: np.random.Generator) -> Floats:
    found = np.empty((0, len(space.factors)))
    for _ in range(BATCHES):
        points = scattered(space, max(n, BATCH) if space.tied.any() else n, rng)
        found = np.vstack([found, points[space.allows(points)]])
        if len(found) >= n:
            return found[:n]
    if len(found) < SEEKERS:
        seekers = _walk(space, points[:SEEKERS], SEEKING_STEPS, rng)
        found = np.vstack([found, seekers[space.allows(seekers)]])
    if not len(found):
        raise EmptyRegion(why_empty(space, points))
    spread = _walk(space, found[np.arange(max(n, SEEKERS)) % len(found)], SPREADING_STEPS, rng)
    spread = rng.permutation(spread)[:n]
    afresh = scatter(space, spread, ~space.tied & space.free, rng)
    return np.where(space.allows(afresh)[:, None], afresh, spread)


def scattered(space: "Space", n: int, rng: np.random.Generator) -> Floats:
    """n points at random, but for the settings that are held. They may be forbidden."""
    start = np.zeros(len(space.factors)) if space.held is None else np.nan_to_num(space.held)
    return scatter(space, np.tile(start, (n, 1)), space.free, rng)


def scatter(space: "Space", points: Floats, free: Mask, rng: np.random.Generator) -> Floats:
    """The points with their free factors set at random. They may be forbidden."""
    points = points.copy()
    for place in np.flatnonzero(free):
        points[:, place] = rng.choice(space.factors[place].values, len(points))
    if space.mixture is None or not free[space.mixture.positions].any():
        return points
    space.mixture.stir(points, free, rng)
    return settle(space, points, free)


def settle(space: "Space", points: Floats, free: Mask) -> Floats:
    """The points with their free factors at round settings, and the mixture made up to its total."""
    points = points.copy()
    for place in np.flatnonzero(free):
        points[:, place] = space.factors[place].nearest(points[:, place])
    if space.mixture is not None and (filler := space.mixture.filler(free)) is not None:
        space.mixture.close(points, filler, space.held)
    return points


def neighbours(space: "Space", point: Floats) -> Floats:
    shares = [] if space.mixture is None else space.mixture.positions.tolist()
    lines = [_line(space, point, place) for place in range(len(point)) if place not in shares]
    for place, filler in permutations(shares, 2):
        assert space.mixture is not None
        lines.append(_line(space, point, place))
        space.mixture.close(lines[-1], filler)
    # Along a slanting boundary, a step in one factor is allowed only with a step in another.
    for place, other in permutations(sorted({*np.flatnonzero(space.tied).tolist()} - {*shares}), 2):
        line = _line(space, point, place)
        steps = line[np.argsort(np.abs(line[:, place] - point[place]))[:3]]
        for step in steps[~space.allows(steps)]:
            mended = (line := _line(space, step, other))[space.allows(line)]
            lines.append(mended[np.argsort(np.abs(mended[:, other] - point[other]))[:1]])
    points = np.vstack(lines)
    return distinct(points[space.allows(points) & (points != point).any(axis=1)])[0]


def aimed_at(space: "Space", points: Floats, ranged: Mask) -> Floats:
    """With each one that is not round moved to a round one among them that it only just misses."""
    round_ = (space.codes(points) >= 0)[:, ranged].all(axis=1)
    if space.mixture is not None:
        round_ = space.mixture.holds(points) & ((space.codes(points) < 0)[:, ranged].sum(axis=1) <= 1)
    if round_.all() or not round_.any():
        return points
    points, anchors = points.copy(), points[round_]
    reaches = np.column_stack(
        [f.reach(x) if f.continuous else 0 * x for f, x in zip(space.factors, anchors.T, strict=True)]
    )
    rows = np.flatnonzero(~round_)[: MOST_COMPARED // len(anchors)]
    misses = np.zeros((len(rows), len(anchors)))
    for column, aims, reach in zip(points[rows].T, anchors.T, reaches.T, strict=True):
        np.maximum(misses, np.abs(column[:, None] - aims) / (reach + 1e-200), out=misses)
    near = misses.min(axis=1, initial=2) <= 1
    points[rows[near]] = anchors[misses[near].argmin(axis=1)]
    return points


def why_empty(space: "Space", tried: Floats) -> str:
    if space.mixture is not None and not (space.mixture.holds(tried) & space.within(tried)).any():
        return (
            f"No settings of {', '.join(space.mixture.names)} were found that sum to exactly "
            f"{space.mixture.total:.15g}. Give one of them as a range, or change their levels."
        )
    if space.is_retired(tried).all():
        return "Every candidate is retired."
    alone = [text for text in space.forbid if forbidden(*space.for_conditions(tried), text).all()]
    cause = f"{alone[0]!r} forbids" if alone else f"together, {' and '.join(map(repr, space.forbid))} forbid"
    return f"No allowed setting was found: {cause} all that were tried. Loosen the condition."


def _line(space: "Space", point: Floats, place: int) -> Floats:
    points = np.tile(point, (len(space.factors[place].values), 1))
    points[:, place] = space.factors[place].values
    return points


def _walk(space: "Space", points: Floats, steps: int, rng: np.random.Generator) -> Floats:
    """Takes each step that breaks the rules no further. Inside the region, that is Metropolis's walk.

    Differences between the walkers give steps the region's shape (ter Braak, 2006).
    """
    points, tied = points.copy(), np.flatnonzero(space.tied & space.free)
    if not len(tied):
        return points
    lows, highs = space.ends
    broken = violation(space, points)
    seeking = broken.any()
    for step in range(steps):
        shift = np.zeros_like(points)
        if step % 2:
            pairs = rng.integers(len(points), size=(2, len(points)))
            shift[:, tied] = (points[pairs[0]] - points[pairs[1]])[:, tied] * rng.choice([1, 0.5, 0.2])
        else:
            places = rng.choice(tied, len(points))
            sizes = (highs - lows)[places] * 200 ** -rng.random(len(points))
            shift[np.arange(len(points)), places] = sizes * rng.choice([-1, 1], len(points))
        moved = settle(space, points + shift, space.tied & space.free)
        now = violation(space, moved)
        # A step past an end would pile walkers up on it, which helps only while they seek.
        taken = (now <= broken) & (
            ((points + shift).clip(lows, highs) == points + shift).all(1) | (broken > 0)
        )
        points[taken], broken[taken] = moved[taken], now[taken]
        if seeking and not broken.any():
            break
    return points

"""Damped projected Newton steps, for the smooth criteria: the determinant and a trace."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.designs.arms import GOLDEN
from fewtrials.designs.criteria import Determinant, Dual, LargestEigenvalue, Trace
from fewtrials.designs.solvers.pool import ArmPool, Iterate, Method
from fewtrials.designs.solvers.quadratic import projected_step
from fewtrials.designs.solvers.weights import Weights
from fewtrials.linalg import inverse_root, largest, spanning, squared_norms

Smooth: TypeAlias = ArmPool[Determinant | Trace]

MAX_STEPS = 150
# Multiplicative steps before the first Newton step: this many, and one more for every few parameters.
WARM_STEPS, WARM_RANKS, MOST_WARM_STEPS = 3, 5, 40
# They end early if no arm's score is further above the mean than this, in logs.
WARM_GAP = 1e-4
# Where almost every arm is as good as any other, Newton starts from at most this many, drawn by weight.
DRAWN_ARMS = 500
# Hessians of more arms than this use single precision, which is twice as fast.
SINGLE_ARMS = 90
# The Hessian's diagonal is raised by the share damping * gap, and at least enough to cover rounding.
FIRST_DAMPING, LEAST_DAMPING, SINGLE_RIDGE, DOUBLE_RIDGE = 0.2, 0.02, 3e-5, 1e-11
# Of entrants whose cosine is above this, only the best joins. This many are compared.
PARALLEL, COMPARED = 0.88, 120
# An arm enters if its score is above 1 by this multiple of the most that the support's own are. Nearer 1
# finds the support sooner, but lets it swell where the optimum is not unique.
ENTRY = 1.2


@dataclass(frozen=True, eq=False)
class _Point:
    support: Ints
    weights: Floats
    root: Floats  # of the inverse information
    loss: float
    dual: Floats  # the slope of -log(loss) in an arm's weight is its score under this root


def _point(pool: Smooth, support: Ints, weights: Floats) -> _Point | None:
    root = pool.subset(support).root(weights)
    return None if root is None else _Point(support, weights, root, *_loss_and_dual(pool, root))


def _loss_and_dual(pool: Smooth, root: Floats) -> tuple[float, Floats]:
    if isinstance(pool.form, Determinant):
        return math.exp(2 * np.log(root.diagonal()).sum() / len(root)), root / math.sqrt(len(root))
    half = root.T @ pool.form.factor
    loss = float(np.vdot(half, half))
    return loss, root @ half / math.sqrt(loss)


def improve(pool: Smooth, start: Iterate, tolerance: float) -> Iterate:
    support = start.weights.nonzero()[0]
    point = _point(pool, support, start.weights[support]) if len(support) else _warm_start(pool)
    if point is None:
        return start
    damping, last_gap, single, crowded = FIRST_DAMPING, math.inf, True, True
    for _ in range(MAX_STEPS):
        scores = pool.scores(point.dual)
        gap = float(scores.max()) - 1
        if gap <= tolerance:
            break
        # Slow progress at the least ridge that single precision allows calls for double.
        single = single and (gap < last_gap / 2 or damping * last_gap > SINGLE_RIDGE)
        entrants, crowded = _entrants(pool, point, scores, crowded)
        better, damping = _step(pool, point, entrants, scores, damping, single)
        if better is None:
            break
        point, last_gap = better, gap
    weights = np.zeros(len(pool.rows))
    weights[point.support] = point.weights
    return Iterate(weights, point.loss, Dual.of(point.dual))


def _warm_start(pool: Smooth) -> _Point | None:
    """A few multiplicative steps show which arms matter, at a fraction of a Newton step's cost."""
    size, power = len(pool.rows), 1.0 if isinstance(pool.form, Determinant) else 0.5
    arms = Weights(pool.rows, np.full(size, 1 / size), power, gain=2)
    index, fixed, loss = np.arange(size), pool.fixed.T @ pool.fixed, 0.0
    for step in range(min(WARM_STEPS + pool.rank // WARM_RANKS, MOST_WARM_STEPS)):
        root = inverse_root(arms.moments() + fixed)
        if root is None:
            break
        loss, dual = _loss_and_dual(pool, root)
        arms.step(ArmPool(arms.rows, pool.fixed, pool.form).scores(dual.astype(arms.rows.dtype, copy=False)))
        if arms.pull.max() < WARM_GAP:
            break
        if step % 2 and step > 1:
            lively = arms.lively()
            index = index[lively]
            arms.keep(lively)
    chosen, weights = _likely_support(arms)
    point = _point(pool, index[chosen], weights / weights.sum())
    if point is not None and point.loss < 1.5 * loss:
        return point
    # The heaviest arms were one another's neighbours.
    weights = np.full(size, 1e-3 / size)
    weights[index] += arms.weights
    basis = spanning(pool.rows * np.sqrt(weights)[:, None])
    return _point(pool, basis, np.full(len(basis), 1 / len(basis)))


def _likely_support(arms: Weights) -> tuple[Ints, Floats]:
    rank, weights = arms.rows.shape[1], arms.weights.astype(np.float64)
    room = rank * (rank + 1) // 2
    if room * (weights @ weights) < 1 and arms.pull.max() < 0.1:
        marks = np.arange(1, 1 + min(5 * room // 2, max(DRAWN_ARMS, 8 * rank))) * GOLDEN % 1
        cumulative = np.cumsum(weights)
        draws = np.bincount(np.searchsorted(cumulative, marks * cumulative[-1]))
        return draws.nonzero()[0], draws[draws > 0].astype(np.float64)
    heavy = largest(weights, int(0.7 * room) + 2 * rank)
    return heavy, weights[heavy]


def _entrants(pool: Smooth, point: _Point, scores: Floats, crowded: bool) -> tuple[Ints, bool]:
    """The arms outside the support that would help most, and whether to look for parallel ones again."""
    count = max(2 * pool.rank, len(point.support) // 3)
    own = max(float(scores[point.support].max()) - 1, 1e-14)
    arms = (scores > 1 + ENTRY * own).nonzero()[0]
    if len(arms) < 2 or not crowded:
        return arms[largest(scores[arms], count)], crowded
    arms = arms[np.argsort(-scores[arms])]
    if len(arms) > COMPARED > 2 * count:  # thin the tail, so that every cluster is heard from
        arms = np.concatenate([arms[: COMPARED // 2], arms[COMPARED // 2 :: 2 * len(arms) // COMPARED + 1]])
    leaders = pool.rows.take(arms[:COMPARED], axis=0) @ point.root
    leaders = (leaders / np.sqrt(squared_norms(leaders))[:, None]).astype(np.float32)
    first = (np.abs(leaders @ leaders.T.copy()) > PARALLEL).argmax(axis=0) == np.arange(len(leaders))
    crowded = len(arms) < 10 or not first.all()
    return np.concatenate([arms[:COMPARED][first], arms[COMPARED:]])[:count], crowded


def _step(
    pool: Smooth, point: _Point, entrants: Ints, scores: Floats, damping: float, single: bool
) -> tuple[_Point | None, float]:
    """A better point, if there is one, and the damping to try next."""
    working = np.concatenate([point.support, entrants])
    weights, gradient = np.concatenate([point.weights, np.zeros(len(entrants))]), scores[working] - 1
    single = single and len(working) > SINGLE_ARMS
    hessian = _hessian(pool, point, working, np.float32 if single else np.float64)
    diagonal = hessian.reshape(-1)[:: len(working) + 1]
    undamped, gap = diagonal.copy(), min(max(float(gradient.max()), 1e-14), 1.0)
    ridge = max(damping * gap, SINGLE_RIDGE if single else DOUBLE_RIDGE)
    for attempt in range(25):
        np.multiply(undamped, 1 + ridge, out=diagonal)
        moved = projected_step(hessian, gradient, weights)
        if moved is not None:
            free = moved.nonzero()[0]
            better = _point(pool, working[free], moved[free])
            if better is not None and better.loss <= point.loss * (1 + 1e-14):
                return better, ridge / gap if attempt else max(damping / 4, LEAST_DAMPING)
        ridge *= 6
    return None, damping


def _hessian(pool: Smooth, point: _Point, working: Ints, kind: type[np.floating]) -> Floats:
    """Of loss / its present value. The fixed part is left out: it cancels when the sum stays the same."""
    arms = ArmPool(pool.rows.take(working, axis=0).astype(kind, copy=False), pool.fixed[:0], pool.form)
    if isinstance(pool.form, Determinant):
        root = (point.root * pool.rank**-0.25).astype(kind, copy=False)
        return arms.curvature(root, root)
    return arms.curvature((point.root * math.sqrt(2)).astype(kind), point.dual.astype(kind, copy=False))


def _rough(pool: ArmPool[Trace | LargestEigenvalue], start: Iterate, tolerance: float) -> Iterate:
    """A start for other methods: the design for a like trace that neglects no direction altogether."""
    product = pool.form.factor @ pool.form.factor.T
    product.flat[:: pool.rank + 1] += 1e-3 * product.trace() / pool.rank
    form = Trace(np.linalg.cholesky(product).astype(np.float64))
    return improve(ArmPool(pool.rows, pool.fixed, form), start, tolerance)


NEWTON = Method(improve, intake=lambda rank, _: max(500, 5 * rank**2 // 2), sparse=True, resumes=True)
ROUGH = replace(NEWTON, improve=_rough)

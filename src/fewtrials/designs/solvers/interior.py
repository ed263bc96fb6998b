"""A primal-dual interior-point method for a largest variance or a trace, whose optimum may be singular.

It minimises sum(w) subject to w >= 0 and 1 / variance_j(w) >= 1. Precisions are concave and scale with w,
so they are far closer to linear than variances. A trace is the case of one constraint.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from fewtrials.arrays import Floats
from fewtrials.designs.criteria import Dual, LargestVariance, Trace
from fewtrials.designs.solvers.pool import ArmPool, Iterate, Method, with_floor
from fewtrials.linalg import quadratic_forms, squared_norms, triangle_of

Variances: TypeAlias = ArmPool[LargestVariance | Trace]

MAX_STEPS = 80
# How far towards the boundary a step may go. Further is faster, until the curvature catches up with it.
REACH = 0.9
# The share of the last weights that is spread evenly for a start. Less would start too near the boundary.
FLOOR_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class _Measured:
    root: Floats
    solved: Floats  # y' M^-1, for each direction
    variances: Floats  # one for each constraint
    slopes: Floats  # constraints x arms: the gradients of the precisions

    def dual_root(self, prices: Floats) -> Floats:
        """The root under which the arms' scores are prices @ slopes."""
        return triangle_of(self.solved * (np.sqrt(prices) / self.variances)[:, None]).T


def _measure(pool: Variances, directions: Floats, weights: Floats) -> _Measured:
    root = pool.careful_root(weights)
    half = directions @ root
    solved, variances = half @ root.T, squared_norms(half)
    if isinstance(pool.form, Trace):
        variances, slopes = variances.sum(keepdims=True), pool.scores(solved.T)[None]
    else:
        slopes = np.square(solved @ pool.rows.T) + quadratic_forms(solved, pool.fixed.T)[:, None]
    return _Measured(root, solved, variances, slopes / np.square(variances)[:, None])


def improve(pool: Variances, start: Iterate, tolerance: float) -> Iterate:
    form, keys, size = pool.form, start.dual.keys, len(pool.rows)
    directions = form.factor.T if isinstance(form, Trace) else form.directions.take(keys)
    weights = with_floor(start.weights, FLOOR_SHARE)
    # Scaled so that the start meets every constraint with a fifth to spare.
    unit = 1.2 * _measure(pool, directions, weights).variances.max()
    directions = directions / math.sqrt(unit)
    at = _measure(pool, directions, weights)
    prices = with_floor(start.dual.shares, FLOOR_SHARE) * at.variances if len(keys) else np.ones(1)
    prices /= weights @ (prices @ at.slopes)
    # The weights and the constraints' slacks; then what each of those costs at the margin.
    primal = np.concatenate([weights, 1 / at.variances - 1])
    dual = np.concatenate([np.maximum(1 - prices @ at.slopes, 0.2), prices])
    loss, bound, best, evidence = math.inf, 0.0, weights, (at, prices)
    for _ in range(MAX_STEPS):
        weights, prices = primal[:size], dual[size:]
        if (value := at.variances.max() * weights.sum()) < loss:
            loss, best = value, weights / weights.sum()
        # Precisions are concave, so any w has prices @ precisions <= sum(w) * the highest score.
        if (value := prices.sum() / (prices @ at.slopes).max()) > bound:
            bound, evidence = value, (at, prices)
        if loss <= bound * (1 + tolerance):
            break
        moved = _step(pool, at, primal, dual, loss - bound)
        if moved is None:
            break
        primal, dual = moved
        at = _measure(pool, directions, primal[:size])
    at, prices = evidence
    root = at.dual_root(prices) * math.sqrt(loss / prices.sum())
    return Iterate(best, float(loss * unit), Dual(root, keys, (prices / prices.sum())[: len(keys)]))


def _step(
    pool: Variances, at: _Measured, primal: Floats, dual: Floats, gap: float
) -> tuple[Floats, Floats] | None:
    """One predictor-corrector step, or None once rounding error has the upper hand."""
    size = len(pool.rows)
    ratios, prices = dual / primal, dual[size:]
    system = pool.curvature(at.root, at.dual_root(2 * prices))
    system += (at.slopes.T * (ratios[size:] - 2 * prices * at.variances)) @ at.slopes
    system.flat[:: size + 1] += ratios[:size] + 1e-14 * system.diagonal()
    factor, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return None
    shortfall = 1 / at.variances - 1 - primal[size:]

    def direction(products: Floats) -> tuple[Floats, Floats]:
        aim = products / primal
        right = aim[:size] - 1 + (aim[size:] - ratios[size:] * shortfall) @ at.slopes
        change = lapack.dpotrs(factor, right, lower=True)[0]
        change = np.concatenate([change, at.slopes @ change + shortfall])
        return change, aim - dual - ratios * change

    change, dual_change = direction(np.zeros(len(primal)))
    complementarity = float(primal @ dual)
    predicted = (primal + reach(primal, change) * change) @ (dual + reach(dual, dual_change) * dual_change)
    target = complementarity * float(predicted / complementarity) ** 2
    correction = change * dual_change
    if gap > 2 * complementarity:  # off the central path, where a singular optimum's dual runs wild
        target, correction = min(complementarity, max(target, 0.1 * gap)), 0 * correction
    change, dual_change = direction(target / len(primal) - correction)
    length = min(reach(primal, change, REACH), reach(dual, dual_change, REACH))
    return primal + length * change, dual + length * dual_change


def reach(point: Floats, change: Floats, share: float = 1.0) -> float:
    """The step, at most 1, that goes this share of the way to the first zero."""
    return share / max(share, -float((change / point).min()))


INTERIOR = Method(
    improve, intake=lambda rank, kept: max(40, 4 * rank, kept // 2), sparse=False, resumes=False
)

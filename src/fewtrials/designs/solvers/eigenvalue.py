"""A primal-dual interior-point method for the largest eigenvalue of C' M^-1 C.

    minimise sum(w)   subject to  S = M(w) - C C' >= 0,  w >= 0
    maximise tr(C' Z C)  subject to  slack_i = 1 - score_i(Z) >= 0,  Z >= 0

Steps follow the direction of Helmberg, Kojima and Monteiro, with Mehrotra's corrector.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fewtrials.arrays import Floats
from fewtrials.designs.criteria import Dual, LargestEigenvalue, Trace
from fewtrials.designs.solvers.interior import reach
from fewtrials.designs.solvers.pool import ArmPool, Iterate, Method, with_floor
from fewtrials.linalg import inverse_root

MAX_STEPS = 60
# How far towards the boundary a step may go.
REACH = 0.95
# Going this far past the gap asked costs one step, and saves whole rounds where many arms tie.
OVERSHOOT = 0.05


@dataclass(frozen=True, eq=False)
class _PrimalDual:
    """A point of both programs, or a change in one."""

    weights: Floats
    surplus: Floats  # S
    slacks: Floats
    dual: Floats  # Z

    def moved(self, change: "_PrimalDual", primal: float, dual: float) -> "_PrimalDual":
        return _PrimalDual(
            self.weights + primal * change.weights,
            self.surplus + primal * change.surplus,
            self.slacks + dual * change.slacks,
            self.dual + dual * change.dual,
        )

    def gap(self) -> float:
        return float(self.weights @ self.slacks + np.vdot(self.surplus, self.dual))


def improve(pool: ArmPool[LargestEigenvalue], start: Iterate, tolerance: float) -> Iterate:
    # Start well inside both programs' constraints.
    weights = with_floor(start.weights, 1.0)
    root = pool.careful_root(weights)
    factor = pool.form.factor / math.sqrt(1.3 * pool.form.loss(root))
    dual_root = root * math.sqrt(0.8 / pool.scores(root).max())
    surplus = pool.information(weights) - factor @ factor.T
    point = _PrimalDual(weights, surplus, 1 - pool.scores(dual_root), dual_root @ dual_root.T)
    for _ in range(MAX_STEPS):
        if point.gap() <= OVERSHOOT * tolerance * point.weights.sum():
            break
        stepped = _step(pool, point, dual_root)
        if stepped is None:
            break
        point, dual_root = stepped
    weights = point.weights / point.weights.sum()
    loss = pool.form.loss(pool.careful_root(weights))
    return Iterate(
        weights, loss, Dual.of(dual_root * math.sqrt(loss / Trace(pool.form.factor).loss(dual_root)))
    )


def _step(
    pool: ArmPool[LargestEigenvalue], point: _PrimalDual, dual_root: Floats
) -> tuple[_PrimalDual, Floats] | None:
    """The next point and a root of its Z, or None once rounding error has the upper hand."""
    surplus_whitener, dual_whitener = inverse_root(point.surplus), inverse_root(point.dual)
    if surplus_whitener is None or dual_whitener is None:
        return None
    inverse, ratios = surplus_whitener @ surplus_whitener.T, point.slacks / point.weights
    system = pool.curvature(surplus_whitener, dual_root)
    system.flat[:: len(system) + 1] += ratios + 1e-14 * system.diagonal()
    factor, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return None

    def toward(slacks: Floats, dual: Floats) -> tuple[_PrimalDual, float, float]:
        """The change that aims at these slacks and this Z, and how far each program can follow it."""
        weights = lapack.dpotrs(factor, _traces(pool, dual) + slacks - 1, lower=True)[0]
        surplus = pool.information(weights)
        dual = dual - inverse @ surplus @ point.dual
        change = _PrimalDual(
            weights, surplus, slacks - point.slacks - ratios * weights, (dual + dual.T) / 2 - point.dual
        )
        primal_step = min(reach(point.weights, weights, REACH), _matrix_reach(surplus_whitener, surplus))
        dual_step = min(reach(point.slacks, change.slacks, REACH), _matrix_reach(dual_whitener, change.dual))
        return change, primal_step, dual_step

    guess, *steps = toward(np.zeros(len(ratios)), np.zeros_like(inverse))
    gap = point.gap()
    target = point.moved(guess, *steps).gap() ** 2 / gap / (len(ratios) + pool.rank)
    slacks = (target - guess.weights * guess.slacks) / point.weights
    point = point.moved(*toward(slacks, target * inverse - inverse @ guess.surplus @ guess.dual))
    dual_root, failed = lapack.dpotrf(point.dual, lower=True)
    return None if failed else (point, dual_root)


def _traces(pool: ArmPool[LargestEigenvalue], matrix: Floats) -> Floats:
    """tr(A_i matrix) for each arm's information."""
    traces: Floats = np.einsum("ij,ij->i", pool.rows @ matrix, pool.rows)
    return traces + np.vdot(pool.fixed @ matrix, pool.fixed)


def _matrix_reach(whitener: Floats, change: Floats) -> float:
    lowest = lapack.dsyevr(whitener.T @ change @ whitener, compute_v=False, range="I", il=1, iu=1)[0][0]
    return REACH / max(REACH, -float(lowest))


EIGENVALUE = Method(
    improve, intake=lambda rank, kept: max(100, 6 * rank, kept // 4), sparse=False, resumes=False
)

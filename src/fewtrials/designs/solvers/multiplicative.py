"""A largest variance to about 1%: weight moves to arms that score high, and share to uncertain directions."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import lapack

from fewtrials.designs.criteria import Dual, LargestVariance
from fewtrials.designs.solvers.pool import ArmPool, Iterate, Method, with_floor
from fewtrials.designs.solvers.weights import Weights

# In all rounds together. A 1% gap usually takes 30 to 200.
MAX_STEPS = 1000
# Past this ratio of the information's mean eigenvalue to their harmonic mean, single precision is too rough.
SINGLE_CONDITION = 100
# The share of the weight that is spread evenly at the start of a round, so that newcomers have some.
FLOOR_SHARE = 0.03


def multiplicative(max_steps: int = MAX_STEPS) -> Method:
    """A method for one search, which takes at most this many steps over all its rounds."""
    return Method(partial(_improve, budget=iter(range(max_steps))), _intake, sparse=False, resumes=True)


def _intake(rank: int, _kept: int) -> int:
    return max(300, rank**2 // 2)


def _improve(
    pool: ArmPool[LargestVariance], start: Iterate, tolerance: float, budget: Iterator[int]
) -> Iterate:
    keys, shares = start.dual.keys, with_floor(start.dual.shares, FLOOR_SHARE)
    targets = pool.form.directions.take(keys)
    arms = Weights(pool.rows, with_floor(start.weights, FLOOR_SHARE), 0.5)
    directions = Weights(targets, shares, 1.0)
    fixed, identity = pool.fixed.T @ pool.fixed, np.eye(pool.rank)
    best, loss, bound, evidence = arms.weights, math.inf, 0.0, identity
    for _ in budget:
        information = arms.moments() + fixed
        _, inverse, singular = lapack.dposv(information, identity)
        single = arms.rows is not pool.rows or directions.rows is not targets
        if single and (singular or information.trace() * inverse.trace() > SINGLE_CONDITION * pool.rank**2):
            arms.use_double(pool.rows)
            directions.use_double(targets)
            _, inverse, singular = lapack.dposv(arms.moments() + fixed, identity)
        if singular:
            break
        variances = directions.forms(inverse)
        if (worst := float(variances.max())) < loss:
            best, loss = arms.weights, worst
        directions.step(variances / (directions.weights @ variances))
        parts = directions.weights * variances
        gradient = inverse @ directions.moments() @ inverse / (mean := float(parts.sum()))
        scores = arms.forms(gradient) + float(np.vdot(fixed, gradient))
        # Under this dual, shares in proportion to parts * variances give the highest level.
        level = float(parts @ variances) / mean
        if (proven := level / float(scores.max())) > bound:
            bound, evidence, shares = proven, gradient / level, parts * variances / (level * mean)
        if loss <= bound * (1 + tolerance):
            break
        arms.step(scores)
    if not bound:
        return start
    sizes, axes = np.linalg.eigh(evidence)
    dual = Dual(axes * np.sqrt(np.maximum(sizes, 0) * loss), keys, shares.astype(np.float64))
    return Iterate(with_floor(best.astype(np.float64), 0), loss, dual)

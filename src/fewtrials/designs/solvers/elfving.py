"""Elfving's theorem: the least variance of c is the least (sum |u_i|)^2 with sum u_i x_i = c."""

from typing import Any

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.designs.criteria import Dual, Trace
from fewtrials.designs.problem import ESTIMABLE
from fewtrials.designs.solvers.pool import ArmPool, Iterate, Method

# The finest tolerances that HiGHS takes. Presolve finds nothing in a dense matrix.
OPTIONS: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "presolve": False}


def improve(pool: ArmPool[Trace], start: Iterate, _tolerance: float) -> Iterate:
    """A vertex of the linear program: at most `rank` arms, and fewer where the optimum is singular."""
    from scipy.optimize import linprog

    direction, size = pool.form.factor[:, 0], len(pool.rows)
    length = float(np.linalg.norm(direction))
    signed = np.concatenate([pool.rows, -pool.rows]).T
    found = linprog(
        np.ones(2 * size), A_eq=signed, b_eq=direction / length, method="highs-ds", options=OPTIONS
    )
    if not found.success or found.x is None:
        return start
    amounts = np.abs(_without_dust(pool.rows, direction / length, found.x[:size] - found.x[size:]))
    total = float(amounts.sum())
    return Iterate(amounts / total, (total * length) ** 2, Dual.of(found.eqlin.marginals[:, None]))


def _without_dust(rows: Floats, direction: Floats, amounts: Floats) -> Floats:
    """A degenerate vertex has rounding error where it should have zeros."""
    support = np.flatnonzero(np.abs(amounts) > 1e-7 * np.abs(amounts).max())
    clean = np.zeros(len(rows))
    clean[support] = np.linalg.lstsq(rows[support].T, direction)[0]
    return clean if np.linalg.norm(clean @ rows - direction) < ESTIMABLE / 2 else amounts


ELFVING = Method(improve, intake=lambda rank, _: max(60, 6 * rank), sparse=True, resumes=False)

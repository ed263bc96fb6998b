"""Whether 0/1 outcomes separate, in which case the logistic likelihood has no maximum."""

import numpy as np

from fewtrials.arrays import Floats
from fewtrials.linalg import largest, squared_norms

# Constraints added to the linear program at a time, for each feature: fewer passes against smaller programs.
BATCH_PER_FEATURE = 10
# How far on the wrong side of a plane a unit row may lie and still count as on it.
SIDE_TOLERANCE = 1e-9


def separated(rows: Floats, rates: Floats) -> bool:
    """Is there a b other than 0 with x'b >= 0 for every success and x'b <= 0 for every failure?

    `rows` has orthonormal columns. A linear program maximises the sum of those margins over a box, and holds
    only the constraints that an earlier answer broke.
    """
    features = rows.shape[1]
    strengths = np.linalg.svdvals(rows[(rates > 0) & (rates < 1)])
    if (strengths > SIDE_TOLERANCE).sum() == features:  # arms with both outcomes force b = 0
        return False
    from scipy.optimize import linprog

    sides = np.vstack([rows[rates > 0], -rows[rates < 1]])
    sides = sides[sides.any(axis=1)]
    sides /= np.sqrt(squared_norms(sides))[:, None]
    total, held = sides.sum(axis=0), np.zeros(len(sides), dtype=bool)
    options = {"primal_feasibility_tolerance": SIDE_TOLERANCE}
    while True:
        plane = linprog(-total, -sides[held], np.zeros(held.sum()), bounds=(-1, 1), options=options).x  # type: ignore[call-overload]
        margins = sides @ plane
        broken = np.flatnonzero((margins < -SIDE_TOLERANCE) & ~held)
        if not len(broken):
            return bool(margins.max() > np.sqrt(SIDE_TOLERANCE))
        held[broken[largest(-margins[broken], BATCH_PER_FEATURE * features)]] = True

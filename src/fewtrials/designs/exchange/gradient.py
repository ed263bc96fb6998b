"""Polishing of all of a design's ranges at once, where there are too many settings to take one at a time."""

import numpy as np
from scipy.optimize import minimize

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.designs.exchange.goal import ExchangeGoal
from fewtrials.designs.exchange.walkers import ridged
from fewtrials.space.space import Space

ITERATIONS = 80
# Of a finite difference, as a share of the range.
NUDGE = 1e-4


def follow_gradient(goal: ExchangeGoal, space: Space, design: Floats, places: Ints, hard: Mask) -> Floats:
    """The factors at `places`, which no condition ties, follow the gradient and then go to round settings."""
    runs = np.arange(goal.runs)
    units = np.where(hard[places], (runs if goal.plots is None else goal.plots)[:, None], runs[:, None])
    # A hard factor is one variable for each plot.
    _, firsts, variables = np.unique(units * len(places) + np.arange(len(places)), True, True)
    variables = variables.reshape(units.shape)
    lows, highs = (ends[places] for ends in space.ends)

    def at(shares: Floats) -> Floats:
        points = design.copy()
        points[:, places] = lows + (highs - lows) * shares
        return points

    def loss_and_slope(values: Floats) -> tuple[float, Floats]:
        shares = values[variables]
        rows = goal.rows(at(shares))
        information = ridged(goal, goal.information(rows))
        pull = np.linalg.inv(information)
        if goal.factor is None:
            pull = pull / goal.rank
        else:
            root = pull @ goal.factor
            pull = root @ root.T / np.vdot(root, goal.factor)
        nudges = np.where(shares < 0.5, NUDGE, -NUDGE)
        pulls = goal.weighted(rows) @ pull
        # A factor at a time, so that the rows stay in cache.
        falls = [np.vecdot(goal.rows(at(shares + one * nudges)) - rows, pulls) for one in np.eye(len(places))]
        slopes = -2 * np.column_stack(falls) / nudges
        slope = np.bincount(variables.ravel(), slopes.ravel()).astype(np.float64)
        # Scaled so that one run's slope is about 1, which suits the optimiser's first step.
        return goal.runs * float(goal.log_loss(information)), goal.runs * slope

    start = ((design[:, places] - lows) / (highs - lows)).ravel()[firsts]
    bounds = [(0, 1)] * len(start)
    found = minimize(
        loss_and_slope,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        tol=1e-8,
        options={"maxiter": ITERATIONS},
    )
    points = at(found.x[variables])
    for place in places:
        points[:, place] = space.factors[place].nearest(points[:, place])
    return min(design, points, key=goal.score)

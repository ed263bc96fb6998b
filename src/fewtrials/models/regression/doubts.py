"""What a fit's own tests cannot see: terms that it lacks, factors in step, and settings beyond its runs."""

import numpy as np
from scipy.special import fdtrc

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.linalg import squared_norms
from fewtrials.models.regression.analysis import Analysis
from fewtrials.models.regression.mixed import Mixed
from fewtrials.space.coding import Expansion
from fewtrials.space.space import Space
from fewtrials.space.terms import model_products

# The chance that a term is called missing from a model that lacks none.
MISSING_RISK = 0.01
# Missing terms are sought among this many columns, and this many cells.
MOST_COLUMNS, MOST_CELLS = 1_000, 5_000_000
# The variance inflation past which a number is all but fixed by the others.
IN_STEP = 50
# Optimal designs predict their unrun corners with up to about 1.4 times the variance of their worst run.
FAR = 2


def missing_terms(analysis: Analysis) -> list[str]:
    """The product or square that adds most to the model, if it clearly adds, and any that it hides."""
    columns, runs, coding = analysis.columns, analysis.runs, analysis.columns.coding
    if not analysis.mixed.noise > 0 or len(coding.factors) ** 2 > 2 * MOST_COLUMNS:
        return []
    products = model_products(coding, "quadratic")[1]
    ends = np.cumsum(list(map(coding.width, products)))
    if ends[-1] > min(MOST_COLUMNS, MOST_CELLS / len(runs.points)):
        return []
    rows, basis = Expansion(coding, products).rows(runs.points), np.linalg.qr(columns.matrix)[0]
    both = np.c_[rows, runs.outcomes]
    both -= basis @ (basis.T @ both)
    residuals, found = both[:, -1], {}
    for product, part in zip(products, np.split(both[:, :-1], ends[:-1], axis=1), strict=True):
        axes, strengths, _ = np.linalg.svd(part, full_matrices=False)
        axes = axes[:, strengths > 1e-7]
        width, spare = axes.shape[1], len(rows) - basis.shape[1] - axes.shape[1]
        if width and spare > 0:
            gain = float(np.sum((residuals @ axes) ** 2))
            rest = max(residuals @ residuals - gain, 1e-12 * gain)
            found[product] = (float(fdtrc(width, spare, gain / width / (rest / spare))), axes)
    if not found:
        return []
    least, axes = min(found.values(), key=lambda one: one[0])
    p = least
    if runs.plots is not None:
        wider = np.c_[columns.matrix, axes * np.sqrt(len(rows))]
        p = Mixed.fitted(wider, runs.outcomes, runs.plots).test(np.eye(wider.shape[1])[basis.shape[1] :]).p
    clear = p * len(found) < MISSING_RISK
    return [columns.name(term) for term, (own, _) in found.items() if clear and own <= least * 1.001]


def unsupported(analysis: Analysis, points: Floats) -> Mask:
    """Whether each prediction is an extrapolation, or rests on which of two aliased terms was kept."""
    columns = analysis.columns
    root, rows = np.linalg.pinv(np.linalg.qr(columns.matrix, mode="r")), columns.rows(points)
    far: Mask = squared_norms(rows @ root) > FAR * squared_norms(columns.matrix @ root).max()
    if columns.reduction is not None:
        own = np.c_[np.zeros((len(points), columns.shifts.shape[1])), columns.expansion.rows(points)]
        far |= np.abs(rows @ np.linalg.lstsq(columns.matrix, columns.full)[0] - own).max(axis=1) > 1e-6
    return far


def in_step(space: Space, points: Floats) -> Ints:
    """The positions of the numbers that the other numbers nearly fix. Exact ties are aliases instead."""
    free = np.array([factor.numeric for factor in space.factors]) & (np.ptp(points, axis=0) > 0)
    if space.mixture is not None:
        free[space.mixture.positions] = False
    places = np.flatnonzero(free)
    if not 2 <= len(places) < len(points) - 1:
        return places[:0]
    correlations = np.corrcoef(points[:, places], rowvar=False)
    return places[np.diag(np.linalg.pinv(correlations, 1e-12, hermitian=True)) > IN_STEP]


def rough_mixture(space: Space, points: Floats) -> tuple[list[str], float] | None:
    """Amounts that were weighed or rounded, and so only nearly have the same sum in every run."""
    places = in_step(space, points).tolist()
    if len(places) < 3:
        return None
    for place, factor in enumerate(space.factors):
        # A trace ingredient is not fixed by the others, but it steadies their sum.
        sums = points[:, places].sum(axis=1)
        if factor.numeric and place not in places and (sums + points[:, place]).std() < 0.7 * sums.std():
            places.append(place)
    amounts = points[:, places]
    sums = amounts.sum(axis=1)
    total = float(f"{np.median(sums):.3g}")
    steady = np.abs(sums - total).max() <= 0.02 * min(total, 2 * np.ptp(amounts, axis=0).max())
    return (
        ([space.names[place] for place in sorted(places)], total) if steady and amounts.min() >= 0 else None
    )

"""What a fit's own tests cannot see: missing terms, outliers, factors in step and extrapolation."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc, stdtr

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.linalg import group_sums, quadratic_forms
from fewtrials.models.regression.analysis import Analysis
from fewtrials.models.regression.matrix import Condensed, tall_triangle
from fewtrials.models.regression.mixed import EXACT, Mixed
from fewtrials.space.coding import Expansion
from fewtrials.space.space import Space
from fewtrials.space.terms import model_products

# The chance that a run is called an outlier in an experiment that has none.
OUTLIER_RISK = 0.01
# The chance that a term is called missing from a model that lacks none.
MISSING_RISK = 0.01
# Missing terms are sought among this many columns, and this many cells.
MOST_COLUMNS, MOST_CELLS = 1_000, 5_000_000
# The variance inflation past which a number is all but fixed by the others.
IN_STEP = 50
# Optimal designs predict their unrun corners with up to about 1.4 times the variance of their worst run.
FAR = 2
# A setting may pass the runs' by this share of their span, as a round one passes those that were weighed.
SLACK = 0.05


def missing_terms(analysis: Analysis) -> list[str]:
    """The product or square that adds most to the model, if it clearly adds, and any that it hides."""
    columns, runs, coding = analysis.columns, analysis.runs, analysis.columns.coding
    if not analysis.mixed.noise > 0 or len(coding.factors) ** 2 > 2 * MOST_COLUMNS:
        return []
    products = model_products(coding, "quadratic")[1]
    ends = np.cumsum(list(map(coding.width, products)))
    if ends[-1] > min(MOST_COLUMNS, MOST_CELLS / len(runs.points)):
        return []
    matrix, rows = columns.matrix, Expansion(coding, products).rows(runs.points)
    # What the model leaves of each further column, and of the outcomes.
    both = Condensed.of(matrix, None, np.c_[rows, analysis.residuals]).triangle()
    left = both[matrix.shape[1] :, matrix.shape[1] :]
    residuals, chances, added = left[:, -1], {}, {}
    for product, span in zip(products, map(slice, np.r_[0, ends], ends), strict=False):
        axes, strengths, turn = np.linalg.svd(left[:, span], full_matrices=False)
        width = int((strengths > 1e-7).sum())
        if width and (spare := len(rows) - matrix.shape[1] - width) > 0:
            gain = float(np.sum((residuals @ axes[:, :width]) ** 2))
            rest = max(float(residuals @ residuals) - gain, 1e-12 * gain)
            chances[product] = float(fdtrc(width, spare, gain / width / (rest / spare)))
            added[product] = span, turn[:width].T / strengths[:width]
    if not chances:
        return []
    best = min(chances, key=chances.__getitem__)
    p, (span, turn) = chances[best], added[best]
    if runs.plots is not None:
        wider = replace(matrix, terms=np.c_[matrix.terms, rows[:, span] @ turn])
        p = Mixed.fitted(wider, runs.outcomes, runs.plots)[matrix.shape[1] :].test().p
    clear = p * len(chances) < MISSING_RISK
    return [columns.name(term) for term, own in chances.items() if clear and own <= chances[best] * 1.001]


def outlier(analysis: Analysis) -> int | None:
    """The run whose residual chance does not explain, by the fit without it, if there is one."""
    runs, (residuals, leverage) = analysis.runs, _within_groups(analysis)
    squares, degrees = residuals @ residuals, len(residuals) - round(leverage.sum()) - 1
    if degrees < 2 or math.sqrt(squares / degrees) <= EXACT * np.abs(runs.outcomes).max():
        return None
    own = residuals**2 / np.maximum(1 - leverage, 1e-9)
    statistic = math.sqrt(own.max() * degrees / max(squares - own.max(), 1e-12 * own.max()))
    alone = (own > (1 - 1e-9) * own.max()).sum() == 1
    return int(own.argmax()) if alone and 2 * len(own) * stdtr(degrees, -statistic) < OUTLIER_RISK else None


def _within_groups(analysis: Analysis) -> tuple[Floats, Floats]:
    """Each run's residual and leverage where every plot or block has a free shift, which is no outlier."""
    runs, terms, residuals = analysis.runs, analysis.columns.matrix.terms, analysis.residuals
    if (groups := runs.blocks if runs.plots is None else runs.plots) is None:
        return residuals, analysis.leverages
    sizes = np.bincount(groups)
    within = (group_sums(terms, groups) / sizes[:, None])[groups]
    np.subtract(terms, within, out=within)
    _, strengths, axes = np.linalg.svd(tall_triangle([within]), full_matrices=False)
    kept = strengths > 1e-10 * np.linalg.norm(terms)
    root = axes[kept].T / strengths[kept]
    residuals = residuals - (np.bincount(groups, residuals) / sizes)[groups]
    return residuals - within @ (root @ (residuals @ within @ root)), 1 / sizes[groups] + quadratic_forms(
        within, root
    )


def unsupported(analysis: Analysis, points: Floats) -> Mask:
    """Whether each prediction is an extrapolation, or rests on which of two aliased terms was kept."""
    columns, far, most = analysis.columns, np.empty(len(points), bool), FAR * analysis.leverages.max()
    for part in analysis.steps(len(points)):
        rows = columns.rows(points[part])
        far[part] = quadratic_forms(rows.terms, analysis.plain_root) > most
        if columns.reduction is not None:
            misses = rows @ columns.alias_matrix - columns.expansion.rows(points[part])
            far[part] |= np.abs(misses).max(axis=1) > 1e-6
    return far


def beyond_runs(analysis: Analysis, points: Floats) -> Mask:
    """For each point and each number: whether it lies clearly below or above every run's."""
    beyond = np.zeros(points.shape, bool)
    for place, factor in enumerate(analysis.space.factors):
        if factor.numeric:
            made = analysis.runs.points[:, place]
            ends = np.array([np.nanmin(made), np.nanmax(made)])
            logs = factor.range is not None and factor.range.log
            slack = SLACK * (ends * np.log(ends[1] / ends[0]) if logs else np.full(2, ends[1] - ends[0]))
            beyond[:, place] = (points[:, place] < ends[0] - slack[0]) | (
                points[:, place] > ends[1] + slack[1]
            )
    return beyond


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

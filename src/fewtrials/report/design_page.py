"""A design's report: power, correlations between terms, prediction variance and the runs."""

from itertools import combinations
from typing import Any

import numpy as np

from fewtrials.report.axis import Axis
from fewtrials.report.curves import Curves, curve
from fewtrials.report.design_words import Appraisal, share
from fewtrials.report.page import Page
from fewtrials.report.term_words import figure
from fewtrials.space.coding import Expansion
from fewtrials.space.terms import product_name

MOST_TERMS, MOST_CORRELATED, MOST_RUNS = 200, 45, 2_000
# The columns of a product that is shown although the model leaves it out.
WIDEST_OTHER = 50


def design_page(appraisal: Appraisal, runs: dict[str, list[Any]]) -> Page:
    sought, total = appraisal.sought, len(appraisal.quality.points)
    headline, *sentences = [*appraisal.summary, *appraisal.details]
    shown = {"run": list(range(1, total + 1))} | runs
    return Page(
        "design",
        headline=headline,
        sentences=sentences,
        warnings=appraisal.warnings,
        enough=not (appraisal.warnings or appraisal.short),
        sought=sought,
        change=sought.change * sought.sigma,
        ratio=appraisal.quality.groups.ratio if appraisal.quality.groups.plots is not None else None,
        powers=[
            {
                "name": term.name,
                "power": term.power(sought.change),
                "shares": [share(term.power(times * sought.change)) for times in (1, 0.5, 2)],
                "error": figure(term.error * sought.sigma, 3),
                "df": figure(term.df_error, 3),
            }
            for term in appraisal.powers[:MOST_TERMS]
        ],
        terms=len(appraisal.powers),
        correlations=_correlations(appraisal),
        variance=_variance(appraisal),
        runs={
            name: ["" if cell is None else cell for cell in cells[-MOST_RUNS:]]
            for name, cells in shown.items()
        },
        total=total,
        earlier=appraisal.earlier,
    )


def _correlations(appraisal: Appraisal) -> dict[str, Any] | None:
    """Between the model's terms, and the products of two factors that it leaves out, as far as they fit."""
    terms = appraisal.quality.region.terms
    own = [product for product in terms.products if product][:MOST_CORRELATED]
    variables = sorted({v for product in own for v in product}, key=terms.coding.positions)
    others = [p for pair in combinations(variables, 2) if (p := tuple(sorted(pair))) not in terms.products]
    products = [*own, *(p for p in others if terms.coding.width(p) <= WIDEST_OTHER)][:MOST_CORRELATED]
    if len(products) < 2:
        return None
    margins = [(), *((variable,) for variable in variables), *terms.products]
    columns = Expansion(terms.coding, every := dict.fromkeys([*products, *margins])).rows(
        appraisal.quality.points
    )
    bases = []
    for block in np.split(
        columns - columns.mean(axis=0), np.cumsum(list(map(terms.coding.width, every))), axis=1
    )[: len(products)]:
        basis, strengths, _ = np.linalg.svd(block, full_matrices=False)
        bases.append(basis[:, strengths > 1e-9])
    # For categories, the largest correlation between any of their contrasts.
    cells = [[float(np.linalg.norm(a.T @ b, 2)) if a.size and b.size else 1.0 for b in bases] for a in bases]
    names = [product_name(terms.coding, product) for product in products]
    return {
        "names": names,
        "own": len(own),
        "cells": np.round(cells, 2).tolist(),
        "cut": len(terms.products) - 1 + len(others) > len(names),
    }


def _variance(appraisal: Appraisal) -> Curves | None:
    runs = appraisal.quality
    if runs.root is None:
        return None
    shares = np.linspace(0, 1, 201)
    variances = np.r_[np.quantile(runs.variances, shares[:-1]), runs.max_variance]
    across, up = Axis(0, 1, rate=True), Axis(0, 1.06 * runs.max_variance)
    return Curves(
        "", "share of the region", across.ticks(), up.ticks(), [curve("", across, up, shares, variances)]
    )

"""A fit's report: effects, interactions, contours and residuals."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from fewtrials.arrays import spaced
from fewtrials.models.regression.mixed import ALPHA
from fewtrials.report.axis import Axis
from fewtrials.report.curves import MOST_DOTS, Curves, scatter
from fewtrials.report.fit_words import Findings
from fewtrials.report.page import Page
from fewtrials.report.slices import Slices
from fewtrials.report.surfaces import held
from fewtrials.report.term_words import figure, p_value

MOST_BARS = 40


def fit_page(findings: Findings) -> Page:
    analysis = findings.analysis
    slices = Slices(analysis)
    headline, *sentences = [*findings.conclusions, *findings.details]
    return Page(
        "fit",
        findings=findings,
        headline=headline,
        sentences=sentences,
        effects=_effects(findings),
        profiles=slices.profiles(),
        held=held(analysis.space, slices.base, ()),
        interactions=slices.interactions(),
        contours=slices.contours(),
        ternaries=slices.ternaries(),
        residuals=_residuals(findings),
    )


def _effects(findings: Findings) -> dict[str, Any]:
    """The coefficients on one axis, from the largest down."""
    analysis, units = findings.analysis, findings.units
    names, found = analysis.coefficients
    constant = set(map(analysis.columns.name, analysis.columns.constant))
    kept = [i for i in np.argsort(-np.abs(found["estimate"])).tolist() if names[i] not in constant]
    figures = np.c_[found["estimate"], found["low"], found["high"], found["p"]][kept[:MOST_BARS]]
    axis = Axis.around([0, *figures[:, :3].ravel().tolist()])
    rows = [
        {
            "name": names[i],
            "sure": p < ALPHA,
            "at": axis.place(estimate),
            "ends": None if np.isnan(low) else (axis.place(low), axis.place(high)),
            "estimate": units.value(estimate),
            "interval": "" if np.isnan(low) else f"{units.value(low)} to {units.value(high)}",
            "p": "" if np.isnan(p) else f"p {p_value(p)}",
        }
        for i, (estimate, low, high, p) in zip(kept, figures.tolist(), strict=False)
    ]
    return {"rows": rows, "ticks": axis.ticks(), "zero": axis.place(0), "left_out": len(kept) - len(rows)}


def _residuals(findings: Findings) -> list[Curves]:
    analysis, residuals = findings.analysis, findings.analysis.residuals
    if not analysis.mixed.noise > 0:
        return []
    ranked = np.argsort(residuals)
    ranks = spaced(len(ranked), MOST_DOTS)
    shown, normal = ranked[ranks], ndtri((ranks + 0.625) / (len(ranked) + 0.25))
    rows, slope, residuals = findings.row_numbers[shown], float(residuals.std()), residuals[shown]
    labels = [f"row {row}: {figure(x)}" for row, x in zip(rows.tolist(), residuals.tolist(), strict=True)]
    return [
        scatter("Against the fit", f"fitted {findings.outcome}", analysis.fitted[shown], residuals, labels),
        scatter("In the table's order", "row", rows.astype(np.float64), residuals, labels),
        scatter("Against a normal sample", "normal quantile", normal, residuals, labels, slope),
    ]

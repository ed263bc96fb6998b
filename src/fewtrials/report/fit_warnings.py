"""What a reader must know before believing a fit."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from fewtrials.arrays import Floats, Ints, Mask
from fewtrials.models.regression.analysis import Analysis
from fewtrials.models.regression.doubts import beyond_runs, in_step, unsupported
from fewtrials.models.regression.mixed import ALPHA
from fewtrials.remedies import Remedy
from fewtrials.report.phrases import listed
from fewtrials.report.term_words import alias_sentence, never_varies, p_equals
from fewtrials.space.points import distinct
from fewtrials.space.space import Space


def fit_warnings(
    analysis: Analysis, outcome: str, model: str, row_numbers: Ints, missing: list[str], stray: int | None
) -> Iterator[str]:
    """`missing` are terms that the model lacks, and `stray` is a run that lies far from it."""
    space, runs, mixed = analysis.space, analysis.runs, analysis.mixed
    levels = np.array([len(np.unique(column)) for column in runs.points.T])
    if still := list(compress(space.names, levels == 1)):
        yield f"{never_varies(still)} in these runs, so no effect can show."
    if aliases := analysis.columns.aliases:
        yield f"{alias_sentence(aliases)} That was left out, and the terms that hide it carry its effect."

    if math.isnan(mixed.noise):
        yield (
            f"There are no p-values or intervals: the model's parameters use up all {len(runs.points)} runs, "
            "and none is left to show the noise. Fit a smaller model, or add runs."
        )
    elif not mixed.noise:
        yield "There are no p-values: the model fits every run exactly, so no noise shows."
    elif untested := [name for name, (test, _) in analysis.tests.items() if not test.df_error]:
        yield f"There is no p-value for {listed(untested)}: no plot or run is left over to show the noise."

    if close := [space.names[place] for place in in_step(space, runs.points)]:
        yield (
            f"These runs can hardly tell {listed(close)} from the other factors: they move in step. "
            "A real effect may not show; leave one out."
        )

    remedy = (
        "Look for a slip, a missing factor or a scale that needs a logarithm"
        if model == "quadratic"
        else "Add interactions or squares"
    )
    if analysis.lack_of_fit.p < ALPHA:
        yield (
            "The model does not fit: it misses the results by more than repeated runs differ "
            f"(p {p_equals(analysis.lack_of_fit.p)}). {remedy} before you rely on it."
        )
    if missing:
        remedy = f"Add it in a formula, or fit the {wider_model(missing)} model."
        if len(missing) > 1:
            remedy = "They cannot tell which."
        yield f"The model lacks {listed(missing, 'or')}, which shows clearly in these runs. {remedy}"
    settings = len(distinct(runs.points)[0])
    if mixed.noise > 0 and len(runs.points) >= 2 * settings == 2 * len(
        distinct(np.c_[runs.points, runs.outcomes])[0]
    ):
        yield "Repeated runs have the very same result. If rows were entered twice, errors are too small."
    if stray is not None:
        yield (
            f"Row {row_numbers[stray]} ({outcome} {runs.outcomes[stray]:.10g}) lies further from the fit "
            "than the noise explains. Check it; it is still counted."
        )
    for factor, column in zip(space.factors, runs.points.T, strict=True):
        values, counts = np.unique(column, return_counts=True)
        if not factor.numeric and len(counts) > 1 and counts.min() == 1 and np.sort(counts)[1] >= 4:
            rare = factor.written(values[counts == 1])[0]
            yield f"Only one run has {factor.name}={rare}. Check its spelling."
    yield from measured_factors(space, runs.points)


def wider_model(missing: list[str]) -> str:
    return "quadratic" if any("^" in name for name in missing) else "interactions"


def measured_factors(space: Space, points: Floats) -> Iterator[str]:
    """Settings repeat, and measurements do not."""
    levels = np.array([len(np.unique(column)) for column in points.T])
    scattered = (levels > max(0.8 * len(points), 7)) & ~space.tied
    if 0 < scattered.sum() < len(levels) and levels[~scattered].max() <= len(points) / 2:
        yield (
            f"The factors include {listed(list(compress(space.names, scattered)))}, with another value in "
            f"nearly every run. Leave out an outcome or a label {Remedy.IGNORE}."
        )


def extrapolations(analysis: Analysis, outcome: str, highest: Floats, lowest: Floats) -> Iterator[str]:
    if words := list(compress(("highest", "lowest"), unsupported(analysis, np.array([highest, lowest])))):
        yield (
            f"No run vouches for the {listed(words)} predicted {outcome}: such settings lie far from "
            "those that were run, or rest on an aliased term. "
            f"Confirm them by a run, or rule them out {Remedy.FORBID}."
        )


def prediction_warnings(analysis: Analysis, points: Floats, row_numbers: Ints) -> list[str]:
    """An interval allows for the noise, but not for a model that stops being true where no run was made."""
    beyond, space = beyond_runs(analysis, points), analysis.space
    outside = np.asarray(beyond.any(axis=1))
    causes = []
    if outside.any():
        row, place = np.argwhere(beyond)[0]
        made = analysis.runs.points[:, place]
        asked, low, high = space.factors[place].written(
            np.array([points[row, place], np.nanmin(made), np.nanmax(made)])
        )
        example = "as in " if np.count_nonzero(beyond) > 1 else "at "
        causes.append(
            (
                outside,
                f"outside the runs, {example}{space.names[place]}={asked}, which ran from {low} to {high}",
            )
        )
    if (far := unsupported(analysis, points) & ~outside).any():
        causes.append((far, "far from the settings that were run, or where an aliased term would matter"))
    return [
        f"{_subject(row_numbers, rows)} {cause}. The model may not hold there, and the interval does not "
        "allow for that; confirm it by a run."
        for rows, cause in causes
    ]


def _subject(row_numbers: Ints, rows: Mask) -> str:
    if len(rows) == 1:
        return "This setting lies"
    numbers = list(map(str, row_numbers[rows].tolist()))
    return f"Rows {listed(numbers)} lie" if len(numbers) > 1 else f"Row {numbers[0]} lies"

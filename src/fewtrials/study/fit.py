"""The analysis of a finished experiment."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.checks import as_names
from fewtrials.errors import InputError
from fewtrials.models.regression.analysis import Analysis, FittedRuns
from fewtrials.models.regression.columns import MOST_BLOCKS, ModelColumns
from fewtrials.models.regression.doubts import rough_mixture
from fewtrials.record.experiment import NO_RESULT, Experiment
from fewtrials.remedies import Remedy
from fewtrials.report.fit_words import Findings
from fewtrials.space.coding import Coding
from fewtrials.space.expressions import as_conditions
from fewtrials.space.factor import Factor
from fewtrials.space.space import Space
from fewtrials.space.syntax import Source
from fewtrials.space.terms import NAMED_MODELS, left_side, model_products, model_source
from fewtrials.study.fitted_model import FittedModel
from fewtrials.study.own_columns import likely_factors
from fewtrials.tables.cells import fold
from fewtrials.threads import one_blas_thread

# The terms' columns are held whole.
MOST_VALUES, MOST_PARAMETERS = 100_000_000, 2_000
LARGEST_OUTCOME = 1e100


@one_blas_thread
def fit(
    table: Any,
    outcome: str,
    *,
    model: str = "main",
    factors: Iterable[str] | Mapping[str, Any] | None = None,
    ignore: str | Iterable[str] = (),
    block: str | None = None,
    plot: str | None = None,
    mixture: tuple[Iterable[str], float] | None = None,
    forbid: str | Iterable[str] | None = None,
    encoding: str | None = None,
) -> FittedModel:
    """Fits a model to a table with a run a row.

    Every column is a factor but the outcome, `run`, those in `ignore`, and the groups: `block` is a fixed
    shift and `plot` a random one, by default the columns so headed. `factors` names them instead, or maps
    them to their levels or ranges. `forbid` bounds the region in which the best settings are sought.
    """
    if not isinstance(outcome, str):
        raise InputError(f"outcome must be a column's name, not {outcome!r}.")
    if model == "independent":
        raise InputError(
            "fit needs terms to estimate; for a mean at each combination, cross the factors: 'C(a)*C(b)'."
        )
    given = dict(factors) if isinstance(factors, Mapping) else dict.fromkeys(as_names(factors, "factors"))
    made = Experiment.read(
        table,
        outcome,
        list(given),
        block=block,
        plot=plot,
        ignore=as_names(ignore, "ignore"),
        encoding=encoding,
    )
    if len(made.table) < 2:
        raise InputError(
            f"A fit needs at least two results, but column {outcome!r} has {len(made.table)}. Fill it in."
        )
    conditions = tuple(as_conditions(forbid))
    given = given or dict.fromkeys(_used(made, model, conditions, mixture))
    if not given:
        raise InputError(f"{made.table.origin} has no factor beside {outcome!r}; give each factor a column.")
    space, points = made.space(given, mixture)
    if space.mixture is None and model in NAMED_MODELS and (rough := rough_mixture(space, points)):
        space, points = made.space(given, rough)
    space = replace(space, forbid=conditions)
    space.allows(points)  # a condition that cannot be read is refused now
    outcomes = made.table.numbers(outcome, NO_RESULT[:1])
    if np.abs(outcomes).max() > LARGEST_OUTCOME:
        raise InputError(
            f"Column {outcome!r} holds a value past the limit of {LARGEST_OUTCOME:g}; use larger units."
        )
    names, blocks, plots = made.groups()

    coding = Coding(space.factors, model_source(space.names, model), points, len(points), space.mixture)
    _require_outcome(left_side(model), outcome, made)
    products = model_products(coding, model)[1]
    _require_size(len(points), sum(map(coding.width, products)), len(names))
    # A number that a formula takes as a category has no settings between those that were run.
    labels = {variable.position for product in products for variable in product if variable.categorical}
    listed = (
        Factor(factor.name, tuple(factor.written(np.unique(column))))
        if place in labels and factor.numeric
        else factor
        for place, (factor, column) in enumerate(zip(space.factors, points.T, strict=True))
    )
    space = replace(space, factors=tuple(listed))
    runs = FittedRuns(points, outcomes, blocks, plots, made.block, tuple(names))
    analysis = Analysis(space, ModelColumns.of(coding, products, points, blocks), runs)
    _ = analysis.mixed  # so that too many plots are refused now
    return FittedModel(
        Findings(analysis, outcome, model, made.lost, _lost_levels(made, space), made.table.row_numbers),
        encoding,
    )


def _lost_levels(made: Experiment, space: Space) -> list[str]:
    """The labels that only rows with no result have."""
    if not made.lost:
        return []
    found = []
    for name in (factor.name for factor in space.factors if not factor.numeric and factor.name in made.whole):
        seen = {"", *map(fold, made.table.coded_texts(name)[0])}
        found += [
            f"{name}={text}"
            for text in dict.fromkeys(made.whole.coded_texts(name)[0])
            if fold(text) not in seen
        ]
    return found


def _require_size(runs: int, parameters: int, blocks: int) -> None:
    for count, most, what, remedy in (
        (blocks, MOST_BLOCKS, "blocks", f"Take them for plots, {Remedy.PLOT}"),
        (parameters, MOST_PARAMETERS, "parameters", "Use a smaller model, or fewer levels"),
        (runs * parameters, MOST_VALUES, "runs times parameters", "Use a smaller model, or fewer runs"),
    ):
        if count > most:
            raise InputError(f"The fit has {count:,} {what}, past the limit of {most:,}. {remedy}.")


def _require_outcome(left: str, outcome: str, made: Experiment) -> None:
    """A plain name that heads no column, such as y, stands for the outcome."""
    placeholder = left.isidentifier() and fold(left) not in map(fold, made.table.names)
    if fold(left) not in ("", fold(outcome)) and not placeholder:
        raise InputError(
            f"The formula's left side is {left!r}, but the outcome is {outcome!r}. "
            "To fit anything else, such as a logarithm, give it a column and name that as the outcome."
        )


def _used(made: Experiment, model: str, conditions: tuple[str, ...], mixture: Any) -> list[str]:
    """Under a formula, only the columns that it or the region mentions."""
    names = made.others
    if model in NAMED_MODELS or mixture is not None:
        return likely_factors(made)
    source = model_source(names, model)
    texts = [source.masked, *(Source(text, names, "condition").masked for text in conditions)]
    if re.search(r"(?<![\w.])\.(?![\w.])", source.masked):
        return likely_factors(made)
    return [
        names[place] for word, place in source.factors.items() if any(word in text for text in texts)
    ] or names

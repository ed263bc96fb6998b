"""The analysis of a finished experiment."""

import html
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtrials.atomic import FilePath
from fewtrials.errors import InputError
from fewtrials.models.regression.analysis import Analysis, Runs
from fewtrials.models.regression.columns import Columns
from fewtrials.record.experiment import NO_RESULT, Experiment, as_names, blended, read_points
from fewtrials.report.fit_words import Findings
from fewtrials.report.term_words import aligned
from fewtrials.space.coding import Coding
from fewtrials.space.expressions import as_conditions
from fewtrials.space.factor import Level
from fewtrials.space.syntax import Source
from fewtrials.space.terms import NAMED_MODELS, model_products, model_source
from fewtrials.study.run_sheet import RunSheet, as_rows, finite
from fewtrials.tables.cells import printable
from fewtrials.tables.reading import read_table
from fewtrials.tables.writing import as_frame
from fewtrials.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

# The plots' variance takes a matrix of plots by plots, and each block a column.
MOST_GROUPS = 2_000
LARGEST_OUTCOME = 1e100


class Equation(dict[str, float]):
    """Each term's coefficient in natural units. It prints as the equation."""

    def __init__(self, coefficients: Mapping[str, float], text: str) -> None:
        super().__init__(coefficients)
        self._text = text

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True, eq=False)
class FittedModel:
    findings: Findings
    encoding: str | None = None

    @cached_property
    def coefficients(self) -> "pd.DataFrame":
        """For numbers coded from -1 to 1."""
        return as_frame(_with_terms(*self._analysis.coefficients)).set_index("term")

    @cached_property
    def anova(self) -> "pd.DataFrame":
        return as_frame(_with_terms(*self._analysis.anova)).set_index("term")

    @property
    def equation(self) -> Equation:
        return Equation(self._analysis.equation, self.findings.equation)

    @property
    def r_squared(self) -> float:
        return self._analysis.r_squared

    @cached_property
    def lack_of_fit(self) -> "pd.Series[float]":
        """F and p are NaN where there are no repeated runs, or no more settings than parameters."""
        return (
            as_frame({name: [value] for name, value in vars(self._analysis.lack_of_fit).items()})
            .iloc[0]
            .rename("lack of fit")
        )

    @property
    def sigma(self) -> float:
        """The standard deviation of a run, within its plot."""
        return math.sqrt(self._analysis.mixed.noise)

    @property
    def plot_sigma(self) -> float:
        mixed = self._analysis.mixed
        return math.sqrt(mixed.noise * mixed.ratio) if mixed.strata.separable else math.nan

    @cached_property
    def residuals(self) -> "pd.DataFrame":
        return as_frame(self._residuals).set_index("row")

    @property
    def aliased(self) -> dict[str, list[str]]:
        return self._analysis.columns.aliases

    @property
    def warnings(self) -> list[str]:
        return self.findings.warnings

    @property
    def sentences(self) -> list[str]:
        return self.findings.sentences

    def predict(self, table: Any) -> "pd.DataFrame":
        """The mean outcome at each row, with its 95% interval: in the row's block, or over all blocks."""
        return as_frame(self.predicted_columns(table))

    def predicted_columns(self, table: Any) -> dict[str, Any]:
        analysis, space = self._analysis, self._analysis.space
        if isinstance(table, Mapping) and not any(np.ndim(value) for value in table.values()):
            table = {name: [value] for name, value in table.items()}
        block = [] if analysis.runs.block is None else [analysis.runs.block]
        rows = read_table(
            table.columns if isinstance(table, RunSheet) else table,
            space.names,
            block,
            encoding=self.encoding,
        )
        points, blocks = read_points(rows, space), None
        if block and block[0] in rows:
            known = list(analysis.runs.block_names)
            names, codes = rows.coded_blocks(block[0], known)
            blocks = np.array([known.index(name) if name in known else -1 for name in names], np.int64)[codes]
        if space.mixture is not None:
            points = blended(rows, space.mixture, points)
        return {
            **space.columns(points),
            **{name: x.tolist() for name, x in analysis.predict(points, blocks).items()},
        }

    def optimum(self, maximize: bool = True) -> dict[str, Level]:
        """The settings with the highest or lowest prediction, inside the region."""
        return {
            name: finite(level)
            for name, level in self._analysis.space.describe(self.findings.best(maximize=maximize)).items()
        }

    def write_report(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Effects, interactions, contours and residuals, as one HTML page."""
        from fewtrials.report.fit_page import write_fit_page

        write_fit_page(self.findings, path, overwrite=overwrite)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON has them, with each table as a list of rows."""
        analysis = self._analysis
        return {
            **{
                name: finite(getattr(self, name))
                for name in (
                    "sentences",
                    "warnings",
                    "r_squared",
                    "sigma",
                    "plot_sigma",
                    "aliased",
                    "equation",
                )
            },
            "coefficients": as_rows(_with_terms(*analysis.coefficients)),
            "anova": as_rows(_with_terms(*analysis.anova)),
            "lack_of_fit": {name: finite(value) for name, value in vars(analysis.lack_of_fit).items()},
            "maximum": self.optimum(),
            "minimum": self.optimum(maximize=False),
            "residuals": as_rows(self._residuals),
        }

    def __repr__(self) -> str:
        findings = self.findings
        lines = [*self.sentences, "", findings.coding, *aligned(findings.coefficient_table())]
        lines += [
            "",
            "Analysis of variance, each term after all the others:",
            *aligned(findings.anova_table()),
        ]
        return "\n".join(map(printable, [*lines, "", "In natural units:", findings.equation]))

    def _repr_html_(self) -> str:
        words = "".join(
            f"<p>{html.escape(sentence)}</p>" for sentence in (*self.sentences, self.findings.coding)
        )
        return words + as_frame(self.findings.coefficient_table()).to_html(index=False)

    @property
    def _analysis(self) -> Analysis:
        return self.findings.analysis

    @property
    def _residuals(self) -> dict[str, list[Any]]:
        analysis = self._analysis
        columns = {
            "row": self.findings.row_numbers,
            "observed": analysis.runs.outcomes,
            "fitted": analysis.fitted,
            "residual": analysis.residuals,
        }
        return {name: column.tolist() for name, column in columns.items()}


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
    given = given or dict.fromkeys(_used(made.others, model, conditions, mixture))
    if not given:
        raise InputError(f"{made.table.origin} has no factor beside {outcome!r}; give each factor a column.")
    space, points = made.space(given, mixture)
    space = replace(space, forbid=conditions)
    space.allows(points)  # a condition that cannot be read is refused now
    outcomes = made.table.numbers(outcome, NO_RESULT)
    if np.abs(outcomes).max() > LARGEST_OUTCOME:
        raise InputError(
            f"Column {outcome!r} holds a value past the limit of {LARGEST_OUTCOME:g}; use larger units."
        )
    names, blocks, plots = made.groups()
    if any(labels is not None and labels.max() >= MOST_GROUPS for labels in (blocks, plots)):
        raise InputError(f"There are more than {MOST_GROUPS:,} blocks or plots, which is the limit.")

    coding = Coding(space.factors, model_source(space.names, model), points, len(points), space.mixture)
    products = model_products(coding, model)[1]
    runs = Runs(points, outcomes, blocks, plots, made.block, tuple(names))
    analysis = Analysis(space, Columns.of(coding, products, points, blocks), runs)
    return FittedModel(Findings(analysis, outcome, model, made.lost, made.table.row_numbers), encoding)


def _used(names: list[str], model: str, conditions: tuple[str, ...], mixture: Any) -> list[str]:
    """Under a formula, only the columns that it or the region mentions."""
    if model in NAMED_MODELS or mixture is not None:
        return names
    source = model_source(names, model)
    texts = [source.masked, *(Source(text, names, "condition").masked for text in conditions)]
    if re.search(r"(?<![\w.])\.(?![\w.])", source.masked):
        return names
    return [
        names[place] for word, place in source.factors.items() if any(word in text for text in texts)
    ] or names


def _with_terms(names: list[str], columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {"term": names} | {name: column.tolist() for name, column in columns.items()}

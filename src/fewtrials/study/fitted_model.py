"""The result of a fit: its tables, predictions and best settings."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtrials.atomic import FilePath
from fewtrials.models.regression.analysis import Analysis
from fewtrials.record.points import blended, read_points
from fewtrials.report.fit_warnings import prediction_warnings
from fewtrials.report.fit_words import Findings
from fewtrials.report.json_values import as_records, plain
from fewtrials.report.term_words import aligned
from fewtrials.space.factor import Level
from fewtrials.study.run_sheet import RunSheet, paragraphs
from fewtrials.tables.cells import printable
from fewtrials.tables.reading import read_table
from fewtrials.tables.writing import as_frame
from fewtrials.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

    from fewtrials.report.page import Page

PLAIN_FIELDS = (
    "summary",
    "details",
    "sentences",
    "warnings",
    "r_squared",
    "sigma",
    "plot_sigma",
    "aliased",
    "equation",
)


class Predictions(dict[str, list[Any]]):
    """Columns of settings and estimates, with sentences on the rows that no run vouches for."""

    def __init__(self, columns: Mapping[str, list[Any]], warnings: list[str]) -> None:
        super().__init__(columns)
        self.warnings = warnings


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
    @one_blas_thread
    def warnings(self) -> list[str]:
        return self.findings.warnings

    @property
    @one_blas_thread
    def summary(self) -> list[str]:
        """What matters, the best settings and the next step, after any warnings."""
        return self.warnings + self.findings.conclusions

    @property
    def details(self) -> list[str]:
        return self.findings.details

    @property
    def sentences(self) -> list[str]:
        return self.summary + self.details

    def predict(self, table: Any, *, encoding: str | None = None) -> "pd.DataFrame":
        """The mean outcome at each row, with its 95% interval: in the row's block, or over all blocks.

        It warns of rows that lie outside the runs.
        """
        predictions = self.predicted_columns(table, encoding=encoding)
        for warning in predictions.warnings:
            warnings.warn(printable(warning), stacklevel=2)
        return as_frame(predictions)

    @one_blas_thread
    def predicted_columns(self, table: Any, *, encoding: str | None = None) -> Predictions:
        """`predict` as plain lists, without pandas."""
        analysis, space = self._analysis, self._analysis.space
        if isinstance(table, Mapping) and not any(np.ndim(value) for value in table.values()):
            table = {name: [value] for name, value in table.items()}
        source = table.columns if isinstance(table, RunSheet) else table
        block = [] if analysis.runs.block is None else [analysis.runs.block]
        rows = read_table(source, space.names, block, encoding=encoding or self.encoding)
        points, blocks = read_points(rows, space), None
        if block and block[0] in rows:
            known = {name: code for code, name in enumerate(analysis.runs.block_names)}
            names, codes = rows.coded_blocks(block[0], list(known))
            blocks = np.array([known.get(name, -1) for name in names], np.int64)[codes]
        if space.mixture is not None:
            points = blended(rows, space.mixture, points)
        figures = {name: column.tolist() for name, column in analysis.predict(points, blocks).items()}
        return Predictions(
            space.columns(points) | figures, prediction_warnings(analysis, points, rows.row_numbers)
        )

    @one_blas_thread
    def optimum(self, maximize: bool = True) -> dict[str, Level]:
        """The settings with the highest or lowest prediction, inside the region."""
        return self._analysis.space.describe(self.findings.best(maximize=maximize))

    def write_report(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Effects, interactions, contours and residuals, as one HTML page."""
        self.page().write(path, overwrite=overwrite)

    @one_blas_thread
    def page(self) -> "Page":
        from fewtrials.report.fit_page import fit_page

        return fit_page(self.findings)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON has them, with each table as a list of rows."""
        analysis = self._analysis
        return {
            **{name: plain(getattr(self, name)) for name in PLAIN_FIELDS},
            "coefficients": as_records(_with_terms(*analysis.coefficients)),
            "anova": as_records(_with_terms(*analysis.anova)),
            "lack_of_fit": {name: plain(value) for name, value in vars(analysis.lack_of_fit).items()},
            "optimum": {"maximize": self.optimum(), "minimize": self.optimum(maximize=False)},
            "residuals": as_records(self._residuals),
        }

    def __repr__(self) -> str:
        findings = self.findings
        parts = [
            self.summary,
            self.details,
            [findings.coding, *aligned(findings.coefficient_table())],
            ["Analysis of variance, each term after all the others:", *aligned(findings.anova_table())],
            ["In natural units:", findings.equation],
        ]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in parts)

    def _repr_html_(self) -> str:
        words = paragraphs([*self.sentences, self.findings.coding])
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


def _with_terms(names: list[str], columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {"term": names} | {name: column.tolist() for name, column in columns.items()}

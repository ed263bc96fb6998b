"""A fit's coefficients, analysis of variance and equation, as text."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.models.regression.analysis import Analysis
from fewtrials.report.phrases import Units, listed
from fewtrials.report.term_words import figure, p_value

Text = dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class FitTables:
    analysis: Analysis
    outcome: str

    @cached_property
    def units(self) -> Units:
        errors = self.analysis.coefficients[1]["error"]
        errors = errors[errors > 0]
        return Units(False, float(errors.min()) if len(errors) else 0.0)

    @property
    def equation(self) -> str:
        def times(name: str) -> str:
            return "" if name == "intercept" else f"*{name.replace(':', '*')}"

        # Far from the origin the terms nearly cancel, and need more digits.
        scales = self.analysis.columns.expansion.scales.values()
        offset = max([1, *(abs(origin) / unit for origin, unit in scales)])
        degree = max(map(len, self.analysis.columns.spans))
        digits = min(6 + int(degree * math.log10(offset)), 17)
        size = np.abs(self.analysis.runs.outcomes).max()
        digits = min(
            digits + int(math.log10(size / (np.ptp(self.analysis.runs.outcomes) or size) if size else 1)), 17
        )
        terms = (
            f"{'-' if x < 0 else '+'} {abs(x):.{digits}g}{times(name)}"
            for name, x in self.analysis.equation.items()
        )
        return f"{self.outcome} = {' '.join(terms).removeprefix('+ ')}".replace(" = - ", " = -")

    @property
    def coding(self) -> str:
        """What the coefficients stand for."""
        columns, space = self.analysis.columns, self.analysis.space
        parts = []
        if set(columns.expansion.scales) - set(columns.coding.shares):
            parts.append("numbers run from -1 to 1")
        if columns.coding.shares:
            parts.append("a mixture's components are shares of 1")
        for variable in columns.expansion.slots:
            if variable.categorical and len(levels := columns.coding.levels(variable)) == 2:
                low, high = space.factors[columns.coding.positions(variable)[0]].written(levels)
                parts.append(f"{variable.label} is -1 for {low} and 1 for {high}")
        return (
            f"Coefficients, where {listed(parts)}:" if parts else "Coefficients, from the mean of the levels:"
        )

    def coefficient_table(self) -> Text:
        names, found = self.analysis.coefficients
        writers = {"error": figure, "df": lambda df: figure(df, 3), "p": p_value}
        return {"term": names} | {
            name: list(map(writers.get(name, self.units.value), found[name].tolist())) for name in found
        }

    def anova_table(self) -> Text:
        names, found = self.analysis.anova
        shown = ("df", "sum_sq" if self.analysis.runs.plots is None else "df_error", "F", "p")
        return {"term": names} | {
            name: list(map(p_value if name == "p" else figure, found[name].tolist())) for name in shown
        }

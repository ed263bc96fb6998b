"""What a fitted experiment shows, in sentences and in tables of text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import largest
from fewtrials.models.regression.analysis import Analysis
from fewtrials.models.regression.matrix import ModelMatrix
from fewtrials.models.regression.mixed import ALPHA
from fewtrials.models.regression.optimum import DRAWS, lowest_point
from fewtrials.report.fit_warnings import extrapolations, fit_warnings
from fewtrials.report.phrases import Units, counted, listed, variant
from fewtrials.report.term_words import figure, model_name, p_equals, p_value
from fewtrials.space.drawing import settle
from fewtrials.space.formulas import Variable
from fewtrials.space.terms import NAMED_MODELS

EFFECTS_TOLD = 5
Text = dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class Findings:
    analysis: Analysis
    outcome: str
    model: str
    lost: int  # rows with no result
    row_numbers: Ints  # each run's, in the user's table

    def best(self, *, maximize: bool) -> Floats:
        return self._highest if maximize else self._lowest

    @cached_property
    def units(self) -> Units:
        errors = self.analysis.coefficients[1]["error"]
        errors = errors[errors > 0]
        return Units(False, float(errors.min()) if len(errors) else 0.0)

    @cached_property
    def warnings(self) -> list[str]:
        warnings = list(fit_warnings(self.analysis, self.outcome, self.model, self.row_numbers))
        if np.ptp(self.analysis.runs.outcomes):
            warnings += extrapolations(self.analysis, self.outcome, self._highest, self._lowest)
        return warnings

    @cached_property
    def sentences(self) -> list[str]:
        return [*self.warnings, *self.conclusions]

    @cached_property
    def conclusions(self) -> list[str]:
        return [*self._headline(), *self._effects(), *self._best_settings(), *self._basis()]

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
        parts = ["numbers run from -1 to 1"] * any(
            v not in columns.coding.shares for v in columns.expansion.scales
        )
        parts += ["a mixture's components are shares of 1"] * bool(columns.coding.shares)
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

    @cached_property
    def _highest(self) -> Floats:
        return self._extreme(-1)

    @cached_property
    def _lowest(self) -> Floats:
        return self._extreme(1)

    def _extreme(self, sign: int) -> Floats:
        analysis = self.analysis
        starts = analysis.runs.points[largest(-sign * analysis.fitted, DRAWS)]
        return lowest_point(analysis.space, lambda points: sign * analysis.mean(points), starts)

    def _headline(self) -> Iterator[str]:
        tests = {name: test for name, test in self.analysis.tests.items() if name != self.analysis.runs.block}
        p = {name: tests[name][0].p for name in sorted(tests, key=lambda name: -tests[name][1])}
        clear, unclear = [name for name in p if p[name] < ALPHA], [name for name in p if p[name] >= ALPHA]
        if not np.ptp(self.analysis.runs.outcomes):
            yield f"{self.outcome} is the same in every run."
        elif not any(squares for _, squares in tests.values()):
            yield "The model has no effect that these runs can show."
        elif not (clear or unclear):
            strongest = [name for name in p if tests[name][1]][:3]
            yield f"The largest effects on {self.outcome} are those of {listed(strongest)}."
        elif not clear:
            yield f"No term has a clear effect on {self.outcome} (p < {ALPHA})."
        else:
            clear.sort(key=lambda name: ":" in name or "^" in name)
            yield f"{self.outcome} depends on {listed(clear)} (p < {ALPHA})."
            if unclear:
                yield f"No clear effect shows for {listed(unclear, 'or')}."

    def _effects(self) -> Iterator[str]:
        """The clear main effects, from the largest down."""
        columns, value, found = self.analysis.columns, self.units.value, []
        for product in columns.spans:
            if len(product) == 1 and columns.whole(product) and (change := self._change(product[0])):
                figures = {
                    name: float(x[0]) for name, x in self.analysis.mixed.of(change[1]).estimates().items()
                }
                p = (
                    figures["p"]
                    if product in columns.constant
                    else self.analysis.tests[columns.name(product)][0].p
                )
                found += [(product[0], change[0], figures)] * (p < ALPHA)
        for variable, span, figures in sorted(found, key=lambda one: -abs(one[2]["estimate"]))[:EFFECTS_TOLD]:
            sign = math.copysign(1, figures["estimate"])
            low, high = sorted(sign * figures[end] for end in ("low", "high"))
            crossed = any(variable in p and len(set(p)) > 1 and columns.width(p) for p in columns.spans)
            given = ", on average over the other factors" * crossed
            yield (
                f"From {span}, {self.outcome} {'rises' if sign > 0 else 'falls'} by "
                f"{value(sign * figures['estimate'])} ({value(low)} to {value(high)})"
                f"{', as the other components give way' if (variable,) in columns.constant else given}."
            )

    def _change(self, variable: Variable) -> tuple[str, Floats | ModelMatrix] | None:
        """From a number's low to its high, or a category's lowest to its highest: in words, as a contrast."""
        columns, coding = self.analysis.columns, self.analysis.columns.coding
        if variable.position is None:
            return None
        factor, picker = self.analysis.space.factors[variable.position], columns.picker((variable,))
        change: Floats | ModelMatrix
        if variable.categorical:
            contrasts = coding.contrasts(variable) @ picker
            order = np.argsort(contrasts @ self.analysis.mixed.theta)[[0, -1]]
            ends, change = coding.levels(variable)[order], np.diff(contrasts[order], axis=0)
        elif coding.mixture is not None and (variable,) in columns.constant:
            ends = np.array(coding.mixture.reach)[:, coding.mixture.names.index(factor.name)]
            change = columns.component_change(variable)
        elif variable in columns.expansion.pinned:
            return None
        else:
            ends, change = (
                np.sort(factor.values if factor.range else coding.levels(variable))[[0, -1]],
                2 * picker,
            )
        low, high = factor.written(ends)
        return f"{factor.name} {low} to {high}", change

    def _best_settings(self) -> Iterator[str]:
        for word, maximize in (
            (("highest", True), ("lowest", False)) if np.ptp(self.analysis.runs.outcomes) else ()
        ):
            point, space = self.best(maximize=maximize), self.analysis.space
            if space.table is None:
                rounded = settle(space, point[None], np.ones(len(point), dtype=bool))
                point = rounded[0] if space.allows(rounded)[0] else point
            estimate, low, high = (
                self.units.value(float(x[0])) for x in self.analysis.predict(point[None]).values()
            )
            interval = "" if low in ("-", high) else f" ({low} to {high})"
            settings = {
                name: level
                for name, level in self.analysis.space.describe(point).items()
                if level == level != ""
            }
            yield f"The {word} predicted {self.outcome} is {estimate}{interval}, at {variant(settings)}."

    def _basis(self) -> Iterator[str]:
        analysis, runs, mixed = self.analysis, self.analysis.runs, self.analysis.mixed
        groups = [
            counted(int(x.max()) + 1, kind)
            for kind, x in (("block", runs.blocks), ("plot", runs.plots))
            if x is not None
        ]
        made = counted(len(runs.points), "run") + (f" in {' and '.join(groups)}" if groups else "")
        lost = f", leaving out {self.lost:,} with no result" if self.lost else ""
        explained = (
            f" It explains {round(100 * analysis.r_squared, 1):g}% of the variation."
            if analysis.r_squared >= 0
            else ""
        )
        factors = f" in {listed(analysis.space.names)}" if self.model in NAMED_MODELS else ""
        yield f"This is {model_name(self.model, analysis.space)}{factors}, fitted to {made}{lost}.{explained}"
        if (mixture := analysis.space.mixture) is not None:
            yield (
                f"{listed(mixture.names)} always sum to {mixture.total:g}, so their terms are Scheffé's, "
                "in shares of that."
            )
        if mixed.noise > 0:
            between = (
                f" within a plot, and {figure(math.sqrt(mixed.noise * mixed.ratio), 3)} between plots"
                if mixed.strata.separable
                else ""
            )
            deviation = figure(math.sqrt(mixed.noise), 3)
            yield f"The noise has a standard deviation of {deviation}{between}. Intervals are 95%."
        if mixed.noise > 0 and mixed.strata.separable and not mixed.ratio:
            yield "The plots differ no more than the runs' noise explains, so they are pooled with the runs."
        elif runs.plots is not None and mixed.ratio:
            firsts = runs.points[np.unique(runs.plots, return_index=True)[1]][runs.plots]
            held = (firsts == runs.points).all(axis=0) & (np.ptp(runs.points, axis=0) > 0)
            if hard := list(compress(analysis.space.names, held)):
                verb = "is" if len(hard) == 1 else "are"
                yield f"{listed(hard)} changed only between plots, and {verb} judged against their variation."
        if analysis.lack_of_fit.p >= ALPHA:
            yield f"The repeated runs show no lack of fit (p {p_equals(analysis.lack_of_fit.p)})."

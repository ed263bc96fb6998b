"""What a fitted experiment shows, in sentences and in tables of text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.models.regression.analysis import Analysis
from fewtrials.models.regression.optimum import lowest_point
from fewtrials.models.regression.power import ALPHA
from fewtrials.report.fit_warnings import fit_warnings
from fewtrials.report.phrases import Units, counted, variant
from fewtrials.report.term_words import figure, listed, model_name, p_equals, p_value
from fewtrials.space.drawing import settle
from fewtrials.space.terms import NAMED_MODELS, variable_name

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
        return list(fit_warnings(self.analysis, self.outcome, self.row_numbers))

    @cached_property
    def sentences(self) -> list[str]:
        return [*self.warnings, *self.conclusions]

    @cached_property
    def conclusions(self) -> list[str]:
        return [self._headline(), *self._effects(), *self._best_settings(), *self._basis()]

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
        return f"{self.outcome} = {' '.join(terms).removeprefix('+ ')}"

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
        return lowest_point(
            self.analysis.space, lambda points: -self.analysis.mean(points), self.analysis.runs.points
        )

    @cached_property
    def _lowest(self) -> Floats:
        return lowest_point(self.analysis.space, self.analysis.mean, self.analysis.runs.points)

    def _headline(self) -> str:
        tests = {
            name: test for name, (test, _) in self.analysis.tests.items() if name != self.analysis.runs.block
        }
        if not np.ptp(self.analysis.runs.outcomes):
            return f"{self.outcome} is the same in every run."
        if all(math.isnan(test.p) for test in tests.values()):
            ranked = sorted(tests, key=lambda name: -self.analysis.tests[name][1])
            return (
                f"The largest effects on {self.outcome} are those of {listed(ranked[:3])}."
                if ranked
                else "The model has no effects."
            )
        clear = sorted((name for name in tests if tests[name].p < ALPHA), key=lambda name: tests[name].p)
        unclear = [name for name in tests if tests[name].p >= ALPHA]
        if not clear:
            return f"No term has a clear effect on {self.outcome} (p < {ALPHA})."
        rest = f", and not clearly on {listed(unclear, 'or')}" if unclear else ""
        return f"{self.outcome} depends on {listed(clear)} (p < {ALPHA}){rest}."

    def _effects(self) -> Iterator[str]:
        analysis, columns = self.analysis, self.analysis.columns
        tested = {
            p: analysis.tests[columns.name(p)][0].p
            for p in columns.spans
            if len(p) == 1 and columns.whole(p) and p not in columns.constant
        }
        for (variable,) in sorted((p for p in tested if tested[p] < ALPHA), key=tested.__getitem__)[
            :EFFECTS_TOLD
        ]:
            picker, name = columns.picker((variable,)), variable_name(variable)
            factor = analysis.space.factors[columns.coding.positions(variable)[0]]
            if variable.categorical:
                contrasts = columns.coding.contrasts(variable) @ picker
                order = np.argsort(contrasts @ analysis.mixed.theta)[[0, -1]]
                ends, change = (
                    factor.written(columns.coding.levels(variable)[order]),
                    np.diff(contrasts[order], axis=0),
                )
            elif variable.position is None or variable in columns.expansion.pinned:
                continue
            else:
                spanned = factor.values if factor.range else columns.coding.levels(variable)
                name, ends, change = factor.name, factor.written(np.sort(spanned)[[0, -1]]), 2 * picker
            found = {key: float(value[0]) for key, value in analysis.mixed.estimates(change).items()}
            low, high = sorted(math.copysign(1, found["estimate"]) * found[end] for end in ("low", "high"))
            crossed = any(variable in p and len(set(p)) > 1 and columns.width(p) for p in columns.spans)
            yield (
                f"From {name} {ends[0]} to {ends[1]}, {self.outcome} "
                f"{'rises' if found['estimate'] > 0 else 'falls'} by "
                f"{self.units.value(abs(found['estimate']))} "
                f"({self.units.value(low)} to {self.units.value(high)})"
                f"{', on average over the other factors' if crossed else ''}."
            )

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
            f" It explains {100 * analysis.r_squared:.3g}% of the variation."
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
        if runs.plots is not None and mixed.strata.separable:
            firsts = runs.points[np.unique(runs.plots, return_index=True)[1]][runs.plots]
            held = (firsts == runs.points).all(axis=0) & (np.ptp(runs.points, axis=0) > 0)
            if hard := list(compress(analysis.space.names, held)):
                verb = "is" if len(hard) == 1 else "are"
                yield f"{listed(hard)} changed only between plots, and {verb} judged against their variation."
        if analysis.lack_of_fit.p >= ALPHA:
            yield f"The repeated runs show no lack of fit (p {p_equals(analysis.lack_of_fit.p)})."

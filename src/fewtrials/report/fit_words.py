"""What a fitted experiment shows, in sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.linalg import largest
from fewtrials.models.regression.doubts import missing_terms, outlier
from fewtrials.models.regression.matrix import ModelMatrix
from fewtrials.models.regression.mixed import ALPHA, FTest
from fewtrials.models.regression.optimum import DRAWS, lowest_point
from fewtrials.remedies import Remedy
from fewtrials.report.fit_tables import FitTables
from fewtrials.report.fit_warnings import extrapolations, fit_warnings, wider_model
from fewtrials.report.phrases import counted, listed, variant
from fewtrials.report.term_words import figure, model_name, p_equals
from fewtrials.space.drawing import settle
from fewtrials.space.formulas import Variable
from fewtrials.space.terms import NAMED_MODELS

EFFECTS_TOLD = 5


@dataclass(frozen=True, eq=False)
class Findings(FitTables):
    model: str
    lost: int  # rows with no result
    lost_levels: list[str]  # such as tin=glass, which only those rows have
    row_numbers: Ints  # each run's, in the user's table

    def best(self, *, maximize: bool) -> Floats:
        return self._highest if maximize else self._lowest

    @cached_property
    def warnings(self) -> list[str]:
        analysis = self.analysis
        warnings = list(
            fit_warnings(analysis, self.outcome, self.model, self.row_numbers, self._missing, self._stray)
        )
        if self.lost_levels:
            warnings.append(
                f"No run with {listed(self.lost_levels, 'or')} has a result, so the fit says nothing of it."
            )
        if self._varies:
            warnings += extrapolations(analysis, self.outcome, self._highest, self._lowest)
        return warnings

    @cached_property
    def conclusions(self) -> list[str]:
        """What matters, the best settings and the next step."""
        return [self._headline(), *self._best_settings(), f"Next: {self._next_step()}."]

    @cached_property
    def details(self) -> list[str]:
        return [*self._effects(), *self._basis()]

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

    @cached_property
    def _missing(self) -> list[str]:
        return missing_terms(self.analysis) if self.model in NAMED_MODELS else []

    @cached_property
    def _stray(self) -> int | None:
        return outlier(self.analysis)

    @property
    def _varies(self) -> bool:
        return bool(np.ptp(self.analysis.runs.outcomes))

    @cached_property
    def _tests(self) -> dict[str, tuple[FTest, float]]:
        """Of the terms, from the largest down."""
        ranked = sorted(self.analysis.tests.items(), key=lambda item: -item[1][1])
        return {name: test for name, test in ranked if name != self.analysis.runs.block}

    @property
    def _clear(self) -> list[str]:
        return [name for name, (test, _) in self._tests.items() if test.p < ALPHA]

    def _twins(self, name: str) -> list[str]:
        """That term, and those that were left out because it alone hides them."""
        aliases = self.analysis.columns.aliases.items()
        return [name, *(term for term, others in aliases if set(others) - {"intercept"} == {name})]

    def _more_runs(self, terms: list[str], model: str) -> str:
        return f"tell {listed(terms)} apart with a few more runs for the {model} model, {Remedy.HAVE}"

    def _headline(self) -> str:
        clear = self._clear
        unclear = [name for name, (test, _) in self._tests.items() if test.p >= ALPHA]
        if not self._varies:
            return f"{self.outcome} is the same in every run."
        if not (shown := [name for name, (_, squares) in self._tests.items() if squares]):
            return "The model has no effect that these runs can show."
        if not (clear or unclear):
            return f"The largest effects on {self.outcome} are those of {listed(shown[:3])}."
        if not clear:
            return f"No term has a clear effect on {self.outcome} (p < {ALPHA})."
        clear.sort(key=lambda name: ":" in name or "^" in name)
        clear = [
            f"one or more of ({', '.join(terms)})" if len(terms := self._twins(x)) > 1 else x for x in clear
        ]
        others = f" No clear effect shows for {listed(unclear, 'or')}." if unclear else ""
        return f"{self.outcome} depends on {listed(clear)} (p < {ALPHA}).{others}"

    def _next_step(self) -> str:
        analysis, chances = self.analysis, [test.p for test, _ in self._tests.values()]
        if not self._varies:
            return "check the column of results, or try settings that lie further apart"
        if self._stray is not None:
            return f"check row {self.row_numbers[self._stray]}, and fit again if it was a slip"
        if len(self._missing) > 1:
            return self._more_runs(self._missing, wider_model(self._missing))
        if hidden := next((terms for name in self._clear if len(terms := self._twins(name)) > 1), None):
            return self._more_runs(hidden, self.model if self.model in NAMED_MODELS else "same")
        if self._missing:
            return f"fit the {wider_model(self._missing)} model, before you rely on these figures"
        if analysis.lack_of_fit.p < ALPHA:
            return "find what the model misses, before you rely on these figures"
        if analysis.mixed.noise and np.isnan(chances).all():
            return "fit a smaller model or add runs, to tell the effects from the noise"
        if analysis.mixed.noise and not any(p < ALPHA for p in chances):
            return (
                "add runs or try settings that lie further apart, if an effect as small as the noise matters"
            )
        return "confirm the setting that you want with a run or two"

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
                if p < ALPHA:
                    found.append((product[0], change[0], figures))
        for variable, span, figures in sorted(found, key=lambda one: -abs(one[2]["estimate"]))[:EFFECTS_TOLD]:
            sign = math.copysign(1, figures["estimate"])
            low, high = sorted(sign * figures[end] for end in ("low", "high"))
            crossed = any(variable in p and len(set(p)) > 1 and columns.width(p) for p in columns.spans)
            given = ", on average over the other factors" if crossed else ""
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
            ends = np.sort(factor.values if factor.range else coding.levels(variable))[[0, -1]]
            change = 2 * picker
        low, high = factor.written(ends)
        return f"{factor.name} {low} to {high}", change

    def _best_settings(self) -> Iterator[str]:
        for word, maximize in (("highest", True), ("lowest", False)) if self._varies else ():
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
                if level not in (None, "")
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

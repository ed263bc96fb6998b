"""A one-off design's quality, in numbers and in sentences."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.designs.quality import DesignQuality
from fewtrials.models.regression.columns import ModelColumns
from fewtrials.models.regression.mixed import Mixed
from fewtrials.models.regression.power import TermPower, term_powers
from fewtrials.report.fit_warnings import measured_factors
from fewtrials.report.phrases import counted, listed
from fewtrials.report.term_words import alias_sentence, figure, model_name, never_varies
from fewtrials.space.terms import NAMED_MODELS

AIMS = {
    "D": "the most precise estimates overall",
    "A": "the least mean variance of the estimates",
    "I": "the least mean variance of a prediction",
    "G": "the least variance of the worst prediction",
    "E": "the least variance of the worst combination of estimates",
    "pairs": "the least variance of the worst comparison of two candidates",
}
# Past this much arithmetic, power is worked out only if it is asked for.
POWER_WORK = 300_000_000


@dataclass(frozen=True)
class Sought:
    """The change that must be found, and how surely."""

    detect: float | None
    sigma: float
    power: float

    @property
    def change(self) -> float:
        """In standard deviations."""
        return 2.0 if self.detect is None else self.detect / self.sigma


@dataclass(frozen=True, eq=False)
class Appraisal:
    quality: DesignQuality  # of all the runs, the earlier ones first
    criterion: str
    efficiency: float | None
    sought: Sought
    earlier: int
    centres: int = 0
    hard: tuple[str, ...] = ()
    least: bool = False  # the number of runs was chosen for its power
    inferred: bool = False  # every column of the runs was taken for a factor
    unheeded: bool = False  # the earlier runs have groups that this search cannot take

    @cached_property
    def columns(self) -> ModelColumns:
        """As a fit will see the runs."""
        terms, runs = self.quality.region.terms, self.quality
        return ModelColumns.of(terms.coding, terms.products, runs.points, runs.groups.blocks)

    @cached_property
    def powers(self) -> list[TermPower]:
        return self.powers_at(self.quality.groups.ratio)

    def powers_at(self, ratio: float) -> list[TermPower]:
        terms = self.quality.region.terms
        if not terms.products:
            return []
        planned = Mixed.planned(self.columns.matrix, self.quality.groups.plots, ratio)
        return term_powers(
            self.columns, planned, [p for p, width in zip(terms.products, terms.widths, strict=True) if width]
        )

    @property
    def short(self) -> list[TermPower]:
        """The main effects that have less power than is sought."""
        return [t for t in self.main_effects if t.power(self.sought.change) < self.sought.power]

    @property
    def main_effects(self) -> list[TermPower]:
        return [term for term in self.powers if term.main] or self.powers

    @cached_property
    def lost(self) -> dict[str, list[str]]:
        """The terms that the region could show but these runs cannot, each with those that hide it."""
        terms = self.quality.region.terms
        if not terms.products or (self.quality.root is not None and self.quality.groups.blocks is None):
            return {}
        names = (
            self.columns.name(p)
            for p, width in zip(terms.products, terms.widths, strict=True)
            if self.columns.width(p) < width
        )
        return {name: self.columns.aliases[name] for name in names}

    @cached_property
    def warnings(self) -> list[str]:
        runs, region = self.quality, self.quality.region
        warnings = list(measured_factors(region.space, runs.points)) if self.inferred else []
        for varies, cause in ((False, ": no other setting is allowed"), (True, " in these runs")):
            if still := [p for p in runs.unvaried if region.varying[p] == varies]:
                settings = region.space.describe(runs.points[0])
                names = [f"{region.space.names[p]} (always {settings[region.space.names[p]]})" for p in still]
                warnings.append(f"{never_varies(names)}{cause}.")
        if self.lost:
            needed = region.rank + self.columns.shifts.stop
            subject = "The model and the blocks need" if needed > region.rank else "The model needs"
            remedy = f" {subject} {needed} runs or more." if len(runs.points) < needed else ""
            warnings.append(alias_sentence(self.lost) + remedy)
        elif runs.root is None:
            warnings.append("These runs cannot estimate the model.")
        if self.unheeded:
            warnings.append(
                "This search cannot heed the earlier runs' blocks or plots, so it may overstate the power."
            )
        if region.terms.aliased:
            warnings.append(
                f"These candidates cannot wholly separate {listed(region.terms.aliased)} "
                "from the other terms; what they cannot separate was left out."
            )
        return warnings

    @cached_property
    def summary(self) -> list[str]:
        """What is wrong, what the runs are, and whether they are enough."""
        runs = self.quality
        blocks = 0 if runs.groups.blocks is None else runs.groups.blocks.max()
        if runs.region.rank <= len(runs.points) <= runs.region.rank + blocks and not self.lost:
            enough = ["No run is left over to estimate the noise or to check the model."]
        else:
            affordable = len(runs.points) * runs.region.rank**2 <= POWER_WORK
            enough = [" ".join(self._power())] if (affordable or self.sought.detect) and self.powers else []
        return [*self.warnings, self._layout(), *enough, *self._straight()]

    @cached_property
    def details(self) -> list[str]:
        runs = self.quality
        if runs.root is None:
            return []
        bound = "at most" if runs.region.listed else "up to about"
        variance = (
            f"The prediction variance is {bound} {runs.max_variance:.3g}, and on average "
            f"{runs.mean_variance:.3g}, times the noise variance of one run."
        )
        return [*self._efficiency(), variance]

    def next_step(self, call: str) -> str:
        """`call` is the one that fits the filled sheet."""
        if self.quality.groups.runs == self.earlier:
            if self.quality.root is None or self.lost or self._falls_short:
                return "Next: ask for more runs, to join these."
            return f"Next: to fit their results, run: {call}"
        afresh = f", setting {listed(self.hard)} afresh for each plot" if self.hard else ""
        joined = (
            "put them with their results below the earlier ones"
            if self.earlier
            else "add a column of results"
        )
        more = "leave out the number of runs to see how many are needed; or " if self._falls_short else ""
        return f"Next: {more}make the runs in this order{afresh}, {joined}, and run: {call}"

    def power_table(self) -> dict[str, list[str]]:
        terms = self.powers
        return {
            "term": [term.name for term in terms],
            "power": [share(term.power(self.sought.change)) for term in terms],
            "error": [figure(term.error * self.sought.sigma, 3) for term in terms],
            "df": [figure(term.df_error, 3) for term in terms],
        }

    @property
    def _falls_short(self) -> bool:
        return self.sought.detect is not None and bool(self.short)

    def _layout(self) -> str:
        region, groups = self.quality.region, self.quality.groups
        model = f"{model_name(region.model, region.space)} ({counted(region.rank, 'parameter')})"
        new = groups.runs - self.earlier
        counts = [
            counted(len(set(labels[self.earlier if new else 0 :].tolist())), kind)
            for kind, labels in (("block", groups.blocks), ("plot", groups.plots))
            if labels is not None
        ]
        grouped = f" in {' and '.join(counts)}" if counts else ""
        if not new:
            return f"{counted(self.earlier, 'run')}{grouped} already made, judged for {model}."
        order = ", in random order within each" if counts else " in random order"
        centres = f", {self.centres} of them at the centre" if self.centres else ""
        joining = f", to join {self.earlier:,} already made" if self.earlier else ""
        among = (
            f" among {counted(len(region.points), 'candidate')}"
            if region.listed and not region.space.has_ranges
            else ""
        )
        held = (
            f" Within a plot, {listed(self.hard)} {'stays' if len(self.hard) == 1 else 'stay'} the same."
            if self.hard
            else ""
        )
        return f"{counted(new, 'run')}{grouped}{order}{centres}{joining}, chosen{among} for {model}.{held}"

    def _straight(self) -> list[str]:
        """Whoever gives a range may expect to learn what happens inside it."""
        runs, space = self.quality, self.quality.region.space
        if runs.region.model not in NAMED_MODELS or runs.groups.runs == self.earlier:
            return []
        ranges = [
            place for place, factor in enumerate(space.factors) if factor.range and not space.tied[place]
        ]
        names = [space.names[place] for place in ranges if len(np.unique(runs.points[:, place])) == 2]
        # A screen has too few runs for squares anyway.
        if not names or len(runs.points) < math.comb(len(space.factors) + 1, 2) + len(names):
            return []
        return [
            f"No curve can show in {listed(names, 'or')}, with only two settings"
            f"{' each' if len(names) > 1 else ''}. To find a peak between them, ask for the quadratic model."
        ]

    def _efficiency(self) -> list[str]:
        chosen = self.quality.groups.runs > self.earlier
        if self.efficiency is None:
            return [f"The runs aim at {AIMS[self.criterion]}."] if chosen else []
        # Down, so that it stays a lower bound; only the certificate's own slack is forgiven.
        shown = (
            "100%" if self.efficiency > 0.99999 else f"at least {math.floor(self.efficiency * 1000) / 10}%"
        )
        opening = f"The runs aim at {AIMS[self.criterion]}: their" if chosen else "The runs'"
        return [
            f"{opening} {self.criterion}-efficiency is {shown}, "
            "against an ideal that may split runs into fractions."
        ]

    def _power(self) -> list[str]:
        sought = self.sought
        terms = sorted(self.main_effects, key=lambda term: term.power(sought.change))
        least, *others = (share(term.power(sought.change)) for term in terms)
        change = "twice the noise" if sought.detect is None else f"{sought.detect:g}"
        opening = "The" if sought.detect is None else f"At a noise of {sought.sigma:g}, the"
        spread = f"{least} for {'each main effect' if others else terms[0].name}"
        if least in others and len(set(others)) > 1:
            spread = f"at least {spread}"
        elif set(others) - {least}:
            rest = "the other main effects" if len(others) > 1 else terms[1].name
            bound = "at least " if len(set(others)) > 1 else ""
            spread = f"{least} for {terms[0].name}, and {bound}{others[0]} for {rest}"
        sentences = [f"{opening} power to find a change of {change} from low to high is {spread}."]
        if untestable := [t.name for t in self.powers if not t.df_error and t.error < math.inf]:
            spare = (
                "run" if self.quality.groups.plots is None or len(untestable) == len(self.powers) else "plot"
            )
            sentences.append(
                f"No {spare} is left over to test {listed(untestable)}; that needs more {spare}s."
            )
        if self.least and self.earlier == self.quality.groups.runs:
            sentences.append(
                f"They already reach {share(sought.power)} on every main effect, so no run is added."
            )
        elif self.least:
            sentences.append(
                f"This is the smallest design found that reaches {share(sought.power)} on every main effect."
            )
        elif self._falls_short:
            short = [term.name for term in self.short]
            held = [name in self.hard for name in short]
            remedy = "plots" if all(held) else "runs and plots" if any(held) else "runs"
            sentences.append(
                f"That is short of {share(sought.power)} for {listed(short)}; more {remedy} would help."
            )
        return sentences


def share(power: float) -> str:
    """Rounded down, so that it never reads as enough when it is not."""
    return "over 99%" if power > 0.995 else f"{math.floor(100 * power + 1e-9)}%"

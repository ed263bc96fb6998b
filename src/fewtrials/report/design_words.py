"""A one-off design's quality, in numbers and in sentences."""

import math
from dataclasses import dataclass
from functools import cached_property

from fewtrials.designs.assessment import DesignQuality
from fewtrials.models.regression.columns import Columns
from fewtrials.models.regression.mixed import Mixed
from fewtrials.models.regression.power import TermPower, term_powers
from fewtrials.report.fit_warnings import measured_factors
from fewtrials.report.phrases import counted, listed
from fewtrials.report.term_words import alias_sentence, figure, model_name, never_varies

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
    assessment: DesignQuality  # of all the runs, the earlier ones first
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
    def columns(self) -> Columns:
        """As a fit will see the runs."""
        terms, runs = self.assessment.region.terms, self.assessment
        return Columns.of(terms.coding, terms.products, runs.points, runs.groups.blocks)

    @cached_property
    def powers(self) -> list[TermPower]:
        return self.powers_at(self.assessment.groups.ratio)

    def powers_at(self, ratio: float) -> list[TermPower]:
        terms = self.assessment.region.terms
        if not terms.products:
            return []
        planned = Mixed.planned(self.columns.matrix, self.assessment.groups.plots, ratio)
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
        terms = self.assessment.region.terms
        if not terms.products or (self.assessment.root is not None and self.assessment.groups.blocks is None):
            return {}
        names = (
            self.columns.name(p)
            for p, width in zip(terms.products, terms.widths, strict=True)
            if self.columns.width(p) < width
        )
        return {name: self.columns.aliases[name] for name in names}

    @cached_property
    def warnings(self) -> list[str]:
        runs, region = self.assessment, self.assessment.region
        warnings = list(measured_factors(region.space, runs.points)) if self.inferred else []
        for varies, cause in ((False, ": no other setting is allowed"), (True, " in these runs")):
            if still := [p for p in runs.unvaried if region.varying[p] == varies]:
                settings = region.space.describe(runs.points[0])
                names = [f"{region.space.names[p]} (always {settings[region.space.names[p]]})" for p in still]
                warnings.append(f"{never_varies(names)}{cause}.")
        if self.lost:
            needed = region.rank + self.columns.shifts.stop
            subject = "The model and the blocks need" if needed > region.rank else "The model needs"
            remedy = f" {subject} {needed} runs or more."
            warnings.append(alias_sentence(self.lost) + remedy * (len(runs.points) < needed))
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

    @property
    def sentences(self) -> list[str]:
        runs = self.assessment
        sentences = [*self.warnings, self._layout(), *self._efficiency()]
        if runs.root is not None:
            bound = "at most" if runs.region.listed else "up to about"
            sentences.append(
                f"The prediction variance is {bound} {runs.max_variance:.3g}, and on average "
                f"{runs.mean_variance:.3g}, times the noise variance of one run."
            )
        blocks = 0 if runs.groups.blocks is None else runs.groups.blocks.max()
        if runs.region.rank <= len(runs.points) <= runs.region.rank + blocks and not self.lost:
            return [*sentences, "No run is left over to estimate the noise or to check the model."]
        affordable = len(runs.points) * runs.region.rank**2 <= POWER_WORK
        return sentences + (self._power() if (affordable or self.sought.detect) and self.powers else [])

    def power_table(self) -> dict[str, list[str]]:
        terms = self.powers
        return {
            "term": [term.name for term in terms],
            "power": [share(term.power(self.sought.change)) for term in terms],
            "error": [figure(term.error * self.sought.sigma, 3) for term in terms],
            "df": [figure(term.df_error, 3) for term in terms],
        }

    def _layout(self) -> str:
        region, groups = self.assessment.region, self.assessment.groups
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

    def _efficiency(self) -> list[str]:
        chosen = self.assessment.groups.runs > self.earlier
        if self.efficiency is None:
            return [f"They aim at {AIMS[self.criterion]}."] * chosen
        # Down, so that it stays a lower bound; only the certificate's own slack is forgiven.
        shown = (
            "100%" if self.efficiency > 0.99999 else f"at least {math.floor(self.efficiency * 1000) / 10}%"
        )
        opening = f"They aim at {AIMS[self.criterion]}: their" if chosen else "Their"
        return [
            f"{opening} {self.criterion}-efficiency is {shown}, "
            "against an ideal that may split runs into fractions."
        ] * (self.assessment.root is not None)

    def _power(self) -> list[str]:
        sought, terms = (
            self.sought,
            sorted(self.main_effects, key=lambda term: term.power(self.sought.change)),
        )
        least, *others = (share(term.power(sought.change)) for term in terms)
        change = "twice the noise" if sought.detect is None else f"{sought.detect:g}"
        opening = "The" if sought.detect is None else f"At a noise of {sought.sigma:g}, the"
        spread = f"{least} for {'each main effect' if others else terms[0].name}"
        if least in others and len(set(others)) > 1:
            spread = f"at least {spread}"
        elif set(others) - {least}:
            rest = "the other main effects" if len(others) > 1 else terms[1].name
            bound = "at least " * (len(set(others)) > 1)
            spread = f"{least} for {terms[0].name}, and {bound}{others[0]} for {rest}"
        sentences = [f"{opening} power to find a change of {change} from low to high is {spread}."]
        if untestable := [t.name for t in self.powers if not t.df_error and t.error < math.inf]:
            spare = (
                "run"
                if self.assessment.groups.plots is None or len(untestable) == len(self.powers)
                else "plot"
            )
            sentences.append(
                f"No {spare} is left over to test {listed(untestable)}; that needs more {spare}s."
            )
        if self.least and self.earlier == self.assessment.groups.runs:
            sentences.append(
                f"They already reach {share(sought.power)} on every main effect, so no run is added."
            )
        elif self.least:
            sentences.append(
                f"This is the smallest design found that reaches {share(sought.power)} on every main effect."
            )
        elif sought.detect is not None and (short := [term.name for term in self.short]):
            remedy = "plots" if set(short) <= set(self.hard) else "runs"
            sentences.append(
                f"That is short of {share(sought.power)} for {listed(short)}; more {remedy} would help."
            )
        return sentences


def share(power: float) -> str:
    """Rounded down, so that it never reads as enough when it is not."""
    return "over 99%" if power > 0.995 else f"{math.floor(100 * power + 1e-9)}%"

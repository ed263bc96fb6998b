"""A test's lifts and guardrails in the user's own units, as numbers and as text."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.record.ledger import Ledger
from fewtrials.record.sheets import Columns, beside
from fewtrials.report.phrases import Units, variant
from fewtrials.report.readout_time import Calendar
from fewtrials.report.standings import Standings
from fewtrials.search.control.reasons import Readout
from fewtrials.search.control.strategy import ControlAssessment
from fewtrials.space.requirements import Limit

VERBS = {"holds": "holds", "broken": "is broken", "open": "is still open"}


class Check(NamedTuple):
    """A guardrail of one variant. Its figures are the outcome, less any multiple of the control's."""

    variant: int
    limit: Limit
    estimate: float
    low: float
    high: float
    status: str
    rate: bool

    @property
    def requirement(self) -> str:
        return str(self.limit)

    @property
    def verb(self) -> str:
        return VERBS[self.status]


class Readings:
    """Arrays have rows of estimates, lows and highs, and a column for each of the space's points."""

    def __init__(self, standings: Standings, ledger: Ledger) -> None:
        assert isinstance(standings.assessment, ControlAssessment)
        self.standings = standings
        self.settings = standings.settings
        self.evidence = standings.assessment.evidence
        self.control, self.calendar = self.evidence.control, Calendar(standings, self.evidence, ledger)
        self.differences, self.lifts = (
            unsigned(values, self.settings.sign)
            for values in (self.evidence.differences, self.evidence.lifts)
        )
        self.variants = np.setdiff1d(np.flatnonzero(self.evidence.compared), [self.control])
        self.unit = "trial" if self.settings.rate else "result"

    @property
    def outcome(self) -> str:
        settings = self.settings
        name = settings.first.name
        return f"{name} per {settings.per}" if settings.per else "rate" if settings.rate else f"mean {name}"

    @property
    def split_in_doubt(self) -> bool:
        doubts = (Readout.BROKEN_SPLIT, Readout.DOUBTFUL_SPLIT)
        return any(reason.why in doubts for reason in self.standings.assessment.reasons)

    def name(self, place: int) -> str:
        return variant(self.standings.describe(place))

    def gap(self, gap: float) -> str:
        return signed(gap, self.standings.units)

    def checks(self, variants: Iterable[int]) -> list[Check]:
        found, variants = [], list(variants)
        for one in self.evidence.decision.guardrails:
            response, claim = self.settings.responses[one.outcome], one.meets
            figures = unsigned(claim.interval, response.sign)
            status = np.select([claim.holds, one.breaks.holds], ["holds", "broken"], "open").tolist()
            found += [
                Check(
                    place,
                    response.limits[one.limit],
                    *figures[:, place].tolist(),
                    status[place],
                    response.rate,
                )  # type: ignore[call-arg]
                for place in variants
                if one.binds[place]
            ]
        return sorted(found, key=lambda check: check.variant)

    def figures(self, check: Check) -> str:
        if math.isnan(check.estimate) or (check.low, check.high) == (-math.inf, math.inf):
            return "too few results for an interval"
        units, scale = Units(check.rate, (check.high - check.low) / 2), check.limit.scale
        if not scale:
            return (
                f"{units.value(check.estimate)}, from {units.value(check.low)} to {units.value(check.high)}"
            )
        estimate, low, high = (signed(value, units) for value in check[2:5])
        against = "the control" if scale == 1 else f"{scale:.10g} * control"
        return f"{estimate}{' points' if check.rate else ''} on {against}, from {low} to {high}"

    def lift_columns(self) -> Columns:
        names = ("difference", "low", "high", "lift", "lift_low", "lift_high")
        figures = np.vstack([self.differences, self.lifts])[:, self.variants].tolist()
        return self._beside(self.variants, dict(zip(names, figures, strict=True)))

    def guardrail_columns(self) -> Columns:
        checks = self.checks(np.flatnonzero(self.evidence.compared).tolist())
        names = ("requirement", "estimate", "low", "high", "status")
        figures = {name: [getattr(check, name) for check in checks] for name in names}
        return self._beside(np.array([check.variant for check in checks], np.int64), figures)

    @cached_property
    def ranked(self) -> Ints:
        """The variants but for the control, with the leader first."""
        order = self.standings.order
        return order[np.isin(order, self.variants)]

    def written(self, top: int) -> Columns:
        """The control and the first few variants, as text."""
        rows, standings = np.r_[self.control, self.ranked[:top]], self.standings
        figures: dict[str, list[Any]] = {
            f"{self.unit}s": [f"{count:,}" for count in standings.counts[rows]],
            "estimate": [standings.units.value(value) for value in standings.estimates[rows]],
        }
        for name, values, write in (
            ("difference", self.differences, self.gap),
            ("lift", self.lifts, signed_percent),
        ):
            told = (
                "-" if math.isnan(value) else f"{write(value)} ({write(low)} to {write(high)})"
                for value, low, high in values[:, rows[1:]].T.tolist()
            )
            figures[name] = ["", *told]
        figures["status"] = ["control", *map(self.status, rows[1:].tolist())]
        return {name: list(map(str, cells)) for name, cells in self._beside(rows, figures).items()}

    def status(self, place: int) -> str:
        if self.split_in_doubt:
            return "in doubt"
        (_, low, high), within = self.evidence.differences[:, place], self.settings.first.within
        findings = {"better": low > 0, "worse": high < 0, "no gain that matters": high < within}
        told = next((finding for finding, holds in findings.items() if holds), "open")
        statuses = {check.status for check in self.checks([place])}
        if "broken" in statuses:
            told += ", breaks a guardrail"
        elif "open" in statuses:
            told += ", guardrail open"
        return told if self.standings.available[place] else f"{told}, retired"

    def _beside(self, places: Ints, figures: Columns) -> Columns:
        return beside(self.standings.space.columns(self.standings.points[places]), figures)


def unsigned(figures: Floats, sign: int) -> Floats:
    """Rows of estimates, lows and highs, from where larger is better."""
    return figures if sign > 0 else 0 - figures[[0, 2, 1]]


def signed(gap: float, units: Units) -> str:
    if math.isinf(gap):
        return f"{gap:+}"
    # An end that has only just cleared 0 must not read as 0.
    if 1e-6 < abs(gap) / (units.uncertainty or math.inf) < 0.1 and not units.gap(abs(gap)).strip("0. points"):
        units = Units(units.rate, 10 * abs(gap))
    return f"{'-' if gap < 0 else '+'}{units.gap(abs(gap)).removesuffix(' points')}"


def signed_percent(lift: float) -> str:
    if math.isinf(lift):
        return f"{lift:+}"
    return f"{lift:+,.{0 if abs(lift) >= 0.1 else 1 if abs(lift) >= 0.01 else 2}%}"

"""The answer of a study: who leads, how sure that is, and what is left to do."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewtrials.models.effects import Effect
from fewtrials.record.ledger import Ledger
from fewtrials.record.limits import MAX_LEVELS
from fewtrials.report.campaign_words import CampaignWording
from fewtrials.report.json_values import as_records, plain
from fewtrials.report.rankings import front_table, level_table, ranking, written_ranking
from fewtrials.report.readout import ReadoutWording
from fewtrials.report.readout_tables import Readings
from fewtrials.report.standings import Standings
from fewtrials.report.wording import Wording
from fewtrials.space.across import Across
from fewtrials.space.factor import Level
from fewtrials.tables.writing import as_frame

if TYPE_CHECKING:
    import pandas as pd

NOTEBOOK_ROWS = 10
LEADERS_BY_LEVEL = 5


@dataclass(frozen=True, repr=False)
class Verdict:
    settled: bool
    leader: dict[str, Level] | None  # None until the results say anything
    estimate: float | None
    interval: tuple[float, float] | None
    basis: str
    probability: float | None
    rivals: int
    observations: int
    pending: int
    failed: int
    runs_to_go: int | None
    margin: float | None  # where not settled, the `within` that could be claimed now
    check: str | None  # what the check of a named model has found
    effects: tuple[Effect, ...]
    warnings: tuple[str, ...]  # on what in the results looks wrong
    summary: tuple[str, ...]  # the decision and the next step, in at most five lines
    details: tuple[str, ...]
    assumptions: tuple[str, ...]
    standings: Standings = field(compare=False)
    feasible: float | None = None  # the chance that the leader meets the requirements, if there are any
    decision: str | None = None  # against a control: "ship", "keep", "no difference" or "go on"
    readings: Readings | None = field(default=None, compare=False)

    @classmethod
    def of(cls, ledger: Ledger, path: Path | None) -> "Verdict":
        standings = Standings.of(ledger)
        assessment, words = standings.assessment, _wording(ledger)(standings, ledger, path)
        readout = words if isinstance(words, ReadoutWording) else None
        leader = assessment.leader
        return cls(
            settled=bool(assessment.settled),
            leader=None if leader is None else standings.describe(leader),
            estimate=None if leader is None else float(standings.estimates[leader]),
            interval=None if leader is None else standings.interval(leader),
            basis=assessment.basis,
            probability=assessment.probability,
            rivals=int(standings.rivals.sum()),
            observations=int(standings.counts.sum()),
            pending=words.pending,
            failed=words.failed,
            runs_to_go=assessment.runs_to_go,
            margin=standings.margin,
            check=words.check,
            effects=standings.effects,
            warnings=words.warnings,
            **words.paragraphs()._asdict(),
            standings=standings,
            feasible=assessment.feasible,
            decision=readout.decision if readout else None,
            readings=readout.readings if readout else None,
        )

    @property
    def sentences(self) -> tuple[str, ...]:
        return self.summary + self.details + self.assumptions

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """Every candidate, the leader first. Built on request, since pandas is slow to load."""
        return as_frame(ranking(self.standings))

    @cached_property
    def lifts(self) -> "pd.DataFrame | None":
        """Each other variant against the control, if any. The intervals hold together, at every look."""
        return as_frame(self.readings.lift_columns()) if self.readings else None

    @cached_property
    def guardrails(self) -> "pd.DataFrame | None":
        """Likewise each variant's requirements: the outcome, less any multiple of the control's."""
        return as_frame(self.readings.guardrail_columns()) if self.readings else None

    def written(self, top: int) -> dict[str, list[str]]:
        """The table that goes with the sentences."""
        return self.readings.written(top) if self.readings else written_ranking(self.standings, top)

    @cached_property
    def front(self) -> "pd.DataFrame | None":
        """With several objectives, the best trade-offs, from the best in the first objective on."""
        return as_frame(front_table(self.standings)) if self.standings.trades_off else None

    @cached_property
    def by_level(self) -> "pd.DataFrame | None":
        """With `across`, each of the first few leaders on each of its levels."""
        return as_frame(columns) if (columns := level_table(self.standings, LEADERS_BY_LEVEL)) else None

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON holds them: what is unknown or infinite is None."""
        standings = self.standings
        # Past this, the levels are test examples and `by_level` is their scores, which `export` gives.
        levels = Across.of(standings.whole_space, standings.settings.across)
        listed = standings.settings.across and levels.level_space.size <= MAX_LEVELS
        return {
            **{one.name: plain(getattr(self, one.name)) for one in fields(self) if one.compare},
            "sentences": list(self.sentences),
            "effects": [{name: plain(value) for name, value in vars(one).items()} for one in self.effects],
            "front": as_records(front_table(standings)) if standings.trades_off else None,
            "by_level": (as_records(level_table(standings, LEADERS_BY_LEVEL)) or None) if listed else None,
            "ranking": as_records(ranking(standings)),
            "lifts": self.readings and as_records(self.readings.lift_columns()),
            "guardrails": self.readings and as_records(self.readings.guardrail_columns()),
        }

    def __repr__(self) -> str:
        return "\n".join([*self.summary, "", *self.details, *self.assumptions])

    def _repr_html_(self) -> str:
        headline, *rest = map(escape, self.summary)
        table = as_frame(self.written(NOTEBOOK_ROWS)).to_html(index=False)
        below = "<br>".join(map(escape, self.details + self.assumptions))
        return f"<p><strong>{headline}</strong></p><p>{'<br>'.join(rest)}</p>{table}<p>{below}</p>"


def _wording(ledger: Ledger) -> type[Wording]:
    settings = ledger.settings
    if settings.control is not None:
        return ReadoutWording
    campaign = len(settings.responses) > 1 or settings.require or settings.target or settings.across
    return CampaignWording if campaign and settings.model == "auto" else Wording

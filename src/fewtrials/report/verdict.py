"""The answer of a study: who leads, how sure that is, and what is left to do."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewtrials.models.effects import Effect
from fewtrials.record.ledger import Ledger
from fewtrials.report.standings import Standings
from fewtrials.report.wording import Wording
from fewtrials.space.factor import Level
from fewtrials.tables.writing import as_frame

if TYPE_CHECKING:
    import pandas as pd

NOTEBOOK_ROWS = 10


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
    sentences: tuple[str, ...]
    standings: Standings = field(compare=False)

    @classmethod
    def of(cls, ledger: Ledger, path: Path | None) -> "Verdict":
        standings = Standings.of(ledger)
        assessment, words = standings.assessment, Wording(standings, ledger, path)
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
            margin=assessment.margin,
            check=words.check,
            effects=standings.effects,
            warnings=words.warnings,
            sentences=words.sentences(),
            standings=standings,
        )

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """Every candidate, the leader first. Built on request, since pandas is slow to load."""
        return as_frame(self.standings.ranking())

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON holds them: what is unknown or infinite is None."""
        columns = self.standings.ranking()
        rows = zip(*map(_plain, columns.values()), strict=True)
        return {
            **{one.name: _plain(getattr(self, one.name)) for one in fields(self) if one.compare},
            "effects": [{name: _plain(value) for name, value in vars(one).items()} for one in self.effects],
            "ranking": [dict(zip(columns, row, strict=True)) for row in rows],
        }

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    def _repr_html_(self) -> str:
        headline, *rest = map(escape, self.sentences)
        table = as_frame(self.standings.written_ranking(NOTEBOOK_ROWS)).to_html(index=False)
        return f"<p><strong>{headline}</strong></p><p>{'<br>'.join(rest)}</p>{table}"


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

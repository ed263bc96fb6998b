"""A study as one HTML page that needs no other file, no network and no script."""

from typing import Any

from fewtrials.record.settings import Settings
from fewtrials.record.sheets import Columns
from fewtrials.report import charts
from fewtrials.report.aims import aims
from fewtrials.report.checkpoints import Checkpoint
from fewtrials.report.front import front_charts, steps
from fewtrials.report.landscape import Landscape
from fewtrials.report.levels import by_level
from fewtrials.report.model_check import model_checks
from fewtrials.report.page import Page
from fewtrials.report.phrases import variant
from fewtrials.report.readout_charts import ReadoutSections
from fewtrials.report.verdict import Verdict

# A browser lays out this many rows at once even on a phone; `export` has them all.
MOST_RUNS = 2_000
MOST_MEMBERS = 100


def summary_page(name: str, verdict: Verdict, progress: list[Checkpoint]) -> Page:
    """Enough for the parts `verdict` and `leaders`, which need no further fit."""
    standings = verdict.standings
    led, ranked = verdict.leader is not None and not verdict.readings, charts.ranked_by(standings).response
    return Page(
        "study",
        name=name,
        verdict=verdict,
        settings=standings.settings,
        contradicted=verdict.check in verdict.warnings,
        outcome="rate" if standings.settings.rate else ranked.name,
        ranked=ranked,
        lead=standings.lead.response,
        aims=aims(standings.settings),
        extent=standings.extent,
        several=standings.trades_off,
        leader=variant(verdict.leader or {}),
        unit="trial" if standings.settings.rate else "result",
        variants=int(standings.available.sum()) if standings.assessment.shown.whole else None,
        readout=verdict.readings and ReadoutSections.of(verdict.readings, progress),
        leaders=charts.leaders(standings),
        front=front_charts(standings) if led else [],
        steps=steps(standings, MOST_MEMBERS) if led and standings.trades_off else None,
    )


def study_page(name: str, verdict: Verdict, progress: list[Checkpoint], runs: tuple[Columns, int]) -> Page:
    standings, led = verdict.standings, verdict.leader is not None and not verdict.readings
    return Page(
        "study",
        subject=subject(standings.settings),
        **summary_page(name, verdict, progress).context,
        effects=charts.effects(standings),
        progress=charts.progress([] if verdict.readings else progress, standings.units),
        levels=by_level(standings) if led else ([], []),
        landscape=Landscape(standings).charts() if led else [],
        checks=[] if verdict.readings else model_checks(standings),
        runs=_latest_runs(*runs, standings.space.names),
    )


def subject(settings: Settings) -> str:
    """Tells one study's report from another's, which it could not give again."""
    return f"{settings.seed} {settings.outcome_columns}"


def _latest_runs(columns: Columns, total: int, factors: list[str]) -> dict[str, Any]:
    def written(name: str, value: Any) -> str:
        measured = isinstance(value, float) and name not in factors
        return "" if value is None else f"{value:.7g}" if measured and abs(value) < 1e7 else str(value)

    cells = [[written(name, value) for value in values] for name, values in columns.items()]
    return {"names": list(columns), "rows": list(zip(*cells, strict=True)), "total": total}

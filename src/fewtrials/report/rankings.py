"""The standings as tables: every variant, the front, and the leaders on each level."""

from typing import Any

import numpy as np

from fewtrials.record.sheets import Columns, beside
from fewtrials.report.phrases import chance
from fewtrials.report.standings import Standings
from fewtrials.search.strategy import Shown
from fewtrials.space.across import Across
from fewtrials.space.space import Space

# Where the variants are not listed, a ranking has so many that were never run.
BEST_PREDICTED = 100


def ranking(standings: Standings, top: int | None = None) -> Columns:
    """Points that are forbidden, retired or off the grid are listed only if they have results."""
    rows = standings.ranked(standings.available | (standings.counts > 0), BEST_PREDICTED)[:top]
    table = standings.space.columns(standings.points[rows])
    others = {outcome.response.name: outcome.estimates[rows].tolist() for outcome in standings.others}
    estimates = {
        "estimate": standings.estimates[rows],
        "low": standings.lows[rows],
        "high": standings.highs[rows],
        "observed": standings.observed[rows],
    }
    evidence = {
        **({} if standings.assessment.meeting is None else {"feasible": standings.meeting[rows]}),
        "trials" if standings.settings.rate else "runs": standings.counts[rows],
        "source": standings.sources(rows),
        "status": standings.statuses(rows),
    }
    # The outcomes keep their own names, as the factors do, though they stand among our columns.
    ours = beside(table | others, {name: x.tolist() for name, x in (estimates | evidence).items()})
    names = list(ours)[len(table) + len(others) :]
    return {
        name: ours[name] for name in (*table, *names[: len(estimates)], *others, *names[len(estimates) :])
    }


def written_ranking(standings: Standings, top: int) -> dict[str, list[str]]:
    """The head of the ranking as text, with no more decimals than the results support."""
    writers = {"feasible": chance} | {one.response.name: one.units.value for one in standings.others}

    def written(name: str, value: Any) -> str:
        if name in standings.space.names or not isinstance(value, float):
            return "" if value is None else str(value)
        return writers.get(name, standings.units.value)(value)

    return {name: [written(name, x) for x in values] for name, values in ranking(standings, top).items()}


def front_table(standings: Standings) -> Columns:
    estimates = {one.response.name: one.estimates[standings.front].tolist() for one in standings.outcomes}
    return standings.space.columns(standings.points[standings.front]) | estimates


def level_table(standings: Standings, top: int) -> Columns:
    """The leaders on each level of the factors that are `across`; empty where there are none."""
    if not standings.settings.across or standings.assessment.leader is None:
        return {}
    space, leaders = standings.whole_space, standings.ranked(standings.counts > 0)[:top]
    pairs = Space(
        space.factors, Across.of(space, standings.settings.across).crossed(standings.points[leaders])
    )
    figures = standings.predicted(pairs.points)
    for outcome in (outcome for outcome in standings.outcomes if not outcome.response.known):
        shown, size = Shown.of(pairs, outcome.results), pairs.size
        figures[outcome.heading("observed")] = (outcome.response.sign * shown.observed[:size]).tolist()
        figures[outcome.heading("runs")] = shown.runs[:size].astype(np.int64).tolist()
    return beside(space.columns(pairs.points), figures)

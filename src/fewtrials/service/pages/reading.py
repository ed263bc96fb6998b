"""The pages that only read a study: its verdict, report, runs, predictions and export."""

from functools import lru_cache

from fewtrials.record.settings import RUN
from fewtrials.report.aims import aims
from fewtrials.report.page import Page
from fewtrials.report.predictions import rounded
from fewtrials.service.folder import Stamp, open_study, stamp, study_file
from fewtrials.service.pages.factors import predicted_at
from fewtrials.service.pages.listing import remember
from fewtrials.service.pages.options import read
from fewtrials.service.pages.visit import FieldError, Visit
from fewtrials.service.replies import Reply, table_reply
from fewtrials.study.report import report as report_page
from fewtrials.study.report import summary as summary_page
from fewtrials.tables.writing import table_bytes

RUNS_A_PAGE, MOST_PREDICTED = 100, 2_000


def overview(visit: Visit) -> Reply:
    as_of, study = stamp(study_file(visit.name)), visit.study
    remember(visit.name, as_of, verdict := study.best())
    summary = summary_page(study, verdict) if verdict.observations or verdict.failed else None
    return visit.page(
        "overview",
        verdict=verdict,
        summary=summary,
        aims=aims(study.settings),
        out=len(study.pending_columns()[RUN]),
    )


def report(visit: Visit) -> Reply:
    page = _report(visit.name, stamp(study_file(visit.name)))
    if visit.text("format"):
        return Reply.of_file(f"{visit.name}.html", page.to_bytes())
    return visit.page("report", report=page)


@lru_cache(4)
def _report(name: str, as_of: Stamp) -> Page:
    return report_page(open_study(name))


def runs(visit: Visit) -> Reply:
    """The latest first."""
    study = visit.study
    page, wanted = max(visit.number("page", whole=True) or 1, 1), visit.text("run")
    first = 0 if wanted else (page - 1) * RUNS_A_PAGE
    columns, total = (study.export_columns(), 0) if wanted else study.latest_runs(page * RUNS_A_PAGE)
    places = [
        place
        for place, run in enumerate(map(str, columns[RUN]))
        if not wanted or wanted in (run, run.partition("@")[0])
    ][::-1][first : first + RUNS_A_PAGE]
    return visit.page(
        "runs",
        names=list(columns),
        rows=[{name: cells[place] for name, cells in columns.items()} for place in places],
        first=first,
        total=total,
        page=page,
        out=set(study.pending_columns()[RUN]),
    )


def export(visit: Visit) -> Reply:
    study = visit.study
    return table_reply(visit.name, visit.text("format"), study.export_columns(), study.settings.entry_columns)


def predict(visit: Visit) -> Reply:
    study, predicted, file = visit.study, None, None
    if visit.sent:
        with visit.trying():
            if visit.action != "table":
                columns = predicted_at(visit, study.predicted_columns, study.settings.across)
            elif "table" in visit.files:
                columns = study.predicted_columns(visit.files["table"], **read(visit, "encoding"))
            else:
                raise FieldError("table", "Choose a file first.")
            predicted = rounded(columns, len(study.settings.responses))
            file = table_bytes(predicted, ".csv") if visit.action == "table" else None
            predicted = {name: cells[:MOST_PREDICTED] for name, cells in predicted.items()}
    has_results = study.latest_runs(1)[1] > len(study.pending_columns()[RUN])
    return visit.page("predict", predicted=predicted, file=file, has_results=has_results)

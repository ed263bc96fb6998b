"""The pages that only read a study: its verdict, report, runs, predictions and export."""

from functools import lru_cache

from fewtrials.record.settings import RUN
from fewtrials.report.aims import aims
from fewtrials.report.page import Page
from fewtrials.report.predictions import rounded
from fewtrials.service.folder import Stamp, open_study, stamp, study_files
from fewtrials.service.pages.factors import predicted_at
from fewtrials.service.pages.listing import remember
from fewtrials.service.pages.visit import FieldError, Visit
from fewtrials.service.replies import Reply, table_reply
from fewtrials.study.report import report as report_page
from fewtrials.study.report import summary as summary_page
from fewtrials.tables.writing import table_bytes

RUNS_A_PAGE, MOST_PREDICTED = 100, 2_000


def overview(visit: Visit) -> Reply:
    study, as_of = visit.study, stamp(study_files()[visit.name])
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
    open_study(visit.name)
    page = _report(visit.name, stamp(study_files()[visit.name]))
    if visit.text("format"):
        return Reply.of_file(f"{visit.name}.html", page.to_bytes())
    return visit.page("report", report=page)


@lru_cache(4)
def _report(name: str, as_of: Stamp) -> Page:
    return report_page(open_study(name))


def runs(visit: Visit) -> Reply:
    """The latest first."""
    page, wanted = max(visit.number("page", whole=True) or 1, 1), visit.text("run")
    columns, total = (
        (visit.study.export_columns(), 0) if wanted else visit.study.latest_runs(page * RUNS_A_PAGE)
    )
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)][::-1]
    if wanted:
        rows = [row for row in rows if str(row[RUN]).partition("@")[0] == wanted or str(row[RUN]) == wanted]
    first = 0 if wanted else (page - 1) * RUNS_A_PAGE
    return visit.page(
        "runs",
        names=list(columns),
        rows=rows[first : first + RUNS_A_PAGE],
        first=first,
        total=total,
        page=page,
        out=set(visit.study.pending_columns()[RUN]),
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
                columns = study.predicted_columns(visit.files["table"])
            else:
                raise FieldError("table", "Choose a file first.")
            predicted = rounded(columns, len(study.settings.responses))
            file = table_bytes(predicted, ".csv") if visit.action == "table" else None
            predicted = {name: cells[:MOST_PREDICTED] for name, cells in predicted.items()}
    has_results = study.latest_runs(1)[1] > len(study.pending_columns()[RUN])
    return visit.page("predict", predicted=predicted, file=file, has_results=has_results)

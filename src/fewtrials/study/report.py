"""A study's report, as a file."""

from fewtrials.atomic import FilePath
from fewtrials.report import study_page
from fewtrials.report.page import Page, require_page_writable
from fewtrials.study.study import Study
from fewtrials.threads import one_blas_thread


def write_report(study: Study, path: FilePath, *, overwrite: bool = False) -> None:
    """Replaces an untouched report of this study, any other file only with `overwrite`, and a study never."""
    require_page_writable(path, "study", overwrite=overwrite, subject=study_page.subject(study.settings))
    report(study).write(path, overwrite=overwrite)


@one_blas_thread
def report(study: Study) -> Page:
    name = study.path.name if study.path else "Study"
    # A test's lifts over time follow from its blocks, unless running totals have replaced the earlier ones.
    readings = (verdict := study.best()).readings
    progress = study.progress() if readings is None or readings.calendar.of_totals else []
    runs = study.latest_runs(study_page.MOST_RUNS)
    return study_page.study_page(name, verdict, progress, runs)

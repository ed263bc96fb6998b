"""A study's report, as a file."""

from fewtrials.atomic import FilePath
from fewtrials.report import study_page
from fewtrials.report.checkpoints import Checkpoint
from fewtrials.report.page import Page, require_page_writable
from fewtrials.report.verdict import Verdict
from fewtrials.study.study import Study
from fewtrials.threads import one_blas_thread


def write_report(study: Study, path: FilePath, *, overwrite: bool = False) -> None:
    """Replaces an untouched report of this study, any other file only with `overwrite`, and a study never."""
    require_page_writable(path, "study", overwrite=overwrite, subject=study_page.subject(study.settings))
    report(study).write(path, overwrite=overwrite)


@one_blas_thread
def report(study: Study) -> Page:
    verdict = study.best()
    progress = study.progress() if verdict.readings is None else _looks(study, verdict)
    return study_page.study_page(_name(study), verdict, progress, study.latest_runs(study_page.MOST_RUNS))


@one_blas_thread
def summary(study: Study, verdict: Verdict) -> Page:
    """The top of the report, which is quick to make."""
    return study_page.summary_page(_name(study), verdict, _looks(study, verdict))


def _looks(study: Study, verdict: Verdict) -> list[Checkpoint]:
    """A test's lifts over time follow from its blocks, unless running totals have replaced earlier ones."""
    return study.progress() if verdict.readings and verdict.readings.calendar.of_totals else []


def _name(study: Study) -> str:
    return study.path.name if study.path else "Study"

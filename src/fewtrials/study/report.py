"""A study's report, as a file."""

from fewtrials.atomic import FilePath
from fewtrials.report.page import require_page_writable
from fewtrials.report.study_page import subject, write_study_page
from fewtrials.study.study import Study


def write_report(study: Study, path: FilePath, *, overwrite: bool = False) -> None:
    """Replaces an untouched report of this study, any other file only with `overwrite`, and a study never."""
    require_page_writable(path, "study", overwrite=overwrite, subject=subject(study.settings))
    name = study.path.name if study.path else "Study"
    write_study_page(name, study.best(), study.progress(), study.export_columns(), path, overwrite=overwrite)

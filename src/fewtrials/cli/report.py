"""The command that writes a study's report."""

from pathlib import Path
from typing import Annotated

import typer

from fewtrials.cli import options
from fewtrials.progress import progress


def report(
    study: options.StudyPath,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE.html", help="The page to write.", readable=False)
    ],
    force: options.Force = False,
) -> None:
    """Write the verdict, leaders, effects and runs as one HTML file."""
    from fewtrials.study.report import write_report
    from fewtrials.study.study import Study

    with progress("Reporting"):
        write_report(Study.open(study), output, overwrite=force)
    typer.echo(f"Wrote {output}.", err=True)

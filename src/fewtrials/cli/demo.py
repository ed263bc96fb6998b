"""`fewtrials demo`: four jobs from start to end, on made-up problems whose truth is known."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fewtrials.errors import FewtrialsError


class Job(StrEnum):
    LAB = "lab"
    TEST = "test"
    PROMPTS = "prompts"
    DESIGN = "design"


def demo(
    job: Annotated[
        Job | None, typer.Argument(metavar="[JOB]", help="lab, test, prompts or design; all if left out.")
    ] = None,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keep the studies there, to go on with.", readable=False),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed makes up other problems.")] = 0,
) -> None:
    """Run whole studies on made-up problems, beside the truth."""
    from fewtrials.atomic import explaining_writes
    from fewtrials.checks import as_generator
    from fewtrials.cli import demo_jobs

    generators = dict(zip(Job, as_generator(seed, "seed").spawn(len(Job)), strict=True))
    jobs = [job] if job else list(Job)
    paths = {one: keep / f"{one}.study" for one in jobs if keep and one is not Job.DESIGN}
    if taken := [path for path in paths.values() if path.exists()]:
        raise FewtrialsError(f"{taken[0]} already exists. Choose another folder.")
    if keep:
        with explaining_writes(keep):
            keep.mkdir(parents=True, exist_ok=True)
    studies = {Job.LAB: demo_jobs.lab, Job.TEST: demo_jobs.test, Job.PROMPTS: demo_jobs.prompts}
    for one in jobs:
        if one is Job.DESIGN:
            demo_jobs.design(generators[one])
        else:
            studies[one](generators[one], paths.get(one))
        print()
    serve = f"fewtrials serve {shlex.quote(str(keep or 'demo'))}"
    print(
        f"To see the studies in a browser: {serve if paths else f'fewtrials demo --keep demo, then {serve}'}"
    )
    print("To start your own: fewtrials init --help")

"""The command for a one-off design."""

import json
from pathlib import Path
from typing import Annotated

import typer

from fewtrials.cli import options
from fewtrials.errors import InputError
from fewtrials.progress import progress


def design(
    n: Annotated[int, typer.Option("-n", metavar="N", help="How many new runs.")],
    factors: options.Factors = None,
    candidates: options.Candidates = None,
    model: Annotated[
        str, typer.Option(metavar="M", help="main, interactions, quadratic, independent or a formula.")
    ] = "main",
    criterion: Annotated[
        str, typer.Option(metavar="C", help="D, A or E for estimates; I or G for predictions; pairs.")
    ] = "D",
    have: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of runs already made.", readable=False)
    ] = None,
    forbid: options.Forbid = None,
    effort: Annotated[float, typer.Option(metavar="X", help="Search X times as long.")] = 1,
    seed: options.SeedOption = None,
    output: options.Output = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Choose the N runs that best estimate a model, all at once and with no study."""
    given = options.given_candidates(factors, candidates)
    from fewtrials.record.candidates import as_space
    from fewtrials.study import design as library
    from fewtrials.tables.writing import require_writable, write_table

    space = as_space(given)
    if output is not None:
        if output.resolve() in {source.resolve() for source in (have, candidates) if source}:
            raise InputError(f"{output} is also an input, and would be lost. Choose another name for -o.")
        # With a seed, the file may turn out to be this very design.
        require_writable(output, overwrite=force or seed is not None)
    with progress("Designing"):
        sheet = library.design(
            space, n, model=model, criterion=criterion, have=have, forbid=forbid, effort=effort, seed=seed
        )
    if output is not None or not as_json:
        write_table(sheet.columns, output, overwrite=force)
    if as_json:
        print(json.dumps(sheet.to_dict(), allow_nan=False))
    else:
        typer.echo("\n".join(sheet.sentences), err=True)

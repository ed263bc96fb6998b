"""The command for a one-off design."""

import json
from pathlib import Path
from typing import Annotated

import typer

from fewtrials.cli import experiments, options


def design(
    factors: options.Factors = None,
    n: Annotated[
        int | None, typer.Option("-n", metavar="N", help="How many new runs. 0 judges those of --have.")
    ] = None,
    candidates: options.Candidates = None,
    model: Annotated[
        str, typer.Option(metavar="M", help="main, interactions, quadratic, independent or a formula.")
    ] = "main",
    criterion: Annotated[
        str, typer.Option(metavar="C", help="D, A or E for estimates; I or G for predictions; pairs.")
    ] = "D",
    forbid: options.Forbid = None,
    mixture: options.Mixture = None,
    blocks: Annotated[
        int | None, typer.Option(metavar="N", help="The runs come in N blocks, such as days.")
    ] = None,
    hard: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR", help="Hard to change, so held within a plot.")
    ] = None,
    plots: Annotated[
        int | None, typer.Option(metavar="N", help="How often the hard factors are set.")
    ] = None,
    ratio: Annotated[
        float, typer.Option(metavar="X", help="The variance between groups over that within.")
    ] = 1,
    replicates: Annotated[bool, typer.Option(help="Whether a setting may be run more than once.")] = True,
    center: Annotated[int, typer.Option(metavar="N", help="Add N centre points.")] = 0,
    detect: Annotated[
        float | None,
        typer.Option(metavar="X", help="The change to find, from low to high. Without -n, sets the size."),
    ] = None,
    sigma: Annotated[float, typer.Option(metavar="S", help="The standard deviation of a run's noise.")] = 1,
    power: Annotated[float, typer.Option(metavar="P", help="The chance of finding that change.")] = 0.8,
    have: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of runs already made.", readable=False)
    ] = None,
    outcome: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column of results. Rows with none are not yet made."),
    ] = None,
    block: experiments.Block = None,
    plot: experiments.Plot = None,
    ignore: options.Ignore = None,
    encoding: options.Encoding = None,
    effort: Annotated[float, typer.Option(metavar="X", help="Search X times as long.")] = 1,
    seed: options.SeedOption = None,
    output: options.Output = None,
    report: experiments.Report = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Choose the runs that best estimate a model, all at once and with no study."""
    if n is None and detect is None:
        raise typer.BadParameter("Give -n, the number of runs; or --detect, the change that must be found.")
    given = options.given_candidates(factors, candidates) if factors or candidates or not have else None
    from fewtrials.record.candidates import parse_mixture
    from fewtrials.report.term_words import aligned
    from fewtrials.study import design as library
    from fewtrials.tables.cells import printable
    from fewtrials.tables.writing import require_writable, write_table

    experiments.require_apart([have, candidates], {"-o": output, "--report": report})
    if output is not None and n != 0:
        # With a seed, the file may turn out to be this very design.
        require_writable(output, overwrite=force or seed is not None)
    experiments.require_report(report, "design", force)
    sheet = library.design(
        given,
        n,
        model=model,
        criterion=criterion,
        forbid=forbid,
        mixture=None if mixture is None else parse_mixture(mixture),
        blocks=blocks,
        hard=options.columns(hard),
        plots=plots,
        ratio=ratio,
        replicates=replicates,
        center=center,
        detect=detect,
        sigma=sigma,
        power=power,
        have=have,
        outcome=outcome,
        block=block,
        plot=plot,
        ignore=options.columns(ignore),
        encoding=encoding,
        effort=effort,
        seed=seed,
    )
    if len(sheet) and (output is not None or not as_json):
        write_table(sheet.columns, output, overwrite=force)
    if report is not None:
        sheet.write_report(report, overwrite=force)
    if as_json:
        print(json.dumps(sheet.to_dict(), allow_nan=False))
        return
    appraisal = sheet.appraisal
    call = sheet.fit_call.in_shell(str(have or output or "FILE"))
    lines = [*appraisal.summary, appraisal.next_step(call), "", *sheet.details]
    if (detect is not None or not len(sheet)) and appraisal.powers:
        lines += ["", *aligned(appraisal.power_table())]
    typer.echo("\n".join(map(printable, lines)), err=bool(len(sheet)))

"""The command that analyses a finished experiment."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from fewtrials.cli import experiments, options
from fewtrials.progress import progress


def fit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with a run a row.", readable=False)],
    outcome: Annotated[str, typer.Argument(metavar="OUTCOME", help="The column of results.")],
    model: Annotated[
        str, typer.Option(metavar="M", help="main, interactions, quadratic or a formula.")
    ] = "main",
    factors: Annotated[
        list[str] | None,
        typer.Option(metavar="FACTOR", help="Fit only these: temp,time or dose=0.1..10:log."),
    ] = None,
    ignore: options.Ignore = None,
    block: experiments.Block = None,
    plot: experiments.Plot = None,
    mixture: options.Mixture = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="EXPR", help="Where not to seek the best settings.")
    ] = None,
    predict: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE|FACTOR=LEVEL", help="Predict a table's rows, or one setting."),
    ] = None,
    encoding: options.Encoding = None,
    report: experiments.Report = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Fit a model to a filled sheet: which factors matter, by how much, and the best settings."""
    from fewtrials.record.candidates import parse_factors, parse_mixture
    from fewtrials.report.json_values import as_records
    from fewtrials.report.predictions import rounded
    from fewtrials.study import fit as library
    from fewtrials.tables.cells import printable
    from fewtrials.tables.writing import write_table

    asked = options.settings_or_file(predict, "--predict") if predict else None
    experiments.require_apart([file, asked if isinstance(asked, Path) else None], {"--report": report})
    experiments.require_report(report, "fit", force)
    given: dict[str, Any] = {}
    for text in factors or ():
        given |= parse_factors([text]) if "=" in text else dict.fromkeys(options.columns([text]))
    with progress("Fitting"):
        fitted = library.fit(
            file,
            outcome,
            model=model,
            factors=given,
            ignore=options.columns(ignore),
            block=block,
            plot=plot,
            mixture=None if mixture is None else parse_mixture(mixture),
            forbid=forbid,
            encoding=encoding,
        )
        predicted = None if asked is None else fitted.predicted_columns(asked)
        warnings = fitted.warnings + ([] if predicted is None else predicted.warnings)
        if report is not None:
            fitted.write_report(report, overwrite=force)
    if as_json:
        extra = {} if predicted is None else {"predictions": as_records(predicted), "warnings": warnings}
        print(json.dumps(fitted.to_dict() | extra, allow_nan=False))
    elif predicted is None:
        typer.echo(repr(fitted))
    else:
        write_table(rounded(predicted, 1))
        for warning in warnings:
            typer.echo(printable(warning), err=True)

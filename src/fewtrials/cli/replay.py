"""`fewtrials replay`: how a study would have fared on a table that is already measured."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewtrials.cli import options


def replay(
    table: Annotated[Path, Argument(metavar="TABLE", help="A row for each result.", readable=False)],
    maximize: options.Maximize = None,
    minimize: options.Minimize = None,
    target: options.Target = None,
    require: options.Require = None,
    factors: options.FactorColumns = None,
    ignore: options.Ignore = None,
    block: options.Block = None,
    across: options.Across = None,
    describe: options.Describe = None,
    same: Annotated[
        list[str] | None, Option(metavar="A,B", help="Factors that each batch shares a setting of.")
    ] = None,
    model: options.Model = "auto",
    within: options.Within = None,
    confidence: options.Confidence = 0.95,
    sigma: options.Sigma = None,
    bounds: options.Bounds = None,
    ideal: options.Ideal = None,
    batch: Annotated[int, Option(metavar="N", help="Runs in a batch.")] = 10,
    batches: Annotated[int, Option(metavar="N", help="The most batches in a study.")] = 15,
    noise: Annotated[
        list[str] | None, Option(metavar="[COL=]S", help="Add noise of this standard deviation to each run.")
    ] = None,
    repeats: Annotated[int, Option(metavar="N", help="Studies to run.")] = 20,
    seed: options.SeedOption = None,
    workers: options.Workers = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Run a study many times against a fully measured table, beside random search."""
    options.require_outcome(maximize=maximize, minimize=minimize, target=target)
    from fewtrials.study.replay import replay as run

    result = run(
        table,
        maximize=maximize,
        minimize=minimize,
        target=options.named(target, "--target", float),
        require=require,
        factors=options.columns(factors),
        ignore=options.columns(ignore),
        block=block,
        across=options.columns(across),
        describe=options.named(describe, "--describe"),
        same=options.columns(same),
        model=model,
        confidence=confidence,
        **options.outcome_options(within, sigma, ideal, bounds),
        batch=batch,
        batches=batches,
        noise=options.by_outcome(noise, "--noise") or 0,
        repeats=repeats,
        seed=seed,
        workers=workers,
        encoding=encoding,
    )
    print(json.dumps(result.to_dict()) if as_json else result)

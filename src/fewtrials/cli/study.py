"""The commands that run a study. Each loads the library only once it is called, so that --help is quick."""

import json
import re
import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fewtrials.cli import options, traffic
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.progress import progress

Period = Annotated[str | None, typer.Option(metavar="day|week", help="Group the block's timestamps by this.")]


def init(
    study: options.StudyPath,
    factors: options.Factors = None,
    candidates: options.Candidates = None,
    maximize: options.Maximize = None,
    minimize: options.Minimize = None,
    target: options.Target = None,
    rate: Annotated[
        str | None,
        typer.Option(metavar="COL[/COL]", help="Counts, as successes/trials; or a column of 0 and 1."),
    ] = None,
    require: options.Require = None,
    model: options.Model = "auto",
    within: options.Within = None,
    confidence: options.Confidence = 0.95,
    goal: Annotated[str, options.GOAL] = "best",
    block: options.Block = None,
    sigma: options.Sigma = None,
    bounds: options.Bounds = None,
    ideal: options.Ideal = None,
    forbid: options.Forbid = None,
    mixture: options.Mixture = None,
    describe: options.Describe = None,
    across: options.Across = None,
    control: traffic.Control = None,
    split: traffic.Split = None,
    lift: traffic.Lift = None,
    baseline: traffic.Baseline = None,
    count: Annotated[
        str | None, typer.Option(metavar="COL", help="How many outcomes each row sums up.")
    ] = None,
    sd: Annotated[
        list[str] | None, typer.Option(metavar="[OUTCOME=]COL", help="Their standard deviation.")
    ] = None,
    unit: Annotated[str | None, typer.Option(metavar="COL", help="A user's id; each counts once.")] = None,
    covariate: Annotated[
        str | None, typer.Option(metavar="COL", help="A number known before assignment, to take out noise.")
    ] = None,
    per: Annotated[
        str | None, typer.Option(metavar="COL", help="Judge the outcome per this, as revenue per order.")
    ] = None,
    period: Period = None,
    columns: options.FactorColumns = None,
    ignore: options.Ignore = None,
    encoding: options.Encoding = None,
    seed: options.SeedOption = None,
) -> None:
    """Start a study in a new file."""
    options.require_outcome(maximize=maximize, minimize=minimize, target=target, rate=rate)
    if re.fullmatch(r"[^=]+=[^/]*(,|\d\.\.)[^/]*", str(study)) and study.suffix != ".study":
        raise typer.BadParameter(
            f"{study} looks like a factor. Name the study's file first, such as my.study."
        )
    from fewtrials.record.candidates import parse_mixture
    from fewtrials.study.study import Study

    create = partial(
        Study,
        options.given_candidates(factors, candidates),
        maximize=maximize,
        minimize=minimize,
        target=options.named(target, "--target", float),
        rate=None if rate is None else _rate_columns(rate),
        require=require,
        model=model,
        confidence=confidence,
        goal=goal,
        block=block,
        **options.outcome_options(within, sigma, ideal, bounds),
        forbid=forbid,
        mixture=None if mixture is None else parse_mixture(mixture),
        describe=options.named(describe, "--describe"),
        across=options.columns(across),
        control=options.by_outcome(control, "--control", str),
        split=traffic.split(split),
        count=count,
        sd=options.by_outcome(sd, "--sd", str),
        unit=unit,
        covariate=covariate,
        per=per,
        period=period,
        factors=options.columns(columns),
        ignore=options.columns(ignore),
        encoding=encoding,
        seed=seed,
    )
    # On a study in memory first, so that a slip in these options leaves no file behind.
    size = traffic.size(create(), lift, baseline) if lift is not None or baseline else ""
    created = create(path=study)
    print(created)
    for name in (*(maximize or ()), *(minimize or ())):
        if re.search(r"[^\W\d],\s*[^\W\d]", name):
            print(f"The outcome {name!r} is one column. For several, give the option once for each.")
    print(f"{size}To plan the first runs: fewtrials next {shlex.quote(str(study))} -o runs.csv")


def next_runs(
    study: options.StudyPath,
    n: Annotated[
        int | None, typer.Option("-n", metavar="N", help="How many runs; for a rate, how many trials.")
    ] = None,
    split: traffic.Split = None,
    lift: traffic.Lift = None,
    baseline: traffic.Baseline = None,
    same: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Factors that the whole batch shares a setting of."),
    ] = None,
    fix: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR=LEVEL", help="A setting that the whole batch has.")
    ] = None,
    output: options.Output = None,
    force: options.Force = False,
) -> None:
    """Plan the next runs, as a sheet to fill in."""
    from fewtrials.report.phrases import counted, listed
    from fewtrials.study.study import Study
    from fewtrials.tables.writing import require_writable, write_table

    opened = Study.open(study)
    entry = opened.settings.entry_columns
    if lift is not None or baseline:
        _note(traffic.size(opened, lift, baseline).rstrip())
    if output is not None:
        require_writable(output, record=opened.shown_of, overwrite=force)
    with progress("Planning"):
        sheet = opened.next_columns(
            n, same=options.columns(same), fix=options.named(fix, "--fix"), split=traffic.split(split)
        )
    listing = f"The runs still out are in: {shlex.join(['fewtrials', 'export', str(study)])}"
    try:
        write_table(sheet, output, entry=entry, record=opened.shown_of, overwrite=force)
    except FewtrialsError as error:
        if not sheet["run"]:
            raise
        raise FewtrialsError(
            f"{error} The runs have been planned, so do not ask for them again. {listing}"
        ) from None
    if not sheet["run"]:
        verdict = opened.best()
        why = f"The study awaits results. {listing}" if verdict.pending else " ".join(verdict.summary)
        could = n is None and (verdict.settled or not opened.settings.evaluates)
        more = "; to plan more all the same, give -n" if could else ""
        _note(f"No runs were planned{more}. {'The study is settled.' if verdict.settled else why}")
    elif output is not None:
        _note(
            f"Wrote {counted(len(sheet['run']), 'row')} to {output}. Fill in {listed(entry)}, then: "
            + shlex.join(["fewtrials", "add", str(study), str(output)])
        )


def add(
    study: options.StudyPath,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The results: CSV, TSV or XLSX.", readable=False)
    ],
    only_new: Annotated[
        bool, typer.Option("--only-new", help="Leave out the rows that were added before.")
    ] = False,
    correct: Annotated[
        bool, typer.Option("--correct", help="Let rows replace the results added before.")
    ] = False,
    again: Annotated[bool, typer.Option("--again", help="Count rows that look old as new results.")] = False,
    cumulative: Annotated[
        bool | None, typer.Option(help="Rows are totals so far; or only look so, and are each period's own.")
    ] = None,
    ignore: options.Ignore = None,
    encoding: options.Encoding = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be counted.")] = False,
) -> None:
    """Add results: all of the file, or on any fault none."""
    from fewtrials.study.study import Study

    with progress("Adding"):
        receipt = Study.open(study).add(
            file,
            only_new=only_new,
            correct=correct,
            again=again,
            cumulative=cumulative,
            ignore=options.columns(ignore),
            encoding=encoding,
            dry_run=dry_run,
        )
    print(receipt)


def cancel(
    study: options.StudyPath,
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="All that are out if left out.")
    ] = None,
) -> None:
    """Withdraw planned runs, with no mark against their variants."""
    from fewtrials.study.study import Study

    print(Study.open(study).cancel(runs or None))


def best(
    study: options.StudyPath,
    top: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="How many leaders to print: 5, or 12 of a front.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Say which variant is best, how sure, and what is left to do."""
    from fewtrials.cli.display import show_verdict
    from fewtrials.study.study import Study

    with progress("Judging"):
        verdict = Study.open(study).best()
    if as_json:
        print(json.dumps(verdict.to_dict(), allow_nan=False))
    else:
        show_verdict(verdict, top)


def predict(
    study: options.StudyPath,
    settings: Annotated[
        list[str], typer.Argument(metavar="FACTOR=LEVEL... | FILE", help="One setting, or a table of them.")
    ],
    output: options.Output = None,
    force: options.Force = False,
    encoding: options.Encoding = None,
) -> None:
    """Estimate the outcome at any settings, run or not."""
    from fewtrials.report.predictions import rounded
    from fewtrials.study.study import Study
    from fewtrials.tables.writing import write_table

    table = options.settings_or_file(settings, "predict")
    with progress("Predicting"):
        columns = (opened := Study.open(study)).predicted_columns(table, encoding=encoding)
    write_table(rounded(columns, len(opened.settings.responses)), output, overwrite=force)


def change(
    study: options.StudyPath,
    add: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR", help="Add the candidates with these levels.")
    ] = None,
    retire: Annotated[
        list[str] | None, typer.Option(metavar="FACTOR", help="Retire the candidates with these levels.")
    ] = None,
    candidates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add this table's candidates.", readable=False)
    ] = None,
    was: Annotated[
        list[str] | None,
        typer.Option(metavar="FACTOR=LEVEL", help="What the runs so far had of a new factor."),
    ] = None,
    mixture: Annotated[
        str | None,
        typer.Option(metavar="A+B+C=TOTAL", help="The mixture, with a new factor among its parts."),
    ] = None,
    describe: options.Describe = None,
    forbid: options.Forbid = None,
    require: options.Require = None,
    model: Annotated[str | None, options.MODEL] = None,
    within: options.Within = None,
    goal: Annotated[str | None, options.GOAL] = None,
    sigma: options.Sigma = None,
    bounds: options.Bounds = None,
    ideal: options.Ideal = None,
    control: traffic.Control = None,
    split: traffic.Split = None,
    period: Period = None,
    encoding: options.Encoding = None,
) -> None:
    """Add or retire candidates, or change a setting, keeping all results."""
    from fewtrials.record.candidates import parse_factors, parse_mixture
    from fewtrials.study.study import Study

    receipt = Study.open(study).change(
        add=options.given_candidates(add, candidates) if add or candidates else None,
        retire=parse_factors(retire) if retire else None,
        was=options.named(was, "--was"),
        mixture=parse_mixture(mixture) if mixture else None,
        describe=options.named(describe, "--describe"),
        forbid=[] if forbid == [""] else forbid,
        require=[] if require == [""] else require,
        model=model,
        goal=goal,
        **options.outcome_options(within, sigma, ideal, bounds),
        control=options.by_outcome(control, "--control", str),
        split=traffic.split(split),
        period=period,
        encoding=encoding,
    )
    print(receipt)


def export(study: options.StudyPath, output: options.Output = None, force: options.Force = False) -> None:
    """Write every run as a plain table, which add accepts."""
    from fewtrials.study.study import Study
    from fewtrials.tables.writing import write_table

    opened = Study.open(study)
    write_table(
        opened.export_columns(),
        output,
        entry=opened.settings.entry_columns,
        record=opened.shown_of,
        overwrite=force,
    )


def _rate_columns(text: str) -> str | tuple[str, str]:
    if "/" not in text:
        return text
    if text.count("/") > 1:
        raise InputError(
            f"--rate takes one column, or two count columns, such as orders/visitors, not {text!r}."
        )
    successes, trials = text.split("/")
    return successes.strip(), trials.strip()


def _note(message: str) -> None:
    """Beside a table on standard output, so that the table can be piped."""
    typer.echo(message, err=True)

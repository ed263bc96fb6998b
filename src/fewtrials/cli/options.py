"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewtrials.errors import InputError

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's file.", readable=False)]
Factors = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FACTOR]...", help="ligand=XPhos,SPhos or temp=150..200 or temp=150..200:11."),
]
Candidates = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with one candidate a row.", readable=False)
]
Maximize = Annotated[str | None, typer.Option(metavar="COL", help="The outcome, where more is better.")]
Minimize = Annotated[str | None, typer.Option(metavar="COL", help="The outcome, where less is better.")]
MODEL = typer.Option(metavar="M", help="auto, main, interactions, quadratic, independent or a formula.")
WITHIN = typer.Option(metavar="X", help="Any variant this close to the best will do.")
GOAL = typer.Option(metavar="G", help="best: find the winner soonest. earn: lose the least on the way.")
Model = Annotated[str, MODEL]
Within = Annotated[float, WITHIN]
Confidence = Annotated[float, typer.Option(metavar="P", help="How sure a settled verdict must be.")]
Block = Annotated[
    str | None, typer.Option(metavar="COL", help="A column (day, plate) that shifts all outcomes alike.")
]
Sigma = Annotated[float | None, typer.Option(metavar="S", help="The noise's standard deviation, if known.")]
Ideal = Annotated[float | None, typer.Option(metavar="X", help="The best true value possible, if known.")]
Forbid = Annotated[
    list[str] | None, typer.Option(metavar="EXPR", help='Candidates never to run: "temp + 2.5*time > 250".')
]
SeedOption = Annotated[
    int | None, typer.Option("--seed", metavar="N", help="The same seed gives the same result.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE",
        help="CSV, TSV or XLSX; standard output if left out.",
        callback=lambda path: None if path == Path("-") else path,
        readable=False,
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the output file even if it holds results.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="A text file's encoding, such as cp1251.")]
FactorColumns = Annotated[
    list[str] | None,
    typer.Option("--factors", metavar="A,B", help="The table's factors; all other columns by default."),
]
Ignore = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns of the table to leave out.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def given_candidates(factors: list[str] | None, table: Path | None) -> Any:
    """What the library takes as `candidates`."""
    from fewtrials.record.candidates import parse_factors

    if bool(factors) == (table is not None):
        raise typer.BadParameter(
            "Give factors, such as ligand=XPhos,SPhos, or --candidates FILE, but not both."
        )
    return parse_factors(factors) if factors else table


def columns(lists: list[str] | None) -> list[str]:
    return [name.strip() for names in lists or () for name in names.split(",")]


def require_one_outcome(**options: str | None) -> None:
    if sum(value is not None for value in options.values()) != 1:
        raise typer.BadParameter(
            f"Name the outcome with exactly one of {', '.join('--' + name for name in options)}."
        )


def parse_bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(".."))
    except ValueError:
        raise InputError(f"--bounds takes LOW..HIGH, such as 0..100, not {text!r}.") from None
    return low, high

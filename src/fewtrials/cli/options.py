"""The arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from fewtrials.errors import InputError

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's file.", readable=False)]
Factors = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[FACTOR]...",
        help="Levels: ligand=XPhos,SPhos or temp=150..200:11. A range: temp=150..200 or dose=0.1..10:log.",
    ),
]
Candidates = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with one candidate a row.", readable=False)
]
Maximize = Annotated[list[str] | None, typer.Option(metavar="COL", help="An outcome where more is better.")]
Minimize = Annotated[list[str] | None, typer.Option(metavar="COL", help="An outcome where less is better.")]
Target = Annotated[list[str] | None, typer.Option(metavar="COL=X", help="An outcome to bring to a value.")]
Require = Annotated[
    list[str] | None, typer.Option(metavar="EXPR", help='A limit on an outcome: "impurity <= 2".')
]
Across = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Factors that are set but not chosen, as substrates are."),
]
Describe = Annotated[
    list[str] | None, typer.Option(metavar="FACTOR=FILE", help="A table of numbers known about each level.")
]
MODEL = typer.Option(metavar="M", help="auto, main, interactions, quadratic, independent or a formula.")
GOAL = typer.Option(metavar="G", help="best: find the winner soonest. earn: lose the least on the way.")
Model = Annotated[str, MODEL]
Within = Annotated[
    list[str] | None, typer.Option(metavar="[COL=]X", help="Any variant this close to the best will do.")
]
Confidence = Annotated[float, typer.Option(metavar="P", help="How sure a settled verdict must be.")]
Block = Annotated[
    str | None, typer.Option(metavar="COL", help="A column (day, plate) that shifts all outcomes alike.")
]
Sigma = Annotated[
    list[str] | None, typer.Option(metavar="[COL=]S", help="The noise's standard deviation, if known.")
]
Bounds = Annotated[
    list[str] | None, typer.Option(metavar="[COL=]LOW..HIGH", help="The range that outcomes cannot leave.")
]
Ideal = Annotated[
    list[str] | None, typer.Option(metavar="[COL=]X", help="The best true value possible, if known.")
]
Forbid = Annotated[
    list[str] | None, typer.Option(metavar="EXPR", help='Settings never to run: "temp + 2.5*time > 250".')
]
Mixture = Annotated[str | None, typer.Option(metavar="A+B+C=T", help="These factors sum to the total T.")]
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
Workers = Annotated[int | None, typer.Option(metavar="N", help="Processes; all cores if left out.")]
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


def require_outcome(**options: object) -> None:
    if not any(options.values()):
        raise typer.BadParameter(f"Name the outcome with {' or '.join('--' + name for name in options)}.")


def named(texts: list[str] | None, option: str, read: Callable[[str], Any] = str) -> dict[str, Any] | None:
    """From NAME=VALUE, given once for each name."""
    values: dict[str, Any] = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.partition("=") if read is str else text.rpartition("="))
        if not name or not value:
            raise typer.BadParameter(f"{option} takes NAME=VALUE, not {text!r}.")
        if name in values:
            raise typer.BadParameter(f"{option} is given more than once for {name}.")
        values[name] = _read(value, option, read)
    return values or None


def settings_or_file(texts: list[str], option: str) -> Path | dict[str, Any] | None:
    is_file = len(texts) == 1 and ("=" not in texts[0] or Path(texts[0]).is_file())
    return Path(texts[0]) if is_file else named(texts, option)


def by_outcome(texts: list[str] | None, option: str, read: Callable[[str], Any] = float) -> Any:
    """One value, or one for each outcome that is named."""
    if not texts or all("=" in text for text in texts):
        return named(texts, option, read)
    if len(texts) > 1:
        raise typer.BadParameter(f"{option} is given more than once; name each one's outcome, as COL=X.")
    return _read(texts[0], option, read)


def outcome_options(
    within: list[str] | None,
    sigma: list[str] | None,
    ideal: list[str] | None,
    bounds: list[str] | None = None,
) -> dict[str, Any]:
    """Those that were given, as the library takes them."""
    given = {
        "within": by_outcome(within, "--within"),
        "sigma": by_outcome(sigma, "--sigma"),
        "ideal": by_outcome(ideal, "--ideal"),
        "bounds": by_outcome(bounds, "--bounds", parse_bounds),
    }
    return {name: value for name, value in given.items() if value is not None}


def _read(text: str, option: str, read: Callable[[str], Any]) -> Any:
    try:
        return read(text)
    except InputError:
        raise
    except ValueError:
        raise typer.BadParameter(f"{option} takes a number, not {text!r}.") from None


def parse_bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(".."))
    except ValueError:
        raise InputError(f"--bounds takes LOW..HIGH, such as 0..100, not {text!r}.") from None
    return low, high

"""The options of a test against a control."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewtrials.cli import options

if TYPE_CHECKING:
    from fewtrials.study.study import Study

Control = Annotated[
    list[str] | None, typer.Option(metavar="[FACTOR=]LEVEL", help="The variant to compare the others with.")
]
Split = Annotated[
    list[str] | None,
    typer.Option(metavar="LEVEL=SHARE,...", help="The traffic that is meant; or even, or free."),
]
Lift = Annotated[
    str | None, typer.Option(metavar="X", help="Say how many visitors this lift will need: 0.05, or 5%.")
]
Baseline = Annotated[
    str | None, typer.Option(metavar="RATE|MEAN,SD", help="For --lift: what the control is expected to give.")
]


def split(texts: list[str] | None) -> Any:
    if texts in (["free"], ["even"]):
        return texts[0]
    return options.named(options.columns(texts), "--split", _share)


def size(study: "Study", lift: str | None, baseline: str | None) -> str:
    if lift is None:
        raise typer.BadParameter("--baseline goes with --lift.")
    try:
        share, expected = _share(lift), baseline and [_share(part) for part in baseline.split(",")]
    except ValueError:
        raise typer.BadParameter("--lift and --baseline take numbers, such as 0.05 or 5%.") from None
    needed = study.visitors_needed(share, expected or None)
    return (
        f"A lift of {100 * share:.6g}% needs about {needed:,} visitors in all: "
        "by then, at least 4 tests in 5 have shown it.\n"
    )


def _share(text: str) -> float:
    return float(text.strip()[:-1]) / 100 if text.strip().endswith("%") else float(text)

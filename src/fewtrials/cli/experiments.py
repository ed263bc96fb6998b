"""The options and checks that `design` and `fit` share."""

from pathlib import Path
from typing import Annotated

import typer

from fewtrials.errors import InputError

Block = Annotated[
    str | None, typer.Option(metavar="COL", help="The column of blocks, if it is not headed block.")
]
Plot = Annotated[
    str | None, typer.Option(metavar="COL", help="The column of plots, if it is not headed plot.")
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a page with charts.", readable=False)
]


def require_apart(inputs: list[Path | None], outputs: dict[str, Path | None]) -> None:
    taken = {path.resolve(): "an input" for path in inputs if path}
    for option, path in outputs.items():
        if path is not None and path.resolve() in taken:
            raise InputError(
                f"{path} is also {taken[path.resolve()]}, and would be lost. "
                f"Choose another name for {option}."
            )
        taken |= {path.resolve(): f"the file of {option}"} if path else {}


def require_report(path: Path | None, kind: str, force: bool) -> None:
    """Before any work is done, or any other file written."""
    if path is not None:
        from fewtrials.report.page import require_page_writable

        require_page_writable(path, kind, overwrite=force)

"""`fewtrials serve`: studies in a browser, and studies and bandits over HTTP."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewtrials.errors import FewtrialsError


def serve(
    folder: Annotated[
        Path,
        Argument(metavar="FOLDER", help="Holds the studies, the token and the database.", readable=False),
    ],
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A further name by which browsers reach this machine.")
    ] = None,
    workers: Annotated[int, Option(metavar="N", min=1, max=64, help="Processes.")] = 1,
    database: Annotated[
        str | None,
        Option(
            metavar="URL", envvar="FEWTRIALS_DATABASE", help="postgresql://...; SQLite in FOLDER if left out."
        ),
    ] = None,
) -> None:
    """Serve a folder's studies to a browser, and studies and bandits over HTTP."""
    try:
        from fewtrials.service.server import run_server
    except ModuleNotFoundError as error:
        raise FewtrialsError(
            f"Serving needs {error.name}. Install the serve extra: in a clone, pip install '.[serve]'."
        ) from None
    run_server(folder, host, port, workers, database, allow_host or ())

"""Starting the service: the folder, the token and the database once, and then the workers."""

import gc
import json
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from fewtrials.atomic import as_path, explaining_writes
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.service.app import create_app
from fewtrials.service.hosts import Hosts
from fewtrials.service.metrics import SHARED_FOLDER
from fewtrials.service.sessions import Sessions
from fewtrials.service.token_file import find_token
from fewtrials.store.log_database import LogDatabase
from fewtrials.threads import one_blas_thread

# How workers are told, since a command line is open to other users.
FOLDER_VARIABLE, DATABASE_VARIABLE = "FEWTRIALS_FOLDER", "FEWTRIALS_DATABASE"
HOSTS_VARIABLE = "FEWTRIALS_HOSTS"  # the address listened on, and then the names allowed


def run_server(
    folder: Path, host: str, port: int, workers: int, database: str | None, allowed: Sequence[str] = ()
) -> None:
    """Until it is interrupted or terminated."""
    folder, port = as_path(folder).absolute(), _free_port(host, port)
    place, label = _prepare(folder, database)
    os.environ[FOLDER_VARIABLE], os.environ[DATABASE_VARIABLE] = str(folder), database or ""
    os.environ[HOSTS_VARIABLE] = json.dumps([host, allowed])
    address, shown = (f"[{name}]" if ":" in name else name for name in (host, Hosts(host).shown))
    print(
        f"Serving on http://{address}:{port}, from {label}. The token is in {place}.\n"
        f"To use the studies in a browser, open this link. It signs in whoever has it:\n"
        f"http://{shown}:{port}{Sessions(find_token(folder)[0]).link}",
        file=sys.stderr,
        flush=True,
    )
    with ExitStack() as stack:
        if workers > 1:
            os.environ[SHARED_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory(prefix="fewtrials-"))
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            log_level="warning",
            access_log=False,  # the decision log has more, and a mistaken URL could hold the token
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=10,
        )


def _free_port(host: str, port: int) -> int:
    if not host:
        raise InputError("--host is empty. To listen on every address, give 0.0.0.0.")
    try:
        with socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ) as probe:
            return int(probe.getsockname()[1])
    except (OSError, TypeError) as error:
        raise FewtrialsError(f"Cannot listen on {host}, port {port}: {error}. Choose another.") from None


def _prepare(folder: Path, url: str | None) -> tuple[str, str]:
    """Where the token is, and the log. What is made here is for its owner alone."""
    mask = os.umask(0o077)
    try:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Name a folder for the service to keep its files in.")
        with explaining_writes(folder):
            folder.mkdir(parents=True, exist_ok=True)
        _, place = find_token(folder)
        database = LogDatabase.open(folder, url)
        database.close()
    finally:
        os.umask(mask)
    return place, database.label


def worker_app() -> FastAPI:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    one_blas_thread.__enter__()  # for good: the process is ours, and each change of the limit takes time
    if (parent := multiprocessing.parent_process()) is not None:
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    folder = Path(os.environ[FOLDER_VARIABLE])
    database = LogDatabase.connect(folder, os.environ[DATABASE_VARIABLE] or None)
    app = create_app(database, find_token(folder)[0], folder, Hosts(*json.loads(os.environ[HOSTS_VARIABLE])))
    # Requests that wait for a commit outlive the usual threshold, and the collector would walk them in vain.
    gc.freeze()
    gc.set_threshold(50_000)
    return app


def _stop_after(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker that outlived a killed server would keep its port from the next one."""
    parent.join()
    signal.raise_signal(signal.SIGTERM)

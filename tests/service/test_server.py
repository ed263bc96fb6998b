"""The command itself, as a process on loopback."""

import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.service_harness import Server, free_port
from benchmarks.service_kills import audit, kill_under_load

GUIDE = Path(__file__).parents[2] / "docs/guides/web-service.md"


def test_kills_under_load_lose_nothing(tmp_path, url):
    with Server(tmp_path, url, workers=2) as server:
        audit(server, kill_under_load(server, kills=2, pause=0.2, wait=0.5), looks=4)


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("bash")), reason="needs curl and bash")
def test_the_guide_runs(tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", GUIDE.read_text(), re.DOTALL | re.MULTILINE)
    script = "\n".join(block for block in blocks if "pip install" not in block and "postgresql:" not in block)
    command = tmp_path / "fewtrials"
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m fewtrials "$@"\n')
    command.chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FEWTRIALS_")}
    with subprocess.Popen(
        ["bash", "-e", "-c", script.replace("8000", str(free_port()))],
        cwd=tmp_path,
        env=environment | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            printed = shell.communicate(timeout=120)[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, printed
    assert '"choices":301' in printed
    assert printed.count("The policy would earn") == 2
    assert (tmp_path / "bandits/token").read_text().strip() not in printed
    assert {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "bandits").iterdir()} == {0o600}


def test_a_server_that_cannot_start_says_why(run):
    Path("file").touch()
    Path("damaged").mkdir()
    Path("damaged/bandits.db").write_text("arm,reward\n" * 20)
    nobody = f"postgresql://me:secret@127.0.0.1:{free_port()}/shop"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for line, message in [
            (f"here --port {taken.getsockname()[1]}", "Cannot listen"),
            ("file --port 0", "is a file"),
            ("damaged --port 0", "not a database"),
            ("here --port 0 --database mysql://me:secret@127.0.0.1/shop", "postgresql://"),
            (f"here --port 0 --database {nobody}", "Cannot use the PostgreSQL database shop"),
        ]:
            error = run(f"serve {line}", status=1).err
            assert (message in error, "secret" in error) == (True, False)

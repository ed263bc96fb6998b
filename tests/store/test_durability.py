"""The real command, in forked processes that are killed, that compete, and whose disk fills."""

import os
import random
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from fewtrials import Study
from fewtrials.cli.main import main

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="forks a warm process"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
STUDY = Path("a.study")
ROLLBACK = Path("a.study-journal")
ROWS = 40


@pytest.fixture(autouse=True)
def _warm_study(run):
    run(f"init {STUDY} a=x,y,z --maximize out --sigma 1 --seed 0")
    run(f"add {STUDY} {sheet('first')}")
    run(f"next {STUDY} -n 2")


def sheet(name):
    rows = (f"{name}-{row},{'xyz'[row % 3]},{row}\n" for row in range(ROWS))
    Path(f"{name}.csv").write_text("run,a,out\n" + "".join(rows))
    return f"{name}.csv"


def start(*lines, prepare=lambda: None):
    """Runs command lines in a child, which exits with the status of the first that fails."""
    if child := os.fork():
        return child
    status = 99
    try:
        prepare()
        for line in lines:
            with pytest.raises(SystemExit) as stop:
                main(line.split())
            if status := stop.value.code or 0:
                break
    finally:
        os._exit(status)


def finish(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def recorded():
    columns = Study.open(STUDY).export_columns()
    return dict(zip(columns["run"], columns["out"], strict=True))


def kill_at_some_moment(child, rng, lifetime):
    """Half of the kills are spread over the command's life, and half are aimed inside its commit."""
    if rng.random() < 0.5:
        time.sleep(rng.uniform(0, 1.2 * lifetime))
    else:
        while not ROLLBACK.exists() and not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            time.sleep(1e-5)
        time.sleep(rng.expovariate(2000))
    os.kill(child, signal.SIGKILL)
    return finish(child)


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="watches the child without reaping it")
def test_a_killed_command_leaves_all_of_its_work_or_none():
    rng, clean, began = random.Random(0), STUDY.read_bytes(), time.monotonic()
    assert finish(start(f"add {STUDY} {sheet('timed')}")) == 0
    lifetime, before, interrupted = time.monotonic() - began, recorded(), 0
    for trial in range(100):
        if trial % 10 == 0:  # ten crashes in a row on one file, and then a short history again
            ROLLBACK.unlink(missing_ok=True)
            STUDY.write_bytes(clean)
            before = recorded()
        plan = Path(f"plan{trial}.csv")
        line = f"add {STUDY} {sheet(f's{trial}')}" if trial % 2 else f"next {STUDY} -n {ROWS} -o {plan}"
        status = kill_at_some_moment(start(line), rng, lifetime)
        after = recorded()
        assert status in (0, -signal.SIGKILL)
        assert before.items() <= after.items()
        news = [after[run] for run in after if run not in before]
        whole = list(range(ROWS)) if trial % 2 else [None] * ROWS
        assert news == whole or (not news and status != 0 and not plan.exists())
        assert not plan.exists() or len(plan.read_text().splitlines()) == ROWS + 1
        before, interrupted = after, interrupted + (not news)
        # A rollback file that was cut before its header is ignored by SQLite, and would spoil the next aim.
        ROLLBACK.unlink(missing_ok=True)
    assert interrupted


def test_eight_processes_adding_at_once_lose_and_double_nothing():
    before, shared = Study.open(STUDY).best().observations, sheet("shared")
    children = [
        start(
            *(f"add {STUDY} {file}" for file in (sheet(f"a{n}"), shared, sheet(f"b{n}"))),
            f"next {STUDY} -n 3",
        )
        for n in range(8)
    ]
    assert [finish(child) for child in children] == [0] * 8
    verdict = Study.open(STUDY).best()
    assert (verdict.observations - before, verdict.pending) == (17 * ROWS, 2 + 8 * 3)
    assert not ROLLBACK.exists()


@pytest.mark.parametrize(
    "line", ["add a.study big.csv", "init b.study a=x,y --maximize out", "export a.study -o out.xlsx"]
)
def test_a_full_disk(line, monkeypatch):
    import resource

    def fill_the_disk():
        monkeypatch.setattr("sys.stderr", open("message", "w", buffering=1))  # noqa: SIM115
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    Path("big.csv").write_text("a,out\n" + "".join(f"x,{n}\n" for n in range(2000)))
    limit = STUDY.stat().st_size + 4096 if line.startswith("add") else 1000
    before, files = recorded(), {*os.listdir(), "message"}
    assert finish(start(line, prepare=fill_the_disk)) == 1
    assert "disk is full" in Path("message").read_text()
    assert (recorded(), set(os.listdir())) == (before, files)


def test_a_read_only_study_can_be_read_but_not_changed(run):
    STUDY.chmod(0o444)
    before = STUDY.read_bytes()
    run(f"best {STUDY}")
    for line in (f"add {STUDY} {sheet('more')}", f"next {STUDY} -n 2"):
        assert "read-only" in run(line, status=1).err
    assert STUDY.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"a,out\nx,1\n" * 100, "database"])
def test_a_file_that_is_not_a_study(run, content):
    other = Path("other")
    if content == "database":
        with closing(sqlite3.connect(other)) as connection:
            connection.execute("CREATE TABLE entries (sequence)")
    else:
        other.write_bytes(content)
    before = other.read_bytes()
    assert "not a fewtrials study" in run("add other first.csv", status=1).err
    assert "already exists" in run("init other a=x,y --maximize out", status=1).err
    assert other.read_bytes() == before


def test_a_study_from_a_newer_release(run):
    with closing(sqlite3.connect(STUDY)) as connection:
        connection.execute("PRAGMA user_version = 3")
    assert "newer release" in run(f"best {STUDY}", status=1).err


@pytest.mark.parametrize("command", ["next", "export", "report"])
def test_no_command_overwrites_a_study_or_results(run, command):
    before = STUDY.read_bytes(), Path(sheet("unadded")).read_bytes()
    assert "never overwritten" in run(f"{command} {STUDY} -o {STUDY} --force", status=1).err
    assert "--force" in run(f"{command} {STUDY} -o unadded.csv", status=1).err
    assert (STUDY.read_bytes(), Path("unadded.csv").read_bytes()) == before

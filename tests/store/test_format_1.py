"""Studies of each kind, frozen at format version 1, beside what they held. Never regenerate them."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import fewtrials as ft

FROZEN = Path(__file__).with_name("format_1")
KINDS = ["auto", "named", "bounded", "earn", "rate", "named_rate"]


@pytest.mark.parametrize("kind", KINDS)
def test_opens_whole_and_goes_on_to_the_right_verdict(kind, tmp_path):
    study = ft.Study.open(shutil.copy(FROZEN / f"{kind}.study", tmp_path))
    assert study.export_columns() == json.loads((FROZEN / f"{kind}.json").read_text())

    rng, settings = np.random.default_rng(1), study.settings
    record = study.export()
    sheet = record[record["y"].isna()]
    assert len(sheet)
    for day in range(7, 47):
        good, low = (sheet["v"] == "007").to_numpy(), (sheet["t"] == 6).to_numpy()
        if settings.rate:
            outcomes = rng.binomial(sheet["n"], 0.03 + 0.03 * good * low)
        else:
            outcomes = rng.normal(20 + 4 * settings.sign * good - sheet["t"].astype(float))
        study.add(sheet.assign(y=outcomes, day=f"day {day}"))
        if study.best().settled:
            break
        sheet = study.next(50_000 if settings.rate else 100)
    assert study.best().settled
    assert study.best().leader == {"v": "007", "t": 7.5 if settings.minimize else 6}


def version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("kind", KINDS)
def test_reading_changes_nothing_and_the_first_write_upgrades(kind, tmp_path):
    path = Path(shutil.copy(FROZEN / f"{kind}.study", tmp_path))
    path.chmod(0o444)
    reader, writer = ft.Study.open(path), ft.Study.open(path)
    before = reader.best().to_dict()
    ft.write_report(reader, tmp_path / "report.html")
    with pytest.raises(ft.FewtrialsError, match="read-only"):
        writer.cancel()
    assert path.read_bytes() == (FROZEN / f"{kind}.study").read_bytes()

    path.chmod(0o644)
    writer.cancel()
    assert version(path) == 2
    for study in (reader, ft.Study.open(path)):
        assert (study.best().ranking["estimate"][0], study.best().pending) == (before["estimate"], 0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("statement", ["ALTER", "CREATE", "PRAGMA user_version =", "INSERT", "COMMIT"])
def test_a_kill_during_the_upgrade_leaves_the_study_whole(statement, tmp_path):
    path, connect = shutil.copy(FROZEN / "named.study", tmp_path), sqlite3.connect

    def doomed(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the file
        connection.set_trace_callback(lambda sql: sql.startswith(statement) and os.kill(os.getpid(), 9))
        return connection

    if not (child := os.fork()):
        try:
            sqlite3.connect = doomed
            ft.Study.open(path).cancel()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -9
    study = ft.Study.open(path)
    assert (study.export_columns(), version(path)) == (json.loads((FROZEN / "named.json").read_text()), 1)
    study.cancel()
    assert version(path) == 2

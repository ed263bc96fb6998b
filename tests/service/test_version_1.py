"""The files log_v1* are frozen: a later release must open them whole, and never regenerates them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from fewtrials.store.log_database import LogDatabase
from fewtrials.store.log_tables import FORMAT, METADATA, SNAPSHOTS

FROZEN = Path(__file__).with_name("log_v1.db")
MODELS = FROZEN.with_name("log_v1_models.db")


def restore(site, frozen=FROZEN):
    copy = shutil.copyfile(frozen, site.folder / "bandits.db")
    if site.url is None:
        return
    source, target = create_engine(f"sqlite:///{copy}"), LogDatabase.open(site.folder, site.url)
    with source.connect() as reader, target.writing() as writer:
        for table in set(METADATA.tables.values()) - {FORMAT}:
            if rows := [dict(row) for row in reader.execute(table.select()).mappings()]:
                writer.execute(table.insert(), rows)
    source.dispose()
    target.close()


@pytest.mark.parametrize("snapshot", [None, b"{", b"[]"], ids=["snapshot", "damaged", "foreign"])
def test_a_log_of_version_1_goes_on(site, snapshot):
    """Choice n was of arm n % 3. Only the offer was rewarded, and the default became -1 after 12 choices."""
    restore(site)
    if snapshot:
        database = LogDatabase.open(site.folder, site.url)
        with database.writing() as connection:
            connection.execute(SNAPSHOTS.update().values(policy=snapshot))
        database.close()
    site.time += 120
    api = site.worker()
    state = api.state()
    assert (state["arms"], state["retired_arms"], state["floor"]) == (["plain", "offer"], [7], 0.05)
    assert [state[key] for key in ("choices", "rewards", "open", "learned")] == [15, 5, 1, 14]
    assert state["estimates"]["offer"] == pytest.approx(1.5, abs=0.1)
    assert api.choose({"user": "ann"}) == {"id": "open", "arm": "offer", "probability": 1}
    api.reward("alias", 9)
    log = api.log()
    assert log.reward.tolist() == [0, 2, 0, 0, 1, 0, 0, 2, 0, 0, 1, 0, -1, 2, 9]
    assert log.channel[:2].tolist() == ["web", "app"]
    site.time += 60
    assert api.state()["learned"] == 15


@pytest.mark.parametrize("snapshots", [True, False])
def test_every_kind_of_bandit_opens_as_it_was(site, snapshots):
    """Logistic; changed to LinUCB with a half-life; retired; and one whose purge was cut short."""
    restore(site, MODELS)
    if not snapshots:
        with closing(LogDatabase.open(site.folder, site.url)) as database, database.writing() as connection:
            assert connection.execute(SNAPSHOTS.delete()).rowcount == 2
    expected = json.loads(MODELS.with_suffix(".json").read_text())
    site.time = expected["time"]
    api = site.worker()
    assert api.get("/v1/bandits").json() == list(expected["bandits"])
    for name, before in expected["bandits"].items():
        state = api.get(f"/v1/bandits/{name}").json()
        for field in ("shares", "estimates"):
            assert state.pop(field) == pytest.approx(before["state"].pop(field), abs=1e-3)
        assert state == before["state"]
        assert api.get(f"/v1/bandits/{name}/log").text == before["log"]


@pytest.mark.parametrize("frozen", [FROZEN, MODELS], ids=lambda path: path.stem)
def test_its_tables_are_those_that_this_release_makes(tmp_path, frozen):
    """If this fails, the tables have changed and need a new version."""

    def tables(path):
        with closing(sqlite3.connect(path)) as database:
            return set(database.execute("SELECT name, sql FROM sqlite_master"))

    LogDatabase.open(tmp_path, None).close()
    assert tables(shutil.copyfile(frozen, tmp_path / "frozen.db")) == tables(tmp_path / "bandits.db")

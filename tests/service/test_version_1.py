"""log_v1.db is frozen: a later release must open it whole, and never regenerates it."""

import shutil
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from fewtrials.store.log_database import LogDatabase
from fewtrials.store.log_tables import FORMAT, METADATA, SNAPSHOTS

FROZEN = Path(__file__).with_name("log_v1.db")


def restore(site):
    copy = shutil.copyfile(FROZEN, site.folder / "bandits.db")
    if site.url is None:
        return
    source, target = create_engine(f"sqlite:///{copy}"), LogDatabase.open(site.folder, site.url)
    with source.connect() as reader, target.writing() as writer:
        for table in set(METADATA.tables.values()) - {FORMAT}:
            writer.execute(table.insert(), [dict(row) for row in reader.execute(table.select()).mappings()])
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

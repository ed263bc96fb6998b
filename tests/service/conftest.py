import io
import itertools
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from benchmarks.service_harness import POSTGRES, TOKEN, throwaway_database
from fewtrials.service.app import create_app
from fewtrials.service.hosts import Hosts
from fewtrials.store.log_database import LogDatabase


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    if request.param == "postgres" and not POSTGRES:
        pytest.skip(
            "needs PostgreSQL: set FEWTRIALS_TEST_POSTGRES to its URL, or run under .ci/with-postgres"
        )
    with throwaway_database(request.param) as url:
        yield url


class Worker(TestClient):
    """One worker in this process, with calls for the bandit b."""

    def call(self, method, suffix="", body=None, status=200):
        reply = self.request(method, f"/v1/bandits/b{suffix}", json=body)
        assert reply.status_code == status, reply.text
        return reply.json() if status == 200 else reply.json()["detail"]

    def set(self, status=200, **settings):
        return self.call("PUT", "", settings, status)

    def choose(self, body=None, status=200):
        return self.call("POST", "/choose", body, status)

    def reward(self, key, value, status=200):
        return self.call("POST", "/reward", {"id": key, "reward": value}, status)

    def state(self):
        return self.call("GET")

    def log(self):
        return pd.read_csv(io.StringIO(self.get("/v1/bandits/b/log").text))


class Site:
    """Workers on one database, whose clock the test moves."""

    def __init__(self, folder, url, stack):
        self.folder, self.url, self.time, self._stack = folder, url, 1.8e9, stack

    def worker(self):
        database = LogDatabase.open(self.folder, self.url)
        database.now = lambda _: self.time
        worker = Worker(
            create_app(database, TOKEN, self.folder, Hosts(allowed=["testserver"])),
            headers={"Authorization": f"Bearer {TOKEN}"},
        )
        worker.database = database
        return self._stack.enter_context(worker)


@pytest.fixture
def site(tmp_path, url, monkeypatch):
    seeds = itertools.count()
    monkeypatch.setattr("fewtrials.service.bandits.default_rng", lambda: np.random.default_rng(next(seeds)))
    with ExitStack() as stack:
        yield Site(tmp_path, url, stack)


@pytest.fixture
def api(site):
    worker = site.worker()
    worker.set(arms=["plain", "offer", "video"], wait=60)
    return worker


@pytest.fixture
def local(tmp_path):
    """For what does not depend on the database."""
    with ExitStack() as stack:
        worker = Site(tmp_path, None, stack).worker()
        worker.set(arms=["plain", "offer", "video"], model="logistic")
        yield worker

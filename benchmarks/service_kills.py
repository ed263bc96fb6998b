"""Kill a server of two workers again and again under load, and then audit its log.

python -m benchmarks.service_kills [--kills N]

Every third kill is of the whole server, and the others of one worker. All are by SIGKILL, to processes that
this started. PostgreSQL joins in if FEWTRIALS_TEST_POSTGRES names one, as under .ci/with-postgres.
"""

import argparse
import io
import itertools
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pandas as pd

import fewtrials as ft
from benchmarks.service_harness import POSTGRES, Server, throwaway_database

PATH, ARMS, CLIENTS = "/v1/bandits/kills", ["plain", "offer", "video"], 4
MAX_ROUNDS, MAX_TRIES = 200_000, 1500


class Visitors:
    """Each reward is a number of its own, so one that lands on another choice shows."""

    def __init__(self, server):
        self._server, self.stopping = server, threading.Event()
        self.choices, self.rewards, self.retries = {}, {}, itertools.count()

    def send(self, client, verb, body):
        for _ in range(MAX_TRIES):
            with suppress(httpx.TransportError):
                if (reply := client.post(f"{PATH}/{verb}", json=body)).status_code != 503:
                    return reply
            next(self.retries)
            time.sleep(0.04)
        raise RuntimeError("The server did not come back.")

    def wait_for_more(self):
        enough = len(self.rewards) + 50
        wait_until(lambda: len(self.rewards) > enough)

    def run(self, seed):
        rng = np.random.default_rng(seed)
        with self._server.connect() as client:
            for turn in range(MAX_ROUNDS):
                if self.stopping.is_set():
                    return
                contexts = [
                    {"x": rng.normal(), "channel": f"c{rng.integers(4)}"} for _ in range(rng.integers(1, 9))
                ]
                asked = [
                    {"id": f"{seed}-{turn}-{place}", "context": row} for place, row in enumerate(contexts)
                ]
                made = self.send(client, "choose", asked).raise_for_status().json()
                self.choices |= {
                    one["id"]: (one["arm"], one["probability"], row["x"])
                    for one, row in zip(made, contexts, strict=True)
                }
                rewards = {
                    one["id"]: rng.normal(row["x"] * ARMS.index(one["arm"]))
                    for one, row in zip(made[1:], contexts[1:], strict=True)
                }
                reply = self.send(
                    client, "reward", [{"id": key, "reward": value} for key, value in rewards.items()]
                )
                if reply.is_success:
                    self.rewards |= rewards
                else:
                    assert "is closed" in reply.text, reply.text  # the wait ended while the server was down


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return found


def kill_under_load(server, kills, pause, wait):
    server.client.put(PATH, json={"arms": ARMS, "wait": wait}).raise_for_status()
    visitors, rng = Visitors(server), np.random.default_rng(0)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(visitors.run, seed) for seed in range(CLIENTS)]
        try:
            for kill in range(kills + 1):
                visitors.wait_for_more()
                time.sleep(pause * rng.random())
                if kill == kills:
                    break
                if kill % 3 == 0:
                    server.kill()
                    server.start()
                else:
                    wait_until(server.busy_workers)[-1].kill()
        finally:
            visitors.stopping.set()
    for client in clients:
        client.result()
    return visitors


def audit(server, visitors, looks):
    """Raises at the first thing that is lost, doubled or miscredited, or if workers disagree."""
    wait_until(lambda: _get(server, "").json()["open"] == 0)
    log = pd.read_csv(
        io.StringIO(_get(server, "/log").text),
        converters=dict.fromkeys(("probability", "reward", "x"), float),
    )
    assert log.id.is_unique
    assert (
        dict(zip(log.id, zip(log.arm, log.probability, log.x, strict=True), strict=True)) == visitors.choices
    )
    assert log.reward.tolist() == [visitors.rewards.get(key, 0.0) for key in log.id]
    reference, contexts = ft.Thompson(ARMS), log[["x", "channel"]]
    reference.inform(log.reward, arms=log.arm, contexts=contexts)
    states = [_get(server, "").json() for _ in range(looks)]
    assert all(state == states[0] for state in states)
    assert (states[0]["learned"], states[0]["rewards"]) == (len(log), len(visitors.rewards))
    served, expected = ft.Thompson.from_dict(_get(server, "/policy").json()).estimate(), reference.estimate()
    order = [served.features.index(feature) for feature in expected.features]
    np.testing.assert_allclose(served.theta[:, order], expected.theta, atol=1e-8)
    np.testing.assert_allclose(served.intercept, expected.intercept, atol=1e-8)


def _get(server, suffix):
    with server.connect() as client:  # a new connection, which either worker may take
        return client.get(PATH + suffix).raise_for_status()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    given = parser.parse_args()
    for kind in ["sqlite", "postgres"] if POSTGRES else ["sqlite"]:
        with (
            tempfile.TemporaryDirectory() as folder,
            throwaway_database(kind) as url,
            Server(folder, url, workers=2) as server,
        ):
            visitors = kill_under_load(server, given.kills, pause=1.5, wait=5)
            audit(server, visitors, looks=40)
            print(
                f"{kind}: {given.kills} kills, {len(visitors.choices):,} choices, "
                f"{len(visitors.rewards):,} rewards, "
                f"{next(visitors.retries):,} retries; none lost, doubled or miscredited, and the workers "
                "agree",
                flush=True,
            )


if __name__ == "__main__":
    main()

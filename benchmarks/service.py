"""The service's rate, latency and restart, on servers that this starts on loopback.

python -m benchmarks.service {load,restart} [--seconds S] [--workers N]

PostgreSQL joins in if FEWTRIALS_TEST_POSTGRES names one, as under .ci/with-postgres.
"""

import argparse
import asyncio
import itertools
import json
import re
import tempfile
import time

import numpy as np
import psutil
import uvloop
from fastapi import FastAPI, Response

from benchmarks.service_harness import POSTGRES, TOKEN, Server, throwaway_database

CONNECTIONS, ARMS, FEATURES = 64, [f"arm {number}" for number in range(10)], 20
PATH = "/v1/bandits/load"
DATABASES = ["sqlite", "postgres"] if POSTGRES else ["sqlite"]

empty = FastAPI()


@empty.get("/health")
@empty.post("/v1/bandits/{name}/choose")
async def nothing() -> Response:
    """It does not even read the body."""
    return Response(b"{}", media_type="application/json")


def bodies(count, rng):
    return [
        {"context": {f"x{j}": x for j, x in enumerate(row)}}
        for row in rng.standard_normal((count, FEATURES)).round(6).tolist()
    ]


def requests(size):
    rng = np.random.default_rng(size)
    texts = [json.dumps(bodies(size, rng) if size > 1 else bodies(1, rng)[0]) for _ in range(50)]
    head = f"POST {PATH}/choose HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
    return itertools.cycle([f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode() for text in texts])


async def drive(port, size, seconds, connections=CONNECTIONS, rate=None, most=10**7):
    """Each request's seconds. At a `rate` they count from when it was due, so that a stall is not hidden."""
    sent, waits, start, turns = requests(size), [], time.perf_counter(), iter(range(most))

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for turn in turns:
            due = start + turn / rate if rate else time.perf_counter()
            if due > start + seconds:
                break
            if rate:
                await asyncio.sleep(due - time.perf_counter())
            writer.write(next(sent))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.startswith(b"HTTP/1.1 200"), body
            waits.append(time.perf_counter() - due)
        writer.close()

    await asyncio.gather(*(connection() for _ in range(connections)))
    return np.array(waits), time.perf_counter() - start


def rates(server, size, seconds, **options):
    """Choices for each second of the clock, and of the server's CPU."""
    before = server.cpu_seconds()
    waits, elapsed = uvloop.run(drive(server.port, size, seconds, **options))
    return size * len(waits) / elapsed, size * len(waits) / (server.cpu_seconds() - before)


def train(server):
    """So that each choice is Thompson's. From then on, choices close and are learned from during the load."""
    rng = np.random.default_rng(0)
    server.client.put(PATH, json={"arms": ARMS}).raise_for_status()
    choices = server.client.post(f"{PATH}/choose", json=bodies(1000, rng)).json()
    rewards = [{"id": choice["id"], "reward": rng.random() < 0.3} for choice in choices]
    server.client.post(f"{PATH}/reward", json=rewards).raise_for_status()
    server.client.put(PATH, json={"wait": 1}).raise_for_status()
    time.sleep(1.3)


def load(given):
    command = ["uvicorn", "benchmarks.service:empty", "--no-access-log", "--log-level", "warning"]
    print("| Database | Empty endpoint | Choices | Ratio | 99th percentile at half that | In lists of 100 |")
    print("|---|---|---|---|---|---|")
    for kind in DATABASES:
        with (
            tempfile.TemporaryDirectory() as folder,
            throwaway_database(kind) as url,
            Server(command=[*command, "--no-proxy-headers", "--no-server-header"]) as bare,
            Server(folder, url, given.workers) as server,
        ):
            train(server)
            idle, single = rates(bare, 1, given.seconds), rates(server, 1, given.seconds)
            waits, _ = uvloop.run(drive(server.port, 1, given.seconds, rate=single[0] / 2))
            lists = rates(server, 100, given.seconds, connections=16)
            cells = [f"{wall:,.0f} ({cpu:,.0f})" for wall, cpu in (idle, single, lists)]
            ratio = f"{single[0] / idle[0]:.2f} ({single[1] / idle[1]:.2f})"
            slowest = f"{1000 * np.quantile(waits, 0.99):.0f} ms"
            print("", kind, *cells[:2], ratio, slowest, cells[2], "", sep=" | ", flush=True)


def restart(given):
    for kind in DATABASES:
        with (
            tempfile.TemporaryDirectory() as folder,
            throwaway_database(kind) as url,
            Server(folder, url) as server,
        ):
            train(server)
            memory = []
            for _ in range(5):
                uvloop.run(drive(server.port, 100, 300, connections=16, most=2000))
                memory.append(psutil.Process(server.process.pid).memory_info().rss // 2**20)
            server.kill()
            start = time.perf_counter()
            server.start().client.post(f"{PATH}/choose", json={}).raise_for_status()
            seconds, state = time.perf_counter() - start, server.client.get(PATH).json()
            print(
                f"{kind}: MB after each 200,000 choices {memory}; first choice {seconds:.1f} s after a kill,",
                end=" ",
            )
            print(f"having learned {state['learned']:,} of {state['choices']:,}", flush=True)


def main():
    parts = {part.__name__: part for part in (load, restart)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--workers", type=int, default=1)
    given = parser.parse_args()
    parts[given.part](given)


if __name__ == "__main__":
    main()

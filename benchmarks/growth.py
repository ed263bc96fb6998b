"""CPU seconds of tests, proofs, online policies, `evaluate` and the service, from small inputs to huge ones.

python -m benchmarks.growth [CASE [ARGUMENT]...]
"""

import json
import resource
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import fewtrials as ft
from benchmarks.service_harness import Server

CASES = {}
rng = np.random.default_rng(0)


def case(*sizes):
    return lambda function: CASES.setdefault(function.__name__, (function, sizes))[0]


@contextmanager
def step(name, clock=time.process_time):
    start = clock()
    yield
    print(f"{name} {clock() - start:.2f}", end="; ", flush=True)


def names(count, prefix="v"):
    return np.array([f"{prefix}{number}" for number in range(count)], object)


def looks(study, table):
    if table is not None:
        with step("add"):
            study.add(table)
    with step("best"):
        verdict = study.best()
    with step("json"):
        size = len(json.dumps(verdict.to_dict()))
    print(f"{size / 1e6:.1f} MB", end="; ")
    with step("next"):
        study.next()
    with tempfile.TemporaryDirectory() as folder, step("report"):
        ft.write_report(study, Path(folder, "report.html"))


@case((2, 14), (30, 1000), (300, 1000), (3000, 100), (2, 100_000))
def periods(arms, days):
    """Daily counts against a control, with a guardrail."""
    variants, rows = names(arms), arms * days
    table = {"v": np.tile(variants, days), "day": np.repeat(np.arange(days), arms), "n": 1000}
    table |= {name: rng.binomial(1000, 0.05, rows) for name in ("orders", "errors")}
    options = {"rate": ("orders", "n"), "block": "day", "require": "errors <= control + 0.01"}
    looks(ft.Study({"v": list(variants)}, control="v0", seed=0, **options), pd.DataFrame(table))


@case((2, 10_000), (4, 500_000), (4, 5_000_000), (200, 5_000_000))
def units(arms, rows):
    """A row for each user, with a covariate and two guardrails."""
    variants, history = names(arms), rng.exponential(size=rows)
    table = {"v": variants[rng.integers(arms, size=rows)], "user": np.arange(rows), "history": history}
    table |= {"day": np.arange(rows) * 28 // rows, "spent": history * rng.exponential(size=rows)}
    table |= {"latency": rng.lognormal(size=rows), "kept": (rng.random(rows) < 0.4) * 1}
    options = {"maximize": "spent", "unit": "user", "block": "day", "covariate": "history"}
    options |= {"require": ["latency <= 1.05 * control", "kept >= control - 0.01"]}
    looks(ft.Study({"v": list(variants)}, control="v0", seed=0, **options), pd.DataFrame(table))


@case((5, 500, 0.02), (4, 100_000, 0.002), (50, 10_000, 0.01), (300, 10_000, 0.01), (3000, 1000, 0.01))
def examples(variants, size, within):
    """A whole proof on shared examples, and then a verdict on the full table."""
    scores = rng.random((variants, size)) < rng.uniform(0.6, 0.7, (variants, 1))
    levels = {"v": range(variants), "e": range(size)}
    options = {"maximize": "y", "across": "e", "model": "independent", "within": within, "seed": 0}
    with step("run"):
        verdict = (study := ft.Study(levels, **options)).run(lambda row: scores[row["v"], row["e"]])
    print(f"{verdict.observations:,} gradings", end="; ")
    looks(study, None)
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    looks(ft.Study(levels, **options), pd.DataFrame({"v": rows, "e": columns, "y": scores.ravel() * 1}))


@case((3, 3, "main"), (4, 8, "main"), (4, 8, "interactions"), (5, 10, "main"), (2, 70, "independent"))
def named(factors, levels, model):
    """Five rounds of a proof under a named model."""
    space = {f"f{factor}": list(names(levels)) for factor in range(factors)}
    effects = {name: dict(zip(space[name], rng.normal(size=levels), strict=True)) for name in space}
    with tempfile.TemporaryDirectory() as folder:
        with step("init"):
            study = ft.Study(space, maximize="y", model=model, within=0.1, seed=0, path=f"{folder}/s")
        with step("rounds"):
            for _ in range(5):
                sheet = study.next()
                study.add(sheet.assign(y=rng.normal(sum(sheet[name].map(effects[name]) for name in space))))
        print(f"{Path(folder, 's').stat().st_size / 1e6:.1f} MB on disk", end="; ")
        looks(ft.Study.open(f"{folder}/s"), None)


def contexts(rows, categories):
    """Two numbers, one of them often missing, and three columns of categories."""
    table = {
        "visits": rng.poisson(3, rows),
        "age": np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
    }
    return pd.DataFrame(table | {x: names(categories, x)[rng.integers(categories, size=rows)] for x in "abc"})


@case((3, 3, "linear"), (30, 30, "linear"), (30, 30, "logistic"), (300, 30, "linear"), (10, 300, "logistic"))
def online(arms, categories, model, rows=20_000):
    """Named arms with a floor: 1,000 single choices with their probabilities, and then batches of 1,000."""
    policy, table = (
        ft.Thompson(list(names(arms)), model=model, floor=0.1 / arms, rng=0),
        contexts(rows, categories),
    )
    rewards = (rng.random(rows) < 0.1) * 1.0
    with step("singly"):
        for context, reward in zip(table[:1000].to_dict("records"), rewards, strict=False):
            policy.update(policy.choose(context=context, probability=True), reward)
    with step("batches"):
        for start in range(0, rows, 1000):
            choices = policy.choose_many(contexts=table[start : start + 1000], probability=True)
            policy.update_many(choices, rewards[start : start + 1000])
    with tempfile.TemporaryDirectory() as folder:
        with step("save"):
            ft.save_policy(policy, path := Path(folder, "policy.json"))
        with step("load"):
            ft.load_policy(path)
        print(f"{path.stat().st_size / 1e6:.1f} MB", end="; ")


@case((10, 3, 3), (100, 5, 5), (1000, 5, 10))
def crossed(arms, features, categories, rows=2000):
    """Arms with features, crossed with a context."""
    frame = pd.DataFrame(rng.normal(size=(arms, features)), names(arms)).add_prefix("x")
    policy, table = ft.Thompson(frame, rng=0), contexts(rows, categories)
    with step("inform"):
        policy.inform(rng.normal(size=rows), arms=rng.choice(frame.index, rows), contexts=table)
    with step("choose"):
        policy.choose_many(contexts=table)
    with step("chances"):
        policy.choose_many(contexts=table, probability=True)


@case((3, 3, 10_000), (10, 30, 300_000), (10, 30, 3_000_000), (200, 30, 300_000), (5000, 3, 300_000))
def evaluate(arms, categories, rows):
    labels, columns = names(arms), ["visits", "age", "a", "b", "c"]
    log = contexts(rows, categories).assign(arm=labels[rng.integers(arms, size=rows)], probability=1 / arms)
    log["reward"] = (rng.random(rows) < 0.1) * 1
    policy, first = ft.Thompson(list(labels), floor=0.1 / arms, rng=0), log[:10_000]
    policy.inform(first["reward"], arms=first["arm"], contexts=first[columns])
    with step("chances"):
        ft.evaluate(dict.fromkeys(labels, 1 / arms), log)
    with step("function"):
        ft.evaluate(lambda context: labels[context["visits"] % arms], log, context=columns)
    with step("policy"):
        ft.evaluate(policy, log)
    with tempfile.TemporaryDirectory() as folder:
        log.to_csv(path := Path(folder, "log.csv"), index=False)
        with step("command", lambda: resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime):
            line = ["fewtrials", "evaluate", path, "--policy", "uniform", "--context", ",".join(columns)]
            subprocess.run([sys.executable, "-m", *line], check=True, capture_output=True)


@case((3, 3, 10_000), (10, 30, 100_000), (10, 30, 1_000_000), (200, 30, 100_000))
def service(arms, categories, rows):
    """The server's own time: lists of 1,000 choices, then a restart on their log, and its export."""
    items = [{"context": row} for row in json.loads(contexts(1000, categories).to_json(orient="records"))]
    url, waits = "/v1/bandits/b", []

    def learn(server):
        while server.client.get(url).json().get("learned") != rows:
            time.sleep(0.2)

    with tempfile.TemporaryDirectory() as folder:
        with Server(folder) as server, step("serve", server.cpu_seconds):
            server.client.put(url, json={"arms": list(names(arms)), "wait": 2})
            for _ in range(rows // 1000):
                waits.append((reply := server.client.post(f"{url}/choose", json=items)).elapsed)
                made = reply.raise_for_status().json()
                server.client.post(f"{url}/reward", json=[{"id": x["id"], "reward": 1} for x in made[::10]])
            learn(server)
        print(f"longest wait {max(waits).total_seconds():.2f}", end="; ")
        with Server(folder) as server:
            learn(server)
            print(f"start {server.cpu_seconds():.2f}", end="; ")
            for route in ("", "/log", "/policy"):
                with step(route[1:] or "describe", server.cpu_seconds):
                    server.client.get(url + route).raise_for_status()


@case(("best-arm", 100, 10), ("best-arm", 10_000, 30), ("pair-elimination", 1000, 30), ("thompson", 1000, 30))
def simulate(policy, arms, features):
    """Five runs, with a horizon of 20,000 for an online policy."""
    rows, horizon = rng.normal(size=(arms + 1, features)), 20_000 if policy in ("thompson", "linucb") else 1e9
    with step("simulate"):
        ft.simulate(policy, rows[1:], rows[0] / features, horizon=horizon, repeats=5, seed=0, workers=1)


def argument(text):
    return json.loads(text) if text[0].isdigit() else text


def main(name=None, *arguments):
    if arguments:
        warnings.simplefilter("ignore")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers are stopped too
        print(name, *arguments, end=": ")
        CASES[name][0](*map(argument, arguments))
        print(f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")
        return
    for each in [name] if name else CASES:
        for size in CASES[each][1]:  # each in a new process, for its peak memory
            subprocess.run([sys.executable, "-m", "benchmarks.growth", each, *map(str, size)], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The default study in awkward shapes, large and ten times that: CPU seconds and peak memory of each call.

python -m benchmarks.corners [SHAPE]... [--scales 1 10] [--calls best next]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fewtrials as ft

MOST_SECONDS, MOST_BYTES = 60, 4 * 10**9
CALLS = {
    "best": "study.best().to_dict()",
    "next": "study.next_columns(96)",
    "plate": "study.next_columns(96, same=study.space.names[0])",
    "next 10,000": "study.next_columns(10_000)",
    "predict 100,000": (
        "space = study.space; rows = space.columns(space.draw(100_000, np.random.default_rng(0)));"
        "study.predicted_columns(rows)"
    ),
    "report": "ft.write_report(study, sys.argv[1] + '.html', overwrite=True)",
}
TIMED = """
import re, sys, time
import numpy as np, fewtrials as ft
study = ft.Study.open(sys.argv[1])
try:
    {call}
except ft.FewtrialsError:
    print("refused", end=" ")
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
print(f"{{time.process_time():.1f}} s, {{peak}} MB")
"""


def labels(count, factors=1, prefix="c"):
    return {f"{prefix}{place}": [f"l{level}" for level in range(count)] for place in range(factors)}


def ranges(count):
    return {f"x{place}": ft.Range(0, 100) for place in range(count)}


def table(rows):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 8)).round(3)).add_prefix("d")


def outcomes(count):
    return [f"y{place}" for place in range(count)]


# For a scale: the candidates, the number of results, and further options.
SHAPES = {
    "results": lambda k: (ranges(4) | labels(5, 2), 5_000 * k, {}),
    "grid": lambda k: (labels(6, 6), 5_000 * k, {}),
    "ranges": lambda k: (ranges(30 * k), 300, {}),
    "categories": lambda k: (labels(4, 30 * k), 300, {}),
    "levels": lambda k: (labels(3_000 * k) | ranges(2), 1_000, {}),
    "one-factor": lambda k: (labels(10_000 * k), 10_000 * k, {}),
    "table": lambda k: (table(100_000 * k), 1_000, {}),
    "plates": lambda k: (ranges(2) | labels(8, 2), 1_400 * k, {"block": "plate"}),
    "front": lambda k: (ranges(5), 300 * k, {"maximize": outcomes(3)}),
    "front-grid": lambda k: (labels(8, 5), 300 * k, {"maximize": outcomes(5)}),
    "limits": lambda k: (ranges(5), 300 * k, {"require": [f"{y} <= 1" for y in outcomes(12)[1:]]}),
    "target": lambda k: (ranges(5), 1_000 * k, {"maximize": None, "target": {"y0": 0.3}}),
    "across": lambda k: (labels(10, 3) | labels(500 * k, 1, "s"), 1_000 * k, {"across": "s0"}),
    "mixture": lambda k: (ranges(5 * k), 300, {"mixture": (list(ranges(5 * k)), 100)}),
    "conditions": lambda k: (
        ranges(10),
        300,
        {"forbid": [f"x{n % 10} + x{(3 * n + 1) % 10} > {150 + n % 40}" for n in range(10 * k)]},
    ),
    "rates": lambda k: (
        labels(10, 2) | labels(5 * k, 1, "s"),
        5_000 * k,
        {"maximize": None, "rate": ("y0", "n")},
    ),
}


def build(shape, scale, path):
    candidates, size, options = SHAPES[shape](scale)
    study, rng = (
        ft.Study(candidates, **{"maximize": "y0"} | options, within=0.01, path=path, seed=0),
        np.random.default_rng(1),
    )
    space = study.space
    points = space.draw(size, rng)
    runs, coded = space.columns(points), (points - points.mean(axis=0)) / points.std(axis=0)
    for response in study.settings.responses:
        truth = np.sin(coded + rng.normal(size=coded.shape[1])) @ rng.normal(size=coded.shape[1])
        runs[response.name] = rng.normal(truth / truth.std(), 0.1).round(4)
    if "rate" in options:
        runs |= {"n": np.full(size, 200), "y0": rng.binomial(200, 0.05 * np.exp(runs["y0"] / 5))}
    if "block" in options:
        runs["plate"] = np.arange(size) // 10
    study.add(runs, again=True)


def cost(call, path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    copy = path.with_name("copy.study")
    copy.write_bytes(path.read_bytes())
    command = [sys.executable, "-c", TIMED.format(call=CALLS[call]), copy]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)
    return done.stdout.strip() or done.stderr.strip().rpartition("\n")[2][:60] or f"over {MOST_SECONDS} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=list(CALLS))
    options = parser.parse_args()
    for shape in options.shapes:
        for scale in options.scales:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    build(shape, scale, path := Path(folder) / "corner.study")
                except ft.FewtrialsError as error:
                    print(f"{shape} x{scale}: refused: {error}", flush=True)
                    continue
                costs = (f"{call} {cost(call, path)}" for call in options.calls)
                print(f"{shape} x{scale}: {'; '.join(costs)}", flush=True)


if __name__ == "__main__":
    main()

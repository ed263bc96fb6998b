"""What a plan and a verdict cost in spaces that are too large to list."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.campaign_problems import OUTCOME, entry_of
from benchmarks.campaign_surfaces import hill
from benchmarks.campaign_tables import seeds_of, show
from benchmarks.corpus import WITHIN, Table
from fewtrials import Range, Study

# The peak is read from /proc, since getrusage would give this process the peak of the one that started it.
TIMED = """
import json, re, sys, time
wall, cpu = time.perf_counter(), time.process_time()
import fewtrials
fewtrials.Study.open(sys.argv[1]).{call}
figures = {{"seconds": time.perf_counter() - wall, "CPU s": time.process_time() - cpu}}
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps(figures | {{"peak MB": int(peak) / 1024}}))
"""


def levels(folder, results, rng):
    """20 factors of 10 levels, whose effects fall away, and one pair that interacts."""
    codes = rng.integers(10, size=(20, results))
    truth = sum(rng.normal(0, 0.2 * 0.85**place, 10)[column] for place, column in enumerate(codes))
    truth += rng.normal(0, 0.1, (10, 10))[codes[0], codes[1]]
    names = np.array(list("abcdefghij"))
    runs = pd.DataFrame(names[codes.T]).add_prefix("x")
    return dict.fromkeys(runs, names.tolist()), runs, truth


def ranges(folder, results, rng):
    runs = pd.DataFrame(rng.uniform(0, 100, (results, 15)).round(1)).add_prefix("x")
    truth = 1 - hill((runs.to_numpy() - rng.uniform(20, 80, 15)) / 250, rng)
    return dict.fromkeys(runs, Range(0, 100)), runs, truth


def gb1(folder, results, rng):
    table = Table.read(folder / "corpus", entry_of(folder / "corpus", "gb1"))
    rows = rng.choice(len(table.truth), results, replace=False)
    factors = {name: sorted(column.unique()) for name, column in table.candidates.items()}
    return factors, table.candidates.iloc[rows], table.truth[rows]


SPACES = {space.__name__: space for space in (levels, ranges, gb1)}


def costs(options, problem, seed):
    rng = np.random.default_rng([31, seed])
    factors, runs, truth = SPACES[problem](options.folder, options.results, rng)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "large.study"
        study = Study(factors, maximize=OUTCOME, within=WITHIN, path=path, seed=seed)
        study.add(runs.assign(**{OUTCOME: rng.normal(truth, options.noise)}))
        for call in ("best()", "next(96)"):
            printed = subprocess.check_output([sys.executable, "-c", TIMED.format(call=call), path])
            yield {"problem": problem, "call": call} | json.loads(printed)


def large(options):
    """Each call is made in a new process, and its time includes importing fewtrials and opening the study."""
    rows = [
        row for name in options.problems for seed in seeds_of(options) for row in costs(options, name, seed)
    ]
    show(pd.DataFrame(rows), ["problem", "call"], ["seconds", "CPU s", "peak MB"])

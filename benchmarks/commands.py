"""Wall time and peak memory of the study commands, as a user meets them: a new process each time.

python -m benchmarks.commands [--large]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

REPEATS = 3
# Levels of each factor, and results.
SIZES = [((3, 3), 20), ((10, 10, 10, 6), 500), ((10, 10, 3), 1_000_000), ((10,) * 5, 1_000)]
LARGE_SIZES = [((10,) * 6, 1_000), ((10, 10, 10, 6), 10_000)]
KINDS = {
    "auto": "--maximize y --within 1",
    "main": "--maximize y --within 1 --model main",
    "rate": "--rate y/trials --within 0.003 --block day",
}


def timed(line, folder):
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "fewtrials", *line.split()],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"fewtrials {line}: {process.stderr.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def results(levels, rows, rate):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, levels, (rows, len(levels)))
    truth = sum(rng.normal(size=size)[column] for size, column in zip(levels, codes.T, strict=True))
    table = pd.DataFrame({f"f{position}": column for position, column in enumerate(codes.T)}).map(
        "L{}".format
    )
    if rate:
        return table.assign(
            day=np.arange(rows) * 5 // rows, trials=200, y=rng.binomial(200, 0.03 * 1.1**truth)
        )
    return table.assign(y=rng.normal(3 * truth).round(3))


def write_results(path, levels, rows, rate):
    results(levels, rows, rate).to_csv(path, index=False)


def one_study(levels, rows, kind, folder):
    factors = [
        f"f{position}=" + ",".join(f"L{i}" for i in range(size)) for position, size in enumerate(levels)
    ]
    with ProcessPoolExecutor(1) as apart:  # a command's peak memory never reads below its parent's
        apart.submit(write_results, Path(folder, "results.csv"), levels, rows, kind == "rate").result()
    return {
        "init": timed(f"init s {' '.join(factors)} {KINDS[kind]} --seed 0", folder),
        "add": timed("add s results.csv", folder),
        "best": min(timed("best s", folder) for _ in range(REPEATS if rows < 1000 else 1)),
        "next": timed(f"next s -n {100_000 if kind == 'rate' else 96} -o next.csv", folder),
        "export": timed("export s -o all.csv", folder),
        "report": timed("report s -o report.html", folder),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="ten times the usual sizes")
    large = parser.parse_args().large
    print(f"--help: {min(timed('--help', '.')[0] for _ in range(REPEATS)):.2f} s\n")
    print("| Study | Candidates | Results | init | add | best | next | export | report | Peak MB |")
    print("|---" * 10 + "|")
    for levels, rows in LARGE_SIZES if large else SIZES:
        for kind in KINDS:
            with tempfile.TemporaryDirectory() as folder:
                seconds, memory = zip(*one_study(levels, rows, kind, folder).values(), strict=True)
            cells = [kind, f"{np.prod(levels):,}", f"{rows:,}", *(f"{one:.2f}" for one in seconds)]
            print(f"| {' | '.join(cells)} | {max(memory):.0f} |", flush=True)


if __name__ == "__main__":
    main()

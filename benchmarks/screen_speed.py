"""CPU time and memory of the default model's verdict and plan, from small studies to very large ones."""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd

from fewtrials import Study
from fewtrials.record.candidates import as_space


def grid(*sizes):
    return {f"f{factor}": [f"l{level}" for level in range(size)] for factor, size in enumerate(sizes)}


def descriptors(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")


# Candidates, results, distinct candidates among them, blocks.
CASES = {
    "small": lambda: (grid(4, 3, 3), 40, 30, 1),
    "6,000 candidates": lambda: (grid(20, 10, 10, 3), 500, 500, 1),
    "100,000 candidates": lambda: (grid(10, 10, 10, 10, 10), 500, 500, 1),
    "5,000 distinct": lambda: (grid(20, 10, 10, 3), 5000, 5000, 1),
    "both": lambda: (grid(10, 10, 10, 10, 10), 5000, 5000, 1),
    "100,000 results": lambda: (grid(10, 10, 10), 100_000, 1000, 1),
    "100,000 results, all 6,000 run": lambda: (grid(20, 10, 10, 3), 100_000, 6000, 1),
    "365 blocks": lambda: (grid(5, 5, 4), 10_000, 100, 365),
    "10,000 pairs": lambda: (grid(2), 20_000, 2, 10_000),
    "100 descriptors": lambda: (descriptors(6000, 100), 500, 500, 1),
}


def filled(candidates, results, distinct, blocks):
    rng, space = np.random.default_rng(0), as_space(candidates)
    effects = [
        factor.values if factor.numeric else rng.normal(size=len(factor.levels)) for factor in space.factors
    ]
    truth = sum(
        effect[codes] for effect, codes in zip(effects[:5], space.codes(space.points).T, strict=False)
    )
    truth = truth + truth**2 / 8 + rng.normal(0, 0.2, space.size)
    runs = np.resize(rng.permutation(space.size)[:distinct], results)
    day = np.arange(results) * blocks // results
    study = Study(space, maximize="y", within=0.1, block="day" if blocks > 1 else None, seed=0)
    study.add(
        space.columns(space.points[runs])
        | {"day": day.tolist(), "y": rng.normal(truth[runs] + np.sin(day), 0.3).tolist()}
    )
    return study


def seconds(call):
    started = time.process_time()
    call()
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true", help="trace allocations too, which slows the run")
    options = parser.parse_args()
    filled(*CASES["small"]()).next(1)  # imports
    print("| Case | best() | then next(96) |" + " MB at the peak |" * options.memory)
    for name, case in CASES.items():
        study = filled(*case())
        if options.memory:
            tracemalloc.start()
        row = f"| {name} | {seconds(study.best):.3f} | {seconds(lambda study=study: study.next(96)):.3f} |"
        print(row + f" {tracemalloc.get_traced_memory()[1] / 1e6:.0f} |" * options.memory, flush=True)
        tracemalloc.stop()


if __name__ == "__main__":
    main()

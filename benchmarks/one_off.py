"""Large designs and fits, with their words and reports: python -m benchmarks.one_off [PART]...

Times are CPU seconds with one BLAS thread.
"""

import argparse
import time

import numpy as np

import fewtrials as ft


def ranges(count):
    return {f"x{i}": ft.Range(-1, 1) for i in range(count)}


def blend(count):
    parts = {f"x{i}": ft.Range(0, 60) for i in range(count)}
    return {"candidates": parts, "mixture": (list(parts), 100)}


def runs(count, numbers, *, labels=(), block=0, plot=0):
    """Numbers at three levels, factors with so many labels, groups, and an outcome that depends on them."""
    rng = np.random.default_rng(0)
    table = {f"x{i}": rng.integers(-1, 2, count) for i in range(numbers)}
    outcomes = sum(table.values()) + rng.normal(size=count)
    for i, levels in enumerate(labels):
        table[f"c{i}"] = np.array([f"L{level}" for level in range(levels)])[rng.permutation(count) % levels]
    for name, groups in (("block", block), ("plot", plot)):
        if groups:
            table[name] = np.arange(count) * groups // count
            outcomes += rng.normal(size=groups)[table[name]]
    return table | {"y": outcomes}


QUADRATIC = {"model": "quadratic"}
DESIGNS = {
    "5 quadratic, 2,000 runs": lambda: {"candidates": ranges(5), "n": 2000, **QUADRATIC},
    "The same in 400 plots": lambda: DESIGNS["5 quadratic, 2,000 runs"]() | {"hard": "x0", "plots": 400},
    "5 quadratic, sized for a fifth of the noise": lambda: {
        "candidates": ranges(5),
        "detect": 0.2,
        **QUADRATIC,
    },
    "20 runs to join 20,000 in 100 blocks": lambda: {
        "candidates": ranges(5),
        "n": 20,
        "have": runs(20_000, 5, block=100),
        **QUADRATIC,
    },
    "20 quadratic, 300 runs": lambda: {"candidates": ranges(20), "n": 300, **QUADRATIC},
    "150 main, 202 runs": lambda: {"candidates": ranges(150), "n": 202},
    "Mixture of 20, quadratic, 260 runs": lambda: {**blend(20), "n": 260, **QUADRATIC},
}
FITS = {
    "6 quadratic, 100,000 runs": lambda: {"table": runs(100_000, 6), **QUADRATIC},
    "The same, 1,000,000 runs": lambda: {"table": runs(1_000_000, 6), **QUADRATIC},
    "50 quadratic, 5,000 runs": lambda: {"table": runs(5000, 50), **QUADRATIC},
    "300 main, 2,000 runs": lambda: {"table": runs(2000, 300)},
    "30 by 30 labels, 5,000 runs": lambda: {"table": runs(5000, 2, labels=(30, 30)), "model": "interactions"},
    "4 quadratic, 2,000 blocks of 10": lambda: {"table": runs(20_000, 4, block=2000), **QUADRATIC},
    "4 quadratic, 20,000 plots of 10": lambda: {"table": runs(200_000, 4, plot=20_000), **QUADRATIC},
}
PARTS = {
    "designs": (DESIGNS, lambda **options: ft.design(**options, seed=1)),
    "fits": (FITS, lambda **options: ft.fit(**options, outcome="y")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help="designs or fits")
    repr(ft.fit(runs(20, 2), "y"))  # imports, outside the timing
    for problems, call in map(PARTS.get, parser.parse_args().parts):
        print("\n| Problem | With its words | Its report |\n|---|---|---|")
        for title, build in problems.items():
            options, start = build(), time.process_time()
            repr(result := call(**options))
            told = time.process_time()
            result.page().to_bytes()
            print(f"| {title} | {told - start:.1f} | {time.process_time() - told:.1f} |", flush=True)


if __name__ == "__main__":
    main()

"""Designs in whole runs beside pyoptex's coordinate exchange: python -m benchmarks.exact_designs

Each tool's design is scored here, from its rows. pyoptex restarts until its time is up.
"""

import argparse
import time
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from fewtrials import exact_design
from fewtrials.space.points import grid_codes
from fewtrials.threads import one_blas_thread


@dataclass(frozen=True)
class Instance:
    levels: int
    factors: int
    model: str
    runs: int
    criterion: str = "D"

    def __str__(self):
        return f"{self.levels}^{self.factors} {self.model}, {self.runs} runs, {self.criterion}"

    @cached_property
    def terms(self):
        terms = [(), *((factor,) for factor in range(self.factors))]
        if self.model != "main":
            terms += combinations(range(self.factors), 2)
        if self.model == "quadratic":
            terms += [(factor, factor) for factor in range(self.factors)]
        return terms

    @cached_property
    def arms(self):
        points = np.linspace(-1, 1, self.levels)[grid_codes([self.levels] * self.factors)]
        return np.column_stack([points[:, term].prod(axis=1) for term in self.terms])

    def score(self, rows):
        """log det X'X, to be made large, or the trace of its inverse, to be made small."""
        gram = rows.T @ rows
        return np.linalg.slogdet(gram)[1] if self.criterion == "D" else np.trace(np.linalg.inv(gram))

    def ranked(self, scores):
        return sorted(scores, reverse=self.criterion == "D")


SUITES = {
    "standard": [
        Instance(3, 5, "quadratic", 30),
        Instance(3, 7, "quadratic", 50),
        Instance(2, 11, "main", 12),
        Instance(2, 10, "interactions", 64),
    ],
    "others": [
        Instance(3, 6, "quadratic", 34),
        Instance(3, 6, "quadratic", 40, "A"),
        Instance(2, 8, "interactions", 44, "A"),
        Instance(5, 4, "quadratic", 300),
        Instance(3, 9, "quadratic", 70),
        Instance(11, 5, "quadratic", 24),
        Instance(2, 15, "main", 16),
        Instance(2, 19, "main", 20),
        Instance(2, 12, "interactions", 90),
        Instance(7, 5, "quadratic", 27, "A"),
    ],
}


def ours(instance, effort, seed):
    arms, start = instance.arms, time.process_time()
    counts = exact_design(arms, instance.runs, instance.criterion, effort=effort, rng=seed).counts
    return time.process_time() - start, instance.score(arms.repeat(counts, axis=0))


def pyoptex(instance, seconds):
    import pandas as pd
    from pyoptex._seed import set_seed
    from pyoptex.doe.fixed_structure import Factor, create_parameters, default_fn
    from pyoptex.doe.fixed_structure.metric import Aopt, Dopt
    from pyoptex.doe.fixed_structure.optimize import optimize
    from pyoptex.utils.model import model2Y2X

    set_seed(0)
    names = [f"x{factor}" for factor in range(instance.factors)]
    factors = [Factor(name, type="continuous", levels=np.linspace(-1, 1, instance.levels)) for name in names]
    powers = [[term.count(factor) for factor in range(instance.factors)] for term in instance.terms]
    metric = Dopt() if instance.criterion == "D" else Aopt()
    functions = default_fn(factors, metric, model2Y2X(pd.DataFrame(powers, columns=names), factors))
    parameters = create_parameters(factors, functions, instance.runs)
    metric.preinit(parameters)
    optimize(parameters, 1)  # compiles, outside the timing
    scores, start = [], time.process_time()
    while time.process_time() - start < seconds:
        scores.append(instance.score(optimize(parameters, 10_000)[1].X))
    return time.process_time() - start, instance.ranked(scores)[0]


@one_blas_thread
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, default="standard")
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seconds", type=float, default=5, help="0 leaves pyoptex out")
    options = parser.parse_args()
    headers = ["Instance", "Worst seed", "Median", "Best", "Seconds"]
    headers += ["pyoptex", "Seconds"] if options.peer_seconds else []
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for instance in SUITES[options.suite]:
        times, scores = zip(
            *(ours(instance, options.effort, seed) for seed in range(options.seeds)), strict=True
        )
        cells = [
            f"{score:.4f}"
            for score in (instance.ranked(scores)[-1], np.median(scores), instance.ranked(scores)[0])
        ]
        cells.append(f"{np.median(times):.2f}")
        if options.peer_seconds:
            seconds, score = pyoptex(instance, options.peer_seconds)
            cells += [f"{score:.4f}", f"{seconds:.1f}"]
        print(f"| {instance} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

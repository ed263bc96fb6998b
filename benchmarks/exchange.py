"""`design` beside pyoptex, on ranges, blocks, split plots and mixtures: python -m benchmarks.exchange

Each tool's run sheet is scored here. pyoptex only tries listed levels, so it is run on coarse and on fine
ones, restarting until its time is up, and is given the better of the two.
"""

import argparse
import time

import numpy as np
import pandas as pd

from benchmarks.design_problems import LARGE, PROBLEMS
from fewtrials.threads import one_blas_thread


def ours(problem, **options):
    start = time.process_time()
    sheet = problem.design(**options)
    assert sheet.sentences
    return time.process_time() - start, problem.score(sheet.table)


def pyoptex(problem, seconds, *, fine):
    from pyoptex._seed import set_seed

    set_seed(0)
    search = _split_plot(problem, fine) if problem.plots else _unrestricted(problem, fine)
    search()  # compiles, outside the timing
    scores, start = [], time.process_time()
    while time.process_time() - start < seconds:
        points = search()
        points = np.c_[1 - points.sum(axis=1), points] if problem.bounds else points
        groups = np.arange(problem.runs) * (problem.blocks or problem.plots or 1) // problem.runs
        scores.append(
            problem.score(pd.DataFrame(points, columns=problem.names).assign(block=groups, plot=groups))
        )
    return problem.ranked(scores)[0]


def _levels(problem, fine):
    return np.linspace(-1, 1, 21 if fine else 3 if problem.model == "quadratic" else 2)


def _model(problem, factors):
    from pyoptex.utils.model import model2Y2X

    if not problem.bounds:
        return model2Y2X(pd.DataFrame(problem.powers, columns=problem.names), factors)
    first, second = np.triu_indices(problem.factors, 1)

    def scheffe(points):
        shares = np.concatenate([1 - points.sum(axis=1, keepdims=True), points], axis=1)
        return np.ascontiguousarray(np.concatenate([shares, shares[:, first] * shares[:, second]], axis=1))

    return scheffe


def _unrestricted(problem, fine):
    """In a mixture, the first component is the remainder."""
    from pyoptex.doe.constraints import parse_constraints_script
    from pyoptex.doe.fixed_structure import Factor, RandomEffect, create_parameters, default_fn
    from pyoptex.doe.fixed_structure.metric import Dopt
    from pyoptex.doe.fixed_structure.optimize import optimize

    factors, constraints = [Factor(name, levels=_levels(problem, fine)) for name in problem.names], None
    if problem.bounds:
        (least, most), *others = problem.bounds
        grids = [np.arange(low, high + 1e-9, 0.01 if fine else 0.05) for low, high in others]
        factors = [Factor(name, levels=grid) for name, grid in zip(problem.names[1:], grids, strict=True)]
        total = " + ".join(f"`{name}`" for name in problem.names[1:])
        script = f"({total} > {1 - least + 1e-10:.12f}) | ({total} < {1 - most - 1e-10:.12f})"
        constraints = parse_constraints_script(script, factors)
    blocks = (
        [RandomEffect(np.arange(problem.runs) * problem.blocks // problem.runs)] if problem.blocks else []
    )
    functions = default_fn(factors, metric := Dopt(), _model(problem, factors), constraints)
    parameters = create_parameters(factors, functions, problem.runs, blocks)
    metric.preinit(parameters)
    return lambda: optimize(parameters, 10_000)[1].Y


def _split_plot(problem, fine):
    from pyoptex.doe.fixed_structure import Factor
    from pyoptex.doe.fixed_structure.splitk_plot import Plot, create_parameters, default_fn
    from pyoptex.doe.fixed_structure.splitk_plot.metric import Dopt, Iopt
    from pyoptex.doe.fixed_structure.splitk_plot.optimize import optimize

    plots = [Plot(level=0, size=problem.runs // problem.plots), Plot(level=1, size=problem.plots, ratio=1)]
    factors = [
        Factor(name, plots[place < problem.hard], levels=_levels(problem, fine))
        for place, name in enumerate(problem.names)
    ]
    metric = Dopt() if problem.criterion == "D" else Iopt()
    parameters = create_parameters(factors, default_fn(factors, metric, _model(problem, factors)))
    metric.preinit(parameters)
    return lambda: optimize(parameters, 10_000)[1].Y


@one_blas_thread
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS), help="their letters, or large")
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--step", type=float, help="of each range, in place of the round one")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seconds", type=float, default=10, help="0 leaves pyoptex out")
    options = parser.parse_args()
    headers = ["Problem", "Worst seed", "Best", "Most seconds"] + ["pyoptex"] * bool(options.peer_seconds)
    print(f"| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    ours(PROBLEMS["h"], effort=0)  # imports, outside the timing
    for problem in LARGE if options.problems == ["large"] else map(PROBLEMS.get, options.problems):
        runs = [
            ours(problem, effort=options.effort, step=options.step, seed=seed)
            for seed in range(options.seeds)
        ]
        times, scores = zip(*runs, strict=True)
        digits = 4 if problem.criterion == "D" else 5
        cells = [*(f"{problem.ranked(scores)[end]:.{digits}f}" for end in (-1, 0)), f"{max(times):.2f}"]
        if options.peer_seconds:
            grids = (False, True) if problem.model == "quadratic" else (False,)
            peer = problem.ranked([pyoptex(problem, options.peer_seconds, fine=fine) for fine in grids])[0]
            cells.append(f"{peer:.{digits}f}")
        print(f"| {problem.title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""What campaigns are run on: functions of ranges, and fully measured tables with several outcomes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import pandas as pd

from benchmarks.corpus import Table

OUTCOME = "truth_"


@dataclass
class Surface:
    """A function to minimize. It takes a table of runs, and `least` is its true minimum."""

    name: str
    ranges: dict[str, tuple[float, float]]
    function: Callable[[pd.DataFrame], np.ndarray]
    least: float
    batch: int
    budget: int
    categories: dict[str, list[str]] = field(default_factory=dict)
    mixture: tuple[list[str], float] | None = None

    @property
    def start(self):
        """The shared first runs are at least 10, since Optuna would draw as many at random."""
        return max(self.batch, 10)

    def draw(self, count, rng):
        runs = pd.DataFrame({name: rng.uniform(*ends, count) for name, ends in self.ranges.items()})
        if self.mixture:
            parts, total = self.mixture
            runs[parts] = total * rng.dirichlet(np.ones(len(parts)), count)
        return runs.assign(**{name: rng.choice(levels, count) for name, levels in self.categories.items()})

    @cached_property
    def span(self):
        return np.median(self.function(self.draw(20_000, np.random.default_rng(0)))) - self.least

    def loss(self, runs):
        """In spans: 0 at the optimum, and 1 at the median."""
        return np.asarray(self.function(runs) - self.least, float) / self.span


def numbered(count, low, high):
    return {f"x{place}": (low, high) for place in range(count)}


def branin(runs):
    x, y = runs["x0"], runs["x1"]
    valley = y - 5.1 / (4 * np.pi**2) * x**2 + 5 / np.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def hartmann(runs):
    steepness = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
        [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
        [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
        [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
    ]
    x = runs[list(numbered(6, 0, 1))].to_numpy(float)
    return -np.exp(-(steepness * (x[:, None] - centres) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def ackley(runs):
    optimum = [-2.637, 6.283, 0.871, 7.519, -0.943, 4.761, -3.329, 5.457, 1.138, 8.093]
    x = runs[list(numbered(10, 0, 1))].to_numpy(float) - optimum
    bowl, ripples = np.sqrt((x**2).mean(axis=1)), np.cos(2 * np.pi * x).mean(axis=1)
    return 20 + np.e - 20 * np.exp(-0.2 * bowl) - np.exp(ripples)


def reaction(runs):
    """Minus a yield. Each ligand has its own best temperature, each solvent its own best concentration, and
    heat trades against time. The ligand that is best at its best is not the best on average."""
    ligands = {"A": (78, 71.3, 34), "B": (94, 103.7, 19), "C": (61, 58.9, 40)}
    solvents = {"ether": (1, 0.137), "amide": (0.84, 0.362)}
    height, best_temp, width = np.array([ligands[name] for name in runs["ligand"]]).T
    share, best_conc = np.array([solvents[name] for name in runs["solvent"]]).T
    heat = (runs["temp"] - best_temp) / width
    time = np.log(runs["hours"] / 7.3) + 0.8 * heat
    return -height * share * np.exp(-(heat**2 + time**2 + np.log(runs["conc"] / best_conc) ** 2) / 2)


SURFACES = {
    surface.name: surface
    for surface in (
        Surface("branin", {"x0": (-5, 10), "x1": (0, 15)}, branin, 5 / (4 * np.pi), batch=5, budget=30),
        Surface("hartmann6", numbered(6, 0, 1), hartmann, -3.322368, batch=10, budget=60),
        Surface("ackley10", numbered(10, -5, 10), ackley, 0, batch=10, budget=80),
        Surface(
            "mixed",
            {"temp": (40, 120), "hours": (1, 24), "conc": (0.05, 0.5)},
            reaction,
            -94,
            batch=8,
            budget=42,
            categories={"ligand": ["A", "B", "C"], "solvent": ["ether", "amide"]},
        ),
    )
}

TRADE_OFFS = ("arylation_yield_cost", "redoxmers", "alloy_w_re_os", "storm_wc_6d", "storm_rs_6d")


def entry_of(folder, name):
    return next(one for one in json.loads((folder / "index.json").read_text("utf-8")) if one["name"] == name)


@cache
def several_outcomes(folder, name, outcomes, rows=None):
    """A table whose truth has a column for each of its first `outcomes`: larger is better, in spans.

    Tables are read in a fixed random order, so the first `rows` are a fixed random subset.
    """
    entry = entry_of(folder, name)
    directions = {entry["outcome"]: entry["direction"]} | entry["other_outcomes"]
    each = [Table.read(folder, entry | {"outcome": one, "direction": way}) for one, way in directions.items()]
    truth = pd.DataFrame({one: table.truth for one, table in zip(directions, each, strict=True)})
    return Table(name, each[0].candidates.iloc[:rows], truth.iloc[:rows, :outcomes])


def rows_of(table, runs):
    rows = table.rows(runs)
    if (rows < 0).any():
        raise LookupError(f"{table.name} has no such variant:\n{pd.DataFrame(runs)[rows < 0]}")
    return rows

"""Studies under named models: the check on real tables and true models, small batches, and daily looks.

python -m benchmarks.named_models [PART]... [--scale X] [--data FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import fewtrials as ft
from benchmarks.conversions import Site, tied
from benchmarks.searches import row
from fewtrials.space.points import grid_codes

TABLES = {
    "direct_arylation": ["base", "ligand", "solvent", "conc_M", "temp_C"],
    "buchwald_hartwig": ["aryl_halide", "additive", "base", "ligand"],
    "amidation": ["nucleophile", "activator", "base", "solvent"],
}


def replay(candidates, truth, noise, batch, seed, within):
    """Whether a study under `main` settled, settled wrongly or was contradicted, and after how many runs."""
    rng, names = np.random.default_rng([seed, 1]), list(candidates)
    values = dict(zip(zip(*(candidates[name].tolist() for name in names), strict=True), truth, strict=True))
    study = ft.Study(candidates, maximize="y", model="main", within=within, seed=seed)
    while True:
        sheet = study.next_columns(batch)
        means = np.array([values[key] for key in zip(*(sheet[name] for name in names), strict=True)])
        study.add(sheet | {"y": rng.normal(means, noise).tolist()})
        verdict = study.best()
        contradicted = verdict.check in verdict.warnings
        if verdict.settled or contradicted:
            wrong = verdict.settled and values[tuple(verdict.leader.values())] < truth.max() - within
            return verdict.settled, wrong, contradicted, verdict.observations


def report(label, runs):
    settled, wrong, contradicted, made = np.array(runs).T
    row(*label, len(runs), settled.sum(), wrong.sum(), contradicted.sum(), f"{made.mean():.0f}")


def chemistry(repeats, data):
    if data is None:
        print("Give --data, a folder that holds", ", ".join(f"{name}.csv" for name in TABLES))
        return
    row("Table", "Noise", "Replays", "Settled", "Wrong", "Contradicted", "Mean runs")
    for name, factors in TABLES.items():
        table = pd.read_csv(data / f"{name}.csv", keep_default_na=False)
        for noise in (0, 3, 10):
            truth = table["yield"].to_numpy()
            report(
                (name, noise),
                [replay(table[factors], truth, noise, None, seed, 5) for seed in range(repeats(10))],
            )


def additive(repeats, data):
    """Four factors of four levels, whose effects have the noise's standard deviation and truly add."""
    codes = grid_codes([4] * 4)
    candidates = pd.DataFrame(np.array(list("wxyz"))[codes], columns=list("abcd"))
    row("Batch", "Replays", "Settled", "Wrong", "Contradicted", "Mean runs")
    for batch, count in ((None, 100), (8, 10)):
        truths = (
            np.random.default_rng(seed).normal(size=(4, 4))[range(4), codes].sum(axis=1)
            for seed in range(repeats(count))
        )
        report(
            (batch or "whole rounds",),
            [replay(candidates, truth, 1, batch, seed, 0.5) for seed, truth in enumerate(truths)],
        )


def looks(repeats, data):
    row("Case", "Model", "Studies", "Named a winner", "Wrong", "Median day")
    cases = [
        ("2 equal, 60 days", "independent", lambda seed: Site([2], np.full(2, 0.04)), 60, 60),
        ("2 tied among 27, 60 days", "independent", lambda seed: Site([3, 3, 3], tied(seed)), 60, 20),
        (
            "4.0% against 4.8%, 30 days",
            "independent",
            lambda seed: Site([2], np.array([0.04, 0.048])),
            30,
            60,
        ),
    ]
    for name, model, site, days, count in cases:
        visitors, loss = np.transpose(
            [site(seed).settle(days, seed, model=model) for seed in range(repeats(count))]
        )
        named = np.isfinite(visitors)
        day = f"{np.median(visitors[named]) / 4000:.0f}" if named.any() else ""
        row(name, model, len(named), named.sum(), (loss > 0).sum(), day)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (chemistry, additive, looks)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of repeats")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](lambda count: max(1, round(count * arguments.scale)), arguments.data)

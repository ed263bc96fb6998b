"""Variants on shared examples: the gradings that a proof takes, its error rate, and its speed.

    python -m benchmarks.prompts gradings FILE [--seeds 100] [--batch N] [--within 0.02] [--failing 0]
    python -m benchmarks.prompts errors [--seeds 300]
    python -m benchmarks.prompts speed

FILE has AlpacaEval's annotations as columns `model`, `example` and `preference`, which runs from 1 to 2.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from fewtrials import Study


def study_of(table, **options):
    levels = {"variant": [f"v{row}" for row in range(len(table))], "example": range(table.shape[1])}
    return Study(levels, maximize="score", across="example", model="independent", bounds=(0, 1), **options)


def scored(table, sheet):
    rows = [int(name[1:]) for name in sheet["variant"]]
    return {"run": sheet["run"], "score": table[rows, sheet["example"]]}


def is_wrong(table, verdict, within):
    means = table.mean(axis=1)
    return verdict.settled and means[int(verdict.leader["variant"][1:])] < means.max() - within - 1e-12


def gradings(file, seeds, batch, within, failing):
    whole = pd.read_csv(file).pivot(index="example", columns="model", values="preference").dropna() - 1
    ranked = whole[whole.mean().sort_values(ascending=False).index]
    warnings.simplefilter("ignore")
    print("| Models | Everything | Gradings (s.e.) | Most | Settled | Wrong | Seconds |")
    for name, part in (("All", ranked), ("Hard", ranked.loc[:, ranked.mean() < 0.2].iloc[:, :30])):
        # Ties go to the first listed, so the order must not give the best away.
        table, start = part.sample(frac=1, axis=1, random_state=0).to_numpy().T, time.process_time()
        verdicts = [replayed(table, seed, batch, within, failing) for seed in range(seeds)]
        made = np.array([verdict.observations + verdict.failed for verdict in verdicts])
        print(
            f"| {name} {len(table)} | {table.size:,} | {made.mean():,.0f} ({made.std() / seeds**0.5:.0f}) "
            f"| {made.max():,} | {sum(verdict.settled for verdict in verdicts)} / {seeds} "
            f"| {sum(is_wrong(table, verdict, within) for verdict in verdicts)} "
            f"| {(time.process_time() - start) / seeds:.1f} |"
        )


def replayed(table, seed, batch, within, failing):
    fails = np.random.default_rng(seed).random(table.shape) < failing

    def grade(row):
        cell = int(row["variant"][1:]), row["example"]
        return None if fails[cell] else table[cell]

    return study_of(table, within=within, seed=seed).run(grade, batch=batch)


def errors(seeds):
    """The worse variant wins a little on most examples, and loses by a hair over `within` on the whole."""
    table, within = np.zeros((2, 2000)), 0.0039
    table[0, :1660], table[1, 1660:] = 0.2, 1
    for case in ("in order", "worse imported", "its losses late", "its losses failed"):
        wrong = sum(is_wrong(table, looked(table, within, case, seed), within) for seed in range(seeds))
        print(f"| {case} | {wrong} / {seeds} |")


def looked(table, within, case, seed):
    study, held = study_of(table, within=within, confidence=0.8, seed=seed), None
    if case == "worse imported":
        study.add({"variant": ["v0"] * table.shape[1], "example": range(table.shape[1]), "score": table[0]})
    for examples in (8, 2, 2, 2, 3, 4, 6, 12):
        sheet = study.next_columns(examples * (1 if case == "worse imported" else 2))
        results = pd.DataFrame(scored(table, sheet)).astype({"score": object})
        losses = (results["score"] == 1) & case.startswith("its")
        if case == "its losses failed":
            results.loc[losses, "score"] = "failed"
        else:
            results, held = pd.concat([results[~losses], held]), results[losses]
        if len(results):
            study.add(results)
        if (verdict := study.best()).settled:
            break
    return verdict


def speed():
    print("| Table | Gradings | Creating | next | add | best | Opening and best |")
    rng = np.random.default_rng(0)
    for variants, examples, batch in ((55, 797, 200), (150, 20_000, 10_000)):
        table = (rng.random((variants, examples)) < rng.normal(0.6, 0.005, (variants, 1))).astype(float)
        with tempfile.TemporaryDirectory() as folder:
            creating, study = timed(study_of, table, path=Path(folder) / "speed.study", seed=0)
            for _ in range(20):
                planning, sheet = timed(study.next_columns, batch)
                adding, _ = timed(study.add, scored(table, sheet))
                judging, verdict = timed(study.best)
            opening, _ = timed(Study.open(study.path).best)
        times = " | ".join(f"{seconds:.2g}" for seconds in (creating, planning, adding, judging, opening))
        print(f"| {variants} x {examples:,} | {verdict.observations:,} | {times} |")


def timed(call, *given, **options):
    start = time.process_time()
    reply = call(*given, **options)
    return time.process_time() - start, reply


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["gradings", "errors", "speed"])
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--within", type=float, default=0.02)
    parser.add_argument("--failing", type=float, default=0)
    given = parser.parse_args()
    if given.what == "gradings":
        gradings(given.file, given.seeds or 100, given.batch, given.within, given.failing)
    elif given.what == "errors":
        errors(given.seeds or 300)
    else:
        speed()

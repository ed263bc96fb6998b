"""Screens across substrates, and with descriptors of the ligands."""

import time
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.campaign_problems import entry_of, rows_of
from benchmarks.campaign_tables import each, ratio, seeds_of, show
from benchmarks.corpus import Table
from fewtrials import Study

SUBSTRATES = {"amidation": ["nucleophile"], "buchwald_hartwig": ["aryl_halide", "additive"]}
BATCH, NOISE, LOOKS = 12, 3, (48, 96)
DESCRIPTIONS = ("labels", "descriptors", "random")


@cache
def yields(folder, name):
    """With its truth in points of yield."""
    rows = pd.read_csv(folder / "corpus" / f"{name}.csv.gz", keep_default_na=False)
    return Table(name, rows[entry_of(folder / "corpus", name)["factors"]], rows["yield"].to_numpy())


def measure(study, table, runs, noise, rng):
    sheet = study.next_columns(runs)
    rows = rows_of(table, sheet)
    study.add(sheet | {"yield": rng.normal(table.truth[rows], noise)})
    return rows


def our_leaders(table, variants, seed, rng):
    study = Study(table.candidates, maximize="yield", across=SUBSTRATES[table.name], seed=seed)
    conditions = table.candidates.drop(columns=SUBSTRATES[table.name])
    for runs in range(BATCH, max(LOOKS) + 1, BATCH):
        measure(study, table, BATCH, NOISE, rng)
        if runs in LOOKS:
            yield variants[(conditions == pd.Series(study.best().leader)[list(conditions)]).all(axis=1)][0]


def thompson_leaders(table, variants, seed, rng):
    """Conditions are unrelated, and each run gets a random substrate. The prior of a variant's mean and the
    scatter about it each have half of the variance of the results so far."""
    count, played, results = variants.max() + 1, [], []
    means, spreads = np.zeros(count), np.ones(count)
    for runs in range(BATCH, max(LOOKS) + 1, BATCH):
        for variant in rng.normal(means, spreads, (BATCH, count)).argmax(axis=1):
            played.append(variant)
            results.append(rng.normal(rng.choice(table.truth[variants == variant]), NOISE))
        weights = 1 + np.bincount(played, minlength=count)
        means = (np.mean(results) + np.bincount(played, results, count)) / weights
        spreads = np.sqrt(np.var(results) / 2 / weights)
        if runs in LOOKS:
            yield means.argmax()


LEADERS = {"fewtrials": our_leaders, "Thompson": thompson_leaders}


def across_replay(folder, problem, tool, seed):
    table, started = yields(folder, problem), time.process_time()
    conditions = [name for name in table.candidates if name not in SUBSTRATES[problem]]
    variants = table.candidates.groupby(conditions).ngroup().to_numpy()
    means = np.bincount(variants, table.truth) / np.bincount(variants)
    leaders = LEADERS[tool](table, variants, seed, np.random.default_rng([19, seed]))
    losses = {f"after {runs}": means.max() - means[one] for runs, one in zip(LOOKS, leaders, strict=True)}
    return {"problem": problem, "tool": tool, "seed": seed, **losses, "CPU s": time.process_time() - started}


def across(options):
    """The leader's loss in mean yield over the substrates, with noise 3 and batches of 12."""
    jobs = product([options.folder], options.problems, LEADERS, seeds_of(options))
    rows = pd.DataFrame(each(options, across_replay, jobs))
    mean = rows.groupby(["tool", "seed"], sort=False).mean(numeric_only=True).reset_index()
    show(pd.concat([rows, mean.assign(problem="mean")]), ["problem", "tool"], list(rows.columns[3:]))


def described_replay(folder, problem, description, seed):
    table, rng = yields(folder, "direct_arylation"), np.random.default_rng([23, seed])
    ligands = pd.read_csv(folder / "arylation_ligands.csv", index_col="ligand")
    if description == "random":
        ligands = ligands * 0 + np.random.default_rng([29, seed]).normal(size=ligands.shape)
    describe = None if description == "labels" else {"ligand": ligands.reset_index()}
    left_out, start, batches = (4, 60, 2) if problem == "untried" else (0, 10, 5)
    untried = table.candidates["ligand"].isin(rng.choice(ligands.index, left_out, replace=False)).to_numpy()
    rows, started = rng.choice(np.flatnonzero(~untried), start, replace=False), time.process_time()
    study = Study(table.candidates, maximize="yield", describe=describe, seed=seed)
    study.add(table.candidates.iloc[rows].assign(**{"yield": table.truth[rows]}))
    figures = {"problem": problem, "given": description, "seed": seed}
    if left_out:
        predicted, truth = study.predict(table.candidates[untried]), table.truth[untried]
        figures["error"] = np.sqrt(np.mean((predicted["estimate"].to_numpy() - truth) ** 2))
        figures["covered %"] = 100 * np.mean((predicted["low"] <= truth) & (truth <= predicted["high"]))
    rows = np.concatenate([rows, *(measure(study, table, 10, 0, rng) for _ in range(batches))])
    losses = table.truth.max() - np.maximum.accumulate(table.truth[rows])[start + 9 :: 10]
    return figures | {"on the way": losses.mean(), "end": losses[-1], "CPU s": time.process_time() - started}


def descriptors(options):
    """The best run's loss in yield on direct_arylation, in noiseless batches of 10 from shared first runs.
    `search` goes from 10 runs to 60. `untried` goes from 60 runs that lack four of the twelve ligands to 80,
    and first predicts those ligands' variants: `error` is the root mean square."""
    jobs = product([options.folder], options.problems, DESCRIPTIONS, seeds_of(options))
    rows = pd.DataFrame(each(options, described_replay, jobs))
    figures = [name for name in ("on the way", "end", "error", "covered %", "CPU s") if name in rows]
    show(rows, ["problem", "given"], figures)
    pairs = rows[rows.given != "labels"].merge(
        rows[rows.given == "labels"], on=["problem", "seed"], suffixes=("", " labels")
    )
    ratios = {
        case: {name: ratio(own[name], own[f"{name} labels"]) for name in figures if own[name].notna().any()}
        for case, own in pairs.groupby(["problem", "given"])
    }
    print(f"\nOver the figure with labels:\n{pd.DataFrame(ratios).T.to_string(na_rep='')}")

"""The default model on real and generated screens: wrong verdicts, and how soon the best is found."""

import argparse
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.screen_peers import BATCH, OUTCOME, RUNS, load, shuffled, stored
from fewtrials import Study, replay
from fewtrials.space.points import grid_codes

CHEMISTRY = ("direct_arylation", "buchwald_hartwig", "amidation")
NOISE, WITHIN, MOST_RUNS = 3, 5, 720
LEVELS = (8, 6, 4, 3)
SHAPES = {
    "flat": lambda additive, rng: np.full(len(additive), 50.0),
    "additive": lambda additive, rng: additive,
    "capped": lambda additive, rng: np.minimum(additive, np.quantile(additive, 0.85)),
    "heavy_tails": lambda additive, rng: additive + 3 * rng.standard_t(2.5, len(additive)),
    "lone_peak": lambda additive, rng: np.r_[additive.max() + 15, additive[1:]],
}


def generated(shape, seed):
    rng, codes = np.random.default_rng(seed), grid_codes(list(LEVELS))
    additive = 50 + sum(rng.normal(0, 7, size)[column] for size, column in zip(LEVELS, codes.T, strict=True))
    return labelled(codes, SHAPES[shape](additive, rng))


def labelled(codes, outcomes):
    factors = {
        name: column.astype(str).astype(object) + name for name, column in zip("abcd", codes.T, strict=True)
    }
    return pd.DataFrame(factors | {OUTCOME: outcomes})


def reaction(level, seed):
    """Yields up to 90 whose log odds have main effects, pairs and a part of their own, around `level`."""
    sizes = 12, 8, 4, 3
    rng, codes = np.random.default_rng(seed), grid_codes(list(sizes))
    odds = level + sum(rng.normal(0, 0.9, size)[column] for size, column in zip(sizes, codes.T, strict=True))
    for i, j in combinations(range(len(sizes)), 2):
        odds += rng.normal(0, 0.55, (sizes[i], sizes[j]))[codes[:, i], codes[:, j]]
    return labelled(codes, 90 * expit(rng.normal(odds, 0.4)))


def tuning(seed):
    """Minus a loss of about 55 at best, and of thousands where too high a learning rate diverges."""
    rng = np.random.default_rng(seed)
    levels = {
        "rate": [1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1],
        "width": [16, 64, 256, 1024],
        "dropout": [0, 0.1, 0.3, 0.5],
        "size": [16, 64, 256],
        "solver": ["sgd", "adam", "rmsprop"],
    }
    table = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    solver, width = table["solver"].factorize()[0], np.log(table["width"] / 16) / np.log(64)
    step = np.log10(table["rate"]) + 3 - rng.normal(0, 0.6, 3)[solver] - 0.3 * np.log(table["size"] / 64)
    excess = 5 + 7.5 * step**2 + rng.uniform(10, 40) * (1 - width) ** 2 + rng.uniform(0, 12, 3)[solver]
    excess += 125 * (table["dropout"] - rng.uniform(0, 0.3) * width) ** 2
    loss = 50 + excess * rng.lognormal(0, 0.25, len(table))
    diverged = step + width / 2 > rng.uniform(1.3, 2)
    return table.assign(**{OUTCOME: -np.where(diverged, rng.lognormal(7.5, 1.2, len(table)), loss)})


GENERATED = {shape: partial(generated, shape) for shape in SHAPES} | {
    "some_hits": partial(reaction, -2.5),
    "rare_hits": partial(reaction, -5.5),
    "tuning": tuning,
}


class Lab:
    """A study, and the table that answers its runs."""

    def __init__(self, table, seed, noise=0, **options):
        self.factors = list(table.columns.drop(OUTCOME))
        self.truth = table.set_index(self.factors)[OUTCOME].to_dict()
        self.study = Study(table[self.factors], maximize=OUTCOME, seed=seed, **options)
        self.rng, self.noise, self.made = np.random.default_rng(seed), noise, []

    def run(self, plan):
        values = [self.truth[levels] for levels in zip(*(plan[name] for name in self.factors), strict=True)]
        self.made += values
        self.study.add(plan | {OUTCOME: self.rng.normal(values, self.noise).tolist()})


def settle(table, seed, batch, ideal):
    """Settled, wrong, beaten by a measured variant, runs, and which forecasts of runs to go were close."""
    lab, forecasts = Lab(table, seed, NOISE, within=WITHIN, ideal=ideal), {}
    while len(lab.made) < MOST_RUNS:
        lab.run(lab.study.next_columns(batch))
        verdict, runs = lab.study.best(), len(lab.made)
        if verdict.settled:
            enough = lab.truth[tuple(verdict.leader.values())] + WITHIN
            # Runs are made in whole batches, so a forecast is rounded up to them too.
            close = [
                0.5 <= np.ceil(to_go / batch) * batch / (runs - at) <= 2 for at, to_go in forecasts.items()
            ]
            return True, table[OUTCOME].max() > enough, max(lab.made) > enough, runs, close
        forecasts[runs] = verdict.runs_to_go
    return False, False, False, MOST_RUNS, []


def verdicts(options):
    print(
        "| Table | Batch | Settled | Wrong | Beaten by a measured variant | Mean runs | Forecasts within 2x |"
    )
    for name in options.tables or (*CHEMISTRY, *GENERATED):
        make = GENERATED.get(name) or partial(shuffled, load(options.data, name))
        rows = [settle(make(seed), seed, options.batch, options.ideal) for seed in range(options.replays)]
        settled, wrong, beaten, runs, close = zip(*rows, strict=True)
        close = np.concatenate(close)
        print(
            f"| {name} | {options.batch} | {sum(settled)} of {len(rows)} | {sum(wrong)} | {sum(beaten)} "
            f"| {np.mean(runs):.0f} | {close.mean() if len(close) else np.nan:.0%} |",
            flush=True,
        )


def rice(options):
    table = options.data / "rice_chakravertti.csv"
    settings = {"within": 30, "batch": options.batch, "repeats": options.replays, "seed": 0, "workers": 1}
    print(replay(table, maximize=OUTCOME, block="block", batches=MOST_RUNS // options.batch, **settings))


def own_outcomes(table, seed):
    lab = Lab(table, seed)
    lab.run(table.head(BATCH).to_dict("list"))
    while len(lab.made) < RUNS:
        lab.run(lab.study.next_columns(BATCH))
    return lab.made


def finding(options):
    """A peer's row is followed by ours from the same first batches, where it has fewer replays than we do."""
    peers = pd.DataFrame(stored(options.peers), columns=["tool", "table", "seed", "outcomes", "seconds"])
    print("| Table | Tool | Replays | Loss at 25 | at 50 | at 100 | CPU seconds |")
    for name in options.tables or CHEMISTRY:
        table, ours, random = load(options.data, name), [], []
        for seed in range(options.replays):
            rows, started = shuffled(table, seed), time.process_time()
            ours.append({"outcomes": own_outcomes(rows, seed), "seconds": time.process_time() - started})
            random.append({"outcomes": rows[OUTCOME].head(RUNS), "seconds": 0})
        show = partial(show_losses, name, table[OUTCOME].max())
        show("Random", pd.DataFrame(random))
        show("fewtrials", pd.DataFrame(ours))
        for tool, theirs in peers[peers["table"] == name].groupby("tool"):
            show(tool, theirs)
            if len(theirs) < len(ours):
                show("fewtrials, same starts", pd.DataFrame(ours).iloc[theirs["seed"]])


def show_losses(name, best, tool, replays):
    losses = best - np.maximum.accumulate(np.vstack(replays["outcomes"]), axis=1)[:, [24, 49, 99]]
    cells = [f"{loss.mean():.1f} ± {pd.Series(loss).sem():.1f}" for loss in losses.T]
    print(
        f"| {name} | {tool} | {len(replays)} | {' | '.join(cells)} | {replays['seconds'].min():.2f} |",
        flush=True,
    )


def main():
    parts = {part.__name__: part for part in (verdicts, rice, finding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, help="the folder of tables")
    parser.add_argument("--tables", nargs="+", choices=[*CHEMISTRY, *GENERATED])
    parser.add_argument("--replays", type=int, default=20)
    parser.add_argument("--batch", type=int, default=48)
    parser.add_argument("--ideal", type=float)
    parser.add_argument("--peers", type=Path, default=Path("peers.jsonl"), help="written by screen_peers.py")
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()

"""The default study on a folder of fully measured tables: its verdicts, its chances, and how soon it finds.

    python -m benchmarks.corpus verdicts FOLDER [--seeds 4] [--batch N] [--noise 0.03] [--confidence 0.95]
        [--variants N] [--largest ROWS]
    python -m benchmarks.corpus fit FOLDER
    python -m benchmarks.corpus finding FOLDER

FOLDER holds NAME.csv.gz for each entry of its index.json, which gives the `name`, `factors`, `outcome`,
`direction` and `suite`. A variant's truth is the mean of its rows. Noise, `within` and losses are shares of a
table's span: its best truth less its median one.
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit

from fewtrials import Study
from fewtrials.rules import PLANS, VERDICT

BANDS = [0, 0.01, 0.05, 0.2, 0.5, 1.01]
WITHIN = 0.05


@dataclass
class Table:
    name: str
    candidates: pd.DataFrame
    truth: np.ndarray  # larger is better, in spans

    @classmethod
    def read(cls, folder, entry):
        rows = pd.read_csv(folder / f"{entry['name']}.csv.gz", keep_default_na=False, na_values=[""])
        means = (
            rows.groupby(entry["factors"], sort=False)[entry["outcome"]].mean().sample(frac=1, random_state=0)
        )
        truth = means.to_numpy(float) * (1 if entry["direction"] == "maximize" else -1)
        candidates = means.index.to_frame(index=False)
        return cls(
            entry["name"],
            candidates.loc[:, candidates.nunique() > 1],
            truth / (truth.max() - np.median(truth)),
        )

    @property
    def family(self):
        """Tables of one source, such as the plates of one screen, share the start of their names."""
        return self.name.split("_")[0].rstrip("0123456789")

    def some(self, variants, seed):
        """A few of its best tenth, where the gaps are near `within`."""
        best = np.argsort(-self.truth)[: max(len(self.truth) // 10, variants)]
        rows = np.random.default_rng(seed).choice(best, variants, replace=False)
        candidates = self.candidates.iloc[rows]
        return Table(self.name, candidates.loc[:, candidates.nunique() > 1], self.truth[rows])

    def rows(self, sheet):
        index = pd.MultiIndex.from_frame(self.candidates)
        return index.get_indexer(pd.MultiIndex.from_frame(pd.DataFrame(sheet)[list(self.candidates)]))

    def measure(self, study, runs, noise, rng):
        sheet = study.next_columns(runs)
        rows = self.rows(sheet)
        study.add(sheet | {"truth_": rng.normal(self.truth[rows], noise)})
        return rows


def tables(folder, names):
    index = json.loads((folder / "index.json").read_text("utf-8"))
    return [
        Table.read(folder, entry) for entry in index if (entry["name"] in names if names else entry["suite"])
    ]


def looks_at(table, seed, batch=None, noise=0.03, confidence=0.95, variants=0):
    """A row for each look at one study, up to its verdict."""
    table = table.some(variants, seed) if variants else table
    size, rng, looks = len(table.truth), np.random.default_rng([7, seed]), []
    batch = batch or (12 if size < 300 else 24 if size < 1000 else 48)
    most = 480 if variants else min(480, int(1.5 * size)) if size < 1000 else 720
    study = Study(table.candidates, maximize="truth_", within=WITHIN, confidence=confidence, seed=seed)
    for runs in range(batch, max(most, batch) + 1, batch):
        table.measure(study, batch, noise, rng)
        verdict = study.best()
        with study._record.current() as ledger:
            judgement = ledger.strategy.read(ledger.history).judgement
        race, never_run = judgement.races[0], ~judgement.races[0].measured
        beats = table.truth[race.rivals] > table.truth[race.leader] + WITHIN
        look = {"table": table.name, "family": table.family, "seed": seed, "runs": runs, "batch": batch}
        look |= {"settled": verdict.settled, "risk": 1 - verdict.probability, "wrong": beats.any()}
        look |= {"loss": table.truth.max() - table.truth[race.leader], "to_go": verdict.runs_to_go}
        if never_run.any():
            look["missed"] = beats[never_run].any()
            look |= {f"feature_{place}": value for place, value in enumerate(judgement.untried.features)}
        looks.append(look)
        if verdict.settled:
            break
    return looks


def replays(options, **settings):
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    jobs = (
        delayed(looks_at)(t, seed, **settings)
        for t in tables(options.folder, options.tables)
        for seed in seeds
        if len(t.truth) <= options.largest
    )
    return pd.DataFrame([look for looks in Parallel(options.workers)(jobs) for look in looks])


def calibration(risk, wrong):
    bands = pd.DataFrame({"stated": risk, "real": wrong}).groupby(
        pd.cut(risk, BANDS, right=False), observed=True
    )
    loss = -np.log(np.where(wrong, risk, 1 - risk).clip(1e-6)).mean()
    return f"{bands.mean().assign(looks=bands.size()).round(3)}\nlog loss {loss:.3f}"


def summary(looks):
    """A study that never settles is charged half as many runs again."""
    last = looks.groupby(["table", "seed"]).last()
    runs = np.exp(np.log(last.runs * np.where(last.settled, 1, 1.5)).mean())
    wrong = (last.wrong & last.settled).groupby("table").agg(["sum", "size"]).query("sum > 0")
    ends = last[["runs", "settled"]].add_suffix("_last")
    ahead = looks.join(ends, on=["table", "seed"]).query("settled_last and not settled")
    took = (ahead.runs_last - ahead.runs) / ahead.batch
    low, high = (
        np.ceil(ahead.to_go * factor / ahead.batch)
        for factor in (1 / PLANS.forecast_range, PLANS.forecast_range)
    )
    return (
        f"{len(last)} studies: {last.settled.mean():.1%} settled, {last.wrong[last.settled].mean():.1%} of "
        f"those wrongly, after {runs:.0f} runs\n{calibration(looks.risk, looks.wrong)}\n"
        f"work left within its range: {((low <= took) & (took <= high.clip(lower=2))).mean():.0%}\n"
        f"wrong: {', '.join(f'{name} {bad}/{size}' for name, bad, size in wrong.itertuples()) or 'none'}"
    )


def verdicts(options):
    settings = {name: vars(options)[name] for name in ("batch", "noise", "confidence", "variants")}
    print(summary(replays(options, **settings)))


def fitted(looks):
    """Logistic regression in which each family of tables has the same weight."""
    rows = looks.filter(like="feature_").to_numpy()
    weights = (
        (1 / looks.groupby("family").family.transform("size")).to_numpy()
        * len(looks)
        / looks.family.nunique()
    )
    signs = np.where(looks.missed.astype(bool), -1, 1)
    best = minimize(
        lambda x: weights @ np.logaddexp(0, signs * (rows @ x)) + x[1:] @ x[1:], np.zeros(rows.shape[1])
    )
    return best.x


def fit(options):
    """From studies that go on to a higher confidence, so that small risks are seen too."""
    settings = [{}, {"noise": 0}, {"batch": 96}]
    looks = pd.concat([replays(options, confidence=0.98, **one) for one in settings]).dropna(subset="missed")
    looks = looks.reset_index(drop=True)
    risk = pd.Series(0.0, looks.index)
    for family, own in looks.groupby("family"):
        risk[own.index] = expit(own.filter(like="feature_") @ fitted(looks[looks.family != family]))
    if options.save:
        looks.to_csv(options.save, index=False)
    print(f"Each family, by a fit to the others:\n{calibration(risk, looks.missed.astype(bool))}")
    print(f"Now: {VERDICT.untried}\nFitted to all: {tuple(fitted(looks).round(2).tolist())}")


def losses_of(table, seed):
    rng = np.random.default_rng([11, seed])
    rows, started = rng.choice(len(table.truth), 10, replace=False), time.process_time()
    study = Study(table.candidates, maximize="truth_", seed=seed)
    study.add(table.candidates.iloc[rows].assign(truth_=table.truth[rows]))
    rows = np.concatenate([rows, *(table.measure(study, 10, 0, rng) for _ in range(5))])
    losses = 100 * (table.truth.max() - np.maximum.accumulate(table.truth[rows]))[19::10]
    return table.name, seed, *losses, time.process_time() - started


def finding(options):
    """The best run's loss in % of the span, in noiseless batches of 10. peers.csv has the peers' curves."""
    large = [table for table in tables(options.folder, options.tables) if len(table.truth) >= 400]
    jobs = (delayed(losses_of)(table, seed) for table in large for seed in range(options.seeds))
    runs = ["20", "30", "40", "50", "60"]
    ours = pd.DataFrame(Parallel(options.workers)(jobs), columns=["table", "seed", *runs, "seconds"])
    print(
        f"{len(ours)} studies: mean loss {ours[runs].to_numpy().mean():.2f}, {ours.seconds.mean():.2f} s each"
    )
    for peer, theirs in pd.read_csv(options.folder / "peers.csv").groupby("tool"):
        shared = ours.merge(theirs, on=["table", "seed"], suffixes=("", "_peer"))
        ratio = shared[runs].to_numpy().mean() / shared[[f"{n}_peer" for n in runs]].to_numpy().mean()
        print(f"{ratio:.2f} of {peer}'s, from the same {len(shared)} first batches")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["verdicts", "fit", "finding"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--save", type=Path, help="a CSV file for the looks that were fitted")
    for name, default in {
        "seeds": 4,
        "first-seed": 0,
        "batch": 0,
        "variants": 0,
        "largest": 10**9,
        "workers": -1,
        "noise": 0.03,
        "confidence": 0.95,
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    arguments = parser.parse_args()
    globals()[arguments.job](arguments)

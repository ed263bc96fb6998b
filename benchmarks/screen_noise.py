"""The default model on a few variants whose noise it was not told, with a look after every batch."""

import argparse

import numpy as np
import pandas as pd

from fewtrials import Study


def normal(mean, sigma=1):
    return lambda rng: rng.normal(mean, sigma)


def rare(chance, size=1):
    return lambda rng: size * float(rng.random() < chance)


def lognormal(mean, sigma, shift=0):
    return lambda rng: shift + rng.lognormal(mean, sigma)


# The better variant comes first.
CASES = {
    "revenue": (rare(0.05, 100), normal(3)),
    "flat fee": (rare(0.05, 100), normal(3, 0)),
    "clicks": (rare(0.06), rare(0.02)),
    "log-normal": (lognormal(0, 1.5), normal(2)),
    "wild log-normal": (lognormal(0, 2), normal(5)),
    "shifted log-normal": (lognormal(0, 1.5, 100), normal(102)),
    "shifted wild log-normal": (lognormal(0, 2, 100), normal(105)),
    "unequal": (normal(1, 5), normal(0, 0.3)),
    "tie": (normal(0), normal(0)),
}
GAPS = (0.3, 0.6, 1, 2)


def search(case, seed, batch, looks, variants, sigma=None):
    """The variant named, or None, and the runs made. After `looks` batches, the study picks their size."""
    rng, runs = np.random.default_rng(seed), 0
    names = ["better", *(f"worse {number}" for number in range(1, variants))]
    study = Study({"variant": names}, maximize="y", sigma=sigma, seed=seed)
    for size in [batch] * looks + [None] * 14 * (case is not CASES["tie"]):
        plan = study.next_columns(size)
        study.add(plan | {"y": [case[variant != "better"](rng) for variant in plan["variant"]]})
        verdict, runs = study.best(), runs + len(plan["y"])
        if verdict.settled:
            return verdict.leader["variant"], runs
    return None, runs


def spend(path, studies, looks=60):
    """Hillstrom's customers, drawn again: no e-mail against the men's, which earns 0.77 more."""
    groups = pd.read_csv(path).groupby("segment").spend
    arms, named = {name: groups.get_group(name).to_numpy() for name in ("No E-Mail", "Mens E-Mail")}, []
    for seed in range(studies):
        study, rng = Study({"arm": list(arms)}, maximize="y", within=0.1), np.random.default_rng(seed)
        for look in range(looks):
            values = np.concatenate([rng.choice(arm, 100) for arm in arms.values()])
            study.add({"run": 200 * look + np.arange(1, 201), "arm": np.repeat(list(arms), 100), "y": values})
            if (verdict := study.best()).settled:
                named.append(verdict.leader["arm"])
                break
    print(f"{studies} studies: {len(named)} settled, {named.count('No E-Mail')} wrongly")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*CASES, "gaussian"], default=[*CASES, "gaussian"])
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--batch", type=int, default=10)
    parser.add_argument("--looks", type=int, default=60)
    parser.add_argument("--variants", type=int, default=2, help="all but the first are the worse")
    parser.add_argument("--spend", help="Hillstrom's table, to replay in place of the cases")
    options = parser.parse_args()
    if options.spend:
        spend(options.spend, options.studies, options.looks)
        return

    def many(case, sigma=None):
        settings = options.batch, options.looks, options.variants, sigma
        return zip(*(search(case, seed, *settings) for seed in range(options.studies)), strict=True)

    for name in options.cases:
        if name in CASES:
            named, runs = many(CASES[name])
            right = named.count("better")
            cells = name, options.batch, right, len(named) - named.count(None) - right, round(np.median(runs))
            print("", *cells, "", sep=" | ", flush=True)
            continue
        for gap in GAPS:
            told, untold = (np.mean([*many((normal(gap), normal(0)), sigma)][1]) for sigma in (1, None))
            print(f"| gap {gap} | sigma stated {told:.0f} | not stated {untold:.0f} |", flush=True)


if __name__ == "__main__":
    main()

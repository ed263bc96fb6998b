"""Mistakes of the online policies where the context tells the right arm for certain.

python -m benchmarks.online_separable [--seeds N] [--table FILE]

A round shows one row and pays 1 for naming its class. FILE is a CSV with the class in its first column, such
as the UCI mushroom data. It is played by name, and as dummies made by hand.
"""

import argparse

import numpy as np
import pandas as pd

import fewtrials as ft

ROUNDS = 4000


def rules(rng):
    """Twelve categorical columns, of which two decide between two classes."""
    codes = rng.integers(5, size=(ROUNDS, 12))
    return pd.DataFrame(codes).map("c{}".format), ((codes[:, 0] < 2) | (codes[:, 1] == 0)).astype(int)


def halfspaces(rng):
    """Four classes, split by planes in ten dimensions."""
    contexts = rng.standard_normal((ROUNDS, 10))
    return pd.DataFrame(contexts), (contexts @ rng.standard_normal((10, 4))).argmax(axis=1)


def sampled(table, dummies):
    def rows(rng):
        drawn = table.iloc[rng.integers(len(table), size=ROUNDS)]
        columns = drawn.iloc[:, 1:]
        return pd.get_dummies(columns, dtype=float) if dummies else columns, pd.factorize(drawn.iloc[:, 0])[0]

    return rows


def mistakes(kind, model, case, seed):
    contexts, classes = case(np.random.default_rng([seed, 4]))
    policy, wrong = kind(n_arms=classes.max() + 1, model=model, rng=seed), 0
    for context, right in zip(contexts.rename(columns=str).to_dict("records"), classes, strict=True):
        choice = policy.choose(context=context)
        policy.update(choice, float(choice.arm == right))
        wrong += choice.arm != right
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--table")
    given = parser.parse_args()
    cases = {"rules": rules, "halfspaces": halfspaces}
    if given.table:
        table = pd.read_csv(given.table)
        cases |= {"table, by name": sampled(table, False), "table, as dummies": sampled(table, True)}
    print(
        "| Case | LinUCB, linear | LinUCB, logistic | Thompson, linear | Thompson, logistic "
        "|\n|---|---|---|---|---|"
    )
    for name, case in cases.items():
        runs = [
            [mistakes(kind, model, case, seed) for seed in range(given.seeds)]
            for kind in (ft.LinUCB, ft.Thompson)
            for model in ("linear", "logistic")
        ]
        print("|", name, *(f"| {np.mean(run):.0f} ({max(run)})" for run in runs), "|", flush=True)


if __name__ == "__main__":
    main()

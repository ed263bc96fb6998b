"""Off-policy evaluation: coverage and width on adaptive logs, a public log, and speed.

python -m benchmarks.evaluation coverage [--logs N]
python -m benchmarks.evaluation public FOLDER     (which holds open_bandit_bts.csv.gz)
python -m benchmarks.evaluation speed
"""

import argparse
import tempfile
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import fewtrials as ft

# Each arm's rate for two kinds of visitor, and the log's length.
WORLDS = {
    "5 arms, 10 to 50%": (np.tile(np.linspace(0.1, 0.5, 5), (2, 1)), 2000),
    "4 arms, 3 to 6%": (np.tile(np.linspace(0.03, 0.06, 4), (2, 1)), 5000),
    "3 arms, by context": (np.array([[0.2, 0.3, 0.5], [0.3, 0.5, 0.4]]), 3000),
}
PEER_LOGS = 20


def thompson_log(rates, rows, floor, seed, batch=50):
    rng, by_context = np.random.default_rng([seed, 5]), (rates[0] != rates[1]).any()
    policy, parts = ft.Thompson(n_arms=rates.shape[1], floor=floor, rng=seed), []
    for _ in range(rows // batch):
        kinds = rng.integers(2, size=batch)
        given = {"contexts": kinds[:, None]} if by_context else {"n": batch}
        choices = policy.choose_many(**given, probability=True)
        rewards = rng.random(batch) < rates[kinds, choices.arms]
        policy.update_many(choices, rewards)
        parts.append((choices.arms, rewards * 1.0, choices.probabilities, kinds))
    return dict(
        zip(
            ("arm", "reward", "probability", "kind"),
            map(np.concatenate, zip(*parts, strict=True)),
            strict=True,
        )
    )


def sequence_width(log, chances):
    """Of Vowpal Wabbit's confidence sequence."""
    from estimators.bandits import cs

    sequence = cs.Interval()
    for row in zip(
        log["probability"].tolist(), log["reward"].tolist(), chances[log["arm"]].tolist(), strict=True
    ):
        sequence.add_example(*row)
    low, high = sequence.get()
    return high - low


def coverage(given):
    print(
        "| Log | Floor | Policy | Covered | A normal interval | Width over Vowpal Wabbit's "
        "|\n|---|---|---|---|---|---|"
    )
    for name, (rates, rows) in WORLDS.items():
        means, arms = rates.mean(axis=0), np.eye(rates.shape[1])
        for floor in (0.0001, 0.02):
            logs = [thompson_log(rates, rows, floor, seed) for seed in range(given.logs)]
            for label, chances in {"uniform": arms.mean(axis=0), "worst arm": arms[means.argmin()]}.items():
                judged = [log for log in logs if chances[log["arm"]].any()]  # the others are refused
                policy, truth = dict(enumerate(chances)), chances @ means
                low, high = np.array([ft.evaluate(policy, log, context="kind").interval for log in judged]).T
                scores = np.array(
                    [chances[log["arm"]] / log["probability"] * log["reward"] for log in judged]
                )
                normal = np.abs(scores.mean(axis=1) - truth) <= 1.96 * scores.std(axis=1) / np.sqrt(rows)
                peer = [sequence_width(log, chances) for log in judged[:PEER_LOGS] if find_spec("estimators")]
                ratio = f"{np.mean((high - low)[:PEER_LOGS]) / np.mean(peer):.2f}" if peer else ""
                covered = np.mean((low <= truth) & (truth <= high))
                print(
                    f"| {name} | {floor:.2%} | {label} | {covered:.1%} | {normal.mean():.0%} | {ratio} |",
                    flush=True,
                )


def public(given):
    log = pd.read_csv(Path(given.folder) / "open_bandit_bts.csv.gz")
    columns = {"arm": "item_id", "reward": "click", "probability": "propensity_score"}
    context = ["position", *log.filter(like="user_feature")]
    uniform = dict.fromkeys(log.item_id.unique(), 1 / log.item_id.nunique())
    for method in ("ipw", "snipw", "dr"):
        result = ft.evaluate(uniform, log, **columns, context=context, method=method)
        print(
            method,
            f"{result.value:.5%}",
            *(f"{end:.2%}" for end in result.interval),
            round(result.effective_size),
        )
    if find_spec("estimators"):
        rows = {"arm": log.item_id, "reward": log.click, "probability": log.propensity_score}
        print(f"Vowpal Wabbit's width {sequence_width(rows, np.array(list(uniform.values()))):.2%}")


def speed(_):
    rng, rows = np.random.default_rng(0), 10**6
    log = pd.DataFrame(rng.standard_normal((rows, 20)).round(4)).add_prefix("x")
    log["channel"], context = rng.choice(["web", "app", "mail"], rows), [*log, "channel"]
    log["arm"], log["probability"] = rng.integers(10, size=rows), 0.1
    log["reward"] = (rng.random(rows) < 0.1 + 0.01 * log.arm * (log.x0 > 0)) * 1
    policy, start = ft.Thompson(n_arms=10, floor=0.02), log[:5000]
    policy.inform(start.reward, arms=start.arm, contexts=start[context])
    uniform, path = dict.fromkeys(range(10), 0.1), Path(tempfile.mkdtemp()) / "log.csv"
    log.drop(columns=context[2:-1]).to_csv(path, index=False)
    for label, call in {
        "a dict, no context": lambda: ft.evaluate(uniform, log),
        "a function of 3 columns": lambda: ft.evaluate(
            lambda row: uniform, log, context=["x0", "x1", "channel"]
        ),
        "Thompson on 21 columns": lambda: ft.evaluate(policy, log),
        "a dict, 3 columns of a CSV": lambda: ft.evaluate(uniform, path, context=["x0", "x1", "channel"]),
    }.items():
        before = time.process_time()
        call()
        print(f"{label}: {time.process_time() - before:.1f} s", flush=True)
    path.unlink()
    path.parent.rmdir()


def main():
    parts = {part.__name__: part for part in (coverage, public, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", default=".")
    parser.add_argument("--logs", type=int, default=400)
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    parts[given.part](given)


if __name__ == "__main__":
    main()

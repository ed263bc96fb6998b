"""Speed and regret of LinUCB and Thompson, beside whichever peers are installed.

python -m benchmarks.online {speed,batches,names,regret,long} [--players ...] [--instances ...] [--seeds N]
"""

import argparse
import itertools
import time

import numpy as np

import fewtrials as ft
from benchmarks.online_players import OURS, PEERS
from fewtrials.simulation.instances import ContextInstance, context, random_arms

INSTANCES = {
    "100x10": lambda seed: random_arms(100, 10, seed),
    "1000x32": lambda seed: random_arms(1000, 32, seed),
    "10000x64": lambda seed: random_arms(10_000, 64, seed),
    "context": lambda seed: context(10, 20, seed),
}
HORIZON = 10_000


def steps(instance, count, seed):
    """For each step: the context, every arm's mean reward, and the noise. The same for all players."""
    rng = np.random.default_rng([seed, 1])
    noise = rng.standard_normal(count).tolist()
    if isinstance(instance, ContextInstance):
        contexts = instance.contexts(count, rng)
        return list(zip(contexts, (contexts @ instance.parameters.T).tolist(), noise, strict=True))
    means = instance.means.tolist()
    return [(None, means, draw) for draw in noise]


def losses(play, plan):
    best = max(plan[0][1])
    return np.array([(best if step[0] is None else max(step[1])) - step[1][play(*step)] for step in plan])


def speed(players, instances, seeds):
    """Microseconds to choose and update from a cold start, refits included. Peers stop after a second."""
    for name in instances:
        instance = INSTANCES[name](0)
        plan, times = steps(instance, HORIZON, 0), {}
        for _ in range(seeds or 3):
            for label, player in players.items():
                if play := player(instance, 0):
                    times.setdefault(label, []).append(timed(play, plan, np.inf if label in OURS else 1.0))
        print(name, *(f"{label} {np.median(runs) * 1e6:.1f}" for label, runs in times.items()), sep="  ")


def timed(play, plan, seconds):
    start, done = time.process_time(), 0
    while done < len(plan) and time.process_time() - start < seconds:
        piece = plan[done : 2 * done + 1][:500]
        for step in piece:
            play(*step)
        done += len(piece)
    return (time.process_time() - start) / done


def batches(players, instances, seeds):
    """Millions a second on the context instance, in batches of 10,000."""
    instance, rng = INSTANCES["context"](0), np.random.default_rng(1)
    for kind in (ft.LinUCB, ft.Thompson):
        policy, choosing, updating = kind(n_arms=10, rng=0), [], []
        for _ in range(20):
            contexts = instance.contexts(10_000, rng)
            start = time.process_time()
            choices = policy.choose_many(contexts=contexts)
            choosing.append(time.process_time() - start)
            rewards = np.vecdot(contexts, instance.parameters[choices.arms]) + rng.standard_normal(10_000)
            start = time.process_time()
            policy.update_many(choices, rewards)
            updating.append(time.process_time() - start)
        print(
            kind.__name__,
            f"choices {0.01 / np.median(choosing):.2f}",
            f"updates {0.01 / np.median(updating):.2f}",
        )


def names(players, instances, seeds):
    """Microseconds to choose from a dict of 20 numbers among 10 named arms, and to update."""
    rng = np.random.default_rng(0)
    contexts = [
        {f"x{j}": x for j, x in enumerate(row)} for row in rng.standard_normal((HORIZON, 20)).tolist()
    ]
    for kind, probability in itertools.product((ft.LinUCB, ft.Thompson), (False, True)):
        policy, start = kind(list("abcdefghij"), floor=0.02, rng=0), time.process_time()
        for visitor, reward in zip(contexts, rng.standard_normal(HORIZON).tolist(), strict=True):
            policy.update(policy.choose(context=visitor, probability=probability), reward)
        print(kind.__name__, f"probability={probability} {(time.process_time() - start) / HORIZON * 1e6:.0f}")


def regret(players, instances, seeds):
    """At 10,000 steps, with a new instance for each seed."""
    for name in instances:
        for label, player in players.items():
            totals = []
            for seed in range(seeds or 20):
                instance = INSTANCES[name](seed)
                if play := player(instance, seed):
                    totals.append(losses(play, steps(instance, HORIZON, seed)).sum())
            if totals:
                print(name, label, described(totals), "each", *np.round(totals).astype(int), flush=True)


def described(totals):
    error = np.std(totals, ddof=1) / np.sqrt(len(totals)) if len(totals) > 1 else np.nan
    return f"mean {np.mean(totals):.0f} +- {error:.0f}  worst {max(totals):.0f}"


def long(players, instances, seeds):
    """A million steps on 100 x 10. A stuck run loses as much in its second half as in its first."""
    for label, player in players.items():
        for seed in range(seeds or 10):
            instance = INSTANCES["100x10"](seed)
            first, second = losses(player(instance, seed), steps(instance, 10**6, seed)).reshape(2, -1)
            best = np.mean(second == 0)
            print(
                f"{label} seed {seed}  halves {first.sum():.0f} {second.sum():.0f}  best arm {best:.1%}",
                flush=True,
            )


def main():
    parts = {part.__name__: part for part in (speed, batches, names, regret, long)}
    players = OURS | PEERS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--players", nargs="+", choices=players, default=list(players))
    parser.add_argument("--instances", nargs="+", choices=INSTANCES, default=list(INSTANCES))
    parser.add_argument("--seeds", type=int, help="or repeats, for speed")
    given = parser.parse_args()
    parts[given.part]({name: players[name] for name in given.players}, given.instances, given.seeds)


if __name__ == "__main__":
    main()

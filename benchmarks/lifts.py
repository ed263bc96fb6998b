"""Tests against a control, beside GrowthBook's gbstats 0.8: errors, widths, visitors to stop, and splits.

python -m benchmarks.lifts [PART]... --gbstats PYTHON --hillstrom FILE --asos FILE [--scale X]

gbstats needs NumPy 1, so PYTHON is that of another environment, which has it.
"""

import argparse
import io
import subprocess
from collections import Counter
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

import fewtrials as ft
from benchmarks.conversions import row
from benchmarks.many_tests import Tests, first_look, missed
from fewtrials.search.control.split import departure
from fewtrials.search.strategy import Traffic

LOOKS = 60
PAGES = {"page": ["new", "old"]}


def gbstats(totals: np.ndarray, kind: str, given) -> np.ndarray:
    """Lows and highs, from the count, sum and sum of squares by arm."""
    np.save(buffer := io.BytesIO(), totals.reshape(3, 2, -1))
    command = [given.gbstats, Path(__file__).with_name("gbstats_peer.py"), kind]
    ends = subprocess.run(command, input=buffer.getvalue(), stdout=subprocess.PIPE, check=True).stdout
    return np.frombuffer(ends).reshape(2, *totals.shape[2:])


def ever(misses: np.ndarray) -> str:
    return f"{misses.any(axis=1).mean():.1%}"


def spend(given, rng) -> None:
    pools = {name: rows.to_numpy() for name, rows in pd.read_csv(given.hillstrom).groupby("segment")["spend"]}
    none, mens, tests = pools["No E-Mail"], pools["Mens E-Mail"], round(1000 * given.scale)
    row(
        "Arms", "Visitors a look", "Ours: either interval ever misses", "gbstats: lift", "gbstats: difference"
    )
    for name, variant in (("Equal", none), ("Men's e-mail against none", mens)):
        for visitors in ((100, 100), (1000, 1000), (100, 900)):
            found = Tests.of_spend(rng, [variant, none], visitors, tests, LOOKS)
            lift, difference = variant.mean() / none.mean() - 1, variant.mean() - none.mean()
            ours = missed(found.lifts, lift) | missed(found.differences, difference)
            theirs = (
                missed(gbstats(found.totals, kind, given), truth)
                for kind, truth in (("relative", lift), ("absolute", difference))
            )
            row(name, "{:,} and {:,}".format(*visitors), ever(ours), *map(ever, theirs))


def equals(given, rng) -> None:
    none = pd.read_csv(given.hillstrom).query("segment == 'No E-Mail'")["spend"].to_numpy()
    for visitors in (100, 1000):
        settled = [_settles_among_equals(rng, none, visitors) for _ in range(round(100 * given.scale))]
        print(
            f"Through Study, equal arms and looks of {visitors:,}: {sum(settled)} of {len(settled)} settle."
        )


def _settles_among_equals(rng, pool: np.ndarray, visitors: int) -> bool:
    study = ft.Study(PAGES, maximize="spend", count="visitors", sd="sd", block="day", control="old")
    for day in range(LOOKS):
        drawn = rng.choice(pool, (2, visitors))
        summary = {"spend": drawn.mean(axis=1), "sd": drawn.std(axis=1, ddof=1), "visitors": [visitors] * 2}
        study.add(PAGES | summary | {"day": [day] * 2}, cumulative=False)
        if study.best().settled:
            return True
    return False


def tails(given, rng) -> None:
    def buyers(share: float, spent: np.ndarray) -> np.ndarray:
        return np.r_[spent, np.zeros(round(len(spent) * (1 / share - 1)))]

    long = buyers(0.005, rng.lognormal(3, 1.5, 10_000))
    dear, cheap = buyers(0.002, np.full(2, 400.0)), buyers(0.05, np.full(50, 10.0))
    cases = [
        ("0.5% buy, lognormal (sd 1.5), equal", [long, long], (1000, 1000)),
        ("The same, split 5 to 95", [long, long], (500, 9500)),
        ("The same, with one arm's orders doubled", [2 * long, long], (1000, 1000)),
        ("0.2% pay 400, against 5% who pay 10", [dear, cheap], (150, 150)),
    ]
    row("Outcome", "Ours: either interval ever misses", "gbstats: lift")
    for name, (variant, control), visitors in cases:
        found = Tests.of_spend(rng, [variant, control], visitors, round(1000 * given.scale), LOOKS)
        lift, difference = variant.mean() / control.mean() - 1, variant.mean() - control.mean()
        ours = missed(found.lifts, lift) | missed(found.differences, difference)
        row(name, ever(ours), ever(missed(gbstats(found.totals, "relative", given), lift)))


def widths(given, rng) -> None:
    row("Users", "Difference: ours", "gbstats", "Ratio", "Lift: ours", "gbstats", "Ratio")
    for users in 10 ** np.arange(3, 8):
        study = ft.Study(PAGES, rate=("orders", "users"), control="old")
        study.add(PAGES | {"orders": [users // 50] * 2, "users": [users // 2] * 2})
        lifts, totals = study.best().lifts.iloc[0], np.repeat([[users / 2], [users / 50], [users / 50]], 2, 1)
        fixed, cells = 2 * ndtri(0.975) * np.sqrt(4 * 0.04 * 0.96 / users), []
        for kind, ours, unit in (
            ("absolute", lifts["high"] - lifts["low"], fixed),
            ("relative", lifts["lift_high"] - lifts["lift_low"], fixed / 0.04),
        ):
            theirs = float(np.ptp(gbstats(totals, kind, given)))
            cells += [f"{ours / unit:.2f}", f"{theirs / unit:.2f}", f"{ours / theirs:.3f}"]
        row(f"{users:,}", *cells)


def stops(given, rng) -> None:
    row(
        "Against 4.0%",
        "Visitors a look",
        "Mean visitors to stop: ours",
        "gbstats: lift",
        "Ratio",
        "difference",
        "Ratio",
    )
    for rate, visitors in ((0.055, 500), (0.048, 2000), (0.044, 8000), (0.042, 30_000), (0.0405, 600_000)):
        found = Tests.of_rates(rng, [rate, 0.04], [visitors // 2] * 2, round(500 * given.scale), 80)
        ours, cells = first_look(missed(found.differences, 0)).mean() * visitors, []
        for kind in ("relative", "absolute"):
            theirs = first_look(missed(gbstats(found.totals, kind, given), 0)).mean() * visitors
            cells += [f"{theirs:,.0f}", f"{ours / theirs:.3f}"]
        row(f"{rate:.2%}", f"{visitors:,}", f"{ours:,.0f}", *cells)


def covariate(given, rng) -> None:
    stopped, wrong = np.zeros(2), []
    for _ in range(round(10 * given.scale)):
        before, noise = rng.normal(size=(2, 2, 40, 80, 250))
        values = 10 + 0.7 * before + np.sqrt(1 - 0.7**2) * noise + np.reshape([0.06, 0], (2, 1, 1, 1))
        both = Tests.of_rows(values), Tests.of_rows(values, covariate=before)
        stopped += [first_look(missed(one.differences, 0)).sum() * 500 for one in both]
        wrong += [missed(both[1].differences, 0.06) | missed(both[1].lifts, 0.006)]
    row("Mean visitors to stop", "With a covariate of correlation 0.7", "Ratio", "Its intervals ever miss")
    means = (f"{total / 40 / len(wrong):,.0f}" for total in stopped)
    row(*means, f"{stopped[1] / stopped[0]:.2f}", ever(np.vstack(wrong)))


def alarms(counts: np.ndarray, shares: np.ndarray) -> bool:
    """At any look. Both are by look and variant."""
    looks = np.arange(len(counts))
    tables = (Traffic(counts, looks, shares, looks[: end + 1], looks[: end + 1], looks[:0]) for end in looks)
    return any(departure(traffic) for traffic in tables)


def splits(given, rng) -> None:
    tests, ramp = round(1000 * given.scale), np.linspace([0.99, 0.01], [0.5, 0.5], LOOKS)
    row("True split", "Ours ever alarms", "Chi-squared at 0.001")
    for name, shares in (("Even", np.full((LOOKS, 2), 0.5)), ("A ramp from 1% to 50%", ramp)):
        counts = rng.multinomial(2000, shares, (tests, LOOKS))
        seen, meant = counts.cumsum(axis=1), 2000 * shares.cumsum(axis=0)
        theirs = chdtrc(1, ((seen - meant) ** 2 / meant).sum(axis=2)) < 0.001
        row(name, f"{np.mean([alarms(one, shares) for one in counts]):.1%}", ever(theirs))
    print()
    row("Both convert at", "Tests", "Ever settle", "Say that the split is broken", "gbstats names a winner")
    for rate in (0.04, 0.1):
        found, peer = np.zeros(2, int), []
        for _ in range(tests // 10):
            visitors = rng.multinomial(2000, [0.5, 0.5], 30)
            orders = rng.binomial(visitors, rate)
            visitors[:, 0] -= rng.binomial(visitors[:, 0] - orders[:, 0], 0.15)
            study = ft.Study(
                PAGES, rate=("o", "v"), block="day", control="old", split={"new": 0.5, "old": 0.5}
            )
            verdicts = []
            for day in range(30):
                study.add(PAGES | {"o": orders[day], "v": visitors[day], "day": [day] * 2}, cumulative=False)
                verdicts.append(study.best())
            found += [any(one.settled for one in verdicts), "split is broken" in str(verdicts[-1])]
            peer.append(np.cumsum([visitors.T, orders.T, orders.T], axis=2))
        theirs = missed(gbstats(np.stack(peer, axis=2), "relative", given), 0)
        row(f"{rate:.0%}", tests // 10, *found, theirs.any(axis=1).sum())


def doubts(given, rng) -> None:
    """The gain and the cost of holding a verdict that lost visitors could explain."""
    tests = round(1000 * given.scale)
    row(
        "Control",
        "Variant",
        "Non-converters lost",
        "Tests",
        "Settle",
        "Held at first",
        "Looks over those unheld",
    )
    for *rates, lost in (
        (0.04, 0.04, 0.15),
        (0.1, 0.1, 0.15),
        (0.3, 0.3, 0.15),
        (0.04, 0.052, 0),
        (0.1, 0.12, 0),
    ):
        ends = np.array([_held(rng, rates[::-1], lost) for _ in range(tests)])
        cost = "" if lost else f"{ends[:, 2].sum() / (ends[:, 2] - ends[:, 1]).sum():.3f}"
        row(*(f"{x:.1%}" for x in (*rates, lost)), tests, *np.count_nonzero(ends[:, :2], axis=0), cost)


def _held(rng, rates: list[float], lost: float) -> tuple[bool, int, int]:
    """Whether it settles before any alarm, the looks since it was first held, and all of its looks."""
    study, held = ft.Study(PAGES, rate=("o", "v"), block="day", control="old", split="even"), 0
    for day in range(1, LOOKS + 1):
        visitors = rng.multinomial(2000, [0.5, 0.5])
        orders = rng.binomial(visitors, rates)
        visitors[0] -= rng.binomial(visitors[0] - orders[0], lost)
        study.add(PAGES | {"o": orders, "v": visitors, "day": [day] * 2}, cumulative=False)
        if (verdict := study.best()).settled or verdict.warnings:
            break
        held += bool(held) or "short of its share" in str(verdict)
    return verdict.settled, held, day


def replicates(given, rng) -> None:
    """Six equal variants at a bench, looked at after each replicate from the second to the eighth."""
    tests = round(1000 * given.scale)
    row("Noise", "Tests", "An interval ever misses", "Median half-width with 3 runs each", "With 4")
    for name, noise in (("Equal", [1] * 6), ("One variant's is 5 times the rest", [1, 5, 1, 1, 1, 1])):
        misses, halves = 0, []
        for _ in range(tests):
            study, lifts = ft.Study({"x": range(6)}, maximize="y", control=0), []
            for runs in (2, 1, 1, 1, 1, 1, 1):
                study.add({"x": [*range(6)] * runs, "y": rng.normal(50, noise * runs)}, again=True)
                lifts.append(study.best().lifts[["low", "high"]].to_numpy().T)
            misses += missed(np.stack(lifts, axis=1), 0).any()
            halves.append(np.ptp(lifts[1:3], axis=1)[:, -1] / 2)
        row(name, tests, f"{misses / tests:.1%}", *np.median(halves, axis=0).round(1))


def sizes(given, rng) -> None:
    none = pd.read_csv(given.hillstrom).query("segment == 'No E-Mail'")["spend"].to_numpy()
    tests, looks, more = round(1000 * given.scale), 14, np.r_[none, none[none > 0]]
    rates = [(0.04, 0.2, 0.5), (0.04, 0.02, 0.5), (0.3, -0.05, 0.5), (0.01, 0.5, 0.1)]
    row(
        "Baseline",
        "Lift",
        "Variant's share",
        "Visitors needed",
        "Shown at that look",
        "Shown by then, in 14 looks",
    )
    for baseline, lift, share in [*rates, ((none.mean(), none.std()), more.mean() / none.mean() - 1, 0.5)]:
        outcome = {"maximize": "spend"} if isinstance(baseline, tuple) else {"rate": "converted"}
        study = ft.Study(PAGES, control="old", split={"new": share, "old": 1 - share}, **outcome)
        needed = study.visitors_needed(lift, baseline)
        visitors = np.round(np.array([share, 1 - share]) * needed / looks).astype(int)
        if isinstance(baseline, tuple):
            found, name = Tests.of_spend(rng, [more, none], visitors, tests, looks), "Hillstrom's spend"
        else:
            found = Tests.of_rates(rng, [baseline * (1 + lift), baseline], visitors, tests, looks)
            name = f"{baseline:.0%}"
        shown = missed(found.differences, 0)
        row(name, f"{lift:+.0%}", f"{share:.0%}", f"{needed:,}", f"{shown[:, -1].mean():.0%}", ever(shown))


def daily(rng, rates, *, returns=None, drift=0.0, **options):
    """Each day's verdict, with 8,000 visitors who follow the study's shares."""
    study = ft.Study({"page": range(len(rates))}, rate=("o", "v"), block="day", control=0, seed=0, **options)
    for day in range(30):
        sheet = study.next_columns(8000)
        visitors = rng.multinomial(8000, sheet["share"])
        counts = {"v": visitors, "o": rng.binomial(visitors, np.multiply(rates, 1 + drift * day))}
        counts |= {"returns": rng.binomial(visitors, returns)} if returns else {}
        study.add(sheet | counts | {"day": [day] * len(rates)}, cumulative=False)
        yield study.best()


def verdicts(given, rng) -> None:
    tests, guardrail = round(100 * given.scale), "returns <= control + 0.01"
    row("Variants", "Tests", "Ship one in 30 days", "Ever alarm")
    for name, rates, options in (
        ("5 equal, under earn, all rising 3% a day", [0.04] * 5, {"goal": "earn", "drift": 0.03}),
        (
            "A winner that barely breaks a guardrail",
            [0.04, 0.06],
            {"require": guardrail, "returns": [0.1, 0.1101]},
        ),
    ):
        runs = (
            [(one.decision == "ship", bool(one.warnings)) for one in daily(rng, rates, **options)]
            for _ in range(tests)
        )
        row(name, tests, *sum(np.any(run, axis=0).astype(int) for run in runs))
    taken = []
    for _ in range(tests):
        run = list(takewhile(lambda verdict: not verdict.settled, daily(rng, [0.04, 0.045])))
        taken += [(len(run) - 2) * 8000 / run[2].runs_to_go] if len(run) > 2 else []
    print(
        "Visitors taken over those forecast on day 3, at 10%, 50% and 90%:",
        np.quantile(taken, [0.1, 0.5, 0.9]).round(2),
    )


def asos(given, rng) -> None:
    """Each test is looked at after every row. Its last totals are the nearest thing to the truth."""
    from benchmarks.running_totals import CONTROL, asos_study, asos_tests

    seen = Counter()
    for _, _, totals in asos_tests(given.asos):
        usable = totals[~totals["day"].isin(totals["day"][totals["sd"].isna()])]
        study, first = asos_study(totals, split="free"), None
        for _, look in totals.groupby("day"):
            study.add(look, cumulative=True)
            if first is None and (verdict := study.best()).settled:
                first = verdict
        seen["Tests and metrics"] += 1
        if usable.empty:
            seen["With no usable totals"] += 1
            continue
        last = usable.groupby("variant").last()
        even = asos_study(totals)
        even.add(totals, cumulative=True)
        seen["Settled at the last look"] += study.best().settled
        seen["Were an even split meant: broken"] += "split is broken" in str(even.best())
        seen["Were an even split meant: settled at the last look"] += even.best().settled
        if first is not None:
            seen[f"Ever settled: {first.decision}"] += 1
            seen["Ever settled, on the variant with the best final mean"] += (
                first.leader["variant"] == last["value"].idxmax()
            )
        if len(last) == 2:
            both = usable.pivot(index="day", columns="variant").dropna()
            order = [*last.index.difference([CONTROL]), CONTROL]
            users, value, sd = (both[name][order].to_numpy().T for name in ("users", "value", "sd"))
            sums = np.array([users, users * value, (users - 1) * sd**2 + users * value**2])
            low, high = gbstats(sums, "relative", given)
            named = np.flatnonzero((low > 0) | (high < 0))[:1]
            seen.update(["Two arms", *["Two arms: ours ever settled"] * (first is not None)])
            seen["Two arms: ours, with the final sign"] += (
                first is not None and first.leader["variant"] == last["value"].idxmax()
            )
            seen["Two arms: gbstats ever settled"] += len(named)
            seen["Two arms: gbstats, with the final sign"] += sum(
                (low[named] > 0) == (value[0, -1] > value[1, -1])
            )
    for name, count in sorted(seen.items()):
        row(name, count)


if __name__ == "__main__":
    every = spend, equals, tails, widths, stops, covariate, splits, doubts, replicates, sizes, verdicts, asos
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--gbstats", metavar="PYTHON", required=True)
    parser.add_argument("--hillstrom", metavar="FILE", help="Kevin Hillstrom's e-mail test (2008)")
    parser.add_argument("--asos", metavar="FILE", help="The ASOS digital experiments (2021)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of tests")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments, np.random.default_rng(0))
        print()

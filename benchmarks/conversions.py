"""Conversion tests through `Study`, looked at every day: false winners, power, visitors needed, and regret.

python -m benchmarks.conversions [PART]... [--scale X]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

import fewtrials as ft
from fewtrials.space.points import grid_codes


@dataclass
class Site:
    """True rates in an average day, and how the days differ, in log odds."""

    sizes: list[int]
    rates: np.ndarray
    visitors: int = 4000
    day_effect: float = 0.2
    variation: float = 0.0  # of each variant from day to day
    drift: float = 0.0  # of all variants, each day
    options: dict = field(default_factory=lambda: {"block": "day"})

    def days(self, count: int, seed: int, **options) -> Iterator[tuple[ft.Verdict, np.ndarray]]:
        """Each day's verdict and visitors, who follow the study's shares only by chance."""
        rng = np.random.default_rng([seed, 1])
        factors = {f"slot{slot}": [f"v{i}" for i in range(size)] for slot, size in enumerate(self.sizes)}
        study = ft.Study(factors, rate=("orders", "visitors"), seed=seed, **self.options | options)
        for day in range(count):
            sheet = study.next_columns(self.visitors)
            visitors = rng.multinomial(self.visitors, sheet["share"])
            shift = rng.normal(0, self.day_effect) + self.drift * day
            rates = expit(logit(self.rates) + shift + rng.normal(0, self.variation, len(self.rates)))
            counts = {"visitors": visitors.tolist(), "orders": rng.binomial(visitors, rates).tolist()}
            study.add(sheet | counts | {"day": [day] * len(visitors)})
            yield study.best(), visitors

    def settle(self, count: int, seed: int, **options) -> tuple[float, float]:
        """The visitors until a settled verdict, and how far its leader falls short; inf and 0 if none."""
        for day, (verdict, _) in enumerate(self.days(count, seed, **options), 1):
            if verdict.settled:
                leader = np.ravel_multi_index(
                    [int(level[1:]) for level in verdict.leader.values()], self.sizes
                )
                return day * self.visitors, self.rates.max() - self.rates[leader]
        return np.inf, 0.0


def page(sizes: list[int], seed: int, base: float = 0.03, own: float = 0.0) -> np.ndarray:
    """Log odds are main effects (sd 0.12) and, for a third of the pairs of slots, interactions (sd 0.06).

    `own` is the standard deviation of a part that each variant shares with no other.
    """
    rng, codes = np.random.default_rng([seed, 2]), grid_codes(sizes).T
    log_odds = sum(rng.normal(0, 0.12, size)[code] for size, code in zip(sizes, codes, strict=True))
    for first, second in zip(*np.triu_indices(len(sizes), 1), strict=True):
        if rng.random() < 1 / 3:
            log_odds += rng.normal(0, 0.06, (sizes[first], sizes[second]))[codes[first], codes[second]]
    return expit(logit(base) + log_odds - log_odds.mean() + rng.normal(0, own, len(log_odds)))


def tied(seed: int) -> np.ndarray:
    rates = page([3, 3, 3], seed, 0.04)
    rates[np.argsort(rates)[-2:]] = 1.1 * rates.max()
    return rates


def lone(count: int, seed: int, rate: float, best: float) -> np.ndarray:
    return np.where(np.arange(count) == seed % count, best, rate)


def row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def looks(scale: float) -> None:
    """Under a tie any verdict is wrong; where one variant is barely beyond `within`, any other leader is."""
    equal, barely = np.full(2, 0.04), 0.04 + 0.00301
    cases = [
        ("2 equal", 100, lambda _: Site([2], equal), {}),
        ("2 tied for best among 27", 60, lambda seed: Site([3, 3, 3], tied(seed), 12_000), {}),
        ("2 equal, each varying by day (sd 0.1)", 100, lambda _: Site([2], equal, variation=0.1), {}),
        ("2 equal, varying, 40,000 a day", 100, lambda _: Site([2], equal, 40_000, variation=0.1), {}),
        (
            "2 equal, earn, drift, no block",
            40,
            lambda _: Site([2], equal, drift=0.02, options={}),
            {"goal": "earn"},
        ),
        (
            "1 of 2 barely beyond within",
            50,
            lambda seed: Site([2], lone(2, seed, 0.04, barely)),
            {"within": 0.003},
        ),
        (
            "1 of 27 barely beyond within",
            109,
            lambda seed: Site([3, 3, 3], lone(27, seed, 0.04, barely), 40_000),
            {"within": 0.003},
        ),
    ]
    row("Variants", "Studies", "Settled in 60 days", "Wrong")
    for name, studies, site, options in cases:
        seeds = range(round(studies * scale))
        visitors, loss = np.transpose([site(seed).settle(60, seed, **options) for seed in seeds])
        settled = np.isfinite(visitors)
        row(
            name,
            len(seeds),
            settled.sum(),
            (loss > options["within"] if "within" in options else settled).sum(),
        )


def power(scale: float) -> None:
    row("4.0% against 4.8%", "Studies", "Found in 30 days", "Wrong", "Median days")
    site, seeds = Site([2], np.array([0.04, 0.048])), range(round(100 * scale))
    for model in ("auto", "independent"):
        visitors, loss = np.transpose([site.settle(30, seed, model=model) for seed in seeds])
        found = np.isfinite(visitors) & (loss == 0)
        row(model, len(seeds), found.sum(), (loss > 0).sum(), f"{np.median(visitors) / site.visitors:g}")


def slots(scale: float) -> None:
    row("5 slots x 3 options", "Model", "Studies", "Settled", "Wrong", "Mean visitors", "Median visitors")
    for name, own, studies in (("Slots and pairs", 0, 20), ("Each variant's own part too (sd 0.1)", 0.1, 10)):
        seeds = range(100, 100 + round(studies * scale))
        for model in ("auto", "independent"):
            sites = (Site([3] * 5, page([3] * 5, seed, own=own), 40_000) for seed in seeds)
            ends = [
                site.settle(150, seed, within=0.003, model=model)
                for site, seed in zip(sites, seeds, strict=True)
            ]
            visitors, loss = np.transpose(ends)
            spent = np.minimum(visitors, 150 * 40_000)
            figures = f"{spent.mean():,.0f}", f"{np.median(spent):,.0f}"
            row(name, model, len(seeds), np.isfinite(visitors).sum(), (loss > 0.003).sum(), *figures)


def earn(scale: float) -> None:
    row("Orders lost in 30 days", "Studies", "Even split", "Earn: mean (standard error)", "Earn: worst")
    cases = [
        ("4.0% against 4.8%", 40, lambda _: Site([2], np.array([0.04, 0.048]))),
        ("3 slots x 3 options", 20, lambda seed: Site([3] * 3, page([3] * 3, seed))),
        ("5 slots x 3 options", 10, lambda seed: Site([3] * 5, page([3] * 5, seed))),
    ]
    for name, studies, make in cases:
        even, lost = [], []
        for seed in range(round(studies * scale)):
            site = make(seed)
            gaps = site.rates.max() - site.rates
            even.append(30 * site.visitors * gaps.mean())
            lost.append(sum(visitors @ gaps for _, visitors in site.days(30, seed, goal="earn")))
        error = np.std(lost) / np.sqrt(len(lost))
        row(
            name,
            len(lost),
            f"{np.mean(even):,.0f}",
            f"{np.mean(lost):,.0f} ({error:.0f})",
            f"{max(lost):,.0f}",
        )


def speed(_: float) -> None:
    row("Variants", "Days", "Seconds for a verdict and a plan")
    for sizes, days in (([2], 30), ([2], 1000), ([3] * 3, 365), ([3] * 5, 30), ([3] * 7, 30), ([5000], 10)):
        rng, codes = np.random.default_rng(0), np.tile(grid_codes(sizes), (days, 1))
        factors = {f"slot{slot}": [f"v{i}" for i in range(size)] for slot, size in enumerate(sizes)}
        study = ft.Study(factors, rate=("orders", "visitors"), block="day", seed=0)
        visitors = rng.integers(50, 500, len(codes))
        counts = {"visitors": visitors, "orders": rng.binomial(visitors, np.tile(page(sizes, 0), days))}
        levels = {name: np.array(factors[name])[code] for name, code in zip(factors, codes.T, strict=True)}
        study.add(levels | counts | {"day": np.repeat(np.arange(days), len(codes) // days)})
        start = time.process_time()
        study.best()
        study.next_columns(10_000)
        row(f"{len(codes) // days:,}", f"{days:,}", f"{time.process_time() - start:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (looks, power, slots, earn, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of studies")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.scale)
        print()

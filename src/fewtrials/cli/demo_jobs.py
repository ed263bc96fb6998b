"""The demo's jobs. Each uses the library as a program would, and ends with the truth."""

from pathlib import Path
from typing import Any

import numpy as np

import fewtrials as ft
from fewtrials.cli.display import show_heading, show_summary
from fewtrials.report.phrases import chance, variant
from fewtrials.simulation import reaction

PLATE, MOST_PLATES = 16, 40
VISITORS, MOST_DAYS = 6_000, 60
EXAMPLES = 1_000


def lab(rng: np.random.Generator, path: Path | None) -> None:
    world = reaction.Reaction(rng)
    factors = {
        "ligand": reaction.LIGANDS,
        "base": reaction.BASES,
        "temp": ft.Range(*reaction.TEMPS),
        "loading": ft.Range(*reaction.LOADINGS, log=True),
    }
    study = ft.Study(factors, maximize="yield", require="impurity <= 2", within=3, path=path, seed=rng)
    show_heading(
        "A lab campaign",
        f"{len(reaction.LIGANDS)} ligands, {len(reaction.BASES)} bases, any temperature and loading. We "
        "want a yield within 3 of the best that keeps impurity <= 2.",
    )
    print("plate  runs  chance    leader")
    for plate in range(1, MOST_PLATES + 1):
        verdict = study.run(world.measure, batch=PLATE, budget=plate * PLATE)
        sure, leader = chance(verdict.probability or 0), verdict.leader or {}
        print(f"{plate:5}  {verdict.observations:4}  {sure:8}  {variant(leader)}", flush=True)
        if verdict.settled:
            break
    print()
    show_summary(verdict)
    true = world.true(leader)
    print(
        f"The truth: that gives a yield of {true['yield']:.1f} and an impurity of {true['impurity']:.2f}. "
        f"The best allowed yield is {world.best_yield(2):.1f}."
    )


def test(rng: np.random.Generator, path: Path | None) -> None:
    lift = rng.uniform(0.12, 0.2)
    rates = {"old": 0.04, "new": 0.04 * (1 + lift)}
    study = ft.Study(
        {"page": list(rates)}, rate=("orders", "visitors"), control="old", block="day", path=path, seed=rng
    )
    show_heading(
        "A conversion test",
        f"A new page against the old, with {VISITORS:,} visitors a day and a look each day.",
    )
    for day in range(1, MOST_DAYS + 1):
        visitors = rng.multinomial(VISITORS, [0.5, 0.5])
        orders = rng.binomial(visitors, rng.uniform(0.8, 1.2) * np.array(list(rates.values())))
        study.add({"day": [day, day], "page": list(rates), "orders": orders, "visitors": visitors})
        if (verdict := study.best()).settled:
            break
    show_summary(verdict)
    print(f"The truth: the lift is {lift:+.0%}. The test stopped on day {day}.")


def prompts(rng: np.random.Generator, path: Path | None) -> None:
    names = ["terse", "stepwise", "few-shot", "persona", "json", "socratic", "rubric", "checklist"]
    skills = rng.permutation(np.linspace(-1.5, 2, len(names)))
    solved = skills[:, None] + rng.logistic(0, 0.5, (len(names), EXAMPLES)) > rng.normal(0, 1.5, EXAMPLES)
    study = ft.Study(
        {"prompt": names, "example": range(EXAMPLES)},
        maximize="score",
        across="example",
        model="independent",
        within=0.02,
        path=path,
        seed=rng,
    )
    show_heading(
        "The best prompt", f"{len(names)} prompts and {EXAMPLES:,} examples, where each grading costs money."
    )
    verdict = study.run(lambda row: solved[names.index(row["prompt"]), row["example"]])
    show_summary(verdict)
    means = solved.mean(axis=1)
    print(
        f"The truth: {names[means.argmax()]} is best, at {means.max():.3f}. "
        f"The proof took {verdict.observations:,} of the {solved.size:,} gradings."
    )


def design(rng: np.random.Generator) -> None:
    ranges = {"temp": (150, 200), "pressure": (10, 50), "time": (20, 80)}
    peak = {name: round(low + rng.uniform(0.25, 0.75) * (high - low)) for name, (low, high) in ranges.items()}
    show_heading(
        "Twenty runs to spend", "An optimal design over three ranges, made all at once and then fitted."
    )
    factors = {name: ft.Range(*ends) for name, ends in ranges.items()}
    runs: dict[str, Any] = ft.design(factors, 20, model="quadratic", seed=rng).columns
    misses = [(np.array(runs[name]) - peak[name]) / (high - low) for name, (low, high) in ranges.items()]
    strength = rng.normal(90 - 40 * np.square(misses).sum(axis=0), 0.7)
    fitted = ft.fit(runs | {"strength": strength}, "strength", model="quadratic")
    best = {name: round(float(level)) for name, level in fitted.optimum().items()}
    print(f"The fit explains {fitted.r_squared:.0%} of the variation, and puts the best at {variant(best)}.")
    print(f"The truth: the best is at {variant(peak)}.")

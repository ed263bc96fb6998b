"""`fewtrials demo`: a whole study on a made-up reaction, whose true yields are known."""

from typing import Annotated

import typer

FACTORS: dict[str, list[str] | list[int]] = {
    "ligand": ["XPhos", "SPhos", "RuPhos", "BINAP", "dppf", "PPh3"],
    "base": ["K2CO3", "Cs2CO3", "KOtBu", "DBU"],
    "solvent": ["dioxane", "toluene", "DMF"],
    "temp": [60, 80, 100, 120],
}
NOISE = 2.0
WITHIN = 3
PLATE = 12
MOST_PLATES = 40


def demo(
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed makes up another reaction.")] = 0,
) -> None:
    """Run a whole study on a made-up reaction, beside the truth."""
    import numpy as np

    from fewtrials.checks import as_generator
    from fewtrials.cli.display import show_verdict
    from fewtrials.record.candidates import as_space
    from fewtrials.report.phrases import chance, variant
    from fewtrials.simulation.surfaces import made_up_yields
    from fewtrials.study.study import Study

    rng, space = as_generator(seed, "seed"), as_space(FACTORS)
    truth = made_up_yields(space.codes(space.points), [factor.numeric for factor in space.factors], rng)
    true_yield = {
        tuple(space.describe(point).values()): value for point, value in zip(space.points, truth, strict=True)
    }
    study = Study(space, maximize="yield", within=WITHIN, seed=rng)
    print(
        f"A made-up reaction has {space.size} variants of {', '.join(FACTORS)}.\n"
        f"Each run is off by about {NOISE:g}. We want a yield within {WITHIN} of the best, "
        f"and run plates of {PLATE}.\n\n"
        "plate  runs  rivals  chance      leader"
    )
    for plate in range(1, MOST_PLATES + 1):
        runs = study.next_columns(PLATE)
        yields = [true_yield[levels] for levels in zip(*(runs[name] for name in FACTORS), strict=True)]
        study.add(runs | {"yield": np.round(rng.normal(yields, NOISE), 1).tolist()})
        verdict = study.best()
        leader = verdict.leader or {}
        print(
            f"{plate:5}  {verdict.observations:4}  {verdict.rivals:6}  "
            f"{chance(verdict.probability or 0):10}  {variant(leader)}",
            flush=True,
        )
        if verdict.settled:
            break
    print()
    show_verdict(verdict)
    loss = truth.max() - true_yield[tuple(leader.values())]
    print(
        f"\nThe truth: the best is {variant(space.describe(space.points[truth.argmax()]))}, "
        f"with a yield of {truth.max():.1f}.\n"
        + (f"The study's pick is {loss:.1f} below it" if loss else "The study picked that very variant")
        + f", after {verdict.observations} runs among {space.size} variants."
    )

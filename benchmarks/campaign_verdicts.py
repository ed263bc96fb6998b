"""Whether verdicts and their chances hold: under a limit, for a front, and on ranges."""

import time
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.campaign_players import study_of
from benchmarks.campaign_problems import OUTCOME, rows_of, several_outcomes
from benchmarks.campaign_surfaces import APART, FITTING, generated
from benchmarks.campaign_tables import each, seeds_of, show
from benchmarks.corpus import WITHIN, fitted
from benchmarks.corpus import calibration as bands
from fewtrials import Study
from fewtrials.rules import VERDICT


def features(study):
    with study._record.current() as ledger:
        judgement = ledger.strategy.read(ledger.history).judgement
    values = judgement.untried.features if judgement.never_run.any() else []
    return {f"feature_{place}": value for place, value in enumerate(values)}


def looks_at(study, measure, faults, batch, most):
    """A row for each look, up to the verdict. `faults` says in which ways a verdict's claim is false."""
    looks, started = [], time.process_time()
    for runs in range(batch, max(most, batch) + 1, batch):
        sheet = study.next_columns(batch)
        study.add(sheet | measure(pd.DataFrame(sheet)))
        verdict = study.best()
        look = {"runs": runs, "settled": verdict.settled, "CPU s": time.process_time() - started}
        if verdict.leader is not None and verdict.probability is not None:
            found = faults(verdict)
            look |= features(study) | found | {"risk": 1 - verdict.probability, "wrong": any(found.values())}
        looks.append(look)
        if verdict.settled:
            break
    return pd.DataFrame(looks)


def looks_at_table(table, seed, options, faults, **settings):
    """In the batches, and with the budget, of benchmarks.corpus."""
    size, rng = len(table.truth), np.random.default_rng([7, seed])
    batch = options.batch or (12 if size < 300 else 24 if size < 1000 else 48)

    def measure(runs):
        truth = table.truth.iloc[rows_of(table, runs)]
        return {name: rng.normal(column, options.noise) for name, column in truth.items()}

    study = Study(table.candidates, seed=seed, **settings)
    looks = looks_at(study, measure, faults, batch, min(480, int(1.5 * size)) if size < 1000 else 720)
    return looks.assign(problem=table.name, seed=seed)


def under_limit(problem, seed, options):
    table = several_outcomes(options.folder / "corpus", problem, 2)
    (objective, first), (limited, second) = table.truth.items()
    meets = second >= second.quantile(2 / 3)
    # Halfway to the next value, since no number of runs can place a variant that lies on the limit itself.
    limit = (second[meets].min() + second[~meets].max()) / 2

    def faults(verdict):
        (leader,) = rows_of(table, [verdict.leader])
        return {"breaks": not meets[leader], "beaten": first[meets].max() > first[leader] + WITHIN}

    settings = {"maximize": objective, "require": f"{limited} >= {limit:.12f}", "within": {objective: WITHIN}}
    return looks_at_table(table, seed, options, faults, **settings)


def of_front(problem, seed, options):
    table = several_outcomes(options.folder / "corpus", problem, options.outcomes)
    truth = table.truth.to_numpy()

    def faults(verdict):
        members = truth[rows_of(table, verdict.front)]
        return {"beaten": not (truth[:, None] <= members + WITHIN).all(axis=2).any(axis=1).all()}

    within = dict.fromkeys(table.truth, WITHIN)
    return looks_at_table(table, seed, options, faults, maximize=list(table.truth), within=within)


def on_surface(family, seed, noise, options):
    surface, rng = generated(family, seed), np.random.default_rng([7, seed])
    looks = looks_at(
        study_of(surface, within=WITHIN, confidence=options.confidence, seed=seed),
        lambda runs: {OUTCOME: rng.normal(surface.loss(runs), noise)},
        lambda verdict: {"beaten": surface.loss(pd.DataFrame([verdict.leader]))[0] > WITHIN},
        options.batch or surface.batch,
        surface.budget,
    )
    kind = "mixture" if surface.mixture else "categories" if surface.categories else "ranges"
    return looks.assign(problem=family, seed=seed, noise=noise, kind=kind, ranges=len(surface.ranges))


def report(options, studies, faults, groups=()):
    """Faults are in % of the settled studies. One that never settles counts with its whole budget of runs."""
    looks = pd.concat(studies, ignore_index=True)
    last = looks.iloc[np.cumsum([len(study) for study in studies]) - 1]
    if options.save:
        looks.to_csv(options.save, index=False)
    shares = {f"{name} %": 100 * last[name].where(last.settled).astype(float) for name in faults}
    last = last.assign(**{"settled %": 100 * last.settled}, **shares)
    grouped = [last.assign(problem=f"{name}: " + last[name].astype(str)).sort_values(name) for name in groups]
    show(
        pd.concat([last, *grouped, last.assign(problem="all")]),
        "problem",
        ["settled %", *shares, "runs", "CPU s"],
    )
    looks = looks.dropna(subset="risk")
    print(bands(looks.risk, looks.wrong.astype(bool)))


def limits(options):
    """The best on the first outcome, among the best third on the second."""
    jobs = product(options.problems, seeds_of(options), [options])
    report(options, each(options, under_limit, jobs), ["wrong", "breaks", "beaten"])


def fronts(options):
    """A front is wrong if some variant is not within `within`, on every objective, of any of its members."""
    report(
        options, each(options, of_front, product(options.problems, seeds_of(options), [options])), ["wrong"]
    )


def calibration(options):
    """On generated surfaces. `fitting` and `apart` name sets of families: fit nothing to those apart."""
    sets = {"fitting": FITTING, "apart": APART}
    families = [family for name in options.problems for family in sets.get(name, [name])]
    jobs = product(families, seeds_of(options), dict.fromkeys([0.0, options.noise]), [options])
    report(options, each(options, on_surface, jobs), ["wrong"], groups=["noise", "kind", "ranges"])


def fit(options):
    """The layer for ranges, from studies that go on to a higher confidence."""
    jobs = product(options.problems, seeds_of(options), dict.fromkeys([0.0, options.noise]), [options])
    looks = pd.concat(each(options, on_surface, jobs), ignore_index=True).dropna(subset="feature_0")
    coefficients = fitted(looks.assign(family=looks.problem, missed=looks.wrong))
    print(f"Now: {VERDICT.untried_in_ranges}\nFitted: {tuple(coefficients.round(2).tolist())}")

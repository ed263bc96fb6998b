"""Studies run many times against a fully measured table, to see how they would have fared."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Seed
from fewtrials.checks import as_generator, as_names, as_whole
from fewtrials.errors import InputError
from fewtrials.progress import progress
from fewtrials.record.plans import MAX_RUNS
from fewtrials.record.settings import RUN, Settings
from fewtrials.report.replay import Repeat, Replay, summed_up
from fewtrials.simulation.truth import Truth
from fewtrials.simulation.workers import spread
from fewtrials.study.lookup import Lookup, read_measured
from fewtrials.study.study import Names, Study

MAX_REPEATS = 100_000


def replay(
    table: Any,
    *,
    maximize: Names = None,
    minimize: Names = None,
    target: Mapping[str, float] | None = None,
    require: Names = None,
    factors: Names = None,
    ignore: Names = (),
    block: str | None = None,
    across: Names = None,
    describe: Mapping[str, Any] | None = None,
    same: Names = (),
    model: str = "auto",
    within: float | Mapping[str, float] = 0,
    confidence: float = 0.95,
    sigma: float | Mapping[str, float] | None = None,
    bounds: tuple[float, float] | Mapping[str, tuple[float, float]] | None = None,
    ideal: float | Mapping[str, float] | None = None,
    batch: int = 10,
    batches: int = 15,
    noise: float | Mapping[str, float] = 0,
    repeats: int = 20,
    seed: Seed = None,
    workers: int | None = None,
    encoding: str | None = None,
) -> Replay:
    """Runs a study `repeats` times, for at most `batches` batches of `batch`, and random search beside it.

    A run is answered by one of its variant's rows in `table`, plus Gaussian noise with sd `noise`.
    Every column is a factor but the outcomes, the block and those in `ignore`, unless `factors` lists them.
    """
    if not (maximize or minimize or target):
        raise InputError("Name the outcome with maximize, minimize or target.")
    batch = as_whole(batch, "batch", at_most=MAX_RUNS)
    batches = as_whole(batches, "batches", at_most=MAX_RUNS // batch)
    repeats = as_whole(repeats, "repeats", at_most=MAX_REPEATS)
    workers = None if workers is None else as_whole(workers, "workers")
    options: dict[str, Any] = {
        "maximize": maximize,
        "minimize": minimize,
        "target": target,
        "require": require,
        "across": across,
        "model": model,
        "within": within,
        "confidence": confidence,
        "block": block,
        "sigma": sigma,
        "bounds": bounds,
        "ideal": ideal,
    }
    columns, shared = (as_names(factors, "factors"), as_names(ignore, "ignore")), as_names(same, "same")
    rows, space, settings, left_out = read_measured(
        table, Settings.of(**options, seed=0), *columns, describe, encoding
    )
    study = Study(space, **options, seed=0)  # refuses bad options before any work is spread
    if shared:
        study.next_columns(1, same=shared)
    lookup, entropy = Lookup.of(rows, space, settings, noise), int(as_generator(seed, "seed").integers(2**53))
    done = []
    with progress("Replaying") as advance:
        for one in spread(
            partial(_repeat, lookup, options, shared, batch, batches, entropy), repeats, workers, None
        ):
            done.append(one)
            advance(len(done), repeats)
    return summed_up(done, lookup.variants, lookup.truth, settings, batch, left_out)


def _repeat(
    lookup: Lookup,
    options: dict[str, Any],
    same: list[str],
    batch: int,
    batches: int,
    entropy: int,
    number: int,
) -> Repeat:
    rng, random_rng = np.random.default_rng([entropy, number]).spawn(2)
    study, truth = Study(lookup.space, **options, seed=rng), lookup.truth
    scores, run = np.full((3, batches), np.nan), np.zeros(len(truth.values), bool)
    runs, settled_after, wrong = 0, None, False
    for step in range(batches):
        if not (plan := study.next_columns(batch, same=same))[RUN]:
            break  # every example is graded
        candidates = lookup.find(plan)
        study.add({RUN: plan[RUN], **lookup.measure(candidates, rng)})
        standings = study.best().standings
        run[lookup.variant[candidates]], runs = True, runs + len(candidates)
        named = lookup.variants.find(standings.points[standings.front])
        scores[:, step:] = _scores(truth, np.flatnonzero(run), named)[:, None]
        if standings.assessment.settled:
            settled_after, wrong = runs, truth.refutes(named)
            break
    random = _random_scores(lookup, batch, batches, random_rng)
    return Repeat(np.vstack([scores[:2], random[:2]]), np.array([scores[2], random[2]]), settled_after, wrong)


def _scores(truth: Truth, run: Ints, named: Ints) -> Floats:
    """The loss of the variants run, that of those named, and whether one of these breaks a limit."""
    of_named = (truth.loss(named), truth.breaks(named)) if len(named) else (np.nan, np.nan)
    return np.array([truth.loss(run), *of_named])


def _random_scores(lookup: Lookup, batch: int, batches: int, rng: np.random.Generator) -> Floats:
    """Random search tries all candidates before it repeats any, and goes by the observed means."""
    truth, responses = lookup.truth, lookup.settings.responses
    runs = np.resize(rng.permutation(lookup.space.size), (batches, batch))
    scores, (totals, counts) = np.empty((3, batches)), np.zeros((2, *truth.values.shape))
    for step, candidates in enumerate(runs):
        results, variants = lookup.measure(candidates, rng), lookup.variant[candidates]
        values = np.column_stack(
            [results.get(one.name, truth.values[variants, place]) for place, one in enumerate(responses)]
        )
        np.add.at(totals, variants, np.nan_to_num(values))
        np.add.at(counts, variants, ~np.isnan(values))
        named = np.flatnonzero(counts.all(axis=1))
        named = named[truth.aims.best(totals[named] / counts[named])] if len(named) else named
        scores[:, step] = _scores(truth, np.flatnonzero(counts.any(axis=1)), named)
    return scores

"""Studies run many times against a fully measured table, to see how they would have fared."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Seed
from fewtrials.checks import as_generator, as_names, as_number, as_whole
from fewtrials.errors import InputError
from fewtrials.models.blocks import BlockedMeans
from fewtrials.models.observations import Observations
from fewtrials.progress import progress
from fewtrials.record.candidates import as_space, factor_table
from fewtrials.record.plans import MAX_RUNS
from fewtrials.record.points import points_from_json, read_factor
from fewtrials.record.settings import FAILED, RUN
from fewtrials.report.replay import Repeat, Replay
from fewtrials.simulation.workers import spread
from fewtrials.space.space import Space
from fewtrials.study.study import Study
from fewtrials.tables.table import Table

MAX_REPEATS = 100_000


def replay(
    table: Any,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    factors: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    block: str | None = None,
    model: str = "auto",
    within: float = 0,
    confidence: float = 0.95,
    sigma: float | None = None,
    bounds: tuple[float, float] | None = None,
    ideal: float | None = None,
    batch: int = 10,
    batches: int = 15,
    noise: float = 0,
    repeats: int = 20,
    seed: Seed = None,
    workers: int | None = None,
    encoding: str | None = None,
) -> Replay:
    """Runs a study `repeats` times, for at most `batches` batches of `batch`, and random search beside it.

    A run is answered by one of its variant's rows in `table`, plus Gaussian noise with sd `noise`.
    Every column is a factor but the outcome, the block and those in `ignore`, unless `factors` lists them.
    """
    if (maximize is None) == (minimize is None):
        raise InputError("Name the outcome with exactly one of maximize and minimize.")
    batch = as_whole(batch, "batch", at_most=MAX_RUNS)
    batches = as_whole(batches, "batches", at_most=MAX_RUNS // batch)
    repeats = as_whole(repeats, "repeats", at_most=MAX_REPEATS)
    workers = None if workers is None else as_whole(workers, "workers")
    noise = as_number(noise, "noise", at_least=0)
    outcome, sign = str(maximize or minimize), 1 if minimize is None else -1
    lookup = _Lookup.of(
        *_read(table, outcome, as_names(factors, "factors"), as_names(ignore, "ignore"), block, encoding),
        outcome,
        block,
        sign,
        noise,
    )
    options: dict[str, Any] = {
        "maximize": maximize,
        "minimize": minimize,
        "model": model,
        "within": within,
        "confidence": confidence,
        "block": block,
        "sigma": sigma,
        "bounds": bounds,
        "ideal": ideal,
    }
    within = Study(
        lookup.space, **options
    ).settings.first.within  # refuses bad options before any work is spread
    task = partial(_repeat, lookup, options, batch, batches, int(as_generator(seed, "seed").integers(2**53)))
    done = []
    with progress("Replaying") as advance:
        for one in spread(task, repeats, workers, None):
            done.append(one)
            advance(len(done), repeats)
    best = int(lookup.losses.argmin())
    return Replay.of(done, lookup.space, best, sign * lookup.best, model, within, batch)


@dataclass(frozen=True, eq=False)
class _Lookup:
    """The table as an experiment. Its rows are grouped by candidate."""

    space: Space
    outcome: str
    block: str | None
    sign: int
    noise: float
    starts: Ints  # each candidate's first row, then the number of rows
    values: Floats
    blocks: np.ndarray
    best: float  # the largest signed true value
    losses: Floats  # how far each candidate's true value falls short of it

    @classmethod
    def of(
        cls, table: Table, space: Space, outcome: str, block: str | None, sign: int, noise: float
    ) -> "_Lookup":
        candidate = space.find(np.column_stack([read_factor(table, factor) for factor in space.factors]))
        values, blocks = (
            table.limited(outcome)[0],
            np.array(table.blocks(block) if block else [""] * len(table)),
        )
        ones, numbers = np.ones(len(table), np.int64), np.unique(blocks, return_inverse=True)[1]
        cells = Observations(
            space.points, candidate, ones, sign * values, np.zeros(len(ones)), numbers, ones, ones
        ).cells()
        blocked = BlockedMeans.of(cells, cells.tally.means, cells.tally.counts.astype(np.float64))
        truth = blocked.means - blocked.exposure @ blocked.contrasts
        order = np.argsort(candidate, kind="stable")
        starts = np.searchsorted(candidate[order], np.arange(space.size + 1))
        best = float(truth.max())
        return cls(
            space, outcome, block, sign, noise, starts, values[order], blocks[order], best, best - truth
        )

    def measure(self, candidates: Ints, rng: np.random.Generator) -> dict[str, list[Any]]:
        rows = rng.integers(self.starts[candidates], self.starts[candidates + 1])
        results = {self.outcome: rng.normal(self.values[rows], self.noise).tolist()}
        return results | ({self.block: self.blocks[rows].tolist()} if self.block else {})

    def find(self, columns: dict[str, list[Any]]) -> Ints:
        return self.space.find(points_from_json(self.space.factors, columns))


def _repeat(
    lookup: _Lookup, options: dict[str, Any], batch: int, batches: int, entropy: int, number: int
) -> Repeat:
    rng, random_rng = np.random.default_rng([entropy, number]).spawn(2)
    study = Study(lookup.space, **options, seed=rng)
    losses = np.full((2, batches), np.nan)
    found, settled_after = np.inf, None
    for step in range(batches):
        plan = study.next_columns(batch)
        candidates = lookup.find(plan)
        study.add({RUN: plan[RUN], **lookup.measure(candidates, rng)})
        assessment = study.best().standings.assessment
        found = min(found, lookup.losses[candidates].min())
        losses[0, step:] = found
        losses[1, step:] = np.nan if assessment.leader is None else lookup.losses[assessment.leader]
        if assessment.settled:
            settled_after = batch * (step + 1)
            break
    return Repeat(np.vstack([losses, _random_losses(lookup, batch, batches, random_rng)]), settled_after)


def _random_losses(lookup: _Lookup, batch: int, batches: int, rng: np.random.Generator) -> Floats:
    """Random search tries all candidates before it repeats any, and picks the best observed mean."""
    size = lookup.space.size
    runs = np.resize(rng.permutation(size), (batches, batch))
    losses, (totals, counts) = np.empty((2, batches)), np.zeros((2, size))
    losses[0] = np.minimum.accumulate(lookup.losses[runs].min(axis=1))
    for step, candidates in enumerate(runs):
        np.add.at(totals, candidates, lookup.sign * np.array(lookup.measure(candidates, rng)[lookup.outcome]))
        np.add.at(counts, candidates, 1)
        losses[1, step] = lookup.losses[
            np.where(counts > 0, totals / np.maximum(counts, 1), -np.inf).argmax()
        ]
    return losses


def _read(
    source: Any, outcome: str, factors: list[str], ignore: list[str], block: str | None, encoding: str | None
) -> tuple[Table, Space]:
    """The rows that have an outcome, and the variants among them."""
    others = [outcome, *([block] if block else [])]
    table = factor_table(source, others, [], factors, ignore, encoding)
    table = table.take(~np.isnan(table.limited(outcome, [FAILED])[0]))
    if not len(table):
        raise InputError(
            f"No row of {table.origin} has a value of {outcome!r}, so there is nothing to replay."
        )
    return table, as_space(table, without=[*others, *ignore, RUN])

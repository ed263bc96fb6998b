"""A fully measured table as an experiment, which answers runs and knows the truth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import as_number
from fewtrials.errors import InputError
from fewtrials.models.blocks import BlockedMeans
from fewtrials.models.observations import Observations
from fewtrials.record.candidates import as_space, factor_table
from fewtrials.record.definition import known_outcomes
from fewtrials.record.descriptors import described
from fewtrials.record.gradings import remarks
from fewtrials.record.points import points_from_json, read_points
from fewtrials.record.settings import FAILED, RUN, Settings
from fewtrials.simulation.truth import Aims, Truth
from fewtrials.space.across import Across
from fewtrials.space.space import Space
from fewtrials.space.syntax import nearest
from fewtrials.tables.table import Table


@dataclass(frozen=True, eq=False)
class Lookup:
    """Its rows are grouped by candidate. With `across`, a candidate is a pair of a variant and a level."""

    space: Space
    settings: Settings
    noise: dict[str, float]
    starts: Ints  # each candidate's first row, then the number of rows
    values: dict[str, Floats]  # of each measured outcome; NaN where blank
    blocks: np.ndarray
    variants: Space
    variant: Ints  # of each candidate
    truth: Truth

    @classmethod
    def of(cls, table: Table, space: Space, settings: Settings, noise: Any) -> "Lookup":
        candidate, values = _candidates(table, space), _outcomes(table, settings)
        blocks = np.array(table.blocks(settings.block) if settings.block else [""] * len(table))
        numbers = np.unique(blocks, return_inverse=True)[1]
        means = {name: _means(candidate, numbers, column) for name, column in values.items()}
        variants, variant = space, np.arange(space.size)
        if settings.across:
            across = Across.of(space, settings.across)
            variants, levels = across.variants, across.level_of(space.points)
            variant = variants.find(space.points[:, across.chosen])
            means = {name: _means(variant, levels, column) for name, column in means.items()}
        means |= {name: variants.described(name, variants.points) for name in settings.known}
        truth = Truth(_aims(settings), np.column_stack([means[one.name] for one in settings.responses]))
        if not truth.feasible.any():
            raise InputError(
                f"No variant in {table.origin} meets {' and '.join(settings.require)}, so there is no best "
                "one to find. Loosen the limit."
            )
        order = np.argsort(candidate, kind="stable")
        starts = np.searchsorted(candidate[order], np.arange(space.size + 1))
        values, noises = {name: column[order] for name, column in values.items()}, _noises(noise, [*values])
        return cls(space, settings, noises, starts, values, blocks[order], variants, variant, truth)

    def measure(self, candidates: Ints, rng: np.random.Generator) -> dict[str, list[Any]]:
        rows, block = rng.integers(self.starts[candidates], self.starts[candidates + 1]), self.settings.block
        results = {name: rng.normal(x[rows], self.noise[name]).tolist() for name, x in self.values.items()}
        return results | ({block: self.blocks[rows].tolist()} if block else {})

    def find(self, columns: dict[str, list[Any]]) -> Ints:
        return self.space.find(points_from_json(self.space.factors, columns))


def read_measured(
    source: Any,
    settings: Settings,
    factors: list[str],
    ignore: list[str],
    describe: Any,
    encoding: str | None,
) -> tuple[Table, Space, Settings, int]:
    """The rows of the candidates that have a value of every outcome, and how many others have only some."""
    outcomes, block = [one.name for one in settings.responses], [settings.block] if settings.block else []
    factors = list(dict.fromkeys([*factors, *settings.across])) if factors else []
    # Only the tables that describe the factors can tell which outcomes need no column.
    needed, optional = (block, outcomes) if describe else ([*outcomes, *block], [])
    table = factor_table(source, needed, optional, factors, ignore, encoding)
    without = [*outcomes, *block, *ignore, RUN]
    if settings.evaluates and not factors:
        without += remarks(table, [name for name in table.names if name not in without], settings.across)

    def space_of(rows: Table) -> Space:
        space = as_space(rows, without=without, blanks="by pattern")
        return replace(space, factors=described(space.factors, describe, encoding))

    if describe:
        settings = settings.changed({"known": known_outcomes(space_of(table), settings)})
    if missing := [one.name for one in settings.measured if one.name not in table]:
        raise InputError(
            f"{missing[0]!r} is a column of neither {table.origin} nor a table that describes a factor; "
            f"{nearest(missing[0], table.names)}."
        )
    filled = ~np.isnan(np.array(list(_outcomes(table, settings).values())))
    for response, column in zip(settings.measured, filled, strict=True):
        if not column.any():
            raise InputError(
                f"No row of {table.origin} has a value of {response.name!r}, so there is nothing to replay."
            )
    table, filled = table.take(filled.any(axis=0)), filled[:, filled.any(axis=0)]
    candidate = _candidates(table, space := space_of(table))
    whole = np.all([np.bincount(candidate, column) > 0 for column in filled], axis=0)
    if not whole.any():
        raise InputError(f"No variant in {table.origin} has a value of every outcome, so none can be judged.")
    if not whole.all():
        space = space_of(table := table.take(whole[candidate]))
    return table, space, settings, int((~whole).sum())


def _candidates(table: Table, space: Space) -> Ints:
    return space.find(read_points(table, space, space.names))


def _outcomes(table: Table, settings: Settings) -> dict[str, Floats]:
    return {one.name: table.limited(one.name, [FAILED])[0] for one in settings.measured}


def _means(arms: Ints, blocks: Ints, values: Floats) -> Floats:
    """Each arm's in an average block, as far as its repeats reveal the blocks' shifts."""
    filled = ~np.isnan(values)
    arms, blocks, values = arms[filled], blocks[filled], values[filled]
    ones, zeros = np.ones(len(arms), np.int64), np.zeros(len(arms))
    cells = Observations(np.zeros((0, 0)), arms, ones, values, zeros, blocks, ones, ones).cells()
    blocked = BlockedMeans.of(cells, cells.tally.means, cells.tally.counts.astype(np.float64))
    return blocked.means - blocked.exposure @ blocked.contrasts


def _aims(settings: Settings) -> Aims:
    rows = [(one.sign, one.target, *one.allowed, one.within) for one in settings.responses]
    return Aims(np.array([one.objective for one in settings.responses]), *np.array(rows, np.float64).T)


def _noises(noise: Any, outcomes: list[str]) -> dict[str, float]:
    if not isinstance(noise, Mapping):
        return dict.fromkeys(outcomes, as_number(noise, "noise", at_least=0))
    for name in noise:
        if name not in outcomes:
            raise InputError(
                f"noise names {name!r}, which is no measured outcome; {nearest(str(name), outcomes)}."
            )
    return {name: as_number(noise.get(name, 0), f"noise of {name}", at_least=0) for name in outcomes}

"""A table of runs that were made: their settings, groups and outcomes."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from fewtrials.arrays import Floats, Ints
from fewtrials.errors import InputError
from fewtrials.record.candidates import as_space, read_levels
from fewtrials.record.points import blended, read_points
from fewtrials.record.settings import CORRECTED, ROUND, RUN
from fewtrials.record.slips import refuse_slips
from fewtrials.remedies import Remedy
from fewtrials.space.factor import Factor
from fewtrials.space.mixture import Mixture
from fewtrials.space.points import distinct
from fewtrials.space.range import Range
from fewtrials.space.space import Space
from fewtrials.space.syntax import nearest
from fewtrials.tables.cells import fold
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table

# What people write where a run has no result.
NO_RESULT = ("failed", "lost", "pending", "missing", "tbd", "NA", "N/A", "NaN", "-", "?")
# Headings that mark a column as no factor, in any letter case.
RUN_HEADINGS = (RUN, "run order", "runorder", "std order", "stdorder", "centerpt", "pttype")
GROUP_HEADINGS = {"block": ("block", "blocks"), "plot": ("plot", "whole plot", "whole plots", "wholeplot")}
# Shares that were typed to three digits miss their total by up to this part of it.
TYPED_SHARES = 2.5e-3


@dataclass(frozen=True, eq=False)
class Experiment:
    table: Table  # the rows that have a result
    outcome: str | None
    block: str | None
    plot: str | None
    others: list[str]  # the columns that may be factors
    whole: Table  # with the rows that have no result
    last_groups: tuple[int, int]  # the highest numbers of a block and a plot, in those rows too

    @classmethod
    def read(
        cls,
        source: Any,
        outcome: str | None,
        factors: Sequence[str] = (),
        *,
        block: str | None = None,
        plot: str | None = None,
        ignore: Sequence[str] = (),
        encoding: str | None = None,
    ) -> "Experiment":
        """Columns headed `block` and `plot` are taken as such, unless they are named as something else."""
        named = [name for name in (outcome, block, plot, *factors) if name is not None]
        if len(set(named)) < len(named):
            twice = next(name for name in named if named.count(name) > 1)
            raise InputError(f"{twice!r} can be only one of a factor, the outcome, the block and the plot.")
        table = read_table(source, named, others=bool(named), encoding=encoding)
        for name in ignore:
            if fold(name) not in map(fold, table.names):
                raise InputError(f"There is no column {name!r} to ignore; {nearest(name, table.names)}.")
        skipped = {*map(fold, ignore), *map(fold, named)}
        kept = [name for name in table.names if fold(name) not in skipped]
        found = {
            kind: next((x for x in kept if _heading(x) in GROUP_HEADINGS[kind]), None)
            for kind in GROUP_HEADINGS
        }
        ours = bookkeeping(kept, groups=True)
        others = [name for name in kept if name not in ours]
        done = table
        if outcome is not None:
            done = table.take(~np.isnan(table.limited(outcome, NO_RESULT)[0]))
        others = [name for name in others if not done.says(name, "").all()]
        whole = table
        if (
            named == [outcome]
            and others
            and (not isinstance(source, str | os.PathLike) or os.path.isfile(source))
        ):
            # The reader leaves out rows with nothing in the named columns, and those are the lost runs.
            with suppress(InputError):
                whole = read_table(source, named, others[:1], others=True, encoding=encoding)
        block, plot = block or found["block"], plot or found["plot"]
        last_block, last_plot = (
            int(table.serials(name).max(initial=0)) if name else 0 for name in (block, plot)
        )
        return cls(done, outcome, block, plot, others, whole, (last_block, last_plot))

    @property
    def lost(self) -> int:
        """How many rows have no result."""
        return len(self.whole) - len(self.table)

    def without(self, ignore: Sequence[str]) -> "Experiment":
        block, plot = (None if name in ignore else name for name in (self.block, self.plot))
        return replace(self, block=block, plot=plot)

    def groups(self) -> tuple[list[str], Ints | None, Ints | None]:
        """The blocks' names, and each run's block and plot. Plots may be numbered afresh in each block."""
        names, blocks = self._labels(self.block)
        plots = self._labels(self.plot)[1]
        if blocks is not None and plots is not None:
            plots = np.unique(blocks * (plots.max(initial=0) + 1) + plots, return_inverse=True)[1]
        return names, blocks, plots

    def space(self, given: Mapping[str, Any], mixture: Any = None) -> tuple[Space, Floats]:
        """The region that the runs span, for factors whose levels are not given, and the runs' points."""
        inferred = [name for name, levels in given.items() if levels is None]
        factors = {f.name: _spanned(f) for f in self._own_factors(inferred, list(given))}
        if stated := {name: levels for name, levels in given.items() if levels is not None}:
            factors |= {factor.name: factor for factor in as_space(stated, ranges=True).factors}
        space = Space(tuple(factors[name] for name in given))
        blank = {name for name in inferred if self.table.says(name, "").any()}
        points = read_points(self.table, space, blank)
        if blank:
            return Space(space.factors, distinct(points)[0]), points
        if (mixture := mixture or _mixture_among(space, points)) is None:
            return space, points
        blend = Mixture.of(space.factors, mixture)
        return replace(space, mixture=blend), blended(self.table, blend, points)

    def _own_factors(self, names: list[str], among: list[str]) -> list[Factor]:
        try:
            read = [read_levels(self.table, name, deciding=among) for name in names]
        except InputError as error:
            raise InputError(f"{error} If that column is no factor, leave it out {Remedy.IGNORE}.") from None
        for factor, column in read:
            refuse_slips(self.table, factor, column)
        return [factor for factor, _ in read]

    def _labels(self, column: str | None) -> tuple[list[str], Ints | None]:
        if column is None:
            return [], None
        names, codes = self.table.coded_blocks(column)
        if "" in names:
            cause = f"the cell is blank. Fill in the run's {column}, or remove the row."
            if "1" not in names and "2" in names:  # as a design numbers the blocks that it adds
                cause += f" If these are the runs that a design was added to, they are {column} 1."
            self.table.refuse(codes == names.index(""), column, cause)
        ordered = sorted(names, key=lambda name: (len(name) if name.isdigit() else 0, name))
        places = {name: place for place, name in enumerate(ordered)}
        return ordered, np.array([places[name] for name in names], dtype=np.int64)[codes]


def bookkeeping(names: Sequence[str], *, groups: bool) -> list[str]:
    """The columns that number the runs or their `groups`, and those that a study's export adds."""
    headings = [*RUN_HEADINGS, *(GROUP_HEADINGS["block"] + GROUP_HEADINGS["plot"] if groups else ())]
    return [
        name for name in names if _heading(name) in headings or (RUN in names and name in (ROUND, CORRECTED))
    ]


def _heading(name: str) -> str:
    return fold(name).replace("_", " ")


def _spanned(factor: Factor) -> Factor:
    """Numbers as a range, and labels in an order that the rows' order does not change."""
    if not factor.numeric or len(factor.levels) == 1:
        return Factor(factor.name, tuple(sorted(factor.levels, key=str)))
    low, high = (
        cast("float", factor.levels[end]) for end in (factor.values.argmin(), factor.values.argmax())
    )
    whole = all(float(end).is_integer() and abs(end) < 1e15 for end in (low, high))
    spanned = Range(int(low), int(high)) if whole else Range(low, high)
    # The levels that were run are listed too, so that the table's cells are read in the same way again.
    return Factor(
        factor.name,
        tuple(sorted({*spanned.levels, *cast("tuple[float, ...]", factor.levels)})),
        range=spanned,
    )


def _mixture_among(space: Space, points: Floats) -> tuple[list[str], float] | None:
    """Amounts that vary, and have the same sum in every run."""
    places = np.flatnonzero([factor.numeric and factor.values.min() >= 0 for factor in space.factors])
    places = places[np.ptp(points[:, places], axis=0) > 0]
    if not 2 <= len(places) < len(distinct(points)[0]) + (len(places) == len(space.factors)):
        return None
    spreads = points[:, places].std(axis=0)
    scaled = (points[:, places] - points[:, places].mean(axis=0)) / spreads
    weights = np.linalg.svd(scaled, full_matrices=False)[2][-1] / spreads
    # The widest component fixes the weight that they all share.
    places = places[np.abs(weights / weights[np.abs(weights * spreads).argmax()] - 1) < 0.25]
    amounts = points[:, places]
    sums, levels = amounts.sum(axis=1), len(np.unique(amounts[:, 0]))
    steady = np.ptp(sums) <= min(TYPED_SHARES * sums.max(), 0.02 * np.ptp(amounts, axis=0).max())
    # Two factors of two levels that mirror each other are merely aliased.
    if not steady or len(places) + (levels > 2) < 3:
        return None
    exact = np.ptp(sums) <= 1e-12 * sums.max()
    return [space.names[place] for place in places], float(f"{np.median(sums):.{12 if exact else 2}g}")

"""A one-off design for named factors."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fewtrials.arrays import Ints, Seed
from fewtrials.checks import as_generator, as_option, as_whole
from fewtrials.designs.exact import exact_design
from fewtrials.errors import InputError
from fewtrials.linalg import quadratic_forms, triangle_of
from fewtrials.space.expressions import forbidden
from fewtrials.space.space import Factor, Space
from fewtrials.space.terms import build_model
from fewtrials.study.candidates import as_space, distinct
from fewtrials.study.run_sheet import AIMS, RunSheet
from fewtrials.tables.reading import read_table
from fewtrials.tables.table import Table
from fewtrials.threads import one_blas_thread

# The table has a row a run, and a spreadsheet holds about this many.
MAX_RUNS = 1_000_000


@one_blas_thread
def design(
    candidates: Any,
    n: int,
    *,
    model: str = "main",
    criterion: str = "D",
    have: Any = None,
    forbid: str | Iterable[str] | None = None,
    effort: float = 1,
    seed: Seed = None,
) -> RunSheet:
    """Chooses the n runs that best estimate a model, in random order.

    `candidates` maps each factor to its levels, or is a table with a candidate a row. `have` is a table of
    runs already made, and `forbid` a condition, or several, that no new run may meet.
    """
    runs, rng = as_whole(n, "n", at_most=MAX_RUNS), as_generator(seed, "seed")
    criterion = as_option(criterion, "criterion", AIMS)
    listed = as_space(candidates)
    allowed = listed.take(np.flatnonzero(~forbidden(listed, forbid)))
    if not len(allowed):
        raise InputError(f"All {len(listed):,} candidates are forbidden; loosen the condition.")
    space, earlier = (allowed, np.zeros(0, np.int64)) if have is None else _with_earlier_runs(allowed, have)

    built = build_model(space, model, ranged=len(allowed))
    arms = built.matrix[: len(allowed)]
    found = exact_design(arms, runs, criterion, have=built.matrix[earlier], effort=effort, rng=rng)
    chosen = rng.permutation(np.repeat(np.arange(len(allowed)), found.counts))

    used, counts = np.unique(np.concatenate([earlier, chosen]), return_counts=True)
    triangle = triangle_of(built.matrix[used] * np.sqrt(counts)[:, None])
    variances = quadratic_forms(arms, np.asarray(np.linalg.inv(triangle)))
    return RunSheet(
        columns=allowed.columns(chosen),
        model=model,
        criterion=criterion,
        efficiency=found.efficiency,
        max_variance=float(variances.max()),
        mean_variance=float(variances.mean()),
        parameters=arms.shape[1],
        candidates=len(allowed),
        earlier=len(earlier),
        aliased=built.aliased,
    )


def _with_earlier_runs(allowed: Space, have: Any) -> tuple[Space, Ints]:
    """The candidates, then any other settings that were run; and each earlier run's place among them."""
    table = read_table(have.columns if isinstance(have, RunSheet) else have, allowed.names)
    factors, codes = zip(*(_read_factor(table, factor) for factor in allowed.factors), strict=True)
    rows = np.column_stack(codes)
    places = allowed.find(rows)
    if not (outside := places < 0).any():
        return allowed, places
    others = distinct(Space(factors, rows[outside]))
    places[outside] = len(allowed) + others.find(rows[outside])
    return Space(factors, np.vstack([allowed.codes, others.codes])), places


def _read_factor(table: Table, factor: Factor) -> tuple[Factor, Ints]:
    """The factor, with any numbers off its grid as further levels, and each row's level."""
    if not factor.numeric:
        return factor, table.match(factor.name, factor.levels)
    codes = table.match(factor.name, factor.levels, missing=-1)
    off_grid = table.take(codes < 0)
    values = off_grid.numbers(factor.name)
    if np.isnan(values).any():
        where = off_grid.where(int(np.isnan(values).argmax()), factor.name)
        raise InputError(f"In {where}: the cell is blank. Fill in the setting, or remove the row.")
    others, places = np.unique(values, return_inverse=True)
    codes[codes < 0] = len(factor.levels) + places
    return Factor(factor.name, (*factor.levels, *others.tolist())), codes

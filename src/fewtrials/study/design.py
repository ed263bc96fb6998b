"""A one-off design for named factors."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.arrays import Floats, Ints, Seed
from fewtrials.checks import as_generator, as_option, as_whole
from fewtrials.designs.exact import exact_design
from fewtrials.errors import InputError
from fewtrials.linalg import quadratic_forms, triangle_of
from fewtrials.record.candidates import as_space
from fewtrials.record.points import read_factor
from fewtrials.space.expressions import as_conditions
from fewtrials.space.points import distinct
from fewtrials.space.space import Space
from fewtrials.space.terms import model_terms
from fewtrials.study.run_sheet import AIMS, RunSheet
from fewtrials.tables.reading import read_table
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
    space = replace(as_space(candidates), forbid=tuple(as_conditions(forbid)))
    allowed = space.candidates
    if not len(allowed):
        raise InputError(f"All {space.size:,} candidates are forbidden; loosen the condition.")
    points, earlier = (allowed, np.zeros(0, np.int64)) if have is None else _with_earlier_runs(space, have)
    built = model_terms(space.factors, points, model, ranged=len(allowed))
    arms = built.matrix[: len(allowed)]
    found = exact_design(arms, runs, criterion, have=built.matrix[earlier], effort=effort, rng=rng)
    chosen = rng.permutation(np.repeat(np.arange(len(allowed)), found.counts))

    used, counts = np.unique(np.concatenate([earlier, chosen]), return_counts=True)
    triangle = triangle_of(built.matrix[used] * np.sqrt(counts)[:, None])
    variances = quadratic_forms(arms, np.asarray(np.linalg.inv(triangle)))
    return RunSheet(
        columns=space.columns(allowed[chosen]),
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


def _with_earlier_runs(space: Space, have: Any) -> tuple[Floats, Ints]:
    """The candidates, then any other settings that were run; and each earlier run's place among them."""
    table = read_table(have.columns if isinstance(have, RunSheet) else have, space.names)
    made = np.column_stack([read_factor(table, factor) for factor in space.factors])
    points, places = distinct(np.vstack([space.candidates, made]))
    return points, places[len(places) - len(made) :]

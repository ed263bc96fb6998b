"""A one-off design for named factors."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewtrials.arrays import Mask, Seed
from fewtrials.checks import as_generator, as_names, as_number, as_option, as_probability, as_whole
from fewtrials.designs.choosing import EXCHANGED, MOST_EXCHANGED_RUNS
from fewtrials.designs.exact import as_legs
from fewtrials.designs.groups import Groups
from fewtrials.designs.region import Region
from fewtrials.errors import InputError
from fewtrials.models.regression.columns import MOST_BLOCKS
from fewtrials.progress import progress
from fewtrials.record.candidates import as_space, factor_table
from fewtrials.record.experiment import Experiment, bookkeeping
from fewtrials.record.points import read_points
from fewtrials.remedies import Remedy
from fewtrials.report.design_words import AIMS, Sought
from fewtrials.report.fit_call import FitCall
from fewtrials.space.expressions import as_conditions
from fewtrials.space.space import MAX_CANDIDATES, Space
from fewtrials.space.syntax import nearest
from fewtrials.study.design_plan import MAX_RUNS, DesignPlan
from fewtrials.study.own_columns import likely_factors
from fewtrials.study.run_sheet import RunSheet
from fewtrials.threads import one_blas_thread

MOST_RATIO = 10_000


@one_blas_thread
def design(
    candidates: Any,
    n: int | None = None,
    *,
    model: str = "main",
    criterion: str = "D",
    forbid: str | Iterable[str] | None = None,
    mixture: tuple[Iterable[str], float] | None = None,
    blocks: int | None = None,
    hard: str | Iterable[str] = (),
    plots: int | None = None,
    ratio: float = 1,
    replicates: bool = True,
    center: int = 0,
    detect: float | None = None,
    sigma: float = 1,
    power: float = 0.8,
    have: Any = None,
    outcome: str | None = None,
    block: str | None = None,
    plot: str | None = None,
    ignore: str | Iterable[str] = (),
    encoding: str | None = None,
    effort: float = 1,
    seed: Seed = None,
) -> RunSheet:
    """Chooses the n runs that best estimate a model, in random order.

    `candidates` maps each factor to its levels or its `Range`, or is a table with a candidate a row. Runs may
    come in `blocks`, or in `plots` within which the `hard` factors are held. Without n, the design is the
    smallest that finds a change of `detect` at noise `sigma`. `have` is a table of runs already made, whose
    columns `outcome`, `block` and `plot` name; with n=0, those runs are judged.
    """
    runs = None if n is None else as_whole(n, "n", at_least=0, at_most=MAX_RUNS)
    criterion, rng = as_option(criterion, "criterion", AIMS), as_generator(seed, "seed")
    held = as_names(hard, "hard")
    blocks, plots = (
        None if count is None else as_whole(count, name)
        for name, count in (("blocks", blocks), ("plots", plots))
    )
    sought = Sought(
        None if detect is None else as_number(detect, "detect", above=0),
        as_number(sigma, "sigma", above=0),
        as_probability(power, "power"),
    )
    centres = as_whole(center, "center", at_least=0, at_most=MOST_EXCHANGED_RUNS)
    ratio = as_number(ratio, "ratio", at_least=0)
    as_legs(effort)
    for wrong, message in (
        (
            runs is None and detect is None,
            "Give n, the number of runs; or detect, the change that must be found.",
        ),
        (runs == 0 and have is None, "n must be at least 1, unless have gives runs of your own to judge."),
        (runs == 0 and centres, "With n=0 no run is added, so center must be 0."),
        (
            runs is None and model == "independent",
            "The independent model has no main effects to size it by; give n.",
        ),
        (candidates is None and have is None, "Give the factors and their levels, or a table of candidates."),
        (
            plots and not held and runs != 0,
            "Plots need hard, the factors that are held within each. For other groups, use blocks.",
        ),
        (ratio > MOST_RATIO, f"ratio is {ratio:g}, past the limit of {MOST_RATIO:,}."),
        (replicates not in (True, False), f"replicates must be True or False, not {replicates!r}."),
        (
            have is None and block and not blocks,
            "block names a column; give the number of blocks with blocks.",
        ),
        (
            have is None and plot and not held,
            "plot names a column; give hard, and the number of plots with plots.",
        ),
    ):
        if wrong:
            raise InputError(message)

    source = have.columns if isinstance(have, RunSheet) else have
    roles: dict[str, Any] = {"block": block, "plot": plot, "encoding": encoding}
    ignored = as_names(ignore, "ignore")
    made: Experiment | None
    if candidates is None:
        made = Experiment.read(source, outcome, ignore=ignored, **roles)
        space, earlier = _require_runs(made).space(dict.fromkeys(likely_factors(made)), mixture)
    else:
        others = [name for name in (outcome, block, plot, *ignored) if name is not None]
        space = _space(
            candidates, mixture, others, encoding, results=bool(outcome or blocks or held or runs == 0)
        )
        made = (
            None if have is None else Experiment.read(source, outcome, space.names, **roles).without(ignored)
        )
        earlier = np.zeros((0, len(space.factors))) if made is None else read_points(made.table, space)
    if runs == 0:
        assert made is not None
        _require_runs(made)
    by_list = (
        model == "independent"
        or (runs != 0 and criterion not in EXCHANGED)
        or (runs or 0) > MOST_EXCHANGED_RUNS
    )
    if made is not None and runs != 0 and not by_list:
        # A fit will heed the earlier runs' groups, so the new runs and their power must too.
        block, plot = made.block, made.plot
    groups = _earlier_groups(
        made, ratio, blocks=bool(blocks or block), plots=bool(held or plots or plot), judged=runs == 0
    )
    names = (block or "block", plot or "plot")
    for name, labels in zip(names, (groups.blocks, groups.plots), strict=True):
        if labels is not None and name in space.names:
            raise InputError(f"{name!r} is a factor, and also the column for the groups. Rename the factor.")
    if groups.blocks is not None and (count := groups.blocks.max(initial=-1) + 1) > MOST_BLOCKS:
        raise InputError(f"The runs already made have {count:,} blocks, past the limit of {MOST_BLOCKS:,}.")
    if groups.labels and runs != 0 and criterion not in EXCHANGED:
        raise InputError(f"Runs in blocks or plots can be chosen by criterion D, A or I, not {criterion}.")

    space = space.constrained(as_conditions(forbid))
    searched = space.gridded() if by_list else space
    if by_list and not groups.labels and searched.table is None and searched.size > MAX_CANDIDATES:
        raise InputError(
            f"These factors make a list of candidates that is past the limit of {MAX_CANDIDATES:,}. With no "
            f"list, a design needs criterion D, A or I, a model with terms, and up to "
            f"{MOST_EXCHANGED_RUNS:,} runs."
        )
    region = Region.of(
        searched,
        model,
        earlier,
        listed=by_list and not groups.labels,
        grouped=bool(groups.labels),
    )
    blocks = blocks or (None if groups.blocks is None else 1)
    with progress("Designing") as advance:
        plan = DesignPlan(
            region,
            criterion,
            earlier,
            groups,
            blocks,
            plots,
            _hard(space, held),
            bool(replicates),
            centres,
            sought,
            effort,
            advance,
        )
        appraisal = plan.smallest(rng) if runs is None else plan.of_size(runs, rng) if runs else plan.judged()
    unheeded = made is not None and not groups.labels and bool(made.block or made.plot)
    appraisal = replace(appraisal, inferred=candidates is None, unheeded=unheeded)
    headings = {kind: name for kind, name in zip(("block", "plot"), names, strict=True) if name != kind}
    call = FitCall(space, model, outcome, headings, beside=made is not None and bool(ignored))
    return RunSheet(appraisal, call, names, (0, 0) if made is None else made.last_groups)


def _space(candidates: Any, mixture: Any, others: list[str], encoding: str | None, *, results: bool) -> Space:
    """In a table of `results`, the columns of runs and groups are no factors."""
    if isinstance(candidates, Mapping | Space):
        return as_space(candidates, ranges=True, mixture=mixture)
    source = candidates.columns if isinstance(candidates, RunSheet) else candidates
    table = factor_table(source, [], others, [], [], encoding)
    without = [*others, *bookkeeping(table.names, groups=results)]
    try:
        return as_space(table, without=without, ranges=True, mixture=mixture, blanks="by pattern")
    except InputError as error:
        if " column " not in str(error):
            raise
        raise InputError(f"{error} If that column holds results, name it {Remedy.OUTCOME}.") from None


def _hard(space: Space, names: list[str]) -> Mask:
    for name in names:
        if name not in space.names:
            raise InputError(f"The hard factor {name!r} is not a factor; {nearest(name, space.names)}.")
    return np.array([name in names for name in space.names])


def _require_runs(made: Experiment) -> Experiment:
    if not len(made.table):
        raise InputError(f"{made.table.origin} has no runs{' with a result' if made.outcome else ''}.")
    return made


def _earlier_groups(
    made: Experiment | None, ratio: float, *, blocks: bool, plots: bool, judged: bool
) -> Groups:
    """Runs with no column for it count as one block, and as a plot each."""
    runs = 0 if made is None else len(made.table)
    own_blocks = own_plots = None
    if made is not None and (judged or blocks or plots):
        _, own_blocks, own_plots = made.groups()
    if judged:
        for kind, asked, labels, remedy in (
            ("block", blocks, own_blocks, Remedy.BLOCK),
            ("plot", plots, own_plots, Remedy.PLOT),
        ):
            if asked and labels is None:
                raise InputError(f"The runs have no column {kind!r}. Add it, or name it {remedy}.")
        return Groups(runs, own_blocks, own_plots, ratio)
    return Groups(
        runs,
        None if not blocks else np.zeros(runs, np.int64) if own_blocks is None else own_blocks,
        None if not plots else np.arange(runs) if own_plots is None else own_plots,
        ratio,
    )

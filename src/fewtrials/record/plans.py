"""The strategy's proposal as a journal entry: the runs to make, in order. And their withdrawal."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtrials.checks import MAX_COUNT, as_whole
from fewtrials.errors import InputError
from fewtrials.models.observations import numbered
from fewtrials.record.control import as_split, split_shares
from fewtrials.record.intake.rows import find_runs
from fewtrials.record.ledger import Body, Ledger
from fewtrials.record.points import points_to_json
from fewtrials.record.queries import plate_settings
from fewtrials.record.runs import NONE, State
from fewtrials.record.settings import RUN
from fewtrials.remedies import Remedy
from fewtrials.rules import VERDICT
from fewtrials.tables.table import Table

if TYPE_CHECKING:
    from fewtrials.search.strategy import History, Proposal

MAX_RUNS = 1_000_000
# Unasked, a study plans no more than a spreadsheet handles with ease; the rest follows in later plans.
MAX_RUNS_UNASKED = 100_000
# Unasked, a test against a control plans so many runs a variant. Fewer hardly show its noise.
REPLICATES = 4


def plan_entry(
    ledger: Ledger, runs: int | None, same: Sequence[str] = (), fix: Any = None, split: Any = None
) -> Body | None:
    """None where there is nothing to run, as when a settled study is asked for no particular number."""
    from fewtrials.search.strategy import PlateStrategy  # adding results needs no model

    settings, strategy, history = ledger.settings, ledger.strategy, ledger.history
    if runs is not None:
        runs = as_whole(runs, "n", at_most=MAX_COUNT if settings.plans_splits else MAX_RUNS)
    elif split is None and settings.goal == "best" and strategy.assess(history).settled:
        return None
    elif settings.control is not None and not settings.plans_splits:
        runs = REPLICATES * min(int(ledger.space.available.sum()), VERDICT.few)
    rng = np.random.default_rng([settings.seed, len(ledger.plans)])
    propose: Callable[[History, int | None, np.random.Generator], Proposal] = strategy.propose
    if same or fix:
        held, shared = plate_settings(ledger, list(same), fix)
        if not isinstance(strategy, PlateStrategy):
            raise InputError("same and fix cannot be used in this kind of study.")
        propose = partial(strategy.propose_plate, held=held, same=shared)
    proposal = propose(history, runs, rng)
    if runs is None and not settings.plans_splits and proposal.counts.sum() > MAX_RUNS_UNASKED:
        proposal = propose(history, MAX_RUNS_UNASKED, rng)
    if split is not None:
        proposal = _split_as(ledger, split, proposal, rng)
    if not proposal.counts.any():
        return None
    point = np.arange(len(proposal.points))
    if not settings.plans_splits:
        # A random order keeps any drift at the bench from passing for an effect.
        point = rng.permutation(np.repeat(point, proposal.counts))
    shares = proposal.shares
    if shares is None and settings.gives_shares:
        shares = proposal.counts / proposal.counts.sum()
    columns = {
        "count": proposal.counts if settings.plans_splits else None,
        "share": shares,
        "round": proposal.rounds,
    }
    return {
        "first_run": ledger.runs.next_number(len(point)),
        "points": points_to_json(ledger.space.factors, proposal.points),
        "point": point,
        **{name: values[point] for name, values in columns.items() if values is not None},
        **({"bets": proposal.bets} if proposal.bets else {}),
        **({"plate": True} if same or fix else {}),
    }


def _split_as(ledger: Ledger, split: Any, proposal: "Proposal", rng: np.random.Generator) -> "Proposal":
    from fewtrials.search.control.split import split_as  # adding results needs no model, nor its imports

    settings = ledger.settings
    if not (settings.traffic and settings.has_split):
        raise InputError("split is for a study of traffic: one with a rate, a count, a unit or a control.")
    if (shares := split_shares(ledger.space, as_split(split))) is None:
        raise InputError('A plan needs shares. To say that no split is meant, change split to "free".')
    return split_as(ledger.space, shares, proposal, rng)


def cancel_entry(ledger: Ledger, table: Table | None) -> tuple[Body | None, int]:
    """`table` has the runs to withdraw; without one, all that are out go."""
    runs, rows = ledger.runs, ledger.runs.pending
    if table is not None:
        rows = find_runs(ledger, table)
        if len(faults := np.flatnonzero(~np.isin(rows, runs.pending))):
            raise _not_out(ledger, table.few(faults[:1]).texts(RUN)[0], int(rows[faults[0]]))
    rows = numbered(rows)[0]
    return {"row": rows} if len(rows) else None, len(rows)


def _not_out(ledger: Ledger, name: str, row: int) -> InputError:
    how = "is no run of this study" if row == NONE else f"is not out: it is {ledger.in_words(row)}"
    remedy = "Export the study to see the runs that are still out"
    if row != NONE and ledger.runs.state[row] == State.DONE:
        remedy = f"To take a result back, write failed for it and add that {Remedy.CORRECT}"
    return InputError(f"Run {name} {how}. {remedy}.")

"""What a table of results changes in a study, and what that comes to for its receipt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewtrials.arrays import Ints
from fewtrials.models.observations import numbered
from fewtrials.record.intake.agreement import agreement, answering, merge, strayed
from fewtrials.record.intake.doubles import Doubles
from fewtrials.record.intake.matching import Identities, Old
from fewtrials.record.intake.rows import Rows
from fewtrials.record.ledger import Ledger
from fewtrials.record.pairing import apart_from
from fewtrials.record.periods import wants_a_period
from fewtrials.record.runs import NONE, State


@dataclass(frozen=True)
class Taken:
    """What a table came to, in rows."""

    added: int
    corrected: int
    updated: int  # units whose later row has taken the place of an earlier one
    folded: int  # rows that gave way to a later one of their unit in the same table, with other values
    completed: int  # results that have gained an outcome
    failed: int
    known: int  # already counted
    passed_over: int  # left out as old, though they differ from what is held
    in_doubt: int  # added, though they may be old rows that were changed
    replaced: int  # earlier counts that gave way together to the table's own for their variant and block
    pending: int  # runs still out afterwards
    off_grid: int
    beyond_limit: int
    second_answers: int  # to runs that a row without a number had already answered
    switched: Ints  # the numbers of the rows whose unit has been seen under two variants
    blank: Ints  # of those with a unit but no outcome
    without_sd: Ints  # of those in which a mean was skipped
    wants_a_period: bool
    read_as_counts: tuple[str, ...]  # guardrails beside a rate, when they first come
    kept: tuple[str, ...]  # the user's other columns
    left_out: tuple[str, ...]
    restarted: bool  # a proof's evidence had to start again


class News:
    """`new` has the table's rows that are to be written; `held` those of them whose `known` runs exist."""

    def __init__(self, ledger: Ledger, rows: Rows, found: Identities) -> None:
        self.ledger, self.rows, self.found, runs = ledger, rows, found, ledger.runs
        self.answers = _answers(ledger, rows, found)
        found.news &= (self.answers == NONE) | (rows.state != State.PENDING)
        self.new = np.flatnonzero(found.news)
        held = self.held = np.flatnonzero(found.news & (found.row != NONE))
        known = self.known = found.row[held]
        self.was_done = runs.state[known] == State.DONE
        differs = agreement(ledger, rows, held, known).differs | (rows.point[held] != runs.point[known])
        self.revised, self.completed = self.was_done & differs, self.was_done & ~differs
        merge(ledger, rows, held, known)
        self.done = np.flatnonzero(found.news & (rows.state == State.DONE))

    @cached_property
    def corrects(self) -> bool:
        ledger, settings = self.ledger, self.ledger.settings
        if settings.unit and settings.model == "auto":
            return False  # a unit's later row is no correction, unless a proof has used the earlier
        moved = strayed(ledger.space, self.rows, self.rows.point[self.held], ledger.runs.point[self.known])
        return bool(self.revised.any() or moved.any() or len(self.found.replaces))

    @property
    def as_planned(self) -> bool:
        """Counts that grow because the user asked for more trials are no running totals."""
        planned = np.maximum(self.found.row, self.answers)[self.done]
        if not len(planned) or (planned == NONE).any():
            return False
        return bool(self.rows.count[self.done].sum() <= 1.2 * self.ledger.runs.count[planned].sum())

    def taken(self, old: Old, kept: list[str], left_out: list[str], doubles: Doubles) -> Taken:
        ledger, rows, found, numbers = self.ledger, self.rows, self.found, self.rows.table.row_numbers
        settings, runs, filled = ledger.settings, ledger.runs, rows.state != State.PENDING
        first, was, revised = found.news.copy(), runs.state[self.known], int(self.revised.sum())
        first[self.held[self.was_done]] = False
        at_points = np.bincount(rows.point[first & (rows.state == State.DONE)], minlength=len(rows.points))
        added, earlier = int(at_points.sum()), int((runs.state == State.DONE).sum())
        closed = int((was == State.PENDING).sum() + (filled & (self.answers != NONE)).sum())
        guardrails = [one.name for one in settings.measured[1:] if one.rate and one.name in rows.table]
        return Taken(
            added=added,
            corrected=0 if settings.unit else revised,
            updated=revised if settings.unit else 0,
            folded=found.folded,
            completed=int(self.completed.sum()),
            failed=int((first & (rows.state == State.FAILED)).sum()),
            known=int((filled & ~found.news & ~found.differs).sum()) - found.folded + doubles.equal,
            passed_over=int((found.differs & ~found.news).sum()) + doubles.differing * (old == "skip"),
            in_doubt=int((found.differs & found.news).sum()) if old == "skip" else 0,
            replaced=len(found.replaces) + doubles.differing * (old == "correct"),
            pending=len(runs.pending) - closed + int((found.news & ~filled).sum()),
            off_grid=int(at_points[at_points > 0][~ledger.space.within(rows.points[at_points > 0])].sum()),
            beyond_limit=int((np.abs(rows.mark[found.news]) == 1).sum()),
            second_answers=int(((was == State.CLOSED) & (runs.twin[self.known] != NONE)).sum()),
            switched=numbers[found.switched],
            blank=numbers[found.blank],
            without_sd=numbers[rows.without_sd],
            wants_a_period=wants_a_period(rows.blocks, settings, added + earlier),
            read_as_counts=() if earlier else tuple(guardrails),
            kept=tuple(kept),
            left_out=tuple(left_out),
            restarted=self.corrects and ledger.has_evidence,
        )


def _answers(ledger: Ledger, rows: Rows, found: Identities) -> Ints:
    """The run still out that each new row without a number stands in for, or NONE.

    The table may be sorted by outcome, so chance picks both the rows and the runs. Runs that were planned
    with the same results in hand are alike in that; those planned earlier go first.
    """
    runs, answers = ledger.runs, np.full(len(rows.point), NONE)
    waiting = runs.pending
    if not len(waiting) or rows.has_run.all():
        return answers
    rng = np.random.default_rng([ledger.settings.seed, ledger.mark.sequence])
    waiting = rng.permutation(apart_from(waiting, found.row[found.row != NONE]))
    results_before = np.searchsorted(
        numbered(runs.arrival)[0], [*(plan["entry"] for plan in ledger.plans), 0]
    )
    waiting = waiting[np.argsort(results_before[runs.plan[waiting]], kind="stable")]
    loose = np.flatnonzero(~rows.has_run & found.news & (found.row == NONE))
    if ledger.settings.plans_splits and not ledger.settings.trials:
        # Any one unit of a variant answers its split.
        loose = loose[np.argsort(rows.state[loose] == State.PENDING, kind="stable")][::-1]
        firsts = np.full(len(rows.points), NONE)
        firsts[rows.point[loose]] = loose
        loose = firsts[firsts != NONE]
    loose = rng.permutation(loose)
    loose = loose[np.argsort(rows.state[loose] == State.PENDING, kind="stable")]
    ours, theirs = answering(ledger.space, rows, loose, runs.point[waiting])
    answers[loose[ours]] = waiting[theirs]
    return answers

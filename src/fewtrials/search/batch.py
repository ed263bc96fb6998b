"""The bookkeeping that batch policies share. A policy says how it plans a round and whom it drops."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from functools import cached_property
from typing import Generic

import numpy as np
from numpy.typing import ArrayLike

from fewtrials.arrays import Floats, Ints
from fewtrials.checks import MAX_COUNT, as_counts, as_matrix, as_probability, as_whole
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.linalg import Span, blocks
from fewtrials.models.tally import Tally, as_tally
from fewtrials.search.rounds import Blocks, Piece, PlanT, Round, apportion, next_piece
from fewtrials.search.splitting import weighted_part
from fewtrials.space.points import point_keys
from fewtrials.threads import one_blas_thread


class BatchPolicy(ABC, Generic[PlanT]):
    """Asks for pulls in rounds, and applies each round once all its pulls are told or given up."""

    def __init__(self, arms: ArrayLike, items: ArrayLike | None, delta: float, budget: int | None) -> None:
        self.arms = as_matrix(arms, "arms").copy()
        self.items = self.arms
        self.delta = as_probability(delta, "delta")
        self.budget = None if budget is None else as_whole(budget, "budget")
        if items is not None:
            self.items = as_matrix(items, "items", columns=self.arms.shape[1]).copy()
            self._require_comparable_items()
        self._active = _first_of_each(self.items)
        self._winner: int | None = None  # set by a policy that settles with several items still active
        self._rounds: list[Round[PlanT]] = []
        self._closed = 0
        self._seen = Blocks()  # every outcome, whether or not it is evidence

    def _plan(self) -> tuple[PlanT, Floats]:
        """The next round, and its pulls for each arm: whole numbers, not all 0, of any size.

        Earlier rounds may still be open. The round may yet be enlarged by its design, or cut to the budget.
        A policy gives this, or a `propose` of its own.
        """
        raise NotImplementedError

    @abstractmethod
    def _close(self, round: Round[PlanT]) -> Ints:
        """Apply a complete round, of which any or all pulls may be missing, and return the items left."""

    @abstractmethod
    def _leader(self) -> int:
        """The active item that looks best so far."""

    @property
    def settled(self) -> bool:
        return self._winner is not None or len(self._active) == 1

    @property
    def done(self) -> bool:
        return self.settled or self._budget_spent

    @property
    def best(self) -> int:
        """The item named or, until the search has settled, the one that leads."""
        if self._winner is not None:
            return self._winner
        with one_blas_thread:
            return int(self._active[0]) if len(self._active) == 1 else self._leader()

    @property
    def active(self) -> Ints:
        """The items not yet dropped. Of identical items, the first stands for all."""
        return self._active.copy()

    @property
    def samples(self) -> int:
        """Outcomes told for pulls that were asked for."""
        return sum(int(round.told.sum()) for round in self._rounds)

    @property
    def rounds(self) -> tuple[Round[PlanT], ...]:
        return tuple(self._rounds)

    @one_blas_thread
    def ask(self, n: int | None = None) -> Ints:
        """Pulls for each arm: the rest of the current round, or exactly `n` while the budget lasts."""
        size = None if n is None else as_whole(n, "n")
        if self.done:
            reason = "it has settled" if self.settled else "its budget is spent"
            raise FewtrialsError(f"The search is done: {reason}. Read `best`, or start another search.")
        counts = np.zeros(len(self.arms), np.int64)
        for piece in self.propose(size):
            self.accept(piece)
            counts += piece.pulls
        return counts

    @one_blas_thread
    def tell(self, tally: Tally, *, round: int | None = None, block: Hashable = None) -> None:
        """Outcomes of pulls asked for. Any beyond those that are due only steer, as with `inform`."""
        rounds = self._addressed(round)
        self.inform(tally, block=block)
        left, usable = tally.counts, tally
        for open_round in rounds:
            counts = np.minimum(left, open_round.due)
            open_round.told += counts
            left = left - counts
            if (usable.counts <= counts).all():
                open_round.blocks.add(usable, block)
                usable = Tally.empty(len(left))
            else:
                taken, usable = self._split(usable, np.minimum(usable.counts, counts))
                open_round.blocks.add(taken, block)
        self._close_complete_rounds()

    @one_blas_thread
    def give_up(self, counts: ArrayLike, *, round: int | None = None) -> None:
        """Write off pulls that failed for reasons unrelated to their outcome. They still spend the budget."""
        lost = as_counts(counts, "counts", length=len(self.arms))
        rounds = self._addressed(round)
        due = sum((open_round.due for open_round in rounds), np.zeros_like(lost))
        if (lost > due).any():
            arm = int((lost > due).argmax())
            raise InputError(
                f"Cannot give up {lost[arm]} pulls of arm {arm}: only {due[arm]} are awaited. "
                "Give up only pulls that were asked for and not yet told."
            )
        for open_round in rounds:
            taken = np.minimum(lost, open_round.due)
            open_round.given_up += taken
            lost = lost - taken
        self._close_complete_rounds()

    def inform(self, tally: Tally, *, block: Hashable = None) -> None:
        """Outcomes that were not asked for. They steer the search, but are not evidence."""
        if not isinstance(block, Hashable):
            raise InputError(f"block must be a label such as a string or a number, not {block!r}.")
        self._seen.add(as_tally(tally, len(self.arms)), block)

    def propose(self, size: int | None) -> list[Piece[PlanT]]:
        """What `ask` would hand out, with nothing handed out yet."""
        # A round's size is final once any of its outcomes is told, so a steady batch is fitted in advance.
        steady = size if self._rounds and size == self._rounds[-1].last_piece else None
        if self._closed == len(self._rounds) or not self._rounds[-1].rest.any():
            return self._new_round(size, steady)
        current = self._rounds[-1]
        nothing = np.zeros_like(current.counts)
        excess = 0 if size is None else size - int(current.rest.sum())
        if excess <= 0:
            return [Piece(current.number, None, nothing, next_piece(current.counts, current.handed, size))]
        if not current.told.any():
            added = apportion(current.plan.design, self._affordable(excess))
            return [Piece(current.number, None, added, current.rest + added)]
        return [Piece(current.number, None, nothing, current.rest), *self._new_round(excess, steady)]

    def accept(self, piece: Piece[PlanT]) -> None:
        """Hand out a piece, which may have been proposed long ago or allocated by someone else."""
        if piece.plan is not None:
            self._rounds.append(Round(piece.round, piece.plan, np.zeros_like(piece.added)))
        round = self._rounds[piece.round]
        round.counts += piece.added
        round.handed += piece.pulls
        round.last_piece = int(piece.pulls.sum())

    def __repr__(self) -> str:
        state = f"settled on {self.best}" if self.settled else f"{len(self.active)} items active"
        return f"{type(self).__name__}({state}, {self.samples:,} samples, {len(self._rounds)} rounds)"

    @cached_property
    def _span(self) -> Span:
        return Span.of(self.arms)

    @property
    def _budget_spent(self) -> bool:
        return self.budget is not None and self._closed == len(self._rounds) and self._affordable(1) == 0

    def _require_comparable_items(self) -> None:
        outside = ~self._span.contains(self.items - self.items[0])
        if outside.any():
            raise InputError(
                f"No pulls of these arms can compare item {outside.argmax()} with item 0: their difference "
                "is outside the span of the arms. Add an arm that measures it, or leave the item out."
            )

    def _affordable(self, pulls: float) -> int:
        planned = sum(int(round.counts.sum()) for round in self._rounds)
        if self.budget is not None:
            return int(min(pulls, self.budget - planned))
        if planned + pulls > MAX_COUNT:
            raise FewtrialsError(
                f"Items {self.active[:5].tolist()} cannot be told apart in {MAX_COUNT:.0e} pulls, and may be "
                "tied. Set `within` to accept any item that close to the best, or set a `budget`."
            )
        return int(pulls)

    def _new_round(self, size: int | None, later: int | None) -> list[Piece[PlanT]]:
        """A round with a first piece of `size`, which then comes out even in pieces of `later`."""
        if self._affordable(1) == 0:
            return []
        plan, pulls = self._plan()
        wanted = max(pulls.sum(), size or 0)
        total = self._affordable(wanted + ((size - wanted) % later if size and later else 0))
        if total < pulls.sum():
            counts = apportion(pulls, total)
        else:
            counts = pulls.astype(np.int64)
            counts += apportion(plan.design, total - int(counts.sum()))
        return [Piece(len(self._rounds), plan, counts, next_piece(counts, np.zeros_like(counts), size))]

    def _addressed(self, number: int | None) -> list[Round[PlanT]]:
        if number is None:
            return self._rounds[self._closed :]
        number = as_whole(number, "round", at_least=0)
        if number >= len(self._rounds):
            raise InputError(
                f"There is no round {number}: {len(self._rounds)} have been asked for, numbered from 0."
            )
        return [self._rounds[number]]

    def _split(self, tally: Tally, counts: Ints) -> tuple[Tally, Tally]:
        """The part of a tally that a round takes, and what later rounds may still use."""
        return weighted_part(tally, counts), weighted_part(tally, tally.counts - counts)

    def _close_complete_rounds(self) -> None:
        while self._closed < len(self._rounds) and self._rounds[self._closed].complete:
            round = self._rounds[self._closed]
            if not self.settled:
                self._active = self._close(round)
            round.survivors = self._active
            self._closed += 1


def _first_of_each(rows: Floats) -> Ints:
    """Only rows that share a hash are sorted, since a sort takes several copies of a large matrix."""
    factors = np.random.default_rng(0).integers(2**62, size=(rows.shape[1],)) * 2 + 1
    parts = (point_keys(rows[part]).view("<i8").reshape(-1, len(factors)) for part in blocks(*rows.shape))
    _, kinds, counts = np.unique(
        np.concatenate([part @ factors for part in parts]), return_inverse=True, return_counts=True
    )
    alone, shared = np.flatnonzero(counts[kinds] == 1), np.flatnonzero(counts[kinds] > 1)
    return np.union1d(alone, shared[np.unique(point_keys(rows[shared]), return_index=True)[1]])

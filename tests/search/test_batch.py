import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewtrials.errors import FewtrialsError, InputError
from fewtrials.models.tally import Tally
from fewtrials.search.batch import BatchPolicy
from fewtrials.search.rounds import Piece, Plan, apportion, draw_counts, next_piece


class Recorder(BatchPolicy):
    """Plans (6, 3, 1) times a growing factor, drops nobody and notes what closes."""

    def __init__(self, budget=None, growth=1, items=None):
        super().__init__(np.eye(4)[:3], items, 0.05, budget)
        self.growth, self.closed = growth, []

    def _plan(self):
        pulls = np.array([6.0, 3, 1])
        return Plan(self._active, pulls / 10), pulls * float(self.growth) ** len(self._rounds)

    def _close(self, round):
        self.closed.append((round.number, round.tally.counts.tolist()))
        return self._active

    def _leader(self):
        return 0


def ones(counts):
    return Tally(counts, np.ones(3), np.zeros(3))


@given(st.lists(st.integers(0, 10**14), min_size=1, max_size=8).filter(any), st.randoms())
def test_pieces_have_the_size_asked_and_add_up_to_the_round(counts, random):
    counts = np.array(counts)
    handed = np.zeros_like(counts)
    for _ in range(6):
        size = random.choice([1, 2, random.randint(1, int(counts.sum()))])
        piece = next_piece(counts, handed, size)
        assert piece.sum() == min(size, (counts - handed).sum())
        handed += piece
        assert (piece >= 0).all()
        assert (handed <= counts).all()


def test_apportion_is_exact_at_the_largest_count():
    assert apportion(np.random.default_rng(0).random(7), 2**53).sum() == 2**53


def test_single_runs_follow_the_shares_on_average():
    rng, shares = np.random.default_rng(0), np.array([0.7, 0, 0.3])
    counts = np.array([draw_counts(shares, 1, rng) for _ in range(1000)])
    assert (counts.sum(axis=1) == 1).all()
    assert counts.mean(axis=0) == pytest.approx(shares, abs=0.04)


def test_a_round_closes_only_when_every_pull_is_told_or_given_up():
    policy = Recorder()
    assert policy.ask(3).tolist() == [1, 1, 1]
    policy.tell(ones([1, 1, 1]))
    assert policy.ask().tolist() == [5, 2, 0]
    policy.tell(ones([5, 1, 0]))
    assert policy.closed == []
    policy.give_up([0, 1, 0])
    assert policy.closed == [(0, [6, 2, 1])]
    assert policy.samples == 9


def test_rounds_close_in_the_order_of_planning():
    policy = Recorder(growth=2)
    first, second = policy.ask(), policy.ask()
    policy.tell(ones(second), round=1)
    assert policy.closed == []
    policy.tell(ones(first))
    assert policy.closed == [(0, [6, 3, 1]), (1, [12, 6, 2])]


def test_surplus_late_and_unasked_rows_are_not_evidence():
    policy = Recorder()
    policy.inform(ones([50, 0, 0]))
    policy.tell(ones(policy.ask() * 100))
    policy.tell(ones([1, 1, 1]))
    assert policy.closed == [(0, [6, 3, 1])]
    assert policy.samples == 10


@pytest.mark.parametrize(
    ("sizes", "planned"), [((4, 40), [10, 34]), ((9, 9), [10, 17]), ((4,) * 9, [10, 10, 12, 12])]
)
def test_a_round_never_grows_after_an_outcome_and_later_ones_fit_a_steady_batch(sizes, planned):
    policy = Recorder()
    for size in sizes:
        policy.tell(ones(policy.ask(size)))
    assert [round.counts.sum() for round in policy.rounds] == planned
    assert policy.samples == sum(sizes)


def test_a_round_may_grow_before_its_outcomes():
    policy = Recorder()
    policy.tell(ones(policy.ask(4) + policy.ask(40)))
    assert [sum(counts) for _, counts in policy.closed] == [44]


@pytest.mark.parametrize("size", [None, 1, 7, 100])
def test_the_budget_is_spent_exactly(size):
    policy = Recorder(budget=25)
    while not policy.done:
        policy.tell(ones(policy.ask(size)))
    assert (policy.samples, policy.settled) == (25, False)
    with pytest.raises(FewtrialsError, match="budget is spent"):
        policy.ask()


def test_ties_end_in_an_error_before_counts_overflow():
    policy = Recorder(growth=1e8)
    policy.tell(ones(policy.ask()))
    policy.tell(ones(policy.ask()))
    with pytest.raises(FewtrialsError, match=r"within.*budget"):
        policy.ask()


def test_identical_items_are_merged_and_unmeasurable_ones_refused():
    assert Recorder(items=[[1, 0, 0, 5], [0, 1, 0, 5], [1, -0.0, 0, 5]]).active.tolist() == [0, 1]
    with pytest.raises(InputError, match="item 1"):
        Recorder(items=np.eye(4)[2:])


@pytest.mark.parametrize(
    "misuse",
    [
        lambda policy: policy.give_up([1, 0, 2]),
        lambda policy: policy.tell(ones([1, 1, 1]), round=1),
        lambda policy: policy.tell(ones([1, 1, 1]), block=[]),
        lambda policy: policy.tell(Tally.empty(2)),
        lambda policy: policy.tell([1, 1, 1]),
        lambda policy: policy.ask(0),
    ],
)
def test_misuse_changes_nothing(misuse):
    policy = Recorder()
    counts = policy.ask()
    with pytest.raises(InputError):
        misuse(policy)
    assert policy.rounds[0].due.tolist() == counts.tolist()
    assert not policy._seen


def test_a_plan_survives_json_and_reopens_with_any_allocation():
    policy = Recorder()
    plan = Plan.from_json(json.loads(json.dumps(policy.propose(None)[0].plan.to_json())))
    assert not policy.rounds
    policy.accept(Piece(0, plan, np.array([0, 2, 9]), np.array([0, 2, 9])))
    policy.tell(ones([0, 2, 9]))
    assert policy.closed == [(0, [0, 2, 9])]
    assert plan.design.tolist() == [0.6, 0.3, 0.1]

"""What every batch policy promises alike."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fewtrials import BestArm, FewtrialsError, OneShot, PairElimination, PhasedElimination, Shrinkage, Tally
from fewtrials.errors import InputError
from fewtrials.simulation.outcomes import Gaussian

ARMS = np.array([[1.0, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]])
MEANS = ARMS @ [0, 1, -1]
BEST = 1
POLICIES = {
    "BestArm": lambda arms=ARMS, sigma=1, **options: BestArm(arms, sigma=sigma, rng=0, **options),
    "PairElimination": lambda arms=ARMS, **options: PairElimination(arms, **options),
    "PhasedElimination": lambda arms=ARMS, **options: PhasedElimination(arms, **options),
    "OneShot": lambda arms=ARMS, budget=2000, **options: OneShot(arms, budget, **options),
    "Shrinkage": lambda arms=ARMS, sigma=1, **options: Shrinkage(arms, sigma=sigma, rng=0, **options),
}
# These judge a round by its own pulls, once it has closed, and take equal rows for one item.
in_rounds = pytest.mark.parametrize("make", [name for name in POLICIES if name != "Shrinkage"], indirect=True)


@pytest.fixture(params=POLICIES)
def make(request):
    return POLICIES[request.param]


def finish(policy, means=MEANS, size=None, sigma=1):
    """Returns the counts asked for, a row for each time of asking."""
    rng, asked = np.random.default_rng(0), []
    while not policy.done:
        asked.append(policy.ask(size))
        policy.tell(Gaussian(sigma).tally(asked[-1], means, rng))
    return np.array(asked)


def exact(counts, means=MEANS):
    return Tally(counts, means, np.maximum(counts - 1, 0))


def test_it_finds_the_best_and_then_refuses_to_go_on(make):
    policy = make()
    assert (policy.done, policy.settled, policy.samples, policy.active.tolist()) == (
        False,
        False,
        0,
        [0, 1, 2, 3],
    )
    asked = finish(policy)
    assert asked.dtype == np.int64
    assert asked.min() >= 0
    assert (policy.best, policy.settled, policy.active.tolist()) == (BEST, True, [BEST])
    assert policy.samples == asked.sum()
    assert (type(policy.best), type(policy.settled), type(policy.samples)) == (int, bool, int)
    with pytest.raises(FewtrialsError, match="done"):
        policy.ask()


@pytest.mark.parametrize("size", [None, 7])
@pytest.mark.parametrize("budget", [1, 2, 150])
def test_a_tie_spends_the_budget_exactly_and_does_not_settle(make, budget, size):
    policy = make(budget=budget)
    asked = finish(policy, np.zeros(4), size)
    assert (asked.sum(), policy.samples, policy.settled) == (budget, budget, False)
    assert policy.best in policy.active


@pytest.mark.parametrize("size", [25, 500])
def test_asking_for_n_gives_n(make, size):
    policy = make()
    assert set(finish(policy, size=size).sum(axis=1)) == {size}
    assert policy.best == BEST


@in_rounds
def test_a_round_told_in_pieces_ends_as_one_told_whole(make):
    whole, pieces = make(), make()
    counts = whole.ask()
    whole.tell(exact(counts))
    parts = [pieces.ask(2), pieces.ask(3), pieces.ask()]
    assert_array_equal(sum(parts), counts)
    for part in reversed(parts):
        assert not pieces.rounds[0].closed
        pieces.tell(exact(part))
    assert pieces.rounds[0].closed
    assert_array_equal(pieces.active, whole.active)


@in_rounds
def test_an_open_round_and_unasked_data_move_the_leader_but_drop_nothing(make):
    policy = make()
    policy.inform(exact(np.full(4, 10**6)))
    counts = policy.ask()
    counts[counts.argmax()] -= 1
    policy.tell(exact(counts, 100 * MEANS))
    assert (policy.best, len(policy.active), policy.samples) == (BEST, 4, counts.sum())


@pytest.mark.parametrize("kept", [[0, 0, 0, 0], [1, 1, 0, 0]])
def test_pulls_given_up_are_no_evidence(make, kept):
    """Arms 0 and 1 say nothing of the third feature, and one pull each says little of the second."""
    policy = make(budget=5000)
    counts = policy.ask()
    told = np.minimum(counts, kept)
    policy.tell(exact(told, 2 * MEANS))
    policy.give_up(counts - told)
    assert policy.rounds[0].closed
    assert (len(policy.active), policy.samples) == (4, told.sum())


def test_a_block_that_lifts_some_pulls_does_not_lift_their_arm(make):
    policy = make(budget=10**5)
    while not policy.done:
        counts = policy.ask()
        lucky = counts * np.array([1, 1, 9, 1]) // 10
        policy.tell(exact(lucky, MEANS + 50), block="sunny")
        policy.tell(exact(counts - lucky), block="dull")
    assert (policy.best, policy.settled) == (BEST, True)


@pytest.mark.parametrize(
    "arms",
    [
        ARMS * [1e8, 1, 1e-8],
        np.column_stack([ARMS, 1 - ARMS[:, 1], np.zeros(4)]),
        ARMS[:, 1:],
        ARMS.astype(np.int8),
        ARMS.tolist(),
    ],
    ids=["units", "redundant columns", "a zero arm", "integers", "lists"],
)
def test_the_coding_of_the_arms_does_not_matter(make, arms):
    policy = make(arms)
    finish(policy)
    assert (policy.best, policy.settled) == (BEST, True)


def test_outcomes_shifted_by_1e9_give_the_same_answer(make):
    policy = make()
    finish(policy, MEANS + 1e9)
    assert (policy.best, policy.settled) == (BEST, True)


@in_rounds
def test_a_copy_of_the_best_arm_is_no_tie(make):
    policy = make(ARMS[[0, 1, 2, 1, 3]])
    finish(policy, MEANS[[0, 1, 2, 1, 3]])
    assert (policy.best, policy.settled) == (BEST, True)


def test_one_arm_needs_no_pull(make):
    policy = make([[2.0, 1]])
    assert (policy.done, policy.settled, policy.best) == (True, True, 0)


@in_rounds
def test_a_gap_of_a_millionth_takes_few_rounds(make):
    policy = make(np.eye(2), budget=8 * 10**15)
    assert len(finish(policy, np.array([0, 1e-6]))) < 60
    assert (policy.best, policy.settled) == (1, True)


def test_a_copy_goes_on_alike_and_the_arms_are_its_own(make):
    arms = ARMS.copy()
    policy = make(arms)
    policy.tell(exact(policy.ask(5)))
    assert_array_equal(arms, ARMS)
    arms[:] = 0
    twin = pickle.loads(pickle.dumps(policy))
    assert_array_equal(finish(twin), finish(policy))
    assert policy.best == BEST


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms": [[1, 0], [0, np.nan]]}, "row 1, column 1"),
        ({"arms": [1, 2]}, "2-D"),
        ({"delta": 1}, "delta"),
        ({"sigma": -1}, "sigma"),
        ({"budget": 0}, "budget"),
        ({"budget": 2.5}, "budget"),
    ],
)
def test_bad_options_are_named(make, options, message):
    with pytest.raises(InputError, match=message):
        make(**options)


def test_a_bad_tally_changes_nothing(make):
    policy, twin = make(), make()
    counts = policy.ask(5)
    with pytest.raises(InputError, match="covers 3 arms"):
        policy.tell(Tally(counts[:3], MEANS[:3], np.zeros(3)))
    policy.tell(exact(counts))
    twin.tell(exact(twin.ask(5)))
    assert_array_equal(finish(policy), finish(twin))

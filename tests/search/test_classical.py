"""The three classical policies follow their formulas, on rounds worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewtrials import FewtrialsError, OneShot, PairElimination, PhasedElimination, Tally


def answer(policy, means):
    """One round, without noise."""
    counts = policy.ask()
    policy.tell(Tally(counts, means, np.zeros(len(counts))))
    return counts.tolist()


def test_phased_elimination_by_hand():
    policy, means = PhasedElimination(np.eye(3), delta=0.05, budget=1000), [0, -0.99, -1.01]
    # L = log(4 * 3 / 0.05) = 5.4806 and tau = 2 * 3 * L * 4 = 131.5. Arms over 2 eps = 1 behind go.
    assert answer(policy, means) == [44, 44, 44]
    # L = log(16 * 3 / 0.05) = 6.8669 and the rank is 2, so tau = 2 * 2 * L * 16 = 439.5.
    assert answer(policy, means) == [220, 220, 0]
    assert (policy.settled, policy.done) == (True, False)
    assert answer(policy, means) == [428, 0, 0]
    assert policy.done
    second = policy.rounds[1]
    assert (second.plan.active.tolist(), second.plan.eps, second.survivors.tolist()) == ([0, 1], 0.25, [0])
    assert_allclose([second.plan.tau, *second.plan.design], [439.48, 0.5, 0.5, 0], rtol=1e-4)
    assert_allclose(second.estimate, [0, -0.99, 0], atol=1e-12)


def test_pair_elimination_by_hand():
    policy, means = PairElimination(np.eye(3), delta=0.05), [0, -0.49, -0.51]
    # Each difference has variance f = 3 + 3, so tau = 2 * 6 * 5.4806 * 4 = 263.1, and eps = 0.5.
    assert answer(policy, means) == [88, 88, 88]
    # f = 2 + 2, so tau = 2 * 4 * 6.8669 * 16 = 879.0.
    assert answer(policy, means) == [440, 440, 0]
    assert (policy.done, policy.best) == (True, 0)
    assert_allclose([round.plan.tau for round in policy.rounds], [263.07, 878.97], rtol=1e-4)


def test_one_shot_by_hand():
    policy = OneShot(np.eye(3), 300, delta=0.05, sigma=2)
    # 2 * 2 * sqrt(2 / 100 * log(120))
    assert policy.bound == pytest.approx(1.23774, rel=1e-5)
    assert answer(policy, [-1.23, 0, -1.24]) == [100, 100, 100]
    assert (policy.done, policy.settled, policy.best, policy.active.tolist()) == (True, False, 1, [0, 1])
    assert policy.bound == pytest.approx(1.23774, rel=1e-5)


@pytest.mark.parametrize(("lost", "bound"), [(75, 2 * 0.61887), (100, np.inf)])
def test_the_bound_of_one_shot_widens_with_the_pulls_lost(lost, bound):
    policy = OneShot(np.eye(3), 300)
    policy.tell(Tally(policy.ask() - [0, 0, lost], [1, 0, 0], np.zeros(3)))
    policy.give_up([0, 0, lost])
    assert policy.bound == pytest.approx(bound, rel=1e-5)


def test_one_shot_names_the_leader_of_its_own_pulls():
    policy = OneShot(np.eye(2), 10)
    policy.inform(Tally([10**6, 10**6], [0, 9], [0, 0]))
    answer(policy, [0.1, 0])
    assert policy.best == 0


@pytest.mark.parametrize("policy", [PhasedElimination, PairElimination])
def test_rounds_scale_with_the_noise_variance(policy):
    plain, noisy = policy(np.eye(3)), policy(np.eye(3), sigma=3)
    plain.ask(), noisy.ask()
    assert noisy.rounds[0].plan.tau == pytest.approx(9 * plain.rounds[0].plan.tau)


@pytest.mark.parametrize("policy", [PhasedElimination, PairElimination])
def test_each_round_is_judged_on_its_own_outcomes(policy):
    search = policy(np.eye(2))
    answer(search, [0, 0.49])
    answer(search, [0.51, 0])
    assert search.active.tolist() == [0]


@pytest.mark.parametrize("policy", [PhasedElimination, PairElimination])
def test_a_tie_ends_in_an_error_that_names_the_way_out(policy):
    search = policy(np.eye(2))
    with pytest.raises(FewtrialsError, match=r"within.*budget"):
        [answer(search, [1, 1]) for _ in range(40)]


@pytest.mark.parametrize(("within", "rounds"), [(0.25, 3), (0.24, 4)])
def test_pair_elimination_stops_once_two_eps_is_close_enough(within, rounds):
    search = PairElimination(np.eye(2), within=within)
    while not search.done:
        answer(search, [0, 0.01])
    assert (len(search.rounds), search.settled, search.best) == (rounds, True, 1)


def test_an_empty_round_does_not_count_towards_within():
    search = PairElimination(np.eye(2), within=1)
    search.give_up(search.ask())
    assert not search.settled


def test_pair_elimination_pulls_a_dropped_arm_that_tells_the_rest_apart():
    arms = np.array([[1, 0], [0, 1], [np.cos(0.1), np.sin(0.1)]])
    search = PairElimination(arms, sigma=10)
    answer(search, arms @ [20, 0])
    counts = search.ask()
    assert search.active.tolist() == [0, 2]
    assert counts[1] > 0.9 * counts.sum()


def test_items_need_only_their_differences_measured():
    search = PairElimination([[1, 0, 0], [0, 1, 0]], items=[[1, 1, 7], [2, 0, 7], [0, 0, 7]])
    while not search.done:
        answer(search, [1, 0.5])
    assert search.best == 1


@pytest.mark.parametrize("policy", [PhasedElimination, PairElimination])
def test_rounding_up_costs_few_pulls_however_many_the_arms(policy):
    angles = np.linspace(0, 3, 300)
    search = policy(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert 0 <= search.ask().sum() - search.rounds[0].plan.tau <= 3


@pytest.mark.parametrize("sigma", [1e-200, 1e200])
def test_extreme_noise_levels_still_spend_the_budget(sigma):
    search = PairElimination(np.eye(2), sigma=sigma, budget=6)
    while not search.done:
        answer(search, [1, 1])
    assert search.samples == 6


def test_a_search_never_inherits_the_design_of_another_problem():
    arms = np.array([[1.0, 0], [0, 1], [1, 1]])
    searches = [
        PhasedElimination(arms),
        PairElimination(arms),
        PairElimination(arms.reshape(2, 3)),
        PairElimination(arms, items=2 * arms),
        PairElimination(arms, items=3 * arms),
    ]
    for search in searches:
        search.ask()
    assert len({search.rounds[0].plan.tau for search in searches}) == len(searches)
    searches[0].rounds[0].plan.design[:] = 0
    assert PhasedElimination(arms).ask().sum() == searches[0].rounds[0].counts.sum()

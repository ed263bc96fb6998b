import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from fewtrials import Tally, logistic
from fewtrials.errors import InputError
from fewtrials.models.logistic import logistic_mode

LINE = np.column_stack([np.ones(4), [-2.0, -1, 1, 2]])


def binomial(successes, trials):
    rates = np.divide(successes, np.maximum(trials, 1))
    return Tally(trials, rates, trials * rates * (1 - rates))


def information(arms, trials, theta):
    return arms.T * (trials * expit(arms @ theta) * expit(-arms @ theta)) @ arms


@given(st.integers(0, 1000), st.sampled_from([1, 30]))
def test_the_score_is_zero_and_the_covariance_inverts_the_information(seed, pulls):
    rng = np.random.default_rng(seed)
    arms, trials = rng.standard_normal((90, 3)), np.full(90, pulls)
    successes = rng.binomial(trials, expit(arms @ [1, -1, 0.5]))
    estimate = logistic(arms, binomial(successes, trials))
    assert not estimate.separated
    assert_allclose((successes - trials * expit(arms @ estimate.theta)) @ arms, 0, atol=1e-8)
    assert_allclose(estimate.covariance @ information(arms, trials, estimate.theta), np.eye(3), atol=1e-9)


def test_intervals_miss_at_delta_in_large_samples():
    rng, theta, trials = np.random.default_rng(0), np.array([-1, 0.5]), np.full(4, 200)
    tallies = [binomial(rng.binomial(trials, expit(LINE @ theta)), trials) for _ in range(300)]
    low, high = np.transpose([logistic(LINE, tally).interval([0, 1], 0.3) for tally in tallies])
    assert 0.22 < np.mean((low > 0.5) | (high < 0.5)) < 0.38


@pytest.mark.parametrize("successes", [[0, 0, 5, 5], [0, 2, 5, 5], [0, 0, 0, 0], [5, 5, 5, 1]])
def test_separated_data_get_the_maximum_of_the_penalised_likelihood(successes):
    trials = np.full(4, 5)

    def loss(theta):
        likelihood = successes @ log_expit(LINE @ theta) + (trials - successes) @ log_expit(-LINE @ theta)
        return -likelihood - np.linalg.slogdet(information(LINE, trials, theta))[1] / 2

    estimate = logistic(LINE, binomial(successes, trials))
    assert estimate.separated
    assert_allclose(estimate.theta, minimize(loss, [0, 0]).x, atol=1e-3)
    assert np.isfinite(estimate.interval([0, 1])).all()


def test_an_arm_without_a_success_gains_half_of_each_outcome():
    estimate = logistic(np.eye(2), binomial([0, 3], [10, 10]))
    assert_allclose(expit(estimate.theta), [0.5 / 11, 3.5 / 11])


def test_one_outcome_on_the_wrong_side_ends_separation():
    arms = np.column_stack([np.ones(200), np.linspace(-1, 1, 200)])
    outcomes = (arms[:, 1] > 0).astype(int)
    assert logistic(arms, binomial(outcomes, np.ones(200))).separated
    outcomes[[99, 100]] = 1, 0
    assert not logistic(arms, binomial(outcomes, np.ones(200))).separated


def test_rare_rates_and_huge_counts_stand_beside_small_ones():
    successes, trials = np.array([3, 1, 10**11]), np.array([10**12, 2, 10**12])
    arms = np.array([[1, 0, 0], [1, 1e8, 0], [1, 1e8, 1e-8]])
    estimate = logistic(arms, binomial(successes, trials))
    assert_allclose(arms @ estimate.theta, logit(successes / trials), atol=1e-6)


@pytest.mark.parametrize("trials", [[0, 0, 0], [10, 10, 0]])
def test_a_direction_never_measured_has_no_finite_interval(trials):
    estimate = logistic(np.eye(3), binomial(np.minimum(trials, 4), np.array(trials)))
    assert estimate.interval([1, 0, 1]) == (-np.inf, np.inf)
    assert estimate.covariance[2, 2] == np.inf


def test_other_outcomes_are_refused():
    with pytest.raises(InputError, match="arm 1 has mean 2"):
        logistic(np.eye(2), Tally([1, 1], [0, 2], [0, 0]))


def test_a_prior_pulls_the_mode_towards_its_centre():
    precision, center, means = np.array([[2.0, 1], [1, 3]]), np.array([5.0, -5]), np.array([0.0, 0, 1, 1])
    theta = logistic_mode(LINE, np.ones(4), means, precision=precision, center=center)
    assert_allclose((means - expit(LINE @ theta)) @ LINE, precision @ (theta - center), atol=1e-9)
    assert_allclose(logistic_mode(LINE[:0], means[:0], means[:0], precision=precision, center=center), center)


@pytest.mark.parametrize("seed", range(8))
def test_one_level_without_a_success_separates_however_many_arms_are_mixed(seed):
    arms = np.random.default_rng(seed).permutation(np.repeat(np.eye(3), [4, 3, 1], axis=0))
    arms[:, 2] += np.cos(np.pi / 2) * arms[:, 0] * np.arange(8)
    estimate = logistic(arms, binomial(3 * (arms[:, 2] < 0.5), np.full(8, 10)))
    assert estimate.separated
    assert expit(estimate.theta[2]) == pytest.approx(0.5 / 11, rel=1e-4)

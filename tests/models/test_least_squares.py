from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fewtrials import Tally, least_squares
from fewtrials.errors import InputError
from fewtrials.models.fit import Fit

SQUARE = np.array([[1.0, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]])
PULLED = np.array([0, 0, 1, 1, 1, 2, 3])
THETA = np.array([1.0, -2, 0.5])
EVERYTHING = (-np.inf, np.inf)


def fits(noise, sigma):
    """One fit for each row of noise, on the pulls PULLED."""
    return [
        least_squares(SQUARE, Tally.of(PULLED, SQUARE[PULLED] @ THETA + row, 4), sigma=sigma) for row in noise
    ]


def misses(estimates, x, delta):
    low, high = np.transpose([estimate.interval(x, delta) for estimate in estimates])
    return np.mean((x @ THETA < low) | (high < x @ THETA))


@given(st.integers(0, 1000), st.integers(1, 5))
def test_a_tally_gives_the_fit_of_its_rows(seed, features):
    rng = np.random.default_rng(seed)
    arms, rewards = rng.standard_normal((8, features)), rng.standard_normal(30)
    pulled = np.concatenate([np.arange(6), rng.integers(7, size=24)])
    theta, (residual,), *_ = np.linalg.lstsq(arms[pulled], rewards)
    estimate = least_squares(arms, Tally.of(pulled, rewards, 8))
    assert_allclose(estimate.theta, theta, atol=1e-10)
    variance = residual / (30 - features)
    assert_allclose(estimate.covariance, variance * np.linalg.inv(arms[pulled].T @ arms[pulled]), atol=1e-10)


def test_estimates_scatter_as_the_covariance_says_and_student_intervals_miss_at_delta():
    estimates = fits(2 * np.random.default_rng(0).standard_normal((1000, 7)), None)
    errors = np.array([estimate.theta for estimate in estimates]) - THETA
    covariance = 4 * np.linalg.inv(SQUARE[PULLED].T @ SQUARE[PULLED])
    assert_allclose(fits(np.zeros((1, 7)), 2)[0].covariance, covariance)
    assert_allclose(errors.T @ errors / 1000, covariance, atol=0.3)
    assert (errors**2).sum(axis=1).mean() == pytest.approx(np.trace(covariance), rel=0.1)
    # With the normal quantile in place of Student's on 4 degrees of freedom, 0.18 would miss.
    assert 0.07 < misses(estimates, SQUARE[3], 0.1) < 0.13


def test_the_tail_bound_covers_noise_that_is_not_gaussian():
    """All 128 patterns of +-1 noise, so that each share of misses is exact."""
    estimates = fits(1 - 2 * (np.arange(128)[:, None] >> np.arange(7) & 1), 1)
    shares = {delta: misses(estimates, SQUARE[3], delta) for delta in (0.9, 0.5, 0.2, 0.05)}
    assert all(share <= delta for delta, share in shares.items())
    assert shares[0.5] > 0


def test_interval_by_hand():
    estimate = least_squares([[1.0]], Tally([16], [3], [0]), sigma=2)
    width = 2 * np.sqrt(2 / 16 * np.log(40))
    assert estimate.interval([1], 0.05) == pytest.approx((3 - width, 3 + width))
    assert_allclose(estimate.interval([[1], [0]]), [[3 - width, 0], [3 + width, 0]])


@pytest.mark.parametrize("units", [[1, 1, 1], [1, 1e8, 1e-9], [1e-9, 1e-9, 1e9]])
@pytest.mark.parametrize("sigma", [0, 1, None])
def test_a_direction_never_measured_has_no_finite_interval(units, sigma):
    arms = SQUARE * units
    estimate = least_squares(arms, Tally([5, 5, 0, 0], [1, 3, 0, 0], [4, 4, 0, 0]), sigma=sigma)
    assert estimate.interval(arms[2]) == estimate.interval(arms[3]) == EVERYTHING
    assert np.mean(estimate.interval(arms[3] - arms[2])) == pytest.approx(2)
    assert np.isinf(estimate.covariance).tolist() == np.diag([False, False, True]).tolist()


def test_a_rounded_zero_measures_nothing():
    angles = np.pi * np.array([0, 0.5, 1])
    arms = np.column_stack([np.cos(angles), np.sin(angles)])
    across = least_squares(arms, Tally([1, 0, 1], [1, 0, -3], [0, 0, 0]), sigma=0)
    assert (across.interval([1, 0]), across.interval([0, 1])) == (pytest.approx((2, 2)), EVERYTHING)
    assert least_squares(arms, Tally([0, 1, 0], [0, 5, 0], [0, 0, 0]), sigma=0).interval([0, 1]) == (5, 5)


def test_an_intercept_beside_all_dummies_leaves_contrasts_estimable():
    estimate = least_squares([[1, 1, 0], [1, 0, 1]], Tally([4, 4], [1, 3], [3, 3]))
    plain = least_squares(np.eye(2), Tally([4, 4], [1, 3], [3, 3]))
    assert estimate.interval([0, -1, 1]) == pytest.approx(plain.interval([-1, 1]))
    assert estimate.interval([0, 1, 0]) == EVERYTHING
    assert (estimate.rank, estimate.degrees_of_freedom) == (2, 6)


@pytest.mark.parametrize("tally", [Tally.empty(2), Tally([1, 1], [1, 2], [0, 0])])
def test_without_a_spare_outcome_the_noise_is_unknown(tally):
    estimate = least_squares(np.eye(2), tally)
    assert estimate.interval([1, 0]) == EVERYTHING
    assert estimate.interval([0, 0]) == (0, 0)
    assert_allclose(estimate.theta, tally.means)


def test_a_shift_of_1e9_moves_only_the_intercept():
    noise = np.random.default_rng(0).standard_normal(7)
    plain, shifted = fits([noise, noise + 1e9], None)
    assert_allclose(shifted.theta - [1e9, 0, 0], plain.theta, atol=5e-7)
    assert_allclose(shifted.covariance, plain.covariance, rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_one_pull_beside_1e12_matches_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    arms, counts = rng.standard_normal((6, 4)), rng.permutation([1, 1, 3, 10**6, 10**12, 10**12])
    means = arms @ rng.standard_normal(4) + rng.standard_normal(6) / np.sqrt(counts)
    exact = np.vectorize(Fraction, otypes=[object])
    weighted = exact(arms).T * counts.astype(object)
    system = np.hstack([weighted @ exact(arms), (weighted @ exact(means))[:, None], exact(arms).T])
    for pivot in range(4):
        row = system[pivot] / system[pivot, pivot]
        system -= np.outer(system[:, pivot], row)
        system[pivot] = row
    fit = Fit.of(arms, Tally(counts, means, np.zeros(6)))
    assert_allclose(fit.theta, system[:, 4].astype(float), atol=1e-10)
    assert_allclose(fit.variances(arms), np.diag(exact(arms) @ system[:, 5:]).astype(float), rtol=1e-8)


def test_huge_counts_and_a_huge_shift_together():
    fit = Fit.of(SQUARE, Tally([10**12, 1, 1, 10**12], SQUARE @ [1e9, 1, 2], np.zeros(4)))
    assert_allclose(fit.theta - [1e9, 1, 2], 0, atol=5e-7)


def test_weights_count_as_precisions():
    fit = Fit.of(np.ones((2, 1)), Tally([2, 2], [0, 4], [1, 1]), np.array([3.0, 1.0]))
    assert (fit.theta[0], fit.variances(np.ones((1, 1)))[0], fit.residual) == pytest.approx((1, 1 / 8, 28))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: least_squares([[1, np.nan]], Tally.empty(1)), "row 0, column 1"),
        (lambda: least_squares(SQUARE, Tally.empty(3)), "covers 3 arms"),
        (lambda: least_squares(SQUARE, [1, 2, 3, 4]), "Expected a Tally"),
        (lambda: least_squares(SQUARE, Tally.empty(4), sigma=-1), "sigma must be at least 0"),
        (lambda: least_squares(SQUARE, Tally.empty(4)).interval([1, 0]), "x has 2 values"),
        (lambda: least_squares(SQUARE, Tally.empty(4)).interval(THETA, 1), "delta must lie"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()

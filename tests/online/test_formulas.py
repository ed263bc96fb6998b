"""The textbook forms, against formulas that share no code with the policies."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, ndtri

import fewtrials as ft
from fewtrials.online.clicks import mode_after
from tests.online.worlds import KINDS, MODES, N_ARMS, World, serve

ARMS = np.random.default_rng(0).standard_normal((12, 3))


def rows_of(world, t):
    """Each arm's features, with a block of columns for each where they have their own parameters."""
    if world.mode == "context":
        return np.kron(np.eye(N_ARMS), world.offer(t)["context"])
    return World("changing").offer(0 if world.mode == "fixed" else t)["features"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rule", [{"width": 1.5}, {"width": 0}, {"delta": 0.1, "norm": 2}])
def test_linucb_plays_the_largest_upper_bound(mode, rule):
    world, sigma, ridge = World(mode, noise=2), 2.0, 3.0
    policy = world.policy(ft.LinUCB, sigma=sigma, prior=(0, sigma**2 / ridge), **rule)
    size, groups = rows_of(world, 0).shape[1], N_ARMS if mode == "context" else 1
    gram, moment = ridge * np.eye(size), np.zeros(size)
    for t in range(150):
        rows, width = rows_of(world, t), sigma * rule.get("width", 0)
        if "delta" in rule:
            volumes = np.array([np.linalg.det(gram[i : i + 3, i : i + 3] / ridge) for i in range(0, size, 3)])
            width = sigma * np.sqrt(2 * np.log(np.sqrt(volumes) * groups / 0.1)) + np.sqrt(ridge) * 2
        inverse = np.linalg.inv(gram)
        bounds = rows @ inverse @ moment + width * np.sqrt(np.diag(rows @ inverse @ rows.T))
        (arm,) = world.play(policy, [t])
        assert bounds[arm] > bounds.max() - 1e-5
        gram, moment = gram + np.outer(rows[arm], rows[arm]), moment + rows[arm] * world.reward(t, arm)


@pytest.mark.parametrize("half_life", [None, 300])
def test_the_posterior_under_a_stated_prior(half_life):
    rng = np.random.default_rng(1)
    mean, covariance = np.array([1.0, -2, 0.5]), np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 4]])
    policy = ft.Thompson(sigma=3, prior=(mean, covariance), half_life=half_life, rng=0)
    np.testing.assert_allclose(policy.predict(ARMS), ARMS @ mean)
    rows, rewards = rng.standard_normal((1500, 3)), rng.standard_normal(1500)
    policy.inform(rewards[:200], features=rows[:200])
    for row, reward in zip(rows[200:], rewards[200:], strict=True):
        policy.update(policy.choose([row]), reward)
    weights = 0.5 ** (np.arange(1500)[::-1] / (half_life or np.inf)) / 9
    expected = np.linalg.inv(np.linalg.inv(covariance) + rows.T * weights @ rows)
    belief = policy.estimate()
    np.testing.assert_allclose(belief.covariance, expected)
    np.testing.assert_allclose(
        belief.theta, expected @ (np.linalg.solve(covariance, mean) + rows.T * weights @ rewards)
    )
    assert (belief.intercept, belief.sigma) == (0, 3)


@pytest.mark.parametrize("mode", ["fixed", "changing", "context"])
def test_a_thompson_batch_takes_a_fresh_draw_for_each_choice(mode):
    # After 3 rewards each, both arms' posteriors have variance 1/4, and they are this far apart:
    gap = ndtri(0.75) * np.sqrt(2 / 4)
    rewards, arms, options = (
        [gap * 4 / 3] * 3 + [0] * 3,
        [0, 0, 0, 1, 1, 1],
        {"sigma": 1, "prior": (0, 1), "rng": 0},
    )
    if mode == "context":
        policy = ft.Thompson(n_arms=2, **options)
        policy.inform(rewards, arms=arms, contexts=np.ones((6, 1)))
        offer, batch = {"context": [1]}, policy.choose_many(contexts=np.ones((4000, 1)))
    else:
        policy = ft.Thompson(np.eye(2), **options)
        policy.inform(rewards, arms=arms)
        offer = {} if mode == "fixed" else {"features": np.eye(2)}
        batch = policy.choose_many(4000, **offer)
    assert np.sum(batch.arms == 0) == pytest.approx(3000, abs=90)
    assert sum(policy.choose(**offer).arm == 0 for _ in range(4000)) == pytest.approx(3000, abs=90)
    assert policy.probabilities(**offer)[0] == pytest.approx(0.75, abs=0.015)


def test_thompson_explores_less_as_rewards_grow():
    policy, shares = ft.Thompson(np.eye(2), rng=0), []
    for count in (10, 100, 1000):
        policy.inform(np.tile([1.2, -0.8, 1, -1], count), arms=np.tile([0, 0, 1, 1], count))
        shares.append(policy.probabilities()[1])
    assert shares[0] > 0.2 > 0.05 > shares[1] > shares[2]


@pytest.mark.parametrize("options", [{}, {"sigma": 1, "prior": (0, 1e12)}])
def test_a_million_rewards_on_nearly_collinear_arms_match_one_batch_fit(options):
    rng = np.random.default_rng(0)
    arms = 1 + 1e-5 * rng.standard_normal((6, 3))
    pulled = rng.integers(6, size=10**6)
    rewards = arms[pulled] @ [1e5, -2e5, 1e5] + rng.standard_normal(10**6)
    policy = ft.LinUCB(arms, **options)
    for start in range(0, 10**6, 70_000):
        count = 70_000 - 300
        policy.inform(rewards[start : start + count], arms=pulled[start : start + count])
        for t in range(start + count, min(start + 70_000, 10**6)):
            policy.update(policy.choose(available=[pulled[t]]), rewards[t])
    design = arms if options else np.column_stack([np.ones(6), arms - 1])
    fitted = design @ np.linalg.lstsq(design[pulled], rewards)[0]
    assert policy.samples == 10**6
    np.testing.assert_allclose(policy.predict(), fitted, atol=1e-4)


def test_quick_updates_do_not_drift_on_nearly_collinear_arms():
    rng = np.random.default_rng(0)
    arms = 1 + 1e-7 * rng.standard_normal((6, 3))
    policy = ft.LinUCB(arms, sigma=1, prior=(0, 1e14))
    policy.inform(np.zeros(100_000), arms=np.zeros(100_000))  # which puts the next refit 25,000 rewards away
    serve(policy, lambda arm: arm + rng.standard_normal(), 15_000)
    np.testing.assert_allclose(policy.predict(), arms @ policy.estimate().theta, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_noise_and_the_intercept_are_learned(kind):
    rng = np.random.default_rng(0)
    pulled = rng.integers(12, size=5000)
    policy = kind(ARMS)
    policy.inform(40 + ARMS[pulled] @ [1, 0, -2] + 3 * rng.standard_normal(5000), arms=pulled)
    belief = policy.estimate()
    assert (belief.sigma, belief.intercept) == pytest.approx((3, 40), abs=0.15)
    np.testing.assert_allclose(belief.theta, [1, 0, -2], atol=0.2)


@pytest.mark.parametrize(("count", "tolerance"), [(300, 1e-4), (30_000, 0.01)])
def test_the_logistic_posterior_is_laplaces(count, tolerance):
    """Exactly while all rows are kept, and closely once the older ones are folded."""
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.ones(count), rng.standard_normal((count, 2))])
    clicks = rng.random(count) < expit(rows @ [-3, 1, 0])
    policy = ft.Thompson(model="logistic", prior=(0.5, 4))
    for part in np.array_split(np.arange(count), 3):
        policy.inform(clicks[part], features=rows[part])

    def loss(theta):
        return np.logaddexp(0, rows @ theta).sum() - clicks @ rows @ theta + np.sum((theta - 0.5) ** 2) / 8

    mode = minimize(loss, np.zeros(3)).x
    curvature = rows.T * (expit(rows @ mode) * expit(-rows @ mode)) @ rows + np.eye(3) / 4
    np.testing.assert_allclose(policy.estimate().theta, mode, atol=tolerance)
    np.testing.assert_allclose(policy.estimate().covariance @ curvature, np.eye(3), atol=10 * tolerance)
    np.testing.assert_allclose(policy.predict(rows[:5]), expit(rows[:5] @ mode), atol=tolerance)


@pytest.mark.parametrize("mean", [-100, -8, 0, 3])
@pytest.mark.parametrize("variance", [0, 0.1, 25, 1e6])
@pytest.mark.parametrize("reward", [0, 0.3, 1])
def test_one_click_moves_the_log_odds_to_their_mode(mean, variance, reward):
    odds = mean + variance * mode_after(mean, variance, reward)[0]
    assert reward - expit(odds - 0.01) >= (odds - 0.01 - mean) / (variance + 1e-300)
    assert reward - expit(odds + 0.01) <= (odds + 0.01 - mean) / (variance + 1e-300)


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_features_a_stated_prior_is_on_each_arms_mean(kind):
    policy = kind(n_arms=3, sigma=1, prior=(2, 1))
    policy.inform([4, 0, 1], arms=[0, 1, 1])
    np.testing.assert_allclose(policy.predict(), [3, 1, 2])


def test_one_click_is_absorbed_even_where_floats_cannot_hold_its_mode():
    assert np.isfinite(mode_after(1e15, 1e40, 0.0)).all()

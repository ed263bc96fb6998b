"""Probabilities are the true chances of the choices made, floor included."""

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtri

import fewtrials as ft
from fewtrials.online.chances import chances_of_largest
from tests.online.test_conformance import batch, trained
from tests.online.worlds import KINDS, MODES, N_ARMS


@pytest.mark.parametrize(("n_arms", "spread"), [(2, 0.3), (10, 0.3), (10, 2), (4, 6), (80, 1)])
def test_the_chances_of_being_largest_match_an_integral_over_each_arms_own_quantiles(n_arms, spread):
    rng = np.random.default_rng(0)
    sds = np.exp(spread * rng.uniform(-1, 1, (6, n_arms)))
    means = 1e3 + sds * rng.standard_normal(sds.shape)
    quantiles = ndtri((np.arange(4000) + 0.5) / 4000)[:, None]
    for found, mean, sd in zip(chances_of_largest(means, sds, None), means, sds, strict=True):
        for arm in np.argsort(-found)[:4]:
            others = np.arange(n_arms) != arm
            below = log_ndtr((mean[arm] + sd[arm] * quantiles - mean[others]) / sd[others]).sum(axis=1)
            assert found[arm] == pytest.approx(np.exp(below).mean(), abs=0.002)


def test_arms_that_are_known_exactly():
    means, sds = np.array([[0, 1, 1.0], [0, 0, -9]]), np.array([[0, 0, 0.0], [0, 1, 0]])
    np.testing.assert_allclose(chances_of_largest(means, sds, None), [[0, 1, 0], [0.5, 0.5, 0]], atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("steps", [0, 14])
@pytest.mark.parametrize("together", [False, True])
def test_inverse_probabilities_count_each_available_arm_once(kind, mode, steps, together):
    world, policy = trained(kind, mode, steps, floor=0.1)
    given = {"available": [0, 1, 3, 4], "probability": True}
    if together:
        choices = list(batch(policy, world, 20, 20_000, **given))
    else:
        choices = [policy.choose(**world.offer(20), **given) for _ in range(300)]
    _, arms, chances = map(np.array, zip(*choices, strict=True))
    assert chances.min() >= 0.1 - 1e-12
    counts = np.bincount(arms, 1 / chances, N_ARMS) / len(arms)
    np.testing.assert_allclose(counts, [1, 1, 0, 1, 1], atol=4 * np.sqrt(9 / len(arms)))


def test_a_batch_of_contexts_gives_the_chances_that_each_would_alone():
    world, policy = trained(ft.Thompson, "context", 20, floor=0.02)
    contexts = np.array([world.offer(t)["context"] for t in range(30)])
    singly = np.array([policy.probabilities(context=context) for context in contexts])
    np.testing.assert_allclose(policy.probabilities(contexts=contexts), singly, atol=1e-4)
    choices = policy.choose_many(contexts=contexts, probability=True)
    np.testing.assert_allclose(choices.probabilities, singly[np.arange(30), choices.arms], atol=1e-4)
    assert choices[3:][0].probability == choices.probabilities[3]


def test_a_floor_that_the_arms_cannot_all_have_is_refused():
    for call in (
        lambda: ft.Thompson(["a", "b", "c"], floor=0.4),
        lambda: ft.Thompson(["a", "b"], floor=0.4).add_arms(["c"]),
        lambda: ft.Thompson(floor=0.4).choose(np.eye(3)),
    ):
        with pytest.raises(ValueError, match="at most 1/3"):
            call()


def test_the_chances_of_arms_crossed_with_a_context_are_how_often_they_are_chosen():
    rng = np.random.default_rng(0)
    policy = ft.Thompson(rng.normal(size=(6, 2)), sigma=1, prior=(0, 1), rng=0)
    contexts = {"x": rng.normal(size=20), "day": rng.choice(["mon", "tue"], 20)}
    policy.inform(rng.normal(size=20), arms=rng.integers(6, size=20), contexts=contexts)
    context = {"x": 1.5, "day": "tue"}
    chosen = np.bincount(policy.choose_many(contexts=[context] * 5000).arms, minlength=6) / 5000
    assert np.sort(chosen)[-3] > 0.05
    assert policy.probabilities(context=context) == pytest.approx(chosen, abs=0.025)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_many_contexts_of_categories_give_the_chances_that_a_few_would(offset):
    rng, policy = np.random.default_rng(0), ft.Thompson(["a", "b", "c"], rng=0)
    contexts = [
        {"city": f"c{row % 60}", "time": offset + rng.random(), "visits": row % 3} for row in range(600)
    ]
    policy.inform(rng.random(600), arms=rng.choice(policy.arms, 600), contexts=contexts)
    few = np.vstack([policy.probabilities(contexts=contexts[row : row + 50]) for row in range(0, 600, 50)])
    np.testing.assert_allclose(policy.probabilities(contexts=contexts), few, atol=1e-4)

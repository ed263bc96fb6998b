"""Arms that come and go, awkward rewards, and options that are refused."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewtrials as ft
from benchmarks.online_separable import mistakes, rules
from tests.online.worlds import KINDS, serve

both = pytest.mark.parametrize("kind", KINDS)


def noisy(means, sd=1.0):
    rng = np.random.default_rng(0)
    return lambda arm: means[arm] + sd * rng.standard_normal()


@both
@pytest.mark.parametrize("sd", [0, 1])
@pytest.mark.parametrize("own", [False, True])
def test_an_added_arm_is_tried_and_can_win(kind, own, sd):
    policy = kind(n_arms=3, rng=0) if own else kind(np.eye(4)[:3], rng=0)
    reward = noisy([0, 1, 0.5, 3], sd)
    serve(policy, reward, 500)
    assert policy.add_arms(1 if own else [[0, 0, 0, 1]]).tolist() == [3]
    assert np.mean(serve(policy, reward, 200) == 3) > 0.7


@both
@pytest.mark.parametrize("own", [False, True])
def test_a_removed_arm_is_not_chosen_but_its_late_reward_counts(kind, own):
    policy = kind(n_arms=3, rng=0) if own else kind(np.eye(3), rng=0)
    reward = noisy([0, 3, 1])
    serve(policy, reward, 50)
    late, before = policy.choose(available=[1]), policy.predict()[1]
    policy.remove_arms(1)
    policy.update(late, 50.0)
    assert policy.predict()[1] > before + 0.5
    assert set(serve(kind.from_dict(policy.to_dict()), reward, 50)) <= {0, 2}
    with pytest.raises(ValueError, match="No arm is available"):
        policy.choose(available=[1])


@both
def test_a_policy_may_start_with_nothing(kind):
    for policy in (kind(rng=0), kind(2, rng=0)):
        with pytest.raises(ValueError, match="pass features"):
            policy.choose()
        policy.add_arms(np.eye(2))
        assert np.mean(serve(policy, noisy([0, 2]), 100)) > 0.8
        assert policy.choose([[1, 0], [1, 0], [0, 1]]).arm == 2
        with pytest.raises(ValueError, match="3 columns, but needs 2"):
            policy.choose(np.eye(3))


@both
@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("arms", [[[1.0]], [[0.0, 0.0]], np.ones((3, 2)), [[0, 0], [1, 1]], np.eye(30)[:2]])
def test_degenerate_arms_give_the_mean_reward(kind, model, arms):
    policy, rng = kind(arms, model=model, rng=0), np.random.default_rng(0)
    chosen = serve(policy, lambda _: float(rng.random() < 0.3), 300)
    assert policy.predict()[np.bincount(chosen).argmax()] == pytest.approx(0.3, abs=0.1)


@both
@pytest.mark.parametrize("options", [{}, {"model": "logistic"}])
@pytest.mark.parametrize("own", [False, True])
def test_rare_clicks(kind, own, options):
    policy = kind(n_arms=2, rng=0, **options) if own else kind(np.eye(2), rng=0, **options)
    rng = np.random.default_rng(0)
    for _ in range(30):
        choices = policy.choose_many(200)
        policy.update_many(choices, rng.random(200) < np.array([0.02, 0.06])[choices.arms])
    assert choices.arms.mean() > 0.9


@both
def test_a_sure_thing_does_not_hide_a_better_gamble_that_began_badly(kind):
    policy, rng = kind(np.eye(2), rng=0), np.random.default_rng(0)
    policy.inform([0.5] * 6 + [0] * 3, arms=[0] * 6 + [1] * 3)
    assert serve(policy, lambda arm: float(rng.random() < 0.7) if arm else 0.5, 1500)[-300:].mean() > 0.9


@both
def test_a_known_tiny_noise_leaves_untried_arms_in_doubt(kind):
    means = np.random.default_rng(1).permutation(12) / 12
    assert serve(kind(np.eye(12), sigma=1e-9, rng=0), means.__getitem__, 300)[-1] == means.argmax()


def test_linucb_spreads_choices_whose_rewards_are_still_out():
    policy = ft.LinUCB(np.eye(4), rng=0)
    policy.inform(np.tile([1, -1, 1.1, -1, 1.2, -1, -30, -32], 2), arms=np.tile(np.repeat(range(4), 2), 2))
    batch = policy.choose_many(60).arms
    assert np.bincount(batch)[:3].min() > 8
    assert np.mean(batch == 3) < 0.1


@both
def test_threads_may_share_a_policy(kind):
    policy, interval = kind(np.eye(3), sigma=1, prior=(0, 1e6)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: serve(policy, lambda arm: 1.0, 400), range(3)))
    finally:
        sys.setswitchinterval(interval)
    assert (policy.samples, policy.pending) == (1200, 0)


@given(st.integers(1, 150), st.lists(st.tuples(st.integers(1, 90), st.integers(0, 10**6)), max_size=25))
def test_exactly_the_latest_unrewarded_choices_are_open(expiry, script):
    policy, made, rewarded = ft.Thompson(np.eye(3), expiry=expiry, rng=0), [], set()
    for size, pick in script:
        made += policy.choose_many(min(size, expiry)) if pick % 2 else [policy.choose() for _ in range(size)]
        policy = ft.Thompson.from_dict(policy.to_dict()) if pick % 7 == 0 else policy
        for index in (pick % len(made), len(made) - 1 - pick % 3 % len(made)):
            if index in rewarded or index < len(made) - expiry:
                with pytest.raises(ValueError, match="expired" if index < len(made) - expiry else "already"):
                    policy.update(made[index], 0.0)
            else:
                policy.update(made[index], 0.0)
                rewarded.add(index)
        assert policy.pending == len(set(range(len(made))[-expiry:]) - rewarded)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms": [[1, np.nan]]}, "row 0, column 1"),
        ({"arms": [1, 2]}, "names as text.*2-D"),
        ({"arms": np.eye(2), "n_arms": 2}, "either arms"),
        ({"arms": 5000}, "past the limit"),
        ({"arms": 100, "n_arms": 10_000}, "past the limit"),
        ({"arms": 2, "prior": ([0, 0, 0], 1)}, "prior is for 3"),
        ({"prior": 1}, "pair"),
        ({"prior": (0, 0)}, "positive"),
        ({"prior": (0, [[1, 2], [2, 1]])}, "positive definite"),
        ({"prior": (0, [[1, 0.5], [0, 1]])}, "symmetric"),
        ({"prior": ([0, 0], np.eye(3))}, "shape"),
        ({"sigma": 0}, "leave it out"),
        ({"sigma": 1, "model": "logistic"}, "leave sigma out"),
        ({"model": "poisson"}, "linear, logistic"),
        ({"half_life": 1}, "at least 10"),
        ({"expiry": 0}, "at least 1"),
        ({"width": -1}, "at least 0"),
        ({"delta": 0.05}, "needs all of"),
        ({"delta": 0.05, "norm": 1, "sigma": 1, "prior": (0, 1), "width": 1}, "neither"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ft.LinUCB(**options)


def test_calls_that_do_not_fit_the_mode_name_the_right_one():
    shared, own = ft.LinUCB(np.eye(2), model="logistic"), ft.LinUCB(3, n_arms=2)
    for message, call in [
        ("n_arms=", lambda: shared.choose(context=[1, 2])),
        ("n_arms=", lambda: shared.choose_many(contexts=[[1, 2]])),
        ("from 0 to 1", lambda: shared.update(shared.choose(), 2)),
        ("context of 3", own.choose),
        ("leave n and features out", lambda: own.choose_many(2, contexts=np.ones((2, 3)))),
        ("no arms of its own", lambda: ft.LinUCB(2).remove_arms([0])),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_one_arm_is_added_as_a_bare_row():
    policy = ft.LinUCB(np.eye(2), sigma=1, prior=([1, 2], 1))
    assert policy.add_arms([3, 4]).tolist() == [2]
    assert policy.predict() == pytest.approx([1, 2, 11])


@both
def test_the_logistic_model_explores_no_longer_than_the_linear_one_where_the_context_tells_all(kind):
    linear, logistic = (
        sum(mistakes(kind, model, rules, seed) for seed in (0, 1)) for model in ("linear", "logistic")
    )
    assert logistic < 1.7 * linear


def test_a_fit_goes_on_where_the_quicker_svd_fails(monkeypatch):
    def fitted():
        policy, rows = ft.LinUCB(n_arms=2), np.random.default_rng(0).standard_normal((50, 4))
        policy.inform(rows[:, 0] + rows[:, 1], arms=np.arange(50) % 2, contexts=rows[:, 1:])
        return policy.estimate().theta

    def failing(_):
        raise np.linalg.LinAlgError

    expected = fitted()
    monkeypatch.setattr(np.linalg, "svd", failing)
    np.testing.assert_allclose(fitted(), expected)


def test_flags_by_name_are_read_by_name():
    policy, flags = ft.Thompson(["a", "b", "c"], rng=0), {"c": True, "b": False, "a": False}
    for available in (flags, pd.Series(flags), pd.Series([False, False, True]), pd.Series(["c"], ["row"])):
        assert policy.probabilities(available=available).tolist() == [0, 0, 1]
    rows = [flags, {"c": False, "b": True, "a": False}] * 10
    for available in (rows, pd.DataFrame(rows), [{"c"}, {"b"}] * 10):
        assert list(policy.choose_many(contexts=[{"x": 1}] * 20, available=available).arms) == ["c", "b"] * 10
    with pytest.raises(ft.InputError, match="each need True or False"):
        policy.choose(context={}, available={"a": 0, "c": 1})

"""What holds for both policies in all three modes."""

import copy
import json

import numpy as np
import pytest

import fewtrials as ft
from tests.online.worlds import KINDS, MODES, N_ARMS, World, assert_same_belief

pytestmark = [pytest.mark.parametrize("kind", KINDS), pytest.mark.parametrize("mode", MODES)]
TEXTBOOK = {"sigma": 1, "prior": (0, 1)}


def trained(kind, mode, steps=60, **options):
    world = World(mode)
    policy = world.policy(kind, **options)
    world.play(policy, range(steps))
    return world, policy


@pytest.mark.parametrize("options", [{}, {"sigma": 0.5}, {"prior": (0, 1)}, TEXTBOOK, {"half_life": 100}])
def test_it_learns(kind, mode, options):
    world, policy = trained(kind, mode, 200, **options)
    steps = range(200, 300)
    assert world.regret(steps, world.play(policy, steps)) < 0.1
    assert policy.samples == 300


def test_a_logistic_model_learns_from_clicks(kind, mode):
    world = World(mode, noise=1.7)
    arms = world.play(world.policy(kind, model="logistic"), range(600), lambda reward: reward > 1)
    assert world.regret(range(400, 600), arms[400:]) < 0.25


def test_the_rewards_units_change_no_choice(kind, mode):
    world = World(mode, noise=2)
    runs = [
        world.play(world.policy(kind), range(300), shown)
        for shown in (lambda y: y, lambda y: 1000 * y, lambda y: y + 1e6, lambda y: 1e-30 * y)
    ]
    assert len(set(runs[0][20:])) > 1
    assert runs[1:] == runs[:-1]


def test_the_features_units_change_no_choice(kind, mode):
    plain, odd = World(mode, noise=2), World(mode, noise=2, units=([1e-6, 1, 1e6], [5, -1e4, 0]))
    assert plain.play(plain.policy(kind), range(300)) == odd.play(odd.policy(kind), range(300))


@pytest.mark.parametrize("together", [False, True])
def test_late_shuffled_rewards_are_credited_to_their_own_choices(kind, mode, together):
    world = World(mode)
    policy, reference = world.policy(kind, **TEXTBOOK), world.policy(kind, **TEXTBOOK)
    choices = [policy.choose(**world.offer(t), available=[t % N_ARMS, 0]) for t in range(200)]
    order = np.random.default_rng(0).permutation(200)
    late = [json.loads(json.dumps(choices[t])) for t in order]
    rewards = [world.reward(t, choices[t].arm) for t in order]
    assert policy.pending == 200
    if together:
        policy.update_many(late, rewards)
    else:
        for choice, reward in zip(late, rewards, strict=True):
            policy.update(choice, reward)
    reference.inform(**world.past(range(200), [choice.arm for choice in choices]))
    assert policy.pending == 0
    assert_same_belief(policy, reference)
    np.testing.assert_allclose(policy.predict(**world.offer(0)), reference.predict(**world.offer(0)))


def test_an_expired_choice_is_refused_by_its_limit(kind, mode):
    world, policy = trained(kind, mode, expiry=70)
    choices = [policy.choose(**world.offer(t)) for t in range(300)]
    assert policy.pending == 70
    with pytest.raises(ValueError, match=r"expired.*expiry=70"):
        policy.update(choices[-71], 1.0)
    policy.update(choices[-70], 1.0)
    assert policy.samples == 61


def test_a_refused_call_changes_nothing(kind, mode):
    world, policy = trained(kind, mode)
    done, waiting = policy.choose(**world.offer(0)), policy.choose(**world.offer(1))
    policy.update(done, 1.0)
    foreign = policy.spawn(1).choose(**world.offer(0))
    bad_offer = {"context": [0, np.nan, 0]} if mode == "context" else {"features": [[0, np.nan, 0]]}
    before = policy.to_dict()
    for message, call in [
        ("finite", lambda: policy.update(waiting, np.nan)),
        ("finite", lambda: policy.update(waiting, "1")),
        ("limit", lambda: policy.update(waiting, 1e200)),
        ("already", lambda: policy.update(done, 1.0)),
        ("not made by", lambda: policy.update(foreign, 1.0)),
        ("was of arm", lambda: policy.update(waiting._replace(arm=waiting.arm + 1), 1.0)),
        ("takes the Choice", lambda: policy.update(waiting.arm, 1.0)),
        ("already", lambda: policy.update_many([waiting, done], [1, 1])),
        ("twice", lambda: policy.update_many([waiting, waiting], [1, 1])),
        ("finite", lambda: policy.update_many([waiting], [np.inf])),
        ("needs 1", lambda: policy.update_many([waiting], [1, 2])),
        ("finite", lambda: policy.choose(**bad_offer)),
        ("No arm is available", lambda: policy.choose(**world.offer(0), available=[])),
        ("numbered 0 to 4", lambda: policy.choose(**world.offer(0), available=[5])),
        ("True and False", lambda: policy.choose(**world.offer(0), available=[0, 1, 1, 0, 1])),
        ("Say what each reward", lambda: policy.inform([1.0])),
        ("exactly one", lambda: policy.inform(**{**world.past([0, 1], [0, 1]), "rewards": [1.0]})),
        ("expiry", lambda: policy.choose_many(10**6)),
    ]:
        with pytest.raises(ft.FewtrialsError, match=message) as caught:
            call()
        assert isinstance(caught.value, ValueError)
        assert policy.to_dict() == before


@pytest.mark.parametrize("steps", [0, 100])
def test_an_arm_that_is_not_available_is_not_chosen(kind, mode, steps):
    world, policy = trained(kind, mode, steps)
    for t in range(40):
        mask = world.means(t) < world.means(t).max()
        for available in (mask, mask.tolist(), np.flatnonzero(mask), set(np.flatnonzero(mask))):
            assert mask[policy.choose(**world.offer(t), available=available).arm]
    assert mask[batch(policy, world, 39, 50, available=mask).arms].all()
    assert policy.probabilities(**world.offer(39), available=mask)[~mask] == 0


def batch(policy, world, t, size, **more):
    if world.mode == "context":
        return policy.choose_many(contexts=np.tile(world.offer(t)["context"], (size, 1)), **more)
    return policy.choose_many(size, **world.offer(t), **more)


def test_batches_learn(kind, mode):
    world = World(mode)
    policy, steps, arms = world.policy(kind), [], []
    for t in range(80):
        choices = batch(policy, world, t, 4)
        policy.update_many(
            choices, [world.reward(t, choice.arm) + i / 10 for i, choice in enumerate(choices)]
        )
        steps, arms = steps + [t] * 4, arms + choices.arms.tolist()
    assert (policy.samples, policy.pending) == (320, 0)
    assert world.regret(steps[200:], arms[200:]) < 0.15


def test_part_of_a_batch_can_be_rewarded(kind, mode):
    world, policy = trained(kind, mode)
    choices = batch(policy, world, 0, 200)
    policy.update(choices[7], 1.0)
    policy.update_many(choices[100:], np.zeros(100))
    assert (policy.samples, policy.pending) == (161, 99)


@pytest.mark.parametrize("steps", [3, 12])
def test_probabilities_match_the_choices_and_change_none(kind, mode, steps):
    world, policy = trained(kind, mode, steps)
    twin = copy.deepcopy(policy)
    chances = policy.probabilities(**world.offer(20))
    arms = [policy.spawn(seed).choose(**world.offer(20)).arm for seed in range(40)]
    np.testing.assert_allclose(np.bincount(arms, minlength=N_ARMS) / 40, chances, atol=0.2)
    choice = policy.choose(**world.offer(20), probability=True)
    assert choice.probability == pytest.approx(chances[choice.arm], abs=0.06)
    assert choice.arm == twin.choose(**world.offer(20)).arm
    assert world.play(policy, range(50)) == world.play(twin, range(50))


@pytest.mark.parametrize("options", [{}, TEXTBOOK, {"half_life": 200}, {"model": "logistic"}])
@pytest.mark.parametrize("steps", [0, 50])
def test_a_restored_policy_goes_on_with_the_same_choices(kind, mode, options, steps):
    world = World(mode, noise=2)
    shown = (lambda y: y > 0) if "model" in options else (lambda y: y)
    saved, unsaved = world.policy(kind, **options), world.policy(kind, **options)
    late = []
    for policy in (saved, unsaved):
        world.play(policy, range(steps), shown)
        late.append([policy.choose(**world.offer(t)) for t in range(steps // 10)])
    restored = kind.from_dict(json.loads(json.dumps(saved.to_dict())))
    assert restored.to_dict() == saved.to_dict()
    runs = []
    for policy, choices in zip((restored, unsaved), late, strict=True):
        policy.update_many(choices, np.ones(len(choices)))
        runs.append(world.play(policy, range(50, 120), shown))
    assert runs[0] == runs[1]


def test_a_warm_start_needs_no_exploring(kind, mode):
    world = World(mode)
    policy = world.policy(kind)
    policy.inform(**world.past(range(500), np.arange(500) % N_ARMS))
    assert world.regret(range(30), world.play(policy, range(30))) < 0.02


def test_forgetting_follows_a_reversal(kind, mode):
    world, losses = World(mode), []
    for half_life in (None, 60):
        policy = world.policy(kind, half_life=half_life)
        old = world.past(range(1500), np.arange(1500) % N_ARMS)
        policy.inform(**{**old, "rewards": -np.array(old["rewards"])})
        losses.append(world.regret(range(300, 400), world.play(policy, range(400))[300:]))
    assert losses[1] < 0.2 < losses[0]


@pytest.mark.parametrize("shown", [lambda y: 0.1, lambda y: 1e-200 * y])
def test_equal_rewards_leave_all_arms_in_play(kind, mode, shown):
    world = World(mode)
    arms = world.play(world.policy(kind), range(300), shown)
    assert np.bincount(arms).min() > 35


def test_rewards_with_no_noise_are_learned_at_once(kind, mode):
    world = World(mode, noise=0)
    assert world.regret(range(100, 1200), world.play(world.policy(kind), range(1200))[100:]) < 0.02


def test_choices_before_any_reward_are_spread_out(kind, mode):
    world = World(mode)
    policy = world.policy(kind)
    assert np.bincount([policy.choose(**world.offer(t)).arm for t in range(300)]).min() > 35
    with pytest.raises(ft.FewtrialsError, match="no estimate yet"):
        policy.estimate()


def test_past_rows_are_copied(kind, mode):
    world = World(mode)
    policy, twin = world.policy(kind, **TEXTBOOK), world.policy(kind, **TEXTBOOK)
    past = {name: np.array(values) for name, values in world.past(range(3), [0, 1, 2]).items()}
    policy.inform(**past)
    twin.inform(**copy.deepcopy(past))
    for values in past.values():
        values[:] = 0
    assert_same_belief(policy, twin)


def test_features_are_copied_and_never_changed(kind, mode):
    world, policy = trained(kind, mode)
    twin, offer = copy.deepcopy(policy), {name: values.copy() for name, values in world.offer(0).items()}
    choice = policy.choose(**offer)
    for name, values in offer.items():
        np.testing.assert_array_equal(values, world.offer(0)[name])
        values[:] = 99
    policy.predict(**world.offer(1))
    policy.update(choice, 1.0)
    twin.update(twin.choose(**world.offer(0)), 1.0)
    assert_same_belief(policy, twin)


def test_available_is_any_collection_or_one_index(kind, mode):
    world, policy = trained(kind, mode)
    for available in (3, {3: "in stock"}.keys(), (arm for arm in [3])):
        assert policy.choose(**world.offer(0), available=available).arm == 3


def test_choices_kept_as_records_are_redeemed_singly_or_together(kind, mode):
    world, policy = trained(kind, mode)
    records = [{**policy.choose(**world.offer(0))._asdict(), "visitor": "x"} for _ in range(3)]
    policy.update(records[0], 1.0)
    policy.update_many(records[1:], [1.0, 2.0])
    assert (policy.samples, policy.pending) == (63, 0)


def test_a_prior_at_the_limit_works_and_one_past_it_is_refused(kind, mode):
    assert trained(kind, mode, sigma=1, prior=(0, 1e119))[1].samples == 60
    for prior in ((0, 1e300), (1e300, 1), (0, 1e-300), ([], 1)):
        with pytest.raises(ft.FewtrialsError, match="prior"):
            trained(kind, mode, prior=prior)

"""Arms and contexts as users hold them."""

import copy
import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fewtrials as ft
from tests.online.worlds import KINDS

ARMS = ["plain", "offer", "video"]
FEATURES = pd.DataFrame({"price": [0, 5, 9], "style": ["text", "text", "film"]}, index=ARMS)
both = pytest.mark.parametrize("kind", KINDS)
TEXTBOOK = {"sigma": 1, "prior": (0, 1), "rng": 0}


def play(policy, best, steps, rng):
    """The share of choices that were the best arm for their channel."""
    right = []
    for channel in rng.choice(list(best), steps):
        visits = None if rng.random() < 0.2 else int(rng.integers(9))
        choice = policy.choose(context={"channel": channel, "visits": visits})
        right.append(choice.arm == best[channel])
        policy.update(json.loads(json.dumps(choice)), float(rng.random() < 0.1 + 0.7 * right[-1]))
    return np.mean(right)


@both
@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("arms", [ARMS, FEATURES], ids=["names", "features"])
def test_a_new_category_is_learned_and_nothing_is_forgotten(kind, model, arms):
    policy, rng, best = (
        kind(arms, model=model, rng=0),
        np.random.default_rng(0),
        {"web": "offer", "app": "video"},
    )
    play(policy, best, 400, rng)
    before = policy.predict(context={"channel": "web", "visits": 3})
    late = policy.choose(context={"channel": "web"})
    policy.choose(context={"channel": "mail"})
    np.testing.assert_allclose(policy.predict(context={"channel": "web", "visits": 3}), before, atol=0.15)
    policy = kind.from_dict(json.loads(json.dumps(policy.to_dict())))
    policy.update(late, 1.0)
    play(policy, {"mail": "plain"}, 150, rng)
    assert play(policy, best | {"mail": "plain"}, 100, rng) > 0.8


RECORDS = [
    {"age": 30},
    {"age": 41.5, "city": "Oslo"},
    {"city": "Lima", "member": True},
    {"age": None, "city": "Oslo", "member": False},
    {"member": True, "age": 20, "city": float("nan")},
    {"city": "", "age": "35"},
]
# age, age is missing, Oslo, Lima, member, member is missing. A missing number is the first one seen.
BY_HAND = [[30, 0, 0, 0, 1, 1], [41.5, 0, 1, 0, 1, 1], [30, 1, 0, 1, 1, 0], [30, 1, 1, 0, 0, 0]]
BY_HAND += [[20, 0, 0, 0, 1, 0], [35, 0, 0, 0, 1, 1]]


@pytest.mark.parametrize("way", ["singly", "late", "records", "pandas", "polars", "merged"])
def test_however_the_rows_arrive_they_mean_the_same_as_dummies_made_by_hand(way):
    policy, reference = ft.Thompson(["a"], **TEXTBOOK), ft.Thompson(n_arms=1, **TEXTBOOK)
    rewards, frame = [1, 4, 2, 8, 5, 7], pd.DataFrame(RECORDS).astype({"age": float})
    reference.inform(rewards, arms=[0] * 6, contexts=BY_HAND)
    if way == "singly":
        for record, reward in zip(RECORDS, rewards, strict=True):
            policy.update(policy.choose(context=record), reward)
    elif way == "late":
        policy.update_many([policy.choose(context=record) for record in RECORDS], rewards)
    elif way == "merged":
        other = policy.spawn()
        policy.inform(rewards[:3], arms=["a"] * 3, contexts=RECORDS[:3])
        other.inform(rewards[3:], arms=["a"] * 3, contexts=RECORDS[3:])
        policy.merge(other, other)
    else:
        clean = frame.astype(object).where(frame.notna(), None).to_dict("list")
        contexts = {"records": RECORDS, "pandas": frame, "polars": pl.DataFrame(clean)}[way]
        policy.update_many(policy.choose_many(contexts=contexts), rewards)
    expected = reference.predict(contexts=BY_HAND)
    np.testing.assert_allclose(policy.predict(contexts=RECORDS), expected)
    np.testing.assert_allclose(policy.predict(contexts=frame.iloc[:, ::-1]), expected)
    np.testing.assert_allclose(policy.predict(context=frame.iloc[2]), expected[2])
    assert {"age", "age is missing", "city=Oslo"} < set(policy.estimate().features)


@both
def test_columns_in_another_order_are_matched_by_name(kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((200, 3)), columns=list("xyz"))
    own, shared, unnamed = kind(n_arms=2, rng=0), kind(rng=0), kind(n_arms=2, rng=0)
    own.inform(frame.x, arms=np.arange(200) % 2, contexts=frame)
    shared.inform(frame.x, features=frame)
    unnamed.inform(frame.x, arms=np.arange(200) % 2, contexts=frame.to_numpy())
    unnamed.choose(context=frame.iloc[0])  # which names the features of a policy that had only arrays
    turned = frame[["z", "x", "y"]]
    for policy in (own, unnamed):
        for contexts in (turned, frame.to_numpy()):
            np.testing.assert_allclose(policy.predict(contexts=contexts)[:, 0], frame.x, atol=1e-3)
    np.testing.assert_allclose(shared.predict(turned), frame.x, atol=1e-3)
    assert shared.choose(turned).arm == frame.x.argmax()


def test_a_category_stays_one_when_a_file_has_made_it_a_number():
    policy = ft.Thompson(["a"], **TEXTBOOK)
    policy.inform([9, 3], arms=["a", "a"], contexts=pd.DataFrame({"zip": pd.Categorical([10, 20])}))
    for code in ("10", 10, 10.0, np.int64(10)):
        assert policy.predict(context={"zip": code}) == pytest.approx(4.5)


def test_an_id_is_hashed_into_a_few_features():
    policy = ft.Thompson(ARMS, rng=0)
    for start in (0, 20_000):
        users = {"user": [f"u{number}" for number in range(start, start + 20_000)]}
        policy.update_many(policy.choose_many(contexts=users), np.arange(20_000) % 2)
    assert len(policy.estimate().features) == 116
    limited = ft.Thompson(ARMS, max_categories=5, **TEXTBOOK)
    limited.choose_many(contexts=users)
    assert len(limited.estimate().features) == 5


def test_ids_as_names_of_columns_are_refused():
    with pytest.raises(ValueError, match="An id belongs in a value"):
        ft.Thompson(ARMS).choose_many(contexts=[{f"u{number}": 1} for number in range(5000)])


@both
def test_arms_are_added_removed_and_offered_by_name(kind):
    policy = kind(ARMS, rng=0)
    assert policy.add_arms(["quiz"]).tolist() == ["quiz"]
    policy.remove_arms("plain")
    assert set(policy.choose_many(200).arms) == {"offer", "video", "quiz"}
    policy.add_arms("plain")
    assert policy.arms == [*ARMS, "quiz"]
    assert set(policy.choose_many(200, available={"plain", "quiz"}).arms) == {"plain", "quiz"}
    by_row = policy.choose_many(contexts=[{}, {}], available=[["video"], ["plain", "plain"]])
    assert by_row.arms.tolist() == ["video", "plain"]


@pytest.mark.parametrize("context", [None, {"age": 3}])
def test_an_arm_with_a_new_category_joins_a_frame_of_arms(context):
    policy, rng = ft.LinUCB(FEATURES, rng=0), np.random.default_rng(0)
    for step in range(300):
        if step == 100:
            policy.add_arms(pd.DataFrame({"style": ["game"], "price": [5]}, index=["quiz"]))
        choice = policy.choose(context=context)
        policy.update(choice, 2 * (choice.arm == "quiz") + rng.standard_normal())
    assert policy.arms[policy.predict(context=context).argmax()] == "quiz"


def test_a_frame_names_its_arms_unless_its_index_only_numbers_them():
    frame = pd.DataFrame({"item": [70, 30], "price": [1.0, 2.0]})
    assert ft.Thompson(frame.set_index("item")).arms == [70, 30]
    assert ft.Thompson(frame.iloc[::-1]).arms == [0, 1]


@pytest.mark.parametrize("arms", [ARMS, FEATURES], ids=["names", "features"])
def test_a_refusal_or_a_question_changes_nothing(arms):
    policy, new = ft.Thompson(arms, rng=0), {"channel": "mail", "age": 3}
    play(policy, {"web": "offer"}, 30, np.random.default_rng(0))
    choice = policy.choose(context={}, available="plain")
    before = copy.deepcopy(policy.to_dict())
    for message, call in [
        ("no arm 'radio'. The arms are 'plain'", lambda: policy.choose(context=new, available=["radio"])),
        ("no arm 0", lambda: policy.choose_many(contexts=[new], available=[0])),
        ("was of arm plain, not video", lambda: policy.update(choice._replace(arm="video"), 1)),
        ("'day' holds a date", lambda: policy.choose(context=new | {"day": datetime.date.min})),
        ("'tags' holds a list", lambda: policy.choose_many(contexts=pd.DataFrame({"tags": [[1], [2]]}))),
        ("'visits' must be a finite", lambda: policy.choose(context=new | {"visits": np.inf})),
        ("'big' must be a finite", lambda: policy.choose(context={"big": 10**400})),
        ("one row, not 2", lambda: policy.choose(context=pd.DataFrame([new, new]))),
        ("exactly one", lambda: policy.inform([1, 2], arms=ARMS[:2], contexts=[new])),
        ("Two arms", lambda: policy.add_arms(arms)),
        ("have names", lambda: policy.add_arms(2)),
        ("needs a context", policy.choose),
    ]:
        with pytest.raises(ft.InputError, match=message):
            call()
        assert policy.to_dict() == before
    policy.predict(context=new)
    policy.probabilities(contexts=[new])
    assert policy.to_dict() == before


def test_how_a_log_is_cut_into_batches_changes_no_estimate():
    rng = np.random.default_rng(0)
    contexts = pd.DataFrame({"x": rng.random(300), "city": rng.choice(list("abcd"), 300)})
    arms = rng.integers(3, size=300)
    rewards, whole, cut = rng.standard_normal(300) * (1 + arms), ft.Thompson(n_arms=3), ft.Thompson(n_arms=3)
    whole.inform(rewards, arms=arms, contexts=contexts)
    for rows in np.array_split(np.arange(300), 9):
        cut.inform(rewards[rows], arms=arms[rows], contexts=contexts.iloc[rows])
    np.testing.assert_allclose(cut.estimate().theta, whole.estimate().theta, atol=1e-10)
    assert cut.estimate().sigma == pytest.approx(whole.estimate().sigma, rel=1e-10)


def test_a_crossing_that_is_too_wide_is_refused_before_it_is_built(monkeypatch):
    policy = ft.Thompson(np.eye(3, 100))
    monkeypatch.delattr(np, "kron")
    with pytest.raises(ft.InputError, match="past the limit"):
        policy.choose_many(contexts={"page": [f"p{number}" for number in range(100)]})


def test_a_copy_made_after_a_new_category_explores_as_widely_as_its_original():
    rng, policy = np.random.default_rng(0), ft.LinUCB(["a", "b", "c"], rng=0)
    past = {"channel": ["web"] * 300, "visits": rng.standard_normal(300)}
    policy.inform(rng.random(300), arms=rng.choice(["a", "b", "c"], 300), contexts=past)
    policy.choose_many(contexts={"channel": list("stuvwxyz"), "visits": np.zeros(8)})
    copy = ft.LinUCB.from_dict(policy.to_dict())
    contexts = {"channel": ["web"] * 2000, "visits": np.linspace(-5, 5, 2000)}
    assert list(copy.choose_many(contexts=contexts).arms) == list(policy.choose_many(contexts=contexts).arms)

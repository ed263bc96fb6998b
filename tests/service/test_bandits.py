"""The routes' promises, on both databases."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import func, select

import fewtrials as ft
from benchmarks.service_kills import wait_until
from fewtrials.store import log_tables

BEST = {"web": "offer", "app": "video"}


def play(site, chooser, rewarder, rounds, best=BEST, size=100):
    """The share of the last round's choices that were best. Only clicks are sent."""
    for _ in range(rounds):
        contexts = [{"channel": list(best)[row % len(best)], "visits": row % 7} for row in range(size)]
        made = chooser.choose([{"context": context} for context in contexts])
        clicks = [
            one for one, context in zip(made, contexts, strict=True) if one["arm"] == best[context["channel"]]
        ]
        rewarder.call("POST", "/reward", [{"id": one["id"], "reward": 1} for one in clicks])
        site.time += 61
        chooser.state()
    return len(clicks) / size


def test_a_choice_is_learned_from_only_when_its_wait_ends(site, api):
    early, silent = api.choose([{}, {}])
    api.reward(early["id"], 5)
    site.time += 59
    late = api.choose()
    assert [api.state()[key] for key in ("choices", "rewards", "open", "learned")] == [3, 1, 3, 0]
    assert api.log().reward.fillna(-1).tolist() == [5, -1, -1]
    site.time += 1
    assert "is closed" in api.reward(silent["id"], 0, 409)
    api.set(default_reward=-2, wait=600)
    assert "is closed" in api.reward(silent["id"], 1, 409)
    assert (api.state()["learned"], api.log().open.tolist()) == (2, [False, False, True])
    site.time += 600
    log = api.log()
    assert list(log) == ["id", "time", "arm", "probability", "reward", "open"]
    assert log[["id", "arm", "probability"]].to_dict("records") == [early, silent, late]
    assert (log.reward.tolist(), log.time[0]) == ([5, 0, -2], "2027-01-15T08:00:00.000+00:00")


def test_a_reward_counts_once(site, api):
    first, second = (one["id"] for one in api.choose([{}, {}]))
    api.reward(first, True)
    assert "has the reward 1 already" in api.reward(first, 2, 409)
    assert "no choice 'x'" in api.reward("x", 1, 404)
    for clash, status in (({"id": second, "reward": 4}, 409), ({"id": "x", "reward": 1}, 404)):
        assert "No reward in the list" in api.call(
            "POST", "/reward", [{"id": second, "reward": 3}, clash], status
        )
    api.call("POST", "/reward", [{"id": second, "reward": 7}] * 2)
    site.time += 100
    assert api.reward(first, 1) == {"id": first, "reward": 1}
    assert (api.state()["rewards"], api.log().reward.tolist()) == (2, [1, 7])


def test_the_same_id_gives_the_same_reply_from_any_worker_at_once(site, api):
    workers, body = [api, site.worker()] * 6, [{"id": number} for number in range(20)] * 2
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda worker: worker.choose(body), workers))
        statuses = pool.map(
            lambda pair: (
                pair[1].post("/v1/bandits/b/reward", json={"id": "3", "reward": pair[0]}).status_code
            ),
            enumerate(workers),
        )
    assert sorted(statuses) == [200] + [409] * 11
    assert all(reply == replies[0][:20] * 2 for reply in replies)
    site.time += 100
    api.set(arms=["other"])
    api.call("DELETE")
    assert api.choose({"id": 7, "available": ["plain"]}) == replies[0][7]
    assert api.log().id.tolist() == list(range(20))


def test_a_user_keeps_their_arm_while_it_is_open_and_available(site, api):
    first, again = api.choose([{"user": "ann"}] * 2)
    api.reward(first["id"], 1)
    assert again == first == site.worker().choose({"user": "ann", "id": "page-2"})
    others = [arm for arm in api.state()["arms"] if arm != first["arm"]]
    moved = api.choose({"user": "ann", "available": others})
    assert (moved["arm"] in others, moved["probability"]) == (True, 0.5)
    assert api.choose({"user": "ann"}) == moved
    site.time += 60
    assert api.choose({"user": "ann"})["id"] not in (first["id"], moved["id"])
    assert api.choose({"user": "ann", "id": "page-2"}) == first
    assert "already" in api.reward("page-2", 5, 409)
    assert api.state()["choices"] == 3


@pytest.mark.parametrize("settings", [{}, {"model": "logistic", "policy": "linucb", "half_life": 400}])
def test_any_worker_takes_any_reward_and_all_hold_one_policy(site, api, settings, monkeypatch):
    monkeypatch.setattr("fewtrials.service.replica.SNAPSHOT_STEPS", 4)
    api.set(**settings)
    other = site.worker()
    assert play(site, api, other, 6) > 0.8
    wait_until(lambda: rows(api, log_tables.SNAPSHOTS))
    assert play(site, other, api, 4, BEST | {"mail": "plain"}) > 0.75
    restarted = site.worker()
    assert restarted.choose({"context": {"channel": "web"}, "available": ["offer"]})["probability"] == 1
    assert api.state() == other.state() == restarted.state()
    assert api.call("GET", "/policy") == restarted.call("GET", "/policy")
    log = api.log().query("~open")
    reference = ft.Thompson(
        api.state()["arms"], **{key: settings[key] for key in settings.keys() - {"policy"}}
    )
    for start in range(0, len(log), 100):
        part = log[start : start + 100]
        reference.inform(part.reward, arms=part.arm, contexts=part[["channel", "visits"]])
    expected = reference.predict(contexts=api.log()[-200:][["channel", "visits"]]).mean(axis=0)
    np.testing.assert_allclose(list(api.state()["estimates"].values()), expected, atol=1e-6)


def test_logged_probabilities_are_true_and_keep_the_floor(site, api, tmp_path):
    play(site, api, api, 3)
    play(site, api, api, 4, size=1000)
    log, path = api.log(), tmp_path / "log.csv"
    assert log.probability.min() == pytest.approx(api.state()["floor"], abs=1e-3) == 0.02
    path.write_text(api.get("/v1/bandits/b/log").text)
    counts = (1 / log.probability).groupby(log.arm).sum() / len(log)
    np.testing.assert_allclose(counts, 1, atol=3 * np.sqrt(50 / len(log)))
    assert ft.evaluate({"offer": 1}, path, context="channel").value == pytest.approx(0.5, abs=0.02)
    assert ft.evaluate(ft.Thompson.from_dict(api.call("GET", "/policy")), path).value > 0.9


def test_arms_are_added_retired_and_brought_back(site, api):
    other = site.worker()
    play(site, other, api, 3)
    late = api.choose({"available": ["offer"]})
    state = api.set(arms=["video", "quiz"], floor=0.3)
    assert (state["retired_arms"], state["wait"], state["learned"]) == (["plain", "offer"], 60, 300)
    made = other.choose([{"context": {"channel": "web"}}] * 200)
    assert {one["arm"] for one in made} == {"video", "quiz"}
    assert min(one["probability"] for one in made) >= 0.3
    assert "No arm is available" in other.choose({"available": ["offer"]}, 422)
    other.reward(late["id"], 1)
    assert api.set(arms=["offer", "video"], floor=None)["shares"]["offer"] > 0.9


def test_another_model_learns_the_whole_log_again(site, api):
    play(site, api, api, 3)
    state = api.set(model="logistic")
    assert (state["learned"], api.call("GET", "/policy")["learner"]["history"]["count"]) == (300, 300)
    assert play(site, api, api, 1) > 0.8
    assert "from 0 to 1" in api.reward(api.choose()["id"], 2, 422)
    api.set(model="linear")
    api.reward(api.choose()["id"], 2)
    assert "cannot be logistic" in api.set(422, model="logistic")


def rows(worker, table):
    with worker.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_a_retired_bandit_keeps_its_log_and_a_purged_one_leaves_nothing(site, api):
    other = site.worker()
    play(site, other, api, 2)
    late, _ = api.choose([{"user": 1}, {"user": 1, "id": "alias"}])
    api.call("DELETE")
    assert "retired" in other.choose({}, 410)
    other.reward(late["id"], 1)
    assert (len(api.log()), api.state()["retired"], api.set()["retired"]) == (201, True, False)
    api.call("DELETE", "?purge=true")
    assert [table.name for table in log_tables.METADATA.tables.values() if rows(api, table)] == [
        "fewtrials_format"
    ]
    assert "no bandit" in other.choose({}, 404)
    api.set(arms=["one", "two"])
    assert other.choose()["probability"] == 0.5
    assert other.state()["learned"] == 0


def test_arms_that_are_numbers_come_back_as_numbers(local):
    local.set(arms=[101, "007", 5])
    assert local.set(wait=5)["arms"] == [101, "007", 5]
    assert [local.choose({"available": [arm]})["arm"] for arm in (101, "007", "5")] == [101, "007", 5]

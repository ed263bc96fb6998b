import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fewtrials as ft
from benchmarks.evaluation import thompson_log
from fewtrials.online.off_policy import LoggedChoices, _cross_fitted

ARMS = ["plain", "offer", "video"]


def means(visits, channel):
    return np.column_stack([visits, visits + 3 * (channel == "web"), visits + 1])


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"visits": 10 * rng.random(3000), "channel": rng.choice(["web", "app"], 3000)})
    chances = np.array([0.6, 0.3, 0.1])
    arms = rng.choice(3, 3000, p=chances)
    rewards = means(frame.visits, frame.channel)[np.arange(3000), arms] + rng.standard_normal(3000)
    return frame.assign(arm=np.array(ARMS)[arms], probability=chances[arms], reward=rewards)


def best(context):
    return {"offer" if context["channel"] == "web" else "video": 1}


@pytest.mark.filterwarnings("ignore:The log cannot judge")
def test_the_weighted_means_by_hand():
    log = {"a": ["x", "y", "x", "y"], "r": [1, 2, 3, 0], "p": [0.5, 0.25, 0.8, 0.5]}
    given = {"arm": "a", "reward": "r", "probability": "p"}  # the weights are 0.8, 2.4, 0.5 and 1.2
    plain, normalised = (
        ft.evaluate({"x": 0.4, "y": 0.6}, log, **given, method=name) for name in ("ipw", "snipw")
    )
    assert (plain.value, normalised.value) == pytest.approx((7.1 / 4, 7.1 / 4.9))
    assert plain.effective_size == pytest.approx(4.9**2 / 8.09)


def test_a_reward_model_narrows_the_interval(log):
    results = [ft.evaluate(best, log, context=["visits", "channel"], method=name) for name in ("dr", "ipw")]
    for result in results:
        assert result.interval[0] < min(7, result.value) <= max(7, result.value) < result.interval[1]
        assert not result.warnings
    assert np.diff(results[0].interval) < 0.8 * np.diff(results[1].interval)


def test_the_reward_model_never_sees_the_row_that_it_scores():
    rng = np.random.default_rng(0)
    contexts, rewards = {"x": rng.random(60), "id": np.arange(60).astype(str).astype(object)}, rng.random(60)
    logged = LoggedChoices(np.arange(60) % 2, rewards, np.full(60, 0.5), contexts, np.arange(60))

    def predicted(rewards):
        folds = [(rows, predict(rows)) for rows, predict in _cross_fitted(logged, rewards, 2, fit=True)]
        rows, values = map(np.concatenate, zip(*folds, strict=True))
        return values[np.argsort(rows)]

    for row in (0, 31, 59):
        changed = (predicted(np.where(np.arange(60) == row, 1, rewards)) != predicted(rewards)).any(axis=1)
        assert (changed[row], changed.sum()) == (False, 40)


@pytest.mark.parametrize(
    "arms", [ARMS, pd.DataFrame({"price": [0, 1, 3]}, index=ARMS)], ids=["names", "features"]
)
def test_an_online_policy_is_held_fixed_and_judged_by_its_chances(log, arms):
    policy, past = ft.LinUCB(arms, floor=0.05, rng=0), log[:200]
    policy.inform(past.reward, arms=past.arm, contexts=past[["channel", "visits"]])
    before, rest = policy.to_dict(), log[200:900]
    as_function = lambda context: dict(zip(ARMS, policy.probabilities(context=context), strict=True))  # noqa: E731
    expected = ft.evaluate(as_function, rest, context=["channel", "visits"])
    assert ft.evaluate(policy, rest).value == pytest.approx(expected.value)
    assert policy.to_dict() == before


def test_frames_files_and_the_command_agree_and_leave_open_rows_out(log, run):
    policy = {"offer": 0.25, "video": 0.75}
    expected = ft.evaluate(policy, log, context=["channel", "visits"])
    waiting = pd.concat([log.assign(open=False), log[:50].assign(open=True, reward=None)], ignore_index=True)
    waiting.to_csv("log.csv", sep=";", index=False)
    for source in (waiting, pl.DataFrame(log.to_dict("list")), "log.csv"):
        assert ft.evaluate(policy, source, context=["channel", "visits"]).value == pytest.approx(
            expected.value
        )
    line = "evaluate log.csv --context channel,visits --policy"
    printed = json.loads(run(f"{line} offer=0.25,video=0.75 --json").out)
    assert (printed["interval"], printed["open_rows"]) == (pytest.approx(expected.interval), 50)
    ft.save_policy(ft.Thompson(ARMS), "new.json")
    assert run(f"{line} new.json").out == run(f"{line} uniform").out
    assert "never chose: 'radio'" in run(f"{line} offer=0.5,radio=0.5").out


@pytest.mark.parametrize("floor", [0.0001, 0.02])
def test_the_interval_covers_on_thompson_logs_where_a_normal_one_does_not(floor):
    rates, covered, normal = np.tile([0.1, 0.2, 0.3, 0.5], (2, 1)), [], []
    for seed in range(100):
        log = thompson_log(rates, 1000, floor, seed)
        with warnings.catch_warnings(action="ignore"):
            low, high = ft.evaluate(dict.fromkeys(range(4), 0.25), log).interval
        scores = 0.25 / log["probability"] * log["reward"]
        covered.append(low < 0.275 < high)
        normal.append(
            (
                abs(scores.mean() - 0.275) < (reach := 1.96 * scores.std() / 1000**0.5),
                (high - low) / 2 / reach,
            )
        )
    share, width = np.mean(normal, axis=0)
    assert np.mean(covered) >= 0.93
    assert width < 1.4 if floor == 0.02 else share < 0.85


def test_it_says_when_the_log_cannot_judge(log):
    web = log.channel == "web"
    rule = log[(log.arm == "offer") == web].query("arm != 'plain'").assign(probability=1)
    for policy, source, message in [
        ({"plain": 0.5, "radio": 0.5}, log, "50.0% of its choices to arms that the log never chose: 'radio'"),
        ({"offer": 1}, rule, "little or no chance of being logged"),
        ({"offer": 1}, log.assign(probability=0.1), "should average 1"),
        ({"video": 1}, log[:100], "worth only"),
    ]:
        with pytest.warns(UserWarning, match=message):
            result = ft.evaluate(policy, source)
        assert message in str(result)
        if "radio" in policy:  # which could earn any reward in the log
            assert np.diff(result.interval) > 0.5 * np.ptp(log.reward)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_rewards_units_change_nothing(log, scale):
    plain = ft.evaluate(best, log, context="channel")
    scaled = ft.evaluate(best, log.assign(reward=(log.reward + 100) * scale), context="channel")
    np.testing.assert_allclose(
        np.divide([scaled.value, *scaled.interval], scale) - 100, [plain.value, *plain.interval], atol=1e-3
    )


def test_a_log_without_a_click_still_bounds_the_rate():
    result = ft.evaluate(
        {"a": 1}, {"arm": ["a", "b"] * 500, "reward": [0] * 1000, "probability": [0.5] * 1000}
    )
    assert (result.value, result.interval[0]) == (0, 0)
    assert 3 / 500 < result.interval[1] < 0.03


def test_bad_input_is_named(log):
    def spoiled(**cells):
        return log.assign(**{name: log[name].where(log.index != 7, value) for name, value in cells.items()})

    for policy, source, options, message in [
        (best, spoiled(probability=0), {}, "row 7, column 'probability'.*above 0"),
        (best, spoiled(probability=30), {}, "row 7.*at most 1"),
        (best, spoiled(reward=None), {}, "row 7.*reward is needed"),
        (best, spoiled(arm=None), {}, "row 7.*arm is blank"),
        (best, log, {"context": "reward"}, "two roles"),
        (best, log, {"context": "city"}, "no column 'city'"),
        (best, log.assign(open=True), {}, "3000 that are still open"),
        (best, log, {"method": "dm"}, "dr, ipw, snipw"),
        ({"plain": 0.5}, log, {}, "sum to 1"),
        ({"plain": 2, "offer": -1}, log, {}, "at least 0"),
        ({"radio": 1}, log, {}, "none of the logged choices"),
        ({"Plain": 1}, log, {}, "'plain' and 'Plain' look like one arm"),
        (best, log, {}, "reads 'channel'"),
        (lambda row: "offer" if row.get("channel") == "web" else "plain", log, {}, "reads 'channel'"),
        (lambda _: [0.5, 0.5, 0], log, {}, "dict of each arm's chance"),
        (ft.Thompson(2, n_arms=3), log, {}, "needs a context"),
        (3, log, {}, "policy must be"),
    ]:
        with pytest.raises(ft.InputError, match=message):
            ft.evaluate(policy, source, **options)


def test_a_function_gets_a_files_contexts_as_they_were(tmp_path):
    rows = ["a,1,1,false,007,NA,3,NA", "a,0,1,TRUE,010,2.5,,EU"] * 40
    (tmp_path / "log.csv").write_text(
        "\n".join(["arm,reward,probability,vip,zip,spend,visits,region", *rows])
    )
    seen, names = [], ["vip", "zip", "spend", "visits", "region"]
    ft.evaluate(lambda row: seen.append(tuple(row.values())) or "a", tmp_path / "log.csv", context=names)
    assert repr(seen[:2]) == "[(False, '007', None, 3, 'NA'), (True, '010', 2.5, None, 'EU')]"


def test_many_arms_cost_a_row_for_each_distinct_context_and_too_many_are_refused():
    rows = np.arange(60_000)
    log = {"arm": rows % 20_000, "reward": rows % 2, "probability": np.full(len(rows), 1 / 20_000)}
    odd = dict.fromkeys(range(1, 20_000, 2), 1 / 10_000)
    assert ft.evaluate(odd, log, method="ipw").value == pytest.approx(1)
    with pytest.raises(ft.InputError, match="20,000 arms in 60,000 contexts are past the limit"):
        ft.evaluate(lambda _: 1 / 0, log | {"age": rows + 0.5}, context="age")

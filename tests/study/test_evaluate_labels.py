"""A log's labels, as files and people spell them."""

import copy
import json

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from fewtrials.tables.cells import guard_formula


def log_of(arms=("offer", "plain"), places=("web", "app")):
    """Each arm earns 1 in its own place, and 0 in the other."""
    arm, place = np.arange(400) % 2, np.arange(400) // 2 % 2
    cells = {"arm": np.array(arms, object)[arm], "place": np.array(places, object)[place]}
    return pd.DataFrame(cells).assign(probability=0.5, reward=1 * (arm == place))


def saved(log):
    log.map(lambda cell: guard_formula(cell) if isinstance(cell, str) else cell).to_csv(
        "log.csv", index=False
    )
    return "log.csv"


def trained(log):
    policy = ft.LinUCB(["offer", "plain"], rng=0)
    policy.inform(log.reward, arms=log.arm, contexts=log[["place"]])
    return policy


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("arm", "odd"), [("offer", " offer\xa0"), (1, "1.0"), ("a b", "a  b")])
def test_spaces_and_a_point_zero_change_nothing(arm, odd):
    log = log_of([arm, "plain"])
    clean = ft.evaluate({arm: 1}, saved(log))
    log.loc[0, "arm"] = odd
    assert ft.evaluate({arm: 1}, saved(log)) == clean


@pytest.mark.parametrize(
    ("arm", "odd"),
    [
        ("offer", "Offer"),
        ("offer", "offer\u200b"),
        ("offer", "offer."),
        ("\xe9", "e\u0301"),
        ("007", "7"),
        ("0.5", "0.50"),
    ],
)
def test_lookalike_arms_are_refused_unless_the_policy_names_each(arm, odd):
    log = log_of([arm, "plain"])
    log.loc[0, "arm"] = odd
    for policy in ({arm: 1}, lambda _: arm, ft.Thompson([arm, "plain"])):
        with pytest.raises(ft.InputError, match="look like one arm"):
            ft.evaluate(policy, saved(log))
    two = log_of([arm, odd]).assign(reward=[1, 0] * 200)
    assert ft.evaluate({arm: 1, odd: 0}, saved(two), method="ipw").value == pytest.approx(1)


def test_uniform_does_not_take_a_misspelling_for_an_arm(run):
    saved(log_of(["offer", "Offer"]))
    assert "look like one arm" in run("evaluate log.csv --policy uniform", status=1).err


@pytest.mark.parametrize(
    "places",
    [("17.0", "18.0"), ("1.10", "1.1"), ("True", "False"), ("1,5", "1,500"), ("'=x", "=x"), ("web ", "web")],
)
def test_a_policy_finds_its_categories_in_a_file(places):
    log = log_of(places=places)
    assert ft.evaluate(trained(log), saved(log)).value == pytest.approx(1, abs=0.01)


def test_a_policy_finds_its_categories_under_another_spelling():
    for known, written in [(("web", "app"), (" WEB", "App")), (("17.0", "18.0"), (17, 18))]:
        policy, log = trained(log_of(places=known)), log_of(places=written)
        for source in (log, saved(log)):
            assert ft.evaluate(policy, source).value == pytest.approx(1, abs=0.01)


def test_numbers_beside_text_keep_their_decimal_comma():
    log = log_of(places=[0.5, 2.5])
    log.loc[399, "place"] = "unknown"
    policy = trained(log)
    log.assign(place=[str(cell).replace(".", ",") for cell in log.place]).to_csv(
        "log.csv", sep=";", decimal=",", index=False
    )
    assert ft.evaluate(policy, "log.csv").value == pytest.approx(1, abs=0.01)


def test_a_function_can_tell_versions_apart():
    def rule(context):
        return "offer" if context["place"] == "3.10" else "plain"

    log = saved(log_of(places=["3.10", "3.9"]))
    assert ft.evaluate(rule, log, context="place").value == pytest.approx(1, abs=0.01)


def test_exports_that_overlap_are_refused():
    log = log_of().assign(id=range(400), time="2026-01-01T00:00:00.000+00:00", open=False)
    earlier = log[:50].assign(open=True)
    assert ft.evaluate({"offer": 1}, saved(pd.concat([earlier, log]))).rows == 400
    assert ft.evaluate({"offer": 1}, saved(log.assign(id=""))).rows == 400
    with pytest.raises(ft.InputError, match="row 52: an earlier row has this id"):
        ft.evaluate({"offer": 1}, saved(pd.concat([log[:50], log])))


def offer_for(wanted):
    return lambda context: "offer" if context["place"] == wanted else "plain"


@pytest.mark.parametrize(
    "places",
    [
        ("1", "2"),
        (1, 2),
        ("3.10", "3.1"),
        (0.5, 1.5),
        ("true", "false"),
        (True, False),
        ("NA", "7"),
        ("1", "x"),
    ],
)
def test_a_column_has_the_type_under_which_a_function_heeds_it(places):
    log, rule = log_of(places=places), offer_for(places[0])
    expected = ft.evaluate(rule, log, context="place")
    assert expected.value == pytest.approx(1, abs=0.01)
    assert ft.evaluate(rule, saved(log), context="place") == expected
    assert ft.evaluate(rule, saved(log), context="place", types={"place": type(places[0])}) == expected


@pytest.mark.parametrize("wanted", [(1, "2"), ("1", "2")])
def test_a_file_is_refused_where_a_function_heeds_both_types_or_neither(wanted):
    def rule(context):
        return "offer" if context["place"] in wanted else "plain"

    log = log_of(places=["1", "2"])
    with pytest.raises(ft.InputError, match=r"whether 'place' held text.*types=\{'place': str\}"):
        ft.evaluate(rule, saved(log), context="place")
    typed = ft.evaluate(rule, saved(log), context="place", types={"place": str})
    assert typed == ft.evaluate(rule, log, context="place")


@pytest.mark.parametrize(
    ("places", "test"),
    [
        (("90210", "02134"), lambda place: place == "90210"),
        (("NA", "EU"), lambda place: place == "NA"),
        ((None, "1"), lambda place: place is None),
        (("91", "12"), lambda place: place.startswith("9")),
        (("3.10", "3.1"), lambda place: {"3.10": True, "3.1": False}[place]),
        ((9, 10), lambda place: place < 10),
        ((2**60 + 1, 2**60), lambda place: place % 2),
        (("1", "2"), lambda place: int(place) == 1),
    ],
)
def test_no_type_is_asked_for_where_the_file_or_the_function_leaves_one_answer(places, test):
    def rule(context):
        return "offer" if test(context["place"]) else "plain"

    log = log_of(places=places).assign(unread=np.arange(400) % 7)
    expected = ft.evaluate(rule, log, context=["place", "unread"])
    assert expected.value == pytest.approx(1, abs=0.01)
    assert ft.evaluate(rule, saved(log), context=["place", "unread"]) == expected


@pytest.mark.parametrize(
    "test",
    [
        lambda x: x["place"] == "1" and x["size"] == "5",
        lambda x: x["place"] == "1" and x["size"] > 3,
        lambda x: x["place"] == "1" and x["size"].startswith("5"),
        lambda x: x.get("place") == "1",
        lambda x: "1" in x.values(),
        lambda x: {**x}["place"] == "1",
        lambda x: (x | {})["place"] == "1",
        lambda x: copy.deepcopy(x)["place"] == "1",
        lambda x: '"1"' in json.dumps(x),
        lambda x: pd.Series(x)["place"] == "1",
    ],
)
def test_text_is_found_however_the_function_reads_its_columns(test):
    log = saved(log_of(places=["1", "2"]).assign(size=5))
    found = ft.evaluate(lambda x: "offer" if test(x) else "plain", log, context=["place", "size"])
    assert found.value == pytest.approx(1, abs=0.01)


def test_a_functions_own_faults_and_wrong_types_are_named():
    names, draws = [f"x{number}" for number in range(9)], iter(["offer"] * 2 + ["plain"] * 9)
    log = saved(log_of(places=[1, 2.5]).assign(**dict.fromkeys(names, 3)))
    with pytest.raises(ZeroDivisionError):
        ft.evaluate(lambda x: x["place"] / 0, log, context="place")
    assert ft.evaluate(lambda x: sum(x[name] for name in names) and "offer", log, context=names).rows == 400
    for rule, options, message in [
        (lambda x: x["place"] and next(draws), {"context": "place"}, "two answers for one context"),
        (lambda x: [float(x[name]) for name in names] and "offer", {"context": names}, "too many to try"),
        (offer_for(1), {"context": "place", "types": {"place": int}}, "row 4.*not whole"),
        (offer_for(1), {"context": "place", "types": {"place": bool}}, "row 4.*neither true nor false"),
        (offer_for(1), {"context": "place", "types": {"x1": str}}, "types must give"),
        (offer_for(1), {"context": "place", "types": {"place": "text"}}, "types must give"),
    ]:
        with pytest.raises(ft.InputError, match=message):
            ft.evaluate(rule, log, **options)


@pytest.mark.parametrize(
    "places",
    [
        ["1", "2", "3", None],
        [1, 2, 3, None],
        ["10", "01", "1", "02"],
        ["3.10", "3.1", "2.5"],
        ["true", "false", None],
        [True, False, None],
        [0.5, 2.5, "NA", None],
        [1, 2, "none", None],
        [str(number) for number in range(150)],
        [f"{number}.25" for number in range(300)],
    ],
)
def test_an_online_policy_and_the_reward_model_make_the_same_of_a_frame_and_its_file(places):
    rng = np.random.default_rng(0)
    place, arm = rng.integers(len(places), size=600), rng.integers(2, size=600)
    place[0] = 0
    cells = {"arm": np.array(["offer", "plain"])[arm], "place": np.array(places, object)[place]}
    log = pd.DataFrame(cells).assign(probability=0.5, reward=(place % 2 == arm) + rng.random(600))
    policy = trained(log)
    chances = policy.probabilities(contexts=log[["place"]])[np.arange(600), arm]
    assert ft.evaluate(policy, saved(log), method="ipw").value == pytest.approx(
        2 * np.mean(chances * log.reward)
    )
    for judged in (policy, {"offer": 1}):
        from_file, from_frame = (ft.evaluate(judged, x, context="place") for x in ("log.csv", log))
        assert from_file.value == pytest.approx(from_frame.value, abs=1e-9)


def test_numbers_that_a_policy_has_hashed_as_categories_are_found_in_a_file():
    rows = np.arange(1200)
    place = pd.Categorical(rows // 2 % 150 * 1.0)
    log = pd.DataFrame({"arm": ["offer", "plain"] * 600, "place": place, "probability": 0.5})
    log["reward"] = 1 * (rows // 2 % 2 == rows % 2)
    policy = trained(log)
    assert ft.evaluate(policy, saved(log)).value == ft.evaluate(policy, log).value > 0.8

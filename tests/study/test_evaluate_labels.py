"""A log's labels, as files and people spell them."""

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

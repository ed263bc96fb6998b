"""Limits on outcomes whose results show no noise, are missing, or are known from a table."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from fewtrials.search.default.signs import Signs

YIELDS = {"A": 90, "B": 80, "C": 70}
PRICES = pd.DataFrame({"v": list(YIELDS), "price": [10, 5, 2], "size": [1, 2, 3]})


def campaign(require, first, others, budget=80):
    """A gives the most, so it wins if it meets the limit."""
    rng = np.random.default_rng(0)
    study = ft.Study({"v": list(YIELDS)}, maximize="y", require=require, within=1, seed=0)

    def measure(run):
        given = first if run["v"] == "A" else others
        return {"y": rng.normal(YIELDS[run["v"]]), "z": rng.normal(given, 0.1) if given == 3 else given}

    return study.run(measure, budget=budget)


@pytest.mark.parametrize(
    ("require", "first", "others", "winner"),
    [
        ("z <= 5", ">5", 3, "B"),
        ("z >= 1", "<1", 3, "B"),
        ("1 <= z <= 5", "<1", 3, "B"),
        ("1 <= z <= 5", ">5", 3, "B"),
        ("z <= 0.5", 3, "<0.5", "B"),
        ("z <= 2", "<0.5", "<0.5", "A"),
        ("z <= 2", 0, 0, "A"),
        ("z >= 0.5", 0, 1, "B"),
        ("z >= 0.8", True, True, "A"),
    ],
)
def test_results_without_noise_are_counted_against_a_limit(require, first, others, winner):
    verdict = campaign(require, first, others)
    assert (verdict.settled, verdict.leader) == (True, {"v": winner})
    assert "-0" not in str(verdict)


@pytest.mark.parametrize(("require", "bound"), [("z <= 5", ">4"), ("z <= 5", "<6"), ("1 <= z <= 5", "<2")])
def test_a_bound_that_leaves_the_limit_open_settles_nothing(require, bound):
    verdict = campaign(require, bound, 3, budget=40)
    assert not verdict.settled
    assert "v=A in z are written with" in str(verdict)


def test_a_bound_is_not_on_target():
    study = ft.Study({"v": list("AB")}, target={"z": 120}, within=3, sigma=1)
    study.add({"v": list("AB") * 8, "z": [">120", 100] * 8})
    assert not study.best().settled


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_the_sign_test_holds_at_every_look(share):
    """Exactly, over all sequences of a variant whose share of passes sits on the limit."""
    passes = np.array(list(product((0, 1), repeat=14))).cumsum(axis=1)
    fails, delta = np.arange(1, 15) - passes, 0.2
    rows = [np.tile(x.ravel(), (2, 1)) for x in (passes, fails)]
    signs = Signs(*rows, None, None, None, np.full((2, 1), share), None)
    risks = signs.risks(np.arange(passes.size), inside=True)[0].reshape(passes.shape)
    chances = share ** passes[:, -1] * (1 - share) ** fails[:, -1]
    assert delta / 5 < chances @ (risks <= delta).any(axis=1) <= delta


def test_pass_and_fail_are_read_only_together():
    study = ft.Study({"v": list("AB")}, maximize="y", require="z >= 0.5")
    with pytest.raises(ValueError, match="'fail'"):
        study.add({"v": ["A"], "y": ["fail"]})
    study.add({"v": list("AB"), "y": [2, 1], "z": ["Fail", "PASS"]})
    assert study.export().z.tolist() == [0, 1]


def test_nothing_is_claimed_of_an_outcome_without_results():
    study = ft.Study({"v": list("AB")}, maximize="y", require="z <= 2")
    study.add({"v": list("ABAB"), "y": [5, 1, 5.2, 1.1]})
    assert "meet" not in str(study.best())
    study = ft.Study({"v": list("AB")}, maximize="y", minimize="z")
    study.add({"v": list("AB"), "z": [5, 1]})
    assert "The best of them in z is v=B." in study.best().sentences


def test_run_gives_up_on_an_outcome_that_never_comes():
    rng, study = np.random.default_rng(0), ft.Study({"v": list("AB")}, maximize="y", require="z <= 2", seed=0)
    with pytest.warns(UserWarning, match="gave no z"):
        assert study.run(lambda _: {"y": rng.normal(), "z": None}, batch=25).observations == 50


def test_no_run_is_spent_past_a_known_limit():
    study = ft.Study({"v": list(YIELDS)}, maximize="y", require="price <= 6", describe={"v": PRICES}, seed=0)
    assert set(study.next(9).v) == {"B", "C"}


@pytest.mark.parametrize(
    ("require", "table", "cause"),
    [
        ("price*x <= 6", PRICES, "with forbid="),
        ("Price <= 6", PRICES, "spelled 'price'"),
        ("price <= 6", PRICES.assign(price=["$1", "$2", "$3"]), r"'\$1'"),
        ("price <= 6", pd.concat([PRICES, PRICES.assign(price=1)]), "another price"),
    ],
)
def test_what_is_known_is_never_asked_of_the_bench(require, table, cause):
    with pytest.raises(ValueError, match=cause):
        ft.Study({"v": list(YIELDS), "x": [1, 2]}, maximize="y", require=require, describe={"v": table})


def test_a_table_of_descriptors_may_repeat_its_rows():
    study = ft.Study({"v": list(YIELDS)}, maximize="y", describe={"v": pd.concat([PRICES, PRICES])})
    assert "described by 2 columns" in str(study)


def test_a_limit_goes_with_its_within(tmp_path):
    path = tmp_path / "s"
    ft.Study({"v": list("AB")}, maximize="y", require="z <= 2", within={"y": 1, "z": 2}, path=path)
    ft.Study.open(path).change(require=[])
    assert ft.Study.open(path).settings.within == {"y": 1}


def test_a_range_is_not_searched_where_an_instrument_saturates():
    rng = np.random.default_rng(0)
    study = ft.Study({"t": ft.Range(40, 120)}, maximize="y", require="z <= 5", within=3, seed=0)

    def measure(run):
        z = rng.normal(np.exp((run["t"] - 80) / 10), 0.1)
        return {"y": rng.normal(run["t"] / 2, 0.5), "z": ">5" if z > 5 else z}

    verdict = study.run(measure, batch=12, budget=84)
    assert verdict.settled
    assert 90 < verdict.leader["t"] <= 96


@pytest.mark.parametrize("goal", ["best", "earn"])
def test_a_rate_may_have_an_upper_limit_on_another_count(goal):
    study = ft.Study({"v": list("ABC")}, rate=("orders", "n"), require="refunds <= 0.02", goal=goal, seed=0)
    study.add({"v": list("ABC"), "n": [20_000] * 3, "orders": [2000, 2600, 3200], "refunds": [0, 200, 800]})
    verdict = study.best()
    assert (verdict.settled, verdict.leader) == (True, {"v": "B"})
    assert "Its rate of refunds is estimated at" in str(verdict)
    assert len(study.next(1000)) == 3

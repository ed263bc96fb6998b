import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from fewtrials import Study, replay
from fewtrials.errors import InputError
from fewtrials.simulation.truth import Aims, Truth, hypervolume

TABLE = pd.DataFrame(
    [{"a": a, "b": b, "y": 3 * a + 7 * (b == "q"), "z": a + 2 * (b == "r")} for a in range(4) for b in "pqr"]
)
PRICES = pd.DataFrame({"b": list("pqr"), "price": [1, 9, 2]})
QUICK = {"batch": 6, "batches": 3, "repeats": 2, "seed": 0, "workers": 1}


def truth_of(values, objective, high=np.inf, withins=(0, 0)):
    lows, highs = np.full(2, -np.inf), np.array([np.inf, high])
    aims = Aims(np.array(objective), np.ones(2), np.full(2, np.nan), lows, highs, np.array(withins))
    return Truth(aims, np.array(values, float))


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_hypervolume_counts_the_cells_that_are_dominated(size):
    points = np.random.default_rng(size).integers(-1, 6, (30, size))
    cells = sum((points > cell).all(axis=1).any() for cell in product(range(5), repeat=size))
    assert hypervolume(points + 2.0, np.full(size, 2.0)) == cells > 0


def test_a_leader_that_breaks_a_limit_loses_as_the_worst_does_and_is_wrong():
    values = [[9, 3], [7, 2], [6, 1], [1, 0]]
    truth = truth_of(values, [True, False], high=2)
    assert [truth.loss(np.array([row])) for row in range(4)] == [6, 0, 1, 6]
    assert [truth.refutes(np.array([row])) for row in range(4)] == [True, False, True, True]
    for withins in ((1, 0), (0, 0.5)):
        assert not truth_of(values, [True, False], 2, withins).refutes(np.array([2]))


def test_a_front_is_wrong_if_no_one_member_matches_some_variant():
    values, ends = [[10, 0], [6, 6], [0, 10]], np.array([0, 2])
    assert truth_of(values, [True, True], withins=(5, 5)).refutes(ends)
    assert not truth_of(values, [True, True], withins=(6, 0)).refutes(ends)
    assert truth_of(values, [True, True]).loss(ends) == pytest.approx(100 * 36 / 57)


def test_a_front_is_found():
    result = replay(TABLE, maximize="y", minimize="z", sigma=0, **QUICK)
    assert result.front == tuple({"a": a, "b": "q", "y": 7 + 3 * a, "z": a} for a in (3, 2, 1, 0))
    assert (result.settled, result.wrong) == (2, 0)
    assert result.curve[0].random_found.mean > result.curve[-1].leader.mean == 0
    assert "hypervolume" in repr(result)


@pytest.mark.parametrize(
    ("options", "best", "value"),
    [
        ({"maximize": "y", "require": "z <= 1.5"}, {"a": 1, "b": "q"}, 10),
        ({"target": {"y": 12.5}, "ignore": "z"}, {"a": 2, "b": "q"}, 13),
        (
            {"minimize": "price", "require": "y >= 9.5", "ignore": "z", "describe": {"b": PRICES}},
            {"b": "q"},
            9,
        ),
        ({"minimize": "y", "across": "b", "ignore": "z"}, {"a": 0}, 7 / 3),
    ],
)
def test_the_best_is_the_campaigns_own(options, best, value):
    result = replay(TABLE, sigma={"y": 0}, **options, **QUICK)
    assert best.items() <= result.best.items()
    assert result.best_value == pytest.approx(value)
    assert (result.wrong, result.curve[-1].leader.mean, result.curve[-1].random_leader.mean) == (0, 0, 0)


def test_a_missing_pair_does_not_bias_a_mean_across_levels():
    table = TABLE[(TABLE.a != 3) | (TABLE.b != "q")]  # by plain means, a=2 would lead
    result = replay(
        table.assign(y=table.y + 9 * (table.b == "q")), maximize="y", across="b", ignore="z", **QUICK
    )
    assert result.best == {"a": 3}


def test_blank_outcomes_and_levels():
    table = pd.concat([TABLE.assign(y=np.nan), TABLE.assign(z=np.nan).iloc[1:]])
    table["dose"] = np.where(table.b == "q", 5, np.nan)
    result = replay(table, maximize="y", require="z <= 1.5", noise={"y": 0.1}, **QUICK)
    assert (result.candidates, result.left_out, result.best_value) == (11, 1, 10)
    assert "Left out" in repr(result)


def test_each_batch_shares_a_setting(monkeypatch):
    plans, plan = [], Study.next_columns
    monkeypatch.setattr(Study, "next_columns", lambda *a, **k: plans.append(plan(*a, **k)) or plans[-1])
    replay(TABLE, maximize="y", ignore="z", same="b", noise=1, **QUICK)
    assert {len(set(one["b"])) for one in plans} == {1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "z <= -1"}, "No variant .* meets z <= -1"),
        ({"noise": {"w": 1}}, "noise names 'w'"),
        ({"same": "w"}, "same names 'w'"),
        ({"across": "w"}, "across names 'w'"),
        ({"minimize": "cost", "describe": {"b": PRICES}}, "'cost' is a column of neither"),
        ({"minimize": "z", "model": "main"}, "one outcome"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        replay(TABLE, maximize="y", **options, **QUICK)


def test_the_command_keeps_every_objective(run):
    TABLE.to_csv("table.csv", index=False)
    PRICES.to_csv("prices.csv", index=False)
    line = "replay table.csv --maximize y --maximize z --require price<=5 --describe b=prices.csv --noise y=1"
    line += " --within y=2 --batch 6 --batches 2 --repeats 1 --seed 0"
    printed = json.loads(run(f"{line} --json").out)
    assert printed["withins"] == {"y": 2, "z": 0}
    assert printed["front"] == [{"a": 3, "b": "r", "y": 9, "z": 5, "price": 2}]
    assert "breaks limit" in run(line).out

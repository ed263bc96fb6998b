import json

import numpy as np
import pandas as pd
import pytest

from fewtrials import replay
from fewtrials.errors import InputError

TABLE = pd.DataFrame([{"a": a, "b": b, "y": 3 * a + 7 * (b == "q")} for a in range(4) for b in "pqr"])


def test_it_reports_losses_verdicts_and_random_search():
    result = replay(TABLE, maximize="y", sigma=0, batch=4, batches=4, repeats=5, seed=0)
    assert (result.candidates, result.best, result.best_value) == (12, {"a": 3, "b": "q"}, 16)
    assert (result.settled, result.wrong) == (5, 0)
    assert 8 <= result.runs_to_settle.mean <= 12
    assert [point.runs for point in result.curve] == [4, 8, 12, 16]
    assert result.curve[0].random_found.mean > result.curve[2].random_found.mean == 0
    assert result == replay(TABLE, maximize="y", sigma=0, batch=4, batches=4, repeats=5, seed=0)


def test_a_wrong_verdict_is_counted():
    result = replay(TABLE, maximize="y", ideal=0, sigma=0, batch=1, batches=1, repeats=12, seed=0)
    assert result.settled == 12
    assert result.wrong >= 8


@pytest.mark.parametrize("model", ["auto", "main"])
def test_replicates_answer_runs_and_blocks_do_not_bias_the_truth(model):
    rows = [
        ("A", "mon", 101),
        ("A", "mon", 103),
        ("A", "tue", 2),
        ("B", "mon", 105),
        ("B", "tue", 4),
        ("B", "tue", 6),
    ]
    table = pd.DataFrame([*rows, ("C", "mon", np.nan)], columns=["v", "day", "y"]).assign(note=range(7))
    result = replay(table, minimize="y", block="day", ignore="note", model=model, batch=20, repeats=2, seed=0)
    assert (result.factors, result.candidates, result.best) == (("v",), 2, {"v": "A"})
    assert result.best_value == pytest.approx(52)
    assert (result.settled, result.wrong) == (2, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "maximize, minimize or target"),
        ({"maximize": "z"}, "z"),
        ({"maximize": "y", "factors": ["a"], "ignore": ["b"]}, "not both"),
        ({"maximize": "y", "noise": -1}, "noise"),
        ({"maximize": "y", "batch": 0}, "batch"),
        ({"maximize": "y", "within": -1}, "within"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        replay(TABLE, **options)


def test_the_command_prints_a_table_or_json(run):
    TABLE.assign(well=range(12), plate=1).drop(index=3).to_csv("table.csv", index=False)
    line = "replay table.csv --maximize y --noise 1 --within 2 --batch 6 --batches 2 --repeats 2 --seed 0"
    assert "11 variants of a, b." in run(f"{line} --ignore well,plate").out
    printed = json.loads(run(f"{line} --factors a --factors b --json").out)
    assert (printed["best"], len(printed["curve"])) == ({"a": 3, "b": "q"}, 2)
    run("replay table.csv", status=2)

"""Studies that change on the way."""

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft

TRUTH = {"A": 0.0, "B": 5.0, "C": 10.0, "D": 20.0}


def settle(study, rng):
    for _ in range(60):
        sheet = study.next(12)
        study.add(sheet.assign(y=sheet["v"].map(TRUTH) + rng.normal(size=12)))
        if study.best().settled:
            return study.best()
    raise AssertionError(study.best())


@pytest.mark.parametrize("model", ["auto", "independent"])
def test_adding_retiring_and_restoring_keep_history(model, tmp_path):
    study = ft.Study({"v": list("ABC")}, maximize="y", model=model, sigma=1, path=tmp_path / "s", seed=0)
    rng = np.random.default_rng(0)
    before = settle(study, rng)
    assert before.leader == {"v": "C"}

    receipt = study.change(add={"v": ["D"]})
    assert receipt.restarted == (model != "auto") == ("started again" in str(study.best()))
    assert study.best().observations == before.observations
    assert "D" in set(study.next(6)["v"]) if model == "auto" else not study.best().settled
    study.add(study.export().query("y != y").assign(y=lambda sheet: sheet["v"].map(TRUTH)))
    assert settle(study, rng).leader == {"v": "D"}

    study.change(retire={"v": "d"})
    assert settle(study, rng).leader == {"v": "C"}
    assert study.best().ranking["status"].tolist()[-1] == "retired"

    study.change(add={"v": ["D"]})
    assert settle(ft.Study.open(tmp_path / "s"), rng).leader == {"v": "D"}


def test_a_correction_voids_a_proof():
    study = ft.Study({"v": list("AB")}, maximize="y", model="main", sigma=1, seed=0)
    settle(study, np.random.default_rng(0))
    receipt = study.add({"run": [1], "y": ["failed"]}, correct=True)
    assert receipt.restarted
    assert not study.best().settled
    assert "started again when a result was corrected" in str(study.best())


def test_a_change_before_any_evidence_costs_nothing():
    study = ft.Study({"v": list("AB")}, maximize="y", model="main")
    assert not study.change(within=2).restarted


def test_changing_the_model_and_within_keeps_all_data():
    study = ft.Study({"v": list("ABC")}, maximize="y", model="main", seed=0)
    before = settle(study, np.random.default_rng(0))
    study.change(model="auto", within=2)
    after = study.best()
    assert (after.basis, after.observations, after.leader) == ("model", before.observations, before.leader)
    assert "within 2" in str(after)


def test_a_new_level_joins_the_combinations_that_are_still_run():
    study = ft.Study(pd.DataFrame({"a": ["x", "x", "y"], "t": [1, 2, 3]}), maximize="y")
    study.change(retire={"t": [2]})
    study.change(add={"a": ["z"]})
    study.change(add=pd.DataFrame({"t": [9], "a": ["x"]}))
    ranking = study.best().ranking
    assert sorted(zip(ranking["a"], ranking["t"], strict=True)) == [
        ("x", 1),
        ("x", 9),
        ("y", 3),
        ("z", 1),
        ("z", 3),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"retire": {"v": ["A", "B"]}}, "no candidate to run"),
        ({"retire": {"v": ["A", "Q"]}}, "no candidate with v=Q"),
        ({"add": {"w": ["A"]}}, "no factor 'w'"),
        ({"add": {"t": ["hot"]}}, "must be numbers"),
        ({"model": "v + nothing"}, "nothing"),
        ({"within": -1}, "within"),
    ],
)
def test_a_bad_change_changes_nothing(change, message):
    study = ft.Study({"v": list("AB"), "t": [1, 2]}, maximize="y")
    before = repr(study), study.settings
    with pytest.raises(ValueError, match=message):
        study.change(**change)
    assert (repr(study), study.settings) == before


def test_a_level_that_is_retired_does_not_live_on_in_candidates_added_with_it():
    study = ft.Study({"ligand": ["X", "S"], "temp": [60, 80]}, maximize="y", seed=0)
    study.change(retire={"ligand": "S"})
    study.change(add={"ligand": ["R", "S"]}, retire={"temp": 60})
    ranking = study.best().ranking
    assert sorted(zip(ranking["ligand"], ranking["temp"], strict=True)) == [("R", 80), ("S", 80), ("X", 80)]


def test_a_new_variant_is_not_called_predicted_where_the_model_says_nothing_of_it():
    study = ft.Study({"v": ["A", "B"]}, maximize="y", model="independent")
    study.add({"v": ["A", "B"], "y": [1, 2]})
    study.change(add={"v": "C"})
    assert "Never run: 1." in str(study.best())


def test_a_move_to_auto_says_nothing_of_a_proof():
    study = ft.Study({"v": ["A", "B"]}, maximize="y", model="independent", seed=0)
    study.add(study.next(4).assign(y=[1, 2, 3, 4]))
    assert str(study.change(model="auto")) == "Changed: model was set to auto. All results are kept."

"""A study from its definition to its verdict, under the default model and under named ones."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft

GRID = {"ligand": ["X", "S", "P"], "temp": [60, 80, 100]}
MODELS = ["auto", "main", "interactions", "quadratic", "independent"]


def measure(sheet, rng, sign=1):
    truth = sheet["ligand"].map({"X": 10.0, "S": 4.0, "P": 0.0}) + sheet["temp"] / 5
    return sheet.assign(y=sign * (truth + rng.normal(size=len(sheet))))


def settle(study, rng, sign=1):
    for _ in range(60):
        study.add(measure(study.next(12), rng, sign))
        if study.best().settled:
            break
    return study.best()


@pytest.mark.parametrize("model", MODELS)
def test_settles_on_the_best_and_then_plans_only_when_asked(model):
    study = ft.Study(GRID, maximize="y", model=model, within=1, seed=0)
    verdict = settle(study, np.random.default_rng(0))
    assert verdict.settled
    assert verdict.leader == {"ligand": "X", "temp": 100}
    assert verdict.interval[0] < verdict.estimate < verdict.interval[1]
    assert verdict.estimate == pytest.approx(30, abs=2)
    assert (verdict.basis, verdict.probability is None) == (
        ("model", False) if model == "auto" else ("proof", True)
    )
    assert (verdict.runs_to_go, verdict.rivals) == (0, 0)
    assert verdict.ranking.iloc[0][["ligand", "temp", "status"]].tolist() == ["X", 100, "leader"]
    assert [(effect.factor, effect.best) for effect in verdict.effects] == [("ligand", "X"), ("temp", 100)]
    assert str(verdict).startswith("Settled: ligand=X, temp=100 is within 1 of the best.")
    assert study.next().empty
    assert len(study.next(5)) == 5


@pytest.mark.parametrize("model", ["auto", "main"])
def test_minimizing_mirrors_maximizing(model):
    high = settle(ft.Study(GRID, maximize="y", model=model, within=1, seed=1), np.random.default_rng(1))
    low = settle(ft.Study(GRID, minimize="y", model=model, within=1, seed=1), np.random.default_rng(1), -1)
    assert (low.leader, low.observations, low.estimate) == (high.leader, high.observations, -high.estimate)
    assert low.interval == (-high.interval[1], -high.interval[0])
    assert low.effects[0].best == "X"


@pytest.mark.parametrize("model", ["auto", "main"])
def test_closing_and_opening_changes_nothing(model, tmp_path):
    kept = ft.Study(GRID, maximize="y", model=model, seed=3)
    ft.Study(GRID, maximize="y", model=model, seed=3, path=tmp_path / "s")
    rng = np.random.default_rng(0)
    for _ in range(4):
        sheet = kept.next(10)
        pd.testing.assert_frame_equal(ft.Study.open(tmp_path / "s").next(10), sheet)
        results = measure(sheet, rng)
        kept.add(results)
        ft.Study.open(tmp_path / "s").add(results)
        assert ft.Study.open(tmp_path / "s").best() == kept.best()


def test_two_handles_on_one_file_see_each_other(tmp_path):
    first = ft.Study(GRID, maximize="y", path=tmp_path / "s")
    second = ft.Study.open(tmp_path / "s")
    assert first.next(2)["run"].tolist() + second.next(2)["run"].tolist() == [1, 2, 3, 4]
    assert first.best().pending == 4


def test_threads_share_a_study_and_a_copy_goes_its_own_way():
    study = ft.Study(GRID, maximize="y", seed=0)
    with ThreadPoolExecutor(4) as pool:
        sheets = list(pool.map(study.next, [2] * 8))
    assert sorted(pd.concat(sheets)["run"]) == list(range(1, 17))
    copy.deepcopy(study).next(3)
    assert study.best().pending == 16


@pytest.mark.parametrize("model", ["auto", "main", "independent"])
class TestSmallCases:
    def test_one_run_each_leads_but_does_not_settle(self, model):
        study = ft.Study({"v": ["A", "B"]}, maximize="y", sigma=1, model=model)
        study.add({"v": ["A", "B"], "y": [10.5, 10.0]})
        assert (study.best().settled, study.best().leader) == (False, {"v": "A"})

    def test_the_ranking_shows_observed_beside_estimated(self, model):
        study = ft.Study({"v": ["A", "B"]}, maximize="y", sigma=3, model=model)
        study.add({"v": ["A"] + ["B"] * 20, "y": [12.0] + [8.0, 14.0] * 10})
        ranking = study.best().ranking.set_index("v").loc[["A", "B"]]
        assert not study.best().settled
        assert (ranking["observed"].tolist(), ranking["runs"].tolist()) == ([12, 11], [1, 20])
        assert ranking["estimate"].between(10.99, 12.01).all()

    def test_runs_still_out_are_allowed_for(self, model):
        study = ft.Study({"v": list("ABCD")}, maximize="y", model=model, seed=0)
        assert sorted([*study.next(2)["v"], *study.next(2)["v"]]) == list("ABCD")

    def test_without_noise_each_runs_once(self, model):
        study = ft.Study({"v": list("ABC")}, maximize="y", sigma=0, model=model, seed=0)
        sheet = study.next()
        assert sorted(sheet["v"]) == list("ABC")
        study.add(sheet.assign(y=sheet["v"].map({"A": 1, "B": 3, "C": 2})))
        assert (study.best().settled, study.best().leader) == (True, {"v": "B"})

    def test_before_any_result_there_is_no_leader(self, model):
        verdict = ft.Study(GRID, maximize="y", model=model).best()
        assert (verdict.settled, verdict.leader, verdict.observations, len(verdict.ranking)) == (
            False,
            None,
            0,
            9,
        )
        assert json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["estimate"] is None


def test_main_effects_predict_a_variant_that_was_never_run():
    study = ft.Study({"a": [0, 1], "b": [0, 1]}, maximize="y", model="main")
    study.add({"a": [0, 1, 0], "b": [0, 0, 1], "y": [1, 2, 3]})
    verdict = study.best()
    assert (verdict.leader, verdict.estimate) == ({"a": 1, "b": 1}, pytest.approx(4))
    assert verdict.ranking["source"].tolist() == ["never run", "measured", "measured", "measured"]
    assert "never run" in str(verdict)


def test_a_factor_may_have_the_name_of_a_ranking_column():
    study = ft.Study({"status": ["old", "new"], "round": [1, 2]}, maximize="y", seed=0)
    study.add(study.next(4).assign(y=[1, 2, 3, 4]))
    assert set(study.best().ranking["status"]) == {"old", "new"}
    assert set(study.export()["round"]) == {1, 2}


def test_labels_stay_text_in_a_notebook():
    study = ft.Study({"<i>": ["<b>", "=1+1"]}, maximize="y")
    study.add({"<i>": ["<b>", "=1+1"], "y": [2, 1]})
    html = study.best()._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert "<i>" not in html


def test_progress_retells_each_round():
    study, rng, seen = ft.Study(GRID, maximize="y", seed=0), np.random.default_rng(0), []
    for _ in range(3):
        study.add(measure(study.next(4), rng))
        seen.append((study.best().observations, study.best().estimate))
    assert [(point.observations, point.estimate) for point in study.progress()] == seen


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maximize": None}, "Name the outcome"),
        ({"minimize": "Y"}, "named twice"),
        ({"maximize": "Temp"}, "both a factor and the outcome"),
        ({"block": "run"}, "both the run numbers and the block"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"confidence": 0.05}, "such as 0.95"),
        ({"within": -1}, "within"),
        ({"within": float("nan")}, "within"),
        ({"sigma": -1}, "sigma"),
        ({"bounds": (5, 1)}, "low below high"),
        ({"bounds": (0, 1), "ideal": 2}, "ideal"),
        ({"goal": "win"}, "best, earn"),
        ({"model": "mian"}, "mian"),
        ({"forbid": "temp > 0"}, "no candidate"),
        ({"seed": "x"}, "seed"),
        ({"maximize": None, "rate": "a/b"}, "two count columns"),
        ({"maximize": None, "rate": ("a", "b"), "within": 3}, "0.003 means"),
    ],
)
def test_a_bad_definition_is_refused_and_leaves_no_file(settings, message, tmp_path):
    with pytest.raises(ValueError, match=message) as refusal:
        ft.Study(GRID, path=tmp_path / "s", **{"maximize": "y"} | settings)
    assert isinstance(refusal.value, ft.FewtrialsError)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("n", [0, -1, 2.5, "8", 10**7])
def test_a_bad_number_of_runs_is_refused(n):
    study = ft.Study(GRID, maximize="y")
    with pytest.raises(ft.FewtrialsError, match=r"^n "):
        study.next(n)
    assert study.best().pending == 0

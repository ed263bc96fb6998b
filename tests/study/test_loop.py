"""`Study.run`: it ends, spends its budget once, and loses nothing."""

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from fewtrials.study import loop

LEVELS = {"ligand": ["a", "b", "c"], "temp": [60, 80]}


class Bench:
    def __init__(self, noise=1.0, stop_at=None):
        self.rows, self.noise, self.stop_at, self.rng = [], noise, stop_at, np.random.default_rng(0)

    def __call__(self, row):
        if len(self.rows) == self.stop_at:
            raise KeyboardInterrupt
        self.rows.append(row)
        return 10 * (row["ligand"] == "b") + row["temp"] / 4 + self.noise * self.rng.normal()


def study_of(**options):
    return ft.Study(LEVELS, **{"maximize": "y", "seed": 0} | options)


@pytest.mark.parametrize("options", [{}, {"model": "main"}, {"goal": "earn"}, {"block": "day"}], ids=str)
def test_it_runs_until_settled(options):
    verdict = study_of(**options).run(bench := Bench(), batch=6)
    assert verdict.settled
    assert verdict.leader == {"ligand": "b", "temp": 80}
    assert (verdict.observations, verdict.pending) == (len(bench.rows), 0)
    assert set(bench.rows[0]) == set(LEVELS)


@pytest.mark.parametrize("batch", [None, 4])
def test_a_resumed_script_spends_its_budget_once(tmp_path, batch):
    study = study_of(path=tmp_path / "s.study")
    study.add({"ligand": ["a"], "temp": [60], "y": [3.0]})
    with pytest.raises(KeyboardInterrupt):
        study.run(first := Bench(50, stop_at=2), batch=batch, budget=11)
    record = ft.Study.open(study.path).export()
    out = record[record["y"].isna()][list(LEVELS)].to_dict("records")
    assert len(record) - len(out) == 3
    verdict = ft.Study.open(study.path).run(second := Bench(50), batch=batch, budget=11)
    assert out == second.rows[: len(out)] != []
    assert (len(first.rows + second.rows), verdict.observations, verdict.pending) == (11, 12, 0)
    assert study.run(Bench(stop_at=0), budget=11).observations == 12


def test_a_slow_batch_is_saved_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_UNSAVED", -1)
    study, seen = study_of(path=tmp_path / "s.study"), []
    study.run(lambda row: seen.append(int(study.export()["y"].count())) or 1.0, batch=3, budget=3)
    assert seen == [0, 1, 2]


def test_outcomes_may_be_of_any_usual_kind():
    given = [
        None,
        float("nan"),
        pd.NA,
        np.ma.masked,
        True,
        np.float32(2),
        np.array([3]),
        "<4",
        {"y": 5, "note": "x"},
    ]
    verdict = (study := study_of()).run(lambda row: given.pop(0), batch=9, budget=9)
    assert (verdict.failed, verdict.observations) == (4, 5)
    assert list(study.export()["y"]) == [*["failed"] * 4, 1, 2, 3, "<4", 5]
    assert study.export()["note"].iloc[-1] == "x"


@pytest.mark.parametrize(
    ("bad", "cause", "kept"), [(7, "bounds", 4), ([1, 2], "must give a number", 2), ({"z": 1}, "no 'y'", 2)]
)
def test_a_bad_outcome_is_named_and_the_others_are_kept(bad, cause, kept):
    study, given = study_of(bounds=(0, 1)), [0.1, 0.2, bad, 0.3, 0.4]
    with pytest.raises(ft.FewtrialsError, match=cause):
        study.run(lambda row: given.pop(0), batch=5)
    assert (study.best().observations, study.best().pending) == (kept, 5 - kept)


def test_a_rate_study_is_asked_for_successes_in_its_trials():
    study, rng = ft.Study({"page": ["a", "b"]}, rate=("orders", "visits"), seed=0), np.random.default_rng(0)

    def visit(row):
        return rng.binomial(row["visits"], 0.1 + 0.05 * (row["page"] == "b"))

    assert study.run(visit, batch=40, budget=100).observations == 100
    verdict = study.run(visit)
    assert (verdict.settled, verdict.leader) == (True, {"page": "b"})


def test_a_range_needs_a_budget_or_within():
    study = ft.Study({"x": ft.Range(0, 1)}, maximize="y", seed=0)
    with pytest.raises(ft.FewtrialsError, match=r"budget.*within"):
        study.run(lambda row: row["x"])
    assert study.run(lambda row: row["x"], budget=5).observations == 5


def test_it_stops_where_the_study_cannot_settle(monkeypatch):
    monkeypatch.setattr(loop, "PATIENCE", loop.Patience(runs=100, repeats=30))
    rng = np.random.default_rng(1)
    hopeless = [
        ({}, lambda row: None, "all failed"),
        ({}, lambda row: 1.5, "only repeated"),
        ({"model": "independent"}, lambda row: rng.normal(), "tied"),
        ({"model": "main", "sigma": 0.01}, lambda row: rng.normal(), "warning"),
    ]
    for options, measure, cause in hopeless:
        with pytest.warns(UserWarning, match=cause):
            assert not study_of(**options).run(measure, batch=20).settled

"""Settings at which runs fail are named, and no longer take the plans."""

import re

import numpy as np
import pytest

import fewtrials as ft

GAINS = {"X": 8, "S": 5, "R": 2, "P": -20}


def run_plates(study, fails, plates, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(plates):
        runs = study.next(12)
        values = rng.normal(70 + runs["lig"].map(GAINS) + (runs["temp"] - 90) / 2, 1).round(2)
        study.add(runs.assign(y=np.where(fails(runs, rng), "failed", values.astype(object))))
    return study.best()


def study_of(temps, seed=0):
    return ft.Study({"lig": list(GAINS), "temp": temps}, maximize="y", within=3, seed=seed)


@pytest.mark.parametrize("temps", [[40, 60, 80, 100, 120], ft.Range(40, 120)], ids=["levels", "range"])
def test_a_region_that_fails_is_named_as_forbid_takes_it(temps):
    study = study_of(temps)
    verdict = run_plates(study, lambda runs, _: runs["temp"] > 90, 8)
    assert verdict.failed <= 45  # of 96, where plans that kept going there lost about 70
    assert verdict.warnings[0] in verdict.summary
    assert verdict.summary[-1] == "Next: see to that, before you go on."
    condition = re.search(r"runs with (temp >= \d+),", verdict.warnings[0])[1]
    assert 90 < int(condition.split()[-1]) <= 100
    study.change(forbid=condition)
    assert not study.best().warnings
    assert run_plates(study, lambda runs, _: runs["temp"] > 90, 4, seed=1).leader["lig"] == "X"


def test_a_combination_that_fails_is_found():
    verdict = run_plates(
        study_of([40, 60, 80, 100, 120]), lambda runs, _: (runs["lig"] == "X") & (runs["temp"] == 120), 8
    )
    assert "lig == 'X'" in verdict.warnings[0]
    assert re.search("temp [>=]= 120", verdict.warnings[0])
    assert verdict.ranking.set_index(["lig", "temp"]).loc[("X", 120), "source"] == "failed"


@pytest.mark.parametrize("seed", range(5))
def test_failures_by_chance_name_no_region(seed):
    study = study_of([40, 60, 80, 100, 120], seed)
    for plate in range(5):
        verdict = run_plates(study, lambda runs, rng: rng.random(len(runs)) < 0.3, 1, 10 * seed + plate)
        assert "no more are planned" not in str(verdict)


def test_one_plate_that_was_dropped_closes_nothing():
    study = study_of([40, 60, 80, 100, 120])
    study.add({"lig": list(GAINS) * 6, "temp": [40, 60, 80] * 8, "y": np.arange(24) % 5})
    study.add(study.next(12, fix={"temp": 120}).assign(y="failed"))
    assert not study.best().warnings
    study.add(study.next(4, fix={"temp": 120}).assign(y="failed"))
    assert "Of the 16 runs with temp" in study.best().warnings[0]
    assert (study.next(12)["temp"] < 120).all()
    assert len(study.next(2, fix={"temp": 120})) == 2

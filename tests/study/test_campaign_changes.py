"""Mixtures, plates and ranges that are fixed, changed, reopened or exported."""

import numpy as np
import pytest

import fewtrials as ft
from fewtrials.record.candidates import parse_factors

PARTS = {"a": ft.Range(5, 20), "b": ft.Range(20, 60), "c": ft.Range(20, 60)}


def test_a_part_may_be_fixed_more_finely_than_it_is_planned():
    sheet = ft.Study(PARTS, mixture=(list(PARTS), 100), maximize="y", seed=0).next(4, fix={"a": 12.345})
    assert set(sheet.a) == {12.345}
    assert set(sheet[list(PARTS)].sum(axis=1).round(10)) == {100}


def test_a_mixture_gains_a_part(tmp_path):
    study = ft.Study(PARTS, mixture=(list(PARTS), 100), maximize="y", seed=0, path=tmp_path / "s")
    study.add(study.next(4).assign(y=[1, 2, 3, 4]))
    new = {"add": {"d": ft.Range(0, 10)}, "mixture": ([*PARTS, "d"], 100)}
    with pytest.raises(ValueError, match="had none of"):
        study.change(**new, was={"d": 2})
    study.change(**new, was={"d": 0})
    sheet = ft.Study.open(tmp_path / "s").next(6)
    assert sheet.d.max() > 0
    assert set(sheet[[*PARTS, "d"]].sum(axis=1).round(10)) == {100}


def test_a_part_that_cannot_vary_is_named():
    parts = dict.fromkeys("ab", ft.Range(0, 50))
    assert "no room to vary a and b" in str(ft.Study(parts, mixture=(list(parts), 100), maximize="y"))


def test_an_export_keeps_its_plates():
    rng, factors = np.random.default_rng(0), {"t": [40, 60, 80], "v": list("AB")}
    study, copy = (ft.Study(factors, maximize="y", within=1, seed=0) for _ in range(2))
    for plate in ({}, *[{"same": "t"}] * 4):
        sheet = study.next(6, **plate)
        study.add(sheet.assign(y=rng.normal(rng.normal(0, 5) + 3 * (sheet.v == "B"), 0.5)))
    before, table = study.best(), study.export()
    assert table["planned plate"].unique().tolist() == [0, 2, 3, 4, 5]
    for one in (study, copy):
        one.add(table)
        assert one.best().interval == pytest.approx(before.interval)
    assert len(ft.Study(table, maximize="y").next(1).columns) == 4


def test_listed_numbers_become_a_range_and_are_told_when_they_stop(tmp_path):
    study = ft.Study({"t": [40, 80], "v": list("AB")}, maximize="y", path=tmp_path / "s")
    with pytest.raises(ValueError, match="labels"):
        study.change(add={"v": ft.Range(0, 1)})
    study.change(add={"t": ft.Range(60, 120)})
    assert "t: 40 to 120, any setting" in str(ft.Study.open(tmp_path / "s"))
    assert "t kept only a few levels" in str(study.change(goal="earn"))


def test_the_command_takes_steps():
    assert parse_factors(["n=1..64:step=1", "m=1..1024:log:step=1", "x=0..1:step=0.25"]) == {
        "n": ft.Range(1, 64, step=1),
        "m": ft.Range(1, 1024, step=1, log=True),
        "x": ft.Range(0, 1, step=0.25),
    }


def test_a_range_by_ratios_has_no_zero_to_predict():
    study = ft.Study({"x": ft.Range(0.1, 10, log=True)}, maximize="y")
    study.add({"x": [1, 2], "y": [1, 2]})
    with pytest.raises(ValueError, match="above 0"):
        study.predict({"x": 0})

"""Several outcomes in a row, any of which may come later; and settings that miss their plan."""

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from tests.record.test_identity import LETTERS, refused, table

BOTH = "l,y,z|A,50.21,1.13|B,50.33,2.74|C,47.12,0.42|D,49.54,3.08"


def campaign(candidates=LETTERS, **options):
    return ft.Study(candidates, **{"maximize": "y", "require": "z <= 2", "seed": 0} | options)


def history(study):
    with study._record.current() as ledger:
        return ledger.history


def means(study):
    first = history(study)
    return [sorted(one.observations.mean.tolist()) for one in (first, *first.others)]


def test_each_outcome_has_its_own_history_and_sign():
    study = campaign()
    study.add(table("l,y,z|A,50,<0.5|B,,3|C,failed,1|D,failed,|A,>60,|B,,"))
    first = history(study)
    (second,) = first.others
    assert means(study) == [[50, 60], [-3, -1, -0.5]]
    assert [one.capped.points.tolist() for one in (first, second)] == [[[0]], [[0]]]
    assert [(len(one.pending), len(one.failed)) for one in (first, second)] == [(1, 1)] * 2
    assert study.export_columns()["z"] == ["<0.5", 3, 1, None, None, None]
    assert study.export_columns()["y"] == [50, None, "failed", "failed", ">60", None]
    assert str(study.add(study.export())) == "Added 0 results; 5 already counted; 1 run still out."
    study.cancel()
    assert history(study).others[0].observations is second.observations


def test_a_known_outcome_is_never_asked_for():
    prices = {"l": list("ABCD"), "price": [1, 2, 3, 4]}
    study = ft.Study(LETTERS, maximize="price", minimize="y", describe={"l": pd.DataFrame(prices)})
    study.add(table("l,y|A,5|B,6"))
    assert means(study) == [[], [-6, -5]]
    assert list(study.export_columns()) == ["run", "l", "y", "round"]


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("planned", [True, False])
def test_an_outcome_that_comes_later_fills_its_blank(planned, numbered):
    study, rng = campaign(block="plate"), np.random.default_rng(0)
    sheet = study.next(8) if planned else pd.DataFrame({"run": range(1, 9), "l": list("ABCD") * 2})
    assert not planned or list(sheet) == ["run", "l", "plate", "y", "z"]
    sheet = sheet.assign(plate="P1", y=rng.normal(50, 3, 8).round(1), z=rng.random(8).round(2))
    sheet = sheet if numbered else sheet.drop(columns="run")
    study.add(sheet.drop(columns="z"))
    study.add(sheet.assign(z=sheet["z"].where(sheet.index < 3)))
    assert (
        str(study.add(sheet.sort_values("z"))) == "Added 0 results; 5 filled in further; 3 already counted."
    )
    study.add(sheet.assign(y=None), only_new=True)
    assert means(study) == [sorted(sheet["y"]), sorted(-sheet["z"])]
    record = study.export()
    assert sorted(zip(record["y"], record["z"], strict=True)) == sorted(
        zip(sheet["y"], sheet["z"], strict=True)
    )
    assert "corrected from" not in record


def test_a_later_outcome_needs_only_its_run_and_one_that_differs_needs_correcting():
    study = campaign(block="plate")
    study.add(table(BOTH).assign(run=[1, 2, 3, 4], plate="P1", z=None))
    study.add(table("run,z|1,1.5|2,failed"))
    refused(study, table("run,z|1,1.6"), "run 1 was already added as y 50.21, z 1.5")
    study.add(table("run,y,z|1,failed,|3,,0.4"), correct=True)
    assert means(study) == [[47.12, 49.54, 50.33], [-1.5, -0.4]]
    assert study.export_columns()["corrected from"] == ["y 50.21, z 1.5 (plate P1)", None, None, None]
    refused(study, table("run,y|1,50.21"), "already added")


def test_outcomes_that_came_apart_count_once_when_they_come_together():
    study, rows = campaign(), table(BOTH)
    for name in "yz":
        study.add(rows[["l", name]])
    study.add(rows, only_new=True)
    assert means(study) == [sorted(rows["y"]), sorted(-rows["z"])]


def test_a_mended_second_outcome_is_no_new_run_even_among_ties():
    study, rows = campaign(), table(f"{BOTH}|A,50.21,1.77")
    study.add(rows)
    rows.loc[1, "z"] = 2.47
    refused(study, rows[::-1], "1 may have been changed")
    assert "1 corrected" in str(study.add(rows[::-1], correct=True))
    assert means(study) == [sorted(rows["y"]), sorted(-rows["z"])]


def test_an_outcome_without_noise_does_not_make_new_replicates_look_old():
    study = campaign()
    study.add(table(BOTH))
    study.add(table("l,y,z|A,51.92,1.13|B,48.45,2.74|C,46.07,0.42|D,50.11,3.08|A,49.18,1.13"))
    assert len(means(study)[0]) == 9


def test_an_outcome_under_another_heading_is_not_lost_in_silence():
    study = campaign(require="impurity <= 2")
    refused(study, table("l,y,impurity (%)|A,50,1"), "'impurity \\(%\\)' may be the outcome 'impurity'")
    refused(study, table("l,x|A,50"), "no column 'y' or 'impurity'")


def test_an_outcome_is_added_from_a_kept_column_and_dropped_without_loss(tmp_path):
    study = campaign(require=None, path=tmp_path / "s")
    study.add(table("l,y,Z|A,50,1.5|B,51,<0.5|C,52,see book|D,,2.5|A,53,"))
    assert "gave 3 values of z; 1 cell could not count" in str(study.change(require="z <= 2"))
    assert means(ft.Study.open(study.path)) == [[50, 51, 52, 53], [-2.5, -1.5, -0.5]]
    before = study.export_columns()
    assert before["z (as written)"] == [None, None, "see book", None, None]
    study.change(require=[])
    assert study.export_columns() == before
    assert str(study.add(study.export())).startswith("Added 0 results; 4 already counted")
    study.change(require="z >= 1")
    assert means(study)[1] == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_factor_that_does_not_apply_round_trips(suffix, tmp_path):
    from fewtrials.tables.writing import write_table

    candidates = table("how,time,lamp|heat,10,|heat,20,|light,,UV|light,,blue")
    study, fresh = (ft.Study(candidates, maximize="y", seed=0) for _ in range(2))
    write_table(study.next_columns(4) | {"y": [1.5, 2.5, 3.5, 4.5]}, tmp_path / f"runs.{suffix}")
    assert str(study.add(tmp_path / f"runs.{suffix}")) == "Added 4 results."
    write_table(study.export_columns(), tmp_path / f"all.{suffix}")
    assert str(study.add(tmp_path / f"all.{suffix}")) == "Added 0 results; 4 already counted."
    fresh.add(study.export())
    assert fresh.export().drop(columns="round").equals(study.export().drop(columns="round"))


def ranged():
    study = ft.Study(
        {"l": ["A", "B"], "t": ft.Range(40, 120), "c": ft.Range(0.1, 10, log=True)}, maximize="y"
    )
    study.add(table("run,l,t,c,y|1,A,80,1,|2,A,84,1,|3,B,80,1,|4,A,120,0.1,"))
    return study


@pytest.mark.parametrize("numbered", [True, False])
def test_a_setting_a_little_off_its_plan_is_that_run(numbered):
    study, rows = (
        ranged(),
        table("run,l,t,c,y|1,A,73,1.2,5.1|2,A,81,1,6.2|3,B,79.6,0.9,7.3|4,A,120.4,0.1,8.4"),
    )
    rows = rows if numbered else rows.drop(columns="run")
    study.add(rows[:2])
    study.add(rows, only_new=True)
    record = study.export()
    assert (record["t"].tolist(), len(history(study).pending)) == ([73, 81, 79.6, 120.4], 0)
    assert "corrected from" not in record


@pytest.mark.parametrize("row", ["1,A,60,1", "1,A,80,2", "1,B,79.6,1", "4,B,120.4,0.1", "4,A,140,0.1"])
def test_a_setting_far_off_its_plan_is_a_slip(row):
    study, rows = ranged(), table(f"run,l,t,c,y|{row},5")
    refused(study, rows, "but this row has")
    refused(study, rows.assign(c=0), "log range")


def test_a_later_outcome_on_a_fresh_copy_of_the_plan_keeps_the_setting_that_was_made():
    study = campaign({"t": [60, 80]})
    plan = study.next(2)
    study.add(plan.assign(t=plan["t"] - 0.4, y=[5, 6]))
    study.add(plan.assign(z=[1, 2]))
    assert (sorted(study.export()["t"]), means(study)[1]) == ([59.6, 79.6], [-2, -1])


def test_a_weighed_blend_is_kept_near_its_total_and_refused_far_from_it():
    study = ft.Study({name: ft.Range(10, 60) for name in "abc"}, maximize="y", mixture=(list("abc"), 100))
    study.add(table("a,b,c,y|30.2,29.9,40.3,5"))
    assert study.export_columns()["c"] == [40.3]
    refused(study, table("a,b,c,y|30,30,30,5"), r"a \+ b \+ c make 90, not 100")

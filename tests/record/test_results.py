"""What `add` counts, and what it refuses."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewtrials as ft

LETTERS = {"v": ["A", "B", "C", "D"]}


def letters(**settings):
    return ft.Study(LETTERS, maximize="y", seed=0, **settings)


def counts(study):
    verdict = study.best()
    return verdict.observations, verdict.pending, verdict.failed


@pytest.mark.parametrize("planned", [True, False])
def test_blank_stays_pending_failed_is_given_up_and_zero_counts(planned):
    study = letters()
    sheet = study.next(4) if planned else pd.DataFrame(LETTERS)
    study.add(sheet.assign(y=[5, None, "failed", 0]))
    assert counts(study) == (2, 1, 1)


def test_a_sheet_counts_once_however_it_is_filled_and_added():
    study = letters()
    sheet = study.next(4)
    study.add(sheet.assign(y=[1.5, 2.5, None, None]))
    receipts = [str(study.add(sheet.assign(y=[1.5, 2.5, 3.5, 4.5]))) for _ in range(2)]
    assert receipts == ["Added 2 results; 2 already counted.", "Added 0 results; 4 already counted."]
    study.add(sheet)
    assert counts(study) == (4, 0, 0)


@given(st.lists(st.sets(st.integers(0, 5)), max_size=5))
def test_any_overlapping_pieces_count_each_run_once(pieces):
    study = letters()
    sheet = study.next(6).assign(y=np.arange(6.0))
    for piece in pieces:
        study.add(sheet.iloc[sorted(piece)])
    assert sorted(study.export()["y"].dropna()) == sorted(set().union(*pieces))


def test_another_value_for_a_run_is_refused_until_it_is_called_a_correction():
    study = letters()
    sheet = study.next(4).assign(y=[1.0, 2.0, 3.0, 4.0])
    study.add(sheet)
    sheet.loc[2, "y"] = 30.0
    with pytest.raises(ft.FewtrialsError, match=r"run 3 was already added as 3,.*correct=True"):
        study.add(sheet)
    assert study.export()["y"].tolist() == [1, 2, 3, 4]
    assert str(study.add(sheet, correct=True)) == "Added 0 results; 1 corrected; 3 already counted."
    assert study.export()["y"].tolist() == [1, 2, 30, 4]
    assert study.export()["corrected from"].dropna().tolist() == ["3"]
    assert study.best().leader == {"v": sheet.loc[2, "v"]}


@pytest.mark.parametrize("shortened", [0.333333333333333, 0.333333333, 0.3333333])
def test_a_value_that_went_through_a_spreadsheet_is_the_same_value(shortened):
    study = letters()
    sheet = study.next(2)
    study.add(sheet.assign(y=[1 / 3, 1e9 + 0.25]))
    study.add(sheet.assign(y=[shortened, None]))
    assert counts(study) == (2, 0, 0)
    for other in ([0.33, None], [None, 1e9], [None, 1e9 + 0.5]):
        with pytest.raises(ft.FewtrialsError, match="already added"):
            study.add(sheet.assign(y=other))


def test_a_run_with_other_levels_than_planned_is_refused():
    study = letters()
    sheet = study.next(2).assign(y=1.0)
    with pytest.raises(ValueError, match="run 1 is v="):
        study.add(sheet.assign(v=sheet["v"].tolist()[::-1]))


def test_a_run_twice_in_one_table():
    study = letters()
    study.add({"run": [1, 1], "v": ["A", "A"], "y": [2, 2]})
    with pytest.raises(ValueError, match="run 2 is in this table twice"):
        study.add({"run": [2, 2], "v": ["A", "A"], "y": [2, 3]})
    assert counts(study) == (1, 0, 0)


def test_a_run_number_alone_will_do():
    study = letters()
    sheet = study.next(3)
    study.add({"run": [3, 1], "y": [9.0, 1.0]})
    assert study.best().leader == {"v": sheet.loc[2, "v"]}
    with pytest.raises(ValueError, match=r"row 1, column 'run'.*no column 'v'"):
        study.add({"run": [2, "Total"], "y": [1.0, 1.0]})


def test_a_workbooks_summary_sheet_is_passed_over(tmp_path):
    study = ft.Study({"a": ["x", "y"], "b": [1, 2]}, maximize="z")
    rows = pd.DataFrame({"a": list("xxyy"), "b": [1, 2, 1, 2], "z": [1, 2, 3, 4]})
    with pd.ExcelWriter(tmp_path / "r.xlsx") as book:
        rows.groupby("a")["z"].mean().to_excel(book, sheet_name="Summary")
        rows.to_excel(book, sheet_name="Data")
    study.add(tmp_path / "r.xlsx")
    assert study.export()["z"].tolist() == [1, 2, 3, 4]


def test_the_users_own_run_labels_count_once_and_numbering_goes_on_after_them():
    study = letters()
    rows = {"run": ["17", "exp-2"], "v": ["A", "B"], "y": [1.0, 2.0]}
    study.add(rows)
    study.add(rows)
    assert counts(study) == (2, 0, 0)
    assert study.next(1)["run"].tolist() == [18]


def test_equal_rows_all_count_but_a_repeated_table_is_refused():
    study = letters()
    rows = pd.DataFrame({"v": ["A", "A", "B"], "y": [1.0, 1.0, 2.0]})
    study.add(rows)
    with pytest.raises(ft.FewtrialsError, match="again=True"):
        study.add(rows.iloc[::-1])
    assert counts(study) == (3, 0, 0)
    study.add(rows, again=True)
    assert counts(study) == (6, 0, 0)


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0], [0, 4, 1, 5, 2, 3]])
def test_a_log_that_has_grown_is_not_counted_twice_however_it_is_sorted(order):
    study = letters()
    log = pd.DataFrame({"v": list("ABCDAB"), "y": [1.1, 2.2, 3.3, 4.4, 5.5, 6.6]})
    study.add(log.head(4))
    with pytest.raises(ft.FewtrialsError, match="4 of the 6 rows"):
        study.add(log.iloc[order])


def test_overlapping_reports_of_daily_counts_are_not_counted_twice():
    study = ft.Study({"v": ["A", "B"]}, rate=("y", "n"), block="day")
    log = pd.DataFrame({"v": list("ABABAB"), "day": [1, 1, 2, 2, 3, 3], "y": [3, 4, 3, 4, 3, 4], "n": 100})
    study.add(log.head(4))
    with pytest.raises(ft.FewtrialsError, match="2 of the 4 rows"):
        study.add(log.tail(4))
    study.add(log.tail(2))
    study.add({"v": list("AABB"), "day": 4 * [3], "y": [3, 5, 4, 2], "n": 4 * [100]}, again=True)
    assert counts(study) == (1000, 0, 0)


def test_a_sheet_that_has_lost_its_run_numbers_is_not_counted_twice():
    study = letters()
    sheet = study.next(4).assign(y=[1.5, 2.5, 3.5, 4.5])
    study.add(sheet)
    with pytest.raises(ft.FewtrialsError, match="again=True"):
        study.add(sheet.drop(columns="run"))


def test_a_half_filled_sheet_without_numbers_is_not_counted_twice():
    study = letters()
    study.add(LETTERS | {"y": [1, None, 3, None]})
    with pytest.raises(ft.FewtrialsError, match="2 of the 4 rows"):
        study.add(LETTERS | {"y": [1, 2, 3, 4]})


def test_results_that_repeat_for_a_reason_are_counted():
    study, rng = letters(), np.random.default_rng(0)
    study.add(LETTERS | {"y": [1, 2, 3, 4]})
    study.add({"v": rng.choice(LETTERS["v"], 200), "y": rng.integers(1, 5, 200)})
    sheet = study.next(40).drop(columns="run")
    study.add(sheet.assign(y=sheet["v"].map({"A": 1, "B": 2, "C": 3, "D": 4})))
    assert counts(study) == (244, 0, 0)


def test_replicates_that_came_without_numbers_count_once_when_they_come_with_them():
    study = letters()
    sheet = study.next(20).assign(y=np.arange(20.0))
    study.add(sheet.drop(columns="run"))
    study.add(pd.concat([sheet, sheet]))
    assert counts(study) == (20, 0, 0)


def test_a_sheet_is_filled_cell_by_cell_and_added_row_by_row():
    study = letters(block="day")
    sheet = study.next(3)
    sheet.loc[0, ["day", "y"]] = ["Mon", 2.5]
    sheet.loc[1, "y"] = "failed"
    for _, row in sheet.iterrows():
        study.add(row)
    assert counts(study) == (1, 1, 1)


def test_means_by_variant_are_a_table():
    study = letters()
    study.add(pd.DataFrame({"v": list("AAB"), "y": [1, 2, 3]}).groupby("v")["y"].mean())
    assert study.export()["y"].tolist() == [1.5, 3]


def test_rows_without_numbers_stand_in_for_the_runs_still_out():
    study = letters()
    sheet = study.next(4).assign(y=[1.0, 2.0, 3.0, 4.0])
    study.add(sheet.drop(columns="run"))
    assert counts(study) == (4, 0, 0)
    study.add(sheet)
    assert counts(study) == (4, 0, 0)


def test_a_failed_run_may_yet_report():
    study = letters()
    sheet = study.next(1)
    study.add(sheet.assign(y="failed"))
    study.add(sheet.assign(y=3))
    assert counts(study) == (1, 0, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"ligand": ["XPhos", "SPhoss"], "y": [1, 2]}, r"SPhoss.*SPhos"),
        ({"ligand": ["XPhos", "SPhos"], "y": [1, np.inf]}, "inf"),
        ({"ligand": ["XPhos", "SPhos"], "y": [1, "lots"]}, "lots"),
        ({"ligand": ["XPhos", "SPhos"], "y": [1, 101]}, "bounds"),
        ({"ligand": ["XPhos"], "outcome": [1]}, "'y'"),
        ("no such file.csv", "no such file.csv"),
    ],
)
def test_one_bad_row_refuses_the_whole_table(rows, message):
    study = ft.Study({"ligand": ["XPhos", "SPhos"]}, maximize="y", bounds=(0, 100))
    with pytest.raises(ft.FewtrialsError, match=message):
        study.add(rows)
    assert study.export().empty


def test_a_combination_that_is_no_candidate_is_refused():
    study = ft.Study(pd.DataFrame({"a": ["x", "y"], "b": [1, 2]}), maximize="y")
    with pytest.raises(ValueError, match="a=x, b=2 is not among"):
        study.add({"a": ["x"], "b": [2], "y": [1]})


def test_a_result_in_the_forbidden_region_counts_but_is_never_run_or_named():
    study = ft.Study({"t": [1, 2, 3]}, maximize="y", forbid="t > 2", seed=0)
    study.add({"t": [1, 2, 3], "y": [1.0, 2.0, 9.0]})
    assert (study.best().observations, study.best().leader) == (3, {"t": 2})
    assert set(study.next(10)["t"]) <= {1, 2}


def test_a_result_needs_its_block():
    study = letters(block="plate")
    sheet = study.next(2)
    assert list(sheet) == ["run", "v", "plate", "y"]
    with pytest.raises(ValueError, match="needs its plate"):
        study.add(sheet.assign(y=1.0))


def test_polars_and_extra_columns_and_untouched_input():
    study = letters()
    sheet = study.next(4).assign(y=[1.0, 2.0, 3.0, 4.0], chemist="x")
    before = sheet.copy()
    study.add(sheet.head(2))
    study.add(pl.DataFrame(sheet.tail(2).to_dict("list")))
    assert counts(study) == (4, 0, 0)
    pd.testing.assert_frame_equal(sheet, before)


def test_export_goes_back_into_this_study_and_into_a_new_one(tmp_path):
    study = letters(block="day")
    study.add(study.next(4).assign(y=[5, None, "failed", 0.1], day="Mon"))
    study.add({"v": ["A", "A"], "y": [2.0, 2.0], "day": ["Tue", "Tue"]})
    study.export().to_csv(tmp_path / "all.csv", index=False)
    before = counts(study)
    for target in (study, letters(block="day")):
        target.add(tmp_path / "all.csv")
        assert counts(target) == before
        assert target.best().estimate == pytest.approx(study.best().estimate)


def test_levels_come_back_as_given():
    study = ft.Study({"n": [6, 7.5], "code": ["007", "NA"]}, minimize="y", seed=0)
    sheet = study.next(4)
    assert sorted(pd.read_csv(io.StringIO(sheet.to_csv()), dtype=str)["n"]) == ["6", "6", "7.5", "7.5"]
    study.add(
        sheet.assign(
            y=[0.0 if row == (6, "007") else 9.0 for row in zip(sheet["n"], sheet["code"], strict=True)]
        )
    )
    assert repr(study.best().leader) == "{'n': 6, 'code': '007'}"


@pytest.mark.parametrize("model", ["auto", "independent"])
def test_splits_of_a_rate_study_are_never_pooled(model):
    def study():
        return ft.Study({"v": ["A", "B"]}, rate=("y", "n"), goal="earn", model=model, seed=0)

    first, second = study(), study()
    first.next(1000)
    first.next(1000)
    # B is better under each split, but A had more of the traffic while rates were high.
    first.add({"run": [1, 2, 3, 4], "y": [9000, 1100, 200, 2700], "n": [90_000, 10_000, 10_000, 90_000]})
    second.add(first.export())
    assert first.best().leader == second.best().leader == {"v": "B"}
    assert first.export()["period"].tolist() == [1, 1, 2, 2]

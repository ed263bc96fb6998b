"""Every result counts exactly once, however its sheet comes back."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import fewtrials as ft
from tests.record.careless import KINDS, CarelessUser

LETTERS = {"l": list("ABCD")}


class Careless(RuleBasedStateMachine):
    @initialize(kind=st.sampled_from([kind for kind in KINDS if kind != "rounded"]), seed=st.integers(0, 999))
    def start(self, kind, seed):
        self.user = CarelessUser(kind, np.random.default_rng(seed))

    @rule(size=st.integers(3, 16), planned=st.booleans(), numbered=st.booleans())
    def add_a_sheet(self, size, planned, numbered):
        self.user.new_sheet(size, planned, numbered)
        assert not self.user.needless_refusals

    @precondition(lambda self: self.user.sheets)
    @rule(
        sheet=st.integers(0, 9),
        sort=st.booleans(),
        mend=st.booleans(),
        strip=st.booleans(),
        trim=st.integers(0, 2),
        grow=st.integers(0, 5),
    )
    def add_one_again(self, sheet, **changes):
        self.user.repeat(sheet, **changes)


TestCareless = Careless.TestCase
TestCareless.settings = settings(max_examples=40, stateful_step_count=10)


def table(text):
    return pd.read_csv(io.StringIO(text.replace("|", "\n")))


def held(study, *columns):
    record = study.export().dropna(subset="y")
    return sorted(record[list(columns or ["l", "y"])].itertuples(index=False, name=None))


def refused(study, rows, match, **options):
    before = study.export_columns()
    with pytest.raises(ft.InputError, match=match):
        study.add(rows, **options)
    assert study.export_columns() == before


def pages(**options):
    return ft.Study({"l": ["A", "B"]}, rate=("y", "n"), seed=0, **options)


def test_results_that_come_again_with_numbers_take_those_numbers():
    study, rows = ft.Study(LETTERS, maximize="y"), table("l,y|A,50.2|B,50.3|C,47.1|D,49.5")
    study.add(rows)
    numbered = rows.assign(run=[1, 2, 3, 4])
    refused(study, numbered, "4 of the 4 rows .* only_new=True .* correct=True .* again=True")
    study.add(numbered, only_new=True)
    assert "4 already counted" in str(study.add(numbered))
    study.add({"run": [2], "y": [51.0]}, correct=True)
    assert held(study) == [("A", 50.2), ("B", 51.0), ("C", 47.1), ("D", 49.5)]
    assert study.next(1)["run"].tolist() == [5]


@pytest.mark.parametrize("names", [range(101, 107), [f"R{n}" for n in range(6)]])
def test_a_sheet_that_was_numbered_afresh_looks_old(names):
    study = ft.Study(LETTERS, maximize="y")
    rows = table("l,y|A,50.21|B,50.33|C,47.12|D,49.54|A,51.07|B,48.96")
    study.add(rows.assign(run=range(1, 7)))
    refused(study, rows.assign(run=names), "6 of the 6 rows")
    assert "6 already counted" in str(study.add(rows.assign(run=names), only_new=True))
    rows.loc[2, "y"] = 48.12
    assert "1 corrected" in str(study.add(rows.assign(run=names), correct=True))
    assert held(study, "y") == sorted(rows[["y"]].itertuples(index=False, name=None))
    study.add(rows.assign(run=names), again=True)
    assert len(held(study)) == 12


def test_new_numbered_runs_may_tie_with_earlier_ones():
    study, rng = ft.Study(LETTERS, maximize="y"), np.random.default_rng(0)
    for first in range(1, 121, 4):
        study.add({"run": range(first, first + 4), "l": list("ABCD"), "y": rng.integers(2, size=4)})
    assert len(held(study)) == 120


def test_a_large_sheet_that_was_numbered_afresh_is_known_by_its_start(monkeypatch):
    monkeypatch.setattr("fewtrials.record.intake.by_sheets.MOST_WEIGHED", 60)
    study, rng = ft.Study(LETTERS, maximize="y"), np.random.default_rng(0)
    sheets = [pd.DataFrame({"l": rng.choice(list("ABCD"), 99), "y": rng.random(99)}) for _ in range(2)]
    for number, rows in enumerate(sheets):
        study.add(rows.assign(run=rows.index + 100 * number))
    refused(study, sheets[0].assign(run=range(500, 599)), "99 of the 99 rows")


@pytest.mark.parametrize("mended", [",A,83.3", ",B,833.3"])
def test_a_row_without_a_run_is_mended_with_the_numbered_sheet_that_it_came_in(mended):
    study, sheet = ft.Study(LETTERS, maximize="y"), "run,l,y|1,A,42.7|2,B,44.1|3,C,45.4|"
    study.add(table(sheet + ",A,833.3"))
    refused(study, table(sheet + mended), "may have been changed")
    assert "1 corrected" in str(study.add(table(sheet + mended), correct=True))
    assert held(study) == sorted(table(sheet + mended)[["l", "y"]].itertuples(index=False, name=None))


def test_a_row_that_was_put_under_a_sheet_later_is_mended_by_its_name():
    study, sheet = ft.Study(LETTERS, maximize="y"), "run,l,y|1,A,42.7|2,B,44.1|3,C,45.4|"
    study.add(table(sheet))
    study.add(table(sheet + ",A,833.3"))
    refused(study, table(sheet + ",A,83.3"), "corrects extra-1, which is 833.3", correct=True)
    study.add(table(sheet + "extra-1,A,83.3"), correct=True)
    study.add(table(sheet + ",A,50"), correct=True, again=True)
    assert [y for level, y in held(study) if level == "A"] == [42.7, 50, 83.3]


@pytest.mark.parametrize("decimals", [1, 3])
def test_a_sheet_with_a_row_deleted_or_mended_is_known_again(decimals):
    for seed in range(20):
        values = np.random.default_rng(seed).normal(50, 2, 12).round(decimals)
        study, rows = ft.Study(LETTERS, maximize="y"), pd.DataFrame({"l": list("ABCD") * 3, "y": values})
        study.add(rows)
        refused(study, rows.drop(index=4), "11 of the 11 rows")
        rows.loc[5, "y"] += 10
        refused(study, rows, "1 may have been changed")
        assert "1 corrected" in str(study.add(rows, correct=True))
        assert held(study) == sorted(rows.itertuples(index=False, name=None))


def test_a_level_that_was_mended_moves_its_result():
    study, rows = ft.Study(LETTERS, maximize="y"), table("l,y|A,50.21|B,50.33|C,47.12|D,49.54|A,48.06")
    study.add(rows)
    rows.loc[2, "l"] = "B"
    study.add(rows, correct=True)
    assert held(study) == sorted(rows.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "values", [[50.2, 50.3, 47.1, 49.5, 48.8, 52.0, 51.1, 49.9], [0, 1, 1, 0, 0, 1, 0, 1]]
)
def test_a_plan_answered_without_numbers_and_then_mended_with_them(values):
    study = ft.Study(LETTERS, maximize="y", seed=0)
    sheet = study.next(8).assign(y=values)
    study.add(sheet.drop(columns="run"))
    sheet.loc[3, "y"] = 1
    refused(study, sheet, "added before")
    study.add(sheet, correct=True)
    assert held(study) == sorted(sheet[["l", "y"]].itertuples(index=False, name=None))
    assert "8 already counted" in str(study.add(sheet))


def test_earlier_results_do_not_keep_a_plans_own_from_counting():
    study = ft.Study(LETTERS, maximize="y", seed=0)
    sheet = study.next(4)
    study.add(LETTERS | {"y": [1.5, 2.5, 3.5, 4.5]})
    assert "both count" in str(study.add(sheet.assign(y=[11.1, 12.2, 13.3, 14.4])))
    assert len(held(study)) == 8


def test_coincidences_among_few_values_are_not_doubted_but_a_grown_log_is_known_by_its_order():
    rng, study, seen = np.random.default_rng(0), ft.Study(LETTERS, maximize="y"), set()
    for _ in range(150):
        rows = pd.DataFrame({"l": rng.choice(LETTERS["l"], 30), "y": rng.integers(2, size=30)})
        study.add(rows, again=(key := tuple(sorted(rows.itertuples(index=False)))) in seen)
        seen.add(key)
    log = pd.DataFrame({"l": rng.choice(LETTERS["l"], 120), "y": rng.integers(2, size=120)})
    study.add(log[:80])
    refused(study, log, "80 of the 120 rows")
    study.add(log, only_new=True)
    assert study.best().observations == 150 * 30 + 120


@pytest.mark.parametrize("outcome", [lambda levels: levels.map(ord) / 7, lambda levels: 1 * (levels == "A")])
def test_rows_that_answer_runs_still_out_may_repeat_earlier_ones_exactly(outcome):
    study = ft.Study(LETTERS, maximize="y", seed=0)
    for _ in range(5):
        sheet = study.next(4).drop(columns="run")
        study.add(sheet.assign(y=outcome(sheet["l"])))
    assert (study.best().observations, study.best().pending) == (20, 0)


@pytest.mark.parametrize("block", ["day", None])
def test_a_count_is_known_by_its_variant_and_its_block(block):
    study, name = pages(block=block), block or "period"
    study.add(table(f"{name},l,y,n|2027-03-01,A,40,1000|2027-03-01,B,50,1000"))
    revised = table(
        f"{name},l,y,n|2027-03-01,A,43,1000|2027-03-01,B,50,1000|2027-03-02,A,9,300|2027-03-02,B,8,300"
    )
    refused(study, revised, f"2 of the 4 rows .* variant and {name}.* 1 of them differ")
    assert str(study.add(revised, correct=True)) == "Added 2 results; 1 corrected; 1 already counted."
    assert [row[0] for row in held(study, "y")] == [8, 9, 43, 50]
    study.add(revised.tail(2), again=True)
    assert study.best().observations == 3200


def test_an_export_of_yesterday_and_today_so_far_replaces_rows_for_each_visitor():
    rng, study = np.random.default_rng(0), pages(block="day")
    log = pd.DataFrame(
        {
            "day": np.arange(600) // 100,
            "l": rng.choice(["A", "B"], 600),
            "y": rng.integers(2, size=600),
            "n": 1,
        }
    )
    for day in range(1, 6):
        study.add(log[100 * day - 100 : 100 * day + 50], correct=True)
    assert held(study, "l", "y") == sorted(log[:550][["l", "y"]].itertuples(index=False, name=None))


def test_a_split_that_serves_another_day_keeps_the_first_even_when_correcting():
    study = pages(block="day")
    monday = study.next(2000).assign(day="Mon", y=[40, 50])
    study.add(monday)
    tuesday = monday.assign(day="Tue", y=[45, 55])
    study.add(pd.concat([monday, tuesday]), correct=True)
    study.add(monday.assign(day="Wed", y=[47, 57]), correct=True)
    assert [row[0] for row in held(study, "y")] == [40, 45, 47, 50, 55, 57]
    study.add(monday.assign(day="Sun"), correct=True)
    assert {row[0] for row in held(study, "day")} == {"Sun", "Tue", "Wed"}


@pytest.mark.parametrize("block", ["day", None])
@pytest.mark.parametrize(("earlier", "by_day"), [(0, 4), (3, 5), (6, 5), (20, 4)])
def test_running_totals_are_refused(block, earlier, by_day):
    for seed in range(10):
        rng, study = np.random.default_rng(seed), pages(block=block)
        visitors = rng.poisson(2000, (earlier + by_day, 2))
        orders, visitors = (x.cumsum(axis=0)[earlier:] for x in (rng.binomial(visitors, 0.04), visitors))
        days = [
            {"l": ["A", "B"], "y": y, "n": n, "day": [day] * 2}
            for day, (y, n) in enumerate(zip(orders, visitors, strict=True))
        ]
        with pytest.raises(ft.InputError, match=r"running totals.*--no-cumulative"):
            list(map(study.add, days))


def test_a_ramp_is_taken_once_the_user_or_the_plan_has_said_so():
    told, planned = pages(block="day"), pages(block="day")
    for day in range(1, 8):
        rows = {"l": ["A", "B"], "y": [40 * day, 41 * day], "n": [1000 * day] * 2, "day": [day] * 2}
        told.add(rows, cumulative=False if day == 3 else None)
        planned.add(planned.next(2000 * day).assign(y=rows["y"], day=day))
    assert told.best().observations == planned.best().observations == 56_000


def test_a_day_that_equals_another_by_chance_can_be_named():
    study, rows = pages(), table("l,y,n|A,40,1000|B,50,1000")
    study.add(rows)
    refused(study, rows, "name the day in a column 'period'")
    study.add(rows.assign(period="Tue"))
    assert study.best().observations == 4000


def test_times_that_are_not_the_block_are_not_pooled_across_a_change_of_split():
    dates = ["1 Mar 2027 09:00", "2 Mar 2027 17:30"]
    rows = table("l,y,n|A,90,900|B,11,100|A,2,100|B,27,900").assign(when=np.repeat(dates, 2))
    study = pages()
    refused(study, rows, "column 'when'.*period")
    study.add(rows.rename(columns={"when": "period"}))
    assert study.best().leader == {"l": "B"}
    assert "Not kept: when" in str(pages().add(rows.assign(n=1000)))


def test_long_run_numbers_leave_no_run_pending():
    study = ft.Study(LETTERS, maximize="y")
    study.add({"run": [999_999_999, 1_000_000_002], "l": ["A", "B"], "y": [1, 2]})
    sheet = study.next(4)
    study.add(table(sheet.assign(y=[3, 4, 5, 6]).to_csv(index=False)))
    assert (study.best().observations, study.best().pending) == (6, 0)


@pytest.mark.parametrize("name", ["day", "Date", "event_date", "ds", "Datum"])
def test_counts_are_known_by_their_dates_though_no_block_was_named(name):
    study = pages()
    study.add(table(f"{name},l,y,n|2027-03-01,A,20,500|2027-03-01,B,25,510"))
    later = table(
        f"{name},l,y,n|1 Mar 2027,A,43,990|1 Mar 2027,B,50,1010|2 Mar 2027,A,9,300|2 Mar 2027,B,8,300"
    )
    refused(study, later, f"2 of the 4 rows .* variant and {name}")
    study.add(later, correct=True)
    assert held(study, "y") == [(8,), (9,), (43,), (50,)]


@pytest.mark.parametrize("dated_first", [False, True])
def test_counts_are_known_again_when_their_dates_come_or_go(dated_first):
    study, rows = pages(), table("day,l,y,n|2027-03-01,A,43,990|2027-03-01,B,50,1010")
    study.add(rows, ignore=() if dated_first else "day")
    refused(study, rows, "2 of the 2 rows", ignore="day" if dated_first else ())


def test_days_of_the_week_are_no_dates():
    study = pages()
    for rows in ("Mon,A,43,990|Mon,B,50,1010", "Mon,A,38,950|Mon,B,55,970"):
        study.add(table(f"day,l,y,n|{rows}"))
    assert study.best().observations == 3920


def test_the_receipt_tells_of_rows_that_were_passed_over_replaced_or_in_doubt():
    study, log = pages(block="day"), pd.DataFrame({"day": 1, "l": "A", "y": [0, 1, 0, 0, 1], "n": 1})
    study.add(log[:3])
    passed_over = str(study.add(log, only_new=True))
    assert "differ from what was counted: 5 rows" in passed_over
    assert "already counted" not in passed_over
    assert "no longer counted: 3 earlier rows" in str(study.add(log, correct=True))

    study, rows = ft.Study(LETTERS, maximize="y"), table("l,y|A,50.21|B,50.33|C,47.12|D,49.54")
    study.add(rows)
    assert "were changed: 1 row" in str(study.add(rows.replace(47.12, 41.72), only_new=True))


@pytest.mark.parametrize(("block", "column"), [("day", "day"), (None, "day"), (None, "visitor")])
def test_a_sorted_log_of_rare_buyers_is_known_by_its_other_columns(block, column):
    rng, study = np.random.default_rng(0), ft.Study(LETTERS, maximize="y", block=block)
    log = pd.DataFrame({"l": rng.choice(["A", "B"], 3000), "y": 20 * rng.binomial(1, 0.02, 3000)})
    log[column] = log.index // 1000 if column == "day" else log.index.map("v{}".format)
    study.add(log[:1000])
    study.add(log[1000:2000])
    refused(study, log.sort_values(["l", "y"]), "2,000 of the 3,000 rows")
    study.add(log.sort_values(["l", "y"]), only_new=True)
    assert held(study) == sorted(log[["l", "y"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("decimals", [0, 1])
def test_a_sheet_that_was_saved_with_fewer_decimals_is_known_again(decimals):
    values = np.random.default_rng(0).normal(np.tile([20, 40, 60, 80], 3), 4)
    study, rows = ft.Study(LETTERS, maximize="y"), pd.DataFrame({"l": list("ABCD") * 3, "y": values})
    study.add(rows)
    refused(study, rows.round(decimals), "12 of the 12 rows")
    study.add(rows.round(decimals), correct=True)
    assert held(study) == sorted(rows.round(decimals).itertuples(index=False, name=None))


def test_a_log_that_was_cut_at_the_top_is_known_to_its_first_row():
    study = ft.Study(LETTERS, maximize="y")
    log = table("l,y|B,50.8|A,42.0|A,44.7|B,54.6|A,42.4|D,53.9|B,57.8|B,55.7|C,52.9|D,51.3")
    for rows in (log[:4], log[:9], log[3:]):
        study.add(rows, only_new=True)
    assert held(study) == sorted(log.itertuples(index=False, name=None))


def test_one_tie_does_not_make_all_others_seem_natural():
    study, values = ft.Study({"l": range(16)}, maximize="y"), np.random.default_rng(0).normal(50, 9, 16)
    rows = pd.DataFrame({"l": range(16), "y": values.round(1)})
    study.add(pd.concat([rows[:1], rows]))
    refused(study, rows[1:], "15 of the 15 rows")


def test_a_result_is_mended_and_taken_back_by_its_number_alone_and_stays_so():
    study = ft.Study(LETTERS, maximize="y", block="plate")
    sheet = study.next(2).assign(plate="P1", y=[450, 50])
    refused(study, sheet[["run", "y"]], "no column 'plate'")
    study.add(sheet)
    study.add({"run": [1], "y": [45]}, correct=True)
    assert held(study, "plate", "y") == [("P1", 45), ("P1", 50)]
    with pytest.raises(ft.InputError, match="write failed"):
        study.cancel(1)
    study.add({"run": [1], "y": ["failed"]}, correct=True)
    refused(study, sheet, "run 1 was already added as failed")
    assert str(study.add(study.export())) == "Added 0 results; 2 already counted."


def test_a_sheet_with_a_numbering_of_its_own_is_told_how_to_count_beside_the_first():
    study, rows = ft.Study(LETTERS, maximize="y"), table("run,l,y|1,A,50.21|2,B,50.33")
    study.add(rows)
    refused(study, rows.assign(y=[48.7, 52.9]), "2 rows differ .* ignore='run'")
    study.add(rows.assign(y=[48.7, 52.9]), ignore="run")
    assert len(held(study)) == 4


def test_a_copy_that_lacks_the_last_result_does_not_take_the_place_of_an_open_study(tmp_path):
    study = ft.Study(LETTERS, maximize="y", path=tmp_path / "study")
    copy = study.path.read_bytes()
    study.add({"l": ["B"], "y": [8]})
    study.path.write_bytes(copy)
    with pytest.raises(ft.FewtrialsError, match="replaced"):
        study.add({"l": ["C"], "y": [1]})

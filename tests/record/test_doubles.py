"""Counts that would count twice, or not at all; and honest ones that only look so."""

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from tests.record.test_identity import pages, refused, table
from tests.record.test_shapes import SUMMARIES, study_of, visitors


def days(traffic, seed=0, segments=("web",), planned=False):
    """Each day's own counts, with a mean and an sd beside them."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2027-03-01", periods=len(traffic)).astype(str)
    rows = pd.MultiIndex.from_product([dates, segments, ["A", "B"]]).to_frame(False)
    expected = np.repeat(traffic, 2 * len(segments))
    n = expected if planned else rng.poisson(expected)
    mean = (20 + 15 * rng.normal(size=len(n)) / np.sqrt(n.clip(1))).round(3)
    return rows.set_axis(["day", "device", "l"], axis=1).assign(y=rng.binomial(n, 0.04), n=n, m=mean, sd=15)


def counts(rows):
    return rows.drop(columns=["m", "sd"])


def means(rows):
    return rows.assign(y=rows["m"]).drop(columns="m")


def with_totals(rows, by, **labels):
    sums = rows.assign(m=rows["m"] * rows["n"]).groupby(["l", *by])[["y", "n", "m"]].sum().reset_index()
    return pd.concat([rows, sums.assign(m=(sums["m"] / sums["n"]).round(3), sd=15, **labels)])


SHAPES = pytest.mark.parametrize(("options", "shape"), [({"rate": ("y", "n")}, counts), (SUMMARIES, means)])


@SHAPES
@pytest.mark.parametrize("block", ["day", None])
@pytest.mark.parametrize(
    ("by", "labels"),
    [
        ([], {"day": "Total", "device": "web"}),
        ([], {"day": "Yhteensä", "device": "web"}),
        ([], {"day": "2027-03-31", "device": "web"}),
        (["device"], {"day": "1 to 4 March"}),
        (["day"], {"device": "All Users"}),
        (["day"], {"device": "both"}),
        (["day"], {"device": ""}),
    ],
)
def test_a_row_of_totals_is_refused_whatever_its_label(options, shape, block, by, labels):
    rows = with_totals(days([2000] * 4, segments=("web", "app")), by, **labels)
    refused(study_of(**options, block=block), shape(rows).reset_index(drop=True), "row 16.* totals")


def test_totals_of_weeks_or_of_one_day_or_of_round_counts_are_refused():
    rows = days([2000] * 4)
    weeks = [with_totals(rows[:4], [], day="week 9"), with_totals(rows[4:], [], day="week 10")]
    refused(pages(block="day"), counts(pd.concat(weeks)), "sum of other rows")
    refused(pages(block="day"), counts(with_totals(rows[:2], [], day="Yhteensä")), "sum of other rows")
    even = with_totals(days([1000] * 3, planned=True), [], day="Yhteensä")
    refused(study := pages(block="day"), counts(even), "sum of other rows .* again=True")
    study.add(counts(even), again=True)
    assert study.best().observations == 12_000


@pytest.mark.parametrize("label", ["Total", "Mean", "All plates", "Plate 1 Total"])
def test_a_total_is_no_block_of_measured_runs(label):
    rows = table(f"plate,l,y|1,A,5|1,B,6|2,A,7|2,B,8|{label},A,6")
    refused(study_of(maximize="y", block="plate"), rows, "row 4, column 'plate'.* row of totals")


@SHAPES
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("planned", [True, False])
def test_exports_that_were_pasted_together_count_once(tmp_path, options, shape, header, planned):
    rows, study = shape(days([2000] * 6, planned=planned)), study_of(**options, block="day")
    first = rows[:8].assign(n=rows["n"][:8] - 10 * (rows.index[:8] == 7))  # its last count was not final
    (path := tmp_path / "joined.csv").write_text(
        first.to_csv(index=False) + rows[4:].to_csv(index=False, header=header)
    )
    refused(study, path, "4 of the 16 rows .* exports overlap")
    for option, trials in (("correct", 0), ("only_new", -10), ("again", first["n"][4:].sum())):
        (study := study_of(**options, block="day")).add(path, **{option: True})
        assert study.best().observations == rows["n"].sum() + trials


def test_pasted_exports_of_segments_are_summed_and_their_repeats_are_not(tmp_path):
    rows, path = counts(days([2000] * 4, segments=("web", "app"))), tmp_path / "joined.csv"
    path.write_text("".join(part.to_csv(index=False) for _, part in rows.groupby("device")))
    assert "Added 16" in str(pages(block="day").add(path))
    again = pd.concat([rows.assign(pulled="Mon"), rows[-4:].assign(pulled="Tue")])
    for joined in (again, again.drop(columns=["device", "pulled"])):
        refused(study := pages(block="day"), joined, "4 of the 20 rows")
        assert str(study.add(joined, only_new=True)).startswith("Added 16 results; 4 already counted")


@pytest.mark.parametrize("size", [2, 20, 2000])
@pytest.mark.parametrize("planned", [True, False])
def test_honest_counts_are_taken(size, planned):
    shapes = (
        [1] * 3,
        [1] * 14,
        1.05 ** np.arange(14),
        [1, 1.2, 1.3, 1.4, 1.2, 0.7, 0.6] * 2,
        [1, 1, 4, 4, 9],
    )
    for seed, shape in enumerate(shapes):
        rows = counts(days((size * np.array(shape)).astype(int), seed, ("web", "app", "tv"), planned))
        for shown in (rows, rows.drop(columns="device"), rows.drop(columns=["device", "day"])):
            assert f"Added {len(rows)} " in str(pages().add(shown))


def test_running_means_are_refused():
    rows = days([2000] * 12)
    sums = rows.assign(m=rows["m"] * rows["n"]).groupby("l")[["n", "m"]].cumsum()
    totals = rows.assign(n=sums["n"], m=sums["m"] / sums["n"])
    refused(study_of(**SUMMARIES, block="day"), means(totals[12:]), "running totals")


def test_a_date_that_is_the_tests_or_a_variants_own_is_no_period():
    study = pages()
    for seed in range(2):
        rows = counts(days([2000], seed)).drop(columns="day")
        study.add(rows.assign(start_date="2027-03-01", shipped=["2026-01-05", "2027-02-20"]))
    assert len(study.export()) == 4


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"rate": ("y", "n")}, "day,l,y,n|1,A,2,90|1,B,,95"),
        ({"rate": ("y", "n")}, "run,day,l,y,n|1,1,A,2,90|1,2,A,,95"),
        ({"rate": "y"}, "day,l,y|1,A,1|1,A,"),
        (SUMMARIES, "day,l,y,sd,n|1,A,2,1,90|1,B,,,95"),
    ],
)
def test_a_blank_is_no_zero_and_no_run_that_nobody_planned(options, rows):
    refused(study_of(**options, block="day"), table(rows), "row 1, column 'y': a blank is not a zero")


@pytest.mark.parametrize("numbered", [True, False])
def test_a_planned_count_may_await_its_result(numbered):
    study = pages(block="day")
    sheet = study.next(2000).assign(day=1, y=[40, None], n=[990, 1007])
    assert "1 run still out" in str(study.add(sheet if numbered else sheet.drop(columns="run")))
    assert "1 run still out" in str(pages(block="day").add(study.export()))


def test_days_are_not_told_to_be_grouped_by_day():
    assert "period" not in str(pages(block="day").add(counts(days([2000] * 30))[::2]))


@pytest.mark.parametrize("seen", [True, False])
def test_an_older_export_of_users_does_not_undo_a_newer(seen):
    study, users = study_of(maximize="y", unit="id"), visitors()
    older = users[:2000].assign(y=users["y"] * (users.index >= (3 if seen else 100)))
    for rows in (older, users) if seen else (users,):
        study.add(rows)
    refused(study, older.sample(frac=1, random_state=0), "older export .* would undo")
    study.add(older, only_new=True)
    assert study.export()["y"].sum() == users["y"].sum()
    study.add(older, correct=True)
    assert study.export()["y"].sum() == older["y"].sum() + users["y"][2000:].sum()


def test_a_newer_export_may_take_a_conversion_back():
    study = study_of(rate="y", unit="id")
    for converted in ("0,0", "1,0", "0,1"):
        study.add({"id": [1, 2], "l": ["A", "B"], "y": converted.split(",")})
    assert study.export()["y"].tolist() == [0, 1]


def test_a_corrected_count_shows_its_trials_apart_from_a_guardrail():
    study = study_of(rate=("y", "n"), control="A", require="errors <= 0.01")
    for orders in (80, 81):
        study.add(table(f"run,l,y,errors,n|1,A,{orders},2,2010"), correct=True)
    assert study.export()["corrected from"].tolist() == ["y 80, errors 2, n 2010"]


def test_runs_above_a_design_that_was_added_to_them_are_told_their_block():
    with pytest.raises(ft.InputError, match="they are block 1"):
        ft.fit(table("block,x,y|,1,5|,2,6|,3,8|2,1,4|2,3,7|3,1,5|3,3,9"), "y")

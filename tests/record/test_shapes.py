"""A test's data as a warehouse gives it: a row for each user, summaries, guardrails and timestamps."""

import io

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from tests.record.test_identity import refused, table
from tests.record.test_outcomes import history

PAGES = {"l": ["A", "B"]}
SUMMARIES = {"maximize": "y", "count": "n", "sd": "sd"}


def study_of(**options):
    return ft.Study(PAGES, seed=0, **options)


def tally(observations):
    tallied = observations.tally(observations.point, 2)
    return np.array([tallied.counts, tallied.means, tallied.scatter])[:, observations.points[:, 0].argsort()]


@pytest.mark.parametrize("words", [(0, 1), (False, True), ("no", "Yes"), ("FALSE", "true")])
def test_a_rate_of_one_column(words):
    study = study_of(rate="y")
    assert list(study.next(1000)) == ["run", "l", "share", "y"]
    study.add({"l": list("AAAB"), "y": [words[x] for x in (1, 0, 0, 1)]})
    np.testing.assert_allclose(tally(history(study).observations), [[3, 1], [1 / 3, 1], [2 / 3, 0]])
    assert (study.export_columns()["y"], len(history(study).pending)) == ([1, 0, 0, 1], 0)
    refused(study, table("l,y|A,12"), "takes 0 and 1")


def test_summaries_are_worth_the_rows_that_they_sum_up():
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"l": rng.choice(list("AB"), 300), "day": rng.integers(3, size=300)})
    users = users.assign(y=rng.normal(5, 2, 300), z=rng.normal(200, 30, 300))
    days = users.groupby(["day", "l"]).agg(
        y=("y", "mean"), sd=("y", "std"), n=("y", "size"), z=("z", "mean"), z_sd=("z", "std")
    )
    plain = study_of(minimize="y", block="day", require="z <= 300")
    summed = study_of(minimize="y", count="n", sd="sd", block="day", require="z <= 300")
    plain.add(users)
    summed.add(days)
    for one, other in zip(*((history(x), *history(x).others) for x in (plain, summed)), strict=True):
        np.testing.assert_allclose(tally(one.observations), tally(other.observations))
    assert "6 already counted" in str(summed.add(summed.export()))
    refused(summed, days.assign(n=days["n"] + 1), "6 of the 6 rows .* variant and day")
    refused(summed, days.drop(columns="z_sd"), "no column 'z sd'")


def test_a_summary_without_its_sd_is_skipped_and_named(tmp_path):
    study = study_of(**SUMMARIES, block="day")
    (path := tmp_path / "days.csv").write_text(
        "day,l,y,sd,n\n1,A,5,,100\n1,B,6,NULL,90\n2,A,5,2,80\n2,B,7,,1\n"
    )
    assert str(study.add(path)) == "Added 2 results. Skipped for lack of an sd: rows 2, 3."
    assert history(study).observations.scatter.tolist() == [79 * 4, 0]
    refused(study, table("day,l,y,sd,n|3,A,5,-1,9"), "cannot be negative")
    refused(study, table("day,l,y,sd,n|3,A,5,1,"), "needs its count")


def test_a_guardrail_beside_counts_is_a_count_unless_its_spread_is_given():
    limits = ["kept >= control - 0.01", "ms <= 1.05 * control"]
    study = study_of(rate=("y", "n"), control="A", require=limits, sd={"ms": "spread"}, block="day")
    rows = table("day,l,y,n,kept,ms,spread|1,A,40,1000,600,210,30|1,B,50,1000,580,220,40")
    assert "Read as counts out of the same trials: kept" in str(
        study.add(rows.drop(columns=["ms", "spread"]))
    )
    assert "2 filled in further" in str(study.add(rows.drop(columns=["y", "kept"])))
    kept, ms = (tally(one.observations) for one in history(study).others)
    np.testing.assert_allclose(kept, [[1000, 1000], [0.6, 0.58], [240, 243.6]])
    np.testing.assert_allclose(ms, [[1000, 1000], [-210, -220], [999 * 900, 999 * 1600]])


@pytest.mark.parametrize(
    "rows",
    [
        "l,y,n,z|A,40,1000,0.61",
        "l,y,n,z|A,4,100,210",
        "l,y,n,z,z_sd|A,40,1000,210,30",
        "l,y,n,z|A,40,1000,210|B,41,1000,214|A,90,2500,208|B,99,2500,212",
    ],
)
def test_a_guardrail_that_may_be_a_mean_is_not_taken_for_a_count(rows):
    refused(
        study_of(rate=("y", "n"), control="A", require="z <= 1.05 * control"), table(rows), "If it is a mean"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": "n"}, "needs its standard deviation"),
        ({"sd": "sd"}, "with count="),
        ({"count": "n", "sd": "n"}, "cannot be both"),
        ({"count": "n", "sd": {"y": "sd", "x": "s"}}, "sd names 'x'"),
        ({"count": "n", "sd": "sd", "unit": "id"}, "give one"),
        ({"count": "n", "sd": "sd", "per": "k", "control": "A"}, "row for each unit"),
        ({"count": "n", "sd": "sd", "model": "main"}, "default model"),
        ({"covariate": "x"}, "name one with control"),
        ({"covariate": "y", "control": "A"}, "cannot be both"),
        ({"unit": "l"}, "cannot be both"),
        ({"unit": 3}, "must be text"),
        ({"period": "day"}, "with block="),
        ({"period": "month", "block": "t"}, "week"),
        ({"maximize": None, "rate": "y", "per": "k", "control": "A"}, "no rate"),
        ({"maximize": None, "rate": ("y", "n"), "sd": "s"}, "leave out sd"),
        ({"maximize": None, "rate": ("y", "n"), "require": "z <= 300"}, "If it is a mean"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises(ft.InputError, match=message):
        study_of(**{"maximize": "y"} | options)


def visitors(size=3000):
    rng = np.random.default_rng(0)
    ids = [f"person{n}@example.com" for n in range(size)]
    return pd.DataFrame(
        {"id": ids, "l": rng.choice(list("AB"), size), "y": rng.poisson(1, size) * 9.5, "town": "Zwolle"}
    )


def test_a_unit_counts_once_over_overlapping_exports_and_leaves_no_trace(tmp_path):
    study, users = study_of(maximize="y", unit="id", path=tmp_path / "s"), visitors()
    study.next()
    study.add(users[:2000])
    users.loc[1500:1509, "y"] += 1
    receipt = str(study.add(users[1000:].sample(frac=1, random_state=0)))
    assert receipt == "Added 1,000 results; 10 updated by a later row; 990 already counted. Not kept: town."
    record = (study := ft.Study.open(study.path)).export()
    assert record.groupby("l")["y"].agg(["size", "sum"]).equals(users.groupby("l")["y"].agg(["size", "sum"]))
    assert not any(
        word in study.path.read_bytes() + record.to_csv().encode() for word in (b"person", b"Zwolle")
    )
    assert str(study.add(record)) == "Added 0 results; 3,000 already counted."

    other = study_of(maximize="y", unit="id")
    other.add(users)
    assert not set(other.export()["id"]) & set(record["id"])
    refused(other, record, "cannot be matched")
    copy = study_of(maximize="y", unit="id")
    for rows in (record[:2000], record):
        copy.add(rows)
    assert len(copy.export()) == 3000
    refused(copy, users, "cannot be matched")


def test_an_id_is_the_same_however_it_is_typed(tmp_path):
    study = study_of(rate="y", unit="id")
    study.add({"id": np.array([7, 1012]), "l": ["A", "B"], "y": [0, 1]})
    (path := tmp_path / "users.csv").write_text("id,l,y\n7 ,A,0\n1012.0,B,1\n")
    grouped = [{"id": ["7", f"1{mark}012"], "l": ["A", "B"], "y": [0, 1]} for mark in ",. "]
    for rows in (path, *grouped, {"id": np.array([7.0, 1012]), "l": ["A", "B"], "y": [0, 1]}):
        assert str(study.add(rows)) == "Added 0 results; 2 already counted."
    for bad, message in (
        (None, "needs its id"),
        ("NULL", "needs its id"),
        ("1.23E+15", "rounded"),
        (2.0**53, "rounded"),
    ):
        refused(study, {"id": [bad], "l": ["A"], "y": [1]}, message)


def test_a_unit_under_two_variants_is_named_and_a_blank_is_no_zero():
    study = study_of(maximize="y", unit="id", require="z <= 5")
    receipt = str(study.add(table("id,l,y,z|1,A,1,2|2,A,2,|1,B,3,|3,B,,")))
    assert "under the later: 1 unit, in row 2" in receipt
    assert "not a zero: row 3" in receipt
    assert "1 unit, in row 0" in str(study.add(table("id,l,y,z|2,B,,4")))
    assert study.export()[["l", "y", "z"]].to_numpy().tolist() == [["B", 2, 4], ["B", 3, 2]]
    assert "2 units had two variants, and only the later counts." in study.best().warnings


def test_a_covariate_and_a_divisor_stay_with_their_rows():
    study = study_of(minimize="y", per="k", covariate="x", control="A", require="z <= control")
    study.add(table("l,y,k,x,z|A,10,1,4,1|B,30,2,,2|B,0,0,8,|A,,,1,3"))
    first = history(study).observations
    assert [x.tolist() for x in (first.mean, first.per, first.covariate)] == [
        [-10, -30, 0],
        [1, 2, 0],
        [4, 6, 8],
    ]
    assert first.take([1]).per.tolist() == [2]
    assert history(study).others[0].observations.per is None
    refused(study, table("l,y,k,x|A,5,,1"), "needs its k")
    refused(study, table("l,y,k|A,5,1"), "no column 'x'")


@pytest.mark.parametrize("size", [40, 9000])
@pytest.mark.parametrize(
    "form",
    [
        "times",
        "zoned",
        "iso",
        "%d/%m/%Y %H:%M",
        "%b %d, %Y, %I:%M %p",
        "s",
        "ms",
        "serial",
        "serial day",
        "serial, comma",
    ],
)
def test_timestamps_become_days_and_weeks(form, size):
    times = pd.Series(pd.date_range("2027-03-03 00:30", "2027-03-09 23:30", size)).dt.floor("s")
    seconds = (times - pd.Timestamp(0)).dt.total_seconds().astype(int)
    forms = {"times": times, "zoned": times.dt.tz_localize("Asia/Tokyo"), "s": seconds, "ms": 1000 * seconds}
    serials = seconds / 86400 + 25569
    forms |= {"serial": serials, "serial day": serials.astype(int)}
    forms |= {"serial, comma": serials.astype(str).str.replace(".", ",")}
    stamps = forms.get(form, times.dt.strftime("%Y-%m-%dT%H:%M:%SZ" if form == "iso" else form))
    study = study_of(rate="y", block="t", period="day")
    study.add(pd.DataFrame({"l": "A", "y": 1, "t": stamps}))
    assert history(study).observations.block.tolist() == (times.dt.day - 3).tolist()
    study.change(period="week")
    assert history(study).observations.block.tolist() == (times.dt.day >= 8).tolist()
    refused(study, table("l,y,t|A,1,noon"), "row 0, column 't': this is no date")


@pytest.mark.parametrize("times", [(46446, "46447.25", 46453), (1803772800, 1803880800, 1804377600)])
def test_counts_whose_times_are_numbers(times):
    study = study_of(rate=("y", "n"), block="t", period="week")
    study.add({"l": ["A"] * 3, "y": [4, 3, 2], "n": [100] * 3, "t": times})
    assert history(study).observations.block.tolist() == [0, 1, 1]
    refused(study, table("l,y,n,t|A,5,100,12345"), "this is no date")


def test_counts_of_two_days_in_one_week_are_no_repeat():
    study = study_of(rate=("y", "n"), block="t", period="week")
    for time in ("2027-03-01 09:00", "2027-03-01 10:00", "2027-03-02"):
        study.add(table(f"l,y,n,t|A,4,100,{time}"))
    assert history(study).observations.block.tolist() == [0, 0, 0]
    refused(study, table("l,y,n,t|A,5,100,2 Mar 2027"), "added before")


def test_a_block_for_every_row_suggests_a_period():
    study, times = study_of(rate="y", block="t"), pd.date_range("2027-03-03 01:00", periods=150_000, freq="s")
    rows = pd.DataFrame({"l": "A", "y": 1, "t": times})
    assert 'change(period="day")' in str(study.add(rows[:50]))
    refused(study, rows[50:], r'change\(period="day"\)')
    study.change(period="day")
    assert not history(study).observations.block.any()


def test_the_command_takes_summaries_and_totals(run, tmp_path):
    run("init t.study l=A,B --maximize y --count n --sd y=s --sd z=zs --require z<=9")
    (tmp_path / "totals.csv").write_text("l,y,s,z,zs,n\nA,5,2,1,1,100\nB,6,2,1,1,110\n")
    assert "now count 210" in run("add t.study totals.csv --cumulative").out
    assert pd.read_csv(io.StringIO(run("export t.study").out))["zs"].tolist() == [1, 1]


def test_a_guardrail_may_be_written_as_a_rate():
    study = study_of(rate=("y", "n"), control="A", require="refunds/n <= 0.01")
    study.add(table("l,y,n,refunds|A,40,1000,4|B,50,1000,6"))
    np.testing.assert_allclose(tally(history(study).others[0].observations)[1], [0.004, 0.006])


def test_the_latest_runs_keep_the_periods_of_the_whole_export():
    study = study_of(rate=("y", "n"))
    for counts in ("A,40,1000|B,50,1000", "A,41,9000|B,7,1000", "A,43,1000|B,52,9000"):
        study.add(table(f"l,y,n|{counts}"), cumulative=False)
    assert study.export_columns()["period"] == [1, 1, 2, 2, 3, 3]
    assert study.latest_runs(2)[0]["period"] == [3, 3]

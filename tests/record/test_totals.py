"""Running totals: whatever happens to them, the study holds the latest."""

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from tests.record.test_identity import refused, table
from tests.record.test_outcomes import history
from tests.record.test_shapes import SUMMARIES, study_of, tally

RATE = {"rate": ("y", "n")}


def looks(shape, shares, *, lag=0.0, seed=0):
    """Each day's totals over the users so far, some of whom convert days later."""
    rng, days = np.random.default_rng(seed), np.repeat(range(len(shares)), 2000)
    users = pd.DataFrame({"l": np.where(rng.random(len(days)) < np.array(shares)[days], "B", "A")})
    worth = (rng.random(len(days)) < 0.3) * (1 if shape is RATE else rng.lognormal(3, 1, len(days)))
    converts = days + rng.poisson(lag, len(days))
    for day in range(len(shares)):
        so_far = users.assign(y=worth * (converts <= day))[days <= day].groupby("l")["y"]
        totals = so_far.agg(y="sum", n="size") if shape is RATE else so_far.agg(y="mean", sd="std", n="size")
        yield totals.reset_index().assign(day=f"2027-03-{day + 1:02}")


def require_held(study, shape, totals):
    fresh = study_of(**shape)
    fresh.add(totals, ignore="day")
    np.testing.assert_allclose(tally(history(study).observations), tally(history(fresh).observations))


@pytest.mark.parametrize("shape", [RATE, SUMMARIES])
@pytest.mark.parametrize("block", ["day", None])
@pytest.mark.parametrize("how", ["daily", "undated", "growing", "whole"])
def test_the_latest_totals_are_held_and_cut_only_where_the_split_changes(shape, block, how):
    if how == "undated" and block:
        return
    study, days = study_of(**shape, block=block), list(looks(shape, [0.1] * 3 + [0.5] * 3, lag=0.5))
    for count in range(len(days) if how == "whole" else 1, len(days) + 1):
        rows = pd.concat(days[0 if how in ("growing", "whole") else count - 1 : count])
        study.add(rows.sample(frac=1, random_state=0), cumulative=True, ignore=["day"] * (how == "undated"))
        require_held(study, shape, days[count - 1])
    observed = history(study).observations
    assert sorted(np.bincount(observed.block, observed.count))[-2:] == [6000, 6000]
    study.add(days[1], cumulative=True, ignore=["day"] * (how == "undated"))
    for cumulative in (None, True):
        assert "4 already counted" in str(study.add(study.export(), cumulative=cumulative)).replace(
            "rows ", ""
        )
    require_held(study, shape, days[-1])

    copy = study_of(**shape, block=block)
    copy.add(study.export())
    require_held(copy, shape, days[-1])
    assert [look.observations for look in study.progress()] == [2000, 4000, 6000, 8000, 10_000, 12_000]


@pytest.mark.parametrize("shape", [RATE, SUMMARIES])
@pytest.mark.parametrize("seed", range(5))
def test_any_revisions_leave_the_latest_totals(shape, seed):
    rng, study = np.random.default_rng(seed), study_of(**shape, block="day")
    days, last = list(looks(shape, rng.choice([0.2, 0.5, 0.8], 8), lag=2, seed=seed)), None
    for number in range(20):
        rows = days[int(np.clip(number // 2 + rng.integers(-2, 2), 0, 7))].assign(day=number)
        rows = rows if last is None or rng.random() < 0.8 else rows[:1]
        study.add(rows, cumulative=True)
        last = pd.concat([last, rows]).drop_duplicates("l", keep="last")
        require_held(study, shape, last)


def test_late_conversions_revisions_and_old_looks_are_named():
    study = study_of(**RATE, block="day")

    def add(rows):
        return str(study.add(table(f"day,l,y,n|{rows}"), cumulative=True))

    assert add("2,A,40,1000|2,B,50,1000") == "Took 1 look at the totals, which now count 2,000."
    assert add("3,A,55,1010|3,B,51,1010").endswith("earlier units, are allowed for: row 0.")
    assert add("4,A,55,1020|4,B,50,1020").endswith("taken as a revision: row 1.")
    assert add("1,A,20,500|1,B,20,500").endswith("later totals: rows 0, 1.")
    add("4,A,56,1020|4,B,50,1020")
    add("4,A,55,1020|4,B,50,1020")
    assert study.export()[["day", "y", "n"]].to_numpy().tolist() == [["4", 55, 1020], ["4", 50, 1020]]
    refused(study, table("day,l,y,n|5,A,70,1500|5,B,70,1500"), "has been given running totals")


def test_a_ramp_in_the_totals_does_not_favour_the_variant_with_the_good_days():
    study = study_of(**RATE)
    study.add(table("day,l,y,n|1,A,900,9000|1,B,110,1000|2,A,920,10000|2,B,380,10000"), cumulative=True)
    assert study.best().leader == {"l": "B"}


def test_totals_follow_daily_counts_and_mend_totals_that_were_added_as_such():
    days = list(looks(RATE, [0.5] * 3))
    for earlier in (days[:1], days[:2]):
        study = study_of(**RATE, block="day")
        study.add(pd.concat(earlier))
        study.add(days[2], cumulative=True)
        require_held(study, RATE, days[2])


def test_a_look_without_an_sd_is_skipped_whole_and_a_guardrail_may_come_later():
    study = study_of(**SUMMARIES, require="z <= 9", block="day")
    rows = table("day,l,y,sd,n|1,A,5,2,100|1,B,6,2,100|2,A,5,2,200|2,B,6,,200")
    assert "lacks an sd or an outcome: rows 2, 3" in str(study.add(rows, cumulative=True))
    assert "lacks an sd or an outcome: rows 2, 3" in str(
        study.add(rows.assign(y=[5, 6, 5, None], sd=2), cumulative=True)
    )
    study.add(table("day,l,z,z sd,n|1,A,3,1,100|1,B,4,1,100"), cumulative=True)
    np.testing.assert_allclose(
        study.export()[["y", "sd", "z", "z sd", "n"]], [[5, 2, 3, 1, 100], [6, 2, 4, 1, 100]]
    )


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"maximize": "y"}, "l,y|A,5", "need a study of counts"),
        (RATE, "l,y,n|A,5,100|A,9,200", "name the times"),
        (RATE | {"block": "land"}, "land,l,y,n|US,A,5,100|DE,A,9,200", "need a time"),
        (RATE, "day,l,y,n|1,A,5,99|2,A,5,90|3,A,5,97|4,A,5,91|5,A,5,88", "no running totals"),
    ],
)
def test_what_cannot_be_totals_is_refused(options, rows, message):
    refused(ft.Study({"l": ["A", "B"]}, **options), table(rows), message, cumulative=True)


def test_a_proof_goes_on_over_totals_until_they_are_revised():
    study, days = study_of(**RATE, model="independent"), list(looks(RATE, [0.5] * 3))
    assert not any(study.add(day, cumulative=True).restarted for day in days)
    assert study.add(days[1].assign(day="2027-03-04"), cumulative=True).restarted
    require_held(study, RATE, days[1])


def test_too_many_looks_are_refused(monkeypatch):
    monkeypatch.setattr("fewtrials.record.intake.looks.MAX_LOOKS", 2)
    study, totals = study_of(**RATE), pd.concat(looks(RATE, [0.5] * 3))
    with pytest.raises(ft.InputError, match="new totals for 3 times, past the limit of 2"):
        study.add(totals, cumulative=True)
    for part in (totals[:4], totals):
        study.add(part, cumulative=True)
    require_held(study, RATE, totals[4:])

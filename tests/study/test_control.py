"""A test against a control, as its user meets it."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import fewtrials as ft
from benchmarks.many_tests import Tests, missed

PAGES = ["old", "new", "bold", "plain"]


def study_of(size=2, **options):
    defaults = {"rate": ("orders", "visitors"), "block": "day", "control": "old", "seed": 0}
    return ft.Study({"page": PAGES[:size]}, **defaults | options)


def add(study, rates, visitors, day=1, **counted):
    """Exactly at these rates."""
    visitors = np.broadcast_to(visitors, len(rates))
    counts = {
        name: np.round(visitors * share).astype(int) for name, share in {"orders": rates, **counted}.items()
    }
    study.add(
        {"page": PAGES[: len(rates)], "day": [day] * len(rates), "visitors": visitors} | counts,
        cumulative=False,
    )
    return study.best()


def users(rng, size, **columns):
    page = np.arange(size) % 2
    return pd.DataFrame(
        {"page": np.array(PAGES)[page]} | {name: make(page) for name, make in columns.items()}
    )


@pytest.mark.parametrize(
    ("rates", "within", "decision", "leader", "words"),
    [
        ([0.04, 0.05], 0, "ship", "new", "Settled: ship page=new."),
        ([0.04, 0.03], 0, "keep", "old", "Settled: keep the control (page=old)."),
        ([0.04, 0.0401], 0.005, "no difference", "old", "no difference that matters"),
        ([0.04, 0.042], 0, "go on", "new", "more days"),
        ([0.04, 0.04], 0, "go on", "old", "Not settled: go on"),
        ([0.04, 0.05, 0.0495], 0, "go on", "new", "page=new and page=bold beat the control"),
        ([0.04, 0.05, 0.0495], 0.005, "ship", "new", "no other variant beats it by more than 0.5 points"),
        ([0.04, 0.03, 0.04], 0.005, "keep", "old", "No variant beats it by more than"),
    ],
)
def test_the_decision_comes_first(rates, within, decision, leader, words):
    verdict = add(study_of(len(rates), within=within), rates, 60_000)
    assert (verdict.decision, verdict.leader, verdict.settled) == (
        decision,
        {"page": leader},
        decision != "go on",
    )
    assert words in verdict.sentences[0]
    assert list(verdict.lifts) == ["page", "difference", "low", "high", "lift", "lift_low", "lift_high"]
    assert list(verdict.lifts["page"]) == PAGES[1 : len(rates)]
    assert list(verdict.lifts["lift"]) == pytest.approx([rate / 0.04 - 1 for rate in rates[1:]], abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_the_verdict_its_chance_and_the_intervals_agree(seed):
    rng, size, within, sign = np.random.default_rng(seed), 2 + seed % 3, 0.3 * (seed % 2), 1 - 2 * (seed > 5)
    study = ft.Study(
        {"page": PAGES[:size]},
        control="old",
        within=within,
        block="day",
        **{("maximize", "minimize")[sign < 0]: "y"},
    )
    means = rng.normal(0, 0.3, size) + rng.choice([-5, 0, 5])
    for day in range(10):
        page = np.arange(60 * size) % size
        study.add({"page": np.array(PAGES)[page], "y": rng.normal(means[page]), "day": [day] * len(page)})
        verdict = study.best()
        lifts = verdict.lifts.set_index("page")
        low, high = np.sort(sign * lifts[["low", "high"]].to_numpy()).T
        assert verdict.settled == (verdict.probability >= 0.95)
        assert ((lifts["low"] > 0) == (lifts["lift_low"] > 0)).all()
        assert ((lifts["high"] < 0) == (lifts["lift_high"] < 0)).all()
        assert ((lifts["lift_low"] <= lifts["lift"]) & (lifts["lift"] <= lifts["lift_high"])).all()
        if verdict.decision == "ship":
            assert low[PAGES.index(verdict.leader["page"]) - 1] > 0
        elif verdict.settled:
            assert (high < within).all()
        else:
            assert not (high < within).all()
            assert size > 2 or low[0] <= 0
        assert "The intervals hold" in "".join(verdict.sentences[:6])


def test_more_variants_widen_every_interval_even_once_retired():
    two, four = (
        add(study_of(), [0.04, 0.045], 9000),
        add(study := study_of(4), [0.04, 0.045, 0.03, 0.03], 9000),
    )
    study.change(retire={"page": ["bold", "plain"]})
    assert study.best().lifts["low"][0] == four.lifts["low"][0] < two.lifts["low"][0]


@pytest.mark.parametrize("blocks", ["days", "tables", "one week"])
def test_a_planned_ramp_neither_alarms_nor_misleads(blocks):
    study = study_of(block=None if blocks == "tables" else "day", split={"old": 0.5, "new": 0.5})
    for day, (share, rate) in enumerate([(0.05, 0.1), (0.25, 0.06), (0.9, 0.02)]):
        sheet = study.next(100_000, split={"old": 1 - share, "new": share})
        assert list(sheet["share"]) == pytest.approx([1 - share, share])
        sheet["orders"] = (sheet["visitors"] * rate * np.array([1, 1.2])).round()
        study.add(sheet.assign(day=day * (blocks == "days")) if blocks != "tables" else sheet)
    verdict = study.best()
    assert (verdict.decision, verdict.warnings) == ("ship", ())
    assert verdict.lifts["lift"][0] == pytest.approx(0.2, abs=0.001)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split": {"old": 50, "new": 50}},
        {"control": None, "split": "even"},
        {"control": None, "split": "even", "model": "independent"},
    ],
)
def test_lost_visitors_hold_the_verdict_back(options):
    study = study_of(**options)
    for day in range(8):
        verdict = add(study, [0.04, 0.04 / 0.856], [50_000, 42_800], day)
        assert not verdict.settled
        assert (verdict.probability or 0) < 0.5
    assert "page=new had 46.12% of 742,400 visitors, where 50.00% was meant" in verdict.warnings[0]
    assert verdict.warnings[0] in verdict.sentences
    study.change(split="free")
    assert not study.best().warnings


@pytest.mark.parametrize("short", [0, 1])
def test_a_verdict_that_lost_visitors_could_explain_waits_for_the_alarm(short):
    def verdict(orders, visitors, **options):
        study = study_of(block=None, **options)
        study.add({"page": [PAGES[1 - short], PAGES[short]], "orders": orders, "visitors": visitors})
        return study.best()

    held = verdict([200, 250], [2000, 1850])
    assert (held.settled, held.warnings, held.probability < 0.95) == (False, (), True)
    assert f"page={PAGES[short]} is 7.5% short of its share" in str(held)
    assert held.sentences[0].startswith("Not settled: go on")
    assert verdict([200, 250], [2000, 1850], split="free").settled
    assert verdict([200, 300], [2000, 1850]).settled
    assert verdict([185, 270], [1850, 2000]).settled


def test_a_lift_is_the_difference_over_the_rate_that_is_quoted():
    study = study_of(3)
    add(study, [0.08, 0.08], 10_000)
    verdict = add(study, [0.02, 0.02, 0.04], 10_000, day=2)
    assert "page=bold is 4.00% against the control's 2.00%: +2.00 points" in verdict.sentences[1]
    assert "a lift of +100%" in verdict.sentences[1]


def test_an_interval_that_clears_zero_is_not_written_as_touching_it():
    verdicts = [add(study_of(), [0.04, orders / 2500], 2500) for orders in range(140, 155)]
    ends = [re.search(r"interval (\S+) to", str(one))[1] for one in verdicts]
    assert [float(end) > 0 for end in ends] == [one.settled for one in verdicts]
    assert 0 < min(abs(float(end)) for end in ends) < 0.05


def test_a_rate_to_minimize_mirrors_its_complement():
    low = add(study_of(minimize="orders"), [0.04, 0.03], 20_000)
    high = add(study_of(), [0.96, 0.97], 20_000)
    assert (low.decision, low.estimate, low.lifts["lift"][0]) == ("ship", 0.03, pytest.approx(-0.25))
    assert list(low.lifts.loc[0, ["low", "high"]]) == pytest.approx(list(-high.lifts.loc[0, ["high", "low"]]))
    with pytest.raises(ft.FewtrialsError, match="name a control"):
        study_of(minimize="orders", control=None)


def test_a_bench_gets_a_row_a_run_and_its_variants_share_their_noise():
    study, rng = ft.Study({"x": range(6)}, maximize="y", control=0, seed=0), np.random.default_rng(0)
    first, second = study.next(12), study.next(12)
    assert list(first["x"].value_counts()) == [2] * 6
    assert study.best().pending == 24
    for sheet in (first, second):
        study.add(sheet.assign(y=rng.normal(50 + 20 * (sheet["x"] == 3), 2)))
    verdict = study.best()
    assert (verdict.decision, verdict.leader, verdict.warnings) == ("ship", {"x": 3}, ())
    assert (verdict.lifts["high"] - verdict.lifts["low"] < 30).all()


def test_run_drives_a_measured_test():
    study, rng = ft.Study({"page": PAGES[:3]}, maximize="y", control="old", seed=0), np.random.default_rng(0)
    verdict = study.run(lambda row: rng.normal(2 * (row["page"] == "new")), budget=300)
    assert (verdict.decision, verdict.leader, verdict.warnings) == ("ship", {"page": "new"}, ())


def test_rows_of_users_keep_no_other_column_and_name_those_overruled():
    rows = {"page": PAGES[:2] * 2, "id": [1, 2, 1, 2], "y": [5, 7, 6, 7], "mail": ["a@b.example"] * 4}
    by_id, by_covariate = (
        study_of(rate=None, block=None, maximize="y", **{x: "id"}) for x in ("unit", "covariate")
    )
    told = (
        "Added 2 results; 1 already counted. Not counted, since a later row of the same unit differs: 1 row"
    )
    assert str(by_id.add(rows)).startswith(told)
    assert "Not kept: mail" in str(by_covariate.add(rows))


@pytest.mark.parametrize("block", ["day", None])
@pytest.mark.parametrize("kept", [1, 0.8])
def test_an_export_carries_the_splits_that_were_meant(block, kept, tmp_path):
    study = study_of(block=block)
    for day, share in enumerate([0.05, 0.25, 0.9]):
        sheet = study.next(100_000, split={"old": 1 - share, "new": share})
        sheet["orders"] = (sheet["visitors"] * np.array([0.04, 0.05])).round()
        sheet["visitors"] = (sheet["visitors"] * np.array([1, kept])).round()
        study.add(sheet.assign(day=day) if block else sheet)
    assert study.best().settled == (kept == 1)
    for name in "ab":
        study_of(block=block, path=tmp_path / name).add(study.export(), cumulative=False)
        before, study = study.best(), ft.Study.open(tmp_path / name)
        assert (study.best().decision, study.best().warnings) == (before.decision, before.warnings)


def test_what_was_meant_is_the_split_or_the_last_plan_and_can_be_put_right():
    study = study_of()
    study.next(split={"old": 9, "new": 1})
    assert "where 90.00% was meant" in add(study, [0.04, 0.06], 20_000).warnings[0]
    study.change(split={"old": 0.5, "new": 0.5})
    assert study.best().decision == "ship"
    assert list(study.next(10)["share"]) == [0.5, 0.5]
    # A plan that was withdrawn was not meant.
    study.next(split={"old": 9, "new": 1})
    study.cancel()
    assert not add(study, [0.04, 0.06], 20_001, 2).warnings


def test_one_broken_day_is_named_and_a_late_variant_is_no_fault():
    study = study_of(3)
    for day in range(30):
        verdict = add(study, [0.04] * (2 + (day > 9)), 5000 + day, day)
    assert not verdict.warnings
    assert "in day 30" in add(study, [0.04] * 3, [5000, 4000, 5000], 30).warnings[0]


def test_other_studies_are_only_told_of_a_departure():
    study = study_of(control=None)
    study.next()
    verdict = add(study, [0.04, 0.09], [50_000, 20_000])
    assert verdict.settled
    assert "departs from the planned split" in verdict.warnings[0]


@pytest.mark.parametrize(
    ("require", "returns", "decision", "status"),
    [
        ("returns <= control + 0.01", [0.1, 0.1], "ship", ["holds"]),
        ("returns <= control + 0.01", [0.1, 0.109], "go on", ["open"]),
        ("returns <= control + 0.01", [0.1, 0.13], "keep", ["broken"]),
        ("returns <= 1.2 * control", [0.1, 0.11], "ship", ["holds"]),
        ("returns <= 1.2 * control", [0.1, 0.13], "keep", ["broken"]),
        ("returns >= control - 0.01", [0.1, 0.07], "keep", ["broken"]),
        ("returns <= 0.12", [0.1, 0.11], "ship", ["holds", "holds"]),
        ("returns <= 0.12", [0.1, 0.13], "keep", ["holds", "broken"]),
        ("returns <= 0.05", [0.1, 0.13], "go on", ["broken", "broken"]),
    ],
)
def test_a_guardrail_must_hold_before_a_variant_ships(require, returns, decision, status):
    verdict = add(study_of(require=require), [0.04, 0.05], 100_000, returns=returns)
    assert (verdict.decision, list(verdict.guardrails["status"])) == (decision, status)
    assert (verdict.feasible >= 0.95) == verdict.settled
    assert ("rule out every variant" in str(verdict)) == (status == ["broken", "broken"])


@pytest.mark.parametrize("returns", [[0, 0], [0.01, 0], [0.03, 0.04]])
@pytest.mark.parametrize(
    ("ceiling", "floor"), [("0.001", "0.999"), ("control + 0.01", "control - 0.01")], ids=["fixed", "control"]
)
def test_a_ceiling_on_a_rate_is_a_floor_on_its_complement(returns, ceiling, floor):
    below = add(study_of(require=f"returns <= {ceiling}"), [0.03, 0.2], 300, returns=returns)
    above = add(study_of(require=f"kept >= {floor}"), [0.03, 0.2], 300, kept=1 - np.array(returns))
    assert below.decision == above.decision == "go on"
    ours, theirs = below.guardrails, above.guardrails
    assert list(ours["high"] - ours["estimate"]) == pytest.approx(list(theirs["estimate"] - theirs["low"]))
    assert (ours["high"] > ours["estimate"] + 0.01).all()


def test_the_best_feasible_variant_ships_even_where_the_control_is_better():
    study = study_of(3, require="returns <= 0.12", goal="earn")
    verdict = add(study, [0.05, 0.04, 0.06], 100_000, returns=[0.2, 0.1, 0.2])
    assert (verdict.decision, verdict.leader) == ("ship", {"page": "new"})
    assert "meets a limit that the control (page=old) breaks" in verdict.sentences[0]
    assert study.next(1000)["share"][1] > 0.95


def test_rows_and_their_summary_give_the_same_lifts():
    rng = np.random.default_rng(0)
    rows = users(
        rng,
        30_000,
        spend=lambda page: (rng.random(len(page)) < 0.01 + 0.01 * page) * rng.gamma(4, 25, len(page)),
    )
    summary = rows.groupby("page")["spend"].agg(spend="mean", sd="std", n="size").reset_index()
    whole, short = (
        ft.Study({"page": PAGES[:2]}, maximize="spend", control="old", **x)
        for x in ({}, {"count": "n", "sd": "sd"})
    )
    whole.add(rows)
    short.add(summary)
    pd.testing.assert_frame_equal(whole.best().lifts, short.best().lifts, rtol=1e-5)
    assert whole.best().decision == "ship"


def test_a_lift_is_unbounded_until_the_control_has_had_a_buyer():
    verdict = add(study_of(), [0, 0.01], 5000)
    (lifts,) = verdict.to_dict()["lifts"]
    assert (verdict.decision, verdict.lifts["lift_high"][0], lifts["lift_high"]) == ("ship", math.inf, None)
    assert lifts["lift_low"] > 1
    study = ft.Study({"page": PAGES[:2]}, maximize="spend", control="old", within=0.1)
    study.add({"page": PAGES[:2] * 5000, "spend": [0] * 10_000})
    verdict = study.best()
    assert (verdict.settled, verdict.lifts["low"][0], verdict.lifts["high"][0]) == (
        False,
        -math.inf,
        math.inf,
    )
    assert "Too few values of spend differ" in str(verdict)


def test_a_ratio_and_a_covariate_have_their_textbook_estimates():
    rng = np.random.default_rng(1)
    rows = users(
        rng, 4000, orders=lambda page: rng.poisson(1 + page), before=lambda page: rng.normal(size=len(page))
    )
    rows["revenue"] = rng.gamma(5 * rows["orders"], 4) + 15 * rows["before"]
    means = rows.groupby("page").mean()

    def difference(**options):
        study = ft.Study({"page": PAGES[:2]}, maximize="revenue", control="old", **options)
        study.add(rows)
        return study.best().lifts["difference"][0]

    ratios = means["revenue"] / means["orders"]
    assert difference(per="orders") == pytest.approx(ratios["new"] - ratios["old"])
    design = np.c_[np.ones(len(rows)), rows["page"] == "new", rows["before"]]
    assert difference(covariate="before") == pytest.approx(np.linalg.lstsq(design, rows["revenue"])[0][1])


def test_a_covariate_that_the_variant_moved_is_pointed_out():
    rng = np.random.default_rng(2)
    study = ft.Study({"page": PAGES[:2]}, maximize="y", control="old", covariate="x")
    study.add(users(rng, 2000, y=lambda page: rng.normal(page), x=lambda page: rng.normal(page)))
    assert "covariate of page=new differs" in study.best().warnings[0]


def test_a_screen_ships_what_beats_the_control_by_its_own_interval():
    slots = {name: ["a", "b", "c"] for name in ("head", "image", "button", "text")}
    study = ft.Study(
        slots,
        rate=("orders", "visitors"),
        block="day",
        within=0.004,
        control=dict.fromkeys(slots, "a"),
        seed=0,
    )
    rng = np.random.default_rng(0)
    for day in range(25):
        sheet = study.next(40_000)
        rates = 0.03 + 0.008 * (sheet["head"] == "b") + 0.008 * (sheet["text"] == "c")
        study.add(sheet.assign(orders=rng.binomial(sheet["visitors"], rates), day=day))
        if (verdict := study.best()).settled:
            break
    assert (verdict.decision, verdict.leader["head"], verdict.leader["text"]) == ("ship", "b", "c")
    assert verdict.lifts.set_index(list(slots))["low"][tuple(verdict.leader.values())] > 0
    assert (len(verdict.lifts), len(verdict.effects), verdict.warnings) == (80, 4, ())


def test_the_size_that_is_promised_shows_the_lift():
    study = study_of(split={"old": 0.8, "new": 0.2})
    needed = study.visitors_needed(0.15, 0.04)
    tests = Tests.of_rates(np.random.default_rng(0), [0.046, 0.04], [needed // 5, needed * 4 // 5], 2000, 1)
    assert 0.78 < missed(tests.differences, 0).mean() < 0.86
    add(study, [0.04, 0.04], [8000, 2000])
    assert study.visitors_needed(0.15) == needed


def test_the_forecast_is_about_what_the_test_then_takes():
    study = study_of()
    verdicts = [add(study, [0.04, 0.045], 2000, day) for day in range(20)]
    took = 4000 * ([one.settled for one in verdicts].index(True) - 6)
    assert verdicts[6].runs_to_go == pytest.approx(took, rel=0.35)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"control": "olf"}, "no level of page; the nearest"),
        ({"control": {"pages": "old"}}, "no factor"),
        ({"control": ["old"]}, "takes levels"),
        ({"forbid": "page == 'old'"}, "must be one of the variants"),
        ({"split": {"old": 0.5, "new": 0.6}}, "sum to 1 or to 100"),
        ({"split": {"old": 1}}, "no share for page=new"),
        ({"split": {"old": 0.5, "OLD": 0.5}}, "twice"),
        ({"split": {"old": 1.5, "new": -0.5}}, "share of new"),
        ({"split": "half"}, "maps levels to shares"),
        ({"model": "independent"}, "cannot go with the model independent"),
        ({"across": "page"}, "make that column the block"),
    ],
)
def test_a_bad_control_or_split_is_refused(options, words):
    with pytest.raises(ft.InputError, match=words):
        study_of(**options)


def test_changes_keep_the_control_and_the_split_whole():
    study = study_of(split={"old": 0.5, "new": 0.5})
    add(study, [0.04, 0.05], 60_000)
    for change, words in [
        ({"retire": {"page": "old"}}, "must be one of the variants"),
        ({"add": {"page": "bold"}}, "no share for page=bold"),
        ({"model": "main"}, "cannot go with"),
    ]:
        with pytest.raises(ft.InputError, match=words):
            study.change(**change)
    study.change(add={"page": "bold"}, split={"old": 2, "new": 1, "bold": 1})
    assert "No block yet has results of both the control and page=bold" in str(study.best())
    assert add(study, [0.04, 0.05, 0.02], [40_000, 20_000, 20_000], 2).decision == "ship"
    study.change(add={"font": ["serif", "sans"]}, was={"font": "sans"})
    assert study.settings.control == {"page": "old", "font": "sans"}
    assert not study.best().warnings


def test_the_command_takes_levels_as_text_and_reports_each_lift_over_time(run, tmp_path):
    options = "--rate orders/visitors --block day --control 10 --split 10=50%,12.5=25%,15=25%"
    assert "needs about" in run(f"init t.study price=10,12.5,15 {options} --lift 20% --baseline 0.04").out
    rows = [
        f"2027-03-0{day},{price},{orders + day},{visitors + day}"
        for day in (3, 1, 2)
        for price, orders, visitors in (("10.0", 800, 20_000), (12.5, 550, 10_000), (15, 300, 10_000))
    ]
    (tmp_path / "r.csv").write_text("\n".join(["day,price,orders,visitors", *rows]))
    run("add t.study r.csv")
    verdict = json.loads(run("best t.study --json").out)
    assert (verdict["decision"], [row["price"] for row in verdict["lifts"]]) == ("ship", [12.5, 15])
    assert "Settled: ship price=12.5" in run("best t.study").out
    assert "10,0.9" in run("next t.study --split 10=0.9,12.5=0.1,15=0").out
    run("report t.study -o t.html")
    page = BeautifulSoup((tmp_path / "t.html").read_text("utf-8"), "html.parser")
    assert [len(band["points"].split()) for band in page.select("#over-time .band")] == [6, 6]
    assert "2027-03-01 to 2027-03-03" in page.select_one("#over-time figcaption").text
    assert "+38%" in page.select_one("#lifts table").text


@pytest.mark.parametrize("shape", ["totals", "timestamps by week"])
def test_the_pace_and_the_report_follow_time_however_results_come(shape, tmp_path):
    days = np.repeat(np.datetime64("2027-03-01") + np.arange(14), 2)
    so_far = np.repeat(np.arange(14), 2) + 10 if shape == "totals" else 1
    study = study_of(block="date", period=None if shape == "totals" else "week")
    counts = {"visitors": np.full(28, 1000) * so_far, "orders": np.tile([40, 44], 14) * so_far}
    study.add(
        counts | {"page": PAGES[:2] * 14, "date": [f"{day} 09:00" for day in days]},
        cumulative=shape == "totals",
    )
    verdict, (unit, pace, looks) = (
        study.best(),
        ("day", 2000, 12) if shape == "totals" else ("week", 14_000, 2),
    )
    assert f"about {math.ceil(verdict.runs_to_go / pace)} more {unit}s" in verdict.sentences[0]
    ft.write_report(study, tmp_path / "r.html")
    page = BeautifulSoup((tmp_path / "r.html").read_text("utf-8"), "html.parser")
    assert len(page.select_one("#over-time polyline")["points"].split()) == looks
    assert "2027-03-01" in page.select_one("#over-time figcaption").text

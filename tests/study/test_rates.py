"""Rate studies through `Study`, under the default model and under named ones."""

import json
import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import expit, logit

import fewtrials as ft

every_model = pytest.mark.parametrize("model", ["auto", "independent", "main"])
PAGE = {f"slot{slot}": ["a", "b", "c"] for slot in range(4)}
CHANGED_SPLIT = [("A", 90, 900, 1), ("B", 11, 100, 1), ("A", 2, 100, 2), ("B", 27, 900, 2)]


def table(rows):
    return [dict(zip(("variant", "orders", "visitors", "day"), row, strict=False)) for row in rows]


def study_of(*tables, variants="AB", seed=0, **options):
    factors = variants if isinstance(variants, dict) else {"variant": list(variants)}
    study = ft.Study(factors, rate=("orders", "visitors"), seed=seed, **options)
    for rows in tables:
        study.add(table(rows), again=True)
    return study


def column(verdict, name):
    ranking = verdict.ranking.to_dict("list")
    return dict(zip(ranking["variant"], ranking[name], strict=True))


def shares(study):
    sheet = study.next_columns(1000)
    return dict(zip(sheet["variant"], sheet["share"], strict=True))


def serve(study, rates, visitors, day, rng):
    sheet = study.next_columns(visitors)
    came = rng.multinomial(visitors, sheet["share"])
    study.add(sheet | {"visitors": came, "orders": rng.binomial(came, rates), "day": [day] * len(came)})
    return came


@every_model
def test_a_split_that_changes_between_days_does_not_reverse_the_answer(model):
    verdict = study_of(CHANGED_SPLIT, block="day", model=model).best()
    assert verdict.leader == {"variant": "B"}
    assert not verdict.settled
    assert column(verdict, "observed") == {"A": 0.092, "B": 0.038}


@every_model
def test_tables_stand_in_for_days_where_no_block_is_named(model):
    study = study_of(CHANGED_SPLIT[:2], CHANGED_SPLIT[2:], model=model)
    assert study.best().leader == {"variant": "B"}
    study.change(within=0.001)
    assert study.best().leader == {"variant": "B"}


@every_model
def test_one_row_of_counts_equals_a_row_for_each_visitor(model):
    whole = study_of([("A", 30, 1000), ("B", 45, 1000)], model=model).best()
    visitors = [("A", int(i < 30), 1) for i in range(1000)] + [("B", int(i < 45), 1) for i in range(1000)]
    single = study_of(visitors, model=model).best()
    assert single.sentences == whole.sentences
    assert single.interval == pytest.approx(whole.interval, rel=1e-12)
    assert whole.observations == 2000


@every_model
def test_a_variant_with_no_trials_has_a_wide_interval(model):
    verdict = study_of([("A", 30, 1000), ("B", 90, 1000), ("C", 0, 0)], variants="ABC", model=model).best()
    assert not verdict.settled
    assert column(verdict, "low")["C"] < 0.005
    assert column(verdict, "high")["C"] > 0.5
    assert column(verdict, "status")["C"] == "rival"


@every_model
def test_successes_above_trials_are_refused(model):
    study = study_of(model=model)
    with pytest.raises(ft.FewtrialsError, match="more orders than visitors"):
        study.add(table([("A", 3, 100), ("B", 101, 100)]))
    assert study.best().observations == 0


@every_model
def test_earning_sends_nearly_all_traffic_to_a_clear_leader(model):
    split = shares(study_of([("A", 10, 1000), ("B", 50, 1000)], goal="earn", model=model))
    assert 0.95 < split["B"] < 1


@every_model
@pytest.mark.parametrize("goal", ["best", "earn"])
def test_a_variant_added_on_day_five_gets_traffic(model, goal):
    study, rng = study_of(block="day", model=model, goal=goal), np.random.default_rng(0)
    for day in range(1, 5):
        serve(study, [0.03, 0.05], 2000, day, rng)
    study.change(add={"variant": ["C"]})
    assert study.best().observations == 8000
    assert not study.best().settled
    assert shares(study)["C"] > 0.1
    for day in range(5, 15):
        serve(study, [0.03, 0.05, 0.09], 2000, day, rng)
    assert study.best().leader == {"variant": "C"}


@every_model
def test_a_sheet_counts_once_a_day(model):
    study = study_of(block="day", model=model)
    monday = study.next_columns(2000) | {"orders": [30, 40], "day": ["Mon", "Mon"]}
    tuesday = monday | {"orders": [35, 41], "visitors": [990, 1020], "day": ["Tue", "Tue"]}
    for sheet, counted in ((monday, 2000), (monday, 2000), (tuesday, 4010), (tuesday, 4010), (monday, 4010)):
        study.add(sheet)
        assert study.best().observations == counted
    with pytest.raises(ft.FewtrialsError, match="already added"):
        study.add(monday | {"orders": [31, 40]})


@every_model
@pytest.mark.parametrize("block", [None, "day"])
def test_one_look_at_billions_of_trials_settles(model, block):
    rows = [("A", 40 * 10**6, 10**9, 1), ("B", 50 * 10**6, 10**9, 1)]
    verdict = study_of(rows, model=model, block=block).best()
    assert verdict.settled
    assert verdict.leader == {"variant": "B"}
    assert verdict.interval == pytest.approx((0.05, 0.05), rel=1e-3)


@every_model
@pytest.mark.parametrize("n", [1, 7, 1000, 10**15 + 1])
def test_planned_counts_sum_to_n(model, n):
    study = study_of([("A", 30, 1000), ("B", 40, 1000), ("C", 41, 1000)], variants="ABC", model=model)
    sheet = study.next_columns(n)
    assert sum(sheet["visitors"]) == n
    assert sum(sheet["share"]) == pytest.approx(1)


def test_two_variants_keep_an_even_split_and_a_plan_covers_a_usual_day():
    study = study_of([("A", 100, 3000, 1), ("B", 125, 3000, 1)], block="day")
    assert study.next_columns()["visitors"] == [3000, 3000]


def test_traffic_leaves_a_variant_that_has_lost():
    split = shares(study_of([("A", 100, 5000), ("B", 250, 5000), ("C", 260, 5000)], variants="ABC"))
    assert 0 < split["A"] < 0.05


def test_a_newcomer_is_not_starved_by_a_near_tie():
    split = shares(study_of([("A", 40_000, 10**6), ("B", 40_100, 10**6)], variants="ABC"))
    assert split["C"] > 0.25


def test_rates_are_for_an_average_day():
    rows = [("A", 200, 10_000, 1), ("B", 400, 10_000, 1), ("A", 600, 10_000, 2), ("B", 1200, 10_000, 2)]
    verdict = study_of(rows, block="day").best()
    assert column(verdict, "estimate") == pytest.approx({"A": 0.04, "B": 0.08}, rel=0.01)
    told = re.search(
        r"above the first variant \(variant=A, at (.+)%\), an estimated lift of (.+)%", str(verdict)
    )
    assert list(map(float, told.groups())) == pytest.approx([4, 100], rel=0.02)


def test_variants_that_never_shared_a_day_are_not_compared():
    verdict = study_of([("A", 4000, 10**5, 1), ("B", 40_000, 10**5, 2)], block="day").best()
    assert not verdict.settled
    assert verdict.probability == pytest.approx(0.5, abs=0.05)
    assert "never ran in the same block" in str(verdict)


def test_a_day_may_come_a_variant_at_a_time():
    days = [[("A", 30, 1000), ("B", 45, 1000)], [("A", 50, 1000), ("B", 71, 900)]]
    apart = study_of(*([row] for rows in days for row in rows))
    assert apart.best().to_dict() == study_of(*days).best().to_dict()


def test_the_verdict_does_not_depend_on_the_order_of_rows_or_on_plans():
    rng = np.random.default_rng(0)
    rows = [(variant, int(rng.binomial(900, 0.04)), 900, day) for day in range(4) for variant in "ABCD"]
    once, daily = study_of(rows[::-1], variants="ABCD", block="day"), study_of(variants="ABCD", block="day")
    for day in range(4):
        daily.next_columns(500)
        daily.add(table(rows[4 * day : 4 * day + 4]))
    (told,) = daily.best().warnings
    assert "departs from the planned split" in told
    assert set(daily.best().sentences) - {told} == set(once.best().sentences)
    assert daily.best().probability == pytest.approx(once.best().probability)


@pytest.mark.parametrize(
    ("a", "b", "within", "settled"),
    [
        ((0, 1), (1, 1), 0, False),
        ((3, 10), (400, 10_000), 0, False),
        ((0, 10), (0, 10), 0.05, False),
        ((0, 10**6), (0, 10**6), 0, False),
        ((0, 5000), (0, 5000), 0.01, True),
        ((0, 1000), (50, 1000), 0, True),
        ((1000, 1000), (950, 1000), 0, True),
        ((2000, 2000), (0, 0), 0.01, True),
        ((20, 20), (970, 1000), 0.01, False),
    ],
)
def test_extreme_counts(a, b, within, settled):
    assert study_of([("A", *a), ("B", *b)], within=within).best().settled == settled


def test_no_lift_is_told_against_a_variant_with_no_success():
    verdict = study_of([("A", 0, 1000), ("B", 50, 1000)]).best()
    assert "lift" not in str(verdict)
    assert column(verdict, "low")["A"] == 0


def test_one_variant_gets_a_binomial_interval():
    verdict = study_of([("A", 30, 1000)], variants="A").best()
    assert verdict.settled
    assert verdict.estimate == pytest.approx(0.03)
    assert verdict.interval == pytest.approx((0.0211, 0.0425), abs=3e-4)  # Wilson's


def test_a_leader_near_the_ideal_settles_with_rivals_untried():
    rows = [("A", 1960, 20_000)]
    assert not study_of(rows, within=0.015).best().settled
    assert study_of(rows, within=0.015, ideal=0.1).best().settled
    assert not study_of(rows, within=0.005, ideal=0.1).best().settled


def test_the_margin_is_about_the_least_within_that_settles():
    rows = [("A", 400, 10_000), ("B", 420, 10_000), ("C", 380, 10_000)]
    margin = study_of(rows, variants="ABC").best().margin
    assert study_of(rows, variants="ABC", within=1.02 * margin).best().settled
    assert not study_of(rows, variants="ABC", within=0.9 * margin).best().settled


def test_the_trials_to_go_are_about_what_it_takes():
    def after(trials):
        return study_of(
            [("A", round(0.02 * trials), trials // 2), ("B", round(0.024 * trials), trials // 2)]
        ).best()

    to_go = after(10_000).runs_to_go
    assert after(10_000 + 2 * to_go).settled
    assert not after(10_000 + to_go // 2).settled


def test_a_lead_that_swings_from_day_to_day_does_not_settle():
    def study(orders):
        rows = [[("A", 4000, 10**5, day), ("B", count, 10**5, day)] for day, count in enumerate(orders)]
        return study_of(*rows, block="day")

    assert study([4400] * 8).best().settled
    swinging = study([5400, 3400] * 4).best()
    assert not swinging.settled
    assert "further blocks will help" in str(swinging)


def test_a_lead_that_one_odd_day_could_give_waits_for_further_days():
    days = [[("A", 800, 20_000, day), ("B", 1100, 20_000, day)] for day in range(3)]
    assert not study_of(days[0], block="day").best().settled
    assert study_of(*days, block="day").best().settled


def test_daily_looks_at_equal_variants_seldom_name_a_winner():
    named = 0
    for seed in range(16):
        study, rng, verdicts = study_of(block="day", seed=seed), np.random.default_rng(seed), []
        for day in range(20):
            serve(study, expit(logit(0.04) + rng.normal(0, 0.1, 2)), 4000, day, rng)
            verdicts.append(study.best())
        named += any(verdict.settled for verdict in verdicts)
        assert all(verdict.settled == (verdict.probability >= 0.95) for verdict in verdicts)
    assert named <= 1


def test_the_shares_of_earning_do_not_turn_a_drift_into_a_winner():
    study, rng = study_of([("A", 30, 2000), ("B", 52, 2000)], goal="earn"), np.random.default_rng(0)
    for day in range(12):
        serve(study, 0.02 + 0.01 * day, 4000, day, rng)
        assert not study.best().settled


def test_earning_loses_far_less_than_an_even_split_and_recovers_from_bad_luck():
    rates, rng = np.array([0.03, 0.04, 0.055]), np.random.default_rng(0)
    unlucky = [("A", 12, 300, 0), ("B", 20, 300, 0), ("C", 3, 300, 0)]
    study = study_of(unlucky, variants="ABC", goal="earn", block="day")
    visitors = [serve(study, rates, 8000, day, rng) for day in range(1, 41)]
    assert np.mean(visitors, axis=0) @ (0.055 - rates) < 0.4 * 8000 * np.mean(0.055 - rates)
    assert shares(study)["C"] > 0.95


def test_a_page_settles_slot_by_slot_with_help_from_similar_variants():
    study, rng = study_of(variants=PAGE, block="day", within=0.003), np.random.default_rng(0)
    codes = study.best().standings.points.astype(int)
    log_odds = logit(0.03) + np.array([0, 0.25, -0.1])[codes].sum(axis=1)
    for day in range(12):
        serve(study, expit(log_odds + rng.normal(0, 0.2)), 10_000, day, rng)
    verdict = study.best()
    assert verdict.settled
    assert verdict.leader == dict.fromkeys(PAGE, "b")
    assert "slot0: b (decided)" in str(verdict)
    assert "a lone exception" in str(verdict)


def test_a_few_variants_that_agree_do_not_vouch_for_a_whole_page():
    study = study_of(variants=PAGE, within=0.02)
    tried = {name: ["a", "b", "c"] for name in PAGE}
    study.add(tried | {"orders": [30_000] * 3, "visitors": [10**6] * 3})
    assert not study.best().settled


def test_a_retired_variant_still_links_the_days():
    rows = [("A", 400, 10**4, 1), ("B", 300, 10**4, 1), ("A", 800, 10**4, 2), ("C", 1300, 10**4, 2)]
    study = study_of(rows, variants="ABC", block="day")
    study.change(retire={"variant": ["A"]})
    assert study.best().settled
    assert study.best().leader == {"variant": "C"}
    assert set(shares(study)) == {"B", "C"}


cells = st.tuples(
    st.sampled_from("ABC"),
    st.sampled_from([0, 1e-9, 0.03, 0.5, 0.999, 1]),
    st.sampled_from([0, 1, 2, 30, 10**4, 10**9, 10**15]),
    st.integers(1, 3),
)


@given(
    st.lists(cells, min_size=1, max_size=8),
    st.sampled_from([0, 0.003, 0.9]),
    st.sampled_from(["best", "earn"]),
)
@example([("A", 0.5, 10**9, 1), ("B", 1, 10**15, 2), ("C", 0.03, 10**15, 2), ("B", 0, 1, 1)], 0.9, "best")
@example([("A", 0.5, 10**9, 1), ("B", 0.5, 10**4, 2), ("C", 1, 30, 3)], 0.003, "earn")
@example([("A", 0, 10**15, 1), ("B", 1, 10**15, 1), ("A", 1, 10**15, 2), ("B", 0, 10**15, 2)], 0, "best")
def test_any_counts_give_a_coherent_verdict_and_plan(cells, within, goal):
    rows = [(variant, round(rate * trials), trials, day) for variant, rate, trials, day in cells]
    study = study_of(rows, variants="ABC", block="day", within=within, goal=goal)
    verdict = study.best()
    json.dumps(verdict.to_dict(), allow_nan=False)
    assert sum(study.next_columns(1001)["visitors"]) == 1001
    if verdict.leader:
        assert 0 <= verdict.interval[0] <= verdict.estimate <= verdict.interval[1] <= 1
        assert 0 <= verdict.probability <= 1
        assert verdict.settled == (verdict.runs_to_go == 0) == (verdict.rivals == 0)

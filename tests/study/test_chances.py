"""The default verdict's chance means what it says, and its words claim no more than the results show."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fewtrials as ft
from fewtrials.rules import VERDICT
from fewtrials.space.points import grid_codes


def wide_screen(seed):
    """Yields whose log odds have main effects, pairs and a part of their own."""
    rng, sizes = np.random.default_rng(seed), (8, 6, 4, 3)
    codes = grid_codes(list(sizes))
    odds = sum(rng.normal(0, 0.8, size)[column] for size, column in zip(sizes, codes.T, strict=True))
    odds += rng.normal(0, 0.5, sizes[:2])[codes[:, 0], codes[:, 1]] + rng.normal(-2, 0.3, len(codes))
    return {name: list(map(str, range(size))) for name, size in zip("abcd", sizes, strict=True)}, 90 * expit(
        odds
    ).reshape(sizes)


@pytest.fixture(scope="module")
def screens():
    """Studies as they stood after 12, 24 and 48 runs, each with the truth."""
    looks = []
    for seed in range(50):
        (factors, truth), rng = wide_screen(seed), np.random.default_rng(seed)
        study = ft.Study(factors, maximize="y", within=4, seed=seed)
        for runs in (12, 12, 24):
            sheet = study.next_columns(runs)
            study.add(
                sheet | {"y": rng.normal(truth[tuple(np.array([sheet[name] for name in factors], int))], 2)}
            )
            looks.append((factors, study.export_columns(), truth))
    return looks


def miscalibration(screens):
    """The wrong leaders beyond those that the stated risks expect, in standard deviations."""
    risks, wrong = [], []
    for factors, record, truth in screens:
        (study := ft.Study(factors, maximize="y", within=4)).add(record)
        verdict = study.best()
        assert verdict.settled == (verdict.probability >= 0.95)
        risks.append(1 - verdict.probability)
        wrong.append(truth[tuple(map(int, verdict.leader.values()))] < truth.max() - 4)
    return np.sum(wrong) / np.sum(risks)


def test_stated_risks_come_true_on_wide_screens(screens):
    assert 0.6 < miscalibration(screens) < 1.4


def test_that_test_notices_a_layer_that_flatters(screens, monkeypatch):
    flattering = VERDICT.untried[0] - 2, *VERDICT.untried[1:]
    monkeypatch.setitem(vars(VERDICT), "untried", flattering)
    assert miscalibration(screens) > 1.4


@pytest.mark.parametrize(("variants", "confidence", "most"), [(2, 0.8, 9), (2, 0.95, 3), (5, 0.95, 2)])
def test_a_tie_seldom_settles_however_often_it_is_looked_at(variants, confidence, most):
    named = 0
    for seed in range(30):
        search, rng = ft.Shrinkage(np.eye(variants), delta=1 - confidence), np.random.default_rng(seed)
        for look in range(10):
            counts = np.full(variants, 2 * 2**look)
            search.inform(ft.Tally(counts, rng.normal(0, counts**-0.5), rng.chisquare(counts - 1)))
            if search.settled:
                named += 1
                break
    assert named <= most


@pytest.mark.parametrize("model", ["auto", "independent"])
def test_revenue_with_few_buyers_seldom_names_the_worse_arm(model):
    wrong = 0
    for seed in range(20):
        study, rng = (
            ft.Study({"v": ["A", "B"]}, maximize="y", within=0.1, model=model, seed=seed),
            np.random.default_rng(seed),
        )
        for _ in range(4):
            sheet = study.next_columns(200)
            buys = rng.random(200) < np.where(np.array(sheet["v"]) == "A", 0.005, 0.012)
            study.add(sheet | {"y": buys * rng.lognormal(4.4, 0.8, 200)})
            if (verdict := study.best()).settled:
                wrong += verdict.leader == {"v": "A"}
                break
    assert wrong <= 1


@pytest.mark.parametrize("spread", [0, 0.3])
def test_a_page_that_has_sold_nothing_yet_is_not_taken_to_be_cheap(spread):
    named = []
    for seed in range(12):
        study, rng = ft.Study({"page": ["cheap", "dear"]}, maximize="y"), np.random.default_rng(seed)
        for day in range(8):
            dear = rng.random(300) < 0.5
            sales = np.where(dear, 400, 10) * (rng.random(300) < np.where(dear, 0.002, 0.05))
            rows = {"run": 300 * day + np.arange(1, 301), "page": np.where(dear, "dear", "cheap")}
            study.add(rows | {"y": sales * rng.lognormal(0, spread, 300)})
            if (verdict := study.best()).settled:
                named.append(verdict.leader["page"])
                break
    assert "cheap" not in named


def test_a_page_that_never_sells_does_lose():
    study, sales = ft.Study({"page": ["a", "b"]}, maximize="y"), np.random.default_rng(0).random(3000) < 0.05
    study.add({"page": ["a"] * 3000 + ["b"] * 3000, "y": np.r_[10 * sales, np.zeros(3000)]})
    assert study.best().settled
    assert "not bell-shaped" in str(study.best())


@pytest.mark.parametrize(
    ("first", "second", "ideal", "settled"),
    [("<0.5", 0.4, None, False), (">0.5", 0.4, None, True), ("<0.01", "<0.01", 0, True)],
)
def test_results_beyond_a_limit_on_the_better_side_rule_nothing_out(first, second, ideal, settled):
    study = ft.Study({"c": list("ABC")}, minimize="y", within=0.05, sigma=0.01, ideal=ideal)
    study.add({"c": list("ABC") * 9, "y": [first, second, 0.2] * 9})
    assert study.best().settled == settled
    assert ("c=A are written with < or >" in str(study.best())) != settled


@pytest.mark.parametrize(("failures", "settled"), [(1, True), (15, False)])
def test_a_leader_whose_runs_fail_more_than_by_chance_does_not_settle(failures, settled):
    study, rng = ft.Study({"v": ["A", "B"]}, maximize="y"), np.random.default_rng(0)
    study.add({"v": ["A", "B"] * 40, "y": rng.normal([3, 0] * 40)})
    assert study.best().settled
    study.add({"v": ["A"] * failures, "y": ["failed"] * failures})
    assert study.best().settled == settled
    assert ("15 failed or were written with" in str(study.best())) != settled


def test_one_run_does_not_rule_out_one_of_a_few_variants():
    study, rng = ft.Study({"v": list("abcdefghijkl")}, maximize="y", within=0.5), np.random.default_rng(0)
    study.add({"v": list("abcdefghijk" * 4), "y": rng.normal(([1] + [0] * 10) * 4, 0.2)})
    study.add({"v": ["l"], "y": [-2]})
    assert not study.best().settled
    assert "l" in study.next_columns(8)["v"]


def test_two_hits_among_zeros_are_found():
    for seed in range(8):
        factors = {"a": list("abcdefgh"), "b": list("abcdefghijkl")}
        study, hits = (
            ft.Study(factors, maximize="y", within=5, bounds=(0, 100), seed=seed),
            {("c", "d"), ("h", "k")},
        )
        while not (verdict := study.best()).settled and verdict.observations < 400:
            sheet = study.next_columns(12)
            study.add(
                sheet | {"y": [70 * (pair in hits) for pair in zip(sheet["a"], sheet["b"], strict=True)]}
            )
        assert tuple(verdict.leader.values()) in hits


def test_a_rate_of_zero_has_its_exact_limit():
    study = ft.Study({"v": ["A", "B"]}, rate=("y", "n"))
    study.add({"v": ["A", "B"], "y": [0, 0], "n": [10, 100_000]})
    assert study.best().ranking.set_index("v").loc["A", "high"] == pytest.approx(0.3085, abs=1e-4)


@pytest.mark.parametrize("model", ["auto", "main"])
def test_a_factor_that_is_constant_on_each_plate_is_not_taken_for_the_plate(model):
    rows = pd.merge(
        pd.DataFrame({"temp": [60, 80, 100]}), pd.DataFrame({"ligand": list("abcd") * 2}), "cross"
    )
    truth = 50 + (rows["temp"] - 60) * 0.75 + rows["ligand"].map({"a": 4, "b": 2, "c": 0, "d": -3})
    verdicts = {}
    for block in ("plate", None):
        study = ft.Study(
            {"temp": [60, 80, 100], "ligand": list("abcd")}, maximize="y", block=block, model=model
        )
        study.add(rows.assign(plate=rows["temp"], y=np.random.default_rng(0).normal(truth)))
        verdicts[block] = study.best()
    verdict = verdicts["plate"]
    assert verdict.leader == {"temp": 100, "ligand": "a"}
    assert verdict.estimate == pytest.approx(84, abs=4)
    assert np.diff(verdict.interval) > 2 * np.diff(verdicts[None].interval)
    assert "only one setting of temp" in verdict.warnings[0]


@pytest.mark.parametrize("model", ["auto", "main"])
def test_an_effect_holds_the_other_factors(model):
    factors = {"ligand": list("abc"), "temp": [60, 80, 100]}
    study = ft.Study(factors, maximize="y", forbid="ligand == 'c' and temp > 60", model=model, seed=0)
    rows = (
        pd.MultiIndex.from_product(factors.values(), names=factors)
        .to_frame()
        .query("ligand != 'c' or temp == 60")
    )
    rows = pd.concat([rows] * 4, ignore_index=True)
    study.add(rows.assign(y=np.random.default_rng(0).normal(rows["temp"] / 2, 0.3)))
    temp, ligand = study.best().effects
    assert temp.interval[0] < 20 < temp.interval[1] < 21
    assert ligand.spread < 0.6
    assert ligand.interval[0] < 0.2


@pytest.mark.parametrize("model", ["auto", "main"])
def test_effects_of_scattered_settings_are_held_apart_and_readable(model):
    rng = np.random.default_rng(0)
    temp = rng.uniform(60, 200, 80)
    rows = pd.DataFrame({"temp": temp, "time": temp + rng.normal(0, 25, 80)})
    study = ft.Study(rows, maximize="y", model=model)
    study.add(rows.assign(y=rng.normal(rows["temp"] / 2 + rows["time"] / 40, 0.3)))
    effects = {effect.factor: effect for effect in study.best().effects}
    assert effects["time"].spread == pytest.approx(np.ptp(rows["time"]) / 40, abs=4)
    assert len(effects["time"].levels) == 6


@pytest.mark.parametrize("model", ["auto", "main"])
def test_estimates_stay_within_the_stated_ideal(model):
    study = ft.Study({"x": [1, 2, 3, 4]}, maximize="y", ideal=100, model=model)
    study.add({"x": [1, 2, 3, 3], "y": [60, 82, 99, 103]})
    assert study.best().ranking["high"].max() == 100


def test_an_unsettled_verdict_says_what_is_left_in_the_users_batches():
    (factors, truth), study = wide_screen(0), ft.Study(wide_screen(0)[0], maximize="y", within=4, seed=0)
    sheet = study.next_columns(24)
    study.add(sheet | {"y": truth[tuple(np.array([sheet[name] for name in factors], int))]})
    assert " more batches of 24." in str(study.best())
    assert "another batch is likely to gain about" in str(study.best())


def test_a_sure_model_tries_enough_other_variants_to_settle():
    rng = np.random.default_rng(0)
    study = ft.Study({"x": ft.Range(1, 64, step=1)}, maximize="y", within=0.5, seed=0)
    verdict = study.run(lambda run: rng.normal(-((run["x"] - 23) ** 2) / 50, 0.1), budget=120)
    assert verdict.settled
    assert verdict.observations < 80

"""Studies under a model that the user named."""

import numpy as np
import pandas as pd
import pytest

import fewtrials as ft
from fewtrials.models.outcomes import Measured
from fewtrials.search.proof.search import StudySearch
from fewtrials.search.strategy import Goal

GRID = {"a": ["x", "y", "z"], "b": ["p", "q", "r"], "c": ["u", "v", "w"]}
CELLS = pd.MultiIndex.from_product(GRID.values())
ADDITIVE = pd.Series(np.sum(CELLS.codes, axis=0, dtype=float), CELLS)
TOP = {"a": "z", "b": "r", "c": "w"}


def variants(count):
    return {"v": list("ABCDEFGH"[:count])}


def study_of(factors, model="main", **options):
    return ft.Study(
        factors, model=model, **{"seed": 0} | ({} if "rate" in options else {"maximize": "y"}) | options
    )


def counts(study, wins, trials, names="ABCD", **columns):
    study.add(pd.DataFrame({"v": list(names[: len(wins)]), "y": wins, "n": trials, **columns}))
    return study


def rates(size, model="main", **options):
    return study_of(variants(size), model, rate=("y", "n"), **options)


def run(study, means, seed=0, runs=None, noise=1.0, shift=0.0, most=400):
    rng, made = np.random.default_rng(seed), []
    for plan in range(most):
        sheet = study.next_columns(runs)
        picked = sheet["v"] if "v" in sheet else list(zip(*(sheet[name] for name in GRID), strict=True))
        assert runs in (None, len(picked))
        made += picked
        outcomes = rng.normal([means[variant] for variant in picked], noise) + shift * rng.normal()
        study.add(sheet | {"y": outcomes} | ({"day": [plan] * len(picked)} if shift else {}))
        verdict = study.best()
        if verdict.settled or verdict.warnings:
            break
    return verdict, made


@pytest.mark.parametrize("runs", [None, 1, 8])
def test_a_true_model_settles_in_batches_of_any_size(runs):
    study = study_of(GRID)
    verdict, made = run(study, ADDITIVE, runs=runs, noise=0.7)
    assert (verdict.settled, verdict.leader, verdict.basis, verdict.runs_to_go) == (True, TOP, "proof", 0)
    assert len(made) < 260
    assert verdict.interval[0] < 6 < verdict.interval[1]
    assert len(study.next(5)) == 5


def test_batches_that_are_blocks_settle_despite_their_shifts():
    verdict, _ = run(study_of(GRID, block="day"), ADDITIVE, runs=6, shift=1000)
    assert (verdict.settled, verdict.leader) == (True, TOP)
    assert np.ptp(verdict.ranking["estimate"]) == pytest.approx(6, abs=1.5)


def test_unavailable_candidates_are_never_run_or_named_but_their_results_count():
    study = study_of(GRID, forbid="a == 'z' and b == 'r' and c == 'w'", within=0.5)
    study.add([TOP | {"y": y} for y in (6, 6.1, 5.9)])
    assert study.best().leader is None
    assert study.best().ranking["estimate"].iloc[-1] == pytest.approx(6)
    verdict, made = run(study, ADDITIVE, noise=0.3)
    assert verdict.settled
    assert ADDITIVE[tuple(verdict.leader.values())] == 5
    assert tuple(TOP.values()) not in made


def test_one_run_each_leads_without_settling():
    study = study_of(variants(2), sigma=1.0)
    study.add(variants(2) | {"y": [10.5, 10.0]})
    verdict = study.best()
    assert (verdict.settled, verdict.leader, verdict.rivals) == (False, {"v": "A"}, 1)
    assert verdict.runs_to_go > 10
    assert verdict.margin > 2


def test_main_effects_predict_the_corner_that_was_never_run():
    study = study_of({"a": [0, 1], "b": [0, 1]})
    study.add({"a": [0, 1, 0], "b": [0, 0, 1], "y": [1, 2, 3]})
    verdict = study.best()
    assert (verdict.leader, verdict.settled, verdict.interval[1]) == ({"a": 1, "b": 1}, False, np.inf)
    assert verdict.estimate == pytest.approx(4)


def test_two_then_two_covers_four_variants():
    study = study_of(variants(4))
    assert sorted([*study.next(2)["v"], *study.next(2)["v"]]) == list("ABCD")


@pytest.mark.parametrize("runs", [None, 1])
def test_without_noise_each_variant_runs_once(runs):
    verdict, made = run(study_of(variants(3), sigma=0.0), {"A": 1, "B": 3, "C": 2}, runs=runs, noise=0)
    assert (verdict.settled, verdict.leader, sorted(made)) == (True, {"v": "B"}, list("ABC"))


def test_a_variant_not_yet_compared_does_not_shrink_the_work_left():
    left = [counts(rates(size, within=0.003), [120, 130, 140], 4000).best().runs_to_go for size in (3, 4)]
    assert 12_000 < left[0] < left[1]


def test_an_interval_holds_a_rate_of_0_or_1():
    for trials in range(1, 30):
        ranking = counts(rates(2), [0, trials], trials).best().ranking
        assert ranking["estimate"].between(ranking["low"], ranking["high"]).all()


def test_unplanned_results_never_settle_but_the_verdict_says_what_they_show():
    study = study_of(variants(3), sigma=1.0)
    study.add({"v": list("ABC") * 200, "y": np.tile([9, 9, 0], 200) + np.sin(np.arange(600))})
    verdict = study.best()
    assert (verdict.settled, verdict.rivals) == (False, 1)
    assert "600 others" in str(verdict)
    assert "1 variant out of reach, but that is not yet proven" in str(verdict)


def test_a_round_waits_for_its_last_run_and_owns_up_to_failures():
    study = study_of(variants(2), sigma=1.0)
    sheet = study.next(40)
    study.add(sheet.assign(y=9 * (sheet["v"] == "A"))[1:])
    assert not study.best().settled
    study.add(sheet[:1].assign(y="failed"))
    assert study.best().settled
    assert "1 run failed" in str(study.best())


def test_starts_share_delta():
    shares = [StudySearch(np.eye(2), Goal(Measured()), start).delta / 0.05 for start in range(60)]
    assert shares[0] >= 0.9
    assert 0.99 < sum(shares) <= 1


@pytest.mark.parametrize(
    ("sigma", "noise", "runs"), [(None, 1, None), (1.0, 1, 8), (0.0, 0, 1), (None, 0, 8)]
)
def test_interactions_contradict_main_effects(sigma, noise, runs):
    for seed in range(4):
        means = 3 * ADDITIVE + np.random.default_rng(seed).normal(0, 3, 27)
        verdict, _ = run(study_of(GRID, sigma=sigma), means, seed, runs, noise)
        assert not verdict.settled
        assert "contradict" in verdict.check
        assert verdict.check in verdict.warnings


def test_the_check_uses_imported_results_too():
    study = study_of({"a": [-1, 0, 1], "b": [-1, 0, 1]})
    study.add(
        {"a": [-1, -1, 1, 1, 0, 0, 0], "b": [-1, 1, -1, 1, 0, 0, 0], "y": [5, 7, 8, 10.2, 20, 20.5, 19.6]}
    )
    assert "contradict" in study.best().check


def test_the_check_seldom_objects_to_a_true_model():
    assert (
        sum(bool(run(study_of(GRID, seed=seed), ADDITIVE / 2, seed)[0].warnings) for seed in range(30)) <= 3
    )


def test_a_sigma_that_is_far_too_small_is_caught():
    assert "stated sigma" in run(study_of(variants(3), sigma=0.1), dict.fromkeys("ABC", 0))[0].check


def test_a_changing_split_does_not_bias_a_rate():
    for study in (rates(2, block="day"), rates(2)):
        counts(study, [90, 11], [900, 100], day=1)
        counts(study, [2, 27], [100, 900], day=2)
        assert -np.diff(study.best().ranking["estimate"]) == pytest.approx(0.01)
        assert study.next(100)["n"].tolist() == [50, 50]


def daily_looks(truth, seed, days):
    """A verdict, once reached, stays."""
    rng = np.random.default_rng(seed)
    wins = rng.binomial(2000, np.array(truth) * rng.uniform(0.7, 1.3, (days, 1))).ravel()
    return counts(rates(2, block="day"), wins, 2000, "AB" * days, day=np.arange(2 * days) // 2).best()


def test_daily_looks_find_a_real_lift_and_seldom_a_false_one():
    found = [daily_looks([0.04, 0.048], seed, 30) for seed in range(15)]
    assert sum(verdict.settled and verdict.leader == {"v": "B"} for verdict in found) >= 13
    assert sum(daily_looks([0.04, 0.04], seed, 30).settled for seed in range(30)) <= 3


def test_variants_added_one_table_at_a_time_are_compared():
    study = rates(3)
    for name, wins in zip("ABC", [100, 110, 400], strict=True):
        counts(study, [wins], 5000, name).best()
    assert (study.best().settled, study.best().leader) == (True, {"v": "C"})


def test_earning_sends_traffic_to_the_leader_and_to_a_newcomer():
    assert 0 < counts(rates(2, goal="earn"), [10, 50], 1000).next()["share"][0] < 0.03
    study = counts(rates(3, "independent", goal="earn"), [10, 50], 1000)
    assert study.next()["share"][2] > 0.2
    assert study.best().ranking.set_index("v").loc["C", ["low", "high"]].tolist() == [0, 1]


def test_earning_on_measured_outcomes_mostly_runs_the_best():
    _, made = run(study_of(variants(4), goal="earn"), {"A": 0, "B": 0, "C": 1, "D": 0}, runs=10, most=30)
    assert made.count("C") > 0.6 * len(made)

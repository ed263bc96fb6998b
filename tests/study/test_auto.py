"""Studies under the default model."""

import numpy as np
import pandas as pd
import pytest

from fewtrials import FewtrialsError, Study
from fewtrials.record.candidates import as_space
from tests.surfaces import made_up_yields

FACTORS = {"ligand": list("abcdef"), "base": list("wxyz"), "temp": [20, 40, 80, 160]}
SPACE = as_space(FACTORS)
TABLE = pd.DataFrame(SPACE.columns(SPACE.points)).assign(
    y=made_up_yields(SPACE.codes(SPACE.points), [False, False, True], np.random.default_rng(1))
)


def variants(results, **options):
    study = Study({"v": list(results)}, maximize="y", seed=0, **options)
    study.add([{"v": name, "y": value} for name, values in results.items() for value in values])
    return study


def step(study, runs, rng):
    plan = study.next(runs).drop(columns="y").merge(TABLE)
    study.add(plan.assign(y=rng.normal(plan["y"], 2)))
    return study.best()


def test_one_run_each_leads_without_settling():
    verdict = variants({"A": [10.5], "B": [10.0]}, sigma=1).best()
    assert (verdict.settled, verdict.leader, verdict.basis, verdict.rivals) == (False, {"v": "A"}, "model", 1)
    assert 0.4 < verdict.probability < 0.5


def test_one_lucky_run_is_shrunk_and_does_not_settle():
    verdict = variants({"A": [12], "B": [8, 14] * 10}, sigma=3).best()
    ranking = verdict.ranking.set_index("v")
    assert not verdict.settled
    assert ranking.loc["A", "observed"] == 12
    assert 11 < ranking.loc["A", "estimate"] < 12


def test_two_then_two_covers_four_variants():
    study = Study({"v": list("ABCD")}, maximize="y")
    assert sorted([*study.next(2)["v"], *study.next(2)["v"]]) == list("ABCD")


def test_without_noise_each_variant_runs_once():
    study = Study({"v": [1, 2, 3]}, minimize="y", sigma=0)
    plan = study.next()
    assert sorted(plan["v"]) == [1, 2, 3]
    study.add(plan.assign(y=plan["v"] * 0.1))
    verdict = study.best()
    assert (verdict.settled, verdict.leader, verdict.interval, verdict.runs_to_go) == (
        True,
        {"v": 1},
        (0.1, 0.1),
        0,
    )


def test_one_result_gives_a_leader_and_no_interval():
    verdict = variants({"A": [4], "B": [], "C": []}, within=1).best()
    assert (verdict.settled, verdict.estimate, verdict.interval) == (False, 4, (-np.inf, np.inf))
    assert variants({"A": [4]}).best().settled


def test_results_of_forbidden_variants_count_but_they_are_never_run_or_named():
    study = Study(FACTORS, maximize="y", forbid="temp > 100", seed=0)
    study.add(TABLE[TABLE["temp"] > 100].assign(y=lambda table: table["y"] + 100))
    assert study.best().leader is None
    assert study.next(30)["temp"].max() == 80
    assert step(study, 10, np.random.default_rng(0)).leader["temp"] <= 80


def test_the_verdict_is_the_same_however_the_results_came():
    rows = TABLE.sample(60, replace=True, random_state=0).assign(y=lambda t: t["y"] + np.sin(np.arange(60)))
    whole, pieces = (Study(FACTORS, maximize="y", within=2, seed=5) for _ in range(2))
    whole.add(rows)
    for piece in (rows[40:], rows[:40][::-1]):
        pieces.add(piece)
        pieces.next(3)
    assert whole.best().leader == pieces.best().leader
    for field in ("probability", "interval", "runs_to_go", "rivals"):
        assert getattr(whole.best(), field) == pytest.approx(getattr(pieces.best(), field), rel=1e-9)


def test_the_margin_on_offer_would_settle_and_a_smaller_one_would_not():
    results = {"A": 10 + np.sin(np.arange(30)), "B": 9.9 + np.cos(np.arange(30))}
    margin = variants(results, within=0.01).best().margin
    assert variants(results, within=1.001 * margin).best().settled
    assert not variants(results, within=0.9 * margin).best().settled


def test_runs_to_go_is_usually_within_a_factor_of_two_or_a_batch():
    close = []
    for seed in range(6):
        study, rng = Study(FACTORS, maximize="y", within=2, seed=seed), np.random.default_rng(seed)
        verdicts = [step(study, 16, rng)]
        while not verdicts[-1].settled:
            verdicts.append(step(study, 8, rng))
        for verdict in verdicts[:-1]:
            took = verdicts[-1].observations - verdict.observations
            close.append((took - 8) / 2 <= verdict.runs_to_go <= 2 * took)
    assert np.mean(close) > 0.55


def test_a_sure_model_says_what_it_waits_for_and_plans_it():
    study = variants({"A": [3.1, 2.2, 3.9] * 5, "B": [0] * 15})
    verdict = study.best()
    assert not verdict.settled
    assert "may hide a rare other one" in str(verdict)
    assert (study.next(10)["v"] == "B").all()


def test_a_sigma_that_the_repeats_contradict_is_set_aside():
    verdict = variants({"A": [1, 9, 5, 6], "B": [0, 8, 4, 3]}, sigma=0.01).best()
    assert not verdict.settled
    assert "more than the stated sigma" in str(verdict)


def test_earning_gives_shares_and_counts_to_match():
    noise = np.sin(np.arange(40))
    plan = variants({"A": 5.1 + noise, "B": 5 + noise, "C": noise}, goal="earn").next(1000)
    shares = plan.groupby("v")["share"].first()
    assert list(shares.index) == ["A", "B"]
    assert 0.65 < shares["A"] < 0.85
    assert plan["v"].value_counts()["A"] == pytest.approx(1000 * shares["A"], abs=1)


def test_earning_keeps_trying_a_variant_that_has_only_shown_zeros():
    plan = variants({"A": [3.1, 2.2, 3.9] * 5, "B": [0] * 5}, goal="earn").next(100)
    assert (plan["v"] == "B").sum() >= 15


def test_a_clear_winner_among_a_few_settles_on_a_few_runs_each():
    assert (
        variants(
            {f"v{level}": [level + 47, level + 50, level + 48.7] for level in range(0, 80, 10)}, within=5
        )
        .best()
        .settled
    )


def test_counts_from_a_single_period_have_no_block_effects_to_estimate():
    study = Study({"v": ["A", "B"]}, rate=("orders", "visits"), seed=0)
    study.add({"v": ["A", "B"], "orders": [9000, 1100], "visits": [90_000, 10_000]})
    assert study.best().leader == {"v": "B"}


@pytest.mark.parametrize(("better", "worse"), [(3, 0), (4, 1), (1, -2)])
def test_two_constant_variants_get_time_for_a_rare_outcome_whatever_their_values(better, worse):
    early = variants({"A": [better] * 20, "B": [worse] * 20}, within=1).best()
    assert not early.settled
    assert "rare other one" in str(early)
    assert variants({"A": [better] * 92, "B": [worse] * 92}, within=1).best().settled
    assert variants({"A": [better], "B": [worse]}, within=1, sigma=0).best().settled


@pytest.mark.parametrize("value", [0, 1, 7])
def test_results_that_are_all_alike_settle_nothing_unless_the_user_says_what_they_mean(value):
    results = {"A": [value] * 500, "B": [value] * 500}
    assert "all alike" in str(variants(results, within=0.1).best())
    assert not variants(results, within=0.1).best().settled
    assert variants(results, within=0.1, sigma=0).best().settled
    assert variants(results, within=0.1, bounds=(0, 7)).best().settled


def test_exact_repeats_of_several_values_show_that_there_is_no_noise():
    assert variants({"A": [7] * 4, "B": [3] * 4, "C": [2.5] * 4}).best().settled
    assert not variants({"A": [5] * 4, "B": [5] * 4, "C": [4] * 4}).best().settled


def test_two_repeats_that_agree_by_luck_do_not_settle():
    assert not variants({"A": [105.0, 105.1], "B": [101.0, 101.1]}).best().settled


def test_equal_results_say_nothing_of_the_scale():
    assert variants({"A": [1e-9], "B": [1e-9]}).best().interval == (-np.inf, np.inf)


@pytest.mark.parametrize(("last", "named"), [(5000, True), (50, False)])
def test_a_slip_of_the_pen_is_pointed_out(last, named):
    noise = np.sin(np.arange(12))
    assert ("One result of v=B" in str(variants({"A": 50 + noise, "B": [*50 + noise, last]}).best())) == named


@pytest.mark.parametrize("block", [None, "day"])
def test_runs_that_diverge_do_not_hide_the_differences_among_the_rest(block):
    rng = np.random.default_rng(0)
    rows = pd.concat([TABLE.assign(day=day) for day in (0, 1)])
    loss = rng.normal(100 - rows["y"], 1) + 1000 * rows["day"] * bool(block)
    diverged = (rows["temp"] == 160) & (rows["base"] != "w")
    rows["y"] = np.where(diverged, rng.lognormal(12, 1, len(rows)), loss)
    study = Study(FACTORS, minimize="y", within=3, block=block, seed=0)
    study.add(rows)
    verdict = study.best()
    means = rows.groupby(list(FACTORS))["y"].mean()
    assert verdict.settled
    assert verdict.estimate == pytest.approx(means.min(), abs=2)
    assert verdict.ranking["estimate"].max() > 1e5


def test_blocks_by_the_thousand_are_taken_out_or_refused_when_they_are_added():
    pairs = np.transpose(np.triu_indices(60, 1))
    study, judge = Study({"v": list(range(60))}, maximize="y", block="judge"), np.arange(pairs.size) // 2
    study.add(
        {
            "v": pairs.ravel(),
            "judge": judge,
            "y": pairs.ravel() + 100 * np.sin(judge) + np.cos(judge) * pairs.ravel() / 99,
        }
    )
    assert study.best().leader == {"v": 59}

    study = Study({"v": range(1600)}, maximize="y", block="judge")
    with pytest.raises(FewtrialsError, match=r"1,600 blocks.*wider blocks"):
        study.add({"v": range(1600), "judge": range(1600), "y": range(1600)})

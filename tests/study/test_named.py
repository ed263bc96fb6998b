import json
from dataclasses import replace

import numpy as np
import pytest

from fewtrials.study.factors.candidates import as_space
from fewtrials.study.methods.method import UNPLANNED, Outcomes, Setup
from fewtrials.study.methods.named import NamedMethod

GRID = {"a": ["x", "y", "z"], "b": ["p", "q", "r"], "c": ["u", "v", "w"]}
ADDITIVE = np.array([0, 1, 2])[as_space(GRID).codes].sum(axis=1).astype(float)


def variants(count):
    return {"variant": list("ABCDEFGH"[:count])}


def method_for(factors, model="main", **options):
    space = as_space(factors)
    everyone, nothing = np.ones(len(space), bool), Outcomes.join([])
    setup = Setup(space, everyone, model, "best", False, False, 0.0, 0.05, None, None, None, 0, 0, nothing)
    return NamedMethod(replace(setup, **options))


def rows(candidates, totals, trials=1, block=0, plan=UNPLANNED):
    columns = np.broadcast_arrays(candidates, np.asarray(totals, float), trials, block, plan)
    return Outcomes(*columns)


def ask(method, plan, runs, rng):
    proposal = method.propose(runs, None, rng)
    method.planned(plan, proposal.counts, json.loads(json.dumps(proposal.memo, allow_nan=False)))
    return np.repeat(np.arange(len(proposal.counts)), proposal.counts)


def run(method, means, seed=0, runs=None, noise=1.0, shift=0.0, most=400):
    rng, made = np.random.default_rng(seed), []
    for plan in range(most):
        picked = ask(method, plan, runs, rng)
        assert runs in (None, len(picked))
        made += picked.tolist()
        outcomes = means[picked] + noise * rng.normal(size=len(picked)) + shift * rng.normal()
        method.observed(rows(picked, outcomes, block=plan if shift else 0, plan=plan))
        verdict = method.assess()
        if verdict.settled or verdict.contradicted:
            break
    return verdict, made


@pytest.mark.parametrize("runs", [None, 1, 8])
def test_a_true_model_settles_in_batches_of_any_size(runs):
    method = method_for(GRID)
    verdict, made = run(method, ADDITIVE, runs=runs, noise=0.7)
    assert (verdict.settled, verdict.leader, verdict.basis, verdict.runs_to_go) == (True, 26, "proof", 0)
    others = [run(method_for(GRID), ADDITIVE, seed, runs, noise=0.7)[1] for seed in (1, 2)]
    assert np.median([len(each) for each in (made, *others)]) < 200
    assert verdict.lows[26] < 6 < verdict.highs[26]
    assert len(ask(method, 999, 5, np.random.default_rng(0))) == 5


def test_batches_that_are_blocks_settle_despite_their_shifts():
    verdict, _ = run(method_for(GRID, blocked=True), ADDITIVE, runs=6, shift=1000)
    assert (verdict.settled, verdict.leader) == (True, 26)
    assert verdict.means[26] - verdict.means[0] == pytest.approx(6, abs=1.5)


def test_unavailable_candidates_are_never_run_or_named_but_their_results_count():
    available = np.arange(27) != 26
    method = method_for(GRID, available=available, within=0.5, earlier=rows([26] * 3, [6, 6.1, 5.9]))
    assert method.assess().leader is None
    assert method.assess().means[26] == pytest.approx(6)
    verdict, made = run(method, ADDITIVE, noise=0.3)
    assert verdict.settled
    assert ADDITIVE[verdict.leader] == 5
    assert 26 not in made


def test_one_run_each_leads_without_settling():
    method = method_for(variants(2), sigma=1.0)
    method.observed(rows([0, 1], [10.5, 10.0]))
    verdict = method.assess()
    assert (verdict.settled, verdict.leader, verdict.rivals.tolist()) == (False, 0, [False, True])
    assert verdict.runs_to_go > 10
    assert verdict.margin > 2


def test_main_effects_predict_the_corner_that_was_never_run():
    method = method_for({"a": [0, 1], "b": [0, 1]})
    method.observed(rows([0, 2, 1], [1, 2, 3]))
    verdict = method.assess()
    assert (verdict.leader, verdict.settled, verdict.highs[3]) == (3, False, np.inf)
    assert verdict.means[3] == pytest.approx(4)


def test_two_then_two_covers_four_variants():
    method, rng = method_for(variants(4)), np.random.default_rng(0)
    assert sorted([*ask(method, 0, 2, rng), *ask(method, 1, 2, rng)]) == [0, 1, 2, 3]


@pytest.mark.parametrize("runs", [None, 1])
def test_without_noise_each_variant_runs_once(runs):
    verdict, made = run(method_for(variants(3), sigma=0.0), np.array([1.0, 3, 2]), runs=runs, noise=0)
    assert (verdict.settled, verdict.leader, sorted(made)) == (True, 1, [0, 1, 2])


def test_a_sorted_sheet_that_spans_two_rounds_favours_neither():
    method, rng = method_for(variants(2), sigma=1.0), np.random.default_rng(0)
    first = ask(method, 0, 2, rng)
    method.observed(rows(first, [0, 0], plan=0))
    sheet = ask(method, 1, 2000, rng)
    method.observed(rows(sheet, np.linspace(1, -1, len(sheet)), plan=1))
    opening = method._search.rounds[0].tally
    assert opening.counts.tolist() == [4, 4]
    assert opening.means[0] < 0.7  # the top three of its rows would give 0.75


def test_a_variant_not_yet_compared_does_not_shrink_the_work_left():
    counts = rows([0, 1, 2], [120, 130, 140], 4000)
    estimates = [
        method_for(variants(size), rate=True, within=0.003, earlier=counts).assess().runs_to_go
        for size in (3, 4)
    ]
    assert 12_000 < estimates[0] < estimates[1]


def test_an_interval_holds_a_rate_of_0_or_1():
    for trials in range(1, 30):
        verdict = method_for(variants(2), rate=True, earlier=rows([0, 1], [0, trials], trials)).assess()
        assert (verdict.lows <= verdict.means).all()
        assert (verdict.means <= verdict.highs).all()


def test_unplanned_results_never_settle():
    method = method_for(variants(2), sigma=1.0)
    method.observed(rows([0, 1] * 200, [9, 0] * 200))
    assert not method.assess().settled
    assert "400 others" in method.assess().assumptions[-1]


def test_a_round_waits_for_its_last_run_and_owns_up_to_failures():
    method = method_for(variants(2), sigma=1.0)
    picked = ask(method, 0, 40, np.random.default_rng(0))
    method.observed(rows(picked[1:], 9 * picked[1:], plan=0))
    assert not method.assess().settled
    method.failed(0, np.bincount(picked[:1], minlength=2))
    assert method.assess().settled
    assert "1 run failed" in method.assess().assumptions[-1]


def test_starts_share_delta():
    shares = [method_for(variants(2), start=start)._search.delta / 0.05 for start in range(60)]
    assert shares[0] >= 0.9
    assert 0.99 < sum(shares) <= 1


@pytest.mark.parametrize(
    ("sigma", "noise", "runs"), [(None, 1, None), (1.0, 1, 8), (0.0, 0, 1), (None, 0, 8)]
)
def test_interactions_contradict_main_effects(sigma, noise, runs):
    for seed in range(4):
        means = 3 * ADDITIVE + np.random.default_rng(seed).normal(0, 3, 27)
        verdict, _ = run(method_for(GRID, sigma=sigma), means, seed, runs, noise)
        assert (verdict.contradicted, verdict.settled) == (True, False)
        assert "contradict" in verdict.check


def test_the_check_seldom_objects_to_a_true_model():
    assert sum(run(method_for(GRID), ADDITIVE / 2, seed)[0].contradicted for seed in range(40)) <= 3


def test_a_sigma_that_is_far_too_small_is_caught():
    assert run(method_for(variants(3), sigma=0.1), np.zeros(3))[0].contradicted


def test_a_changing_split_does_not_bias_a_rate():
    together, apart = (method_for(variants(2), rate=True, blocked=blocked) for blocked in (True, False))
    days = rows([0, 1, 0, 1], [90, 11, 2, 27], [900, 100, 100, 900], [0, 0, 1, 1])
    together.observed(days)
    for day in (0, 1):
        apart.observed(replace(days.take(days.block == day), block=np.zeros(2, int)))
    for method in (together, apart):
        assert np.diff(method.assess().means) == pytest.approx(0.01)
        assert method.propose(100, None, np.random.default_rng(0)).counts.tolist() == [50, 50]


def daily_looks(rates, seed, days):
    method, rng = method_for(variants(2), rate=True, blocked=True), np.random.default_rng(seed)
    for day in range(days):
        method.observed(rows([0, 1], rng.binomial(2000, np.array(rates) * rng.uniform(0.7, 1.3)), 2000, day))
    return method.assess()  # a verdict, once reached, stays


def test_daily_looks_find_a_real_lift_and_seldom_a_false_one():
    found = [daily_looks([0.04, 0.048], seed, 30) for seed in range(15)]
    assert sum(verdict.settled and verdict.leader == 1 for verdict in found) >= 13
    assert sum(daily_looks([0.04, 0.04], seed, 30).settled for seed in range(30)) <= 3


def test_variants_added_one_table_at_a_time_are_compared():
    method = method_for(variants(3), rate=True)
    for variant, wins in enumerate([100, 110, 400]):
        method.observed(rows([variant], [wins], 5000))
    assert (method.assess().settled, method.assess().leader) == (True, 2)


def test_earning_sends_traffic_to_the_leader_and_to_a_newcomer():
    earlier, rng = rows([0, 1], [10, 50], 1000), np.random.default_rng(0)
    shares = method_for(variants(2), rate=True, goal="earn", earlier=earlier).propose(None, None, rng).shares
    assert 0 < shares[0] < 0.03
    method = method_for(variants(3), "independent", rate=True, goal="earn", earlier=earlier)
    assert method.propose(None, None, rng).shares[2] > 0.2
    assert (method.assess().lows[2], method.assess().highs[2]) == (0, 1)


def test_earning_on_measured_outcomes_mostly_runs_the_best():
    _, made = run(method_for(variants(4), goal="earn"), np.array([0, 0, 1.0, 0]), runs=10, most=30)
    assert made.count(2) > 0.6 * len(made)

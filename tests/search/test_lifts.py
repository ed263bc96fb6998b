"""The intervals of a test against a control, on arrays: their coverage, and the split's alarm."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri
from statsmodels.stats.contingency_tables import StratifiedTable

from benchmarks.lifts import alarms
from benchmarks.many_tests import Tests, first_look, missed
from fewtrials.rules import CONTROL
from fewtrials.search.control import contrast, moments, sides, split
from fewtrials.search.control.boundary import as_student, boundary, risks
from fewtrials.search.default.looks import as_normal


def errors(tests, variant, control):
    """The share of tests in which either interval ever misses."""
    misses = missed(tests.differences, variant - control) | missed(tests.lifts, variant / control - 1)
    return misses.any(axis=1).mean()


def buyers(share, spent):
    return np.r_[spent, np.zeros(round(len(spent) * (1 / share - 1)))]


def test_the_boundary_spends_its_risk_and_no_more():
    """Brownian motion, watched closely over twelve decades, is where the bound is tight."""
    rng, runs = np.random.default_rng(0), np.geomspace(1e-2, 1e10, 1500)
    scores = (rng.normal(size=(2000, len(runs))) * np.sqrt(np.diff(runs, prepend=0))).cumsum(axis=1)
    scores /= np.sqrt(runs)
    limits = boundary(runs, 0.05)
    assert 0.03 < (scores > limits).any(axis=1).mean() < 0.06
    assert (scores > 0.9 * limits).any(axis=1).mean() > 0.07
    assert risks(limits[500:], runs[500:]) == pytest.approx(0.05, rel=1e-4)


def test_student_scores_have_the_normal_ones_tails():
    assert as_normal(as_student(np.array([3.0]), np.array([7.0])), 7) == pytest.approx(3)


def test_rates_are_covered_where_looks_span_decades(monkeypatch):
    def run():
        visitors = np.tile(np.geomspace(200, 1e8, 25).astype(int), (2, 1))
        return errors(Tests.of_rates(np.random.default_rng(1), [0.05, 0.04], visitors, 600, 25), 0.05, 0.04)

    assert 0.005 < run() <= 0.05
    monkeypatch.setattr(contrast, "boundary", lambda runs, risk: np.full(len(runs), -ndtri(risk)))
    assert run() > 0.2


def test_an_arm_whose_dear_purchases_have_not_shown_is_not_taken_to_be_steady(monkeypatch):
    dear, cheap = buyers(0.002, np.full(2, 400.0)), buyers(0.05, np.full(50, 10.0))

    def run():
        return errors(Tests.of_spend(np.random.default_rng(2), [dear, cheap], (150, 150), 600, 20), 0.8, 0.5)

    assert run() <= 0.06
    monkeypatch.setattr(sides, "CONTROL", replace(CONTROL, unseen=1.0))
    assert run() > 0.2


def test_revenue_with_few_buyers_is_covered_under_an_uneven_split(monkeypatch):
    pool = buyers(0.005, np.random.default_rng(0).lognormal(3, 1, 2000))

    def run():
        found = Tests.of_spend(np.random.default_rng(3), [pool, pool], (200, 3800), 400, 20)
        return errors(found, pool.mean(), pool.mean())

    assert run() <= 0.05
    monkeypatch.setattr(sides, "_rare", lambda means, *_: (np.zeros((2, *means.shape)), np.inf))
    assert run() > 0.15


@pytest.mark.parametrize("visitors", [1, 3])
def test_blocks_of_a_few_runs_are_covered_whatever_their_shifts(visitors):
    rng = np.random.default_rng(4)
    values = rng.normal(size=(2, 200, 30, visitors)) + rng.normal(500, 50, (200, 30, 1))
    found = Tests.of_rows(values + np.reshape([2, 0], (2, 1, 1, 1)))
    assert missed(found.differences, 2).any(axis=1).mean() <= 0.05
    assert (found.differences[0, :, -1] > 0).mean() > 0.9


def test_a_covariate_saves_visitors_and_leaves_the_level_of_a_lift_in_doubt():
    before, noise = np.random.default_rng(5).normal(size=(2, 2, 100, 40, 60))
    values = 0.7 * before + np.sqrt(0.51) * noise + np.reshape([1.2, 1], (2, 1, 1, 1))
    plain, adjusted = (
        first_look(missed(Tests.of_rows(values, **x).differences, 0)) for x in ({}, {"covariate": before})
    )
    assert adjusted.mean() < 0.62 * plain.mean()
    # With nothing left but the covariate, the difference is exact and the control's mean is not.
    found = Tests.of_rows(before + noise / 1000 + np.reshape([3, 1], (2, 1, 1, 1)), covariate=before)
    assert errors(found, 3, 1) <= 0.05


def test_a_ratio_is_covered_and_has_the_delta_methods_width():
    rng = np.random.default_rng(6)
    orders = rng.poisson(0.3, (2, 150, 12, 200)) * 1.0
    revenue = rng.gamma(2 * orders, np.reshape([6, 5], (2, 1, 1, 1)))
    found = Tests.of_rows(revenue, per=orders)
    assert errors(found, 12, 10) <= 0.05
    error = found.contrast.estimate.reshape(150, 12)[:, -1].std()
    width = np.ptp(found.differences[:, :, -1], axis=0).mean()
    assert width / 2 / error == pytest.approx(boundary(np.array([1200.0]), 0.025)[0], rel=0.15)


def test_a_lift_over_blocks_is_mantel_and_haenszels():
    visitors = np.array([[900, 100, 500], [100, 900, 500]])
    found = Tests.of_rates(np.random.default_rng(7), [[0.3, 0.1, 0.2], [0.2, 0.05, 0.1]], visitors, 1, 3)
    orders = (found.mean * found.count).reshape(2, 3).round()
    oracle = StratifiedTable(np.stack([orders, visitors - orders], axis=1))
    assert found.contrast.lifts(0.025)[0, -1] + 1 == pytest.approx(oracle.riskratio_pooled)


def test_a_true_split_seldom_alarms_while_it_changes(monkeypatch):
    """At a level of 20%, so that a few hundred tests can tell."""
    shares = np.linspace([0.9, 0.05, 0.05], [0.4, 0.3, 0.3], 8)
    counts = np.random.default_rng(8).multinomial(np.geomspace(300, 1e6, 8).astype(int), shares, (200, 8))
    monkeypatch.setattr(split, "CONTROL", replace(CONTROL, alarm=0.2))
    assert 0 < np.mean([alarms(one, shares) for one in counts]) <= 0.2
    assert all(alarms(one, shares + np.array([0.01, -0.01, 0])) for one in counts[:10])


def test_moments_do_not_depend_on_how_rows_are_taken(monkeypatch):
    values, before = np.random.default_rng(9).lognormal(0, 2, (2, 2, 1, 3, 500)) - 1
    whole = Tests.of_rows(values, covariate=before).differences
    monkeypatch.setattr(moments, "CHUNK", 77)
    assert Tests.of_rows(values, covariate=before).differences == pytest.approx(whole, rel=1e-6)

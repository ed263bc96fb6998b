import numpy as np
import pytest
from scipy.special import expit, logit

import fewtrials as ft
from fewtrials.models.blocks import periods
from fewtrials.models.observations import Observations
from fewtrials.models.rates import RateLikelihood
from fewtrials.search.default.looks import duel_risks


def model_of(successes, trials):
    """From a table of blocks x variants."""
    block, arm = np.indices(successes.shape).reshape(2, -1)
    rates, points = successes.ravel() / trials, np.arange(successes.shape[1], dtype=float)[:, None]
    rows = Observations(points, arm, trials + 0 * arm, rates, trials * rates * (1 - rates), block, arm, arm)
    return RateLikelihood(rows, blocked=True)


def test_blocks_of_two_trials_give_the_matched_pairs_estimate():
    rng = np.random.default_rng(0)
    successes = rng.binomial(1, expit(rng.normal(0, 1, (3000, 1)) + np.array([0, 0.5])))
    up, down = (np.sum(np.diff(successes) == side) for side in (1, -1))
    summary = model_of(successes, 1).summary()
    assert np.diff(summary.values) == pytest.approx(np.log(up / down), rel=1e-3)
    assert summary.variances.sum() == pytest.approx(1 / up + 1 / down, rel=1e-2)


@pytest.mark.parametrize(
    ("trials", "variation", "low", "high"), [(10**6, 0.1, 0.09, 0.11), (10**6, 0, 0, 0.005), (10, 0, 0, 0.06)]
)
def test_variation_between_blocks_is_found_and_not_imagined(trials, variation, low, high):
    rng = np.random.default_rng(0)
    log_odds = logit(0.03) + rng.normal(0, 0.3, 100) + rng.normal(0, 0.3, (60, 1))
    model = model_of(rng.binomial(trials, expit(log_odds + rng.normal(0, variation, (60, 100)))), trials)
    assert low < model._variation < high
    assert model._variation < model._cautious_variation


@pytest.mark.parametrize(("base", "trials"), [(0.03, 60), (0.03, 20_000), (0.998, 3000)])
def test_intervals_cover_the_true_rates(base, trials):
    rng = np.random.default_rng(0)
    rates = expit(logit(base) + rng.normal(0, 0.4, 300))
    study = ft.Study({"v": list(map(str, range(300)))}, rate=("y", "n"), block="day")
    study.add(
        {
            "v": list(map(str, range(300))),
            "y": rng.binomial(trials, rates),
            "n": [trials] * 300,
            "day": [1] * 300,
        }
    )
    lows, highs = study.best().standings.lows, study.best().standings.highs
    assert 0.91 < np.mean((lows < rates) & (rates < highs)) < 0.99


def test_a_tie_seldom_reaches_the_anytime_score_though_it_often_reaches_a_fixed_one():
    information = np.geomspace(1, 1e6, 300)
    steps = np.random.default_rng(0).normal(size=(4000, 300)) * np.sqrt(np.diff(information, prepend=0))
    scores = np.abs(steps.cumsum(axis=1)) / np.sqrt(information)
    risks = 2 * duel_risks(scores.ravel(), np.tile(0.04 * information, 4000)).reshape(scores.shape)
    assert 0.015 < (risks < 0.05).any(axis=1).mean() < 0.05
    assert (scores > 2.58).any(axis=1).mean() > 0.2


def test_periods_join_tables_that_are_small_or_hold_other_variants():
    rows = [(0, 0, 500), (1, 1, 500), (2, 0, 1), (3, 0, 1), (4, 1, 300), (5, 1, 9), (5, 0, 9)]
    assert periods(*np.transpose(rows)).tolist() == [0, 0, 1, 1, 1, 2, 2]

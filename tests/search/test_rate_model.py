import numpy as np
import pytest
from scipy.special import expit, logit

from fewtrials.search.rates.comparison import Comparison
from fewtrials.search.rates.counts import Counts
from fewtrials.search.rates.duels import anytime_score
from fewtrials.search.rates.model import RateModel
from fewtrials.search.rates.periods import periods
from fewtrials.search.shrinkage.kernel import Kernel


def counts_of(successes, trials):
    """From tables of blocks x variants."""
    block, variant = np.nonzero(np.broadcast_to(trials, successes.shape))
    trials = np.broadcast_to(trials, successes.shape)[block, variant]
    return Counts.of(variant, block, successes[block, variant].astype(float), trials)


def model_of(successes, trials):
    kernel = Kernel.of(np.arange(successes.shape[1], dtype=float)[:, None], [True])
    return RateModel(kernel, counts_of(successes, trials), varies=True)


@pytest.mark.parametrize(("blocks", "variants"), [(3, 7), (9, 3)])
def test_the_comparison_is_weighted_least_squares_on_variants_and_blocks(blocks, variants):
    rng = np.random.default_rng(0)
    trials = rng.integers(20, 3000, (blocks, variants))
    trials[0, 0] = trials[1, 2] = 0
    counts, around = counts_of(rng.binomial(trials, 0.1), trials), rng.normal(-2.2, 0.1, variants)
    comparison = Comparison.of(counts, around, 0.05)

    values, precision = counts.linearised(around, 0.05)
    weights = 1 / (1 / precision + 0.05**2)
    rows = np.hstack([np.eye(variants)[counts.variant, 1:], np.eye(blocks)[counts.block]])
    covariance = np.linalg.inv(rows.T @ (weights[:, None] * rows))[: variants - 1]
    assert comparison.log_odds[1:] - comparison.log_odds[0] == pytest.approx(
        covariance @ (rows.T @ (weights * values))
    )
    own, loadings = 1 / comparison.precision, comparison.loadings
    variances = own[1:] + own[0] + ((loadings[1:] - loadings[0]) ** 2).sum(axis=1)
    assert variances == pytest.approx(covariance.diagonal(), rel=2e-3)


def test_blocks_of_two_trials_give_the_matched_pairs_estimate():
    rng = np.random.default_rng(0)
    successes = rng.binomial(1, expit(rng.normal(0, 1, (3000, 1)) + np.array([0, 0.5])))
    up, down = (np.sum(np.diff(successes) == side) for side in (1, -1))
    comparison = model_of(successes, 1).comparison
    assert np.diff(comparison.log_odds) == pytest.approx(np.log(up / down), rel=1e-3)
    assert comparison.variances.sum() == pytest.approx(1 / up + 1 / down, rel=1e-2)


@pytest.mark.parametrize(
    ("trials", "variation", "low", "high"), [(10**6, 0.1, 0.09, 0.11), (10**6, 0, 0, 0.005), (10, 0, 0, 0.06)]
)
def test_variation_between_blocks_is_found_and_not_imagined(trials, variation, low, high):
    rng = np.random.default_rng(0)
    log_odds = logit(0.03) + rng.normal(0, 0.3, 100) + rng.normal(0, 0.3, (60, 1))
    model = model_of(rng.binomial(trials, expit(log_odds + rng.normal(0, variation, (60, 100)))), trials)
    assert low < model.variation < high
    assert model.variation < model.cautious_variation


@pytest.mark.parametrize(("base", "trials"), [(0.03, 60), (0.03, 20_000), (0.998, 3000)])
def test_intervals_cover_the_true_rates(base, trials):
    rng = np.random.default_rng(0)
    rates = expit(logit(base) + rng.normal(0, 0.4, 300))
    _, lows, highs = model_of(rng.binomial(trials, rates, (1, 300)), trials).intervals(0.05)
    assert 0.91 < np.mean((lows < rates) & (rates < highs)) < 0.99


def test_a_tie_seldom_reaches_the_anytime_score_though_it_often_reaches_a_fixed_one():
    information = np.geomspace(1, 1e6, 300)
    steps = np.random.default_rng(0).normal(size=(4000, 300)) * np.sqrt(np.diff(information, prepend=0))
    scores = np.abs(steps.cumsum(axis=1)) / np.sqrt(information)
    assert 0.01 < (scores > anytime_score(1 / information, 0.05)).any(axis=1).mean() < 0.05
    assert (scores > 2.58).any(axis=1).mean() > 0.2


def test_periods_join_tables_that_are_small_or_hold_other_variants():
    rows = [(0, 0, 500), (1, 1, 500), (2, 0, 1), (3, 0, 1), (4, 1, 300), (5, 1, 9), (5, 0, 9)]
    assert periods(*np.transpose(rows)).tolist() == [0, 0, 1, 1, 1, 2, 2]

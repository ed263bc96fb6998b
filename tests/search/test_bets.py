"""The proof's one inequality: a round leaves the best item's account with a mean of at most what it had."""

import itertools

import numpy as np
import pytest
from scipy import integrate, stats

from fewtrials.linalg import Span
from fewtrials.models.observations import Cells
from fewtrials.models.tally import Tally
from fewtrials.search.betting import accounts
from fewtrials.search.betting.accounts import Accounts
from fewtrials.search.betting.bets import Forecast, NormalBets, log_mixture
from fewtrials.search.betting.bounded import BoundedBets
from fewtrials.search.betting.geometry import LinearGeometry, SeparateGeometry
from fewtrials.search.betting.noise import BetNoise
from fewtrials.search.betting.planning import BettingPlan
from fewtrials.search.rounds import Blocks

NOTHING = np.zeros(0)
BEST = np.array([0])


@pytest.fixture(autouse=True)
def _stake_nearly_everything(monkeypatch):
    """So that the reserve does not dilute an unfair bet."""
    monkeypatch.setattr(accounts, "BLIND_DEPOSIT", 0.9)
    monkeypatch.setattr(accounts, "QUIET_POWER", 10)


def plan_for(size, forecast, scale=1.0):
    """Item 0 is truly best, and the plan wrongly backs item 1."""
    guess = np.full(size, 0.4 * scale * forecast)
    return BettingPlan(np.arange(size), NOTHING, 1, 0, guess, guess, scale, 4.0 * forecast, NOTHING, NOTHING)


def cells_of(counts, means, scatter):
    return Cells.of(Blocks({None: Tally(counts, means, scatter)}))


def balance(plan, bets, within):
    ledger = Accounts(len(plan.active), 0.05, within)
    ledger.settle(plan, bets)
    return float(np.exp(ledger.balances(BEST, 1 if within else None)[0]))


def null_mean(forecast, within, kind):
    """Two items with 4 and 6 outcomes. The integral is over the t (or z) score of their gap."""
    scores = np.sinh(np.linspace(-4, 4, 161)) if kind == "gaussian" else np.linspace(-9, 30, 157)
    density = stats.t(8).pdf(scores) if kind == "gaussian" else stats.norm.pdf(scores)
    balances = []
    for score in scores:
        cells = cells_of([4, 6], [0, score * np.sqrt(1 / 4 + 1 / 6) - within], [3, 5])
        bets = NormalBets(SeparateGeometry(2).compare(cells), BetNoise(kind, 1.0))
        balances.append(balance(plan_for(2, forecast), bets, within))
    return integrate.trapezoid(density * balances, scores) / integrate.trapezoid(density, scores)


@pytest.mark.parametrize("kind", ["stated", "gaussian"])
@pytest.mark.parametrize(("forecast", "within"), [(False, 0), (True, 0), (True, 0.7)])
def test_a_whole_round_is_at_most_fair(forecast, within, kind):
    assert 0.6 < null_mean(forecast, within, kind) <= 1 + 1e-4


def test_the_quadrature_notices_a_leader_that_keeps_its_side_bet(monkeypatch):
    honest = Accounts._factors

    def faulty(*arguments):
        forecast, side = honest(*arguments)
        return forecast, np.where(np.isinf(side), 0.0, side)

    monkeypatch.setattr(Accounts, "_factors", faulty)
    assert null_mean(False, 0, "stated") > 1.3


def test_a_round_among_three_tied_items_is_at_most_fair(monkeypatch):
    monkeypatch.setattr(accounts, "SIDE_SHARE", 0.9)
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    contrasts = np.array([[-2, 1, 1] / np.sqrt(6), [0, 1, -1] / np.sqrt(2)])
    mean = 0.0
    for pair in itertools.product(range(24), repeat=2):
        cells = cells_of([1, 1, 1], nodes[list(pair)] @ contrasts, np.zeros(3))
        bets = NormalBets(SeparateGeometry(3).compare(cells), BetNoise("stated", 1.0))
        mean += weights[list(pair)].prod() / (2 * np.pi) * balance(plan_for(3, True), bets, 0)
    assert 0.4 < mean <= 1


@pytest.mark.parametrize(("forecast", "rates"), [(False, (0.1, 0.1)), (True, (0.5, 0.5)), (True, (0.9, 0.6))])
def test_a_bounded_round_is_at_most_fair_over_every_possible_outcome(forecast, rates):
    counts, mean = np.array([5, 9]), 0.0
    guesses = (np.array([0.3, 0.6]), np.array([0.21, 0.24])) if forecast else (NOTHING, NOTHING)
    for wins in itertools.product(range(6), range(10)):
        cells = cells_of(counts, wins / counts, wins * (1 - wins / counts))
        bets = BoundedBets(SeparateGeometry(2), cells, (0, 1), *guesses)
        chance = stats.binom.pmf(wins, counts, rates).prod()
        mean += chance * balance(plan_for(2, forecast, 0.5), bets, rates[0] - rates[1])
    assert 0.4 < mean <= 1


def test_outcomes_between_the_bounds_earn_no_more_than_their_product_and_nearly_that():
    rng = np.random.default_rng(0)
    low, high = rng.beta(8, 12, 50), rng.beta(12, 8, 50)
    cells = Cells.of(Blocks({None: Tally.of(np.repeat([0, 1], 50), np.r_[low, high], 2)}))
    bets = BoundedBets(SeparateGeometry(2), cells, (0, 1), np.full(2, 0.5), np.full(2, 1e-6))
    bold = Forecast(np.ones(1), np.zeros(1), 1.0)  # so every bet is at its cap, a slope of 0.9 / 0.5
    earned = bets.log_factors(np.array([1]), BEST, np.zeros(1), bold)[0, 0]
    exact = np.log1p(1.8 * (high - 0.5)).sum() + np.log1p(-1.8 * (low - 0.5)).sum()
    assert 0.75 * exact < earned <= exact


@pytest.mark.parametrize(("score", "centre", "width"), [(2, 0, 3), (-3, 1, 0.5), (1, -2, 1), (6, 4, 0.3)])
def test_the_mixture_matches_its_integral(score, centre, width):
    prior = stats.norm(centre, width)
    integral = integrate.quad(lambda u: np.exp(u * score - u * u / 2) * prior.pdf(u), 0, 20)[0] / prior.sf(0)
    assert log_mixture(*np.array([[score], [centre], [width]], float))[0] == pytest.approx(np.log(integral))


def test_a_hopeless_bet_loses_at_any_scale():
    assert (log_mixture(-np.logspace(1, 150, 30), np.full(30, 2.0), np.full(30, 0.5)) < 0).all()


@pytest.mark.parametrize("separate", [True, False])
def test_blocked_comparisons_match_least_squares_with_block_columns(separate):
    rng = np.random.default_rng(1)
    counts = rng.integers(1, 5, (3, 6)) * (rng.random((3, 6)) < 0.8)
    counts[:, 5] = 0
    means, precision = rng.normal(size=(3, 6)) + 100 * np.arange(3)[:, None], rng.uniform(0.5, 2, 6)
    cells = Cells.of(Blocks({day: Tally(counts[day], means[day], np.zeros(6)) for day in range(3)}))
    geometry = SeparateGeometry(6) if separate else LinearGeometry(np.eye(6), np.eye(6), Span.of(np.eye(6)))
    comparison = geometry.compare(cells, precision)
    first, second = np.zeros(4, int), np.arange(1, 5)

    day, arm = np.nonzero(counts)
    rows, mass = np.column_stack([np.eye(6)[arm], np.eye(3)[day]]), counts[day, arm] * precision[arm]
    inverse = np.linalg.pinv((rows.T * mass) @ rows, rcond=1e-10)
    directions = np.eye(9)[first] - np.eye(9)[second]
    weights = directions @ inverse @ rows.T * mass
    gaps, variances = comparison.gaps(first, second)
    assert gaps == pytest.approx(weights @ means[day, arm])
    assert variances == pytest.approx(np.diag(directions @ inverse @ directions.T))
    assert comparison.coefficients(first, second)[1] == pytest.approx(weights, abs=1e-9)
    assert comparison.gaps(BEST, np.array([5]))[1] == np.inf
    assert comparison.freedom == counts.sum() - 7

    average = np.r_[np.eye(6)[2], counts.sum(axis=1) / counts.sum()]
    assert comparison.arm_means()[0][2] == pytest.approx(
        average @ inverse @ (rows.T * mass) @ means[day, arm]
    )
    assert comparison.arm_means()[1][2] == pytest.approx(average @ inverse @ average)

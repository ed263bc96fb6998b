import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewtrials import FewtrialsError, Shrinkage, Tally
from fewtrials.errors import InputError
from fewtrials.space.points import grid_codes
from tests.surfaces import made_up_yields

GRID = grid_codes([6, 4, 3, 4])
YIELDS = made_up_yields(GRID, [False, False, False, True], np.random.default_rng(3))
PAIR = [[0], [1]]


def screen(**options):
    return Shrinkage(GRID, categories=[0, 1, 2], **{"rng": 0} | options)


def finish(search, measure, size=None, seed=0):
    rng, asked = np.random.default_rng(seed), []
    while not search.done:
        asked.append(search.ask(size))
        pulled = np.repeat(np.arange(len(search.arms)), asked[-1])
        search.tell(Tally.of(pulled, measure(pulled, rng), len(search.arms)))
    return np.array(asked)


def noisy(means, sigma):
    return lambda pulled, rng: rng.normal(np.asarray(means)[pulled], sigma)


def test_it_settles_on_a_good_arm_without_trying_most():
    search = screen(within=3)
    asked = finish(search, noisy(YIELDS, 2))
    assert search.settled
    assert YIELDS[search.best] >= YIELDS.max() - 3
    assert search.samples == asked.sum() < len(GRID) / 2
    assert search.probability >= 0.95
    assert search.active.tolist() == [search.best]
    with pytest.raises(FewtrialsError, match="has settled"):
        search.ask()


def test_the_first_batch_covers_every_level_evenly_even_in_two_pieces():
    search = screen()
    counts = search.ask(6) + search.ask(6)
    assert counts.max() == 1
    for column in GRID.T[:3]:
        assert np.abs(np.bincount(column, counts) - 12 / (column.max() + 1)).max() <= 1


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e6, -1e12)])
def test_units_and_offset_change_nothing(scale, offset):
    plain, scaled = screen(within=3, budget=80), screen(within=3 * scale, budget=80)
    measure = noisy(YIELDS, 2)
    moved = finish(scaled, lambda pulled, rng: offset + scale * measure(pulled, rng), 16)
    assert_array_equal(finish(plain, measure, 16), moved)
    assert_allclose((scaled.estimates - offset) / scale, plain.estimates, atol=1e-5)


def test_without_noise_no_arm_is_pulled_twice_and_a_tie_settles():
    search = Shrinkage(np.eye(3), sigma=0)
    assert finish(search, noisy([1, 2, 2], 0)).tolist() == [[1, 1, 1]]
    assert search.best in (1, 2)
    assert search.estimates.tolist() == [1, 2, 2]
    assert finish(screen(sigma=0), noisy(YIELDS, 0), 10).sum(axis=0).max() == 1


def test_a_smooth_curve_on_a_fine_grid_settles_early():
    x = np.logspace(-5, 0, 3000)
    means = -((np.log10(x) + 3.2) ** 2)
    search = Shrinkage(x[:, None], within=0.2, budget=200, rng=0)
    finish(search, noisy(means, 0.1), 12)
    assert search.settled
    assert means[search.best] > -0.2


@pytest.mark.parametrize("known", [{"ideal": 100}, {"bounds": (0, 100)}])
def test_knowing_the_ceiling_saves_runs(known):
    means = np.random.default_rng(0).uniform(0, 100, len(GRID))
    told, untold = screen(within=8, **known), screen(within=8, budget=96)
    for search in (told, untold):
        finish(search, noisy(means, 1), 12)
    assert told.samples < 96
    assert means[told.best] >= 92
    assert not untold.settled


def test_constant_outcomes_settle_only_after_many_arms():
    search = screen(within=1, sigma=0)
    asked = finish(search, noisy(np.full(len(GRID), 7.0), 0), 10)
    assert 100 <= np.count_nonzero(asked.sum(axis=0)) <= 150


def test_blocks_keep_a_lucky_day_from_naming_the_worse_arm():
    search = Shrinkage(PAIR, sigma=1, rng=0)
    search.inform(Tally([90, 10], [100, 102], [89, 9]), block="monday")
    search.inform(Tally([10, 90], [50, 52], [9, 89]), block="tuesday")
    assert (search.best, search.settled, search.samples) == (1, True, 0)
    assert_allclose(search.estimates, [75, 77], atol=0.1)


def test_arms_that_never_share_a_block_are_not_compared():
    search = Shrinkage(PAIR, sigma=1, rng=0)
    search.inform(Tally([500, 0], [10, 0], [499, 0]), block="monday")
    search.inform(Tally([0, 500], [0, 20], [0, 499]), block="tuesday")
    assert not search.settled
    assert search.ask(10).min() > 0


def test_an_arm_that_keeps_failing_makes_way():
    search = screen(sigma=0)
    search.inform(Tally(np.arange(len(GRID)) % 9 == 0, YIELDS, 0 * YIELDS))
    asked = []
    for _ in range(6):
        asked.append(search.ask(1))
        search.give_up(asked[-1])
    assert np.max(sum(asked)) <= 2


@pytest.mark.parametrize("size", [1, 300, 10**9])
@pytest.mark.parametrize("sigma", [None, 0])
def test_any_size_is_met_exactly(size, sigma):
    search = screen(sigma=sigma)
    search.inform(Tally(np.arange(len(GRID)) % 20 == 0, YIELDS, 0 * YIELDS))
    counts = search.ask(size)
    assert (counts.sum(), counts.min() >= 0) == (size, True)


def test_a_budget_is_never_passed():
    search = Shrinkage(PAIR, budget=25, rng=0)
    finish(search, noisy([0, 0], 1), 10)
    assert (search.samples, search.settled) == (25, False)


def test_a_tie_without_a_budget_ends_in_an_error_that_names_the_remedies():
    search = Shrinkage(PAIR, sigma=1, rng=0)
    counts = np.full(2, 2**52)
    search.tell(Tally(search.ask(2**53), [0, 0], counts))
    with pytest.raises(FewtrialsError, match=r"within.*budget"):
        search.ask()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Shrinkage(PAIR, categories=[1]), "numbered 0 to 0"),
        (lambda: Shrinkage([[0], [np.nan]]), "row 1, column 0"),
        (lambda: Shrinkage(PAIR).give_up([1, 0]), "Cannot give up"),
        (lambda: Shrinkage(PAIR).tell(Tally.empty(3)), "covers 3 arms"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def either(better, worse):
    return lambda pulled, rng: np.where(pulled == 0, better(rng, len(pulled)), worse(rng, len(pulled)))


AWKWARD = {
    "revenue": either(lambda rng, n: 100 * (rng.random(n) < 0.05), lambda rng, n: rng.normal(3, 1, n)),
    "clicks": either(lambda rng, n: rng.random(n) < 0.06, lambda rng, n: rng.random(n) < 0.02),
    "log-normal": either(lambda rng, n: rng.lognormal(0, 2, n), lambda rng, n: rng.normal(5, 1, n)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_noise_seldom_names_the_worse_arm(case):
    """Errors come early, so short searches find them. Without the repeats, over half err on revenue."""
    wrong = 0
    for seed in range(30):
        search = Shrinkage(PAIR, budget=80, rng=seed)
        finish(search, AWKWARD[case], 16, seed)
        wrong += search.settled and search.best == 1
    assert wrong <= 2


@pytest.mark.parametrize("case", ["revenue", "clicks"])
def test_awkward_noise_settles_in_the_end(case):
    search = Shrinkage(PAIR, budget=50_000, rng=0)
    finish(search, AWKWARD[case])
    assert (search.settled, search.best) == (True, 0)


def test_a_noisy_arm_is_judged_by_its_own_noise():
    search = Shrinkage(PAIR, rng=0)
    search.inform(Tally([2000, 30], [10, 8], [2000 * 0.01, 30 * 100]))
    assert (search.best, search.settled) == (0, False)
    assert search.ask(20).tolist() == [0, 20]


@pytest.mark.parametrize(("score", "settled"), [(2.8, False), (4.2, True)])
def test_a_lead_that_a_tie_often_reaches_under_repeated_looks_does_not_settle(score, settled):
    search = Shrinkage(PAIR, sigma=1, rng=0)
    search.inform(Tally([800, 800], [score / 20, 0], [799, 799]))
    assert search.settled == settled == (search.probability >= 0.95)


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize(("rival", "settled"), [([0.1, 0.1, 0.1, 11.7], False), ([-2.0, 8.0] * 2, True)])
def test_a_rival_whose_outcomes_crowd_against_a_floor_must_trail_by_more(offset, rival, settled):
    """Both rivals have the same mean and variance."""
    search = Shrinkage(PAIR, rng=0)
    rewards = np.r_[np.tile([-0.2, 9.8], 100), np.tile(rival, 50)]
    for part in np.arange(400)[:, None]:
        search.inform(Tally.of(part // 200, offset + rewards[part], 2))
    assert (search.best, search.settled) == (0, settled)


def test_pulls_that_are_given_up_reach_the_verdict_at_once():
    search = Shrinkage(PAIR, categories=[0], sigma=1, within=0.1, rng=0)
    asked, arms = search.ask(200), np.repeat([0, 1], [100, 30])
    search.tell(Tally.of(arms, 5.0 * arms + np.random.default_rng(0).normal(size=130), 2))
    assert search.settled
    search.give_up([0, asked[1] - 30])
    assert not search.settled

import numpy as np
import pytest
from scipy import stats

from fewtrials import BestArm, Tally
from fewtrials.errors import FewtrialsError, InputError
from fewtrials.search.betting import accounts, bets
from fewtrials.search.splitting import gaussian_parts
from fewtrials.simulation.instances import soare, sphere, transductive
from fewtrials.simulation.outcomes import Bernoulli, Gaussian

UNIT_NOISE = Gaussian()
# A loose delta is where the guarantee is tightest, and few runs can show a breach.
DELTA = 0.25


def finish(arms, means, noise=UNIT_NOISE, seed=0, batch=None, **options):
    rng, search = np.random.default_rng(seed), BestArm(arms, rng=seed, **options)
    while not search.done:
        search.tell(noise.tally(search.ask(batch), np.asarray(means, float), rng))
    return search


def breaches(errors, rate):
    return stats.binom.sf(sum(errors) - 1, len(errors), rate) < 0.01


@pytest.fixture
def _eager(monkeypatch):
    """The proof holds for any deposits, and is nearest to failing when the reserve is staked at once."""
    monkeypatch.setattr(accounts, "BLIND_DEPOSIT", 0.5)
    monkeypatch.setattr(accounts, "QUIET_POWER", 1.0)


def best_dropped(runs, means, **options):
    searches = (finish(np.eye(len(means)), means, seed=seed, delta=DELTA, **options) for seed in range(runs))
    return [0 not in search.active for search in searches]


@pytest.mark.parametrize(
    "options",
    [
        {"means": [1e-6, 0], "sigma": 1},
        {"means": [0.1 + 1e-6, 0.1], "bounds": (0, 1), "noise": Bernoulli()},
    ],
)
@pytest.mark.usefixtures("_eager")
def test_the_best_survives_near_ties(options):
    errors = best_dropped(120, budget=3000, **options)
    assert any(errors)
    assert not breaches(errors, DELTA)


@pytest.mark.usefixtures("_eager")
def test_that_test_notices_a_bet_that_omits_its_price(monkeypatch):
    fair = bets.log_mixture
    monkeypatch.setattr(
        bets, "log_mixture", lambda z, centre, width: fair(z, centre, width) + (centre**2 + width**2) / 2
    )
    assert breaches(best_dropped(40, [1e-6, 0], sigma=1, budget=3000), DELTA)


@pytest.mark.usefixtures("_eager")
def test_rivals_just_worse_than_within_are_seldom_named():
    means = [0.2001, 0, 0, 0]
    searches = [finish(np.eye(4), means, seed=seed, within=0.2, delta=DELTA) for seed in range(120)]
    assert not breaches([search.best != 0 for search in searches], DELTA)


class Draws:
    def __init__(self, *arms):
        self.arms = arms

    def tally(self, counts, means, rng):
        outcomes = [draw(rng, count) for draw, count in zip(self.arms, counts, strict=True)]
        return Tally.of(np.repeat([0, 1], counts), np.concatenate(outcomes), 2)


@pytest.mark.parametrize(
    ("noise", "basis"),
    [
        (Draws(lambda rng, n: 100 * (rng.random(n) < 0.05), lambda rng, n: rng.normal(3, 1, n)), "model"),
        (Draws(lambda rng, n: rng.random(n) < 0.06, lambda rng, n: rng.random(n) < 0.02), "proof"),
        (Draws(lambda rng, n: rng.lognormal(0, 2, n), lambda rng, n: rng.normal(5, 1, n)), "model"),
    ],
    ids=["revenue", "conversions", "log-normal"],
)
def test_undescribed_noise_seldom_misleads(noise, basis):
    searches = [finish(np.eye(2), [0, 0], noise, seed, budget=8000) for seed in range(70)]
    assert not breaches([search.settled and search.best != 0 for search in searches], 0.05)
    assert sum(search.settled for search in searches) > 10
    assert sum(search.basis == basis for search in searches) > 63


def test_zeros_alone_are_not_taken_for_conversions():
    rare = Draws(lambda rng, n: np.zeros(n), lambda rng, n: 100 * (rng.random(n) < 0.05))
    assert sum(finish(np.eye(2), [0, 0], rare, seed, within=2).best for seed in range(10)) == 10


@pytest.mark.parametrize("sigma", [1, None])
@pytest.mark.parametrize("instance", [soare(5, 0.1), sphere(40, 5), transductive(6)])
def test_linear_instances_settle_on_the_best(instance, sigma):
    search = finish(instance.arms, instance.means, items=instance.items, sigma=sigma)
    assert (search.best, search.settled, search.basis) == (instance.values.argmax(), True, "proof")


def test_the_structure_is_used():
    instance = soare(5, 0.1)
    searches = [finish(instance.arms, instance.means, seed=seed, sigma=1) for seed in range(15)]
    assert np.mean([search.samples for search in searches]) < 20 * 110.9  # rho


@pytest.mark.parametrize("sigma", [1, None])
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-12), (-3e12, 1e9)])
def test_units_of_the_outcome_do_not_matter(shift, scale, sigma):
    arms = np.column_stack([np.ones(5), np.linspace(-1, 1, 5), np.linspace(-1, 1, 5) ** 2])
    means = arms @ [0, 0.9, -1]
    plain = finish(arms, means, sigma=sigma)
    moved = finish(arms, shift + scale * means, Gaussian(scale), sigma=sigma and scale)
    assert moved.best == plain.best == 3
    assert moved.samples == pytest.approx(plain.samples, rel=0.3)


def test_duplicate_zero_and_non_spanning_arms():
    arms = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 1, 0], [0, 0, 0, 0], [2, 1, 1, 0]]) * [
        1,
        1e6,
        1e-6,
        1,
    ]
    search = finish(arms, [-1, 0.5, 0.5, 0, -0.5])
    assert search.active.tolist() == [1]


@pytest.mark.parametrize("sigma", [0, None])
@pytest.mark.parametrize("means", [[2, 3, 2.5], [0, 1, 0], [0, 7, -2]])
def test_outcomes_without_noise_finish(means, sigma):
    search = finish(np.eye(3), means, Gaussian(0), sigma=sigma)
    assert search.best == 1
    assert search.samples == 3 if sigma == 0 else search.samples < 400


def test_ties_need_within_a_budget_or_no_noise():
    with pytest.raises(FewtrialsError, match=r"within.*budget"):
        finish(np.eye(2), [1, 1], sigma=1, delta=1e-6)
    assert finish(np.eye(2), [1, 1], within=0.1).settled
    assert finish(np.eye(2), [1, 1], Gaussian(0), sigma=0).settled
    assert finish(np.eye(2), [5, 5], Gaussian(0)).basis == "model"


def test_single_pulls_cost_no_more_than_whole_rounds():
    cost = [
        sum(finish(np.eye(3), [1, 0, 0], seed=seed, batch=batch, sigma=1).samples for seed in range(12))
        for batch in (1, None)
    ]
    assert cost[0] < 1.4 * cost[1]


@pytest.mark.parametrize("arms", [np.eye(4), np.column_stack([np.eye(2)[[0, 0, 1, 1]], [0, 1, 0, 1]])])
def test_blocks_of_two_with_huge_shifts_and_lost_pulls(arms):
    rng, search = np.random.default_rng(0), BestArm(arms, sigma=1, rng=0)
    for day in range(1000):
        counts = search.ask(2)
        if day % 7 == 0:
            search.give_up(counts)
        else:
            search.tell(
                UNIT_NOISE.tally(counts, np.array([0, 2, 1.5, 3.5]) + rng.normal(0, 1e4), rng), block=day
            )
        if search.done:
            break
    assert (search.settled, search.best) == (True, 3)


@pytest.mark.parametrize("options", [{"sigma": 1}, {"bounds": (-9, 9)}])
def test_an_arms_mean_is_evidence_in_one_round_only(options):
    search = BestArm(np.eye(2), rng=0, **options)
    counts = search.ask() + search.ask()
    search.tell(Tally(counts, [1, 0], counts - 1))
    assert [round.tally.counts.sum() for round in search.rounds] == [8, 0]
    assert (search.rounds[1].closed, search.samples) == (True, 16)


def test_gaussian_rounds_told_in_one_tally_are_as_if_told_apart():
    rng, size = np.random.default_rng(0), 4000
    whole = Gaussian(2).tally(np.full(size, 7), np.zeros(size), rng)
    first, second = gaussian_parts(whole, np.full(size, 2), rng)
    assert (first + second).means == pytest.approx(whole.means)
    assert (first + second).scatter == pytest.approx(whole.scatter)
    for part, count in ((first, 2), (second, 5)):
        assert stats.kstest(part.means, stats.norm(0, 2 / np.sqrt(count)).cdf).pvalue > 0.01
        assert stats.kstest(part.scatter / 4, stats.chi2(count - 1).cdf).pvalue > 0.01
    assert np.corrcoef([first.means, second.means, first.scatter, second.scatter]) == pytest.approx(
        np.eye(4), abs=0.05
    )


def test_bounds_on_quiet_outcomes_cost_near_what_they_must():
    searches = [finish(np.eye(2), [70, 67], Gaussian(3), seed, bounds=(0, 100)) for seed in range(20)]
    assert np.mean([search.samples for search in searches]) < 8 * 100 / 3  # the range over the gap


def test_earlier_data_steer_but_cannot_settle_or_mislead():
    search, rng = BestArm(np.eye(2), sigma=1, rng=0), np.random.default_rng(0)
    search.inform(Tally([300, 300], [0, 1], [299, 299]))
    assert (search.best, search.settled, search.samples) == (1, False, 0)
    while not search.done:
        search.tell(UNIT_NOISE.tally(search.ask(), np.array([1.0, 0]), rng))
    assert search.best == 0


def test_bounds_use_a_small_variance_and_refuse_what_lies_outside():
    rates = [0.05, 0.03]
    cost = [
        sum(finish(np.eye(2), rates, Bernoulli(), seed, **options).samples for seed in range(15))
        for options in ({"bounds": (0, 1)}, {"sigma": 0.5})
    ]
    assert cost[0] < cost[1] / 2.5
    search = BestArm(np.eye(2), bounds=(0, 1))
    for outcomes in ([0.5, 1.2, 1.2], [0.5, -0.5, 1.5]):
        with pytest.raises(InputError, match="Arm 1"):
            search.tell(Tally.of([0, 1, 1], outcomes, 2))


def test_bounds_away_from_zero_do_not_tilt_a_model_without_an_intercept():
    arms, items = np.eye(2), [[1, 0], [0, 2]]
    for means, best in (([10.5, 5.1], 0), ([10.5, 5.4], 1)):
        assert finish(
            arms, means, Gaussian(0), items=items, bounds=(5, 11), budget=10**5
        ).active.tolist() == [best]


@pytest.mark.parametrize("arms", [np.zeros((3, 2)), np.ones((1, 4)), np.ones((3, 1))])
def test_a_single_distinct_item_is_settled_from_the_start(arms):
    search = BestArm(arms)
    assert (search.done, search.best, search.samples) == (True, 0, 0)


def test_thousands_of_unrelated_arms():
    means = np.r_[np.zeros(1500), 2.0]
    assert finish(np.eye(1501), means, sigma=1).best == 1500

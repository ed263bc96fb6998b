"""Each guarantee of the classical policies, where it is tightest, beside a fault that it would notice."""

from functools import partial

import numpy as np
import pytest

from fewtrials import OneShot, PairElimination, PhasedElimination, complexity, simulate
from fewtrials.simulation.instances import Instance, random_arms, soare, unrelated
from fewtrials.simulation.outcomes import Gaussian

run = partial(simulate, seed=0, workers=1)
# At delta = 0.05, 200 runs pass this many errors one time in 400.
ERRORS_ALLOWED = 19


def played(policy, instance, seed, noise=1):
    rng = np.random.default_rng(seed)
    while not policy.done:
        policy.tell(Gaussian(noise).tally(policy.ask(), instance.means, rng))
    return policy


def phased_regret(instance, horizon, repeats=5):
    result = run(PhasedElimination, instance, horizon=horizon, delta=1 / horizon, repeats=repeats)
    return result.summary["regret"].item()


@pytest.mark.parametrize("policy", [PhasedElimination, PairElimination])
def test_the_best_arm_survives_near_ties_unless_the_noise_is_understated(policy):
    def errors(noise, repeats):
        searches = (
            played(policy(np.eye(3), budget=10**5), unrelated(3, 1e-3), seed, noise)
            for seed in range(repeats)
        )
        return sum(0 not in search.active for search in searches)

    assert errors(1, 200) <= ERRORS_ALLOWED
    assert errors(6, 60) > ERRORS_ALLOWED


def test_pair_elimination_is_right_when_every_rival_is_just_worse_than_within():
    policies = {"honest": PairElimination, "hasty": partial(PairElimination, sigma=0.05)}
    wrong = run(policies, unrelated(4, 0.501), within=0.5, repeats=200).runs.groupby("policy")["wrong"].sum()
    assert wrong["honest"] <= ERRORS_ALLOWED < wrong["hasty"]


@pytest.mark.parametrize(("policy", "reach"), [(PhasedElimination, 8), (PairElimination, 4)])
def test_the_arms_active_in_a_round_are_within_a_few_eps_of_the_best(policy, reach):
    gaps = np.concatenate([[0], np.geomspace(0.01, reach / 2, 40)])
    line = Instance(np.column_stack([np.ones(41), gaps]), np.array([0.0, -1]))
    plans = [round.plan for seed in range(10) for round in played(policy(line.arms), line, seed).rounds]
    worst = [gaps[plan.active].max() / plan.eps for plan in plans]
    assert max(worst) <= reach
    assert np.median(worst) > reach / 4  # the gaps are dense enough to show a looser threshold


def test_the_bound_of_one_shot_holds_when_every_rival_is_just_beyond_it():
    bound = OneShot(np.eye(10), 1000).bound
    assert bound == pytest.approx(2 * np.sqrt(2 * 10 * np.log(20 / 0.05) / 1000))

    def errors(gap):
        return run(OneShot, unrelated(10, gap), horizon=1000, repeats=200).runs["wrong"].sum()

    assert errors(1.001 * bound) <= ERRORS_ALLOWED < errors(bound / 4)


def test_pair_elimination_stays_between_its_bounds_as_the_gap_shrinks():
    shares = []
    for angle in (0.3, 0.1, 0.03, 0.01, 0.003):
        instance = soare(3, angle)
        hardness = complexity(instance.arms, instance.theta)
        rounds = np.arange(1, np.log2(2 / (2 - 2 * np.cos(angle))) + 1)
        upper = (128 / 0.99 * hardness.rho * np.log(4 * rounds**2 * 4 / 0.05) + 6).sum()
        samples = run(PairElimination, instance, repeats=8).runs["samples"]
        assert hardness.min_samples < samples.mean() <= samples.max() < upper
        shares.append(samples.mean() / upper)
    assert max(shares) < 2 * shares[0]


@pytest.mark.parametrize(
    ("name", "repeats", "samples"), [("soare5", 200, 6415), ("circle", 15, 4799), ("unrelated", 80, 25_100)]
)
def test_pair_elimination_takes_the_samples_of_an_independent_implementation(name, repeats, samples):
    assert run(PairElimination, name, repeats=repeats).runs["samples"].mean() == pytest.approx(
        samples, rel=0.15
    )


def test_regret_grows_as_log_horizon_on_a_fixed_instance():
    # A gap of 0.36 outlasts round 2 and not round 3, so rounds 1 to 3 each cost each rival 2 * 4^l L pulls.
    horizons = 10.0 ** np.array([6, 9, 12, 15])
    regrets = [phased_regret(unrelated(5, 0.36), horizon) for horizon in horizons]
    slopes = np.diff(regrets) / np.diff(np.log(horizons))
    assert slopes == pytest.approx(4 * 0.36 * 2 * (4 + 16 + 64), rel=0.1)


@pytest.mark.parametrize("features", [2, 8])
@pytest.mark.parametrize("horizon", [1e4, 1e9])
def test_regret_on_the_worst_gap_is_of_order_root_d_t_log_nt(features, horizon):
    scale = np.sqrt(features * horizon * np.log(features * horizon))
    gaps = scale / horizon * 2.0 ** np.arange(-1, 5)
    worst = [phased_regret(unrelated(features, gap), horizon, repeats=2) for gap in gaps]
    assert scale < max(worst) < 8 * scale
    assert worst[-1] < max(worst)  # the range of gaps holds the worst


def test_regret_grows_no_faster_than_log_n_in_the_number_of_arms():
    def regret(n_arms):
        """The same best arm and the same least gap, whatever the crowd behind."""
        crowd = random_arms(n_arms, 3)
        arms = np.vstack([crowd.theta, crowd.arms[crowd.means < 0.8]])
        return phased_regret(Instance(arms, crowd.theta), 1e6, repeats=3)

    assert regret(3000) < 1.5 * regret(100) * np.log(3000 * 1e6) / np.log(100 * 1e6)

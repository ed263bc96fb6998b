"""The fit and the posterior, against dense algebra on the raw rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewtrials.search.shrinkage import evidence as evidence_module
from fewtrials.search.shrinkage import posterior as posterior_module
from fewtrials.search.shrinkage.chance import Race, thompson_shares
from fewtrials.search.shrinkage.evidence import Evidence
from fewtrials.search.shrinkage.fit import LEVEL_VARIANCE, _Point, _Problem
from fewtrials.search.shrinkage.kernel import REACHES, Kernel
from fewtrials.search.shrinkage.posterior import Posterior
from fewtrials.space.points import grid_codes

CODES = grid_codes([4, 3, 5])
KERNEL = Kernel.of(CODES.astype(float), [True, True, False])
EVERYONE = np.ones(len(CODES), bool)


def rows(size=70, blocks=4, seed=0, codes=CODES, noise=0.5):
    rng = np.random.default_rng(seed)
    truth = sum(rng.normal(size=column.max() + 1)[column] for column in codes.T)
    candidate, block = rng.integers(len(codes), size=size), rng.integers(blocks, size=size)
    variance = rng.uniform(0.5, 2, size)
    value = truth[candidate] + 2 * block + rng.normal(0, noise * np.sqrt(variance))
    return truth, (candidate, block, value, variance)


def prior_covariance(scales):
    numeric = (CODES[:, None, 2] - CODES[:, 2]) ** 2 / 16
    distance = scales.decays[0] * numeric + (CODES[:, None, :2] != CODES[:, :2]) @ scales.decays[1:]
    shared = np.exp(-distance[..., None] * REACHES) @ scales.shared
    return shared + LEVEL_VARIANCE + scales.own * np.eye(len(CODES))


def row_covariance(scales, candidate, block, variance):
    centred = np.eye(block.max() + 1)[block] - 1 / (block.max() + 1)
    among = prior_covariance(scales)[np.ix_(candidate, candidate)]
    return among + scales.block * centred @ centred.T + np.diag(scales.noise * variance)


@pytest.mark.parametrize("blocks", [1, 4])
def test_the_posterior_is_that_of_the_raw_rows(blocks, monkeypatch):
    monkeypatch.setattr(posterior_module, "TAIL_SCALES", np.ones(10))
    candidate, block, value, variance = rows(blocks=blocks)[1]
    evidence = Evidence.of(candidate, block, value, variance)
    posterior = Posterior(KERNEL, evidence)
    prior, center = prior_covariance(posterior.scales), evidence.means.mean()
    gain = np.linalg.solve(row_covariance(posterior.scales, candidate, block, variance), prior[candidate]).T
    covariance = evidence.unit**2 * (prior - gain @ prior[candidate])
    assert_allclose(posterior.mean, center + gain @ (value - center), atol=1e-8)
    assert_allclose(posterior.covariance(np.arange(len(CODES))), covariance, atol=1e-8)
    assert_allclose(posterior.covariance_with(candidate[0]), covariance[candidate[0]], atol=1e-8)


def test_the_fit_descends_the_likelihood_of_the_raw_rows():
    candidate, block, value, variance = rows()[1]
    evidence = Evidence.of(candidate, block, value, variance)
    problem, standard = _Problem(KERNEL, evidence, None), (value - evidence.means.mean()) / evidence.unit

    def cost(logs):
        covariance = row_covariance(_Point(problem, logs).scales, candidate, block, variance)
        prior = (logs - problem.center) @ problem.precision @ (logs - problem.center)
        return (
            standard @ np.linalg.solve(covariance, standard) + np.linalg.slogdet(covariance)[1] + prior
        ) / 2

    logs = problem.center + np.random.default_rng(1).normal(0, 0.5, len(problem.center))
    slopes = [(cost(logs + step) - cost(logs - step)) / 2e-5 for step in 1e-5 * np.eye(len(logs))]
    assert_allclose(_Point(problem, logs).slopes()[0], slopes, atol=1e-5)
    fall = _Point(problem, logs).cost - _Point(problem, problem.center).cost
    assert fall == pytest.approx(cost(logs) - cost(problem.center))


def test_the_fit_finds_the_noise_and_the_factor_that_does_nothing():
    rng = np.random.default_rng(0)
    candidate = rng.integers(len(CODES), size=200)
    value = np.array([0, 3, -2, 1])[CODES[candidate, 0]] + rng.normal(0, 0.5, 200)
    posterior = Posterior(KERNEL, Evidence.of(candidate, 0 * candidate, value, np.ones(200)))
    assert np.sqrt(posterior.noise) == pytest.approx(0.5, rel=0.15)
    assert posterior.scales.decays[2] < posterior.scales.decays[1] / 10


def test_a_lone_result_far_from_its_neighbours_is_believed():
    rng = np.random.default_rng(0)
    codes = grid_codes([8, 8, 6])
    value = codes[:, 0] + rng.normal(size=len(codes))
    value[5] += 12
    everyone = np.arange(len(codes))
    evidence = Evidence.of(everyone, 0 * everyone, value, np.ones(len(codes)))
    assert Posterior(Kernel.of(codes, [True] * 3), evidence, 1.0).mean[5] > 10


def test_results_beyond_the_core_still_count_and_intervals_still_cover(monkeypatch):
    monkeypatch.setattr(posterior_module, "FIT_SIZE", 40)
    monkeypatch.setattr(posterior_module, "CORE_SIZES", (60, 60))
    codes = grid_codes([6, 6, 6])
    truth, (candidate, block, value, variance) = rows(3000, 3, codes=codes)
    posterior = Posterior(Kernel.of(codes, [True] * 3), Evidence.of(candidate, block, value, variance))
    errors = posterior.mean - truth - 2
    assert np.sqrt(posterior.variance.max()) < 0.3
    assert np.mean(np.abs(errors) < 2 * np.sqrt(posterior.variance)) > 0.9
    assert np.linalg.eigvalsh(posterior.covariance(np.arange(len(codes)))).min() > -1e-9


def test_merging_alike_blocks_keeps_the_differences_and_the_noise(monkeypatch):
    rng = np.random.default_rng(0)
    candidate = np.concatenate([rng.permutation(3)[:2] for _ in range(60)])
    block = np.repeat(np.arange(60), 2)
    cells = candidate, block, candidate + 50 * rng.normal(size=60)[block] + rng.normal(size=120), np.ones(120)
    apart = Evidence.of(*cells)
    monkeypatch.setattr(evidence_module, "MANY_BLOCKS", 10)
    merged = Evidence.of(*cells)
    assert (merged.shares.shape[1], merged.freedom) == (3, apart.freedom)
    assert merged.scatter == pytest.approx(apart.scatter)
    assert_allclose(
        *(np.diff(one.means - one.shares @ (one.values[3:] @ one.contrasts)) for one in (merged, apart))
    )


@pytest.mark.parametrize("within", [0, 0.7, 1.5])
def test_the_risk_and_the_shares_match_plain_draws(within):
    posterior, rng = Posterior(KERNEL, Evidence.of(*rows(25, 1)[1])), np.random.default_rng(0)
    draws = rng.multivariate_normal(posterior.mean, posterior.covariance(np.arange(len(CODES))), 60_000)
    race = Race(posterior, EVERYONE)
    risk = np.mean(draws.max(axis=1) - draws[:, race.leader] > within)
    assert 0.002 < risk < 0.9
    assert race.risk(within, rng) == pytest.approx(risk, rel=0.12)
    shares = np.bincount(draws.argmax(axis=1), minlength=len(CODES)) / len(draws)
    assert_allclose(thompson_shares(posterior, EVERYONE, rng), shares, atol=0.025)
    assert race.risk(race.margin(0.01), rng) <= 0.01


@pytest.mark.parametrize("levels", [np.logspace(-6, 0, 31), np.linspace(-5, 1e9, 31), [0, 1, 2, 100]])
def test_numeric_levels_are_evenly_placed(levels):
    places = Kernel.of(np.reshape(levels, (-1, 1)), [False]).places[:, 0]
    assert_allclose(places, np.linspace(-0.5, 0.5, len(levels)), atol=1e-9)


def test_copies_of_a_descriptor_weigh_as_one_factor_and_names_as_none():
    columns = np.column_stack([*[CODES[:, 0]] * 20, CODES[:, 2], np.ones(len(CODES)), np.arange(len(CODES))])
    decays = Kernel.of(columns, [False] * 22 + [True]).decays
    assert len(decays) == 21
    assert decays[:20].sum() == pytest.approx(decays[20])

"""The fit and the posterior, against dense algebra on the raw rows."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fewtrials.models.blocks import BlockedMeans
from fewtrials.models.gp import process
from fewtrials.models.gp.fitting import GaussianProcess
from fewtrials.models.gp.kernel import REACHES, Anchors, Kernel
from fewtrials.models.gp.scales import LEVEL_VARIANCE, _Problem, _Trial
from fewtrials.models.links import Link
from fewtrials.models.measured import MeasuredLikelihood
from fewtrials.models.observations import Observations
from fewtrials.models.outcomes import Measured
from fewtrials.record.candidates import as_space
from fewtrials.search.default.field import Field
from fewtrials.search.default.judgement import Judgement
from fewtrials.search.default.scene import Scene
from fewtrials.search.strategy import Goal, Shown

SPACE = as_space({"a": list("abcd"), "b": list("xyz"), "x": range(5)})
POINTS = SPACE.points


@pytest.fixture(autouse=True)
def own_scale(monkeypatch):
    monkeypatch.setattr("fewtrials.models.measured.fitted_link", lambda *_: Link())


def observed(point, value, block=0, space=SPACE):
    point, block, ones = np.broadcast_arrays(point, block, 1)
    return Observations(space.points, point, ones, value, 0.0 * ones, block, ones, ones)


def fit(rows, sigma=None, space=SPACE):
    return GaussianProcess(
        space, Kernel.over(space), partial(MeasuredLikelihood, sigma=sigma, least_unit=0)
    ).fit(rows)


def rows(size=70, blocks=4, space=SPACE):
    rng = np.random.default_rng(0)
    truth = sum(rng.normal(size=column.max() + 1)[column] for column in space.codes(space.points).T)
    point, block = rng.integers(space.size, size=size), rng.integers(blocks, size=size)
    return truth, observed(point, truth[point] + 2 * block + rng.normal(0, 0.5, size), block, space)


def prior_covariance(scales):
    numeric = (POINTS[:, None, 2] - POINTS[:, 2]) ** 2 / 16
    distance = scales.decays[0] * numeric + (POINTS[:, None] != POINTS) @ scales.decays[1:]
    shared = np.exp(-distance[..., None] * REACHES) @ scales.shared
    return shared + LEVEL_VARIANCE + scales.own * np.eye(len(POINTS))


def row_covariance(scales, rows):
    centred = np.eye(rows.block.max() + 1)[rows.block] - np.bincount(rows.block) / len(rows)
    among = prior_covariance(scales)[np.ix_(rows.point, rows.point)]
    return among + scales.block * centred @ centred.T + scales.noise * np.eye(len(rows))


@pytest.mark.parametrize("blocks", [1, 2, 4])
def test_the_posterior_is_that_of_the_raw_rows(blocks, monkeypatch):
    """With blocks of one size: otherwise their own mean says a little that the summary leaves out."""
    monkeypatch.setattr(process, "TAIL_SCALES", np.ones(10))
    truth, drawn = rows(72)
    block = np.arange(72) % blocks
    raw = observed(drawn.point, truth[drawn.point] + 2 * block + 0.5 * np.sin(np.arange(72) ** 2), block)
    posterior = fit(raw, sigma=0.5)
    prior, centre = prior_covariance(posterior.scales), posterior.likelihood.summary().means.mean()
    gain = np.linalg.solve(row_covariance(posterior.scales, raw), prior[raw.point]).T
    covariance = posterior.unit**2 * (prior - gain @ prior[raw.point])
    assert_allclose(posterior.mean(POINTS), centre + gain @ (raw.mean - centre), atol=1e-8)
    assert_allclose(posterior.predict(POINTS)[1], covariance.diagonal(), atol=1e-8)
    assert_allclose(posterior.covariance(POINTS), covariance, atol=1e-8)
    assert_allclose(posterior.covariance(POINTS, POINTS[7:12]), covariance[:, 7:12], atol=1e-8)


def test_the_gradient_is_that_of_the_cost():
    posterior = fit(rows()[1])
    anchors = Anchors(posterior.kernel, posterior.kernel.code(posterior.measured))
    problem = _Problem(anchors, posterior.likelihood.summary())
    logs = problem.center + np.random.default_rng(1).normal(0, 0.5, len(problem.center))
    costs = [
        [_Trial(problem, logs + side).cost for side in (step, -step)] for step in 1e-5 * np.eye(len(logs))
    ]
    assert_allclose(_Trial(problem, logs).slopes()[0], -np.diff(costs)[:, 0] / 2e-5, atol=1e-5)


def test_the_fit_finds_the_noise_and_the_factor_that_does_nothing():
    rng = np.random.default_rng(0)
    point = rng.integers(len(POINTS), size=200)
    posterior = fit(
        observed(point, np.array([0, 3, -2, 1])[POINTS[point, 0].astype(int)] + rng.normal(0, 0.5, 200))
    )
    assert np.sqrt(posterior.noise) == pytest.approx(0.5, rel=0.15)
    assert posterior.scales.decays[2] < posterior.scales.decays[1] / 10


def test_a_lone_result_far_from_its_neighbours_is_believed():
    space = as_space({"a": list("abcdefgh"), "b": list("abcdefgh"), "c": list("abcdef")})
    value = space.points[:, 0] + np.random.default_rng(0).normal(size=space.size)
    value[5] += 12
    assert fit(observed(np.arange(space.size), value, space=space), 1.0, space).mean(space.points[[5]]) > 10


def test_results_beyond_the_core_still_count_and_intervals_still_cover(monkeypatch):
    monkeypatch.setattr(process, "FIT_SIZE", 40)
    monkeypatch.setattr(process, "CORE_SIZES", (60, 60))
    space = as_space(dict.fromkeys("abc", tuple("uvwxyz")))
    truth, raw = rows(3000, 3, space)
    posterior = fit(raw, space=space)
    means, variances = posterior.predict(space.points)
    assert np.sqrt(variances.max()) < 0.3
    assert np.mean(np.abs(means - truth - 2) < 2 * np.sqrt(variances)) > 0.9
    assert np.linalg.eigvalsh(posterior.covariance(space.points)).min() > -1e-9


@pytest.mark.parametrize(("arms", "blocks"), [(7, 3), (3, 40)])
def test_fixed_blocks_are_weighted_least_squares_on_arms_and_blocks(arms, blocks):
    rng = np.random.default_rng(0)
    arm, block = np.nonzero(rng.random((arms, blocks)) < 0.9 + (np.arange(arms) == 0)[:, None])
    values, weights = rng.normal(arm + 50 * np.sin(block)), rng.uniform(0.1, 10, len(arm))
    blocked = BlockedMeans.of(observed(arm, values, block).cells(), values, weights)
    means, loadings = blocked.adjusted(1e12)

    matrix = np.hstack([np.eye(arms)[arm, 1:], np.eye(blocks)[block]])
    covariance = np.linalg.inv(matrix.T * weights @ matrix)
    fitted = covariance @ (matrix.T @ (weights * values))
    assert_allclose(means[1:] - means[0], fitted[: arms - 1], atol=1e-7)
    assert_allclose(blocked.residuals, values - matrix @ fitted, atol=1e-7)
    assert blocked.freedom == len(arm) - matrix.shape[1]
    variances = (
        1 / blocked.precision[1:] + 1 / blocked.precision[0] + ((loadings[1:] - loadings[0]) ** 2).sum(axis=1)
    )
    assert_allclose(variances, covariance.diagonal()[: arms - 1], rtol=2e-3)


@pytest.mark.parametrize("within", [0, 0.5, 1])
def test_the_risk_and_the_shares_match_plain_draws(within):
    raw, rng = rows(25, 1)[1], np.random.default_rng(0)
    posterior = fit(raw)
    draws = rng.multivariate_normal(posterior.mean(POINTS), posterior.covariance(POINTS), 60_000)
    field = Field(Shown.of(SPACE, raw), posterior, Goal(Measured()), 0)
    (race,) = Judgement.of(Scene([field], np.zeros(len(POINTS)), np.ones(len(POINTS)))).races
    risk = np.mean(draws.max(axis=1) - draws[:, race.leader] > within)
    assert 0.002 < risk < 0.9
    assert race.risk((race.leads + within) / race.spreads) == pytest.approx(risk, rel=0.12)
    shares = np.bincount(draws.argmax(axis=1), minlength=len(POINTS)) / len(draws)
    assert_allclose(race.chances_of_best(np.ones(len(POINTS)), rng), shares, atol=0.025)


@pytest.mark.parametrize("levels", [np.logspace(-6, 0, 31), np.linspace(-5, 1e9, 31), [0, 1, 2, 100]])
def test_numeric_levels_are_evenly_placed(levels):
    points = np.reshape(levels, (-1, 1)).astype(float)
    places = Kernel.of(points, [False]).code(points)[:, 0]
    assert_allclose(places, np.linspace(-0.5, 0.5, len(levels)), atol=1e-9)


def test_copies_of_a_descriptor_weigh_as_one_factor_and_names_as_none():
    columns = np.column_stack(
        [*[POINTS[:, 0]] * 20, POINTS[:, 2], np.ones(len(POINTS)), np.arange(len(POINTS))]
    )
    decays = Kernel.of(columns, [False] * 22 + [True]).decays
    assert len(decays) == 22  # the last is the lone number's, as a category
    assert decays[:20].sum() == pytest.approx(decays[20])


def test_categories_that_are_compared_directly_give_the_same_posterior(monkeypatch):
    _, results = rows(30)
    by_indicators = fit(results)
    monkeypatch.setattr("fewtrials.models.gp.kernel.MOST_INDICATORS", 3)
    directly = fit(results)
    assert_allclose(directly.scales.decays, by_indicators.scales.decays, rtol=1e-8)
    assert_allclose(directly.predict(POINTS), by_indicators.predict(POINTS), atol=1e-8)

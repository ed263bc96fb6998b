"""The pieces of a campaign's verdict, against plain draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_ndtr

import fewtrials as ft
from fewtrials.search.default.front import Boxes, best_trade_offs, undominated
from fewtrials.search.default.promise import Promise


def reading(study):
    with study._record.current() as ledger:
        return ledger.strategy.read(ledger.history)


@pytest.mark.parametrize("objectives", [1, 2, 3, 4])
def test_the_boxes_hold_what_the_front_does_not_dominate(objectives):
    rng = np.random.default_rng(objectives)
    corners, means = rng.normal(0.5, 1, (12, objectives)), rng.normal(size=(5, objectives))
    boxes = Boxes.beyond(corners, np.full(objectives, -np.inf))
    chances = np.exp(
        boxes.total([log_ndtr(m[:, None] - k) for m, k in zip(means.T, boxes.knots, strict=True)])
    )
    draws = means[:, None] + rng.normal(size=(20_000, objectives))
    escapes = ~(draws[:, :, None] <= corners).all(axis=3).any(axis=2)
    assert_allclose(chances, escapes.mean(axis=1), atol=0.01)


def test_the_front_has_just_the_rows_that_nothing_dominates():
    values = np.random.default_rng(0).integers(6, size=(60, 3)).astype(float)
    beaten = ((values[:, None] <= values).all(axis=2) & (values[:, None] < values).any(axis=2)).any(axis=1)
    assert sorted(map(tuple, values[undominated(values)])) == sorted({*map(tuple, values[~beaten])})


@pytest.mark.parametrize(("within", "leader"), [(1.0, 0), (0.1, 1)])
def test_a_leader_on_its_limit_gives_way_to_a_safe_one_that_is_nearly_as_good(within, leader):
    values, doubts = np.array([[5.0], [5.3]]), np.array([0, 8.0])
    assert best_trade_offs(values, doubts, np.array([within])).tolist() == [leader]


def test_a_mean_across_levels_is_the_mean_of_its_pairs():
    rng = np.random.default_rng(0)
    factors = {"a": list("pqr"), "x": [1, 2, 4], "site": list("uvwx"), "dose": [0, 1]}
    study = ft.Study(factors, maximize="y", across=["site", "dose"], block="day")
    rows = pd.DataFrame({name: rng.choice(levels, 40) for name, levels in factors.items()})
    study.add(rows.assign(y=rows.x + rng.normal(size=40), day=rng.integers(3, size=40)))
    (averaged,) = reading(study).beliefs
    variants = averaged.across.variants.points
    pairs, mean = averaged.across.crossed(variants), np.kron(np.eye(9), np.full(8, 1 / 8))
    # A measured pair's heavy tails move it a little, and the mean leaves those out.
    joint = averaged.pairs.covariance(pairs)
    assert_allclose(averaged.mean(variants), mean @ averaged.pairs.mean(pairs), atol=0.08)
    assert_allclose(averaged.covariance(variants), mean @ joint @ mean.T, atol=0.03)
    assert_allclose(averaged.predict(variants)[1], averaged.covariance(variants).diagonal())
    assert_allclose(averaged.with_pairs(variants, pairs), mean @ joint, atol=0.05)


def test_the_gain_towards_a_target_turns_back_past_it():
    study = ft.Study({"x": [0, 1, 2, 3, 4]}, target={"y": 5}, sigma=0)
    study.add({"x": [0, 4], "y": [0, 8]})
    scene = reading(study).scene
    field, draws = scene.objectives[0], np.random.default_rng(0).normal(size=(200_000, 1))
    values = scene.fields[0].mean[1:4] + draws * np.sqrt(scene.fields[0].variance[1:4])
    gains = np.exp(Promise.of(scene).at(scene.shown.points[1:4])) * field.posterior.unit
    assert_allclose(gains, np.maximum(3 - np.abs(values - 5), 0).mean(axis=0), rtol=0.02)

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from fewtrials import InputError, Range
from fewtrials.record.candidates import as_space, parse_factors, parse_mixture
from fewtrials.space.space import Space

TABLET = parse_factors(["api=5..20", "mcc=20..60", "lactose=20..60", "ccs=2..8", "mgst=0.5..2"])


def region(factors, *forbid, mixture=None):
    return replace(as_space(factors, ranges=True, mixture=mixture), forbid=forbid)


def cube(count):
    return {f"x{i}": Range(0, 1) for i in range(count)}


def printed(space, points):
    return [[Fraction(str(level)) for level in space.describe(point).values()] for point in points]


@pytest.mark.parametrize(
    ("given", "first", "count"),
    [
        (Range(40, 120), (40, 41, 42), 81),
        (Range(150, 200), (150, 150.5, 151), 101),
        (Range(0.123, 1.123), (0.123, 0.13, 0.14), 103),
        (Range(1, 11, step=3), (1, 4, 7), 4),
        (Range(0.1, 10, log=True), (0.1, 0.11, 0.12), 91),
        (Range(10**9, 10**9 + 1), (10**9, 1000000000.01, 1000000000.02), 101),
    ],
)
def test_a_range_is_planned_in_round_steps(given, first, count):
    assert (repr(given.levels[:3]), len(given.levels)) == (repr(first), count)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Range(2, 1), "low to high"),
        (lambda: Range(0, np.inf), "finite"),
        (lambda: Range(0, 1, step=2), "step"),
        (lambda: parse_factors(["dose=0..1:log"]), "dose.*above 0"),
        (lambda: parse_mixture("a+b"), "not a mixture"),
        (lambda: region(TABLET, mixture=(["api", "mcc"], 100)), "at most 80"),
        (lambda: region(TABLET, mixture=(["api", "mc"], 50)), "nearest is 'mcc'"),
        (lambda: region(TABLET, mixture=["api", "mcc"]), "names and a total"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_method_that_needs_a_list_gets_the_coarse_grid():
    texts = ["a=0..1", "b=0.1..10:log", "c=x,y", "d=0..1:4"]
    space = as_space(parse_factors(texts))
    assert not space.has_ranges
    assert space.factors[1].levels[::5] == (0.1, 1, 10)
    blends = as_space(TABLET, mixture=(list(TABLET), 100))
    assert {sum(row) for row in printed(blends, blends.candidates[::20])} == {100}
    assert min(len(factor.levels) for factor in blends.factors) >= 5


def test_blends_sum_to_the_total_as_printed():
    space = region(TABLET, "api + ccs > 20", mixture=(list(TABLET), 100))
    drawn = space.draw(100, np.random.default_rng(0))
    rows = printed(space, np.vstack([drawn, space.neighbours(drawn[0])[::10]]))
    assert {sum(row) for row in rows} == {100}
    assert max(row[0] + row[3] for row in rows) <= 20
    assert len(rows) > 130


@pytest.mark.parametrize(
    ("space", "mean"),
    [
        (region(cube(8), mixture=(list(cube(8)), 1)), 1 / 8),
        (region(cube(12), " + ".join(cube(12)) + " > 2"), 0.152),  # one part in 100,000 of the cube
        (region(cube(6), "not 0.9 <= x0 <= 1 or abs(x1 - x0) > 0.01", "x2 + x3 + x4 + x5 != 3.8"), 0.95),
    ],
)
def test_draws_fill_a_thin_region_evenly(space, mean):
    points = space.draw(2000, np.random.default_rng(0))
    assert space.allows(points).all()
    assert len(np.unique(points, axis=0)) > 1500
    assert points.mean(axis=0) == pytest.approx(mean, abs=0.02)


def test_neighbours_slide_along_a_boundary():
    space = region({"a": Range(0, 100), "b": Range(0, 100)}, "a + 2*b != 100")
    assert [48, 26] in space.neighbours(np.array([50.0, 25.0])).tolist()
    assert len(region({f"x{i}": [0, 1, 2] for i in range(40)}).neighbours(np.zeros(40))) == 80


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (region(cube(3), "x0 > 0.5", "x1 >= 0"), "'x1 >= 0' forbids"),
        (region(cube(3), "x0 > 0.4", "x0 < 0.6"), "together"),
        (region({"a": [1, 2], "b": [2, 4]}, mixture=(["a", "b"], 4.5)), "sum to exactly 4.5"),
    ],
)
def test_an_empty_region_is_refused_with_its_cause(space, message):
    with pytest.raises(InputError, match=message):
        space.draw(1, np.random.default_rng(0))


def test_ranges_and_mixtures_survive_json():
    space = region({**TABLET, "dose": Range(1, 99, step=2, log=True)}, mixture=(list(TABLET), 100))
    again = Space.from_json(json.loads(json.dumps(space.to_json())))
    assert (again.factors, again.mixture.names, again.mixture.total) == (space.factors, list(TABLET), 100)
    assert again.allows(np.array([[10.123, 40, 43.877, 5, 1, dose] for dose in (3, 4)])).tolist() == [1, 0]

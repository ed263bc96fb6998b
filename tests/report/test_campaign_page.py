import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from fewtrials import Range, Study
from fewtrials.report.predictions import rounded
from tests.report.test_html import page_of, texts

FACTORS = {"base": ["p", "q"], "temp": Range(0, 100), "time": Range(0, 10)}
PRICES = pd.DataFrame({"base": ["p", "q"], "price": [1, 4]})
RUNS = pd.DataFrame(product("pq", [0, 25, 45, 75, 100], [0, 4, 10]), columns=list(FACTORS))
RUNS["y"] = RUNS.temp + RUNS.time + 5 * (RUNS.base == "q") + np.random.default_rng(0).normal(0, 0.1, 30)
RUNS["z"] = RUNS.temp / 10 + np.random.default_rng(1).normal(0, 0.01, 30)


def campaign(runs=RUNS, factors=FACTORS, **settings):
    study = Study(factors, seed=0, **settings)
    if len(runs):
        study.add(runs)
    return study


def place(element, name):
    return float(element[name].removesuffix("%"))


def covers(path, x, y):
    rings = (np.array(re.findall(r"([\d.]+),([\d.]+)", ring), float) for ring in path["d"].split("Z")[:-1])
    return sum(Path(ring).contains_point((x, y)) for ring in rings) % 2 == 1


def test_the_front_is_plotted_where_it_lies_and_each_step_is_priced(tmp_path):
    study = campaign(maximize="y", minimize="z", require="z <= 8")
    page, front = page_of(study, tmp_path), study.best().front
    assert "highest y and lowest z, with z <= 8 · among all allowed settings" in texts(page, ".context")[0]
    dots = page.select("#front .member circle, #front .leader circle")[::-1]
    line = np.polyfit(front.z, [place(dot, "cx") for dot in dots], 1)
    assert place(page.select_one("#front line.limit"), "x1") == pytest.approx(np.polyval(line, 8), abs=0.1)
    assert np.corrcoef(front.y, [place(dot, "cy") for dot in dots])[0, 1] < -0.9999
    assert len(page.select("#front g.misses")) == 6
    costs = [float(re.match(r"↓ ([\d.]+) less y, for", text)[1]) for text in texts(page, ".step")]
    assert costs == pytest.approx(-np.diff(front.y), abs=0.02)
    assert re.fullmatch(r"z 7\.\d+ feasible over 99%", texts(page, ".leader .others")[0])


def test_contours_mark_what_misses_a_limit_or_is_forbidden(tmp_path):
    options = {"require": "z <= 5", "forbid": "time + price > 9", "describe": {"base": PRICES}}
    page = page_of(campaign(maximize="y", **options), tmp_path)
    assert texts(page, "#contours h4") == ["y", "z"]
    for chart in page.select(".contour"):
        missed, forbidden = chart.select_one(".missed"), chart.select_one(".forbidden")
        assert [covers(missed, x, 75) for x in (47, 53)] == [False, True]
        assert [covers(forbidden, 50, y) for y in (46, 54)] == [True, False]
        assert place(chart.select_one(".leader"), "cx") == 45


def test_one_numeric_factor_has_a_curve_and_a_mixture_a_triangle(tmp_path):
    runs = pd.DataFrame([(a, b, 10 - a - b, t) for a in (0, 2, 5) for b in (0, 3, 5) for t in (0, 4, 9)])
    runs.columns, parts = list("abct"), dict.fromkeys("abc", Range(0, 10))
    runs["y"] = runs.a - runs.b + runs.t
    page = page_of(
        campaign(runs, parts | {"t": Range(0, 9)}, mixture=(list("abc"), 10), maximize="y"), tmp_path
    )
    leader = page.select_one(".ternary .leader")
    assert (place(leader, "cx"), place(leader, "cy")) == (25, 50)
    heights = [float(x.split(",")[1]) for x in page.select_one("#contours polyline")["points"].split()]
    assert heights[0] > heights[100] > heights[-1]


def test_the_model_check_does_not_flatter_a_model_of_noise(tmp_path):
    runs = pd.DataFrame({"a": [f"v{n}" for n in range(30)], "y": np.random.default_rng(0).normal(50, 5, 30)})
    page = page_of(campaign(runs, {"a": list(runs.a)}, minimize="y", sigma=0), tmp_path)
    figures = [re.findall(r"ed ([\d.]+)", text) for text in texts(page, "#model circle title")]
    observed, predicted = np.array(figures, float).T
    assert sorted(observed) == pytest.approx(sorted(runs.y), abs=0.01)
    assert np.corrcoef(observed, predicted)[0, 1] < 0
    assert predicted == pytest.approx(runs.y.mean(), abs=1)


@pytest.mark.parametrize("size", [8, 60])
def test_each_leader_is_shown_on_each_level(tmp_path, size):
    levels = [f"<b>{n}" for n in range(size)]
    rows = [(a, level, n + 20 * (a == "q")) for a in "pq" for n, level in enumerate(levels)]
    runs = pd.DataFrame(rows, columns=["a", "s", "y"])
    page = page_of(
        campaign(runs, {"a": ["p", "q"], "s": levels}, minimize="y", across="s", sigma=0), tmp_path
    )
    assert texts(page, ".names li") == ["a=p", "a=q"]
    assert texts(page, ".heat td:first-child")[:: size - 1 if size == 8 else 12] == [levels[0], levels[-1]]
    assert list(map(float, texts(page, ".cell b")[-2:])) == pytest.approx([size - 1, size + 19], abs=0.01)
    assert len(page.select("#levels polyline")) == (0 if size == 8 else 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"maximize": "y", "minimize": ["z", "price"], "describe": {"base": PRICES}},
        {"minimize": "price", "require": ["y >= 500", "z <= 5"], "describe": {"base": PRICES}},
        {"target": {"y": 40}, "require": "1 <= z <= 5", "across": "base"},
    ],
)
@pytest.mark.parametrize(
    "runs",
    [RUNS[:0], RUNS[:1], RUNS[::4].assign(y=None), RUNS[::4].assign(z=None), RUNS[::4].assign(y=1, z=1)],
)
def test_a_campaign_with_next_to_no_results(tmp_path, settings, runs):
    study = campaign(runs, **settings)
    assert texts(page_of(study, tmp_path), "h1") == [study.best().sentences[0]]


def test_a_factor_added_on_the_way(tmp_path):
    study = campaign(RUNS[::3], maximize="y", minimize="z")
    study.change(add={"stir": [1, 2, 3]}, was={"stir": 1})
    study.add(RUNS[1::3].assign(stir=3))
    assert ["stir" in text for text in texts(page_of(study, tmp_path), "#progress .wraps")] == [False, True]


def test_a_blank_level_is_left_out(tmp_path):
    runs = pd.DataFrame({"m": ["heat", "heat", "uv"], "time": [1, 2, None], "y": [1, 2, 9]})
    page = page_of(campaign(runs, runs[["m", "time"]], maximize="y"), tmp_path)
    assert texts(page, ".leader .variant") == ["m uv"]


def test_the_command_prints_a_front_and_rounds_predictions(run):
    RUNS.to_csv("runs.csv", index=False)
    run("init a.study base=p,q temp=0..100 time=0..10 --maximize y --minimize z")
    run("add a.study runs.csv")
    lines = run("best a.study --top 2").out.split("\n\n")[1].splitlines()
    assert lines[-4].split() == ["y", "z", "base", "temp", "time", "runs", "step"]
    assert re.search(r"1\d\d\.\d+ less y, for 10\.\d+ less z", lines[-2])
    assert not re.search(r"\.\d{5}", run("predict a.study base=p temp=33 time=3").out)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ([61.2345, 58.1111, 64.3579], [61.2, 58.1, 64.4]),
        ([123456.0, 118000.1, 128912.0], [123500, 118000, 128900]),
        ([1234.5678] * 3, [1234.5678] * 3),
        ([1.23456, -np.inf, np.inf], [1.23, -np.inf, np.inf]),
    ],
)
def test_a_prediction_keeps_the_digits_that_its_interval_supports(given, shown):
    columns = rounded({"t": [0.123456]} | {name: [x] for name, x in zip("abc", given, strict=True)}, 1)
    assert [column[0] for column in columns.values()] == [0.123456, *shown]

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup

from fewtrials import Study, write_report
from fewtrials.report import study_page as html
from fewtrials.report.axis import Axis


def page_of(study, folder):
    write_report(study, folder / "report.html")
    text = (folder / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"\b(nan|inf|None)\b", text)
    return BeautifulSoup(text, "html.parser")


def texts(page, selector):
    return [" ".join(element.get_text().split()) for element in page.select(selector)]


def measured(levels, means, **settings):
    study = Study({"a": levels, "t": [6, 0.5]}, seed=0, **settings)
    rng = np.random.default_rng(0)
    for _ in range(2):
        rows = [
            (level, t, mean + rng.normal(0, 0.1))
            for level, mean in zip(levels, means, strict=True)
            for t in (6, 0.5)
        ]
        study.add(dict(zip(("a", "t", "y"), zip(*rows, strict=True), strict=True)))
    return study


def test_the_page_says_what_the_verdict_says_in_order(tmp_path):
    study = measured(["x", "y", "z"], [5, 1, 9], minimize="y")
    page, verdict = page_of(study, tmp_path), study.best()
    assert texts(page, "header h1, header h1 ~ p, header details p") == list(verdict.sentences)
    assert [section["id"] for section in page.select("section")] == [
        "leaders",
        "effects",
        "progress",
        "model",
        "runs",
    ]
    assert texts(page, ".leader .variant") == [f"a y t {verdict.leader['t']}"]
    assert float(texts(page, ".leader .figure b")[0]) == pytest.approx(verdict.estimate, abs=0.01)
    assert [cells[0] for cells in map(str.split, texts(page, "#progress td:nth-child(2)"))] == ["6", "12"]
    assert texts(page, "#runs td:nth-child(3)") == ["6", "0.5"] * 6


def test_marks_lie_where_their_numbers_say(tmp_path):
    page = page_of(measured(["x", "y", "z"], [5, 1, 9], minimize="y"), tmp_path)
    ticks = [(float(tick.get_text()), float(tick["x"][:-1])) for tick in page.select(".axis text")]
    line = np.polyfit(*zip(*ticks, strict=True), 1)
    estimates = list(map(float, texts(page, ".figure b")))
    places = [float(dot["cx"][:-1]) for dot in page.select(".leaders circle")]
    assert places == pytest.approx(np.polyval(line, estimates), abs=0.2)
    effect = page.select_one(".effect")
    assert texts(effect, ".level") == ["y", "x", "z"]
    assert [bar["class"] for bar in effect.select("rect")][::2] == [["good"], ["bad"]]


def test_users_text_stays_text_and_nothing_is_fetched(tmp_path):
    labels = ["<script>alert(1)</script>", '"><img src=x>', "{{ 7*7 }}"]
    page = page_of(measured(labels, [1, 2, 3], maximize="y"), tmp_path)
    assert set(texts(page, "#runs td:nth-child(2)")) == set(labels)
    assert not page.select("script, [src], [href]")


def test_an_empty_study(tmp_path):
    page = page_of(Study({"a": ["x", "y"]}, maximize="y"), tmp_path)
    assert texts(page, "h1")[0].startswith("Not settled")
    assert not page.select("svg")


@pytest.mark.parametrize("model", ["auto", "main", "independent"])
@pytest.mark.parametrize("outcomes", [[0], [3, 3], [1e90, -1e90], [1e-12, 2e-12]])
def test_a_study_with_next_to_no_results(tmp_path, model, outcomes):
    study = Study({"a": ["x", "y", "z"]}, maximize="y", model=model)
    study.add({"a": ["x", "y"][: len(outcomes)], "y": outcomes})
    assert list(map(float, texts(page_of(study, tmp_path), "#runs td:nth-child(3)"))) == outcomes


@pytest.mark.parametrize("model", ["auto", "independent"])
def test_a_rate_is_shown_in_percent(tmp_path, model):
    study = Study({"page": ["A", "B"]}, rate=("orders", "visitors"), model=model)
    study.add({"page": ["A", "B"], "orders": [100, 500], "visitors": [10_000, 10_000]})
    page = page_of(study, tmp_path)
    assert re.fullmatch(r"5\.0+% of 10,000", texts(page, ".leader .evidence small")[0])
    assert all(tick.endswith("%") for tick in texts(page, ".axis text"))


def test_a_large_study_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(html, "MOST_RUNS", 50)
    page = page_of(measured([f"L{n}" for n in range(20)], range(20), maximize="y"), tmp_path)
    assert texts(page, ".gap") == ["8 more levels between"]
    assert (len(page.select(".leaders circle")), len(page.select("#runs td:first-child"))) == (10, 50)
    assert "The last 50 of 80 rows" in texts(page, "#runs .note")[0]


@pytest.mark.parametrize("values", [[0, 1], [1e9, 1e9 + 1], [-3e-9, 2e-9], [5, 5], [0], [0, 2e6], [np.nan]])
def test_an_axis_has_distinct_ticks_in_order(values):
    places, labels = zip(*Axis.around(values).ticks(), strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= 7
    assert all(0 <= before < after <= 100 for before, after in pairwise(places))


def test_the_command_replaces_its_earlier_page(run):
    run("init a.study a=x,y --maximize y")
    run("report a.study -o a.html")
    run("next a.study -n 3")
    run("report a.study -o a.html")
    assert "3 pending" in Path("a.html").read_text(encoding="utf-8")

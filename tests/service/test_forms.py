"""What the forms read and show, with the views called in this process."""

import asyncio
import html
import json
import re
import time
from inspect import signature
from pathlib import Path

import pytest

import fewtrials as ft
from fewtrials.service import folder
from fewtrials.service.jobs import Jobs
from fewtrials.service.pages.changing import settings
from fewtrials.service.pages.one_off import design, fit
from fewtrials.service.pages.results import results
from fewtrials.service.pages.starting import KINDS, new_study
from fewtrials.service.pages.visit import Visit
from fewtrials.service.refusals import RequestError
from fewtrials.tables.reading import Upload

RUNS = {"kind": "runs", "name": "s", "factor": "x", "values": "1, 2", "outcome": "y", "aim": "maximize"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder._kept.cache_clear()


def send(view, status=None, posted=True, **form):
    files = {name: Upload("t.csv", one) for name, one in form.items() if isinstance(one, bytes)}
    fields = {
        name: one if isinstance(one, list) else [one] for name, one in form.items() if name not in files
    }
    reply = view(Visit("s", posted, fields=fields, files=files))
    assert status in (None, reply.status_code), re.findall(
        r'role="alert".*?</p>', reply.content.decode(), re.S
    )
    return reply.content.decode()


def look(view, **query):
    return send(view, 200, posted=False, **query)


def hidden(page, name):
    return list(map(html.unescape, re.findall(f'name="{name}" value="(.*?)"', page, re.S)))


def shown_rows(page):
    rows = re.findall("<tr.*?</tr>", page.partition("excerpt")[2], re.S)
    return [re.findall("<td.*?>(.*?)</td>", row)[1:] for row in rows[1:]]


def test_the_forms_offer_every_option_under_its_own_name():
    def lacking(call, *pages):
        text = re.sub("<p.*?</p>", "", " ".join(pages), flags=re.S)
        offered = re.findall(r'(?:name="(?:add_)?|class="option">|\()(\w+)', text)
        return set(signature(call).parameters) - set(offered) - {"self"}

    assert lacking(ft.Study, *(look(new_study, kind=kind) for kind in KINDS)) == {"path"}
    assert lacking(ft.design, look(design)) == set()
    assert lacking(ft.fit, send(fit, pasted="x,y\n1,2")) == {"table"}
    blend = {name: ft.Range(0, 1) for name in "abc"}
    ft.Study(blend, maximize="y", mixture=(list("abc"), 1), block="day", path="s.study")
    assert lacking(ft.Study.change, look(settings)) == {"split"}  # which only a study of traffic has


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        (
            {"outcome": ["y", "z"], "aim": ["maximize", "minimize"], "sigma": "z = 0.5"}
            | {"bounds": "y = -5 to 100, z = 0..9", "ideal": "y = 90", "confidence": "0.9"},
            {"sigma": {"z": 0.5}, "bounds": {"y": (-5, 100), "z": (0, 9)}, "confidence": 0.9},
        ),
        ({"model": "auto", "formula": "x", "sigma": "0,5"}, {"model": "x", "sigma": 0.5}),
        (
            {"kind": "visitors", "shape": "counts", "count": "n", "aim": "minimize", "control": "1"}
            | {"require": "wait <= 200", "guardrail_sd": "wait = spread", "sd": "hidden"},
            {"rate": ("y", "n"), "minimize": ("y",), "sd": {"wait": "spread"}},
        ),
    ],
)
def test_the_rarer_options_reach_the_study(form, expected):
    send(new_study, 303, **RUNS | form)
    held = ft.Study.open("s.study").settings
    assert {name: getattr(held, name) for name in expected} == expected
    assert "[" not in look(settings).partition('"definition"')[2].partition("</ul>")[0]


def test_a_range_may_be_typed_as_it_is_printed_and_a_share_is_no_margin():
    assert 'id="within0" aria-invalid' in send(new_study, 422, **RUNS, within="3%")
    send(new_study, 303, **RUNS | {"values": "40 to 120, in steps of 5"})
    assert "x: 40 to 120, in steps of 5" in repr(ft.Study.open("s.study"))


def test_the_folder_has_every_study_that_the_command_can_make():
    for name in ("a.study", "a", "lab.db", "Yield (50%).study"):
        ft.Study({"x": [1, 2]}, maximize=name, path=name)
    Path("results.csv").write_text("x,y\n")
    files = folder.study_files()
    assert sorted(files) == ["Yield (50%)", "a", "a (no ending)", "lab.db"]
    assert all(folder.open_study(name).settings.maximize == (path.name,) for name, path in files.items())
    assert folder.open_study("a.study").path == Path("a.study")
    for name in ("A", "a.study", "LAB.db"):
        assert "already" in send(new_study, 422, **RUNS | {"name": name})
    for name in ("उपज №2 (new)", "b.study"):
        send(new_study, 303, **RUNS | {"name": name})
    assert set(folder.study_files()) - set(files) == {"उपज №2 (new)", "b"}


def test_a_stale_page_undoes_no_colleagues_change():
    study = ft.Study({"x": [1, 2, 3]}, maximize="y", require="z <= 2", path="s.study")
    page = look(settings)
    old = {f"shown_{name}": hidden(page, f"shown_{name}") for name in ("require", "forbid", "model", "goal")}
    study.change(forbid="x > 2", goal="earn")
    send(settings, 303, action="conditions", require="z <= 3", forbid="", **old)
    send(settings, 303, action="method", model="auto", goal="best", **old)
    held = study.settings
    assert (held.require, held.forbid, held.goal) == (("z <= 3",), ("x > 2",), "earn")
    page = send(settings, 422, action="conditions", require="z <= 2", forbid="x < 2", **old)
    assert (hidden(page, "shown_forbid"), study.settings) == (["x > 2"], held)
    assert "z &lt;= 3</textarea>" in page


def test_only_a_study_with_no_runs_is_discarded():
    study = ft.Study({"x": [1, 2]}, maximize="y", path="s.study")
    form = {"action": "discard", "seed": hidden(look(settings), "seed")}
    send(settings, 422, **form | {"seed": "that of an earlier namesake"})
    study.next(1)
    send(settings, 422, **form)
    study.cancel()
    send(settings, 303, **form)
    assert (folder.study_files(), len(list(folder.DISCARDED.glob("*/s.study")))) == ({}, 1)


def test_every_mistyped_row_is_marked_at_once():
    ft.Study({"x": [1, 2]}, maximize="y", path="s.study").next(5)
    cells = hidden(page := look(results), "cell")
    cells[2::3] = "4O", "", "5", "7l", "60%"
    page = send(results, 422, column=hidden(page, "column"), cell=cells)
    assert re.findall(r'aria-label="y of run (\d)"[^>]*aria-invalid', page) == ["1", "4", "5"]


def test_the_preview_shows_what_was_read():
    ft.Study({"x": ["щи", "дичь"]}, maximize=["y", "z"], path="s.study")
    file = "x;y;zed;secret\nщи;1,234;1;a\nдичь;<0,5;2;b".encode("cp1251")
    page = send(results, 200, column="run", file=file, encoding="cp1251", ignore="secret")
    assert shown_rows(page) == [["щи", "1.234", "1"], ["дичь", "&lt;0.5", "2"]]
    assert "no column z," in page


def test_counts_are_previewed_as_counts_and_totals_stay_totals():
    study = ft.Study({"page": ["a", "b"]}, rate=("y", "n"), block="day", path="s.study")
    ticked = 'name="cumulative" value="yes" checked'
    assert ticked not in look(results)
    page = send(results, 200, column=["page", "day", "y", "n"], cell=["a", "1", "12", "1,234"])
    assert shown_rows(page)[0][2:] == ["12", "1234"]
    study.add({"page": ["a", "b"], "day": [1, 1], "y": [1, 2], "n": [50, 50]}, cumulative=True)
    assert ticked in look(results)


def test_columns_are_left_out_one_after_another():
    ft.Study({"x": [1, 2]}, maximize=["y", "cost", "time"], path="s.study")
    form = {"column": "run", "pasted": "x,y,cost (EUR),time (h)\n1,2,3,4"}
    for _ in range(2):
        (form["choice"],) = hidden(send(results, 422, **form), "choice")
    assert json.loads(form["choice"]) == {"ignore": ["cost (EUR)", "time (h)"]}
    send(results, 200, **form)


def test_any_of_many_runs_can_be_typed():
    ft.Study({"x": [1, 2]}, maximize="y", path="s.study").next(600)
    assert hidden(look(results, run="550"), "cell")[::3] == list(map(str, range(550, 601)))


def test_runs_already_made_are_judged_with_no_factors_listed():
    have = b"a,b,y\n0,0,1\n0,1,2\n1,0,3\n1,1,5\n0,0,2"
    assert "Power" in send(design, 200, have=have, n="0", outcome="y", factor="", values="")


def test_one_slow_study_leaves_a_process_to_the_others_and_none_outlives_the_server(tmp_path):
    jobs = Jobs(tmp_path)

    async def reload_thrice():
        slow = [asyncio.create_task(jobs.run("slow", time.sleep, 600)) for _ in range(3)]
        await asyncio.sleep(0)
        try:
            assert await asyncio.wait_for(jobs.run("other", abs, -1), 60) == 1
        finally:
            slow[-1].cancel()
            jobs.close()
        return await asyncio.gather(*slow[:-1], return_exceptions=True)

    assert [type(outcome) for outcome in asyncio.run(reload_thrice())] == [RequestError] * 2
    with pytest.raises(RequestError, match="stopping"):
        jobs._run(time.sleep, (600,))

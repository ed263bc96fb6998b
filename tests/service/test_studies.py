"""The routes under /v1/studies, the forms' rarer fields, and the processes that serve both."""

import base64
import html
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from inspect import signature

import psutil
import pytest

import fewtrials as ft
from benchmarks.service_harness import TOKEN, Server
from benchmarks.service_kills import wait_until
from fewtrials.remedies import Remedy
from fewtrials.service import jobs, study_schemas
from fewtrials.service.hosts import Hosts
from fewtrials.service.pages import listing
from fewtrials.service.pages.places import PLACES
from fewtrials.service.pages.visit import Visit
from fewtrials.service.sessions import SESSION_SECONDS, Sessions

SCREEN = {"candidates": {"ligand": ["a", "b"], "temp": {"low": 40, "high": 120}}, "maximize": "yield"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(folder := tmp_path_factory.mktemp("served")) as server:
        server.folder = folder
        yield server


@pytest.fixture
def call(server):
    def call(method, path, body=None, status=200, key=None):
        headers = {"Idempotency-Key": key} if key else {}
        reply = server.client.request(method, f"/v1/studies{path}", json=body, headers=headers)
        assert reply.status_code == status, reply.text
        return reply.json()

    return call


def test_the_verbs_give_what_the_library_gives(server, call):
    call("POST", "", SCREEN | {"name": "s", "within": 2, "seed": 1})
    twin = ft.Study({"ligand": ["a", "b"], "temp": ft.Range(40, 120)}, maximize="yield", within=2, seed=1)
    runs = call("POST", "/s/next", {"n": 6})
    assert [run["temp"] for run in runs] == twin.next_columns(6)["temp"]
    results = [run | {"yield": run["temp"] / 2 + run["run"] % 2} for run in runs[:5]]
    assert "Would add 5" in call("POST", "/s/results", {"results": results, "dry_run": True})["message"]
    assert call("POST", "/s/results", results)["message"] == twin.add(results).message
    assert call("GET", "/s/pending") == runs[5:]
    assert call("POST", "/s/cancel")["message"] == twin.cancel().message
    assert call("GET", "/s/best")["sentences"] == list(twin.best().sentences)
    assert call("GET", "/s/progress")[-1]["observations"] == 5
    (predicted,) = call("POST", "/s/predict", {"table": {"ligand": "a", "temp": 75}})
    assert predicted["estimate"] == pytest.approx(twin.predict({"ligand": "a", "temp": 75})["estimate"][0])
    call("POST", "/s/change", {"add": {"ligand": ["c"]}, "within": 3})
    assert call("GET", "/s")["settings"]["within"] == 3
    assert not call("POST", "/s/results", call("GET", "/s/export"))["changes"]
    sheet = server.client.get("/v1/studies/s/export?format=xlsx")
    headers = {"Content-Type": sheet.headers["content-type"]}
    reply = server.client.post("/v1/studies/s/results?only_new=true", content=sheet.content, headers=headers)
    assert "5 already counted" in reply.json()["message"]
    refusal = call("POST", "/s/results", [results[0], results[1] | {"yield": -1}], 422)
    assert (refusal["row"], refusal["choices"]) == (1, [{"correct": True}])
    assert "Model check" in server.client.get("/v1/studies/s/report").text
    assert "s" in call("GET", "")
    schema = server.client.get("/openapi.json")
    assert "only_new" in str(schema.json()["paths"]["/v1/studies/{name}/results"])
    assert "#/$defs" not in schema.text


def test_the_bodies_have_the_librarys_options():
    for body, call, only_of_files in [
        (study_schemas.DefinitionBody, ft.Study, {"path", "encoding"}),
        (study_schemas.ChangeBody, ft.Study.change, {"encoding"}),
        (study_schemas.NextBody, ft.Study.next, set()),
        (study_schemas.ResultsBody, ft.Study.add, set()),
    ]:
        assert set(body.model_fields) == set(signature(call).parameters) - {"self", "key"} - only_of_files


def test_a_key_holds_across_processes_and_a_replaced_file_is_read_afresh(server, call):
    assert call("PUT", "/k", SCREEN, key="1") == call("PUT", "/k", SCREEN, key="1")
    call("PUT", "/k", SCREEN, 409, key="2")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: call("POST", "/k/next", {"n": 3}, key="1"), range(2))
    assert first == second == call("GET", "/k/pending")
    assert len(call("POST", "/k/next", {"n": 2}, key="1")) == 2
    (server.folder / "k.study").unlink()
    call("GET", "/k", status=404)
    ft.Study({"x": [1, 2]}, minimize="cost", path=server.folder / "k.study")
    assert call("GET", "/k/pending") == []


def test_no_text_is_taken_for_a_path(server, call, tmp_path):
    (table := tmp_path / "t.csv").write_text("ligand,temp,yield\na,60,1\nb,60,2\n")
    call("PUT", "/p", SCREEN)
    for path, body in [
        ("", SCREEN | {"name": "q", "candidates": str(table)}),
        ("", SCREEN | {"name": "q", "describe": {"ligand": str(table)}}),
        ("", SCREEN | {"name": "q", "path": str(tmp_path / "q.study")}),
        *(("", SCREEN | {"name": name}) for name in (str(tmp_path / "q"), "../q", "~/q", "..", "q\n", "")),
        ("/p/results", {"results": str(table)}),
        ("/p/results", str(table)),
        ("/p/predict", {"table": str(table)}),
        *(("/p/change", {name: str(table)}) for name in ("add", "retire")),
        ("/p/change", {"describe": {"ligand": str(table)}}),
    ]:
        assert str(server.folder) not in call("POST", path, body, 422)["detail"]
    assert (os.listdir(tmp_path), call("GET", "/p/export")) == (["t.csv"], [])


def kept(field, text):
    return {f"{field}.name": "t.csv", f"{field}.kept": base64.b64encode(text.encode()).decode()}


PAGES = {
    "kind": "visitors",
    "factor": "page",
    "values": "old, new",
    "control": "old",
    "outcome": "y",
    "count": "n",
}
BLEND = {
    "kind": "runs",
    "factor": ["a", "b", "c"],
    "values": ["0-100", "0 to 100", "0..100"],
    "mixture": "a+b+c=100",
}


@pytest.mark.parametrize(
    ("form", "settings", "results"),
    [
        (
            BLEND
            | {
                "outcome": ["v", "cost"],
                "aim": ["target", "minimize"],
                "value": "120",
                "within": ["5", "1"],
                "sigma": "2",
            },
            {"target": {"v": 120}, "within": {"v": 5, "cost": 1}},
            "a,b,c,v,cost\n20,30,50,110,3\n50,30,20,130,2",
        ),
        (
            {
                "kind": "runs",
                "outcome": "y",
                "aim": "maximize",
                "across": "site",
                "block": "day",
                "confidence": "90%",
            }
            | kept("candidates", "m,site\np,A\np,B\nq,A\nq,B"),
            {"across": ("site",), "confidence": 0.9},
            "m,site,day,y\np,A,1,3\nq,A,1,4\nq,B,1,5",
        ),
        (
            PAGES | {"shape": "converted", "unit": "id", "split": "old = 90%, new = 10%"},
            {"rate": ("y",), "split": {"old": 90, "new": 10}, "count": None},
            "id,page,y\nu1,old,0\nu2,new,1",
        ),
        (
            PAGES | {"shape": "means", "aim": "minimize", "unit": "hidden", "within": "2", "sd": "sd"},
            {"minimize": ("y",), "sd": "sd", "unit": None, "within": 2},
            "page,y,sd,n\nold,5,2,100\nnew,4,2,100",
        ),
        (
            {
                "kind": "examples",
                "factor": "prompt",
                "values": "a, b",
                "examples": "30",
                "outcome": "y",
                "bounds": "0 to 5",
            },
            {"across": ("example",), "model": "independent", "bounds": (0, 5)},
            "prompt,example,y\na,30,4\nb,30,2",
        ),
    ],
)
def test_each_kind_of_study_is_started_and_has_every_page(server, form, settings, results):
    name = f"kind{len(os.listdir(server.folder))}"
    for _ in range(2):
        assert server.client.post("/new", data=form | {"name": name, "nonce": "n"}).status_code == 303
    study = ft.Study.open(server.folder / f"{name}.study")
    assert {name: getattr(study.settings, name) for name in settings} == settings

    def look():
        for tab in ("", "/batch", "/results", "/runs", "/predict", "/settings", "/sheet?format=csv"):
            assert server.client.get(f"/studies/{name}{tab}").status_code == 200, tab

    look()
    assert server.client.post(f"/studies/{name}/batch", data={"n": "4"}).status_code == 303
    look()
    form = {"column": "run", "pasted": results, "action": "add"}
    seen = re.search(
        r'name="seen" value="(.*?)"', server.client.post(f"/studies/{name}/results", data=form).text
    )
    server.client.post(f"/studies/{name}/results", data=form | {"seen": html.unescape(seen[1])})
    assert study.best().observations >= 2
    look()


@pytest.mark.parametrize(
    "values", ["0,5; 1,0", "0,5, 1,5", "0,5 to 2", "40 C to 120 C", "40-120 °C", "1,000 to 2,000", "10 20 30"]
)
def test_values_that_could_be_misread_are_refused(server, values):
    form = {"kind": "runs", "name": "v", "factor": "x", "values": values, "outcome": "y", "aim": "maximize"}
    assert re.search(r'id="values0" aria-invalid', server.client.post("/new", data=form).text)


def test_work_that_hangs_or_is_killed_leaves_the_bandits_and_the_server_be(server, call):
    server.client.put("/v1/bandits/b", json={"arms": ["x", "y"]})
    call("PUT", "/h", SCREEN)
    workers = [child for child in server.processes()[1:] if "spawn_main" in " ".join(child.cmdline())]
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)
    wait_until(lambda: all(worker.status() == psutil.STATUS_STOPPED for worker in workers))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(call, "POST", "/h/next", {"n": 2}, 503)
        for _ in range(100):
            assert server.client.post("/v1/bandits/b/choose").is_success
        assert not waiting.done()
        for worker in workers:
            worker.kill()
        assert "lack of memory" in waiting.result()["detail"]
    assert call("GET", "/h/pending") == []


def test_running_out_of_memory_is_a_refusal():
    assert "not enough memory" in str(jobs._outcome(bytearray, (2**62,)))


def test_the_list_waits_for_no_slow_study_and_names_a_damaged_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ft.Study({"x": [1, 2]}, maximize="y", path="slow.study")
    (tmp_path / "torn.study").write_text("x,y\n")
    monkeypatch.setattr(listing, "PATIENCE", 1.0)
    monkeypatch.setattr(ft.Study, "best", lambda _: time.sleep(60) or pytest.fail("It was not cut short."))
    page = listing.home(Visit("", posted=False)).content.decode()
    assert "Open it to see" in page
    assert "torn.study is not a fewtrials study" in page


def test_counts_are_typed_period_after_period_and_corrected(server):
    study = ft.Study({"page": ["old", "new"]}, rate=("orders", "visitors"), path=server.folder / "c.study")
    study.next(2000)

    def send(query, typed, **form):
        page = server.client.get(f"/studies/c/results{query}").text
        names, cells = (re.findall(f'name="{name}" value="(.*?)"', page) for name in ("column", "cell"))
        for row, (orders, visitors) in enumerate(typed):
            cells[row * len(names) + 3 : row * len(names) + 5] = orders, visitors
        form |= {"column": names, "cell": cells, "action": "add"}
        seen = re.search(
            r'name="seen" value="(.*?)"', server.client.post("/studies/c/results", data=form).text
        )
        server.client.post("/studies/c/results", data=form | {"seen": html.unescape(seen[1])})
        return study.export()

    send("", [("40", "1,000"), ("50", "990")])
    send("", [("37", "950"), ("55", "1010")], shared="Tue")
    record = send("?correcting=1", [("44", "1000")], correcting="1")
    assert (record["orders"].tolist(), record["period"].tolist()[2:]) == ([44, 50, 37, 55], ["Tue"] * 2)


def test_settings_cancelling_and_predicting(server):
    study = ft.Study({"x": [1, 2, 3]}, maximize="y", path=server.folder / "f.study")
    study.add({"x": [1, 2, 3], "y": [1, 2, 4]})

    def send(page, action, status=303, **form):
        reply = server.client.post(f"/studies/f/{page}", data=form | {"action": action, "nonce": "n"})
        assert reply.status_code == status
        return reply.text

    assert 'id="setting0" aria-invalid' in send("predict", "one", 422, of="x", setting="hot")
    assert 'download="predictions.csv"' in send("predict", "table", 200, **kept("table", "x\n1\n2.5"))
    send("settings", "within", outcome="y", within0="0,5")
    send("settings", "retire", retire_factor="x", retire="1")
    send("settings", "factor", factor="z", values="a, b", was="a")
    send("settings", "conditions", forbid="x > 2\r\n")
    assert (study.settings.within, study.space.available.sum()) == (0.5, 2)
    study.next(2)
    last = re.search(r'name="last" value="(.*?)"', server.client.get("/studies/f/batch").text)[1]
    theirs = study.next_columns(3)
    for _ in range(2):
        send("batch", "cancel all", last=last)
    assert study.pending_columns() == theirs


def test_remedies_name_places_on_the_pages_and_leave_users_text_alone(server, call):
    assert set(PLACES) == set(Remedy)
    levels = ["correct=True", "a (--b)"]
    ft.Study({"x": [1, 2], "m": levels}, maximize="y", path=server.folder / "r.study")

    def refusal(row):
        page = server.client.post("/studies/r/results", data={"column": "run", "pasted": f"x,m,y\n{row}"})
        return html.unescape(page.text)

    assert "first add that level under Settings." in refusal("50,correct=True,1")
    assert "The levels are 'correct=True', 'a (--b)'." in refusal("1,other,1")
    assert "change(add=" in call("POST", "/r/results", [{"x": 50, "m": levels[0], "y": 1}], 422)["detail"]


def test_hosts_and_origins(server):
    client = server.connect()
    for host, status in [
        ("rebound.example", 400),
        ("localhost:1", 200),
        ("[::1]", 200),
        ("127.0.0.1@x", 400),
    ]:
        assert client.get("/v1/bandits", headers={"Host": host}).status_code == status
    assert Hosts("0.0.0.0", ["Lab.example"]).include("lab.example:8000")
    del client.headers["Authorization"]
    client.get(Sessions(TOKEN).link)
    for origin, status in [
        (None, 403),
        ("null", 403),
        ("http://127.0.0.1:1", 403),
        (str(client.base_url), 303),
    ]:
        assert client.post("/sign-out", headers={"Origin": origin} if origin else {}).status_code == status


def test_a_session_ends_and_cannot_be_forged(monkeypatch):
    sessions, now = Sessions(TOKEN), time.time()
    end, signature = (session := sessions.start()).split(".")
    assert Sessions(TOKEN).holds(session)
    assert not any(map(sessions.holds, ["", "é.é", f"{int(end) + 1}.{signature}", Sessions("other").start()]))
    monkeypatch.setattr("time.time", lambda: now + SESSION_SECONDS + 60)
    assert not sessions.holds(session)

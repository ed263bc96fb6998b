"""The token, the limits, bad input, overload and a database that is lost."""

import csv
import io
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

import fewtrials as ft
from benchmarks.service_harness import TOKEN, administer
from benchmarks.service_kills import wait_until
from fewtrials.service import limits
from fewtrials.service.token_file import find_token
from fewtrials.store import log_tables
from fewtrials.store.log_database import LogDatabase


def test_every_route_but_health_needs_the_token(local):
    schema = local.get("/openapi.json").json()
    routes = [
        (method, path.replace("{name}", "b")) for path, item in schema["paths"].items() for method in item
    ]
    assert len(routes) >= 10
    assert "ChooseBody" in str(schema["paths"]["/v1/bandits/{name}/choose"]["post"]["requestBody"])
    for method, path in [*routes, ("get", "/openapi.json"), ("get", "/nothing"), ("post", "/health")]:
        for header in ("", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer "):
            status = local.request(method, path, headers={"Authorization": header}).status_code
            assert status == (200 if (method, path) == ("get", "/health") else 401)
    assert (local.state()["choices"], local.state()["retired"]) == (0, False)


def test_the_token_is_made_once_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("FEWTRIALS_TOKEN", raising=False)
    first, path = find_token(tmp_path), tmp_path / "token"
    for _ in range(2):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        path.chmod(0o644)
        assert find_token(tmp_path) == first
    assert len(first[0]) > 40
    monkeypatch.setenv("FEWTRIALS_TOKEN", " ")
    with pytest.raises(ft.InputError, match="token in FEWTRIALS_TOKEN"):
        find_token(tmp_path)


def test_bad_requests_are_refused_by_cause_and_change_nothing(local):
    before = local.state()
    many_names = [{"context": {f"n{number}": 1}} for number in range(limits.CONTEXT_NAMES + 1)]
    for suffix, body, message in [
        ("/choose", "{", "Invalid JSON"),
        ("/choose", "[" * 5000, "Invalid JSON"),
        ("/choose", '{"id": "\\ud800"}', "Invalid JSON"),
        ("/choose", '{"context": {"x": NaN}}', "see 'x'"),
        ("/choose", {"context": {"x": 10**40}}, "see 'x'"),
        ("/choose", {"context": {"x": [1]}}, "see 'x'"),
        ("/choose", {"context": {"x": "a" * 1001}}, "up to 1000 characters"),
        ("/choose", {"context": {"x": 1, "Reward": 1}}, "has a column 'reward'"),
        ("/choose", {"context": {"age": 1, "Age": 1}}, "has a column 'age'"),
        ("/choose", [{}, {"contxt": {}}], "item 1 of the list: 'contxt' is not a field"),
        ("/choose", [{}, {"available": ["radio"]}], "no arm 'radio'"),
        ("/choose", {"available": []}, "No arm is available"),
        ("/choose", {"user": "a\0b"}, "control character"),
        ("/choose", [{}] * 1001, "at most 1000"),
        ("/choose", many_names, "limit of 100"),
        ("/reward", {"id": "x"}, "'reward': Field required"),
        ("/reward", {"id": "x", "reward": "1"}, "must be a number"),
        ("", {"arms": ["a", "a"]}, "name of its own"),
        ("", {"arms": [f"a{number}" for number in range(199)]}, "200 arms"),
        ("", {"floor": 0.4}, "at most 1/3"),
        ("", {"wait": 0}, "greater than 0"),
        ("", {"default_reward": -1}, "from 0 to 1"),
        ("", {"policy": "greedy"}, "'thompson'"),
        ("ad", {}, "needs its arms"),
        ("%20x", {"arms": ["a"]}, "A name is"),
        ("%5C..%5Cx", {"arms": ["a"]}, "A name is"),
    ]:
        given = {"content": body} if isinstance(body, str) else {"json": body}
        reply = local.request("POST" if suffix[:1] == "/" else "PUT", f"/v1/bandits/b{suffix}", **given)
        assert (reply.status_code, message in reply.json()["detail"]) == (422, True), reply.text
    for content in (b" " * (limits.BODY_BYTES + 1), iter([b" " * limits.BODY_BYTES, b"{}"])):
        assert local.post("/v1/bandits/b/choose", content=content).status_code == 413
    assert (local.state(), local.get("/v1/bandits").json(), len(local.log().columns)) == (before, ["b"], 6)


def test_the_number_of_bandits_is_limited(local, monkeypatch):
    monkeypatch.setattr(limits, "BANDITS", 1)
    assert local.put("/v1/bandits/c", json={"arms": ["a"]}).status_code == 409
    local.set(wait=5)


def test_text_stays_text_in_the_database_and_the_log(site, api, tmp_path):
    texts = ["=1+1", 'a,"b"\r\nc', "x'); --", "\\N\t", "溶\U0001f600", "-5% off"]
    api.set(arms=["=A1", "-5% off"])
    api.choose([{"id": f"@{row}", "context": {"+note": texts[row % 6], "vip": True}} for row in range(120)])
    site.time += 60
    text = api.get("/v1/bandits/b/log").text
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert (header[6:], rows[0][0], rows[0][7]) == (["'+note", "vip"], "'@0", "true")
    assert [row[6] for row in rows[:6]] == ["'=1+1", *texts[1:5], "'-5% off"]
    (tmp_path / "log.csv").write_bytes(text.encode())
    seen = set()
    for log in (tmp_path / "log.csv", api.log().rename(columns={"'+note": "+note"})):
        policy = lambda context: seen.add(context["+note"]) or {"=A1": 0.5, "-5% off": 0.5}  # noqa: E731
        assert ft.evaluate(policy, log, context="+note").effective_size == 120
    assert seen == {text.strip() for text in texts}


def test_wild_numbers_and_changing_types_never_stop_the_learning(site, api, caplog):
    values = [1e30, -1e-300, None, "many", 2**63 - 1, True, "", "inf", 0, "1e59"]
    for turn in range(6):
        contexts = [
            {"a": values[(row + turn) % 10], f"b{turn}": values[row % (turn + 1)], "id-like": f"{turn}-{row}"}
            for row in range(30)
        ]
        made = api.choose([{"context": context} for context in contexts])
        assert all(0.02 <= one["probability"] <= 1 for one in made)
        api.call(
            "POST",
            "/reward",
            [{"id": one["id"], "reward": [1e30, 0, -1e-300][row % 3]} for row, one in enumerate(made)],
        )
        site.time += 60
        assert api.state()["learned"] == 30 * (turn + 1)
    assert "fit failed" not in caplog.text


@contextmanager
def lost(site):
    if site.url is None:
        with closing(sqlite3.connect(site.folder / "bandits.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            yield
        return
    name = site.url.rpartition("/")[2]
    administer(
        f"ALTER DATABASE {name} ALLOW_CONNECTIONS false",
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'",
    )
    yield
    administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def test_a_lost_database_gives_503_and_then_all_goes_on(site, monkeypatch):
    monkeypatch.setattr("fewtrials.store.log_database.PATIENCE", 0.2 if site.url is None else 2)
    api = site.worker()
    api.set(arms=["plain", "offer"])
    choice = api.choose()
    with lost(site):
        reply = api.post("/v1/bandits/b/reward", json={"id": choice["id"], "reward": 1})
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert "127.0.0.1" not in api.choose({}, 503)
        if site.url:
            assert api.get("/health").status_code == 503
            assert "fewtrials_database_up 0" in api.get("/metrics").text
    wait_until(lambda: api.post("/v1/bandits/b/reward", json={"id": choice["id"], "reward": 2}).is_success)
    assert api.log().reward.tolist() == [2]


def test_waiting_requests_share_a_commit_and_too_many_are_turned_away(local, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_ITEMS", 100)
    monkeypatch.setattr(limits, "PATIENCE", 30)
    writing, commits, go = local.database.writing, [], threading.Event()

    def stalled():
        commits.append(go.wait(30))
        return writing()

    monkeypatch.setattr(local.database, "writing", stalled)
    with ThreadPoolExecutor(15) as pool:
        replies = [pool.submit(local.post, "/v1/bandits/b/choose") for _ in range(15)]
        wait_until(lambda: sum(reply.done() for reply in replies) == 5)
        assert {reply.result().status_code for reply in replies if reply.done()} == {503}
        go.set()
    assert (local.state()["choices"], len(commits) <= 2) == (10, True)
    go.clear()
    monkeypatch.setattr(limits, "PATIENCE", 0.05)
    assert all("did not answer" in local.choose({"id": key}, 503) for key in ("begun", "never begun"))
    go.set()
    monkeypatch.setattr(limits, "PATIENCE", 30)
    local.choose({"id": "begun"})
    assert local.state()["choices"] == 11


def test_metrics_count_requests_by_route_and_choices_by_bandit(local):
    local.choose([{}] * 3)
    local.get("/made/up")
    families = text_string_to_metric_families(local.get("/metrics").text)
    found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert found["fewtrials_choices_total", "b"] == 3
    assert found["fewtrials_request_seconds_count", "choose", "200"] == 1
    assert found["fewtrials_request_seconds_count", "none", "404"] == 1
    assert found["fewtrials_request_seconds_count", "put", "200"] == 1


def test_tables_of_a_later_version_are_refused(site, api):
    with api.database.writing() as connection:
        connection.execute(log_tables.FORMAT.update().values(version=2))
    with pytest.raises(ft.FewtrialsError, match=r"version 2.*upgrade"):
        LogDatabase.open(site.folder, site.url)


def test_choices_go_on_while_the_policy_learns(site, api, monkeypatch):
    fitting, release = threading.Event(), threading.Event()
    monkeypatch.setattr(
        "fewtrials.online.learner.fit", lambda *_: fitting.set() or (release.wait(10) and None)
    )
    api.choose([{}] * 200)
    site.time += 61
    try:
        assert fitting.wait(10)
        assert api.choose()["probability"] == pytest.approx(1 / 3)
    finally:
        release.set()

"""What a browser can do by accident, or at another site's bidding."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from playwright.sync_api import expect

import fewtrials as ft
from benchmarks.service_harness import TOKEN
from fewtrials.service.sessions import Sessions

expect.set_options(timeout=30_000)
TABS = ("", "/batch", "/results", "/runs", "/report", "/predict", "/settings")


def test_the_link_signs_in_with_a_cookie_that_no_script_can_read(visit):
    page = visit()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("You are not signed in")
    assert page.goto("/sign-in?key=guess").status == 401
    assert page.goto(Sessions(TOKEN).link).ok
    assert "key" not in page.url
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], page.evaluate("document.cookie")) == (True, "Lax", "")
    assert TOKEN not in cookie["value"]
    assert page.request.get("/v1/studies").status == 401


def test_a_double_click_or_a_reload_does_nothing_twice(visit, study):
    page = visit(f"{study.url}/batch")

    def click_twice(name):
        """The first request reaches the server, and its reply is never seen."""
        button = page.get_by_role("button", name=name)
        button.evaluate(
            "b => void fetch(b.form.getAttribute('action'), {method: 'POST', body: new FormData(b.form, b)})"
        )
        button.dblclick()
        expect(page.locator(".notice")).to_be_visible()
        page.reload()
        expect(page.locator(".notice")).to_have_count(0)

    page.get_by_text("Plan more runs").click()
    page.locator("#n").fill("3")
    click_twice("Plan the batch")
    assert len(study.export()) == 7

    study.cancel()
    study.add(table := pd.DataFrame({"ligand": "XPhos", "temp": 60, "yield": [41.273, 45.918, 39.604]}))
    page.goto(f"{study.url}/results")
    page.locator("#pasted").fill(table.to_csv(sep="\t", index=False))
    page.get_by_role("button", name="Check these results").click()
    page.get_by_role("button", name="Count every row").click()
    expect(page.locator("h1")).to_have_text("Check before it counts")
    page.reload()
    click_twice("Add these results")
    assert study.best().observations == 6


def test_work_under_way_is_shown(visit, study):
    page = visit(study.url)
    page.route("**/report", lambda route: route.fulfill(status=204))  # the page stays, as while it waits
    page.get_by_role("link", name="Report").click(no_wait_after=True)
    expect(page.locator("#working")).to_contain_text("orking")


@pytest.mark.parametrize(("host", "status"), [("127.0.0.1", 403), ("localhost", 401)])
def test_another_sites_form_does_nothing(visit, server, study, host, status):
    """Another port is the same site to a cookie, and is sent it."""
    form = f'<form method=post action="{server.url}{study.url}/batch"><button name=n value=3>Win</button>'

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + form.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        try:
            page = visit(f"http://{host}:{other.server_port}/")
        finally:
            other.shutdown()
    with page.expect_response("**/batch") as answer:
        page.get_by_role("button").click()
    expect(page.locator(".brand")).to_be_visible()
    assert (answer.value.status, len(study.export())) == (status, 4)


def test_the_pages_are_refused_under_another_name(visit, server):
    page = visit()
    # A browser takes any name under localhost for this machine, as it would a name that was rebound.
    assert page.goto(f"http://other.localhost:{server.port}{Sessions(TOKEN).link}").status == 400
    expect(page.locator("main")).to_contain_text("--allow-host")


def test_users_text_stays_text_and_fits_a_phone(visit, server):
    text = '"><img src=x onerror=alert(1)></textarea>{{7*7}}'
    name, outcome = "<img src=x> & 100% #1?", f"y{text}"
    study = ft.Study(
        {text: [text, "=1+1"], "t": [1, 2]}, maximize=outcome, path=server.folder / f"{name}.study"
    )
    runs = study.next(8)
    study.add(runs.assign(**{outcome: [1, 5, 2, 7, 3, 4, None, None], "note": text}))
    page = visit(viewport={"width": 360, "height": 700}, color_scheme="dark")
    address = page.get_by_role("link", name=name).get_attribute("href")
    for path in ("/", *(address + tab for tab in TABS), f"{address}/results?correcting=1"):
        assert page.goto(path).ok
        assert text in page.locator("main").text_content()
        assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]
    page.locator(".entry input").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".entry input")).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".entry input")).to_have_value(text)
    assert page.evaluate("document.images.length") == 0


def test_no_field_names_a_path(visit, server, study, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("ligand,temp,yield\nXPhos,60,777\n")
    page = visit("/new?kind=runs")
    for field, text in {
        "name": "../outside",
        "factor0": "a",
        "values0": str(secret),
        "outcome0": "y",
    }.items():
        page.locator(f"#{field}").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_attribute("aria-invalid", "true")
    assert not (server.folder.parent / "outside.study").exists()
    headers = {"Origin": server.url, "Accept": "text/html"}
    for field in (
        {"file": str(secret)},
        {"pasted": str(secret)},
        {"file.name": str(secret), "file.kept": ""},
    ):
        reply = page.request.post(f"{study.url}/results", form={"column": "run"} | field, headers=headers)
        assert (reply.status, ">777" in reply.text()) == (422, False)
    for path in ("/studies/..%2Ftoken", "/studies/bandits.db", "/static/..%2Froutes.py", "/studies/%00"):
        assert page.goto(path).status == 404
